//! A promoted stack deploys only after its sources, their steps and their soak.

use serde_json::json;

use super::{assert_has, empty_stacks, file, holds::resume, reviewed_in, scoped, set};
use crate::support::{
    git::GONE,
    github::state::Method,
    tools::{tofu, write},
    world::{config, holding},
};

#[test]
fn a_stack_waits_for_the_steps_of_its_source() {
    let dev = "dev/app, steps: {afterDeploy: 'test -e @STATE@/healthy'}";
    let world = empty_stacks(&[dev, "prod/app, promoteFrom: 'dev/{dir}'"]);
    let pull = world.reviewed(&[set("dev/app", 1), set("prod/app", 1)]);
    world.merge(pull).run().ends(1, "dev/app=failed, prod/app=blocked");
    assert!(world.value("prod/app").is_null());
    write(&world.path("state/healthy"), "");
    world.confirm(pull).run().ends(0, "dev/app=deployed, prod/app=deployed");

    // A promotion reads no outputs, so a change to the source alone previews nothing else.
    world.on_pull(world.propose(&[set("dev/app", 2)])).run().ends(0, "dev/app=pending");
}

#[test]
fn a_soak_holds_the_stack_until_a_command_cuts_it_short() {
    let world = empty_stacks(&["dev", "prod, promoteFrom: dev, soak: 2h"]);
    let pull = world.reviewed(&[set("dev", 1), set("prod", 1)]);
    world.merge(pull).run().ends(0, "dev=deployed, prod=held");
    assert_has(&world.said(pull, "report"), "waiting while `dev` soaks, and cannot deploy before ");
    resume(&world).run().ends(0, "");
    assert_has(&world.said(world.reviewed(&[set("dev", 2)]), "review"), "that soak starts again");
    world.confirm(pull).run().ends(0, "prod=deployed");
}

#[test]
fn a_resume_deploys_across_scopes_once_the_soak_has_passed() {
    let world = empty_stacks(&["dev", "prod, promoteFrom: dev, soak: 1s"]);
    let pull = reviewed_in(&world, &["dev", "prod"], &[set("dev", 1), set("prod", 1)]);
    let merge = world.merge(pull);
    scoped(&merge, "prod").run().ends(0, "prod=blocked");
    scoped(&resume(&world), "prod").run().ends(0, "");
    scoped(&merge, "dev").run().ends(0, "dev=deployed");
    std::thread::sleep(std::time::Duration::from_secs(1));
    scoped(&resume(&world), "prod").run().ends(0, "prod=deployed");
    assert_eq!(world.value("prod"), 1);
}

#[test]
fn a_second_deploy_branch_gets_the_version_that_a_pull_request_brings() {
    let world = empty_stacks(&["dev", "prod"]);
    let first = world.tip();
    world.github.state().git.set_branch("production", &first);
    let mut versions = Vec::new();
    for value in [1, 2] {
        let pull = reviewed_in(&world, &["dev"], &[set("dev", value), set("prod", value)]);
        scoped(&world.merge(pull), "dev").run().ends(0, "dev=deployed");
        versions.push(world.tip());
    }

    let pull = world.github.state().open_pull("production", versions[0].clone());
    scoped(&world.on_pull(pull), "prod").input("deploy-branch", "production").run().ends(0, "prod=pending");
    let mut merge = scoped(&world.merge_by(pull, Method::Merge), "prod").input("deploy-branch", "production");
    merge.payload["ref"] = json!("refs/heads/production");
    merge.run().ends(0, "prod=deployed");
    assert_eq!([world.value("dev"), world.value("prod")], [2, 1]);
}

#[test]
fn the_review_warns_when_a_source_is_swapped_for_another() {
    let world = empty_stacks(&["dev", "sandbox", "prod, promoteFrom: dev"]);
    let pull = world.reviewed(&[config(&["dev", "sandbox", "prod, promoteFrom: sandbox"])]);
    assert_has(&world.said(pull, "review"), "a guard");
}

