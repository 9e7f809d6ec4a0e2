//! Terragrunt's units, with the oldest and the newest version that we test.

use super::{assert_has, extra, file};
use crate::support::{
    tools::installed,
    world::{World, holding, running},
};

const INCLUDE: &str = "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n";
const SOURCE: &str = "terraform {\n  source = \"../../module\"\n}\n";
const ON_NET: &str = "dependency \"net\" {\n  config_path = \"../net\"\n}\n";

fn link_terragrunt(world: &World, package: &str) {
    world.link("terragrunt", &installed(&format!("{package}/bin/terragrunt")));
}

#[test]
fn terragrunt_deploys_two_units_in_the_order_of_their_dependency() {
    ["terragrunt-old", "terragrunt"].into_iter().for_each(two_units);
}

fn two_units(package: &str) {
    let root = "remote_state {\n  backend = \"local\"\n  generate = { path = \"backend.tf\", if_exists = \"overwrite\" }\n  config = { path = \"@STATE@/${path_relative_to_include()}.tfstate\" }\n}";
    let unit = |rest: &str| format!("{INCLUDE}{SOURCE}{rest}");
    let app = |suffix: &str| unit(&format!("{ON_NET}inputs = {{ v = \"${{dependency.net.outputs.v}}-{suffix}\" }}"));
    let module = "variable \"v\" {}\nresource \"terraform_data\" \"a\" {\n  input = var.v\n}\noutput \"v\" {\n  value = var.v\n}";
    let world = World::new(&[file("live/root.hcl", root), file("module/main.tf", module)]);
    link_terragrunt(&world, package);

    let config = "stacks: [{path: 'live/*', tool: opentofu, options: {wrapper: terragrunt}}]";
    let pull = world.propose(&[
        file("sluiceway.yaml", config),
        file("live/net/terragrunt.hcl", unit("inputs = { v = \"net\" }")),
        file("live/app/terragrunt.hcl", app("one")),
    ]);
    world.on_pull(pull).run().ends(0, "live/app=pending, live/net=pending");
    world.merge(pull).run().ends(0, "live/app=deployed, live/net=deployed");
    assert_eq!((world.value("net"), world.value("app")), ("net".into(), "net-one".into()));

    world.merge(world.reviewed(&[file("live/app/terragrunt.hcl", app("two"))])).run().ends(0, "live/app=deployed");
    assert_eq!(world.value("app"), "net-two");
    let pull = world.reviewed(&[file("module/more.tf", "resource \"terraform_data\" \"b\" {}")]);
    world.merge(pull).run().ends(0, "live/app=deployed, live/net=deployed");
    assert_eq!(world.objects("app").len(), 2);
}

/// Each unit under `live` has a stack for `dev` and one for `prod`. `entry` tells the two apart. The file that
/// `root.hcl` generates reads the variable, and so does the backend's `place`, if it likes.
fn stages(package: &str, entry: &str, variable: &str, place: &str) -> World {
    let root = r#"
        locals {
          stage = get_env("VARIABLE", "none")
          dir   = "@STATE@/${path_relative_to_include()}"
        }
        remote_state {
          backend = "local"
          config  = { PLACE }
        }
        generate "stage" {
          path      = "stage.tf"
          if_exists = "overwrite"
          contents  = "locals { stage = \"${local.stage}\" }"
        }"#;
    let world = World::new(&[
        file("live/root.hcl", root.replace("VARIABLE", variable).replace("PLACE", place)),
        file("sluiceway.yaml", format!("stacks: [{{path: 'live/*', tool: opentofu, each: [dev, prod], {entry}}}]")),
    ]);
    link_terragrunt(&world, package);
    world
}

