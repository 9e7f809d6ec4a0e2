//! The first release's binary and files, as `scripts/upgrade` leaves them.

use std::{collections::BTreeSet, fs, path::PathBuf};

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::{
    support::{
        job::Job,
        tools::write,
        world::{World, pause},
    },
    worlds::File,
};

fn path(name: &str) -> PathBuf {
    let dir =
        std::env::var_os("SLUICEWAY_FIRST_RELEASE").expect("Run ./scripts/upgrade, which builds the first release");
    let file = PathBuf::from(dir).join(name);
    assert!(file.exists(), "{} is missing. Remove its folder, and run ./scripts/upgrade again.", file.display());
    file
}

pub fn binary() -> PathBuf {
    path("sluiceway")
}

/// Has the first release run the job.
pub fn old(job: Job<'_>) -> Job<'_> {
    job.binary(binary())
}

/// Opens a pull request, and has the first release preview it.
pub fn reviewed_by_the_first_release(world: &World, files: &[File]) -> u64 {
    let pull = world.propose(files);
    old(world.on_pull(pull)).run().expect(0);
    pull
}

/// Kills the job when it starts its first tool.
pub fn crash_after_the_started_mark(world: &World, job: Job<'_>) {
    world.wrap("tofu", &format!("if [ -n \"$HANG\" ]; then {}; exit 1; fi; exec \"$real\" \"$@\"", pause("tool")));
    let mut crashing = job.env("HANG", "1").start();
    crashing.until("tool.waits");
    crashing.signal(Signal::SIGKILL);
    write(&world.path("state/tool.go"), "");
    assert_eq!(crashing.finish().status, None);
}

pub fn read(name: &str) -> String {
    fs::read_to_string(path(name)).unwrap()
}

/// The names under `inputs` or `outputs` in its `action.yml`.
pub fn action_names(section: &str) -> BTreeSet<String> {
    let action: Value = serde_yaml::from_str(&read("action.yml")).unwrap();
    action[section].as_object().unwrap().keys().cloned().collect()
}

/// The text under one heading of its `docs/interface.md`.
pub fn interface_section(heading: &str) -> String {
    let page = read("docs/interface.md");
    let section = page.split("\n## ").find(|section| section.starts_with(heading));
    section.unwrap_or_else(|| panic!("the page has no heading {heading:?}")).to_owned()
}

/// All that stands between backticks in the first column of a section's tables.
pub fn first_column(section: &str) -> Vec<String> {
    let cells = section.lines().filter_map(|line| line.strip_prefix('|')?.split('|').next());
    cells.flat_map(code_spans).collect()
}

pub fn code_spans(text: &str) -> Vec<String> {
    text.split('`').skip(1).step_by(2).map(str::to_owned).collect()
}

#[track_caller]
pub fn assert_all_exercised(promised: &BTreeSet<String>, exercised: &BTreeSet<String>) {
    assert!(!promised.is_empty(), "the first release's list was not found");
    let forgotten: Vec<_> = promised.difference(exercised).collect();
    assert!(forgotten.is_empty(), "the first release has these, and no story exercises them: {forgotten:?}");
}
