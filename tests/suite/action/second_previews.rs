//! A review still counts after things that leave its diff as it was.

use super::{assert_has, empty_stacks, extra, file, set};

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
