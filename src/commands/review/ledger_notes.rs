//! What the ledger adds to a review: earlier changes that have not deployed, and states that were not saved.

use super::change::Change;
use crate::commands::{BranchRun, deploy, fault::RunFault};
use crate::core::gate::assumptions;
use crate::core::globs::Globs;
use crate::core::ids::StackId;
use crate::core::ledger::{BranchPoint, Departure, Ledger, Position, StackEvent};
use crate::core::outcome::Outcome;
use crate::core::stack::{Scope, Stack};
use crate::log::Level;
use crate::render::review::Notes;

const UNREAD: &str =
    "The ledger could not be read, so this preview cannot warn of undeployed changes or of an unsaved state.";

/// Gives the ledger as the merge would find it, with the change's renames. It is empty if it was not read.
pub async fn add(
    branch_run: BranchRun<'_>,
    change: Option<&Change>,
    outcomes: &[Outcome],
    notes: &mut Notes,
) -> Ledger {
    if outcomes.is_empty() && notes.removed.is_empty() && notes.renamed.is_empty() && !notes.has_warnings() {
        return Ledger::default();
    }
    let (run, log) = (branch_run.run, branch_run.run.log);
    let mut ledger = match deploy::read_ledger(branch_run).await {
        Ok(ledger) => ledger,
        Err(fault) => {
            match fault {
                // A preview job need not have the permission to read deployments.
                RunFault::GitHub(error) if !error.is_outage() => log.say(UNREAD),
                _ => log.annotate(Level::Warning, UNREAD, None),
            }
            notes.is_ledger_unread = true;
            return Ledger::default();
        }
    };
    // This copy of the ledger is never stored. It shows what the merge will make of the renames.
    for (old, new) in &notes.renamed {
        let merge = BranchPoint::new(Position::MAX, branch_run.commit);
        ledger.apply(&StackEvent::renamed(&merge, new).of(old), Default::default());
    }
    for stack in outcomes.iter().filter_map(|outcome| run.catalog().get(&outcome.id)) {
        let guards = ledger.history(&stack.id).guards_at(Position::MAX, &stack.settings);
        if guards.is_stricter_than(&stack.settings) {
            notes.guards.insert(stack.id.clone(), notes.guards_of(stack).stricter_of(&guards));
        }
    }
    // Removing a stack that is known to be empty needs no warning.
    let meant_to_be_empty = |id: &&StackId| change.is_some_and(|change| change.was_meant_to_be_empty(id));
    let emptied: Vec<StackId> = notes.removed.iter().filter(meant_to_be_empty).cloned().collect();
    let unseen = not_yet_seen_empty(branch_run, &ledger, &emptied).await;
    let is_empty = |id: &StackId| {
        emptied.contains(id) && !unseen.contains(id) && !ledger.history(id).needs_preview_at(Position::MAX)
    };
    notes.removed.retain(|id| !is_empty(id));
    notes.undeployed = ledger.undeployed_pulls();
    // A change that reaches a stack only through outputs is not in its diff until the dependency has deployed.
    for (id, pulls) in &mut notes.undeployed {
        let changes = ledger.history(id).undeployed_at(Position::MAX);
        let still_to_come =
            changes.iter().filter(|change| assumptions::is_still_to_come(&ledger, (run.catalog(), id), change));
        still_to_come.for_each(|change| pulls.retain(|number| change.number() != Some(*number)));
    }
    notes.undeployed.retain(|_, pulls| !pulls.is_empty());
    notes.partly_applied = notes.undeployed.keys().filter(|id| ledger.history(id).failed_apply).cloned().collect();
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
    let is_behind =
        |id: &StackId| ledger.history(id).is_behind_at(Position::MAX) || (ledger.head.is_some() && unseen.contains(id));
    let is_too_early = |id: &mut StackId| change.is_some_and(|change| change.was_retired(id)) && is_behind(id);
    notes.removed_too_early = notes.removed.extract_if(.., is_too_early).collect();
    ledger
}

/// The run of the merge that retired or emptied a stack may have been dropped, or may still be queued. The ledger then
/// knows nothing of the deletes. So we look at the stacks as they were at the ledger's head, and give those of `ids`
/// that still declared objects there. If we cannot tell, we give them all.
async fn not_yet_seen_empty(branch_run: BranchRun<'_>, ledger: &Ledger, ids: &[StackId]) -> Vec<StackId> {
    let Some(head) = ledger.head.as_ref().filter(|_| !ids.is_empty()) else { return ids.to_vec() };
    let read = async || branch_run.stacks_before(&head.commit, &branch_run.compare_since(&head.commit).await?).await;
    let at_head = read().await.unwrap_or_default().stacks;
    let is_empty = |stack: &Stack| stack.settings.destroy || stack.is_empty;
    ids.iter().filter(|id| !at_head.get(*id).is_some_and(is_empty)).cloned().collect()
}
