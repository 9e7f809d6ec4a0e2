//! A stack's history follows its state, to a new directory, name or scope.

use super::{
    assert_has, empty_stacks, extra, file, merge_together, output, reading, reviewed_in, scoped, set, unrelated_merge,
};
use crate::support::{
    git::GONE,
    github::{
        Fault,
        state::{Deployment, State},
    },
    job::Job,
    tools::write,
    world::{World, config, holding, pause},
};

const FAILING_STEP: &str = "steps: {afterDeploy: ['test -e @STATE@/mended']}";

/// Moves the stack `app` to `web`. `entry` is the new entry, and `state` the name of the state that it uses.
fn rename(entry: &str, state: &str, value: u32) -> [(String, String); 3] {
    let (name, text) = config(&[entry]);
    [file(name, text), file("app", GONE), file("web/main.tf", holding(state, &value.to_string()))]
}

fn deployed(entry: &str) -> World {
    let world = empty_stacks(&[entry]);
    world.merge(world.reviewed(&[set("app", 0)])).run();
    world
}

#[test]
fn an_old_job_never_deploys_a_stack_that_the_branch_has_renamed() {
    for is_rename_run in [true, false] {
        let world = deployed("app");
        let opens = world.merge(world.reviewed(&[set("app", 1)]));
        opens.run().ends(0, "app=deployed");
        let pull = world.reviewed(&rename("web", "app", 0));
        let review = world.said(pull, "review");
        assert_has(&review, "`app` → `web`: renamed, same state");
        assert!(!review.contains("destroy"), "{review}");
        let closes = world.merge(pull);
        match is_rename_run {
            true => drop(closes.run().ends(0, "web=deployed")),
            false => world.apply("web"),
        }
        opens.rerun().ends(0, "app=superseded");
        assert_eq!(world.value("app"), 0);
    }
}

#[test]
fn an_old_job_never_deploys_a_stack_that_the_branch_has_removed_or_ignored() {
    let ignoring = file("sluiceway.yaml", config(&["app", "other"]).1 + "ignore: app\n");
    for change in [vec![file("sluiceway.yaml", config(&["other"]).1), file("app", GONE)], vec![ignoring]] {
        let world = empty_stacks(&["app", "other"]);
        let late = world.merge(world.reviewed(&[set("app", 1)]));
        world.merge(world.propose(&change));
        late.run().ends(0, "app=superseded").logs("renamed, removed or ignored");
        assert!(world.objects("app").is_empty());
    }
}

#[test]
fn a_failed_step_is_still_to_run_under_the_new_id() {
    let world = deployed(&format!("app, {FAILING_STEP}"));
    let pull = world.reviewed(&rename(&format!("web, {FAILING_STEP}"), "app", 0));
    world.merge(pull).run().fails_with("web", "step");
    crate::support::tools::write(&world.path("state/mended"), "");
    world.confirm(pull).run().ends(0, "web=deployed");
    unrelated_merge(&world).ends(0, "");
}

#[test]
fn a_new_backend_is_a_new_stack_unless_renamed_from_says_otherwise() {
    let world = deployed(&format!("app, {FAILING_STEP}"));
    let pull = world.reviewed(&rename(&format!("web, {FAILING_STEP}"), "copy", 0));
    assert_has(&world.said(pull, "review"), "This change removes `app`");
    assert_has(&world.said(pull, "review"), "`renamedFrom`");

    std::fs::copy(world.path("state/app.tfstate"), world.path("state/copy.tfstate")).unwrap();
    world.merge(pull).run().ends(0, "web=in-sync");
    let declared = world.reviewed(&rename(&format!("web, renamedFrom: app, {FAILING_STEP}"), "copy", 0));
    assert_has(&world.said(declared, "review"), "Sluiceway cannot confirm that the state is the same");
    world.merge(declared).run().fails_with("web", "step");
    let later = world.reviewed(&[file("web/main.tf", holding("copy", "1"))]);
    assert!(!world.said(later, "review").contains("renamed"), "the key has stayed, but this change renames nothing");
}

