//! The comment commands that came with the second release. The stories of the dashboard cover `repair`.

use super::SECOND;
use crate::{
    support::tools::write,
    worlds::{assert_has, command_for, empty_stacks, file, offline, pulumi_stack, set},
};

#[test]
fn help_lists_the_commands_and_status_offers_one_for_what_the_release_held() {
    let world = empty_stacks(&["app, deploy: on-request"]);
    let pull = SECOND.reviews(&world, &[set("app", 1)]);
    SECOND.runs(world.merge(pull)).run().ends(0, "app=held");

    world.say(pull, "maintainer", "/sluiceway help").run().expect(0);
    for command in ["deploy", "repair", "unlock", "status"] {
        assert_has(&world.said(pull, "answer"), &format!("/sluiceway {command}"));
    }

    world.say(pull, "maintainer", "/sluiceway status").run().expect(0);
    world.say(pull, "maintainer", &command_for("app", &world.said(pull, "answer"))).run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), 1);
}

#[test]
fn unlock_frees_the_lock_that_it_names() {
    let world = pulumi_stack("");
    let pull = world.propose(&[file("README.md", "")]);
    SECOND.runs(offline(world.merge(pull))).run().ends(0, "");
    let lock = world.path("state/pulumi/.pulumi/locks/organization/site/dev/stale.json");
    write(&lock, r#"{"pid": 1, "username": "ann", "hostname": "runner", "timestamp": "2026-01-01T00:00:00Z"}"#);

    offline(world.say(pull, "maintainer", "/sluiceway unlock stale site:dev")).run().expect(0);
    assert!(!lock.exists());
}
