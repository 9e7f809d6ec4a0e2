//! Cancelled jobs, time limits, held locks and stale plans.

use std::fs;

use nix::sys::signal::Signal;

use super::{empty_stacks, extra, file, set};
use crate::support::{
    tools::write,
    world::{pause, running},
};

#[test]
fn a_cancelled_deploy_gets_one_sigint_keeps_its_state_and_frees_its_lock() {
    let world = empty_stacks(&["app", "next"]);
    let slow = running("slow", &pause("slow"), "depends_on = [terraform_data.a]");
    let job = world
        .merge(world.reviewed(&[set("app", 1), file("app/slow.tf", slow), set("next", 1)]))
        .input("concurrency", "1");
    let mut running = job.start();
    running.until("slow.waits");
    // As the runner does, but with no time between.
    [Signal::SIGINT, Signal::SIGTERM, Signal::SIGINT].into_iter().for_each(|signal| running.signal(signal));
    let ran =
        running.finish().fails_with("app", "cancelled").fails_with("next", "cancelled").logs("Interrupt received");
    assert!(!ran.log.contains("Two interrupts"));
    assert!(world.value("app") == 1 && world.objects("next").is_empty());
    assert!(!world.path("state/.app.tfstate.lock.info").exists());
    assert_eq!(world.deploys(), [["app", "sluiceway", "failure"]]);

    world.merge(world.propose(&[file("README.md", "")])).run().ends(1, "app=moved, next=deployed");
}

#[test]
fn the_output_of_a_tool_that_outlives_its_interrupted_wrapper_is_read_to_the_end() {
    let world = empty_stacks(&["app"]);
    let job = world.merge(world.reviewed(&[set("app", 1)]));
    let tool = "trap '' INT; touch @STATE@/apply.waits; sleep 3; echo still here && touch @STATE@/ended";
    world.wrap("tofu", &format!("if [ \"$1\" = apply ]; then sh -c \"{tool}\" & wait; fi; exec \"$real\" \"$@\""));
    let mut running = job.start();
    running.until("apply.waits");
    running.signal(Signal::SIGTERM);
    running.finish().fails_with("app", "cancelled").logs("still here");
    assert!(world.path("state/ended").exists());
}

#[test]
fn a_preview_past_its_limit_gets_a_sigint_then_a_sigkill_and_stops_no_other() {
    let world = empty_stacks(&["deaf, previewTimeout: 0.1", "good"]);
    let deaf = "trap 'echo INT >>@STATE@/signals' INT; echo $$ >@STATE@/pid; while true; do sleep 0.1; done";
    world.wrap("tofu", &format!("case $1$PWD in plan*deaf) {deaf};; esac; exec \"$real\" \"$@\""));
    let pull = world.propose(&[set("deaf", 1), set("good", 1)]);
    world.on_pull(pull).run().ends(1, "deaf=failed, good=pending").fails_with("deaf", "timeout");
    assert_eq!(fs::read_to_string(world.path("state/signals")).unwrap(), "INT\n");
    let pid = fs::read_to_string(world.path("state/pid")).unwrap().trim().parse().unwrap();
    assert!(nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid), None).is_err());
}

#[test]
fn a_daemon_that_a_tool_leaves_behind_does_not_hang_the_job() {
    let world = empty_stacks(&["app"]);
    world.wrap("tofu", &format!("if [ \"$1\" = init ]; then ({}) & fi; exec \"$real\" \"$@\"", pause("daemon")));
    world.on_pull(world.propose(&[set("app", 1)])).run().ends(0, "app=pending");
    write(&world.path("state/daemon.go"), "");
}

#[test]
fn a_held_lock_stops_a_deploy_with_its_own_reason_but_no_preview() {
    let world = empty_stacks(&["app"]);
    let mut holder = world.merge(world.reviewed(&[file("app/slow.tf", running("slow", &pause("slow"), ""))])).start();
    holder.until("slow.waits");
    let pull = world.reviewed(&[set("app", 1)]);
    world.merge(pull).input("lock-timeout", "0").run().fails_with("app", "locked");
    write(&world.path("state/slow.go"), "");
    holder.finish().ends(0, "app=deployed");
    assert!(world.value("app").is_null());
}

#[test]
fn a_plan_that_went_stale_is_not_applied_or_made_again() {
    let world = empty_stacks(&["app"]);
    world.merge(world.reviewed(&[extra("app", "first")])).run().expect(0);
    let job = world.merge(world.reviewed(&[set("app", 1)]));
    // Another person changes the state between our plan and our apply.
    world.wrap("tofu", "echo $1 >>@STATE@/calls; if [ \"$1\" = apply ]; then \"$real\" taint terraform_data.first >&2; fi; exec \"$real\" \"$@\"");
    job.run().fails_with("app", "stale-plan");
    assert_eq!(fs::read_to_string(world.path("state/calls")).unwrap(), "version\ninit\nplan\nshow\napply\n");
    assert!(world.value("app").is_null());
}

#[test]
fn an_apply_that_crashed_or_failed_is_not_deployed_although_a_wrapper_exits_with_0() {
    let crash = "kill -KILL $PPID";
    for (program, tool) in [("tofu", "opentofu"), ("terraform", "terraform")] {
        for command in [crash, "false"] {
            let world = empty_stacks(&["app"]);
            world.link("terraform", &crate::support::tools::installed("terraform-1.14/bin/terraform"));
            world.push(&[file("sluiceway.yaml", format!("stacks: [{{path: app, tool: {tool}}}]"))]);
            let job = world.merge(world.reviewed(&[file("app/x.tf", running("x", command, ""))]));
            world.wrap(program, "\"$real\" \"$@\"; status=$?; [ \"$1\" = apply ] || exit $status");
            job.run().fails_with("app", "tool-error").logs("did not say that the apply is complete");
            assert_eq!(world.deploys(), [["app", "sluiceway", "failure"]]);
        }
    }
}