#[test]
fn a_review_under_the_old_id_deploys_under_the_new_one() {
    let world = deployed("app");
    let (renaming, change) = (world.reviewed(&rename("web", "app", 0)), world.reviewed(&[set("app", 1)]));
    merge_together(&world, &[renaming]).run().ends(0, "web=in-sync");
    world.merge(change).run().ends(0, "web=deployed");
    assert_eq!(world.value("app"), 1);
}

#[test]
fn an_unapproved_change_keeps_its_author_through_a_rename() {
    let world = empty_stacks(&["app, requireApproval: true"]);
    world.merge(world.reviewed(&[set("app", 1)])).run().ends(1, "app=unreviewed");
    let pull = world.reviewed(&rename("web, requireApproval: true", "app", 1));
    assert_has(&world.said(pull, "review"), "the changes of #1");
    world.github.state().pull(pull).author = "maintainer".to_owned();
    world.github.state().review(pull, "author", "APPROVED");
    world.merge(pull).run().ends(1, "web=unreviewed").logs("#1 needs somebody other than `author`");
}

#[test]
fn ignoring_a_stack_for_a_while_erases_no_failed_step() {
    let entry = format!("app, {FAILING_STEP}");
    let world = empty_stacks(&[&entry, "other"]);
    world.merge(world.reviewed(&[set("app", 1)])).run().fails_with("app", "step");
    let (name, text) = config(&[&entry, "other"]);
    world.merge(world.reviewed(&[file(name, text.clone() + "ignore: app\n")])).run().ends(0, "");
    world.merge(world.reviewed(&[file(name, text)])).run().fails_with("app", "step");
}

#[test]
fn a_stack_takes_its_history_to_another_scope_and_the_old_job_lets_go() {
    let world = empty_stacks(&[&format!("app, {FAILING_STEP}"), "other"]);
    let old = world.merge(world.reviewed(&[set("app", 1)]));
    old.run().fails_with("app", "step");
    let split = world.merge(world.propose(&[file("README.md", "")]));
    assert_eq!(scoped(&split, "app").run().stack("app")["reason"], "step");
    scoped(&split, "other").run().ends(0, "");

    crate::support::tools::write(&world.path("state/mended"), "");
    scoped(&world.merge(reviewed_in(&world, &["app"], &[set("app", 0)])), "app").run().ends(0, "app=deployed");
    old.rerun().ends(0, "app=superseded");
    assert_eq!(world.value("app"), 0);
}

#[test]
fn a_change_whose_run_was_dropped_is_not_lost_when_the_scopes_change() {
    let world = deployed("app");
    let dropped = world.merge(world.reviewed(&[set("app", 1)]));
    let moved = world.merge(world.propose(&[file("README.md", "")]));
    scoped(&moved, "app").run().ends(1, "app=unreviewed");
    dropped.run().ends(0, "app=superseded");
}

#[test]
fn renamed_from_must_name_a_stack_that_is_gone() {
    let world = empty_stacks(&["app", "web, renamedFrom: app"]);
    world.on_pull(world.propose(&[set("web", 1)])).run().expect(2).logs("but that is still a stack");
}

#[test]
fn a_rename_with_other_variables_keeps_its_guards() {
    let world = deployed("app, requireApproval: true, env: {TF_VAR_service: '{dir}'}");
    let pull = world.reviewed(&rename("web, env: {TF_VAR_service: '{dir}'}", "app", 1));
    assert_has(&world.said(pull, "review"), "Its `env` changes, though");
    world.merge(pull).run().ends(1, "web=unreviewed");
    let old_id = world.say(pull, "maintainer", "/sluiceway deploy 0123456789abcdef app");
    old_id.run().fails_with("app", "refused").logs("renamed to `web`");
}

#[test]
fn a_new_file_of_an_older_pull_request_deploys_if_git_moves_it_along_and_is_named_if_not() {
    for moves_along in ["true", "false"] {
        let world = deployed("app");
        world.github.state().git.run(&["config", "merge.directoryRenames", moves_along]);
        let adding = world.reviewed(&[extra("app", "x")]);
        world.merge(world.reviewed(&rename("web", "app", 0))).run().ends(0, "web=in-sync");
        let ran = world.merge(adding).run();
        if moves_along == "true" {
            ran.ends(0, "web=deployed");
        } else {
            ran.ends(1, "web=in-sync");
            assert_has(&world.said(adding, "report"), "`app/x.tf` was reviewed as a part of `app`");
        }
    }
}

