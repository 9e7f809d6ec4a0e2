//! The programs that this adapter runs, and the oldest version of each that we support.

use semver::Version;

use crate::adapters::Tool;
use crate::exec::program::Program;

pub static TOFU: Program = Program {
    name: "tofu",
    packages: &["opentofu"],
    version_file: Some(".opentofu-version"),
    version_args: &["version", "-json"],
    version_key: "\"terraform_version\"",
    version_spoilers: &["TF_CLI_ARGS"],
    floor: Some(Version::new(1, 11, 0)),
    optional: false,
};

pub static TERRAFORM: Program = Program {
    name: "terraform",
    packages: &["terraform"],
    version_file: Some(".terraform-version"),
    floor: Some(Version::new(1, 5, 0)),
    ..TOFU
};

pub static TERRAGRUNT: Program = Program {
    name: "terragrunt",
    packages: &["terragrunt"],
    version_file: Some(".terragrunt-version"),
    version_args: &["--version"],
    version_key: "",
    version_spoilers: &[],
    // Much older releases have no `terragrunt run`.
    floor: Some(Version::new(0, 79, 0)),
    optional: false,
};

pub fn of(tool: &Tool) -> &'static Program {
    if tool.name == super::TERRAFORM { &TERRAFORM } else { &TOFU }
}
