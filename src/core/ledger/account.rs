//! One stack's account: what it still owes, its last deploys, and whether its state is in doubt.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    event::{Applied, MovedBy, Point, Position, Seen, StackEvent},
    owed::{self, Owed, Proposal},
};
use crate::core::{
    diff::code::Digest,
    ids::{CommitId, JobId},
    limits,
    review::Gap,
    state::State,
};

/// A job's token dies after a day, so no run lasts longer.
const LONGEST_RUN: SignedDuration = SignedDuration::from_hours(24);
/// A tool takes the state's lock well within this time after its apply was announced.
const UNTIL_LOCKED: SignedDuration = SignedDuration::from_mins(10);
/// Of the changes that only caused a preview of everything, and of a dependency's pull requests, so many are kept.
const MOST_DISTANT: usize = 16;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Account {
    /// It grows whenever the stack's state, or what the stack reads, may have changed.
    pub revision: u64,
    /// Oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    owed: Vec<Owed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_by: Option<MovedBy>,
    /// How the last run left it, if that was not settled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left: Option<State>,
    /// Two runs had a hand in it at once, so neither can vouch for it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub recheck: bool,
    /// An apply failed, so the state may hold what the cloud refused.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    doubt: bool,
    /// The applies that have begun and not reported. Each may still run, or may have crashed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    applies: Vec<Apply>,
    /// The jobs whose deploys may lack the steps that follow them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    steps_owed: Vec<JobId>,
    /// The last deploys, oldest first, with nothing else between them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    deploys: Vec<Deploy>,
    /// The newest change that is no longer owed.
    #[serde(skip_serializing_if = "Option::is_none")]
    settled: Option<Point>,
    /// The newest position at which an apply has begun.
    #[serde(skip_serializing_if = "Option::is_none")]
    applied_at: Option<Position>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Apply {
    job: JobId,
    position: Position,
    /// The account's revision just after it began.
    revision: u64,
    at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Deploy {
    job: JobId,
    /// The sum over its changes, if it had any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sum: Option<Digest>,
}

/// What runs ask of an account.
impl Account {
    /// The changes up to the position. A review that an unreported apply has taken counts as spent.
    pub fn owed_at(&self, position: Position) -> Vec<Owed> {
        let mut owed: Vec<Owed> = self.owed.iter().filter(|change| change.position <= position).cloned().collect();
        self.applies.iter().for_each(|apply| spend(&mut owed, apply));
        owed
    }

    pub fn is_open_at(&self, position: Position) -> bool {
        self.blocks_at(position) || self.recheck || self.is_in_doubt()
    }

    pub fn owes_steps(&self) -> bool {
        !self.steps_owed.is_empty()
    }

    /// The jobs whose applies have not reported.
    pub fn applying_jobs(&self) -> Vec<JobId> {
        self.applies.iter().map(|apply| apply.job.clone()).collect()
    }

    /// Whether it is known to be behind the code.
    pub fn blocks_at(&self, position: Position) -> bool {
        let owes = self.owed.first().is_some_and(|change| change.position <= position);
        owes || self.moved_by.is_some() || self.left.is_some() || self.owes_steps()
    }

    pub fn is_in_doubt(&self) -> bool {
        self.doubt || !self.applies.is_empty()
    }

    pub fn is_applied_by(&self, job: &JobId) -> bool {
        self.applies.iter().any(|apply| apply.job == *job)
    }

    /// The position of the newest apply that has not reported.
    pub fn unreported_apply(&self) -> Option<Position> {
        self.applies.iter().map(|apply| apply.position).max()
    }

    /// The sums of the last deploys, newest first. After an apply that has not reported, none is known to be the last.
    pub fn last_deploys(&self) -> Vec<Digest> {
        let known = self.deploys.iter().rev().filter(|_| self.applies.is_empty());
        known.map(|deploy| deploy.sum.unwrap_or_default()).collect()
    }

    pub fn last_deployed_by(&self) -> Option<&JobId> {
        self.deploys.last().map(|deploy| &deploy.job)
    }

    /// The pull requests behind the changes up to the position, and behind what a dependency has deployed.
    pub fn proposals_at(&self, position: Position) -> Vec<Proposal> {
        let mut all = owed::responsible(&self.owed_at(position));
        all.extend(self.moved_by.iter().flat_map(|moved| moved.pulls.iter().cloned()));
        all
    }

    pub(super) fn settled_position(&self) -> Option<Position> {
        self.settled.as_ref().map(|point| point.position)
    }

    /// A change after the position that has been settled, has been applied, or whose push has started a run.
    pub(super) fn later_change(&self, position: Position, pushed: Option<Position>) -> Option<&CommitId> {
        let reached = pushed.max(self.applied_at);
        let owed = self.owed.iter().find(|change| change.position > position && Some(change.position) <= reached);
        let settled = self.settled.as_ref().filter(|point| point.position > position);
        settled.map(|point| &point.commit).or(owed.map(|change| &change.commit))
    }
}

/// How events change an account.
impl Account {
    pub(super) fn apply(&mut self, event: &StackEvent, at: Timestamp) {
        let is_current = |seen: &Seen| seen.revision == self.revision;
        match event {
            StackEvent::Began { job, seen } if is_current(seen) => self.begin(job, seen.position, at),
            StackEvent::Ended { job, result } => self.end(job, *result),
            StackEvent::InSync { seen } if is_current(seen) && !self.doubt => self.find_in_sync(seen.position, at),
            StackEvent::Cleared { seen } if is_current(seen) => {
                self.retire(|apply| at.duration_since(apply.at) > LONGEST_RUN);
                self.doubt = false;
            }
            StackEvent::Left { seen, state } if is_current(seen) => self.left = Some(*state),
            StackEvent::Left { .. } => self.recheck = true,
            StackEvent::StepsOwed { job } => self.steps_owed.push(job.clone()),
            StackEvent::StepsNotNeeded { job } => {
                let own = self.steps_owed.iter().position(|other| other == job);
                own.into_iter().for_each(|at| drop(self.steps_owed.remove(at)));
            }
            StackEvent::StepsDone => self.steps_owed.clear(),
            StackEvent::DependencyDeployed(moved_by) => self.move_by(moved_by),
            StackEvent::Removed { position } => {
                self.settle(*position);
                let (owed, settled) = (std::mem::take(&mut self.owed), self.settled.take());
                *self = Self { revision: self.revision + 1, owed, settled, ..Self::default() };
            }
            StackEvent::Touched { command } => {
                if *command {
                    self.distrust();
                }
                self.disturb();
                self.doubt = true;
            }
            // Something has happened to the stack since the run previewed it.
            StackEvent::Began { .. } | StackEvent::InSync { .. } | StackEvent::Cleared { .. } => {}
        }
    }

    pub(super) fn owe(&mut self, changes: &[Owed]) {
        self.owed.extend_from_slice(changes);
        self.owed.sort_by_key(|change| change.position);
        let mut surplus = self.owed.iter().filter(|change| !change.is_close()).count().saturating_sub(MOST_DISTANT);
        self.owed.retain(|change| {
            let drops = surplus > 0 && !change.is_close();
            surplus -= usize::from(drops);
            !drops
        });
    }

    /// Puts what a push is now known to have brought in the place of what was first read of it.
    /// `after` is the position before the push. A change that reaches back past that stays as it is.
    pub(super) fn reread(&mut self, after: Position, changes: &[Owed]) {
        let Some(last) = changes.last().map(|change| change.position) else { return };
        let is_in_push = |old: &Owed| old.first_position.unwrap_or(old.position) > after && old.position <= last;
        let is_read_again = |old: &Owed| match old.number() {
            // The push may have been read before the forced one, and its review must not come back.
            Some(_) if old.review == Err(Gap::ForcedPush) => false,
            Some(number) => changes.iter().any(|change| change.number() == Some(number)),
            None => old.review == Err(Gap::NoPullRequest),
        };
        let in_push: Vec<&Owed> = self.owed.iter().filter(|old| is_in_push(old)).collect();
        let is_untouched = self.applied_at.max(self.settled_position()).is_none_or(|position| position <= after);
        if is_untouched && !in_push.is_empty() && in_push.iter().all(|old| old.spent_by.is_none() && is_read_again(old))
        {
            self.owed.retain(|old| !is_in_push(old));
            self.owe(changes);
        }
    }

    /// After a forced push, nothing says that a reviewed commit is still on the branch.
    pub(super) fn lose_reviews(&mut self) {
        self.owed.iter_mut().for_each(|change| change.review = Err(Gap::ForcedPush));
    }

    /// Any of its reviews may have been used.
    pub(super) fn distrust(&mut self) {
        self.owed.iter_mut().for_each(|change| change.spent_by = Some(JobId::unknown()));
    }

    /// The job's earlier attempt is over, so an apply of it will never report.
    pub(super) fn give_up_on(&mut self, job: &JobId) {
        if self.retire(|apply| apply.job == *job) {
            self.revision += 1;
            self.doubt = true;
        }
    }

    fn begin(&mut self, job: &JobId, position: Position, at: Timestamp) {
        self.revision += 1;
        self.applied_at = self.applied_at.max(Some(position));
        self.applies.push(Apply { job: job.clone(), position, revision: self.revision, at });
    }

    fn end(&mut self, job: &JobId, result: Applied) {
        let apply = self.applies.iter().position(|apply| apply.job == *job).map(|index| self.applies.remove(index));
        match (result, apply) {
            (Applied::KeptBack, _) => {}
            (Applied::Failed, apply) => {
                apply.iter().for_each(|apply| spend(&mut self.owed, apply));
                self.disturb();
                self.doubt = true;
            }
            (Applied::Deployed { sum, refreshed }, Some(apply)) => self.deploy(apply, sum, refreshed),
            // It reports after it was given up on.
            (Applied::Deployed { .. }, None) => self.disturb(),
        }
    }

    fn deploy(&mut self, apply: Apply, sum: Option<Digest>, refreshed: bool) {
        self.settle(apply.position);
        self.left = None;
        if apply.revision != self.revision {
            return self.disturb();
        }
        // This apply had the lock, so one that began long before it no longer runs.
        self.doubt |= self.retire(|other| apply.at.duration_since(other.at) > UNTIL_LOCKED);
        self.doubt &= !refreshed;
        (self.moved_by, self.recheck) = (None, false);
        self.revision += 1;
        self.deploys.push(Deploy { job: apply.job, sum });
        self.deploys.drain(..self.deploys.len().saturating_sub(limits::COMBINED_DEPLOYS));
    }

    fn find_in_sync(&mut self, position: Position, at: Timestamp) {
        self.settle(position);
        (self.moved_by, self.left, self.recheck) = (None, None, false);
        if !self.applies.is_empty() {
            // An apply of the very code that is in sync has nothing left to do. Any other may still change the stack.
            let settled = self.settled_position();
            self.retire(|apply| Some(apply.position) >= settled && at.duration_since(apply.at) > UNTIL_LOCKED);
            self.revision += 1;
        }
    }

    fn move_by(&mut self, new: &MovedBy) {
        let earlier = self.moved_by.take();
        let position = earlier.as_ref().map_or(new.position, |earlier| earlier.position.max(new.position));
        let mut pulls = earlier.map(|earlier| earlier.pulls).unwrap_or_default();
        pulls.retain(|pull| new.pulls.iter().all(|other| other.number != pull.number));
        pulls.extend(new.pulls.iter().cloned());
        pulls.drain(..pulls.len().saturating_sub(MOST_DISTANT));
        self.moved_by = Some(MovedBy { dependency: new.dependency.clone(), position, pulls });
        self.revision += 1;
    }

    /// Takes the changes up to the position off the account.
    fn settle(&mut self, position: Position) {
        let count = self.owed.partition_point(|change| change.position <= position);
        if let Some(Owed { position, commit, .. }) = self.owed.drain(..count).next_back() {
            self.settled = Some(Point { position, commit });
        }
    }

    /// The state has changed in a way that the account cannot follow.
    fn disturb(&mut self) {
        self.revision += 1;
        self.recheck = true;
        self.deploys.clear();
    }

    /// Stops waiting for the applies that pass the test, and says whether there was one.
    fn retire(&mut self, is_over: impl Fn(&Apply) -> bool) -> bool {
        let over: Vec<Apply> = self.applies.extract_if(.., |apply| is_over(apply)).collect();
        for apply in &over {
            spend(&mut self.owed, apply);
            self.deploys.clear();
        }
        !over.is_empty()
    }
}

/// An apply spends every review that was owed at its position, whichever it went by.
fn spend(owed: &mut [Owed], apply: &Apply) {
    for change in owed.iter_mut().filter(|change| change.position <= apply.position) {
        let was_spent_by_another = change.spent_by.as_ref().is_some_and(|job| *job != apply.job);
        change.spent_by = Some(if was_spent_by_another { JobId::unknown() } else { apply.job.clone() });
    }
}
