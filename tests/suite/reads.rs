//! Which stack depends on which, by the code: reads of states, and Terragrunt's dependencies.

use crate::{
    coverage::{assert_quiet_about, assert_warns},
    layouts::{Layout, s3},
    support::tools::write,
};

const AUTO: &str = "stacks:\n- {path: '{net,db,app}', tool: tofu, dependsOn: auto}\n";
const UNITS: &str = "stacks:\n- {path: 'live/**', tool: tofu, dependsOn: auto, options: {wrapper: terragrunt}}\n";

/// `key` and `more` are HCL.
fn read(key: &str, more: &str) -> String {
    format!(
        "data \"terraform_remote_state\" \"s\" {{\n  {more}\n  backend = \"s3\"\n  config = {{ bucket = \"b\", key = {key} }}\n}}\n"
    )
}

/// `net`, `db` and `app`, which has this code. `m` is a module that reads the state `var.key`.
fn app_with(code: &str) -> Layout {
    let module = "variable \"key\" {}\n".to_owned() + &read("var.key", "");
    let outer = "variable \"of\" {}\nmodule \"m\" {\n  source = \"../m\"\n  key = lower(var.of)\n}";
    Layout::of(&[
        ("net/main.tf", s3("net").as_str()),
        ("db/main.tf", &s3("db")),
        ("app/main.tf", &(s3("app") + code)),
        ("m/main.tf", &module),
        ("outer/main.tf", outer),
        ("sluiceway.yaml", AUTO),
    ])
}

fn add_to_config(layout: &Layout, text: &str) {
    write(&layout.0.path().join("sluiceway.yaml"), layout.config() + text);
}

#[test]
fn a_dependency_in_a_config_that_a_unit_reads_counts_as_a_read() {
    let unit = "locals {\n  shared = read_terragrunt_config(find_in_parent_folders(\"deps.hcl\"))\n}";
    for path in ["${get_repo_root()}/live/vpc", "vpc"] {
        let layout = Layout::of(&[
            ("live/deps.hcl", format!("dependency \"vpc\" {{\n  config_path = \"{path}\"\n}}").as_str()),
            ("live/app/terragrunt.hcl", unit),
            ("live/vpc/terragrunt.hcl", unit),
            ("sluiceway.yaml", UNITS),
        ]);
        assert_eq!(["live/app", "live/vpc"].map(|id| layout.depends_on(id)), ["live/vpc", ""]);
        write(&layout.0.path().join("sluiceway.yaml"), UNITS.replace("dependsOn: auto, ", ""));
        assert_warns(&layout, "`live/app`: the code reads the state of `live/vpc`, and does not depend on it");
    }
}

#[test]
fn a_read_is_found_wherever_it_is() {
    let call =
        |source: &str, arguments: &str| format!("module \"x\" {{\n  source = \"../{source}\"\n  {arguments}\n}}");
    for (code, dependencies) in [
        (call("m", "key = \"net\""), "net"),
        (call("outer", "of = \"DB\""), "db"),
        (call("m", "for_each = { a = \"net\", b = \"db\" }\n  key = each.value"), "db net"),
        (read("each.key", "for_each = toset([\"net\", \"db\"])"), "db net"),
        (format!("check \"c\" {{\n{}}}", read("\"net\"", "")), "net"),
        (read("split(\"/\", \"a/db\")[1]", ""), "db"),
        (read("\"app\"", ""), ""),
        (read("\"gone\"", "count = false ? 1 : 0"), ""),
    ] {
        let layout = app_with(&code);
        assert_eq!(layout.depends_on("app"), dependencies, "{code}");
        assert_quiet_about(&layout, "reads");
    }
}

#[test]
fn a_read_that_fits_no_stack_gets_a_warning_until_an_entry_settles_it() {
    let unknown = "module \"x\" {\n  source = \"../m\"\n  key = \"other/${timestamp()}\"\n}";
    let unknown_backend = "data \"terraform_remote_state\" \"s\" {\n  backend = timestamp()\n}";
    let with_password = "data \"terraform_remote_state\" \"s\" {\n  backend = \"http\"\n  config = { address = \"https://ci:CANARY@host/net\" }\n}";
    for code in [unknown, unknown_backend, &read("\"elsewhere\"", ""), with_password] {
        for settled in ["external", "db"] {
            let layout = app_with(&(read("\"net\"", "").replace("\"s\"", "\"t\"") + code));
            assert_warns(
                &layout,
                "`app`: Sluiceway finds no stack for a state that the code reads (`data.terraform_remote_state.s`)",
            );
            assert_quiet_about(&layout, "CANARY");
            add_to_config(&layout, &format!("- {{path: app, dependsOn: {settled}}}"));
            // The key of `db` is known, so only a read of which nothing is known can mean it.
            let is_settled = settled == "external" || code == unknown_backend;
            assert_eq!(!layout.warnings().contains("finds no stack"), is_settled, "{settled}: {code}");
        }
    }
    let computed =
        [("p/Pulumi.yaml", "name: p"), ("p/Pulumi.dev.yaml", ""), ("p/index.ts", "new StackReference(name)")];
    assert_warns(&Layout::of(&computed), "`p`: Sluiceway finds no stack");
}

