//! `approvers`: only the listed people count as the second person.

use std::collections::BTreeSet;

use super::facts::Facts;
use crate::core::review::NoReviewReason;
use crate::core::stack::Memberships;

impl Facts<'_> {
    /// Everybody who has approved or confirmed a change. GitHub must tell us of their teams.
    pub fn consenting_people(&self) -> BTreeSet<&str> {
        let pulls = self.evidence.iter().filter_map(|change| change.pull.as_ref()).chain(&self.authorship.pulls);
        let posters = self.consents.iter().map(|consent| &consent.by);
        pulls.flat_map(|pull| &pull.approvers).chain(posters).map(String::as_str).collect()
    }

    /// Drops the approvals and the consents of those who are not among the stack's approvers.
    pub fn with_approvers_only(mut self, memberships: &Memberships) -> Self {
        let approvers = &self.guards.approvers;
        if approvers.is_empty() {
            return self;
        }
        let counts = |login: &str| memberships.includes(approvers, login);
        for change in &mut self.evidence {
            change.pull.iter_mut().for_each(|pull| pull.keep_approvers(counts));
            if change.shown.is_some() && !change.pull.as_ref().is_some_and(|pull| pull.approved) {
                change.review = Err(NoReviewReason::NotByApprover);
            }
        }
        self.authorship.pulls.iter_mut().for_each(|pull| pull.keep_approvers(counts));
        self.consents.retain(|consent| counts(&consent.by));
        self.unread_team = memberships.unread_among(approvers).cloned();
        self
    }
}