#[test]
fn a_job_that_a_rename_overtakes_offers_no_command_for_the_old_id() {
    let steps = format!("steps: {{afterDeploy: ['{}; false']}}", pause("step"));
    let world = empty_stacks(&[&format!("app, {steps}")]);
    let pull = world.reviewed(&[set("app", 1)]);
    let mut old_job = world.merge(pull).start();
    old_job.until("step.waits");
    let renames = world.reviewed(&rename(&format!("web, {steps}"), "app", 1));
    world.merge(renames).env("GITHUB_RUN_ID", "2").run().fails_with("web", "step");
    write(&world.path("state/step.go"), "");
    old_job.finish().fails_with("app", "step");

    let report = world.said(pull, "report");
    assert!(!report.contains("/sluiceway deploy"), "{report}");
    assert_has(&report, "Post `/sluiceway status`");
    world.say(pull, "maintainer", "/sluiceway status").run().expect(0);
    assert_has(&world.said(pull, "answer"), "| `app` | renamed to `web` |");
    assert_has(&world.said(pull, "answer"), " web\n");
}

/// Merges an unapproved change to the guarded `app`, and then its approved rename to `web`, whose run is dropped.
fn with_unseen_rename(is_first_run_dropped: bool) -> World {
    let world = deployed("app, requireApproval: true");
    let unapproved = world.merge(world.reviewed(&[set("app", 1)]));
    if !is_first_run_dropped {
        unapproved.run().ends(1, "app=unreviewed");
    }
    world.merge(approved_by_first_author(&world, &rename("web, requireApproval: true", "app", 1)));
    world
}

fn approved_by_first_author(world: &World, files: &[(String, String)]) -> u64 {
    let pull = world.reviewed(files);
    world.github.state().pull(pull).author = "maintainer".to_owned();
    world.github.state().review(pull, "author", "APPROVED");
    pull
}

#[test]
fn a_history_follows_a_rename_although_the_same_run_sees_the_old_id_reused() {
    for is_first_run_dropped in [false, true] {
        let world = with_unseen_rename(is_first_run_dropped);
        let (name, text) = config(&["web, requireApproval: true", "app"]);
        let pull = world.reviewed(&[file(name, text), file("app/main.tf", holding("fresh", "7"))]);
        world.merge(pull).run().ends(1, "app=deployed, web=unreviewed").logs("needs somebody other than `author`");
        assert!(world.objects("app").is_empty() && world.value("fresh") == 7);
    }
}

#[test]
fn a_history_follows_a_rename_although_the_same_run_sees_the_state_moved() {
    let world = with_unseen_rename(false);
    let pull = approved_by_first_author(&world, &[set("web", 1)]);
    world.merge(pull).run().ends(1, "web=unreviewed").logs("needs somebody other than `author`");
    assert!(world.objects("web").is_empty());
}

#[test]
fn missing_consent_is_said_before_a_stack_is_held() {
    let world = empty_stacks(&["app, deploy: on-request, requireApproval: true"]);
    world.merge(world.reviewed(&[set("app", 1)])).run().ends(1, "app=unreviewed");
    let pull = approved_by_first_author(&world, &[extra("app", "x")]);
    world.merge(pull).run().ends(1, "app=unreviewed").logs("needs somebody other than `author`");
}

#[test]
fn a_move_into_an_ignored_directory_is_no_removal() {
    let config = file("sluiceway.yaml", "ignore: 'archive/**'\nstacks: [{path: '*/*', tool: opentofu}]");
    let world =
        World::new(&[config, file("live/app/main.tf", holding("app", "1")), file("live/x/main.tf", holding("x", "1"))]);
    let pull = world.reviewed(&[file("live/app", GONE), file("archive/app/main.tf", holding("app", "1"))]);
    let review = world.said(pull, "review");
    assert_has(&review, "`ignore` now covers `live/app`, in the same directory or in a new one");
    assert!(!review.contains("destroy"), "{review}");
}

