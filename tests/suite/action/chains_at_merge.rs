//! A review with unknown outputs allows only the plan that fills it in, after the deploy that it was made with.

use super::{
    assert_has,
    chains::{THREE, TWO, deployed, holds, net, output_of, reader, three},
    extra, file, output, reading, set, unrelated_merge,
};
use crate::support::{
    github::state::Method,
    world::{World, config, module, running},
};

fn with_reader(entries: &[&str], code: &str) -> World {
    deployed(entries, &[net(1), reader("app", "net", code)])
}

/// `net` with an output that is unknown in each plan, and then turns out to be `value`.
fn recomputing(generation: u32, value: &str) -> (String, String) {
    let code = format!(
        "resource \"terraform_data\" \"vpc\" {{\n  input = {value}\n  triggers_replace = {generation}\n}}\noutput \"id\" {{\n  value = terraform_data.vpc.output\n}}"
    );
    file("net/main.tf", module("net", &code))
}

#[test]
fn a_replace_may_turn_out_to_be_nothing_and_the_stack_behind_it_still_deploys() {
    let mut files = three();
    files[0] = recomputing(1, "7");
    let world = deployed(&[THREE[0], "mid, dependsOn: net, deploy: unless-destroy", THREE[2]], &files);
    let pull = world.reviewed(&[recomputing(2, "7"), extra("app", "x")]);
    assert_has(&world.said(pull, "review"), "`mid` replaces");
    assert_has(&world.said(pull, "review"), "`app` may be blocked by `mid`");
    world.merge(pull).run().ends(0, "app=deployed, mid=in-sync, net=deployed");
    assert_eq!(world.objects("app").len(), 2);

    world.merge(world.reviewed(&[recomputing(3, "8")])).run().ends(0, "app=blocked, mid=held, net=deployed");
}

#[test]
fn a_known_value_that_differs_is_refused_with_a_command() {
    let code = "variable \"who\" {\n  default = \"private\"\n}\n".to_owned() + &holds("\"${var.who}:${UP.id}\"");
    let world = with_reader(&TWO, &code);
    let (pull, before) = (world.reviewed(&[net(2)]), world.value("app"));
    world.merge(pull).env("TF_VAR_who", "public").run().ends(1, "app=moved, net=deployed");
    assert_has(&world.said(pull, "report"), "With the same outputs unknown, it has another diff now");
    assert_eq!(world.value("app"), before);
    world.confirm(pull).env("TF_VAR_who", "public").run().ends(0, "app=deployed");
}

#[test]
fn a_real_plan_that_does_more_than_the_review_is_refused() {
    let code = "variable \"n\" {\n  default = 1\n}\nresource \"terraform_data\" \"more\" {\n  count = var.n\n}\n"
        .to_owned()
        + &holds("UP.id");
    let world = with_reader(&TWO, &code);
    let pull = world.reviewed(&[net(2)]);
    // Only the real plan, which runs in the stack's own directory, sees the other value.
    world.wrap("tofu", "case $1 in -chdir=*) ;; *) export TF_VAR_n=2;; esac\nexec \"$real\" \"$@\"");
    world.merge(pull).run().ends(1, "app=moved, net=deployed").logs("its plan has a further change");
    assert_eq!(world.objects("app").len(), 2);
}

#[test]
fn only_the_reviewed_deploy_of_the_dependency_fills_the_review_in() {
    let entries = ["net, deploy: on-request", "app, dependsOn: net"];
    let world = with_reader(&entries, &holds("UP.id"));
    let (first, before) = (world.reviewed(&[net(2)]), world.value("app"));
    world.merge(first).run().ends(0, "app=blocked, net=held");
    unrelated_merge(&world).ends(0, "app=pending, net=pending");
    let other = world.push(&[net(3)]).run().ends(1, "app=pending, net=unreviewed").code("net");
    let command = world.say(first, "maintainer", &format!("/sluiceway deploy {other} net"));
    command.run().ends(1, "app=moved, net=deployed").logs("come from the deploy of `net` that it also showed");
    assert_eq!(world.value("app"), before);
}

