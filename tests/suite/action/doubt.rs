//! After an apply that failed or never reported, the state may hold what the cloud refused.

use nix::sys::signal::Signal;

use super::{assert_has, empty_stacks, file, set};
use crate::support::{
    refusing_cloud::{REFUSED, keeping, kept, with_a_refusing_cloud},
    tools::write,
    world::{World, lines_to_copy, pause},
};

/// The first deploy keeps the text that the cloud later falls back to.
fn refusing_after_a_first_deploy(ending: &str) -> World {
    let world = with_a_refusing_cloud(empty_stacks(&["net", "app, dependsOn: net"]), ending);
    world.merge(world.reviewed(&[keeping("net", REFUSED)])).run().ends(0, "app=in-sync, net=deployed");
    world
}

#[test]
fn a_failed_apply_that_saved_its_value_stays_red_until_it_is_repaired() {
    let world = refusing_after_a_first_deploy("exit 1");
    let pull = world.reviewed(&[keeping("net", "CANARY-new"), set("app", 1)]);
    let job = world.merge(pull);
    job.clone().env("REFUSE", "1").run().ends(1, "app=blocked, net=failed");
    let line = lines_to_copy(&world.said(pull, "report"));
    assert!(line.starts_with("/sluiceway repair "), "{line}");

    job.rerun().ends(1, "app=blocked, net=failed").fails_with("net", "in-doubt");
    assert_eq!(lines_to_copy(&world.said(pull, "report")), line);
    assert_eq!(kept(&world), REFUSED);

    world.say(pull, "maintainer", &line).run().ends(0, "app=deployed, net=deployed");
    assert_eq!(kept(&world), "CANARY-new");
    world.merge(world.propose(&[file("README.md", "")])).run().ends(0, "");
}

#[test]
fn after_an_apply_that_never_reported_the_next_run_offers_the_repair_and_a_dispatch_takes_it() {
    let world = refusing_after_a_first_deploy(&format!("{}; exit 1", pause("apply")));
    let mut crashing = world.merge(world.reviewed(&[keeping("net", "CANARY-new")])).env("REFUSE", "1").start();
    crashing.until("apply.waits");
    crashing.signal(Signal::SIGKILL);
    write(&world.path("state/apply.go"), "");
    assert_eq!(crashing.finish().status, None);

    let ran = world.merge(world.propose(&[file("README.md", "")])).run().fails_with("net", "in-doubt");
    assert_has(&ran.summary, &format!("/sluiceway repair {} net", ran.code("net")));
    world.on("workflow_dispatch").input("stack", "net").input("hash", &ran.code("net")).run().expect(0);
    assert_eq!(kept(&world), "CANARY-new");
}

#[test]
fn a_refused_repair_is_answered_with_a_repair_line() {
    let world = refusing_after_a_first_deploy("exit 1");
    let pull = world.reviewed(&[keeping("net", "CANARY-new")]);
    world.merge(pull).env("REFUSE", "1").run().expect(1);
    world.say(pull, "maintainer", "/sluiceway repair 0123456789abcdef net").run().expect(1);
    let line = lines_to_copy(&world.said(pull, "answer"));
    assert!(line.starts_with("/sluiceway repair "), "{line}");
    world.say(pull, "maintainer", &line).run().expect(0);
    assert_eq!(kept(&world), "CANARY-new");
}

#[test]
fn status_offers_the_repair_if_only_the_state_differs_from_the_code() {
    let world = refusing_after_a_first_deploy("exit 1");
    world.merge(world.reviewed(&[keeping("net", "CANARY-new")])).env("REFUSE", "1").run().expect(1);
    let revert = world.reviewed(&[keeping("net", REFUSED)]);
    world.merge(revert);
    world.say(revert, "maintainer", "/sluiceway status").run().expect(0);
    let line = lines_to_copy(&world.said(revert, "answer"));
    assert!(line.starts_with("/sluiceway repair "), "{line}");
    world.say(revert, "maintainer", &line).run().ends(0, "app=in-sync, net=deployed");
}

#[test]
fn the_consents_of_two_repair_commands_add_up() {
    let world = with_a_refusing_cloud(empty_stacks(&["net, requireApproval: true"]), "exit 1");
    let approved = |text: &str| {
        let pull = world.reviewed(&[keeping("net", text)]);
        world.github.state().review(pull, "maintainer", "APPROVED");
        pull
    };
    world.merge(approved(REFUSED)).run().ends(0, "net=deployed");
    let pull = approved("CANARY-new");
    world.merge(pull).env("REFUSE", "1").run().expect(1);
    let line = format!("/sluiceway repair {} net", world.push(&[set("net", 1)]).run().code("net"));
    world.say(pull, "maintainer", &line).run().fails_with("net", "refused");
    world.say(pull, "author", &line).run().ends(0, "net=deployed");
    assert_eq!(kept(&world), "CANARY-new");
}
