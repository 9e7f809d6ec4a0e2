//! The second release's marks keep a history of each stack, and today's binary goes on from it.

use std::fs;

use serde_json::Value;

use super::SECOND;
use crate::{
    support::{
        job::Job,
        refusing_cloud::{REFUSED, keeping, kept, with_a_refusing_cloud},
        tools::write,
        world::pause,
    },
    worlds::{command_for, configured, crash_at_the_pause, empty_stacks, extra, merge_a_note, set},
};

#[test]
fn a_state_stays_in_doubt_after_a_failed_apply_until_the_old_command_repairs_it() {
    let world = with_a_refusing_cloud(empty_stacks(&["app"]), "exit 1");
    let pull = SECOND.reviews(&world, &[keeping("app", "CANARY-wanted")]);
    let merge = world.merge(pull);
    SECOND.runs(merge.clone()).env("REFUSE", "1").run().ends(1, "app=failed");
    let repair = command_for("app", &world.said(pull, "report"));

    merge.rerun().fails_with("app", "in-doubt");
    assert_eq!(kept(&world), REFUSED);
    world.say(pull, "maintainer", &repair).run().ends(0, "app=deployed");
    assert_eq!(kept(&world), "CANARY-wanted");
    merge_a_note(&world).run().ends(0, "");
}

#[test]
fn a_state_is_in_doubt_after_an_apply_that_never_reported() {
    let world = with_a_refusing_cloud(empty_stacks(&["app"]), &format!("{}; exit 1", pause("crash")));
    let pull = SECOND.reviews(&world, &[keeping("app", "CANARY-wanted")]);
    crash_at_the_pause(&world, SECOND.runs(world.merge(pull)).env("REFUSE", "1"));

    let ran = merge_a_note(&world).run().fails_with("app", "in-doubt");
    world.say(pull, "maintainer", &format!("/sluiceway repair {} app", ran.code("app"))).run().ends(0, "app=deployed");
    assert_eq!(kept(&world), "CANARY-wanted");
}

#[test]
fn steps_that_failed_after_a_deploy_block_a_dependent_until_the_old_command_has_run_them() {
    let world = empty_stacks(&["app, dependsOn: db", "db, steps: {afterDeploy: 'cat @STATE@/ready >>@STATE@/log'}"]);
    let pull = SECOND.reviews(&world, &[set("app", 1), set("db", 2)]);
    SECOND.runs(world.merge(pull)).run().ends(1, "app=blocked, db=failed");
    let command = command_for("db", &world.said(pull, "report"));

    // The diff of `db` is empty by now, so only the marks can say that its steps are still to run.
    let later = merge_a_note(&world).run().expect(0);
    assert_eq!(later.stack("db")["reason"], "step");
    assert!(world.objects("app").is_empty());

    write(&world.path("state/ready"), "migrated");
    world.say(pull, "maintainer", &command).run().ends(0, "app=deployed, db=deployed");
    assert_eq!(fs::read_to_string(world.path("state/log")).unwrap(), "migrated");
    assert_eq!(world.value("app"), 1);
}

/// Limits the job to a scope that has one stack, and the name of that stack.
fn in_scope<'a>(stack: &str, job: &Job<'a>) -> Job<'a> {
    job.clone().input("scope", stack).input("stacks", stack)
}

#[test]
fn a_dependency_that_the_release_holds_in_another_scope_blocks_until_it_has_deployed() {
    let world = empty_stacks(&["app, dependsOn: base", "base, deploy: on-request"]);
    let pull = world.propose(&[set("app", 1), set("base", 2)]);
    for stack in ["app", "base"] {
        SECOND.runs(in_scope(stack, &world.on_pull(pull))).run().expect(0);
    }
    let merge = world.merge(pull);
    SECOND.runs(in_scope("base", &merge)).run().ends(0, "base=held");
    in_scope("app", &merge).run().ends(0, "app=blocked");
    assert!(world.objects("app").is_empty());

    let command = world.say(pull, "maintainer", &command_for("base", &world.said(pull, "report:base")));
    SECOND.runs(in_scope("base", &command)).run().ends(0, "base=deployed");
    in_scope("app", &merge).rerun().ends(0, "app=deployed");
    assert_eq!(world.value("app"), 1);
}

