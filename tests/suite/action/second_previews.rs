//! A review still counts after things that leave its diff as it was.

use super::{empty_stacks, file, set};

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
