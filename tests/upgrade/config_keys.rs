//! Every key of a release's `sluiceway.yaml` still does what it did. Each config here has its test below it.
//! The keys that came with the second release are in `second_release`.

use std::{collections::BTreeSet, fs};

use serde_json::Value;

use crate::{
    releases::{Release, assert_all_exercised, from_each_release},
    second_release,
    support::{
        tools::installed,
        world::{holding, module},
    },
    worlds::{
        assert_has, calls, configured, extra, file, record_calls, set, set_from_job, slow_down_plans, with_drift,
    },
};

from_each_release!(
    every_key_and_choice_is_exercised,
    each_name_has_its_workspace_variables_and_environment,
    each_tool_deploys_its_stack,
    an_init_takes_its_backend_config_and_can_be_a_stacks_own,
    each_stack_deploys_by_its_policy,
    each_stack_needs_the_approval_and_the_values_that_it_asks_for,
);

const CONFIGS: [&str; 10] =
    [NAMES, DISCOVERY, TOOLS, INITS, CLAIMS, SHOWING, POLICIES, APPROVALS_AND_VALUES, REFRESH, TIMEOUT];

fn every_key_and_choice_is_exercised(release: Release) {
    let schema = serde_json::from_str(&release.read("docs/sluiceway.schema.json")).unwrap();
    let (mut promised, mut exercised) = (BTreeSet::new(), BTreeSet::new());
    collect_schema_keys(&schema, "", &mut promised);
    for config in CONFIGS.iter().chain(second_release::CONFIGS) {
        collect_config_keys(&serde_yaml::from_str(config).unwrap(), "", &mut exercised);
    }
    assert_all_exercised(&promised, &exercised);
}

/// Collects each key by its path, such as `.stacks.options.workspace`, and each choice, such as `deploy: on-merge`.
fn collect_schema_keys(schema: &Value, path: &str, found: &mut BTreeSet<String>) {
    let other_shapes = schema["anyOf"].as_array().into_iter().flatten();
    for shape in other_shapes.chain(schema.get("items")) {
        collect_schema_keys(shape, path, found);
    }
    for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
        found.insert(format!("{path}.{key}"));
        found.extend(inner["enum"].as_array().into_iter().flatten().map(|choice| format!("{key}: {choice}")));
        collect_schema_keys(inner, &format!("{path}.{key}"), found);
    }
}

/// Collects the same from a config.
fn collect_config_keys(config: &Value, path: &str, found: &mut BTreeSet<String>) {
    for item in config.as_array().into_iter().flatten() {
        collect_config_keys(item, path, found);
    }
    for (key, value) in config.as_object().into_iter().flatten() {
        found.extend([format!("{path}.{key}"), format!("{key}: {value}")]);
        collect_config_keys(value, &format!("{path}.{key}"), found);
    }
}

const NAMES: &str = r#"
stacks:
  - path: net
    tool: opentofu
    each: [dev, prod]
    options: { workspace: "{name}", varFiles: ["{name}.tfvars"] }
  - path: net
    name: prod
    environment: production
    env: { TF_VAR_owner: "${OWNER}" }
"#;

fn each_name_has_its_workspace_variables_and_environment(release: Release) {
    let mut world = configured(NAMES, &["net"]);
    world.set("OWNER", "ops");
    let code = holding("net", "\"${var.size} ${var.owner}\"")
        + "variable \"size\" {}\nvariable \"owner\" { default = \"nobody\" }";
    let files = [file("net/main.tf", code), file("net/dev.tfvars", "size = 1"), file("net/prod.tfvars", "size = 2")];

    world.merge(release.reviews(&world, &files)).run().ends(0, "net:dev=deployed, net:prod=deployed");
    assert_eq!((world.value("net/dev"), world.value("net/prod")), ("1 nobody".into(), "2 ops".into()));
    let mut deploys = world.deploys();
    deploys.sort();
    assert_eq!(deploys, [["net:dev", "sluiceway", "success"], ["net:prod", "production", "success"]]);
}

const DISCOVERY: &str = r#"
discovery: { rootModules: true }
ignore: ["legacy*"]
"#;

#[test]
fn root_modules_are_discovered_unless_they_are_ignored() {
    configured(DISCOVERY, &["app", "legacy"]).on("merge_group").run().ends(0, "app=none");
}

const TOOLS: &str = r#"
stacks:
  - { path: alias, tool: tofu }
  - { path: terraform, tool: terraform }
  - { path: unit, tool: opentofu, options: { wrapper: terragrunt } }
"#;

fn each_tool_deploys_its_stack(release: Release) {
    let world = configured(TOOLS, &["alias", "terraform", "unit"]);
    world.link("terraform", &installed("terraform-1.14/bin/terraform"));
    world.link("terragrunt", &installed("terragrunt/bin/terragrunt"));
    let unit = file("unit/terragrunt.hcl", "inputs = { size = \"from terragrunt\" }");
    let pull = release.reviews(&world, &[set("alias", 1), set("terraform", 2), set_from_job("unit"), unit]);

    let ran = world.merge(pull).run().ends(0, "alias=deployed, terraform=deployed, unit=deployed");
    assert_eq!(ran.stack("terraform")["toolVersion"], "1.14.9");
    assert_eq!((world.value("alias"), world.value("terraform")), (1.into(), 2.into()));
    assert_eq!(world.value("unit"), "from terragrunt");
}

const INITS: &str = r#"
stacks:
  - { path: backend, tool: opentofu, options: { backendConfig: [other.tfbackend] } }
  - { path: own, tool: opentofu, each: [a, b], options: { workspace: "{name}", ownInit: true } }
