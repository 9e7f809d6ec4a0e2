//! Scopes in the config, the workflow for them, and the triage that keeps an idle scope from asking for approval.

use super::{
    assert_has, empty_stacks, file, holds::resume, only_reads, output, reading, reviewed_in, scoped, set,
    terminal::type_in,
};
use crate::support::{
    job::Job,
    tools::write,
    world::{World, module, pause},
};

const CONFIG: &str = "\
scopes:
  prod: {stacks: 'prod/**', environment: production}
  dev: {stacks: 'dev/**'}
stacks:
  - {path: 'dev/*', tool: opentofu}
  - {path: 'prod/*', tool: opentofu, promoteFrom: 'dev/{dir}', soak: 2h}
";

fn with_config(config: &str) -> World {
    let stack = |dir: &str| file(&format!("{dir}/main.tf"), module(dir, ""));
    World::new(&[file("sluiceway.yaml", config), stack("dev/app"), stack("prod/app")])
}

fn in_scope<'a>(job: &Job<'a>, scope: &str) -> Job<'a> {
    job.clone().input("scope", scope)
}

fn reviewed(world: &World, files: &[(String, String)]) -> u64 {
    let pull = world.propose(files);
    ["dev", "prod"].iter().for_each(|scope| drop(in_scope(&world.on_pull(pull), scope).run().expect(0)));
    pull
}

/// Runs the triage of `prod`, which has no credentials, so that any tool would fail.
fn has_work(job: &Job<'_>) -> bool {
    let ran = in_scope(job, "prod").input("mode", "triage").env("TF_CLI_ARGS", "-no-credentials").run().ends(0, "");
    let has_work = ran.outputs["has-work"] == "true";
    assert!(!has_work || ran.requests.iter().all(only_reads));
    has_work
}

#[test]
fn a_scope_with_nothing_to_do_has_no_work_for_its_deploy_job() {
    let world = with_config(CONFIG);
    let merge = world.merge(reviewed(&world, &[set("dev/app", 1)]));
    in_scope(&merge, "dev").run().ends(0, "dev/app=deployed");
    assert!(!has_work(&merge));

    let pull = reviewed(&world, &[set("prod/app", 1)]);
    let merge = world.merge(pull);
    in_scope(&merge, "dev").run().ends(0, "");
    assert!(has_work(&merge));
    let hash = in_scope(&merge, "prod").run().ends(0, "prod/app=held").code("prod/app");

    let unrelated = world.merge(reviewed(&world, &[file("README.md", "")]));
    assert!(!has_work(&unrelated));
    in_scope(&unrelated, "prod").input("mode", "triage").run().logs("An earlier run left `prod/app` undeployed");
    assert!(!has_work(&world.on("schedule")));
    assert!(in_scope(&resume(&world), "prod").run().ends(0, "").requests.len() <= 6);
    assert!(!has_work(&world.say(pull, "maintainer", "/sluiceway help")));
    let command = world.say(pull, "maintainer", &format!("/sluiceway deploy {hash} prod/app"));
    assert!(has_work(&command));
    in_scope(&command, "prod").run().ends(0, "prod/app=deployed");
    assert_eq!(world.deploys().pop().unwrap(), ["prod/app", "production", "success"]);

    assert!(!has_work(&world.say(pull, "maintainer", "/sluiceway freeze prod")));
    assert_has(&world.said(pull, "answer"), "`prod/app` is frozen");
}

#[test]
fn a_step_must_name_one_of_the_scopes() {
    let world = with_config(CONFIG);
    let job = world.on_pull(world.propose(&[set("dev/app", 1)]));
    job.run().expect(2).logs("this step needs the `scope` input: `dev` or `prod`");
    in_scope(&job, "stage").run().expect(2).logs("the config's scopes are `dev` and `prod`");
    in_scope(&job, "dev").input("stacks", "**").run().expect(2).logs("Remove the input");
}

#[test]
fn a_stack_in_no_scope_or_in_two_is_an_error() {
    for (globs, error) in
        [("dev/net", "`dev/app` is in no scope"), ("*/app", "`prod/app` is in the scopes `prod` and `dev`")]
    {
        let world = with_config(&CONFIG.replace("dev/**", globs));
        let (status, _, stderr) = type_in(&world, &world.checkout(&world.tip()), &["check"], None);
        assert_eq!(status, Some(2));
        assert_has(&stderr, error);
    }
}

#[test]
fn init_writes_the_workflow_that_check_misses() {
    let world = with_config(CONFIG);
    let root = world.checkout(&world.tip());
    let run = |command| type_in(&world, &root, &[command], None);
    assert_has(&run("check").2, "No workflow runs a job with `scope: prod`");
    assert_has(&run("check").2, "`mode: resume`");
    assert_eq!(run("init").0, Some(0));
    assert!(!run("check").2.contains("No workflow"));

    let text = std::fs::read_to_string(root.join(".github/workflows/sluiceway.yml")).unwrap();
    assert_eq!(text, run("workflow").1);
    let jobs = &crate::docs::yaml(&text)["jobs"];
    assert_eq!(jobs["triage-prod"]["needs"][0], "deploy-dev");
    assert_eq!(jobs["deploy-prod"]["environment"], "production");
    assert!(jobs["triage-prod"]["environment"].is_null() && jobs["deploy-dev"]["needs"].is_null());
    assert_ne!(jobs["deploy-prod"]["concurrency"], jobs["deploy-dev"]["concurrency"]);
}

