//! The report, `status`, the dashboard and the drift issue say the same of a stack, and what they say is true.

use super::{assert_has, extra, file, output, reading, set};
use crate::support::job::Job;
use crate::support::world::{World, config, lines_to_copy, module};

/// Stacks with no objects yet, and a dashboard. After a directory come more keys of its entry.
fn with_dashboard(entries: &[&str]) -> World {
    let dirs = entries.iter().map(|entry| entry.split(',').next().unwrap());
    let modules = dirs.map(|dir| file(&format!("{dir}/main.tf"), module(dir, "")));
    World::new(&modules.chain([dashboard_config(entries)]).collect::<Vec<_>>())
}

fn dashboard_config(entries: &[&str]) -> (String, String) {
    let (name, text) = config(entries);
    file(name, format!("dashboard: {{issue: true}}\n{text}"))
}

fn dashboard(world: &World) -> String {
    world.github.state().issues.values().next().unwrap().body.clone()
}

fn status(world: &World, pull: u64) -> String {
    world.say(pull, "maintainer", "/sluiceway status").run().expect(0);
    world.said(pull, "answer")
}

#[test]
fn a_stack_behind_a_failed_step_is_blocked_in_every_view() {
    let world = with_dashboard(&["net, steps: {afterDeploy: ['false']}", "app, dependsOn: net"]);
    let pull = world.reviewed(&[set("net", 1), set("app", 1)]);
    world.merge(pull).run().ends(1, "app=blocked, net=failed");
    let report = world.said(pull, "report");
    assert_has(&report, "| `net` | ❌ failed | 1 applied; left: no changes |");
    world.on("schedule").run();
    for view in [report, status(&world, pull), dashboard(&world)] {
        assert_has(&view, "It depends on `net`, whose `afterDeploy` steps are still to run.");
        let has_command = view.lines().any(|line| line.starts_with("/sluiceway ") && line.ends_with(" app"));
        assert_eq!(has_command, view.contains("skips the order"), "{view}");
    }
}

#[test]
fn drift_that_a_deploy_may_have_mended_is_not_stated_as_a_fact() {
    let world = with_dashboard(&["net, refresh: false"]).with_providers();
    let holding = |text: &str| {
        let code =
            format!("resource \"local_file\" \"f\" {{\n  filename = \"@STATE@/f.txt\"\n  content = \"{text}\"\n}}");
        [file("net/f.tf", code)]
    };
    world.merge(world.reviewed(&holding("one"))).run().ends(0, "net=deployed");
    std::fs::write(world.path("state/f.txt"), "by hand").unwrap();
    world.on("schedule").run();
    assert_has(&dashboard(&world), "/sluiceway repair ");

    world.merge(world.reviewed(&holding("two"))).run().ends(0, "net=deployed");
    assert_has(&dashboard(&world), "`net` differed from the code before its last deploy");
    assert!(!dashboard(&world).contains("/sluiceway repair "));
}

#[test]
fn a_drift_check_that_fails_does_not_call_the_stack_failed() {
    let world = with_dashboard(&["net, steps: {beforePreview: ['test -z \"$BROKEN\"']}"]);
    world.on("schedule").env("BROKEN", "1").run().expect(1);
    assert_has(&dashboard(&world), "#### `net` could not be checked");
    assert_has(&dashboard(&world), "| `net` | up to date |  | could not be checked |");
}

#[test]
fn steps_that_are_still_to_run_do_not_keep_the_drift_issue_open() {
    let world = super::empty_stacks(&["net, deploy: on-request, steps: {afterDeploy: ['false']}"]);
    let pull = world.reviewed(&[set("net", 1)]);
    world.merge(pull).run().ends(0, "net=held");
    let is_open_after_a_check = || {
        world.on("schedule").run();
        world.github.state().issues.values().next().unwrap().open
    };
    assert!(is_open_after_a_check());
    world.confirm(pull).run().fails_with("net", "step");
    assert!(!is_open_after_a_check());
}

#[test]
fn a_mistyped_hash_leaves_the_stack_as_it_was() {
    let world = with_dashboard(&["net, deploy: on-request"]);
    let pull = world.reviewed(&[set("net", 1)]);
    world.merge(pull).run().ends(0, "net=held");
    world.say(pull, "maintainer", "/sluiceway deploy 0123456789abcdef net").run().ends(1, "net=moved");
    assert_has(&dashboard(&world), "| `net` | held |");
    assert_has(&status(&world, pull), "`net` is held");
}

