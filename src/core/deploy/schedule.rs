//! Whose turn it is, and which stack blocks which. Dependencies go first, except where both stacks only delete.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{
    order::Order,
    run_position::FormerDependents,
    select::{Role, Selection},
    settle::SettledStack,
};
use crate::core::diff::Preview;
use crate::core::gate::{Authority, Blocker, Cause};
use crate::core::ids::StackId;
use crate::core::outcome::{Outcome, StackResult};
use crate::core::stack::{Catalog, DependencyGraph, DeployMode, ReadsOutputs, Stack};
use crate::core::state::State;

pub struct Schedule<'a> {
    catalog: &'a Catalog,
    graph: &'a DependencyGraph,
    selection: Selection<'a>,
    former_dependents: &'a FormerDependents,
    order: Order<'a>,
    /// The stacks that have not had their turn, dependencies first.
    waiting: Vec<&'a Stack>,
    /// The stacks that have let their dependents go first. Each does so only once.
    sent_back: BTreeSet<&'a StackId>,
    /// The stacks that did not deploy and so block others, those of other scopes included.
    blockers: BTreeMap<StackId, Blocker>,
    deployed: BTreeSet<StackId>,
    /// Those of them whose deploy is known to have left their outputs alone.
    kept_outputs: BTreeSet<StackId>,
}

pub struct Turn<'a> {
    pub stack: &'a Stack,
    /// It is `None` if the stack needs no preview after all, because none of its dependencies has deployed.
    pub authority: Option<Authority>,
    pub blocker: Option<Blocker>,
    /// The dependents that have changes of their own and have not had their turn, nearest first.
    pub waiting_dependents: Vec<&'a Stack>,
}

impl<'a> Schedule<'a> {
    /// `blockers` are the dependencies in other scopes that have not deployed.
    pub fn new(
        catalog: &'a Catalog,
        selection: Selection<'a>,
        blockers: BTreeMap<StackId, Blocker>,
        former_dependents: &'a FormerDependents,
    ) -> Self {
        let graph = &catalog.graph;
        let mut waiting: Vec<&Stack> = selection.values().map(|(stack, _)| *stack).collect();
        waiting.sort_by_key(|stack| graph.rank(&stack.id));
        let mut order = Order::new(graph, selection.keys().copied());
        for (retired, users) in former_dependents {
            users.iter().for_each(|user| order.put_before(user, retired));
        }
        Self {
            catalog,
            graph,
            selection,
            former_dependents,
            order,
            waiting,
            sent_back: BTreeSet::new(),
            blockers,
            deployed: BTreeSet::new(),
            kept_outputs: BTreeSet::new(),
        }
    }

    pub fn waiting(&self) -> &[&'a Stack] {
        &self.waiting
    }

