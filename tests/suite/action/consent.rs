//! With `requireApproval`, every change that goes out needs a second person.

use super::{assert_has, empty_stacks, extra, file, merge_together, output, reading, reviewed_in, scoped, set};
use crate::support::{
    job::Job,
    world::{World, config},
};

const PEOPLE: [&str; 2] = ["author", "maintainer"];

fn dispatch<'w>(world: &'w World, by: &str, hash: &str) -> Job<'w> {
    world.on("workflow_dispatch").input("stack", "app").input("hash", hash).env("GITHUB_ACTOR", by)
}

/// `app` needs approval, and holds the output of `net`.
fn with_guarded_reader(net: &str) -> World {
    let world = empty_stacks(&[net, "app, dependsOn: net, requireApproval: true"]);
    world.push(&[[output("net", 1)].as_slice(), &reading("app", "net")].concat());
    ["net", "app"].iter().for_each(|dir| world.apply(dir));
    world
}

#[test]
fn an_author_cannot_ship_a_change_by_approving_a_later_one() {
    for (approver, status, state) in [("author", 1, "app=unreviewed"), ("maintainer", 0, "app=deployed")] {
        let world = empty_stacks(&["app, requireApproval: true"]);
        world.merge(world.reviewed(&[set("app", 1)])).run().ends(1, "app=unreviewed");
        let bump = world.reviewed(&[file(".github/workflows/deploy.yml", "# sluiceway, one release later")]);
        world.github.state().pull(bump).author = "dependabot[bot]".to_owned();
        world.github.state().review(bump, approver, "APPROVED");
        world.merge(bump).run().ends(status, state);
        if status == 1 {
            assert_has(&world.said(bump, "report"), "`#1` needs somebody other than `author`");
            world.confirm(bump).run().ends(0, "app=deployed");
        }
        assert_eq!(world.value("app"), 1);
    }
}

#[test]
fn the_author_of_a_direct_push_is_who_pushed_it_even_if_its_run_was_dropped() {
    for is_dropped in [false, true] {
        let world = empty_stacks(&["app, requireApproval: true"]);
        world.push(&[file("README.md", "")]).run().expect(0);
        let mut push = world.move_main_as("author", &world.commit(Some(&world.tip()), &[set("app", 1)]));
        if is_dropped {
            push = world.merge(world.propose(&[file("README.md", "later")]));
        }
        let hash = push.run().code("app");
        dispatch(&world, "author", &hash).run().fails_with("app", "refused");
        assert!(world.objects("app").is_empty());
        dispatch(&world, "maintainer", &hash).run().ends(0, "app=deployed");
    }
}

#[test]
fn a_forced_push_is_the_change_of_who_forced_it_even_if_its_run_was_dropped() {
    let world = empty_stacks(&["app, requireApproval: true"]);
    let base = world.tip();
    let hash = world.push(&[set("app", 1)]).run().code("app");
    dispatch(&world, "author", &hash).run().ends(0, "app=deployed");
    world.move_main_as("author", &base);
    let later = world.propose(&[file("README.md", "later")]);
    world.github.state().pull(later).author = "somebody".to_owned();
    let hash = world.merge(later).run().code("app");
    dispatch(&world, "author", &hash).run().fails_with("app", "refused");
    dispatch(&world, "maintainer", &hash).run().ends(0, "app=deployed");
}

#[test]
fn a_push_of_unknown_origin_needs_two_people() {
    let world = empty_stacks(&["app, requireApproval: true"]);
    world.push(&[file("README.md", "")]).run().expect(0);
    world.push(&[set("app", 1)]);
    world.github.state().pushes.clear();
    let hash = world.merge(world.propose(&[file("README.md", "later")])).run().code("app");
    for _ in 0..2 {
        dispatch(&world, "author", &hash).run().fails_with("app", "refused").logs("needs two people");
    }
    dispatch(&world, "maintainer", &hash).run().ends(0, "app=deployed");
}

#[test]
fn a_change_that_comes_through_a_dependency_in_another_scope_keeps_its_author() {
    let world = with_guarded_reader("net");
    let job = world.merge(reviewed_in(&world, &["net"], &[output("net", 2)]));
    scoped(&job, "net").run().ends(0, "net=deployed");
    let hash = scoped(&job, "app").run().ends(0, "app=held").code("app");
    scoped(&dispatch(&world, "author", &hash), "app").run().fails_with("app", "refused");
    assert_eq!(world.value("app"), 1);
    scoped(&dispatch(&world, "maintainer", &hash), "app").run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), 2);
}

