//! A review still counts after things that leave its diff as it was.

use super::{assert_has, empty_stacks, extra, file, output, reading, set};
use crate::support::world::{World, config, module};

#[test]
fn an_approval_outlasts_failed_previews_if_the_same_diff_comes_back() {
    let story = |value: &str, status, state: &str| {
        let mut world = empty_stacks(&["app, requireApproval: true"]);
        world.set("TF_VAR_size", "1");
        let pull = world.reviewed(&[set("app", "var.size"), file("app/size.tf", "variable \"size\" {}")]);
        world.github.state().review(pull, "maintainer", "APPROVED");
        for _ in 0..2 {
            world.on_pull(pull).env("TF_CLI_ARGS_plan", "-broken").run().ends(1, "app=failed");
        }
        world.set("TF_VAR_size", value);
        world.on_pull(pull).run().ends(0, "app=pending");
        world.merge(pull).run().ends(status, state);
        world.value("app")
    };
    assert_eq!(story("1", 0, "app=deployed"), "1");
    assert!(story("2", 1, "app=unreviewed").is_null());
}

#[test]
fn the_diff_from_before_a_failed_preview_is_no_review() {
    let world = empty_stacks(&["app"]);
    let pull = world.reviewed(&[set("app", 1)]);
    world.on_pull(pull).env("TF_CLI_ARGS_plan", "-broken").run().ends(1, "app=failed");
    world.merge(pull).run().ends(1, "app=unreviewed");
    assert!(world.objects("app").is_empty());
}

#[test]
fn a_failed_preview_that_runs_again_on_a_stale_base_adds_its_stack_and_keeps_the_other_review() {
    let world = empty_stacks(&["app, requireApproval: true", "flaky, env: {TOKEN: '${CLOUD_TOKEN}'}"]);
    let pull = world.propose(&[extra("app", "mine"), set("flaky", 1)]);
    let job = world.on_pull(pull);
    let first = job.run().ends(1, "app=pending, flaky=failed");
    world.github.state().review(pull, "maintainer", "APPROVED");
    let theirs = world.reviewed(&[extra("app", "theirs")]);
    world.github.state().review(theirs, "maintainer", "APPROVED");
    world.merge(theirs).run().ends(0, "app=deployed");

    let job = job.env("CLOUD_TOKEN", "t");
    job.rerun().ends(0, "app=pending, flaky=pending").logs("stale base");
    let review = world.said(pull, "review");
    assert_has(&review, "1 stack changes when this merges, 1 stack keeps an earlier review");
    assert_has(&review, &format!("Its hash is `{}`", first.code("app")));
    assert_has(&review, "- create `terraform_data` `mine`");
    assert!(!review.contains("theirs") && !review.contains("failed"), "{review}");
    job.rerun().expect(0).logs("so it stays as it is");

    world.merge(pull).env("CLOUD_TOKEN", "t").run().ends(0, "app=deployed, flaky=deployed");
    assert_eq!((world.objects("app").len(), world.value("flaky")), (2, 1.into()));
}

/// A colleague adds `app`, which reads the output of `net`.
fn add_the_first_dependent(world: &World, net: &str) {
    let mut files = vec![file("sluiceway.yaml", config(&[net, "app, dependsOn: net"]).1)];
    files.extend(reading("app", "net"));
    world.merge(world.reviewed(&files)).run().expect(0);
    assert_eq!(world.value("app"), 1);
}

fn net_with_an_output(entry: &str) -> World {
    let world = World::new(&[
        file("sluiceway.yaml", config(&[entry]).1),
        file("net/main.tf", module("net", "")),
        output("net", 1),
    ]);
    world.apply("net");
    world
}

#[test]
fn a_changed_output_deploys_by_its_review_after_the_stack_got_its_first_dependent() {
    for files in [vec![output("net", 2)], vec![output("net", 2), extra("net", "more")]] {
        let world = net_with_an_output("net");
        let pull = world.reviewed(&files);
        add_the_first_dependent(&world, "net");
        world.merge(pull).run().ends(0, "app=held, net=deployed");
        world.confirm(pull).run().ends(0, "app=deployed");
        assert_eq!(world.value("app"), 2);
    }
}

#[test]
fn an_output_that_differs_from_its_review_does_not_deploy_after_the_first_dependent() {
    let mut world = net_with_an_output("net");
    world.set("TF_VAR_v", "2");
    let from_job = file("net/out.tf", "variable \"v\" {}\noutput \"v\" { value = var.v }");
    let pull = world.reviewed(&[from_job, extra("net", "more")]);
    add_the_first_dependent(&world, "net");
    let ran = world.merge(pull).env("TF_VAR_v", "3").run().expect(1);
    assert!(ran.stack("net")["state"] == "moved" && world.objects("net").is_empty());
}

#[test]
fn an_approval_from_before_an_unread_output_changed_does_not_deploy_that_output() {
    let net = "net, requireApproval: true";
    let world = net_with_an_output(net);
    let pull = world.reviewed(&[output("net", 2)]);
    world.github.state().review(pull, "maintainer", "APPROVED");
    world.amend(pull, &[output("net", 3)]);
    world.on_pull(pull).run().expect(0);
    add_the_first_dependent(&world, net);
    assert_eq!(world.merge(pull).run().stack("net")["state"], "held");
    assert_has(&world.by_hand("net", &[&["tofu", "init"], &["tofu", "output"]]), "v = 1");
}
