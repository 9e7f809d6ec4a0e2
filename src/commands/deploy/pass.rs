//! One stack's way through the gate: its account, a fresh preview, the decision, the deploy, and the account again.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use tokio::time::Instant;

use super::{
    arrival::Standpoint,
    journal::Journal,
    pace::{Pace, Undecided},
    scopes,
};
use crate::{
    commands::{Run, preview},
    core::{
        diff::{
            code::Code,
            preview::{Preview, PreviewRequest, Purpose, Refresh},
        },
        failure::{Failure, Reason},
        gate::{
            self, Blocker, Evidence, Facts, Verdict, doubt,
            outcome::{Cause, Outcome},
        },
        ids::{CommitId, JobId},
        ledger::{
            account::Account,
            event::{Applied, MovedBy, Seen, StackEvent},
            mark::Stage,
            owed::{self, Owed},
        },
        stack::{Moment, Policy, Stack},
        state::State,
    },
    engine::{PendingDeploy, Planned},
    github::{self, Ending},
    render::{
        failures::steps::StepFault,
        run::{self, RunFault},
    },
};

/// If opening a deployment took longer than this, the last look is no longer "just before".
const STALE_LOOK: Duration = Duration::from_secs(2);
/// So often a stack is previewed while other runs keep changing its account.
const MOST_TRIES: usize = 3;

/// What a run may do with a stack.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Warrant {
    /// It deploys by the reviews in its account.
    Reviews,
    Confirmed(Code, Refresh),
    /// A dispatch has no verb, so its code may be that of a repair.
    Dispatched(Code),
    OnlyLook,
}

/// A stack's outcome, with what the reports need to know of its account.
pub struct Passed {
    pub outcome: Outcome,
    pub owed: Vec<Owed>,
    /// How an earlier run had left it.
    pub was: Option<State>,
    /// The gate let it through, whatever came of the deploy.
    pub got_through: bool,
}

pub struct Pass<'a> {
    pub journal: &'a Journal<'a>,
    pub standpoint: &'a Standpoint,
    pub job: &'a JobId,
    pub stack: &'a Stack,
    pub blocker: Option<Blocker>,
    pub pace: &'a Pace,
    pub undecided: Cell<Option<Undecided<'a>>>,
    /// If its diff only deletes, stacks that depend on it may have to go first.
    pub may_defer: Cell<bool>,
    /// GitHub's faults that change no outcome.
    pub faults: &'a RefCell<Vec<RunFault>>,
}

/// How one preview and what followed from it ended.
enum Round {
    Decided(Outcome),
    /// The gate let it through.
    Tried(Outcome),
    /// It only deletes, and nothing has been decided.
    Deferred,
    /// Another run changed the stack's account after the preview.
    Overtaken,
}

/// Why the tool did not deploy a plan that the gate let through.
enum NotDeployed {
    Superseded(CommitId),
    Overtaken,
    Failed(Failure),
}

impl From<github::Error> for NotDeployed {
    fn from(error: github::Error) -> Self {
        Self::Failed(RunFault::from(error).into())
    }
}

impl Passed {
    pub fn of_changes(outcome: Outcome, owed: Vec<Owed>) -> Self {
        let pulls = owed::responsible(&owed).iter().map(|pull| pull.number).collect();
        Self { outcome: Outcome { pulls, ..outcome }, owed, was: None, got_through: false }
    }
}

