//! The review says what the merge will do, and the report says what is left to do. Each test then lets that happen.

use super::{
    assert_has,
    chains::{deployed, holds, net, reader},
    empty_stacks, extra, file, output, reading, reviewed_in, set,
};
use crate::support::{
    github::Fault,
    tools::write,
    world::{World, module, pause, running},
};

fn headline(world: &World, pull: u64) -> String {
    world.said(pull, "review").lines().next().unwrap().to_owned()
}

#[test]
fn a_stack_behind_a_colleagues_held_change_is_blocked_and_gets_a_command_of_its_own() {
    let world = empty_stacks(&["net, deploy: on-request", "app, dependsOn: net"]);
    let colleague = world.reviewed(&[set("net", 1)]);
    assert_has(&headline(&world, colleague), "1 stack is held for a command");
    world.merge(colleague).run().ends(0, "net=held");

    let revert = world.reviewed(&[set("app", 1)]);
    assert_has(&headline(&world, revert), "1 stack is blocked");
    assert_has(
        &world.said(revert, "review"),
        "`app` is blocked by `net`, which is held. `net` has undeployed changes from #1.",
    );
    world.merge(revert).run().ends(0, "app=blocked, net=pending");
    let report = world.said(revert, "report");
    assert_has(report.lines().next().unwrap(), "1 stack did not deploy");
    assert_has(&report, "`app` is not up to date. @author @maintainer");
    assert_has(&report, "It does not deploy `net`");

    let own = report.lines().find(|line| line.starts_with("/sluiceway ") && line.ends_with(" app")).unwrap();
    world.say(revert, "author", own).run().expect(0);
    assert_eq!((world.value("app"), world.value("net")), (1.into(), serde_json::Value::Null));
}

#[test]
fn the_headline_counts_only_what_deploys_and_an_approval_counts_once_it_is_given() {
    let world = empty_stacks(&["dev", "prod, requireApproval: true"]);
    let pull = world.reviewed(&[set("dev", 1), set("prod", 1)]);
    assert_has(&headline(&world, pull), "1 stack changes when this merges");
    assert_has(&world.said(pull, "review"), "from somebody other than `author` who has write access");
    world.github.state().review(pull, "maintainer", "APPROVED");
    world.on_pull(pull).run().expect(0);
    assert_has(&headline(&world, pull), "2 stacks change when this merges");
    world.merge(pull).run().ends(0, "dev=deployed, prod=deployed");
}

#[test]
fn a_state_is_in_doubt_during_an_apply_and_a_failed_dependency_blocks() {
    let world = empty_stacks(&["net", "app, dependsOn: net"]);
    let failing = running("x", &format!("{}; false", pause("apply")), "");
    let mut applying = world.merge(world.reviewed(&[file("net/x.tf", failing)])).start();
    applying.until("apply.waits");
    assert_has(&world.said(world.reviewed(&[extra("net", "y")]), "review"), "`net` has a state in doubt");
    write(&world.path("state/apply.go"), "");
    applying.finish().ends(1, "net=failed");
    assert_has(&world.said(world.reviewed(&[set("app", 1)]), "review"), "blocked by `net`, which has failed");
}

#[test]
fn without_the_ledger_the_review_says_once_that_it_cannot_know() {
    let world = empty_stacks(&["a", "b"]);
    world.github.trap("GET /deployments", 0, usize::MAX, Fault::Refuse(403, &[]));
    let review = world.said(world.reviewed(&[set("a", 1), set("b", 1)]), "review");
    assert_eq!(review.matches("`deployments: read`").count(), 1, "{review}");
}

#[test]
fn the_held_stacks_of_a_chain_get_one_block_that_works_as_one_comment() {
    let entries = ["net, deploy: on-request", "app, dependsOn: net, deploy: on-request"];
    let world = deployed(&entries, &[net(1), reader("app", "net", &holds("UP.id"))]);
    let (pull, before) = (world.reviewed(&[net(2)]), world.value("app"));
    world.merge(pull).run().ends(0, "app=blocked, net=held");
    let report = world.said(pull, "report");
    let block = report.split_once("as one comment:").unwrap().1.split("```").nth(1).unwrap();
    let lines = block.strip_prefix("text\n").unwrap();
    assert_eq!(Vec::from_iter(lines.lines().map(|line| line.rsplit(' ').next().unwrap())), ["net", "app"]);
    world.say(pull, "maintainer", lines).run().ends(0, "app=deployed, net=deployed");
    assert_ne!(world.value("app"), before);
}

