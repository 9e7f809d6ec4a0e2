//! Where a stack's tool and its version come from.

use crate::{
    helpers::{dir_with, open},
    layouts::{Layout, s3},
};

/// The pinned version of the stack in `infra/app`, and where it is written.
fn pin(files: &[(&str, &str)], options: &str) -> String {
    let config = format!("stacks: [{{path: infra/app, tool: terraform, options: {{{options}}}}}]");
    let dir = dir_with(&[files, &[("infra/app/main.tf", ""), ("sluiceway.yaml", &config)]].concat());
    match &open(dir.path()).unwrap().drivers.values().next().unwrap().requirements()[0].pin {
        Ok(pin) => pin.as_ref().map(|pin| format!("{} in {}", pin.version, pin.requested_in)).unwrap_or_default(),
        Err(bad) => bad.to_string(),
    }
}

#[test]
fn mise_and_aqua_pin_like_any_version_file() {
    for (file, text) in [
        ("mise.toml", "[tools]\nterraform = \"1.9.8\""),
        (".mise.toml", "\u{feff}[tools]\r\nterraform = [\"1.9.8\", \"1.5\"]\r\n"),
        (".config/mise/config.toml", "[tools]\n\"aqua:hashicorp/terraform\" = { version = \"v1.9.8\" }"),
        ("aqua.yaml", "packages:\n- name: cli/cli@v2\n- name: hashicorp/terraform@v1.9.8"),
        ("infra/.aqua/aqua.yml", "packages:\n- name: hashicorp/terraform\n  version: v1.9.8 # renovate"),
    ] {
        assert_eq!(pin(&[(file, text)], ""), format!("1.9.8 in `{file}`"));
    }
    let imported = ("infra/app/aqua/imports/tf.yaml", "packages: [{name: hashicorp/terraform@v1.9.8}]");
    for importing in ["packages: [{import: imports/*.yaml}]", "import_dir: imports"] {
        let files = [("infra/app/aqua/aqua.yaml", importing), imported, (".terraform-version", "1.5.7")];
        assert_eq!(pin(&files, ""), "1.9.8 in `infra/app/aqua/imports/tf.yaml`");
    }
    let both = [("mise.toml", "tools = {terraform = \"1.9\"}"), (".tool-versions", "terraform 1.5.7")];
    assert_eq!(pin(&both, ""), "1.5.7 in `.tool-versions`");
    assert_eq!(pin(&both, "version: v1.14.9"), "1.14.9 in `options.version`");
    assert!(pin(&[("mise.toml", "[tools\nterraform = 1")], "").contains("`mise.toml` has a syntax error"));
    assert_eq!(pin(&[("mise.toml", "[tools\nnode = 1")], ""), "");
}

#[test]
fn init_takes_the_tool_from_the_lock_files_heading_or_from_mise_and_discovery_does_not() {
    let lock = "# This file is maintained automatically by \"tofu init\".\nprovider \"registry.terraform.io/a/b\" {}";
    for (evidence, by_init, by_discovery) in [
        (("app/.terraform.lock.hcl", lock), "opentofu", "terraform"),
        (("aqua.yaml", "packages: [{name: hashicorp/terraform@v1.9.8}]"), "terraform", "opentofu"),
    ] {
        let code = s3("app");
        let tool = |config: &[(&str, &str)]| {
            let layout = Layout::of(&[&[("app/main.tf", code.as_str()), evidence], config].concat());
            open(layout.0.path()).unwrap().catalog.stacks()[0].tool.clone()
        };
        assert_eq!([tool(&[]), tool(&[("sluiceway.yaml", "discovery: {rootModules: true}")])], [by_init, by_discovery]);
    }
}