#[test]
fn status_knows_of_a_merge_whose_run_was_dropped_and_stores_nothing() {
    let world = with_dashboard(&["app"]);
    world.merge(world.reviewed(&[set("app", 1)])).run().ends(0, "app=deployed");
    let pull = world.reviewed(&[set("app", 2)]);
    world.merge(pull);
    let marks = world.marks().len();
    world.say(pull, "maintainer", "/sluiceway status").run().expect(0);
    assert_eq!(world.marks().len(), marks);
    let command = lines_to_copy(&world.said(pull, "answer"));
    world.say(pull, "maintainer", &command).run().ends(0, "app=deployed");
}

#[test]
fn an_old_job_or_drift_check_takes_no_view_back_in_time() {
    let world = with_dashboard(&["app", "other"]);
    let old = world.merge(world.reviewed(&[set("other", 1)]));
    old.run().ends(0, "other=deployed");
    let check = world.on("schedule");
    let newer = [dashboard_config(&["app", "other", "new, deploy: on-request"]), set("new", 1), set("app", 1)];
    world.merge(world.reviewed(&newer)).run().ends(0, "app=deployed, new=held");
    old.rerun().expect(0);
    assert_eq!(check.run().expect(0).stack("app")["state"], "superseded");
    let dashboard = world.github.state().issues.values().next().unwrap().body.clone();
    assert_has(&dashboard, "| `new` | held |");
    assert_has(&dashboard, "1 stack needs attention");
}

#[test]
fn status_lists_outputs_that_are_held_and_the_stack_that_waits_for_them() {
    let world = with_dashboard(&["net, deploy: on-request", "app, dependsOn: net"]);
    let read = "data \"terraform_remote_state\" \"net\" {\n  backend = \"local\"\n  config = { path = \"@STATE@/net.tfstate\" }\n}";
    let pull = world.reviewed(&[output("net", 1), file("app/read.tf", read)]);
    world.merge(pull).run().ends(0, "app=waiting, net=held");
    for view in [status(&world, pull), dashboard(&world)] {
        assert_has(&view, "#### `net` is held");
        assert_has(&view, "#### `app` is waiting");
    }
    let command = lines_to_copy(&status(&world, pull));
    world.say(pull, "maintainer", &command).run().ends(0, "app=in-sync, net=deployed");
}

#[test]
fn the_next_run_mends_a_dashboard_that_missed_a_deploy() {
    let world = with_dashboard(&["net, deploy: on-request", "other, deploy: on-request"]);
    let pull = world.reviewed(&[set("net", 1)]);
    world.merge(pull).run().ends(0, "net=held");
    let before_the_deploy = dashboard(&world);
    world.confirm(pull).run().ends(0, "net=deployed");
    world.github.state().issues.values_mut().next().unwrap().body = before_the_deploy;

    world.merge(world.reviewed(&[set("other", 1)])).run().ends(0, "other=held");
    assert_has(&dashboard(&world), "| `net` | up to date |");
    assert_has(&dashboard(&world), "1 stack needs attention");
}

#[test]
fn status_does_not_call_a_stack_up_to_date_that_has_moved_to_another_scope() {
    let world = with_dashboard(&["net", "app, deploy: on-request"]);
    let run = |job: Job<'_>, stacks: &str| job.input("scope", "main").input("stacks", stacks).run();
    let pull = world.propose(&[set("app", 1)]);
    run(world.on_pull(pull), "*").expect(0);
    run(world.merge(pull), "*").ends(0, "app=held");
    run(world.push(&[file("README.md", "")]), "net").expect(0);
    run(world.say(pull, "maintainer", "/sluiceway status"), "net").expect(0);
    assert_has(&world.said(pull, "answer"), "nothing is left to deploy in this scope");
    assert_has(&world.said(pull, "answer"), "| `app` | no longer in this scope |");
}