#[test]
fn no_answer_promises_what_will_not_happen() {
    let world = empty_stacks(&["app, requireApproval: true"]);
    let pull = world.reviewed(&[set("app", 1)]);
    world.merge(pull).run().ends(1, "app=unreviewed");
    assert_has(&world.said(pull, "report"), "somebody with write access other than `author` posts");
    world.say(pull, "author", "/sluiceway apply").run().expect(0);
    assert_has(&world.said(pull, "answer"), "To deploy a stack that the merge did not deploy");

    let fork = world.propose(&[set("app", 2)]);
    world.github.state().pull(fork).fork = true;
    world.say(fork, "maintainer", "/sluiceway plan").run().expect(0);
    assert_has(&world.said(fork, "answer"), "no push to a fork is previewed");
}

#[test]
fn a_reader_of_an_undeployed_dependency_is_told_that_its_diff_may_change_or_waits() {
    let world =
        deployed(&["net, deploy: on-request", "app, dependsOn: net"], &[net(1), reader("app", "net", &holds("UP.id"))]);
    world.merge(world.reviewed(&[net(2), output("net", 1)])).run().ends(0, "app=blocked, net=held");
    let review = world.said(world.reviewed(&[extra("app", "x")]), "review");
    assert_has(&review, "`app` has a dependency that may deploy first");
    assert!(!review.contains("also have the changes of #1"), "{review}");
    world.on_pull(world.propose(&[reader("app", "net", &holds("UP.v"))])).run().ends(0, "app=waiting");
}

#[test]
fn the_review_names_the_readers_that_get_no_planned_outputs() {
    let world = empty_stacks(&["net, previewDependents: false", "mid, dependsOn: net", "app, dependsOn: mid"]);
    let passed_on = file("mid/out.tf", "output \"v\" {\n  value = terraform_data.a.input\n}");
    world.push(&[&[output("net", 1), passed_on][..], &reading("mid", "net"), &reading("app", "mid")].concat());
    ["net", "mid", "app"].iter().for_each(|dir| world.apply(dir));
    let without_new_outputs = world.said(world.reviewed(&[extra("net", "x"), extra("app", "x")]), "review");
    assert!(!without_new_outputs.contains("previewDependents") && !without_new_outputs.contains("may be blocked"));

    let pull = world.reviewed(&[output("net", 2), extra("app", "x")]);
    let review = world.said(pull, "review");
    assert_has(&review, "`app` and `mid` may change in ways that this review does not show, because `net` changes its");
    assert_has(&review, "`app` may be blocked by `mid`");
    world.merge(pull).run().ends(0, "app=blocked, mid=held, net=deployed");
}

#[test]
fn a_reader_in_another_scope_is_told_that_its_diff_may_change() {
    let world = deployed(&["net", "app, dependsOn: net"], &[net(1), reader("app", "net", &holds("UP.id"))]);
    let pull = reviewed_in(&world, &["app"], &[net(2), extra("app", "x")]);
    assert_has(&world.said(pull, "review:app"), "`app` has a dependency that may deploy first");
}

#[test]
fn two_authors_deploy_a_chain_by_each_posting_its_block_once() {
    let entries = ["net, requireApproval: true", "app, dependsOn: net, requireApproval: true"];
    let world = deployed(&entries, &[[set("net", 1), output("net", 1)], reading("app", "net")].concat());
    world.merge(world.reviewed(&[output("net", 2)])).run().expect(0);
    let second = world.reviewed(&[output("net", 3), extra("app", "x")]);
    world.github.state().pull(second).author = "maintainer".to_owned();
    world.merge(second).run();
    let report = world.said(second, "report");
    let block = report.split_once("as one comment:").unwrap().1.split("```").nth(1).unwrap();
    world.say(second, "author", &block["text".len()..]).run().ends(1, "app=blocked, net=failed");
    world.say(second, "maintainer", &block["text".len()..]).run().ends(0, "app=deployed, net=deployed");
    assert_eq!(world.value("app"), 3);
}

