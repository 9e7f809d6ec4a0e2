//! The first release's marks tell today's binary of runs that were dropped, crashed or came later.

use crate::{
    first_release::{crash_after_the_started_mark, old, reviewed_by_the_first_release},
    worlds::{empty_stacks, set},
};

#[test]
fn the_next_run_deploys_what_a_dropped_run_would_have_and_nothing_from_before_the_mark() {
    let world = empty_stacks(&["done", "dropped", "next"]);
    old(world.merge(reviewed_by_the_first_release(&world, &[set("done", 1)]))).run().ends(0, "done=deployed");
    let dropped = reviewed_by_the_first_release(&world, &[set("dropped", 2)]);
    // The job of this merge never runs.
    world.merge(dropped);

    world.merge(world.reviewed(&[set("next", 3)])).run().ends(0, "dropped=deployed, next=deployed");
    assert_eq!((world.value("dropped"), world.value("next")), (2.into(), 3.into()));
    assert_eq!(world.comments(dropped, "report").len(), 1);
}

#[test]
fn the_next_run_takes_over_from_one_that_crashed_after_its_started_mark() {
    let world = empty_stacks(&["crashed", "next"]);
    let merge = world.merge(reviewed_by_the_first_release(&world, &[set("crashed", 1)]));
    crash_after_the_started_mark(&world, old(merge));
    assert_eq!(world.marks().len(), 1, "only the started mark is there");

    world.merge(world.reviewed(&[set("next", 2)])).run().ends(0, "crashed=deployed, next=deployed");
    assert_eq!((world.value("crashed"), world.value("next")), (1.into(), 2.into()));
}

#[test]
fn a_late_run_does_not_undo_what_the_first_release_deployed_from_a_later_commit() {
    let world = empty_stacks(&["app"]);
    let late = world.merge(reviewed_by_the_first_release(&world, &[set("app", 1)]));
    old(world.merge(reviewed_by_the_first_release(&world, &[set("app", 2)]))).run().ends(0, "app=deployed");

    late.run().ends(0, "app=superseded");
    assert_eq!(world.value("app"), 2);
}
