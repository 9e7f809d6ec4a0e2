//! Which change previews which stack.

use sluiceway::core::stack::{Changed, Claim, Scope};

use crate::{
    helpers::{dir_with, open},
    support::git::LINK,
};

/// For each file, the stacks that it claims; `~` marks a claim that is not direct.
#[track_caller]
fn check(config: &str, files: &[(&str, &str)], cases: &[(&str, &str)]) {
    let dir = dir_with(&[&[("sluiceway.yaml", config), ("other/main.tf", "")], files].concat());
    let project = open(dir.path()).unwrap_or_else(|problems| panic!("{problems}"));
    for (file, expected) in cases {
        let claims = project.catalog.claims(&Changed::of([*file]), &Scope::default());
        let found: Vec<String> =
            claims.iter().map(|(id, claim)| format!("{}{id}", if claim.is_direct() { "" } else { "~" })).collect();
        assert_eq!(found.join(" "), *expected, "{file}");
    }
}

const TWO: &str = "stacks: [{path: app, tool: tofu}, {path: other, tool: tofu}]";

fn call(source: &str) -> String {
    format!("module \"m\" {{\n  source = {source}\n}}\n")
}

#[test]
fn a_stack_claims_its_directory_and_not_a_longer_name() {
    let config = "stacks: [{path: app, tool: tofu}, {path: app2, tool: tofu}, {path: app/inner, tool: tofu}]";
    check(
        config,
        &[("app/main.tf", ""), ("app2/main.tf", ""), ("app/inner/main.tf", "")],
        &[
            ("app/main.tf", "app"),
            ("app2/main.tf", "app2"),
            ("app/scripts/x.sh", "app"),
            ("app/inner/main.tf", "app/inner"),
            ("app3/main.tf", "~app ~app/inner ~app2"),
        ],
    );
}

#[test]
fn of_many_files_the_first_in_a_stacks_own_directory_is_its_reason() {
    let config =
        "stacks: [{path: app, tool: tofu, inputs: ['/**/*.txt']}, {path: other, tool: tofu, inputs: ['/**/*.txt']}]";
    let dir = dir_with(&[("sluiceway.yaml", config), ("app/main.tf", ""), ("other/main.tf", "")]);
    let changed = Changed::of(["a.txt", "app-old/a.txt", "app/README.txt", "app/z.tf", "z.txt"]);
    let claims = open(dir.path()).unwrap().catalog.claims(&changed, &Scope::default());
    let reasons: Vec<Claim> = claims.into_values().collect();
    assert_eq!(reasons, [Claim::Directory("app/README.txt".into()), Claim::Named("a.txt".into())]);
}

#[test]
fn the_config_and_our_workflows_claim_all_and_inert_files_none() {
    let files = [
        ("app/main.tf", ""),
        (".github/workflows/infra.yml", "uses: Sluiceway/action@v1"),
        (".github/workflows/lint.yml", ""),
    ];
    check(
        TWO,
        &files,
        &[
            ("sluiceway.yaml", "app other"),
            (".github/workflows/infra.yml", "app other"),
            (".github/workflows/lint.yml", ""),
            ("docs/guide.MD", ""),
            ("LICENSE-MIT", ""),
            (".gitignore", ""),
            (".vscode/settings.json", ""),
            ("license.tf", "~app ~other"),
            (".gitmodules", "~app ~other"),
            ("Makefile", "~app ~other"),
        ],
    );
}

