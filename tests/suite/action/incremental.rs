//! With `scan.incremental`, a later push previews only the stacks that it reaches.

use std::fs;

use serde_json::json;

use super::{assert_has, extra, file, output, reading, scoped, set};
use crate::support::{
    github::Fault,
    job::{Job, Ran},
    tools,
    world::{World, config, module},
};

/// Stacks with no objects yet. After a directory come more keys of its entry.
fn incremental(entries: &[&str]) -> World {
    let dirs = entries.iter().map(|entry| entry.split(',').next().unwrap());
    let modules = dirs.map(|dir| file(&format!("{dir}/main.tf"), module(dir, "")));
    World::new(&Vec::from_iter(modules.chain([with_entries(entries)])))
}

fn with_entries(entries: &[&str]) -> (String, String) {
    let (name, text) = config(entries);
    file(name, format!("scan: {{incremental: true}}\n{text}"))
}

fn readme(world: &World) -> [(String, String); 1] {
    [file("README.md", world.github.state().traffic.len().to_string())]
}

fn push<'w>(world: &'w World, pull: u64, files: &[(String, String)]) -> Job<'w> {
    world.amend(pull, files);
    world.on_pull(pull)
}

fn head(world: &World, pull: u64) -> String {
    world.github.state().pull(pull).head.clone()
}

/// The ids of the stacks that keep their previews.
fn kept(ran: &Ran) -> String {
    let stacks = ran.result["stacks"].as_array().unwrap().iter().filter(|stack| stack["keptFrom"].is_string());
    Vec::from_iter(stacks.map(|stack| stack["stackId"].as_str().unwrap())).join(" ")
}

fn has_started_a_tool(ran: &Ran) -> bool {
    ran.log.contains("::group::")
}

#[test]
fn a_stack_keeps_its_diff_its_hash_and_its_approval_and_then_deploys() {
    let world = incremental(&["a, requireApproval: true", "b", "same"]);
    let keyed = |job: Job<'_>| job.input("fingerprint-key", "a key that is long enough to be taken").run();
    let pull = world.propose(&[set("a", "\"CANARY-a\""), set("b", 1), file("same/notes.txt", "")]);
    let (first, first_head) = (keyed(world.on_pull(pull)).expect(0), head(&world, pull));
    world.github.state().review(pull, "maintainer", "APPROVED");

    let second = keyed(push(&world, pull, &[set("b", 2)])).ends(0, "a=pending, b=pending, same=in-sync");
    assert_eq!(kept(&second), "a same");
    let mut as_before = first.stack("a").clone();
    as_before["keptFrom"] = json!(first_head);
    as_before.as_object_mut().unwrap().remove("seconds");
    assert_eq!(*second.stack("a"), as_before);
    let review = world.said(pull, "review");
    assert_has(&review, &format!("| `a` (kept from {:.7}) | 1 | deploys |", first_head));
    assert_has(&review, &format!("`a` and `same` keep their previews from {:.7}.", first_head));
    assert_has(&review, "+ create  terraform_data  a");

    let third = keyed(push(&world, pull, &readme(&world))).ends(0, "a=pending, b=pending, same=in-sync");
    assert!(!has_started_a_tool(&third), "{}", third.log);
    assert_eq!((&third.stack("a")["keptFrom"], &*third.outputs["has-changes"]), (&json!(first_head), "true"));
    keyed(world.merge(pull)).ends(0, "a=deployed, b=deployed, same=in-sync");
    assert_eq!(world.value("b"), 2);
}

#[test]
fn a_commit_on_the_base_a_deploy_and_a_failure_each_bring_a_new_preview() {
    let world = incremental(&["based", "broken", "calm", "held, deploy: on-request"]);
    let earlier = world.reviewed(&[extra("held", "earlier")]);
    world.merge(earlier).run().ends(0, "held=held");
    let pull = world.propose(&[set("based", 1), set("broken", "var.missing"), set("calm", 1), set("held", 1)]);
    world.on_pull(pull).run().expect(1);

    world.confirm(earlier).run().ends(0, "held=deployed");
    world.merge(world.propose(&[extra("based", "other")]));
    let ran = push(&world, pull, &readme(&world)).run().expect(1);
    assert_eq!(kept(&ran), "calm");
    assert_eq!([&ran.stack("based")["counts"]["create"], &ran.stack("held")["counts"]["create"]], [2, 1]);
}

