//! Another workflow of the repository is pinned to a later release, and writes to the same log.

use serde_json::{Value, json};

use super::{assert_has, empty_stacks, file, set};
use crate::support::{
    github::state::Deployment,
    tools::write,
    world::{World, pause},
};

const OLDER: &str = "This workflow uses an older release";

/// Adds a record to the log of the scope with this task, and gives its id.
fn append(world: &World, task: &str, payload: Value) -> u64 {
    let sha = world.tip();
    let mut state = world.github.state();
    let (id, created_at) = (state.next_id(), state.now());
    let (task, environment) = (task.to_owned(), "sluiceway-marks".to_owned());
    state.deployments.push(Deployment { id, sha, task, environment, payload, created_at, statuses: Vec::new() });
    id
}

fn later_version() -> Value {
    json!({"version": 3, "branch": "main"})
}

/// It stands for an upgrade of the workflow, after which the record can be read.
fn remove(world: &World, id: u64) {
    world.github.state().deployments.retain(|deployment| deployment.id != id);
}

#[test]
fn a_record_that_only_a_later_release_understands_stops_the_run_and_voids_no_review() {
    let later_event =
        json!({"version": 2, "branch": "main", "mark": "finished", "position": 1, "events": [{"escorted": {}}]});
    for payload in [later_version(), later_event] {
        let world = empty_stacks(&["held, deploy: on-request", "app, dependsOn: held", "other"]);
        let pull = world.reviewed(&[set("held", 1), set("app", 1)]);
        world.merge(pull).run().ends(0, "app=blocked, held=held");
        let later = append(&world, "sluiceway-mark", payload);
        let stored = world.marks().len();

        let push = world.merge(world.reviewed(&[set("other", 1)]));
        push.run().ends(1, "").logs(OLDER);
        let command = world.confirm(pull);
        command.run().ends(1, "held=failed").fails_with("held", "older-release");
        assert_has(&world.said(pull, "answer"), OLDER);
        world.say(pull, "maintainer", "/sluiceway status").run().expect(1).logs(OLDER);
        assert_eq!((world.marks().len(), world.deploys().len()), (stored, 0));

        remove(&world, later);
        push.rerun().ends(0, "app=pending, held=pending, other=deployed");
        command.rerun().ends(0, "app=deployed, held=deployed");
        assert_eq!(["held", "app", "other"].map(|id| world.value(id)), [1, 1, 1].map(Value::from));
    }
}

#[test]
fn such_a_record_during_a_preview_keeps_the_tool_from_starting() {
    let world = empty_stacks(&["a"]);
    let job = world.merge(world.reviewed(&[set("a", 1)]));
    let waiting = format!("if [ \"$1\" = show ]; then {}; fi; exec \"$real\" \"$@\"", pause("show"));
    world.wrap("tofu", &waiting);
    let mut running = job.start();
    running.until("show.waits");
    let later = append(&world, "sluiceway-mark", later_version());
    write(&world.path("state/show.go"), "");
    running.finish().ends(1, "a=failed").fails_with("a", "older-release");
    assert!(world.objects("a").is_empty());

    remove(&world, later);
    world.merge(world.propose(&[file("NOTES.md", "")])).run().ends(0, "a=deployed");
}

#[test]
fn such_a_record_in_the_scope_of_a_dependency_stops_the_run_too() {
    let world = empty_stacks(&["net", "app, dependsOn: net"]);
    let job = world.merge(world.propose(&[set("app", 1)])).input("scope", "apps").input("stacks", "app");
    append(&world, "sluiceway-mark:shared", later_version());
    job.run().ends(1, "").logs(OLDER);
}

#[test]
fn a_damaged_record_uses_up_the_reviews_and_stops_nothing() {
    let world = empty_stacks(&["held, deploy: on-request", "app, dependsOn: held"]);
    let pull = world.reviewed(&[set("held", 1), set("app", 1)]);
    world.merge(pull).run().ends(0, "app=blocked, held=held");
    append(&world, "sluiceway-mark", json!({"version": 2, "branch": "main", "packed": "?"}));
    world.confirm(pull).run().ends(1, "app=unreviewed, held=deployed");
}

#[test]
fn fields_of_a_later_release_are_passed_over_and_reach_the_next_snapshot() {
    let world = empty_stacks(&["held, deploy: on-request"]);
    let pull = world.reviewed(&[set("held", 1)]);
    world.merge(pull).run().ends(0, "held=held");
    let mut state = world.github.state();
    let first = &mut state.deployments[0].payload;
    first["snapshot"]["ledger"]["embargoes"] = json!(["holidays"]);
    first["events"][0]["landed"]["owed"]["held"][0]["consents"] = json!(["bob"]);
    drop(state);
    let nothing = json!({"version": 2, "branch": "main", "mark": "started", "position": 0, "events": [], "host": "x"});
    (0..12).for_each(|_| _ = append(&world, "sluiceway-mark", nothing.clone()));

    world.confirm(pull).run().ends(0, "held=deployed");
    let newest = world.marks().into_iter().rfind(|mark| mark["snapshot"].is_object()).unwrap();
    let ledger = &newest["snapshot"]["ledger"];
    assert_eq!(
        json!([ledger["embargoes"], ledger["accounts"]["held"]["owed"][0]["consents"]]),
        json!([["holidays"], ["bob"]])
    );
}
