//! A release and today's binary run the same jobs. Today's outputs and result file must hold all that the release's do,
//! and may hold more.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use crate::{
    releases::{Release, assert_all_exercised, first_column, from_each_release},
    reviews::{every_kind_of_change, with_reviewed_values},
    support::{
        job::{Job, Ran},
        world::running,
    },
    worlds::{KEY, empty_stacks, file, set, with_drift},
};

from_each_release!(every_output_and_result_field_keeps_its_meaning);

const WORDING_AND_TIME: [&str; 5] = ["detail", "errors", "warnings", "message", "seconds"];
const DIGESTS: [&str; 3] = ["fingerprint", "keyId", "objects"];

/// Whether only the type of a field is promised, and not its value.
fn is_free_to_change(release: Release, field: &str) -> bool {
    match release {
        // Its digests are of version 1. Today's binary prints later ones.
        Release::First => WORDING_AND_TIME.contains(&field) || DIGESTS.contains(&field),
        // Its digests of values are of version 2, which differ from today's where a diff has an unknown value.
        Release::Second => WORDING_AND_TIME.contains(&field) || ["fingerprint", "objects", "sum"].contains(&field),
    }
}

/// Asserts that `now` has every field of `then` with the same value, and gives the names of those fields.
pub fn assert_keeps_fields(release: Release, then: &Value, now: &Value, path: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    match (then, now) {
        (Value::Object(fields), Value::Object(_)) => {
            for (name, value) in fields {
                let path = format!("{path}.{name}");
                if is_free_to_change(release, name) {
                    let is_same_type = std::mem::discriminant(value) == std::mem::discriminant(&now[name]);
                    assert!(is_same_type, "{path} was {value}, and is {}", now[name]);
                } else {
                    names.extend(assert_keeps_fields(release, value, &now[name], &path));
                }
                names.insert(name.clone());
            }
        }
        (Value::Array(old_items), Value::Array(items)) if old_items.len() == items.len() => {
            for (index, (old_item, item)) in old_items.iter().zip(items).enumerate() {
                names.extend(assert_keeps_fields(release, old_item, item, &format!("{path}[{index}]")));
            }
        }
        _ => assert_eq!(now, then, "{path} differs from the release's"),
    }
    names
}

/// The result fields and the outputs that have been compared with a value in them.
struct Compared {
    release: Release,
    fields: BTreeSet<String>,
    outputs: BTreeSet<String>,
}

impl Compared {
    /// Runs the job with both binaries, and gives today's run.
    fn run(&mut self, job: Job<'_>) -> Ran {
        let then = self.release.runs(job.clone()).run();
        self.compare(then, job.run())
    }

    fn compare(&mut self, mut then: Ran, now: Ran) -> Ran {
        let release = self.release;
        assert_eq!(now.status, then.status, "{}", now.log);
        if release == Release::First && then.result.get("shard").is_some() {
            // A shard's file has had version 2 since the second release.
            then.result.as_object_mut().unwrap().remove("version");
        }
        self.fields.extend(assert_keeps_fields(release, &then.result, &now.result, "result"));
        for (name, value) in then.outputs {
            assert_eq!(now.outputs.get(&name), Some(&value), "the output {name}");
            if !value.is_empty() {
                self.outputs.insert(name);
            }
        }
        now
    }
}

fn every_output_and_result_field_keeps_its_meaning(release: Release) {
    let mut compared = Compared { release, fields: BTreeSet::new(), outputs: BTreeSet::new() };
    a_review_and_its_shards(&mut compared);
    a_check_and_a_failure(&mut compared);
    a_drift_check(&mut compared);
    a_merge_behind_a_held_stack(&mut compared);
    if release == Release::Second {
        a_deploy_with_outputs_and_one_that_fails_halfway(&mut compared);
    }

    assert_all_exercised(&release.action_names("outputs"), &compared.outputs);
    assert_all_exercised(&documented_fields(release), &compared.fields);
}