#[test]
fn modules_are_claimed_to_any_depth_in_both_syntaxes() {
    let files = [
        (
            "app/main.tf",
            &*(call("\"../modules/a\"")
                + &call("\"../missing\"")
                + &call("\"git::https://example.invalid/m.git?ref=${var.v}\"")
                + "# source = \"../other\""),
        ),
        ("modules/a/main.tf.json", r#"{"module": [{"m": {"source": "../b//deep"}}]}"#),
        ("modules/b/deep/main.tf", &(call("\"../../a\"") + &call("local.c") + "locals {\n  c = \"../../c\"\n}")),
    ];
    check(
        TWO,
        &files,
        &[
            ("modules/a/x.tf", "app"),
            ("modules/b/deep/t/x.tpl", "app"),
            ("modules/c/x.tf", "app"),
            ("missing/x.tf", "app"),
            ("other/main.tf", "other"),
            ("modules", "app"),
        ],
    );
}

#[test]
fn a_module_above_the_stacks_does_not_make_them_claim_each_other() {
    let up = call("\"../..\"");
    check(
        "stacks: [{path: 'envs/*', tool: tofu}]",
        &[("main.tf", ""), ("envs/a/main.tf", &up), ("envs/b/main.tf", &up)],
        &[("main.tf", "envs/a envs/b"), ("envs/a/main.tf", "envs/a")],
    );
}

#[test]
fn file_calls_claim_the_literal_start_of_their_path() {
    let code = r#"
locals {
  a = file("${path.root}/../other/a.json")
  b = templatefile("${local.g}other/shared/b-${var.x}.tpl", {})
  c = [for f in fileset("../other/set", "x/*.yaml") : f]
  d = <<-EOT
    ${filebase64(format("%s/../other/%s", path.module, "d.bin"))}
  EOT
  e = filesha256(join("/", [abspath(path.module), "..", "other", "e"]))
  f = file(var.anything)
  g = "${path.module}/../"
}
data "archive_file" "z" {
  source_dir = "${path.module}/../other/lambda"
}
module "m" {
  source = "../modules/m"
}"#;
    let module = "locals {\n  own = file(\"${path.module}/../../other/m.txt\")\n  cwd = file(\"../other/cwd.txt\")\n}";
    let both = [
        "a.json",
        "shared/b-prod.tpl",
        "set/x/1.yaml",
        "d.bin",
        "e",
        "lambda/index.js",
        "m.txt",
        "cwd.txt",
        "json.txt",
    ]
    .map(|file| format!("other/{file}"));
    let mut cases: Vec<(&str, &str)> = both.iter().map(|file| (file.as_str(), "app other")).collect();
    cases.extend([("other/shared/c.tpl", "other"), ("other/set/y/1.yaml", "other"), ("other/main.tf", "other")]);
    check(
        TWO,
        &[
            ("app/main.tf", code),
            ("modules/m/main.tf", module),
            ("app/x.tf.json", r#"{"locals": {"j": "${file(\"../other/json.txt\")}"}}"#),
        ],
        &cases,
    );
}

#[test]
fn a_symlinks_target_is_claimed_through_any_chain() {
    let link = |target: &str| format!("{LINK}{target}");
    let files = [
        ("app/main.tf", &*call("\"../linked\"")),
        ("app/providers.tf", &link("../hop.tf")),
        ("hop.tf", &link("other/providers.tf")),
        ("other/providers.tf", ""),
        ("linked", &link("real/module")),
        ("real/module/main.tf", &call("\"../beside\"")),
        ("app/loop", &link("loop")),
        ("app/out", &link("/etc")),
    ];
    check(
        TWO,
        &files,
        &[
            ("other/providers.tf", "app other"),
            ("hop.tf", "app"),
            ("linked", "app"),
            ("real/module/main.tf", "app"),
            ("real/beside/x.tf", "app"),
            ("other/main.tf", "other"),
        ],
    );
}

#[test]
fn a_file_that_only_a_sibling_names_is_not_claimed_unless_the_tool_loads_it() {
    let config = "stacks:
  - {path: app, tool: tofu, name: dev, options: {varFiles: [dev.tfvars, terraform.tfvars], backendConfig: dev.tfbackend}}
  - {path: app, tool: tofu, name: dev-tokyo, options: {varFiles: [dev-tokyo.tfvars, ../other/x.tfvars]}, inputs: policies}
  - {path: other, tool: tofu}";
    let files = [
        "app/main.tf",
        "app/dev.tfvars",
        "app/dev-tokyo.tfvars",
        "app/terraform.tfvars",
        "app/dev.tfbackend",
        "other/x.tfvars",
    ]
    .map(|file| (file, ""));
    check(
        config,
        &files,
        &[
            ("app/dev.tfvars", "app:dev"),
            ("app/dev.tfbackend", "app:dev"),
            ("app/dev-tokyo.tfvars", "app:dev-tokyo"),
            ("app/terraform.tfvars", "app:dev app:dev-tokyo"),
            ("app/nobody.tfvars", "app:dev app:dev-tokyo"),
            ("other/x.tfvars", "app:dev-tokyo other"),
            ("policies/a/b.json", "app:dev-tokyo"),
        ],
    );
}

#[test]
fn a_stack_whose_modules_cannot_be_worked_out_claims_every_file() {
    for (code, module) in [(call("\"../m\""), "resource {{{"), (call("var.where"), ""), (call("\"../${var.x}\""), "")] {
        check(
            TWO,
            &[("app/main.tf", &code), ("m/main.tf", module)],
            &[("other/main.tf", "~app other"), ("README.md", "~app"), ("Makefile", "~app ~other")],
        );
    }
}

#[test]
fn unrelated_files_are_claimed_only_by_name() {
    for scan in ["scan: {unrelated: ['web/**', 'app/docs']}", "scan: {only: ['app/*.tf', other]}"] {
        let files = [("app/main.tf", "locals {\n  v = file(\"../web/version\")\n}")];
        check(
            &format!("{scan}\n{TWO}"),
            &files,
            &[
                ("web/index.js", ""),
                ("app/docs/x.png", ""),
                ("web/version", "app"),
                ("app/main.tf", "app"),
                ("sluiceway.yaml", "app other"),
            ],
        );
    }
}

#[test]
fn the_files_of_an_ignored_stack_preview_nothing_and_a_version_file_its_stacks() {
    check(
        &format!("ignore: other\nscan: {{only: [app, other]}}\n{TWO}"),
        &[("app/main.tf", ""), (".opentofu-version", "1.11.5")],
        &[("other/main.tf", ""), (".opentofu-version", "app")],
    );
}

#[test]
fn a_pulumi_stack_claims_its_project_and_its_own_stack_file() {
    let files = [
        ("p/Pulumi.yaml", "main: ../src"),
        ("p/Pulumi.dev.yaml", ""),
        ("p/Pulumi.prod.yaml", ""),
        ("p/in/Pulumi.yaml", ""),
        ("p/in/Pulumi.x.yaml", ""),
        ("src/index.ts", ""),
    ];
    check(
        "",
        &files,
        &[
            ("p/Pulumi.dev.yaml", "p:dev"),
            ("p/Pulumi.yaml", "p:dev p:prod"),
            ("src/lib.ts", "p:dev p:prod"),
            ("p/in/index.ts", "p/in:x p:dev p:prod"),
        ],
    );
}

#[test]
fn a_terragrunt_unit_claims_its_source_and_the_files_above_and_follows_its_dependencies() {
    let shared = r#"
locals {
  base = "${get_repo_root()}/modules"
}
dependency "net" {
  config_path = "${get_terragrunt_dir()}/../net"
}"#;
    let app = r#"
include "root" {
  path = find_in_parent_folders()
}
include "common" {
  path = "${dirname(find_in_parent_folders())}/_common/app.hcl"
}
terraform {
  source = "${include.common.locals.base}//app"
}"#;
    let config = "stacks: [{path: 'live/**', tool: tofu, options: {wrapper: terragrunt}}]";
    let files = [
        ("live/terragrunt.hcl", ""),
        ("live/_common/app.hcl", shared),
        ("live/prod/env.hcl", ""),
        ("live/prod/app/terragrunt.hcl", app),
        ("live/prod/net/terragrunt.hcl", "terraform {\n  source = \"../../../modules/net\"\n}"),
    ];
    check(
        config,
        &files,
        &[
            ("modules/app/main.tf", "live/prod/app"),
            ("modules/net/main.tf", "live/prod/net"),
            ("live/_common/app.hcl", "live/prod/app"),
            ("live/prod/env.hcl", "live/prod/app live/prod/net"),
            ("live/terragrunt.hcl", "live/prod/app live/prod/net"),
        ],
    );
    let project = open(dir_with(&[&[("sluiceway.yaml", config)], &files[..]].concat()).path()).unwrap();
    assert_eq!(project.catalog.get(&"live/prod/app".into()).unwrap().settings.depends_on, ["live/prod/net"]);
}

#[test]
fn shards_cover_every_stack_once_and_keep_a_directory_together_where_the_balance_allows() {
    use sluiceway::core::stack::{Shard, Stack};
    let stacks: Vec<Stack> = (0..24).map(|n| Stack { path: (n / 7).to_string(), ..Stack::default() }).collect();
    let all: Vec<&Stack> = stacks.iter().collect();
    let sizes = |total| (1..=total).map(|index| Shard { index, total }.share(&all).len()).collect::<Vec<_>>();
    assert_eq!(sizes(3), [7, 7, 10]);
    assert!((1..40).all(|total| sizes(total).iter().sum::<usize>() == 24));
}