#[test]
fn the_report_rules_out_only_the_people_whose_command_is_not_enough() {
    let world = empty_stacks(&["app, requireApproval: true"]);
    world.merge(world.reviewed(&[set("app", 1)])).run().ends(1, "app=unreviewed");
    let second = world.reviewed(&[extra("app", "x")]);
    world.github.state().pull(second).author = "maintainer".to_owned();
    world.github.state().review(second, "author", "APPROVED");
    world.merge(second).run().ends(1, "app=unreviewed");
    assert_has(&world.said(second, "report"), "other than `author` posts this");
    world.confirm(second).run().ends(0, "app=deployed");
}

#[test]
fn a_delete_that_comes_from_planned_outputs_does_not_hold_the_dependency_back() {
    let net = |count: u32| {
        let code = format!(
            "resource \"terraform_data\" \"nat\" {{\n  count = {count}\n}}\noutput \"ids\" {{\n  value = terraform_data.nat[*].id\n}}"
        );
        file("net/main.tf", module("net", &code))
    };
    let app = reader("app", "net", "resource \"terraform_data\" \"route\" {\n  count = length(UP.ids)\n}");
    let world = deployed(&["net", "app, dependsOn: net, deploy: unless-destroy"], &[net(2), app]);
    let pull = world.reviewed(&[net(1)]);
    assert_has(&headline(&world, pull), "1 stack changes when this merges, 1 stack is held");
    assert_has(&world.said(pull, "review"), "`app` deletes objects only after the deletes in `net`");
    world.merge(pull).run().ends(0, "app=held, net=deployed");
}

#[test]
fn a_review_says_that_its_deploy_ends_the_review_of_a_held_reader() {
    let entries = ["net", "app, dependsOn: net, deploy: on-request"];
    let world = deployed(&entries, &[net(1), reader("app", "net", &holds("UP.id"))]);
    world.merge(world.reviewed(&[net(2)])).run().ends(0, "app=held, net=deployed");
    let pull = world.reviewed(&[extra("net", "x")]);
    assert_has(
        &world.said(pull, "review"),
        "`app` has undeployed changes from #1. Their review relies on the present outputs of `net`",
    );
    world.merge(pull).run().ends(0, "app=pending, net=deployed");
}

#[test]
fn a_stack_whose_outputs_will_deploy_is_not_counted_as_in_sync() {
    let app = reader("app", "net", &holds("UP.v > 0"));
    let world =
        deployed(&["net", "app, dependsOn: net", "other"], &[set("net", 0), output("net", 1), app, set("other", 0)]);
    let pull = world.reviewed(&[output("net", 2), set("other", 1)]);
    assert_has(&world.said(pull, "review"), "\n1 stack is in sync.");
    world.merge(pull).run().ends(0, "app=in-sync, net=deployed, other=deployed");
}

#[test]
fn a_revert_that_changes_nothing_says_which_blocked_stack_it_sets_free() {
    let entries = ["net, deploy: on-request", "app, dependsOn: net"];
    let world = deployed(&entries, &[set("net", 1), set("app", 1)]);
    let held = world.reviewed(&[set("net", 2)]);
    world.merge(held).run().ends(0, "net=held");
    world.merge(world.reviewed(&[set("app", 2)])).run().ends(0, "app=blocked, net=pending");

    let revert = world.reviewed(&[set("net", 1)]);
    assert_has(&world.said(revert, "review"), "`app` has undeployed changes from #2. They wait for `net`.");
    world.merge(revert).run().ends(0, "app=deployed, net=in-sync");
    let follow_up = world.said(held, "report");
    assert_has(&follow_up, "`net` needs no deploy any more");
    assert!(!follow_up.contains("deployed"), "nothing of the reverted change has deployed: {follow_up}");
}

#[test]
fn a_dependent_that_an_earlier_push_left_undeployed_does_not_fail_a_colleagues_merge() {
    let world = deployed(&["dev", "prod, dependsOn: dev, requireApproval: true"], &[set("dev", 1), set("prod", 1)]);
    world.push(&[set("prod", 2)]).run().ends(1, "prod=unreviewed");
    let colleague = world.reviewed(&[set("dev", 2)]);
    assert_has(&world.said(colleague, "review"), "will also need a second person's consent to this pull request");
    world.merge(colleague).run().ends(0, "dev=deployed, prod=pending");
}

