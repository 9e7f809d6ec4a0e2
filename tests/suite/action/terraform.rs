//! Terraform, through the same adapter.

use super::{assert_has, file};
use crate::support::{
    tools::installed,
    world::{World, holding},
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
fn a_value_that_only_the_plan_was_given_is_deployed() {
    for (tool, is_wrapped) in [("opentofu", false), ("opentofu", true), ("terraform", false)] {
        let world = terraform("1.14");
        world.link("tofu", &installed("opentofu/bin/tofu"));
        // We see the arguments in the stack's `env`, but not those that a team's own wrapper of the tool adds.
        let mut env = "TF_CLI_ARGS_plan: -var-file=prod.tfvars";
        if is_wrapped {
            world.wrap("tofu", "TF_CLI_ARGS_plan=-var-file=prod.tfvars exec \"$real\" \"$@\"");
            env = "";
        }
        let config = format!("stacks: [{{path: app, tool: {tool}, env: {{{env}}}}}]");
        let typed = "variable \"typed\" {\n  type = set(number)\n}\nvariable \"text\" {}";
        let pull = world.reviewed(&[
            file("sluiceway.yaml", config),
            file("app/typed.tf", typed),
            file("app/terraform.tfvars", "v = 0\ntyped = []\ntext = \"CANARY-2\""),
            file(
                "app/prod.tfvars",
                "v = { a = [\"CANARY-$${1}\"] }\ntyped = [2, 12345678901234567890123]\ntext = \"CANARY-3\"",
            ),
        ]);
        let ran = world.merge(pull).run().ends(0, "app=deployed");
        assert_eq!(ran.log.contains("with the values that the plan holds"), is_wrapped, "{}", ran.log);
        assert!(!ran.log.contains("CANARY-"), "{}", ran.log);
        assert_eq!(world.value("app")["a"][0], "CANARY-${1}");
    }
}

/// No build of 1.15 can be installed offline, so a script claims that version and notes the arguments.
#[test]
fn terraform_1_15_gets_the_var_files_at_init_and_show_too() {
    let world = terraform("1.14");
    let version = "if [ $1 = version ]; then echo '{\"terraform_version\": \"1.15.0\"}'; exit; fi";
    let note = "case \"$*\" in *-var-file*) echo $1 >>@STATE@/with-var-files;; esac";
    world.wrap(
        "terraform",
        &format!("{version}; {note}; [ $1 = show ] && set -- show -json \"${{@: -1}}\"; exec \"$real\" \"$@\""),
    );
    world.merge(world.reviewed(&[file("app/prod.tfvars", "v = 1")])).run().ends(0, "app=deployed");
    let commands = std::fs::read_to_string(world.path("state/with-var-files")).unwrap();
    assert!(commands.ends_with("init\nplan\nshow\napply\n"), "{commands}");
}