#[test]
fn a_preview_that_fails_behind_a_failed_dependency_names_that_dependency() {
    let world = with_dashboard(&["net, steps: {beforeInit: ['test -z \"$BROKEN\"']}", "app, dependsOn: net"]);
    let pull = world.reviewed(&[[output("net", 1), set("net", 1)].as_slice(), &reading("app", "net")].concat());
    world.merge(pull).env("BROKEN", "1").run().ends(1, "app=failed, net=failed");
    assert_has(&world.said(pull, "report"), "It may need the outputs of `net`, which has not deployed.");
}

#[test]
fn a_drift_check_keeps_a_failed_step_through_a_rename_whose_run_was_dropped() {
    let failing = |dir| format!("{dir}, steps: {{afterDeploy: ['false']}}");
    let world = with_dashboard(&[&failing("app")]);
    world.merge(world.reviewed(&[set("app", 1)])).run().fails_with("app", "step");
    let moved = file("web/main.tf", crate::support::world::holding("app", "1"));
    world.merge(world.propose(&[dashboard_config(&[&failing("web")]), file("app", crate::support::git::GONE), moved]));
    world.on("schedule").run();
    assert_has(&dashboard(&world), "| `web` | failed |");
}

#[test]
fn the_refused_rerun_of_a_command_keeps_the_answer_of_its_deploy() {
    let world = with_dashboard(&["app, deploy: on-request"]);
    world.merge(world.reviewed(&[set("app", 1)])).run().ends(0, "app=held");
    let command = world.confirm(1);
    command.run().ends(0, "app=deployed");
    world.merge(world.reviewed(&[set("app", 2)])).run().ends(0, "app=held");
    command.rerun().expect(1);
    let answers = world.comments(1, "answer");
    assert_has(&answers[0].body, "1 stack deployed");
    assert_has(&answers[1].body, "This answer is for a re-run");
}

#[test]
fn the_dashboard_shows_a_recorded_consent() {
    let world = with_dashboard(&["app, requireApproval: true"]);
    let mut last = 0;
    for (author, value) in [("author", 1), ("maintainer", 2)] {
        last = world.reviewed(&[set("app", value)]);
        world.github.state().pull(last).author = author.to_owned();
        world.merge(last).run().expect(1);
    }
    world.confirm(last).run().expect(1);
    assert_has(&dashboard(&world), "The command of `maintainer` is recorded");
    assert_has(&dashboard(&world), "| `app` | unreviewed |");
}

#[test]
fn a_rerun_does_not_bring_back_a_hold_that_a_drift_check_has_found_reverted() {
    let world = with_dashboard(&["app, deploy: on-request"]);
    let held = world.merge(world.reviewed(&[set("app", 1)]));
    held.run().ends(0, "app=held");
    let _dropped = world.merge(world.propose(&[file("app/main.tf", module("app", ""))]));
    world.on("schedule").run().expect(0);
    held.rerun().ends(0, "app=held");
    assert_has(&dashboard(&world), "nothing needs attention");
}

#[test]
fn only_approvers_are_told_that_they_can_post_a_command() {
    let world = with_dashboard(&["app, approvers: [author, reviewer]"]);
    world.merge(world.reviewed(&[set("app", 1)])).run().expect(1);
    let second = world.propose(&[extra("app", "more")]);
    world.github.state().pull(second).author = "colleague".to_owned();
    world.on_pull(second).run().expect(0);
    world.github.state().review(second, "maintainer", "APPROVED");
    world.merge(second).run().expect(1);
    for view in [world.said(second, "report"), status(&world, second)] {
        assert_has(&view, "other than `author` and `colleague` posts");
    }
}

#[test]
fn status_knows_that_an_approval_was_withdrawn() {
    let world = with_dashboard(&["app, requireApproval: true, deploy: on-request"]);
    let pull = world.reviewed(&[set("app", 1)]);
    world.github.state().review(pull, "maintainer", "APPROVED");
    world.merge(pull).run().ends(0, "app=held");
    world.github.state().review(pull, "maintainer", "CHANGES_REQUESTED");
    let second = world.reviewed(&[extra("app", "more")]);
    world.github.state().pull(second).author = "maintainer".to_owned();
    world.github.state().review(second, "author", "APPROVED");
    world.merge(second).run().expect(1);
    assert_has(&status(&world, second), "other than `author` posts");
}
