//! Nothing is settled without its consequences: for the steps, the reviews and the stacks that depend on it.

use nix::sys::signal::Signal;

use super::{assert_has, empty_stacks, file, output, reading, reviewed_in, scoped, set, unrelated_merge};
use crate::support::{
    github::Fault,
    job::Job,
    tools::{installed, write},
    world::{World, config, lines_to_copy, pause, running},
};

#[test]
fn a_cancel_between_the_announcement_and_the_tool_keeps_the_review() {
    let world = empty_stacks(&["app"]);
    let job = world.merge(world.reviewed(&[set("app", 1)]));
    let (reached, go) = (world.path("state/announced"), world.path("state/go"));
    let wait = move |_: &mut _| {
        write(&reached, "");
        while !go.exists() {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    };
    world.github.trap("sluiceway-deploy", 0, 1, Fault::Before(Box::new(wait)));
    let mut running = job.start();
    running.until("announced");
    running.signal(Signal::SIGINT);
    write(&world.path("state/go"), "");
    assert_eq!(running.finish().stack("app")["reason"], "cancelled");
    unrelated_merge(&world).ends(0, "app=deployed");
}

#[test]
fn the_steps_of_an_earlier_deploy_do_not_make_up_for_those_of_a_later_one() {
    let step = format!("if [ -n \"$SLOW\" ]; then {}; else false; fi", pause("step"));
    let world = empty_stacks(&[&format!("app, steps: {{afterDeploy: ['{step}']}}")]);
    let mut earlier = world.merge(world.reviewed(&[set("app", 1)])).env("SLOW", "1").start();
    earlier.until("step.waits");
    world.merge(world.reviewed(&[set("app", 2)])).run().fails_with("app", "step");
    write(&world.path("state/step.go"), "");
    earlier.finish().ends(0, "app=deployed");
    assert_eq!(unrelated_merge(&world).ends(0, "app=failed").stack("app")["reason"], "step");
}

#[test]
fn the_report_of_a_second_attempt_keeps_that_the_first_failed_half_way() {
    let world = empty_stacks(&["app"]);
    let failing = running("b", "false", "depends_on = [terraform_data.a]");
    let pull = world.reviewed(&[set("app", 1), file("app/b.tf", failing)]);
    let job = world.merge(pull);
    job.run().fails_with("app", "tool-error");
    job.rerun().ends(1, "app=moved");
    assert_has(&world.said(pull, "report"), "An earlier deploy of it failed");
    assert_has(&unrelated_merge(&world).summary, "An earlier deploy of it failed");
}

#[test]
fn a_review_that_the_ledger_has_stored_outlasts_its_comment() {
    let world = empty_stacks(&["app"]);
    let job = world.merge(world.reviewed(&[set("app", 1)]));
    world.github.trap("sluiceway-deploy", 0, 1, Fault::Refuse(422, &[]));
    job.run().fails_with("app", "github");
    world.github.state().comments.clear();
    job.rerun().ends(0, "app=deployed");
}

#[test]
fn a_dispatch_repairs_with_the_hash_of_a_drift_check_and_is_red_with_another() {
    let world = empty_stacks(&["net, refresh: false"]).with_providers();
    let code = "resource \"local_file\" \"f\" {\n  filename = \"@STATE@/f.txt\"\n  content = \"kept\"\n}";
    world.merge(world.reviewed(&[file("net/f.tf", code)])).run().ends(0, "net=deployed");
    write(&world.path("state/f.txt"), "by hand");
    let hash = world.on("schedule").run().code("net");
    let dispatch = |hash: &str| world.on("workflow_dispatch").input("stack", "net").input("hash", hash).run();
    dispatch("0123456789abcdef").ends(1, "net=moved");
    dispatch(&hash).ends(0, "net=deployed");
    assert_eq!(std::fs::read_to_string(world.path("state/f.txt")).unwrap(), "kept");
}

#[test]
fn an_exclude_block_that_only_run_all_obeys_gets_a_warning() {
    let world = empty_stacks(&["app"]);
    world.link("terragrunt", &installed("terragrunt/bin/terragrunt"));
    let unit = file("app/terragrunt.hcl", "exclude {\n  if = true\n  actions = [\"all\"]\n}\n");
    let (name, text) = config(&["app, options: {wrapper: terragrunt}"]);
    let pull = world.propose(&[file(name, text), unit, set("app", 1)]);
    world.on_pull(pull).run().ends(0, "app=pending");
    assert_has(&world.said(pull, "review"), "Its `exclude` block lacks `no_run = true`");
}

#[test]
fn a_change_that_merges_while_its_unit_is_excluded_deploys_by_its_review_afterwards() {
    let world = empty_stacks(&["app"]);
    world.link("terragrunt", &installed("terragrunt/bin/terragrunt"));
    let unit = "exclude {\n  if = get_env(\"FROZEN\", \"\") != \"\"\n  no_run = true\n  actions = [\"all\"]\n}\n";
    let (name, text) = config(&["app, options: {wrapper: terragrunt}"]);
    let pull = world.reviewed(&[file(name, text), file("app/terragrunt.hcl", unit), set("app", 1)]);
    world.merge(pull).env("FROZEN", "1").run().ends(0, "app=skipped");
    assert_has(&world.said(pull, "report"), "1 stack skipped");
    world.say(pull, "maintainer", "/sluiceway status").env("FROZEN", "1").run().expect(0);
    assert_has(&world.said(pull, "answer"), "`app` is skipped");
    let before_the_deploy = world.tip();
    unrelated_merge(&world).ends(0, "app=deployed");

    world.merge(world.reviewed(&[set("app", 2)])).run().ends(0, "app=deployed");
    world.move_main(&before_the_deploy).env("FROZEN", "1").run().ends(0, "app=skipped");
    unrelated_merge(&world).ends(0, "app=pending");
}

/// `mid` passes the output of `net` on to `app`, and all three are deployed.
fn chain(net: &str) -> World {
    let world = empty_stacks(&[net, "mid, dependsOn: net", "app, dependsOn: mid"]);
    let passed_on = file("mid/out.tf", "output \"v\" {\n  value = data.terraform_remote_state.s.outputs.v\n}");
    world.push(&[[output("net", 1), passed_on].as_slice(), &reading("mid", "net"), &reading("app", "mid")].concat());
    ["net", "mid", "app"].iter().for_each(|dir| world.apply(dir));
    world
}

#[test]
fn after_deploys_from_a_terminal_the_first_stack_that_is_behind_is_found() {
    let world = chain("net, deploy: on-request, previewDependents: false");
    let pull = world.reviewed(&[output("net", 2)]);
    world.merge(pull).run().ends(0, "net=held");
    ["net", "mid"].iter().for_each(|dir| world.apply(dir));
    world.say(pull, "maintainer", "/sluiceway status").run().expect(0);
    assert_has(&lines_to_copy(&world.said(pull, "answer")), " app");
    unrelated_merge(&world).ends(0, "app=held, mid=in-sync, net=in-sync");
}

#[test]
fn after_a_deploy_from_a_terminal_the_readers_deploy_by_their_reviews() {
    let world = chain("net, deploy: on-request");
    world.merge(world.reviewed(&[output("net", 2)])).run().ends(0, "app=blocked, mid=blocked, net=held");
    world.apply("net");
    unrelated_merge(&world).ends(0, "app=deployed, mid=deployed, net=in-sync");
    assert_eq!(world.value("app"), 2);
}

#[test]
fn a_held_stack_blocks_an_indirect_dependent_in_another_scope_and_its_command_lets_that_go_on() {
    let world = empty_stacks(&["net, deploy: on-request", "db, dependsOn: net", "app, dependsOn: db"]);
    fn base<'w>(job: &Job<'w>) -> Job<'w> {
        scoped(job, "base").input("stacks", "net\ndb")
    }
    let pull = reviewed_in(&world, &["app"], &[set("net", 1), set("app", 1)]);
    base(&world.on_pull(pull)).run().expect(0);
    let job = world.merge(pull);
    let hash = base(&job).run().ends(0, "net=held").code("net");
    scoped(&job, "app").run().ends(0, "app=blocked");
    let command = world.say(pull, "maintainer", &format!("/sluiceway deploy {hash} net"));
    base(&command).run().ends(0, "db=in-sync, net=deployed");
    scoped(&command, "app").run().ends(0, "app=deployed");
}