#[test]
fn two_people_who_changed_a_dependency_can_deploy_its_reader_together() {
    let world = with_guarded_reader("net, previewDependents: false");
    let mut hash = String::new();
    for (index, by) in PEOPLE.iter().enumerate() {
        let pull = world.reviewed(&[output("net", 2 + index as u32)]);
        world.github.state().pull(pull).author = by.to_string();
        world.github.state().review(pull, PEOPLE[1 - index], "APPROVED");
        hash = world.merge(pull).run().ends(0, "app=held, net=deployed").code("app");
    }
    dispatch(&world, "author", &hash).run().fails_with("app", "refused").logs("#1 needs somebody other than `author`");
    dispatch(&world, "maintainer", &hash).run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), 3);
}

#[test]
fn a_guarded_reader_deploys_by_the_approved_reviews_of_its_dependency() {
    let world = with_guarded_reader("net");
    let approved = world.reviewed(&[output("net", 2)]);
    world.github.state().review(approved, "maintainer", "APPROVED");
    world.merge(approved).run().ends(0, "app=deployed, net=deployed");
    let hash =
        world.merge(world.reviewed(&[output("net", 3)])).run().ends(1, "app=unreviewed, net=deployed").code("app");
    dispatch(&world, "author", &hash).run().fails_with("app", "refused");
    assert_eq!(world.value("app"), 2);
}

#[test]
fn commands_add_up_only_for_the_same_diff() {
    let world = empty_stacks(&["app, requireApproval: true"]);
    let pulls = ["x", "y"].map(|name| world.reviewed(&[extra("app", name)]));
    world.github.state().pull(pulls[1]).author = "maintainer".to_owned();
    merge_together(&world, &pulls).run().ends(1, "app=unreviewed");
    world.confirm(pulls[1]).run().fails_with("app", "refused");
    assert_has(&world.said(pulls[1], "answer"), "The command of `maintainer` is recorded");

    let hash = world.merge(world.reviewed(&[extra("app", "z")])).run().ends(1, "app=unreviewed").code("app");
    dispatch(&world, "author", &hash).run().fails_with("app", "refused");
    assert!(world.objects("app").is_empty());
    dispatch(&world, "maintainer", &hash).run().ends(0, "app=deployed");
    assert_eq!(world.objects("app").len(), 3);
}

#[test]
fn the_author_of_a_dependency_is_known_although_the_readers_job_never_saw_that_deploy() {
    for joins_the_scopes in [false, true] {
        let world = with_guarded_reader("net");
        let first = world.merge(world.propose(&[file("README.md", "")]));
        ["net", "app"].iter().for_each(|scope| drop(scoped(&first, scope).run().expect(0)));
        scoped(&world.merge(reviewed_in(&world, &["net"], &[output("net", 2)])), "net").run().ends(0, "net=deployed");
        let later = world.merge(world.propose(&[file("README.md", "later")]));
        let hash = world.on("schedule").run().code("app");
        let command = match joins_the_scopes {
            true => {
                later.run().ends(0, "app=held");
                dispatch(&world, "author", &hash)
            }
            false => scoped(&dispatch(&world, "author", &hash), "app"),
        };
        command.run().fails_with("app", "refused");
        assert_eq!(world.value("app"), 1);
    }
}

#[test]
fn a_change_from_a_time_when_no_scope_had_the_stack_needs_a_second_person() {
    let world = empty_stacks(&["app, requireApproval: true", "other"]);
    let run = |job: Job<'_>, stacks: &str| job.input("scope", "all").input("stacks", stacks).run();
    run(world.push(&[file("README.md", "")]), "*").expect(0);
    run(world.push(&[file("README.md", "narrow")]), "other").expect(0);
    run(world.merge(world.propose(&[set("app", 1)])), "other").ends(0, "");
    let hash = run(world.push(&[file("README.md", "wide")]), "*").code("app");
    run(dispatch(&world, "author", &hash), "*").fails_with("app", "refused");
    run(dispatch(&world, "maintainer", &hash), "*").ends(0, "app=deployed");
}

