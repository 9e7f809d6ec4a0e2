//! How the work grows with the input, and the requests of very large runs.

use std::{process::Command, time::Instant};

use serde_json::json;

use crate::{
    ROUNDS, cpu_seconds, fold, medians, row,
    support::{
        git::{Git, lay_out},
        github::Fault,
        job::Ran,
        tools::{self, write, write_program},
        world::World,
    },
};

/// It stands in for the tool, since only the requests are counted. Every stack has a change.
const TOOL: &str = r#"#!/bin/sh
case $1 in
version) echo '{"terraform_version": "1.11.5"}' ;;
plan) for arg; do case $arg in -out=*) : >"${arg#-out=}" ;; esac; done; exit 2 ;;
show) echo '{"format_version":"1.2","resource_changes":[{"address":"t.a","mode":"managed","type":"t","name":"a","change":{"actions":["create"],"after":{}}}]}' ;;
apply) echo '{"@level":"info","@message":"Apply complete!","type":"change_summary","changes":{"add":1,"change":0,"remove":0,"operation":"apply"}}' ;;
esac
"#;

fn stacks(number: usize) -> Vec<(String, String)> {
    let code = (0..number).map(|n| (format!("s/{n}/main.tf"), "module \"m\" {\n  source = \"../../m\"\n}".to_owned()));
    let rest = [("m/main.tf", ""), ("sluiceway.yaml", "stacks: [{path: 's/*', tool: tofu}]")];
    code.chain(rest.map(|(file, text)| (file.to_owned(), text.to_owned()))).collect()
}

/// A config that gives the directory `a` so many names.
fn config_with_names(number: usize, keys: &str) -> (String, String) {
    let names: Vec<String> = (0..number).map(|n| format!("n{n}")).collect();
    ("sluiceway.yaml".to_owned(), format!("stacks: [{{path: a, each: {names:?}, {keys}}}]"))
}

fn names(number: usize) -> Vec<(String, String)> {
    vec![
        ("a/main.tf".to_owned(), String::new()),
        config_with_names(number, "tool: tofu, options: {workspace: '{name}'}"),
    ]
}

/// The backend's key reads a variable, so each stack's var files are read to tell where its state lies.
fn names_with_var_files(number: usize) -> Vec<(String, String)> {
    let code = "variable \"key\" {}\nterraform {\n  backend \"s3\" {\n    bucket = \"b\"\n    key = var.key\n  }\n}";
    let config = config_with_names(number, "tool: tofu, options: {varFiles: '{name}.tfvars'}");
    let var_files = (0..number).map(|n| (format!("a/n{n}.tfvars"), format!("key = \"n{n}\"")));
    var_files.chain([("a/main.tf".to_owned(), code.to_owned()), config]).collect()
}

fn names_with_a_glob_of_dependencies(number: usize) -> Vec<(String, String)> {
    let names: Vec<String> = (0..number / 2).map(|n| format!("n{n}")).collect();
    let entry = |path: &str, keys: &str| {
        format!("- {{path: {path}, tool: tofu, each: {names:?}, options: {{workspace: '{{name}}'}}{keys}}}\n")
    };
    let config = format!("stacks:\n{}{}", entry("a", ""), entry("b", ", dependsOn: 'a*:{name}'"));
    [("a/main.tf", String::new()), ("b/main.tf", String::new()), ("sluiceway.yaml", config)]
        .map(|(file, text)| (file.to_owned(), text))
        .into()
}

fn pulumi_names(number: usize) -> Vec<(String, String)> {
    let project = ("a/Pulumi.yaml".to_owned(), "name: a\nruntime: yaml".to_owned());
    let stack_files = (0..number).map(|n| (format!("a/Pulumi.n{n}.yaml"), String::new()));
    stack_files.chain([project, config_with_names(number, "tool: pulumi")]).collect()
}

/// All that comes before the first tool, with one changed file for each stack.
fn growth(work: &str, files: fn(usize) -> Vec<(String, String)>, changed: fn(usize) -> String) {
    let only_git = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(tools::on_path("git"), only_git.path().join("git")).unwrap();
    let [large, small] = [6000, 600].map(|number| {
        let dir = tempfile::tempdir().unwrap();
        Git::init(dir.path()).commit(&files(number));
        lay_out(dir.path(), &(0..number).map(|n| (changed(n), "")).collect::<Vec<_>>());
        dir
    });
    let time = |dir: &tempfile::TempDir| {
        let mut preview = Command::new(tools::sluiceway());
        preview.args(["preview", "--since", "HEAD"]).env("PATH", only_git.path()).current_dir(dir.path());
        cpu_seconds(&mut preview, 1)
    };
    row(work, medians(ROUNDS, [&|| time(&large), &|| time(&small)]), "s", 12.0);
}

