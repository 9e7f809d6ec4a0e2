//! Runs that are dropped, late, crashed, repeated or overlapping.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{assert_has, empty_stacks, extra, file, set};
use crate::support::{
    github::{Fault, state::Method},
    tools::write,
    world::{World, pause, running},
};

/// With one finished run behind it.
fn started(entries: &[&str]) -> World {
    let world = empty_stacks(entries);
    world.merge(world.propose(&[file("README.md", "")])).run().ends(0, "");
    world
}

#[test]
fn a_run_marks_its_start_each_apply_and_its_end() {
    let world = empty_stacks(&["a", "b, deploy: on-request"]);
    world.merge(world.reviewed(&[set("a", 1), set("b", 1)])).run().ends(0, "a=deployed, b=held");
    let stages: Vec<_> = world.marks().iter().map(|mark| mark["mark"].clone()).collect();
    assert_eq!(json!(stages), json!(["started", "deploying", "finished"]));
    assert!(world.objects("b").is_empty());
}

#[test]
fn the_next_run_deploys_what_a_dropped_run_would_have() {
    let world = started(&["a", "b"]);
    let dropped = world.reviewed(&[set("a", 1)]);
    world.merge_by(dropped, Method::Merge);
    world.merge(world.reviewed(&[set("b", 1)])).run().ends(0, "a=deployed, b=deployed");
    assert_eq!(world.value("a"), 1);
    assert_has(&world.said(dropped, "report"), "1 stack deployed");
}

#[test]
fn one_push_may_land_several_pull_requests_and_two_on_one_stack_are_moved() {
    let world = empty_stacks(&["a", "b"]);
    let (before, pulls) =
        (world.tip(), [set("a", 1), extra("b", "x"), extra("b", "y")].map(|file| world.reviewed(&[file])));
    pulls.iter().for_each(|pull| drop(world.merge_by(*pull, Method::Merge)));
    world.on_push(&before, &world.tip()).run().ends(1, "a=deployed, b=moved");
    assert_has(&world.said(pulls[2], "report"), "#2 changed it too");
    assert!(world.value("a") == 1 && world.objects("b").is_empty());
}

#[test]
fn a_later_direct_push_spoils_a_review_even_where_the_diff_is_the_same() {
    let world = started(&["a"]);
    world.merge(world.reviewed(&[file("a/x.tf", running("x", "true", ""))]));
    world.push(&[file("a/x.tf", running("x", "touch @STATE@/unreviewed", ""))]).run().ends(1, "a=unreviewed");
    assert!(world.objects("a").is_empty() && !world.path("state/unreviewed").exists());
}

#[test]
fn a_late_or_repeated_run_never_brings_old_code_back() {
    let world = started(&["a", "b"]);
    let first = world.reviewed(&[set("a", 1), set("b", 1)]);
    let late = world.merge(first);
    world.merge(world.reviewed(&[set("a", 2)])).run().ends(0, "a=deployed, b=deployed");
    late.run().ends(0, "a=superseded, b=in-sync");
    late.rerun().ends(0, "a=superseded, b=in-sync");
    assert_eq!(world.value("a"), 2);
    assert_has(&world.said(first, "report"), "2 stacks deployed");
    // The newest mark is now on the older commit. The next range still begins at the nearer one.
    world.merge(world.reviewed(&[set("b", 2)])).run().ends(0, "b=deployed");
}

#[test]
fn it_looks_again_just_before_the_tool_deploys() {
    let world = started(&["a"]);
    let slow = world.merge(world.reviewed(&[set("a", 1)]));
    let later = world.merge(world.reviewed(&[set("a", 2)]));
    world.wrap(
        "tofu",
        &format!("if [ \"$1\" = show ] && [ -n \"$SLOW\" ]; then {}; fi; exec \"$real\" \"$@\"", pause("show")),
    );
    let mut slow = slow.env("SLOW", "1").start();
    slow.until("show.waits");
    later.run().ends(0, "a=deployed");
    write(&world.path("state/show.go"), "");
    slow.finish().ends(0, "a=superseded");
    assert_eq!((world.value("a"), world.deploys().len()), (2.into(), 1));
}

