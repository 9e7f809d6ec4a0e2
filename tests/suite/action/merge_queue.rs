//! With `checkMergeQueue`, a change that the merge would refuse never reaches the branch.

use super::{
    assert_has,
    chains::{holds, net, reader},
    extra, file, only_reads, set,
};
use crate::support::{
    git::GONE,
    github::state::Method::{Merge, Rebase, Squash},
    job::Ran,
    world::{World, config, holding, module},
};

/// Its stacks are deployed.
fn queued(top: &str, entries: &[&str], files: &[(String, String)]) -> World {
    let (name, text) = config(entries);
    let world = World::new(&[files, &[file(name, format!("checkMergeQueue: true\n{top}\n{text}"))]].concat());
    entries.iter().for_each(|entry| world.apply(entry.split(',').next().unwrap()));
    world
}

fn one_stack(top: &str) -> World {
    queued(top, &["app"], &[set("app", 1)])
}

fn warnings(ran: &Ran) -> String {
    ran.log.lines().filter(|line| line.starts_with("::warning")).collect()
}

#[test]
fn a_reviewed_change_passes_and_the_job_writes_nothing() {
    let world = queued("", &["app", "idle"], &[set("app", 1), set("idle", 1)]);
    for (value, method) in [(2, Merge), (3, Squash), (4, Rebase)] {
        let pull = world.propose(&[set("app", 0)]);
        world.amend(pull, &[set("app", value)]);
        world.on_pull(pull).run().expect(0);
        let ran = world.enqueue(pull, method).run().ends(0, "app=pending");
        assert_eq!((warnings(&ran).as_str(), world.value("app")), ("", (value - 1).into()));
        assert!(ran.requests.iter().all(only_reads));
        world.merge(pull).run().ends(0, "app=deployed");
    }
}

#[test]
fn a_review_that_has_moved_fails_until_it_is_made_again() {
    let world = one_stack("");
    let (first, second) = (world.reviewed(&[set("app", 2)]), world.reviewed(&[set("app", 3)]));
    world.merge(first).run().ends(0, "app=deployed");
    let ran = world.enqueue(second, Squash).run().ends(1, "app=moved");
    assert!(!ran.log.contains("/sluiceway deploy"));
    assert_has(&world.said(second, "queue"), "- `app` has moved. It changes the same objects and properties that #2");

    world.on_pull(second).run().expect(0);
    world.enqueue(second, Squash).run().ends(0, "app=pending");
    assert_has(&world.said(second, "queue"), "the merge queue check passed");
    assert_eq!(world.comments(second, "queue").len(), 1);
}

#[test]
fn a_missing_review_a_missing_approval_and_a_failed_preview_fail() {
    let world = one_stack("requireApproval: true");
    let pull = world.propose(&[set("app", 2)]);
    world.enqueue(pull, Squash).run().ends(1, "app=unreviewed").logs("has no review comment");
    world.on_pull(pull).run().expect(0);
    world.enqueue(pull, Squash).run().ends(1, "app=unreviewed").logs("requireApproval");
    world.github.state().review(pull, "maintainer", "APPROVED");
    world.enqueue(pull, Squash).run().ends(0, "app=pending");
    world.amend(pull, &[set("app", "var.nope")]);
    world.enqueue(pull, Squash).run().ends(1, "app=failed");
    assert_has(&world.said(pull, "queue"), "`app/main.tf:");
}

#[test]
fn entries_ahead_and_undeployed_merges_add_up() {
    for (top, warns) in [("", true), ("combineReviews: true", false)] {
        let world = one_stack(top);
        let [merged, ahead, own] = ["x", "y", "z"].map(|name| world.reviewed(&[extra("app", name)]));
        drop(world.merge(merged));
        drop(world.enqueue(ahead, Merge));
        let said = warnings(&world.enqueue(own, Merge).run().ends(0, "app=pending"));
        assert_eq!(said.contains("With `combineReviews: true`"), warns, "{said}");
        assert_eq!(said.is_empty(), !warns);
    }
}

