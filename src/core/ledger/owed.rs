//! A merged change that a stack still owes.

use serde::{Deserialize, Serialize};

use super::event::Position;
use crate::core::{
    ids::{CommitId, JobId, PullNumber},
    review::{Gap, shown::Shown},
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Owed {
    pub position: Position,
    pub commit: CommitId,
    /// Commits without a pull request are taken together, and this is the position of their first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_position: Option<Position>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull: Option<Proposal>,
    /// It changes a file that the stack is known to read.
    pub direct: bool,
    #[serde(with = "StoredReview")]
    pub review: Result<Shown, Gap>,
    /// The job that began an apply with the review.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spent_by: Option<JobId>,
}

/// The pull request of a change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    pub number: PullNumber,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    /// Another writer approved it after the stack's diff appeared.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub approved: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Result<Shown, Gap>")]
enum StoredReview {
    #[serde(rename = "shown")]
    Ok(Shown),
    #[serde(rename = "gap")]
    Err(Gap),
}

impl Owed {
    /// A change without a pull request.
    pub fn unreviewed(position: Position, commit: &CommitId, gap: Gap) -> Self {
        let commit = commit.clone();
        Self { position, commit, first_position: None, pull: None, direct: false, review: Err(gap), spent_by: None }
    }

    pub fn number(&self) -> Option<PullNumber> {
        self.pull.as_ref().map(|pull| pull.number)
    }

    /// Whether its review showed that the stack changes, or tried and could not.
    pub fn showed_something(&self) -> bool {
        match &self.review {
            Ok(shown) => shown.promised_a_deploy(),
            Err(gap) => matches!(gap, Gap::PreviewFailed | Gap::Waiting),
        }
    }

    /// Whether it has more to do with the stack than to cause a preview of everything.
    pub fn is_close(&self) -> bool {
        self.direct || self.showed_something()
    }
}

impl Proposal {
    pub fn is_by(&self, login: &str) -> bool {
        self.author.as_ref().is_some_and(|author| author.eq_ignore_ascii_case(login))
    }
}

/// The pull requests that a stack's outcome is about.
/// One that only caused a preview of everything counts only if no other change is to blame.
pub fn responsible(changes: &[Owed]) -> Vec<Proposal> {
    let any_close = changes.iter().any(Owed::is_close);
    changes.iter().filter(|change| change.is_close() || !any_close).filter_map(|change| change.pull.clone()).collect()
}
