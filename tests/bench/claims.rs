//! All that comes before the first tool in a large repository, beside one init; and the requests of a preview.

use std::fs;

use crate::{
    ROUNDS, medians, row, seconds,
    support::{
        git::Git,
        tools::{self, installed, write},
        world::{World, module},
    },
};

const CONFIG: &str =
    "stacks: [{path: 'stacks/*/*', tool: opentofu, options: {varFiles: prod.tfvars}, inputs: 'policies/**'}]";

pub fn run() {
    let objects = |number| {
        (0..number).map(|n| format!("resource \"terraform_data\" \"r{n}\" {{\n  input = {{\n    name = \"${{path.module}}-{n}\"\n    tags = merge({{ team = \"core\" }}, {{ n = {n} }})\n  }}\n}}\n")).collect::<String>()
    };
    let dir = |n: usize| format!("stacks/team-{}/s{n}", n % 30);
    let mut files = vec![("sluiceway.yaml".to_owned(), CONFIG.to_owned())];
    files.extend((0..50).map(|n| (format!("modules/m{n}/main.tf"), objects(30))));
    for n in 0..1500 {
        let call = format!("module \"m\" {{\n  source = \"../../../modules/m{}\"\n}}\n", n % 50);
        files.extend(
            [("main.tf", module(&format!("s{n}"), &call)), ("objects.tf", objects(10)), ("prod.tfvars", String::new())]
                .map(|(name, text)| (format!("{}/{name}", dir(n)), text)),
        );
    }
    let world = World::new(&files);
    world.use_mirror(&installed("aws/plugins"));

    let git = Git(world.checkout(&world.tip()));
    let base = git.head();
    git.commit(
        &(0..3000)
            .map(|n| (format!("{}/{}", dir(n / 2), ["prod.tfvars", "notes.txt"][n % 2]), "# changed"))
            .collect::<Vec<_>>(),
    );
    // With git alone on PATH, each stack ends where its tool would start.
    fs::create_dir(world.path("only-git"))
        .and_then(|()| std::os::unix::fs::symlink(tools::on_path("git"), world.path("only-git/git")))
        .unwrap();
    let ours = || {
        seconds(
            world
                .command(&tools::sluiceway())
                .args(["preview", "--since", &base])
                .env("PATH", world.path("only-git"))
                .current_dir(&git.0),
            1,
        )
    };
    let init = || {
        let fresh = tempfile::tempdir().unwrap();
        write(&fresh.path().join("main.tf"), "resource \"aws_s3_bucket\" \"a\" {}\n");
        seconds(world.command(&tools::tofu()).args(["init", "-input=false"]).current_dir(fresh.path()), 0)
    };
    row(
        "Config, discovery and claims of 1,500 stacks and 3,000 files, beside one `tofu init`",
        medians(ROUNDS, [&ours, &init]),
        "s",
        1.0,
    );

    let ran = world.on_pull(world.propose(&[(format!("{}/notes.txt", dir(7)), "")])).run().expect(0);
    println!(
        "| GitHub requests to preview a small pull request, at 1,500 stacks | {} | | | at most 6 |",
        ran.requests.len()
    );

    world.push(&[("sluiceway.yaml", format!("scan: {{incremental: true}}\n{CONFIG}"))]);
    let pull = world.propose(&[(format!("{}/notes.txt", dir(7)), "")]);
    let first = world.on_pull(pull).run().expect(0).requests.len();
    world.amend(pull, &[(format!("{}/notes.txt", dir(8)), "")]);
    let later = world.on_pull(pull).run().expect(0).requests.len();
    println!("| The same with `scan.incremental`, on the first push | {first} | | | |");
    println!("| The same with `scan.incremental`, on a later push | {later} | | | |");
}