#[test]
fn a_history_follows_a_rename_that_a_forced_push_undoes_while_the_scopes_change() {
    let world = deployed("app");
    let before = world.tip();
    world.merge(world.reviewed(&rename("web", "app", 1))).run().ends(0, "web=deployed");
    world.move_main(&before);
    let unrelated = world.push(&[file("README.md", "x")]);
    scoped(&unrelated, "app").run().ends(1, "app=unreviewed");
}

#[test]
fn a_dependent_hears_of_a_deploy_although_its_dependency_has_changed_scope_twice() {
    let world = empty_stacks(&["net", "app, dependsOn: net"]);
    world.merge(world.reviewed(&[&[output("net", 1)][..], &reading("app", "net")].concat())).run().expect(0);
    let first = world.push(&[file("README.md", "1")]);
    for stack in ["net", "app"] {
        scoped(&first, stack).run().expect(0);
    }
    // The job of `app` is dropped.
    scoped(&world.merge(reviewed_in(&world, &["net"], &[output("net", 2)])), "net").run().ends(0, "net=deployed");

    let second = world.push(&[file("README.md", "2")]);
    scoped(&second, "net").input("scope", "network").run().expect(0);
    scoped(&second, "app").run().ends(0, "app=held");
}

#[test]
fn a_job_lets_go_of_a_stack_that_another_scope_takes_after_a_forced_push() {
    let world = deployed("app");
    let before = world.tip();
    let slow = world.merge(world.reviewed(&[set("app", 1)]));
    let (dropped, stored) = (world.tip(), world.github.state().deployments.len());
    world.move_main(&before);
    scoped(&world.push(&[file("README.md", "x")]), "app").run().expect(0);

    // The slow job reads GitHub as it was before all that, and writes to it afterwards.
    let (forced, mut takeover) = (world.tip(), world.github.state().deployments.split_off(stored));
    world.github.state().git.set_branch("main", &dropped);
    let catch_up = Fault::Before(Box::new(move |state| {
        state.deployments.append(&mut takeover);
        state.git.set_branch("main", &forced);
    }));
    world.github.trap("POST /deployments", 0, 1, catch_up);
    slow.run().ends(0, "app=superseded");
    assert_eq!(world.value("app"), 0);
}

#[test]
fn the_first_run_of_a_scope_is_not_blamed_for_what_the_old_scope_has_left() {
    let world = super::empty_stacks(&["app, requireApproval: true"]);
    world.merge(world.reviewed(&[set("app", 1)])).run().ends(1, "app=unreviewed");
    let merge = world.merge(world.propose(&[file("README.md", "")]));
    super::scoped(&merge, "app").run().ends(0, "app=pending");
}

/// `app`, whose step has failed, becomes `web` in the scope `two`. Only the job of its old scope, `one`, has run.
fn renamed_into_another_scope(keys: &str) -> (World, u64) {
    let world = empty_stacks(&[&format!("app, {FAILING_STEP}"), "one", "two", "three"]);
    let first = world.propose(&[set("app", 1)]);
    covering(&world.on_pull(first), "one", "app").run().expect(0);
    let merge = world.merge(first);
    covering(&merge, "one", "app").run().fails_with("app", "step");
    covering(&merge, "two", "web").run().ends(0, "");
    let (name, text) = config(&[&format!("web, {FAILING_STEP}{keys}"), "one", "two", "three"]);
    let pull = world.propose(&[file(name, text), file("app", GONE), file("web/main.tf", holding("app", "1"))]);
    covering(&world.merge(pull), "one", "app").run().expect(0);
    (world, pull)
}

/// The job in a scope that has the stack of its own name, and one more.
fn covering<'a>(job: &Job<'a>, scope: &str, stack: &str) -> Job<'a> {
    job.clone().input("scope", scope).input("stacks", &format!("{scope},{stack}"))
}

