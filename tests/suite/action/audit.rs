//! `sluiceway history` and `sluiceway status` tell from GitHub alone what has deployed, and who was behind it.

use serde_json::{Value, json};

use super::{approvers::with_team, assert_has, file, set, unrelated_merge};
use crate::support::{
    github::{REPOSITORY, TOKEN},
    tools::sluiceway,
    world::{World, running},
};

fn ask(world: &World, args: &[&str]) -> String {
    let checkout = world.checkout(&world.tip());
    let remote = ["remote", "add", "origin", &format!("git@github.example:{REPOSITORY}.git")];
    assert!(world.command(&world.path("bin/git")).args(remote).current_dir(&checkout).status().unwrap().success());
    let env = [("GH_TOKEN", TOKEN.to_owned()), ("GITHUB_API_URL", format!("{}/api/v3", world.github.url()))];
    let output = world.command(&sluiceway()).args(args).envs(env).current_dir(checkout).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn deploys(world: &World, filter: &[&str]) -> Vec<Value> {
    let history: Value =
        serde_json::from_str(&ask(world, &[&["history", "--format", "json"], filter].concat())).unwrap();
    history["deploys"].as_array().unwrap().clone()
}

#[test]
fn the_history_has_every_deploy_with_its_people_also_behind_a_snapshot() {
    let world = with_team(&["app, breakGlass: [lead]", "db, deploy: on-request"]);
    let first = world.reviewed(&[set("app", 1), set("db", 1)]);
    world.github.state().review(first, "lead", "APPROVED");
    let merge = world.merge(first);
    merge.run().ends(0, "app=deployed, db=held");
    world.confirm(first).run().ends(0, "db=deployed");
    (0..7).for_each(|_| drop(unrelated_merge(&world).expect(0)));
    let hash = world.push(&[file("app/bad.tf", running("bad", "exit 1", ""))]).run().code("app");
    world.say(first, "lead", &format!("/sluiceway override {hash} app\n=HYPERLINK(\"x\")")).run().ends(1, "app=failed");

    let all = deploys(&world, &[]);
    let facts = ["stackId", "outcome", "pullRequests", "authors", "approvers", "confirmedBy"];
    assert_eq!(
        Vec::from_iter(all.iter().map(|deploy| Value::from_iter(facts.map(|key| deploy[key].clone())))),
        [
            json!(["app", "failed", [], ["maintainer"], [], ["lead"]]),
            json!(["db", "deployed", [first], ["author"], ["lead"], ["maintainer"]]),
            json!(["app", "deployed", [first], ["author"], ["lead"], []]),
        ]
    );
    assert_eq!([&all[2]["commit"], &all[2]["counts"]["create"]], [&json!(merge.commit), &json!(1)]);
    assert_eq!(deploys(&world, &["--stack", "db"]).len(), 1);
    assert_eq!(deploys(&world, &["--since", "2999-01-01"]).len(), 0);
    assert_has(&ask(&world, &["history"]), "override: by lead, because: =HYPERLINK");
    assert_has(&ask(&world, &["history", "--format", "csv"]), ",lead,\"'=HYPERLINK(\"\"x\"\")\",");
}

#[test]
fn the_status_knows_what_is_held_frozen_or_not_yet_run() {
    let world = with_team(&["app", "db, deploy: on-request", "net"]);
    let pull = world.reviewed(&[set("app", 1), set("db", 1)]);
    world.merge(pull).run().expect(0);
    world.say(pull, "lead", "/sluiceway freeze app").run().expect(0);
    drop(world.merge(world.propose(&[set("net", 1)])));
    let status = ask(&world, &["status"]);
    for part in ["app: up-to-date", "It is frozen by `lead`", "db: held", "Not deployed: #1", "net: awaits-run"] {
        assert_has(&status, part);
    }
}
