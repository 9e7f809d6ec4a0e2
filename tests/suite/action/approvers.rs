//! Only a stack's approvers count as the second person, and only they may give its commands.

use super::{assert_has, empty_stacks, extra, file, set};
use crate::support::{
    github::TEAMS_TOKEN,
    world::{World, config, lines_to_copy},
};

/// `lead` is in the team `platform`, and `newcomer` is only invited. `maintainer` merely has write access.
pub fn with_team(entries: &[&str]) -> World {
    let mut world = empty_stacks(entries);
    world.set("INPUT_TEAMS-TOKEN", TEAMS_TOKEN);
    world.github.state().access.extend([("lead", "write"), ("newcomer", "write")]);
    world.github.state().teams.insert("platform", [("lead", "active"), ("newcomer", "pending")].into());
    world
}

fn approved_by(world: &World, person: &str, files: &[(String, String)]) -> u64 {
    let pull = world.reviewed(files);
    world.github.state().review(pull, person, "APPROVED");
    pull
}

#[test]
fn only_an_approver_counts_and_only_an_approver_may_confirm() {
    let world = with_team(&["app, approvers: ['@Acme/Platform']"]);
    let pull = approved_by(&world, "maintainer", &[set("app", 1)]);
    assert_has(&world.said(pull, "review"), "needs an approval from an approver (`acme/platform`) other than `author`");
    world.merge(pull).run().ends(1, "app=unreviewed");
    let report = world.said(pull, "report");
    assert_has(&report, "an approver (`acme/platform`) other than `author` posts this");

    for person in ["maintainer", "newcomer"] {
        world
            .say(pull, person, &lines_to_copy(&report))
            .run()
            .fails_with("app", "refused")
            .logs("only `acme/platform`");
    }
    world.say(pull, "maintainer", "/sluiceway unlock 1 app").run().expect(1);
    assert!(world.value("app").is_null());
    world.say(pull, "lead", &lines_to_copy(&report)).run().ends(0, "app=deployed");
    world.merge(approved_by(&world, "lead", &[set("app", 2)])).run().ends(0, "app=deployed");
}

#[test]
fn a_team_that_cannot_be_read_refuses_and_names_the_token_but_keeps_the_review() {
    let world = with_team(&["app, approvers: [acme/platform]"]);
    let pull = approved_by(&world, "lead", &[set("app", 1)]);
    let merge = world.merge(pull);
    merge.clone().input("teams-token", "").run().ends(1, "app=unreviewed").logs("give the `teams-token` input a token");
    let command = world.say(pull, "lead", &lines_to_copy(&world.said(pull, "report")));
    command.input("teams-token", "").run().fails_with("app", "refused").logs("`Members: read`");
    merge.rerun().ends(0, "app=deployed");
}

#[test]
fn a_change_that_adds_an_approver_is_judged_by_the_old_list() {
    let world = with_team(&["app, approvers: [lead]"]);
    let (name, text) = config(&["app, approvers: [lead, maintainer]"]);
    let pull = approved_by(&world, "maintainer", &[file(name, text), set("app", 1)]);
    assert_has(&world.said(pull, "review"), "it lets somebody new approve `app`");
    world.merge(pull).run().ends(1, "app=unreviewed");
    world.confirm(pull).run().fails_with("app", "refused");
    world.say(pull, "lead", &lines_to_copy(&world.said(pull, "report"))).run().ends(0, "app=deployed");
    world.merge(approved_by(&world, "maintainer", &[extra("app", "x")])).run().ends(0, "app=deployed");
}

#[test]
fn the_review_names_the_old_approvers_when_a_change_swaps_them_for_others() {
    let world = with_team(&["app, approvers: [lead]"]);
    let (name, text) = config(&["app, approvers: [maintainer]"]);
    assert_has(&world.said(world.reviewed(&[file(name, text), set("app", 1)]), "review"), "from an approver (`lead`)");
}

#[test]
fn the_review_and_the_report_say_when_the_only_approver_is_the_author() {
    let world = with_team(&["app, approvers: [author]"]);
    let pull = world.reviewed(&[set("app", 1)]);
    world.merge(pull).run().ends(1, "app=unreviewed");
    ["review", "report"].iter().for_each(|kind| assert_has(&world.said(pull, kind), "nobody can consent to them"));
}
