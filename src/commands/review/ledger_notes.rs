//! What the ledger adds to a review: earlier changes that have not deployed, and states that were not saved.

use super::change::Change;
use crate::commands::{BranchRun, deploy, fault::RunFault};
use crate::core::ids::StackId;
use crate::core::ledger::{BranchPoint, Position, StackEvent};
use crate::core::outcome::Outcome;
use crate::log::Level;
use crate::render::review::Notes;

const UNREAD: &str =
    "The ledger could not be read, so this preview cannot warn of undeployed changes or of an unsaved state.";

pub async fn add(branch_run: BranchRun<'_>, change: Option<&Change>, outcomes: &[Outcome], notes: &mut Notes) {
    if outcomes.is_empty() && notes.removed.is_empty() {
        return;
    }
    let log = branch_run.run.log;
    let mut ledger = match deploy::read_ledger(branch_run).await {
        Ok(ledger) => ledger,
        // A preview job need not have the permission to read deployments.
        Err(RunFault::GitHub(error)) if !error.is_outage() => return log.say(UNREAD),
        Err(_) => return log.annotate(Level::Warning, UNREAD, None),
    };
    // This copy of the ledger is never stored. It shows what the merge will make of the renames.
    for (old, new) in &notes.renamed {
        let merge = BranchPoint::new(Position::MAX, branch_run.commit);
        ledger.apply(&StackEvent::departed(&merge, Some(new), None).of(old), Default::default());
    }
    for stack in outcomes.iter().filter_map(|outcome| branch_run.run.catalog().get(&outcome.id)) {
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
    let unsaved = |id: &StackId| Some((id.clone(), ledger.history(id).unsaved_state()?.clone()));
    notes.unsaved = outcomes.iter().map(|it| &it.id).chain(&notes.removed).filter_map(unsaved).collect();
}
