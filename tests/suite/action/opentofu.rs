//! How `tofu` is run, and the cases that broke other tools.

use std::{collections::BTreeSet, fs};

use serde_json::json;

use super::{assert_has, empty_stacks, file, set};
use crate::{
    recordings::scenarios,
    support::{
        tools::{files_below, installed, write},
        world::{World, config, holding, module, running},
    },
};

const VARIABLE: &str = "variable \"v\" {}\n";

fn deploys(world: &World, files: &[(String, String)], ids: &[&str]) {
    let states = |state: &str| ids.iter().map(|id| format!("{id}={state}")).collect::<Vec<_>>().join(", ");
    let pull = world.propose(files);
    world.on_pull(pull).run().ends(0, &states("pending"));
    world.merge(pull).run().ends(0, &states("deployed"));
}

#[test]
fn a_plan_with_only_a_move_an_import_or_a_forget_is_a_change() {
    let world = empty_stacks(&["app"]);
    let resource = |name: &str| format!("resource \"terraform_data\" \"{name}\" {{}}\n");
    let step = |code: String, expected: &[&str]| {
        deploys(&world, &[file("app/x.tf", code)], &["app"]);
        assert_eq!(world.objects("app").into_keys().collect::<Vec<_>>(), expected);
    };
    step(resource("a") + "import {\n  to = terraform_data.a\n  id = \"CANARY-ID\"\n}", &["terraform_data.a"]);
    step(resource("b") + "moved {\n  from = terraform_data.a\n  to = terraform_data.b\n}", &["terraform_data.b"]);
    step("removed {\n  from = terraform_data.b\n}".to_owned(), &[]);
    assert!(!world.said(3, "review").contains("CAUTION"));
    assert_has(&world.said(3, "review"), "(the object stays)");
}

#[test]
fn an_ephemeral_resource_and_variable_and_a_dot_in_a_key_deploy() {
    let world = empty_stacks(&["app"]).with_providers();
    let code = "variable \"token\" {\n  ephemeral = true\n}\nephemeral \"random_password\" \"p\" {\n  length = 8\n}\n\
        resource \"random_string\" \"s\" {\n  for_each = toset([\"a.b\"])\n  length = 24\n  special = false\n}";
    let pull = world.propose(&[file("app/x.tf", code)]);
    let reviewed = world.on_pull(pull).env("TF_VAR_token", "CANARY-1").run().ends(0, "app=pending");
    assert_eq!(
        reviewed.stack("app")["changes"].as_array().unwrap().iter().map(|change| &change["name"]).collect::<Vec<_>>(),
        ["s[\"a.b\"]"]
    );
    let ran = world.merge(pull).env("TF_VAR_token", "CANARY-2").run().ends(0, "app=deployed");
    let made = world.objects("app")["random_string.s[\"a.b\"]"]["result"].clone();
    assert!(!ran.log.contains(made.as_str().unwrap()), "an id is a value");
}

#[test]
fn warnings_in_another_order_leave_the_hash_alone() {
    let world = empty_stacks(&["app, options: {varFiles: x.tfvars}"]);
    let pull = world.propose(&[set("app", 1), file("app/x.tfvars", "one = 1\ntwo = 2\n")]);
    let first = world.on_pull(pull).run().logs("warning: Value for undeclared variable").code("app");
    world.link("tac", &crate::support::tools::on_path("tac"));
    world.wrap(
        "tofu",
        "set -o pipefail; if [ \"$1\" = plan ]; then \"$real\" \"$@\" | tac; else exec \"$real\" \"$@\"; fi",
    );
    assert_eq!(world.merge(pull).run().ends(0, "app=deployed").code("app"), first);
    assert_eq!(world.value("app"), 1);
}

