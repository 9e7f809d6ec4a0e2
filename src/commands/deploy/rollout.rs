//! Takes stacks through the gate in the order of their dependencies, side by side where they have none.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::Instant;

use super::{
    dependency::DependencyState,
    item::{Role, RolloutItem},
    ledger::Ledger,
};
use crate::{
    commands::{BranchRun, Run, preview},
    core::{
        diff::{
            code::Code,
            preview::{PreviewRequest, Purpose, Refresh},
        },
        failure::{Failure, Reason},
        gate::{
            self, Blocker, Facts, Verdict,
            outcome::{Cause, Outcome},
        },
        ids::{CommitId, StackId},
        stack::Stack,
        state::State,
    },
    engine::{PendingDeploy, Planned},
    github::Ending,
    render::run::RunFault,
};

/// If opening a deployment took longer than this, the last look is no longer "just before".
const STALE_LOOK: Duration = Duration::from_secs(2);

pub struct Rollout<'a> {
    run: &'a Run<'a>,
    /// `None` at a terminal.
    ledger: Option<&'a Ledger<'a>>,
    items: BTreeMap<&'a StackId, RolloutItem<'a>>,
    states: RefCell<BTreeMap<StackId, DependencyState>>,
    /// An earlier run has been over this range, and may have deployed.
    pub resumed: bool,
    faults: RefCell<Vec<RunFault>>,
}

impl<'a> Rollout<'a> {
    pub fn alone(run: &'a Run<'a>) -> Self {
        Self {
            run,
            ledger: None,
            items: BTreeMap::new(),
            states: RefCell::default(),
            resumed: false,
            faults: RefCell::default(),
        }
    }

    pub(super) fn new(ledger: &'a Ledger<'a>) -> Self {
        Self { ledger: Some(ledger), ..Self::alone(ledger.branch_run.run) }
    }

    /// The first job for a stack stands.
    pub fn add(&mut self, item: RolloutItem<'a>) {
        self.items.entry(&item.stack.id).or_insert(item);
    }

    pub(super) fn deployable(&self) -> Vec<StackId> {
        self.items.values().filter(|item| item.may_deploy()).map(|item| item.stack.id.clone()).collect()
    }

    /// Reads how the dependencies in other scopes stand, and adds the stacks that a deploy may move.
    pub(super) async fn add_dependents(&mut self, branch_run: BranchRun<'a>) -> Result<(), RunFault> {
        let (catalog, scope) = (self.run.catalog(), self.run.scope);
        let foreign: BTreeSet<&StackId> =
            catalog.within(scope).flat_map(|stack| &stack.settings.depends_on).filter(|id| !scope.holds(id)).collect();
        // A dry run leaves no marks, so it cannot know.
        if !foreign.is_empty() && !self.run.dry_run {
            let marks = branch_run.github.finished_marks_on(branch_run.commit, branch_run.branch).await?;
            self.states
                .get_mut()
                .extend(foreign.into_iter().map(|id| (id.clone(), DependencyState::in_other_scope(&marks, id))));
        }
        let states = self.states.get_mut();
        let may_deploy = |id: &StackId| {
            self.items.get(id).is_some_and(RolloutItem::may_deploy)
                || matches!(states.get(id), Some(DependencyState::Deployed(_)))
        };
        let dependents: Vec<&Stack> =
            catalog.within(scope).filter(|stack| stack.settings.depends_on.iter().any(may_deploy)).collect();
        dependents
            .into_iter()
            .for_each(|stack| self.add(RolloutItem { stack, role: Role::Dependent, pulls: Vec::new() }));
        Ok(())
    }