#[test]
fn a_command_names_the_dependents_in_other_scopes_and_the_order_that_it_skips() {
    let world = empty_stacks(&["net, deploy: on-request", "db, dependsOn: net", "app, dependsOn: db"]);
    let pull = world.propose(&[set("net", 1), set("db", 1)]);
    let scope = |job: Job<'_>| scoped(&job, "base").input("stacks", "net\ndb").run();
    scope(world.on_pull(pull)).expect(0);
    let hash = scope(world.merge(pull)).ends(0, "db=blocked, net=held").code("db");
    scope(world.say(pull, "maintainer", &format!("/sluiceway deploy {hash} db"))).ends(0, "db=deployed");
    assert_has(&world.said(pull, "answer"), "deployed this stack without waiting for `net`");
    assert_has(&world.said(pull, "answer"), "other scopes depend on it: `app`");
}

#[test]
fn a_stack_that_a_finished_run_has_superseded_gets_a_command() {
    let world = empty_stacks(&["net, steps: {beforePreview: ['test -z \"$BROKEN\"']}", "app, dependsOn: net"]);
    let first = world.reviewed(&[set("net", 1)]);
    let job = world.merge(first);
    job.clone().env("BROKEN", "1").run().fails_with("net", "step");
    world.merge(world.reviewed(&[set("app", 1)])).env("BROKEN", "1").run().ends(1, "app=blocked, net=failed");
    job.rerun().ends(0, "app=superseded, net=deployed");
    world.confirm(first).run().ends(0, "app=deployed");
}

