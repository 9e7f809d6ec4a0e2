//! What each event and mode does.

use serde_json::json;

use super::{assert_has, empty_stacks, file, set};
use crate::support::{github::state::Method, world::config};

#[test]
fn a_fork_and_pull_request_target_run_no_tool() {
    let world = empty_stacks(&["app"]);
    world.wrap("tofu", "touch @STATE@/ran");
    let pull = world.propose(&[set("app", 1)]);
    for mode in ["auto", "preview", "check"] {
        world
            .on_pull(pull)
            .env("GITHUB_EVENT_NAME", "pull_request_target")
            .input("mode", mode)
            .run()
            .expect(2)
            .logs("`pull_request_target` is refused");
    }
    let mut deleted_fork = world.on_pull(pull);
    deleted_fork.payload["pull_request"]["head"]["repo"] = json!(null);
    world.github.state().pull(pull).fork = true;
    for job in [world.on_pull(pull), deleted_fork] {
        let ran = job.run().ends(0, "").logs("::notice::This pull request comes from a fork");
        assert!(ran.requests.is_empty() && ran.outputs["has-changes"].is_empty());
    }
    assert!(!world.path("state/ran").exists());
}

#[test]
fn other_pushes_and_closed_pull_requests_do_nothing_and_wrong_calls_exit_2() {
    let world = empty_stacks(&["app"]);
    world.wrap("tofu", "touch @STATE@/ran");
    let (tip, pull) = (world.tip(), world.propose(&[set("app", 1)]));
    for payload in [
        json!({"ref": "refs/heads/topic"}),
        json!({"ref": "refs/tags/main"}),
        json!({"ref": "refs/heads/main", "deleted": true}),
    ] {
        world.job("push", &tip, payload).run().ends(0, "").logs("Nothing to do");
    }
    world.on_pull(pull).input("mode", "deploy").run().expect(2).logs("never deploys from an open pull request");
    world.on_pull(pull).input("stack", "app").input("hash", "0123456789abcdef").run().expect(2);
    world.on_pull(pull).input("scope", "x").input("stacks", "nope/**").run().expect(2).logs("matches no stack");
    world.on_pull(pull).input("github-token", "a b").run().expect(2).logs("`github-token`");
    world.on("release").run().expect(2).logs("The `release` event is refused");
    world.on("schedule").input("mode", "deploy").run().expect(2);
    world.on_push(&tip, &tip).input("shard", "1/2").run().expect(2);
    world
        .on_push(&tip, &tip)
        .env("GITHUB_SHA", &"1".repeat(40))
        .run()
        .expect(2)
        .logs("Remove `ref` from the checkout step");
    world.github.state().pull(pull).closed = true;
    world.on_pull(pull).run().ends(0, "").logs("was not merged");
    assert!(!world.path("state/ran").exists() && world.github.state().traffic.is_empty());
}

#[test]
fn a_merge_group_checks_the_config_and_a_wrong_config_is_annotated() {
    let world = empty_stacks(&["app"]);
    world.unlink("tofu");
    assert_eq!(world.on("merge_group").run().ends(0, "app=none").result["mode"], "check");
    let ran = world.on_pull(world.propose(&[config(&["app, deploi: x"])])).run().expect(2);
    assert!(ran.logs("::error file=sluiceway.yaml,line=2::sluiceway.yaml:2: `deploi` is not a key").result.is_null());
}

#[test]
fn a_closed_pull_request_deploys_only_from_its_merge_commit() {
    let world = empty_stacks(&["app"]);
    let (before, pull) = (world.tip(), world.propose(&[set("app", 0)]));
    world.amend(pull, &[set("app", 1)]);
    world.on_pull(pull).run().expect(0);
    world.merge_by(pull, Method::Rebase);
    let mut elsewhere = world.on_pull(pull);
    elsewhere.commit = before;
    elsewhere.run().expect(2).logs("Deploy on `push` instead");
    world.github.state().lag = 1000;
    world.on_pull(pull).run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), 1);
}

