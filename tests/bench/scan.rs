//! A full scan of 50 stacks, beside the bare tool and Terragrunt.

use std::{fs, path::Path};

use crate::{
    CLOSE_ROUNDS, ROUNDS, medians, row, seconds,
    support::{
        tools::{self, installed, write},
        world::{World, module},
    },
};

const POOL: &str = "2";
const CODE: &str = "variable \"changed\" {\n  default = \"^$\"\n}\n\
    resource \"random_id\" \"a\" {\n  count = 10\n  byte_length = can(regex(var.changed, terraform.workspace)) ? 9 : 8\n}";
pub const CONFIG: &str = "stacks: [{path: 'd*', tool: opentofu, each: [w0, w1, w2, w3, w4, w5, w6, w7, w8, w9], options: {workspace: '{name}'}}]";
const BARE: &str = r#"
set -e
for dir in d*; do tofu -chdir="$dir" init -input=false -no-color; done
for dir in d*; do for n in 0 1 2 3 4 5 6 7 8 9; do echo "$dir w$n"; done; done | xargs -P "$POOL" -L 1 sh -c '
  cd "$0" && export TF_WORKSPACE="$1" &&
  tofu plan -input=false -no-color -refresh=false -lock=false -json -out="$1.plan" && tofu show -json "$1.plan"'
"#;

fn dirs() -> impl Iterator<Item = String> {
    (0..5).map(|n| format!("d{n}"))
}

/// Five directories of ten workspaces, all deployed.
pub fn deployed() -> World {
    let mut files: Vec<(String, String)> = dirs().map(|dir| (format!("{dir}/main.tf"), module(&dir, CODE))).collect();
    files.push(("sluiceway.yaml".to_owned(), CONFIG.to_owned()));
    let world = World::new(&files).with_providers();
    world.link("xargs", &tools::on_path("xargs"));
    world.link("terragrunt", &installed("terragrunt/bin/terragrunt"));
    let deploy =
        "tofu init && for n in 0 1 2 3 4 5 6 7 8 9; do TF_WORKSPACE=w$n tofu apply -auto-approve || exit; done";
    dirs().for_each(|dir| drop(world.by_hand(&dir, &[&["sh", "-c", deploy]])));

    world
}

/// Each run gets a fresh checkout, as a job does. `changed` matches the workspaces that have changes.
fn timed(world: &World, changed: &str, program: &Path, args: &[&str], prepare: &dyn Fn(&Path)) -> f64 {
    let checkout = world.checkout(&world.tip());
    prepare(&checkout);
    let time = seconds(
        world.command(program).args(args).env("TF_VAR_changed", changed).env("POOL", POOL).current_dir(&checkout),
        0,
    );
    fs::remove_dir_all(checkout).unwrap();
    time
}

fn ours(world: &World, changed: &str) -> f64 {
    timed(world, changed, &tools::sluiceway(), &["preview", "--format", "json", "--concurrency", POOL], &|_| {})
}

fn bare(world: &World, changed: &str) -> f64 {
    timed(world, changed, &tools::on_path("sh"), &["-c", BARE], &|_| {})
}

pub fn few_changed() {
    let world = deployed();
    let ran = world.on("workflow_dispatch").env("TF_VAR_changed", "w0").run().expect(0);
    assert_eq!(ran.outputs["stacks"].matches("pending").count(), 5);
    let times = medians(ROUNDS, [&|| ours(&world, "w0"), &|| bare(&world, "w0")]);
    row("Scan of 50 stacks, 5 changed, beside the bare tool", times, "s", 0.9);
}

pub fn all_changed() {
    let world = deployed();
    row("The same, all changed", medians(CLOSE_ROUNDS, [&|| ours(&world, "w"), &|| bare(&world, "w")]), "s", 1.0);
}

pub fn beside_terragrunt() {
    let world = deployed();
    let units = |checkout: &Path| {
        for (dir, n) in dirs().flat_map(|dir| (0..10).map(move |n| (dir.clone(), n))) {
            let workspace = format!(
                "extra_arguments \"w\" {{\n    commands = [\"plan\", \"show\"]\n    env_vars = {{ TF_WORKSPACE = \"w{n}\" }}\n  }}"
            );
            write(
                &checkout.join(format!("live/{dir}-{n}/terragrunt.hcl")),
                format!("terraform {{\n  source = \"../../{dir}\"\n  {workspace}\n}}\n"),
            );
        }
    };
    let all = [
        "run",
        "--all",
        "--non-interactive",
        // With a shared provider cache, inits that run side by side crash `tofu`.
        "--no-auto-provider-cache-dir",
        "--tf-path",
        "tofu",
        "--parallelism",
        POOL,
        "--out-dir",
        "plans",
        "--json-out-dir",
        "json",
        "--",
        "plan",
        "-refresh=false",
        "-lock=false",
    ];

    let terragrunt = || timed(&world, "w", &world.path("bin/terragrunt"), &all, &units);
    row("The same, beside `terragrunt run --all`", medians(ROUNDS, [&|| ours(&world, "w"), &terragrunt]), "s", 1.0);
}
