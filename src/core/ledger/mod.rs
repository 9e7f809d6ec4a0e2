//! The ledger: what we remember of each stack of one scope on one deploy branch.
//!
//! Runs append events to a log on GitHub. Every run replays the same events in the same order, and so gets the same
//! ledger. There is no lock. Instead an event says what its run had seen, and the replay ignores the event if another
//! run has changed that since. All of this is stored data: see `docs/formats.md`.

mod applied_work;
mod audit;
mod authorship;
pub mod change;
mod commits;
mod event;
mod freezes;
pub mod log;
mod position;
mod replacement;
mod stack_event;
mod stack_history;

use std::{cmp::Reverse, collections::BTreeMap};

pub use audit::{Audit, Override};
pub use authorship::{Authorship, Consent};
pub use change::{ChangesByStack, MergedPull, UndeployedChange};
pub use commits::{Ancestry, Commit, CommitHistory, Divergence};
pub use event::{Event, Landing};
pub use freezes::{Freeze, Freezes, Thaw};
use jiff::Timestamp;
pub use log::{EventBatch, LogRecord, RecordBody, RunPhase, Snapshot};
pub use position::{BranchPoint, Position};
pub use replacement::Replacement;
use serde::{Deserialize, Serialize};
pub use stack_event::{ApplyEnding, Departure, PreviewedAt, StackEvent, UpstreamDeploy};
pub use stack_history::StackHistory;

use super::{
    globs::Globs,
    ids::{CommitId, JobId, PullNumber, StackId},
    later_fields::LaterFields,
    stack::{Guards, Stack},
    state::State,
};

/// A snapshot keeps the histories of this many stacks that are up to date, because it needs their last deploys.
/// It keeps as many again of the stacks that left before they were up to date, because they may come back.
const MOST_IDLE_HISTORIES: usize = 200;
const MOST_LIFTED_FREEZES: usize = 32;

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ledger {
    /// The newest commit whose changes the ledger has.
    #[serialize_always]
    pub head: Option<BranchPoint>,
    /// Before this position we cannot tell which commit changed what, so the run of an earlier commit does nothing.
    floor: Option<Position>,
    /// The newest commit whose push has started a run.
    #[serde(rename = "pushed")]
    newest_started: Option<Position>,
    /// The newest commit whose push has had a run that got to its end.
    #[serde(rename = "finished")]
    pub newest_finished: Option<Position>,
    /// A log record was damaged, so any stack may have changed without our knowing.
    #[serde(rename = "isUnsure", skip_serializing_if = "std::ops::Not::not")]
    pub has_lost_events: bool,
    /// The globs of the scope at the head. Older releases did not store them here.
    pub covers: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Freezes::is_empty")]
    pub freezes: Freezes,
    /// The comments of the last freezes that have been lifted altogether, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lifted_freezes: Vec<u64>,
    #[serde(rename = "accounts")]
    histories: BTreeMap<StackId, StackHistory>,
    /// For each dependency in another scope, the last revision of its history that this scope has seen.
    #[serde(rename = "heardOf", skip_serializing_if = "BTreeMap::is_empty")]
    foreign_revisions: BTreeMap<StackId, u64>,
    #[serde(flatten)]
    pub later: LaterFields,
}

impl Ledger {
    /// Replays one event, which GitHub stored at this time.
    pub fn apply(&mut self, event: &Event, at: Timestamp) {
        match event {
            Event::Landed(landing) => self.land(landing, at),
            Event::Reread { after, changes } => {
                for (id, changes) in changes {
                    self.histories.entry(id.clone()).and_modify(|history| history.reread(*after, changes));
                }
            }
            Event::Started { job, push } => self.start(job, *push),
            Event::Finished { position } => self.newest_finished = self.newest_finished.max(Some(*position)),
            Event::ForeignRevision { dependency, revision } => {
                self.foreign_revisions.insert(dependency.clone(), *revision);
            }
            Event::Unreadable => {
                self.has_lost_events = true;
                self.histories.values_mut().for_each(StackHistory::use_up_all_reviews);
            }
            Event::Recheck { stacks } => {
                self.has_lost_events = false;
                stacks.iter().for_each(|id| self.histories.entry(id.clone()).or_default().recheck = true);
            }
            Event::Frozen(freeze) => self.freezes.add(freeze),
            Event::Thawed(thaw) => {
                self.freezes.thaw(thaw);
                self.lifted_freezes.extend(thaw.only.is_none().then_some(thaw.comment));
                self.lifted_freezes.drain(..self.lifted_freezes.len().saturating_sub(MOST_LIFTED_FREEZES));
            }
            Event::Stack { id, event } => self.apply_to_stack(id, event, at),
        }
    }

