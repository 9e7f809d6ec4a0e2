//! `init` beside an `atlantis.yaml`.

use crate::{
    coverage::assert_warns,
    layouts::{Layout, s3},
};

const PROJECTS: &str = r#"
version: 3
projects:
  - &guarded
    name: app-qa
    dir: ./app
    workspace: qa
    terraform_version: v1.9.8
    apply_requirements: [approved, mergeable]
    autoplan: {when_modified: ["*.tf", "../shared/*.json", "!*.md"]}
    execution_order_group: 2
    workflow: with-files
  - {<<: *guarded, name: app-live, workspace: live}
  - {name: net, dir: net, terraform_distribution: opentofu, execution_order_group: 1, apply_requirements: [], branch: /main/}
  - {dir: jobs, depends_on: [app-live], execution_order_group: 2, autoplan: {enabled: false}, workflow: scripted}
  - {dir: gone}
workflows:
  with-files:
    plan:
      steps: [init, plan: {extra_args: [-var-file, "vars/$WORKSPACE.tfvars", -lock=false]}]
  scripted:
    plan:
      steps: [run: ./plan.sh]
"#;

fn with_projects(projects: &str) -> Layout {
    let modules = ["app", "net", "jobs", "unlisted"].map(|dir| (format!("{dir}/main.tf"), s3(dir)));
    let others =
        ["app/vars/qa.tfvars", "app/vars/live.tfvars", "shared/sizes.json"].map(|it| (it.to_owned(), String::new()));
    Layout::of(&[&modules[..], &others, &[("atlantis.yaml".to_owned(), projects.to_owned())]].concat())
}

#[test]
fn projects_become_stacks_with_their_tools_guards_and_order() {
    let layout = with_projects(PROJECTS);
    insta::assert_snapshot!(layout.config(), @r#"
    checkMergeQueue: true
    scan:
      incremental: true
      # A file outside the directories below previews a stack only if the stack is known to read it. `sluiceway check` lists those files. If one is missing, add it to the stack's `inputs`.
      only: ["app/**", "jobs/**", "net/**"]
    # Guess: `app`: in the conversion of `atlantis.yaml`, no requirement but `approved` was carried over. For `mergeable` and `undiverged`, protect the branch.
    # Guess: `app`: in the conversion of `atlantis.yaml`, the exception `!*.md` in `when_modified` was not carried over, so such a change previews the stack too.
    # Guess: `net`: in the conversion of `atlantis.yaml`, the key `branch` was not carried over.
    # Guess: `jobs`: in the conversion of `atlantis.yaml`, the project had no `apply_requirements`. If the server demands an approval, add `requireApproval: true`.
    # Guess: `gone`: in the conversion of `atlantis.yaml`, the project was left out, because its directory has no code.
    # Guess: `jobs`: in the conversion of `atlantis.yaml`, these parts of the workflow `scripted` were not carried over: `run ./plan.sh`. Use `steps`, `env` and `policies` for them.
    # Guess: Only some stacks need an approval. Check that the entries with `requireApproval` will also match the production stacks that you add later.
    # To do: `jobs`: `terraform` is not in the image. Name its version in `.terraform-version` or in the `tools` input.
    stacks:
      - path: app
        tool: terraform
        each: "vars/{name}.tfvars"
        options: { version: "1.9.8", workspace: "{name}", varFiles: "vars/{name}.tfvars" }
      - path: jobs
        tool: terraform
      - path: net
        tool: opentofu
      - { path: app, requireApproval: true, dependsOn: net, inputs: "shared/*.json" }
      - { path: jobs, deploy: on-request, dependsOn: ["app:live", net] }
      - { path: "**", dependsOn: auto }
      # To deploy production only after the environment before it, uncomment:
      # - { path: app, name: live, promoteFrom: "{path}:qa" }
    "#);
    assert_eq!(["app:qa", "jobs"].map(|id| layout.depends_on(id)), ["net", "app:live net"]);
    assert_eq!(layout.claimed_by("echo >>shared/sizes.json"), "app:live app:qa");
    assert_warns(&layout, "`unlisted` looks like a root module");
    assert_warns(&layout, "the workflow `scripted` were not carried over: `run ./plan.sh`");
    assert_warns(
        &with_projects(&PROJECTS.replace("[app-live], execution_order_group: 2", "[app-live]")),
        "in a circle",
    );
}

#[test]
fn without_readable_projects_the_code_gives_the_stacks() {
    let all = "app:live app:qa jobs net unlisted";
    assert_eq!(with_projects("version: 3").ids(), all);
    assert_eq!(with_projects("autodiscover: {mode: enabled}\nprojects: [{dir: net}]").ids(), all);
    assert_warns(&with_projects("projects:\n\t- dir: net"), "nothing was carried over, because line 2 cannot be read");
}

#[test]
fn ignored_paths_stay_ignored_and_var_files_that_only_the_server_passes_are_named() {
    let projects = "autodiscover: {mode: enabled, ignore_paths: ['unlisted/**']}\n\
        projects: [{dir: app, workspace: qa}, {dir: app, workspace: live, apply_requirements: [approved]}]";
    let layout = with_projects(projects);
    assert_eq!(layout.ids(), "app:live app:qa jobs net");
    assert!(!layout.config().contains("opentofu"), "{}", layout.config());
    assert_warns(&layout, "No stack uses `app/vars/live.tfvars` and `app/vars/qa.tfvars`");
    assert_warns(&layout, "the project of the stack `qa` had no `apply_requirements`");
}

#[test]
fn a_unit_keeps_a_dependency_that_only_atlantis_knows() {
    let projects = "projects: [{name: vpc, dir: vpc, workspace: vpc}, {dir: app, depends_on: [vpc]}]";
    let layout = Layout::of(&[("vpc/terragrunt.hcl", ""), ("app/terragrunt.hcl", ""), ("atlantis.yaml", projects)]);
    assert_eq!(layout.depends_on("app"), "vpc");
}

#[test]
fn an_approval_that_the_plan_needs_is_kept_and_other_requirements_are_named() {
    let layout =
        with_projects("projects: [{dir: net, plan_requirements: [approved], apply_requirements: [undiverged]}]");
    assert!(layout.config().contains("requireApproval: true }"), "{}", layout.config());
    assert_warns(&layout, "no requirement but `approved` was carried over");
}

#[test]
fn the_order_group_of_a_unit_is_named() {
    let projects = "projects: [{dir: vpc, execution_order_group: 1}, {dir: app, execution_order_group: 2}]";
    let layout = Layout::of(&[("vpc/terragrunt.hcl", ""), ("app/terragrunt.hcl", ""), ("atlantis.yaml", projects)]);
    assert_warns(&layout, "`app`: in the conversion of `atlantis.yaml`, a unit's `execution_order_group` was not");
}

#[test]
fn a_secret_of_the_backend_is_not_copied() {
    let file = "projects: [{dir: app, workflow: w}]\nworkflows:\n  w: {plan: {steps: [{init: {extra_args: [-backend-config=secret_key=CANARY]}}]}}";
    let config = Layout::of(&[("atlantis.yaml", file), ("app/main.tf", &s3("app"))]).config();
    assert!(
        config.contains("the backend's `secret_key` was not carried over") && !config.contains("CANARY"),
        "{config}"
    );
}
