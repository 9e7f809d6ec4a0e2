//! The real `pulumi` on a `file://` backend, with a provider whose cloud is a directory.

use std::fs;

use serde_json::Value;

use super::{assert_has, file, set};
use crate::support::{
    job::Job,
    tools::{files_below, write},
    world::{World, config},
};

pub fn program(body: &str) -> (String, String) {
    let head = "import os\nimport pulumi\n\ndef thing(name, retain=None, **inputs):\n    \
        pulumi.CustomResource('lab:index:Thing', name, inputs, pulumi.ResourceOptions(retain_on_delete=retain))\n\n";
    file("p/__main__.py", format!("{head}{body}\n"))
}

/// The stack `p:dev`, with this program deployed. It has no config and no `tofu`.
pub fn world(body: &str) -> World {
    let world = World::new(&[file("p/Pulumi.yaml", "name: p\nruntime: python\n"), program(body)]).with_pulumi();
    world.unlink("tofu");
    let stack_file = world.by_hand("p", &[&["pulumi", "stack", "init", "dev"], &["cat", "Pulumi.dev.yaml"]]);
    world.push(&[file("p/Pulumi.dev.yaml", &stack_file[stack_file.find("encryptionsalt").unwrap()..])]);
    world.by_hand("p", &[&["pulumi", "up", "--yes", "--skip-preview", "--stack", "dev"]]);
    world
}

/// The sizes of the objects that really exist.
pub fn cloud(world: &World) -> Vec<u64> {
    let objects = files_below(&world.path("state/cloud"))
        .into_iter()
        .map(|(_, text)| serde_json::from_str::<Value>(&text).unwrap());
    let mut sizes: Vec<u64> = objects.map(|object| object["size"].as_f64().unwrap() as u64).collect();
    sizes.sort_unstable();
    sizes
}