#[test]
fn a_stack_keeps_its_review_while_its_dependency_is_held() {
    let entries = ["net, deploy: on-request", "app, dependsOn: net"];
    let world = with_reader(&entries, &holds("UP.id"));
    let pull = world.reviewed(&[net(2)]);
    let held = world.merge(pull).run().ends(0, "app=blocked, net=held").code("net");
    world.say(pull, "maintainer", "/sluiceway status").run().expect(0);
    assert_has(&world.said(pull, "answer"), "`app` is blocked");
    world.say(pull, "maintainer", &format!("/sluiceway deploy {held} net")).run().ends(0, "app=deployed, net=deployed");
    assert_eq!(world.value("app"), output_of(&world, "net", "id"));
}

#[test]
fn an_approval_does_not_outlast_a_change_to_what_fills_the_diff_in() {
    let guarded = "app, dependsOn: mid, requireApproval: true";
    for (is_amended, status, state) in [(false, 0, "deployed"), (true, 1, "unreviewed")] {
        let world = deployed(&[THREE[0], THREE[1], guarded], &three());
        let pull = world.reviewed(&[net(2)]);
        world.github.state().review(pull, "maintainer", "APPROVED");
        world.amend(pull, &[if is_amended { net(3) } else { file("README.md", "") }]);
        world.on_pull(pull).run().expect(0);
        world.merge(pull).run().ends(status, &format!("app={state}, mid=deployed, net=deployed"));
    }
}

#[test]
fn a_dry_run_rehearses_the_whole_chain() {
    let world = deployed(&THREE, &three());
    let (job, before) = (world.merge(world.reviewed(&[net(2)])), world.value("app"));
    job.clone().input("dry-run", "true").run().ends(0, "app=rehearsed, mid=rehearsed, net=rehearsed");
    assert_eq!(world.value("app"), before);
}

#[test]
fn a_dependent_that_deletes_first_is_reviewed_with_the_old_outputs() {
    let files =
        [&[set("net", 0), extra("net", "x"), output("net", 1), extra("app", "y")][..], &reading("app", "net")].concat();
    let world = deployed(&TWO, &files);
    let pull = world.reviewed(&[file("net/x.tf", ""), output("net", 2), file("app/y.tf", "")]);
    assert_has(&world.said(pull, "review"), "So this stack deploys first");
    world.merge(pull).run().ends(0, "app=held, net=deployed");
    assert!(world.objects("app").len() == 1 && world.value("app") == 1);
}

#[test]
fn a_set_with_an_unknown_member_is_unknown_as_a_whole() {
    let net = |more: &str| {
        let code =
            format!("{more}\noutput \"all\" {{\n  value = {{ groups = toset(concat([\"m\"], local.more)) }}\n}}");
        file("net/main.tf", module("net", &code))
    };
    let first = "resource \"terraform_data\" \"a\" {\n  triggers_replace = tolist(UP.all.groups)[0]\n}";
    let world = deployed(&TWO, &[net("locals {\n  more = []\n}"), reader("app", "net", first)]);
    let sorts_first = "resource \"terraform_data\" \"s\" {}\nlocals {\n  more = [\"a${terraform_data.s.id}\"]\n}";
    let pull = world.reviewed(&[net(sorts_first)]);
    assert_has(&world.said(pull, "review"), "`app` replaces");
    world.merge(pull).run().ends(0, "app=deployed, net=deployed");
}

#[test]
fn another_deploy_further_up_the_chain_fills_nothing_in_although_the_stack_between_has_the_same_diff() {
    let files = three();
    let world = deployed(&THREE, &[files[0].clone(), files[1].clone(), file("app/main.tf", module("app", ""))]);
    let (with_app, other) = (world.reviewed(&[net(2), files[2].clone()]), world.reviewed(&[net(3)]));
    super::merge_together(&world, &[with_app, other]).run().ends(1, "app=moved, mid=deployed, net=deployed");
    assert!(world.objects("app").is_empty());
}

