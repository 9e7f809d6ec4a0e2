//! What the two ways in say: wrong calls, wrong inputs, and why a step has nothing to do.

use super::{escape, words::Markup};
use crate::core::{
    gate::{command::Command, outcome::Outcome},
    ids::{CommitId, StackId},
    text,
};

/// A workflow or a command line that cannot work as it is written.
#[derive(Debug, thiserror::Error)]
pub enum WrongCall {
    #[error("Here that is `sluiceway preview`, or `sluiceway preview STACK` for one stack.")]
    PlanIsPreview,
    #[error(
        "A deploy names the diff that you saw. Run `sluiceway preview STACK`, then `sluiceway deploy --stack STACK --hash HASH` with the hash that it prints."
    )]
    ApplyIsDeploy,
    #[error("`{0}` is not set. Without arguments, Sluiceway runs only as a workflow step; see `sluiceway --help`.")]
    MissingVariable(&'static str),
    #[error("The event's payload, `{file}`, {why}.")]
    Payload { file: String, why: BadPayload },
    #[error("The event does not name the default branch. Set the `deploy-branch` input.")]
    NoDeployBranch,
    #[error("The `github-token` input is empty. Leave it out, or set it to `${{{{ github.token }}}}`.")]
    NoToken,
    #[error(transparent)]
    Endpoint(super::github::BadEndpoint),
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
    Inputs(Vec<BadInput>),
    #[error(
        "The `stacks` input matches no stack. Its globs are over ids such as `infra/net:prod`; `sluiceway check` lists them."
    )]
    EmptyScope,
    #[error("The `shard` input shares out previews and drift checks only. Spread deploys with `stacks` and `scope`.")]
    ShardedDeploy,
    #[error(
        "The `stack` and `hash` inputs confirm a deploy, which takes `workflow_dispatch` and `mode: auto` or `deploy`."
    )]
    CodeWithoutDispatch,
    #[error("`mode: deploy` on `workflow_dispatch` needs the `stack` and `hash` inputs.")]
    DispatchWithoutCode,
    #[error(
        "`pull_request_target` is refused: it would run a pull request's code with this repository's secrets. Use `pull_request`."
    )]
    PullRequestTarget,
    #[error(
        "The `{0}` event is refused. Use `pull_request`, `push`, `issue_comment`, `workflow_dispatch`, `merge_group` or `schedule`."
    )]
    OtherEvent(String),
    #[error("`mode: deploy` never deploys from an open pull request. Run this step on `push`.")]
    DeployOfOpenPull,
    #[error("`mode: drift` checks the deploy branch, not a pull request. Run this step on `schedule`.")]
    DriftOfPull,
    #[error("`mode: deploy` never deploys on a schedule. Use `mode: drift`.")]
    DeployOnSchedule,
    #[error(
        "The checkout is at {}, but {} was pushed. Remove `ref` from the checkout step.",
        .checkout.short(),
        .pushed.short()
    )]
    CheckoutNotPushed { checkout: CommitId, pushed: CommitId },
    #[error("The checkout is not the commit that this pull request's merge made. Deploy on `push` instead.")]
    CheckoutNotMerged,
    #[error("The root of the checkout is `{0}`, from the workspace. Set the `path` input to that.")]
    CheckoutElsewhere(String),
    #[error(
        "The commit has `{0}`, but the checkout lacks it, so its rules would not hold. Add it to the sparse checkout, or set the `path` input to the repository's root."
    )]
    CheckoutLacksConfig(String),
    #[error("No stack has the id `{id}`. `sluiceway check` lists them.{suggestion}")]
    UnknownStack { id: StackId, suggestion: String },
    #[error("`{root}` cannot be read: {cause}. Check the repository out there first.")]
    NoCheckout { root: String, cause: std::io::Error },
    #[error(
        "No root module with a backend or a lock file, no Terragrunt unit and no Pulumi stack was found here. \
         Run this at the repository's root, or declare a stack in `sluiceway.yaml`: `stacks: [{{path: infra, tool: opentofu}}]`.{0}"
    )]
    NothingToInit(String),
    #[error("`{0}` is not a tool.")]
    UnknownTool(String),
    #[error("`{file}` {why}. Give the file that the tool's JSON was saved to, or `-` for stdin.")]
    UnreadablePlan { file: String, why: super::config::files::ReadError },
    #[error("The changes since `{reference}` cannot be listed: {why}. Give a branch or a commit that git has fetched.")]
    UnknownReference { reference: String, why: GitFault },
}

#[derive(Debug, thiserror::Error)]
pub enum BadPayload {
    #[error("cannot be read: {0}")]
    File(std::io::Error),
    #[error("cannot be read at line {0}")]
    Syntax(usize),
    #[error("has no pull request; deploy on `push` instead")]
    NoPull,
    #[error("has no `ref`")]
    NoRef,
    #[error("has no comment")]
    NoComment,
}

