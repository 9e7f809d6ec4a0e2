//! One stack's history: its undeployed changes, its last deploys, and whether its state is in doubt.

mod moves;
mod outputs;

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use outputs::OutputsOrigin;
use serde::{Deserialize, Serialize};

use super::{
    applied_work::AppliedWork,
    authorship::{Authorship, Consent},
    change::{self, UndeployedChange},
    position::{BranchPoint, Position},
    replacement::Replacement,
    stack_event::{ApplyEnding, Departure, PreviewedAt, StackEvent, UpstreamDeploy},
};
use crate::core::diff::{DiffHash, Digest, hash};
use crate::core::ids::{CommitId, JobId, PullNumber, StackId};
use crate::core::later_fields::LaterFields;
use crate::core::limits;
use crate::core::review::NoReviewReason;
use crate::core::stack::{Guards, Settings};
use crate::core::state::State;
use crate::core::unsaved::UnsavedState;

/// A job's token expires after a day, so no run lasts longer.
const LONGEST_RUN: SignedDuration = SignedDuration::from_hours(24);
/// A tool takes the state's lock well within this time after its apply was announced.
const UNTIL_LOCKED: SignedDuration = SignedDuration::from_mins(10);
/// We keep this many changes that do not affect the stack, and as many consents and replacements.
const MOST_KEPT: usize = 16;

