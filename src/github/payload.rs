//! A pull request as both the REST API and webhook payloads give it.

use jiff::Timestamp;
use serde::Deserialize;

use crate::core::ids::{CommitId, PullNumber};
use crate::core::review::Pull;

#[derive(Debug, Clone, Deserialize)]
pub struct Login {
    pub login: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct RestPull {
    number: PullNumber,
    state: Option<String>,
    user: Option<Login>,
    head: PullEnd,
    pub base: PullEnd,
    /// For stacked pull requests, `base` is only the branch below. This field has the branch that they all merge into.
    stack: Option<PullStack>,
    merged_at: Option<Timestamp>,
    merge_commit_sha: Option<CommitId>,
    merged_by: Option<Login>,
    pub changed_files: Option<usize>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct PullEnd {
    #[serde(rename = "ref", default)]
    branch: String,
    #[serde(default)]
    pub sha: CommitId,
    /// `None` for a fork that has been deleted.
    repo: Option<Repository>,
}

#[derive(Debug, Clone, Deserialize)]
struct PullStack {
    base: Option<PullEnd>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
struct Repository {
    id: Option<u64>,
    full_name: Option<String>,
}

impl From<RestPull> for Pull {
    fn from(pull: RestPull) -> Self {
        let same_repository = pull.head.repo.is_some() && pull.head.repo == pull.base.repo;
        let trunk = match pull.stack {
            Some(PullStack { base: Some(trunk) }) if !trunk.branch.is_empty() => Some(trunk.branch),
            _ => None,
        };
        Self {
            number: pull.number,
            author: pull.user.map(|user| user.login),
            head: pull.head.sha,
            target: trunk.unwrap_or(pull.base.branch),
            from_fork: !same_repository,
            open: pull.merged_at.is_none() && pull.state.as_deref() != Some("closed"),
            merged_at: pull.merged_at,
            merged_by: pull.merged_by.map(|user| user.login),
            // Before the merge, GitHub puts a test merge in this field, which we must not use.
            merge_commit: pull.merge_commit_sha.filter(|_| pull.merged_at.is_some()),
        }
    }
}