/// `net`, or `app`, which reads its output.
fn staged_unit(name: &str, has_source: bool) -> [(String, String); 2] {
    let module = r#"
        terraform {
          backend "local" {}
        }
        variable "v" {}
        resource "terraform_data" "a" { input = "${local.stage}-${var.v}" }
        output "v" { value = terraform_data.a.input }"#;
    let (dependency, input) = if name == "app" { (ON_NET, "dependency.net.outputs.v") } else { ("", "\"net\"") };
    let (source, code) = if has_source { (SOURCE, "module".to_owned()) } else { ("", format!("live/{name}")) };
    [
        file(
            &format!("live/{name}/terragrunt.hcl"),
            format!("{INCLUDE}{source}{dependency}inputs = {{ v = {input} }}"),
        ),
        file(&format!("{code}/main.tf"), module),
    ]
}

#[track_caller]
fn assert_each_stage_has_its_own(world: &World) {
    let values = ["net/dev", "net/prod", "app/dev", "app/prod"].map(|state| world.value(state));
    assert_eq!(values, ["dev-net", "prod-net", "dev-dev-net", "prod-prod-net"]);
}

#[test]
fn stacks_of_one_unit_that_differ_in_env_each_have_their_own_state_and_generated_files() {
    for (package, has_source) in [("terragrunt", true), ("terragrunt-old", true), ("terragrunt-old", false)] {
        let entry = "env: {STAGE: '{name}'}, options: {wrapper: terragrunt}";
        let world = stages(package, entry, "STAGE", r#"path = "${local.dir}/${local.stage}.tfstate""#);
        for name in ["net", "app"] {
            let pull = world.reviewed(&staged_unit(name, has_source));
            world.merge(pull).run().ends(0, &format!("live/{name}:dev=deployed, live/{name}:prod=deployed"));
        }
        assert_each_stage_has_its_own(&world);
    }
}

#[test]
fn stacks_of_one_unit_in_two_workspaces_each_read_the_dependency_in_their_own() {
    let entry = "options: {wrapper: terragrunt, workspace: '{name}'}";
    let world = stages("terragrunt", entry, "TF_WORKSPACE", "workspace_dir = local.dir");
    let pull = world.reviewed(&staged_unit("net", true));
    world.merge(pull).run().ends(0, "live/net:dev=deployed, live/net:prod=deployed");

    // Creating a workspace takes an init in the default one, where `net` has no output.
    let pull = world.propose(&staged_unit("app", true));
    world.on_pull(pull).run().fails_with("live/app:prod", "no-such-stack").logs("Create it with `workspace new`");
    std::fs::create_dir(world.path("state/app/prod")).unwrap();
    world.on_pull(pull).run().expect(0);
    world.merge(pull).run().ends(0, "live/app:dev=deployed, live/app:prod=deployed");
    assert_each_stage_has_its_own(&world);
}

/// One unit, `app`, whose object holds the variable `v`.
fn lone_unit(package: &str) -> World {
    let world = World::new(&[
        file("sluiceway.yaml", "stacks: [{path: app, tool: opentofu, options: {wrapper: terragrunt}}]"),
        file("app/main.tf", holding("app", "var.v") + "variable \"v\" {\n  default = 0\n}"),
        file("app/terragrunt.hcl", ""),
    ]);
    link_terragrunt(&world, package);
    world
}

const IGNORE_ERRORS: &str = "errors {\n  ignore \"all\" {\n    ignorable_errors = [\".*\"]\n  }\n}";

fn exclude(action: &str) -> (String, String) {
    file("app/terragrunt.hcl", format!("exclude {{\n  if = true\n  no_run = true\n  actions = [\"{action}\"]\n}}"))
}

#[test]
fn an_apply_that_terragrunt_skips_or_whose_error_it_ignores_is_not_deployed() {
    let failing = [file("app/terragrunt.hcl", IGNORE_ERRORS), file("app/x.tf", running("x", "false", ""))];
    for (package, files) in
        [("terragrunt", &[exclude("apply")][..]), ("terragrunt", &failing), ("terragrunt-old", &failing)]
    {
        let world = lone_unit(package);
        world.merge(world.reviewed(files)).run().fails_with("app", "tool-error").logs("was skipped or failed");
    }
}

#[test]
fn a_plan_whose_error_terragrunt_ignores_is_not_in_sync() {
    let world = lone_unit("terragrunt");
    let failing = [file("app/terragrunt.hcl", IGNORE_ERRORS), file("app/x.tf", "locals { x = tonumber(\"x\") }")];
    world.on_pull(world.propose(&failing)).run().ends(1, "app=failed");
}

#[test]
fn a_unit_that_excludes_itself_is_left_out_with_a_note() {
    let skip = file("app/terragrunt.hcl", "skip = true");
    for (package, config) in [("terragrunt", exclude("plan")), ("terragrunt", exclude("all")), ("terragrunt-old", skip)]
    {
        let world = lone_unit(package);
        let pull = world.propose(&[config]);
        world.on_pull(pull).run().ends(0, "app=skipped");
        assert_has(&world.said(pull, "review"), "`app` is left out by `exclude` or `skip`");
        world.merge(pull).run().ends(0, "app=skipped");
        world.merge(world.propose(&[file("README.md", "")])).run().ends(0, "");
        assert!(world.objects("app").is_empty());
    }
}

#[test]
fn neither_source_lines_nor_their_values_reach_the_log_behind_terragrunts_prefix() {
    let generated = r#"generate "x" {
          path      = "x.tf"
          if_exists = "overwrite"
          contents  = "locals { x = \"${get_env("SECRET")}\" + }"
        }"#;
    let own = "locals {\n  x = get_env(\"SECRET\")\n  y = \"CANARY-2\"\n}\ninputs = { v = tonumber(\"${local.x}${local.y}\") }";
    for package in ["terragrunt-old", "terragrunt"] {
        for (unit, error) in [(generated, "Error: Invalid expression"), (own, "Error: Invalid function argument")] {
            let world = lone_unit(package);
            let job = world.on_pull(world.propose(&[file("app/terragrunt.hcl", unit)])).env("SECRET", "CANARY-1");
            let ran = job.run().fails_with("app", "tool-error").logs(error);
            assert!(!ran.log.contains("CANARY-"), "{}", ran.log);
        }
    }
}

