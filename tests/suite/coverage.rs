//! Nothing is lost in silence: a stack is found and claimed, or a warning names what was left out.

use crate::{
    helpers::{dir_with, open},
    layouts::{Layout, s3},
    support::tools::write,
};

#[track_caller]
pub fn assert_warns(layout: &Layout, part: &str) {
    assert!(layout.warnings().contains(part), "{part:?} is missing from:\n{}", layout.warnings());
}

#[track_caller]
pub fn assert_quiet_about(layout: &Layout, part: &str) {
    assert!(!layout.warnings().contains(part), "{part:?} is in:\n{}", layout.warnings());
}

fn app_in_two_workspaces(more: &str) -> Layout {
    let entry = "{path: infra/app, tool: tofu, each: [dev, prod], options: {workspace: '{name}'}}";
    Layout::of(&[("infra/app/main.tf", s3("app")), ("sluiceway.yaml", format!("stacks:\n- {entry}\n{more}"))])
}

#[test]
fn a_new_stack_outside_scan_only_is_claimed() {
    let layout = Layout::of(&[("qa/main.tf", s3("qa")), ("live/main.tf", s3("live")), ("web/a.js", String::new())]);
    assert!(layout.config().contains(r#"only: ["live/**", "qa/**"]"#), "{}", layout.config());
    assert_eq!(layout.claimed_by("mkdir demo; sed s/qa/demo/ qa/main.tf >demo/main.tf"), "demo");
    assert_eq!(layout.claimed_by("mkdir demo/files; touch demo/files/policy.json"), "demo");
    assert_eq!(layout.claimed_by("echo >>web/a.js"), "");
}

#[test]
fn two_stars_cross_directories_before_a_name_too() {
    for glob in ["**:prod", "infra/**:prod", "**/app:prod", "**prod"] {
        let layout = app_in_two_workspaces(&format!("ignore: ['{glob}']"));
        assert_eq!(layout.ids(), "infra/app:dev", "{glob}");
        assert_quiet_about(&layout, "matches no");
    }
}

#[test]
fn a_glob_that_matches_nothing_gets_a_warning() {
    for (more, warning) in [
        ("ignore: ['*:prod']", "`*:prod` in `ignore` matches no stack"),
        ("ignore: [infra/app]", "`infra/app` in `ignore` matches no stack"),
        ("scan: {only: [infra, infar]}", "`infar` in `scan.only` matches no file"),
        ("scan: {unrelated: ['doc/**']}", "`doc/**` in `scan.unrelated` matches no file"),
        ("- {path: infra/app, inputs: ['shared/{name}.json']}", "`shared/dev.json` in `inputs` matches no file"),
        ("scopes: {all: {stacks: ['infra/**', 'apps/**']}}", "`apps/**` in the scope `all` matches no stack"),
    ] {
        assert_warns(&app_in_two_workspaces(more), warning);
    }
}

#[test]
fn an_environment_whose_files_no_stack_uses_is_named_until_it_is_ignored() {
    let layout = app_in_two_workspaces("");
    write(&layout.0.path().join("infra/app/env/qa.tfvars"), "");
    assert_warns(&layout, "`infra/app:qa` looks like a stack, because a var file");
    write(&layout.0.path().join("sluiceway.yaml"), layout.config() + "ignore: infra/app:qa");
    assert_eq!(layout.warnings().matches("infra/app:qa").count(), 0);
}

#[test]
fn a_new_environment_is_named_wherever_the_files_of_the_others_are() {
    let code = "terraform {\n  backend \"s3\" {}\n}";
    for pattern in ["../environments/{name}/backend.conf", "../../products/{name}.hcl"] {
        let config =
            format!("stacks: [{{path: tf/src, tool: tofu, each: prod, options: {{backendConfig: '{pattern}'}}}}]");
        let layout = Layout(dir_with(&[("tf/src/main.tf", code), ("sluiceway.yaml", &config)]));
        let add = |name| write(&layout.0.path().join("tf/src").join(pattern.replace("{name}", name)), "");
        add("prod");
        assert_quiet_about(&layout, "looks like a stack");
        add("qa");
        assert_warns(&layout, "`tf/src:qa` looks like a stack");
    }
}

#[test]
fn a_new_environment_gets_the_id_that_init_would_give_it() {
    let files = ["eu.tfbackend", "us.tfbackend", "common.tfvars"].map(|name| (format!("app/env/dev/{name}"), ""));
    let layout =
        Layout::of(&[&files[..], &[("app/main.tf".to_owned(), "terraform {\n  backend \"s3\" {}\n}")]].concat());
    assert_eq!(layout.ids(), "app:dev-eu app:dev-us");
    for file in ["dev/ap.tfbackend", "qa/eu.tfbackend", "qa/us.tfbackend"] {
        write(&layout.0.path().join("app/env").join(file), "");
    }
    ["`app:dev-ap`", "`app:qa-eu`", "`app:qa-us`"].iter().for_each(|id| assert_warns(&layout, id));
    assert_quiet_about(&layout, "`app:qa`");
}

#[test]
fn a_pin_that_is_taken_away_claims_the_stacks_that_had_it() {
    for (change, claimed) in [
        ("rm .terraform-version", "infra/a"),
        ("echo 'nodejs 22' >.tool-versions", "infra/b"),
        ("echo '[env]' >mise.toml", "infra/c:dev"),
        ("echo 24 >.node-version", ""),
    ] {
        let config =
            "scan: {only: ['infra/**']}\nstacks: [{path: infra/a, tool: terraform}, {path: infra/b, tool: tofu}]";
        let layout = Layout(dir_with(&[
            ("infra/a/main.tf", s3("a").as_str()),
            ("infra/b/main.tf", &s3("b")),
            (".terraform-version", "1.5.7"),
            (".tool-versions", "opentofu 1.11.5"),
            ("infra/c/Pulumi.yaml", "name: c"),
            ("infra/c/Pulumi.dev.yaml", ""),
            ("mise.toml", "[tools]\npulumi = '3.200.0'"),
            ("sluiceway.yaml", config),
        ]));
        assert_eq!(layout.claimed_by(change), claimed, "{change}");
    }
}

#[test]
fn more_edited_version_files_than_we_read_claim_the_stacks_below_them() {
    let teams = || (1..=8).map(|n| format!("t{n}"));
    let of_team = |team: String| {
        [
            (format!("{team}/infra/main.tf"), s3(&team)),
            (format!("{team}/.config/mise.toml"), "tools.opentofu = '1.11.5'".into()),
        ]
    };
    let config = "scan: {only: ['*/infra/**']}\nstacks: [{path: '*/infra', tool: tofu}]";
    let mut files: Vec<(String, String)> = teams().chain(["other".into()]).flat_map(of_team).collect();
    files.extend([("sluiceway.yaml".into(), config.into()), (".node-version".into(), "22".into())]);
    let layout = Layout(dir_with(&files));
    let claimed =
        layout.claimed_by("for file in t?/.config/mise.toml; do echo '[env]' >$file; done; echo 24 >.node-version");
    assert_eq!(claimed, teams().map(|team| team + "/infra").collect::<Vec<_>>().join(" "));
}

#[test]
fn a_root_module_without_a_backend_is_named() {
    let provider = "provider \"aws\" {}".to_owned();
    let files = ["bootstrap/main.tf", "examples/basic/main.tf", "lib/main.tf"].map(|file| (file, provider.clone()));
    let call = ("app/main.tf", s3("app") + "module \"m\" {\n  source = \"../lib\"\n}");
    let layout = Layout::of(&[&files[..], &[call]].concat());
    assert_warns(&layout, "`bootstrap` has no backend");
    ["examples", "`lib`"].iter().for_each(|dir| assert_quiet_about(&layout, dir));
}

#[test]
fn a_change_in_an_ignored_directory_that_only_looks_like_a_stack_previews_nothing() {
    let layout = Layout::of(&[
        ("app/main.tf", s3("app").as_str()),
        ("old/main.tf", &s3("old")),
        ("draft/Pulumi.yaml", "name: draft"),
        ("lib/data.json", ""),
        ("sluiceway.yaml", "stacks: [{path: app, tool: tofu}]\nignore: [draft, old, lib]"),
    ]);
    assert_eq!(layout.claimed_by("touch draft/index.ts old/more.tf"), "");
    assert_eq!(layout.claimed_by("echo >>lib/data.json"), "app");
}

#[test]
fn a_row_of_a_names_file_is_never_dropped_in_silence() {
    let config = "stacks: [{path: a, tool: tofu, each: {file: envs.yaml, at: 'environments[*].name'}}]";
    let with = |rows: &str| {
        let names = format!("environments: [{{name: dev, game: 1}}, {rows}]");
        open(dir_with(&[("a/main.tf", ""), ("a/envs.yaml", &names), ("sluiceway.yaml", config)]).path())
    };
    for key in ["Name", "nmae", "names"] {
        let error = with(&format!("{{{key}: prod}}")).err().unwrap();
        assert!(error.contains(&format!("has `{key}` in the place of `name` in the row `environments[1]`")), "{error}");
    }
    let warnings = with("{game: 2}").unwrap().warnings.concat();
    assert!(warnings.contains("has no `name` in the row `environments[1]`"), "{warnings}");
}

#[test]
fn a_backend_without_its_bucket_takes_the_files_that_have_one() {
    let code = "terraform {\n  backend \"s3\" {\n    key = \"app\"\n  }\n}\n";
    for pattern in ["app/backend-{name}.conf", "app/config/{name}.hcl", "environments/{name}/backend.hcl"] {
        let file = |name| (pattern.replace("{name}", name), format!("bucket = \"{name}\""));
        let layout = Layout::of(&[("app/main.tf".to_owned(), code.to_owned()), file("qa"), file("live")]);
        assert_eq!(layout.ids(), "app:live app:qa", "{pattern}");
        assert_quiet_about(&layout, "the backend has no");
    }
    assert_warns(&Layout::of(&[("app/main.tf", code)]), "the backend has no `bucket`");
}

#[test]
fn two_pulumi_projects_of_one_name_share_their_states() {
    let with = |second: &str| {
        Layout::of(&[
            ("a/Pulumi.yaml", "name: p"),
            ("a/Pulumi.dev.yaml", ""),
            ("b/Pulumi.yaml", second),
            ("b/Pulumi.dev.yaml", ""),
        ])
    };
    assert_warns(&with("name: p"), "`a:dev` and `b:dev` seem to share one state");
    assert_quiet_about(&with("name: p\nbackend: {url: 's3://other'}"), "share one state");
}

#[test]
fn an_entry_sets_the_options_of_one_name() {
    let layout = app_in_two_workspaces("- {path: infra/app, name: prod, options: {workspace: production}}");
    let project = open(layout.0.path()).unwrap();
    let has = |id: &str, workspace: &str| project.catalog.get(&id.into()).unwrap().options.contains(workspace);
    assert!(has("infra/app:prod", "\"production\"") && has("infra/app:dev", "\"dev\""));

    let config = "stacks: [{path: p, options: {workspace: w}}]";
    let pulumi = dir_with(&[("p/Pulumi.yaml", "name: p"), ("p/Pulumi.dev.yaml", ""), ("sluiceway.yaml", config)]);
    assert!(open(pulumi.path()).err().unwrap().contains("`p:dev` takes no `options`"));
}