#[test]
fn only_the_deploy_branch_deploys_and_a_review_for_another_does_not_count() {
    let world = empty_stacks(&["app"]);
    let base = world.tip();
    world.github.state().git.set_branch("release/1", &base);
    let pull = world.propose(&[set("app", 1)]);
    world.on_pull(pull).input("deploy-branch", "release/1").run().expect(0);
    assert_has(&world.said(pull, "review"), "is for `main`, not the deploy branch, so its merge deploys nothing");
    let mut job = world.merge(pull).input("deploy-branch", "release/1");
    job.run().ends(0, "");

    world.github.state().git.set_branch("release/1", &job.commit);
    job.payload["ref"] = json!("refs/heads/release/1");
    let code = job.run().ends(1, "app=unreviewed").logs("was for another branch").code("app");
    assert!(world.objects("app").is_empty());
    world
        .say(pull, "maintainer", &format!("/sluiceway deploy {code} app"))
        .input("deploy-branch", "release/1")
        .run()
        .ends(0, "app=deployed");
    assert_eq!(world.value("app"), 1);
}

#[test]
fn a_stacked_pull_request_counts_by_its_trunk() {
    let world = empty_stacks(&["a", "b"]);
    let (before, lower) = (world.tip(), world.reviewed(&[set("a", 1)]));
    let lower_head = world.github.state().pull(lower).head.clone();
    // Enough commits for the batched look-up, which does not tell the trunk.
    let upper_head = (0..6)
        .fold(lower_head.clone(), |head, n| world.commit(Some(&head), &[set("b", 1), file("b/n.txt", n.to_string())]));
    world.github.state().git.set_branch("lower", &lower_head);
    let upper = world.github.state().open_pull("lower", upper_head);
    world.github.state().pull(upper).trunk = Some("main".to_owned());
    world.on_pull(upper).run().ends(0, "b=pending");
    assert_has(&world.said(upper, "review"), "when this merges");
    [lower, upper].iter().for_each(|pull| drop(world.merge_by(*pull, Method::Merge)));
    world.on_push(&before, &world.tip()).run().ends(0, "a=deployed, b=deployed");
    assert_eq!(world.value("b"), 1);
}

#[test]
fn a_new_branch_previews_every_stack_and_the_result_file_goes_where_it_is_told() {
    let world = empty_stacks(&["a", "b"]);
    let (job, absolute) = (world.push(&[set("a", 1)]), world.path("out/result.json"));
    let ran = world
        .on_push(&"0".repeat(40), &job.commit)
        .input("result-file", absolute.to_str().unwrap())
        .run()
        .ends(1, "a=unreviewed, b=in-sync");
    assert_eq!(ran.outputs["result-file"], absolute.to_str().unwrap());
    assert!(world.objects("a").is_empty());
}

#[test]
fn a_review_that_promised_no_deploy_does_not_count_once_the_base_is_changed() {
    for previewed_again in [false, true] {
        let world = empty_stacks(&["app"]);
        let base = world.tip();
        world.github.state().git.set_branch("topic", &base);
        let pull = world.propose(&[set("app", 1)]);
        world.github.state().pull(pull).base = "topic".to_owned();
        world.on_pull(pull).run().expect(0);
        assert_has(&world.said(pull, "review"), "its merge deploys nothing");

        world.github.state().pull(pull).base = "main".to_owned();
        if previewed_again {
            let mut edited = world.on_pull(pull);
            edited.payload["action"] = "edited".into();
            edited.run().expect(0);
            world.merge(pull).run().ends(0, "app=deployed");
        } else {
            world.merge(pull).run().ends(1, "app=unreviewed").logs("for another branch");
            assert!(world.objects("app").is_empty());
            world.confirm(pull).run().ends(0, "app=deployed");
        }
    }
}

#[test]
fn only_the_closing_of_a_merged_pull_request_runs_the_gate() {
    let world = empty_stacks(&["a"]);
    let pull = world.reviewed(&[set("a", 1)]);
    world.merge(pull);
    for action in ["edited", "labeled"] {
        let mut job = world.on_pull(pull);
        job.payload["action"] = action.into();
        assert!(job.run().ends(0, "").requests.is_empty());
    }
    world.on_pull(pull).run().ends(0, "a=deployed");
}