#[test]
fn only_a_deploy_in_another_scope_that_the_release_had_not_heard_of_previews_the_dependent() {
    let world = empty_stacks(&["app, dependsOn: base", "base"]);
    let deploy_base = |value: u32| {
        let pull = world.propose(&[set("base", value)]);
        SECOND.runs(in_scope("base", &world.on_pull(pull))).run().expect(0);
        let merge = world.merge(pull);
        SECOND.runs(in_scope("base", &merge)).run().ends(0, "base=deployed");
        merge
    };
    SECOND.runs(in_scope("app", &deploy_base(1))).run().ends(0, "app=in-sync");

    let unrelated = merge_a_note(&world);
    SECOND.runs(in_scope("base", &unrelated)).run().ends(0, "");
    in_scope("app", &unrelated).run().ends(0, "");
    in_scope("app", &deploy_base(2)).run().ends(0, "app=in-sync");
}

#[test]
fn a_snapshot_alone_carries_a_held_stack_and_the_review_of_its_blocked_dependent() {
    let world = empty_stacks(&["app, dependsOn: base", "base, deploy: on-request"]);
    // The release writes a snapshot after twelve marks, and a run that deploys nothing writes two.
    for _ in 0..5 {
        SECOND.runs(merge_a_note(&world)).run().ends(0, "");
    }
    let pull = SECOND.reviews(&world, &[set("app", 1), set("base", 2)]);
    SECOND.runs(world.merge(pull)).run().ends(0, "app=blocked, base=held");
    let command = command_for("base", &world.said(pull, "report"));
    SECOND.runs(merge_a_note(&world)).run().ends(0, "app=pending, base=pending");

    let snapshot: Value = world.marks().iter().rev().find_map(|mark| mark.get("snapshot").cloned()).unwrap();
    assert!(snapshot["ledger"]["accounts"]["app"]["owed"].is_array(), "{snapshot}");
    // Without the older marks and the review comment, only the snapshot still knows the review.
    world.github.state().deployments.retain(|mark| mark.id > snapshot["through"].as_u64().unwrap());
    world.github.state().comments.clear();

    world.say(pull, "maintainer", &command).run().ends(0, "app=deployed, base=deployed");
    assert_eq!((world.value("app"), world.value("base")), (1.into(), 2.into()));
}

pub const COMBINED_REVIEWS: &str = r#"
combineReviews: true
stacks:
  - { path: combined, tool: opentofu }
  - { path: strict, tool: opentofu, combineReviews: false }
"#;

#[test]
fn old_reviews_that_land_in_one_push_add_up_where_the_config_allows_it() {
    let world = configured(COMBINED_REVIEWS, &["combined", "strict"]);
    let before = world.tip();
    for pull in ["x", "y"].map(|name| SECOND.reviews(&world, &[extra("combined", name), extra("strict", name)])) {
        world.merge(pull);
    }

    world.on_push(&before, &world.tip()).run().ends(1, "combined=deployed, strict=moved");
    assert_eq!((world.objects("combined").len(), world.objects("strict").len()), (2, 0));
}

#[test]
fn an_old_review_adds_up_from_todays_diff_and_what_the_release_has_deployed_since() {
    let world = empty_stacks(&["app, combineReviews: true"]);
    let queued = world.merge(SECOND.reviews(&world, &[extra("app", "x")]));
    let shows_both = SECOND.reviews(&world, &[extra("app", "y")]);
    SECOND.runs(queued).run().ends(0, "app=deployed");

    world.merge(shows_both).run().ends(0, "app=deployed");
    assert_eq!(world.objects("app").len(), 2);
}
