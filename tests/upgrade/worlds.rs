//! The repositories that the stories start from, and the changes that they make.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::support::{
    github::state::Issue,
    job::Job,
    tools::{files_below, write},
    world::{World, config, holding, lines_to_copy, module, pause},
};

/// A file's path and its text.
pub type File = (String, String);

pub const KEY: &str = "a long random secret";
/// An empty input means that there is no key.
pub const NO_KEY: &str = "";

pub fn file(name: &str, text: impl Into<String>) -> File {
    (name.to_owned(), text.into())
}

/// The file that makes a stack hold a value.
pub fn set(dir: &str, input: impl ToString) -> File {
    (format!("{dir}/main.tf"), holding(dir, &input.to_string()))
}

/// The file that makes a stack hold the job's `TF_VAR_size`, so that the value can move while the code stays.
pub fn set_from_job(dir: &str) -> File {
    (format!("{dir}/main.tf"), holding(dir, "var.size") + "variable \"size\" {}\n")
}

/// A file with one more object.
pub fn extra(dir: &str, name: &str) -> File {
    (format!("{dir}/{name}.tf"), format!("resource \"terraform_data\" \"{name}\" {{}}\n"))
}

/// A config, and a root module with no objects in each directory.
pub fn configured(config: &str, dirs: &[&str]) -> World {
    let mut files = vec![file("sluiceway.yaml", config)];
    files.extend(dirs.iter().map(|dir| (format!("{dir}/main.tf"), module(dir, ""))));
    World::new(&files)
}

/// OpenTofu stacks with no objects yet. After a directory come more keys of its entry.
pub fn empty_stacks(entries: &[&str]) -> World {
    let dirs: Vec<&str> = entries.iter().map(|entry| entry.split(',').next().unwrap()).collect();
    configured(&config(entries).1, &dirs)
}

/// Has each stack deploy the real file `state/<dir>.txt`, and then removes that file behind its back.
pub fn with_drift(world: World, dirs: &[&str]) -> World {
    let world = world.with_providers();
    for dir in dirs {
        let code = format!(
            "resource \"local_file\" \"f\" {{\n  filename = \"@STATE@/{dir}.txt\"\n  content = \"CANARY-1\"\n}}"
        );
        world.push(&[file(&format!("{dir}/file.tf"), code)]);
        world.apply(dir);
        fs::remove_file(world.path(&format!("state/{dir}.txt"))).unwrap();
    }
    world
}

pub fn is_repaired(world: &World, dir: &str) -> bool {
    world.path(&format!("state/{dir}.txt")).exists()
}

/// Merges a pull request that changes no stack, and gives the job that the push starts.
pub fn merge_a_note(world: &World) -> Job<'_> {
    world.merge(world.propose(&[file("README.md", world.tip())]))
}

/// Kills the job when it starts its first tool. By then it has written only its started mark.
pub fn crash_at_the_first_tool(world: &World, job: Job<'_>) {
    world.wrap("tofu", &format!("if [ -n \"$HANG\" ]; then {}; exit 1; fi; exec \"$real\" \"$@\"", pause("crash")));
    crash_at_the_pause(world, job.env("HANG", "1"));
}

/// Kills the job when one of its tools or steps reaches `pause("crash")`.
pub fn crash_at_the_pause(world: &World, job: Job<'_>) {
    let mut crashing = job.start();
    crashing.until("crash.waits");
    crashing.signal(Signal::SIGKILL);
    write(&world.path("state/crash.go"), "");
    assert_eq!(crashing.finish().status, None);
}

#[track_caller]
pub fn the_only_issue(world: &World) -> Issue {
    let issues: Vec<Issue> = world.github.state().issues.values().cloned().collect();
    assert_eq!(issues.len(), 1, "{issues:?}");
    issues[0].clone()
}

/// The command that a comment or an issue offers for one stack.
#[track_caller]
pub fn command_for(stack: &str, text: &str) -> String {
    let commands = lines_to_copy(text);
    let command = commands.lines().find(|command| command.ends_with(&format!(" {stack}")));
    command.unwrap_or_else(|| panic!("there is no command for {stack} in:\n{text}")).to_owned()
}

/// Records the arguments of each call of a tool, for [`calls`].
pub fn record_calls(world: &World, tool: &str) {
    world.wrap(tool, "echo \"$*\" >>@STATE@/calls; exec \"$real\" \"$@\"");
}

/// The recorded calls of one of the tool's commands.
pub fn calls(world: &World, command: &str) -> Vec<String> {
    let recorded = fs::read_to_string(world.path("state/calls")).unwrap();
    recorded.lines().filter(|call| call.starts_with(command)).map(str::to_owned).collect()
}

/// Makes each `tofu plan` take a minute.
pub fn slow_down_plans(world: &World) {
    world.wrap("tofu", "if [ \"$1\" = plan ]; then exec sleep 60; fi; exec \"$real\" \"$@\"");
}

/// Makes a `tofu plan` fail if another runs at the same time.
pub fn forbid_overlapping_plans(world: &World) {
    let script = r#"
        if [ "$1" != plan ]; then exec "$real" "$@"; fi
        if [ -s @STATE@/planning ]; then exit 1; fi
        echo yes >@STATE@/planning
        sleep 0.3
        "$real" "$@"
        status=$?
        : >@STATE@/planning
        exit $status"#;
    world.wrap("tofu", script);
}

/// The program of the Pulumi project `site`. In the body, `thing` declares an object.
pub fn pulumi_program(body: &str) -> File {
    let head = "import os\nimport pulumi\n\ndef thing(name, **inputs):\n    \
        return pulumi.CustomResource('lab:index:Thing', name, inputs)\n\n";
    file("site/__main__.py", format!("{head}{body}\n"))
}

/// The Pulumi stack `site:dev`, which has not been deployed.
pub fn pulumi_stack(body: &str) -> World {
    let project = file("site/Pulumi.yaml", "name: site\nruntime: python\n");
    let world = World::new(&[project, pulumi_program(body)]).with_pulumi();
    let printed = world.by_hand("site", &[&["pulumi", "stack", "init", "dev"], &["cat", "Pulumi.dev.yaml"]]);
    let stack_file = &printed[printed.find("encryptionsalt").unwrap()..];
    world.push(&[file("site/Pulumi.dev.yaml", stack_file)]);
    world
}

pub fn deployed_pulumi_stack(body: &str) -> World {
    let world = pulumi_stack(body);
    world.by_hand("site", &[&["pulumi", "up", "--yes", "--skip-preview", "--stack", "dev"]]);
    world
}

/// The sizes of the Pulumi objects that really exist, in order.
pub fn cloud_sizes(world: &World) -> Vec<u64> {
    let mut sizes = Vec::new();
    for (_, text) in files_below(&world.path("state/cloud")) {
        let object: Value = serde_json::from_str(&text).unwrap();
        sizes.push(object["size"].as_f64().unwrap() as u64);
    }
    sizes.sort_unstable();
    sizes
}

/// Pulumi's SDK is installed already, and the tests have no network.
pub fn offline(job: Job<'_>) -> Job<'_> {
    job.input("pulumi-install", "false")
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is missing from:\n{text}");
}