/// The SDK is installed already, and the tests have no network.
pub fn offline(job: Job<'_>) -> Job<'_> {
    job.input("pulumi-install", "false")
}

#[test]
fn a_reviewed_change_deploys_and_a_moved_one_is_refused() {
    let world = world("thing('a', size=1)");
    let pull = world.propose(&[program(
        "thing('a', size=int(os.environ['SIZE']), token=pulumi.Output.secret('CANARY-1'), text='CANARY-2')",
    )]);
    let hostile = offline(world.on_pull(pull)).env("PULUMI_ENABLE_STREAMING_JSON_PREVIEW", "true").env("SIZE", "2");
    assert_eq!(
        hostile.run().ends(0, "p:dev=pending").stack("p:dev")["changes"][0]["changedKeys"],
        serde_json::json!(["size", "text", "token"])
    );

    let job = offline(world.merge(pull));
    job.clone().env("SIZE", "200").run().ends(1, "p:dev=moved");
    assert_eq!(cloud(&world), [1]);
    assert!(!job.env("SIZE", "2").rerun().ends(0, "p:dev=deployed").log.contains("CANARY-"));
    assert_eq!(cloud(&world), [2]);
}

#[test]
fn retain_on_delete_is_a_forget_with_no_destroy_warning() {
    let world = world("thing('a', retain=True, size=1)");
    let pull = world.propose(&[program("")]);
    assert_eq!(offline(world.on_pull(pull)).run().ends(0, "p:dev=pending").outputs["has-destroys"], "false");
    assert_has(&world.said(pull, "review"), "# forget  lab:index:Thing  a  (the object stays)");
    assert!(!world.said(pull, "review").contains("CAUTION"));
    offline(world.merge(pull)).run().ends(0, "p:dev=deployed");
    assert_eq!(cloud(&world), [1]);
    assert!(!world.by_hand("p", &[&["pulumi", "stack", "export", "--stack", "dev"]]).contains("Thing"));
}

#[test]
fn a_missing_stack_a_wrong_passphrase_a_crash_and_a_lock_each_fail_with_their_fix() {
    let world = world("thing('a', size=1)");
    let pull = world.propose(&[file("p/Pulumi.nope.yaml", "")]);
    offline(world.on_pull(pull))
        .run()
        .ends(1, "p:nope=failed")
        .fails_with("p:nope", "no-such-stack")
        .logs("Run `pulumi stack init`");

    let pull = world.propose(&[program("thing('a', size=1)\nraise RuntimeError('CANARY-1')")]);
    offline(world.on_pull(pull))
        .run()
        .fails_with("p:dev", "tool-error")
        .logs("::error file=p/__main__.py,line=8::")
        .logs("The program crashed");

    let pull = world.propose(&[program("thing('a', size=2)")]);
    offline(world.on_pull(pull))
        .env("PULUMI_CONFIG_PASSPHRASE", "wrong")
        .run()
        .fails_with("p:dev", "cannot-decrypt")
        .logs("is not this stack's passphrase");

    offline(world.on_pull(pull)).run().ends(0, "p:dev=pending");
    let lock = r#"{"pid": 1, "username": "somebody", "hostname": "elsewhere", "timestamp": "2030-01-01T00:00:00Z"}"#;
    write(&world.path("state/pulumi/.pulumi/locks/organization/p/dev/other.json"), lock);
    offline(world.merge(pull)).run().fails_with("p:dev", "locked").logs("`pulumi cancel`");
    assert_eq!(cloud(&world), [1]);
}

#[test]
fn both_tools_share_one_comment_and_each_project_is_installed_once() {
    let world = world("thing('a', size=1)");
    world.link("tofu", &crate::support::tools::tofu());
    world.by_hand("p", &[&["pulumi", "stack", "init", "two"]]);
    world.wrap("pulumi", "echo \"$*\" >>@STATE@/calls; exec \"$real\" \"$@\"");
    let settings = format!("scan: {{logDiff: true}}\n{}", config(&["net"]).1);
    let files = [
        file("sluiceway.yaml", settings),
        set("net", 1),
        program("thing('a', size=2)"),
        file("p/Pulumi.two.yaml", ""),
        file("p/requirements.txt", ""),
    ];
    let pull = world.propose(&files);
    world
        .on_pull(pull)
        .input("concurrency", "1")
        .run()
        .ends(0, "net=pending, p:dev=pending, p:two=pending")
        .logs("size: 1 => 2");
    insta::assert_snapshot!(fs::read_to_string(world.path("state/calls")).unwrap(), @r"
    version
    install --non-interactive --color never
    preview --json --refresh=false --stack dev --non-interactive --color never
    preview --diff --suppress-outputs --refresh=false --stack dev --non-interactive --color never
    preview --json --refresh=false --stack two --non-interactive --color never
    preview --diff --suppress-outputs --refresh=false --stack two --non-interactive --color never
    ");
    assert_eq!(world.comments(pull, "review").len(), 1);
    offline(world.merge(pull)).run().ends(0, "net=deployed, p:dev=deployed, p:two=deployed");
    assert_eq!((cloud(&world), world.value("net")), (vec![2, 2], 1.into()));
}

/// No older or newer CLI can be installed offline, so these two are scripted.
#[test]
fn an_old_version_and_the_newer_exit_statuses_are_understood() {
    let world = World::new(&[file("Pulumi.yaml", "name: p"), file("Pulumi.dev.yaml", "")]).with_pulumi();
    world.wrap("pulumi", "if [ $1 = version ]; then echo $VERSION; else exit 6; fi");
    offline(world.on("workflow_dispatch")).env("VERSION", "v3.124.9").run().fails_with(".:dev", "tool-too-old");
    offline(world.on("workflow_dispatch"))
        .env("VERSION", "v3.263.0-alpha.1")
        .run()
        .fails_with(".:dev", "no-such-stack");
}

#[test]
fn an_update_that_failed_or_never_ran_is_not_deployed_although_a_wrapper_exits_with_0() {
    let world = world("thing('a', size=1)");
    let pull = world.propose(&[program("thing('a', size=2)")]);
    offline(world.on_pull(pull)).run().expect(0);
    world.wrap("pulumi", "[ \"$1$SKIP\" = up1 ] && exit; \"$real\" \"$@\"; status=$?; [ \"$1\" = up ] || exit $status");
    let job = offline(world.merge(pull));
    for ran in [job.clone().env("LAB_FAIL", "update").run(), job.clone().env("SKIP", "1").rerun()] {
        ran.fails_with("p:dev", "tool-error").logs("did not say that the update is complete");
    }
    assert_eq!(cloud(&world), [1]);
}
