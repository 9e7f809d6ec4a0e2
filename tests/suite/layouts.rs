//! Small layouts in `fixtures/layouts`, each with a trap for `init`, `check` or the claims.

use std::process::Command;

use tempfile::TempDir;

use crate::{
    helpers::{Said, dir_with, ids, open, sluiceway},
    support::{
        git::Git,
        tools::{self, files_below, project},
    },
};

pub struct Layout(pub TempDir);

impl Layout {
    pub fn of(files: &[(impl AsRef<str>, impl AsRef<str>)]) -> Self {
        let layout = Self(dir_with(files));
        sluiceway(layout.0.path(), &["init"]).expect(0);
        layout
    }

    pub fn named(name: &str) -> Self {
        Self::of(&files_below(&project(&format!("fixtures/layouts/{name}"))))
    }

    pub fn config(&self) -> String {
        std::fs::read_to_string(self.0.path().join("sluiceway.yaml")).unwrap_or_default()
    }

    pub fn warnings(&self) -> String {
        sluiceway(self.0.path(), &["check"]).expect(0).err
    }

    pub fn ids(&self) -> String {
        ids(&open(self.0.path()).unwrap()).join(" ")
    }

    pub fn depends_on(&self, id: &str) -> String {
        open(self.0.path()).unwrap().catalog.get(&id.into()).unwrap().settings.depends_on.join(" ")
    }

