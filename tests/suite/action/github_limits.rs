//! What GitHub refuses, and what it shows of a deploy.

use super::{assert_has, empty_stacks, file, set};
use crate::support::{
    tools::write,
    world::{pause, running},
};

#[test]
fn a_request_that_github_calls_invalid_is_reported_with_its_errors() {
    let world = empty_stacks(&["a"]);
    let merge = world.merge(world.reviewed(&[set("a", 1)]));
    world.github.state().longest_payload = 100;
    merge.run().expect(1).logs("422 (Validation Failed: payload is too long (maximum is 100 characters))");
}

#[test]
fn a_batch_that_is_too_large_for_github_is_made_smaller_down_to_one() {
    for largest_batch in [2, 0] {
        let mut world = empty_stacks(&["a"]);
        world.checked = false;
        let before = world.tip();
        world.merge(world.reviewed(&[set("a", 1)]));
        (0..6).for_each(|n| drop(world.merge(world.propose(&[file(&format!("{n}.md"), "")]))));
        world.github.state().largest_batch = largest_batch;
        let ran = world.on_push(&before, &world.tip()).run().ends(0, "a=deployed");
        assert!(ran.requests.iter().any(|request| request.answer["errors"].is_array()));
    }
}

#[test]
fn a_deployment_is_in_progress_while_the_tool_applies() {
    let world = empty_stacks(&["a"]);
    let mut job = world.merge(world.reviewed(&[file("a/slow.tf", running("slow", &pause("slow"), ""))])).start();
    job.until("slow.waits");
    let during = world.deploys();
    write(&world.path("state/slow.go"), "");
    job.finish().ends(0, "a=deployed");
    assert_eq!([&during[0][2], &world.deploys()[0][2]], ["in_progress", "success"]);
}

#[test]
fn eleven_unlock_commands_get_a_true_answer() {
    let world = empty_stacks(&["a"]);
    let pull = world.propose(&[set("a", 1)]);
    world.merge(pull);
    let commands: String = (0..11).map(|n| format!("/sluiceway unlock {n} a\n")).collect();
    world.say(pull, "maintainer", &commands).run().expect(1);
    assert_has(&world.said(pull, "answer"), "has 11 commands, and none was carried out. Post at most 10");
}
