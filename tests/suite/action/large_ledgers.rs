//! Ledgers that are too large for one deployment, or that share the repository with a busy second deploy branch.

use std::collections::BTreeSet;

use serde_json::json;
use sluiceway::core::diff::hash;

use super::{empty_stacks, file, set};
use crate::support::{
    github::{
        Fault,
        state::{Deployment, Issue},
    },
    world::{World, config, module},
};

/// `app` deploys with the real tool. The 1,200 other stacks fail at once, before any tool starts, and so stay in the ledger.
fn crowded() -> World {
    let names: Vec<String> = (0..1200).map(|n| format!("n{}", hash::of_text(&n.to_string()))).collect();
    let many = format!("{{path: many, tool: tofu, each: {names:?}, env: {{A: '${{UNSET}}'}}}}");
    let config = format!("stacks: [{{path: app, tool: tofu}}, {many}]");
    let mut world =
        World::new(&[set("app", 0), file("many/main.tf", module("many", "")), file("sluiceway.yaml", config)]);
    world.checked = false;
    world
}

fn parts(world: &World) -> Vec<String> {
    let state = world.github.state();
    let parts = state.deployments.iter().filter(|deployment| deployment.task == "sluiceway-part");
    parts.map(|part| part.payload["key"].to_string()).collect()
}

#[test]
fn a_long_record_is_split_and_a_crash_between_its_parts_loses_nothing() {
    let world = crowded();
    let reviewed = world.reviewed(&[set("app", 1)]);
    world.merge(reviewed);
    let push = world.push(&[file("many/more.tf", "")]);

    world.github.trap("sluiceway-part", 1, 1, Fault::Refuse(403, &[]));
    push.run().ends(1, "");
    assert_eq!((parts(&world).len(), world.marks().len()), (1, 0));

    assert_eq!(push.rerun().expect(1).stack("app")["state"], "deployed");
    assert!(BTreeSet::from_iter(parts(&world)).len() >= 3 && world.value("app") == 1);

    let later = world.merge(world.reviewed(&[set("app", 2)])).run().expect(0);
    let carried = later.result["stacks"].as_array().unwrap().iter().filter(|stack| stack["carried"] == true);
    assert_eq!((carried.count(), world.value("app")), (1200, 2.into()));
}

#[test]
fn a_second_deploy_branch_with_3000_records_does_not_hide_the_ledger_of_the_first() {
    let mut world = empty_stacks(&["held, deploy: on-request", "app, dependsOn: held"]);
    world.checked = false;
    let pull = world.reviewed(&[set("held", 1), set("app", 1)]);
    world.merge(pull).run().ends(0, "app=blocked, held=held");

    let (before, after) = (world.tip(), world.commit(Some(&world.tip()), &[file("README.md", "")]));
    world.github.state().git.set_branch("staging", &after);
    let event =
        json!({"ref": "refs/heads/staging", "before": before, "after": after, "forced": false, "deleted": false});
    let on_staging = world.job("push", &after, event).input("deploy-branch", "staging");
    on_staging.run().ends(0, "");
    let mut state = world.github.state();
    let last = state.deployments.last().unwrap().clone();
    for _ in 0..3000 {
        let again = Deployment { id: state.next_id(), ..last.clone() };
        state.deployments.push(again);
    }
    drop(state);

    let ran = world.confirm(pull).run().ends(0, "app=deployed, held=deployed");
    let pages = ran.requests.iter().filter(|request| request.method == "GET" && request.path.ends_with("/deployments"));
    assert!(pages.count() <= 10);
    world.merge(world.propose(&[file("NOTES.md", "")])).run().ends(0, "");
}

#[test]
fn an_old_ledger_and_many_issues_of_the_bot_cost_a_merge_little() {
    let (name, text) = config(&["app"]);
    let mut world = World::new(&[set("app", 0), file(name, text + "dashboard: {issue: true}")]);
    world.checked = false;
    world.merge(world.reviewed(&[set("app", 1)])).run().expect(0);
    let mut state = world.github.state();
    let dashboard = state.issues.values().next().unwrap().clone();
    for _ in 0..1000 {
        let (number, updated) = (state.next_number(), state.next_id());
        state.issues.insert(number, Issue { number, updated, body: String::new(), ..dashboard.clone() });
    }
    let last = state.deployments.last().unwrap().clone();
    for _ in 0..300 {
        let again = Deployment { id: state.next_id(), ..last.clone() };
        state.deployments.push(again);
    }
    drop(state);
    world.merge(world.reviewed(&[set("app", 2)])).run().ends(0, "app=deployed");

    let ran = world.merge(world.reviewed(&[set("app", 3)])).run().ends(0, "app=deployed");
    let listed = ran.requests.iter().filter(|request| request.path.ends_with("/deployments"));
    assert!(listed.filter_map(|request| request.answer.as_array()).all(|page| page.len() <= 25));
    assert!(ran.requests.len() <= 24, "{} requests", ran.requests.len());
    assert_eq!(world.github.state().issues.len(), 1001);
}
