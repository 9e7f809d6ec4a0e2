//! Terraform and Terragrunt, through the same adapter.

use super::{assert_has, file};
use crate::support::{
    tools::installed,
    world::{World, holding, lines_to_copy},
};

fn terraform(version: &str) -> World {
    let config = "stacks: [{path: app, tool: terraform, options: {workspace: prod, varFiles: prod.tfvars}}]";
    let world = World::new(&[
        file("sluiceway.yaml", config),
        file("app/main.tf", holding("app", "var.v") + "variable \"v\" {}"),
        file("app/terraform.tfvars", "v = 0"),
        file("app/prod.tfvars", ""),
    ]);
    world.unlink("tofu");
    world.link("terraform", &installed(&format!("terraform-{version}/bin/terraform")));
    world
}

#[test]
fn terraform_1_5_and_1_14_go_from_pull_request_to_deployed_state() {
    for version in ["1.5", "1.14"] {
        let world = terraform(version);
        for value in ["CANARY-1", "CANARY-2"] {
            let pull = world.reviewed(&[file("app/prod.tfvars", format!("v = \"{value}\""))]);
            let ran = world.merge(pull).run().ends(0, "app=deployed");
            assert!(ran.stack("app")["toolVersion"].as_str().unwrap().starts_with(version));
            assert_eq!(world.value("app/prod"), value);
        }
        world.on("schedule").run().ends(0, "app=in-sync");
    }
}

#[test]
fn terraform_gets_an_ephemeral_variable_again_at_the_deploy() {
    let world = terraform("1.14");
    let pull = world.reviewed(&[
        file("app/e.tf", "variable \"e\" {\n  ephemeral = true\n}"),
        file("app/prod.tfvars", "v = 1\ne = \"CANARY-1\""),
    ]);
    world.merge(pull).run().ends(0, "app=deployed");
    assert_eq!(world.value("app/prod"), 1);
}

#[test]
fn a_refusal_mentions_a_tool_version_that_differs() {
    let world = terraform("1.5");
    let pull = world.reviewed(&[file("app/prod.tfvars", "v = 1")]);
    world.link("terraform", &installed("terraform-1.14/bin/terraform"));
    world.merge(pull).input("fingerprint-key", "k").run().ends(1, "app=moved");
    assert_has(&world.said(pull, "report"), "reviewed with version `1.5.7` of the tool, and this run has `1.14.9`");
    assert!(world.objects("app/prod").is_empty());
}

#[test]
fn terragrunt_deploys_two_units_in_the_order_of_their_dependency() {
    ["terragrunt-old", "terragrunt"].into_iter().for_each(two_units);
}

fn two_units(package: &str) {
    let root = "remote_state {\n  backend = \"local\"\n  generate = { path = \"backend.tf\", if_exists = \"overwrite\" }\n  config = { path = \"@STATE@/${path_relative_to_include()}.tfstate\" }\n}";
    let unit = |rest: &str| {
        format!(
            "include \"root\" {{\n  path = find_in_parent_folders(\"root.hcl\")\n}}\nterraform {{\n  source = \"../../module\"\n}}\n{rest}"
        )
    };
    let app = |suffix: &str| {
        unit(&format!(
            "dependency \"net\" {{\n  config_path = \"../net\"\n}}\ninputs = {{ v = \"${{dependency.net.outputs.v}}-{suffix}\" }}"
        ))
    };
    let module = "variable \"v\" {}\nresource \"terraform_data\" \"a\" {\n  input = var.v\n}\noutput \"v\" {\n  value = var.v\n}";
    let world = World::new(&[file("live/root.hcl", root), file("module/main.tf", module)]);
    world.link("terragrunt", &installed(&format!("{package}/bin/terragrunt")));

    let config = "stacks: [{path: 'live/*', tool: opentofu, options: {wrapper: terragrunt}}]";
    let pull = world.propose(&[
        file("sluiceway.yaml", config),
        file("live/net/terragrunt.hcl", unit("inputs = { v = \"net\" }")),
        file("live/app/terragrunt.hcl", app("one")),
    ]);
    world.on_pull(pull).run().ends(0, "live/app=waiting, live/net=pending");
    world.merge(pull).run().ends(0, "live/app=held, live/net=deployed");
    world.say(pull, "maintainer", &lines_to_copy(&world.said(pull, "report"))).run().ends(0, "live/app=deployed");
    assert_eq!((world.value("net"), world.value("app")), ("net".into(), "net-one".into()));

    world.merge(world.reviewed(&[file("live/app/terragrunt.hcl", app("two"))])).run().ends(0, "live/app=deployed");
    assert_eq!(world.value("app"), "net-two");
    let pull = world.reviewed(&[file("module/more.tf", "resource \"terraform_data\" \"b\" {}")]);
    world.merge(pull).run().ends(0, "live/app=deployed, live/net=deployed");
    assert_eq!(world.objects("app").len(), 2);
}
