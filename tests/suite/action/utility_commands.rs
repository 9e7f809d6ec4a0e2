//! The commands that deploy nothing, and the dashboard.

use nix::sys::signal::Signal;

use super::{
    assert_has, empty_stacks, file,
    pulumi::{self, offline},
    set,
};
use crate::support::{
    github::Fault,
    moto::Moto,
    tools::write,
    world::{World, config, lines_to_copy, pause, running},
};

fn last_answer(world: &World, thread: u64) -> String {
    world.comments(thread, "answer").pop().unwrap().body
}

#[test]
fn a_command_of_any_kind_behind_a_stray_fence_is_answered_and_does_not_run() {
    let world = empty_stacks(&["app, deploy: on-request"]);
    let pull = world.reviewed(&[set("app", 1)]);
    let hash = world.merge(pull).run().ends(0, "app=held").code("app");
    world.say(pull, "maintainer", &format!("```\n/sluiceway deploy {hash} app\n```")).run().ends(0, "");
    assert!(world.comments(pull, "answer").is_empty());
    for words in [&format!("deploy {hash} app"), "restore app", "status"] {
        let body = format!("A stray ``` here.\n/sluiceway {words}\n\n```\nsome output\n```");
        world.say(pull, "maintainer", &body).run().ends(1, "");
        assert_has(&last_answer(&world, pull), "Line 2 follows a badly placed code fence");
    }
    assert_eq!(world.comments(pull, "answer").len(), 3);
    assert!(world.objects("app").is_empty());
}

#[test]
fn every_command_of_a_writer_is_answered_and_none_spoils_the_review_or_runs_an_open_change() {
    let world = empty_stacks(&["app, deploy: on-request"]);
    let pull = world.reviewed(&[set("app", 1)]);
    world.wrap("tofu", "touch \"$HOME/ran\"; exec \"$real\" \"$@\"");
    world.say(pull, "stranger", "/sluiceway help").run().ends(0, "");
    assert!(world.comments(pull, "answer").is_empty());
    for (words, part) in [
        ("help", "/sluiceway unlock <lock id>"),
        ("plan -d app", "there is no `plan`"),
        ("APPLY", "there is no `apply`"),
        ("dance", "not a command that Sluiceway can read"),
        ("status", "| `app` | pending |"),
    ] {
        world.say(pull, "maintainer", &format!("/sluiceway {words}")).run().ends(0, "");
        assert_has(&last_answer(&world, pull), part);
    }
    world.say(pull, "maintainer", "/sluiceway unlock 1 app").run().expect(1);
    assert!(last_answer(&world, pull).contains("is not merged") && !world.path("home/ran").exists());

    world.merge(pull).run().ends(0, "app=held");
    world.say(pull, "maintainer", "/sluiceway status").run().expect(0);
    world.say(pull, "maintainer", &lines_to_copy(&last_answer(&world, pull))).run().ends(0, "app=deployed");
    world.say(pull, "maintainer", "/sluiceway status").run().expect(0);
    assert_has(&last_answer(&world, pull), "nothing is left to deploy");
}

#[test]
fn unlock_frees_just_that_lock_once_the_run_that_holds_it_has_ended() {
    let backend = "terraform {\n  backend \"s3\" {\n    bucket = \"state\"\n    key = \"app\"\n    use_lockfile = true\n    use_path_style = true\n    \
        skip_credentials_validation = true\n    skip_requesting_account_id = true\n  }\n}";
    let mut world = World::new(&[file("app/main.tf", backend), file("sluiceway.yaml", config(&["app"]).1)]);
    // The model of GitHub gives only the status of a workflow run.
    world.checked = false;
    let moto = Moto::serve(&mut world);
    let pull = world.reviewed(&[file("app/slow.tf", running("slow", &pause("slow"), ""))]);
    let mut holder = world.merge(pull).start();
    holder.until("slow.waits");
    let lock = || moto.ask(&world, "s3", "get_object(Bucket='state', Key='app.tflock')['Body'].read().decode()");
    let id = serde_json::from_str::<serde_json::Value>(&lock()).unwrap()["ID"].as_str().unwrap().to_owned();
    let unlock =
        |id: &str, status| world.say(pull, "maintainer", &format!("/sluiceway unlock {id} app")).run().expect(status);

    world.github.state().runs_go_on = true;
    unlock(&id, 1);
    assert_has(&last_answer(&world, pull), "still deploying");
    holder.signal(Signal::SIGKILL);
    world.github.state().runs_go_on = false;
    unlock("another", 1);
    assert_has(&lock(), &id);
    unlock(&id, 0);
    assert!(!moto.ask(&world, "s3", "list_objects(Bucket='state')").contains("app.tflock"));
    write(&world.path("state/slow.go"), "");
    holder.finish();
}

#[test]
fn unlock_frees_a_pulumi_lock_only_if_it_is_the_only_one() {
    let world = pulumi::world("thing('a', size=1)");
    let pull = world.propose(&[file("README.md", "")]);
    offline(world.merge(pull)).run().expect(0);
    let stacks = crate::support::tools::files_below(&world.path("state"));
    let backend = stacks.iter().find_map(|(file, _)| Some(file.split_once(".pulumi/stacks/")?.0)).unwrap();
    let lock = |id: &str| world.path(&format!("state/{backend}.pulumi/locks/organization/p/dev/{id}.json"));
    ["one", "two"].iter().for_each(|id| {
        write(&lock(id), r#"{"pid":1,"username":"u","hostname":"h","timestamp":"2026-01-01T00:00:00Z"}"#)
    });
    let unlock = |id: &str| offline(world.say(pull, "maintainer", &format!("/sluiceway unlock {id} p:dev"))).run();
    unlock("one").expect(1);
    std::fs::remove_file(lock("two")).unwrap();
    unlock("two").expect(1);
    unlock("one").expect(0);
    assert!(!lock("one").exists());
}

#[test]
fn the_dashboard_remembers_deploys_and_drift_and_its_lines_work() {
    let world = empty_stacks(&["a", "b, deploy: on-request", "idle"]);
    world.push(&[file(
        "sluiceway.yaml",
        config(&["a", "b, deploy: on-request", "idle"]).1 + "\ndashboard: {issue: true}",
    )]);
    let board = || {
        let state = world.github.state();
        assert_eq!(state.issues.len(), 1);
        state.issues.iter().map(|(number, issue)| (*number, issue.body.clone())).next().unwrap()
    };
    let pull = world.reviewed(&[set("a", "\"CANARY-1\""), set("b", "\"CANARY-2\"")]);
    world.merge(pull).run().ends(0, "a=deployed, b=held");
    assert_has(&board().1, "1 stack needs attention");
    world.on("schedule").run().expect(0);
    assert_has(&board().1, &format!("| `a` | up to date | {} #{pull} | none |", &world.tip()[..7]));

    world.say(board().0, "maintainer", &lines_to_copy(&board().1)).run().ends(0, "b=deployed");
    assert_has(&board().1, "nothing needs attention");
    world.github.trap("PATCH /issues/", 0, usize::MAX, Fault::Refuse(403, &[]));
    world.merge(world.reviewed(&[set("a", 2)])).run().ends(0, "a=deployed").logs("issues: write");
}
