//! Where a stack stands, and what moves it on.
//!
//! The report, `status`, the dashboard, the drift issue and the result file all ask [`Outcome::standing`], and only
//! put its answer into words. That is why they agree.

use super::{
    comment_commands::DeployCommand,
    diff::Refresh,
    failure::{Failure, Reason},
    gate::{Blocker, Cause},
    ids::{CommitId, StackId},
    outcome::{LaterCommit, Outcome, StackResult},
    state::State,
    unsaved::StateRemedy,
};

#[derive(Debug, Clone)]
pub struct Standing<'a> {
    pub state: State,
    /// What `status` and the dashboard call it. Where `state` is only `pending`, this says how the gate last left it.
    pub overview: State,
    /// The stack that it still waits for, if an earlier run left it blocked.
    pub earlier_blocker: Option<&'a Blocker>,
    /// It is `None` where the state says all.
    pub why: Option<Why<'a>>,
    pub next: NextStep<'a>,
}

#[derive(Debug, Clone, Copy)]
pub enum Why<'a> {
    Failed(&'a Failure),
    /// The steps after an earlier deploy have not ended. They may have failed, or never begun.
    StepsLeft(&'a Failure),
    /// The preview failed, probably because it needs the outputs of a dependency that has not deployed.
    WaitsForDependency(&'a Failure),
    Stopped(&'a Cause),
    Superseded(&'a CommitId, LaterCommit),
    Overlapped(&'a CommitId),
    /// An earlier run did not deploy its changes, and said why at the time.
    LeftByEarlierMerge,
    /// An earlier apply failed, and a refresh shows changes that the state hides.
    StateHidesChanges,
    /// A refresh shows that it differs from the code. This many objects have changed outside the code.
    Differs {
        drifted: usize,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NextStep<'a> {
    /// No command helps. The stack is up to date, or its failure must be mended first.
    NoCommand,
    Post(DeployCommand),
    /// The other stack must deploy first. The command deploys this one without waiting, if it has a diff already.
    WaitFor(&'a StackId, Option<DeployCommand>),
    /// No deploy command works until a person has restored or discarded the unsaved state.
    ResolveState(StateRemedy),
}

impl<'a> Standing<'a> {
    pub fn failure(&self) -> Option<&'a Failure> {
        if let Some(Why::Failed(failure) | Why::StepsLeft(failure) | Why::WaitsForDependency(failure)) = self.why {
            Some(failure)
        } else {
            None
        }
    }

    /// Whether we refused to work on the stack at all, which says nothing of the stack itself.
    pub fn was_turned_away(&self) -> bool {
        self.failure().is_some_and(|failure| matches!(failure.reason, Reason::Refused | Reason::OlderRelease))
    }

    pub fn cause(&self) -> Option<&'a Cause> {
        if let Some(Why::Stopped(cause)) = self.why { Some(cause) } else { None }
    }

    pub fn has_unsaved_state(&self) -> bool {
        matches!(self.next, NextStep::ResolveState(_))
    }

    /// The command that moves the stack on without skipping the order of stacks.
    pub fn command(&self) -> Option<&DeployCommand> {
        if let NextStep::Post(command) = &self.next { Some(command) } else { None }
    }
}

impl Outcome {
    pub fn standing(&self) -> Standing<'_> {
        let (state, why) = match self.preview() {
            Some(preview) if self.is_left_from_earlier_run() && preview.refresh.is_on() => {
                (State::Pending, Some(Why::StateHidesChanges))
            }
            Some(_) if self.is_left_from_earlier_run() => (State::Pending, Some(Why::LeftByEarlierMerge)),
            _ => (self.result.state(), why(&self.result)),
        };
        let (overview, earlier_blocker) = match &self.result {
            StackResult::Stopped(_, Cause::Blocked(by)) if state == State::Pending => (State::Blocked, Some(by)),
            StackResult::Pending(_) => (self.was.unwrap_or(state), self.blocker.as_ref()),
            result => (result.state_after(self.was), None),
        };
        let next = match (self.next_step(state, why), earlier_blocker) {
            // Drift needs its repair whatever the stack waits for.
            (NextStep::Post(command), Some(by)) if !matches!(why, Some(Why::Differs { drifted: 1.. })) => {
                NextStep::WaitFor(&by.id, Some(command).filter(|_| self.has_changes() || self.changes_outputs()))
            }
            (next, _) => next,
        };
        Standing { state, overview, earlier_blocker, why, next }
    }

    /// The state that people and their scripts are told.
    pub fn state(&self) -> State {
        self.standing().state
    }

    /// A carried stack was refused in its own run, so later runs only say that it still has changes.
    /// They repeat a policy's denial and unfinished steps, though, which the diff alone would not explain.
    fn is_left_from_earlier_run(&self) -> bool {
        let repeats_failure = self.is_denied() || self.has_unfinished_steps();
        self.carried && self.result.state().is_unresolved() && !repeats_failure
    }

    fn next_step<'a>(&self, state: State, why: Option<Why<'a>>) -> NextStep<'a> {
        if let StackResult::StateNotSaved(_, remedy) = self.result {
            return NextStep::ResolveState(remedy);
        }
        if let StackResult::Superseded { later: LaterCommit::LeftIt(Some(hash)), .. } = self.result {
            return NextStep::Post(DeployCommand::deploying(&self.id, hash, Refresh::Off));
        }
        let Some(preview) = self.preview().filter(|_| !self.is_denied() && !self.is_gone) else {
            return NextStep::NoCommand;
        };
        let command = || DeployCommand::deploying(&self.id, preview.hash, preview.refresh);
        let nothing_is_left = preview.diff.is_empty() && !preview.changes_outputs() && !preview.refresh.is_on();
        match (why, &self.result) {
            (Some(Why::Stopped(Cause::Blocked(blocker))), _) => {
                NextStep::WaitFor(&blocker.id, (!nothing_is_left).then(command))
            }
            (_, StackResult::Stopped(_, Cause::StateNotSaved(_))) => NextStep::NoCommand,
            (_, StackResult::Stopped(_, Cause::OnHold { hold, .. })) if hold.stops_commands() => NextStep::NoCommand,
            (Some(Why::Stopped(Cause::OutputsLeft)), _) => NextStep::Post(command()),
            // An empty diff has no fingerprint, so a command with its hash would accept any later change to outputs.
            (Some(Why::Failed(_)), StackResult::Failed { .. }) if nothing_is_left => NextStep::NoCommand,
            _ if state.is_unresolved() => NextStep::Post(command()),
            _ => NextStep::NoCommand,
        }
    }
}

fn why(result: &StackResult) -> Option<Why<'_>> {
    match result {
        StackResult::Waiting(failure) if !matches!(failure.reason, Reason::NoStateYet | Reason::AwaitsOutputs) => {
            Some(Why::WaitsForDependency(failure))
        }
        StackResult::StepsUnfinished { failure, deployed_now: None, .. } => Some(Why::StepsLeft(failure)),
        _ if result.failure().is_some() => result.failure().map(Why::Failed),
        StackResult::Stopped(_, cause) => Some(Why::Stopped(cause)),
        StackResult::Superseded { by, later, .. } => Some(Why::Superseded(by, *later)),
        StackResult::Deployed { overlapped_by, .. } => overlapped_by.as_ref().map(Why::Overlapped),
        StackResult::Pending(preview) if preview.refresh.is_on() => {
            Some(Why::Differs { drifted: preview.diff.drift().len() })
        }
        _ => None,
    }
}
