//! Takes stacks through the gate in the order of their dependencies, side by side where they have none.

mod removals;

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::Instant;

use super::{
    arrival::{Occasion, Standpoint},
    journal::Journal,
    order::Order,
    pace::{Pace, Undecided},
    pass::{Pass, Passed, Warrant},
    scopes,
};
use crate::{
    commands::{Run, preview},
    core::{
        diff::preview::Purpose,
        gate::{Blocker, outcome::Outcome},
        ids::StackId,
        ledger::{event::Event, mark::Stage},
        stack::Stack,
        state::State,
    },
    github,
    render::run::RunFault,
};

/// Why a stack is in a rollout.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The run answers for it.
    Own(Warrant),
    /// An earlier run left it. It becomes the run's own if it gets through the gate, or a dependency deploys.
    Carried(Warrant),
    /// It is previewed only if a dependency deploys.
    Dependent,
}

pub struct Rollout<'a> {
    journal: &'a Journal<'a>,
    standpoint: &'a Standpoint,
    occasion: Occasion<'a>,
    roles: BTreeMap<&'a StackId, (&'a Stack, Role)>,
    /// The stacks that keep their dependents back, those of other scopes among them.
    blockers: RefCell<BTreeMap<StackId, Blocker>>,
    deployed: RefCell<BTreeSet<StackId>>,
    faults: RefCell<Vec<RunFault>>,
}

/// What came of a stack's turn.
enum Turn<'a> {
    Passed(Box<Passed>),
    NotNeeded,
    /// It only deletes, and so do these stacks that depend on it. It has another turn after them.
    Deferred(Vec<&'a StackId>),
}

/// How a rollout ended.
pub struct RolledOut {
    /// Sorted by id.
    pub stacks: Vec<Passed>,
    /// GitHub's faults that changed no outcome.
    pub faults: Vec<RunFault>,
}

impl<'a> Rollout<'a> {
    /// Also brings into the accounts what they cannot know by themselves.
    pub async fn new(
        journal: &'a Journal<'a>,
        standpoint: &'a Standpoint,
        occasion: Occasion<'a>,
    ) -> github::Result<Self> {
        let run = journal.branch_run.run;
        if journal.ledger().is_unsure {
            journal.record(Event::Recheck { stacks: run.stacks().map(|stack| stack.id.clone()).collect() });
        }
        scopes::move_behind_unreported_applies(journal);
        let blockers = scopes::consult(journal, standpoint.position).await?.into();
        let (roles, deployed, faults) = Default::default();
        Ok(Self { journal, standpoint, occasion, roles, blockers, deployed, faults })
    }

    /// The first role that a stack is given stands.
    pub fn add(&mut self, stack: &'a Stack, role: Role) {
        self.roles.entry(&stack.id).or_insert((stack, role));
    }

    fn run_itself(&self) -> &'a Run<'a> {
        self.journal.branch_run.run
    }

    /// Takes every stack through the gate, and stores the accounts.
    pub async fn run(mut self) -> RolledOut {
        self.add_dependents();
        let pace = Pace::new(self.roles.len(), self.run_itself().concurrency);
        let mut stacks = self.pass_all(&pace).await;
        self.look_again(&mut stacks, &pace).await;
        let closed = pace.close_shared(self.journal.branch_run).await;
        self.faults.get_mut().extend(closed.err().map(Into::into));
        stacks.sort_by(|a, b| a.outcome.id.cmp(&b.outcome.id));
        if !self.run_itself().dry_run {
            self.note_overlaps(&mut stacks).await;
            let finished = self.finish().await;
            self.faults.get_mut().extend(finished.err().map(Into::into));
        }
        RolledOut { stacks, faults: self.faults.into_inner() }
    }

    fn add_dependents(&mut self) {
        let run = self.run_itself();
        let may_deploy = |role: &Role| !matches!(role, Role::Carried(Warrant::OnlyLook));
        let deploying: Vec<&StackId> =
            self.roles.iter().filter(|(_, (_, role))| may_deploy(role)).map(|(id, _)| *id).collect();
        let dependents = deploying.into_iter().flat_map(|id| run.catalog().graph.direct_dependents(id));
        for stack in dependents.filter(|id| run.scope.holds(id)).filter_map(|id| run.catalog().get(id)) {
            self.add(stack, Role::Dependent);
        }
    }