    /// The stacks that need a preview only after a deploy of a dependency which will probably not deploy in this run.
    pub fn unlikely_to_need_a_preview(&self) -> BTreeSet<&'a StackId> {
        let will_probably_deploy = |id: &StackId| match self.selection.get(id) {
            Some((_, Role::Commanded(_) | Role::Due)) => true,
            Some((stack, Role::Changed | Role::Follower)) => stack.settings.deploy != DeployMode::OnRequest,
            Some((_, Role::LeftUndeployed | Role::PossibleBlocker | Role::Dependent)) | None => false,
        };
        let is_unlikely = |stack: &&&Stack| {
            self.role(&stack.id) == Role::Dependent && !stack.settings.depends_on.iter().any(will_probably_deploy)
        };
        self.waiting.iter().filter(is_unlikely).map(|stack| &stack.id).collect()
    }

    /// How many stacks have ended, and how many the run has.
    pub fn progress(&self) -> (usize, usize) {
        (self.order.ended(), self.selection.len())
    }

    pub fn has_deployed_any(&self) -> bool {
        !self.deployed.is_empty()
    }

    /// Starts up to `room` stacks that are ready, but no two from the same one of the `exclusive` directories.
    pub fn next_turns(&mut self, room: usize, exclusive: &BTreeSet<&str>) -> Vec<Turn<'a>> {
        let mut entered = BTreeSet::new();
        let may_start = |stack: &mut &'a Stack| {
            self.order.is_ready(&stack.id) && (!exclusive.contains(stack.path.as_str()) || entered.insert(&stack.path))
        };
        let ready: Vec<&Stack> = self.waiting.extract_if(.., may_start).take(room).collect();
        ready.into_iter().map(|stack| self.turn(stack)).collect()
    }

    fn turn(&self, stack: &'a Stack) -> Turn<'a> {
        let role = self.role(&stack.id);
        let is_needed = role != Role::Dependent || self.follows_a_deploy(stack);
        Turn {
            stack,
            authority: is_needed.then(|| role.authority()),
            blocker: self.blocker(stack, role, self.order.needs(&stack.id)),
            waiting_dependents: self.waiting_dependents(stack),
        }
    }

    /// Notes that a stack's turn has ended without a preview.
    pub fn skip(&mut self, stack: &'a Stack) {
        self.order.end(&stack.id);
    }

    /// Notes how a stack's turn has ended. `applied_last` says that the stack's last complete apply is this job's.
    pub fn end(&mut self, stack: &'a Stack, settled: &mut SettledStack, applied_last: bool) {
        let outcome = &mut settled.outcome;
        // An apply can complete and the stack still fail, as when a step fails. Its outputs have changed all the same.
        let has_applied = outcome.result.state() == State::Deployed || (settled.attempted && applied_last);
        if has_applied || settled.was_deployed_outside {
            self.deployed.insert(stack.id.clone());
        }
        if outcome.result.state() == State::Deployed && !outcome.changes_outputs() {
            self.kept_outputs.insert(stack.id.clone());
        }
        self.note_if_blocking(outcome);
        let is_from_earlier_run = matches!(self.role(&stack.id), Role::LeftUndeployed | Role::PossibleBlocker);
        outcome.carried = is_from_earlier_run && !settled.attempted && !self.is_affected_by_a_deploy(stack, outcome);
        self.order.end(&stack.id);
    }

    /// Lets those dependents that only delete go before the stack, which then has another turn.
    /// Each dependent comes with its preview, unless that failed.
    pub fn send_back(&mut self, stack: &'a Stack, dependents: Vec<(&'a Stack, Option<Preview>)>) {
        for (dependent, preview) in dependents {
            // A retired dependent goes first even if it cannot be previewed, so that what it needs stays alive.
            let only_deletes = dependent.settings.destroy || preview.is_some_and(|preview| preview.only_deletes());
            if only_deletes && !dependent.settings.promote_from.contains(&stack.id) {
                self.order.turn_around(&stack.id, &dependent.id);
            }
        }
        self.sent_back.insert(&stack.id);
        self.waiting.insert(0, stack);
    }

    /// The stacks that went before a dependency which then deployed, so that they may have a new diff.
    /// `settled` is in the order in which the stacks ended. Gives indexes into it, dependencies first.
    pub fn settled_too_early(&self, settled: &[SettledStack]) -> Vec<usize> {
        let ended_at: HashMap<&StackId, usize> = settled.iter().map(|one| &one.outcome.id).zip(0..).collect();
        let was_too_early = |index: &usize| {
            let outcome = &settled[*index].outcome;
            let settings = &self.selection[&outcome.id].0.settings;
            let deployed_later = |id: &StackId| self.deployed.contains(id) && ended_at.get(id) > Some(index);
            matches!(outcome.result.state(), State::Deployed | State::InSync)
                && !settings.destroy
                && settings.depends_on.iter().any(deployed_later)
        };
        let mut found: Vec<usize> = (0..settled.len()).filter(was_too_early).collect();
        found.sort_by_key(|index| self.graph.rank(&settled[*index].outcome.id));
        found
    }

    /// The turn in which such a stack is previewed again. Nobody has seen its new diff, so that cannot deploy.
    pub fn second_turn(&self, id: &StackId) -> Turn<'a> {
        Turn {
            stack: self.selection[id].0,
            authority: Some(Authority::AlreadyHadTurn),
            blocker: self.blocker(self.selection[id].0, Role::Dependent, &self.graph.dependencies(id)),
            waiting_dependents: Vec::new(),
        }
    }

    /// If the second turn has found a new diff, that becomes the stack's result, so that the run does not hide it.
    pub fn end_second_turn(&mut self, outcome: &mut Outcome, second: StackResult) {
        if second.state().is_unresolved() {
            (outcome.result, outcome.carried) = (second, false);
            self.note_if_blocking(outcome);
        }
    }

    fn role(&self, id: &StackId) -> Role {
        self.selection[id].1
    }

    fn follows_a_deploy(&self, stack: &Stack) -> bool {
        stack.settings.depends_on.iter().any(|id| self.deployed.contains(id))
    }

    /// A stack that was stopped for a reason of its own, or is still blocked, stays as it was unless it may get new outputs.
    fn is_affected_by_a_deploy(&self, stack: &Stack, outcome: &Outcome) -> bool {
        let is_still_blocked = outcome.was == Some(State::Blocked)
            && matches!(&outcome.result, StackResult::Stopped(_, Cause::Blocked(by)) if !self.deployed.contains(&by.id));
        let brings_outputs = |id: &StackId| self.deployed.contains(id) && !self.kept_outputs.contains(id);
        let still_matches_its_review = matches!(
            outcome.result,
            StackResult::Stopped(_, Cause::OnRequest | Cause::Destroys | Cause::OnHold { .. })
        );
        match is_still_blocked || outcome.was.is_some_and(State::has_own_cause) {
            true if still_matches_its_review && outcome.was == Some(State::Held) => false,
            true => stack.reads_outputs != ReadsOutputs::No && stack.settings.depends_on.iter().any(brings_outputs),
            false => self.follows_a_deploy(stack),
        }
    }

    fn waiting_dependents(&self, stack: &Stack) -> Vec<&'a Stack> {
        if !stack.settings.has_dependents || self.sent_back.contains(&stack.id) {
            return Vec::new();
        }
        let dependents = self.graph.dependents([&stack.id]);
        let has_changes = |other: &&Stack| dependents.contains(&other.id) && self.role(&other.id) != Role::Dependent;
        let mut found: Vec<&Stack> = self.waiting.iter().copied().filter(has_changes).collect();
        found.sort_by_key(|other| self.graph.rank(&other.id));
        found
    }

    fn note_if_blocking(&mut self, outcome: &Outcome) {
        let state = outcome.result.state();
        if state.is_unresolved() || state == State::Superseded {
            // A stack that is itself blocked is excused. Whatever blocks it also blocks its dependents directly.
            let excused = !outcome.result.went_wrong() || state == State::Blocked;
            let has_steps_left = outcome.has_unfinished_steps();
            self.blockers.insert(outcome.id.clone(), Blocker { has_steps_left, ..Blocker::new(&outcome.id, excused) });
        }
    }

    /// Of the stacks that must go first and did not deploy, the one to name. One that went wrong comes first.
    fn blocker(&self, stack: &Stack, role: Role, needs: &BTreeSet<&StackId>) -> Option<Blocker> {
        let is_commanded = |role: Role| matches!(role, Role::Commanded(_));
        let former = BTreeSet::from_iter(self.former_dependents.get(&stack.id).into_iter().flatten());
        let dependents = if self.blockers.is_empty() { BTreeSet::new() } else { self.graph.dependents([&stack.id]) };
        let dependents = &dependents | &former;
        let is_retired = |id: &StackId| self.catalog.get(id).is_some_and(|stack| stack.settings.destroy);
        let can_block = |other: &&StackId| match dependents.contains(other) {
            // Even a command may not destroy a whole stack while a dependent still has objects.
            true if stack.settings.destroy || stack.is_empty => true,
            // A retired dependency waits for this stack, so waiting for it would be a deadlock.
            false if is_retired(other) => false,
            // Whoever gives a command has seen where the other stacks stand. So only stacks of the same request block it.
            _ => !is_commanded(role) || self.selection.get(*other).is_some_and(|(_, role)| is_commanded(*role)),
        };
        // The source of a promotion blocks nothing here, because the gate asks the ledger about it.
        let dependencies = if self.blockers.is_empty() { BTreeSet::new() } else { self.graph.dependencies(&stack.id) };
        let needs = needs.iter().filter(|id| dependencies.contains(*id) || dependents.contains(*id));
        let going_first = needs.chain(dependents.iter().filter(|_| stack.settings.destroy)).copied();
        let blocking = going_first.filter(can_block).filter_map(|other| self.blockers.get(other));
        let blocker = blocking.min_by_key(|blocker| (blocker.excused, self.graph.rank(&blocker.id)))?;
        let is_dependent = dependents.contains(&blocker.id);
        // A command that cannot do what it was asked for must not end green.
        Some(Blocker {
            is_dependent,
            is_former_dependent: former.contains(&blocker.id),
            excused: blocker.excused && !(is_dependent && is_commanded(role)),
            ..blocker.clone()
        })
    }
}