#[test]
fn stacks_keep_apart_whatever_their_names_and_a_var_file_beats_terraform_tfvars() {
    let entry = |dir: &str, name: &str, workspace: &str| {
        format!("{dir}, name: {name}, options: {{workspace: {workspace}, varFiles: {workspace}.tfvars}}")
    };
    let entries =
        [entry("my app", "dev", "dev"), entry("my app", "dev-tokyo", "dev-tokyo"), entry("other", "eu/west", "dev")];
    let world = World::new(&[
        file("sluiceway.yaml", config(&entries.each_ref().map(String::as_str)).1),
        file("my app/main.tf", holding("mine", "var.v") + VARIABLE),
        file("my app/terraform.tfvars", "v = \"automatic\""),
        file("other/main.tf", holding("other", "var.v") + VARIABLE),
    ]);
    let vars = |path: &str, value: &str| file(&format!("{path}.tfvars"), format!("v = \"{value}\""));
    deploys(
        &world,
        &[vars("my app/dev", "a"), vars("my app/dev-tokyo", "b"), vars("other/dev", "c")],
        &["my app:dev", "my app:dev-tokyo", "other:eu/west"],
    );
    deploys(&world, &[vars("my app/dev", "d")], &["my app:dev"]);
    assert_eq!(
        ["mine/dev", "mine/dev-tokyo", "other/dev", "mine"].map(|name| world.value(name)),
        [json!("d"), json!("b"), json!("c"), json!(null)]
    );
}

#[test]
fn only_the_show_of_a_small_plan_collects_less_garbage_and_the_jobs_own_setting_wins() {
    let mut world = empty_stacks(&["app"]);
    world.env.remove("GOGC");
    world.wrap("tofu", "echo \"$GOGC\" >@STATE@/$1.setting; exec \"$real\" \"$@\"");
    let setting = |command: &str| fs::read_to_string(world.path(&format!("state/{command}.setting"))).unwrap();
    let pull = world.reviewed(&[set("app", 1)]);
    assert_eq!(["plan", "show"].map(setting), ["\n", "400\n"]);
    world.on_pull(pull).env("GOGC", "50").run().expect(0);
    assert_eq!(setting("show"), "50\n");

    // The saved plan holds the code, and random text does not compress.
    let mut random = fastrand::Rng::with_seed(1);
    let comment = String::from_iter(std::iter::repeat_with(|| random.alphanumeric()).take(400_000));
    world.reviewed(&[set("app", 1), file("app/large.tf", format!("# {comment}"))]);
    assert_eq!(setting("show"), "\n");
}

