//! The binary at a terminal, with the real `tofu`.

use std::{path::Path, process::Command};

use crate::{
    helpers::{Said, dir_with, plan, sluiceway},
    support::{
        git::{Git, lay_out},
        tools,
        world::{World, config, holding},
    },
};

fn world() -> World {
    World::new(&[config(&["a", "b"]), ("a/main.tf", holding("a", "\"CANARY-1\"")), ("b/main.tf", holding("b", "1"))])
}

fn run(world: &World, dir: &Path, args: &[&str]) -> Said {
    Said::of(world.command(&tools::sluiceway()).args(args).current_dir(dir), b"")
}

#[test]
fn without_arguments_it_prints_its_help() {
    let dir = dir_with(&[("x", "")]);
    assert!(sluiceway(dir.path(), &[]).err.contains("Usage: sluiceway"));
    assert!(sluiceway(dir.path(), &["completions", "zsh"]).expect(0).out.starts_with("#compdef sluiceway"));
}

#[test]
fn a_previewed_code_deploys_and_no_other() {
    let world = world();
    let dir = world.checkout(&world.tip());
    let previewed = run(&world, &dir.join("a"), &["preview", "--stack", "a", "--format", "json"]).expect(0);
    assert!(previewed.err.contains("[1/1] a: pending (1 create)") && !format!("{previewed:?}").contains("CANARY"));
    let stack = &previewed.json()["stacks"][0];
    let code = format!("{}-{}", stack["hash"].as_str().unwrap(), stack["fingerprint"].as_str().unwrap());

    assert!(run(&world, &dir, &["deploy", "--stack", "b", "--hash", &code]).expect(1).out.starts_with("b: moved"));
    let keyed = Said::of(
        world
            .command(&tools::sluiceway())
            .args(["deploy", "--stack", "a", "--hash", &code])
            .env("SLUICEWAY_FINGERPRINT_KEY", "k")
            .current_dir(&dir),
        b"",
    );
    assert!(keyed.expect(1).out.contains("Only the values or the fingerprint key differ"));
    assert!(world.objects("a").is_empty() && world.objects("b").is_empty());

    run(&world, &dir, &["deploy", "--stack", "./a", "--hash", &code]).expect(0);
    assert_eq!(world.value("a"), "CANARY-1");
    assert!(run(&world, &dir, &["drift"]).expect(0).out.starts_with("a: in-sync\nb: pending"));
    assert!(run(&world, &dir, &["preview", "--stack", "c"]).expect(2).err.contains("No stack has the id `c`"));
}

#[test]
fn since_takes_committed_and_uncommitted_changes_but_not_what_a_tool_left() {
    let world = world();
    let git = Git(world.checkout(&world.tip()));
    let base = git.head();
    let previewed = || {
        run(&world, &git.0, &["preview", "--since", &base])
            .expect(0)
            .out
            .lines()
            .filter(|line| !line.starts_with(' '))
            .map(|line| line.split(':').next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    lay_out(&git.0, &[("a/.terraform/left", "")]);
    assert_eq!(previewed(), ["No stack is affected."]);
    lay_out(&git.0, &[("b/new.tf", "")]);
    assert_eq!(previewed(), ["b"]);
    git.commit(&[("a/more.tf", "")]);
    assert_eq!(previewed(), ["a", "b"]);
    assert!(run(&world, &git.0, &["preview", "--since=--output=x"]).expect(2).err.contains("cannot be listed"));
}

#[test]
fn check_needs_no_tool_and_gives_the_same_problems_as_json() {
    let dir = dir_with(&[config(&["a"]), ("a/main.tf", String::new())]);
    let listed = sluiceway(dir.path(), &["check", "--format", "json"]).expect(0).json();
    assert_eq!((&listed["stacks"][0]["stackId"], &listed["stacks"][0]["tool"]), (&"a".into(), &"opentofu".into()));
    let missing = sluiceway(dir.path(), &["preview", "--format", "json"]).expect(1).json();
    assert_eq!(missing["stacks"][0]["reason"], "tool-missing");

    lay_out(dir.path(), &[config(&["b"])]);
    let wrong = sluiceway(dir.path(), &["check", "--format", "json"]).expect(2);
    assert_eq!(wrong.json()["problems"][0]["line"], 2);
    assert_eq!(wrong.err, sluiceway(dir.path(), &["preview"]).expect(2).err);
}

#[test]
fn diff_reads_stdin_in_any_encoding_and_takes_show_values_from_the_config() {
    let dir = dir_with(&[("sluiceway.yaml", "dashboard: {showValues: size}")]);
    let document = format!(
        "\u{feff}{}\r\n",
        plan(serde_json::json!({"actions": ["update"], "before": {"size": 1}, "after": {"size": 2}}))
    );
    for bytes in [document.encode_utf16().flat_map(u16::to_le_bytes).collect(), document.into_bytes()] {
        let said = Said::of(
            Command::new(tools::sluiceway())
                .args(["diff", "--tool", "terraform", "--stack", "s", "-"])
                .current_dir(dir.path()),
            &bytes,
        );
        assert!(said.expect(0).out.contains("size  1 → 2"));
    }
    assert!(
        sluiceway(dir.path(), &["diff", "--tool", "pulumi", "--stack", "s", "nope.json"])
            .expect(2)
            .err
            .contains("`nope.json` cannot be read")
    );
}

#[test]
fn the_tools_own_verbs_get_a_hint_and_a_stack_can_be_an_argument() {
    let dir = dir_with(&[("sluiceway.yaml", "stacks: [{path: '*', tool: opentofu}]"), ("a/a.tf", ""), ("b/b.tf", "")]);
    assert!(sluiceway(dir.path(), &["plan", "-out=x"]).expect(2).err.contains("`sluiceway preview`"));
    assert!(sluiceway(dir.path(), &["apply", "-auto-approve"]).expect(2).err.contains("sluiceway deploy --stack"));
    let result = sluiceway(dir.path(), &["preview", "b", "--refresh", "--format", "json"]).json();
    assert_eq!(result["stacks"].as_array().unwrap().iter().map(|stack| &stack["stackId"]).collect::<Vec<_>>(), ["b"]);
}
