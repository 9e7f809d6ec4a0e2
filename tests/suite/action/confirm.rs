//! The way forward: a command in a comment, or `workflow_dispatch`.

use super::{assert_has, empty_stacks, extra, file, set};
use crate::support::{
    git::GONE,
    world::{World, lines_to_copy},
};

/// A merged pull request whose stack is held, with its line to copy.
fn held(more: &str) -> (World, u64, String) {
    let world = empty_stacks(&[&format!("app, deploy: on-request{more}"), "other"]);
    let pull = world.reviewed(&[set("app", 1)]);
    world.github.state().review(pull, "maintainer", "APPROVED");
    world.merge(pull).run().ends(0, "app=held");
    let line = lines_to_copy(&world.said(pull, "report"));
    (world, pull, line)
}

#[test]
fn the_line_from_the_report_deploys_a_held_stack_and_leaves_its_marks() {
    let (world, pull, line) = held("");
    let job = world.say(pull, "author", &format!("Checked with the team.\r\n`{line}`"));
    job.run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), 1);
    assert_has(&world.said(pull, "answer"), "1 stack deployed");
    assert_eq!(
        world.marks().iter().map(|mark| mark["mark"].as_str().unwrap()).collect::<Vec<_>>(),
        ["started", "finished", "started", "deploying", "finished"]
    );
    job.rerun().ends(0, "app=in-sync");
    assert_eq!((world.comments(pull, "answer").len(), world.deploys().len()), (1, 1));
}

#[test]
fn a_code_that_is_not_the_fresh_one_is_answered_with_the_new_line() {
    let (world, pull, line) = held("");
    world.merge(world.propose(&[extra("app", "b")]));
    world.say(pull, "maintainer", &line).run().ends(1, "app=moved");
    assert!(world.objects("app").is_empty());
    world.say(pull, "maintainer", &lines_to_copy(&world.said(pull, "answer"))).run().ends(0, "app=deployed");
    assert_eq!(world.objects("app").len(), 2);
}

#[test]
fn a_bare_hash_accepts_the_values_as_they_are_and_an_empty_diff_deploys_too() {
    let (world, pull, line) = held("");
    world.merge(world.propose(&[set("app", 2)]));
    world.say(pull, "maintainer", &line).run().ends(1, "app=moved");
    world.say(pull, "maintainer", &format!("{} app", line.rsplit_once('-').unwrap().0)).run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), 2);

    world.merge(world.propose(&[file("app/out.tf", "output \"o\" {\n  value = \"published\"\n}")]));
    let empty = world.on("workflow_dispatch").run().ends(0, "app=in-sync, other=in-sync").code("app");
    world.on("workflow_dispatch").input("stack", "app").input("hash", &empty).run().ends(0, "app=deployed");
    assert_has(&std::fs::read_to_string(world.path("state/app.tfstate")).unwrap(), "published");
}

#[test]
fn a_command_is_refused_before_any_tool_runs() {
    let (world, pull, line) = held("");
    let open = world.propose(&[set("other", 1)]);
    let off_branch = world.github.state().pull(open).head.clone();
    world.wrap("tofu", "touch @STATE@/ran");
    let refused = |job: crate::support::job::Job<'_>, thread, id, why| {
        job.run().fails_with(id, "refused");
        assert_has(&world.said(thread, "answer"), why);
    };
    refused(world.say(pull, "reader", &line), pull, "app", "need write access");
    refused(world.say(pull, "stranger", &line), pull, "app", "need write access");
    refused(world.say(open, "maintainer", &line), open, "app", "is not merged");
    refused(world.say(pull, "maintainer", &line.replace(" app", " ap")), pull, "ap", "Did you mean `app`?");
    let mut elsewhere = world.say(pull, "maintainer", &line);
    elsewhere.commit = off_branch;
    refused(elsewhere, pull, "app", "not on the deploy branch");
    let behind = world.say(pull, "maintainer", &line);
    world.merge(world.propose(&[set("app", 2)]));
    refused(behind, pull, "app", "has a newer commit");

    world.say(pull, "maintainer", "/sluiceway deploy app").run().expect(1);
    assert_has(&world.said(pull, "answer"), "Copy the whole command");
    assert!(!world.path("state/ran").exists() && world.deploys().is_empty());
}