#[test]
fn a_read_that_fits_several_stacks_names_them_until_an_entry_names_one_of_them() {
    for (named, is_settled) in [("db", false), ("net", true), ("external", true)] {
        let layout = app_with(&read("\"ne${timestamp()}\"", ""));
        write(&layout.0.path().join("net2/main.tf"), s3("net2"));
        add_to_config(&layout, &format!("- {{path: net2, tool: tofu}}\n- {{path: app, dependsOn: {named}}}"));
        assert_eq!(!layout.warnings().contains("could belong to any of `net` and `net2`"), is_settled, "{named}");
    }
}

#[test]
fn a_pulumi_reference_gets_its_name_from_the_file_of_each_stack() {
    let layout = Layout::of(&[
        ("net/Pulumi.yaml", "name: net"),
        ("net/Pulumi.dev.yaml", ""),
        ("net/Pulumi.prod.yaml", ""),
        ("app/Pulumi.yaml", "name: app"),
        ("app/index.ts", "new StackReference(config.require('netStack'))"),
        (
            "app/Pulumi.qa.yaml",
            "config:\n  app:image: docker.io/library/nginx\n  app:prefix: a/b/c\n  app:netRef: 'acme/net/dev'",
        ),
        ("app/Pulumi.prod.yaml", "config:\n  # app:netStack: acme/net/dev\n  app:netStack: acme/net/prod\r\n"),
    ]);
    assert_eq!(["app:qa", "app:prod"].map(|id| layout.depends_on(id)), ["net:dev", "net:prod"]);
    assert_quiet_about(&layout, "finds no stack");
}

#[test]
fn tfe_outputs_and_a_local_workspace_are_reads_too() {
    let hosted = "terraform {\n  cloud {\n    organization = \"acme\"\n    workspaces { name = \"net\" }\n  }\n}";
    let layout = app_with("data \"tfe_outputs\" \"n\" {\n  organization = \"acme\"\n  workspace = \"net\"\n}");
    write(&layout.0.path().join("net/main.tf"), hosted);
    assert_eq!(layout.depends_on("app"), "net");

    let local = "data \"terraform_remote_state\" \"s\" {\n  backend = \"local\"\n  workspace = \"qa\"\n  config = { workspace_dir = \"../states\" }\n}";
    let layout = app_with(local);
    write(&layout.0.path().join("db/main.tf"), "terraform {\n  backend \"local\" { workspace_dir = \"../states\" }\n}");
    add_to_config(&layout, "- {path: db, options: {workspace: qa}}");
    assert_eq!(layout.depends_on("app"), "db");
}

#[test]
fn a_circle_of_reads_is_named_and_the_other_dependencies_stay() {
    let layout = Layout::of(&[
        ("net/main.tf", s3("net") + &read("\"db\"", "")),
        ("db/main.tf", s3("db") + &read("\"net\"", "")),
        ("app/main.tf", s3("app") + &read("\"net\"", "")),
    ]);
    assert_eq!(["app", "db", "net"].map(|id| layout.depends_on(id)), ["net", "net", ""]);
    assert_warns(&layout, "(`net` → `db` → `net`)");
    assert!(layout.config().contains("in a circle"), "{}", layout.config());

    write(&layout.0.path().join("sluiceway.yaml"), format!("{AUTO}- {{path: db, dependsOn: '!net'}}"));
    assert_eq!(["app", "db", "net"].map(|id| layout.depends_on(id)), ["net", "", "db"]);
    assert_quiet_about(&layout, "read");
}

#[test]
fn a_unit_reads_by_its_inputs_from_a_backend_that_a_root_config_generates() {
    let root = format!(
        "generate \"b\" {{\n  path = \"b.tf\"\n  contents = <<EOF\n{}EOF\n}}",
        s3("${path_relative_to_include()}")
    );
    let unit = "include {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n";
    let reader = format!("{unit}terraform {{\n  source = \"../../m\"\n}}\ninputs = {{ key = \"net\" }}");
    let layout = Layout::of(&[
        ("live/root.hcl", root.as_str()),
        ("live/net/terragrunt.hcl", unit),
        ("live/app/terragrunt.hcl", &reader),
        ("m/main.tf", &("variable \"key\" {}\n".to_owned() + &read("var.key", ""))),
        ("sluiceway.yaml", UNITS),
    ]);
    assert_eq!(layout.depends_on("live/app"), "live/net");
}

