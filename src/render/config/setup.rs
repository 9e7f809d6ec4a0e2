//! What `sluiceway init` and `sluiceway check` print.

use super::ticked;
use crate::{core::text::count, render::words::Markup};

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

/// What may be wrong with a stack. It holds until the files say otherwise.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Doubt {
    #[error("there is no remote backend, so the state is lost with each job, and each deploy creates everything again")]
    NoRemoteBackend,
    #[error("the backend has no `{0}`. Add `options.backendConfig`, with a file or a pair such as `{0}={{name}}`")]
    BackendLacks(&'static str),
    #[error("the backend finds its workspaces by tags or by a prefix. Add `each` and `options.workspace`")]
    BackendNeedsWorkspace,
    #[error("the code reads the workspace's name, which is `default` here. Add `each` and `options.workspace`")]
    WorkspaceUnset,
    #[error("the module `{0}` is not in the repository. Fetch it in `steps.beforeInit`, or check out its submodule")]
    MissingModule(String),
    #[error("a glob has taken this in, but `{0}` uses it as a module. Narrow the glob, or list it in `ignore`")]
    ChildModule(String),
    #[error(
        "the source reads {} from the environment. If a file sets that, list the file in `inputs`",
        ticked(.0, ", ")
    )]
    SourceReadsEnvironment(Vec<String>),
    #[error("the code reads the state of {}, and does not depend on it. Add `dependsOn: auto`", Markup::Plain.names(.0))]
    ReadsWithoutDependency(Vec<String>),
    #[error("a state that the code reads may be that of several stacks. Name the right one in `dependsOn`")]
    UnclearDependency,
    #[error("no file sets {}. Set `TF_VAR_<name>` in the workflow or in the entry's `env`", Markup::Plain.names(.0))]
    UnsetVariables(Vec<String>),
    #[error("`{0}` is not in the image. Name its version in `.{0}-version` or in the `tools` input")]
    NotInImage(&'static str),
}

/// What `init` has decided without proof. It holds until somebody deletes its comment.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Guess {
    #[error("nothing says which tool this is for, so it got `{0}`")]
    Tool(&'static str),
    #[error("the files say `{tool}`, but the workflows run `{other}`")]
    ToolDisputed { tool: &'static str, other: &'static str },
    #[error("each var file is taken to have a workspace of its name. Check that against `workspace list`")]
    WorkspacePerVarFile,
    #[error("the var file of `{0}` has no backend file, so it got no stack")]
    VarFileWithoutBackend(String),
}

/// How the comments that `init` writes begin.
pub const GUESS: &str = "# Guess:";
pub const TO_DO: &str = "# To do:";

/// A doubt or a guess that holds for these directories.
pub fn about(dirs: &[&str], text: &str) -> String {
    format!("{}: {text}.", Markup::Plain.names(dirs))
}

pub fn open_guess(file: &str, line: usize, text: &str) -> String {
    format!("{file}:{line} has a guess of `sluiceway init`: {text} Delete that comment once you have checked it.")
}

/// Something that looks like a stack, and is none of ours. The words follow the name of its directory.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Unclaimed {
    #[error("looks like a root module, but no entry declares it")]
    RootModule,
    #[error("looks like a Terragrunt unit, but no entry declares it")]
    Unit,
    #[error("is a Pulumi project with no `Pulumi.<stack>.yaml`, and no entry with `tool: pulumi` names a stack of it")]
    ProjectWithoutStack,
    #[error("has a Terragrunt stack file whose units cannot all be told, since {0}")]
    UnlistedUnits(String),
    #[error("may be a root module, but {0}")]
    Unreadable(String),
}

impl Unclaimed {
    pub fn warning(&self, dirs: &[&str], markup: Markup) -> String {
        let each = if dirs.len() > 1 { "Each of " } else { "" };
        let (names, what) = (markup.names(dirs), markup.sentence(&self.to_string()));
        format!("{each}{names} {what}. It is not previewed and never deploys. If that is meant, list it in `ignore`.")
    }
}

pub const SHOWN_VALUES: &str = "Whoever can read a pull request sees these values. All others stay out of the comment.";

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
