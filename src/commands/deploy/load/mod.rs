//! The first stage: reads the ledger, brings it up to the run's commit, and reads the ledgers of other scopes.

mod absent;
mod changes;
mod compat;
mod first_run;
mod former;
mod links;
mod locate;
mod old_scope;
mod other_scopes;
mod pushers;
mod queued;
mod range;
mod takeover;

use std::collections::BTreeMap;

pub use locate::Halt;
use locate::Located;
pub use queued::AsIfMerged;
use takeover::Handover;

use super::{
    journal::Journal,
    listing::{Reach, read_ledger},
    request::{Attempt, DeployJob, Request, Trigger},
};
use crate::commands::{BranchRun, Run, fault::RunFault};
use crate::core::deploy::{RunPosition, Selector, SettledStack, dependents};
use crate::core::gate::Blocker;
use crate::core::ids::{JobId, StackId};
use crate::core::ledger::{Event, Ledger, RunPhase};
use crate::core::stack::{Memberships, Renames, Stack};

/// How often a run tries to add its commits to the ledger while other runs keep getting there first.
const MOST_TRIES: usize = 5;

/// The ledger, and the run's place in it. At a terminal the ledger is empty.
#[derive(Default)]
pub struct Loaded<'a> {
    pub journal: Journal<'a>,
    pub at: RunPosition,
    /// The dependencies in other scopes that have not deployed.
    pub foreign_blockers: BTreeMap<StackId, Blocker>,
    /// The stacks that have undeployed changes and whose files the checkout lacks. They have failed already.
    pub not_checked_out: Vec<SettledStack>,
    /// The teams of the person who gave the commands.
    memberships: Memberships,
    /// The run adds commits to the ledger, which another run may be doing at the same time.
    adds_commits: bool,
    handovers: Vec<Handover>,
}

/// The ledger with the commits that no deploy run has recorded, and the renames in those. Nothing is stored.
pub async fn read_ledger_up_to_commit(branch_run: BranchRun<'_>) -> Result<(Ledger, Renames), RunFault> {
    let stored = read_ledger(branch_run).await?;
    if stored.head.as_ref().is_none_or(|head| head.commit == *branch_run.commit) {
        return Ok((stored, Renames::new()));
    }
    match Loaded::look(branch_run, &DeployJob { id: JobId::unknown(), attempt: Attempt::First }).await {
        Ok(Loaded { journal, at, .. }) => Ok((journal.ledger().clone(), at.renames)),
        Err(Halt::Fault(fault)) => Err(fault),
        Err(_) => Ok((stored, Renames::new())),
    }
}

impl<'a> Loaded<'a> {
    /// Stores nothing yet, so that a command can still be refused without leaving a trace.
    pub async fn read(request: Request<'a>) -> Result<Self, Halt> {
        let Some(trigger @ Trigger { branch_run, .. }) = request.trigger() else { return Ok(Self::default()) };
        if let Some(comment) = request.comment()
            && let Some(refusal) = comment.objection(branch_run, request.freeze_command().is_some()).await?
        {
            return Err(Halt::Refused(refusal));
        }
        // An older release kept no ledger, so a job that runs again must search its whole log for a later run.
        let reach = match trigger.job.attempt {
            Attempt::First => Reach::ToLastFinishedRun,
            Attempt::Repeated => Reach::ToFirstRecord,
        };
        let mut loaded = Self { journal: Journal::open(branch_run, reach).await?, ..Self::default() };
        loaded.locate(trigger).await?;
        loaded.read_memberships(branch_run, request.person(), &request.named_stacks()).await;
        Ok(loaded)
    }

    /// Brings the ledger up to the run's commit, in memory.
    async fn locate(&mut self, trigger: Trigger<'_>) -> Result<(), Halt> {
        let branch_run = trigger.branch_run;
        Located { at: self.at, adds_commits: self.adds_commits, handovers: self.handovers } =
            locate::find(&self.journal, trigger).await?;
        other_scopes::copy_unsaved_states(branch_run, &self.journal).await?;
        let may_be_late = trigger.push.is_none() || trigger.job.attempt == Attempt::Repeated;
        if let Some(tip) = self.at.tip.as_ref().filter(|_| may_be_late) {
            self.at.claimed_since = branch_run.claims_between(branch_run.commit, tip).await?;
        }
        Ok(())
    }

    /// The ledger as this request's run would have it when it selects its stacks. Nothing is stored.
    pub async fn rehearse(request: Request<'a>) -> Result<Self, Halt> {
        let stored = Self::read(request).await?;
        let mut loaded = Self { journal: stored.journal.in_memory(), ..stored };
        if let Some(trigger) = request.trigger() {
            loaded.add_what_the_ledger_cannot_know(trigger.branch_run).await?;
        }
        Ok(loaded)
    }

