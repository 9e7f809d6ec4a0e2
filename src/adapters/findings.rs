//! What adapters find that is not an error, but that the user should know. More than one tool can report each.

use crate::core::markup::Markup;
use crate::core::text::ticked;

/// A likely mistake in how a stack is set up. We report the mistake until the files change.
#[derive(Debug, Clone, thiserror::Error)]
pub enum SetupProblem {
    #[error("there is no remote backend, so the state is lost with each job, and each deploy creates everything again")]
    NoRemoteBackend { has_local_one: bool },
    #[error("the backend has no `{0}`. Add `options.backendConfig`, with a file or a pair such as `{0}=<value>`")]
    BackendLacks(&'static str),
    #[error(
        "the state's location in the backend has a placeholder. If this directory is a template, list it in `ignore`"
    )]
    Template,
    #[error(
        "this directory has a backend but no resources or modules, so a deploy would destroy everything in its state. If your scripts copy this backend into another directory, list this directory in `ignore`. Then declare the other directory as a stack, and put the backend's settings in its `options.backendConfig`"
    )]
    OnlyBackend,
    #[error(
        "the var file `{0}` has become a stack with its own workspace, but its name suggests shared values, secrets, overrides or a sample. List only the real environments in `each`. If they need this file, add it to `options.varFiles`"
    )]
    SharedFileAsStack(String),
    #[error("the backend finds its workspaces by tags or by a prefix. Add `each` and `options.workspace`")]
    BackendNeedsWorkspace,
    #[error("the code reads the workspace's name, which is `default` here. Add `each` and `options.workspace`")]
    WorkspaceUnset,
    #[error(
        "this checkout has selected the workspace `{0}`, but a job starts in `default`. If the stack is in `{0}`, add `options.workspace`"
    )]
    WorkspaceSelectedHere(String),
    #[error(
        "{} {} not in the repository. Fetch the modules in `steps.beforeInit`, or check out their submodule",
        Markup::Plain.names(.0),
        if .0.len() == 1 { "is" } else { "are" }
    )]
    MissingModules(Vec<String>),
    #[error(
        "the state or a var file depends on {}, which nothing sets. For a stack per value, add `each` and `env: {{ {}: \"{{name}}\" }}`",
        Markup::Plain.names(.0),
        .0[0]
    )]
    StateDependsOnEnvironment(Vec<String>),
    #[error("a glob matches this directory, but `{0}` uses it as a module. Narrow the glob, or list it in `ignore`")]
    ChildModule(String),
    #[error(
        "the source reads {} from the environment. If a file sets that, list the file in `inputs`",
        ticked(.0, ", ")
    )]
    SourceReadsEnvironment(Vec<String>),
    #[error("the code reads the state of {}, and does not depend on it. Add `dependsOn: auto`", Markup::Plain.names(.0))]
    ReadsWithoutDependency(Vec<String>),
    #[error("the code reads a state that could belong to any of {}. List the right ones in `dependsOn`, or add `external` there if it is none of them", Markup::Plain.names(.0))]
    UnclearDependency(Vec<String>),
    #[error(
        "Sluiceway finds no stack for a state that the code reads ({}). Name that stack in `dependsOn`. If the state belongs to another repository, add `external` there instead. If you have named the stack and Sluiceway still cannot match it to the read, add `external` as well",
        Markup::Plain.names(.0)
    )]
    UnplacedReads(Vec<String>),
    #[error("the unit depends on `{0}`, which is no stack. Declare it, or list it in `ignore`")]
    DependencyIsNoStack(String),
    #[error(
        "stacks read each other in a circle ({}), so `auto` leaves out the first of these reads. Choose the read to leave out with an entry such as `dependsOn: \"!{}\"`",
        ticked(.0, " → "),
        .0[1]
    )]
    Circle(Vec<String>),
    #[error("none of the stack's var files sets {}. Set `TF_VAR_<name>` in the workflow or in the entry's `env`", Markup::Plain.names(.0))]
    UnsetVariables(Vec<String>),
    #[error("`{0}` is not in the image. Name its version in `.{0}-version` or in the `tools` input")]
    NotInImage(&'static str),
    #[error("the runtime `{0}` is not in the image. Install it in the workflow, and use `sluiceway/action/runner`")]
    RuntimeNotInImage(&'static str),
    #[error("`{program}` is pinned to `{pinned}`, and Sluiceway needs at least `{floor}`. Upgrade it first")]
    TooOld { program: &'static str, pinned: String, floor: String },
    #[error(
        "the directory's files are for `{0}`, but its entry has another `tool`. Change `tool`, or remove what points to `{0}`: a version pin, a lock file, `.tofu` files or `terraform_binary`. If the entry has a glob, give the directory an entry of its own"
    )]
    OtherTool(&'static str),
    #[error(
        "the directory is a Terragrunt unit, but its entry runs the tool without Terragrunt. Add `options: {{ wrapper: terragrunt }}`. If the entry has a glob, give the directory an entry of its own"
    )]
    UnitWithoutWrapper,
    #[error(
        "`{0}` is encrypted with SOPS, so the tool would take the encrypted text for the values. Decrypt it in a `beforeInit` step, or pass the values as secrets of the job"
    )]
    EncryptedVarFile(String),
    #[error(
        "`{file}` {why}, so its settings were not checked. It must be valid HCL or JSON of at most 4 MiB, saved as UTF-8"
    )]
    UnreadableFile { file: String, why: String },
}

