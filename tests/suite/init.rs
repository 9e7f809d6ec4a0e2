//! `sluiceway init` on the usual layouts, and `check` on what it wrote.

use std::fs;

use crate::helpers::{dir_with, ids, open, sluiceway};

const S3: &str = "terraform {\n  backend \"s3\" {}\n}\n";
const LOCK: &str = "provider \"registry.opentofu.org/hashicorp/aws\" {}";

/// What it says, the config, and what `check` says. `discovery.rootModules` must give the same stacks.
fn init(files: &[(&str, &str)]) -> String {
    let dir = dir_with(files);
    let said = sluiceway(dir.path(), &["init"]).expect(0).out;
    let config = fs::read_to_string(dir.path().join("sluiceway.yaml")).unwrap_or_default();
    let checked = sluiceway(dir.path(), &["check"]).expect(0);
    let discovered = dir_with(&[files, &[("sluiceway.yaml", "discovery: {rootModules: true}")]].concat());
    assert_eq!(ids(&open(discovered.path()).unwrap()), ids(&open(dir.path()).unwrap()));
    let notes: String = said.lines().filter(|line| line.starts_with("- ")).map(|line| format!("{line}\n")).collect();
    for note in notes.lines().filter(|note| note.contains("`: ")) {
        let doubt = note.rsplit("`: ").next().unwrap();
        assert!(config.contains(doubt) && checked.err.contains(doubt), "{note}");
    }
    format!("{config}--\n{}", checked.out)
}

