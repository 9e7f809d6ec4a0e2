//! Every key of `sluiceway.yaml`, except the tools' options, which the adapters declare.

use super::fields::{Field, Kind, field};
use crate::core::stack::{DeployMode, StepPoint};

pub const TOP: &[Field] = &[
    field("dashboard", Kind::Map(&[DASHBOARD]), "What the comment shows."),
    field("ignore", Kind::Texts, "Globs over the ids of stacks to leave alone."),
    field("scan", Kind::Map(&[SCAN]), "Which changed files affect which stacks."),
    field("discovery", Kind::Map(&[DISCOVERY]), "How stacks without an entry are found."),
    field("checkMergeQueue", Kind::Bool, "Fail a merge queue's check if the merge would be refused."),
    field("timeZone", Kind::Text, "The time zone of `freezes` and `deployWindows`, such as `Europe/Berlin`."),
    field("scopes", Kind::Named(SCOPE), "The groups of stacks that have their own jobs, comments and ledgers."),
    field("stacks", Kind::List(&[ENTRY, DEFAULTS]), "Entries that declare stacks or add settings to them."),
];

pub const SCOPE: &[Field] = &[
    field("stacks", Kind::Texts, "Globs over the ids of its stacks."),
    field("environment", Kind::Text, "The GitHub environment of its deploy job."),
];

pub const DASHBOARD: &[Field] = &[
    field("issue", Kind::Bool, "Keep an issue that shows every stack, in the place of the drift issue."),
    field("showValues", Kind::Texts, "Patterns over the property paths whose old and new value may be shown."),
    field(
        "showInFull",
        Kind::TextsOr(IN_FULL),
        "The paths below which all values may be shown, also inside JSON or YAML text.",
    ),
];

pub const IN_FULL: &[Field] = &[
    field("type", Kind::Text, "The types of the objects that this item applies to. A `*` stands for any text."),
    field("paths", Kind::Texts, "Patterns over property paths."),
];

pub const NAME_FILE: &[Field] = &[
    field("file", Kind::Text, "A JSON or YAML file, from the stack's directory, or with a leading `/` from the root."),
    field("at", Kind::Text, "Where the names are in it, as in `environments[*].name`."),
];

pub const SCAN: &[Field] = &[
    field("unrelated", Kind::Texts, "Globs over files that no stack reads."),
    field("only", Kind::Texts, "Globs over the files that stacks may read. All others are unrelated."),
    field("incremental", Kind::Bool, "A later push to a pull request keeps the previews that are still up to date."),
    field("logDiff", Kind::Bool, "Also print the tool's own diff, with values, in the job log."),
];

pub const DISCOVERY: &[Field] = &[field("rootModules", Kind::Bool, "Declare the stacks that `sluiceway init` would.")];

/// At the top of the config these keys set defaults for all stacks. An entry can override them.
pub const DEFAULTS: &[Field] = &[
    field("valueFingerprint", Kind::Bool, "Whether a deploy also needs the reviewed values."),
    field("refresh", Kind::Bool, "Read the real objects in every preview, so that the hash covers drift too."),
    field("deploy", Kind::Choice(&DeployMode::WORDS), "When a reviewed change deploys without a command."),
    field("requireApproval", Kind::Bool, "A review counts only once somebody else has approved that very diff."),
    field("approvers", Kind::Texts, "The people and teams who alone may approve a stack and give commands for it."),
    field("breakGlass", Kind::Texts, "The people and teams who may override a stack's guards in an emergency."),
    field("freezes", Kind::Items(FREEZE), "The periods in which the stack does not deploy."),
    field("deployWindows", Kind::Items(WINDOW), "The hours of the week in which alone the stack deploys."),
    field("combineReviews", Kind::Bool, "Also deploy a diff that is exactly the sum of several reviews."),
    field(
        "previewDependents",
        Kind::Bool,
        "Preview the stacks that read a stack's outputs with the outputs that it plans.",
    ),
    field("steps", Kind::Map(&[STEPS]), "Shell commands that run in the stack's directory."),
    field("policies", Kind::Texts, "Directories of Rego, from the repository's root, that each plan must pass."),
    field("drift", Kind::Map(&[DRIFT]), "The scheduled drift check."),
];

pub const FREEZE: &[Field] = &[
    field("from", Kind::Text, "Its first day, or a date with a time."),
    field("to", Kind::Text, "Its last day, or a date with a time."),
    field("reason", Kind::Text, "What the comments give as its reason."),
];

pub const WINDOW: &[Field] = &[
    field("days", Kind::Texts, "The weekdays on which it opens. By default, all."),
    field("from", Kind::Text, "The time at which it opens. By default, `00:00`."),
    field("to", Kind::Text, "The time at which it closes, which may be on the next day. By default, `24:00`."),
];

pub const STEPS: &[Field] = &[
    field(StepPoint::BeforeInit.key(), Kind::Texts, "Before the init."),
    field(StepPoint::BeforePreview.key(), Kind::Texts, "Before each preview."),
    field(StepPoint::AfterPreview.key(), Kind::Texts, "After each preview, with its JSON in `SLUICEWAY_PLAN_JSON`."),
    field(StepPoint::AfterDeploy.key(), Kind::Texts, "After a deploy."),
];

pub const DRIFT: &[Field] = &[field("enabled", Kind::Bool, "Whether a drift check covers the stack.")];

pub const ENTRY: &[Field] = &[
    field("path", Kind::Text, "A directory, or a glob over directories."),
    field("name", Kind::Text, "A label. The stack's id is `path:name`."),
    field(
        "each",
        Kind::TextsOr(NAME_FILE),
        "A stack per name in the list, per file that matches a path with `{name}` in it, or per name in a file.",
    ),
    field("tool", Kind::Tool, "Declares the stack. Without it, the entry only adds settings."),
    field("options", Kind::Options, "Options of the tool."),
    field("inputs", Kind::Texts, "Globs, from the repository's root, over more files that the stack reads."),
    field("inputsComplete", Kind::Bool, "`inputs` lists every file that Sluiceway cannot find in the stack's code."),
    field(
        "dependsOn",
        Kind::Texts,
        "The stacks that deploy before this one: ids, relative paths, globs, `auto`, `external`, or `!` and an id to leave out.",
    ),
    field(
        "promoteFrom",
        Kind::Texts,
        "The stacks that must be up to date before this one deploys: ids, relative paths or globs.",
    ),
    field("soak", Kind::Text, "How long after the deploys of `promoteFrom` this stack waits, such as `2h`."),
    field("environment", Kind::Text, "The GitHub environment of the stack's deployments."),
    field("organization", Kind::Text, "The Pulumi Cloud organisation that the stack belongs to."),
    field("previewTimeout", Kind::Minutes, "Minutes that a preview of the stack may take."),
    field("ignoreValues", Kind::Texts, "Patterns over the property paths that the fingerprint leaves out."),
    field("env", Kind::TextMap, "Variables for the stack's tool. `${NAME}` reads one of the job's."),
    field("outputs", Kind::Texts, "The outputs that later steps of the workflow may have."),
    field("destroy", Kind::Bool, "Retire the stack: its diff is the removal of everything."),
    field(
        "renamedFrom",
        Kind::Texts,
        "The id that the stack had before, where the files do not show that its state is the same.",
    ),
    field("deployInSync", Kind::Bool, "Deploy the stack when a change affects it, even if its diff is empty."),
];
