//! Version 1 of the log, which stored how each run began and ended, and no events. We read it and never write it.

use serde::Deserialize;

use crate::core::ids::{CommitId, LogRecordId, PullNumber, StackId};
use crate::core::ledger::{Event, StackEvent};
use crate::core::state::State;

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(tag = "mark", rename_all = "camelCase")]
pub enum OlderRecord {
    Started(Started),
    Finished(Finished),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Started {
    /// The commit after which the run's range begins. A command has none.
    pub from: Option<CommitId>,
    /// The stacks that the run may deploy.
    pub stacks: Vec<StackId>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Finished {
    /// The id of the record that the run wrote when it started.
    pub started: LogRecordId,
    /// Stacks that failed, or have changes that did not deploy.
    pub open: Vec<Open>,
    /// Stacks that an overlapping run may have changed.
    pub recheck: Vec<Open>,
    /// Other scopes read these two: the globs of this scope, and the stacks that the run deployed.
    pub covers: Vec<String>,
    pub deployed: Vec<StackId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Open {
    pub id: StackId,
    pub state: State,
    #[serde(default)]
    pub pulls: Vec<PullNumber>,
}

impl OlderRecord {
    pub const VERSION: u64 = 1;

    /// What the record means for a ledger that already exists, as when an old job runs again after the upgrade.
    pub fn events(&self) -> Vec<Event> {
        match self {
            Self::Started(Started { from, stacks }) => {
                stacks.iter().map(|id| StackEvent::UntrackedApply { command: from.is_none() }.of(id)).collect()
            }
            Self::Finished(finished) => {
                vec![Event::Recheck { stacks: finished.unsettled().map(|open| open.id.clone()).collect() }]
            }
        }
    }

    pub fn started(&self) -> Option<&Started> {
        if let Self::Started(started) = self { Some(started) } else { None }
    }

    pub fn finished(&self) -> Option<&Finished> {
        if let Self::Finished(finished) = self { Some(finished) } else { None }
    }
}

impl Finished {
    pub fn unsettled(&self) -> impl Iterator<Item = &Open> {
        self.open.iter().chain(&self.recheck)
    }
}
