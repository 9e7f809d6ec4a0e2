//! What a stack owes stays owed until it deploys, and a review is used once.

use super::{assert_has, empty_stacks, file, output, set, unrelated_merge};
use crate::support::{
    git::GONE,
    github::{Fault, state::Method},
    tools::{installed, write},
    world::{World, config, lines_to_copy, module, pause, running},
};

const NET_AND_APP: [&str; 2] = ["net", "app, dependsOn: net"];

fn reader_of_net() -> [(String, String); 2] {
    let data = "data \"terraform_remote_state\" \"s\" {\n  backend = \"local\"\n  config = { path = \"@STATE@/net.tfstate\" }\n}";
    [file("app/in.tf", data), set("app", "data.terraform_remote_state.s.outputs.v")]
}

#[test]
fn a_reviewed_stack_that_the_checkout_lacks_is_red_and_stays_owed() {
    let world = World::new(&[
        ("sluiceway.yaml", "stacks:\n  - {tool: opentofu, path: \"stacks/*\"}\n".to_owned()),
        ("stacks/other/main.tf", module("other", "")),
    ]);
    let pull = world.reviewed(&[file("stacks/app/main.tf", set("app", 1).1)]);
    world.merge(pull).after("rm -r stacks/app").run().fails_with("stacks/app", "not-checked-out");
    unrelated_merge(&world).ends(0, "stacks/app=deployed");
    assert_eq!(world.value("app"), 1);
}

#[test]
fn an_owed_stack_that_is_removed_is_owed_no_longer() {
    let world = empty_stacks(&["app, deploy: on-request", "other"]);
    world.merge(world.reviewed(&[set("app", 1)])).run().ends(0, "app=held");
    let (name, text) = config(&["other"]);
    world.merge(world.reviewed(&[file(name, text), file("app", GONE)])).run().ends(0, "");
    unrelated_merge(&world).ends(0, "");
}

#[test]
fn a_line_for_a_dependency_does_not_bring_back_what_was_rolled_back_by_hand() {
    let world = empty_stacks(&NET_AND_APP);
    let pull = world.reviewed(&[set("net", 1), set("app", 1)]);
    world.merge(pull).run().ends(0, "app=deployed, net=deployed");
    world.by_hand("app", &[&["tofu", "init"], &["tofu", "destroy", "-auto-approve"]]);

    let code = world.on("workflow_dispatch").run().code("net");
    world.say(pull, "maintainer", &format!("/sluiceway deploy {code} net")).run().ends(0, "app=held, net=deployed");
    assert!(world.objects("app").is_empty());
}

#[test]
fn only_the_job_that_began_an_apply_may_use_its_review_again() {
    let world = empty_stacks(&["app"]);
    let job = world.merge(world.reviewed(&[set("app", 1)]));
    world.wrap("tofu", "if [ \"$1\" = apply ] && [ -n \"$FAIL\" ]; then exit 1; fi; exec \"$real\" \"$@\"");
    job.clone().env("FAIL", "1").run().fails_with("app", "tool-error");
    unrelated_merge(&world).ends(0, "app=pending").logs("/sluiceway deploy ");
    assert!(world.objects("app").is_empty());
    job.rerun().ends(0, "app=deployed");
}

#[test]
fn a_review_outlasts_a_fault_before_the_apply_and_its_pull_request_is_told() {
    let world = empty_stacks(&["app"]);
    let pull = world.reviewed(&[set("app", 1)]);
    world.github.trap("sluiceway-deploy", 0, 1, Fault::Refuse(422, &[]));
    world.merge(pull).run().fails_with("app", "github");
    unrelated_merge(&world).ends(0, "app=deployed");
    assert_has(&world.said(pull, "report"), "1 stack deployed");
}

