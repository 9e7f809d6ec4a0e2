//! `sluiceway.yaml` and discovery.

use std::time::Duration;

use sluiceway::{
    commands::check::Check,
    core::stack::{DeployMode, Scope},
    project::Project,
};

use crate::helpers::{dir_with, ids, open};

const FILES: [(&str, &str); 9] = [
    ("infra/net/main.tf", ""),
    ("infra/net/prod.tfvars", ""),
    ("infra/db/main.tf.json", "{}"),
    ("services/a/main.tofu", ""),
    ("services/a/env/dev.tfvars", ""),
    ("services/a/env/prod.tfvars", ""),
    ("services/b/main.tf", ""),
    ("services/b/env/prod.tfvars", ""),
    ("services/docs/README.md", ""),
];

fn load(config: impl AsRef<[u8]>) -> Result<Project, String> {
    let dir = dir_with(&FILES);
    std::fs::write(dir.path().join("sluiceway.yaml"), config).unwrap();
    open(dir.path())
}

fn problems(config: &str) -> String {
    load(config).err().expect("the config is wrong")
}

fn discovered(files: &[(&str, &str)]) -> Result<String, String> {
    open(dir_with(files).path()).map(|project| ids(&project).join(" "))
}

#[test]
fn the_file_is_taken_as_people_save_it() {
    let plain = "stacks:\n  - path: infra/net\n    name: 1.10\n    tool: opentofu\n    options:\n      varFiles: [prod.tfvars]\n    refresh: true\n";
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{plain}").encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    let texts = [
        plain.to_owned(),
        format!("\u{feff}{}", plain.replace('\n', "\r\n")),
        plain.replace('\n', "\r"),
        format!("%YAML 1.2\n---\n# é\n{plain}...\n"),
        format!("---\n{plain}---\n"),
        plain.replace("infra/net", "./infra/net/"),
        plain.replace("infra/net", "infra\\net"),
        plain.replace("infra/net", "'infra//db/../net '"),
        plain.replace("opentofu", "OpenTofu"),
        plain.replace("opentofu", "tofu"),
        plain.replace("[prod.tfvars]", "./prod.tfvars"),
        plain.replace("true", "Yes"),
        plain.replace("true", "\"true\""),
        plain.replace("1.10", "!!str 1.10"),
        plain.replace(": ", ":\t"),
        plain.replace("    refresh: true", "    <<: [&a {refresh: true}, *a, {name: other}]") + "ignore:\nscan:\n",
        "{\n\t\"stacks\": [{\"path\": \"infra/net\", \"name\": \"1.10\", \"tool\": \"opentofu\", \"refresh\": true, \"options\": {\"varFiles\": [\"prod.tfvars\"]}}]\n}".to_owned(),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]) {
        let project = load(&bytes).unwrap_or_else(|problems| panic!("{problems}{}", String::from_utf8_lossy(&bytes)));
        let stack = project.catalog.get(&"infra/net:1.10".into()).unwrap();
        assert!(
            stack.settings.refresh.is_on()
                && stack.tool == "opentofu"
                && stack.reads.paths.contains("infra/net/prod.tfvars")
        );
    }
}

#[test]
fn globs_and_each_give_a_stack_per_directory_and_name() {
    let project = load(
        r#"
ignore: ["**/*:scratch"]
stacks:
  - {path: infra/net, tool: opentofu, each: [dev, prod, scratch, 2024], options: {workspace: "{name}"}}
  - path: "services/*"
    tool: terraform
    each: "env/{name}.tfvars"
    options: {workspace: "{name}", varFiles: ["env/{name}.tfvars"]}
    dependsOn: ["./infra/net:{name}"]
    env: {STAGE: "{name}", KEPT: "${name}"}
"#,
    )
    .unwrap();
    assert_eq!(
        ids(&project),
        ["infra/net:2024", "infra/net:dev", "infra/net:prod", "services/a:dev", "services/a:prod", "services/b:prod"]
    );
    let settings = &project.catalog.get(&"services/a:dev".into()).unwrap().settings;
    assert_eq!(
        (&*settings.depends_on[0], &*settings.env["STAGE"], &*settings.env["KEPT"]),
        ("infra/net:dev", "dev", "${name}")
    );
}

