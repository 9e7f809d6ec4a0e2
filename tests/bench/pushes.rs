//! Later pushes to a pull request that changes 50 stacks, beside its first push.

use std::cell::Cell;

use crate::{
    ROUNDS, medians, row, scan,
    support::job::{Job, Ran},
};

const STACKS: usize = 50;

/// `kept` is the number of stacks that must keep their previews.
fn preview(job: Job<'_>, kept: usize) -> Ran {
    let ran = job.env("TF_VAR_changed", "w").env("SLUICEWAY_DEBUG", "1").input("concurrency", "2").run().expect(0);
    assert_eq!(ran.outputs["stacks"].matches("pending").count(), STACKS);
    assert_eq!(ran.result.to_string().matches("keptFrom").count(), kept);
    ran
}

pub fn run() {
    let mut world = scan::deployed();
    world.checked = false;
    let own_file = "{path: d0, name: w0, inputs: own.txt}]";
    let config = format!("scan: {{incremental: true}}\n{}, {own_file}", scan::CONFIG.trim_end_matches(']'));
    world.push(&[("sluiceway.yaml", config.as_str()), ("own.txt", "")]);
    let open = || world.propose(&Vec::from_iter((0..5).map(|dir| (format!("d{dir}/more.tf"), ""))));
    let (pull, number) = (open(), Cell::new(0));
    let push = |file: &str, kept: usize| {
        world.amend(pull, &[(file, number.replace(number.get() + 1).to_string())]);
        preview(world.on_pull(pull), kept)
    };
    preview(world.on_pull(pull), 0);

    let (later, first) = (|| push("own.txt", STACKS - 1).seconds, || preview(world.on_pull(open()), 0).seconds);
    row(
        "A later push that reaches 1 of 50 changed stacks, beside the first",
        medians(ROUNDS, [&later, &first]),
        "s",
        0.1,
    );
    let ran = push("README.md", STACKS);
    let started = ran.log.lines().filter(|line| line.contains("running ") && line.contains("tofu")).count();
    println!(
        "| A later push that changes only a README | {:.2} s, {started} tools started | | | no tool |",
        ran.seconds
    );
}
