//! Freezes and windows hold a stack and keep its review. A thaw, a resume or an override then deploys it.

use jiff::{Timestamp, ToSpan, tz::TimeZone};

use super::{approvers::with_team, assert_has, empty_stacks, file, set, unrelated_merge};
use crate::support::{
    job::Job,
    world::{World, config, pause},
};

pub fn resume(world: &World) -> Job<'_> {
    world.on("schedule").input("mode", "resume")
}

/// A freeze of today and tomorrow, so that midnight cannot end it during a test.
fn frozen_now() -> String {
    let today = TimeZone::UTC.to_datetime(Timestamp::now()).date();
    format!("freezes: [{{from: {today}, to: {}, reason: Holidays}}]", today + 1.day())
}

#[test]
fn a_planned_freeze_stops_merges_and_commands_and_the_review_says_so() {
    let world = empty_stacks(&[&format!("app, {}", frozen_now())]);
    let pull = world.reviewed(&[set("app", 1)]);
    assert_has(&world.said(pull, "review"), "in a freeze (`Holidays`)");
    let hash = world.merge(pull).run().ends(0, "app=held").code("app");
    world.say(pull, "maintainer", &format!("/sluiceway deploy {hash} app")).run().ends(0, "app=held");

    world.wrap("tofu", "exit 1");
    let idle = resume(&world).run().ends(0, "");
    assert!(idle.requests.len() <= 6 && world.value("app").is_null(), "{:?}", idle.requests);
    world.link("tofu", &crate::support::tools::tofu());
    let lifting = world.reviewed(&[config(&["app"])]);
    assert_has(&world.said(lifting, "review"), "`app` has undeployed changes from #1. **The freeze, window or soak");
    world.merge(lifting).run().ends(0, "app=deployed");
}

#[test]
fn a_closed_window_holds_the_stack_until_it_opens() {
    let day = TimeZone::UTC.to_datetime(Timestamp::now()).date() + 3.days();
    let world = empty_stacks(&[&format!("app, deployWindows: [{{days: {:?}, from: '09:00'}}]", day.weekday())]);
    let pull = world.reviewed(&[set("app", 1)]);
    world.merge(pull).run().ends(0, "app=held");
    assert_has(&world.said(pull, "report"), &format!("cannot deploy before {day} 09:00 (UTC)"));
    assert!(world.value("app").is_null());
}

#[test]
fn any_writer_freezes_and_only_an_approver_thaws_what_then_deploys() {
    let world = with_team(&["prod/app, approvers: [acme/platform]", "dev/app"]);
    let pull = world.reviewed(&[set("prod/app", 1), set("dev/app", 1)]);
    world.github.state().review(pull, "lead", "APPROVED");
    world.say(pull, "maintainer", "/sluiceway freeze prod/**\nThe database is on fire").run().expect(0);
    assert_has(&world.said(pull, "answer"), "`prod/app` is frozen by `maintainer` (`The database is on fire`)");

    world.merge(pull).run().ends(0, "dev/app=deployed, prod/app=held");
    world.say(pull, "maintainer", "/sluiceway thaw prod/**").run().fails_with("prod/app", "refused");
    resume(&world).run().ends(0, "");
    unrelated_merge(&world).expect(0);
    assert!(world.value("prod/app").is_null());
    world.say(pull, "lead", "/sluiceway thaw prod/**").run().ends(0, "prod/app=deployed");
}

#[test]
fn a_freeze_stops_a_run_that_is_still_previewing() {
    let world = empty_stacks(&["app"]);
    let pull = world.reviewed(&[set("app", 1)]);
    world.wrap("tofu", &format!("if [ $1 = plan ]; then {}; fi\nexec \"$real\" \"$@\"", pause("plan")));
    let mut running = world.merge(pull).start();
    running.until("plan.waits");
    world.say(pull, "maintainer", "/sluiceway freeze app").env("GITHUB_RUN_ID", "2").run().expect(0);
    crate::support::tools::write(&world.path("state/plan.go"), "");
    running.finish().ends(0, "app=held");
    assert!(world.value("app").is_null());
}

#[test]
fn an_override_passes_over_approval_and_freeze_but_never_over_the_hash() {
    let entry = format!("app, requireApproval: true, breakGlass: [acme/platform], {}", frozen_now());
    let world = with_team(&[&entry]);
    let (name, text) = config(&[&entry]);
    let pull = world.reviewed(&[file(name, text + "dashboard: {issue: true}\n"), set("app", 1)]);
    let hash = world.merge(pull).run().code("app");
    let post = |by, hash: &str, reason| world.say(pull, by, &format!("/sluiceway override {hash} app{reason}"));

    post("maintainer", &hash, "\nOutage").run().fails_with("app", "refused");
    post("lead", &hash, "").run().expect(1);
    post("lead", "0123456789abcdef", "\nOutage").run().ends(1, "app=moved");
    assert!(world.value("app").is_null());

    let ran = post("lead", &hash, "\nOutage").run().ends(0, "app=deployed");
    assert_eq!(ran.outputs["needs-attention"], "true");
    assert_has(&world.said(pull, "answer"), "`lead` overrode its guards (`Outage`)");
    let dashboard = world.github.state().issues.values().next().unwrap().body.clone();
    assert_has(&dashboard, "override");
}