#[test]
fn no_command_destroys_a_stack_under_a_living_dependent() {
    let entries = |more: &str| [format!("net{more}"), format!("app, dependsOn: net, deploy: on-request{more}")];
    let config_with = |more: &str| file("sluiceway.yaml", config(&entries(more).each_ref().map(String::as_str)).1);
    let world = empty_stacks(&entries("").each_ref().map(String::as_str));
    world.push(&[set("net", 1), set("app", 1)]);
    ["net", "app"].iter().for_each(|dir| world.apply(dir));
    let pull = world.reviewed(&[config_with(", destroy: true")]);
    let hash = world.merge(pull).run().ends(0, "app=held, net=blocked").code("net");

    world.say(pull, "maintainer", "/sluiceway status").run().expect(0);
    assert!(!lines_to_copy(&world.said(pull, "answer")).contains(" net"));
    world.say(pull, "maintainer", &format!("/sluiceway deploy {hash} net")).run().ends(1, "app=held, net=blocked");
    let mut terminal = world.command(env!("CARGO_BIN_EXE_sluiceway").as_ref());
    let ran = terminal
        .args(["deploy", "--stack", "net", "--hash", &hash])
        .current_dir(world.checkout(&world.tip()))
        .output()
        .unwrap();
    assert_has(&(String::from_utf8_lossy(&ran.stdout) + String::from_utf8_lossy(&ran.stderr)), "blocked");
    assert!(!ran.status.success());
    assert_eq!(world.value("net"), 1);
    let too_early = world.reviewed(&[file("sluiceway.yaml", config(&["net, destroy: true"]).1)]);
    assert_has(&world.said(too_early, "review"), "removes `app` before the objects have been destroyed");
    world.confirm(pull).run().ends(0, "app=deployed, net=deployed");
}

#[test]
fn a_dependent_that_a_later_run_leaves_held_is_reported_where_the_change_came_from() {
    let world = chain("net, previewDependents: false, steps: {beforePreview: ['test -z \"$BROKEN\"']}");
    let pull = world.reviewed(&[output("net", 2)]);
    world.merge(pull).env("BROKEN", "1").run().fails_with("net", "step");
    unrelated_merge(&world).ends(0, "mid=held, net=deployed");
    world.confirm(pull).run().ends(0, "app=held, mid=deployed");
}

#[test]
fn status_sees_what_a_terminal_deploy_in_another_scope_has_left_behind() {
    let world = chain("net, deploy: on-request");
    let pull = reviewed_in(&world, &["net"], &[output("net", 2)]);
    assert_has(&world.said(pull, "review"), "`net` is held after the merge");
    assert_has(&world.said(pull, "review"), "only outputs change");
    let job = world.merge(pull);
    scoped(&job, "net").run().ends(0, "net=held");
    scoped(&job, "mid").run().ends(0, "");
    world.apply("net");
    scoped(&world.say(pull, "maintainer", "/sluiceway status"), "mid").run().expect(0);
    assert_has(&world.said(pull, "answer"), "not everything has deployed");
}