#[test]
fn a_hotfix_that_skips_the_order_is_not_reported_as_the_deploy_of_the_held_change() {
    let entries = ["net, deploy: unless-destroy", "app, dependsOn: net"];
    let world = deployed(&entries, &[net(1), reader("app", "net", &holds("UP.id"))]);
    let held = world.reviewed(&[net(2)]);
    world.merge(held).run().ends(0, "app=blocked, net=held");
    let hotfix = world.reviewed(&[extra("app", "image")]);
    world.merge(hotfix).run().ends(0, "app=blocked, net=pending");
    let report = world.said(hotfix, "report");
    let skipping = report.lines().rfind(|line| line.starts_with("/sluiceway ") && line.ends_with(" app")).unwrap();
    world.say(hotfix, "author", skipping).run().ends(0, "app=deployed");

    assert_eq!(world.comments(held, "report").len(), 1);
    world.say(held, "author", "/sluiceway status").run().expect(0);
    assert_has(&world.said(held, "answer"), "| `app` | awaits the outputs of `net` |");
}

#[test]
fn the_forecast_counts_an_approval_that_came_after_an_earlier_merge() {
    let world = empty_stacks(&["app, requireApproval: true"]);
    let first = world.reviewed(&[set("app", 1)]);
    world.github.state().pull(first).author = "maintainer".to_owned();
    world.merge(first).run().ends(1, "app=unreviewed");
    let second = world.reviewed(&[set("app", 2)]);
    assert_has(&world.said(second, "review"), "`maintainer`");

    world.github.state().review(first, "author", "APPROVED");
    world.on_pull(second).run().expect(0);
    assert!(!world.said(second, "review").contains("`maintainer`"), "{}", world.said(second, "review"));
    world.github.state().review(second, "maintainer", "APPROVED");
    world.merge(second).run().ends(0, "app=deployed");
}

#[test]
fn a_stack_whose_steps_are_still_to_run_is_not_called_in_sync() {
    let world = empty_stacks(&["app, steps: {afterDeploy: 'exit 1'}"]);
    world.merge(world.reviewed(&[set("app", 1)])).run().ends(1, "app=failed");
    let pull = world.reviewed(&[file("app/notes.tf", "# A comment.")]);
    assert_has(&world.said(pull, "review"), "steps from an earlier deploy are still to run");
    assert!(!world.said(pull, "review").contains("in sync"));
    world.merge(pull).run().ends(1, "app=failed");
}

#[test]
fn the_review_names_a_stack_that_the_merge_deploys_for_an_earlier_pull_request() {
    let world = empty_stacks(&["dev", "prod, requireApproval: true"]);
    let first = world.reviewed(&[set("prod", 1)]);
    world.merge(first).run().ends(1, "prod=unreviewed");
    let second = world.reviewed(&[set("dev", 1)]);
    assert!(!world.said(second, "review").contains("`prod`"));
    world.github.state().review(first, "maintainer", "APPROVED");
    world.on_pull(second).run().expect(0);
    assert_has(
        &world.said(second, "review"),
        "`prod` has undeployed changes from #1. **The next deploy run tries them again",
    );
    world.merge(second).run().ends(0, "dev=deployed, prod=deployed");
}

#[test]
fn a_blocked_reader_with_an_empty_diff_is_not_said_to_need_a_deploy() {
    let net = |value| file("net/main.tf", module("net", &format!("output \"v\" {{\n  value = {value}\n}}")));
    let entries = ["net, deploy: on-request", "app, dependsOn: net"];
    let world = deployed(&entries, &[net(1), reader("app", "net", &holds("UP.v"))]);
    world.merge(world.reviewed(&[net(2)])).run().ends(0, "app=blocked, net=held");
    let comment = world.said(world.reviewed(&[file("app/notes.tf", "# A comment.")]), "review");
    assert_has(&comment, "`app` is blocked by `net`");
    world.apply("net");
    for review in [comment, world.said(world.reviewed(&[net(1)]), "review")] {
        assert!(!review.contains("deployInSync") && !review.contains("`app` is not going to deploy"), "{review}");
    }
}

#[test]
fn a_review_after_a_failed_apply_does_not_say_that_nothing_deployed() {
    let world = empty_stacks(&["app"]);
    let failing =
        file("app/fails.tf", crate::support::world::running("fails", "exit 1", "depends_on = [terraform_data.a]"));
    world.merge(world.reviewed(&[set("app", 1), failing])).run().ends(1, "app=failed");
    let review = world.said(world.reviewed(&[set("app", 2)]), "review");
    assert_has(&review, "An apply of `app` has failed, so some changes from #1 may be live");
}