#[test]
fn a_directory_per_environment_becomes_one_glob() {
    let code = "module \"m\" {\n  source = \"../../../modules/m\"\n}\n";
    let mut files = vec![
        ("modules/m/main.tf", ""),
        ("modules/m/.terraform.lock.hcl", LOCK),
        ("web/index.js", ""),
        ("envs/prod/db/terraform.tfvars", ""),
        ("envs/prod/db/x.auto.tfvars", ""),
    ];
    files.extend(["envs/dev/db/main.tf", "envs/prod/db/main.tf", "envs/prod/net/main.tf"].map(|file| (file, code)));
    files.extend(
        ["envs/dev/db/.terraform.lock.hcl", "envs/prod/db/.terraform.lock.hcl", "envs/prod/net/.terraform.lock.hcl"]
            .map(|file| (file, LOCK)),
    );
    insta::assert_snapshot!(init(&files), @r#"
    checkMergeQueue: true
    scan:
      incremental: true
      # A file outside the directories below previews a stack only if the stack is known to read it. `sluiceway check` lists those files. If one is missing, add it to the stack's `inputs`.
      only: ["envs/**", "modules/**"]
    # To do: `envs/dev/db`, `envs/prod/db` and `envs/prod/net`: there is no remote backend, so the state is lost with each job, and each deploy creates everything again.
    stacks:
      - path: "envs/*/*"
        tool: opentofu
      - { path: "**", dependsOn: auto }
      # To deploy production only after the environment before it, uncomment:
      # - { path: envs/prod/db, promoteFrom: "../../dev/{dir}" }
    # To give each environment its own job and credentials, uncomment this and replace the workflow with what `sluiceway workflow` prints:
    # scopes:
    #   dev: { stacks: "**/dev/**" }
    #   prod: { stacks: "**/prod/**", environment: prod }
    --
    envs/dev/db  (opentofu)
      reads modules/m/
    envs/prod/db  (opentofu)
      reads modules/m/
    envs/prod/net  (opentofu)
      reads modules/m/
    3 stacks. The config has no errors.
    "#);
}

#[test]
fn var_files_become_workspaces() {
    let files = [
        ("main.tf", "variable \"size\" {}\nvariable \"token\" {}\nlocals {\n  w = terraform.workspace\n}"),
        (".terraform.lock.hcl", "provider \"registry.terraform.io/hashicorp/aws\" {}"),
        ("dev.tfvars", "size = 1"),
        ("prod.tfvars.json", "{\"size\": 2, \"token\": 3}"),
        ("common.tfvars", ""),
        ("example.tfvars", ""),
        ("terraform.tfvars", ""),
    ];
    insta::assert_snapshot!(init(&files), @r#"
    checkMergeQueue: true
    scan:
      incremental: true
    # Guess: `.`: each var file is taken to have a workspace of its name. Check that against `workspace list`.
    # To do: `.`: `terraform` is not in the image. Name its version in `.terraform-version` or in the `tools` input.
    # To do: `.`: none of the stack's var files sets `token`. Set `TF_VAR_<name>` in the workflow or in the entry's `env`.
    # To do: `.`: there is no remote backend, so the state is lost with each job, and each deploy creates everything again.
    stacks:
      - path: "."
        tool: terraform
        each: dev
        options: { workspace: "{name}", varFiles: [common.tfvars, "{name}.tfvars"] }
      - path: "."
        tool: terraform
        each: prod
        options: { workspace: "{name}", varFiles: [common.tfvars, "{name}.tfvars.json"] }
      - { path: "**", dependsOn: auto }
      # To deploy production only after the environment before it, uncomment:
      # - { path: ".", name: prod, promoteFrom: "{path}:dev" }
    # To give each environment its own job and credentials, uncomment this and replace the workflow with what `sluiceway workflow` prints:
    # scopes:
    #   dev: { stacks: "**:dev" }
    #   prod: { stacks: "**:prod", environment: prod }
    --
    .:dev  (terraform)
      reads common.tfvars, dev.tfvars
    .:prod  (terraform)
      reads common.tfvars, prod.tfvars.json
    2 stacks. The config has no errors.
    "#);
}

#[test]
fn backend_files_become_stacks_with_their_var_files() {
    let mut files = vec![("infra/a/main.tf", S3), ("infra/b/main.tf", S3), ("infra/c/main.tf", S3)];
    let beside = [
        "infra/a/config/dev.s3.tfbackend",
        "infra/a/config/dev.tfvars",
        "infra/a/config/prod.s3.tfbackend",
        "infra/a/config/prod.tfvars",
        "infra/b/dev.tfbackend",
        "infra/b/prod.tfbackend",
        "infra/b/vars/prod.tfvars",
        "infra/b/vars/qa.tfvars",
    ];
    files.extend(beside.map(|file| (file, "")));
    insta::assert_snapshot!(init(&files), @r#"
    checkMergeQueue: true
    scan:
      incremental: true
      # A file outside the directories below previews a stack only if the stack is known to read it. `sluiceway check` lists those files. If one is missing, add it to the stack's `inputs`.
      only: ["infra/**"]
    # Guess: `infra/a`, `infra/b` and `infra/c`: Sluiceway found no sign of which tool this is for, so `init` chose `opentofu`.
    # Guess: `infra/b`: `dev` has no var file of its own, though other environments have one.
    # Guess: `infra/b`: the var file of `qa` has no backend file, so it got no stack.
    # To do: `infra/a`, `infra/b` and `infra/c`: the backend has no `key`. Add `options.backendConfig`, with a file or a pair such as `key=<value>`.
    stacks:
      - path: infra/a
        tool: opentofu
        each: "config/{name}.s3.tfbackend"
        options: { varFiles: "config/{name}.tfvars", backendConfig: "config/{name}.s3.tfbackend" }
      - path: infra/b
        tool: opentofu
        each: dev
        options: { backendConfig: "{name}.tfbackend" }
      - path: infra/b
        tool: opentofu
        each: prod
        options: { varFiles: "vars/{name}.tfvars", backendConfig: "{name}.tfbackend" }
      - path: infra/c
        tool: opentofu
      - { path: "**", dependsOn: auto }
      # To deploy production only after the environment before it, uncomment:
      # - { path: "**", name: prod, promoteFrom: "{path}:dev" }
    # To give each environment its own job and credentials, uncomment this and replace the workflow with what `sluiceway workflow` prints:
    # scopes:
    #   shared: { stacks: infra/c }
    #   dev: { stacks: "**:dev" }
    #   prod: { stacks: "**:prod", environment: prod }
    --
    infra/a:dev  (opentofu)
      reads infra/a/config/dev.s3.tfbackend, infra/a/config/dev.tfvars
    infra/a:prod  (opentofu)
      reads infra/a/config/prod.s3.tfbackend, infra/a/config/prod.tfvars
    infra/b:dev  (opentofu)
      reads infra/b/dev.tfbackend
    infra/b:prod  (opentofu)
      reads infra/b/prod.tfbackend, infra/b/vars/prod.tfvars
    infra/c  (opentofu)
    5 stacks. The config has no errors.
    "#);
}

#[test]
fn terragrunt_units_are_found_and_their_root_is_not() {
    let unit = "include {\n  path = find_in_parent_folders()\n}\nterraform {\n  source = \"../../../modules/m\"\n}\n";
    let files = [
        ("live/terragrunt.hcl", ""),
        ("live/dev/net/terragrunt.hcl", unit),
        ("live/prod/net/terragrunt.hcl", unit),
        ("modules/m/main.tf", S3),
        (".terraform-version", "1.5.7"),
    ];
    insta::assert_snapshot!(init(&files), @r#"
    checkMergeQueue: true
    scan:
      incremental: true
      # A file outside the directories below previews a stack only if the stack is known to read it. `sluiceway check` lists those files. If one is missing, add it to the stack's `inputs`.
      only: ["live/**", "modules/**"]
    # To do: `live/dev/net` and `live/prod/net`: `terragrunt` is not in the image. Name its version in `.terragrunt-version` or in the `tools` input.
    stacks:
      - path: "live/*/net"
        tool: terraform
        options: { wrapper: terragrunt }
      - { path: "**", dependsOn: auto }
      # To deploy production only after the environment before it, uncomment:
      # - { path: live/prod/net, promoteFrom: "../../dev/{dir}" }
    # To give each environment its own job and credentials, uncomment this and replace the workflow with what `sluiceway workflow` prints:
    # scopes:
    #   dev: { stacks: "**/dev/**" }
    #   prod: { stacks: "**/prod/**", environment: prod }
    --
    live/dev/net  (terraform)
      reads .terraform-version, live/terragrunt.hcl, modules/m/
    live/prod/net  (terraform)
      reads .terraform-version, live/terragrunt.hcl, modules/m/
    2 stacks. The config has no errors.
    "#);
}

#[test]
fn it_overwrites_nothing_and_writes_nothing_where_it_finds_nothing() {
    let dir = dir_with(&[("Pulumi.yaml", "name: x"), ("Pulumi.dev.yaml", "")]);
    assert!(sluiceway(dir.path(), &["init"]).expect(0).out.starts_with("Wrote sluiceway.yaml"));
    assert_eq!(
        fs::read_to_string(dir.path().join("sluiceway.yaml")).unwrap(),
        "checkMergeQueue: true\nscan:\n  incremental: true\n"
    );
    fs::remove_file(dir.path().join("sluiceway.yaml")).unwrap();
    let (workflow, config) = (dir.path().join(".github/workflows/sluiceway.yml"), dir.path().join("sluiceway.yml"));
    assert!(fs::read_to_string(&workflow).unwrap().contains("branches: [main]"));
    fs::write(&workflow, "mine").and_then(|()| fs::write(&config, "# mine")).unwrap();
    sluiceway(dir.path(), &["init"]).expect(0);
    assert_eq!([workflow, config].map(|file| fs::read_to_string(file).unwrap()), ["mine", "# mine"]);

    let bare = dir_with(&[("main.tf", "")]);
    assert!(sluiceway(bare.path(), &["init"]).expect(2).err.contains("declare a stack"));
    assert_eq!(fs::read_dir(bare.path()).unwrap().count(), 1);
}

#[test]
fn a_stack_with_a_type_that_needs_a_refresh_gets_one() {
    let call = format!("{S3}module \"m\" {{\n  source = \"../m\"\n}}");
    let said = init(&[("a/main.tf", &call), ("b/main.tf", S3), ("m/main.tf", "resource \"time_rotating\" \"t\" {}")]);
    assert!(said.contains("a  (opentofu, refresh)") && said.contains("b  (opentofu)"), "{said}");
}

#[test]
fn it_lists_the_values_worth_showing_for_the_providers_in_use() {
    let said = init(&[
        ("a/main.tf", &format!("{S3}resource \"aws_instance\" \"web\" {{}}")),
        ("p/Pulumi.yaml", "name: p\nruntime: nodejs"),
        ("p/Pulumi.dev.yaml", ""),
        ("p/package.json", r#"{"dependencies": {"@pulumi/gcp": "9"}}"#),
    ]);
    assert!(said.contains("    - { type: \"aws_*\", paths: [policy,") && said.contains("\"gcp:*\""), "{said}");
    assert!(!said.contains("azure") && !said.contains("google_"), "{said}");
}
