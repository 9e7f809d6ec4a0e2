//! Every input of a release still does what it did in that release.

use std::{collections::BTreeSet, fs, path::PathBuf};

use serde_json::Value;

use crate::{
    held,
    releases::{Release, assert_all_exercised, code_spans, from_each_release},
    reviews, shards,
    support::tools::{installed, project},
    worlds::{
        calls, configured, empty_stacks, file, forbid_overlapping_plans, offline, pulumi_stack, record_calls, set,
        slow_down_plans,
    },
};

from_each_release!(
    every_input_and_mode_is_exercised,
    both_action_files_still_declare_every_output_and_every_input_with_its_default,
    deploy_branch_names_the_branch_whose_merges_deploy,
    a_scope_keeps_its_stacks_its_old_review_and_its_old_marks,
);

/// Each input and each mode, with the test that exercises it. Nothing is run from this table: it holds functions
/// only so that the compiler checks that each test exists.
const EXERCISED_BY: &[(&str, fn())] = &[
    ("github-token", github_token_is_sent_to_github),
    ("mode", the_modes_narrow_what_an_event_does),
    ("mode: auto", the_modes_narrow_what_an_event_does),
    ("mode: preview", the_modes_narrow_what_an_event_does),
    ("mode: deploy", the_modes_narrow_what_an_event_does),
    ("mode: check", the_modes_narrow_what_an_event_does),
    ("mode: drift", the_modes_narrow_what_an_event_does),
    ("mode: report", shards::two_new_shards_always_join),
    ("deploy-branch", || deploy_branch_names_the_branch_whose_merges_deploy(Release::Second)),
    ("stacks", || a_scope_keeps_its_stacks_its_old_review_and_its_old_marks(Release::Second)),
    ("scope", || a_scope_keeps_its_stacks_its_old_review_and_its_old_marks(Release::Second)),
    ("fingerprint-key", || reviews::an_opentofu_review_with_a_key_deploys_only_the_reviewed_values(Release::Second)),
    ("concurrency", concurrency_limits_the_stacks_at_once),
    ("preview-timeout", preview_timeout_ends_a_slow_preview),
    ("lock-timeout", lock_timeout_reaches_the_tool),
    ("dry-run", dry_run_stops_before_the_deploy),
    ("stack", || held::the_old_code_deploys_by_a_dispatch(Release::Second)),
    ("hash", || held::the_old_code_deploys_by_a_dispatch(Release::Second)),
    ("shard", shards::two_new_shards_always_join),
    ("shard-results", shards::two_new_shards_always_join),
    ("tools", tools_selects_a_version),
    ("pulumi-install", pulumi_install_can_be_turned_off),
    ("path", path_names_a_checkout_in_a_subdirectory),
    ("plugin-cache", plugin_cache_says_where_inits_share_their_providers),
    ("result-file", result_file_says_where_the_result_goes),
];

fn every_input_and_mode_is_exercised(release: Release) {
    let mut promised = release.action_names("inputs");
    let section = release.interface_section("Inputs");
    let mode_row = section.lines().find_map(|line| line.strip_prefix("| `mode` |")).unwrap();
    promised.extend(code_spans(mode_row).iter().map(|mode| format!("mode: {mode}")));

    let exercised: BTreeSet<String> = EXERCISED_BY.iter().map(|(name, _)| name.to_string()).collect();
    assert_all_exercised(&promised, &exercised);
}

fn both_action_files_still_declare_every_output_and_every_input_with_its_default(release: Release) {
    for name in ["action.yml", "runner/action.yml"] {
        let then: Value = serde_yaml::from_str(&release.read(name)).unwrap();
        let now: Value = serde_yaml::from_str(&fs::read_to_string(project(name)).unwrap()).unwrap();
        for input in release.action_names("inputs") {
            assert!(now["inputs"][&input].is_object(), "{name} lacks the input {input}");
            assert_eq!(now["inputs"][&input]["default"], then["inputs"][&input]["default"], "{name}: {input}");
        }
        for output in release.action_names("outputs") {
            assert!(now["outputs"][&output].is_object(), "{name} lacks the output {output}");
        }
    }
}

#[test]
fn github_token_is_sent_to_github() {
    let world = empty_stacks(&["app"]);
    let preview = world.on_pull(world.propose(&[set("app", 1)]));
    let refused = preview.clone().input("github-token", "ghs_unknown").run().expect(1);
    assert_eq!(refused.requests[0].status, 401);
    preview.run().ends(0, "app=pending");
}

#[test]
fn the_modes_narrow_what_an_event_does() {
    let world = empty_stacks(&["app"]);
    let pull = world.propose(&[set("app", 1)]);
    world.on_pull(pull).input("mode", "deploy").run().expect(2);
    world.on_pull(pull).input("mode", "auto").run().ends(0, "app=pending");

    let merge = world.merge(pull);
    for (mode, states) in [("check", "app=none"), ("preview", "app=pending"), ("drift", "app=pending")] {
        let ran = merge.clone().input("mode", mode).run().ends(0, states);
        assert_eq!(ran.result["mode"], mode);
    }
    assert!(world.objects("app").is_empty());

    merge.input("mode", "deploy").run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), 1);
}

fn deploy_branch_names_the_branch_whose_merges_deploy(release: Release) {
    let world = empty_stacks(&["app"]);
    let base = world.tip();
    let head = world.commit(Some(&base), &[set("app", 1)]);
    world.github.state().git.set_branch("release", &base);
    let pull = world.github.state().open_pull("release", head);
    release.runs(world.on_pull(pull)).input("deploy-branch", "release").run().ends(0, "app=pending");

    let mut merge = world.merge(pull);
    merge.payload["ref"] = "refs/heads/release".into();
    merge.run().ends(0, "");
    merge.input("deploy-branch", "release").run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), 1);
}

