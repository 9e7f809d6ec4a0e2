//! What a pass leaves in the stack's account.

use super::Pass;
use crate::{
    core::{
        diff::preview::Refresh,
        failure::Reason,
        gate::{doubt, outcome::Outcome},
        ledger::event::{Seen, StackEvent},
        stack::Moment,
        state::State,
    },
    render::{
        failures::steps::StepFault,
        run::{self},
    },
};

impl Pass<'_> {
    /// Resolves any doubt about the state, and tells the account how the stack is left.
    pub(super) async fn conclude(&self, outcome: Outcome, seen: Seen) -> Outcome {
        let has_looked = outcome.preview.is_some() && !matches!(outcome.state, State::Superseded | State::Rehearsed);
        let can_examine = has_looked && !self.run_itself().engine.is_cancelled();
        let outcome = match self.account().is_in_doubt() {
            true if can_examine => self.examine(outcome, seen).await,
            true if outcome.state == State::InSync => outcome.failed(Reason::Cancelled.into()),
            _ => outcome,
        };
        let outcome = self.with_owed_steps(outcome, seen);
        match outcome.state {
            State::InSync => self.record(StackEvent::InSync { seen }),
            State::Skipped => self.record(StackEvent::Removed { position: seen.position }),
            state if state.is_open() => self.record(StackEvent::Left { seen, state }),
            _ => {}
        }
        outcome
    }

    /// A stack is not in sync while the steps after its last deploy are owed.
    fn with_owed_steps(&self, outcome: Outcome, seen: Seen) -> Outcome {
        if outcome.state != State::InSync || !self.account().owes_steps() {
            return outcome;
        }
        if !self.has_steps_after_deploy() {
            self.record(StackEvent::StepsDone);
            return outcome;
        }
        self.record(StackEvent::InSync { seen });
        outcome.owing_steps(StepFault::StillOwed.into())
    }

    pub(super) fn has_steps_after_deploy(&self) -> bool {
        !self.stack.settings.steps(Moment::AfterDeploy).is_empty()
    }

    /// Compares a plain preview with a refreshed one. If that shows more, it becomes the stack's diff, to be repaired.
    async fn examine(&self, mut outcome: Outcome, seen: Seen) -> Outcome {
        let previews = async {
            // After an apply, the preview that it began with is out of date.
            let is_current =
                outcome.refresh == Refresh::Off && !matches!(outcome.state, State::Deployed | State::Failed);
            let plain = match outcome.preview.clone().filter(|_| is_current) {
                Some(plain) => plain,
                None => self.look(Refresh::Off).await?,
            };
            let always_refreshes = self.stack.settings.refresh.is_on();
            let refreshed = if always_refreshes { None } else { Some(self.look(Refresh::On).await?) };
            Ok((refreshed.filter(|refreshed| doubt::hides_something(&plain.diff, &refreshed.diff)), plain))
        };
        match previews.await {
            Ok((Some(refreshed), plain)) => {
                let failure = outcome.failure.take().unwrap_or_else(run::in_doubt);
                Outcome { refresh: Refresh::On, cause: None, ..outcome.with_rest(&plain, refreshed).failed(failure) }
            }
            Ok((None, plain)) => {
                self.record(StackEvent::Cleared { seen });
                match outcome.state {
                    State::Failed => Outcome { refresh: Refresh::Off, ..outcome.with_rest(&plain, plain.clone()) },
                    _ => outcome,
                }
            }
            Err(failure) if outcome.state == State::InSync => {
                Outcome { preview: None, cause: None, ..outcome.failed(failure) }
            }
            Err(_) if outcome.state == State::Failed => Outcome { preview: None, ..outcome },
            Err(_) => outcome,
        }
    }
}
