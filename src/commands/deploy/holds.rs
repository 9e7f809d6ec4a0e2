//! Reads what a stack's hold depends on: whether the stacks that it is promoted from are up to date.

use std::cell::RefCell;

use tokio::sync::OnceCell;

use super::listing;
use crate::commands::{BranchRun, fault::RunFault};
use crate::core::gate::{
    Hold,
    hold::{self, ReadySources},
};
use crate::core::ids::StackId;
use crate::core::ledger::{Ledger, Position, StackHistory};
use crate::core::outcome::Outcome;
use crate::core::stack::{Changed, Scope, Stack};
use crate::core::state::State;
use crate::core::stored_standing::ScopeLedger;
use crate::github::Revision;

/// It reads the other scopes once, when a stack first needs them.
pub struct Holds<'a> {
    branch_run: BranchRun<'a>,
    other_scopes: OnceCell<Vec<ScopeLedger>>,
    /// Why they could not be read. Their stacks then count as not up to date.
    pub fault: RefCell<Option<RunFault>>,
}

/// Which stacks to retry, besides those that are on hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retry {
    /// A schedule retries nothing, because a fault that lasts would then turn a run red every time.
    Nothing,
    FailedPreviews,
    /// A person runs the job again, and may have mended a token or added an approval.
    FailedPreviewsAndUnreviewed,
}

impl Retry {
    fn covers(self, history: &StackHistory) -> bool {
        match history.unresolved {
            Some(State::Failed) => {
                let needs_a_person =
                    history.failed_apply || history.has_unfinished_steps() || history.unsaved_state().is_some();
                self != Self::Nothing && !needs_a_person
            }
            Some(State::Unreviewed) => self == Self::FailedPreviewsAndUnreviewed,
            _ => false,
        }
    }
}

impl<'a> Holds<'a> {
    pub fn new(branch_run: BranchRun<'a>) -> Self {
        Self { branch_run, other_scopes: OnceCell::new(), fault: RefCell::default() }
    }

    /// Call this before [`Self::of`] for a stack that is promoted.
    pub async fn read_scopes_of(&self, ids: &[StackId]) {
        if ids.iter().any(|id| !self.branch_run.run.scope.holds(id)) {
            let read = async || self.read().await.map_err(|fault| self.fault.replace(Some(fault))).unwrap_or_default();
            self.other_scopes.get_or_init(read).await;
        }
    }

    pub fn of(&self, stack: &Stack, ledger: &Ledger, position: Position) -> Option<Hold> {
        let (run, sources) = (self.branch_run.run, stack.settings.promote_from.iter());
        let now = (run.clock)();
        let ready_source = |id: &StackId| match run.scope.holds(id) {
            true => hold::ready_source(id, ledger.history(id), position),
            false => hold::ready_source(id, self.history_elsewhere(id)?, Position::MAX),
        };
        // In a dry run no source has deployed, so we act as if it just had.
        let ready: ReadySources =
            sources.filter_map(|id| ready_source(id).or(run.dry_run.then(|| (id.clone(), Some(now))))).collect();
        Hold::of(stack, &ledger.freezes, &ready, now)
    }

    /// Gives `None` if the stack's scope has not seen all its changes up to our commit.
    fn history_elsewhere(&self, id: &StackId) -> Option<&StackHistory> {
        let scope = self.other_scopes.get()?.iter().find(|scope| scope.ledger.has_in_scope(id))?;
        (!scope.changed_since.contains(id)).then(|| scope.ledger.history(id))
    }

