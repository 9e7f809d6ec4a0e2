//! What the real tools printed, against the diffs that it must give.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use crate::{
    helpers::{Said, dir_with, sluiceway, without_details},
    support::tools::project,
};

pub fn scenarios(tool: &str) -> Vec<(String, PathBuf)> {
    let dirs = fs::read_dir(project("fixtures/recordings").join(tool)).unwrap().map(|entry| entry.unwrap().path());
    let mut found: Vec<_> = dirs
        .filter(|dir| dir.join("expected.json").exists())
        .map(|dir| (dir.file_name().unwrap().to_str().unwrap().to_owned(), dir))
        .collect();
    found.sort();
    found
}

fn diff(tool: &str, id: &str, file: &std::path::Path, more: &[&str]) -> Said {
    let empty = dir_with(&[(".git/HEAD", "")]);
    sluiceway(empty.path(), &[&["diff", "--tool", tool, "--stack", id, file.to_str().unwrap()], more].concat())
}

fn check(tool: &str, file: &str, least: usize) {
    let all = scenarios(tool);
    assert!(all.len() >= least);
    for (name, dir) in all {
        let expected: Value = serde_json::from_str(&fs::read_to_string(dir.join("expected.json")).unwrap()).unwrap();
        let found = diff(tool, &name, &dir.join(file), &["--format", "json"])
            .expect(i32::from(expected["state"] == "failed"))
            .json();
        for key in ["stackId", "state", "reason", "hash", "changes"] {
            assert_eq!(without_details(found[key].clone()), expected[key], "{name}: {key}");
        }
        for format in ["text", "markdown", "json"] {
            let said = diff(tool, &name, &dir.join(file), &["--format", format]);
            assert!(!format!("{said:?}").contains("CANARY-"), "{name}: {said:?}");
        }
    }
}

#[test]
fn every_opentofu_scenario_gives_its_diff_and_no_value() {
    check("opentofu", "plan.json", 37);
}

#[test]
fn every_pulumi_scenario_gives_its_diff_and_no_value() {
    check("pulumi", "preview.json", 40);
}

#[test]
fn a_refreshed_pulumi_preview_gives_drift_beside_its_repair() {
    let file = project("fixtures/recordings/pulumi/drift-preview-refresh/preview.json");
    let found = diff("pulumi", "s", &file, &["--refresh", "--format", "json"]).expect(0).json();
    let brief = |list: &Value| -> Value {
        list.as_array().unwrap().iter().map(|one| json!([one["name"], one["op"], one["changedKeys"]])).collect()
    };
    assert_eq!(brief(&found["drift"]), json!([["changed", "update", ["spec.size"]], ["gone", "delete", []]]));
    assert_eq!(brief(&found["changes"]), json!([["changed", "update", ["spec.size"]], ["gone", "create", []]]));
    assert_ne!(found["hash"], diff("pulumi", "s", &file, &["--format", "json"]).json()["hash"]);
}
