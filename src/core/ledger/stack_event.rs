//! The events that change one stack's history.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    audit::Audit,
    authorship::{Authorship, Consent},
    position::{BranchPoint, Position},
    replacement::Replacement,
};
use crate::core::diff::Digest;
use crate::core::ids::{CommitId, JobId, StackId};
use crate::core::later_fields::LaterFields;
use crate::core::stack::LastSeen;
use crate::core::state::State;
use crate::core::unsaved::UnsavedState;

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
    ApplyBegan { job: JobId, seen: PreviewedAt, audit: Option<Box<Audit>> },
    #[serde(rename = "ended")]
    ApplyEnded { job: JobId, result: ApplyEnding },
    /// A preview has found no changes. If a reviewed diff has turned out to be nothing, this has its sum.
    #[serde(rename_all = "camelCase")]
    InSync { seen: PreviewedAt, reviewed_sum: Option<Digest> },
    /// A preview with a refresh has shown nothing that the plain preview hides.
    #[serde(rename = "cleared")]
    DoubtCleared { seen: PreviewedAt },
    /// The stack failed, or has changes that did not deploy. `consent` is a command that needs another person's too.
    #[serde(rename = "left")]
    Unresolved {
        seen: PreviewedAt,
        state: State,
        consent: Option<Consent>,
        /// Only a freeze, a window or a promotion has stopped it.
        #[serde(default, rename = "onHold", skip_serializing_if = "std::ops::Not::not")]
        is_on_hold: bool,
    },
    /// The stack has just deployed, by the job's clock. We store this only if others are promoted from it.
    #[serde(rename = "soaking")]
    SoakBegan { at: Timestamp },
    /// We have shown the diff of a forced replace, with its deploy command.
    ReplaceOffered(Replacement),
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
    /// The stack is no longer one of this scope. Without a `departure`, nothing of its history is worth keeping.
    Removed { position: Position, departure: Option<Departure> },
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
        /// Only for a stack with dependents: the sum that a review of this diff has.
        #[serde(rename = "reviewedSum", skip_serializing_if = "Option::is_none")]
        reviewed_sum: Option<Digest>,
    },
    Failed,
    /// The tool did not start, or stopped before it changed anything.
    #[serde(rename = "keptBack")]
    NothingChanged,
}

/// A stack was renamed, removed, ignored or given to another scope.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Departure {
    /// The commit at which a run found that.
    pub commit: CommitId,
    /// The stack of this scope that takes its history.
    pub renamed_to: Option<StackId>,
    /// Where its state is, so that a stack which has that state later can take its history.
    pub state: Option<Digest>,
    /// If it has left for another scope, the ledger has its changes up to this commit, and none after it.
    pub known_through: Option<CommitId>,
    /// The stacks that it depended on. Their deploys still go into its history, because it may come back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<StackId>,
    #[serde(flatten)]
    later: LaterFields,
}

impl Departure {
    fn new(at: &BranchPoint, LastSeen { state, dependencies: depends_on }: LastSeen) -> Self {
        let commit = at.commit.clone();
        Self { commit, renamed_to: None, state, known_through: None, depends_on, later: LaterFields::new() }
    }

    fn at(self, position: Position) -> StackEvent {
        StackEvent::Removed { position, departure: Some(self) }
    }
}

/// A deploy of a dependency, which may have changed the outputs that the stack reads.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct UpstreamDeploy {
    pub dependency: StackId,
    pub position: Position,
    /// The changes that the dependency deployed.
    #[serde(flatten)]
    pub authorship: Authorship,
    /// The deploy was none of ours. Whoever made it may have deployed this stack too.
    #[serde(default, rename = "outside", skip_serializing_if = "std::ops::Not::not")]
    pub is_from_outside: bool,
    #[serde(flatten)]
    pub later: LaterFields,
}

impl UpstreamDeploy {
    pub fn new(dependency: &StackId, position: Position, authorship: Authorship) -> Self {
        Self { dependency: dependency.clone(), position, authorship, is_from_outside: false, later: LaterFields::new() }
    }
}

impl StackEvent {
    pub fn departed(at: &BranchPoint, last_seen: LastSeen) -> Self {
        Departure::new(at, last_seen).at(at.position)
    }

    pub fn renamed(at: &BranchPoint, new_id: &StackId) -> Self {
        Departure { renamed_to: Some(new_id.clone()), ..Departure::new(at, LastSeen::default()) }.at(at.position)
    }

    /// The departure of a stack that is, or may become, another scope's.
    pub fn given_up(at: &BranchPoint, last_seen: LastSeen, known_through: Option<&CommitId>) -> Self {
        Departure { known_through: known_through.cloned(), ..Departure::new(at, last_seen) }.at(at.position)
    }

    /// The position of the code that the event is about, if newer code makes the event void.
    pub(super) fn position(&self) -> Option<Position> {
        match self {
            Self::ApplyBegan { seen, .. }
            | Self::InSync { seen, .. }
            | Self::DoubtCleared { seen }
            | Self::Unresolved { seen, .. } => Some(seen.position),
            Self::Removed { position, .. } => Some(*position),
            Self::ApplyEnded { .. } | Self::DependencyDeployed(_) | Self::UntrackedApply { .. } => None,
            Self::StepsPending { .. } | Self::StepsNotNeeded { .. } | Self::StepsDone | Self::SoakBegan { .. } => None,
            Self::ReplaceOffered(_) => None,
            Self::StateNotSaved(_) | Self::StateSaved { .. } | Self::StateResolved { .. } => None,
        }
    }
}