#[test]
fn a_bot_is_not_offered_as_the_second_of_two_authors() {
    let world = empty_stacks(&["app, requireApproval: true"]);
    let bump = world.reviewed(&[set("app", 1)]);
    world.github.state().pull(bump).author = "renovate[bot]".to_owned();
    world.merge(bump).run().ends(1, "app=unreviewed");
    let pull = world.reviewed(&[set("app", 2)]);
    world.merge(pull).run().ends(1, "app=unreviewed");
    for text in [world.said(pull, "review"), world.said(pull, "report")] {
        assert_has(&text, "other than `author` and `renovate[bot]`");
        assert!(!text.contains("each other") && !text.contains("one after the other"), "{text}");
    }
}

#[test]
fn a_review_names_a_removed_output_and_the_merge_that_a_reader_waits_for() {
    let net = |name| file("net/main.tf", module("net", &format!("output \"{name}\" {{\n  value = 1\n}}")));
    let entries = ["net, deploy: on-request", "app, dependsOn: net"];
    let world = deployed(&entries, &[net("v"), reader("app", "net", &holds("UP.v"))]);
    let rename = world.reviewed(&[net("w"), reader("app", "net", &holds("UP.w"))]);
    assert_has(&world.said(rename, "review"), "only outputs: `v` and `w` (it removes `v`).");
    world.merge(rename).run().expect(0);
    let later = world.reviewed(&[super::extra("app", "x")]);
    assert_has(&world.said(later, "review"), "`net` has undeployed changes from #1.");
}

#[test]
fn a_guarded_stack_may_be_held_behind_a_push_that_no_run_has_recorded() {
    let world = empty_stacks(&["app, requireApproval: true"]);
    world.push(&[file("README.md", "")]).run().expect(0);
    let mistyped = crate::support::world::config(&["app, requireAproval: true"]);
    world.push(&[file(mistyped.0, mistyped.1), extra("app", "pushed")]).run().expect(2);
    let mended = crate::support::world::config(&["app, requireApproval: true"]);
    let pull = world.reviewed(&[file(mended.0, mended.1), set("app", 1)]);
    world.github.state().review(pull, "maintainer", "APPROVED");
    world.on_pull(pull).run().expect(0);
    assert_has(&headline(&world, pull), "1 stack may be held");
    world.merge(pull).run().ends(1, "app=unreviewed");
}

#[test]
fn a_failed_step_that_the_pull_request_removes_blocks_nothing() {
    let world = empty_stacks(&["app, steps: {afterDeploy: ['false']}", "web, dependsOn: app"]);
    world.merge(world.reviewed(&[set("app", 1)])).run().fails_with("app", "step");
    let (name, text) = crate::support::world::config(&["app", "web, dependsOn: app"]);
    let pull = world.reviewed(&[file(name, text), set("web", 1)]);
    assert_has(&headline(&world, pull), "1 stack changes when this merges");
    world.merge(pull).run().ends(0, "app=in-sync, web=deployed");
}

#[test]
fn a_held_dependencys_author_is_no_second_person_for_its_reader() {
    let world = empty_stacks(&["net, deploy: on-request", "app, dependsOn: net, requireApproval: true"]);
    let held = world.reviewed(&[set("net", 1)]);
    world.github.state().pull(held).author = "maintainer".to_owned();
    world.merge(held).run().ends(0, "net=held");
    let pull = world.reviewed(&[set("app", 1)]);
    assert_has(&world.said(pull, "review"), "other than `author` and `maintainer`");
    world.github.state().review(pull, "maintainer", "APPROVED");
    world.merge(pull).run().ends(0, "app=blocked, net=pending");
    assert_has(&world.said(pull, "report"), "still needs a command of its own");
    world.confirm(held).run().ends(1, "app=unreviewed, net=deployed");
}

#[test]
fn the_review_explains_a_guard_that_an_undeployed_change_has_dropped() {
    let world = empty_stacks(&["app, deploy: on-request"]);
    let (name, text) = crate::support::world::config(&["app"]);
    world.merge(world.reviewed(&[file(name, text), set("app", 1)])).run().ends(0, "app=held");
    assert_has(
        &world.said(world.reviewed(&[set("app", 2)]), "review"),
        "`app` has stricter guards than the config shows",
    );
}