    /// If two runs add commits to the same head, only the first counts. The second sees that, and tries again.
    fn land(&mut self, landing: &Landing, at: Timestamp) {
        if !landing.adds_to(self.head.as_ref()) {
            return;
        }
        if landing.rewritten {
            self.histories.values_mut().for_each(StackHistory::void_reviews_after_forced_push);
        }
        landing.first.iter().for_each(|event| self.apply(event, at));
        for id in landing.adopted.keys() {
            self.histories.entry(id.clone()).and_modify(StackHistory::forget_if_departed);
        }
        for (id, changes) in &landing.changes {
            self.histories.entry(id.clone()).or_default().land(changes);
        }
        for (id, adopted) in &landing.adopted {
            self.histories.entry(id.clone()).or_default().adopt(adopted);
        }
        self.covers = landing.covers.clone().or(self.covers.take());
        self.head = Some(landing.head.clone());
        self.floor = self.floor.max(landing.floor);
        landing.then.iter().for_each(|event| self.apply(event, at));
    }

    fn start(&mut self, job: &JobId, push: Option<Position>) {
        let head = self.head.as_ref().map(|head| head.position);
        self.newest_started = self.newest_started.max(push.min(head));
        self.histories.values_mut().for_each(|history| history.give_up_on(job));
    }

    fn apply_to_stack(&mut self, id: &StackId, event: &StackEvent, at: Timestamp) {
        // A job of an older commit may still be applying the stack, and reports that under the id that it knows.
        let id = &match event.position() {
            Some(position) if self.superseding(id, position).is_some() => return,
            Some(_) => id.clone(),
            None => self.id_today(id).clone(),
        };
        let history = self.histories.entry(id.clone()).or_default();
        history.apply(event, at);
        if let StackEvent::Removed { departure: Some(Departure { renamed_to: Some(new_id), .. }), .. } = event {
            let moved = history.move_out().reviewed_as(id);
            self.histories.entry(new_id.clone()).or_default().absorb(moved);
            self.freezes.follow_rename(id, new_id);
        }
    }

    /// Follows the renames that the ledger has seen.
    pub fn id_today<'a>(&'a self, id: &'a StackId) -> &'a StackId {
        let renamed = |id: &&StackId| self.history(id).departure.as_ref()?.renamed_to.as_ref();
        std::iter::successors(Some(id), renamed).take(self.histories.len() + 1).last().unwrap_or(id)
    }

    /// Whether this ledger had that freeze of another scope too, and has lifted it for the stack.
    pub fn has_thawed(&self, freeze: &Freeze, id: &StackId) -> bool {
        let is_lifted_here =
            self.lifted_freezes.contains(&freeze.comment) && self.freezes.of(id).all(|it| it.comment != freeze.comment);
        is_lifted_here || self.freezes.all().iter().any(|own| own.is_lifted_copy_of(freeze, id))
    }

    /// Whether the stack was one of this scope at the ledger's head.
    pub fn has_in_scope(&self, id: &StackId) -> bool {
        let scope = self.covers.as_ref().and_then(|globs| Globs::new(globs).ok());
        self.history(id).departure.is_none() && scope.is_some_and(|globs| globs.is_empty() || globs.matches_id(id))
    }

    /// Every stack that the ledger knows, those that have left included.
    pub fn histories(&self) -> impl Iterator<Item = (&StackId, &StackHistory)> {
        self.histories.iter()
    }

    /// The stacks that depended on this one when they left the scope.
    pub fn departed_dependents<'a>(&'a self, dependency: &'a StackId) -> impl Iterator<Item = &'a StackId> {
        let depended_on_it = move |it: &Departure| it.depends_on.iter().any(|id| self.id_today(id) == dependency);
        self.histories().filter(move |(_, it)| it.departure.as_ref().is_some_and(depended_on_it)).map(|(id, _)| id)
    }

    /// The stacks of the scope that a commit after this position has changed.
    pub fn changed_after(&self, position: Position) -> impl Iterator<Item = &StackId> {
        let is_later = move |it: &StackHistory| it.later_change(position, Some(Position::MAX)).is_some();
        self.histories().filter(move |(_, it)| it.departure.is_none() && is_later(it)).map(|(id, _)| id)
    }

