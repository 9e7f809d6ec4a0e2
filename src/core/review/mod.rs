//! What counts as a review.

pub mod difference;
pub mod drift_issue;
mod pull;
pub mod record;
pub mod shown;

use jiff::Timestamp;
pub use pull::{Approval, Comment, Pull};
use record::{BadRecord, Record};
use serde::{Deserialize, Serialize};
use shown::Shown;

use super::{ids::StackId, stack::scope::Scope, state::State};

/// Why a change has no review that counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Gap {
    NoPullRequest,
    ForcedPush,
    Fork,
    NoComment,
    Edited,
    Unreadable(BadRecord),
    OtherCommit,
    OtherBranch,
    AfterMerge,
    NotPreviewed,
    PreviewFailed,
    Waiting,
    NotApproved,
    /// An apply has begun with the review.
    Spent,
    /// The first release did not deploy the change, and its marks do not say whether a review still counts.
    LeftByFirstRelease,
    HeldByFirstRelease,
}

/// A record that counts, if it is of the code that was merged.
#[derive(Debug, Clone)]
pub struct Review {
    pub record: Record,
    written_at: Timestamp,
}

impl Gap {
    /// Nobody could have reviewed it, so nobody did wrong.
    pub fn is_excused(self) -> bool {
        matches!(self, Self::Fork | Self::Waiting | Self::HeldByFirstRelease)
    }
}

/// Our newest comment that starts with the marker.
pub fn find<'a>(comments: &'a [Comment], marker: &str) -> Option<&'a Comment> {
    let marked = comments.iter().filter(|comment| comment.ours && comment.body.starts_with(marker));
    marked.max_by_key(|comment| comment.id)
}

impl Review {
    pub fn of(pull: &Pull, comments: &[Comment], scope: &Scope, deploy_branch: &str) -> Result<Self, Gap> {
        let missing = if pull.from_fork { Gap::Fork } else { Gap::NoComment };
        let comment = find(comments, &scope.marker(record::KIND)).ok_or(missing)?;
        if comment.edited_by_other {
            return Err(Gap::Edited);
        }
        let record = Record::decode(&comment.body, scope).map_err(Gap::Unreadable)?;
        if pull.target != deploy_branch || !record.is_for(deploy_branch) {
            Err(Gap::OtherBranch)
        } else if pull.merged_at.is_none_or(|merged| comment.written_at > merged) {
            Err(Gap::AfterMerge)
        } else {
            Ok(Self { record, written_at: comment.written_at })
        }
    }

    pub fn stack(&self, id: &StackId) -> Result<Shown, Gap> {
        let entry = self.record.entry(id).ok_or(Gap::NotPreviewed)?;
        self.record.shown(entry).ok_or(if entry.state == State::Waiting { Gap::Waiting } else { Gap::PreviewFailed })
    }

    /// Whether one of the approvals came after the stack got its diff.
    pub fn is_approved(&self, id: &StackId, approvals: &[Approval]) -> bool {
        let since = self.record.entry(id).and_then(|entry| entry.since).unwrap_or(self.written_at);
        approvals.iter().any(|approval| approval.at > since)
    }
}