#[test]
fn a_dependencys_change_keeps_its_author_while_the_reader_is_ignored_or_removed() {
    let (name, text) = config(&["net", "app, dependsOn: net, requireApproval: true"]);
    for leaving in [text.clone() + "ignore: app\n", config(&["net"]).1] {
        let world = with_guarded_reader("net");
        let change_config = |text: &str| {
            let pull = world.reviewed(&[file(name, text)]);
            world.github.state().pull(pull).author = "maintainer".to_owned();
            world.github.state().review(pull, "author", "APPROVED");
            world.merge(pull).run()
        };
        change_config(&leaving).expect(0);
        world.merge(world.reviewed(&[set("net", 1), output("net", 2)])).run().ends(0, "net=deployed");
        change_config(&text).expect(1).logs("#2 needs somebody other than `author`");
        assert_eq!(world.value("app"), 1);
    }
}

#[test]
fn a_reader_is_known_to_have_left_even_if_only_a_command_has_seen_its_removal() {
    let (name, text) = config(&["net", "app, dependsOn: net, requireApproval: true"]);
    let world = with_guarded_reader("net");
    let merge_config = |text: &str| {
        let pull = world.reviewed(&[file(name, text)]);
        world.github.state().pull(pull).author = "maintainer".to_owned();
        world.github.state().review(pull, "author", "APPROVED");
        world.merge(pull)
    };
    let _dropped_run = merge_config(&config(&["net"]).1);
    world.say(1, "maintainer", "/sluiceway deploy 0123456789abcdef net").run().ends(0, "net=in-sync");
    world.merge(world.reviewed(&[set("net", 1), output("net", 2)])).run().ends(0, "net=deployed");
    merge_config(&text).run().expect(1).logs("#2 needs somebody other than `author`");
    assert_eq!(world.value("app"), 1);
}

#[test]
fn a_reader_that_comes_back_to_its_scope_learns_what_its_dependency_has_deployed() {
    let world = with_guarded_reader("net");
    let run = |job: Job<'_>, stacks: &str| job.input("scope", "all").input("stacks", stacks).run();
    let unrelated_merge = |text: &str| world.merge(world.propose(&[file("README.md", text)]));
    run(unrelated_merge("first"), "*").expect(0);
    run(unrelated_merge("narrow"), "net").expect(0);
    let pull = world.propose(&[output("net", 2)]);
    run(world.on_pull(pull), "net").expect(0);
    run(world.merge(pull), "net").ends(0, "net=deployed");

    let hash = run(unrelated_merge("wide"), "*").code("app");
    run(world.say(pull, "maintainer", "/sluiceway status"), "*").expect(0);
    assert_has(&world.said(pull, "answer"), &format!("/sluiceway deploy {hash} app"));
    run(dispatch(&world, "author", &hash), "*").fails_with("app", "refused");
    run(dispatch(&world, "maintainer", &hash), "*").ends(0, "app=deployed");
    assert_eq!(world.value("app"), 2);
}

#[test]
fn a_change_to_an_ignored_dependency_keeps_its_author() {
    let world = with_guarded_reader("net");
    let (name, text) = config(&["net", "app, dependsOn: net, requireApproval: true", "other"]);
    let change_config = |text: &str| {
        let pull = world.reviewed(&[file(name, text), file("other/main.tf", "")]);
        world.github.state().pull(pull).author = "maintainer".to_owned();
        world.github.state().review(pull, "author", "APPROVED");
        world.merge(pull).run()
    };
    change_config(&(text.clone() + "ignore: [net, app]\n")).expect(0);
    world.merge(world.propose(&[set("net", 1), output("net", 2)])).run().ends(0, "");
    let hash = change_config(&text).code("app");
    assert_eq!(world.value("net"), 1);
    dispatch(&world, "author", &hash).run().fails_with("app", "refused").logs("#2 needs somebody other than `author`");
    dispatch(&world, "maintainer", &hash).run().ends(0, "app=deployed");
}

#[test]
fn an_approval_counts_as_it_stands_when_the_stack_deploys_and_not_as_it_was_at_the_merge() {
    for (before, after, state) in
        [("APPROVED", "CHANGES_REQUESTED", "unreviewed"), ("COMMENTED", "APPROVED", "deployed")]
    {
        let world = empty_stacks(&["net, deploy: on-request", "app, dependsOn: net, requireApproval: true"]);
        let pull = world.reviewed(&[set("net", 1), set("app", 1)]);
        world.github.state().review(pull, "maintainer", before);
        let hash = world.merge(pull).run().ends(0, "app=blocked, net=held").code("net");
        world.github.state().review(pull, "maintainer", after);
        let command = world.say(pull, "author", &format!("/sluiceway deploy {hash} net"));
        command.run().ends((state != "deployed").into(), &format!("app={state}, net=deployed"));
        assert_eq!(world.objects("app").is_empty(), state != "deployed");
    }
}
