//! Real drift is found, shown without values, repaired by the command, and the issue closes.

use std::fs;

use super::{assert_has, empty_stacks, file, pulumi, set, steady};
use crate::support::{
    github::{Fault, state::Issue},
    tools::{files_below, write},
    world::{World, config, lines_to_copy, running},
};

fn issue(world: &World) -> Issue {
    let state = world.github.state();
    assert_eq!(state.issues.len(), 1);
    state.issues.values().next().unwrap().clone()
}

/// Stacks that each keep the file `<dir>.txt` beside the state.
fn keeping_files(entries: &[&str]) -> World {
    let world = empty_stacks(entries).with_providers();
    let dirs: Vec<&str> = entries.iter().map(|entry| entry.split(',').next().unwrap()).collect();
    let code = |dir: &&str| {
        file(
            &format!("{dir}/f.tf"),
            format!(
                "resource \"local_file\" \"f\" {{\n  filename = \"@STATE@/{dir}.txt\"\n  content = \"CANARY-1\"\n}}"
            ),
        )
    };
    world.push(&dirs.iter().map(code).collect::<Vec<_>>());
    dirs.iter().for_each(|dir| world.apply(dir));
    world
}

#[test]
fn opentofu_drift_opens_one_issue_that_closes_with_the_last_repair() {
    let world = keeping_files(&["a", "b", "unwatched, drift: {enabled: false}"]);
    world.on("schedule").run().ends(0, "a=in-sync, b=in-sync");
    assert!(world.github.state().issues.is_empty());

    ["a", "unwatched"].iter().for_each(|dir| write(&world.path(&format!("state/{dir}.txt")), "CANARY-edited"));
    world.push(&[set("b", 1)]);
    world.on("workflow_dispatch").run().ends(0, "a=in-sync, b=pending, unwatched=in-sync");
    world.github.trap("POST /issues {", 0, 1, Fault::LoseAnswer);
    let ran = world.on("schedule").run().ends(0, "a=pending, b=pending");
    assert_eq!((&ran.result["mode"], &ran.stack("a")["drift"][0]["op"]), (&"drift".into(), &"delete".into()));
    let (number, lines) = (issue(&world).number, lines_to_copy(&issue(&world).body));
    assert_has(&steady(&issue(&world).body), "#### `a` has drifted\n\n1 object changed outside the code.");
    assert_has(&issue(&world).body, "#### `b` is behind the code");

    let (first, second) = lines.split_once('\n').unwrap();
    world.say(number, "reader", first).run().fails_with("a", "refused");
    world.say(number, "maintainer", first).run().ends(0, "a=deployed");
    assert_eq!(fs::read_to_string(world.path("state/a.txt")).unwrap(), "CANARY-1");
    assert!(issue(&world).open && lines_to_copy(&issue(&world).body) == second);
    world.say(number, "maintainer", second).run().ends(0, "b=deployed");
    assert!(!issue(&world).open && world.value("b") == 1);

    fs::remove_file(world.path("state/a.txt")).unwrap();
    world.on("schedule").run().expect(0);
    assert!(issue(&world).open, "the same issue opens again");
    world.on("schedule").env("PATH", "/nowhere").run().expect(1);
    assert!(issue(&world).open, "a check that failed closes nothing");
    world.apply("a");
    world.on("schedule").run().expect(0);
    assert!(!issue(&world).open);
}

#[test]
fn with_refresh_drift_joins_the_hash_so_drift_after_the_review_is_moved() {
    let world = keeping_files(&["a, refresh: true"]);
    let pull = world.reviewed(&[set("a", 1)]);
    fs::remove_file(world.path("state/a.txt")).unwrap();
    world.merge(pull).run().ends(1, "a=moved");
    assert_has(&world.said(pull, "report"), "@@ changed outside the code: 1 object @@");
    world.confirm(pull).run().ends(0, "a=deployed");
    assert!(world.path("state/a.txt").exists());
}

#[test]
fn drift_that_no_deploy_would_undo_opens_nothing() {
    let world = keeping_files(&["a"]);
    fs::remove_file(world.path("state/a.txt")).unwrap();
    world.push(&[file("a/f.tf", "")]);
    world.on("schedule").run().ends(0, "a=in-sync");
    assert!(world.github.state().issues.is_empty());
}

