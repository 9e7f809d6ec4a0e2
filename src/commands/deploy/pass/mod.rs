//! One stack's way through the gate: its account, a fresh preview, the decision, the deploy, and the account again.

mod apply;
mod conclude;

use std::cell::{Cell, RefCell};

use apply::NotDeployed;

use super::{
    arrival::Standpoint,
    journal::Journal,
    pace::{Pace, Undecided},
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
            self, Blocker, Evidence, Facts, Verdict,
            outcome::{Cause, Outcome},
        },
        ids::{CommitId, JobId},
        ledger::{
            account::Account,
            event::{Applied, Seen, StackEvent},
            owed::{self, Owed},
        },
        stack::{Policy, Stack},
        state::State,
    },
    engine::Planned,
    render::run::{self, RunFault},
};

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
    /// It was settled earlier in this run, so no review speaks of the diff that it has now.
    SecondLook,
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
        let changes = if warrant == Warrant::SecondLook { Vec::new() } else { self.changes(&account) };
        let evidence: Vec<Evidence<'_>> =
            changes.iter().map(|change| Evidence::of(change, &stack.settings, self.job)).collect();
        let (confirmed, refresh) = match warrant {
            Warrant::Confirmed(code, refresh) => (Some(code), refresh),
            Warrant::Dispatched(code) => (Some(code), Refresh::Off),
            Warrant::Reviews | Warrant::OnlyLook | Warrant::SecondLook => (None, Refresh::Off),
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