#[test]
fn a_history_follows_a_renamed_stack_past_a_scope_that_never_ran_for_it() {
    for last_scope in ["one", "three"] {
        let (world, _) = renamed_into_another_scope("");
        let moves_on = world.merge(world.propose(&[file("README.md", "")]));
        scoped(&moves_on, "two").run().expect(0);
        assert_eq!(covering(&moves_on, last_scope, "web").run().stack("web")["reason"], "step", "in {last_scope}");
    }
}

#[test]
fn a_renamed_stack_that_comes_back_to_its_scope_does_not_get_its_old_history_again() {
    for keys in ["", ", renamedFrom: app"] {
        let (world, pull) = renamed_into_another_scope(keys);
        let ran = covering(&world.merge(world.propose(&[file("README.md", "1")])), "two", "web").run();
        write(&world.path("state/mended"), "");
        let command = world.say(pull, "maintainer", &format!("/sluiceway deploy {} web", ran.code("web")));
        covering(&command, "two", "web").run().ends(0, "web=deployed");

        let comes_back = world.merge(world.propose(&[file("README.md", "2")]));
        scoped(&comes_back, "two").run().expect(0);
        let ran = covering(&comes_back, "one", "web").run().expect(0);
        assert!(!ran.result.to_string().contains("afterDeploy"), "{}", ran.result);
    }
}

#[test]
fn a_rerun_does_not_undo_a_rollback_whose_run_was_dropped() {
    let world = deployed("app");
    let green = world.merge(world.reviewed(&[set("app", 1)]));
    green.run().ends(0, "app=deployed");
    world.merge(world.reviewed(&[set("app", 0)]));
    world.apply("app");
    green.rerun().ends(0, "app=superseded");
    assert_eq!(world.value("app"), 0);
}

#[test]
fn a_freeze_that_another_scope_has_lifted_does_not_come_back_with_the_stack() {
    let world = empty_stacks(&["app", "one", "two"]);
    let next_merge = || world.merge(world.propose(&[file("README.md", world.tip())]));
    covering(&next_merge(), "one", "app").run().expect(0);
    covering(&world.say(1, "maintainer", "/sluiceway freeze app\nAn incident"), "one", "app").run().expect(0);
    let moves = next_merge();
    scoped(&moves, "one").run().expect(0);
    covering(&moves, "two", "app").run().expect(0);
    covering(&world.say(1, "maintainer", "/sluiceway thaw app"), "two", "app").run().expect(0);

    let pull = world.propose(&[set("app", 1)]);
    covering(&world.on_pull(pull), "one", "app").run().expect(0);
    covering(&world.merge(pull), "one", "app").run().ends(0, "app=deployed");
}

#[test]
fn a_step_that_fails_in_the_old_scope_while_the_new_one_copies_the_history_is_still_to_run() {
    let world = empty_stacks(&[&format!("app, {FAILING_STEP}")]);
    let in_scope = |job: Job<'_>, scope: &str| job.input("scope", scope).input("stacks", "app").run();
    in_scope(world.push(&[file("README.md", "")]), "old").expect(0);
    let pull = world.propose(&[set("app", 1)]);
    in_scope(world.on_pull(pull), "old").expect(0);
    let before = world.github.state().deployments.len();
    in_scope(world.merge(pull), "old").fails_with("app", "step");

    // The records of that job reach GitHub only after the new scope has read the old log.
    let mut late = world.github.state().deployments.split_off(before);
    let arrive = move |state: &mut State| {
        for deployment in late.drain(..) {
            let with_new_id = Deployment { id: state.next_id(), ..deployment };
            state.deployments.push(with_new_id);
        }
    };
    world.github.trap("POST /deployments", 0, 1, Fault::Before(Box::new(arrive)));
    in_scope(world.push(&[file("README.md", "moved")]).env("GITHUB_RUN_ID", "2"), "new").stack("app");
    let later = in_scope(world.push(&[file("README.md", "later")]).env("GITHUB_RUN_ID", "3"), "new");
    assert_eq!(later.stack("app")["reason"], "step", "{}", later.log);
}