#[test]
fn pulumi_drift_is_found_and_repaired() {
    let world = pulumi::world("thing('edited', size=1, text='CANARY-1')\nthing('gone', size=2)");
    for (name, text) in files_below(&world.path("state/cloud")) {
        let object = world.path("state/cloud").join(name);
        if text.contains("CANARY") {
            write(&object, r#"{"size": 9, "text": "CANARY-1"}"#)
        } else {
            fs::remove_file(object).unwrap()
        }
    }
    pulumi::offline(world.on("schedule")).run().ends(0, "p:dev=pending");
    insta::assert_snapshot!(steady(issue(&world).body.split_once('\n').unwrap().1), @r"
    ### Sluiceway: 1 stack differs from the code

    This is what the check found at 1a2b3c4. A stack that has deployed since then may stay listed until the next check.

    #### `p:dev` has drifted

    2 objects changed outside the code.

    To deploy the diff below, somebody with write access posts this here:

    ```text
    /sluiceway repair 1d5a06aa1f611ad5-<values> p:dev
    ```

    <details open><summary><code>p:dev</code> now: 1 create, 1 update</summary>

    ```diff
    + create  lab:index:Thing  gone
    ! update  lab:index:Thing  edited
                 size
    @@ changed outside the code: 2 objects @@
      gone    lab:index:Thing  gone
      changed lab:index:Thing  edited
                 size
    ```

    </details>

    Checked at 1a2b3c4. [Run](https://github.example/acme/infra/actions/runs/1)
    ");
    assert_eq!(pulumi::cloud(&world), [9]);
    pulumi::offline(world.say(1, "maintainer", &lines_to_copy(&issue(&world).body))).run().ends(0, "p:dev=deployed");
    assert!(pulumi::cloud(&world) == [1, 2] && !issue(&world).open);
}

#[test]
fn the_views_agree_on_a_held_stack_from_its_merge_to_its_deploy() {
    let world = empty_stacks(&["a, deploy: on-request", "gone, deploy: on-request"]);
    let config =
        |entries: &[&str]| file("sluiceway.yaml", "dashboard: {issue: true}\n".to_owned() + &config(entries).1);
    world.push(&[config(&["a, deploy: on-request", "gone, deploy: on-request"])]);
    let pull = world.reviewed(&[set("a", 1), set("gone", 1)]);
    let held = world.merge(pull).run().ends(0, "a=held, gone=held");
    let ran = world.merge(world.reviewed(&[config(&["a, deploy: on-request"])])).run().ends(0, "a=pending");
    assert_has(&ran.summary, "Sluiceway: 1 stack left from an earlier merge");
    world.on("schedule").run().ends(0, "a=pending");
    ["#### `a` is held", "| `a` | held |"].iter().for_each(|part| assert_has(&issue(&world).body, part));

    world.say(pull, "maintainer", &format!("/sluiceway deploy {} a", held.code("a"))).run().ends(0, "a=deployed");
    let dashboard = issue(&world).body;
    assert_has(&dashboard, "nothing needs attention");
    assert_has(&dashboard, "| `a` | up to date |");
    world.say(pull, "maintainer", "/sluiceway status").run().expect(0);
    assert_has(&world.said(pull, "answer"), "| `a` | up to date |");
    assert_has(&world.said(pull, "answer"), "| `gone` | not deployed, and no longer a stack |");

    // The run of this merge never starts.
    world.merge(world.reviewed(&[set("a", 2)]));
    world.on("schedule").run().ends(0, "a=pending");
    ["#### `a` is behind the code", "| `a` | behind the code |"]
        .iter()
        .for_each(|it| assert_has(&issue(&world).body, it));
}

#[test]
fn the_views_agree_on_failed_and_blocked_stacks_until_somebody_deploys_them_by_hand() {
    let entries = ["net", "app, dependsOn: net", "job, steps: {afterDeploy: 'false'}"];
    let world = empty_stacks(&entries);
    world.push(&[file("sluiceway.yaml", "dashboard: {issue: true}\n".to_owned() + &config(&entries).1)]);
    let pull = world.reviewed(&[file("net/x.tf", running("x", "[ -e @STATE@/ok ]", "")), set("app", 1), set("job", 1)]);
    world.merge(pull).run().ends(1, "app=blocked, job=failed, net=failed");
    world.say(pull, "maintainer", "/sluiceway status").run().expect(0);
    let ran = world.on("schedule").run().ends(0, "app=pending, job=failed, net=pending");
    assert_has(&ran.summary, "2 stacks differ from the code, 1 stack with steps still to run");
    for view in [world.said(pull, "answer"), issue(&world).body] {
        for part in ["`net` failed", "`app` is blocked", "It depends on `net`", "`job` failed\n\nIts `steps."] {
            assert_has(&view, part);
        }
        assert!(lines_to_copy(&view).lines().all(|command| !command.ends_with(" app")), "{view}");
    }

    write(&world.path("state/ok"), "");
    ["net", "app"].iter().for_each(|dir| world.apply(dir));
    world.on("schedule").run().ends(0, "app=in-sync, job=failed, net=in-sync");
    let last_deploy = format!("| `job` | failed | {} #{pull} | none |", &world.tip()[..7]);
    for part in ["1 stack needs attention", "| `app` | up to date |", "| `net` | up to date |", &last_deploy] {
        assert_has(&issue(&world).body, part);
    }
}

#[test]
fn a_thaw_does_not_call_a_stack_in_sync_whose_repair_the_freeze_has_stopped() {
    let world = keeping_files(&["a"]);
    write(&world.path("state/a.txt"), "edited");
    world.on("schedule").run().ends(0, "a=pending");
    let (number, repair) = (issue(&world).number, lines_to_copy(&issue(&world).body));
    world.say(number, "maintainer", "/sluiceway freeze a").run().expect(0);
    world.say(number, "maintainer", &repair).run().ends(0, "a=held");
    world.say(number, "maintainer", "/sluiceway thaw a").run().ends(0, "");
    world.say(number, "maintainer", &repair).run().ends(0, "a=deployed");
}
