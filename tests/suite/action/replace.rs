//! `/sluiceway replace` shows a diff, and its command deploys that diff once.

use super::{assert_has, empty_stacks, file, pulumi, set};
use crate::support::world::{World, lines_to_copy};

fn id_of(world: &World) -> String {
    let state: serde_json::Value =
        serde_json::from_slice(&std::fs::read(world.path("state/app.tfstate")).unwrap()).unwrap();
    state["resources"][0]["instances"][0]["attributes"]["id"].to_string()
}

#[test]
fn the_command_replaces_the_object_once_and_needs_a_second_person() {
    let world = empty_stacks(&["app, requireApproval: true"]);
    let pull = world.reviewed(&[set("app", "\"CANARY-1\"")]);
    world.github.state().review(pull, "maintainer", "APPROVED");
    world.merge(pull).run().ends(0, "app=deployed");
    let first = id_of(&world);

    world.say(pull, "author", "/sluiceway replace terraform_data.typo in app").run().expect(1);
    assert_has(&world.said(pull, "answer"), "replaces no object at this address");
    world.say(pull, "author", "/sluiceway replace `terraform_data.a` in app").run().expect(0);
    assert_has(&world.said(pull, "answer"), "with write access other than `author` posts");
    let command = lines_to_copy(&world.said(pull, "answer"));
    world.say(pull, "author", &command).run().fails_with("app", "refused");
    assert_eq!(id_of(&world), first);

    let job = world.say(pull, "maintainer", &command);
    job.run().ends(0, "app=deployed");
    let second = id_of(&world);
    assert_ne!(second, first);
    job.rerun().ends(0, "app=in-sync");
    world.say(pull, "maintainer", &command).run().ends(0, "app=in-sync");
    assert_eq!(id_of(&world), second);
}

#[test]
fn a_freeze_stops_a_replace_and_a_thaw_does_not_start_it() {
    let world = empty_stacks(&["app"]);
    let pull = world.reviewed(&[set("app", 1)]);
    world.merge(pull).run().expect(0);
    let first = id_of(&world);
    world.say(pull, "maintainer", "/sluiceway replace 'terraform_data.a' in app").run().expect(0);
    let command = lines_to_copy(&world.said(pull, "answer"));
    world.say(pull, "maintainer", "/sluiceway freeze app").run().expect(0);
    world.say(pull, "maintainer", &command).run().ends(0, "app=held");
    world.say(pull, "maintainer", "/sluiceway thaw app").run().ends(0, "");
    assert_eq!(id_of(&world), first);
    world.say(pull, "maintainer", &command).run().ends(0, "app=deployed");
}

#[test]
fn a_pulumi_resource_is_replaced_by_its_name() {
    let world = pulumi::world("thing('a', size=1)\nthing('b', size=2)");
    let pull = world.propose(&[file("README.md", "")]);
    pulumi::offline(world.merge(pull)).run().expect(0);
    pulumi::offline(world.say(pull, "maintainer", "/sluiceway replace a in p:dev")).run().expect(0);
    let command = world.say(pull, "maintainer", &lines_to_copy(&world.said(pull, "answer")));
    let ran = pulumi::offline(command).run().ends(0, "p:dev=deployed").logs("replaced");
    assert_eq!(ran.stack("p:dev")["counts"]["replace"], 1);
}

#[test]
fn the_answer_names_the_held_pull_requests_whose_changes_the_diff_has_too() {
    let world = empty_stacks(&["app, deploy: on-request"]);
    let first = world.reviewed(&[set("app", 1)]);
    world.merge(first).run().ends(0, "app=held");
    world.confirm(first).run().ends(0, "app=deployed");
    world.merge(world.reviewed(&[super::extra("app", "b")])).run().ends(0, "app=held");
    world.say(first, "maintainer", "/sluiceway replace terraform_data.a in app").run().expect(0);
    assert_has(&world.said(first, "answer"), "Its diff may have the changes of #2");
}
