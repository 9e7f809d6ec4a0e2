//! A scan with a large provider, beside the same commands with a provider cache.

use std::{cell::Cell, fs, path::Path, process::Command};

use crate::{
    medians, row, run_to_its_end, seconds,
    support::{
        tools::{self, installed, write},
        world::{World, module},
    },
};

const ROUNDS: usize = 3;
const VERSION: &str = "6.46.0";
const PROVIDER: &str = "provider \"aws\" {\n  region = \"us-east-1\"\n  access_key = \"a\"\n  secret_key = \"b\"\n  \
    skip_credentials_validation = true\n  skip_requesting_account_id = true\n  skip_metadata_api_check = true\n}\n";
const BARE: &str = r#"
set -e
mkdir cache && export TF_PLUGIN_CACHE_DIR="$PWD/cache"
for dir in d*; do "$TOOL" -chdir="$dir" init -input=false -no-color; done
for dir in d*; do echo "$dir"; done | xargs -P 2 -L 1 sh -c '
  cd "$0" && "$TOOL" plan -input=false -no-color -refresh=false -lock=false -json -out=plan && "$TOOL" show -json plan'
"#;
/// Inits that run side by side would spoil the cache, so they go first, one at a time.
const RUN_ALL: &str = r#"
set -e
export XDG_CACHE_HOME="$PWD/cache" TG_NON_INTERACTIVE=true TG_TF_PATH=tofu
terragrunt run --all --parallelism 1 -- init
terragrunt run --all --parallelism 2 --no-auto-init --out-dir plans --json-out-dir json -- plan -refresh=false -lock=false
"#;

/// A mirror with the provider as a registry serves it: a zip, without the debug symbols of conda-forge's build.
fn zipped_mirror() -> std::path::PathBuf {
    let mirror = installed("aws").join("zipped");
    let zip =
        |host: &str| mirror.join(format!("{host}/hashicorp/aws/terraform-provider-aws_{VERSION}_linux_amd64.zip"));
    let [first, second] = ["registry.opentofu.org", "registry.terraform.io"].map(zip);
    if !second.exists() {
        [&first, &second].iter().for_each(|file| fs::create_dir_all(file.parent().unwrap()).unwrap());
        let name = format!("terraform-provider-aws_v{VERSION}");
        let with_symbols =
            installed("aws/plugins").join(format!("registry.opentofu.org/hashicorp/aws/{VERSION}/linux_amd64/{name}"));
        let scratch = tempfile::tempdir().unwrap();
        run_to_its_end(Command::new("strip").args(["-o", &name]).arg(with_symbols).current_dir(&scratch), 0);
        run_to_its_end(Command::new("zip").arg(&first).arg(&name).current_dir(&scratch), 0);
        fs::hard_link(first, second).unwrap();
    }
    mirror
}

/// Eight directories, of which two have a change.
fn world(entry: &str, program: &str, with_lock_files: bool) -> World {
    world_with_changes(entry, program, with_lock_files, 2)
}

fn world_with_changes(entry: &str, program: &str, with_lock_files: bool, changed: usize) -> World {
    let dirs = || (0..8).map(|n| format!("d{n}"));
    let code =
        |changed: bool| format!("{PROVIDER}resource \"aws_sqs_queue\" \"q\" {{\n  count = {}\n}}", u8::from(changed));
    let mut files: Vec<_> =
        dirs().map(|dir| (format!("{dir}/main.tf"), module(&dir, &code(dir < format!("d{changed}"))))).collect();
    files.extend(dirs().map(|dir| (format!("{dir}/terragrunt.hcl"), String::new())));
    files.push(("sluiceway.yaml".to_owned(), format!("stacks: [{{path: 'd*', {entry}}}]")));
    let world = World::new(&files);
    world.use_mirror(&zipped_mirror());
    ["xargs", "mkdir"].iter().for_each(|name| world.link(name, &tools::on_path(name)));
    world.link("terraform", &installed("terraform-1.14/bin/terraform"));
    world.link("terragrunt", &installed("terragrunt/bin/terragrunt"));
    if with_lock_files {
        let checkout = world.checkout(&world.tip());
        seconds(world.command(&world.path("bin").join(program)).arg("init").current_dir(checkout.join("d0")), 0);
        let lock = fs::read_to_string(checkout.join("d0/.terraform.lock.hcl")).unwrap();
        fs::remove_dir_all(checkout).unwrap();
        world.push(&dirs().map(|dir| (format!("{dir}/.terraform.lock.hcl"), lock.clone())).collect::<Vec<_>>());
    }
    world
}

/// Each run starts with a fresh checkout and an empty cache. `disk` gets the megabytes that it leaves there.
fn timed(world: &World, tool: &str, program: &Path, args: &[&str], disk: &Cell<f64>) -> f64 {
    let checkout = world.checkout(&world.tip());
    write(&checkout.join(".cache/CACHEDIR.TAG"), "");
    let mut command = world.command(program);
    let time = seconds(
        command.args(args).env("TOOL", tool).env("XDG_CACHE_HOME", checkout.join(".cache")).current_dir(&checkout),
        0,
    );
    let used = String::from_utf8(Command::new("du").arg("-sm").arg(&checkout).output().unwrap().stdout).unwrap();
    disk.set(used.split_whitespace().next().unwrap().parse().unwrap());
    fs::remove_dir_all(checkout).unwrap();
    time
}

/// `most` is the aim for the time. The disk must always hold just one copy of the provider.
fn compare(work: &str, world: &World, tool: &str, baseline: &str, most: f64) {
    let disks = [Cell::new(0.0), Cell::new(0.0)];
    let ours = || timed(world, tool, &tools::sluiceway(), &["preview", "--concurrency", "2"], &disks[0]);
    let theirs = || timed(world, tool, &tools::on_path("sh"), &["-c", baseline], &disks[1]);
    row(work, medians(ROUNDS, [&ours, &theirs]), "s", most);
    row("Its disk", disks.map(Cell::into_inner), "MB", 1.1);
}

pub fn with_lock_files() {
    let world = world("tool: tofu", "tofu", true);
    compare("Scan of 8 directories with the aws provider, beside the commands with a cache", &world, "tofu", BARE, 0.8);
}

pub fn all_changed() {
    compare("The same, all changed", &world_with_changes("tool: tofu", "tofu", true, 8), "tofu", BARE, 0.8);
}

pub fn without_lock_files() {
    compare("The same without lock files", &world("tool: tofu", "tofu", false), "tofu", BARE, 0.9);
}

pub fn with_terraform() {
    compare("The same with Terraform", &world("tool: terraform", "terraform", true), "terraform", BARE, 0.9);
}

pub fn with_terragrunt() {
    let world = world("tool: tofu, options: {wrapper: terragrunt}", "tofu", true);
    compare("The same with Terragrunt, beside `run --all`", &world, "tofu", RUN_ALL, 0.9);
}