    /// The stacks that a shell command's changes claim. No tool is at hand, so their previews fail at once.
    pub fn claimed_by(&self, change: &str) -> String {
        Git::init(self.0.path()).commit(&[("README.md", change)]);
        Said::of(Command::new("sh").args(["-c", change]).current_dir(self.0.path()), b"").expect(0);
        let only_git = TempDir::new().unwrap();
        std::os::unix::fs::symlink(tools::on_path("git"), only_git.path().join("git")).unwrap();
        let mut preview = Command::new(tools::sluiceway());
        preview.args(["preview", "--since", "HEAD", "--format", "json"]).env("PATH", only_git.path());
        let result = Said::of(preview.current_dir(self.0.path()), b"").json();
        let stacks = result["stacks"].as_array().unwrap();
        stacks.iter().map(|stack| stack["stackId"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    }
}

pub fn s3(key: &str) -> String {
    format!("terraform {{\n  backend \"s3\" {{\n    bucket = \"b\"\n    key = \"{key}\"\n  }}\n}}\n")
}

#[test]
fn init_finds_the_stacks_and_each_doubt_stays_in_the_config_and_in_check() {
    for (name, stacks, doubt) in [
        ("backend-tfvars", "svc:live", "Sluiceway found no sign of which tool"),
        ("module-dir-absent", "app", "`app/vendor/db` is not in the repository"),
        ("no-backend-becomes-stack", "infra infra/once", "`infra/once`: there is no remote backend"),
        ("parser-multiline-for", "infra/net infra/web", "Sluiceway found no sign of which tool"),
        ("partial-backend", "dns:live dns:qa", "the backend has no `key`"),
        ("terragrunt-root-as-unit", "live/qa/queue", "`terragrunt` is not in the image"),
        ("terragrunt-stack-file", "live/shop/.terragrunt-stack/db", "`terragrunt` is not in the image"),
        ("version-file-in-github", "live/db", "the source reads `RELEASE`"),
        ("workspace-forgotten", "infra", "reads the workspace's name"),
        ("wrong-tool", "edge infra", "`infra`: the backend finds its workspaces by tags"),
    ] {
        let layout = Layout::named(name);
        assert_eq!(layout.ids(), stacks, "{name}");
        assert!(layout.config().contains(doubt) && layout.warnings().contains(doubt), "{name}: {}", layout.config());
        assert!(!layout.config().contains("workspace:"), "{name}");
    }
    let config = Layout::named("backend-tfvars").config();
    assert!(config.contains("backendConfig: \"env/{name}/backend.tfvars\""), "{config}");
    assert!(config.contains("varFiles: \"env/{name}/terraform.tfvars\""), "{config}");
    assert!(!Layout::named("wrong-tool").config().contains("opentofu"));
    assert!(!Layout::named("ignore-keeps-warning").warnings().contains("skeleton"));
}

#[test]
fn a_change_claims_just_the_stacks_that_read_it() {
    for (name, change, stacks) in [
        ("conditional-source", "sed -i 's/inputs: [^ ]* //' sluiceway.yaml", "live/db live/web"),
        ("conditional-source", "echo >>mods/db/main.tf", "live/db"),
        ("deleted-module", "rm -r mods; sed -i '/^module/,$d' a/main.tf", "a"),
        ("deleted-module", "rm -r b", ""),
        ("deleted-module", "echo '  - {path: b, deploy: on-request}' >>sluiceway.yaml", "b"),
        ("deleted-module", "echo 'dashboard: {showValues: x}' >>sluiceway.yaml", ""),
        ("deleted-module", "echo 'refresh: true' >>sluiceway.yaml", "a b"),
        ("deleted-module", "touch CODEOWNERS renovate.json a/.gitignore", ""),
        ("prefix-claims-siblings", "echo >>app/config/qa.tfvars", "app:qa"),
        ("prefix-claims-siblings", "echo >>app/config/qa_extra.yml", "app:live app:qa"),
        ("pulumi-scan-only", "echo >>packages/naming/index.ts", "apps/web:live"),
        ("pulumi-scan-only", "echo >>package-lock.json", "apps/web:live"),
    ] {
        assert_eq!(Layout::named(name).claimed_by(change), stacks, "{name}: {change}");
    }
}

#[test]
fn names_come_from_a_file_whose_edit_claims_only_the_new_stacks() {
    let config = "stacks:\n- path: 'apps/*'\n  tool: tofu\n  each: {file: '/accounts/{dir}.json', at: 'environments[*].name'}\n  \
        environment: '{path}'\n  options: {workspace: '{dir}-{name}'}\n- {path: 'apps/*', name: prod, dependsOn: ['../*:dev']}";
    let account = r#"{"environments": [{"name": "dev"}, {"name": "prod"}]}"#;
    let files =
        [("apps/a/main.tf", ""), ("apps/b/main.tf", ""), ("accounts/a.json", account), ("accounts/b.json", account)];
    let layout = Layout::of(&[&files[..], &[("sluiceway.yaml", config)]].concat());
    assert_eq!(layout.ids(), "apps/a:dev apps/a:prod apps/b:dev apps/b:prod");
    assert_eq!(layout.depends_on("apps/a:prod"), "apps/a:dev apps/b:dev");
    assert_eq!(layout.claimed_by(r#"sed -i 's/]/, {"name": "qa"}]/' accounts/b.json"#), "apps/b:qa");
    for (text, problem) in [
        ("{", "has a syntax error on line 1"),
        ("{}", "has nothing at"),
        (r#"{"environments": [{"name": 1.10}]}"#, "no name"),
    ] {
        tools::write(&layout.0.path().join("accounts/a.json"), text);
        let said = open(layout.0.path()).err().unwrap();
        assert!(said.starts_with("sluiceway.yaml:4: The file `accounts/a.json`") && said.contains(problem), "{said}");
    }
    // The stacks that are missing for it are no further problem.
    tools::write(&layout.0.path().join("accounts/b.json"), "{");
    let said = open(layout.0.path()).err().unwrap();
    assert_eq!(Vec::from_iter(said.lines().map(|line| line.contains("The file `accounts/"))), [true, true], "{said}");
}

#[test]
fn init_writes_the_dependencies_that_reads_of_states_show_and_check_misses_them() {
    let read = "variable \"stage\" {\n  default = \"prod\"\n}\ndata \"terraform_remote_state\" \"n\" {\n  backend = \"s3\"\n  \
        config = { bucket = \"b\", key = \"net/${var.stage}\" }\n}\n";
    let layout = Layout::of(&[
        ("net/main.tf", s3("net/prod").as_str()),
        ("old/main.tf", &s3("net/old")),
        ("app/main.tf", &(s3("app") + read)),
        ("base/Pulumi.yaml", "name: ground"),
        ("base/Pulumi.dev.yaml", ""),
        ("base/Pulumi.prod.yaml", ""),
        ("web/Pulumi.yaml", "name: web"),
        ("web/Pulumi.prod.yaml", ""),
        ("web/index.ts", "new pulumi.StackReference(`acme/ground/${pulumi.getStack()}`);"),
    ]);
    assert_eq!([layout.depends_on("app"), layout.depends_on("web:prod")], ["net", "base:prod"]);
    assert!(!layout.warnings().contains("does not depend"));
    tools::write(&layout.0.path().join("sluiceway.yaml"), layout.config().replace("dependsOn: auto", "refresh: false"));
    assert!(layout.warnings().contains("`app`: the code reads the state of `net`, and does not depend on it"));
}

#[test]
fn what_only_looks_like_a_stack_is_named_until_it_is_declared_or_ignored() {
    let files = [
        ("infra/main.tf", "module \"m\" {\n  source = \"../infra-m\"\n}"),
        ("infra-m/main.tf", ""),
        ("broken/main.tf", "a = 1\nresource {{"),
        ("json/terragrunt.hcl.json", "{}"),
        ("bare/Pulumi.yaml", "name: bare"),
        (
            "nested/terragrunt.stack.hcl",
            "stack \"s\" {\n  source = \"git::https://example.invalid/s\"\n  path = \"s\"\n}",
        ),
    ];
    let with = |more: &str| {
        let config = format!("stacks:\n- {{path: 'infra*', tool: tofu}}\n{more}");
        Layout::of(&[&files[..], &[("sluiceway.yaml", &config)]].concat())
    };
    let warnings = with("").warnings();
    for part in [
        "`broken/main.tf` has a syntax error on line 2",
        "`json` looks like",
        "`bare` is a Pulumi",
        "`nested` has",
        "uses it as a module",
    ] {
        assert!(warnings.contains(part), "{part}: {warnings}");
    }
    let settled = with("- {path: bare, tool: pulumi, each: [dev]}\nignore: [broken, json, nested, infra-m]");
    assert_eq!((settled.ids().as_str(), settled.warnings().lines().count()), ("bare:dev infra", 1));
}

#[test]
fn a_pulumi_project_claims_the_packages_of_its_manifest_and_its_lock_file() {
    let layout = Layout::of(&[
        ("node/Pulumi.yaml", "name: n\nruntime: nodejs"),
        ("node/Pulumi.dev.yaml", ""),
        ("node/package.json", r#"{"dependencies": {"@acme/a": "workspace:*"}}"#),
        ("libs/a/package.json", r#"{"name": "@acme/a", "dependencies": {"b": "file:../b"}}"#),
        ("libs/b/index.js", ""),
        ("pnpm-lock.yaml", ""),
        ("py/Pulumi.yaml", "name: p\nruntime: python"),
        ("py/Pulumi.dev.yaml", ""),
        ("py/pyproject.toml", "[tool.uv.sources]\nc = { path = \"../libs/c\" }"),
        ("py/requirements.txt", "-e ../libs/d\npulumi>=3"),
        ("libs/c/c.py", ""),
        ("libs/d/d.py", ""),
        ("uv.lock", ""),
    ]);
    for (file, stacks) in [
        ("libs/b/index.js", "node:dev"),
        ("pnpm-lock.yaml", "node:dev"),
        ("libs/c/c.py", "py:dev"),
        ("libs/d/d.py", "py:dev"),
        ("uv.lock", "py:dev"),
    ] {
        assert_eq!(layout.claimed_by(&format!("echo >>{file}")), stacks, "{file}");
    }
}

#[test]
fn a_dependency_that_is_not_enabled_is_none_and_complete_inputs_stand_for_what_is_unknown() {
    let unit = |stage: &str, other: &str| {
        format!(
            "locals {{\n  stage = \"{stage}\"\n  wanted = \"prod\"\n  x = file(get_env(\"X\"))\n}}\n\
             dependency \"d\" {{\n  config_path = \"../{other}\"\n  enabled = local.stage == local.wanted\n}}"
        )
    };
    let config =
        "stacks:\n- {path: '*', tool: tofu, options: {wrapper: terragrunt}}\n- {path: b, inputsComplete: true}";
    let layout = Layout::of(&[
        ("a/terragrunt.hcl", unit("prod", "b").as_str()),
        ("b/terragrunt.hcl", &unit("dev", "a")),
        ("c/terragrunt.hcl.json", r#"{"dependencies": {"paths": ["../a"]}}"#),
        ("sluiceway.yaml", config),
    ]);
    assert_eq!(["a", "b", "c"].map(|id| layout.depends_on(id)), ["b", "", "a"]);
    assert_eq!(layout.claimed_by("echo >>c/terragrunt.hcl.json"), "a c");
}
