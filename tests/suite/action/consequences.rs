//! Nothing is settled without its consequences: for the steps, the reviews and the stacks that depend on it.

use nix::sys::signal::Signal;

use super::{assert_has, empty_stacks, file, set, unrelated_merge};
use crate::support::{
    github::Fault,
    tools::{installed, write},
    world::{config, pause, running},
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
fn a_change_that_merges_while_its_unit_is_excluded_deploys_by_its_review_afterwards() {
    let world = empty_stacks(&["app"]);
    world.link("terragrunt", &installed("terragrunt/bin/terragrunt"));
    let unit = "exclude {\n  if = get_env(\"FROZEN\", \"\") != \"\"\n  no_run = true\n  actions = [\"all\"]\n}\n";
    let (name, text) = config(&["app, options: {wrapper: terragrunt}"]);
    let pull = world.reviewed(&[file(name, text), file("app/terragrunt.hcl", unit), set("app", 1)]);
    world.merge(pull).env("FROZEN", "1").run().ends(0, "app=skipped");
    world.say(pull, "maintainer", "/sluiceway status").env("FROZEN", "1").run().expect(0);
    assert_has(&world.said(pull, "answer"), "`app` is skipped");
    unrelated_merge(&world).ends(0, "app=deployed");
}
