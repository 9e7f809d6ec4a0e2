//! Every command and flag of a release still does what it did, and its hashes still deploy.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    releases::{Release, assert_all_exercised, first_column, from_each_release},
    support::{
        git::lay_out,
        tools::project,
        world::{World, module},
    },
    terminal::{Printed, Terminal, Typed, flags_in},
    worlds::{
        KEY, NO_KEY, assert_has, calls, cloud_sizes, empty_stacks, file, forbid_overlapping_plans, is_repaired,
        pulumi_stack, record_calls, set, set_from_job, slow_down_plans, with_drift,
    },
};

from_each_release!(every_command_and_flag_keeps_working);

fn every_command_and_flag_keeps_working(release: Release) {
    let typed = Typed::default();
    an_old_code_deploys_only_its_values(release, &typed, KEY);
    an_old_code_deploys_only_its_values(release, &typed, NO_KEY);
    an_old_code_from_drift_repairs(release, &typed);
    an_old_pulumi_code_deploys_without_an_install(release, &typed);
    previews_select_stacks_and_formats(release, &typed);
    previews_keep_to_their_limits(release, &typed);
    init_writes_what_check_accepts(release, &typed);
    diff_folds_saved_output(release, &typed);
    schema_and_completions_print(release, &typed);

    assert_all_exercised(&old_commands_and_flags(release), &typed.borrow());
}

/// The commands of the old page, each with the flags that the old binary's help lists for it.
fn old_commands_and_flags(release: Release) -> BTreeSet<String> {
    let (world, typed) = (empty_stacks(&["app"]), Typed::default());
    let terminal = Terminal::open(release, &world, &typed);
    let mut found = BTreeSet::from(["--help".to_owned(), "--version".to_owned()]);
    for usage in first_column(&release.interface_section("The command line")) {
        let command = usage.split(' ').nth(1).unwrap();
        let help = terminal.old(&format!("{command} --help"), 0).out;
        let flags = flags_in(help.split_once("Options:").unwrap().1).filter(|flag| *flag != "--help");
        found.extend(flags.map(|flag| format!("{command} {flag}")));
        found.insert(command.to_owned());
    }
    found
}

/// The hash with its fingerprint that a person would copy from the text about one stack.
fn code_in(printed: &Printed) -> String {
    let is_code = |word: &&str| word.len() == 33 && word.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    printed.out.split_whitespace().find(is_code).unwrap_or_else(|| panic!("no hash in:\n{}", printed.out)).to_owned()
}

/// Each stack of a result, as `id=state`.
fn states(result: &Value) -> Vec<String> {
    let describe =
        |stack: &Value| format!("{}={}", stack["stackId"].as_str().unwrap(), stack["state"].as_str().unwrap());
    result["stacks"].as_array().unwrap().iter().map(describe).collect()
}

fn an_old_code_deploys_only_its_values(release: Release, typed: &Typed, key: &'static str) {
    let world = empty_stacks(&["app"]);
    world.push(&[set_from_job("app")]);
    let mut terminal = Terminal::open(release, &world, typed);
    terminal.env.extend([("SLUICEWAY_FINGERPRINT_KEY", key), ("TF_VAR_size", "1")]);
    let code = code_in(&terminal.old("preview --stack app", 0));
    let deploy = format!("deploy --stack app --hash {code} --format json");

    terminal.env.insert("TF_VAR_size", "200");
    assert_eq!(states(&terminal.both(&deploy, 1)), ["app=moved"]);
    assert!(world.objects("app").is_empty());

    terminal.env.insert("TF_VAR_size", "1");
    assert_eq!(states(&terminal.today(&deploy, 0).json()), ["app=deployed"]);
    assert_eq!(world.value("app"), "1");

    // The first half of a code accepts the values as they are.
    terminal.env.insert("TF_VAR_size", "2");
    let code = code_in(&terminal.old("preview --stack app", 0));
    terminal.env.insert("TF_VAR_size", "3");
    terminal.today(&format!("deploy --stack app --hash {}", code.split_once('-').unwrap().0), 0);
    assert_eq!(world.value("app"), "3");
}

fn an_old_code_from_drift_repairs(release: Release, typed: &Typed) {
    let world = with_drift(empty_stacks(&["app", "other"]), &["app"]);
    let terminal = Terminal::open(release, &world, typed);
    assert_eq!(states(&terminal.both("drift --stack app --format json", 0)), ["app=pending"]);
    if release == Release::Second {
        // The first release had neither this flag nor stacks as arguments.
        assert_eq!(states(&terminal.both("preview app --refresh --format json", 0)), ["app=pending"]);
    }

    let code = code_in(&terminal.old("drift --stack app", 0));
    terminal.today(&format!("deploy --stack app --hash {code} --refresh"), 0);
    assert!(is_repaired(&world, "app"));
}

