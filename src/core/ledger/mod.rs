//! The ledger: an account for each stack of one scope on one deploy branch.
//!
//! Runs append events to GitHub, and every run folds the same events in the same order into the same ledger. There is
//! no lock. An event says what its run had seen, and the fold passes over one that another run has overtaken.
//! All of it is stored data: see `docs/formats.md`.

pub mod account;
pub mod event;
pub mod first_release;
pub mod history;
pub mod mark;
pub mod owed;

use std::{cmp::Reverse, collections::BTreeMap, sync::LazyLock};

use account::Account;
use event::{Event, Landing, Point, Position, StackEvent};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ids::{CommitId, JobId, StackId};

/// So many accounts with nothing open are kept, for their last deploys.
const IDLE_ACCOUNTS: usize = 200;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ledger {
    /// The newest commit whose changes are in the accounts.
    pub head: Option<Point>,
    /// The accounts cannot tell how a commit before this one stands to them, so its runs do nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    floor: Option<Position>,
    /// The newest commit whose push has started a run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pushed: Option<Position>,
    /// The newest commit whose push has had a run to its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished: Option<Position>,
    /// A mark could not be read, so any stack may have changed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_unsure: bool,
    accounts: BTreeMap<StackId, Account>,
    /// For each dependency in another scope, the revision of its account that this scope has heard of.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    heard_of: BTreeMap<StackId, u64>,
}

impl Ledger {
    /// Folds in one event, which GitHub stored at this time.
    pub fn apply(&mut self, event: &Event, at: Timestamp) {
        match event {
            Event::Landed(landing) => self.land(landing, at),
            Event::Reread { after, owed } => {
                for (id, changes) in owed {
                    self.accounts.entry(id.clone()).and_modify(|account| account.reread(*after, changes));
                }
            }
            Event::Started { job, push } => self.start(job, *push),
            Event::Finished { position } => self.finished = self.finished.max(Some(*position)),
            Event::HeardOf { dependency, revision } => drop(self.heard_of.insert(dependency.clone(), *revision)),
            Event::Unreadable => {
                self.is_unsure = true;
                self.accounts.values_mut().for_each(Account::distrust);
            }
            Event::Recheck { stacks } => {
                self.is_unsure = false;
                stacks.iter().for_each(|id| self.accounts.entry(id.clone()).or_default().recheck = true);
            }
            Event::Stack { id, event } => self.apply_to_stack(id, event, at),
        }
    }

    /// Of two runs that add to the same head, only the first counts. The other sees that, and reads on from the new head.
    fn land(&mut self, landing: &Landing, at: Timestamp) {
        if !landing.adds_to(self.head.as_ref()) {
            return;
        }
        if landing.rewritten {
            self.accounts.values_mut().for_each(Account::lose_reviews);
        }
        for (id, changes) in &landing.owed {
            self.accounts.entry(id.clone()).or_default().owe(changes);
        }
        self.head = Some(landing.head.clone());
        self.floor = self.floor.max(landing.floor);
        landing.then.iter().for_each(|event| self.apply(event, at));
    }

    fn start(&mut self, job: &JobId, push: Option<Position>) {
        let head = self.head.as_ref().map(|head| head.position);
        self.pushed = self.pushed.max(push.min(head));
        self.accounts.values_mut().for_each(|account| account.give_up_on(job));
    }

    fn apply_to_stack(&mut self, id: &StackId, event: &StackEvent, at: Timestamp) {
        let is_overtaken = event.position().is_some_and(|position| self.superseding(id, position).is_some());
        if !is_overtaken {
            self.accounts.entry(id.clone()).or_default().apply(event, at);
        }
    }

    /// A stack that nothing has happened to has an empty account.
    pub fn account(&self, id: &StackId) -> &Account {
        static EMPTY: LazyLock<Account> = LazyLock::new(Account::default);
        self.accounts.get(id).unwrap_or(&EMPTY)
    }

    /// The accounts that a run at this position must look at.
    pub fn open_at(&self, position: Position) -> impl Iterator<Item = (&StackId, &Account)> {
        self.accounts.iter().filter(move |(_, account)| account.is_open_at(position))
    }

    /// The later commit that takes the stack away from a run at this position.
    /// A later change does so once its own run has started, or once a command has deployed it.
    pub fn superseding(&self, id: &StackId, position: Position) -> Option<&CommitId> {
        self.superseding_all(position).or_else(|| self.account(id).later_change(position, self.pushed))
    }

    pub fn superseding_all(&self, position: Position) -> Option<&CommitId> {
        self.head.as_ref().filter(|_| Some(position) < self.floor).map(|head| &head.commit)
    }

    pub fn revision_heard_of(&self, dependency: &StackId) -> u64 {
        self.heard_of.get(dependency).copied().unwrap_or_default()
    }

    /// Drops the idle accounts that were settled longest ago, so that the stored ledger stays small.
    pub fn prune(&mut self, must_stay: impl Fn(&StackId) -> bool) {
        let idle = self.accounts.iter().filter(|(id, account)| !account.is_open_at(Position::MAX) && !must_stay(id));
        let mut idle: Vec<(Option<Position>, StackId)> =
            idle.map(|(id, account)| (account.settled_position(), id.clone())).collect();
        idle.sort_by_key(|(settled, _)| Reverse(*settled));
        for (settled, id) in idle.into_iter().skip(IDLE_ACCOUNTS) {
            self.accounts.remove(&id);
            self.floor = self.floor.max(settled);
        }
    }
}
