//! What a run says about itself: its progress, its faults, and why it refuses a command.

use crate::core::{
    failure::{Failure, Reason},
    gate::command::BadCommand,
    ids::{CommitId, StackId},
    limits,
    stack::scope::Shard,
    text::count,
};

/// A line in the job log.
#[derive(Debug, thiserror::Error)]
pub enum Progress<'a> {
    #[error("Previewing {}, {at_once} at a time.", count(*.stacks, "stack"))]
    Previewing { stacks: usize, at_once: usize },
    #[error("Stacks are previewed because {0}.")]
    PreviewedBecause(&'a str),
    #[error("The job was cancelled, so the comment stays as it is.")]
    CancelledBeforeComment,
    #[error("No stack is claimed directly and none changes, so there is no comment.")]
    NothingToComment,
    #[error("The pull request has a newer commit, so the comment stays as it is.")]
    NewerCommit,
    #[error("The pull request is closed, so the comment stays as it is.")]
    PullClosed,
    #[error("The comment has a review of this very commit, so it stays as it is.")]
    EarlierReviewStays,
    #[error("Checking the stacks of the drift issue again.")]
    RecheckingDrift,
    #[error("The comment's author has no write access, so it gets no answer.")]
    NoWriteAccess,
    #[error("The command names no stack of this scope.")]
    OtherScope,
    #[error("The commits do not tell what changed since the last run, so every stack is previewed.")]
    RangeUnknown,
    #[error("The accounts were last brought up to {}.", .0.short())]
    RangeFrom(&'a CommitId),
    #[error("No earlier run has left a mark, so this one covers its push and the recent merges that have a review.")]
    FirstRun,
    #[error(
        "This commit is no longer on the deploy branch, so nothing deploys. The run of the forced push covers every stack."
    )]
    CommitDropped,
    #[error("`{0}` is no longer a stack, so nothing is owed for it.")]
    StackGone(&'a StackId),
}

/// A fault of the run as a whole.
#[derive(Debug, thiserror::Error)]
pub enum RunFault {
    #[error(transparent)]
    GitHub(#[from] super::github::FailedRequest),
    #[error(
        "GitHub finds no branch `{0}` that shares history with this commit. Check `deploy-branch`, and that the job's `permissions` include `contents: read`."
    )]
    NoBranch(String),
    #[error("The checkout is not on the deploy branch. Check out `{0}` for a drift check.")]
    DriftOffBranch(String),
    #[error("The hashes of {0} stacks do not fit in one comment. Split them over steps with `stacks` and `scope`.")]
    TooManyCodes(usize),
    #[error(
        "Too many other runs are starting at this moment. Run this job again, and give the workflow a `concurrency`."
    )]
    TooManyRuns,
    #[error("The outputs of `{stack}` cannot be given. {why}")]
    Outputs { stack: StackId, why: String },
    #[error("The lock of `{0}` was not freed. The answer says why.")]
    NotUnlocked(StackId),
    #[error("Nothing was deployed. {0}")]
    BeforeDeploy(Box<Self>),
    #[error("{}", bad_command(.0))]
    Command(BadCommand),
    #[error("`{file}` {why}.")]
    ShardFile { file: String, why: BadShard },
    #[error("`shard-results` matches no shard's result. Download the shards' artifacts before this step.")]
    NoShards,
    #[error("Shard {0} gave no result. Run that job again.")]
    MissingShard(Shard),
    /// A shard's own fault, in the words of its result file.
    #[error("{0}")]
    OfShard(String),
}

/// Why a file is not taken as a shard's result. The words follow the file's name.
#[derive(Debug, thiserror::Error)]
pub enum BadShard {
    #[error("{0}")]
    Unreadable(String),
    #[error("is not a result file. Narrow `shard-results`")]
    NoResultFile,
    #[error("is not the result of a shard. Narrow `shard-results`")]
    NotOfAShard,
    #[error("names no shard")]
    NoShardName,
    #[error("was written by another version of Sluiceway. Use one version for all jobs")]
    OtherVersion,
    #[error("is of another scope or another commit. Download only this run's results")]
    OtherRun,
    #[error("differs from the other shards in their number, the mode or the fingerprint key. Give all the same inputs")]
    OtherInputs,
    #[error("is a second result of shard {0}. Give each job its own `shard`")]
    Repeated(Shard),
    #[error("has a hash that is not that of its changes")]
    WrongHash,
}

/// Why a command is not carried out.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Refusal {
    #[error("It takes write access to this repository.")]
    NoWriteAccess,
    #[error("Post it on a merged pull request, the drift issue or the dashboard.")]
    OtherIssue,
    #[error("This pull request is not merged, and nothing deploys before a merge.")]
    NotMerged,
    #[error("This pull request was not merged into the deploy branch, `{0}`.")]
    OtherBranch(String),
    #[error("The checkout is not on the deploy branch. Check out `{0}` in this job, or run it from there.")]
    OffBranch(String),
    #[error("No stack has this id.{suggestion}")]
    UnknownStack { suggestion: String },
    #[error(
        "The checkout is behind the deploy branch by a change ({}) that claims the stack. Give the command again.",
        .0.short()
    )]
    Behind(CommitId),
    #[error(
        "The stack says `requireApproval`, so somebody other than the pull request's author must confirm. An author may only where another person's change is owed too, and each of their own was approved."
    )]
    OwnChange,
    #[error("A run of ours is still deploying the stack. Wait until it has ended.")]
    StillDeploying,
    #[error("A run of ours began to deploy the stack, and may still be at it. {0}")]
    MayStillDeploy(String),
    #[error("This is a dry run.")]
    DryRun,
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::new(Reason::Refused, refusal.to_string())
    }
}

/// A fault that kept a stack from its deploy.
impl From<RunFault> for Failure {
    fn from(fault: RunFault) -> Self {
        Self::new(Reason::Github, fault.to_string())
    }
}

/// The failure of a stack that no shard previewed.
pub fn missing_shard() -> Failure {
    Failure::new(Reason::MissingShard, "Run the failed jobs again.")
}

/// The failure of a stack whose refreshed preview shows more than its plain one.
pub fn in_doubt() -> Failure {
    let detail = "An earlier deploy failed or never reported, and a provider can record a value that the cloud refused. A refresh shows what is left to do.";
    Failure::new(Reason::InDoubt, detail)
}

pub fn not_checked_out() -> Failure {
    let detail = "A merged change to it has not deployed, and stays owed. Check out the stack's files in this job, with its submodules, and run it again.";
    Failure::new(Reason::NotCheckedOut, detail)
}

pub fn kept_overtaken() -> Failure {
    Failure::new(
        Reason::StalePlan,
        "Other runs kept deploying it or its dependencies, and nothing was applied. Run this job again.",
    )
}

fn bad_command(bad: &BadCommand) -> String {
    match bad {
        BadCommand::Malformed(line) => format!(
            "Line {line} is not `/sluiceway deploy <hash> <stack id>` or `/sluiceway repair <hash> <stack id>`. Copy the whole line from the report."
        ),
        BadCommand::Repeated(line) => {
            format!("Line {line} names a stack again, with another hash. Keep one of the two lines.")
        }
        BadCommand::TooLarge => format!(
            "A comment holds at most {} commands in {} bytes. Split it.",
            limits::COMMANDS,
            limits::COMMAND_BYTES
        ),
    }
}
