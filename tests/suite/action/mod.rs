//! The real binary as a workflow step, with the real tools. Each test ends by reading what is really deployed.

mod approvers;
mod assets;
mod audit;
mod aws;
mod backends;
mod background;
mod chains;
mod chains_at_merge;
mod chains_of_tools;
mod chat;
mod checkouts;
mod confirm;
mod consent;
mod consequences;
mod damaged_cache;
mod dependencies;
mod doubt;
mod drift;
mod encryption;
mod ephemeral;
mod events;
mod faults;
mod forecast;
mod generated_code;
mod github_limits;
mod guards;
mod histories;
mod holds;
mod incremental;
mod large_ledgers;
mod later_releases;
mod logins;
mod merge_queue;
mod merges;
mod monorepo;
mod notices;
mod opentofu;
mod origins;
mod overlaps;
mod policies;
mod previews;
mod promotion;
mod providers;
mod pulumi;
mod renames;
mod replace;
mod retired_units;
mod retiring;
mod runs;
mod scale;
mod scopes;
mod second_previews;
mod steps;
mod stopping;
mod terminal;
mod terraform;
mod terragrunt;
mod units;
mod unsaved;
mod utility_commands;
mod version_files;
mod versions;
mod views;
mod workflows;

use crate::support::{
    github::state::Method,
    job::{Job, Ran},
    world::{World, config, holding},
};

/// Stacks with no objects yet. After a directory come more keys of its entry.
fn empty_stacks(entries: &[&str]) -> World {
    let dirs = entries.iter().map(|entry| entry.split(',').next().unwrap());
    let modules = dirs.map(|dir| (format!("{dir}/main.tf"), crate::support::world::module(dir, "")));
    let (name, text) = config(entries);
    World::new(&modules.chain([(name.to_owned(), text)]).collect::<Vec<_>>())
}

/// The file that makes a stack hold a value.
fn set(dir: &str, input: impl std::fmt::Display) -> (String, String) {
    (format!("{dir}/main.tf"), holding(dir, &input.to_string()))
}

fn file(name: &str, text: impl Into<String>) -> (String, String) {
    (name.to_owned(), text.into())
}

/// A file with one more object.
fn extra(dir: &str, name: &str) -> (String, String) {
    (format!("{dir}/{name}.tf"), format!("resource \"terraform_data\" \"{name}\" {{}}\n"))
}

fn output(dir: &str, value: u32) -> (String, String) {
    file(&format!("{dir}/out.tf"), format!("output \"v\" {{\n  value = {value}\n}}"))
}

/// The files that make a stack hold the output `v` of another, or 0 while there is none.
fn reading(dir: &str, of: &str) -> [(String, String); 2] {
    let data = format!(
        "data \"terraform_remote_state\" \"s\" {{\n  backend = \"local\"\n  config = {{ path = \"@STATE@/{of}.tfstate\" }}\n}}"
    );
    [file(&format!("{dir}/in.tf"), data), set(dir, "try(data.terraform_remote_state.s.outputs.v, 0)")]
}

/// Merges all in one push.
fn merge_together<'w>(world: &'w World, pulls: &[u64]) -> Job<'w> {
    let before = world.tip();
    pulls.iter().for_each(|pull| drop(world.merge_by(*pull, Method::Merge)));
    world.on_push(&before, &world.tip())
}

/// The job as a step whose scope has one stack, and is named after it.
fn scoped<'a>(job: &Job<'a>, stack: &str) -> Job<'a> {
    job.clone().input("scope", stack).input("stacks", stack)
}

/// Opens a pull request with its review in each of the scopes.
fn reviewed_in(world: &World, scopes: &[&str], files: &[(String, String)]) -> u64 {
    let pull = world.propose(files);
    scopes.iter().for_each(|scope| drop(scoped(&world.on_pull(pull), scope).run().expect(0)));
    pull
}

fn unrelated_merge(world: &World) -> Ran {
    world.merge(world.propose(&[file("README.md", world.tip())])).run()
}

/// Commits differ from run to run, and so do fingerprints, which cover random ids.
fn steady(text: &str) -> String {
    let is_hex = |word: &str| word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let words = text.split_inclusive([' ', '.', '`']).map(|word| match word.trim_end_matches([' ', '.', '`']) {
        commit if commit.len() == 7 && is_hex(commit) => word.replace(commit, "1a2b3c4"),
        code if code.len() == 33 && code.split('-').all(is_hex) => word.replace(&code[17..], "<values>"),
        _ => word.to_owned(),
    });
    words.collect()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is missing from:\n{text}");
}

fn only_reads(request: &crate::support::github::Exchange) -> bool {
    request.method == "GET" || request.body["query"].as_str().is_some_and(|query| query.trim().starts_with("query"))
}
