//! What the ledger adds to a review: earlier changes that have not deployed, and states that were not saved.

use super::change::Change;
use crate::commands::{BranchRun, deploy, fault::RunFault};
use crate::core::globs::Globs;
use crate::core::ids::StackId;
use crate::core::ledger::{BranchPoint, Departure, Position, StackEvent};
use crate::core::outcome::Outcome;
use crate::core::stack::Scope;
use crate::log::Level;
use crate::render::review::Notes;

const UNREAD: &str =
    "The ledger could not be read, so this preview cannot warn of undeployed changes or of an unsaved state.";

pub async fn add(branch_run: BranchRun<'_>, change: Option<&Change>, outcomes: &[Outcome], notes: &mut Notes) {
    if outcomes.is_empty() && notes.removed.is_empty() && notes.renamed.is_empty() {
        return;
    }
    let (run, log) = (branch_run.run, branch_run.run.log);
    let mut ledger = match deploy::read_ledger(branch_run).await {
        Ok(ledger) => ledger,
        // A preview job need not have the permission to read deployments.
        Err(RunFault::GitHub(error)) if !error.is_outage() => return log.say(UNREAD),
        Err(_) => return log.annotate(Level::Warning, UNREAD, None),
    };
    // This copy of the ledger is never stored. It shows what the merge will make of the renames.
    for (old, new) in &notes.renamed {
        let merge = BranchPoint::new(Position::MAX, branch_run.commit);
        ledger.apply(&StackEvent::renamed(&merge, new).of(old), Default::default());
    }
    for stack in outcomes.iter().filter_map(|outcome| run.catalog().get(&outcome.id)) {
        let guards = ledger.history(&stack.id).guards_at(Position::MAX, &stack.settings);
        notes.guards.insert(stack.id.clone(), guards.stricter_of(&notes.guards_of(stack)));
    }
    // Removing a stack that is known to be empty needs no warning.
    let is_empty = |id: &StackId| {
        change.is_some_and(|change| change.was_meant_to_be_empty(id))
            && ledger.head.is_some()
            && !ledger.history(id).needs_preview_at(Position::MAX)
    };
    notes.removed.retain(|id| !is_empty(id));
    notes.undeployed = ledger.undeployed_pulls();
    // The merge will take these histories over from the scopes that have them now.
    let arrives = |id: &StackId| match ledger.covers.as_ref().and_then(|globs| Globs::new(globs).ok()) {
        Some(globs) => !Scope { stacks: globs, ..Scope::default() }.holds(id),
        None => ledger.head.is_none() && !run.scope.name.is_empty(),
    };
    let has_arrivals = outcomes.iter().map(|it| &it.id).chain(notes.renamed.keys()).any(arrives);
    let others =
        if has_arrivals { deploy::read_other_ledgers(branch_run).await.unwrap_or_default() } else { Vec::new() };
    let unsaved = |id: &StackId| {
        let twins = run.catalog().get(id).into_iter().flat_map(|stack| run.twins_of(stack)).map(|twin| &twin.id);
        let ours = [id].into_iter().chain(twins).map(|id| (id, ledger.history(id)));
        let former_ids = notes.renamed.iter().filter(|(_, new)| *new == id).map(|(old, _)| old).chain([id]);
        let theirs = former_ids.flat_map(|old| others.iter().map(move |other| (id, other.history(old))));
        // A stack that comes back under a new id gets the history of the removed stack that had its state.
        let location = run.catalog().get(id).and_then(|stack| stack.state_location);
        let had_its_state = |it: &Departure| location.is_some() && it.state == location;
        let removed = ledger.histories().filter(|(_, history)| history.departure.as_ref().is_some_and(had_its_state));
        let mut histories = ours
            .chain(removed.map(|(_, history)| (id, history)))
            .chain(theirs.filter(|(_, history)| history.departure.is_none()));
        histories.find_map(|(id, history)| Some((id.clone(), history.unsaved_state()?.clone())))
    };
    notes.unsaved = outcomes
        .iter()
        .map(|it| &it.id)
        .chain(&notes.removed)
        .chain(notes.renamed.values())
        .filter_map(unsaved)
        .collect();
    let is_behind = |id: &StackId| ledger.history(id).is_behind_at(Position::MAX);
    let is_too_early = |id: &mut StackId| change.is_some_and(|change| change.was_retired(id)) && is_behind(id);
    notes.removed_too_early = notes.removed.extract_if(.., is_too_early).collect();
}
