//! Terragrunt units that are retired together, although one reads the other.

use std::fs;

use super::file;
use crate::support::{tools::installed, world::World};

const ROOT: &str = r#"
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "@STATE@/${path_relative_to_include()}.tfstate" }
}
generate "names" {
  path      = "names.tf"
  if_exists = "overwrite"
  contents  = "locals { name = \"$${var.v}-a\" }"
}"#;
const MODULE: &str = r#"
variable "v" {}
resource "terraform_data" "a" { input = local.name }
output "v" { value = var.v }"#;

#[test]
fn a_retired_unit_is_in_sync_once_it_is_empty_and_not_before() {
    let unit = |rest: &str| {
        let include = "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}";
        format!("{include}\nterraform {{\n  source = \"../../module\"\n}}\n{rest}")
    };
    let reader = "dependency \"net\" {\n  config_path = \"../net\"\n}\ninputs = { v = dependency.net.outputs.v }";
    let config = |destroy: bool| {
        let entry = format!("path: 'live/*', tool: opentofu, destroy: {destroy}, options: {{wrapper: terragrunt}}");
        file("sluiceway.yaml", format!("stacks: [{{{entry}}}]"))
    };
    let world = World::new(&[
        config(false),
        file("live/root.hcl", ROOT),
        file("module/main.tf", MODULE),
        file("live/net/terragrunt.hcl", unit("inputs = { v = \"net\" }")),
        file("live/app/terragrunt.hcl", unit(reader)),
    ]);
    world.link("terragrunt", &installed("terragrunt/bin/terragrunt"));
    for dir in ["live/net", "live/app"] {
        world.by_hand(dir, &[&["terragrunt", "run", "--tf-path", "tofu", "--", "apply", "-auto-approve"]]);
    }
    let with_objects = fs::read(world.path("state/app.tfstate")).unwrap();

    world.merge(world.reviewed(&[config(true)])).run().ends(0, "live/app=deployed, live/net=deployed");
    assert!(world.objects("app").is_empty() && world.objects("net").is_empty());
    world.on("schedule").run().ends(0, "live/app=in-sync, live/net=in-sync");

    fs::write(world.path("state/app.tfstate"), with_objects).unwrap();
    world.on("schedule").run().ends(1, "live/app=failed, live/net=in-sync");
}
