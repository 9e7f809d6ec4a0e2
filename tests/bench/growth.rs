//! How the work grows with the depth of a value, with the brackets in a text, and with a policy's messages.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    ROUNDS, cpu_seconds, medians, row,
    support::{
        git::lay_out,
        tools::{self, installed, write, write_program},
    },
};

/// It stands in for the tool, whose own time would hide ours. Its plan is the file `plan.json`.
const TOOL: &str = r#"#!/bin/sh
case $1 in
version) echo '{"terraform_version": "1.11.5"}' ;;
plan) for arg; do case $arg in -out=*) : >"${arg#-out=}" ;; esac; done; exit 2 ;;
show) /bin/cat ../plan.json ;;
esac
"#;
const POLICY: &str = "package main\nwarn contains message if {\n  some it in input.resource_changes\n  \
    message := sprintf(\"%s has %s\", [it.address, it.change.after.secret])\n}";

/// A directory with this config, and a plan that updates `objects` objects.
fn with_plan(config: &str, objects: usize, change: impl Fn(usize) -> Value) -> TempDir {
    let object = |index: usize| {
        let mut change = change(index);
        change["actions"] = json!(["update"]);
        json!({"address": format!("t.a[{index}]"), "mode": "managed", "type": "t", "name": "a", "change": change})
    };
    let plan = json!({"format_version": "1.2", "resource_changes": Vec::from_iter((0..objects).map(object))});
    let dir = TempDir::new().unwrap();
    write(&dir.path().join("plan.json"), plan.to_string());
    write(&dir.path().join("sluiceway.yaml"), config);
    dir
}

fn compare(work: &str, [large, small]: [TempDir; 2], args: &[&str]) {
    let time = |dir: &TempDir| {
        let mut command = Command::new(tools::sluiceway());
        cpu_seconds(command.args(args).env("PATH", dir.path().join("bin")).current_dir(dir.path()), 0)
    };
    row(work, medians(ROUNDS, [&|| time(&large), &|| time(&small)]), "s", 12.0);
}

pub fn of_values() {
    let diff = ["diff", "--tool", "tofu", "--stack", "s", "--format", "json", "plan.json"];
    let nested = |depth: usize| {
        let level =
            |inner, level: usize| if level % 2 == 1 { json!({"level": level, "rule": inner}) } else { json!([inner]) };
        let [before, after] = [1, 2].map(|leaf| (0..depth).fold(json!(leaf), level));
        with_plan("", 1000, |_| json!({"before": before, "after": after}))
    };
    compare("CPU time of values that are nested 120 deep, beside 12", [120, 12].map(nested), &diff);

    let with_brackets = |number: usize| {
        let after = json!({"text": format!("rules: [\n{}", "[".repeat(number))});
        with_plan("dashboard: {showInFull: [text]}", 20, |_| json!({"before": {"text": "a: b\nc: d"}, "after": after}))
    };
    compare("CPU time of texts with 100,000 open brackets, beside 10,000", [100_000, 10_000].map(with_brackets), &diff);
}

pub fn of_policies() {
    let with_secrets = |objects: usize| {
        let marks = json!({"secret": true});
        let dir = with_plan("stacks: [{path: a, tool: tofu, policies: rules}]", objects, |index| {
            let side = |size: u32| json!({"size": size, "secret": format!("secret-{index}-of-size-{size}")});
            json!({"before": side(1), "after": side(2), "before_sensitive": marks, "after_sensitive": marks})
        });
        lay_out(dir.path(), &[("a/main.tf", ""), ("rules/main.rego", POLICY)]);
        write_program(&dir.path().join("bin/tofu"), TOOL);
        std::os::unix::fs::symlink(installed("conftest/bin/conftest"), dir.path().join("bin/conftest")).unwrap();
        dir
    };
    let work = "CPU time of 10,000 resources, each with a secret and a policy's warning, beside 1,000";
    compare(work, [10_000, 1000].map(with_secrets), &["preview", "--format", "json"]);
}
