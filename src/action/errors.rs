//! Why a workflow step cannot work as it is written. Each message says how to correct the workflow.

use super::event::BadPayload;
use crate::core::ids::CommitId;
use crate::error::Error;
use crate::github;

#[derive(Debug, thiserror::Error)]
pub enum BadWorkflow {
    #[error("`{0}` is not set. Without arguments, Sluiceway runs only as a workflow step; see `sluiceway --help`.")]
    MissingVariable(&'static str),
    #[error("The event's payload, `{file}`, {why}.")]
    Payload { file: String, why: BadPayload },
    #[error("The event does not name the default branch. Set the `deploy-branch` input.")]
    NoDeployBranch,
    #[error("The `github-token` input is empty. Leave it out, or set it to `${{{{ github.token }}}}`.")]
    NoToken,
    #[error("The `teams-token` input holds a character that no token has. Check the secret that it comes from.")]
    TeamsToken,
    #[error(transparent)]
    Endpoint(github::BadEndpoint),
    #[error(
        "The `stacks` input matches no stack. Its globs are over ids such as `infra/net:prod`; `sluiceway check` lists them."
    )]
    EmptyScope,
    #[error(
        "The config has `scopes`, so this step needs the `scope` input: {0}. `sluiceway workflow` prints the jobs."
    )]
    NoScope(String),
    #[error(
        "The `scope` input is `{given}`, but the config's scopes are {declared}. `sluiceway workflow` prints their jobs."
    )]
    UnknownScope { given: String, declared: String },
    #[error("The `stacks` input differs from the `stacks` of the scope `{0}` in the config. Remove the input.")]
    OtherStacks(String),
    #[error("The `shard` input shares out previews and drift checks only. Spread deploys with `stacks` and `scope`.")]
    ShardedDeploy,
    #[error(
        "The `stack` and `hash` inputs confirm a deploy, which takes `workflow_dispatch` and `mode: auto` or `deploy`."
    )]
    HashWithoutDispatch,
    #[error("`mode: deploy` on `workflow_dispatch` needs the `stack` and `hash` inputs.")]
    DispatchWithoutHash,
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
    #[error("`mode: deploy` never deploys on a schedule. Use `mode: drift`, or `mode: resume`.")]
    DeployOnSchedule,
    #[error("`mode: triage` stands before a deploy job, so it never runs for an open pull request or a merge queue.")]
    TriageOfPull,
    #[error("`mode: resume` takes `schedule` or `workflow_dispatch`. Give this step an `if` for those two events.")]
    ResumeOnOtherEvent,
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
}

impl From<BadWorkflow> for Error {
    fn from(cause: BadWorkflow) -> Self {
        Self::Usage(cause.to_string())
    }
}
