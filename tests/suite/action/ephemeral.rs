//! An apply gets the ephemeral variables that its plan got.

use std::fs;

use super::file;
use crate::support::{
    tools::installed,
    world::{World, module},
};

const CODE: &str = r#"
variable "token" {
  ephemeral = true
  default   = "default"
}
resource "terraform_data" "a" {
  provisioner "local-exec" {
    command     = "printf %s \"$TOKEN\" >@STATE@/token"
    environment = { TOKEN = var.token }
  }
}"#;

fn token_of_the_deploy(world: &World, files: &[(String, String)]) -> String {
    world.merge(world.reviewed(files)).run().ends(0, "app=deployed");
    fs::read_to_string(world.path("state/token")).unwrap()
}

#[test]
fn terragrunts_var_files_reach_the_apply_in_their_order() {
    let unit = r#"
        terraform {
          extra_arguments "z_first" {
            commands           = get_terraform_commands_that_need_vars()
            required_var_files = ["${get_terragrunt_dir()}/common.tfvars"]
          }
          extra_arguments "a_second" {
            commands           = get_terraform_commands_that_need_vars()
            required_var_files = ["${get_terragrunt_dir()}/it's prod.tfvars.json"]
          }
        }"#;
    let config = "stacks: [{path: app, tool: opentofu, options: {wrapper: terragrunt}}]";
    let world = World::new(&[file("sluiceway.yaml", config), file("app/terragrunt.hcl", unit)]);
    world.link("terragrunt", &installed("terragrunt/bin/terragrunt"));
    let files = [
        file("app/main.tf", module("app", CODE)),
        file("app/common.tfvars", "token = \"common\""),
        file("app/it's prod.tfvars.json", r#"{"token": "prod"}"#),
    ];
    assert_eq!(token_of_the_deploy(&world, &files), "prod");
}

#[test]
fn a_variable_among_the_flags_of_the_plan_reaches_the_apply() {
    let config = r#"stacks: [{path: app, tool: terraform, env: {TF_CLI_ARGS_plan: "-var \"token=it's \\\\ $x\""}}]"#;
    let world = World::new(&[file("sluiceway.yaml", config), file("app/main.tf", module("app", ""))]);
    world.link("terraform", &installed("terraform-1.14/bin/terraform"));
    assert_eq!(token_of_the_deploy(&world, &[file("app/main.tf", module("app", CODE))]), "it's \\ $x");
}
