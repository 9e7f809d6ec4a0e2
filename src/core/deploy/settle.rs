//! The last stage for one stack: its final result, and the events that tell the ledger of it.
//!
//! After a failed apply, that takes further previews. [`follow_up_for`] says which, and [`settle`] reads them.

use std::collections::{BTreeMap, BTreeSet};

use super::run_position::RunPosition;
use crate::core::diff::{Change, DiffHash, Preview, Refresh};
use crate::core::failure::{Failure, Reason};
use crate::core::gate::{Authority, Blocker, Cause, Facts, assumptions, doubt, outlook::Outlook};
use crate::core::ids::{JobId, StackId};
use crate::core::ledger::{Consent, Ledger, Position, PreviewedAt, StackEvent, StackHistory, UndeployedChange, change};
use crate::core::markup::Markup;
use crate::core::outcome::{Outcome, StackResult};
use crate::core::stack::{Catalog, Scope, Settings, Stack, StepPoint};
use crate::core::state::State;
use crate::core::unsaved::StateRemedy;

const IN_DOUBT: &str = "An earlier deploy failed or never reported its end, so the state may hold a value that the cloud refused. A refresh shows what is left to do.";
const STEPS_STILL_TO_RUN: &str =
    "Its `steps.afterDeploy` have not run to their end since its last deploy. The deploy command runs them again.";

/// The previews that a result needs before it is final.
pub enum FollowUp {
    None,
    /// The preview is out of date after the apply, so a new one must show what is left to deploy.
    WhatIsLeft(Refresh),
    /// The state is in doubt, so a plain preview must be compared with a refreshed one. We may have the plain one.
    CheckDoubt(Option<Box<Preview>>),
}

/// What those previews showed.
pub enum Findings {
    None,
    WhatIsLeft(Preview),
    /// A stack that always refreshes needs no second preview.
    Doubt {
        plain: Preview,
        refreshed: Option<Box<Preview>>,
    },
    PreviewFailed(Failure),
}

/// A stack that has had its turn, with what the reports need to know of its history.
pub struct SettledStack {
    pub outcome: Outcome,
    /// The changes that it was judged by.
    pub changes: Vec<UndeployedChange>,
    /// The run set out to deploy it, whatever came of that.
    pub attempted: bool,
    /// It was expected to have changes and has none, so somebody may have deployed it outside our runs.
    pub was_deployed_outside: bool,
    /// Only a hold had stopped it, and now it is stopped for another reason.
    pub has_lost_its_hold: bool,
}

impl SettledStack {
    pub fn new(outcome: Outcome, changes: Vec<UndeployedChange>) -> Self {
        let pulls = change::responsible_pulls(&changes).iter().map(|pull| pull.number).collect();
        Self {
            outcome: Outcome { pulls, ..outcome },
            changes,
            attempted: false,
            was_deployed_outside: false,
            has_lost_its_hold: false,
        }
    }

    /// `before` is the stack's history as it was before its turn.
    pub fn after_turn(outcome: Outcome, attempted: bool, before: &StackHistory, at: &RunPosition) -> Self {
        let changes = at.changes_of(&outcome.id, before);
        let has_own_change = changes.iter().any(|change| change.position > at.own_after && change.affects_stack());
        let was_deployed_outside = outcome.result.state() == State::InSync && before.expects_changes_at(at.position);
        let has_lost_its_hold =
            before.is_on_hold && !outcome.result.is_on_hold_after(true) && outcome.result.went_wrong();
        let mut settled = Self {
            attempted,
            was_deployed_outside,
            has_lost_its_hold,
            ..Self::new(with_past(outcome, before), changes)
        };
        // We name the pull requests of a dependency only if this run has no change to the stack itself.
        if !has_own_change {
            let Outcome { pulls, pulls_of_dependencies, .. } = &mut settled.outcome;
            let upstream = before.upstream_deploy.iter().flat_map(|it| &it.authorship.pulls).map(|pull| pull.number);
            pulls_of_dependencies.extend(upstream.filter(|number| !pulls.contains(number)));
            pulls.extend(pulls_of_dependencies.iter());
            pulls.sort();
            pulls.dedup();
        }
        settled
    }

    /// A deploy that has gone ahead of a dependency lacks the changes that come only through that dependency's outputs.
    pub fn leave_out_what_is_still_to_come(&mut self, catalog: &Catalog, ledger: &Ledger) {
        if self.outcome.result.state() == State::Deployed {
            for change in self
                .changes
                .extract_if(.., |change| assumptions::is_still_to_come(ledger, (catalog, &self.outcome.id), change))
            {
                self.outcome.pulls.retain(|number| change.number() != Some(*number));
            }
        }
    }
}