#[serde_with::apply(
    Option => #[serde(skip_serializing_if = "Option::is_none")],
    Vec => #[serde(skip_serializing_if = "Vec::is_empty")],
    bool => #[serde(skip_serializing_if = "std::ops::Not::not")],
)]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StackHistory {
    /// It grows whenever the stack's state, or an output that the stack reads, may have changed.
    pub revision: u64,
    /// How often it turned out that somebody may have deployed the stack outside our runs. The revision lacks those.
    #[serde(skip_serializing_if = "is_zero")]
    outside_deploys: u64,
    /// Oldest first.
    #[serde(rename = "owed")]
    undeployed: Vec<UndeployedChange>,
    /// A dependency has deployed since the stack was last up to date.
    #[serde(rename = "movedBy")]
    pub upstream_deploy: Option<UpstreamDeploy>,
    /// The state in which the last run left the stack, unless it is up to date.
    #[serde(rename = "left")]
    pub unresolved: Option<State>,
    /// The newest position of a run that left it so. The run of an earlier commit cannot tell that it is up to date.
    #[serde(rename = "leftAt")]
    unresolved_at: Option<Position>,
    /// A freeze, a window or a promotion was all that stopped it, so it may deploy once that has passed.
    #[serde(rename = "onHold")]
    pub is_on_hold: bool,
    /// When it last deployed while others were promoted from it.
    soaking_since: Option<Timestamp>,
    /// When its last deploy began, if nothing was promoted from it at the time.
    deployed_at: Option<Timestamp>,
    /// The deploy commands that wait for the consent of one more person.
    pub consents: Vec<Consent>,
    /// The forced replaces that we have offered since the stack's last apply, oldest first.
    replacements: Vec<Replacement>,
    /// Two runs worked on the stack at once, so only a new preview can tell where it stands.
    pub recheck: bool,
    /// An apply failed, so the state may hold a value that the cloud refused.
    doubt: bool,
    /// An apply has failed since the stack was last up to date.
    pub failed_apply: bool,
    /// The states that applies could not save, oldest first. Only applies that overlapped can leave more than one.
    unsaved: Vec<UnsavedState>,
    /// When a person restored or discarded an unsaved state, if the stack has not been up to date since.
    /// A review from before that time counts as used up, even if its pull request merges later.
    pub state_resolved_at: Option<Timestamp>,
    /// The applies that have begun and not reported. Each may still be running, or may have crashed.
    applies: Vec<Apply>,
    /// The jobs whose `afterDeploy` steps may not have run.
    #[serde(rename = "stepsOwed")]
    steps_pending: Vec<JobId>,
    /// The last deploys, oldest first. Nothing else has changed the state between them.
    deploys: Vec<Deploy>,
    outputs_origin: Option<OutputsOrigin>,
    #[serde(skip_serializing_if = "AppliedWork::is_empty")]
    applied_work: AppliedWork,
    /// The newest change that has deployed, or that turned out to change nothing.
    settled: Option<BranchPoint>,
    /// The newest position at which an apply has begun.
    applied_at: Option<Position>,
    /// The stack has left this scope, and no run has worked on it here since.
    pub departure: Option<Departure>,
    /// Where it last left. Even if it has come back, the job of an earlier commit must leave it alone.
    pub gone_at: Option<BranchPoint>,
    #[serde(flatten)]
    pub later: LaterFields,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Apply {
    job: JobId,
    position: Position,
    /// The history's revision just after the apply began.
    revision: u64,
    at: Timestamp,
    /// If it began in another scope, that scope's name and the stack's id there. It reports to that scope's log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    elsewhere: Option<(String, StackId)>,
    /// Whether a later run has deployed the stack or found it in sync.
    #[serde(rename = "checked", default, skip_serializing_if = "std::ops::Not::not")]
    is_checked: bool,
    #[serde(flatten)]
    later: LaterFields,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Deploy {
    job: JobId,
    /// The sum over its changes, if it had any.
    sum: Option<Digest>,
    #[serde(flatten)]
    later: LaterFields,
}

/// What runs ask of a history.
impl StackHistory {
    pub fn empty() -> &'static Self {
        static EMPTY: LazyLock<StackHistory> = LazyLock::new(StackHistory::default);
        &EMPTY
    }

    /// The undeployed changes up to the position. An apply that has not reported counts as having used their reviews.
    pub fn undeployed_at(&self, position: Position) -> Vec<UndeployedChange> {
        let mut changes: Vec<_> = self.undeployed.iter().filter(|it| it.position <= position).cloned().collect();
        self.applies.iter().for_each(|apply| use_up_reviews(&mut changes, apply));
        changes
    }

    /// The merged pull requests whose changes to the stack have not deployed yet.
    pub fn undeployed_pulls(&self) -> Vec<PullNumber> {
        self.undeployed.iter().filter(|change| change.affects_stack()).filter_map(UndeployedChange::number).collect()
    }

    /// Whether the stack is known to be behind the code at this position.
    pub fn is_behind_at(&self, position: Position) -> bool {
        let has_changes = self.undeployed.first().is_some_and(|change| change.position <= position);
        has_changes
            || self.upstream_deploy.is_some()
            || self.unresolved.is_some()
            || self.has_unfinished_steps()
            || !self.unsaved.is_empty()
    }

    /// Whether a run that had the change at this position has left the stack undeployed.
    pub fn was_left_with(&self, position: Position) -> bool {
        self.unresolved.is_some() && self.unresolved_at >= Some(position)
    }

    /// Whether the stack is behind the code at this position, or might be.
    pub fn needs_preview_at(&self, position: Position) -> bool {
        self.is_behind_at(position) || self.recheck || self.is_in_doubt()
    }

    /// Whether the stack needs more than a preview for changes that probably do not affect it.
    pub fn awaits_anything(&self) -> bool {
        let may_affect = |it: &UndeployedChange| it.affects_stack() || it.review == Err(NoReviewReason::ForcedPush);
        self.undeployed.iter().any(may_affect) || self.needs_preview_at(Position::MIN)
    }

    /// Whether the stacks that depend on this one must wait for it. They do not wait for one that is excluded.
    pub fn blocks_at(&self, position: Position) -> bool {
        self.is_behind_at(position) && self.unresolved != Some(State::Skipped)
    }

    /// A field of a later release may say that the stack needs something, so a history with one is never idle.
    pub(super) fn is_idle(&self) -> bool {
        !self.needs_preview_at(Position::MAX) && self.later.is_empty()
    }

    pub fn has_unfinished_steps(&self) -> bool {
        !self.steps_pending.is_empty()
    }

    /// The jobs whose steps this job's steps make up for: itself, and those that began to deploy before it.
    pub fn steps_covered_by(&self, job: &JobId) -> &[JobId] {
        &self.steps_pending[..self.steps_pending.iter().rposition(|other| other == job).map_or(0, |index| index + 1)]
    }

    /// While there is one, nothing may apply the stack.
    pub fn unsaved_state(&self) -> Option<&UnsavedState> {
        self.unsaved.first()
    }

    pub fn is_in_doubt(&self) -> bool {
        self.doubt || !self.applies.is_empty()
    }

    /// Whether an apply has failed or not reported, and no run has deployed the stack or found it in sync since.
    /// [`Self::is_in_doubt`] stays true for a while longer, in case an unreported apply is only slow.
    pub fn has_unchecked_doubt(&self) -> bool {
        self.doubt || self.applies.iter().any(|apply| !apply.is_checked)
    }

    /// The forced replaces that a command with this hash stands for. An apply that has not reported may have made them.
    pub fn replacements_with(&self, typed: Option<DiffHash>) -> Vec<&Replacement> {
        let has_hash = |it: &&Replacement| [Some(it.hash), Some(it.hash.without_values())].contains(&typed);
        self.replacements.iter().filter(|_| self.applies.is_empty()).filter(has_hash).collect()
    }

    /// The jobs whose applies have not reported.
    pub fn applying_jobs(&self) -> Vec<JobId> {
        self.applies.iter().map(|apply| apply.job.clone()).collect()
    }

    /// The position of the newest apply that has not reported.
    pub fn unreported_apply(&self) -> Option<Position> {
        self.applies.iter().map(|apply| apply.position).max()
    }

    /// The sums of the last deploys, newest first. While an apply has not reported, none is known to be the last.
    pub fn last_deploys(&self) -> Vec<Digest> {
        let known = self.deploys.iter().rev().filter(|_| self.applies.is_empty());
        known.map(|deploy| deploy.sum.unwrap_or_default()).collect()
    }

    /// When the soak of the stacks that are promoted from this one began.
    pub fn soak_start(&self) -> Option<Timestamp> {
        self.soaking_since.max(self.deployed_at)
    }

    pub fn last_deployed_by(&self) -> Option<&JobId> {
        self.deploys.last().map(|deploy| &deploy.job)
    }

    /// The changes that a deploy at this position would apply, those of its dependencies included.
    pub fn authorship_at(&self, position: Position) -> Authorship {
        let mut all = self.upstream_deploy.as_ref().map(|upstream| upstream.authorship.clone()).unwrap_or_default();
        let own = Authorship::of(&self.undeployed_at(position));
        all.pulls.retain(|pull| own.pulls.iter().all(|other| other.number != pull.number));
        all.pulls.extend(own.pulls);
        all.pushes.extend(own.pushes);
        all
    }

    /// If the stack is in sync now, whether that may be because somebody has deployed it, as from a terminal.
    pub fn expects_changes_at(&self, position: Position) -> bool {
        self.undeployed.iter().any(|change| change.position <= position && change.expects_changes())
            || self.unresolved.is_some()
            // The job of an earlier commit has deployed it since, and that job may not know all its dependents.
            || self.unresolved_at.is_some()
            || self.upstream_deploy.as_ref().is_some_and(|upstream| upstream.is_from_outside)
    }

    /// Whether the newest change was reviewed with a diff that no apply of ours has begun to deploy.
    pub fn awaits_reviewed_diff_at(&self, position: Position) -> bool {
        let newest = self.undeployed_at(position).into_iter().rfind(UndeployedChange::affects_stack);
        newest.is_some_and(|it| it.review_used_by.is_none() && it.review.is_ok_and(|reviewed| reviewed.had_changes))
    }

    /// It grows whenever the stack's outputs may have changed. Other scopes learn of its deploys from that.
    pub fn outward_revision(&self) -> u64 {
        self.revision + self.outside_deploys
    }

    /// It changes whenever we learn that the stack's state, or an output that the stack reads, may have changed.
    pub fn state_digest(&self) -> Digest {
        let facts = (self.outward_revision(), self.applying_jobs(), self.unsaved.len(), self.state_resolved_at);
        hash::of_text(&format!("{facts:?}"))
    }

    /// The guards of a deploy at this position: the stack's own, and those that an undeployed change has loosened.
    pub fn guards_at(&self, position: Position, settings: &Settings) -> Guards {
        let changes = self.undeployed.iter().rev().filter(|change| change.position <= position);
        changes.filter_map(|change| change.guards.as_ref()).fold(Guards::of(settings), Guards::stricter_of)
    }

    /// Whether it may have deployed since another scope saw this outward revision.
    pub fn may_have_deployed_since(&self, seen: u64) -> bool {
        self.applied_work.has_any_since(seen) || !self.applies.is_empty()
    }

    /// What the dependents in another scope must be told, if that scope last saw this outward revision.
    /// `id` is this stack's, and `position` is in that scope's ledger.
    pub fn deploys_since(&self, seen: u64, id: &StackId, position: Position) -> UpstreamDeploy {
        let mut authorship = self.applied_work.since(seen);
        self.unreported_apply().into_iter().for_each(|position| authorship.add(&self.authorship_at(position)));
        let is_from_outside = self.applied_work.has_outside_deploy_since(seen);
        UpstreamDeploy { is_from_outside, ..UpstreamDeploy::new(id, position, authorship) }
    }

    /// Puts the stored reviews into a second reading of a push that has not found them. A review was valid when we
    /// stored it, so it makes no difference if its comment has been deleted or edited since.
    pub fn keep_stored_reviews(&self, second_reading: &mut [UndeployedChange]) {
        for change in second_reading.iter_mut().filter(|change| change.review.is_err()) {
            let is_same =
                |stored: &&UndeployedChange| stored.position == change.position && stored.number() == change.number();
            if let Some(stored) = self.undeployed.iter().find(is_same).filter(|stored| stored.review.is_ok()) {
                *change = stored.clone();
            }
        }
    }

    /// This history turns away the jobs of the commits before this position.
    pub fn last_position(&self) -> Option<Position> {
        self.settled_position().max(self.gone_at.as_ref().map(|point| point.position))
    }

    pub fn settled(&self) -> Option<&BranchPoint> {
        self.settled.as_ref()
    }

    fn settled_position(&self) -> Option<Position> {
        self.settled.as_ref().map(|point| point.position)
    }

    /// A change after the position that is settled, has been applied, took the stack away, or has started a run.
    pub(super) fn later_change(&self, position: Position, newest_started: Option<Position>) -> Option<&CommitId> {
        let reached = newest_started.max(self.applied_at);
        let taken = self.undeployed.iter().find(|it| it.position > position && Some(it.position) <= reached);
        let settled = self.gone_at.iter().chain(&self.settled).find(|point| point.position > position);
        settled.map(|point| &point.commit).or(taken.map(|change| &change.commit))
    }
}

/// How events change a history.
impl StackHistory {
    pub(super) fn apply(&mut self, event: &StackEvent, at: Timestamp) {
        // Only a job that has the stack can preview it, and the jobs from before its departure are turned away.
        if event.position().is_some() && !matches!(event, StackEvent::Removed { .. }) {
            self.departure = None;
        }
        let is_current = |seen: &PreviewedAt| seen.revision == self.revision;
        match event {
            StackEvent::ApplyBegan { job, seen, .. } if is_current(seen) && self.unsaved.is_empty() => {
                self.begin_apply(job, seen.position, at)
            }
            StackEvent::ApplyEnded { job, result } => self.end_apply(job, *result),
            StackEvent::InSync { seen, reviewed_sum } if is_current(seen) && !self.doubt => {
                self.note_in_sync(seen.position, *reviewed_sum, at)
            }
            StackEvent::DoubtCleared { seen } if is_current(seen) => {
                self.stop_waiting_for(|apply| at.duration_since(apply.at) > LONGEST_RUN);
                self.doubt = false;
            }
            StackEvent::Unresolved { seen, state, consent, is_on_hold } if is_current(seen) => {
                (self.unresolved, self.is_on_hold) = (Some(*state), *is_on_hold);
                self.unresolved_at = self.unresolved_at.max(Some(seen.position));
                self.consents.extend(consent.clone().filter(|consent| !self.consents.contains(consent)));
                self.consents.drain(..self.consents.len().saturating_sub(MOST_KEPT));
            }
            StackEvent::Unresolved { .. } => self.recheck = true,
            StackEvent::SoakBegan { at } => {
                (self.soaking_since, self.deployed_at) = (self.soaking_since.max(Some(*at)), None)
            }
            StackEvent::ReplaceOffered(replacement) => {
                self.replacements.push(replacement.clone());
                self.replacements.drain(..self.replacements.len().saturating_sub(MOST_KEPT));
            }
            StackEvent::StepsPending { job } => self.steps_pending.push(job.clone()),
            StackEvent::StepsNotNeeded { job } => {
                if let Some(index) = self.steps_pending.iter().position(|other| other == job) {
                    self.steps_pending.remove(index);
                }
            }
            StackEvent::StepsDone => self.steps_pending.clear(),
            StackEvent::StateNotSaved(unsaved) => self.unsaved.push(unsaved.clone()),
            StackEvent::StateSaved { job } => self.unsaved.retain(|unsaved| unsaved.job != *job),
            StackEvent::StateResolved { job } => self.resolve_unsaved_state(job, at),
            StackEvent::DependencyDeployed(upstream) => {
                self.add_upstream_deploy(upstream);
                self.revision += 1;
            }
            StackEvent::Removed { position, departure: Some(departure) } => self.depart(*position, departure),
            StackEvent::Removed { position, departure: None } => {
                self.mark_deployed_through(*position);
                let Self { undeployed, unsaved, .. } = self.move_out();
                (self.undeployed, self.unsaved) = (undeployed, unsaved);
                self.revision += 1;
            }
            StackEvent::UntrackedApply { command } => {
                if *command {
                    self.use_up_all_reviews();
                }
                self.lose_track();
                self.doubt = true;
            }
            // Something has happened to the stack since the run previewed it, so the event is out of date.
            StackEvent::ApplyBegan { .. } | StackEvent::InSync { .. } | StackEvent::DoubtCleared { .. } => {}
        }
    }

    /// Changes land only for an id that is in use, so it no longer stands for the stack that it was renamed to.
    pub(super) fn land(&mut self, changes: &[UndeployedChange]) {
        self.departure.take_if(|departure| departure.renamed_to.is_some());
        self.add_changes(changes);
    }

    fn add_changes(&mut self, changes: &[UndeployedChange]) {
        self.undeployed.extend_from_slice(changes);
        self.undeployed.sort_by_key(|change| change.position);
        let indirect = self.undeployed.iter().filter(|change| !change.affects_stack()).count();
        let oldest = self.undeployed.extract_if(.., |change| !change.affects_stack());
        oldest.take(indirect.saturating_sub(MOST_KEPT)).for_each(drop);
    }

    /// Keeps the history of a stack small, however long the stack stays undeployed.
    pub(super) fn forget_old_changes(&mut self) {
        change::forget_old(&mut self.undeployed);
        // Any one of these keeps the steps pending, so the oldest add nothing.
        self.steps_pending.drain(..self.steps_pending.len().saturating_sub(limits::REMEMBERED_CHANGES));
    }

    pub(super) fn forget_applied_work(&mut self) {
        self.applied_work = AppliedWork::default();
    }

    /// Replaces a push's changes with a second reading of them, unless an apply has already used the first reading.
    /// `after` is the position before the push. A change that reaches back past that position stays as it is.
    pub(super) fn reread(&mut self, after: Position, changes: &[UndeployedChange]) {
        let Some(last) = changes.last().map(|change| change.position) else { return };
        let is_in_push =
            |old: &UndeployedChange| old.first_position.unwrap_or(old.position) > after && old.position <= last;
        let may_be_replaced = |old: &&UndeployedChange| match old.number() {
            _ if old.review_used_by.is_some() => false,
            // The push may have been read before a forced push, which has voided its review for good.
            Some(_) if old.review == Err(NoReviewReason::ForcedPush) => false,
            Some(number) => changes.iter().any(|change| change.number() == Some(number)),
            None => old.review == Err(NoReviewReason::NoPullRequest),
        };
        let in_push: Vec<&UndeployedChange> = self.undeployed.iter().filter(|old| is_in_push(old)).collect();
        let is_untouched = self.applied_at.max(self.settled_position()).is_none_or(|position| position <= after);
        if is_untouched && !in_push.is_empty() && in_push.iter().all(may_be_replaced) {
            self.undeployed.retain(|old| !is_in_push(old));
            self.add_changes(changes);
        }
    }

    /// After a forced push, we cannot tell whether a reviewed commit is still on the branch.
    pub fn void_reviews_after_forced_push(&mut self) {
        self.undeployed.iter_mut().for_each(|change| change.review = Err(NoReviewReason::ForcedPush));
    }

    pub(super) fn use_up_all_reviews(&mut self) {
        self.undeployed.iter_mut().for_each(|change| change.review_used_by = Some(JobId::unknown()));
    }

    /// The job has begun a new attempt, so an apply of its earlier attempt will never report.
    pub(super) fn give_up_on(&mut self, job: &JobId) {
        if self.stop_waiting_for(|apply| apply.job == *job) {
            self.revision += 1;
            self.doubt = true;
        }
    }

    /// Every review so far was made against a state that lacked that apply, so none counts, even in a re-run.
    fn resolve_unsaved_state(&mut self, job: &JobId, at: Timestamp) {
        self.unsaved.retain(|unsaved| unsaved.job != *job);
        self.state_resolved_at = Some(at);
        self.give_up_on(job);
        self.use_up_all_reviews();
        self.lose_track();
        self.doubt = true;
    }

    fn begin_apply(&mut self, job: &JobId, position: Position, at: Timestamp) {
        self.revision += 1;
        self.applied_at = self.applied_at.max(Some(position));
        self.applies.push(Apply {
            job: job.clone(),
            position,
            revision: self.revision,
            at,
            elsewhere: None,
            is_checked: false,
            later: LaterFields::new(),
        });
    }

    fn end_apply(&mut self, job: &JobId, ending: ApplyEnding) {
        let apply = self.applies.iter().position(|apply| apply.job == *job).map(|index| self.applies.remove(index));
        if let Some(apply) = apply.as_ref().filter(|_| ending != ApplyEnding::NothingChanged) {
            self.note_applied_work(apply.position);
            self.deployed_at = self.deployed_at.max(Some(apply.at));
        }
        match (ending, apply) {
            (ApplyEnding::NothingChanged, _) => {}
            (ApplyEnding::Failed, apply) => {
                apply.iter().for_each(|apply| use_up_reviews(&mut self.undeployed, apply));
                self.lose_track();
                (self.doubt, self.failed_apply) = (true, true);
            }
            (ApplyEnding::Deployed { sum, refreshed, reviewed_sum }, Some(apply)) => {
                // A deploy without a sum changes nothing, as when it only runs the steps again.
                if sum.is_some() {
                    self.note_origin_of_outputs(reviewed_sum, apply.position);
                }
                self.note_deploy(apply, sum, refreshed);
            }
            // The apply reports after we stopped waiting for it.
            (ApplyEnding::Deployed { .. }, None) => self.lose_track(),
        }
    }

    /// Call this just before the revision grows. The apply also uses up every forced replace that was on offer.
    fn note_applied_work(&mut self, position: Position) {
        self.replacements.clear();
        self.applied_work.add(self.outward_revision() + 1, self.authorship_at(position), false);
    }

    fn note_deploy(&mut self, apply: Apply, sum: Option<Digest>, refreshed: bool) {
        self.mark_deployed_through(apply.position);
        if apply.revision != self.revision {
            return self.lose_track();
        }
        // This apply held the state's lock, so an apply that began long before it cannot be running any more.
        self.doubt |= self.stop_waiting_for(|other| apply.at.duration_since(other.at) > UNTIL_LOCKED);
        self.doubt &= !refreshed;
        self.note_up_to_date(apply.position);
        self.revision += 1;
        self.outputs_origin.iter_mut().for_each(|origin| origin.last_deployed_by = Some(apply.job.clone()));
        self.deploys.push(Deploy { job: apply.job, sum, later: LaterFields::new() });
        self.deploys.drain(..self.deploys.len().saturating_sub(limits::COMBINED_DEPLOYS));
    }

    fn note_in_sync(&mut self, position: Position, reviewed_sum: Option<Digest>, at: Timestamp) {
        if self.expects_changes_at(position) {
            // If only its steps are left to run, the stack is in sync because of our own last apply.
            let has_changes = self.undeployed.iter().any(|it| it.position <= position && it.expects_changes());
            if has_changes || !self.has_unfinished_steps() {
                self.note_origin_of_outputs(reviewed_sum, position);
            }
            self.outside_deploys += 1;
            self.applied_work.add(self.outward_revision(), self.authorship_at(position), true);
        }
        self.mark_deployed_through(position);
        self.note_up_to_date(position);
        if !self.applies.is_empty() {
            // An apply of the same code has nothing left to do. An apply of older code may still change the stack.
            let settled = self.settled_position();
            self.stop_waiting_for(|it| Some(it.position) >= settled && at.duration_since(it.at) > UNTIL_LOCKED);
            self.revision += 1;
        }
    }

    /// A later commit can give a stack something to deploy without changing its files, as a first dependent does.
    /// So if the run of such a commit has left the stack undeployed, it needs another preview.
    fn note_up_to_date(&mut self, position: Position) {
        self.applies.iter_mut().for_each(|apply| apply.is_checked = true);
        self.recheck = self.unresolved_at > Some(position);
        if !self.recheck {
            (self.upstream_deploy, self.unresolved_at) = (None, None);
        }
    }

    fn add_upstream_deploy(&mut self, new: &UpstreamDeploy) {
        let upstream = self.upstream_deploy.get_or_insert_with(|| new.clone());
        upstream.dependency = new.dependency.clone();
        upstream.position = upstream.position.max(new.position);
        upstream.authorship.add(&new.authorship);
        upstream.is_from_outside |= new.is_from_outside;
    }

    /// Removes the changes up to the position, which need no deploy any more, and what had stopped them.
    fn mark_deployed_through(&mut self, position: Position) {
        (self.unresolved, self.failed_apply, self.consents) = (None, false, Vec::new());
        (self.state_resolved_at, self.is_on_hold) = (None, false);
        let count = self.undeployed.partition_point(|change| change.position <= position);
        if let Some(newest) = self.undeployed.drain(..count).next_back() {
            self.settled = Some(BranchPoint::new(newest.position, &newest.commit));
        }
    }

    /// The state has changed in a way that the history cannot follow.
    fn lose_track(&mut self) {
        self.revision += 1;
        self.recheck = true;
        self.deploys.clear();
        self.outputs_origin = None;
    }

    /// Forgets the unreported applies that are over, and says whether there was one.
    fn stop_waiting_for(&mut self, is_over: impl Fn(&Apply) -> bool) -> bool {
        let over: Vec<Apply> = self.applies.extract_if(.., |apply| is_over(apply)).collect();
        for apply in &over {
            self.note_applied_work(apply.position);
            use_up_reviews(&mut self.undeployed, apply);
            self.deploys.clear();
            self.outputs_origin = None;
        }
        !over.is_empty()
    }
}

/// An apply uses up the review of every change up to its position, whichever of them let it deploy.
fn use_up_reviews(changes: &mut [UndeployedChange], apply: &Apply) {
    for change in changes.iter_mut().filter(|change| change.position <= apply.position) {
        let was_used_by_another = change.review_used_by.as_ref().is_some_and(|job| *job != apply.job);
        change.review_used_by = Some(if was_used_by_another { JobId::unknown() } else { apply.job.clone() });
    }
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}
