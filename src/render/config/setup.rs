//! What `sluiceway init` and `sluiceway check` print.

use super::ticked;
use crate::core::text::count;

/// A line that `init` prints.
#[derive(Debug, thiserror::Error)]
pub enum InitLine<'a> {
    #[error("Kept {0}. `sluiceway check` names the root modules that it does not declare.")]
    KeptConfig(&'a str),
    #[error("Wrote sluiceway.yaml: {}.", count(*.stacks, "stack"))]
    WroteConfig { stacks: usize },
    #[error("No config is needed: {}.", count(*.stacks, "stack"))]
    NoConfigNeeded { stacks: usize },
    #[error("Kept {0}.")]
    KeptWorkflow(&'a str),
    #[error("Wrote {0}. Add your cloud's login to its two jobs, and a long random secret SLUICEWAY_FINGERPRINT_KEY.")]
    WroteWorkflow(&'a str),
    #[error("To decide:")]
    ToDecide,
    #[error("- {0}")]
    Item(&'a str),
    #[error("Previews compare the code with the state, and read the real objects only with `refresh: true`.")]
    NoRefresh,
    #[error(
        "Next: `sluiceway check`, then `sluiceway preview`. A stack that shows only creates is looking at the wrong state."
    )]
    Next,
}

/// What the files of a root module leave open.
#[derive(Debug, thiserror::Error)]
pub enum Doubt {
    #[error("each var file is taken to have a workspace of its name. Check that against `workspace list`")]
    WorkspacePerVarFile,
    #[error(
        "the code reads the workspace's name, and the files do not say which ones exist. Add `each` and `options.workspace`"
    )]
    UnknownWorkspaces,
    #[error("the var file of `{0}` has no backend file, so it got no stack")]
    VarFileWithoutBackend(String),
    #[error("the backend block is empty. Add `options.backendConfig`")]
    EmptyBackend,
    #[error(
        "no file sets {}{}. Set `TF_VAR_<name>` in the workflow or in the entry's `env`",
        ticked(.variables, ", "),
        .stack_name.as_ref().map(|name| format!(" for `{name}`")).unwrap_or_default()
    )]
    UnsetVariables { variables: Vec<String>, stack_name: Option<String> },
}

impl Doubt {
    pub fn about(&self, dir: &str) -> String {
        format!("`{dir}`: {self}.")
    }
}

pub const SHOWN_VALUES: &str = "Whoever can read a pull request sees these values. All others stay out of the comment.";

pub const TERRAFORM_UNPINNED: &str =
    "Terraform is not in the image. Name its version in `.terraform-version` or in the `tools` input.";

/// A line that `check` prints.
#[derive(Debug, thiserror::Error)]
pub enum CheckLine<'a> {
    /// With the settings that differ from the defaults.
    #[error("{id}  ({})", tool_and(.tool, .settings))]
    Stack { id: &'a str, tool: &'a str, settings: &'a [&'a str] },
    #[error("  reads {0}")]
    Reads(String),
    #[error("  depends on {0}")]
    DependsOn(String),
    #[error("{}{}. The config has no errors.", count(*.stacks, "stack"), and_ignored(*.ignored))]
    Total { stacks: usize, ignored: usize },
}

fn and_ignored(number: usize) -> String {
    if number == 0 { String::new() } else { format!(", {number} ignored") }
}

fn tool_and(tool: &str, settings: &[&str]) -> String {
    [&[tool], settings].concat().join(", ")
}
