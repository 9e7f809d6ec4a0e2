//! Why a stack that could be previewed does not deploy.

use super::{
    assumptions::NotFilledIn,
    consent::MissingConsent,
    facts::{Blocker, Source},
    hold::Hold,
};
use crate::core::diff::{DiffHash, Preview};
use crate::core::failure::Failure;
use crate::core::ids::StackId;
use crate::core::review::{Difference, NoReviewReason};
use crate::core::state::State;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cause {
    /// A policy forbids the plan, or could not run.
    Denied(Failure),
    /// An earlier apply could not save its state, so the diff may hold what is live already.
    StateNotSaved(Failure),
    Blocked(Blocker),
    /// A change has no review, although it could have had one.
    Unreviewed(Source, NoReviewReason),
    /// A change has no review, and nobody could have given it one.
    Unreviewable(Source, NoReviewReason),
    /// The diff comes only from a dependency's deploy, so no review could show it.
    DependencyDeployed(StackId),
    /// The diff is not the one that was reviewed.
    Moved(Box<Moved>),
    /// The diff does not have the hash that a person typed.
    NotConfirmed(DiffHash),
    /// The diff matches an approved review, but it also has a change that no second person has consented to.
    LacksConsent(MissingConsent),
    /// The same for the diff that a command names. The failure is the refusal, in words.
    CommandLacksConsent(Box<MissingConsent>, Failure),
    /// The stack says `deploy: on-request`.
    OnRequest,
    /// The stack says `deploy: unless-destroy`, and the diff destroys something.
    Destroys,
    /// The diff is accepted, by a review or by a command, and may not deploy yet.
    OnHold {
        hold: Hold,
        is_commanded: bool,
    },
    /// Only outputs change, another stack may read them, and no review showed that.
    OutputsUnreviewed,
    /// The deploy would only write the state anew, and no review showed that.
    RewriteUnreviewed,
    /// Only outputs change, and no other stack reads them, so the stack counts as in sync.
    OutputsLeft,
    /// The stack has a diff although all its changes have deployed, as after two runs that overlapped.
    Leftover,
    /// The diff could deploy, but this run only previews the stack.
    PreviewOnly,
    /// The diff could deploy, but this is a dry run.
    DryRun,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Moved {
    /// The change whose review is closest to the fresh diff.
    pub review: Source,
    pub difference: Difference,
    /// The other undeployed changes to the stack's files.
    pub others: Vec<Source>,
    /// The tool's version at the review, if the version is different now.
    pub tool_was: Option<String>,
    /// With `combineReviews` the diff would have deployed.
    pub adds_up: bool,
    /// Only if the review had unknown outputs of a dependency.
    pub not_filled_in: Option<NotFilledIn>,
}

impl Cause {
    pub fn state(&self) -> State {
        match self {
            Self::Denied(_) | Self::StateNotSaved(_) | Self::CommandLacksConsent(..) => State::Failed,
            Self::Blocked(_) => State::Blocked,
            Self::OnHold { hold, .. } => hold.state(),
            Self::Unreviewed(..) | Self::LacksConsent(_) => State::Unreviewed,
            Self::Moved(_) | Self::NotConfirmed(_) => State::Moved,
            Self::Unreviewable(..)
            | Self::DependencyDeployed(_)
            | Self::OnRequest
            | Self::Destroys
            | Self::OutputsUnreviewed
            | Self::RewriteUnreviewed
            | Self::Leftover => State::Held,
            Self::OutputsLeft => State::InSync,
            Self::PreviewOnly => State::Pending,
            Self::DryRun => State::Rehearsed,
        }
    }

    /// Whether the preview has the expected changes, and only their values differ.
    pub fn is_only_about_values(&self, fresh: &Preview) -> bool {
        match self {
            Self::Moved(moved) => matches!(moved.difference, Difference::Values(_)) && moved.not_filled_in.is_none(),
            Self::NotConfirmed(typed) => typed.changes == fresh.hash.changes && !fresh.diff.is_empty(),
            _ => false,
        }
    }
}
