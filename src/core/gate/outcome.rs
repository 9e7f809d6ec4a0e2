//! How a run ends for one stack.

use std::{collections::BTreeMap, time::Duration};

use super::{Blocker, command::Command};
use crate::core::{
    diff::{
        Change,
        code::Code,
        preview::{Preview, Refresh},
    },
    failure::{Failure, Reason},
    ids::{CommitId, PullNumber, StackId},
    review::{Gap, difference::Difference, record::PreviewedStack},
    state::State,
};

/// The values of a stack's outputs, by name.
pub type Outputs = BTreeMap<String, serde_json::Value>;

/// Where a change came from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    Pull(PullNumber),
    Commit(CommitId),
}

/// Why a stack did not deploy, when nothing failed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cause {
    /// A run of this later commit takes over.
    Superseded(CommitId),
    Blocked(Blocker),
    Unreviewable(Source, Gap),
    DependencyDeployed(StackId),
    Unreviewed(Source, Gap),
    Moved(Box<Moved>),
    /// The code that a person typed is not the fresh one.
    NotConfirmed(Code),
    OnRequest,
    Destroys,
    /// Only outputs change, another stack may read them, and no review showed that.
    OutputsUnreviewed,
    /// Only outputs change, and the stack is in sync all the same.
    OutputsLeft,
    /// It has changes although it owes none, as after two runs that overlapped.
    Leftover,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Moved {
    pub review: Source,
    pub difference: Difference,
    /// Other changes that are owed, and claim the stack directly.
    pub others: Vec<Source>,
    /// The tool's version at the review, if it is another now.
    pub tool_was: Option<String>,
    /// With `combineReviews` the diff would have deployed.
    pub adds_up: bool,
}

#[derive(Debug, Clone)]
pub struct Outcome {
    pub id: StackId,
    pub state: State,
    pub preview: Option<Preview>,
    /// The preview had a refresh beyond what the stack itself asks for, so only `repair` gets its code.
    pub refresh: Refresh,
    pub failure: Option<Failure>,
    pub cause: Option<Cause>,
    /// The changes that a deploy made before it failed. The preview is then what is left.
    pub applied: Vec<Change>,
    /// Only values differ from the expected ones, and at these paths they differ even between two previews.
    pub unsteady_paths: Vec<String>,
    /// An earlier run left it, and nothing has happened to it in this one.
    pub carried: bool,
    /// The merged pull requests that it belongs to.
    pub pulls: Vec<PullNumber>,
    /// A run of this later commit overlapped our deploy, and may have read the state before it.
    pub overlapped: Option<CommitId>,
    /// Only the steps after its deploy are left to do.
    pub owes_steps: bool,
    /// Those that the config lists.
    pub outputs: Outputs,
    pub took: Duration,
}

impl Cause {
    pub fn state(&self) -> State {
        match self {
            Self::Superseded(_) => State::Superseded,
            Self::Blocked(_) => State::Blocked,
            Self::Unreviewable(..)
            | Self::DependencyDeployed(_)
            | Self::OnRequest
            | Self::Destroys
            | Self::OutputsUnreviewed
            | Self::Leftover => State::Held,
            Self::OutputsLeft => State::InSync,
            Self::Unreviewed(..) => State::Unreviewed,
            Self::Moved(_) | Self::NotConfirmed(_) => State::Moved,
        }
    }
}

impl Outcome {
    fn bare(id: &StackId, state: State) -> Self {
        Self {
            id: id.clone(),
            state,
            preview: None,
            refresh: Refresh::Off,
            failure: None,
            cause: None,
            applied: Vec::new(),
            unsteady_paths: Vec::new(),
            carried: false,
            pulls: Vec::new(),
            overlapped: None,
            owes_steps: false,
            outputs: Outputs::new(),
            took: Duration::ZERO,
        }
    }

    pub fn previewed(id: &StackId, result: Result<Preview, Failure>) -> Self {
        match result {
            Ok(preview) => {
                let state = if preview.diff.is_empty() { State::InSync } else { State::Pending };
                let state = if preview.denial.is_some() { State::Failed } else { state };
                Self { failure: preview.denial.clone(), preview: Some(preview), ..Self::bare(id, state) }
            }
            Err(failure) => {
                let state = if failure.reason == Reason::Excluded { State::Skipped } else { State::Failed };
                Self { failure: Some(failure), ..Self::bare(id, state) }
            }
        }
    }