#[derive(Debug, thiserror::Error)]
pub enum BadInput {
    #[error("The `{name}` input is `{}`, and must be {expected}", escape::name(.value))]
    Value { name: &'static str, value: String, expected: Expected },
    #[error("`mode: report` and the `shard-results` input go together. Set both or neither.")]
    ReportWithoutShards,
    #[error(
        "The `stacks` input needs a `scope`, so that this step has a comment and records of its own. Add one, such as `scope: aws`."
    )]
    StacksWithoutScope,
    #[error("The `stack` and `hash` inputs go together. Give both or neither.")]
    StackWithoutCode,
}

/// What an input must be.
#[derive(Debug, thiserror::Error)]
pub enum Expected {
    #[error("one of `{}`.{suggestion}", .choices.join("`, `"))]
    OneOf { choices: Vec<&'static str>, suggestion: String },
    #[error("`true` or `false`.")]
    Boolean,
    #[error("a number of minutes, such as `10`.")]
    Minutes,
    #[error("a whole number from 1 to 256.")]
    Concurrency,
    #[error("names such as `terraform@1.14.9 aws-cli`.")]
    Packages,
    #[error("a share such as `2/8`, counted from 1.")]
    Shard,
    #[error("a glob such as `shards/**/*.json`.")]
    FileGlobs,
    #[error("at most 64 letters, digits, `-`, `_`, `.` and `/`.")]
    ScopeName,
    #[error("globs over stack ids, one a line, such as `aws/**`.")]
    StackGlobs,
    #[error("a stack's hash, as in `b07e44c19a3d5f20-91c2e07ab45d3f68`, or its first half.")]
    Code,
}

/// Why a step does nothing.
#[derive(Debug, thiserror::Error)]
pub enum Idle {
    #[error("Nothing to do: the pull request is closed.")]
    PullClosed,
    #[error("Nothing to do: the pull request was not merged into the deploy branch, `{0}`.")]
    NotMerged(String),
    #[error("Nothing to do: this push adds no commit to the deploy branch, `{0}`.")]
    OtherPush(String),
    #[error("Nothing to do: only a new comment is a command, and only in `mode: auto` or `deploy`.")]
    NoNewComment,
    #[error("Nothing to do: the comment holds no command. A quoted or fenced line is none.")]
    NoCommand,
}

/// What the system did not let us do. The system's own words follow.
#[derive(Debug, thiserror::Error)]
pub enum SystemFault {
    #[error("Sluiceway could not start")]
    Start,
    #[error("Signals cannot be handled")]
    Signals,
    #[error("The current directory cannot be read")]
    CurrentDirectory,
    #[error("The result could not be written")]
    Stdout,
    #[error("The result file `{0}` could not be written")]
    ResultFile(String),
    #[error("`{0}` could not be written")]
    NewFile(String),
    #[error("The job summary could not be written")]
    Summary,
    #[error("The step's outputs could not be written")]
    Outputs,
}

pub const FORK: &str = "This pull request comes from a fork. A preview would run its code with this job's credentials, so none runs. \
                        After the merge, its stacks are held until somebody confirms them.";
pub const DEPENDABOT: &str =
    "Dependabot has secrets of its own, and a read-only token unless the job sets `permissions`.";
pub const NO_STACK_AFFECTED: &str = "No stack is affected.\n";
pub const BAD_MINUTES: &str = "give a number of minutes above 0";

/// The annotation for a stack whose outcome takes a sentence, with the command that moves it on.
pub fn annotation(outcome: &Outcome, way_forward: Option<Command>) -> Option<String> {
    let why = Markup::Plain.why(outcome)?;
    let line = way_forward.map(|command| format!(" To deploy it as it is now: {command}")).unwrap_or_default();
    Some(format!("{} ({}): {why}{line}", outcome.id, outcome.state.word()))
}

/// The first few faults of a run, for the top of the job summary.
pub fn fault_alerts(faults: &[String]) -> String {
    let alert = |fault: &String| format!("> [!CAUTION]\n> {}\n\n", escape::sentence(&text::shorten(fault, 300)));
    faults.iter().take(3).map(alert).collect()
}

/// A job summary of one sentence.
pub fn one_line_summary(sentence: &str) -> String {
    format!("**Sluiceway:** {}\n", escape::sentence(sentence))
}

/// Why git gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum GitFault {
    #[error("git is not on PATH")]
    NotInstalled,
    #[error("{0}")]
    NotStarted(std::io::Error),
    #[error("no common commit")]
    NoCommonCommit,
    /// The first line of git's own error.
    #[error("{0}")]
    Said(String),
}
