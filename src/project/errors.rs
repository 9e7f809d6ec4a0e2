//! What is wrong with an entry of `stacks`, or with the stacks that the entries give.
//!
//! A `suggestion` is empty, or a sentence with a space before it.

use crate::core::globs::BadGlob;
use crate::core::ids::StackId;
use crate::core::limits;
use crate::core::text::ticked;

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
    #[error("`{0}` takes no `options`. Remove them, or narrow this entry's `path`.")]
    OptionsForDiscovered(&'a StackId),
    #[error("`{word}` is not a tool. Write {}.{suggestion}", ticked(.tools, " or "))]
    UnknownTool { word: &'a str, tools: &'a [&'a str], suggestion: String },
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

/// What is wrong with the stacks when they are seen together.
#[derive(Debug, thiserror::Error)]
pub enum BadStacks<'a> {
    #[error("The stack id `{0}` cannot be typed in a command. Rename it, or list it in `ignore`.")]
    UntypableId(&'a StackId),
    #[error("Two stacks have the id `{0}`. Give one a `name`, or remove `tool` to only add settings.")]
    RepeatedId(&'a StackId),
    #[error("The config gives more than {} stacks. Narrow its globs.", limits::STACKS)]
    TooMany,
    #[error("`{key}` names `{id}`, which `ignore` leaves out. Remove one of the two.")]
    IgnoredDependency { key: &'a str, id: &'a str },
    #[error("`{key}` names `{id}`, which is no stack's id. An id is `path` or `path:name`.{suggestion}")]
    UnknownDependency { key: &'a str, id: &'a str, suggestion: String },
    #[error("`{0}` has a `soak`, but no `promoteFrom` after whose deploy it would begin. Add that, or remove `soak`.")]
    SoakWithoutSource(&'a StackId),
    #[error("`{stays}` depends on `{retired}`, which says `destroy: true`. Retire both, or remove the dependency.")]
    DependsOnRetired { stays: &'a StackId, retired: &'a StackId },
    #[error(
        "`{stack}` says `renamedFrom: {old}`, but that is still a stack. Remove the old stack in the same change, or remove `renamedFrom`."
    )]
    RenamedFromLiving { stack: &'a StackId, old: &'a StackId },
    #[error("{} both say `renamedFrom: {old}`. Keep it only for the stack that has its state.", ticked(.stacks, " and "))]
    RenamedTwice { old: &'a StackId, stacks: [&'a StackId; 2] },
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
