//! What `init` makes of layouts in which a plain reading of the files would be wrong, and how short its config is.

use std::process::Command;

use crate::{
    coverage::{assert_quiet_about, assert_warns},
    helpers::{Said, open},
    layouts::{Layout, s3},
    support::tools::{self, write},
};

/// A unit whose state has this key, which is HCL, and a workflow with this job.
fn unit_with(key: &str, job: &str) -> Layout {
    let root = format!(
        "locals {{\n  stage = get_env(\"STAGE\", \"dev\")\n}}\nremote_state {{\n  backend = \"s3\"\n  \
         config = {{ bucket = \"b\", key = {key}, profile = get_env(\"PROFILE\") }}\n}}"
    );
    Layout::of(&[
        ("root.hcl", root.as_str()),
        ("app/terragrunt.hcl", "include {\n  path = find_in_parent_folders(\"root.hcl\")\n}"),
        (".github/workflows/ci.yml", &format!("jobs:\n  deploy:\n    {job}")),
    ])
}

#[test]
fn a_state_that_depends_on_a_variable_gets_a_stack_for_each_value_or_a_to_do() {
    let matrix = "strategy: {matrix: {stage: [qa, live]}}\n    env: {STAGE: '${{ matrix.stage }}'}";
    let steps = "steps: [{run: STAGE=qa terragrunt apply}, {env: {STAGE: live}}]";
    for key in ["\"${local.stage}/app\"", "title(local.stage)", "local.stage == \"live\" ? \"a\" : \"b\""] {
        for job in [matrix, steps] {
            let layout = unit_with(key, job);
            assert_eq!(layout.ids(), "app:live app:qa", "{key}");
            assert_eq!(open(layout.0.path()).unwrap().catalog.stacks()[1].settings.env["STAGE"], "qa");
            assert_quiet_about(&layout, "which nothing sets");
        }
        let layout = unit_with(key, "env: {STAGE: '${{ vars.STAGE }}'}");
        assert!(layout.config().contains("# To do: `app`: the state or a var file depends on `STAGE`, which"));
    }
    assert_eq!(unit_with("\"app\"", matrix).ids(), "app");
}

#[test]
fn a_template_is_ignored_and_one_that_a_glob_comes_to_match_is_warned_of() {
    let files = [("a", "a"), ("b", "b"), ("skeleton/x", "{{folder}}/state")];
    let layout = Layout::of(&files.map(|(dir, key)| (format!("{dir}/main.tf"), s3(key))));
    assert_eq!(layout.ids(), "a b");
    assert_warns(&layout, "`skeleton/x`: the state's location in the backend has a placeholder");
    assert_quiet_about(&layout, "never deploys");
    write(&layout.0.path().join("new/main.tf"), s3("<%= name %>"));
    assert_warns(
        &layout,
        "`new`: the state's location in the backend has a placeholder. If this directory is a template",
    );
}

#[test]
fn a_backend_file_finds_the_var_file_that_is_named_a_little_differently() {
    let names = ["backend.conf", "backend-pre-prod.conf", "dev.tfvars", "preprod.tfvars"];
    let files = names.map(|name| (format!("app/{name}"), ""));
    let layout =
        Layout::of(&[&files[..], &[("app/main.tf".to_owned(), "terraform {\n  backend \"s3\" {}\n}")]].concat());
    assert_eq!(layout.ids(), "app:dev app:preprod");

    let files = ["app/backends/qa.tfbackend", "app/config_qa.tfvars"].map(|file| (file, ""));
    let config = Layout::of(&[&files[..], &[("app/main.tf", "terraform {\n  backend \"s3\" {}\n}")]].concat()).config();
    assert!(config.contains("varFiles: \"config_{name}.tfvars\""), "{config}");

    let names = ["backend/development.hcl", "backend/production.hcl", "dev.tfvars", "prod.tfvars"];
    let files = names.map(|name| (format!("app/{name}"), ""));
    let layout =
        Layout::of(&[&files[..], &[("app/main.tf".to_owned(), "terraform {\n  backend \"s3\" {}\n}")]].concat());
    for file in ["app/backend/production.hcl", "app/prod.tfvars"] {
        assert_eq!(layout.claimed_by(&format!("echo >>{file}")), "app:prod");
    }
}

