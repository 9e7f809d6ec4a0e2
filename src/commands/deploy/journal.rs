//! The ledger as one run sees it: the stored events, and on top of them the run's own that are not stored yet.

use std::cell::{Cell, Ref, RefCell};

use tokio::sync::Mutex;

use super::listing::{Listing, Reach};
use crate::commands::{BranchRun, Run, fault::RunFault};
use crate::core::deploy::dependents;
use crate::core::ids::StackId;
use crate::core::ledger::{Event, EventBatch, Ledger, Position, RunPhase, Snapshot, UpstreamDeploy, log};

/// A record gets a new snapshot once this many records have followed the last one.
const RECORDS_PER_SNAPSHOT: usize = 12;

#[derive(Default)]
pub struct Journal<'a> {
    /// Where the events are stored. A dry run and a run at a terminal keep theirs only in memory.
    store: Option<BranchRun<'a>>,
    listing: RefCell<Listing>,
    unwritten: RefCell<Vec<Event>>,
    ledger: RefCell<Ledger>,
    /// We have written a record and have not read the log since.
    is_stale: Cell<bool>,
    /// Stacks deploy side by side, but only one of them reads or writes at a time.
    access: Mutex<()>,
}

impl<'a> Journal<'a> {
    pub async fn open(branch_run: BranchRun<'a>, reach: Reach) -> Result<Self, RunFault> {
        let listing = Listing::read(branch_run.github, branch_run.log_name(), reach).await?;
        let store = Some(branch_run).filter(|_| !branch_run.run.dry_run);
        Ok(Self { store, ledger: listing.ledger().into(), listing: listing.into(), ..Self::default() })
    }

    /// The same ledger, for a run that only looks. Its events are never stored.
    pub fn in_memory(self) -> Self {
        Self { store: None, ..self }
    }

    pub fn ledger(&self) -> Ref<'_, Ledger> {
        self.ledger.borrow()
    }

    pub fn listing(&self) -> Ref<'_, Listing> {
        self.listing.borrow()
    }

    /// The events hold for this run at once, and are stored with its next write.
    pub fn record(&self, events: impl IntoIterator<Item = Event>) {
        let now = self.listing().records.last().map(|record| record.created_at).unwrap_or_default();
        for event in events {
            self.ledger.borrow_mut().apply(&event, now);
            self.unwritten.borrow_mut().push(event);
        }
    }

    /// Takes back the events that are not stored yet.
    pub fn forget_unwritten(&self) {
        self.unwritten.take();
        self.replay();
    }

    /// Records each deploy in the histories of the stacks that depend on the deployed one.
    pub fn tell_dependents(&self, run: &Run<'_>, deploys: impl IntoIterator<Item = UpstreamDeploy>) {
        for deploy in deploys {
            let events = dependents::after_deploy(run.catalog(), run.scope, &self.ledger(), &deploy);
            self.record(events);
        }
    }

    /// Reads what other runs have stored since we last read the log.
    pub async fn sync(&self) -> Result<(), RunFault> {
        let _access = self.access.lock().await;
        self.read_newer().await
    }

    /// Syncs unless that has happened since the last write, so that stacks which share a write share the read too.
    pub async fn sync_once_after_write(&self) -> Result<(), RunFault> {
        let _access = self.access.lock().await;
        if self.is_stale.get() { self.read_newer().await } else { Ok(()) }
    }

    async fn read_newer(&self) -> Result<(), RunFault> {
        let Some(store) = self.store else { return Ok(()) };
        let known = self.listing().clone();
        self.listing.replace(known.with_newer(store.github, store.log_name(), Reach::ToLastFinishedRun).await?);
        self.is_stale.set(false);
        self.replay();
        Ok(())
    }

    /// Stores the events so far. While stacks deploy, another stack's write may have stored them all already.
    pub async fn write(&self, phase: RunPhase, position: Position) -> Result<(), RunFault> {
        let _access = self.access.lock().await;
        let Some(store @ BranchRun { run, github, commit, .. }) = self.store else { return Ok(()) };
        let events = self.unwritten.borrow().clone();
        let count = events.len();
        if count == 0 && phase == RunPhase::Deploying {
            return Ok(());
        }
        let covers = if phase == RunPhase::Finished { run.scope.stacks.patterns().to_vec() } else { Vec::new() };
        let batch = EventBatch { phase, position, covers, snapshot: self.snapshot_if_due(run), events };
        let record = github.append_to_log(store.log_name(), commit, batch).await?;
        let id = record.id;
        self.is_stale.set(true);
        self.unwritten.borrow_mut().drain(..count);
        self.listing.borrow_mut().records.push(record);
        self.replay();
        if phase == RunPhase::Finished {
            // This only tidies GitHub's page of deployments, so a failure does not fail the run.
            github.close_log_record(id).await.unwrap_or_else(|error| run.log.say(error));
        }
        Ok(())
    }

    fn snapshot_if_due(&self, run: &Run<'_>) -> Option<Snapshot> {
        let Listing { records, through, .. } = &*self.listing();
        let records_since = |last: &Snapshot| records.iter().filter(|record| record.id > last.through).count();
        if log::best_snapshot(records).is_some_and(|last| records_since(last) < RECORDS_PER_SNAPSHOT) {
            return None;
        }
        let has_foreign_dependents =
            |id: &StackId| run.catalog().graph.direct_dependents(id).iter().any(|other| !run.scope.holds(other));
        let mut ledger = log::replay(records, *through);
        ledger.prune(|id| has_foreign_dependents(id) || run.catalog().get(id).is_some_and(|it| it.is_promoted_from));
        let later = log::best_snapshot(records).map(|last| last.later.clone()).unwrap_or_default();
        Some(Snapshot { through: *through, ledger, later })
    }

    fn replay(&self) {
        self.ledger.replace(self.listing().ledger());
        self.record(self.unwritten.take());
    }
}
