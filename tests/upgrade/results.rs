//! Both binaries run the same jobs. Today's outputs and result file must hold all that the old ones do, and may hold more.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    first_release::{
        action_names, assert_all_exercised, first_column, interface_section, old, reviewed_by_the_first_release,
    },
    reviews::{every_kind_of_change, with_reviewed_values},
    support::job::{Job, Ran},
    worlds::{KEY, empty_stacks, file, set, with_drift},
};

/// These hold digests, wording or time, so only their type is promised.
const FREE_TO_CHANGE: [&str; 8] =
    ["fingerprint", "keyId", "objects", "detail", "errors", "warnings", "message", "seconds"];

/// Asserts that `now` has every field of `then` with the same value, and gives the names of those fields.
pub fn assert_keeps_fields(then: &Value, now: &Value, path: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    match (then, now) {
        (Value::Object(fields), Value::Object(_)) => {
            for (name, value) in fields {
                let path = format!("{path}.{name}");
                if FREE_TO_CHANGE.contains(&name.as_str()) {
                    let is_same_type = std::mem::discriminant(value) == std::mem::discriminant(&now[name]);
                    assert!(is_same_type, "{path} was {value}, and is {}", now[name]);
                } else {
                    names.extend(assert_keeps_fields(value, &now[name], &path));
                }
                names.insert(name.clone());
            }
        }
        (Value::Array(old_items), Value::Array(items)) if old_items.len() == items.len() => {
            for (index, (old_item, item)) in old_items.iter().zip(items).enumerate() {
                names.extend(assert_keeps_fields(old_item, item, &format!("{path}[{index}]")));
            }
        }
        _ => assert_eq!(now, then, "{path} differs from the first release's"),
    }
    names
}

/// The result fields and the outputs that have been compared with a value in them.
#[derive(Default)]
struct Compared {
    fields: BTreeSet<String>,
    outputs: BTreeSet<String>,
}

impl Compared {
    /// Runs the job with both binaries, and gives today's run.
    fn run(&mut self, job: Job<'_>) -> Ran {
        let (mut then, now) = (old(job.clone()).run(), job.run());
        assert_eq!(now.status, then.status, "{}", now.log);
        if then.result.get("shard").is_some() {
            // Shards of two versions may refuse to join, so a shard's file may say that it is newer.
            then.result.as_object_mut().unwrap().remove("version");
        }
        self.fields.extend(assert_keeps_fields(&then.result, &now.result, "result"));
        for (name, value) in then.outputs {
            assert_eq!(now.outputs.get(&name), Some(&value), "the output {name}");
            if !value.is_empty() {
                self.outputs.insert(name);
            }
        }
        now
    }
}

#[test]
fn every_output_and_result_field_of_the_first_release_keeps_its_meaning() {
    let mut compared = Compared::default();
    a_review_and_its_shards(&mut compared);
    a_check_and_a_failure(&mut compared);
    a_drift_check(&mut compared);
    a_merge_behind_a_held_stack(&mut compared);

    assert_all_exercised(&action_names("outputs"), &compared.outputs);
    assert_all_exercised(&documented_fields(), &compared.fields);
}

/// The fields in the old page's example and in its table.
fn documented_fields() -> BTreeSet<String> {
    let section = interface_section("The result file");
    let example = section.split("```").nth(1).unwrap().trim_start_matches("json");
    let example: Value = serde_json::from_str(example).unwrap();
    let mut fields = assert_keeps_fields(&example, &example, "example");
    fields.extend(first_column(&section));
    // The table names these two only in passing.
    fields.extend(["tool", "objects"].map(str::to_owned));
    fields
}

fn a_review_and_its_shards(compared: &mut Compared) {
    let (world, pull) = every_kind_of_change();
    let config = "dashboard: {showValues: input.size}\nstacks: [{path: app, tool: opentofu}]";
    world.amend(pull, &[file("sluiceway.yaml", config)]);
    let review = with_reviewed_values(world.on_pull(pull)).input("fingerprint-key", KEY);
    compared.run(review.clone()).ends(0, "app=pending");
    compared.run(review.clone().input("shard", "1/1").input("scope", "aws")).ends(0, "app=pending");
    compared.run(review.input("mode", "report").input("shard-results", "none/*.json")).ends(1, "app=failed");
}

fn a_check_and_a_failure(compared: &mut Compared) {
    let world = empty_stacks(&["broken", "outputs"]);
    world.push(&[set("broken", "var.undeclared"), file("outputs/o.tf", "output \"o\" { value = 1 }")]);
    compared.run(world.on("merge_group")).ends(0, "broken=none, outputs=none");
    compared.run(world.on("workflow_dispatch")).ends(1, "broken=failed, outputs=in-sync");
}

fn a_drift_check(compared: &mut Compared) {
    let world = with_drift(empty_stacks(&["app"]), &["app"]);
    compared.run(world.on("schedule")).ends(0, "app=pending");
}

/// It is a dry run, so that the first binary leaves the same work for the second.
fn a_merge_behind_a_held_stack(compared: &mut Compared) {
    let world = empty_stacks(&["app", "held, deploy: on-request"]);
    let earlier = reviewed_by_the_first_release(&world, &[set("held", 1)]);
    old(world.merge(earlier)).run().ends(0, "held=held");
    let pull = reviewed_by_the_first_release(&world, &[set("app", 1)]);
    compared.run(world.merge(pull).input("dry-run", "true")).ends(0, "app=rehearsed, held=pending");
}