#[test]
fn a_command_still_works_after_its_stack_has_got_a_first_dependent() {
    let world = empty_stacks(&["net, deploy: on-request", "app"]);
    let pull = world.reviewed(&[set("net", 1), output("net", 1)]);
    let hash = world.merge(pull).run().ends(0, "net=held").code("net");
    world.merge(world.reviewed(&[config(&["net, deploy: on-request", "app, dependsOn: net"])])).run().expect(0);
    world.say(pull, "maintainer", &format!("/sluiceway deploy {hash} net")).run().expect(0);
    assert_eq!(world.value("net"), 1);
}

#[test]
fn the_run_of_the_merge_itself_finds_the_stack_that_deploys_from_a_terminal_have_left_behind() {
    let world = chain("net, previewDependents: false");
    let merge = world.merge(world.reviewed(&[output("net", 2)]));
    ["net", "mid"].iter().for_each(|dir| world.apply(dir));
    merge.run().ends(0, "app=held, mid=in-sync, net=in-sync");
}

#[test]
fn a_dependency_whose_step_failed_is_not_said_to_be_undeployed() {
    let world = empty_stacks(&["net, steps: {afterDeploy: 'exit 1'}", "app, dependsOn: net"]);
    let ran = world.merge(world.reviewed(&[set("net", 1), set("app", 1)])).run().ends(1, "app=blocked, net=failed");
    assert_has(&ran.summary, "It depends on `net`, whose `afterDeploy` steps are still to run.");
}

#[test]
fn a_held_reader_whose_diff_stays_the_same_is_not_blamed_on_a_new_output() {
    let world = empty_stacks(&["net", "app, dependsOn: net, deploy: on-request"]);
    world.push(&[[output("net", 1)].as_slice(), &reading("app", "net")].concat());
    ["net", "app"].iter().for_each(|dir| world.apply(dir));
    world.merge(world.reviewed(&[super::extra("app", "b")])).run().ends(0, "app=held");
    let pull = world.reviewed(&[file("net/more.tf", "output \"unread\" {\n  value = 1\n}")]);
    assert_eq!(world.merge(pull).run().expect(0).stack("app")["carried"], true);
    assert!(!world.said(pull, "report").contains("`app`"), "{}", world.said(pull, "report"));
}

#[test]
fn a_stack_that_drops_its_held_dependency_waits_for_it_no_longer() {
    let world = empty_stacks(&["net, deploy: on-request", "app, dependsOn: auto"]);
    world.push(&[[output("net", 1)].as_slice(), &reading("app", "net")].concat());
    ["net", "app"].iter().for_each(|dir| world.apply(dir));
    world.merge(world.reviewed(&[output("net", 2), set("net", 2)])).run().ends(0, "app=blocked, net=held");
    world.merge(world.reviewed(&[file("app/in.tf", ""), set("app", 1)])).run().ends(0, "app=in-sync, net=pending");
}

#[test]
fn a_pull_request_whose_held_change_is_reverted_hears_that_it_needs_no_deploy() {
    let world = empty_stacks(&["app, deploy: on-request"]);
    let held = world.reviewed(&[super::extra("app", "a")]);
    world.merge(held).run().ends(0, "app=held");
    world.merge(world.reviewed(&[file("app/a.tf", "")])).run().ends(0, "app=in-sync");
    assert_has(&world.said(held, "report"), "`app` needs no deploy any more");
}

#[test]
fn status_does_not_forget_a_held_change_whose_stack_is_ignored_since() {
    let entries = ["net, deploy: on-request", "app"];
    let world = empty_stacks(&entries);
    let held = world.reviewed(&[set("net", 1)]);
    world.merge(held).run().ends(0, "net=held");
    world.merge(world.reviewed(&[file("sluiceway.yaml", config(&entries).1 + "ignore: net\n")])).run().expect(0);
    world.say(held, "maintainer", "/sluiceway status").run().expect(0);
    assert_has(&world.said(held, "answer"), "not everything has deployed");
    assert_has(&world.said(held, "answer"), "| `net` | not deployed, and now ignored |");

    let removal = [file("sluiceway.yaml", config(&["app"]).1), file("net", crate::support::git::GONE)];
    world.merge(world.reviewed(&removal)).run().expect(0);
    world.say(held, "maintainer", "/sluiceway status").run().expect(0);
    assert_has(&world.said(held, "answer"), "| `net` | not deployed, and no longer a stack |");
}