pub fn large_secret() {
    let dir = tempfile::tempdir().unwrap();
    let secret: String = std::iter::repeat_with(fastrand::alphanumeric).take(10_000_000).collect();
    let side = |size| json!({"size": size, "secret": secret});
    let marks = json!({"secret": true});
    let change = json!({"actions": ["update"], "before": side("small"), "after": side("larger"), "before_sensitive": marks, "after_sensitive": marks});
    let plan = json!({"format_version": "1.2", "resource_changes": [{"address": "t.a", "mode": "managed", "type": "t", "name": "a", "change": change}]}).to_string();
    write(&dir.path().join("plan"), &plan);
    write(&dir.path().join("sluiceway.yaml"), "dashboard: {showValues: size, showInFull: [size, secret]}");
    let mut peak = Command::new(std::env::current_exe().unwrap());
    peak.arg(fold::PEAK).arg(tools::sluiceway()).args(["diff", "--tool", "tofu", "--stack", "s", "plan"]);
    let peak: f64 =
        String::from_utf8(peak.current_dir(dir.path()).output().unwrap().stdout).unwrap().trim().parse().unwrap();
    row(
        "Peak memory of listed values beside a secret of 10 MB, and the plan's size",
        [peak / 1e6, plan.len() as f64 / 1e6],
        "MB",
        3.0,
    );
}

pub fn run() {
    growth("CPU time of 6,000 stacks and changed files, beside 600", stacks, |n| format!("s/{n}/notes.txt"));
    growth("CPU time of 6,000 names in `each` and changed files, beside 600", names, |n| format!("a/{n}.txt"));
    growth("The same with a var file for each name", names_with_var_files, |n| format!("a/{n}.txt"));
    growth("The same with `dependsOn: \"a*:{name}\"`", names_with_a_glob_of_dependencies, |n| format!("a/{n}.txt"));
    growth("The same with Pulumi", pulumi_names, |n| format!("a/{n}.txt"));
}

fn world(number: usize) -> World {
    let mut world = World::new(&stacks(number));
    world.checked = false;
    world.unlink("tofu");
    write_program(&world.path("bin/tofu"), TOOL);
    world.push(&[("README.md", "")]).run().expect(0);
    world
}

fn count(work: &str, ran: &Ran, deploys: usize, aim: &str) {
    assert_eq!(ran.outputs["stacks"].matches("deployed").count(), deploys);
    let writes = ran.requests.iter().filter(|request| request.method != "GET" && request.path != "/graphql").count();
    println!("| {work} | {} requests, {writes} writes | | | {aim} |", ran.requests.len());
}

pub fn requests() {
    let large = world(1500);
    let ran = large.merge(large.reviewed(&[("m/more.tf", "")])).run().expect(0);
    count("A merge that deploys 1,500 stacks", &ran, 1500, "at most 1,000 and 500");

    let behind = world(10);
    let before = behind.tip();
    (0..300).for_each(|n| drop(behind.merge(behind.reviewed(&[(format!("s/{}/{n}.txt", n % 10), "")]))));
    let ran = behind.on_push(&before, &behind.tip()).run().expect(0);
    count("A backlog of 300 merged pull requests on 10 stacks", &ran, 10, "at most 400");

    let times = medians(3, [&|| outage(30), &|| outage(1)]);
    row("GitHub is down from the first deploy on: 30 stacks, beside 1", times, "s", 2.0);
}

/// The time of a merge in which GitHub takes the first mark and refuses every deployment after it.
fn outage(number: usize) -> f64 {
    let world = world(number);
    let merge = world.merge(world.reviewed(&[("m/more.tf", "")]));
    world.github.trap("POST /deployments", 1, usize::MAX, Fault::Refuse(503, &[]));
    let began = Instant::now();
    merge.run().expect(1);
    began.elapsed().as_secs_f64()
}

/// A ledger of 20 stacks after 250 merges, which is one on each working day of a year.
pub fn old_ledger() {
    let world = world(20);
    let change = |number: usize| world.propose(&[(format!("s/{}/notes.txt", number % 20), number.to_string())]);
    let play = |number: usize| {
        let pull = change(number);
        [world.on_pull(pull).run().expect(0), world.merge(pull).run().expect(0)]
    };
    (0..250).for_each(|number| drop(play(number)));
    for (ran, (work, most)) in play(250).iter().zip([("preview", 340), ("merge", 1300)]) {
        let bytes: usize = ran.requests.iter().map(|request| request.answer.to_string().len()).sum();
        println!("| What a {work} downloads after a year of merges | {} kB | | | at most {most} kB |", bytes / 1000);
    }
}