fn a_scope_keeps_its_stacks_its_old_review_and_its_old_marks(release: Release) {
    let mut world = empty_stacks(&["aws-app", "aws-held, deploy: on-request", "other"]);
    world.set("INPUT_SCOPE", "aws");
    world.set("INPUT_STACKS", "aws-*");
    let earlier = release.reviews(&world, &[set("aws-held", 1)]);
    release.runs(world.merge(earlier)).run().ends(0, "aws-held=held");
    let pull = world.propose(&[set("aws-app", 1), set("other", 1)]);
    release.runs(world.on_pull(pull)).run().ends(0, "aws-app=pending");

    world.merge(pull).run().ends(0, "aws-app=deployed, aws-held=pending");
    assert!(world.value("aws-app") == 1 && world.objects("other").is_empty());
}

#[test]
fn concurrency_limits_the_stacks_at_once() {
    let world = empty_stacks(&["a", "b"]);
    forbid_overlapping_plans(&world);
    world.on("workflow_dispatch").input("concurrency", "1").run().ends(0, "a=in-sync, b=in-sync");
}

#[test]
fn preview_timeout_ends_a_slow_preview() {
    let world = empty_stacks(&["app"]);
    slow_down_plans(&world);
    world.on("workflow_dispatch").input("preview-timeout", "0.01").run().fails_with("app", "timeout");
}

#[test]
fn lock_timeout_reaches_the_tool() {
    let world = empty_stacks(&["app"]);
    record_calls(&world, "tofu");
    world.merge(world.reviewed(&[set("app", 1)])).input("lock-timeout", "2").run().ends(0, "app=deployed");
    let apply = calls(&world, "apply").remove(0);
    assert!(apply.contains("-lock-timeout=120s") || apply.contains("-lock-timeout=2m"), "{apply}");
}

#[test]
fn dry_run_stops_before_the_deploy() {
    let world = empty_stacks(&["app"]);
    world.merge(world.reviewed(&[set("app", 1)])).input("dry-run", "true").run().ends(0, "app=rehearsed");
    assert!(world.objects("app").is_empty() && world.github.state().deployments.is_empty());
}

#[test]
fn tools_selects_a_version() {
    let mut world = configured("stacks: [{path: app, tool: terraform}]", &["app"]);
    world.link("terraform", &installed("terraform-1.14/bin/terraform"));
    // Offline, mise downloads nothing, so it is shown where the other version is.
    world.set("MISE_OFFLINE", "1");
    world.link("mise", &installed("mise/bin/mise"));
    world.by_hand(".", &[&["mise", "link", "terraform@1.5.7", installed("terraform-1.5").to_str().unwrap()]]);

    let ran = world.on("workflow_dispatch").input("tools", "terraform@1.5.7").run().ends(0, "app=in-sync");
    assert_eq!(ran.stack("app")["toolVersion"], "1.5.7");
}

#[test]
fn pulumi_install_can_be_turned_off() {
    let world = pulumi_stack("");
    world.push(&[file("site/requirements.txt", "")]);
    record_calls(&world, "pulumi");
    offline(world.on("workflow_dispatch")).run().expect(0);
    assert!(calls(&world, "install").is_empty());

    world.on("workflow_dispatch").input("pulumi-install", "true").run().expect(0);
    assert_eq!(calls(&world, "install").len(), 1);
}

#[test]
fn result_file_says_where_the_result_goes() {
    let world = empty_stacks(&["app"]);
    let ran = world.on("merge_group").input("result-file", "out/mine.json").run().ends(0, "app=none");
    assert_eq!(ran.outputs["result-file"], "out/mine.json");
    assert!(ran.workspace.join("out/mine.json").exists());
}

#[test]
fn path_names_a_checkout_in_a_subdirectory() {
    let world = empty_stacks(&["app"]);
    let in_a_subdirectory = "mkdir .moving; mv .git * .moving; mv .moving infra";
    let pull = world.propose(&[set("app", 1)]);
    Release::Second.runs(world.on_pull(pull)).after(in_a_subdirectory).input("path", "infra").run().expect(0);

    world.merge(pull).after(in_a_subdirectory).input("path", "infra").run().ends(0, "app=deployed");
    assert_eq!(world.value("app"), 1);
}

#[test]
fn plugin_cache_says_where_inits_share_their_providers() {
    let world = empty_stacks(&["app"]).with_providers();
    world.push(&[file("app/pet.tf", "resource \"random_pet\" \"pet\" {}")]);
    // The job ends at its init, since only the init's environment matters here.
    let script =
        r#"if [ "$1" = init ]; then printf %s "$TF_PLUGIN_CACHE_DIR" >@STATE@/cache; exit 1; fi; exec "$real" "$@""#;
    world.wrap("tofu", script);
    let cache_of_the_init = || PathBuf::from(fs::read_to_string(world.path("state/cache")).unwrap());

    for (input, cache) in [("", ".terraform/sluiceway-plugins"), ("kept", "kept")] {
        let ran = world.on("workflow_dispatch").input("plugin-cache", input).run();
        assert_eq!(cache_of_the_init(), ran.workspace.join(cache));
    }
    world.on("workflow_dispatch").input("plugin-cache", "false").run();
    assert_eq!(cache_of_the_init(), PathBuf::new());
}