    async fn pass_all(&self, pace: &Pace) -> Vec<Passed> {
        let run = self.run_itself();
        let graph = &run.catalog().graph;
        let mut order = Order::new(graph, self.roles.keys().copied());
        let mut waiting: Vec<&Stack> = self.roles.values().map(|(stack, _)| *stack).collect();
        waiting.sort_by_key(|stack| graph.rank(&stack.id));
        let is_ours = |stack: &&Stack| self.journal.ledger().superseding(&stack.id, self.standpoint.position).is_none();
        let ours: Vec<&Stack> = waiting.iter().copied().filter(is_ours).collect();
        run.engine.prepare(&ours, Purpose::Deploy).await;

        let (mut running, mut passed, mut deferred) = (FuturesUnordered::new(), Vec::new(), BTreeSet::new());
        let with_steps =
            run.catalog().stacks().iter().filter(|stack| pace.in_waves && !stack.settings.steps.is_empty());
        let with_steps: BTreeSet<&str> = with_steps.map(|stack| stack.path.as_str()).collect();
        loop {
            // Stacks that take turns in a directory cannot wait for each other in one wave.
            let mut entered = BTreeSet::new();
            let may_start = |stack: &mut &'a Stack| {
                order.is_ready(&stack.id) && (!with_steps.contains(stack.path.as_str()) || entered.insert(&stack.path))
            };
            let ready: Vec<&Stack> = waiting.extract_if(.., may_start).take(pace.room(running.len())).collect();
            for stack in ready {
                let behind =
                    if deferred.contains(&stack.id) { Vec::new() } else { self.owing_dependents(stack, &waiting) };
                let (needs, undecided) = (order.needs(&stack.id).clone(), pace.join());
                running.push(async move { (stack, self.pass(stack, &needs, behind, (pace, undecided)).await) });
            }
            let Some((stack, turn)) = running.next().await else { return passed };
            match turn {
                Turn::Passed(one) => {
                    preview::announce(run, &one.outcome.as_reported(), order.ended(), self.roles.len());
                    passed.push(*one);
                    order.end(&stack.id);
                }
                Turn::NotNeeded => order.end(&stack.id),
                Turn::Deferred(removals) => {
                    removals.into_iter().for_each(|dependent| order.turn_around(&stack.id, dependent));
                    deferred.insert(&stack.id);
                    waiting.insert(0, stack);
                }
            }
        }
    }

    async fn pass(
        &self,
        stack: &Stack,
        needs: &BTreeSet<&StackId>,
        behind: Vec<&'a Stack>,
        (pace, undecided): (&Pace, Undecided<'_>),
    ) -> Turn<'a> {
        let role = self.roles[&stack.id].1;
        let began = Instant::now();
        let follows_a_deploy = stack.settings.depends_on.iter().any(|id| self.deployed.borrow().contains(id));
        let warrant = match role {
            Role::Own(warrant) | Role::Carried(warrant) => warrant,
            Role::Dependent if follows_a_deploy => Warrant::Reviews,
            Role::Dependent => return Turn::NotNeeded,
        };
        let pass = Pass {
            journal: self.journal,
            standpoint: self.standpoint,
            job: &self.occasion.job.id,
            stack,
            blocker: self.blocker(&stack.id, role, needs),
            pace,
            undecided: Some(undecided).into(),
            may_defer: (!behind.is_empty()).into(),
            faults: &self.faults,
        };
        let Some(mut passed) = pass.run(warrant).await else {
            drop(pass);
            return Turn::Deferred(self.removals(behind).await);
        };
        let outcome = &mut passed.outcome;
        outcome.took = began.elapsed();
        // An apply can succeed, and the stack still fail for what its state hides.
        let is_last_deploy = self.journal.ledger().account(&stack.id).last_deployed_by() == Some(pass.job);
        if outcome.state == State::Deployed || (passed.got_through && is_last_deploy) {
            self.deployed.borrow_mut().insert(stack.id.clone());
        }
        self.note_if_blocking(outcome);
        outcome.carried = matches!(role, Role::Carried(_)) && !passed.got_through && !follows_a_deploy;
        Turn::Passed(passed.into())
    }

    fn note_if_blocking(&self, outcome: &Outcome) {
        if outcome.state.is_open() || outcome.state == State::Superseded {
            // One that is blocked itself passes the question of fault on to what blocks it.
            let excused = !outcome.is_fault() || outcome.state == State::Blocked;
            self.blockers.borrow_mut().insert(outcome.id.clone(), Blocker::new(&outcome.id, excused));
        }
    }

    /// Of those that must go first, the one that is most to blame for keeping the stack back.
    fn blocker(&self, stack: &StackId, role: Role, needs: &BTreeSet<&StackId>) -> Option<Blocker> {
        let is_confirmed = |role: Role| matches!(role, Role::Own(Warrant::Confirmed(..) | Warrant::Dispatched(_)));
        // A person who confirms a stack has seen how the others stand, except those of the same command.
        let binds =
            |id: &&&StackId| !is_confirmed(role) || self.roles.get(*id).is_some_and(|(_, other)| is_confirmed(*other));
        let (blockers, graph) = (self.blockers.borrow(), &self.run_itself().catalog().graph);
        let binding = needs.iter().filter(binds).filter_map(|id| blockers.get(*id));
        let blocker = binding.min_by_key(|blocker| (blocker.excused, graph.rank(&blocker.id)))?;
        Some(Blocker { is_dependent: graph.dependencies(&blocker.id).contains(stack), ..blocker.clone() })
    }

    /// A later run that began after our last look may have previewed a stack just before we changed it.
    async fn note_overlaps(&self, stacks: &mut [Passed]) {
        if self.deployed.borrow().is_empty() {
            return;
        }
        if let Err(error) = self.journal.look().await {
            self.faults.borrow_mut().push(error.into());
        }
        for Passed { outcome, .. } in stacks.iter_mut().filter(|passed| passed.outcome.state == State::Deployed) {
            outcome.overlapped = self.journal.ledger().superseding(&outcome.id, self.standpoint.position).cloned();
        }
    }

    async fn finish(&self) -> github::Result<()> {
        let (run, position) = (self.run_itself(), self.standpoint.position);
        // After a cancel, the next run answers for this one's changes too.
        if self.occasion.push.is_some() && !run.engine.is_cancelled() {
            self.journal.record(Event::Finished { position });
        }
        if let Some(id) = self.journal.write(Stage::Finished, position).await?
            && let Err(error) = self.journal.branch_run.github.end_mark(id).await
        {
            run.log.say(error);
        }
        Ok(())
    }
}