fn an_old_pulumi_code_deploys_without_an_install(release: Release, typed: &Typed) {
    let world = pulumi_stack("thing('a', size=1)");
    record_calls(&world, "pulumi");
    let terminal = Terminal::open(release, &world, typed);
    let code = code_in(&terminal.old("preview --no-pulumi-install", 0));

    terminal.today("preview --no-pulumi-install", 0);
    terminal.today(&format!("deploy --stack site:dev --hash {code} --no-pulumi-install"), 0);
    terminal.today("drift --no-pulumi-install", 0);
    assert_eq!(cloud_sizes(&world), [1]);
    assert!(calls(&world, "install").is_empty());
}

fn previews_select_stacks_and_formats(release: Release, typed: &Typed) {
    let world = empty_stacks(&["a", "b", "c"]);
    let mut terminal = Terminal::open(release, &world, typed);
    lay_out(&terminal.dir, &[file("b/new.tf", "resource \"terraform_data\" \"newcomer\" {}")]);
    assert_eq!(states(&terminal.both("preview --stack a --stack b --format json", 0)), ["a=in-sync", "b=pending"]);
    assert_eq!(states(&terminal.both("preview --since HEAD --format json", 0)), ["b=pending"]);
    terminal.today("preview --stack unknown", 2);

    let markdown = terminal.today("preview --stack b --format markdown", 0);
    assert_has(&markdown.out, "newcomer");
    assert_has(&markdown.out, "```");

    terminal.env.insert("SLUICEWAY_DEBUG", "1");
    let text = terminal.today("preview --stack b --format text", 0);
    assert_has(&text.out, "newcomer");
    assert_has(&text.err, "bin/tofu");
}

fn previews_keep_to_their_limits(release: Release, typed: &Typed) {
    let world = empty_stacks(&["a", "b"]);
    forbid_overlapping_plans(&world);
    let terminal = Terminal::open(release, &world, typed);
    terminal.today("preview --concurrency 1", 0);
    terminal.today("drift --concurrency 1", 0);

    let world = empty_stacks(&["app"]);
    world.push(&[set("app", 1)]);
    slow_down_plans(&world);
    let terminal = Terminal::open(release, &world, typed);
    for command in ["preview", "drift", "deploy --stack app --hash 0123456789abcdef"] {
        let result = terminal.today(&format!("{command} --preview-timeout 0.01 --format json"), 1).json();
        assert_eq!(result["stacks"][0]["reason"], "timeout");
    }
}

fn init_writes_what_check_accepts(release: Release, typed: &Typed) {
    let world = World::new(&[("infra/app/main.tf", module("app", ""))]);
    let started_today = Terminal::open(release, &world, typed);
    started_today.today("init", 0);
    assert!(started_today.dir.join(".github/workflows/sluiceway.yml").exists());
    assert_has(&started_today.today("check", 0).out, "infra/app");

    let started_then = Terminal::open(release, &world, typed);
    started_then.old("init", 0);
    assert_eq!(started_then.both("check --format json", 0)["stacks"][0]["stackId"], "infra/app");

    lay_out(&started_then.dir, &[("sluiceway.yaml", "\nnoSuchKey: 1")]);
    assert_eq!(started_then.both("check --format json", 2)["problems"][0]["line"], 2);
}

fn diff_folds_saved_output(release: Release, typed: &Typed) {
    let world = World::new(&[("README.md", "")]);
    let mut terminal = Terminal::open(release, &world, typed);
    let plan = project("fixtures/recordings/opentofu/update/plan.json");
    std::fs::copy(plan, terminal.dir.join("plan.json")).unwrap();
    for tool in ["opentofu", "tofu", "terraform"] {
        let stack = terminal.both(&format!("diff --tool {tool} --stack app --format json plan.json"), 0);
        assert_eq!(stack["counts"]["update"], 1);
    }

    terminal.stdin = Some(project("fixtures/recordings/pulumi/drift-preview-refresh/preview.json"));
    let stack = terminal.both("diff --tool pulumi --stack app --refresh --format json -", 0);
    assert!(stack["drift"].is_array(), "{stack}");
}

fn schema_and_completions_print(release: Release, typed: &Typed) {
    let world = World::new(&[("README.md", "")]);
    let terminal = Terminal::open(release, &world, typed);
    assert!(terminal.today("schema", 0).json()["properties"]["stacks"].is_object());
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        assert_has(&terminal.today(&format!("completions {shell}"), 0).out, "preview");
    }
    assert_has(&terminal.today("--help", 0).out, "preview");
    assert_has(&terminal.today("--version", 0).out, "sluiceway ");
}
