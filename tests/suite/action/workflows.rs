//! The workflows that `sluiceway workflow` prints and that the manual has, as `act` runs them.

use sluiceway::project::workflow::Workflow;

use super::{assert_has, empty_stacks, file, set};
use crate::{
    docs::{examples, read},
    helpers::open,
    support::{
        act::{Act, FINGERPRINT_KEY},
        github::state::Method,
        job::Job,
        world::{World, config, lines_to_copy},
    },
};

fn generated(world: &World) -> String {
    Workflow::of(&open(&world.checkout(&world.tip())).unwrap()).text("main")
}

fn example_with(part: &str) -> String {
    examples().into_iter().find(|text| text.contains(part)).unwrap()
}

/// The generated workflow with the manual's login in its preview job, for a role that trusts the manual's subjects.
fn with_login(world: &World) -> Act<'_> {
    let example = example_with("configure-aws-credentials");
    let login =
        String::from_iter(example.split("- uses: sluiceway").next().unwrap().lines().map(|it| format!("      {it}\n")));
    let step = "      - uses: sluiceway/action@v1\n";
    let mut act = Act::new(world, &generated(world).replacen(step, &(login + step), 1));
    let manual = read("docs/getting-started.md");
    let rows = manual.lines().filter(|row| row.starts_with("| preview"));
    act.trusted =
        rows.filter_map(|row| Some(row.split("`repo:OWNER/REPO:").nth(1)?.split('`').next()?.to_owned())).collect();
    act
}

fn edit_of(world: &World, pull: u64) -> Job<'_> {
    let mut job = world.on_pull(pull);
    job.payload["action"] = "edited".into();
    job.payload["changes"] = serde_json::json!({"title": {"from": "Another title"}});
    job
}

#[test]
fn a_change_goes_through_the_queue_the_merge_and_a_command() {
    let world = empty_stacks(&["app", "db"]);
    let (name, text) = config(&["app", "db, deploy: on-request"]);
    world.push(&[file(name, text + "checkMergeQueue: true\n")]);
    let (act, pull) = (with_login(&world), world.propose(&[set("app", 1), set("db", 1)]));
    assert_has(&act.run(&world.on_pull(pull)).ran("preview").log, "logged in");
    assert_has(&world.said(pull, "review"), "1 stack changes when this merges");
    assert_has(&act.run(&world.enqueue(pull, Method::Merge)).ran("preview").log, "logged in");

    act.run(&world.merge(pull)).ran("deploy");
    assert_eq!((world.value("app"), world.value("db")), (1.into(), serde_json::Value::Null));
    act.run(&world.say(pull, "maintainer", "Thanks")).ran("");
    act.run(&world.confirm(pull)).ran("deploy");
    assert_eq!(world.value("db"), 1);
}

#[test]
fn an_edit_keeps_a_failed_preview_red_and_a_fork_gets_its_notice() {
    let world = empty_stacks(&["app"]);
    let (act, broken) = (with_login(&world), world.propose(&[set("app", "var.missing")]));
    act.run(&world.on_pull(broken)).ran("preview=failed");
    act.run(&edit_of(&world, broken)).ran("preview=failed");

    let from_fork = world.propose(&[set("app", 1)]);
    world.github.state().pull(from_fork).fork = true;
    assert_has(&act.run(&world.on_pull(from_fork)).ran("preview").log, "comes from a fork");
}

#[test]
fn check_warns_of_a_workflow_that_skips_edits() {
    let world = empty_stacks(&["app"]);
    let skipping =
        generated(&world).replace("== 'pull_request'", "== 'pull_request' && github.event.action != 'edited'");
    world.push(&[file(".github/workflows/infra.yml", skipping)]);
    assert_has(
        &open(&world.checkout(&world.tip())).unwrap().workflow_gaps().concat(),
        "A skipped job counts as passed",
    );
}

#[test]
fn two_scopes_deploy_in_their_order_and_a_schedule_ends_the_soak() {
    let world = empty_stacks(&["dev", "prod"]);
    let (name, text) = config(&["dev, deploy: on-request", "prod, promoteFrom: dev, soak: 1s"]);
    let scopes = "scopes: {dev: {stacks: dev}, prod: {stacks: prod, environment: production}}\n";
    world.push(&[file(name, text + scopes)]);
    let (act, pull) = (Act::new(&world, &generated(&world)), world.propose(&[set("dev", 1), set("prod", 1)]));
    act.run(&world.on_pull(pull)).ran("preview-dev preview-prod");
    act.run(&world.merge(pull)).ran("deploy-dev deploy-prod triage-prod");
    act.run(&world.on("schedule")).ran("deploy-dev triage-prod");
    assert!(world.value("prod").is_null());

    // The command runs in one scope only, so that no other job can see the soak end before the schedule does.
    let report = world.comments(pull, "report:dev").pop().unwrap().body;
    world
        .say(pull, "maintainer", &lines_to_copy(&report))
        .input("scope", "dev")
        .input("fingerprint-key", FINGERPRINT_KEY)
        .run()
        .ends(0, "dev=deployed");
    std::thread::sleep(std::time::Duration::from_secs(1));
    act.run(&world.on("schedule")).ran("deploy-dev deploy-prod triage-prod");
    assert_eq!(world.value("prod"), 1);
}

#[test]
fn the_shards_of_the_manual_write_one_review_that_the_readmes_workflow_deploys() {
    let dirs = Vec::from_iter((0..21).map(|number| format!("s{number:02}")));
    let world = empty_stacks(&Vec::from_iter(dirs.iter().map(String::as_str)));
    let touched = dirs.iter().map(|dir| file(&format!("{dir}/note.txt"), ""));
    let pull = world.propose(&Vec::from_iter(touched.chain([set("s00", 1), set("s20", 1)])));
    Act::new(&world, &example_with("shard-results")).run(&world.on_pull(pull)).ran("check report shard-1 shard-2");
    assert_has(&world.said(pull, "review"), "2 stacks change when this merges");
    Act::new(&world, &example_with("jobs:\n  sluiceway:")).run(&world.merge(pull)).ran("sluiceway");
    assert_eq!([world.value("s00"), world.value("s20")], [1, 1]);
}