/// The fields in the old page's example and in its table.
fn documented_fields(release: Release) -> BTreeSet<String> {
    let section = release.interface_section("The result file");
    let example = section.split("```").nth(1).unwrap().trim_start_matches("json");
    let example: Value = serde_json::from_str(example).unwrap();
    let mut fields = assert_keeps_fields(release, &example, &example, "example");
    fields.extend(first_column(&section));
    let named_in_passing: &[&str] = match release {
        Release::First => &["tool", "objects"],
        Release::Second => &["tool", "objects", "sum", "firstCode", "lines", "path", "mark", "recomputed"],
    };
    fields.extend(named_in_passing.iter().map(|&name| name.to_owned()));
    fields
}

fn a_review_and_its_shards(compared: &mut Compared) {
    let (world, pull) = every_kind_of_change();
    let config = "dashboard: {showValues: input.size}\nstacks: [{path: app, tool: opentofu}]";
    world.amend(pull, &[file("sluiceway.yaml", config)]);
    let review = with_reviewed_values(world.on_pull(pull)).input("fingerprint-key", KEY);
    compared.run(review.clone().input("mode", "check")).ends(0, "app=none");
    compared.run(review.clone()).ends(0, "app=pending");
    compared.run(review.clone().input("shard", "1/1").input("scope", "aws")).ends(0, "app=pending");
    compared.run(review.input("mode", "report").input("shard-results", "none/*.json")).ends(1, "app=failed");
}

fn a_check_and_a_failure(compared: &mut Compared) {
    let world = empty_stacks(&["broken", "outputs"]);
    world.push(&[set("broken", "var.undeclared"), file("outputs/o.tf", "output \"o\" { value = 1 }")]);
    world.push(&[file("outputs/terraform.tfvars", "gives_a_warning = 1")]);
    compared.run(world.on("merge_group")).ends(0, "broken=none, outputs=none");
    compared.run(world.on("workflow_dispatch")).ends(1, "broken=failed, outputs=in-sync");
}

fn a_drift_check(compared: &mut Compared) {
    let world = with_drift(empty_stacks(&["app"]), &["app"]);
    compared.run(world.on("schedule")).ends(0, "app=pending");
}

/// It is a dry run, so that the release leaves the same work for today's binary.
fn a_merge_behind_a_held_stack(compared: &mut Compared) {
    let world = empty_stacks(&["app", "held, deploy: on-request"]);
    let release = compared.release;
    let earlier = release.reviews(&world, &[set("held", 1)]);
    release.runs(world.merge(earlier)).run().ends(0, "held=held");
    let pull = release.reviews(&world, &[set("app", 1)]);
    compared.run(world.merge(pull).input("dry-run", "true")).ends(0, "app=rehearsed, held=pending");
}

/// The first release had neither `outputs` nor `applied`.
fn a_deploy_with_outputs_and_one_that_fails_halfway(compared: &mut Compared) {
    // A fingerprint of `half` would cover the random id of the object that failed, which differs between the two runs.
    let world = empty_stacks(&["app, outputs: url", "half, valueFingerprint: false"]);
    let files = [
        set("app", 1),
        file("app/url.tf", "output \"url\" { value = \"example.invalid\" }"),
        set("half", 1),
        file("half/last.tf", running("last", "false", "depends_on = [terraform_data.a]")),
    ];
    let merge = world.merge(compared.release.reviews(&world, &files));
    let then = compared.release.runs(merge.clone()).run();

    // With the deploys undone and their marks gone, today's binary starts where the release did.
    world.github.state().deployments.clear();
    for stack in ["app", "half"] {
        fs::remove_file(world.path(&format!("state/{stack}.tfstate"))).unwrap();
    }
    let now = compared.compare(then, merge.run()).ends(1, "app=deployed, half=failed");
    assert_eq!(now.outputs["stack-outputs"], json!({"app": {"url": "example.invalid"}}).to_string());
}