#[test]
fn the_tool_gets_the_jobs_environment_less_what_is_ours_and_a_private_plan() {
    let world = empty_stacks(&["app, env: {OWN: 'a-${JOB}-$${JOB}'}, options: {workspace: prod}"]);
    let record = "echo \"$*\" >>@STATE@/calls; env >@STATE@/$1.env; if [ $1 = apply ]; then stat -c '%a %n' \"$(dirname \"${!#}\")\" >@STATE@/plan; fi";
    world.wrap("tofu", &format!("{record}; exec \"$real\" \"$@\""));
    let given = [
        ("TF_VAR_x", "1"),
        ("TF_CLI_ARGS_plan", "-parallelism=1"),
        ("TF_IN_AUTOMATION", "mine"),
        ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "oidc"),
        ("JOB", "job"),
    ];
    let pull = world.propose(&[set("app", 1)]);
    let with_env = |job| {
        given
            .iter()
            .fold(job, |job: crate::support::job::Job<'_>, (name, value)| job.env(name, value))
            .env("SLUICEWAY_FINGERPRINT_KEY", "k")
            .run()
    };
    with_env(world.on_pull(pull)).expect(0);
    let ran = with_env(world.merge(pull)).ends(0, "app=deployed");

    let read = |name: &str| fs::read_to_string(world.path("state").join(name)).unwrap();
    for command in ["plan", "show", "apply"] {
        let env = read(&format!("{command}.env"));
        given
            .iter()
            .chain(&[("OWN", "a-job-${JOB}"), ("TF_WORKSPACE", "prod")])
            .for_each(|(name, value)| assert_has(&env, &format!("{name}={value}\n")));
        assert!(
            ["INPUT_", "ACTIONS_RUNTIME_TOKEN", "GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_STEP_SUMMARY", "FINGERPRINT"]
                .iter()
                .all(|name| !env.contains(name)),
            "{env}"
        );
    }
    assert!(!read("init.env").contains("TF_WORKSPACE"));
    let (mode, dir) = read("plan")
        .trim()
        .split_once(' ')
        .map(|(mode, dir)| (mode.to_owned(), std::path::PathBuf::from(dir)))
        .unwrap();
    assert!(mode == "700" && !dir.exists() && !dir.starts_with(&ran.workspace));
    let calls: Vec<String> = read("calls")
        .lines()
        .map(|call| {
            call.split(' ').map(|word| if word.contains('/') { "<plan>" } else { word }).collect::<Vec<_>>().join(" ")
        })
        .collect();
    insta::assert_snapshot!(calls.join("\n"), @r"
    version -json
    init -input=false -no-color
    plan -input=false -no-color -refresh=false -json -detailed-exitcode -lock=false <plan>
    show -json -no-color <plan>
    version -json
    init -input=false -no-color
    plan -input=false -no-color -refresh=false -json -detailed-exitcode -lock-timeout=300s <plan>
    show -json -no-color <plan>
    apply -input=false -no-color -json -lock-timeout=300s <plan>
    ");
    assert_eq!(world.value("app/prod"), 1);
}

#[test]
fn inits_run_one_at_a_time_and_before_a_bounded_pool_of_previews() {
    let world = empty_stacks(&["a, each: [x, y], options: {workspace: '{name}'}", "b", "c"]);
    world.wrap("tofu", "echo \"+$1\" >>@STATE@/calls; \"$real\" \"$@\"; status=$?; sleep 0.2; echo \"-$1\" >>@STATE@/calls; exit $status");
    world
        .on("workflow_dispatch")
        .input("concurrency", "2")
        .run()
        .ends(0, "a:x=in-sync, a:y=in-sync, b=in-sync, c=in-sync");
    let calls = fs::read_to_string(world.path("state/calls")).unwrap().replace('\n', " ");
    let previews = calls.strip_prefix("+version -version +init -init +init -init +init -init ").expect(&calls);
    let at_once = previews.split_whitespace().scan(0, |running, call| {
        *running += if call.starts_with('+') { 1 } else { -1 };
        Some(*running)
    });
    assert!(
        at_once.max().unwrap() <= 2 && previews.matches("+plan").count() == 4 && !previews.contains("show"),
        "{calls}"
    );
}

#[test]
fn a_failed_init_fails_the_stacks_of_its_directory_and_no_other() {
    let world = empty_stacks(&["a, each: [x, y], options: {workspace: '{name}'}", "b"]);
    let pull = world.propose(&[file("a/x.tf", "resource \"nowhere_thing\" \"x\" {}"), set("b", 1)]);
    let ran = world.on_pull(pull).run().ends(1, "a:x=failed, a:y=failed, b=pending");
    assert_eq!(ran.log.matches("Failed to query available provider").count(), 1);
}

#[test]
fn a_tool_below_the_floor_or_missing_is_named() {
    let world = empty_stacks(&["app"]);
    let pull = world.propose(&[set("app", 1)]);
    world.link("tofu", &installed("opentofu-old/bin/tofu"));
    for args in ["", "-lock-timeout=1m"] {
        world
            .on_pull(pull)
            .env("TF_CLI_ARGS", args)
            .run()
            .fails_with("app", "tool-too-old")
            .logs("`tofu` is 1.9.1, and Sluiceway needs 1.11.0");
    }
    world.unlink("tofu");
    world.on_pull(pull).run().fails_with("app", "tool-missing");
}

#[test]
fn tf_cli_args_and_a_shared_data_directory_work_or_are_named() {
    let world = empty_stacks(&["a", "b"]);
    let pull = world.propose(&[set("a", 1), set("b", 1)]);
    world
        .on_pull(pull)
        .env("TF_CLI_ARGS", "-parallelism=2")
        .run()
        .fails_with("a", "environment")
        .logs("`TF_CLI_ARGS` holds a flag");
    world
        .on_pull(pull)
        .env("TF_DATA_DIR", world.path("data").to_str().unwrap())
        .run()
        .fails_with("b", "environment")
        .logs("`TF_DATA_DIR` names one directory");
    world
        .on_pull(pull)
        .env("TF_CLI_ARGS", "-lock-timeout=1m")
        .env("TF_DATA_DIR", ".data")
        .run()
        .ends(0, "a=pending, b=pending");
    world.merge(pull).env("TF_CLI_ARGS", "-lock-timeout=1m").run().ends(0, "a=deployed, b=deployed");
    assert_eq!(world.value("a"), 1);
}

#[test]
fn a_wrapper_that_adds_noise_and_hides_the_exit_status_changes_nothing() {
    let world = empty_stacks(&["app"]);
    world.wrap("tofu", "echo \"[command]tofu $*\"; out=$(\"$real\" \"$@\"); status=$?; echo \"$out\"; echo \"::debug::stdout: ${out//$'\\n'/%0A}\"; exit $((status == 2 ? 0 : status))");
    let pull = world.reviewed(&[set("app", 1), file("app/o.tf", "output \"o\" {\n  value = \"CANARY-1\"\n}")]);
    assert!(!world.merge(pull).run().ends(0, "app=deployed").log.contains("CANARY-"));
    assert_eq!(world.value("app"), 1);

    // The apply needs a variable's value from the plan, which comes amid the same noise.
    let pull =
        world.propose(&[set("app", "var.v"), file("app/v.tf", VARIABLE), file("app/terraform.tfvars", "v = \"a\"")]);
    world.on_pull(pull).env("TF_CLI_ARGS_plan", "-var=v=b").run().expect(0);
    world.merge(pull).env("TF_CLI_ARGS_plan", "-var=v=b").run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), "b");
}