#[test]
fn a_checkout_that_is_behind_by_an_unrelated_change_may_deploy() {
    let (world, pull, line) = held("");
    let job = world.say(pull, "maintainer", &line);
    world.merge(world.propose(&[set("other", 1)]));
    job.run().ends(0, "app=deployed");
    assert!(world.value("app") == 1 && world.objects("other").is_empty());
}

#[test]
fn chatter_quotes_edits_and_our_own_report_do_nothing() {
    let (world, pull, line) = held("");
    let mut edited = world.say(pull, "maintainer", &line);
    edited.payload["action"] = "edited".into();
    for job in [
        world.say(pull, "maintainer", "Thanks!"),
        world.say(pull, "maintainer", &format!("> {line}")),
        world.say(pull, "maintainer", &world.said(pull, "report")),
        edited,
    ] {
        assert!(job.run().ends(0, "").logs("Nothing to do").requests.is_empty());
    }
    assert!(world.objects("app").is_empty());
}

#[test]
fn with_require_approval_the_author_cannot_confirm_by_any_route() {
    let (world, pull, line) = held(", requireApproval: true");
    let unrelated = world.propose(&[file("README.md", "")]);
    world.github.state().pull(unrelated).author = "maintainer".to_owned();
    world.merge(unrelated).run().expect(0);
    let dispatch = world
        .on("workflow_dispatch")
        .input("stack", "app")
        .input("hash", line.split(' ').nth(2).unwrap())
        .env("GITHUB_ACTOR", "author");
    for job in [world.say(pull, "author", &line), world.say(unrelated, "author", &line), dispatch] {
        job.run().fails_with("app", "refused").logs("somebody other than the pull request's author");
    }
    assert!(world.objects("app").is_empty());
    world.say(pull, "maintainer", &line).run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), 1);
}

#[test]
fn unless_destroy_holds_only_a_replace_or_a_delete() {
    let world = empty_stacks(&["app, deploy: unless-destroy"]);
    world.merge(world.reviewed(&[extra("app", "b")])).run().ends(0, "app=deployed");
    let pull = world.reviewed(&[file("app/b.tf", GONE)]);
    world.merge(pull).run().ends(0, "app=held");
    assert_eq!(world.objects("app").len(), 1);
    world.confirm(pull).run().ends(0, "app=deployed");
    assert!(world.objects("app").is_empty());
}

#[test]
fn a_forks_change_is_held_and_several_lines_confirm_it() {
    let world = empty_stacks(&["a", "b"]);
    let pull = world.propose(&[set("a", 1), set("b", 1)]);
    world.github.state().pull(pull).fork = true;
    world.merge(pull).run().ends(0, "a=held, b=held").logs("came from a fork");
    assert!(world.objects("a").is_empty());
    world.confirm(pull).run().ends(0, "a=deployed, b=deployed");
    assert_eq!((world.value("a"), world.value("b")), (1.into(), 1.into()));
}

#[test]
fn an_older_job_that_runs_again_does_not_let_the_author_confirm() {
    let world = empty_stacks(&["app, requireApproval: true", "other"]);
    let older = world.merge(world.reviewed(&[set("other", 1)]));
    older.run().ends(0, "other=deployed");
    let code = world.merge(world.reviewed(&[set("app", 1)])).run().ends(1, "app=unreviewed").code("app");
    older.rerun().expect(0);
    let dispatch = world.on("workflow_dispatch").input("stack", "app").input("hash", &code);
    dispatch.env("GITHUB_ACTOR", "author").run().fails_with("app", "refused");
    assert!(world.objects("app").is_empty());
}