#[test]
fn a_preview_that_fails_in_a_resume_is_tried_again_by_a_rerun_or_a_merge() {
    let world = with_config(&CONFIG.replace("2h", "1s"));
    let merge = world.merge(reviewed(&world, &[set("dev/app", 1), set("prod/app", 1)]));
    in_scope(&merge, "prod").run().ends(0, "prod/app=blocked");
    in_scope(&merge, "dev").run().ends(0, "dev/app=deployed");
    std::thread::sleep(std::time::Duration::from_secs(1));
    let job = in_scope(&resume(&world), "prod");
    job.clone().env("TF_CLI_ARGS_plan", "-outage").run().ends(1, "prod/app=failed");

    assert!(!has_work(&world.on("schedule")));
    assert!(has_work(&world.merge(reviewed(&world, &[file("README.md", "")]))));
    job.rerun().ends(0, "prod/app=deployed");
}

#[test]
fn a_reader_in_another_scope_is_previewed_again_after_an_apply_that_never_reported() {
    let world = empty_stacks(&["net", "app, dependsOn: net"]);
    world.push(&[[output("net", 1)].as_slice(), &reading("app", "net")].concat());
    ["net", "app"].iter().for_each(|dir| world.apply(dir));
    let merge = world.merge(reviewed_in(&world, &["net"], &[output("net", 2)]));
    let die_after_apply = format!("{}; \"$real\" \"$@\"; kill -9 $PPID; exit", pause("apply"));
    world.wrap("tofu", &format!("if [ $1 = apply ]; then {die_after_apply}; fi\nexec \"$real\" \"$@\""));
    let mut dying = scoped(&merge, "net").start();
    dying.until("apply.waits");
    scoped(&merge, "app").run().ends(0, "app=in-sync");
    write(&world.path("state/apply.go"), "");
    assert_eq!(dying.finish().status, None);

    let later = world.merge(world.propose(&[file("README.md", "")]));
    scoped(&later, "app").run().ends(0, "app=pending");
}

#[test]
fn init_writes_a_plain_workflow_beside_a_config_that_has_errors() {
    let world = with_config("stacks: [{path: dev/app, tool: tofuu}]");
    let root = world.checkout(&world.tip());
    let (status, stdout, _) = type_in(&world, &root, &["init"], None);
    assert_eq!(status, Some(0));
    assert_has(&stdout, "The config has errors");
    assert!(root.join(".github/workflows/sluiceway.yml").is_file());
}

#[test]
fn the_author_hears_of_a_reader_that_is_held_in_another_scope() {
    let world = empty_stacks(&["net", "app, dependsOn: net"]);
    world.push(&[[output("net", 1)].as_slice(), &reading("app", "net")].concat());
    ["net", "app"].iter().for_each(|dir| world.apply(dir));
    let pull = reviewed_in(&world, &["net", "app"], &[output("net", 2)]);
    let merge = world.merge(pull);
    scoped(&merge, "net").run().ends(0, "net=deployed");
    scoped(&merge, "app").run().ends(0, "app=held");
    assert_has(&world.github.state().comments.last().unwrap().body, "@author");
}

#[test]
fn the_token_of_the_workflow_itself_is_no_token_for_teams() {
    let world = empty_stacks(&["app, approvers: [acme/platform]"]);
    let root = world.checkout(&world.tip());
    for (token, warns) in [("secrets.GITHUB_TOKEN", true), ("steps.app.outputs.token", false)] {
        let step = format!("- uses: sluiceway/action@v1\n      with:\n        github-token: ${{{{ {token} }}}}");
        write(&root.join(".github/workflows/infra.yml"), format!("jobs:\n  deploy:\n    steps:\n    {step}\n"));
        assert_eq!(type_in(&world, &root, &["check"], None).2.contains("`teams-token`"), warns);
    }
}

#[test]
fn a_reader_stays_blocked_when_a_split_puts_its_held_dependency_into_another_scope() {
    let world = empty_stacks(&["net, deploy: on-request", "app, dependsOn: net"]);
    world.push(&[[output("net", 1)].as_slice(), &reading("app", "net")].concat());
    ["net", "app"].iter().for_each(|dir| world.apply(dir));
    let pull = world.reviewed(&[output("net", 2)]);
    let hash = world.merge(pull).run().ends(0, "app=blocked, net=held").code("net");
    let split = world.merge(world.propose(&[file("README.md", "")]));
    scoped(&split, "net").run().expect(0);
    assert_ne!(scoped(&split, "app").run().expect(0).stack("app")["state"], "in-sync");
    scoped(&world.say(pull, "maintainer", "/sluiceway status"), "app").run().expect(0);
    assert_has(&world.github.state().comments.last().unwrap().body, "`app` is blocked");

    let command = world.say(pull, "maintainer", &format!("/sluiceway deploy {hash} net"));
    scoped(&command, "net").run().ends(0, "net=deployed");
    scoped(&command, "app").run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), 2);
}
