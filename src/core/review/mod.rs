//! What counts as a review.

pub mod chain;
pub mod difference;
pub mod drift_issue;
pub mod kept;
mod merge_group;
mod pull;
pub mod record;
mod reviewed_diff;
pub mod stored_previews;
mod sums;
pub mod turns;

pub use difference::Difference;
use jiff::Timestamp;
pub use merge_group::MergeGroup;
pub use pull::{Approval, Comment, Pull, QueueEntry};
pub use record::{BadRecord, Entry, PreviewedStack, ReviewRecord, Row};
pub use reviewed_diff::ReviewedDiff;
use serde::{Deserialize, Serialize};

use super::{ids::StackId, stack::Scope, state::State};

/// Why a change has no review that counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoReviewReason {
    NoPullRequest,
    ForcedPush,
    Fork,
    NoComment,
    /// Somebody else edited the review comment.
    Edited,
    Unreadable(BadRecord),
    /// The stack was changed again after the commit that was reviewed.
    OtherCommit,
    OtherBranch,
    AfterMerge,
    NotPreviewed,
    PreviewFailed,
    Waiting,
    NotApproved,
    /// The stack has `approvers`, and none of them has approved.
    NotByApprover,
    /// An apply has begun with the review.
    #[serde(rename = "spent")]
    UsedUp,
    /// An older release did not deploy the change, and its log does not say whether the review still counts.
    #[serde(rename = "left-by-first-release")]
    LeftBeforeUpgrade,
    /// The same, for a stack that the older release held on purpose.
    #[serde(rename = "held-by-first-release")]
    HeldBeforeUpgrade,
}

/// A review record that we trust. The caller still checks that it is of the commit that was merged.
#[derive(Debug, Clone)]
pub struct Review {
    pub record: ReviewRecord,
    pub written_at: Timestamp,
}

impl NoReviewReason {
    /// Whether nobody could have reviewed the change, so that holding it is no fault of the run.
    pub fn is_excused(self) -> bool {
        matches!(self, Self::Fork | Self::Waiting | Self::HeldBeforeUpgrade)
    }
}

/// Our newest comment that starts with the marker.
pub fn find<'a>(comments: &'a [Comment], marker: &str) -> Option<&'a Comment> {
    let marked = comments.iter().filter(|comment| comment.ours && comment.body.starts_with(marker));
    marked.max_by_key(|comment| comment.id)
}

/// The record of the review comment and the time of its writing, unless somebody else has edited that comment.
pub fn trusted_record(comments: &[Comment], scope: &Scope) -> Option<(ReviewRecord, Timestamp)> {
    let comment = find(comments, &scope.marker(record::KIND)).filter(|comment| !comment.edited_by_other)?;
    Some((ReviewRecord::decode(&comment.body, scope).ok()?, comment.written_at))
}

impl Review {
    pub fn of(pull: &Pull, comments: &[Comment], scope: &Scope, deploy_branch: &str) -> Result<Self, NoReviewReason> {
        let missing = if pull.from_fork { NoReviewReason::Fork } else { NoReviewReason::NoComment };
        let comment = find(comments, &scope.marker(record::KIND)).ok_or(missing)?;
        if comment.edited_by_other {
            return Err(NoReviewReason::Edited);
        }
        let record = ReviewRecord::decode(&comment.body, scope).map_err(NoReviewReason::Unreadable)?;
        if pull.target != deploy_branch || !record.is_for(deploy_branch) {
            Err(NoReviewReason::OtherBranch)
        } else if pull.merged_at.is_none_or(|merged| comment.written_at > merged) {
            Err(NoReviewReason::AfterMerge)
        } else {
            Ok(Self { record, written_at: comment.written_at })
        }
    }

    pub fn stack(&self, id: &StackId) -> Result<ReviewedDiff, NoReviewReason> {
        let entry = self.record.entry(id).ok_or(NoReviewReason::NotPreviewed)?;
        self.record.reviewed_diff(entry).ok_or(match entry.state {
            State::Waiting => NoReviewReason::Waiting,
            State::Skipped => NoReviewReason::NotPreviewed,
            _ => NoReviewReason::PreviewFailed,
        })
    }

    /// Who gave their approval after the stack's current diff first appeared in the comment.
    pub fn approvers(&self, id: &StackId, approvals: &[Approval]) -> Vec<String> {
        let since = self.record.entry(id).and_then(|entry| entry.since).unwrap_or(self.written_at);
        approvals.iter().filter(|approval| approval.at > since).map(|approval| approval.by.clone()).collect()
    }
}
