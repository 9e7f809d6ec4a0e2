//! A merged change that has not deployed to a stack yet.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::position::Position;
use crate::core::ids::{CommitId, JobId, PullNumber, StackId};
use crate::core::later_fields::LaterFields;
use crate::core::limits;
use crate::core::review::{NoReviewReason, ReviewedDiff};
use crate::core::stack::Guards;

/// For each stack, the changes that claim it, oldest first.
pub type ChangesByStack = BTreeMap<StackId, Vec<UndeployedChange>>;

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UndeployedChange {
    pub position: Position,
    pub commit: CommitId,
    /// Several commits in a row without a pull request count as one change. This is the position of the first.
    pub first_position: Option<Position>,
    pub pull: Option<MergedPull>,
    /// Who pushed the commits that have no pull request. It is empty unless we know that of them all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pushed_by: Vec<String>,
    /// It changes a file that the stack is known to read.
    pub direct: bool,
    /// The stack's guards before this change, if the change loosens them. They hold until it has deployed.
    pub guards: Option<Guards>,
    #[serde(with = "StoredReview")]
    pub review: Result<ReviewedDiff, NoReviewReason>,
    /// The job that began an apply with the review. No other job may use the review again.
    #[serde(rename = "spentBy")]
    pub review_used_by: Option<JobId>,
    #[serde(flatten)]
    pub later: LaterFields,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergedPull {
    pub number: PullNumber,
    pub author: Option<String>,
    /// Somebody else with write access approved it after the stack's diff appeared.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub approved: bool,
    /// Who gave those approvals. Older releases did not store that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<String>,
    #[serde(flatten)]
    pub later: LaterFields,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Result<ReviewedDiff, NoReviewReason>")]
enum StoredReview {
    #[serde(rename = "shown")]
    Ok(ReviewedDiff),
    #[serde(rename = "gap")]
    Err(NoReviewReason),
}

impl UndeployedChange {
    /// A change without a pull request.
    pub fn unreviewed(position: Position, commit: &CommitId, reason: NoReviewReason) -> Self {
        Self {
            position,
            commit: commit.clone(),
            first_position: None,
            pull: None,
            pushed_by: Vec::new(),
            direct: false,
            guards: None,
            review: Err(reason),
            review_used_by: None,
            later: LaterFields::new(),
        }
    }

    pub fn number(&self) -> Option<PullNumber> {
        self.pull.as_ref().map(|pull| pull.number)
    }

    /// Whether its review showed that the stack changes, or could not preview the stack.
    pub fn review_expected_changes(&self) -> bool {
        match &self.review {
            Ok(reviewed) => reviewed.promised_a_deploy(),
            Err(reason) => matches!(reason, NoReviewReason::PreviewFailed | NoReviewReason::Waiting),
        }
    }

    /// The same, or it has changed the stack's files without a review.
    pub fn expects_changes(&self) -> bool {
        self.review_expected_changes() || (self.direct && self.review.is_err())
    }

    /// It is false for a change that only made us preview every stack, such as one to a file that no stack claims.
    pub fn affects_stack(&self) -> bool {
        self.direct || self.guards.is_some() || self.review_expected_changes()
    }
}

impl MergedPull {
    pub fn unapproved(number: PullNumber, author: Option<String>) -> Self {
        Self { number, author, approved: false, approvers: Vec::new(), later: LaterFields::new() }
    }

    /// Forgets the approvals of all people but those who pass the test.
    pub fn keep_approvers(&mut self, counts: impl Fn(&str) -> bool) {
        self.approvers.retain(|login| counts(login));
        self.approved = !self.approvers.is_empty();
    }

    pub fn is_by(&self, login: &str) -> bool {
        self.author.as_ref().is_some_and(|author| author.eq_ignore_ascii_case(login))
    }
}

/// The pull requests that a stack's diff comes from. If none is known to affect the stack, any of them may.
pub fn responsible_pulls(changes: &[UndeployedChange]) -> Vec<MergedPull> {
    let none_is_known = !changes.iter().any(UndeployedChange::affects_stack);
    let responsible = changes.iter().filter(|change| change.affects_stack() || none_is_known);
    responsible.filter_map(|change| change.pull.clone()).collect()
}

/// Forgets old changes, so that a stack which stays undeployed for many merges does not make the ledger grow for ever.
///
/// Forgetting a review can only refuse a deploy. Forgetting the lack of one, or who wrote a change, could allow one.
/// So of the older changes we keep the newest of each kind that the gate tells apart, and the very oldest.
pub(super) fn forget_old(changes: &mut Vec<UndeployedChange>) {
    let older = changes.len().saturating_sub(limits::REMEMBERED_CHANGES);
    let mut newest_of_kind = HashMap::new();
    for (index, change) in changes[..older].iter().enumerate() {
        let pull = change.pull.as_ref().map(|pull| (pull.author.as_deref(), pull.approved, &pull.approvers));
        let authors = (pull, &change.pushed_by);
        let guards = change.guards.as_ref().map(|it| (it.require_approval, it.deploy, &it.approvers, &it.break_glass));
        newest_of_kind.insert((authors, guards, change.direct, change.affects_stack(), change.review.is_ok()), index);
    }
    let kept: HashSet<usize> = newest_of_kind.into_values().chain([0]).chain(older..changes.len()).collect();
    let all = std::mem::take(changes).into_iter().enumerate();
    changes.extend(all.filter(|(index, _)| kept.contains(index)).map(|(_, change)| change));
}
