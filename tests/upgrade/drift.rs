//! A release opened the drift issue, and today's binary repairs.

use crate::{
    releases::{Release, from_each_release},
    support::{
        tools::{files_below, write},
        world::{World, lines_to_copy},
    },
    worlds::{KEY, cloud_sizes, deployed_pulumi_stack, empty_stacks, is_repaired, offline, the_only_issue, with_drift},
};

from_each_release!(
    the_old_lines_repair_and_the_last_closes_the_issue,
    a_new_check_updates_the_old_issue_and_closes_it,
    the_old_line_repairs_a_pulumi_stack,
);

/// The ids of the stacks that the issue has a line for.
fn listed_stacks(world: &World) -> Vec<String> {
    let lines = lines_to_copy(&the_only_issue(world).body);
    lines.lines().map(|line| line.rsplit(' ').next().unwrap().to_owned()).collect()
}

fn the_old_lines_repair_and_the_last_closes_the_issue(release: Release) {
    let mut world = with_drift(empty_stacks(&["a", "b"]), &["a", "b"]);
    world.set("INPUT_FINGERPRINT-KEY", KEY);
    release.runs(world.on("schedule")).run().ends(0, "a=pending, b=pending");
    let issue = the_only_issue(&world);
    let lines = lines_to_copy(&issue.body);
    let (repair_a, repair_b) = lines.split_once('\n').unwrap();

    world.say(issue.number, "maintainer", repair_a).run().ends(0, "a=deployed");
    assert!(is_repaired(&world, "a") && !is_repaired(&world, "b"));
    assert!(the_only_issue(&world).open);
    assert_eq!(listed_stacks(&world), ["b"]);

    world.say(issue.number, "maintainer", repair_b).run().ends(0, "b=deployed");
    assert!(is_repaired(&world, "b") && !the_only_issue(&world).open);
}

fn a_new_check_updates_the_old_issue_and_closes_it(release: Release) {
    let world = with_drift(empty_stacks(&["a", "b"]), &["a", "b"]);
    release.runs(world.on("schedule")).run().ends(0, "a=pending, b=pending");

    world.apply("a");
    world.on("schedule").run().ends(0, "a=in-sync, b=pending");
    assert_eq!(listed_stacks(&world), ["b"]);

    world.apply("b");
    world.on("schedule").run().ends(0, "a=in-sync, b=in-sync");
    assert!(!the_only_issue(&world).open);
}

fn the_old_line_repairs_a_pulumi_stack(release: Release) {
    let world = deployed_pulumi_stack("thing('edited', size=1)");
    let (object, _) = files_below(&world.path("state/cloud")).remove(0);
    write(&world.path("state/cloud").join(object), r#"{"size": 9}"#);
    release.runs(offline(world.on("schedule"))).run().ends(0, "site:dev=pending");
    let issue = the_only_issue(&world);

    offline(world.say(issue.number, "maintainer", &lines_to_copy(&issue.body))).run().ends(0, "site:dev=deployed");
    assert_eq!(cloud_sizes(&world), [1]);
    assert!(!the_only_issue(&world).open);
}