fn with_past(outcome: Outcome, history: &StackHistory) -> Outcome {
    Outcome { was: history.unresolved, follows_failed_apply: history.failed_apply, ..outcome }
}

/// A failed preview may need the outputs of the blocking dependency. If that one is only held, the stack is `waiting`.
/// Otherwise the stack fails, and its failure names the dependency.
pub fn failed_preview(failure: Failure, blocker: Option<&Blocker>) -> StackResult {
    let mut result = StackResult::previewed(Err(failure));
    let Some(blocker) = blocker else { return result };
    result.wait_for_dependency();
    match result {
        StackResult::Waiting(mut failure) if !blocker.excused => {
            let hint = (!blocker.is_dependent).then(|| {
                format!("It may need the outputs of {}, which has not deployed.", Markup::Plain.name(&blocker.id))
            });
            failure.detail = failure.detail.into_iter().chain(hint).reduce(|cause, hint| format!("{cause} {hint}"));
            StackResult::failed(failure, None)
        }
        other => other,
    }
}

/// A run at a terminal stores no ledger, so it has no doubt to clear: there `keeps_ledger` is false.
pub fn follow_up_for(result: &StackResult, history: &StackHistory, keeps_ledger: bool) -> FollowUp {
    let steps_failed = matches!(result, StackResult::StepsUnfinished { .. });
    let state = result.state();
    if (result.preview().is_none() && !steps_failed) || matches!(state, State::Superseded | State::Rehearsed) {
        return FollowUp::None;
    }
    match result {
        // No repair could work before the dependent has deployed, so the doubt must not hide that blocker.
        StackResult::Stopped(_, Cause::Blocked(by)) if by.is_dependent => FollowUp::None,
        _ if history.is_in_doubt() && keeps_ledger => {
            let is_current = |it: &&Preview| !it.refresh.is_on() && !matches!(state, State::Deployed | State::Failed);
            FollowUp::CheckDoubt(result.preview().filter(is_current).cloned().map(Box::new))
        }
        StackResult::Failed { left: Some(tried), .. } if history.is_in_doubt() => FollowUp::WhatIsLeft(tried.refresh),
        _ if steps_failed => FollowUp::WhatIsLeft(Refresh::Off),
        _ => FollowUp::None,
    }
}

pub fn settle(
    result: StackResult,
    findings: Findings,
    settings: &Settings,
    history: &StackHistory,
    seen: PreviewedAt,
    command: Option<Consent>,
) -> (StackResult, Vec<StackEvent>) {
    let mut events = Vec::new();
    // Take the command's consent first. The code below may replace `result` with a failure, and we must still store it.
    let consent = match &result {
        StackResult::Stopped(_, Cause::CommandLacksConsent(missing, _)) => missing.to_keep.clone(),
        // The stack may be blocked because an earlier command of the same comment still needs a second person.
        // We keep this stack's command as a consent, so that it counts when the second person posts the same block.
        StackResult::Stopped(_, Cause::Blocked(_)) => command,
        _ => None,
    };
    let result = match findings {
        // Only a cancel leaves doubt unchecked, and such a stack must not be called in sync.
        Findings::None if history.is_in_doubt() && result.state() == State::InSync => {
            StackResult::failed(Reason::Cancelled.into(), result.preview().cloned())
        }
        Findings::None => result,
        Findings::WhatIsLeft(left) => with_rest(result, left),
        Findings::Doubt { plain, refreshed: Some(refreshed) }
            if doubt::hides_something(&plain.diff, &refreshed.diff) =>
        {
            needs_repair(&result, &plain, *refreshed)
        }
        Findings::Doubt { plain, .. } => {
            events.push(StackEvent::DoubtCleared { seen });
            with_rest(result, plain)
        }
        Findings::PreviewFailed(failure) => without_diff(result, failure),
    };
    match result.state() {
        State::InSync => {
            let steps_were_removed = history.has_unfinished_steps() && !has_steps(settings);
            events.extend(steps_were_removed.then_some(StackEvent::StepsDone));
            let reviewed_sum =
                result.preview().filter(|preview| preview.fills_in.is_some()).and_then(Preview::sum_of_chain);
            events.push(StackEvent::InSync { seen, reviewed_sum });
        }
        // An exclusion may end, so the ledger keeps whatever the stack still needs.
        State::Skipped if history.awaits_anything() => {
            events.push(StackEvent::Unresolved { seen, state: State::Skipped, consent: None, is_on_hold: false })
        }
        State::Skipped => events.push(StackEvent::Removed { position: seen.position, departure: None }),
        _ => {}
    }
    let result = with_unfinished_steps(result, settings, history);
    let (state, is_on_hold) = match history.unresolved {
        // The command is not kept, so whatever made it necessary still stands when the hold ends.
        Some(was) if result.is_held_command() => (was, history.is_on_hold),
        was => (result.state_after(was), result.is_on_hold_after(history.is_on_hold)),
    };
    events.extend(state.is_unresolved().then_some(StackEvent::Unresolved { seen, state, consent, is_on_hold }));
    (result, events)
}

