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
        .logs("set `organization` in its entry");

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
    offline(world.merge(pull))
        .run()
        .fails_with("p:dev", "locked")
        .logs("The lock `other` was taken by `somebody@elsewhere`")
        .logs("`pulumi cancel`");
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
    let calls = fs::read_to_string(world.path("state/calls")).unwrap();
    let without_paths = calls.lines().map(|call| call.split(" /").next().unwrap());
    insta::assert_snapshot!(Vec::from_iter(without_paths).join("\n"), @r"
    version
    install --non-interactive --color never
    preview --json --refresh=false --stack dev --non-interactive --color never --save-plan
    preview --diff --suppress-outputs --refresh=false --stack dev --non-interactive --color never
    preview --json --refresh=false --stack two --non-interactive --color never --save-plan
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

/// Three resources whose provider makes up their names, and one that holds the name of the one in `$POINTS_AT`.
const NAMED: &str =
    "made = {kind: pulumi.CustomResource(f'lab:index:{kind}', 'Jobs', {'size': 1, 'name': None, 'metadata': None})
    for kind in os.environ['KINDS'].split()}
thing('policy', size=2, text=made[os.environ['POINTS_AT']].name.apply(lambda name: f'arn:lab:{name}/*'))";

#[test]
fn names_that_a_provider_makes_up_do_not_move_the_diff() {
    let world = world("");
    let pull = world.propose(&[program(NAMED)]);
    world.wrap("pulumi", "echo $1 >>@STATE@/calls; exec \"$real\" \"$@\"");
    let previews = || fs::read_to_string(world.path("state/calls")).unwrap().matches("preview").count();
    let with =
        |job, kinds, target| offline(job).env("LAB_KNOWS_OUTPUTS", "1").env("KINDS", kinds).env("POINTS_AT", target);

    let marked = [(); 2].map(|()| with(world.on_pull(pull), "Bridged Kube", "Bridged").run().code("p:dev"));
    assert_eq!((&marked[0], previews()), (&marked[1], 2), "a name that is marked needs no second preview");

    with(world.on_pull(pull), "Bridged Native Kube", "Native").run().ends(0, "p:dev=pending");
    let job = world.merge(pull);
    with(job.clone(), "Bridged Native Kube", "Bridged").run().ends(1, "p:dev=moved");
    with(job, "Bridged Native Kube", "Native").rerun().ends(0, "p:dev=deployed");
    assert_eq!(cloud(&world), [1, 1, 1, 2]);
}

#[test]
fn a_name_that_the_program_chose_stays_covered_although_it_looks_made_up() {
    let world = world("");
    let body =
        "pulumi.CustomResource('lab:index:' + os.environ['KIND'], 'jobs', {'size': 1, 'name': os.environ['NAME']})";
    let pull = world.propose(&[program(body)]);
    for kind in ["Bridged", "Native"] {
        let code = |name| offline(world.on_pull(pull)).env("KIND", kind).env("NAME", name).run().code("p:dev");
        assert_ne!(code("jobs-1a2b3c4"), code("jobs-5d6e7f8"));
    }
}

#[test]
fn an_entry_names_the_organisation_of_its_stack() {
    let world = world("thing('a', size=1)");
    let of = |name: &str| file("sluiceway.yaml", format!("stacks: [{{path: p, organization: {name}}}]"));
    // The file backend has just the one organisation.
    offline(world.on_pull(world.propose(&[of("acme")]))).run().ends(1, "p:dev=failed");
    let pull = world.propose(&[of("organization"), program("thing('a', size=2)")]);
    offline(world.on_pull(pull)).run().ends(0, "p:dev=pending");
    offline(world.merge(pull)).run().ends(0, "p:dev=deployed");
}

#[test]
fn a_missing_package_manager_is_named_before_anything_is_installed_without_it() {
    for (project, lock, manager) in [
        ("runtime: nodejs", "p/pnpm-lock.yaml", "pnpm"),
        ("runtime: nodejs", "yarn.lock", "yarn"),
        ("runtime: nodejs", "p/bun.lock", "bun"),
        ("runtime: {name: nodejs, options: {packagemanager: pnpm}}", "p/package-lock.json", "pnpm"),
        ("runtime: python", "uv.lock", "uv"),
        ("runtime: {name: python, options: {toolchain: poetry}}", "p/pyproject.toml", "poetry"),
    ] {
        let files =
            [file("p/Pulumi.yaml", format!("name: p\n{project}")), file("p/Pulumi.dev.yaml", ""), file(lock, "")];
        let ran = World::new(&files).with_pulumi().on("workflow_dispatch").run();
        ran.fails_with("p:dev", "tool-missing").logs(&format!("managed with `{manager}`"));
    }
}
