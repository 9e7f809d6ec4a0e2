//! A release's marks tell today's binary of runs that were dropped, crashed or came later.

use crate::{
    releases::{Release, from_each_release},
    worlds::{crash_at_the_first_tool, empty_stacks, set},
};

from_each_release!(
    the_next_run_deploys_what_a_dropped_run_would_have_and_nothing_from_before_the_mark,
    the_next_run_takes_over_from_one_that_crashed_after_its_started_mark,
    a_late_run_does_not_undo_what_the_old_release_deployed_from_a_later_commit,
);

fn the_next_run_deploys_what_a_dropped_run_would_have_and_nothing_from_before_the_mark(release: Release) {
    let world = empty_stacks(&["done", "dropped", "next"]);
    release.runs(world.merge(release.reviews(&world, &[set("done", 1)]))).run().ends(0, "done=deployed");
    let dropped = release.reviews(&world, &[set("dropped", 2)]);
    // The job of this merge never runs.
    world.merge(dropped);

    world.merge(world.reviewed(&[set("next", 3)])).run().ends(0, "dropped=deployed, next=deployed");
    assert_eq!((world.value("dropped"), world.value("next")), (2.into(), 3.into()));
    assert_eq!(world.comments(dropped, "report").len(), 1);
}

fn the_next_run_takes_over_from_one_that_crashed_after_its_started_mark(release: Release) {
    let world = empty_stacks(&["crashed", "next"]);
    let merge = world.merge(release.reviews(&world, &[set("crashed", 1)]));
    crash_at_the_first_tool(&world, release.runs(merge));
    assert_eq!(world.marks().len(), 1, "only the started mark is there");

    world.merge(world.reviewed(&[set("next", 2)])).run().ends(0, "crashed=deployed, next=deployed");
    assert_eq!((world.value("crashed"), world.value("next")), (1.into(), 2.into()));
}

fn a_late_run_does_not_undo_what_the_old_release_deployed_from_a_later_commit(release: Release) {
    let world = empty_stacks(&["app"]);
    let late = world.merge(release.reviews(&world, &[set("app", 1)]));
    release.runs(world.merge(release.reviews(&world, &[set("app", 2)]))).run().ends(0, "app=deployed");

    late.run().ends(0, "app=superseded");
    assert_eq!(world.value("app"), 2);
}