/// Somebody has deployed the source of a promotion outside our runs. The promotion still needs its steps to pass.
pub fn has_skipped_its_steps(stack: &Stack, result: &StackResult, history: &StackHistory, position: Position) -> bool {
    stack.is_promoted_from
        && has_steps(&stack.settings)
        && result.state() == State::InSync
        && history.awaits_reviewed_diff_at(position)
}

/// A stack with an empty diff is not up to date while the steps after its last deploy are still to run.
fn with_unfinished_steps(result: StackResult, settings: &Settings, history: &StackHistory) -> StackResult {
    if result.state() != State::InSync || !history.has_unfinished_steps() || !has_steps(settings) {
        return result;
    }
    let failure = Failure::new(Reason::Step, STEPS_STILL_TO_RUN);
    StackResult::StepsUnfinished { failure, left: result.preview().cloned(), deployed_now: None }
}

/// Adds what the ledger knows to previews that did not go through the gate, as those of `status` and a drift check.
pub fn with_ledger(
    outcomes: Vec<Outcome>,
    (catalog, scope): (&Catalog, &Scope),
    ledger: &Ledger,
    foreign_blockers: &BTreeMap<StackId, Blocker>,
) -> Vec<Outcome> {
    let with_history = |outcome: Outcome| {
        let Some(stack) = catalog.get(&outcome.id) else { return outcome };
        let history = ledger.history(&stack.id);
        let result = with_unsaved_state(with_unfinished_steps(outcome.result, &stack.settings, history), history);
        // Unfinished steps have failed their own run, and do not fail this one too.
        let carried = outcome.carried || matches!(result, StackResult::StepsUnfinished { .. });
        with_past(Outcome { result, carried, ..outcome }, history)
    };
    let mut outcomes: Vec<Outcome> = outcomes.into_iter().map(with_history).collect();
    let in_sync: BTreeSet<_> =
        outcomes.iter().filter(|it| it.state() == State::InSync).map(|it| it.id.clone()).collect();
    let blocker = |id: &StackId| {
        let left = ledger.history(id).unresolved.filter(|state| state.is_unresolved() && !in_sync.contains(id));
        foreign_blockers.get(id).cloned().or_else(|| left.map(|_| Blocker::of(id, ledger.history(id))))
    };
    let is_retired = |id: &StackId| catalog.get(id).is_some_and(|stack| stack.settings.destroy);
    let only_deletes = |outcome: &&Outcome| outcome.preview().is_some_and(Preview::only_deletes);
    let deleting: BTreeSet<StackId> = outcomes.iter().filter(only_deletes).map(|it| it.id.clone()).collect();
    for outcome in outcomes.iter_mut().filter(|outcome| outcome.was == Some(State::Blocked)) {
        // If two stacks only delete, the dependent goes first.
        let both_delete =
            |other: &StackId| is_retired(other) || (deleting.contains(other) && deleting.contains(&outcome.id));
        let dependents = catalog
            .graph
            .dependents([&outcome.id])
            .into_iter()
            .filter(|id| deleting.contains(&outcome.id) && both_delete(id));
        let dependents = dependents.filter_map(blocker).map(|by| Blocker { is_dependent: true, ..by });
        let dependencies = catalog.graph.dependencies(&outcome.id).into_iter().filter(|id| !both_delete(id));
        let first = dependencies.filter_map(blocker).chain(dependents).min_by_key(|by| catalog.graph.rank(&by.id));
        outcome.blocker = first;
    }
    for outcome in outcomes.iter_mut().filter(|outcome| outcome.result.state().is_unresolved()) {
        let Some(stack) = catalog.get(&outcome.id) else { continue };
        let changes = ledger.history(&stack.id).undeployed_at(Position::MAX);
        let facts = Facts::gather(stack, (catalog, scope), &changes, (ledger, Position::MAX), &JobId::new("outlook"));
        let mut behind = ledger.unresolved_among(catalog.graph.dependencies(&stack.id));
        behind.retain(|id| !in_sync.contains(id));
        let fresh = outcome.preview().filter(|preview| !preview.refresh.is_on());
        outcome.outlook = Outlook::new(stack, &Facts { blocker: outcome.blocker.clone(), ..facts }, fresh, behind);
    }
    outcomes
}