#[test]
fn a_named_entry_beats_an_unnamed_one_key_by_key_and_lists_add_up() {
    let project = load(
        "deploy: unless-destroy\nrequireApproval: true\nstacks:
  - {path: infra/net, name: prod, deploy: on-request, inputs: b}
  - {path: infra/net, tool: opentofu, each: [dev, prod], previewTimeout: 2}
  - {path: infra/net, deploy: on-merge, previewTimeout: 1, environment: shared, inputs: a, drift: {enabled: false}}
  - {path: infra/db, tool: opentofu}",
    )
    .unwrap();
    let of = |id: &str| &project.catalog.get(&id.into()).unwrap().settings;
    assert_eq!(
        [of("infra/net:prod").deploy, of("infra/net:dev").deploy, of("infra/db").deploy],
        [DeployMode::OnRequest, DeployMode::OnMerge, DeployMode::UnlessDestroy]
    );
    let prod = of("infra/net:prod");
    assert_eq!(
        (prod.preview_timeout, &*prod.environment, prod.require_approval, prod.drift),
        (Some(Duration::from_mins(2)), "shared", true, false)
    );
    assert_eq!(prod.inputs, ["a", "b"]);
}

#[test]
fn all_problems_are_reported_at_once_with_line_and_fix() {
    let config = r#"dashbord: {}
dashboard: {showValues: ["**", "*"]}
deploy: always
scan: {only: ["../x", "a[", !b]}
stacks:
  - path: infra/nett
    tool: opentofu
  - path: ../outside
    tool: opentofu
  - path: infra/net
    tool: opentofu
    name: a
    name: b
    depends_on: x
    options: {varFile: x, varFiles: [prd.tfvars], workspace: a/b}
  - {path: infra/db, tool: terragrunt}
  - {path: infra/db, options: {workspace: x}}
  - {path: services/docs, tool: opentofu, previewTimeout: soon}
  - {path: "nothing/*", tool: opentofu}
  - {tool: pulumi}
  - {path: services/a, tool: opentofu, options: {workspace: "{name}"}}
  - {path: services/b, tool: opentofu, name: {name}}
"#;
    insta::assert_snapshot!(problems(config), @r"
    sluiceway.yaml:1: `dashbord` is not a key of the config. Did you mean `dashboard`?
    sluiceway.yaml:2: The pattern in `showValues` has `**`, which could match a value that nobody meant. Name a property, as in `spec.containers[*].image`.
    sluiceway.yaml:2: The pattern in `showValues` names no property. Name a property, as in `spec.containers[*].image`.
    sluiceway.yaml:3: `deploy` must be `on-merge` or `unless-destroy` or `on-request`.
    sluiceway.yaml:4: The glob in `only` cannot be read: unclosed character class; missing ']'. Write it as in `infra/**`.
    sluiceway.yaml:4: The glob in `only` leaves the repository; it starts at the repository's root. Write it as in `infra/**`.
    sluiceway.yaml:4: `only` needs text here. Put a value that starts with `{`, `[` or `!` in quotes.
    sluiceway.yaml:6: The directory `infra/nett` does not exist. Correct `path`, or remove the entry if the stack is gone. Did you mean `infra/net`?
    sluiceway.yaml:8: The path `../outside` leaves the repository. Write it from the repository's root, as in `infra/net`.
    sluiceway.yaml:13: `name` is set twice. Keep one.
    sluiceway.yaml:14: `depends_on` is not a key of an entry of `stacks`. Did you mean `dependsOn`?
    sluiceway.yaml:15: The var file `infra/net/prd.tfvars` does not exist. Add the file, or correct its path, which starts at the stack's directory, `infra/net`. Did you mean `prod.tfvars`?
    sluiceway.yaml:15: `a/b` cannot be a workspace's name. Use letters, digits, `_` and, after the start, `-`.
    sluiceway.yaml:15: `varFile` is not a key of `options`. Did you mean `varFiles`?
    sluiceway.yaml:16: `terragrunt` is not a tool. Write `opentofu` or `terraform` or `pulumi`. For Terragrunt, add `options: {wrapper: terragrunt}`.
    sluiceway.yaml:18: `previewTimeout` must be a number of minutes above 0, such as `20`.
    sluiceway.yaml:18: `services/docs` has no `.tf` or `.tofu` file. Point `path` at a root module, or remove the entry if the stack is gone.
    sluiceway.yaml:19: The entry for `nothing/*` covers no stack: no directory with the tool's files matches `path`. Correct it, or remove the entry.
    sluiceway.yaml:20: The entry has no `path`. Add the stack's directory, or `.` for the root.
    sluiceway.yaml:21: `{name}` cannot be a workspace's name. Use letters, digits, `_` and, after the start, `-`.
    sluiceway.yaml:21: `{name}` stands for a stack's name, and this stack has none. Add `name` or `each`.
    sluiceway.yaml:22: `name` needs text here. Put a value that starts with `{`, `[` or `!` in quotes.
    ");
}

#[test]
fn stacks_are_checked_against_each_other() {
    let entries = |list: &[&str]| {
        problems(&list.iter().fold("stacks:\n".to_owned(), |text, entry| format!("{text}  - {{{entry}}}\n")))
    };
    let all = [
        entries(&["path: infra/db, tool: tofu", "path: infra/db/, tool: tofu"]),
        entries(&["path: infra/db, tool: tofu, dependsOn: infra/nett", "path: infra/net, tool: tofu"]),
        entries(&[
            "path: infra/db, tool: tofu, dependsOn: infra/net",
            "path: infra/net, tool: tofu, dependsOn: infra/db",
        ]),
        entries(&["path: infra/db, tool: tofu", "path: infra/db, name: prod, deploy: on-request"]),
        problems(""),
        problems("ignore: [**/x]"),
        problems("stacks:\n\t- path: a"),
        problems("```yaml\nstacks: []\n```"),
        problems("deploy:\u{a0}on-request\nstacks: []"),
        problems("deploy: on-request\n---\nstacks: []"),
        problems("stacks: [{path: \"infra\\net\", tool: tofu}]"),
        discovered(&[("sluiceway.yaml", ""), ("sluiceway.yml", "")]).unwrap_err(),
        discovered(&[(".Sluiceway.yaml", "")]).unwrap_err(),
    ];
    insta::assert_snapshot!(all.concat(), @r"
    sluiceway.yaml:3: Two stacks have the id `infra/db`. Give one a `name`, or remove `tool` to only add settings.
    sluiceway.yaml:2: `dependsOn` names `infra/nett`, which is no stack's id. An id is `path` or `path:name`. Did you mean `infra/net`?
    sluiceway.yaml:2: Stacks depend on each other in a circle: `infra/db` → `infra/net` → `infra/db`. Remove one of these dependencies.
    sluiceway.yaml:3: The entry for `infra/db` covers no stack. Add `tool` to declare one, or correct its `path` or `name`. That path has `infra/db`.
    sluiceway.yaml: No stack was found. Run `sluiceway init`, or declare one: `stacks: [{path: infra, tool: opentofu}]`. A Pulumi project needs a `Pulumi.<stack>.yaml`. In a workflow, check the repository out first.
    sluiceway.yaml:1: This is not valid YAML: while parsing node, found unknown anchor. Put a glob that starts with `*` in quotes, and an anchor above its aliases.
    sluiceway.yaml:2: This is not valid YAML: tabs disallowed within this context (block indentation). Indent with spaces.
    sluiceway.yaml:1: This line is a Markdown code fence. Remove both fences.
    sluiceway.yaml:1: This line has a no-break space. Type a plain space in its place.
    sluiceway.yaml:3: A second YAML document starts here. Remove the `---` above it.
    sluiceway.yaml:1: `path` holds a line break or another control character. In double quotes `\n` is one: write paths with `/`.
    sluiceway.yaml: Both `sluiceway.yaml` and `sluiceway.yml` exist. Keep one.
    .Sluiceway.yaml: Sluiceway reads only `sluiceway.yaml` or `sluiceway.yml`. Rename this file.
    ");
}

#[test]
fn pulumi_stacks_are_found_from_their_files() {
    let found = discovered(&[
        ("Pulumi.yaml", "name: root"),
        ("Pulumi.dev.yaml", ""),
        ("Pulumi.dev.deploy.yaml", ""),
        ("Pulumi.only.deploy.yaml", ""),
        ("Pulumi.prod.eu.yaml", ""),
        ("Pulumi.other.yml", ""),
        ("first/Pulumi.json", "{\n\t\"name\": \"x\"\n}"),
        ("first/Pulumi.yaml", "name: x"),
        ("first/Pulumi.a.json", ""),
        ("first/Pulumi.b.yaml", ""),
        ("moved/Pulumi.yml", "\u{feff}---\r\nname: x\r\nstackConfigDir: ..\\stacks\\\r\nresources: {a: !Ref b}\r\n"),
        ("stacks/Pulumi.c.yml", ""),
        ("older/Pulumi.yaml", "config: ./cfg"),
        ("older/cfg/Pulumi.d.yaml", ""),
        ("broken/Pulumi.yaml", "name: ["),
        ("broken/Pulumi.e.yaml", ""),
        ("node_modules/x/Pulumi.yaml", ""),
        ("node_modules/x/Pulumi.f.yaml", ""),
        ("env/pyvenv.cfg", ""),
        ("env/Pulumi.yaml", ""),
        ("env/Pulumi.g.yaml", ""),
    ]);
    assert_eq!(found.unwrap(), ".:dev .:only.deploy .:prod.eu broken:e first:a moved:c older:d");
    let hidden = discovered(&[("Pulumi.yaml", "stackConfigDir: cfg\nname: ["), ("cfg/Pulumi.a.yaml", "")]);
    assert!(hidden.unwrap_err().starts_with("Pulumi.yaml:"), "stacks that cannot be found must not vanish");
}

#[test]
fn check_warns_of_what_works_but_is_probably_not_meant() {
    let backend = "terraform {\n  backend \"s3\" {\n    key = \"same\"\n  }\n}";
    let dir = dir_with(&[
        (
            "sluiceway.yaml",
            "stacks: [{path: '[ab]', tool: tofu}, {path: c, tool: tofu, each: [x, y]}, {path: d, tool: tofu}, {path: e, tool: tofu, each: [x, y], options: {workspace: '{name}'}}, {path: gone, tool: tofu}]\nignore: gone",
        ),
        ("a/main.tf", backend),
        ("b/main.tf", backend),
        ("c/main.tf", ""),
        ("d/main.tf", "terraform {\n  cloud {}\n}"),
        ("gone/main.tf", "terraform {\n  cloud {}\n}"),
        ("e/main.tf", "module \"m\" {\n  source = \"../module\"\n}"),
        ("module/main.tf", backend),
        ("forgotten/main.tf", backend),
        ("p/Pulumi.yaml", ""),
        ("p/Pulumi.dev.yml", ""),
    ]);
    insta::assert_snapshot!(Check::new(&open(dir.path()).unwrap(), &Scope::default()).warnings.join("\n"), @r"
    Pulumi ignores `p/Pulumi.dev.yml`, because its extension differs from that of `p/Pulumi.yaml`.
    `a` and `b` seem to share one state, so each would undo the other. Give each a workspace or a backend of its own.
    `c:x` and `c:y` seem to share one state, so each would undo the other. Give each a workspace or a backend of its own.
    `d` has a `cloud` block. If its workspace is connected to a repository, make it CLI-driven. Otherwise it cannot save a plan, and previews fail.
    `a` and `b`: the backend has no `bucket`. Add `options.backendConfig`, with a file or a pair such as `bucket=<value>`.
    `c` and `e`: there is no remote backend, so the state is lost with each job, and each deploy creates everything again.
    `forgotten` looks like a root module, but no entry declares it. It is not previewed and never deploys. If that is meant, list it in `ignore`.
    `module` is used as a module, but it has a backend of its own, so it may be a stack too. It is not previewed and never deploys. If that is meant, list it in `ignore`.
    `p` is a Pulumi project with no `Pulumi.<stack>.yaml`, and no entry with `tool: pulumi` names a stack of it. It is not previewed and never deploys. If that is meant, list it in `ignore`.
    ");
}

#[test]
fn a_directory_that_is_only_named_like_an_environment_or_a_cache_holds_stacks() {
    let mut files = vec![("sluiceway.yaml", "stacks: [{path: '**/net', tool: opentofu}]"), (".gitignore", "/.tox/\n")];
    files.extend(["venv/net/a.tf", "a/.cache/net/a.tf", ".tox/net/a.tf", "b/venv/net/a.tf"].map(|file| (file, "")));
    files.push(("b/venv/pyvenv.cfg", ""));
    assert_eq!(ids(&open(dir_with(&files).path()).unwrap()), ["a/.cache/net", "venv/net"]);
}