#[test]
fn an_init_that_waits_for_a_dependency_gets_its_var_files() {
    let entries = "[{path: net, tool: opentofu}, {path: app, tool: opentofu, dependsOn: net, options: {wrapper: terragrunt, varFiles: v.tfvars}}]";
    let by_variable = "variable \"place\" {}\nterraform {\n  backend \"local\" {\n    path = \"@STATE@/${var.place}.tfstate\"\n  }\n}";
    let world = World::new(&[
        file("sluiceway.yaml", format!("stacks: {entries}")),
        file("net/main.tf", holding("net", "1")),
        file("app/main.tf", by_variable),
        file("app/v.tfvars", "place = \"app\""),
        file("app/terragrunt.hcl", ""),
    ]);
    link_terragrunt(&world, "terragrunt");
    world.merge(world.reviewed(&[extra("app", "x")])).run().ends(0, "app=deployed");
    assert_eq!(world.objects("app").len(), 1);
}

#[test]
fn a_var_file_in_extra_arguments_wins_over_inputs_at_the_deploy_too() {
    let unit = r#"
        terraform {
          extra_arguments "vars" {
            commands           = get_terraform_commands_that_need_vars()
            required_var_files = ["${get_terragrunt_dir()}/prod.tfvars"]
          }
        }
        inputs = { v = "input" }"#;
    for package in ["terragrunt-old", "terragrunt"] {
        let world = lone_unit(package);
        let pull = world.reviewed(&[file("app/terragrunt.hcl", unit), file("app/prod.tfvars", "v = \"CANARY-1\"")]);
        world.merge(pull).run().ends(0, "app=deployed");
        assert_eq!(world.value("app"), "CANARY-1");
    }
}
