//! Where each stack stands by the ledgers alone, for `sluiceway status`. No tool runs, so there is no diff.

use jiff::Timestamp;

use super::{
    gate::{Hold, hold},
    ids::{CommitId, PullNumber, StackId},
    ledger::{Ledger, Position},
    stack::Stack,
    state::State,
};

/// A scope's ledger, with the stacks that the commits after its head claim.
pub struct ScopeLedger {
    pub ledger: Ledger,
    pub changed_since: Vec<StackId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StoredState {
    UpToDate,
    /// No deploy run of its scope is on record.
    NoRun,
    /// A merge may have changed it, and no run has worked on that yet.
    AwaitsRun,
    /// An apply has begun and not reported.
    Deploying,
    StateNotSaved,
    /// The last run left it in this state.
    Left(State),
}

#[derive(Debug, Clone)]
pub struct StoredStanding<'a> {
    pub stack: &'a Stack,
    pub state: StoredState,
    /// The newest commit that its ledger has.
    pub commit: Option<&'a CommitId>,
    /// The merged pull requests that have not deployed to it.
    pub pulls: Vec<PullNumber>,
    /// What would keep it from deploying now.
    pub hold: Option<Hold>,
}

pub fn of<'a>(stack: &'a Stack, scopes: &'a [ScopeLedger], now: Timestamp) -> StoredStanding<'a> {
    let Some(scope) = scope_of(&stack.id, scopes) else {
        return StoredStanding { stack, state: StoredState::NoRun, commit: None, pulls: Vec::new(), hold: None };
    };
    let history = scope.ledger.history(&stack.id);
    let state = match history.unresolved {
        _ if history.unsaved_state().is_some() => StoredState::StateNotSaved,
        _ if history.unreported_apply().is_some() => StoredState::Deploying,
        Some(state) => StoredState::Left(state),
        None if history.has_unfinished_steps() => StoredState::Left(State::Failed),
        None if history.needs_preview_at(Position::MAX) || scope.changed_since.contains(&stack.id) => {
            StoredState::AwaitsRun
        }
        None => StoredState::UpToDate,
    };
    let ready_source = |id: &StackId| {
        let scope = scope_of(id, scopes).filter(|scope| !scope.changed_since.contains(id))?;
        hold::ready_source(id, scope.ledger.history(id), Position::MAX)
    };
    let hold = match state {
        StoredState::UpToDate => Hold::apart_from_promotion(stack, &scope.ledger.freezes, now),
        _ => Hold::of(
            stack,
            &scope.ledger.freezes,
            &stack.settings.promote_from.iter().filter_map(ready_source).collect(),
            now,
        ),
    };
    let commit = scope.ledger.head.as_ref().map(|head| &head.commit);
    StoredStanding { stack, state, commit, pulls: history.undeployed_pulls(), hold }
}

/// The ledger of an older release does not say which stacks its scope has, so it counts if it knows the stack.
fn scope_of<'a>(id: &StackId, scopes: &'a [ScopeLedger]) -> Option<&'a ScopeLedger> {
    let knows_it =
        |scope: &&ScopeLedger| scope.ledger.histories().any(|(known, it)| known == id && it.departure.is_none());
    scopes.iter().find(|scope| scope.ledger.has_in_scope(id)).or_else(|| scopes.iter().find(knows_it))
}