    /// The outcomes, sorted by id, and GitHub's faults that changed none of them.
    pub async fn run(self) -> (Vec<Outcome>, Vec<RunFault>) {
        let graph = &self.run.catalog().graph;
        let mut waiting: Vec<(&RolloutItem<'a>, BTreeSet<&StackId>)> =
            self.items.values().map(|item| (item, graph.dependencies(&item.stack.id))).collect();
        waiting.sort_by_key(|(item, _)| graph.rank(&item.stack.id));
        let ours: Vec<&Stack> =
            waiting.iter().map(|(item, _)| item.stack).filter(|stack| self.superseding(stack).is_none()).collect();
        self.run.engine.prepare(&ours, Purpose::Deploy).await;

        let (mut running, mut outcomes, mut ended) = (FuturesUnordered::new(), Vec::new(), 0);
        loop {
            let has_ended = |id: &&StackId| !self.items.contains_key(id) || self.states.borrow().contains_key(*id);
            let free = self.run.concurrency - running.len();
            let ready: Vec<_> = waiting.extract_if(.., |(_, needs)| needs.iter().all(has_ended)).take(free).collect();
            running.extend(ready.into_iter().map(|(item, needs)| self.settle(item, needs)));
            let Some(outcome) = running.next().await else { break };
            outcome.iter().for_each(|outcome| preview::announce(self.run, outcome, ended, self.items.len()));
            outcomes.extend(outcome);
            ended += 1;
        }
        drop(running);
        self.note_overlaps(&mut outcomes).await;
        outcomes.sort_by(|a, b| a.id.cmp(&b.id));
        (outcomes, self.faults.into_inner())
    }

    fn superseding(&self, stack: &Stack) -> Option<CommitId> {
        self.ledger?.superseding(&stack.id)
    }

    async fn settle(&self, item: &RolloutItem<'a>, needs: BTreeSet<&StackId>) -> Option<Outcome> {
        let began = Instant::now();
        let state_of = |id: &StackId| self.states.borrow().get(id).cloned();
        let blockers = needs.iter().filter_map(|id| match state_of(id)? {
            DependencyState::Blocks { excused } => Some(Blocker { id: (*id).to_owned(), excused }),
            _ => None,
        });
        // A person who confirms a stack has seen how the others stand, except those of the same command.
        let binds = |blocker: &Blocker| {
            !matches!(item.role, Role::Confirmed { .. })
                || self.items.get(&blocker.id).is_some_and(|other| matches!(other.role, Role::Confirmed { .. }))
        };
        let blocker =
            blockers.filter(binds).min_by_key(|blocker| (blocker.excused, self.run.catalog().graph.rank(&blocker.id)));
        let deployed = item.stack.settings.depends_on.iter().find_map(|id| match state_of(id)? {
            DependencyState::Deployed(pulls) => Some((id, pulls)),
            _ => None,
        });

        let outcome = match (&item.role, &deployed) {
            (Role::Dependent, None) => None,
            _ => Some(self.pass(item, blocker, deployed.as_ref().map(|(id, _)| *id)).await),
        };
        let pulls = deployed.filter(|_| item.pulls.is_empty()).map_or_else(|| item.pulls.clone(), |(_, pulls)| pulls);
        let outcome = outcome.map(|outcome| Outcome {
            pulls,
            carried: matches!(item.role, Role::Carried { .. }),
            took: began.elapsed(),
            ..outcome
        });
        let state = outcome.as_ref().map_or(DependencyState::Settled, |outcome| self.state_of(item, outcome));
        self.states.borrow_mut().insert(item.stack.id.clone(), state);
        outcome
    }

    fn state_of(&self, item: &RolloutItem<'_>, outcome: &Outcome) -> DependencyState {
        match (outcome.state, &item.role) {
            (State::Deployed, _) => DependencyState::Deployed(outcome.pulls.clone()),
            // An earlier run may have deployed it and ended before it looked at the dependents.
            (State::InSync, _) if self.resumed && item.may_deploy() => DependencyState::Deployed(outcome.pulls.clone()),
            (State::InSync | State::Rehearsed, _) => DependencyState::Settled,
            (_, Role::Carried { excused }) => DependencyState::Blocks { excused: *excused },
            (state, _) => DependencyState::Blocks { excused: !outcome.is_fault() && state != State::Superseded },
        }
    }

    async fn pass(
        &self,
        item: &RolloutItem<'a>,
        blocker: Option<Blocker>,
        deployed_dependency: Option<&StackId>,
    ) -> Outcome {
        let stack = item.stack;
        if let Some(by) = self.superseding(stack) {
            return Outcome::superseded(&stack.id, by);
        }
        let (evidence, confirmed, refresh) = match &item.role {
            Role::Claimed(evidence) => (evidence.as_slice(), None, Refresh::Off),
            Role::Confirmed { code, refresh } => (&[][..], Some(*code), *refresh),
            Role::Carried { .. } | Role::Dependent => (&[][..], None, Refresh::Off),
        };
        let purpose = if item.may_deploy() && !self.run.dry_run { Purpose::Deploy } else { Purpose::Look };
        let request = PreviewRequest { purpose, refresh: refresh.or(stack.settings.refresh) };
        let Planned { preview: fresh, deploy } = match self.run.engine.preview(stack, request).await {
            Ok(planned) => planned,
            Err(failure) => {
                let mut outcome = Outcome::previewed(&stack.id, Err(failure));
                if matches!(item.role, Role::Carried { .. }) && blocker.is_some() {
                    preview::wait_if_it_helps(&mut outcome);
                }
                return outcome;
            }
        };
        let facts = Facts {
            settings: &stack.settings,
            fresh: &fresh,
            key_id: self.run.key_id,
            evidence,
            confirmed,
            blocker,
            deployed_dependency,
            resumed: self.resumed,
        };
        let verdict = (!matches!(item.role, Role::Carried { .. })).then(|| gate::decide(&facts));
        let (code, outcome) = (fresh.code, Outcome::previewed(&stack.id, Ok(fresh)));
        match verdict {
            None | Some(Verdict::InSync) => outcome,
            Some(Verdict::Stop(cause)) => outcome.stopped(cause),
            Some(Verdict::Deploy) if self.run.dry_run => Outcome { state: State::Rehearsed, ..outcome },
            Some(Verdict::Deploy) => match self.deploy(stack, code, deploy).await {
                Ok(None) => Outcome { state: State::Deployed, ..outcome },
                Ok(Some(by)) => outcome.stopped(Cause::Superseded(by)),
                Err(failure) => self.after_failure(stack, outcome.failed(failure), request).await,
            },
        }
    }

    /// Gives the commit that supersedes the stack, if the last look finds one.
    async fn deploy(
        &self,
        stack: &Stack,
        code: Code,
        deploy: Box<dyn PendingDeploy + '_>,
    ) -> Result<Option<CommitId>, Failure> {
        let Some(ledger) = self.ledger else { return deploy.run().await.map(|()| None) };
        let BranchRun { github, commit, .. } = ledger.branch_run;
        let look = async || ledger.look().await.map(|()| self.superseding(stack)).map_err(Failure::from);
        if let Some(by) = look().await? {
            return Ok(Some(by));
        }
        let looked = Instant::now();
        let id = github.open_deployment(self.run.scope, commit, stack, code).await.map_err(RunFault::from)?;
        let (result, ending) = match if looked.elapsed() > STALE_LOOK { look().await } else { Ok(None) } {
            Ok(None) => match deploy.run().await {
                Ok(()) => (Ok(None), Ending::Success),
                Err(failure) => (Err(failure), Ending::Failure),
            },
            kept_back => (kept_back, Ending::Inactive),
        };
        if let Err(error) = github.close_deployment(id, &stack.id, ending).await {
            self.faults.borrow_mut().push(error.into());
        }
        result
    }

    /// A deploy that failed part-way leaves another diff than it began with. The way forward needs that one.
    async fn after_failure(&self, stack: &Stack, outcome: Outcome, request: PreviewRequest) -> Outcome {
        match outcome.failure.as_ref().map(|failure| failure.reason) {
            Some(Reason::ToolError) => {
                let left = self.run.engine.preview(stack, PreviewRequest { purpose: Purpose::Look, ..request }).await;
                Outcome { preview: left.ok().map(|planned| planned.preview), ..outcome }
            }
            _ => outcome,
        }
    }

    /// A later run that began after our last look may have found a stack in sync just before we changed it.
    async fn note_overlaps(&self, outcomes: &mut [Outcome]) {
        let Some(ledger) = self.ledger.filter(|_| outcomes.iter().any(|outcome| outcome.state == State::Deployed))
        else {
            return;
        };
        if let Err(error) = ledger.look().await {
            self.faults.borrow_mut().push(error);
        }
        for outcome in outcomes.iter_mut().filter(|outcome| outcome.state == State::Deployed) {
            outcome.overlapped = ledger.superseding(&outcome.id);
        }
    }
}