#[test]
fn a_command_that_runs_before_two_queued_merges_takes_nothing_from_them() {
    let world = empty_stacks(&["a", "b", "manual, deploy: on-request"]);
    let held = world.reviewed(&[set("manual", 1)]);
    world.merge(held).run().ends(0, "manual=held");
    let queued = ["a", "b"].map(|dir| world.merge(world.reviewed(&[set(dir, 1)])));
    world.confirm(held).run().ends(0, "manual=deployed");
    queued[0].run().ends(0, "a=deployed");
    queued[1].run().ends(0, "b=deployed");
    assert_eq!((world.value("a"), world.value("b")), (1.into(), 1.into()));
}

#[test]
fn a_stack_whose_diff_never_goes_away_is_settled_by_its_command() {
    let world = empty_stacks(&["net, deploy: on-request", "app, dependsOn: net"]);
    let pull = world.reviewed(&[set("net", "timestamp()")]);
    world.merge(pull).run().ends(0, "net=held");
    world.confirm(pull).run().ends(0, "app=in-sync, net=deployed");
    world.merge(world.reviewed(&[set("app", 1)])).run().ends(0, "app=deployed");
}

#[test]
fn a_stack_that_was_confirmed_is_held_again_when_its_dependency_moves_it_again() {
    let world = empty_stacks(&["net, previewDependents: false", NET_AND_APP[1]]);
    let first = world.propose(&[&[output("net", 1)][..], &reader_of_net()].concat());
    world.on_pull(first).run().ends(0, "app=waiting, net=in-sync");
    world.merge(first).run().ends(0, "app=held, net=deployed");
    world.confirm(first).run().ends(0, "app=deployed");

    let second = world.reviewed(&[output("net", 2)]);
    world.merge(second).run().ends(0, "app=held, net=deployed");
    assert_has(&lines_to_copy(&world.said(second, "report")), " app");
    world.confirm(second).run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), 2);
}

#[test]
fn outputs_that_nobody_reviewed_are_held_and_stay_owed() {
    let world = empty_stacks(&NET_AND_APP);
    world.push(&[output("net", 1)]).run().ends(0, "net=held");
    let ran = unrelated_merge(&world).ends(0, "net=pending");
    let dispatch = world.on("workflow_dispatch").input("stack", "net").input("hash", &ran.code("net"));
    dispatch.run().ends(0, "app=in-sync, net=deployed");
    unrelated_merge(&world).ends(0, "");
}

#[test]
fn an_output_that_moved_after_its_review_does_not_deploy() {
    let world = empty_stacks(&NET_AND_APP);
    let code = "variable \"v\" {}\noutput \"v\" {\n  value = var.v\n}";
    let pull = world.propose(&[file("net/out.tf", code)]);
    world.on_pull(pull).env("TF_VAR_v", "CANARY-1").run().ends(0, "net=in-sync");
    world.merge(pull).env("TF_VAR_v", "CANARY-2").run().ends(0, "net=held");
    assert!(world.deploys().is_empty());
}

#[test]
fn with_deploy_in_sync_off_outputs_stay_behind_and_get_the_empty_diffs_line() {
    let world = empty_stacks(&["net, deployInSync: false", "app, dependsOn: net"]);
    let pull = world.reviewed(&[output("net", 1)]);
    world.merge(pull).run().ends(0, "net=in-sync");
    assert!(world.deploys().is_empty());
    world.confirm(pull).run().ends(0, "app=in-sync, net=deployed");
}

#[test]
fn a_merge_is_not_lost_when_the_very_first_run_fails_before_its_mark() {
    let world = empty_stacks(&["a", "b"]);
    world.github.trap("POST /deployments", 0, 1, Fault::Refuse(403, &[]));
    world.merge(world.reviewed(&[set("a", 1)])).run().ends(1, "");
    assert!(world.marks().is_empty());
    world.merge(world.reviewed(&[set("b", 1)])).run().ends(0, "a=deployed, b=deployed");
}

