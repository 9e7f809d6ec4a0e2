//! What runs tell the ledger.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::owed::{Owed, Proposal};
use crate::core::{
    diff::code::Digest,
    ids::{CommitId, JobId, StackId},
    state::State,
};

/// A commit's place on the deploy branch. It is one more than that of its first parent, and is never used twice.
pub type Position = i64;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Point {
    pub position: Position,
    pub commit: CommitId,
}

/// For each stack, the changes that claim it, oldest first.
pub type OwedByStack = BTreeMap<StackId, Vec<Owed>>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    Landed(Landing),
    /// A run has read the changes of its own push again. GitHub may not have known their pull requests the first time.
    Reread {
        after: Position,
        owed: OwedByStack,
    },
    /// A job has begun an attempt. `push` is its position, unless it carries out a command.
    Started {
        job: JobId,
        push: Option<Position>,
    },
    /// The run of a push has been through all its stacks.
    Finished {
        position: Position,
    },
    HeardOf {
        dependency: StackId,
        revision: u64,
    },
    /// It stands for a mark whose events are lost.
    Unreadable,
    /// These stacks must be previewed, although they may owe nothing.
    Recheck {
        stacks: Vec<StackId>,
    },
    Stack {
        id: StackId,
        event: StackEvent,
    },
}

/// The changes between the ledger's head and a newer commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Landing {
    /// The head that it adds to. The first landing has none.
    pub after: Option<CommitId>,
    /// Where that head stood. A forced push can make the same commit the head again, at a later position.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after_position: Option<Position>,
    pub head: Point,
    pub owed: OwedByStack,
    /// The new head does not descend from the old one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rewritten: bool,
    /// Before this position, some change cannot be tied to its commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub floor: Option<Position>,
    /// Events that count only if this landing does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub then: Vec<Event>,
}

impl Landing {
    pub(super) fn adds_to(&self, head: Option<&Point>) -> bool {
        let is_same_commit = self.after.as_ref() == head.map(|head| &head.commit);
        let is_same_position = self.after_position.is_none() || self.after_position == head.map(|head| head.position);
        is_same_commit && is_same_position
    }
}

/// Where a run stands, and the revision of a stack's account just before it previewed the stack.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    pub position: Position,
    pub revision: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StackEvent {
    /// The job is about to let the tool apply.
    Began {
        job: JobId,
        seen: Seen,
    },
    Ended {
        job: JobId,
        result: Applied,
    },
    InSync {
        seen: Seen,
    },
    /// A refreshed preview has shown nothing that the plain one hides.
    Cleared {
        seen: Seen,
    },
    /// The stack failed, or has changes that did not deploy.
    Left {
        seen: Seen,
        state: State,
    },
    /// It is stored before the apply, so that a crash cannot lose the steps that follow the deploy.
    StepsOwed {
        job: JobId,
    },
    /// That apply never began.
    StepsNotNeeded {
        job: JobId,
    },
    StepsDone,
    DependencyDeployed(MovedBy),
    /// The stack no longer exists, or its own config leaves it out.
    Removed {
        position: Position,
    },
    /// A run of the first release may have applied it. A `command` may have used any review for that.
    Touched {
        command: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Applied {
    Deployed {
        sum: Option<Digest>,
        refreshed: bool,
    },
    Failed,
    /// The tool changed nothing.
    KeptBack,
}

/// A deploy of a dependency, which may have changed what the stack reads.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MovedBy {
    pub dependency: StackId,
    pub position: Position,
    /// The pull requests that the dependency deployed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pulls: Vec<Proposal>,
}

impl StackEvent {
    /// The position of the code that it speaks of, where newer code makes it void.
    pub(super) fn position(&self) -> Option<Position> {
        match self {
            Self::Began { seen, .. } | Self::InSync { seen } | Self::Cleared { seen } | Self::Left { seen, .. } => {
                Some(seen.position)
            }
            Self::Removed { position } => Some(*position),
            Self::Ended { .. } | Self::DependencyDeployed(_) | Self::Touched { .. } => None,
            Self::StepsOwed { .. } | Self::StepsNotNeeded { .. } | Self::StepsDone => None,
        }
    }

    pub fn of(self, id: &StackId) -> Event {
        Event::Stack { id: id.clone(), event: self }
    }
}