#[test]
fn a_deploy_that_overlaps_its_revert_is_reported_and_looked_at_again() {
    let world = started(&["a"]);
    let pull = world.reviewed(&[extra("a", "x")]);
    world.wrap("tofu", &format!("if [ \"$1\" = apply ]; then {}; fi; exec \"$real\" \"$@\"", pause("apply")));
    let mut slow = world.merge(pull).start();
    slow.until("apply.waits");
    world.merge(world.reviewed(&[file("a/x.tf", "")])).run().ends(0, "a=in-sync");
    write(&world.path("state/apply.go"), "");
    slow.finish().ends(0, "a=deployed").logs("overlapped this one");
    world.merge(world.propose(&[file("NOTES.md", "")])).run().ends(0, "a=pending").logs("/sluiceway deploy ");
    assert_eq!(world.objects("a").len(), 1);
}

#[test]
fn the_next_run_takes_over_from_one_that_crashed_even_the_very_first() {
    let world = empty_stacks(&["a", "b"]);
    let job = world.merge(world.reviewed(&[set("a", 1)]));
    world.wrap("tofu", &format!("if [ -n \"$HANG\" ]; then {}; exit 1; fi; exec \"$real\" \"$@\"", pause("tool")));
    let mut crashing = job.env("HANG", "1").start();
    crashing.until("tool.waits");
    crashing.signal(Signal::SIGKILL);
    write(&world.path("state/tool.go"), "");
    assert_eq!(crashing.finish().status, None);
    world.merge(world.reviewed(&[set("b", 1)])).run().ends(0, "a=deployed, b=deployed");
    assert_eq!(world.value("a"), 1);
}

#[test]
fn a_lagging_look_up_is_retried_and_checked_against_the_closed_pull_requests() {
    for (lag, closed_list_lags) in [(1000, false), (2, true)] {
        let world = empty_stacks(&["a"]);
        let job = world.merge(world.reviewed(&[set("a", 1)]));
        world.github.state().lag = lag;
        world.github.state().closed_list_lags = closed_list_lags;
        job.run().ends(0, "a=deployed");
        assert_eq!(world.value("a"), 1);
    }
}

#[test]
fn a_forced_push_previews_every_stack_and_a_run_of_the_dropped_commit_deploys_nothing() {
    let world = started(&["a", "b"]);
    let (base, dropped) = (world.tip(), world.merge(world.reviewed(&[set("a", 1)])));
    dropped.run().ends(0, "a=deployed");
    world.move_main(&base).run().ends(1, "a=unreviewed, b=in-sync").logs("History was rewritten");
    assert_eq!(world.value("a"), 1);
    world.apply("a");
    dropped.rerun().ends(0, "a=superseded, b=superseded");
    assert!(world.objects("a").is_empty());
}

#[test]
fn a_forced_push_whose_run_was_dropped_is_still_noticed() {
    let world = started(&["a", "b"]);
    let base = world.tip();
    world.merge(world.reviewed(&[set("a", 1)])).run().ends(0, "a=deployed");
    world.move_main(&base);
    world.merge(world.reviewed(&[set("b", 1)])).run().ends(1, "a=unreviewed, b=deployed");
    assert_eq!((world.value("a"), world.value("b")), (1.into(), 1.into()));
}