    pub fn superseded(id: &StackId, by: CommitId) -> Self {
        Self::bare(id, State::Superseded).stopped(Cause::Superseded(by))
    }

    pub fn stopped(self, cause: Cause) -> Self {
        Self { state: cause.state(), cause: Some(cause), ..self }
    }

    pub fn failed(self, failure: Failure) -> Self {
        Self { state: State::Failed, failure: Some(failure), ..self }
    }

    pub fn owing_steps(self, failure: Failure) -> Self {
        Self { owes_steps: true, cause: None, ..self.failed(failure) }
    }

    pub fn is_denied(&self) -> bool {
        self.preview.as_ref().is_some_and(|preview| preview.denial.is_some())
    }

    /// After a deploy of its preview that failed, puts what is `left` in that preview's place.
    /// `plain` is without a refresh, like the preview. What it no longer has, the state has taken.
    pub fn with_rest(self, plain: &Preview, left: Preview) -> Self {
        let is_in = |preview: &Preview, change: &Change| preview.diff.change_at(&change.address).is_some();
        let tried = self.preview.iter().flat_map(|tried| tried.diff.changes());
        let applied = tried.filter(|change| !is_in(plain, change) && !is_in(&left, change)).cloned().collect();
        Self { applied, preview: Some(left), ..self }
    }

    /// Whether its changes are the expected ones, and only their values are not.
    pub fn differs_only_in_values(&self) -> bool {
        match (&self.cause, &self.preview) {
            (Some(Cause::Moved(moved)), _) => matches!(moved.difference, Difference::Values(_)),
            (Some(Cause::NotConfirmed(typed)), Some(fresh)) => typed.hash == fresh.code.hash && self.has_changes(),
            _ => false,
        }
    }

    /// Whether it turns the run red.
    pub fn is_fault(&self) -> bool {
        let excused = matches!(self.cause, Some(Cause::Blocked(Blocker { excused: true, .. })));
        let fault = matches!(self.state, State::Failed | State::Moved | State::Unreviewed | State::Blocked);
        fault && !excused && !self.carried
    }

    pub fn changes_outputs(&self) -> bool {
        self.preview.as_ref().is_some_and(Preview::changes_outputs)
    }

    pub fn has_changes(&self) -> bool {
        self.preview.as_ref().is_some_and(|preview| !preview.diff.is_empty())
    }

    pub fn destroys(&self) -> usize {
        self.preview.as_ref().map_or(0, |preview| preview.diff.counts().destroys())
    }

    /// The line that deploys its diff as it is.
    pub fn line(&self) -> Option<Command> {
        Some(Command::deploying(&self.id, self.preview.as_ref()?.code, self.refresh))
    }

    /// The line that a person can post to move this stack on.
    pub fn way_forward(&self) -> Option<Command> {
        let is_offered =
            (self.state.is_open() && self.state != State::Blocked) || self.cause == Some(Cause::OutputsLeft);
        // Such a line would have no fingerprint, and accept whatever the outputs are by the time it is posted.
        let failed_with_nothing_left =
            self.state == State::Failed && !self.refresh.is_on() && !self.has_changes() && !self.changes_outputs();
        self.line().filter(|_| is_offered && !self.is_denied() && (self.owes_steps || !failed_with_nothing_left))
    }

    /// A carried stack was refused in its own run. Later runs only say that it still has changes.
    pub fn as_reported(&self) -> Self {
        match self.carried && self.state.is_open() && self.preview.is_some() && !self.owes_steps && !self.is_denied() {
            true => Self { state: State::Pending, cause: None, failure: None, ..self.clone() },
            false => self.clone(),
        }
    }
}

impl<'a> From<&'a Outcome> for PreviewedStack<'a> {
    fn from(outcome: &'a Outcome) -> Self {
        Self { id: &outcome.id, state: outcome.state, preview: outcome.preview.as_ref() }
    }
}