#[test]
fn a_sum_that_destroys_passes_with_a_warning_and_one_that_does_not_match_fails() {
    let world = queued("combineReviews: true", &["app"], &[set("app", 1), extra("app", "x")]);
    let removal = file(&extra("app", "x").0, GONE);
    let [ahead, own, clash] = [removal, set("app", 2), set("app", 3)].map(|change| world.reviewed(&[change]));
    drop(world.enqueue(ahead, Squash));
    assert_has(
        &warnings(&world.enqueue(own, Squash).run().ends(0, "app=pending")),
        "unless the changes of #1 deploy first",
    );
    world.amend(clash, &[extra("app", "y")]);
    world.on_pull(clash).run().expect(0);
    world.by_hand("app", &[&["tofu", "init"], &["tofu", "state", "rm", "terraform_data.a"]]);
    world.enqueue(clash, Squash).run().ends(1, "app=moved");
}

#[test]
fn an_entry_ahead_without_a_review_is_no_reason_to_fail() {
    let world = one_stack("");
    let (ahead, own) = (world.propose(&[extra("app", "x")]), world.reviewed(&[extra("app", "y")]));
    drop(world.enqueue(ahead, Squash));
    assert_has(&warnings(&world.enqueue(own, Squash).run().ends(0, "app=pending")), "could not be checked");
}

#[test]
fn a_held_stack_passes() {
    let world = one_stack("deploy: on-request");
    world.enqueue(world.reviewed(&[set("app", 2)]), Squash).run().ends(0, "app=pending");
}

#[test]
fn a_chain_is_checked_with_the_outputs_that_it_and_the_entries_ahead_plan() {
    let world = queued("", &["net", "app, dependsOn: net"], &[net(1), reader("app", "net", &holds("UP.id"))]);
    let replacing = world.reviewed(&[net(2)]);
    world.enqueue(replacing, Squash).run().ends(0, "app=pending, net=pending");
    world.github.state().queue.clear();

    let new_output = file("net/more.tf", "output \"more\" {\n  value = 1\n}");
    let ahead = world.reviewed(&[new_output, reader("app", "net", &holds("UP.more"))]);
    let own = world.reviewed(&[extra("app", "x")]);
    drop(world.enqueue(ahead, Squash));
    world.enqueue(own, Squash).run().ends(0, "app=pending");

    let removing = world.reviewed(&[file("net/main.tf", module("net", "")), file("app/main.tf", holding("app", "1"))]);
    let reads_it = "resource \"terraform_data\" \"b\" {\n  input = data.terraform_remote_state.net.outputs.all\n}";
    let reading = world.reviewed(&[file("app/b.tf", reads_it)]);
    world.github.state().queue.clear();
    drop(world.enqueue(removing, Squash));
    world.enqueue(reading, Squash).run().ends(1, "app=failed");
}

#[test]
fn no_tool_runs_on_a_group_with_a_forks_code_or_on_one_that_the_queue_has_dropped() {
    let world = one_stack("");
    let (fork, own) = (world.propose(&[extra("app", "x")]), world.reviewed(&[set("app", 2)]));
    world.github.state().pull(fork).fork = true;
    world.wrap("tofu", "touch @STATE@/ran");
    world.enqueue(fork, Squash).run().ends(0, "").logs("holds #1, which comes from a fork");
    let behind = world.enqueue(own, Squash);
    behind.run().ends(0, "").logs("holds #1, which comes from a fork");
    world.github.state().queue.clear();
    drop(world.enqueue(own, Squash));
    behind.run().ends(1, "").logs("cannot tell which pull requests");
    assert!(!world.path("state/ran").exists());
}

#[test]
fn without_the_key_the_job_only_checks_the_config() {
    let world = World::new(&[set("app", 1), file("sluiceway.yaml", config(&["app"]).1)]);
    let ran = world.enqueue(world.propose(&[set("app", 2)]), Squash).run().ends(0, "app=none");
    assert!(ran.requests.is_empty());
}

