//! How a run ends for one stack.

use std::{collections::BTreeMap, time::Duration};

use super::{
    diff::{Change, DiffHash, Preview},
    failure::{Failure, Notice, Reason},
    gate::{Blocker, Cause, outlook::Outlook},
    ids::{CommitId, PullNumber, StackId},
    ledger::Override,
    review::PreviewedStack,
    state::State,
    unsaved::StateRemedy,
};

/// The values of a stack's outputs, by name.
pub type Outputs = BTreeMap<String, serde_json::Value>;

#[derive(Debug, Clone)]
pub struct Outcome {
    pub id: StackId,
    pub result: StackResult,
    /// An earlier run left the stack undeployed, and this run has only previewed it again.
    pub carried: bool,
    /// The state in which the last deploy run left it, unless that is up to date or not known.
    pub was: Option<State>,
    /// An apply of an earlier run, or of an earlier attempt of this job, has failed since it was last up to date.
    pub follows_failed_apply: bool,
    /// A later commit has renamed the stack or taken it out of the scope while this run worked on it.
    pub is_gone: bool,
    /// Why the gate used stricter guards than the stack's settings, if it did.
    pub stricter_guards: Option<StricterGuards>,
    /// For a stack that is only previewed: the stack that it was left waiting for, and that has still not deployed.
    pub blocker: Option<Blocker>,
    pub outlook: Outlook,
    /// This run has deployed it, or tried to, past its guards.
    pub overridden: Option<Override>,
    /// Its diff is that of a forced replace which did not start, and says nothing of where the stack stands.
    pub is_unused_replace: bool,
    /// The merged pull requests that its diff comes from.
    pub pulls: Vec<PullNumber>,
    /// Those of them that changed only a dependency.
    pub pulls_of_dependencies: Vec<PullNumber>,
    /// The outputs that the config lists.
    pub outputs: Outputs,
    /// What the tool warned of while it deployed.
    pub deploy_notices: Vec<Notice>,
    /// The stack was not previewed again. It keeps its preview of this earlier head of the pull request.
    pub kept_from: Option<CommitId>,
    pub took: Duration,
}

#[derive(Debug, Clone)]
pub enum StackResult {
    InSync(Preview),
    /// It has changes, and this run does not decide on them.
    Pending(Preview),
    Stopped(Preview, Cause),
    Deployed {
        preview: Preview,
        /// The run of this later commit overlapped our deploy, and may have previewed the stack before it.
        overlapped_by: Option<CommitId>,
    },
    /// The run of a later commit takes the stack over.
    Superseded {
        by: CommitId,
        later: LaterCommit,
        preview: Option<Preview>,
    },
    /// The stack's own config leaves it out.
    Skipped(Failure),
    /// Its preview failed, but may work once a dependency has deployed or the stack has a state.
    Waiting(Failure),
    Failed {
        failure: Failure,
        /// What is left to deploy, if that is known.
        left: Option<Preview>,
        /// The changes that an apply made before it failed.
        applied: Vec<Change>,
    },
    /// An apply could not save its state. There is no diff, because the backend's state would give a false one.
    StateNotSaved(Failure, StateRemedy),
    /// Its deploy is complete, but its `afterDeploy` steps are still to run.
    StepsUnfinished {
        failure: Failure,
        left: Option<Preview>,
        /// What this run deployed before it saw a step fail. Otherwise we only know that the steps have not ended.
        deployed_now: Option<Vec<Change>>,
    },
}

#[derive(Debug, Clone)]
pub enum StricterGuards {
    /// The stack's earlier guards hold until the change that loosens them has deployed.
    Former,
    /// This other stack has the same state.
    OfTwin(StackId),
}

/// What the commit that supersedes a run means for the stack.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LaterCommit {
    /// Its run handles the stack, or has done so.
    HandlesIt,
    /// Its run has ended, and the stack has not deployed. The hash is that of the stack's newest review.
    LeftIt(Option<DiffHash>),
    /// It renames, removes or ignores the stack, or gives it to another scope.
    TookItAway,
    /// A forced push has taken the run's own commit off the branch.
    ForcedOff,
}

impl StackResult {
    pub fn superseded(by: CommitId, preview: Option<Preview>) -> Self {
        Self::Superseded { by, later: LaterCommit::HandlesIt, preview }
    }

    /// The result of a preview that no deploy follows.
    pub fn previewed(result: Result<Preview, Failure>) -> Self {
        match result {
            Ok(preview) => match preview.denial.clone() {
                Some(denial) => Self::Stopped(preview, Cause::Denied(denial)),
                None if preview.diff.is_empty() => Self::InSync(preview),
                None => Self::Pending(preview),
            },
            Err(failure) if failure.reason == Reason::Excluded => Self::Skipped(failure),
            Err(failure) if failure.reason == Reason::AwaitsOutputs => Self::Waiting(failure),
            Err(failure) => Self::failed(failure, None),
        }
    }

    pub fn failed(failure: Failure, left: Option<Preview>) -> Self {
        Self::Failed { failure, left, applied: Vec::new() }
    }

    /// Turns a failed preview into `Waiting`, for a stack whose dependency has changes that have not deployed.
    pub fn wait_for_dependency(&mut self) {
        if let Self::Failed { failure, left: None, .. } = self
            && failure.may_need_dependency()
        {
            *self = Self::Waiting(failure.clone());
        }
    }

    pub fn state(&self) -> State {
        match self {
            Self::InSync(_) => State::InSync,
            Self::Pending(_) => State::Pending,
            Self::Stopped(_, cause) => cause.state(),
            Self::Deployed { .. } => State::Deployed,
            Self::Superseded { .. } => State::Superseded,
            Self::Skipped(_) => State::Skipped,
            Self::Waiting(_) => State::Waiting,
            Self::Failed { .. } | Self::StepsUnfinished { .. } | Self::StateNotSaved(..) => State::Failed,
        }
    }

