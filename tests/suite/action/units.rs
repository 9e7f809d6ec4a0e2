//! What Terragrunt's units read, and the units that a stack file generates, against the real Terragrunt.

use std::{fs, path::Path, process::Command};

use sluiceway::core::stack::{Changed, Scope};

use super::file;
use crate::{
    helpers::{Said, dir_with, open},
    support::{
        git::Git,
        tools::{installed, tofu},
        world::World,
    },
};

/// Ways to get a value from the file `data/NAME.EXTENSION` into a unit: the extension, and code for the unit's config.
const WAYS: [(&str, &str); 9] = [
    ("tfvars", r#"VARS { arguments = ["-var-file=${get_repo_root()}/data/NAME.tfvars"] }"#),
    ("tfvars", r#"VARS { arguments = concat(["-var-file"], [for it in ["NAME"] : "${local.data}/${it}.tfvars"]) }"#),
    ("tfvars", r#"VARS { optional_var_files = [find_in_parent_folders("data/${get_env("NONE", "NAME")}.tfvars")] }"#),
    (
        "tfvars",
        r#"inputs = jsondecode(read_tfvars_file("${dirname(find_in_parent_folders("root.hcl"))}/data/NAME.tfvars"))"#,
    ),
    ("txt", r#"inputs = { v = file(get_env("NONE", "") == "" ? "${local.data}/NAME.txt" : "other.txt") }"#),
    ("txt", r#"inputs = { v = read_terragrunt_config("${local.data}/NAME-reader.hcl").locals.v }"#),
    (
        "txt",
        r#"inputs = { v = file("${read_terragrunt_config("${local.data}/NAME-reader.hcl").locals.dir}/NAME.txt") }"#,
    ),
    ("txt", r#"inputs = { v = run_cmd("--terragrunt-quiet", "cat", "${local.data}/NAME.txt") }"#),
    ("txt", r#"inputs = { path = format("%s/NAME.txt", local.data) }"#),
];
const MODULE: &str = "variable \"v\" {\n  default = \"\"\n}\nvariable \"path\" {\n  default = \"\"\n}\n\
    output \"v\" {\n  value = var.path == \"\" ? var.v : file(var.path)\n}\n";

/// The files of one unit. Its code stands in its own config, or by the seed's choice in one that it includes.
fn unit(name: &str, (extension, code): (&str, &str), random: &mut fastrand::Rng) -> Vec<(String, String)> {
    let arguments = |rest: &str| {
        format!("terraform {{\n  extra_arguments \"a\" {{\n    commands = [\"plan\"]\n    {rest}\n  }}\n}}")
    };
    let code = code.strip_prefix("VARS { ").map_or(code.to_owned(), |rest| arguments(&rest[..rest.len() - 2]));
    let code = format!("locals {{\n  data = \"${{get_repo_root()}}/data\"\n}}\n{}\n", code.replace("NAME", name));
    let dir = format!("live/{}{name}", "deep/".repeat(random.usize(..2)));
    let include = format!("include \"x\" {{\n  path = \"${{get_repo_root()}}/shared/{name}.hcl\"\n}}\n");
    let reader = format!("locals {{\n  dir = get_terragrunt_dir()\n  v = file(\"{name}.txt\")\n}}");
    let mut files =
        vec![file(&format!("{dir}/main.tf"), MODULE), file(&format!("data/{name}.{extension}"), "v = \"one\"")];
    files.extend(code.contains("-reader").then(|| file(&format!("data/{name}-reader.hcl"), reader)));
    match random.bool() {
        true => {
            files.extend([file(&format!("{dir}/terragrunt.hcl"), include), file(&format!("shared/{name}.hcl"), code)])
        }
        false => files.push(file(&format!("{dir}/terragrunt.hcl"), code)),
    }
    files
}

fn planned_output(dir: &Path) -> String {
    let mut plan = Command::new(installed("terragrunt/bin/terragrunt"));
    plan.args(["run", "--tf-forward-stdout", "--tf-path"]).arg(tofu()).args(["--", "plan", "-no-color"]);
    let out = Said::of(plan.current_dir(dir), b"").expect(0).out;
    out.lines().find(|line| line.contains("+ v = ")).unwrap().to_owned()
}

#[test]
fn every_file_that_changes_a_units_plan_claims_it() {
    let random = &mut fastrand::Rng::with_seed(1);
    let config = "scan: {only: [live]}\nstacks: [{path: 'live/**', tool: tofu, options: {wrapper: terragrunt}}]";
    let units: Vec<_> = WAYS.iter().enumerate().map(|(n, way)| unit(&format!("u{n}"), *way, random)).collect();
    let root = dir_with(&[units.concat(), vec![file("root.hcl", ""), file("sluiceway.yaml", config)]].concat());
    Git::init(root.path());
    let project = open(root.path()).unwrap();
    for files in &units {
        let dir = files[0].0.strip_suffix("/main.tf").unwrap();
        let before = planned_output(&root.path().join(dir));
        fs::write(root.path().join(&files[1].0), "v = \"two\"").unwrap();
        assert_ne!(planned_output(&root.path().join(dir)), before, "{files:?}");
        for (changed, _) in files {
            let claims = project.catalog.claims(&Changed::of([changed]), &Scope::default());
            assert!(claims.contains_key(dir), "{changed} does not claim {files:?}");
        }
    }
}

#[test]
fn the_units_of_a_stack_file_deploy_in_their_order_and_their_templates_are_no_stacks() {
    let root = "remote_state {\n  backend = \"local\"\n  generate = { path = \"backend.tf\", if_exists = \"overwrite\" }\n  \
        config = { path = \"@STATE@/${basename(get_terragrunt_dir())}.tfstate\" }\n}";
    let template = "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\ninputs = { v = values.v }\n\
        dependencies {\n  paths = values.after\n}";
    let stack = |v: &str| {
        let unit = |name, after| {
            format!(
                "unit \"{name}\" {{\n  source = \"../units/thing\"\n  path = \"{name}\"\n  values = {{ v = \"{v}\", after = [{after}] }}\n}}\n"
            )
        };
        file("shop/terragrunt.stack.hcl", unit("net", "") + &unit("app", "\"../net\""))
    };
    let world = World::new(&[
        file("root.hcl", root),
        file("units/thing/terragrunt.hcl", template),
        file("units/thing/main.tf", "variable \"v\" {}\nresource \"terraform_data\" \"a\" {\n  input = var.v\n}"),
        file(".terragrunt-version", "latest"),
        file("sluiceway.yaml", "stacks: [{path: '**', tool: opentofu, options: {wrapper: terragrunt}}]"),
        stack("one"),
    ]);
    world.link("terragrunt", &installed("terragrunt/bin/terragrunt"));
    let ran = world.merge(world.reviewed(&[stack("two")])).run();
    ran.ends(0, "shop/.terragrunt-stack/app=deployed, shop/.terragrunt-stack/net=deployed");
    assert_eq!([world.value("net"), world.value("app")], ["two", "two"]);
    assert!(world.deploys()[0].iter().any(|field| field.ends_with("/net")));
}

/// Terragrunt 1.0 has these blocks as an experiment.
#[test]
fn units_deploy_in_the_order_of_their_autoincludes() {
    let root = "remote_state {\n  backend = \"local\"\n  generate = { path = \"backend.tf\", if_exists = \"overwrite\" }\n  \
        config = { path = \"@STATE@/${basename(get_terragrunt_dir())}.tfstate\" }\n}";
    let unit = |name: &str, more: &str| {
        format!("unit \"{name}\" {{\n  source = \"../units/thing\"\n  path = \"{name}\"\n  {more}\n}}\n")
    };
    let after_net = "autoinclude {\n dependency \"net\" {\n config_path = unit.net.path\n skip_outputs = true\n }\n }";
    let mut world = World::new(&[
        file("root.hcl", root),
        file("units/thing/terragrunt.hcl", "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}"),
        file("units/thing/main.tf", ""),
        file("shop/base.stack.hcl", unit("net", "")),
        file(
            "shop/terragrunt.stack.hcl",
            "include \"base\" {\n  path = \"base.stack.hcl\"\n}\n".to_owned() + &unit("app", after_net),
        ),
        file(".terragrunt-version", "latest"),
        file("sluiceway.yaml", "stacks: [{path: shop, tool: opentofu, options: {wrapper: terragrunt}}]"),
    ]);
    world.link("terragrunt", &installed("terragrunt/bin/terragrunt"));
    world.set("TG_EXPERIMENT", "stack-dependencies");
    let pull = world.reviewed(&[file("units/thing/main.tf", "resource \"terraform_data\" \"a\" {}")]);
    world.merge(pull).run().ends(0, "shop/.terragrunt-stack/app=deployed, shop/.terragrunt-stack/net=deployed");
    assert!(world.deploys()[0].iter().any(|field| field.ends_with("/net")));
}
