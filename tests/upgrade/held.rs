//! A release held a stack and wrote its deploy command.

use crate::{
    releases::{Release, from_each_release},
    support::world::{World, lines_to_copy},
    worlds::{KEY, NO_KEY, crash_at_the_first_tool, empty_stacks, file, merge_a_note, set, set_from_job},
};

from_each_release!(
    the_old_line_deploys_the_values_that_were_shown_and_no_others,
    the_old_code_deploys_by_a_dispatch,
    later_runs_still_report_the_stack_with_a_line_that_works,
    with_require_approval_the_author_still_cannot_confirm_by_any_route,
    a_stack_that_was_blocked_behind_it_goes_on_by_its_old_review,
    a_stack_failed_long_before_it_was_last_blocked,
    a_stack_failed_before_it_was_superseded,
);

struct Held {
    world: World,
    pull: u64,
    line: String,
}

/// The stack `app` is held, with the value "1".
fn held_by(release: Release, entry: &str, key: &str) -> Held {
    let mut world = empty_stacks(&[entry]);
    world.set("TF_VAR_size", "1");
    world.set("INPUT_FINGERPRINT-KEY", key);
    let pull = world.propose(&[set_from_job("app")]);
    release.runs(world.on_pull(pull)).run().ends(0, "app=pending");
    world.github.state().review(pull, "maintainer", "APPROVED");
    release.runs(world.merge(pull)).run().ends(0, "app=held");
    let line = lines_to_copy(&world.said(pull, "report"));
    Held { world, pull, line }
}

fn code_in(line: &str) -> &str {
    line.split(' ').nth(2).unwrap()
}

/// The first line to copy that a job's log offers.
fn line_in_log(log: &str) -> String {
    let start = log.find("/sluiceway deploy ").unwrap_or_else(|| panic!("the log offers no line:\n{log}"));
    log[start..].split_whitespace().take(4).collect::<Vec<_>>().join(" ")
}

fn the_old_line_deploys_the_values_that_were_shown_and_no_others(release: Release) {
    for key in [KEY, NO_KEY] {
        let Held { world, pull, line } = held_by(release, "app, deploy: on-request", key);
        world.say(pull, "maintainer", &line).env("TF_VAR_size", "200").run().ends(1, "app=moved");
        assert!(world.objects("app").is_empty());

        world.say(pull, "maintainer", &line).run().ends(0, "app=deployed");
        assert_eq!(world.value("app"), "1");
    }
}

pub fn the_old_code_deploys_by_a_dispatch(release: Release) {
    let Held { world, line, .. } = held_by(release, "app, deploy: on-request", KEY);
    world.on("workflow_dispatch").input("stack", "app").input("hash", code_in(&line)).run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), "1");
}

fn later_runs_still_report_the_stack_with_a_line_that_works(release: Release) {
    let Held { world, pull, .. } = held_by(release, "app, deploy: on-request", KEY);

    // The first of these runs reads the old marks, and the second reads what the first made of them.
    merge_a_note(&world).run().ends(0, "app=pending");
    let later = merge_a_note(&world).run().ends(0, "app=pending");
    assert_eq!(later.stack("app")["carried"], true);
    assert!(world.objects("app").is_empty());

    world.say(pull, "maintainer", &line_in_log(&later.log)).run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), "1");
}

fn with_require_approval_the_author_still_cannot_confirm_by_any_route(release: Release) {
    let Held { world, pull, line } = held_by(release, "app, deploy: on-request, requireApproval: true", KEY);
    let dispatch = || world.on("workflow_dispatch").input("stack", "app").input("hash", code_in(&line));
    world.say(pull, "author", &line).run().fails_with("app", "refused");
    dispatch().env("GITHUB_ACTOR", "author").run().fails_with("app", "refused");

    // Today's binary now writes marks of its own, which must keep whose change it is.
    let unrelated = world.propose(&[file("README.md", "")]);
    world.github.state().pull(unrelated).author = "maintainer".to_owned();
    world.merge(unrelated).run().ends(0, "app=pending");
    world.say(unrelated, "author", &line).run().fails_with("app", "refused");
    dispatch().env("GITHUB_ACTOR", "author").run().fails_with("app", "refused");
    assert!(world.objects("app").is_empty());

    world.say(pull, "maintainer", &line).run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), "1");
}

fn a_stack_that_was_blocked_behind_it_goes_on_by_its_old_review(release: Release) {
    let world = empty_stacks(&["base, deploy: on-request", "app, dependsOn: base"]);
    let pull = release.reviews(&world, &[set("base", 1), set("app", 2)]);
    release.runs(world.merge(pull)).run().ends(0, "app=blocked, base=held");

    world.confirm(pull).run().ends(0, "app=deployed, base=deployed");
    assert_eq!((world.value("base"), world.value("app")), (1.into(), 2.into()));
}

/// Pushes the marks so far out of the newest page, with marks of another deploy branch.
fn fill_a_page_of_marks(world: &World) {
    let mut github = world.github.state();
    let mut mark = github.deployments.iter().find(|one| one.payload.get("mark").is_some()).unwrap().clone();
    mark.payload["branch"] = "another".into();
    for _ in 0..100 {
        mark.id = github.next_id();
        github.deployments.push(mark.clone());
    }
}

/// The apply of `app` has failed for the pull request that comes with it.
///
/// The stories below then merge later reviews of `app`. The first release's marks do not say which review the failed
/// apply used up, so none counts and the stack needs a command. The second release's marks do say so, and the stack
/// deploys by a later review.
fn failed_under(release: Release) -> (World, u64) {
    let mut world = empty_stacks(&["base, deploy: on-request", "app, dependsOn: base"]);
    world.set("TF_VAR_size", "1");
    let failing = release.reviews(&world, &[set_from_job("app")]);
    release.runs(world.merge(failing)).env("TF_CLI_ARGS_apply", "-no-such-flag").run().ends(1, "app=failed");
    (world, failing)
}

fn a_stack_failed_long_before_it_was_last_blocked(release: Release) {
    let (world, failing) = failed_under(release);
    let blocked = release.reviews(&world, &[set("base", 1), file("app/notes.txt", "")]);
    release.runs(world.merge(blocked)).run().ends(0, "app=blocked, base=held");
    fill_a_page_of_marks(&world);
    release.runs(world.push(&[("README.md", "")])).run().ends(0, "app=pending, base=pending");

    let confirmed = world.confirm(blocked).run();
    match release {
        Release::First => {
            confirmed.ends(1, "app=unreviewed, base=deployed");
            assert!(world.objects("app").is_empty());
            world.confirm(failing).run().ends(0, "app=deployed");
        }
        Release::Second => drop(confirmed.ends(0, "app=deployed, base=deployed")),
    }
    assert_eq!(world.value("app"), "1");
}

fn a_stack_failed_before_it_was_superseded(release: Release) {
    let (world, _) = failed_under(release);
    let [earlier, later] =
        ["app/one.txt", "app/two.txt"].map(|name| world.merge(release.reviews(&world, &[file(name, "")])));
    crash_at_the_first_tool(&world, release.runs(later));
    release.runs(earlier).run().ends(0, "app=superseded");

    let next = world.push(&[("README.md", "")]).run();
    match release {
        Release::First => {
            next.ends(1, "app=unreviewed");
            assert!(world.objects("app").is_empty());
        }
        Release::Second => {
            next.ends(0, "app=deployed");
            assert_eq!(world.value("app"), "1");
        }
    }
}