    /// A stack that nothing has happened to has an empty history.
    pub fn history(&self, id: &StackId) -> &StackHistory {
        self.histories.get(id).unwrap_or(StackHistory::empty())
    }

    /// Whatever guards a state does so under every id that it has, so the guards of the stack's `twins` count too.
    pub fn guards_of<'s>(&self, stack: &Stack, twins: impl Iterator<Item = &'s Stack>, position: Position) -> Guards {
        let of = |stack: &Stack| self.history(&stack.id).guards_at(position, &stack.settings);
        twins.fold(of(stack), |guards, twin| guards.stricter_of(&of(twin)))
    }

    /// Adds the changes of a pull request that has not merged yet, to a copy that is never stored. Gives their position.
    pub fn add_merge(&mut self, changes: BTreeMap<StackId, UndeployedChange>) -> Position {
        let head = self.head.get_or_insert_with(|| BranchPoint::new(0, &CommitId::default()));
        head.position += 1;
        for (id, change) in changes {
            self.histories.entry(id).or_default().land(&[UndeployedChange { position: head.position, ..change }]);
        }
        head.position
    }

    /// The stacks that a run at this position must preview, because they may not be up to date.
    pub fn needing_preview_at(&self, position: Position) -> impl Iterator<Item = (&StackId, &StackHistory)> {
        self.histories().filter(move |(_, history)| history.departure.is_none() && history.needs_preview_at(position))
    }

    /// Those of the stacks that the last run has left undeployed.
    pub fn unresolved_among<'i>(&self, ids: impl IntoIterator<Item = &'i StackId>) -> Vec<StackId> {
        ids.into_iter().filter(|id| self.history(id).unresolved.is_some_and(State::is_unresolved)).cloned().collect()
    }

    /// For each stack, the merged pull requests whose changes to it have not deployed yet.
    pub fn undeployed_pulls(&self) -> BTreeMap<StackId, Vec<PullNumber>> {
        let all = self.histories.iter().map(|(id, history)| (id.clone(), history.undeployed_pulls()));
        all.filter(|(_, pulls)| !pulls.is_empty()).collect()
    }

    /// The later commit that takes the stack away from a run at this position, so that older code never replaces newer.
    /// A later change does so once its own run has started, or once a command has deployed it.
    pub fn superseding(&self, id: &StackId, position: Position) -> Option<&CommitId> {
        self.superseding_all(position).or_else(|| self.history(id).later_change(position, self.newest_started))
    }

    /// The later commit that takes every stack away from a run at this position.
    pub fn superseding_all(&self, position: Position) -> Option<&CommitId> {
        self.head.as_ref().filter(|_| Some(position) < self.floor).map(|head| &head.commit)
    }

    pub fn foreign_revision(&self, dependency: &StackId) -> u64 {
        self.foreign_revisions.get(dependency).copied().unwrap_or_default()
    }

    /// Keeps a snapshot small. It drops old changes, and the histories of the stacks that have long been up to date.
    /// Other scopes learn of a dependency's deploys from its history, so a history that they read stays.
    /// So does that of a stack that others are promoted from, because its last deploy begins their soak.
    pub fn prune(&mut self, is_read_by_other_scope: impl Fn(&StackId) -> bool) {
        for (id, history) in &mut self.histories {
            history.forget_old_changes();
            if !is_read_by_other_scope(id) {
                history.forget_applied_work();
            }
        }
        let may_go = self.histories().filter(|(id, _)| !is_read_by_other_scope(id));
        let (idle, busy): (Vec<_>, Vec<_>) = may_go.partition(|(_, history)| history.is_idle());
        let departed = busy.into_iter().filter(|(_, it)| it.departure.is_some() && it.unsaved_state().is_none());
        let oldest = |mut histories: Vec<(&StackId, &StackHistory)>| -> Vec<StackId> {
            histories.sort_by_key(|(_, history)| Reverse(history.last_position()));
            histories.into_iter().skip(MOST_IDLE_HISTORIES).map(|(id, _)| id.clone()).collect()
        };
        for id in [oldest(idle), oldest(departed.collect())].concat() {
            self.floor = self.floor.max(self.histories.remove(&id).and_then(|history| history.last_position()));
        }
    }
}