    /// The stacks that are worth another try: their hold has ended, or a dependency in another scope has since deployed.
    pub async fn due(&self, ledger: &Ledger, position: Position, retry: Retry) -> Vec<&'a Stack> {
        let (run, mut due) = (self.branch_run.run, Vec::new());
        for stack in run.stacks() {
            let history = ledger.history(&stack.id);
            let may_retry = history.is_on_hold || retry.covers(history);
            let has_waited = may_retry || matches!(history.unresolved, Some(State::Blocked | State::Waiting));
            // We look at the calendar first, because that takes no request.
            if !has_waited || Hold::apart_from_promotion(stack, &ledger.freezes, (run.clock)()).is_some() {
                continue;
            }
            self.read_scopes_of(&stack.settings.promote_from).await;
            if self.of(stack, ledger, position).is_none() && (may_retry || self.is_unblocked(stack, ledger).await) {
                due.push(stack);
            }
        }
        due
    }

    /// Whether no dependency blocks the stack any more, and one in another scope has deployed since our scope last ran.
    async fn is_unblocked(&self, stack: &Stack, ledger: &Ledger) -> bool {
        let run = self.branch_run.run;
        let dependencies = run.catalog().graph.dependencies(&stack.id).into_iter().cloned();
        let (own, foreign): (Vec<StackId>, Vec<_>) = dependencies.partition(|id| run.scope.holds(id));
        self.read_scopes_of(&foreign).await;
        let is_done = |history: &StackHistory| !history.blocks_at(Position::MAX);
        let is_news =
            |id| self.history_elsewhere(id).is_some_and(|it| it.outward_revision() != ledger.foreign_revision(id));
        foreign.iter().any(is_news)
            && foreign.iter().all(|id| self.history_elsewhere(id).is_some_and(is_done))
            && own.iter().all(|id| is_done(ledger.history(id)) || ledger.history(id).unresolved == Some(State::Blocked))
    }

    /// For previews that did not go through the gate. If a source's ledger cannot be read, we do not guess at it.
    pub async fn add_to(&self, outcomes: &mut [Outcome], ledger: &Ledger) -> Result<(), RunFault> {
        for outcome in outcomes.iter_mut().filter(|outcome| outcome.result.state().is_unresolved()) {
            let Some(stack) = self.branch_run.run.catalog().get(&outcome.id) else { continue };
            self.read_scopes_of(&stack.settings.promote_from).await;
            self.fault.take().map_or(Ok(()), Err)?;
            outcome.outlook.hold = self.of(stack, ledger, Position::MAX);
        }
        Ok(())
    }

    /// If the config names the scopes, we read only those that our stacks follow, and need not search for any.
    async fn ledgers_elsewhere(&self) -> Result<Vec<Ledger>, RunFault> {
        let BranchRun { run, github, branch, .. } = self.branch_run;
        if run.project.scopes.is_empty() {
            return listing::read_other_ledgers(self.branch_run).await;
        }
        let (graph, own) = (&run.catalog().graph, || run.stacks());
        let followed = graph.dependencies_of_all(own().map(|it| &it.id)).into_iter();
        let followed = followed.chain(own().flat_map(|it| &it.settings.promote_from));
        let names = followed.filter_map(|id| Some(run.catalog().get(id)?.settings.scope.clone()));
        listing::read_ledgers(github, branch, names.filter(|name| *name != run.scope.name).collect()).await
    }

    async fn read(&self) -> Result<Vec<ScopeLedger>, RunFault> {
        let BranchRun { run, github, commit, .. } = self.branch_run;
        let mut scopes = Vec::new();
        for ledger in self.ledgers_elsewhere().await? {
            let Some(head) = ledger.head.as_ref().map(|head| &head.commit) else { continue };
            let changed = match head == commit {
                true => Changed::default(),
                false => match self.branch_run.compare_since(head).await? {
                    since if since.descends => since.changed,
                    _ if github.compare(commit, Revision::Commit(head)).await?.descends => Changed::default(),
                    // A forced push has taken that head off the branch.
                    _ => Changed::unknown(),
                },
            };
            let changed_since = run.catalog().claims(&changed, &Scope::default()).into_keys().collect();
            scopes.push(ScopeLedger { ledger, changed_since });
        }
        Ok(scopes)
    }
}
