//! The events that runs add to the log.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    change::ChangesByStack,
    freezes::{Freeze, Thaw},
    position::{BranchPoint, Position},
    stack_event::StackEvent,
    stack_history::StackHistory,
};
use crate::core::ids::{CommitId, JobId, StackId};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    /// New commits have reached the deploy branch.
    Landed(Box<Landing>),
    /// A run has read the changes of its own push again. GitHub may not have known their pull requests the first time.
    Reread {
        after: Position,
        #[serde(rename = "owed")]
        changes: ChangesByStack,
    },
    /// A job has begun an attempt. `push` is the position of the push that started it, and a command has none.
    Started {
        job: JobId,
        push: Option<Position>,
    },
    /// The run of a push has been through all its stacks.
    Finished {
        position: Position,
    },
    /// A run has seen this revision of a dependency that another scope deploys.
    #[serde(rename = "heardOf")]
    ForeignRevision {
        dependency: StackId,
        revision: u64,
    },
    /// It stands in for the events of a damaged log record.
    Unreadable,
    /// These stacks must be previewed, even if they have no undeployed change.
    Recheck {
        stacks: Vec<StackId>,
    },
    /// A person has frozen stacks.
    Frozen(Freeze),
    Thawed(Thaw),
    /// Something has happened to one stack.
    Stack {
        id: StackId,
        event: StackEvent,
    },
}

/// The changes between the ledger's head and a newer commit.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Landing {
    /// The head that it adds to. The first landing has none.
    #[serialize_always]
    pub after: Option<CommitId>,
    /// The position of that head. A forced push can make the same commit the head again, at a later position.
    pub after_position: Option<Position>,
    pub head: BranchPoint,
    #[serde(rename = "owed")]
    pub changes: ChangesByStack,
    /// We cannot trace the new head back to the old one, as after a forced push. Earlier reviews no longer count.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rewritten: bool,
    /// Before this position, we cannot tell which commit changed what.
    pub floor: Option<Position>,
    /// The globs of the run's scope, if they are not those that the ledger has.
    pub covers: Option<Vec<String>>,
    /// The histories of the stacks that this scope takes over from others.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub adopted: BTreeMap<StackId, StackHistory>,
    /// Events that count only if this landing does, and that come before its changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub first: Vec<Event>,
    /// The same, after its changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub then: Vec<Event>,
}

impl Landing {
    pub(super) fn adds_to(&self, head: Option<&BranchPoint>) -> bool {
        let is_same_commit = self.after.as_ref() == head.map(|head| &head.commit);
        let is_same_position = self.after_position.is_none() || self.after_position == head.map(|head| head.position);
        is_same_commit && is_same_position
    }
}

impl StackEvent {
    pub fn of(self, id: &StackId) -> Event {
        Event::Stack { id: id.clone(), event: self }
    }
}
