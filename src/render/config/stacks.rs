//! What is wrong with an entry of `stacks`, or with the stacks that the entries give.
//!
//! A `suggestion` is empty, or a sentence with a space before it.

use super::{files::BadNames, ticked};
use crate::core::{globs::BadGlob, ids::StackId, limits};

#[derive(Debug, thiserror::Error)]
pub enum BadEntry<'a> {
    #[error("`stacks` must be a list. Start each entry with `- path: …`.")]
    NoList,
    #[error("The entry has no `path`. Add the stack's directory, or `.` for the root.")]
    NoPath,
    #[error("The path `{0}` leaves the repository. Write it from the repository's root, as in `infra/net`.")]
    PathOutside(&'a str),
    #[error("The glob in `path` {0}. Write it as in `services/*`.")]
    PathGlob(BadGlob),
    #[error("`{{name}}` stands for a stack's name, and this stack has none. Add `name` or `each`.")]
    PlaceholderWithoutName,
    #[error("`options` belong to a tool. Add `tool` to this entry, or remove them.")]
    OptionsWithoutTool,
    #[error("The file `{file}`, from which `each` takes names, {why}.")]
    NameFile { file: &'a str, why: BadNames },
    #[error("`{word}` is not a tool. Write {}.{suggestion}", ticked(.tools, " or "))]
    UnknownTool { word: &'a str, tools: &'a [&'a str], suggestion: String },
    #[error("`each` takes no `*`. Put `{{name}}` where the names differ, as in `env/{{name}}.tfvars`.")]
    StarInEach,
    #[error("`each` gives the names, so the entry cannot have a `name` too. Keep one.")]
    NameAndEach,
    #[error(
        "The entry for `{path}` covers no stack. Add `tool` to declare one, or correct its `path` or `name`.{suggestion}"
    )]
    SettingsForNothing { path: &'a str, suggestion: String },
    #[error(
        "The entry for `{0}` covers no stack: no directory with the tool's files matches `path`. Correct it, or remove the entry."
    )]
    NoDirectoryMatches(&'a str),
    #[error("The entry for `{0}` covers no stack: no file matches `each`. Correct it, or remove the entry.")]
    NoFileMatches(&'a str),
}

/// What is wrong with an entry for OpenTofu or Terraform.
#[derive(Debug, thiserror::Error)]
pub enum BadRootModule<'a> {
    #[error(
        "The directory `{dir}` does not exist. Correct `path`, or remove the entry if the stack is gone.{suggestion}"
    )]
    NoDirectory { dir: &'a str, suggestion: String },
    #[error(
        "`{0}` has no `terragrunt.hcl`, and no stack file whose units can be told. Point `path` at a unit, or remove `wrapper`."
    )]
    NoUnit(&'a str),
    #[error(
        "`{0}` has no `.tf` or `.tofu` file. Point `path` at a root module, or remove the entry if the stack is gone."
    )]
    NoSources(&'a str),
    #[error("Terragrunt sets up the backend itself. Remove `backendConfig`, and use `remote_state`.")]
    BackendUnderTerragrunt,
    #[error("`{0}` cannot be a workspace's name. Use letters, digits, `_` and, after the start, `-`.")]
    WorkspaceName(&'a str),
    #[error("The {role} `{file}` does not exist. Write its path from the stack's directory, `{dir}`.{suggestion}")]
    NoFile { role: FileRole, file: &'a str, dir: &'a str, suggestion: String },
    #[error("The {0} `{1}` leaves the repository. Write its path from the stack's directory.")]
    FileOutside(FileRole, &'a str),
}

/// What is wrong with an entry for Pulumi.
#[derive(Debug, thiserror::Error)]
pub enum BadProject<'a> {
    #[error("`{0}` has no `Pulumi.yaml`. Point `path` at a project.")]
    NoProjectFile(&'a str),
    #[error(
        "A Pulumi stack has a name of letters, digits, `_`, `.` and `-`. Give it in `name` or `each`, or remove `tool` to only add settings."
    )]
    NoName,
    #[error("Pulumi takes no `options`. Remove them.")]
    Options,
}

#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum FileRole {
    #[error("var file")]
    Variables,
    #[error("backend file")]
    Backend,
}

/// What is wrong with the stacks when they are seen together.
#[derive(Debug, thiserror::Error)]
pub enum BadStacks<'a> {
    #[error("The stack id `{0}` cannot be typed in a command. Rename it, or list it in `ignore`.")]
    UntypableId(&'a StackId),
    #[error("Two stacks have the id `{0}`. Give one a `name`, or remove `tool` to only add settings.")]
    RepeatedId(&'a StackId),
    #[error("The config gives more than {} stacks. Narrow its globs.", limits::STACKS)]
    TooMany,
    #[error("`dependsOn` names `{0}`, which `ignore` leaves out. Remove one of the two.")]
    IgnoredDependency(&'a str),
    #[error("`dependsOn` names `{id}`, which is no stack's id. An id is `path` or `path:name`.{suggestion}")]
    UnknownDependency { id: &'a str, suggestion: String },
    #[error("`{stays}` depends on `{retired}`, which says `destroy: true`. Retire both, or remove the dependency.")]
    DependsOnRetired { stays: &'a StackId, retired: &'a StackId },
    #[error("Stacks depend on each other in a circle: {}. Remove one of these dependencies.", ticked(.0, " → "))]
    Circle(&'a [StackId]),
    #[error("The set of all `inputs` {0}. Use fewer globs.")]
    Inputs(BadGlob),
    #[error(
        "No stack was found. Run `sluiceway init`, or declare one: `stacks: [{{path: infra, tool: opentofu}}]`. \
         A Pulumi project needs a `Pulumi.<stack>.yaml`. In a workflow, check the repository out first."
    )]
    None,
    #[error("`ignore` matches every stack. Narrow it.")]
    AllIgnored,
}

/// Something that works, but probably not as meant.
#[derive(Debug, thiserror::Error)]
pub enum Warning<'a> {
    #[error(
        "{} seem to share one state, so each would undo the other. Give each a workspace or a backend of its own.",
        ticked(.0, " and ")
    )]
    SharedState(&'a [StackId]),
    #[error("Every change previews `{stack}`: {why}. If `inputs` lists all that it reads, say `inputsComplete: true`.")]
    Opaque { stack: &'a StackId, why: &'a str },
    #[error(
        "`{0}` has a `cloud` block. A workspace that is connected to a repository cannot save a plan, so its previews will fail: make it CLI-driven."
    )]
    CloudBlock(&'a str),
    #[error(
        "`{dir}` has {}, which a preview gets wrong without a refresh: a file can be missing on a fresh checkout, and a time never comes. Set `refresh: true`, or `false` to accept that.",
        ticked(.types, " and ")
    )]
    NeedsRefresh { dir: &'a str, types: &'a [String] },
    #[error("Pulumi passes over `{file}`, whose extension is not that of `{project}`.")]
    OtherExtension { file: &'a str, project: &'a str },
}

/// The suggestion for `tool: terragrunt`.
pub const TERRAGRUNT_IS_A_WRAPPER: &str = " For Terragrunt, add `options: {wrapper: terragrunt}`.";

/// The suggestion for an entry whose path is right and whose name is not.
pub fn path_has(ids: &[&StackId]) -> String {
    format!(" That path has {}.", ticked(ids, ", "))
}