impl Pass<'_> {
    /// Gives nothing if the stack is deferred.
    pub async fn run(&self, warrant: Warrant) -> Option<Passed> {
        let account = self.account();
        let (owed, was, moved_by) = (self.changes(&account), account.left, account.moved_by);
        let (outcome, got_through) = self.go_through(warrant).await?;
        let mut passed = Passed { was, got_through, ..Passed::of_changes(outcome, owed) };
        // A stack that has changes of its own in this run is not the dependency's news.
        if passed.owed.iter().all(|change| change.position <= self.standpoint.own_after || !change.is_close()) {
            passed.outcome.pulls.extend(moved_by.iter().flat_map(|moved| &moved.pulls).map(|pull| pull.number));
            passed.outcome.pulls.sort();
            passed.outcome.pulls.dedup();
        }
        Some(passed)
    }

    async fn go_through(&self, mut warrant: Warrant) -> Option<(Outcome, bool)> {
        let id = &self.stack.id;
        for _ in 0..MOST_TRIES {
            if let Some(by) = self.superseding() {
                return Some((Outcome::superseded(id, by), false));
            }
            if let Some(error) = self.pace.outage.borrow().clone() {
                return Some((Outcome::previewed(id, Err(RunFault::from(error).into())), true));
            }
            let seen = self.seen();
            match self.round(warrant, seen).await {
                Round::Decided(outcome) => {
                    let outcome = self.conclude(outcome, seen).await;
                    match warrant {
                        Warrant::Dispatched(code) if is_repaired_by(&outcome, code) => {
                            warrant = Warrant::Confirmed(code, Refresh::On);
                        }
                        _ => return Some((outcome, false)),
                    }
                }
                Round::Tried(outcome) => return Some((self.conclude(outcome, self.seen()).await, true)),
                Round::Deferred => return None,
                Round::Overtaken => {}
            }
        }
        Some((self.conclude(Outcome::previewed(id, Err(run::kept_overtaken())), self.seen()).await, true))
    }

    async fn round(&self, warrant: Warrant, seen: Seen) -> Round {
        let (run, stack, account) = (self.run_itself(), self.stack, self.account());
        let changes = self.changes(&account);
        let evidence: Vec<Evidence<'_>> =
            changes.iter().map(|change| Evidence::of(change, &stack.settings, self.job)).collect();
        let (confirmed, refresh) = match warrant {
            Warrant::Confirmed(code, refresh) => (Some(code), refresh),
            Warrant::Dispatched(code) => (Some(code), Refresh::Off),
            Warrant::Reviews | Warrant::OnlyLook => (None, Refresh::Off),
        };
        let has_usable_review =
            stack.settings.deploy != Policy::OnRequest && gate::counting(&evidence).any(|(one, _)| !one.spent);
        let may_deploy = confirmed.is_some() || (warrant == Warrant::Reviews && has_usable_review);
        let purpose = if may_deploy && !run.dry_run { Purpose::Deploy } else { Purpose::Look };
        let Planned { preview: fresh, deploy } = match self.preview(purpose, refresh).await {
            Ok(planned) => planned,
            Err(failure) => return Round::Decided(self.failed_preview(failure)),
        };
        if fresh.denial.is_some() {
            return Round::Decided(Outcome { refresh, ..Outcome::previewed(&stack.id, Ok(fresh)) });
        }
        if self.may_defer.take() && fresh.only_deletes() {
            return Round::Deferred;
        }
        let verdict = gate::decide(&Facts {
            settings: &stack.settings,
            fresh: &fresh,
            key_id: run.key_id,
            evidence: &evidence,
            settled: account.owed_at(seen.position).is_empty(),
            deploys: &account.last_deploys(),
            confirmed,
            blocker: self.blocker.clone(),
            deployed_dependency: account.moved_by.as_ref().map(|moved| &moved.dependency),
        });
        let applied = Applied::Deployed { sum: fresh.sum, refreshed: refresh.or(stack.settings.refresh).is_on() };
        let (code, outcome) = (fresh.code, Outcome { refresh, ..Outcome::previewed(&stack.id, Ok(fresh)) });
        match verdict {
            Verdict::InSync => Round::Decided(outcome),
            Verdict::Stop(cause) => {
                drop(deploy);
                let _tool = self.pace.tool().await;
                Round::Decided(preview::with_unsteady_paths(run, stack, outcome.stopped(cause)).await)
            }
            Verdict::Deploy if !may_deploy => Round::Decided(Outcome { state: State::Pending, ..outcome }),
            Verdict::Deploy if run.dry_run => Round::Tried(Outcome { state: State::Rehearsed, ..outcome }),
            Verdict::Deploy => match self.deploy(deploy, seen, code, applied).await {
                Ok(()) => Round::Tried(Outcome { state: State::Deployed, ..outcome }),
                Err(NotDeployed::Superseded(by)) => Round::Tried(outcome.stopped(Cause::Superseded(by))),
                Err(NotDeployed::Failed(failure)) if failure.reason == Reason::Step => {
                    let preview = self.look(Refresh::Off).await.ok();
                    Round::Tried(Outcome { preview, refresh: Refresh::Off, ..outcome.owing_steps(failure) })
                }
                Err(NotDeployed::Failed(failure)) => Round::Tried(outcome.failed(failure)),
                Err(NotDeployed::Overtaken) => Round::Overtaken,
            },
        }
    }

    /// Behind a dependency that nobody is at fault for, a preview may fail for want of what that will bring.
    fn failed_preview(&self, failure: Failure) -> Outcome {
        let mut outcome = Outcome::previewed(&self.stack.id, Err(failure));
        if self.blocker.as_ref().is_some_and(|blocker| blocker.excused) {
            preview::wait_if_it_helps(&mut outcome);
        }
        outcome
    }

    /// Announces the apply, looks whether another run was first, and only then lets the tool go.
    async fn deploy(
        &self,
        mut deploy: Box<dyn PendingDeploy + '_>,
        seen: Seen,
        code: Code,
        success: Applied,
    ) -> Result<(), NotDeployed> {
        let (branch_run, run, pace) = (self.journal.branch_run, self.run_itself(), self.pace);
        drop(self.undecided.take());
        // In a wave, a stack that held its turn would keep others from their previews.
        if !pace.in_waves {
            deploy.wait_for_turn().await;
        }
        if run.engine.is_cancelled() {
            return Err(NotDeployed::Failed(Reason::Cancelled.into()));
        }
        let pulls = self.account().proposals_at(seen.position);
        self.record(StackEvent::Began { job: self.job.clone(), seen });
        let has_steps = self.has_steps_after_deploy();
        if has_steps {
            self.record(StackEvent::StepsOwed { job: self.job.clone() });
        }
        let mut deployment = None;
        let mut _tool = None;
        let may_go = async {
            pace.until_the_wave_has_decided().await;
            self.announce(seen).await?;
            let looked = Instant::now();
            _tool = pace.tool().await;
            if run.engine.is_cancelled() && pace.in_waves {
                return Err(NotDeployed::Failed(Reason::Cancelled.into()));
            }
            deployment = Some(pace.open(branch_run, self.stack, code).await?);
            if looked.elapsed() > STALE_LOOK && !pace.in_waves {
                self.journal.look().await?;
            }
            self.is_still_ours()
        };
        let (result, applied, ending) = match may_go.await {
            Err(kept_back) => (Err(kept_back), Applied::KeptBack, Ending::Inactive),
            Ok(()) => match deploy.run().await {
                Ok(()) => (Ok(()), success, Ending::Success),
                Err(failure) if failure.reason == Reason::Step => {
                    (Err(NotDeployed::Failed(failure)), success, Ending::Failure)
                }
                Err(failure) if failure.reason.precedes_any_change() => {
                    (Err(NotDeployed::Failed(failure)), Applied::KeptBack, Ending::Failure)
                }
                Err(failure) => (Err(NotDeployed::Failed(failure)), Applied::Failed, Ending::Failure),
            },
        };
        self.record(StackEvent::Ended { job: self.job.clone(), result: applied });
        match applied {
            Applied::KeptBack if has_steps => self.record(StackEvent::StepsNotNeeded { job: self.job.clone() }),
            _ if result.is_ok() && self.account().owes_steps() => self.record(StackEvent::StepsDone),
            _ => {}
        }
        if applied != Applied::KeptBack {
            scopes::move_dependents(
                self.journal,
                &MovedBy { dependency: self.stack.id.clone(), position: seen.position, pulls },
            );
        }
        if let Some(listed) = deployment
            && let Err(error) = pace.close(branch_run, listed, &self.stack.id, ending).await
        {
            self.faults.borrow_mut().push(error.into());
        }
        result
    }

    /// Stores that the apply begins, and only then looks.
    async fn announce(&self, seen: Seen) -> Result<(), NotDeployed> {
        let written = self.journal.write(Stage::Deploying, seen.position).await;
        if let Some(error) = written.as_ref().err().filter(|error| error.is_outage()) {
            self.pace.outage.replace(Some(error.clone()));
        }
        written?;
        match self.pace.in_waves {
            true => self.journal.look_once_after_the_write().await?,
            false => self.journal.look().await?,
        }
        self.is_still_ours()
    }

    fn is_still_ours(&self) -> Result<(), NotDeployed> {
        match self.superseding() {
            Some(by) => Err(NotDeployed::Superseded(by)),
            None if self.account().is_applied_by(self.job) => Ok(()),
            None => Err(NotDeployed::Overtaken),
        }
    }

    /// Resolves any doubt about the state, and tells the account how the stack is left.
    async fn conclude(&self, outcome: Outcome, seen: Seen) -> Outcome {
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

    fn has_steps_after_deploy(&self) -> bool {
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

    async fn preview(&self, purpose: Purpose, refresh: Refresh) -> Result<Planned<'_>, Failure> {
        let request = PreviewRequest { purpose, refresh: refresh.or(self.stack.settings.refresh) };
        let _tool = self.pace.tool().await;
        self.run_itself().engine.preview(self.stack, request).await
    }

    async fn look(&self, refresh: Refresh) -> Result<Preview, Failure> {
        Ok(self.preview(Purpose::Look, refresh).await?.preview)
    }

    /// What the stack owes. If that is nothing, it is what the run's own push once made it owe: the job that deployed
    /// those changes may do so again, and no other.
    fn changes(&self, account: &Account) -> Vec<Owed> {
        let owed = account.owed_at(self.standpoint.position);
        if !owed.is_empty() {
            return owed;
        }
        let spent_by = Some(account.last_deployed_by().cloned().unwrap_or_else(JobId::unknown));
        let settled = self.standpoint.own_push.get(&self.stack.id).into_iter().flatten();
        settled.map(|change| Owed { spent_by: spent_by.clone(), ..change.clone() }).collect()
    }

    fn run_itself(&self) -> &Run<'_> {
        self.journal.branch_run.run
    }

    fn account(&self) -> Account {
        self.journal.ledger().account(&self.stack.id).clone()
    }

    fn seen(&self) -> Seen {
        Seen { position: self.standpoint.position, revision: self.journal.ledger().account(&self.stack.id).revision }
    }

    fn superseding(&self) -> Option<CommitId> {
        self.journal.ledger().superseding(&self.stack.id, self.standpoint.position).cloned()
    }

    fn record(&self, event: StackEvent) {
        self.journal.record(event.of(&self.stack.id));
    }
}

fn is_repaired_by(outcome: &Outcome, code: Code) -> bool {
    outcome.refresh.is_on() && outcome.preview.as_ref().is_some_and(|preview| preview.is_confirmed_by(code))
}