#[test]
fn a_rerun_an_empty_commit_an_edit_another_key_and_another_tool_preview_everything() {
    let world = incremental(&["a"]);
    let pull = world.reviewed(&[set("a", 1)]);
    let kept_by = |job: &Job<'_>| kept(&job.run().expect(0));
    let job = push(&world, pull, &readme(&world));
    assert_eq!((kept_by(&job), kept(&job.rerun())), ("a".to_owned(), String::new()));

    assert_eq!(kept_by(&push(&world, pull, &[])), "");
    assert_eq!(kept_by(&world.on_pull(pull)), "a", "the same head again, as after an edit of the title");

    let comment = world.comments(pull, "review").remove(0);
    world.github.state().edit_comment(comment.id, "maintainer", &comment.body);
    assert_eq!(kept_by(&world.on_pull(pull)), "");

    // A script hides which program it starts, so we ask that for its version.
    world.wrap(
        "tofu",
        "if [ $1 = version ]; then $real \"$@\" | sed \"s/1.11.5/$VERSION/\"; else exec $real \"$@\"; fi",
    );
    let with_version = |version| kept_by(&world.on_pull(pull).env("VERSION", version));
    assert_eq!(["1.11.5", "1.11.5", "1.11.6"].map(with_version), ["", "a", ""]);
    world.link("tofu", &tools::tofu());
    assert_eq!(kept_by(&world.on_pull(pull)), "");

    let other_release = world.path("other-release");
    tools::write_program(&other_release, "");
    fs::write(&other_release, [fs::read(tools::sluiceway()).unwrap(), vec![0]].concat()).unwrap();
    let job = world.on_pull(pull).binary(other_release);
    assert_eq!(kept_by(&job), "");
    assert_eq!(kept_by(&job.input("fingerprint-key", "a key that is long enough to be taken")), "");
}

#[test]
fn a_config_edit_reaches_the_stacks_whose_settings_or_shown_values_it_changes() {
    let world = incremental(&["a", "b"]);
    let pull = world.reviewed(&[set("a", 1), set("b", 1)]);
    let (name, text) = with_entries(&["a", "b, env: {X: y}"]);
    assert_eq!(kept(&push(&world, pull, &[file(&name, &text)]).run().expect(0)), "a");
    let showing = file(&name, text + "dashboard: {showValues: [input]}");
    assert_eq!(kept(&push(&world, pull, &[showing]).run().expect(0)), "");
    assert_eq!(kept(&push(&world, pull, &[file("unknown.sh", "")]).run().expect(0)), "");
}

#[test]
fn a_reader_is_previewed_again_only_if_the_outputs_that_it_gets_may_differ() {
    let world = incremental(&["net", "app, dependsOn: net", "db, dependsOn: net"]);
    let readers = [reading("app", "net"), reading("db", "net")].concat();
    world.push(&[&readers[..], &[output("net", 0)]].concat());
    ["net", "app", "db"].into_iter().for_each(|dir| world.apply(dir));
    let pull = world.reviewed(&[set("net", 1), extra("app", "x")]);

    let ran = push(&world, pull, &[set("net", 2)]).run().ends(0, "app=pending, net=pending");
    assert_eq!(kept(&ran), "app");
    let ran = push(&world, pull, &[output("net", 1)]).run().ends(0, "app=pending, db=pending, net=pending");
    assert_eq!((kept(&ran), &ran.stack("app")["counts"]["update"]), (String::new(), &json!(1)));
    let ran = push(&world, pull, &readme(&world)).run().ends(0, "app=pending, db=pending, net=pending");
    assert!(!has_started_a_tool(&ran), "{}", ran.log);

    // `app` needs the planned output of `net`, which no comment holds.
    let ran = push(&world, pull, &[extra("app", "y")]).run().expect(0);
    assert_eq!((kept(&ran), &ran.stack("app")["counts"]["update"]), ("db".to_owned(), &json!(1)));
    let ran = push(&world, pull, &[output("net", 2)]).run().expect(0);
    assert_eq!(kept(&ran), "");
    push(&world, pull, &readme(&world)).run().expect(0);
    world.merge(pull).run().ends(0, "app=deployed, db=deployed, net=deployed");
    assert_eq!([world.value("app"), world.value("db")], [2, 2]);
}

