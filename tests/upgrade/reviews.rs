//! A release reviewed a pull request, and today's binary sees its merge.

use serde_json::json;

use crate::{
    releases::{Release, from_each_release},
    support::{job::Job, world::World},
    worlds::{KEY, NO_KEY, cloud_sizes, deployed_pulumi_stack, empty_stacks, file, offline, pulumi_program, set},
};

from_each_release!(
    an_opentofu_review_with_a_key_deploys_only_the_reviewed_values,
    an_opentofu_review_without_a_key_deploys_only_the_reviewed_values,
    a_pulumi_review_with_a_key_deploys_only_the_reviewed_values,
    a_pulumi_review_without_a_key_deploys_only_the_reviewed_values,
    a_review_in_a_public_repository_has_no_fingerprint_and_deploys,
    a_review_of_an_older_commit_still_does_not_count,
);

const DEPLOYED: &str = r#"
resource "terraform_data" "updated" { input = { size = "1", list = [1.50, true], empty = {} } }
resource "terraform_data" "replaced" { triggers_replace = 1 }
resource "terraform_data" "deleted" { input = "CANARY-old" }
resource "terraform_data" "old_name" { input = "kept" }
"#;

/// Every kind of change. The id of the replaced object is unknown until the deploy.
const PROPOSED: &str = r#"
variable "size" {}
variable "secret" { sensitive = true }
resource "terraform_data" "updated" { input = { size = var.size, list = [100, null], empty = [] } }
resource "terraform_data" "replaced" { triggers_replace = 2 }
resource "terraform_data" "created" { input = { unknown = terraform_data.replaced.id, secret = var.secret } }
resource "terraform_data" "new_name" { input = "kept" }
moved {
  from = terraform_data.old_name
  to   = terraform_data.new_name
}
import {
  to = terraform_data.imported
  id = "CANARY-id"
}
resource "terraform_data" "imported" {}
"#;

/// A deployed stack, and a pull request with every kind of change to it.
pub fn every_kind_of_change() -> (World, u64) {
    let world = empty_stacks(&["app"]);
    world.push(&[file("app/objects.tf", DEPLOYED)]);
    world.apply("app");
    let pull = world.propose(&[file("app/objects.tf", PROPOSED)]);
    (world, pull)
}

pub fn with_reviewed_values(job: Job<'_>) -> Job<'_> {
    job.env("TF_VAR_size", "2").env("TF_VAR_secret", "CANARY-1")
}

fn opentofu_deploys_only_the_reviewed_values(release: Release, key: &str) {
    let (world, pull) = every_kind_of_change();
    let before = world.objects("app");
    let review = with_reviewed_values(world.on_pull(pull)).input("fingerprint-key", key);
    let review = release.runs(review).run().ends(0, "app=pending");
    let counts = json!({"create": 1, "update": 1, "replace": 1, "delete": 1, "trackingOnly": 2});
    assert_eq!(review.stack("app")["counts"], counts);

    let merge = with_reviewed_values(world.merge(pull)).input("fingerprint-key", key);
    merge.clone().env("TF_VAR_size", "200").run().ends(1, "app=moved");
    if key == KEY {
        merge.clone().env("TF_VAR_secret", "CANARY-2").rerun().ends(1, "app=moved");
        merge.clone().input("fingerprint-key", "another key").rerun().ends(1, "app=moved");
    }
    assert_eq!(world.objects("app"), before);

    let deploy = merge.rerun().ends(0, "app=deployed");
    assert_eq!(deploy.stack("app")["hash"], review.stack("app")["hash"]);
    let objects = world.objects("app");
    assert_eq!(objects["terraform_data.updated"]["size"], "2");
    assert_eq!(objects["terraform_data.created"]["secret"], "CANARY-1");
    assert_eq!(objects["terraform_data.new_name"], "kept");
    assert!(objects.contains_key("terraform_data.imported") && !objects.contains_key("terraform_data.deleted"));
}

pub fn an_opentofu_review_with_a_key_deploys_only_the_reviewed_values(release: Release) {
    opentofu_deploys_only_the_reviewed_values(release, KEY);
}

fn an_opentofu_review_without_a_key_deploys_only_the_reviewed_values(release: Release) {
    opentofu_deploys_only_the_reviewed_values(release, NO_KEY);
}

fn pulumi_deploys_only_the_reviewed_values(release: Release, key: &str) {
    let world = deployed_pulumi_stack(
        "thing('updated', size=1)\nthing('replaced', size=3, immutable=1)\nthing('deleted', size=9)",
    );
    let pull = world.propose(&[pulumi_program(
        "thing('updated', size=int(os.environ['SIZE']), token=pulumi.Output.secret('CANARY-1'))\n\
         replaced = thing('replaced', size=4, immutable=2)\n\
         thing('created', size=5, unknown=replaced.id)",
    )]);
    let review = offline(world.on_pull(pull)).input("fingerprint-key", key).env("SIZE", "2");
    let review = release.runs(review).run().ends(0, "site:dev=pending");
    let counts = json!({"create": 1, "update": 1, "replace": 1, "delete": 1, "trackingOnly": 0});
    assert_eq!(review.stack("site:dev")["counts"], counts);

    let merge = offline(world.merge(pull)).input("fingerprint-key", key);
    merge.clone().env("SIZE", "200").run().ends(1, "site:dev=moved");
    assert_eq!(cloud_sizes(&world), [1, 3, 9]);

    let deploy = merge.env("SIZE", "2").rerun().ends(0, "site:dev=deployed");
    assert_eq!(deploy.stack("site:dev")["hash"], review.stack("site:dev")["hash"]);
    assert_eq!(cloud_sizes(&world), [2, 4, 5]);
}

fn a_pulumi_review_with_a_key_deploys_only_the_reviewed_values(release: Release) {
    pulumi_deploys_only_the_reviewed_values(release, KEY);
}

fn a_pulumi_review_without_a_key_deploys_only_the_reviewed_values(release: Release) {
    pulumi_deploys_only_the_reviewed_values(release, NO_KEY);
}

fn a_review_in_a_public_repository_has_no_fingerprint_and_deploys(release: Release) {
    let world = empty_stacks(&["app"]);
    world.github.state().private = false;
    let pull = world.propose(&[set("app", 1)]);
    let review = release.runs(world.on_pull(pull)).run().ends(0, "app=pending");
    assert!(review.stack("app")["fingerprint"].is_null());

    world.merge(pull).run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), 1);
}

fn a_review_of_an_older_commit_still_does_not_count(release: Release) {
    let world = empty_stacks(&["app"]);
    let pull = world.propose(&[set("app", 1)]);
    release.runs(world.on_pull(pull)).run().ends(0, "app=pending");
    world.amend(pull, &[file("app/note.txt", "")]);

    world.merge(pull).run().ends(1, "app=unreviewed");
    assert!(world.objects("app").is_empty());
}
