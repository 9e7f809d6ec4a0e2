//! The marks of the first release, which remembered runs. They are read and never written.

use serde::Deserialize;

use super::event::{Event, StackEvent};
use crate::core::{
    ids::{CommitId, MarkId, PullNumber, StackId},
    state::State,
};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(tag = "mark", rename_all = "camelCase")]
pub enum Body {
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
    /// The id of the run's started mark.
    pub started: MarkId,
    /// Stacks that failed, or have changes that did not deploy.
    pub open: Vec<Open>,
    /// Stacks that another run had a hand in.
    pub recheck: Vec<Open>,
    /// For other scopes: the globs of this one, and what it deployed.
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

impl Body {
    /// What the mark means for a ledger that has not taken it over in any other way.
    pub fn events(&self) -> Vec<Event> {
        match self {
            Self::Started(Started { from, stacks }) => {
                stacks.iter().map(|id| StackEvent::Touched { command: from.is_none() }.of(id)).collect()
            }
            Self::Finished(finished) => {
                vec![Event::Recheck { stacks: finished.unsettled().map(|open| open.id.clone()).collect() }]
            }
        }
    }
}

impl Finished {
    pub fn unsettled(&self) -> impl Iterator<Item = &Open> {
        self.open.iter().chain(&self.recheck)
    }
}