#[test]
fn what_did_not_deploy_is_carried_with_a_warning_until_it_is_in_sync() {
    let world = empty_stacks(&["held, deploy: on-request", "app, dependsOn: held", "other"]);
    world.merge(world.reviewed(&[set("held", 1)])).run().ends(0, "held=held");
    let ran = world
        .merge(world.reviewed(&[set("app", 1), set("other", 1)]))
        .run()
        .ends(0, "app=blocked, held=pending, other=deployed");
    let line = format!(
        "::warning::held (pending): An earlier merge left changes that have not deployed. To deploy it as it is now: /sluiceway deploy {} held",
        ran.code("held")
    );
    ran.logs(&line);
    assert!(world.objects("held").is_empty() && world.objects("app").is_empty());

    ["held", "app"].iter().for_each(|dir| world.apply(dir));
    world.merge(world.propose(&[file("a.md", "")])).run().ends(0, "app=in-sync, held=in-sync");
    world.merge(world.propose(&[file("b.md", "")])).run().ends(0, "");
}

#[test]
fn marks_are_found_among_many_in_either_order() {
    for oldest_first in [false, true] {
        let world = started(&["a"]);
        let old = world.merge(world.reviewed(&[set("a", 1)]));
        old.run().ends(0, "a=deployed");
        world.merge(world.reviewed(&[set("a", 2)])).run().ends(0, "a=deployed");
        let mut state = world.github.state();
        state.deployments_oldest_first = oldest_first;
        for _ in 0..120 {
            let again =
                crate::support::github::state::Deployment { id: state.next_id(), ..state.deployments[1].clone() };
            state.deployments.push(again);
        }
        drop(state);
        old.rerun().ends(0, "a=superseded");
        assert_eq!(world.value("a"), 2);
    }
}

#[test]
fn a_change_past_the_300_files_of_a_comparison_still_supersedes_only_what_it_claims() {
    let world = started(&["a", "z"]);
    let late = world.merge(world.reviewed(&[set("a", 1), set("z", 1)]));
    let files: Vec<_> = (0..320).map(|n| file(&format!("docs/{n}.md"), n.to_string())).chain([set("z", 2)]).collect();
    // The later run ends after its started mark, so that it deploys nothing itself.
    let later = world.merge(world.reviewed(&files));
    world.github.trap("GET /deployments", 1, 1, Fault::Refuse(403, &[]));
    later.run().expect(1);
    late.run().ends(0, "a=deployed, z=superseded");
    assert!(world.value("a") == 1 && world.objects("z").is_empty());
}

#[test]
fn a_range_of_500_merges_is_read_in_50_requests() {
    let world = started(&["a"]);
    let before = world.tip();
    world.merge(world.reviewed(&[set("a", 1)]));
    let mut tip = world.tip();
    let mut state = world.github.state();
    for _ in 0..499 {
        let commit = state.git.run(&["commit-tree", "-p", &tip, "-m", "x", &format!("{tip}^{{tree}}")]);
        let (number, merged_at) = (state.next_number(), Some(state.now()));
        let merged = crate::support::github::state::Pull {
            number,
            merged_at,
            head: commit.clone(),
            base_commit: tip,
            landed: vec![commit.clone()],
            ..state.pulls[&1].clone()
        };
        state.pulls.insert(number, merged);
        tip = commit;
    }
    state.git.set_branch("main", &tip);
    drop(state);
    let ran = world.on_push(&before, &tip).run().ends(0, "a=deployed");
    assert!(ran.requests.len() <= 50, "{} requests", ran.requests.len());
    assert_eq!(world.value("a"), 1);
}

#[test]
fn a_merge_commit_cannot_bring_in_more_than_its_pull_request_in_silence() {
    let world = started(&["a", "b"]);
    let (before, pull) = (world.tip(), world.reviewed(&[set("a", 1)]));
    world.merge(pull);
    let git = world.github.state().git.clone();
    let larger = world.commit(Some(&world.tip()), &[set("b", 1)]);
    let by_hand = git.run(&["commit-tree", "-p", &before, "-m", "x", &format!("{larger}^{{tree}}")]);
    git.set_branch("main", &by_hand);
    world.github.state().pull(pull).landed = vec![by_hand.clone()];
    world.on_push(&before, &by_hand).run().ends(1, "a=deployed, b=unreviewed");
    assert!(world.objects("b").is_empty());
}
