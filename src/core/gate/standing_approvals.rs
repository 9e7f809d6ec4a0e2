//! The ledger has the approvals as they were at the merge. A stack may deploy much later, so the gate reads them again.

use std::collections::BTreeMap;

use super::facts::Facts;
use crate::core::ids::PullNumber;
use crate::core::ledger::MergedPull;
use crate::core::review::NoReviewReason;

/// The people whose approvals of one merged pull request stand now.
#[derive(Debug, Default)]
pub struct StandingApprovals {
    pub all: Vec<String>,
    /// Those of them who approved after the merge, and so after the last diff of its review had appeared.
    pub after_merge: Vec<String>,
}

impl Facts<'_> {
    /// The pull requests whose approvals can decide this deploy.
    pub fn pulls_needing_approval(&self) -> BTreeMap<PullNumber, &MergedPull> {
        let reviewed = self.evidence.iter().filter(|it| it.shown.is_some()).filter_map(|it| it.pull.as_ref());
        let approved = self.authorship.pulls.iter().filter(|pull| pull.approved);
        approved.chain(reviewed).filter(|_| self.guards.require_approval).map(|pull| (pull.number, pull)).collect()
    }

    /// Drops the approvals that have been withdrawn, and adds those that came after the merge.
    pub fn with_standing_approvals(mut self, standing: &BTreeMap<PullNumber, StandingApprovals>) -> Self {
        let update = |pull: &mut MergedPull| {
            let Some(StandingApprovals { all, after_merge }) = standing.get(&pull.number) else { return };
            // An older release stored that somebody had approved, but not who.
            let has_unnamed_approver = pull.approved && pull.approvers.is_empty() && !all.is_empty();
            pull.approvers.retain(|login| all.contains(login) && !after_merge.contains(login));
            pull.approvers.extend(after_merge.iter().cloned());
            pull.approved = has_unnamed_approver || !pull.approvers.is_empty();
        };
        self.authorship.pulls.iter_mut().for_each(update);
        for change in self.evidence.iter_mut().filter(|_| self.guards.require_approval) {
            if let Some((pull, shown)) = change.pull.as_mut().zip(change.shown.as_ref()) {
                update(pull);
                change.review = if pull.approved { Ok(shown.clone()) } else { Err(NoReviewReason::NotApproved) };
            }
        }
        self
    }
}