#[test]
fn a_unit_with_code_of_its_own_on_top_of_its_source_misses_no_module() {
    let unit = "terraform {\n  source = \"../..\"\n}\ndependency \"d\" {\n  config_path = \"../gone\"\n}";
    let with = |module: &str| {
        let code = format!("module \"m\" {{\n  source = \"./modules/{module}\"\n}}");
        let files = [
            ("live/a/terragrunt.hcl", unit),
            ("live/a/main.tf", &code),
            ("modules/m/main.tf", ""),
            ("sluiceway.yaml", UNITS),
        ];
        Layout::of(&files)
    };
    assert_quiet_about(&with("m"), "not in the repository");
    assert_warns(&with("other"), "`live/a`: `modules/other` is not in the repository");
    assert_warns(&with("m"), "the unit depends on `live/gone`, which is no stack");
}

#[test]
fn a_stack_file_keeps_its_included_units_and_the_order_of_its_autoincludes() {
    let part = |kind: &str, name: &str, more: &str| {
        let source = if kind == "unit" { "unit" } else { "pair" };
        format!(
            "{kind} \"{name}\" {{\n  source = \"${{get_repo_root()}}/catalog/{source}\"\n  path = \"{name}\"\n  {more}\n}}\n"
        )
    };
    let after = |path: &str| format!("autoinclude {{\n  dependency \"d\" {{\n    config_path = {path}\n  }}\n  }}");
    let stack_file = [
        "include \"shared\" {\n  path = find_in_parent_folders(\"shared.stack.hcl\")\n}\n".to_owned(),
        part("stack", "net", &format!("autoinclude {{\n{}}}", part("unit", "extra", ""))),
        part("unit", "db", &after("unit.dns.path")),
        part("unit", "app", &after("stack.net.path")),
    ];
    let layout = Layout::of(&[
        ("catalog/unit/terragrunt.hcl", ""),
        ("catalog/pair/terragrunt.stack.hcl", &(part("unit", "a", "") + &part("unit", "b", ""))),
        ("live/shared.stack.hcl", &part("unit", "dns", "")),
        ("live/qa/terragrunt.stack.hcl", &stack_file.concat()),
        ("live/edge/terragrunt.hcl", "dependency \"all\" {\n  config_path = \"../qa\"\n}"),
        ("sluiceway.yaml", UNITS),
    ]);
    let short = |ids: String| ids.replace("live/qa/", "").replace(".terragrunt-stack/", "");
    assert_eq!(short(layout.ids()), "live/edge app db dns net/a net/b net/extra");
    assert_eq!(short(layout.depends_on("live/qa/.terragrunt-stack/db")), "dns");
    assert_eq!(short(layout.depends_on("live/qa/.terragrunt-stack/app")), "net/a net/b net/extra");
    assert_eq!(short(layout.depends_on("live/edge")), "app db dns net/a net/b net/extra");
    assert_eq!(layout.claimed_by("echo >>live/shared.stack.hcl").split(' ').count(), 7);
}

#[test]
fn slashes_around_a_prefix_do_not_hide_a_read() {
    let read = "data \"terraform_remote_state\" \"s\" {\n  backend = \"gcs\"\n  config = { bucket = \"b\", prefix = \"/net\" }\n}";
    let layout = app_with(read);
    let own = "terraform {\n  backend \"gcs\" {\n    bucket = \"b\"\n    prefix = \"net/\"\n  }\n}";
    write(&layout.0.path().join("net/main.tf"), own);
    assert_eq!(layout.depends_on("app"), "net");
}

#[test]
fn a_glob_in_depends_on_matches_the_same_ids_as_in_any_other_key() {
    let names = ["eu", "eu-west", "eu/west", "eu1", "west"];
    let ids = Vec::from_iter(["a", "ab", "b/a"].iter().flat_map(|dir| names.map(|name| format!("{dir}:{name}"))));
    for glob in
        ["a*:eu", "**:eu-*", "a:eu?", "a:eu*", "*:*west", "a:eu_wes?", "{a,b/a}:{eu,west}", "a:eu[-1]*", "**/a:west"]
    {
        let config = format!(
            "stacks:\n- {{path: '{{a,ab,b/a}}', tool: tofu, each: {names:?}}}\n- {{path: z/z, tool: tofu, dependsOn: '{glob}'}}"
        );
        let dirs = ["a", "ab", "b/a", "z/z"].map(|dir| (format!("{dir}/main.tf"), String::new()));
        let layout = Layout::of(&[&dirs[..], &[("sluiceway.yaml".to_owned(), config)]].concat());
        let compiled = sluiceway::core::globs::Globs::new([glob]).unwrap();
        let expected = Vec::from_iter(ids.iter().filter(|id| compiled.matches_id(id)).cloned());
        assert_eq!(layout.depends_on("z/z"), expected.join(" "), "{glob}");
    }
}
