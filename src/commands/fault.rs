//! What can go wrong with a run as a whole, rather than with one of its stacks.

use crate::core::comment_commands::BadCommand;
use crate::core::deploy::StrayFile;
use crate::core::failure::{Failure, Reason};
use crate::core::ids::StackId;
use crate::core::stack::Shard;
use crate::github;

#[derive(Debug, thiserror::Error)]
pub enum RunFault {
    #[error(
        "This workflow uses an older release of Sluiceway than another that deploys from this repository, and cannot understand what that one has stored. No review is lost. Pin this workflow to the newer release, and run the job again."
    )]
    OlderRelease,
    #[error(transparent)]
    GitHub(#[from] github::Error),
    #[error(
        "GitHub finds no branch `{0}` that shares history with this commit. Check `deploy-branch`, and that the job's `permissions` include `contents: read`."
    )]
    NoBranch(String),
    #[error("The checkout is not on the deploy branch. Check out `{0}` for a drift check.")]
    DriftOffBranch(String),
    #[error(
        "The merge queue has no entry with the commit that is checked out, so Sluiceway cannot tell which pull requests that commit contains, and runs no tool. \
         If the queue has since built a newer merge group, you can ignore this job. Otherwise remove `ref` from the checkout step."
    )]
    NotInQueue,
    #[error("The hashes of {0} stacks do not fit in one comment. Split them over steps with `stacks` and `scope`.")]
    TooManyHashes(usize),
    #[error(
        "Too many other runs are starting at this moment. Run this job again, and give the workflow a `concurrency`."
    )]
    TooManyRuns,
    #[error(transparent)]
    StrayFile(StrayFile),
    #[error("The outputs of `{stack}` cannot be given. {why}")]
    Outputs { stack: StackId, why: String },
    #[error("The lock of `{0}` was not freed. The answer says why.")]
    NotUnlocked(StackId),
    #[error("No replace in `{0}` is on offer. The answer says why.")]
    NoReplace(StackId),
    #[error("The comment has too many commands, so none was carried out.")]
    TooManyCommands,
    #[error("Nothing was deployed. {0}")]
    BeforeDeploy(Box<Self>),
    #[error(transparent)]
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

/// A fault of the run that kept one stack from deploying.
impl From<RunFault> for Failure {
    fn from(fault: RunFault) -> Self {
        let reason = if matches!(fault, RunFault::OlderRelease) { Reason::OlderRelease } else { Reason::Github };
        Self::new(reason, fault.to_string())
    }
}
