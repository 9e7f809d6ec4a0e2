//! The events that runs add to the log.

use serde::{Deserialize, Serialize};

use super::{
    authorship::{Authorship, Consent},
    change::ChangesByStack,
    position::{BranchPoint, Position},
};
use crate::core::diff::Digest;
use crate::core::ids::{CommitId, JobId, StackId};
use crate::core::later_fields::LaterFields;
use crate::core::state::State;
use crate::core::unsaved::UnsavedState;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    /// New commits have reached the deploy branch.
    Landed(Landing),
    /// A run has read the changes of its own push again. GitHub may not have known their pull requests the first time.
    Reread {
        after: Position,
        #[serde(rename = "owed")]
        changes: ChangesByStack,
    },
    /// A job has begun an attempt. `push` is the position of the push that started it, and a command has none.
    Started { job: JobId, push: Option<Position> },
    /// The run of a push has been through all its stacks.
    Finished { position: Position },
    /// A run has seen this revision of a dependency that another scope deploys.
    #[serde(rename = "heardOf")]
    ForeignRevision { dependency: StackId, revision: u64 },
    /// It stands in for the events of a damaged log record.
    Unreadable,
    /// These stacks must be previewed, even if they have no undeployed change.
    Recheck { stacks: Vec<StackId> },
    /// Something has happened to one stack.
    Stack { id: StackId, event: StackEvent },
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
    /// Events that count only if this landing does.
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

/// What a preview was based on: the run's commit, and the revision of the stack's history just before the preview.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PreviewedAt {
    pub position: Position,
    pub revision: u64,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StackEvent {
    /// The job is about to let the tool apply.
    #[serde(rename = "began")]
    ApplyBegan { job: JobId, seen: PreviewedAt },
    #[serde(rename = "ended")]
    ApplyEnded { job: JobId, result: ApplyEnding },
    /// A preview has found no changes.
    InSync { seen: PreviewedAt },
    /// A preview with a refresh has shown nothing that the plain preview hides.
    #[serde(rename = "cleared")]
    DoubtCleared { seen: PreviewedAt },
    /// The stack failed, or has changes that did not deploy. `consent` is a command that needs another person's too.
    #[serde(rename = "left")]
    Unresolved { seen: PreviewedAt, state: State, consent: Option<Consent> },
    /// The `afterDeploy` steps are still to run. We store this before the apply, so that a crash cannot lose them.
    #[serde(rename = "stepsOwed")]
    StepsPending { job: JobId },
    /// The job's steps need not run any more: its apply never started, or they have run since.
    StepsNotNeeded { job: JobId },
    /// No job's steps need to run any more, because the stack has none now.
    StepsDone,
    /// An apply could not write its state to the backend.
    StateNotSaved(UnsavedState),
    /// The job has written the state of its own apply after all.
    StateSaved { job: JobId },
    /// A person has restored or discarded the unsaved state of this job.
    StateResolved { job: JobId },
    /// A stack that this one depends on has deployed.
    DependencyDeployed(UpstreamDeploy),
    /// The stack no longer exists, or its own config leaves it out.
    Removed { position: Position },
    /// An older release may have applied the stack without telling the ledger. A `command` may have used any review.
    #[serde(rename = "touched")]
    UntrackedApply { command: bool },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ApplyEnding {
    Deployed {
        sum: Option<Digest>,
        refreshed: bool,
    },
    Failed,
    /// The tool did not start, or stopped before it changed anything.
    #[serde(rename = "keptBack")]
    NothingChanged,
}

/// A deploy of a dependency, which may have changed the outputs that the stack reads.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct UpstreamDeploy {
    pub dependency: StackId,
    pub position: Position,
    /// The changes that the dependency deployed.
    #[serde(flatten)]
    pub authorship: Authorship,
    #[serde(flatten)]
    pub later: LaterFields,
}

impl UpstreamDeploy {
    pub fn new(dependency: &StackId, position: Position, authorship: Authorship) -> Self {
        Self { dependency: dependency.clone(), position, authorship, later: LaterFields::new() }
    }
}

impl StackEvent {
    /// The position of the code that the event is about, if newer code makes the event void.
    pub(super) fn position(&self) -> Option<Position> {
        match self {
            Self::ApplyBegan { seen, .. }
            | Self::InSync { seen }
            | Self::DoubtCleared { seen }
            | Self::Unresolved { seen, .. } => Some(seen.position),
            Self::Removed { position } => Some(*position),
            Self::ApplyEnded { .. } | Self::DependencyDeployed(_) | Self::UntrackedApply { .. } => None,
            Self::StepsPending { .. } | Self::StepsNotNeeded { .. } | Self::StepsDone => None,
            Self::StateNotSaved(_) | Self::StateSaved { .. } | Self::StateResolved { .. } => None,
        }
    }

    pub fn of(self, id: &StackId) -> Event {
        Event::Stack { id: id.clone(), event: self }
    }
}