#[test]
fn shards_share_the_check() {
    let world = queued("", &["a", "b"], &[set("a", 1), set("b", 1)]);
    let (first, second) = (world.reviewed(&[set("b", 2)]), world.reviewed(&[set("a", 3), set("b", 3)]));
    world.merge(first).run().expect(0);
    super::monorepo::sharded(&world.enqueue(second, Squash), 2, &[1, 2]).run().ends(1, "a=pending, b=moved");
}

#[test]
fn a_check_that_lacks_a_shard_does_not_say_that_it_passed() {
    let world = one_stack("");
    let pull = world.reviewed(&[set("app", 2)]);
    let ran = super::monorepo::sharded(&world.enqueue(pull, Squash), 3, &[1, 3]).run().ends(1, "app=pending");
    for text in [ran.summary, world.said(pull, "queue")] {
        assert_has(&text, "the merge queue check could not be completed\n\n- Shard `2/3` gave no result.");
    }
}

#[test]
fn a_sum_with_unknown_outputs_gets_a_warning_even_with_combine_reviews() {
    let files = [net(1), reader("app", "net", &holds("UP.id"))];
    let world = queued("combineReviews: true", &["net", "app, dependsOn: net"], &files);
    let (ahead, own) = (world.reviewed(&[net(2)]), world.reviewed(&[extra("app", "x")]));
    drop(world.enqueue(ahead, Merge));
    assert_has(
        &warnings(&world.enqueue(own, Merge).run().ends(0, "app=pending")),
        "only if the diff uses no output that is still unknown",
    );
    super::merge_together(&world, &[ahead, own]).run().ends(1, "app=moved, net=deployed");
}

#[test]
fn a_fix_to_a_reader_passes_while_a_colleague_s_change_to_its_dependency_is_held() {
    let entries = ["net, deploy: on-request", "app, dependsOn: net"];
    let world = queued("", &entries, &[net(1), reader("app", "net", &holds("UP.id"))]);
    world.merge(world.reviewed(&[net(2)])).run().ends(0, "app=blocked, net=held");
    let fix = world.reviewed(&[reader("app", "net", &holds("\"fix-${UP.id}\""))]);
    let ran = world.enqueue(fix, Squash).run().ends(0, "app=pending");
    assert_has(&warnings(&ran), "an earlier merge left `net` undeployed");
}

#[test]
fn the_queue_warns_of_a_reader_whose_dependency_has_two_entries() {
    let files = [net(1), reader("app", "net", &holds("UP.id"))];
    let world = queued("combineReviews: true", &["net", "app, dependsOn: net"], &files);
    let (ahead, own) = (world.reviewed(&[extra("net", "x")]), world.reviewed(&[net(2)]));
    drop(world.enqueue(ahead, Merge));
    assert_has(&warnings(&world.enqueue(own, Merge).run().expect(0)), "`app` will need a deploy command");
}

#[test]
fn a_refusal_names_the_entries_ahead() {
    let world = one_stack("");
    let (ahead, own) = (world.reviewed(&[set("app", 2)]), world.propose(&[extra("app", "x")]));
    drop(world.enqueue(ahead, Merge));
    world.enqueue(own, Merge).run().expect(1);
    assert_has(&world.said(own, "queue"), "This check also had the changes from #1, ahead in the queue.");
}

#[test]
fn the_queue_warns_of_a_reader_that_was_added_after_the_review() {
    let world = queued("", &["net", "app, dependsOn: net"], &[net(1), set("app", 1)]);
    let pull = world.reviewed(&[net(2)]);
    world.merge(world.reviewed(&[reader("app", "net", &holds("UP.id"))])).run().ends(0, "app=deployed");
    assert_has(&warnings(&world.enqueue(pull, Merge).run().expect(0)), "no review has shown that");
}
