//! A change is judged by the guards that stood before it.

use super::{assert_has, empty_stacks, file, merge_together, set};
use crate::support::{
    git::GONE,
    world::{World, config, holding},
};

fn entries(entries: &[&str]) -> (String, String) {
    let (name, text) = config(entries);
    file(name, text)
}

#[test]
fn the_change_that_drops_require_approval_still_needs_one_and_the_next_does_not() {
    let world = empty_stacks(&["app, requireApproval: true"]);
    let pull = world.reviewed(&[entries(&["app"]), set("app", 1)]);
    assert_has(&world.said(pull, "review"), "turns `requireApproval` off for `app`");
    assert_has(&world.said(pull, "review"), "`app` needs an approval");
    let hash = world.merge(pull).run().ends(1, "app=unreviewed").code("app");
    assert_has(&world.said(pull, "report"), "stricter ones hold");
    world.say(pull, "author", &format!("/sluiceway deploy {hash} app")).run().fails_with("app", "refused");
    // Nor does a second pull request of the same author carry it out.
    let second = world.reviewed(&[set("app", 2)]);
    assert_has(&world.said(second, "review"), "`app` needs an approval");
    world.merge(second).run().ends(1, "app=unreviewed");
    world.confirm(second).run().ends(0, "app=deployed");
    world.merge(world.reviewed(&[set("app", 3)])).run().ends(0, "app=deployed");
}

#[test]
fn an_approved_change_may_drop_require_approval() {
    let world = empty_stacks(&["app, requireApproval: true"]);
    let pull = world.reviewed(&[entries(&["app"]), set("app", 1)]);
    world.github.state().review(pull, "maintainer", "APPROVED");
    world.merge(pull).run().ends(0, "app=deployed");
}

#[test]
fn a_guard_holds_even_if_no_run_has_ever_seen_it() {
    let world = empty_stacks(&["app"]);
    world.push(&[file("README.md", "")]).run().expect(0);
    let tighten = world.propose(&[entries(&["app, deploy: on-request"])]);
    merge_together(&world, &[tighten]);
    let loosen = world.reviewed(&[entries(&["app"]), set("app", 1)]);
    assert_has(&world.said(loosen, "review"), "1 stack is held for a command");
    world.merge(loosen).run().ends(0, "app=held");
}

#[test]
fn a_forced_push_is_judged_by_the_guards_that_it_replaces() {
    let world = empty_stacks(&["app"]);
    let start = world.tip();
    world.push(&[entries(&["app, requireApproval: true"])]).run().expect(0);
    let hash = world.move_main(&world.commit(Some(&start), &[set("app", 1)])).run().code("app");
    let dispatch = world.on("workflow_dispatch").input("stack", "app").input("hash", &hash);
    dispatch.run().fails_with("app", "refused");
    dispatch.env("GITHUB_ACTOR", "author").run().ends(0, "app=deployed");
}

#[test]
fn a_move_out_of_a_guarded_directory_is_still_guarded() {
    let config = "stacks:\n  - {tool: opentofu, path: '*/app'}\n  - {path: 'prod/*', requireApproval: true}\n  - {tool: opentofu, path: prod/db}\n";
    let files = [("prod/app/main.tf", holding("app", "1")), ("prod/db/main.tf", holding("db", "1"))];
    let world = World::new(&[files[0].clone(), files[1].clone(), ("sluiceway.yaml", config.to_owned())]);
    let pull = world.reviewed(&[file("prod/app", GONE), file("misc/app/main.tf", holding("app", "2"))]);
    assert_has(&world.said(pull, "review"), "turns `requireApproval` off for `misc/app`");
    world.merge(pull).run().ends(1, "misc/app=unreviewed");
}

#[test]
fn the_review_warns_of_every_loosened_guard() {
    let world = empty_stacks(&["a, policies: rules", "b, deploy: unless-destroy", "c"]);
    world.push(&[file("rules/none.rego", "package main")]);
    let (name, text) = entries(&["a, valueFingerprint: false, combineReviews: true", "b, ignoreValues: input", "c"]);
    let review = world.said(world.reviewed(&[file(&name, text + "ignore: c\n")]), "review");
    for warning in [
        "takes a directory out of the `policies` of `a`",
        "turns `valueFingerprint` off for `a`",
        "turns `combineReviews` on for `a`",
        "takes `deploy: unless-destroy` away from `b`",
        "adds to the `ignoreValues` of `b`",
        "`ignore` now covers `c`",
    ] {
        assert_has(&review, warning);
    }
    assert_eq!(review.matches("a guard").count(), 6, "{review}");
}

#[test]
fn a_copy_of_a_guarded_stack_with_the_same_state_is_guarded_too() {
    let world = empty_stacks(&["app, requireApproval: true"]);
    let pull =
        world.reviewed(&[entries(&["app, requireApproval: true", "web"]), file("web/main.tf", holding("app", "1"))]);
    assert_has(&world.said(pull, "review"), "`app` and `web` have the same state");
    assert_has(&world.said(pull, "review"), "`web` needs an approval");
    world.merge(pull).run().ends(1, "web=unreviewed").logs("This stack shares its state with `app`");
}

#[test]
fn a_stack_comes_back_with_the_guards_that_it_left_with() {
    let ignoring = file("sluiceway.yaml", config(&["app", "other"]).1 + "ignore: app\n");
    for leaving in [ignoring, entries(&["other"])] {
        let world = empty_stacks(&["app, deploy: on-request", "other"]);
        world.merge(world.reviewed(&[leaving])).run().ends(0, "");
        let back = world.reviewed(&[entries(&["app", "other"]), set("app", 1)]);
        assert_has(&world.said(back, "review"), "1 stack is held for a command");
        world.merge(back).run().ends(0, "app=held");
    }
}

#[test]
fn a_change_that_merges_while_its_stack_is_ignored_needs_a_second_person() {
    let (name, text) = entries(&["app, requireApproval: true", "other"]);
    let world = empty_stacks(&["app, requireApproval: true", "other"]);
    world.merge(world.reviewed(&[file(&name, text.clone() + "ignore: app\n")])).run().ends(0, "");
    let hidden = world.reviewed(&[set("app", 1)]);
    world.github.state().pull(hidden).author = "maintainer".to_owned();
    world.merge(hidden).run().ends(0, "");
    let back = world.reviewed(&[file(&name, text)]);
    world.github.state().review(back, "maintainer", "APPROVED");
    world.merge(back).run().ends(1, "app=unreviewed").logs("#2 needs somebody other than `maintainer`");
}

#[test]
fn a_new_stack_that_takes_over_the_state_of_a_guarded_one_is_guarded_too() {
    let world = empty_stacks(&["app, requireApproval: true"]);
    let moved = [file("app/main.tf", holding("dev", "1")), file("prod/main.tf", holding("app", "5"))];
    let pull = world.reviewed(&[moved.as_slice(), &[entries(&["app, requireApproval: true", "prod"])]].concat());
    assert_has(&world.said(pull, "review"), "turns `requireApproval` off for `prod`");
    world.merge(pull).run().ends(1, "app=unreviewed, prod=unreviewed");
}
