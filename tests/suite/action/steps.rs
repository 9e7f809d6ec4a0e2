//! The user's own steps, policies and listed outputs.

use std::fs;

use serde_json::json;

use super::{
    assert_has, empty_stacks, file,
    pulumi::{self, offline, program},
    set,
};
use crate::support::{
    tools::{installed, write},
    world::{World, config, holding},
};

fn log(world: &World) -> String {
    fs::read_to_string(world.path("state/log")).unwrap_or_default()
}

#[test]
fn a_step_can_select_the_state_of_its_stack() {
    let step = r#"echo "$TF_WORKSPACE$TF_DATA_DIR" >@STATE@/unselected-$SLUICEWAY_STACK; . "$SLUICEWAY_SELECT_STATE"; $TOOL output -raw v >@STATE@/read-$SLUICEWAY_STACK"#;
    let entries = [
        ("plain", "tofu", "{}"),
        ("spaced", "tofu", "{workspace: prod}"),
        ("own", "tofu", "{ownInit: true, workspace: prod}"),
        (
            "unit",
            "terragrunt run --tf-path tofu --no-auto-init --",
            "{wrapper: terragrunt, ownInit: true, workspace: prod}",
        ),
    ];
    let lines = entries.map(|(dir, tool, options)| {
        format!("{dir}, env: {{TOOL: {tool}}}, options: {options}, steps: {{afterDeploy: {}}}", json!(step))
    });
    let world = empty_stacks(&lines.each_ref().map(String::as_str));
    world.link("terragrunt", &installed("terragrunt/bin/terragrunt"));
    world.push(&[file("unit/terragrunt.hcl", "")]);
    let files = entries.map(|(dir, ..)| [set(dir, 1), super::output(dir, 5)]).concat();
    world.merge(world.reviewed(&files)).run().ends(0, "own=deployed, plain=deployed, spaced=deployed, unit=deployed");
    for (dir, ..) in entries {
        let written = |name: &str| fs::read_to_string(world.path(&format!("state/{name}-{dir}"))).unwrap();
        assert_eq!([written("unselected"), written("read")], ["\n", "5"], "{dir}");
    }
}

#[test]
fn stacks_of_one_directory_take_turns_from_their_steps_to_their_deploys() {
    let config = r#"
steps:
  beforeInit: |
    mkdir -p fetched
    echo "output \"v\" { value = \"$SLUICEWAY_NAME\" }" >fetched/main.tf
stacks:
  - path: app
    tool: tofu
    each: [a, "b;c"]
    env: { TF_VAR_name: "{name}" }
    options: { backendConfig: "path=@STATE@/{name}.tfstate" }
    steps:
      beforePreview: ['printf %s "$SLUICEWAY_NAME" >built', "echo said-by-a-step"]
      afterDeploy: echo "$SLUICEWAY_STACK $(cat built)" >>@STATE@/log
"#;
    let world = World::new(&[file("app/main.tf", holding("app", "0")), file("sluiceway.yaml", config)]);
    world.link("mkdir", &crate::support::tools::on_path("mkdir"));
    let code = holding("app", "\"${module.m.v} ${file(\"built\")}\"") + "module \"m\" {\n  source = \"./fetched\"\n}";
    let pull = world.reviewed(&[file("app/main.tf", code)]);
    assert!(!world.said(pull, "review").contains("said-by-a-step"));
    world.merge(pull).run().ends(0, "app:a=deployed, app:b;c=deployed").logs("said-by-a-step");
    assert_eq!([world.value("a"), world.value("b;c")], ["a a", "b;c b;c"]);
    assert_eq!(log(&world), "app:a a\napp:b;c b;c\n");
}

#[test]
fn a_failed_step_after_a_deploy_blocks_dependents_and_stays_owed_until_its_line_has_run_it() {
    let step = "steps: {afterDeploy: 'cat @STATE@/ready >>@STATE@/log'}";
    let world = empty_stacks(&[&format!("db, {step}"), "app, dependsOn: db"]);
    let pull = world.reviewed(&[set("db", 1), set("app", 1)]);
    world.merge(pull).run().ends(1, "app=blocked, db=failed").fails_with("db", "step");
    assert_eq!(world.value("db"), 1);
    let later = world.merge(world.propose(&[file("README.md", "")])).run().expect(0);
    assert_eq!(later.stack("db")["reason"], "step");
    assert_has(&later.summary, "have not deployed. It depends on `db`, whose `afterDeploy` steps are still to run.");
    let only_db = world.merge(world.reviewed(&[set("db", 2)])).run().ends(1, "app=blocked, db=failed");
    assert_has(&only_db.summary, &format!("Its diff may have the changes of #{pull}, which"));

    write(&world.path("state/ready"), "migrated");
    world.confirm(pull).run().ends(0, "app=deployed, db=deployed");
    assert_eq!(log(&world), "migrated");
    world.merge(world.propose(&[file("README.md", "x")])).run().ends(0, "");
}

#[test]
fn a_step_that_fails_or_hangs_before_the_preview_fails_the_stack() {
    let world = empty_stacks(&[
        "a, steps: {beforeInit: 'exit 3'}",
        "b, previewTimeout: 0.05, steps: {beforePreview: 'sleep 60'}",
    ]);
    world
        .on("workflow_dispatch")
        .run()
        .ends(1, "a=failed, b=failed")
        .fails_with("a", "step")
        .logs("exited with 3")
        .fails_with("b", "timeout");
}

