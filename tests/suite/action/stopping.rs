//! Cancelled jobs, time limits, held locks and stale plans.

use std::{fs, process::Command};

use nix::sys::signal::Signal;

use super::{empty_stacks, extra, file, set};
use crate::support::{
    tools::{on_path, write},
    world::{pause, running},
};

#[test]
fn a_cancelled_deploy_gets_one_sigint_keeps_its_state_and_frees_its_lock() {
    let world = empty_stacks(&["app", "next"]);
    // If the signal ended the provisioner too, the tool could finish before it has noticed its own signal.
    let slow = running("slow", &format!("trap '' INT; {}", pause("slow")), "depends_on = [terraform_data.a]");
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
    // The real tool cannot be made slow to stop, so a shell under a name like its own stands in.
    assert!(Command::new("cp").arg(on_path("sh")).arg(world.path("state/tofu-bin")).status().unwrap().success());
    let tool = "trap '' INT; touch @STATE@/apply.waits; sleep 3; echo still here >&2 && touch @STATE@/ended";
    let wrapper = format!("@STATE@/tofu-bin -c \"{tool}\" & wait");
    world.wrap("tofu", &format!("if [ \"$1\" = apply ]; then {wrapper}; fi; exec \"$real\" \"$@\""));
    let mut running = job.start();
    running.until("apply.waits");
    running.signal(Signal::SIGTERM);
    running.finish().fails_with("app", "cancelled").logs("still here");
    assert!(world.path("state/ended").exists());
}

#[test]
fn a_wrappers_background_child_does_not_keep_a_cancelled_job_alive() {
    let world = empty_stacks(&["app"]);
    let job = world.merge(world.reviewed(&[file("app/slow.tf", running("slow", &pause("slow"), ""))]));
    let daemon = format!("({}; touch @STATE@/daemon.ended) &", pause("daemon"));
    world.wrap("tofu", &format!("if [ \"$1\" = apply ]; then {daemon} fi; exec \"$real\" \"$@\""));
    let mut running = job.start();
    running.until("slow.waits");
    running.signal(Signal::SIGINT);
    running.finish().fails_with("app", "cancelled");
    assert!(!world.path("state/daemon.ended").exists());
    ["daemon", "slow"].iter().for_each(|name| write(&world.path(&format!("state/{name}.go")), ""));
}

#[test]
fn the_next_run_removes_the_plan_of_one_that_was_killed_but_not_of_one_that_runs() {
    let world = empty_stacks(&["app"]);
    let (pull, temp) = (world.propose(&[set("app", 1)]), world.path("state/tmp"));
    fs::create_dir(&temp).unwrap();
    world.wrap("tofu", &format!("if [ \"$1$SLOW\" = show1 ]; then {}; fi; exec \"$real\" \"$@\"", pause("show")));
    let job = world.on_pull(pull).env("TMPDIR", temp.to_str().unwrap());
    let left = || fs::read_dir(&temp).unwrap().flatten().filter(|entry| entry.path().is_dir()).count();
    let mut doomed = job.clone().env("SLOW", "1").start();
    doomed.until("show.waits");
    job.run().expect(0);
    assert_eq!(left(), 1);
    doomed.signal(Signal::SIGKILL);
    doomed.finish();
    job.run().expect(0);
    assert_eq!(left(), 0);
    write(&world.path("state/show.go"), "");
}

#[test]
fn a_tool_that_a_signal_killed_is_reported_so_and_never_waits() {
    for ending in ["kill -KILL $$", "sh -c 'kill -KILL $$'; exit"] {
        let world = empty_stacks(&["net", "app, dependsOn: net"]);
        world.wrap("tofu", &format!("case $1$PWD in plan*app) {ending};; esac; exec \"$real\" \"$@\""));
        let ran = world.on_pull(world.propose(&[set("net", 1), set("app", 1)])).run();
        ran.ends(1, "app=failed, net=pending").fails_with("app", "killed").logs("ran out of memory");
    }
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