fn services() -> Layout {
    let mut files = vec![("global/dns/main.tf".to_owned(), s3("dns"))];
    for service in 0..20 {
        for stage in ["dev", "staging", "prod"] {
            let rotation = if service % 7 == 0 { "resource \"time_rotating\" \"t\" {}" } else { "" };
            let dir = format!("services/s{service}/{stage}");
            files.push((format!("{dir}/main.tf"), s3(&dir) + rotation));
        }
        files.push((format!("services/s{service}/modules/m/main.tf"), String::new()));
    }
    Layout::of(&files)
}

#[test]
fn sixty_stacks_with_exceptions_take_a_few_lines() {
    insta::assert_snapshot!(services().config(), @r#"
    checkMergeQueue: true
    scan:
      incremental: true
      # A file outside the directories below previews a stack only if the stack is known to read it. `sluiceway check` lists those files. If one is missing, add it to the stack's `inputs`.
      only: ["global/**", "services/**"]
    # Guess: `global/dns`, `services/s0/dev`, `services/s0/prod`, `services/s0/staging`, `services/s1/dev` and 56 more: Sluiceway found no sign of which tool this is for, so `init` chose `opentofu`.
    stacks:
      - path: global/dns
        tool: opentofu
      - path: "services/*/*"
        tool: opentofu
      - { path: "services/s0/*", refresh: true }
      - { path: "services/s14/*", refresh: true }
      - { path: "services/s7/*", refresh: true }
      - { path: "**", dependsOn: auto }
      # To deploy production only after the environment before it, uncomment:
      # - { path: "services/*/prod", promoteFrom: "../staging" }
    # To give each environment its own job and credentials, uncomment this and replace the workflow with what `sluiceway workflow` prints:
    # scopes:
    #   shared: { stacks: "global/**" }
    #   dev: { stacks: "**/dev" }
    #   staging: { stacks: "**/staging" }
    #   prod: { stacks: "**/prod", environment: prod }
    "#);
}

#[test]
fn the_offered_scopes_and_promotions_work_once_they_are_uncommented() {
    let named = [("app/main.tf", s3("app")), ("app/qa.tfvars", String::new()), ("app/live.tfvars", String::new())];
    let nested = ["live/dev/eu/db", "live/prod/eu/db"].map(|dir| (format!("{dir}/main.tf"), s3(dir)));
    for (layout, id, source, scope) in [
        (services(), "services/s3/prod", "services/s3/staging", "prod"),
        (Layout::of(&named), "app:live", "app:qa", "live"),
        (Layout::of(&nested), "live/prod/eu/db", "live/dev/eu/db", "prod"),
    ] {
        let config = layout.config().replace("# - ", "- ").replace("# scopes", "scopes").replace("#   ", "  ");
        write(&layout.0.path().join("sluiceway.yaml"), config);
        let project = open(layout.0.path()).unwrap();
        let settings = &project.catalog.get(&id.into()).unwrap().settings;
        assert_eq!((settings.promote_from.join(" "), settings.scope.as_str()), (source.to_owned(), scope));
    }
}

#[test]
fn each_backend_file_of_an_environment_is_a_stack() {
    let names = ["prod/eu.tfbackend", "prod/us.tfbackend", "prod/eu.tfvars", "prod/all.tfvars", "dev/eu.tfbackend"];
    let files = names.map(|name| (format!("app/env/{name}"), ""));
    let layout =
        Layout::of(&[&files[..], &[("app/main.tf".to_owned(), "terraform {\n  backend \"s3\" {}\n}")]].concat());
    assert_eq!(layout.ids(), "app:dev app:prod-eu app:prod-us");
    assert_eq!(layout.claimed_by("echo >>app/env/prod/eu.tfvars"), "app:prod-eu");
    assert_eq!(layout.claimed_by("echo >>app/env/prod/all.tfvars"), "app:prod-eu app:prod-us");
}

#[test]
fn what_only_scripts_pass_to_the_tool_is_named() {
    let script = "tofu init -backend-config=\"key=$ENV\"".to_owned();
    let stacks = ["a", "b"].map(|name| (format!("stacks/{name}/main.tf"), s3(name)));
    let others = [("environments/prod/a.tfvars".to_owned(), String::new()), ("deploy.sh".to_owned(), script)];
    let layout = Layout::of(&[stacks, others].concat());
    assert_warns(&layout, "No stack uses `environments/prod/a.tfvars`");
    assert_warns(&layout, "there may be other stacks than the files show");
    write(
        &layout.0.path().join("sluiceway.yaml"),
        layout.config().replace("scan:", "scan:\n  unrelated: environments"),
    );
    assert_quiet_about(&layout, "No stack uses");
}

#[test]
fn a_wrong_tool_and_a_version_that_is_too_old_are_named() {
    let layout =
        Layout::of(&[("tf/a/main.tf", s3("a")), ("tf/b/main.tf", s3("b")), (".terraform-version", "0.14".into())]);
    assert_warns(&layout, "`terraform` is pinned to `0.14`, and Sluiceway needs at least `1.5.0`");
    write(&layout.0.path().join("tf/b/.opentofu-version"), "1.11");
    assert_warns(&layout, "`tf/b`: the directory's files are for `opentofu`");

    let unit = Layout::of(&[("app/terragrunt.hcl", "terraform_binary = \"terraform\"")]);
    assert!(unit.config().contains("tool: terraform"), "{}", unit.config());
}

#[test]
fn a_folder_that_only_holds_the_targets_of_symlinks_is_no_stack() {
    let dir = crate::helpers::dir_with(&[("shared/backend.tf", s3("x")), ("dev/main.tf", String::new())]);
    std::os::unix::fs::symlink("../shared/backend.tf", dir.path().join("dev/backend.tf")).unwrap();
    crate::helpers::sluiceway(dir.path(), &["init"]).expect(0);
    write(&dir.path().join("common/providers.tf"), "provider \"aws\" {}");
    std::os::unix::fs::symlink("../common/providers.tf", dir.path().join("dev/providers.tf")).unwrap();
    let layout = Layout(dir);
    assert_eq!(layout.ids(), "dev");
    assert_quiet_about(&layout, "`common`");
}

#[test]
fn a_copied_backend_file_that_keeps_its_key_is_warned_of() {
    let code = "terraform {\n  backend \"s3\" {}\n}";
    let (dev, prod) = ("bucket = \"b\"\nkey = \"dev\"", "bucket = \"b\"\nkey = \"prod\"");
    let layout = Layout::of(&[("app/main.tf", code), ("app/dev.tfbackend", dev), ("app/prod.tfbackend", prod)]);
    assert_quiet_about(&layout, "share one state");
    write(&layout.0.path().join("app/stage.tfbackend"), format!("{prod}\nregion = \"other\""));
    let warning = "`app:prod` and `app:stage` seem to share one state";
    assert_warns(&layout, warning);
    let project = open(layout.0.path()).unwrap();
    let in_review = |at: usize| project.setup_warnings_for_review(project.catalog.stacks()[at..=at].iter()).concat();
    assert!(in_review(2).contains(warning) && in_review(0).is_empty());
}

#[test]
fn whose_the_default_state_is_counts_as_a_guess() {
    let with =
        |file: &str| Layout::of(&[("app/main.tf", s3("prod").as_str()), ("app/terraform.tfvars", ""), (file, "")]);
    assert_warns(&with("app/dev.tfvars"), "the var file of `dev` is taken to be for the default workspace");
    assert_warns(&with("app/dev.tfbackend"), "you always run this directory with a backend file");
    assert_quiet_about(&with("app/README.md"), "is taken to");
}

#[test]
fn what_the_old_workflow_did_for_a_stack_is_named() {
    let with = |events: &str, job: &str| {
        let workflow = format!("on: {events}\njobs:\n  deploy: {{{job}}}");
        let code = s3("app") + "\nvariable \"size\" {\n  default = 1\n}";
        let pins = "terraform 1.9.8\nopentofu 1.11.5".to_owned();
        Layout::of(&[("app/main.tf", code), (".github/workflows/old.yml", workflow), (".tool-versions", pins)])
    };
    let guard = "did not copy the deploy conditions, the order or the arguments of your existing CI";
    assert_warns(&with("workflow_dispatch", "steps: [{run: make prod}]"), guard);
    assert_quiet_about(&Layout::of(&[("app/main.tf", s3("app"))]), guard);
    assert_warns(
        &with("push", "env: {TF_VAR_size: 2, TF_VAR_other: 3}"),
        "a workflow or a script uses `TF_VAR_size`, which",
    );
    assert_warns(
        &with("push", "steps: [{uses: dflook/tofu-apply@v2, with: {workspace: prod}}]"),
        "chooses a workspace",
    );
    assert_warns(&with("push", "steps: [{run: tofu init -backend-config=key=prod}]"), "passes a backend setting");
    assert_warns(&with("push", "steps: [{run: tofu plan}, {run: terraform plan}]"), "run both tools");
    assert!(with("push", "env: {TG_TF_PATH: terraform}").config().contains("tool: terraform"));
}

#[test]
fn a_pulumi_program_that_reads_a_state_of_another_tool_is_warned_of() {
    let layout = Layout::of(&[
        ("net/main.tf", s3("net").as_str()),
        ("app/Pulumi.yaml", "name: app\nruntime: nodejs"),
        ("app/Pulumi.prod.yaml", ""),
        ("app/index.ts", "new tf.state.RemoteStateReference('net', {backendType: 's3', key: 'net'});"),
    ]);
    assert_warns(&layout, "`app`: Sluiceway finds no stack for a state that the code reads");
}

#[test]
fn a_var_file_that_comes_later_breaks_no_config_and_is_warned_of_if_it_is_shared() {
    let files = ["app/dev.tfbackend", "app/prod.tfbackend", "app/prod.tfvars"].map(|file| (file, ""));
    let layout = Layout::of(&[&files[..], &[("app/main.tf", "terraform {\n  backend \"s3\" {}\n}")]].concat());
    write(&layout.0.path().join("app/dev.tfvars"), "");
    assert_warns(&layout, "No stack uses `app/dev.tfvars`");
    write(&layout.0.path().join("app/config/qa/eu/backend.hcl"), "");
    assert_warns(&layout, "`app/config/qa/eu/backend.hcl`");

    let code = s3("app") + "\nlocals {\n  stage = terraform.workspace\n}";
    let layout = Layout::of(&[("app/main.tf", code.as_str()), ("app/dev.tfvars", ""), ("app/prod.tfvars", "")]);
    for name in ["common", "prod.secrets", "prod-override", "secrets", "example"] {
        write(&layout.0.path().join(format!("app/{name}.tfvars")), "");
        assert_warns(&layout, &format!("`app/{name}.tfvars` has become a stack with its own workspace, but"));
    }
}

#[test]
fn what_the_environment_chooses_outside_github_is_named() {
    let code = s3("app") + "\nvariable \"env\" {\n  default = \"dev\"\n}";
    for file in ["app/.envrc", ".gitlab-ci.yml"] {
        let layout = Layout::of(&[("app/main.tf", code.as_str()), (file, "TF_WORKSPACE=prod\nTF_VAR_env=prod")]);
        assert_warns(&layout, "chooses a workspace");
        assert_warns(&layout, "uses `TF_VAR_env`");
    }
    let unit = "terraform {\n  extra_arguments \"vars\" {\n    required_var_files = [\"${get_env(\"ENV\", \"dev\")}.tfvars\"]\n  }\n}";
    assert_warns(&Layout::of(&[("app/terragrunt.hcl", unit)]), "the state or a var file depends on `ENV`");
}

#[test]
fn files_that_override_a_complete_backend_give_stacks() {
    let layout = Layout::of(&[
        ("app/main.tf", s3("dev").as_str()),
        ("app/backends/dev.hcl", "key = \"dev\""),
        ("app/backends/prod.hcl", "key = \"prod\""),
        ("app/backend/nginx.conf", "server {}"),
        (".github/workflows/ci.yml", "jobs: {a: {steps: [{run: 'cd app && TF_LOG=1 terraform apply'}]}}"),
    ]);
    assert_eq!(layout.ids(), "app:dev app:prod");
    assert!(layout.config().contains("tool: terraform"));
}

#[test]
fn a_directory_that_comes_to_need_another_program_is_warned_of() {
    let layout =
        Layout::of(&[("s/a/main.tf", s3("a")), ("s/b/main.tf", s3("b")), (".terraform-version", "1.9.8".to_owned())]);
    let add = |file: &str, text: &str| write(&layout.0.path().join(file), text);
    add("s/c/main.tf", &s3("c"));
    add("s/c/terragrunt.hcl", "");
    add("s/c/.terraform.lock.hcl", "# This file is maintained automatically by \"tofu init\".");
    for path in ["s/*", "s/c"] {
        add("sluiceway.yaml", &format!("stacks: [{{path: '{path}', tool: terraform}}]"));
        assert_warns(&layout, "`s/c`: the directory is a Terragrunt unit, but its entry runs the tool without");
        assert_warns(&layout, "`s/c`: the directory's files are for `opentofu`");
    }
}

#[test]
fn a_workspace_that_a_script_selects_beside_backend_files_is_kept_or_named() {
    let with = |backends: &[&str]| {
        let mut files =
            vec![("app/main.tf", "terraform {\n  backend \"s3\" {}\n}"), ("Makefile", "tofu workspace select $(ENV)")];
        files.extend(backends.iter().chain(&["app/dev.tfvars", "app/prod.tfvars"]).map(|file| (*file, "")));
        Layout::of(&files)
    };
    assert!(with(&["app/backend.hcl"]).config().contains("workspace: \"{name}\""));
    assert_warns(&with(&["app/dev.tfbackend", "app/prod.tfbackend"]), "a script chooses a workspace");
}

#[test]
fn discovered_root_modules_keep_their_ids_although_init_pairs_their_files() {
    let layout = Layout::of(&[
        ("sluiceway.yaml", "discovery: {rootModules: true}"),
        ("app/main.tf", "terraform {\n  backend \"s3\" {}\n}"),
        ("app/backends/qa.tfbackend", ""),
        ("app/config_qa.tfvars", ""),
    ]);
    assert_eq!(layout.ids(), "app:config_qa");
}

#[test]
fn any_ci_or_script_that_deploys_gets_the_reminder_and_shows_the_tool() {
    let with = |file: &str, text: &str| Layout::of(&[("app/main.tf", s3("app").as_str()), (file, text)]);
    let reminder = "did not copy the deploy conditions, the order or the arguments of your existing CI";
    for file in ["Makefile", "ci/deploy.sh", "app/.gitlab-ci.yml", ".buildkite/infra.yaml", "buildspec.yml"] {
        let layout = with(file, "# tofu apply\n\t@cd app && terraform -chdir=. apply -var env=prod");
        assert_warns(&layout, reminder);
        assert!(layout.config().contains("tool: terraform"), "{file}");
    }
    assert_warns(&with("app/stack.tm.hcl", "stack {}"), reminder);
    for (file, text) in [("Makefile", "tofu fmt"), (".github/dependabot.yml", "version: 2"), ("digger.md", "")] {
        assert_quiet_about(&with(file, text), reminder);
    }
}

#[test]
fn the_review_warns_of_a_new_directory_that_the_glob_sets_up_wrongly() {
    let layout = Layout::of(&[("s/a/main.tf", s3("a")), ("s/b/main.tf", s3("b"))]);
    let in_review = |code: &str| {
        write(&layout.0.path().join("s/c/main.tf"), code);
        let project = open(layout.0.path()).unwrap();
        project.setup_warnings_for_review(project.catalog.stacks().iter()).concat()
    };
    assert_eq!(in_review(&s3("c")), "");
    assert!(in_review("resource \"terraform_data\" \"x\" {}").contains("`s/c`: there is no remote backend"));
    let by_workspace = s3("c") + "\nlocals {\n  stage = terraform.workspace\n}";
    assert!(in_review(&by_workspace).contains("`s/c`: the code reads the workspace's name"));
}

#[test]
fn a_directory_with_a_backend_that_other_code_calls_is_named() {
    let warning = "`app` is used as a module, but it has a backend of its own";
    let with = |code: &str, caller: (&str, &str)| {
        Layout::of(&[("net/main.tf", s3("net").as_str()), ("app/main.tf", code), caller])
    };
    let example = ("app/examples/basic/main.tf", "module \"m\" {\n  source = \"../..\"\n}");
    let (unit, empty) =
        (("live/terragrunt.hcl", "terraform {\n  source = \"../app\"\n}"), "terraform {\n  backend \"s3\" {}\n}");
    [with(&s3("app"), example), with(empty, example), with(&s3("app"), unit)]
        .iter()
        .for_each(|it| assert_warns(it, warning));
    assert_quiet_about(&with(empty, unit), warning);
}

#[test]
fn a_unit_that_needs_a_workspace_or_a_var_file_is_warned_of_unless_its_config_sees_to_that() {
    let code = "locals {\n  stage = terraform.workspace\n}";
    let with =
        |config: &str| Layout::of(&[("app/main.tf", code), ("app/terragrunt.hcl", config), ("app/prod.tfvars", "")]);
    let warnings = ["`app`: the code reads the workspace's name", "No stack uses `app/prod.tfvars`"];
    warnings.iter().for_each(|warning| assert_warns(&with(""), warning));
    let arguments = "terraform {\n  extra_arguments \"a\" {\n    env_vars = { TF_WORKSPACE = \"prod\" }\n    arguments = [\"-var-file=prod.tfvars\"]\n  }\n}";
    warnings.iter().for_each(|warning| assert_quiet_about(&with(arguments), warning));
}

#[test]
fn what_only_this_working_tree_gives_a_stack_is_named() {
    let layout = Layout::of(&[("app/main.tf", s3("app").as_str()), (".gitignore", "*.tfvars\n.terraform\n*.log")]);
    layout.claimed_by("true");
    let with_git = || Said::of(Command::new(tools::sluiceway()).arg("check").current_dir(layout.0.path()), b"").err;
    assert!(!with_git().contains("which git ignores"));
    for (file, text) in [("terraform.tfvars", ""), ("crash.log", ""), (".terraform/environment", "prod")] {
        write(&layout.0.path().join("app").join(file), text);
    }
    assert!(with_git().contains("A stack uses `app/terraform.tfvars`, which git ignores"), "{}", with_git());
    assert_warns(&layout, "`app`: this checkout has selected the workspace `prod`");
}

#[test]
fn backend_files_and_var_files_with_unusual_names_are_used_or_named() {
    let gcs = "terraform {\n  backend \"gcs\" {\n    bucket = \"b\"\n  }\n}\nvariable \"size\" {\n  default = 1\n}";
    let layout = Layout::of(&[
        ("app/main.tf", gcs),
        ("app/state.config", "prefix = \"app\""),
        ("app/vars/prod.json", "{\"size\": 2}"),
        ("app/policy.json", "{\"size\": 2, \"Statement\": []}"),
        ("backend.hcl", ""),
    ]);
    assert!(layout.config().contains("backendConfig: state.config"), "{}", layout.config());
    assert_warns(&layout, "No stack uses `backend.hcl` and `app/vars/prod.json`.");
}

#[test]
fn an_encrypted_var_file_and_an_environment_without_one_are_named() {
    let layout = Layout::of(&[
        ("tf/main.tf", "terraform {\n  backend \"s3\" {}\n}"),
        ("tf/env/prod/backend.hcl", ""),
        ("tf/env/prod/secrets.enc.tfvars.json", r#"{"pw": "ENC[AES256_GCM,data:abc,type:str]", "sops": {}}"#),
        ("tf/env/uat/backend.hcl", ""),
    ]);
    assert!(layout.config().contains("`uat` has no var file of its own, though other environments have one"));
    assert_warns(&layout, "`tf/env/prod/secrets.enc.tfvars.json` is encrypted with SOPS");
    let config = "stacks: [{path: tf, tool: tofu, steps: {beforeInit: ./decrypt}, \
                  options: {varFiles: env/prod/secrets.enc.tfvars.json}}]";
    write(&layout.0.path().join("sluiceway.yaml"), config);
    assert_quiet_about(&layout, "SOPS");
}

#[test]
fn var_files_that_get_no_stack_are_not_said_to_be_used() {
    let files = ["backends/prod-eu.hcl", "backends/prod-us.hcl", "vars/live/eu.tfvars", "vars/live/us.tfvars"];
    let code = ("app/main.tf".to_owned(), "terraform {\n  backend \"s3\" {}\n}");
    let config = Layout::of(&[&files.map(|file| (format!("app/{file}"), ""))[..], &[code]].concat()).config();
    assert!(config.contains("`live` has no backend file") && !config.contains("gets them all"), "{config}");
}

#[test]
fn a_unit_that_comes_to_name_another_binary_is_warned_of() {
    let layout = Layout::of(&[("live/dev/terragrunt.hcl", "terraform_binary = \"terraform\"")]);
    assert_quiet_about(&layout, "files are for");
    write(&layout.0.path().join("live/dev/terragrunt.hcl"), "terraform_binary = \"tofu\"");
    assert_warns(&layout, "`live/dev`: the directory's files are for `opentofu`");
}

#[test]
fn a_move_to_opentofu_is_noticed_by_a_nearer_pin_and_by_its_own_files() {
    for file in ["envs/dev/.opentofu-version", "envs/dev/app/more.tofu"] {
        let stacks = ["envs/dev/app", "envs/prod/app"].map(|dir| (format!("{dir}/main.tf"), s3(dir)));
        let layout = Layout::of(&[&stacks[..], &[(".terraform-version".to_owned(), "1.9.8".to_owned())]].concat());
        assert_quiet_about(&layout, "files are for");
        write(&layout.0.path().join(file), if file.ends_with(".tofu") { "" } else { "1.11.5" });
        assert_warns(&layout, "warning: `envs/dev/app`: the directory's files are for `opentofu`");
    }
}

#[test]
fn a_unit_that_forgets_to_include_its_backend_is_warned_of() {
    let source = "terraform {\n  source = \"../../modules/db\"\n}\n";
    let layout = Layout::of(&[
        ("modules/db/main.tf", "resource \"terraform_data\" \"a\" {}"),
        ("root.hcl", "remote_state {\n  backend = \"s3\"\n}"),
        ("live/db/terragrunt.hcl", &format!("{source}include {{\n  path = find_in_parent_folders(\"root.hcl\")\n}}")),
        ("live/cache/terragrunt.hcl", source),
    ]);
    assert_warns(&layout, "warning: `live/cache`: there is no remote backend");
}

#[test]
fn a_backend_file_that_no_stack_uses_is_known_by_its_settings() {
    let layout = Layout::of(&[("envs/dev/main.tf", s3("dev")), ("nginx/backend.conf", "port = 80".to_owned())]);
    write(&layout.0.path().join("envs/dev/backend.conf"), "key = \"other\"");
    write(&layout.0.path().join("backends/prod.hcl"), "bucket = \"prod\"");
    assert_warns(&layout, "No stack uses `backends/prod.hcl` and `envs/dev/backend.conf`.");
}

#[test]
fn a_var_file_that_an_environment_gains_later_does_not_declare_it_twice() {
    let files =
        ["dev/us.tfvars", "prod/us.tfvars", "prod/eu.tfvars"].map(|file| (format!("app/vars/{file}"), String::new()));
    let layout = Layout::of(&[&files[..], &[("app/main.tf".to_owned(), s3("app"))]].concat());
    write(&layout.0.path().join("app/vars/dev/eu.tfvars"), "");
    assert_warns(&layout, "No stack uses `app/vars/dev/eu.tfvars`");
}

#[test]
fn a_var_file_with_a_syntax_error_is_named_without_its_text() {
    let layout = Layout::of(&[
        ("app/main.tf", s3("app") + "variable \"pw\" {}"),
        ("app/terraform.tfvars", "pw = \"CANARY".to_owned()),
    ]);
    assert_warns(&layout, "`app/terraform.tfvars` has a syntax error");
    ["CANARY", "TF_VAR"].iter().for_each(|text| assert_quiet_about(&layout, text));
}

#[test]
fn a_pulumi_runtime_that_the_image_lacks_gets_a_to_do() {
    let config_for = |runtime: &str| {
        let project = format!("name: app\nruntime: {runtime}");
        Layout::of(&[("app/Pulumi.yaml", project.as_str()), ("app/Pulumi.dev.yaml", "")]).config()
    };
    assert!(config_for("go").contains("To do: `app`: the runtime `go` is not in the image"));
    assert!(!config_for("python").contains("To do"));
}

#[test]
fn the_images_and_tasks_of_other_ci_systems_show_the_tool() {
    for (file, text) in [
        ("azure-pipelines.yml", "steps:\n- task: TerraformTaskV4@4"),
        (".gitlab-ci.yml", "deploy:\n  script: gitlab-terraform apply"),
        (".drone.yml", "steps:\n- image: hashicorp/terraform:1.9.8"),
    ] {
        let layout = Layout::of(&[("a/main.tf", s3("a").as_str()), (file, text)]);
        assert!(layout.config().contains("tool: terraform"), "{file}");
    }
}

#[test]
fn a_backend_without_code_and_a_stack_among_samples_are_warned_of() {
    let layout = Layout::of(&[
        ("infra/main.tf", "resource \"terraform_data\" \"a\" {}".to_owned()),
        ("infra/env/prod/backend.tf", s3("prod")),
        ("envs/_template/main.tf", s3("CHANGEME/state")),
        ("test/fixtures/a/main.tf", s3("a")),
        ("test/app/main.tf", s3("app")),
    ]);
    assert_eq!(layout.ids(), "infra/env/prod test/app test/fixtures/a");
    assert_warns(&layout, "`infra/env/prod`: this directory has a backend but no resources");
    assert_warns(
        &layout,
        "`test/fixtures/a`: `init` declared this directory as a stack, although it lies in `fixtures`",
    );
}

#[test]
fn the_var_files_of_one_folder_go_from_the_base_to_the_overrides_and_two_of_a_kind_get_a_guess() {
    let with = |names: [&str; 2]| {
        let code = ("a/main.tf".to_owned(), "terraform {\n  backend \"s3\" {}\n}");
        let backend = ("a/env/prod/backend.tfvars".to_owned(), "bucket = \"b\"\nkey = \"k\"");
        let [first, second] = names.map(|name| (format!("a/env/prod/{name}.tfvars"), "size = 1"));
        Layout::of(&[code, backend, first, second])
    };
    let layered = with(["overrides", "terraform"]);
    assert!(layered.config().contains(r#"["env/{name}/terraform.tfvars", "env/{name}/overrides.tfvars"]"#));
    assert_quiet_about(&layered, "several var files");
    assert_warns(&with(["eu-west-1", "us-east-1"]), "`prod` has several var files");
}

#[test]
fn the_backend_of_an_override_file_replaces_the_other() {
    let with = |main: &str, replaced: &str| {
        Layout::of(&[("a/main.tf", s3("a")), ("b/main.tf", s3(main)), ("b/backend_override.tf", s3(replaced))])
    };
    assert_quiet_about(&with("a", "b"), "share one state");
    assert_warns(&with("b", "a"), "share one state");
}