"#;

fn an_init_takes_its_backend_config_and_can_be_a_stacks_own(release: Release) {
    let world = configured(INITS, &["backend", "own"]);
    let backend = file("backend/other.tfbackend", "path = \"@STATE@/other.tfstate\"");
    let pull = release.reviews(&world, &[backend, set("backend", 1), set("own", 2)]);
    record_calls(&world, "tofu");

    world.merge(pull).run().ends(0, "backend=deployed, own:a=deployed, own:b=deployed");
    assert_eq!((world.value("other"), world.value("own/b")), (1.into(), 2.into()));
    assert_eq!(calls(&world, "init").len(), 3);
}

const CLAIMS: &str = r#"
scan: { only: ["infra/**"], unrelated: ["infra/notes/**"] }
stacks:
  - { path: infra/app, tool: opentofu, inputs: ["policies/**"] }
  - { path: infra/idle, tool: opentofu }
"#;

#[test]
fn a_stack_is_previewed_for_its_inputs_and_not_for_unrelated_files() {
    let world = configured(CLAIMS, &["infra/app", "infra/idle"]);
    let pull = world.propose(&["policies/a.json", "infra/notes/b.txt", "src/c.rs"].map(|name| file(name, "")));
    world.on_pull(pull).run().ends(0, "infra/app=in-sync");
}

const SHOWING: &str = r#"
dashboard: { showValues: [input.shown] }
scan: { logDiff: true }
stacks: [{ path: app, tool: opentofu }]
"#;

#[test]
fn the_comment_shows_the_listed_values_and_the_log_the_tools_diff() {
    let world = configured(SHOWING, &["app"]);
    world.push(&[set("app", r#"{ shown = "small", hidden = "CANARY-1" }"#)]);
    world.apply("app");
    let pull = world.propose(&[set("app", r#"{ shown = "enormous", hidden = "CANARY-2" }"#)]);

    world.on_pull(pull).run().ends(0, "app=pending").logs("CANARY-2");
    assert_has(&world.said(pull, "review"), "enormous");
}

const POLICIES: &str = r#"
deploy: on-request
stacks:
  - { path: asked, tool: opentofu }
  - { path: behind, tool: opentofu, deploy: on-merge, dependsOn: [asked] }
  - { path: destroys, tool: opentofu, deploy: unless-destroy }
  - { path: grows, tool: opentofu, deploy: unless-destroy }
  - { path: outputs, tool: opentofu, deploy: on-merge, deployInSync: true }
"#;

fn each_stack_deploys_by_its_policy(release: Release) {
    let world = configured(POLICIES, &["asked", "behind", "destroys", "grows", "outputs"]);
    world.push(&[extra("destroys", "database")]);
    world.apply("destroys");
    let files = [
        set("asked", 1),
        set("behind", 1),
        file("destroys/database.tf", ""),
        set("grows", 1),
        file("outputs/main.tf", module("outputs", "output \"o\" { value = \"published\" }")),
    ];

    let merge = world.merge(release.reviews(&world, &files));
    merge.run().ends(0, "asked=held, behind=blocked, destroys=held, grows=deployed, outputs=deployed");
    let objects = ["asked", "behind", "destroys", "grows"].map(|dir| world.objects(dir).len());
    assert_eq!(objects, [0, 0, 1, 1]);
    assert_has(&fs::read_to_string(world.path("state/outputs.tfstate")).unwrap(), "published");
}

const APPROVALS_AND_VALUES: &str = r#"
requireApproval: true
valueFingerprint: false
stacks:
  - { path: covered, tool: opentofu, requireApproval: false, valueFingerprint: true }
  - { path: ignored, tool: opentofu, requireApproval: false, valueFingerprint: true, ignoreValues: [input] }
  - { path: unapproved, tool: opentofu }
  - { path: uncovered, tool: opentofu, requireApproval: false }
"#;

fn each_stack_needs_the_approval_and_the_values_that_it_asks_for(release: Release) {
    let dirs = ["covered", "ignored", "unapproved", "uncovered"];
    let mut world = configured(APPROVALS_AND_VALUES, &dirs);
    world.set("TF_VAR_size", "1");
    let pull = release.reviews(&world, &dirs.map(set_from_job));

    let merge = world.merge(pull).env("TF_VAR_size", "2");
    merge.run().ends(1, "covered=moved, ignored=deployed, unapproved=unreviewed, uncovered=deployed");
    assert_eq!(dirs.map(|dir| world.value(dir)), [Value::Null, "2".into(), Value::Null, "2".into()]);
}

const REFRESH: &str = r#"
refresh: true
drift: { enabled: false }
stacks:
  - { path: refreshed, tool: opentofu }
  - { path: watched, tool: opentofu, refresh: false, drift: { enabled: true } }
"#;

#[test]
fn a_preview_sees_drift_with_refresh_and_a_drift_check_where_it_is_enabled() {
    let dirs = ["refreshed", "watched"];
    let world = with_drift(configured(REFRESH, &dirs), &dirs);
    world.on("workflow_dispatch").run().ends(0, "refreshed=pending, watched=in-sync");
    world.on("schedule").run().ends(0, "watched=pending");
}

const TIMEOUT: &str = "stacks: [{ path: app, tool: opentofu, previewTimeout: 0.01 }]";

#[test]
fn a_stack_has_its_own_preview_timeout() {
    let world = configured(TIMEOUT, &["app"]);
    slow_down_plans(&world);
    world.on("workflow_dispatch").run().fails_with("app", "timeout");
}
