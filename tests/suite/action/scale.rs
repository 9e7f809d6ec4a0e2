//! Large runs within GitHub's limits.

use nix::sys::signal::Signal;

use super::{empty_stacks, extra, file, set};
use crate::support::{
    github::Fault,
    tools::write,
    world::{World, pause, running},
};

/// So many stacks in one directory, each with a state of its own.
fn workspaces(number: usize) -> World {
    let names: Vec<String> = (0..number).map(|n| format!("w{n:02}")).collect();
    let config = format!("stacks: [{{path: app, tool: tofu, each: {names:?}, options: {{workspace: '{{name}}'}}}}]");
    World::new(&[file("app/main.tf", crate::support::world::module("app", "")), file("sluiceway.yaml", config)])
}

#[test]
fn a_large_merge_shares_marks_and_deployments() {
    let world = workspaces(60);
    let ran = world.merge(world.reviewed(&[extra("app", "x")])).run().expect(0);
    assert_eq!(ran.outputs["stacks"].matches("deployed").count(), 60);
    assert_eq!(world.marks().len(), 5);
    assert_eq!(world.deploys().len(), 41);
    assert!(world.deploys().iter().all(|deploy| deploy[2] == "success") && ran.requests.len() < 150);
}

#[test]
fn after_a_crash_in_a_wave_no_stack_is_lost() {
    let world = workspaces(41);
    let slow = running("slow", &pause("slow"), "count = terraform.workspace == \"w30\" ? 1 : 0");
    let merge = world.merge(world.reviewed(&[extra("app", "x"), file("app/slow.tf", slow)])).input("concurrency", "1");
    let mut crashing = merge.start();
    crashing.until("slow.waits");
    crashing.signal(Signal::SIGKILL);
    write(&world.path("state/slow.go"), "");
    crashing.finish();
    let again = merge.input("concurrency", "2").rerun();
    // The stack whose tool outlived the run may still hold its lock.
    let states: Vec<_> = (0..41).filter(|n| *n != 30).map(|n| &again.stack(&format!("app:w{n:02}"))["state"]).collect();
    assert!(states.iter().all(|state| *state == "in-sync" || *state == "deployed"), "{states:?}");
    assert!(states[..25].iter().all(|state| *state == "in-sync"), "{states:?}");
}

#[test]
fn when_github_goes_down_the_run_ends_after_one_round_of_retries_and_loses_nothing() {
    let dirs = ["a", "b", "c", "d", "e", "f"];
    let world = empty_stacks(&dirs);
    let merge = world.merge(world.reviewed(&dirs.map(|dir| set(dir, 1)))).input("concurrency", "1");
    world.github.trap("POST /deployments", 1, usize::MAX, Fault::Refuse(503, &[]));
    let ran = merge.run().expect(1).fails_with("f", "github");
    assert_eq!(ran.requests.iter().filter(|request| request.status == 503).count(), 6);
    world.github.state().traps.clear();
    assert_eq!(merge.rerun().expect(0).outputs["stacks"].matches("deployed").count(), 6);
}

#[test]
fn a_check_sizes_the_shards_by_what_the_pull_request_claims() {
    let world = workspaces(45);
    let shards = |changed| {
        world.on_pull(world.propose(&[changed])).input("mode", "check").run().expect(0).outputs["shards"].clone()
    };
    assert_eq!(shards(file("README.md", "")), r#"["1/1"]"#);
    assert_eq!(shards(extra("app", "x")), r#"["1/3","2/3","3/3"]"#);
}
