//! The upgrade comes in the middle of a job matrix.

use crate::{
    releases::{Release, from_each_release},
    support::{
        job::{Job, Ran},
        world::World,
    },
    worlds::{KEY, empty_stacks, set_from_job},
};

from_each_release!(an_old_and_a_new_shard_meet_in_one_report, two_old_shards_meet_in_one_report,);

fn two_changed_stacks() -> (World, u64) {
    let mut world = empty_stacks(&["a", "b"]);
    world.set("TF_VAR_size", "1");
    world.set("INPUT_FINGERPRINT-KEY", KEY);
    let pull = world.propose(&[set_from_job("a"), set_from_job("b")]);
    (world, pull)
}

/// Runs two jobs as the shards, and then today's binary to join them.
fn join(world: &World, pull: u64, first: Job<'_>, second: Job<'_>) -> Ran {
    let first = first.input("shard", "1/2").run().ends(0, "a=pending");
    let second = second.input("shard", "2/2").run().ends(0, "b=pending");
    let report = world.on_pull(pull).input("mode", "report").input("shard-results", "shards/*.json");
    report.file("shards/1.json", &first.result.to_string()).file("shards/2.json", &second.result.to_string()).run()
}

fn assert_is_a_whole_review(world: &World, pull: u64, report: Ran) {
    report.ends(0, "a=pending, b=pending");
    let merge = world.merge(pull);
    merge.clone().env("TF_VAR_size", "200").run().ends(1, "a=moved, b=moved");
    merge.rerun().ends(0, "a=deployed, b=deployed");
    assert_eq!((world.value("a"), world.value("b")), ("1".into(), "1".into()));
}

/// An error must name the old shard's file, and that shard's stack must not deploy.
fn assert_is_a_clear_refusal(world: &World, pull: u64, report: Ran) {
    let report = report.expect(1);
    let names_the_file = |line: &str| line.starts_with("::error") && line.contains("shards/1.json");
    assert!(report.log.lines().any(names_the_file), "no error names the old shard's file:\n{}", report.log);
    let merge = world.merge(pull).run().expect(1);
    assert_eq!(merge.stack("a")["state"], "unreviewed");
    assert!(world.objects("a").is_empty());
}

/// The first release's shard files hold fingerprints of version 1, which cannot go into today's review record.
fn assert_only_the_second_release_joins(release: Release, world: &World, pull: u64, report: Ran) {
    match release {
        Release::First => assert_is_a_clear_refusal(world, pull, report),
        Release::Second => assert_is_a_whole_review(world, pull, report),
    }
}

fn an_old_and_a_new_shard_meet_in_one_report(release: Release) {
    let (world, pull) = two_changed_stacks();
    let report = join(&world, pull, release.runs(world.on_pull(pull)), world.on_pull(pull));
    assert_only_the_second_release_joins(release, &world, pull, report);
}

fn two_old_shards_meet_in_one_report(release: Release) {
    let (world, pull) = two_changed_stacks();
    let report = join(&world, pull, release.runs(world.on_pull(pull)), release.runs(world.on_pull(pull)));
    assert_only_the_second_release_joins(release, &world, pull, report);
}

#[test]
pub fn two_new_shards_always_join() {
    let (world, pull) = two_changed_stacks();
    let report = join(&world, pull, world.on_pull(pull), world.on_pull(pull));
    assert_is_a_whole_review(&world, pull, report);
}