#[test]
fn a_thaw_leaves_the_overlapping_freeze_of_a_colleague_alone() {
    let world = empty_stacks(&["prod/app", "prod/db"]);
    let pull = world.reviewed(&[set("prod/app", 1), set("prod/db", 1)]);
    world.say(pull, "author", "/sluiceway freeze prod/db\nMigration").run().expect(0);
    world.say(pull, "maintainer", "/sluiceway freeze prod/**\nIncident").run().expect(0);
    world.merge(pull).run().ends(0, "prod/app=held, prod/db=held");
    assert_has(&world.said(pull, "report"), "frozen by `author` (`Migration`) and by `maintainer` (`Incident`)");
    let thaw = world.say(pull, "maintainer", "/sluiceway thaw prod/**");
    thaw.run().ends(0, "prod/app=deployed");
    assert_has(&world.said(pull, "answer"), "`prod/db` is frozen by `author` (`Migration`)");
    thaw.rerun().ends(0, "");
    world.say(pull, "author", "/sluiceway thaw prod/db").run().ends(0, "prod/db=deployed");
}

#[test]
fn a_resume_that_could_not_read_the_team_deploys_when_it_runs_again() {
    let world = with_team(&["dev", "prod, promoteFrom: dev, soak: 1s, approvers: [acme/platform]"]);
    let pull = super::reviewed_in(&world, &["dev", "prod"], &[set("dev", 1), set("prod", 1)]);
    world.github.state().review(pull, "lead", "APPROVED");
    let merge = world.merge(pull);
    super::scoped(&merge, "prod").run().ends(0, "prod=blocked");
    super::scoped(&merge, "dev").run().ends(0, "dev=deployed");
    std::thread::sleep(std::time::Duration::from_secs(1));
    let job = super::scoped(&resume(&world), "prod");
    job.clone().input("teams-token", "").run().ends(1, "prod=unreviewed");
    job.rerun().ends(0, "prod=deployed");
}

#[test]
fn the_job_of_an_earlier_commit_keeps_a_freeze_that_a_later_commit_has_planned() {
    let world = empty_stacks(&["app"]);
    let late = world.merge(world.reviewed(&[set("app", 1)]));
    world.merge(world.reviewed(&[config(&[&format!("app, {}", frozen_now())])]));
    late.run().ends(0, "app=held").logs("in a freeze (`Holidays`)");
    assert!(world.value("app").is_null());
}

#[test]
fn a_rerun_does_not_bring_back_a_freeze_that_was_lifted() {
    let world = empty_stacks(&["app"]);
    let pull = world.reviewed(&[set("app", 1)]);
    let freeze = world.say(pull, "maintainer", "/sluiceway freeze app");
    freeze.run().expect(0);
    world.say(pull, "maintainer", "/sluiceway thaw app").run().expect(0);
    freeze.rerun().fails_with("app", "refused");
    world.merge(pull).run().ends(0, "app=deployed");
}

#[test]
fn a_thaw_says_that_a_stack_still_waits_for_its_frozen_source() {
    let world = empty_stacks(&["dev", "prod, promoteFrom: dev"]);
    let pull = world.reviewed(&[set("dev", 1), set("prod", 1)]);
    world.say(pull, "maintainer", "/sluiceway freeze **").run().expect(0);
    world.merge(pull).run().ends(0, "dev=held, prod=held");
    world.say(pull, "maintainer", "/sluiceway thaw prod").run().ends(0, "");
    assert_has(&world.said(pull, "answer"), "`prod` has undeployed changes that something else still stops");
}

#[test]
fn no_text_offers_a_command_for_now_during_a_freeze() {
    let world = empty_stacks(&[&format!("db, {}", frozen_now()), &format!("app, dependsOn: db, {}", frozen_now())]);
    let ran = world.push(&[set("db", 1), set("app", 1)]).run().logs("To deploy this diff after the hold has ended");
    assert!(!ran.log.contains("as it is now") && !ran.summary.contains("without waiting"), "{}", ran.summary);
}

#[test]
fn a_freeze_with_a_typo_says_first_that_nothing_is_frozen() {
    let world = empty_stacks(&["prod/app"]);
    let pull = world.propose(&[set("prod/app", 1)]);
    world.say(pull, "maintainer", "/sluiceway freeze prd/**").run().expect(1);
    assert_has(&world.said(pull, "answer"), "**This command has frozen nothing.**");
}

#[test]
fn a_command_that_a_freeze_stops_leaves_its_stack_as_it_was() {
    let world = empty_stacks(&["app"]);
    let pull = world.propose(&[set("app", 1)]);
    let command = format!("/sluiceway deploy {} app", world.merge(pull).run().ends(1, "app=unreviewed").code("app"));
    world.say(pull, "maintainer", "/sluiceway freeze app").run().expect(0);
    world.say(pull, "maintainer", &command).run().ends(0, "app=held");
    world.say(pull, "maintainer", "/sluiceway thaw app").run().ends(0, "");
    assert_has(&world.said(pull, "answer"), "`app` has undeployed changes that something else still stops");
    world.say(pull, "maintainer", &command).run().ends(0, "app=deployed");
}