    /// The ledger as a deploy run of this commit would find it, for a run that stores nothing.
    pub async fn look(branch_run: BranchRun<'a>, job: &DeployJob) -> Result<Self, Halt> {
        let journal = Journal::open(branch_run, Reach::ToLastFinishedRun).await?.in_memory();
        let Located { mut at, .. } = locate::find(&journal, Trigger { branch_run, job, push: None }).await?;
        if let Some(tip) = &at.tip {
            at.claimed_since = branch_run.claims_between(branch_run.commit, tip).await?;
        }
        other_scopes::copy_unsaved_states(branch_run, &journal).await?;
        let mut loaded = Self { journal, at, ..Self::default() };
        loaded.add_what_the_ledger_cannot_know(branch_run).await?;
        Ok(loaded)
    }

    /// Lends the ledger to the pure code that selects stacks.
    pub fn select<'r, T>(&self, run: &Run<'r>, select: impl FnOnce(Selector<'r, '_>) -> T) -> T {
        select(Selector {
            catalog: run.catalog(),
            scope: run.scope,
            ledger: &self.journal.ledger(),
            at: &self.at,
            memberships: &self.memberships,
        })
    }

    /// Reads the person's teams, as far as they decide who may give commands for these stacks.
    pub async fn read_memberships(&mut self, branch_run: BranchRun<'_>, person: &str, stacks: &[&Stack]) {
        for stack in stacks {
            let guards = self.select(branch_run.run, |selector| selector.guards(stack));
            for list in [&guards.approvers, &guards.break_glass] {
                branch_run.add_memberships(&mut self.memberships, list, [person]).await;
            }
        }
    }

    /// Stores that the run has started, and adds what the ledger cannot know by itself.
    /// The events of the `commands`, such as a freeze, go out with the run's very first write.
    pub async fn start(&mut self, request: Request<'_>, commands: Vec<Event>) -> Result<(), Halt> {
        let Some(trigger) = request.trigger() else { return Ok(()) };
        self.announce_start(trigger, commands).await?;
        self.add_what_the_ledger_cannot_know(trigger.branch_run).await?;
        // Only the run that adds a removal to the ledger has seen the removed stack, so even a command must record it.
        if trigger.push.is_some() || self.adds_commits {
            let not_checked_out = absent::find(trigger.branch_run, &self.journal, &self.at).await?;
            self.not_checked_out = trigger.push.map(|_| not_checked_out).unwrap_or_default();
        }
        Ok(())
    }

    async fn add_what_the_ledger_cannot_know(&mut self, branch_run: BranchRun<'_>) -> Result<(), RunFault> {
        let run = branch_run.run;
        if self.journal.ledger().has_lost_events {
            self.journal.record([Event::Recheck { stacks: run.stacks().map(|stack| stack.id.clone()).collect() }]);
        }
        self.note_unreported_applies(run);
        self.foreign_blockers = other_scopes::read(branch_run, &self.journal, self.at.position).await?;
        let ledger = self.journal.ledger().clone();
        self.at.former_dependents = branch_run.former_dependents(&ledger, self.at.position).await?;
        Ok(())
    }

    /// We write before we read, so that of two concurrent runs at least one sees the other.
    async fn announce_start(&mut self, trigger: Trigger<'_>, mut commands: Vec<Event>) -> Result<(), Halt> {
        for _ in 0..MOST_TRIES {
            // These go first: if our landing were stored without them, no later run would make up for that.
            if !self.store_handovers(trigger.branch_run).await? {
                self.journal.forget_unwritten();
                self.locate(trigger).await?;
                continue;
            }
            let position = self.at.position;
            self.journal.record(commands.drain(..));
            if trigger.job.attempt == Attempt::Repeated {
                // `Started` forgets the applies of this job's earlier attempt, so their dependents must be told first.
                self.note_unreported_applies(trigger.branch_run.run);
            }
            self.journal.record([Event::Started { job: trigger.job.id.clone(), push: trigger.push.map(|_| position) }]);
            self.journal.write(RunPhase::Started, position).await?;
            let departed = self.departed_stacks(trigger.branch_run.run);
            self.journal.sync().await?;
            // Another scope has just taken a stack. If it did so after a forced push, no position tells us to keep off.
            if self.departed_stacks(trigger.branch_run.run) > departed {
                locate::require_on_branch(trigger.branch_run).await?;
            }
            let head = self.journal.ledger().head.clone();
            let is_our_head = head.is_some_and(|it| it.position == position && it.commit == *trigger.branch_run.commit);
            if !self.adds_commits || is_our_head {
                return Ok(());
            }
            self.locate(trigger).await?;
        }
        Err(RunFault::TooManyRuns.into())
    }

    /// Gives whether the histories that we have copied from other scopes still hold.
    async fn store_handovers(&mut self, branch_run: BranchRun<'_>) -> Result<bool, RunFault> {
        let mut all_hold = true;
        for handover in self.handovers.drain(..).filter(|_| !branch_run.run.dry_run) {
            all_hold &= handover.store(branch_run).await?;
        }
        Ok(all_hold)
    }

    fn departed_stacks(&self, run: &Run<'_>) -> usize {
        run.stacks().filter(|stack| self.journal.ledger().history(&stack.id).departure.is_some()).count()
    }

    fn note_unreported_applies(&self, run: &Run<'_>) {
        let deploys = dependents::unreported_deploys(run.catalog(), run.scope, &self.journal.ledger());
        self.journal.tell_dependents(run, deploys);
    }
}