/// The fault is a remote service's, so the tool is scripted, with the real one's words.
#[test]
fn a_remote_workspace_that_cannot_save_a_plan_has_its_own_reason() {
    let world = empty_stacks(&["app"]);
    let refusal = json!({"@level": "error", "type": "diagnostic", "diagnostic": {"severity": "error", "summary": "Saving a generated plan is currently not supported"}});
    world.wrap("tofu", &format!("if [ $1 = plan ]; then echo '{refusal}'; exit 1; fi; exec \"$real\" \"$@\""));
    world.on_pull(world.propose(&[set("app", 1)])).run().fails_with("app", "no-saved-plan");
}

#[test]
fn one_directory_deploys_to_a_backend_per_environment() {
    let by_variable =
        "variable \"v\" {}\nterraform {\n  backend \"local\" {\n    path = \"@STATE@/var-${var.v}.tfstate\"\n  }\n}\n";
    let object = "resource \"terraform_data\" \"a\" {\n  input = var.v\n}\n";
    let entries = [
        "app, env: {TF_DATA_DIR: .data}, options: {backendConfig: dev.tfbackend, varFiles: ../dev.tfvars}",
        "app, name: plain, options: {varFiles: ../dev.tfvars}",
        "app, name: prod, env: {TF_DATA_DIR: .data}, options: {backendConfig: 'path=@STATE@/prod.tfstate', varFiles: ../prod.tfvars}",
        "var, each: [dev, prod], options: {varFiles: '../{name}.tfvars'}",
    ];
    let world = World::new(&[
        file("dev.tfvars", "v = \"dev\""),
        file("prod.tfvars", "v = \"prod\""),
        file("app/dev.tfbackend", "path = \"@STATE@/dev.tfstate\""),
    ]);
    let files = [
        file("sluiceway.yaml", config(&entries).1),
        file("app/main.tf", format!("terraform {{\n  backend \"local\" {{}}\n}}\n{VARIABLE}{object}")),
        file("var/main.tf", [by_variable, object].concat()),
    ];
    deploys(&world, &files, &["app", "app:plain", "app:prod", "var:dev", "var:prod"]);
    assert_eq!(["dev", "prod", "var-dev", "var-prod"].map(|name| world.value(name)), ["dev", "prod", "dev", "prod"]);
}

#[test]
fn an_encrypted_state_and_plan_work_from_preview_to_deploy() {
    let encryption = |passphrase: &str| {
        format!(
            "key_provider \"pbkdf2\" \"k\" {{\n  passphrase = {passphrase}\n  iterations = 200000\n}}\nmethod \"aes_gcm\" \"m\" {{\n  keys = key_provider.pbkdf2.k\n}}\n\
             state {{\n  method = method.aes_gcm.m\n}}\nplan {{\n  method = method.aes_gcm.m\n}}\n"
        )
    };
    let mut world =
        empty_stacks(&["block, options: {varFiles: key.tfvars}", "env, env: {TF_ENCRYPTION: '${ENCRYPTION}'}"]);
    world.set("ENCRYPTION", encryption("\"CANARY-a-long-passphrase\""));
    let block = format!("{VARIABLE}terraform {{\n  encryption {{\n{}  }}\n}}", encryption("var.v"));
    let files = [
        set("block", "\"in-clear\""),
        set("env", "\"in-clear\""),
        file("block/key.tf", block),
        file("block/key.tfvars", "v = \"CANARY-a-long-passphrase\""),
    ];
    deploys(&world, &files, &["block", "env"]);
    for name in ["block", "env"] {
        let state = fs::read_to_string(world.path(&format!("state/{name}.tfstate"))).unwrap();
        assert!(state.contains("encrypted_data") && !state.contains("in-clear"));
    }
    assert_has(
        &world.by_hand(
            "block",
            &[&["tofu", "init", "-var-file=key.tfvars"], &["tofu", "state", "pull", "-var-file=key.tfvars"]],
        ),
        "in-clear",
    );
    let wrong = world.on("workflow_dispatch").env("ENCRYPTION", &encryption("\"another-long-passphrase\"")).run();
    wrong.ends(1, "block=in-sync, env=failed").fails_with("env", "cannot-decrypt");
}