#[test]
fn a_deploy_of_a_dependency_in_another_scope_brings_a_new_preview() {
    let world = incremental(&["net", "app, dependsOn: net"]);
    let in_both = |job: Job<'_>| ["net", "app"].map(|scope| scoped(&job, scope).run().expect(0));
    world.push(&[&[output("net", 0)][..], &reading("app", "net")].concat());
    ["net", "app"].iter().for_each(|dir| world.apply(dir));
    let (pull, other) = (world.propose(&[extra("app", "x")]), world.propose(&[output("net", 1)]));
    scoped(&world.on_pull(pull), "app").run().ends(0, "app=pending");
    in_both(world.on_pull(other));
    assert_eq!(kept(&scoped(&push(&world, pull, &readme(&world)), "app").run().expect(0)), "app");

    scoped(&world.merge(other), "net").run().ends(0, "net=deployed");
    let ran = scoped(&push(&world, pull, &readme(&world)), "app").run().expect(0);
    assert_eq!((&*kept(&ran), &ran.stack("app")["counts"]["update"]), ("", &json!(1)));
}

#[test]
fn a_kept_review_that_has_become_wrong_is_refused_at_the_merge() {
    let world = incremental(&["a"]);
    let pull = world.reviewed(&[set("a", 1)]);
    world.by_hand(
        "a",
        &[&["sh", "-c", "echo 'resource \"terraform_data\" \"a\" {}' >x.tf; tofu init; tofu apply -auto-approve"]],
    );
    assert_eq!(kept(&push(&world, pull, &readme(&world)).run().expect(0)), "a");
    world.merge(pull).run().ends(1, "a=moved");
}

#[test]
fn shards_keep_previews_and_are_sized_by_what_is_left() {
    let names = Vec::from_iter((0..21).map(|number| format!("n{number}"))).join(", ");
    let world = incremental(&[&format!("many, each: [{names}], options: {{workspace: '{{name}}'}}"), "one"]);
    let in_shards = |job: Job<'_>| {
        let shards: Vec<String> =
            serde_json::from_str(&job.clone().input("mode", "check").run().outputs["shards"]).unwrap();
        let mut report = job.clone().input("mode", "report").input("shard-results", "shards/*.json");
        for (index, shard) in shards.iter().enumerate() {
            let ran = job.clone().input("shard", shard).run().expect(0);
            report = report.file(&format!("shards/{index}.json"), &ran.result.to_string());
        }
        (shards.len(), kept(&report.run().expect(0)).split_whitespace().count())
    };
    let pull = world.propose(&[file("many/notes.txt", ""), set("one", 1)]);
    assert_eq!(in_shards(world.on_pull(pull)), (2, 0));
    assert_eq!(in_shards(push(&world, pull, &[set("one", 2)])), (1, 21));
    assert_eq!(in_shards(push(&world, pull, &readme(&world))), (1, 22));
}

#[test]
fn without_the_ledger_nothing_is_kept() {
    let world = incremental(&["a"]);
    let pull = world.reviewed(&[set("a", 1)]);
    world.github.trap("/deployments", 0, usize::MAX, Fault::Refuse(403, &[]));
    let ran = push(&world, pull, &readme(&world))
        .run()
        .expect(0)
        .logs("No preview is kept, because this job may not read the ledger");
    assert_eq!(kept(&ran), "");
}
