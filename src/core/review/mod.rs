//! What counts as a review.

pub mod difference;
pub mod drift_issue;
mod pull;
pub mod record;
pub mod shown;

use jiff::Timestamp;
pub use pull::{Approval, Comment, Pull};
use record::{BadRecord, Entry, Record};
use shown::Shown;

use super::{ids::StackId, stack::scope::Scope, state::State};

/// Why a change has no review that counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
}

/// A record that counts.
#[derive(Debug, Clone)]
pub struct Review {
    pub record: Record,
    written_at: Timestamp,
}

/// One stack's part of a review that counts.
#[derive(Debug, Clone)]
pub struct Reviewed<'a> {
    pub shown: Shown,
    pub entry: &'a Entry,
}

impl Gap {
    /// Nobody could have reviewed it, so nobody did wrong.
    pub fn is_excused(self) -> bool {
        matches!(self, Self::Fork | Self::Waiting)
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
        if record.head != pull.head {
            Err(Gap::OtherCommit)
        } else if pull.target != deploy_branch || !record.is_for(deploy_branch) {
            Err(Gap::OtherBranch)
        } else if pull.merged_at.is_none_or(|merged| comment.written_at > merged) {
            Err(Gap::AfterMerge)
        } else {
            Ok(Self { record, written_at: comment.written_at })
        }
    }

    /// `approvals` are those of people with write access other than the author, where the stack needs one.
    pub fn stack(&self, id: &StackId, approvals: Option<&[Approval]>) -> Result<Reviewed<'_>, Gap> {
        let entry = self.record.entry(id).ok_or(Gap::NotPreviewed)?;
        let shown = self.record.shown(entry).ok_or(if entry.state == State::Waiting {
            Gap::Waiting
        } else {
            Gap::PreviewFailed
        })?;
        let since = entry.since.unwrap_or(self.written_at);
        if approvals.is_some_and(|all| !all.iter().any(|approval| approval.at > since)) {
            return Err(Gap::NotApproved);
        }
        Ok(Reviewed { shown, entry })
    }
}
