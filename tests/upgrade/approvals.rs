//! Somebody approved the diff that a release showed, and today's binary previews the pull request again.

use crate::{
    releases::{Release, from_each_release},
    support::world::World,
    worlds::{File, KEY, NO_KEY, empty_stacks, extra, file, set},
};

from_each_release!(
    the_approval_counts_without_a_new_preview,
    the_approval_still_counts_after_new_previews_of_the_same_diff,
    the_approval_counts_if_the_old_release_had_previewed_again_too,
    the_approval_does_not_count_once_a_value_or_the_changes_differ,
);

/// The pull request changes a value and deletes an object.
fn approved_after_the_old_review(release: Release, key: &str) -> (World, u64) {
    let mut world = empty_stacks(&["app, requireApproval: true"]);
    world.set("INPUT_FINGERPRINT-KEY", key);
    world.push(&[set("app", 0), extra("app", "deleted")]);
    world.apply("app");
    let pull = world.propose(&[set("app", 1), file("app/deleted.tf", "")]);
    release.runs(world.on_pull(pull)).run().ends(0, "app=pending");
    world.github.state().review(pull, "maintainer", "APPROVED");
    (world, pull)
}

fn push_and_preview(world: &World, pull: u64, change: File) {
    world.amend(pull, &[change]);
    world.on_pull(pull).run().ends(0, "app=pending");
}

fn the_approval_counts_without_a_new_preview(release: Release) {
    let (world, pull) = approved_after_the_old_review(release, KEY);
    world.merge(pull).run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), 1);
}

fn the_approval_still_counts_after_new_previews_of_the_same_diff(release: Release) {
    for key in [KEY, NO_KEY] {
        let (world, pull) = approved_after_the_old_review(release, key);
        push_and_preview(&world, pull, file("app/note.txt", "one"));
        push_and_preview(&world, pull, file("app/note.txt", "two"));
        assert_eq!(world.comments(pull, "review").len(), 1, "the old comment is rewritten in its place");

        world.merge(pull).run().ends(0, "app=deployed");
        assert_eq!(world.value("app"), 1);
    }
}

fn the_approval_counts_if_the_old_release_had_previewed_again_too(release: Release) {
    let (world, pull) = approved_after_the_old_review(release, KEY);
    world.amend(pull, &[file("app/note.txt", "one")]);
    release.runs(world.on_pull(pull)).run().ends(0, "app=pending");
    push_and_preview(&world, pull, file("app/note.txt", "two"));

    world.merge(pull).run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), 1);
}

fn the_approval_does_not_count_once_a_value_or_the_changes_differ(release: Release) {
    for change in [set("app", 2), extra("app", "more")] {
        let (world, pull) = approved_after_the_old_review(release, KEY);
        push_and_preview(&world, pull, change);

        world.merge(pull).run().ends(1, "app=unreviewed");
        assert_eq!(world.value("app"), 0);
    }
}