impl SetupProblem {
    /// Whether an ordinary pull request can bring the problem about, so that its review must warn of it.
    /// With `is_matched_by_glob`, a new directory has become a stack without anybody looking at its entry.
    pub fn belongs_in_review(&self, is_matched_by_glob: bool) -> bool {
        match self {
            Self::NoRemoteBackend { has_local_one } => is_matched_by_glob && !has_local_one,
            Self::WorkspaceUnset | Self::StateDependsOnEnvironment(_) => is_matched_by_glob,
            Self::Template
            | Self::SharedFileAsStack(_)
            | Self::ChildModule(_)
            | Self::OtherTool(_)
            | Self::UnitWithoutWrapper
            | Self::EncryptedVarFile(_)
            | Self::Circle(_)
            | Self::DependencyIsNoStack(_) => true,
            _ => false,
        }
    }
}

/// A choice that `sluiceway init` made without proof. We report the choice until the user deletes its comment.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Guess {
    #[error("Sluiceway found no sign of which tool this is for, so `init` chose `{0}`")]
    Tool(&'static str),
    #[error("the workflows or scripts run both tools, so `init` chose `{0}`")]
    BothTools(&'static str),
    #[error("the files say `{tool}`, but the workflows or scripts run `{other}`")]
    ToolDisputed { tool: &'static str, other: &'static str },
    #[error("each var file is taken to have a workspace of its name. Check that against `workspace list`")]
    WorkspacePerVarFile,
    #[error(
        "the var file of `{0}` is taken to be for the default workspace. If it is for another, add `options.workspace`"
    )]
    VarFileOfDefaultWorkspace(String),
    #[error(
        "`init` assumed that you always run this directory with a backend file or a named workspace. If you also deploy it with neither, add an entry for that stack"
    )]
    NoDefaultStack,
    #[error("a workflow or a script uses {}, which `init` did not copy. Set each value in the entry's `env`, or in the workflow that runs Sluiceway", Markup::Plain.names(.0))]
    VariablesOfScripts(Vec<String>),
    #[error("the var file of `{0}` has no backend file, so it got no stack")]
    VarFileWithoutBackend(String),
    #[error("`{0}` has no var file of its own, though other environments have one")]
    BackendWithoutVarFile(String),
    #[error("the state's location in the backend has a placeholder, so this is taken to be a template")]
    Template,
    #[error("it has no backend and lies among examples, tests or modules, so it is taken to be no stack")]
    Sample,
    #[error(
        "`init` declared this directory as a stack, although it lies in `{0}`. If it must not deploy, list it in `ignore`"
    )]
    StackAmongSamples(String),
    #[error(
        "the state or a var file depends on `{0}`, so `init` declared one stack for each value that the workflows give that variable"
    )]
    StackPerValue(String),
    #[error("other directories have symlinks to all its code, so it is taken to be no stack")]
    OnlyLinkedTo,
    #[error("`{0}` has several var files, and gets them all. If each is a stack of its own, split the entry")]
    SeveralVarFiles(String),
    #[error(
        "a workflow or a script chooses a workspace or passes a backend setting, so there may be other stacks than the files show"
    )]
    StacksOnlyInScripts,
    /// The words say what is missing from the config, or what was guessed.
    #[error("in the conversion of `atlantis.yaml`, {0}")]
    Atlantis(String),
}

/// Why a directory looks like a stack although no entry declares it. Each message follows the directory's name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Undeclared {
    #[error("looks like a root module, but no entry declares it")]
    RootModule,
    #[error("has no backend, but it configures a provider and is not used as a module, so it may be a stack")]
    RootModuleWithoutBackend,
    #[error("is used as a module, but it has a backend of its own, so it may be a stack too")]
    ModuleWithBackend,
    #[error("looks like a stack, because a var file or a backend file is named after it, but no entry declares it")]
    Environment,
    #[error("looks like a Terragrunt unit, but no entry declares it")]
    Unit,
    #[error("is a Pulumi project with no `Pulumi.<stack>.yaml`, and no entry with `tool: pulumi` names a stack of it")]
    ProjectWithoutStack,
    #[error("has a Terragrunt stack file whose units cannot all be listed, because {0}")]
    UnlistedUnits(String),
    #[error("may be a root module, but {0}")]
    Unreadable(String),
}

impl Undeclared {
    pub fn warning(&self, dirs: &[&str], markup: Markup) -> String {
        let each = if dirs.len() > 1 { "Each of " } else { "" };
        let (names, what) = (markup.names(dirs), markup.sentence(&self.to_string()));
        format!("{each}{names} {what}. It is not previewed and never deploys. If that is meant, list it in `ignore`.")
    }
}

/// A notice that a change moves a provider to another version.
#[derive(Debug, thiserror::Error)]
#[error(
    "The provider `{provider}` goes from `{old}` to `{new}`. Without a refresh, some updates may only rewrite the state, and change no real object."
)]
pub struct NewProviderVersion<'a> {
    pub provider: &'a str,
    pub old: &'a str,
    pub new: &'a str,
}
