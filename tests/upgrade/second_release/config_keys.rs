//! The keys of `sluiceway.yaml` that came with the second release. Each config here has its test below it.

use std::fs;

use super::SECOND;
use crate::{
    support::tools::installed,
    worlds::{assert_has, calls, configured, empty_stacks, file, offline, pulumi_stack, record_calls, set},
};

pub const STEPS: &str = r#"
steps:
  beforeInit: echo top-beforeInit >>@STATE@/steps
  beforePreview: echo top-beforePreview >>@STATE@/steps
  afterPreview: test -s "$SLUICEWAY_PLAN_JSON" && echo top-afterPreview >>@STATE@/steps
  afterDeploy: echo "top-afterDeploy $SLUICEWAY_STACK $SLUICEWAY_NAME" >>@STATE@/steps
stacks:
  - path: app
    name: dev
    tool: opentofu
    outputs: [url]
    steps:
      beforeInit: echo own-beforeInit >>@STATE@/steps
      beforePreview: echo own-beforePreview >>@STATE@/steps
      afterPreview: echo own-afterPreview >>@STATE@/steps
      afterDeploy: echo own-afterDeploy >>@STATE@/steps
"#;

#[test]
fn steps_run_in_their_order_and_a_listed_output_reaches_the_workflow() {
    let world = configured(STEPS, &["app"]);
    let pull = SECOND.reviews(&world, &[set("app", 1), file("app/url.tf", "output \"url\" { value = \"here\" }")]);
    let steps = || fs::read_to_string(world.path("state/steps")).unwrap();
    let before_the_deploy = steps();
    assert_eq!(before_the_deploy.lines().count(), 6, "{before_the_deploy}");
    fs::remove_file(world.path("state/steps")).unwrap();

    let ran = world.merge(pull).run().ends(0, "app:dev=deployed");
    assert_eq!(steps(), before_the_deploy + "top-afterDeploy app:dev dev\nown-afterDeploy\n");
    assert_eq!(ran.stack("app:dev")["outputs"]["url"], "here");
}

pub const POLICIES: &str = r#"
policies: [rules/all]
stacks:
  - { path: app, tool: opentofu, policies: [rules/app] }
"#;

#[test]
fn the_policies_of_the_top_and_of_the_entry_both_judge_a_plan() {
    let world = configured(POLICIES, &["app"]);
    world.link("conftest", &installed("conftest/bin/conftest"));
    let rule = |message: &str| format!("package main\ndeny contains \"{message}\" if input.resource_changes");
    world.push(&[file("rules/all/main.rego", rule("nobody may")), file("rules/app/main.rego", rule("app may not"))]);
    let pull = world.propose(&[set("app", 1)]);

    world.on_pull(pull).run().fails_with("app", "policy");
    assert_has(&world.said(pull, "review"), "nobody may");
    assert_has(&world.said(pull, "review"), "app may not");
}

pub const IN_FULL: &str = r#"
dashboard:
  showInFull: [input.always, { type: "terraform_*", paths: [input.typed] }, { type: "aws_*", paths: [input.hidden] }]
stacks: [{ path: app, tool: opentofu }]
"#;

#[test]
fn the_comment_shows_in_full_what_is_listed_for_the_type() {
    let world = configured(IN_FULL, &["app"]);
    let pull = world.reviewed(&[set("app", r#"{ always = ["enormous"], typed = ["gigantic"], hidden = "CANARY-1" }"#)]);
    assert_has(&world.said(pull, "review"), "enormous");
    assert_has(&world.said(pull, "review"), "gigantic");
}

pub const NAMES_FROM_A_FILE: &str = r#"
stacks:
  - path: app
    tool: opentofu
    each: { file: "/accounts/{dir}.json", at: "environments[*].name" }
    options: { workspace: "{name}" }
"#;

#[test]
fn a_file_gives_the_names() {
    let world = configured(NAMES_FROM_A_FILE, &["app"]);
    world.push(&[file("accounts/app.json", r#"{"environments": [{"name": "dev"}, {"name": "prod"}]}"#)]);
    world.on("merge_group").run().ends(0, "app:dev=none, app:prod=none");
}

pub const COMPLETE_INPUTS: &str = r#"
stacks:
  - { path: app, tool: opentofu }
  - { path: complete, tool: opentofu, inputsComplete: true }
  - { path: unknown, tool: opentofu }
"#;

#[test]
fn a_stack_with_unknown_inputs_is_previewed_for_every_change_unless_they_are_complete() {
    let world = configured(COMPLETE_INPUTS, &["app", "complete", "unknown"]);
    let syntax_error = "module \"unfinished\" {";
    world.push(&[file("complete/broken.tf", syntax_error), file("unknown/broken.tf", syntax_error)]);
    world.on_pull(world.propose(&[set("app", 1)])).run().ends(1, "app=pending, unknown=failed");
}

pub const RETIRED: &str = "stacks: [{ path: app, tool: opentofu, destroy: true }]";

#[test]
fn a_stack_is_retired_by_its_old_review() {
    let world = empty_stacks(&["app"]);
    world.push(&[set("app", 1)]);
    world.apply("app");

    world.merge(SECOND.reviews(&world, &[file("sluiceway.yaml", RETIRED)])).run().ends(0, "app=deployed");
    assert!(world.objects("app").is_empty());
}

pub const ORGANIZATION: &str = "stacks: [{ path: site, name: dev, tool: pulumi, organization: acme }]";

#[test]
fn a_declared_pulumi_stack_is_looked_for_in_its_organization() {
    let world = pulumi_stack("thing('a', size=1)");
    world.push(&[file("sluiceway.yaml", ORGANIZATION)]);
    record_calls(&world, "pulumi");

    // A backend in a directory has no organisation of this name, so the preview fails.
    offline(world.on("workflow_dispatch")).run().ends(1, "site:dev=failed");
    assert_has(&calls(&world, "").concat(), "acme/dev");
}