/// While a stack's state is unsaved, nothing else that a preview found is true or worth saying.
pub fn with_unsaved_state(result: StackResult, history: &StackHistory) -> StackResult {
    match (result, history.unsaved_state()) {
        (result @ StackResult::StateNotSaved(..), _) | (result, None) => result,
        (_, Some(unsaved)) => StackResult::StateNotSaved(unsaved.failure(), unsaved.remedy()),
    }
}

/// The same for a run at a terminal, which knows of an earlier run's unsaved state only by the tool's file.
pub fn with_unsaved_state_at_terminal(result: StackResult, history: &StackHistory) -> StackResult {
    match with_unsaved_state(result, history) {
        StackResult::StateNotSaved(failure, _) | StackResult::Stopped(_, Cause::StateNotSaved(failure)) => {
            StackResult::StateNotSaved(failure, StateRemedy::MendAtTerminal)
        }
        other => other,
    }
}

/// A dispatch and an override do not say whether they mean a repair. If their hash is not that of the plain diff, it may
/// be that of the stack's repair. Gives the hash, and the authority for that repair.
pub fn possible_repair(authority: Authority, result: &StackResult) -> Option<(DiffHash, Authority)> {
    let (hash, repair) = match authority {
        Authority::Dispatch(hash) => (hash, Authority::Command(hash, Refresh::On)),
        Authority::Override(hash, Refresh::Off) => (hash, Authority::Override(hash, Refresh::On)),
        _ => return None,
    };
    result.preview().filter(|it| it.refresh.is_on() || !it.is_confirmed_by(hash)).map(|_| (hash, repair))
}

/// Whether to take the dispatch for a repair. If only a refresh shows changes, a wrong hash must not pass as in sync.
pub fn is_repair(hash: DiffHash, result: &StackResult, refreshed: &Preview) -> bool {
    refreshed.is_confirmed_by(hash) || (result.state() == State::InSync && !refreshed.diff.is_empty())
}

fn has_steps(settings: &Settings) -> bool {
    !settings.steps(StepPoint::AfterDeploy).is_empty()
}

/// After a failure, replaces the diff that was tried by what is left of it.
fn with_rest(result: StackResult, left: Preview) -> StackResult {
    let applied = no_longer_in(result.preview(), &[&left]);
    match result {
        StackResult::Failed { failure, .. } => StackResult::Failed { failure, left: Some(left), applied },
        StackResult::StepsUnfinished { failure, deployed_now, .. } => {
            StackResult::StepsUnfinished { failure, left: Some(left), deployed_now }
        }
        other => other,
    }
}

/// The refreshed diff shows what the state hides, so it becomes the stack's diff, which a repair deploys.
fn needs_repair(result: &StackResult, plain: &Preview, refreshed: Preview) -> StackResult {
    let failure = result.failure().cloned().unwrap_or_else(|| Failure::new(Reason::InDoubt, IN_DOUBT));
    let applied = no_longer_in(result.preview(), &[plain, &refreshed]);
    let unsteady_paths = result.preview().map(|tried| tried.unsteady_paths.clone()).unwrap_or_default();
    StackResult::Failed { failure, left: Some(Preview { unsteady_paths, ..refreshed }), applied }
}

/// If the further preview failed, we can neither call the stack in sync nor say what a failed apply has left.
fn without_diff(result: StackResult, failure: Failure) -> StackResult {
    match (result.state(), result.failure()) {
        (State::InSync, _) => StackResult::failed(failure, None),
        (State::Failed, Some(first_failure)) => StackResult::failed(first_failure.clone(), None),
        _ => result,
    }
}

/// The changes that were tried and that no later preview has any more, so they have been applied.
fn no_longer_in(tried: Option<&Preview>, later: &[&Preview]) -> Vec<Change> {
    let is_gone = |change: &&Change| later.iter().all(|preview| preview.diff.change_at(&change.address).is_none());
    tried.iter().flat_map(|tried| tried.diff.changes()).filter(is_gone).cloned().collect()
}
