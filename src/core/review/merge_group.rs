//! The pull requests that a merge queue tests together.

use jiff::Timestamp;

use super::pull::{Pull, QueueEntry};
use crate::core::ids::{CommitId, PullNumber};

#[derive(Debug, Clone)]
pub struct MergeGroup {
    /// The commit of the branch that the group is built on.
    pub base: CommitId,
    /// The pull request that the group is for. It is the last one.
    pub own: PullNumber,
    /// Each is given as if it had merged already, so that it is read as a deploy run would read it.
    pub pulls: Vec<Pull>,
}

impl MergeGroup {
    /// Gives `None` if no entry has this commit. We then cannot tell whose code the commit holds.
    pub fn of(commit: &CommitId, queue: &[QueueEntry]) -> Option<Self> {
        let last = queue.iter().position(|entry| entry.head.as_ref() == Some(commit))?;
        let as_merged = |entry: &QueueEntry| Pull {
            merged_at: Some(Timestamp::MAX),
            merge_commit: entry.head.clone(),
            ..entry.pull.clone()
        };
        let pulls = queue[..=last].iter().map(as_merged).collect();
        Some(Self { base: queue.first()?.base.clone()?, own: queue[last].pull.number, pulls })
    }

    pub fn first_fork(&self) -> Option<PullNumber> {
        self.pulls.iter().find(|pull| pull.from_fork).map(|pull| pull.number)
    }
}