#[test]
fn a_review_outlasts_the_runs_in_which_the_steps_of_its_dependency_are_still_to_run() {
    let entries = ["net, steps: {afterDeploy: ['test -e @STATE@/mended']}", "app, dependsOn: net"];
    let world = deployed(&entries, &[net(1), reader("app", "net", &holds("UP.id"))]);
    let pull = world.reviewed(&[net(2)]);
    world.merge(pull).run().ends(1, "app=blocked, net=failed");
    unrelated_merge(&world).expect(0);
    crate::support::tools::write(&world.path("state/mended"), "");
    world.confirm(pull).run().ends(0, "app=deployed, net=deployed");
}

#[test]
fn a_removed_output_does_not_hide_the_cause_of_a_failed_preview() {
    let code = "variable \"n\" {\n  default = 1\n  validation {\n    condition = var.n == 1\n    error_message = \"No.\"\n  }\n}";
    let uses = "module \"m\" {\n  source = \"../m\"\n  n = try(UP.v, 2)\n}";
    let world = deployed(&TWO, &[set("net", 0), output("net", 1), file("m/main.tf", code), reader("app", "net", uses)]);
    let pull = world.propose(&[file("net/out.tf", "")]);
    world.on_pull(pull).run().expect(1);
    assert_has(&world.said(pull, "review"), "its validation rejects");
}

#[test]
fn the_review_of_a_fix_says_that_the_readers_review_expires_after_a_failed_apply() {
    let hook = |status: u8| {
        let code = running("hook", &format!("exit {status}"), "depends_on = [terraform_data.vpc]");
        file("net/hook.tf", code)
    };
    let world = with_reader(&TWO, &holds("UP.id"));
    world.merge(world.reviewed(&[net(2), hook(1)])).run().ends(1, "app=blocked, net=failed");
    let fix = world.reviewed(&[hook(0)]);
    assert_has(&world.said(fix, "review"), "was made with another diff of `net` than this pull request has");
    world.merge(fix).run().ends(1, "app=moved, net=deployed");
}

#[test]
fn a_failed_queue_check_names_the_review_of_its_own_pull_request() {
    let world = with_reader(&TWO, &holds("UP.id"));
    let (name, text) = config(&TWO);
    world.merge(world.reviewed(&[(name, text + "\ncheckMergeQueue: true\n")])).run().expect(0);
    let own = world.reviewed(&[net(2)]);
    let second_object = holds("UP.id") + "\nresource \"terraform_data\" \"more\" {\n  input = UP.id\n}";
    let ahead = world.reviewed(&[reader("app", "net", &second_object)]);
    drop(world.enqueue(ahead, Method::Squash));
    world.enqueue(own, Method::Squash).run().ends(1, "app=moved, net=pending");
    assert_has(
        &world.said(own, "queue"),
        &format!("Its diff is not the one that #{own} showed. #{ahead} changed it too."),
    );
}

#[test]
fn a_merge_names_every_review_that_it_ends_and_is_not_blamed_for_a_stack_that_stays_blocked() {
    let entries = ["net", "mid, dependsOn: net, deploy: on-request", "app, dependsOn: [net, mid]"];
    let world = deployed(&entries, &three());
    world.merge(world.reviewed(&[net(2)])).run().ends(0, "app=blocked, mid=held, net=deployed");
    let pull = world.reviewed(&[extra("net", "x")]);
    assert_has(&world.said(pull, "review"), "`mid` will then need a deploy command");
    assert_has(&world.said(pull, "review"), "`app` will then need a deploy command");
    world.merge(pull).run().ends(0, "app=pending, mid=pending, net=deployed");
}
