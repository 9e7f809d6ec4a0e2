//! A history follows its stack's state: to a new id, or into the ledger of another scope.

use super::StackHistory;
use crate::core::ids::{JobId, StackId};
use crate::core::ledger::{
    change::UndeployedChange,
    position::{BranchPoint, Position},
    stack_event::{Departure, StackEvent},
};

impl StackHistory {
    /// The history stays, because the stack may come back, or another scope may take it over.
    pub(super) fn depart(&mut self, position: Position, departure: &Departure) {
        self.gone_at = Some(BranchPoint::new(position, &departure.commit));
        self.departure = Some(departure.clone());
        self.revision += 1;
    }

    /// Removes and gives everything about the stack's state. Leaves the fields that stop the jobs of older commits.
    pub(in crate::core::ledger) fn move_out(&mut self) -> Self {
        let stays = Self {
            revision: self.revision,
            outside_deploys: self.outside_deploys,
            settled: self.settled.clone(),
            departure: self.departure.take(),
            gone_at: self.gone_at.take(),
            later: self.later.clone(),
            ..Self::default()
        };
        std::mem::replace(self, stays)
    }

    /// Another scope has had the stack since it left, so that scope's history replaces ours.
    pub(in crate::core::ledger) fn forget_if_departed(&mut self) {
        if self.departure.take().is_some() {
            self.move_out();
        }
    }

    /// A hash covers the stack's id, so each review must remember the id that it was made under.
    pub fn reviewed_as(mut self, id: &StackId) -> Self {
        for reviewed in self.undeployed.iter_mut().filter_map(|change| change.review.as_mut().ok()) {
            reviewed.former_id.get_or_insert_with(|| id.clone());
        }
        self
    }

    /// The history for a ledger whose positions are higher by `offset`, and whose head is at `head`.
    pub fn for_other_ledger(&self, offset: Position, head: Position) -> Self {
        let mut copy = Self {
            settled: None,
            applied_at: None,
            unresolved_at: self.unresolved.and(self.unresolved_at).map(|position| head.min(position + offset)),
            departure: None,
            gone_at: None,
            ..self.clone()
        };
        for change in &mut copy.undeployed {
            change.position += offset;
            change.first_position = change.first_position.map(|first| first.saturating_add(offset));
        }
        // That ledger will read the later changes by itself.
        copy.undeployed.retain(|change| change.position <= head);
        let of_applies = copy.applies.iter_mut().map(|apply| &mut apply.position);
        for position in of_applies.chain(copy.upstream_deploy.iter_mut().map(|upstream| &mut upstream.position)) {
            *position = head.min(*position + offset);
        }
        copy
    }

    /// Notes in which scope's log, and under which id, the applies that have not reported will do so.
    pub fn note_applies_of(&mut self, scope: &str, id: &StackId) {
        for apply in &mut self.applies {
            apply.elsewhere.get_or_insert_with(|| (scope.to_owned(), id.clone()));
        }
    }

    /// The unreported applies that began in another scope: the job, the scope's name, and the stack's id there.
    pub fn applies_elsewhere(&self) -> Vec<(JobId, String, StackId)> {
        let all = self.applies.iter().filter_map(|apply| Some((apply.job.clone(), apply.elsewhere.clone()?)));
        all.map(|(job, (scope, id))| (job, scope, id)).collect()
    }

    /// `other` is the history in the scope where the job's apply began. If the two histories disagree on whether that
    /// apply has saved its state, gives the event that corrects ours.
    pub fn news_of_unsaved_state(&self, other: &Self, job: &JobId) -> Option<StackEvent> {
        match [self, other].map(|history| history.unsaved.iter().find(|unsaved| unsaved.job == *job)) {
            [None, Some(unsaved)] => Some(StackEvent::StateNotSaved(unsaved.clone())),
            [Some(_), None] => Some(StackEvent::StateSaved { job: job.clone() }),
            _ => None,
        }
    }

    /// Other scopes remember the outward revision that they last saw. If ours began at 0 again, it could come to equal
    /// theirs, and they would miss a deploy.
    pub fn count_on_from(&mut self, former: &Self) {
        self.outside_deploys = self.outside_deploys.max(1) + former.outward_revision();
    }

    /// Takes a history over from another scope. [`Self::absorb`] itself counts one of its outside deploys.
    pub(in crate::core::ledger) fn adopt(&mut self, other: &Self) {
        self.outside_deploys += other.outside_deploys.saturating_sub(1);
        self.absorb(other.clone());
    }

    /// Adds what another history says of the same state. Where both have a change, our own reading of it stays.
    ///
    /// Do not raise the revision here. Older releases ignore moves when they replay the log, and must arrive at the
    /// same revisions.
    pub fn absorb(&mut self, mut other: Self) {
        if !other.applied_work.is_empty() {
            self.outside_deploys += 1;
            self.applied_work.add(self.outward_revision(), other.applied_work.since(0), false);
        }
        // A change that stands for all commits up to one, as after a forced push, does not say who wrote that one.
        let is_a_reading = |ours: &&UndeployedChange| ours.first_position != Some(Position::MIN);
        other
            .undeployed
            .retain(|theirs| self.undeployed.iter().filter(is_a_reading).all(|ours| ours.commit != theirs.commit));
        self.add_changes(&other.undeployed);
        other.upstream_deploy.iter().for_each(|upstream| self.add_upstream_deploy(upstream));
        self.departure = None;
        self.unresolved = self.unresolved.or(other.unresolved);
        self.unresolved_at = self.unresolved_at.max(other.unresolved_at);
        self.is_on_hold |= other.is_on_hold;
        self.soaking_since = self.soaking_since.max(other.soaking_since);
        self.deployed_at = self.deployed_at.max(other.deployed_at);
        self.recheck |= other.recheck;
        self.doubt |= other.doubt;
        self.failed_apply |= other.failed_apply;
        self.state_resolved_at = self.state_resolved_at.max(other.state_resolved_at);
        self.consents.extend(other.consents);
        self.steps_pending.extend(other.steps_pending);
        other.unsaved.retain(|unsaved| !self.unsaved.contains(unsaved));
        self.unsaved.extend(other.unsaved);
        // When an apply ends, its revision tells whether anything has happened meanwhile. With 0, an apply from the old
        // id passes that check only while the new id's revision is still 0.
        other.applies.iter_mut().for_each(|apply| apply.revision = 0);
        self.applies.extend(other.applies);
        self.deploys = if self.revision == 0 { other.deploys } else { Vec::new() };
    }
}
