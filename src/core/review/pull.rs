//! What GitHub says of a pull request.

use jiff::Timestamp;

use crate::core::ids::{CommitId, PullNumber};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pull {
    pub number: PullNumber,
    pub author: Option<String>,
    pub head: CommitId,
    /// The branch that it merges into. For one in a stack of pull requests, that is the branch below them all.
    pub target: String,
    pub from_fork: bool,
    pub open: bool,
    pub merged_at: Option<Timestamp>,
    pub merge_commit: Option<CommitId>,
    /// GitHub tells this only of a pull request that is asked for by itself.
    pub merged_by: Option<String>,
}

/// A pull request in a merge queue. It has no commits until the queue has built a group for it.
#[derive(Debug, Clone)]
pub struct QueueEntry {
    pub pull: Pull,
    /// The commit that it would merge into. For the first entry, that was the tip of the branch.
    pub base: Option<CommitId>,
    /// The commit that has this pull request and all ahead of it.
    pub head: Option<CommitId>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comment {
    pub id: u64,
    pub url: String,
    pub body: String,
    /// The token's own identity wrote it.
    pub ours: bool,
    /// Somebody else made the last edit.
    pub edited_by_other: bool,
    pub written_at: Timestamp,
}

/// An approval that still stands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Approval {
    pub by: String,
    pub at: Timestamp,
}