#[test]
fn a_blocked_stack_deploys_by_its_review_once_another_pull_request_mends_its_dependency() {
    let world = empty_stacks(&NET_AND_APP);
    let first = world.reviewed(&[file("net/x.tf", running("x", "false", "")), set("app", 1)]);
    world.merge(first).run().ends(1, "app=blocked, net=failed");
    let mend = world.reviewed(&[file("net/x.tf", running("x", "true", ""))]);
    world.merge(mend).run().ends(0, "app=deployed, net=deployed");
    assert_has(&world.said(first, "report"), "| `app` | ✅ deployed |");
    assert_eq!(world.value("app"), 1);
}

#[test]
fn a_file_that_the_branch_renamed_under_an_open_pull_request_still_deploys() {
    let world = empty_stacks(&["app"]);
    let code = |value: u32| {
        format!("{}resource \"terraform_data\" \"a\" {{\n  input = {value}\n}}\n", "# A comment.\n".repeat(9))
    };
    world.merge(world.reviewed(&[file("app/old.tf", code(1))])).run().ends(0, "app=deployed");
    let open = world.reviewed(&[file("app/old.tf", code(2))]);
    world.merge(world.reviewed(&[file("app/old.tf", GONE), file("app/new.tf", code(1))])).run().ends(0, "app=in-sync");
    world.merge_by(open, Method::Merge).run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), 2);
}

#[test]
fn a_review_counts_for_the_stacks_that_later_commits_of_its_pull_request_do_not_claim() {
    let world = empty_stacks(&["a", "b"]);
    let pull = world.reviewed(&[set("a", 1), set("b", 1)]);
    world.amend(pull, &[file("README.md", "A typo is gone."), file("b/notes.tf", "# Nothing changes.")]);
    world.merge(pull).run().ends(1, "a=deployed, b=unreviewed");
}

#[test]
fn the_last_look_comes_after_the_wait_for_another_stacks_init() {
    let entries = ["app", "net", "unit, dependsOn: net, options: {wrapper: terragrunt}"];
    let modules = ["app", "net", "unit"].map(|dir| file(&format!("{dir}/main.tf"), module(dir, "")));
    let (name, text) = config(&entries);
    let world = World::new(&[&modules[..], &[file(name, text), file("unit/terragrunt.hcl", "")]].concat());
    world.link("terragrunt", &installed("terragrunt/bin/terragrunt"));
    let slow = world.merge(world.reviewed(&[set("app", 1), set("net", 1)]));
    let later = world.merge(world.reviewed(&[set("app", 2)]));

    // The preview of `app` ends only once `net` has deployed, so that the unit's init is next in line.
    let net_deployed = world.path("state/net.go");
    world.github.trap("\"state\":\"success\"", 0, 1, Fault::Before(Box::new(move |_| write(&net_deployed, ""))));
    let (show, init) = (pause("net"), pause("init"));
    let script =
        format!("case \"$SLOW $1 $PWD\" in 1\\ show\\ */app) {show}; sleep 2;; 1\\ init\\ */unit*) {init};; esac");
    world.wrap("tofu", &format!("{script}; exec \"$real\" \"$@\""));
    let mut slow = slow.env("SLOW", "1").input("concurrency", "3").start();
    slow.until("init.waits");
    later.run().expect(0);
    write(&world.path("state/init.go"), "");
    assert_eq!(slow.finish().stack("app")["state"], "superseded");
    assert_eq!(world.value("app"), 2);
}

#[test]
fn a_merge_of_one_stack_takes_at_most_20_requests_however_long_the_history_is() {
    let world = empty_stacks(&["app", "held, deploy: on-request"]);
    world.merge(world.reviewed(&[set("held", 1)])).run().ends(0, "held=held");
    let mut most = 0;
    // The marks of these merges fill more than a page.
    for round in 1..=55 {
        let ran = match round % 11 {
            0 => world.merge(world.reviewed(&[set("app", round)])).run().ends(0, "app=deployed, held=pending"),
            _ => world.merge(world.propose(&[file("README.md", round.to_string())])).run().expect(0),
        };
        most = most.max(ran.requests.len());
    }
    assert!(world.marks().len() > 100 && most <= 20, "{most} requests");
}