#[test]
fn a_soak_counts_from_a_deploy_that_came_before_the_promotion_was_declared() {
    let world = empty_stacks(&["dev", "prod"]);
    world.merge(world.reviewed(&[set("dev", 1)])).run().ends(0, "dev=deployed");
    let (name, text) = config(&["dev", "prod, promoteFrom: dev, soak: 2h"]);
    let pull = world.reviewed(&[file(name, text), set("prod", 1)]);
    assert_has(&world.said(pull, "review"), "held for now");
    world.merge(pull).run().ends(0, "prod=held");
}

#[test]
fn a_source_that_was_deployed_by_hand_must_still_pass_its_steps() {
    let world = empty_stacks(&["dev, steps: {afterDeploy: 'touch @STATE@/tested'}", "prod, promoteFrom: dev"]);
    let pull = world.reviewed(&[set("dev", 1), set("prod", 1)]);
    let merge = world.merge(pull);
    world.apply("dev");
    merge.run().ends(1, "dev=failed, prod=blocked");
    world.confirm(pull).run().ends(0, "dev=deployed, prod=deployed");
    assert!(world.path("state/tested").exists());
}

#[test]
fn an_empty_list_exempts_a_stack_that_has_no_source() {
    let world = empty_stacks(&["dev/app", "prod/app", "prod/dns"]);
    let entries = "stacks:\n- {path: 'dev/*', tool: opentofu}\n- {path: 'prod/*', tool: opentofu, promoteFrom: 'dev/{dir}', soak: 2h}\n";
    let broken = world.propose(&[file("sluiceway.yaml", entries)]);
    world.on_pull(broken).run().expect(2).logs("`promoteFrom: []`");
    let config = file("sluiceway.yaml", format!("{entries}- {{path: prod/dns, promoteFrom: []}}"));
    world.merge(world.reviewed(&[config, set("prod/dns", 1)])).run().expect(0);
    assert_eq!(world.value("prod/dns"), 1);
}

#[test]
fn a_source_whose_job_died_stops_no_promotion_once_it_is_found_in_sync() {
    let world = empty_stacks(&["dev", "prod, promoteFrom: dev"]);
    let merge = world.merge(world.reviewed(&[set("dev", 1), set("prod", 1)]));
    world.wrap("tofu", "if [ $1 = apply ]; then \"$real\" \"$@\"; kill -9 $PPID; exit; fi\nexec \"$real\" \"$@\"");
    assert_eq!(merge.run().status, None);
    world.link("tofu", &tofu());
    let next = world.merge(world.propose(&[file("README.md", "")])).env("GITHUB_RUN_ID", "2");
    next.run().ends(0, "dev=in-sync, prod=deployed");
}

#[test]
fn the_pull_request_hears_when_its_last_stage_can_be_confirmed() {
    let world =
        empty_stacks(&["dev", "stage, promoteFrom: dev, soak: 2h", "prod, promoteFrom: stage, deploy: on-request"]);
    let pull = world.reviewed(&[set("dev", 1), set("stage", 1), set("prod", 1)]);
    let hash = world.merge(pull).run().ends(0, "dev=deployed, prod=held, stage=held").code("stage");
    let elsewhere = world.propose(&[file("README.md", "")]);
    world.merge(elsewhere);
    world.say(elsewhere, "maintainer", &format!("/sluiceway deploy {hash} stage")).run().expect(0);
    world.confirm(pull).run().ends(0, "prod=deployed");
}

#[test]
fn a_source_whose_job_died_before_a_rename_stops_no_promotion_either() {
    let world = empty_stacks(&["dev", "prod, promoteFrom: dev"]);
    let merge = world.merge(world.reviewed(&[set("dev", 1), set("prod", 1)]));
    world.wrap("tofu", "if [ $1 = apply ]; then \"$real\" \"$@\"; kill -9 $PPID; exit; fi\nexec \"$real\" \"$@\"");
    assert_eq!(merge.run().status, None);
    world.link("tofu", &tofu());
    let (name, text) = config(&["qa", "prod, promoteFrom: qa"]);
    let rename = [file(name, text), file("dev", GONE), file("qa/main.tf", holding("dev", "1"))];
    world.merge(world.reviewed(&rename)).env("GITHUB_RUN_ID", "2").run().ends(0, "prod=deployed, qa=in-sync");
}