#[test]
fn the_recipe_for_cost_gives_a_private_plan_to_infracost() {
    let recipes = crate::docs::read("docs/recipes.md");
    let step = recipes.lines().find(|line| line.contains("infracost breakdown")).unwrap().trim();
    let world = empty_stacks(&["app"]);
    let stand_in = "#!/bin/sh\necho \"$3\" >\"$HOME/path\"\nstat -c 'mode %a' \"$3\"\nsed -n 's/.*resource_changes.*/has changes/p' \"$3\"\n";
    crate::support::tools::write_program(&world.path("bin/infracost"), stand_in);
    let config = format!("{}\nsteps:\n  {step}", config(&["app"]).1);
    let pull = world.propose(&[file("sluiceway.yaml", config), set("app", 1)]);
    world.on_pull(pull).run().ends(0, "app=pending").logs("mode 600").logs("has changes");
    assert!(!std::path::Path::new(fs::read_to_string(world.path("home/path")).unwrap().trim()).exists());
}

const POLICY: &str = r#"package main
deny contains sprintf("@all <b>%v</b> is too much", [it.change.after.input]) if {
  some it in input.resource_changes
  it.change.after.input == "CANARY-much"
}
deny contains "too large" if input.steps[_].newState.inputs.size > 9
warn contains "mind the gap" if input.resource_changes
"#;

fn with_conftest(world: World) -> World {
    world.link("conftest", &installed("conftest/bin/conftest"));
    world
}

#[test]
fn a_denial_shows_the_diff_and_stops_the_merge_and_a_command() {
    let world = with_conftest(empty_stacks(&["app, policies: rules"]));
    world.push(&[file("rules/main.rego", POLICY)]);
    let pull = world.propose(&[set("app", "sensitive(\"CANARY-much\")")]);
    let code = world.on_pull(pull).run().ends(1, "app=failed").fails_with("app", "policy").code("app");
    for part in ["Denied: `@all <b>(sensitive)</b> is too much`", "A policy warns: `mind the gap`", "+ create"] {
        assert_has(&world.said(pull, "review"), part);
    }
    world.merge(pull).run().ends(1, "app=failed").fails_with("app", "policy");
    assert!(!world.said(pull, "report").contains("/sluiceway"));
    world.say(pull, "maintainer", &format!("/sluiceway deploy {code} app")).run().expect(1).fails_with("app", "policy");
    assert!(world.objects("app").is_empty());

    world.merge(world.reviewed(&[set("app", 1)])).run().ends(0, "app=deployed");
    let broken = world.propose(&[file("rules/main.rego", "package")]);
    world.on_pull(broken).run().ends(1, "app=failed").fails_with("app", "policy").logs("could not be run");
}

#[test]
fn the_recipe_for_policies_holds_a_diff_to_its_budget_of_destroys() {
    let recipes = crate::docs::read("docs/recipes.md");
    let policy = recipes.split("```rego\n").nth(1).unwrap().split("```").next().unwrap();
    let many = |count| file("app/many.tf", format!("resource \"terraform_data\" \"m\" {{\n  count = {count}\n}}"));
    let world = with_conftest(empty_stacks(&["app, policies: rules"]));
    world.push(&[file("rules/main.rego", policy), many(4)]);
    world.apply("app");
    world.on_pull(world.propose(&[many(1)])).run().ends(0, "app=pending");
    world.on_pull(world.propose(&[many(0)])).run().ends(1, "app=failed").logs("4 destroys");
}

#[test]
fn listed_outputs_reach_later_steps_and_a_sensitive_one_never() {
    let outputs = "output \"url\" {\n  value = [\"a\\nb\"]\n}\noutput \"other\" {\n  value = \"CANARY-1\"\n}\n\
        output \"secret\" {\n  value = \"CANARY-2\"\n  sensitive = true\n}";
    let world = empty_stacks(&["app, outputs: url"]);
    let ran = world.merge(world.reviewed(&[set("app", 1), file("app/o.tf", outputs)])).run().ends(0, "app=deployed");
    assert_eq!(ran.stack("app")["outputs"], json!({"url": ["a\nb"]}));
    let ran = world.merge(world.reviewed(&[file("app/notes.txt", "")])).run().ends(0, "app=in-sync");
    assert_eq!(ran.outputs["stack-outputs"], r#"{"app":{"url":["a\nb"]}}"#);
    let pull = world.reviewed(&[config(&["app, outputs: secret"])]);
    world.merge(pull).run().ends(1, "app=in-sync").logs("The output `secret` is sensitive");
}

#[test]
fn pulumi_has_steps_policies_and_outputs_too() {
    let world = with_conftest(pulumi::world("thing('a', size=1)"));
    let config = |listed: &str| {
        let entry =
            format!("policies: rules, outputs: {listed}, steps: {{afterDeploy: 'echo $SLUICEWAY_NAME >@STATE@/log'}}");
        file("sluiceway.yaml", format!("stacks: [{{path: p, {entry}}}]"))
    };
    world.push(&[file("rules/main.rego", POLICY), config("url")]);
    let code = |size| {
        program(&format!(
            "thing('a', size={size})\npulumi.export('url', 'u')\npulumi.export('s', [pulumi.Output.secret('CANARY-1')])"
        ))
    };
    offline(world.on_pull(world.propose(&[code(10)]))).run().expect(1).fails_with("p:dev", "policy");
    let pull = world.propose(&[code(2)]);
    offline(world.on_pull(pull)).run().ends(0, "p:dev=pending");
    let ran = offline(world.merge(pull)).run().ends(0, "p:dev=deployed");
    assert_eq!((ran.outputs["stack-outputs"].as_str(), log(&world).as_str()), (r#"{"p:dev":{"url":"u"}}"#, "dev\n"));
    offline(world.push(&[config("s")])).run().expect(1).logs("The output `s` is sensitive");
}