#[test]
fn a_provisioners_output_reaches_the_log_as_text() {
    let world = empty_stacks(&["app"]);
    let ran = world
        .merge(world.reviewed(&[file("app/x.tf", running("x", "echo '::add-mask::x'", ""))]))
        .run()
        .ends(0, "app=deployed");
    assert!(
        ran.log.contains("(local-exec): ::add-mask::x") && !ran.log.lines().any(|line| line.starts_with("::add-mask"))
    );
}

/// Every scenario is planned twice by the real tool: as always, and with a line in its log that forces `show`.
#[test]
fn skipping_show_never_changes_a_result() {
    let mut world = World::new(&[file("x/main.tf", module("x", ""))]);
    let mirror = world.path("both");
    for source in ["providers", "aws"] {
        let copied = std::process::Command::new("cp")
            .arg("-asT")
            .arg(installed(&format!("{source}/plugins")))
            .arg(&mirror)
            .status();
        assert!(copied.unwrap().success());
    }
    world.use_mirror(&mirror);
    world.set("TF_VAR_e", "CANARY-1");
    world.set("AWS_EC2_METADATA_DISABLED", "true");
    let (root, all) = (world.path("scenarios"), scenarios("opentofu"));
    for (name, recorded) in &all {
        let dir = root.join(name);
        let tofu = |args: &[&str]| {
            drop(world.command(&crate::support::tools::tofu()).args(args).current_dir(&dir).output().unwrap())
        };
        let load = |side: &str| {
            files_below(&recorded.join(side))
                .iter()
                .for_each(|(file, text)| write(&dir.join(file.replace("state.json", "terraform.tfstate")), text))
        };
        if recorded.join("before").exists() {
            load("before");
            if !dir.join("terraform.tfstate").exists() {
                tofu(&["init"]);
                tofu(&["apply", "-auto-approve"]);
            }
            files_below(&recorded.join("before")).iter().for_each(|(file, _)| drop(fs::remove_file(dir.join(file))));
        }
        load("after");
        if name == "deposed" {
            tofu(&["apply", "-auto-approve"]);
        }
    }
    write(&root.join("sluiceway.yaml"), "stacks: [{path: '*', tool: opentofu}]");
    world.wrap("tofu", "echo \"$1 ${PWD##*/}\" >>@STATE@/calls$FORCE; if [ $1$FORCE = plan1 ]; then echo '{\"type\":\"new\"}'; fi; exec \"$real\" \"$@\"");
    let [usual, forced] = ["", "1"].map(|force| {
        let mut command = world.command(&crate::support::tools::sluiceway());
        let mut stacks = crate::helpers::Said::of(
            command.args(["preview", "--format", "json"]).env("FORCE", force).current_dir(&root),
            b"",
        )
        .json()["stacks"]
            .take();
        stacks
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|stack| drop(stack.as_object_mut().unwrap().remove("seconds")));
        let calls = fs::read_to_string(world.path(&format!("state/calls{force}"))).unwrap();
        (stacks, calls.lines().filter_map(|call| Some(call.strip_prefix("show ")?.to_owned())).collect::<BTreeSet<_>>())
    });
    assert_eq!(usual.0, forced.0);
    assert_eq!(
        forced.1.difference(&usual.1).collect::<Vec<_>>(),
        ["check-fails", "empty", "in-sync", "provisioner-only"]
    );
    for ((name, recorded), stack) in all.iter().zip(usual.0.as_array().unwrap()) {
        let expected: serde_json::Value =
            serde_json::from_str(&fs::read_to_string(recorded.join("expected.json")).unwrap()).unwrap();
        assert_eq!(stack["state"], expected["state"], "{name}");
        // The key of a deposed object is random.
        assert!(stack["hash"] == expected["hash"] || name == "deposed", "{name}: {stack}");
    }
}