    /// The state in which this leaves a stack that `was` in another. A command that is turned down changes nothing.
    pub fn state_after(&self, was: Option<State>) -> State {
        match self {
            Self::Stopped(_, Cause::NotConfirmed(_)) => was.unwrap_or(State::Moved),
            Self::Stopped(_, Cause::CommandLacksConsent(..)) => was.unwrap_or(State::Held),
            _ => self.state(),
        }
    }

    pub fn is_held_command(&self) -> bool {
        matches!(self, Self::Stopped(_, Cause::OnHold { is_commanded: true, .. }))
    }

    /// Whether only a hold stops a stack that `was_on_hold` before. A command that is turned down changes nothing.
    pub fn is_on_hold_after(&self, was_on_hold: bool) -> bool {
        match self {
            Self::Stopped(_, Cause::NotConfirmed(_) | Cause::CommandLacksConsent(..)) => was_on_hold,
            _ => matches!(self, Self::Stopped(_, Cause::OnHold { .. })),
        }
    }

    pub fn preview(&self) -> Option<&Preview> {
        match self {
            Self::InSync(preview) | Self::Pending(preview) => Some(preview),
            Self::Stopped(preview, _) | Self::Deployed { preview, .. } => Some(preview),
            Self::Superseded { preview, .. } => preview.as_ref(),
            Self::Failed { left, .. } | Self::StepsUnfinished { left, .. } => left.as_ref(),
            Self::Skipped(_) | Self::Waiting(_) | Self::StateNotSaved(..) => None,
        }
    }

    /// The preview of a result that [`Self::previewed`] gave.
    pub fn preview_mut(&mut self) -> Option<&mut Preview> {
        if let Self::InSync(preview) | Self::Pending(preview) | Self::Stopped(preview, _) = self {
            Some(preview)
        } else {
            None
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Stopped(_, Cause::Denied(failure)) | Self::Skipped(failure) | Self::Waiting(failure) => Some(failure),
            Self::Failed { failure, .. } | Self::StepsUnfinished { failure, .. } => Some(failure),
            Self::Stopped(_, Cause::StateNotSaved(failure)) | Self::StateNotSaved(failure, _) => Some(failure),
            Self::Stopped(_, Cause::CommandLacksConsent(_, failure)) => Some(failure),
            _ => None,
        }
    }

    /// Whether something went wrong that a person must look into. Holding a stack on purpose is not such a thing.
    pub fn went_wrong(&self) -> bool {
        let is_excused =
            matches!(self, Self::Stopped(_, Cause::Blocked(Blocker { excused: true, .. }) | Cause::OnHold { .. }));
        matches!(self.state(), State::Failed | State::Moved | State::Unreviewed | State::Blocked) && !is_excused
    }
}

impl Outcome {
    pub fn new(id: &StackId, result: StackResult) -> Self {
        Self {
            id: id.clone(),
            result,
            carried: false,
            was: None,
            follows_failed_apply: false,
            is_gone: false,
            stricter_guards: None,
            blocker: None,
            outlook: Outlook::default(),
            overridden: None,
            is_unused_replace: false,
            pulls: Vec::new(),
            pulls_of_dependencies: Vec::new(),
            outputs: Outputs::new(),
            deploy_notices: Vec::new(),
            kept_from: None,
            took: Duration::ZERO,
        }
    }

    pub fn previewed(id: &StackId, result: Result<Preview, Failure>) -> Self {
        Self::new(id, StackResult::previewed(result))
    }

    pub fn preview(&self) -> Option<&Preview> {
        self.result.preview()
    }

    /// The warnings of its preview, and then those of its deploy.
    pub fn notices(&self) -> Vec<&Notice> {
        let of_preview = self.preview().map_or(&[][..], |preview| &preview.notices);
        of_preview.iter().chain(self.deploy_notices.iter().filter(|notice| !of_preview.contains(notice))).collect()
    }

    /// The changes that an apply made before it, or a step after it, failed.
    pub fn applied(&self) -> &[Change] {
        match &self.result {
            StackResult::Failed { applied, .. } | StackResult::StepsUnfinished { deployed_now: Some(applied), .. } => {
                applied
            }
            _ => &[],
        }
    }

    /// Whether it turns the run red. A carried stack has done that to its own run already.
    pub fn fails_run(&self) -> bool {
        self.result.went_wrong() && !self.carried
    }

    /// Whether this run was responsible for it, and it still needs a person.
    pub fn is_left_undeployed(&self) -> bool {
        let is_left = matches!(self.result, StackResult::Superseded { later: LaterCommit::LeftIt(_), .. });
        !self.carried && (is_left || self.result.state().is_unresolved())
    }

    pub fn has_unfinished_steps(&self) -> bool {
        matches!(self.result, StackResult::StepsUnfinished { .. })
    }

    pub fn is_denied(&self) -> bool {
        self.preview().is_some_and(|preview| preview.denial.is_some())
    }

    pub fn changes_outputs(&self) -> bool {
        self.preview().is_some_and(Preview::changes_outputs)
    }

    pub fn has_changes(&self) -> bool {
        self.preview().is_some_and(|preview| !preview.diff.is_empty())
    }

    pub fn destroys(&self) -> usize {
        self.preview().map_or(0, |preview| preview.diff.counts().destroys())
    }
}

impl<'a> From<&'a Outcome> for PreviewedStack<'a> {
    fn from(outcome: &'a Outcome) -> Self {
        Self {
            id: &outcome.id,
            state: outcome.result.state(),
            preview: outcome.preview(),
            is_kept: outcome.kept_from.is_some(),
        }
    }
}
