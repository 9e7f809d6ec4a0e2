//! `/sluiceway replace`: previews a stack with one replace forced, and stores that the diff is on offer.
//!
//! The deploy command with that diff's hash then takes the one deploy path.

use super::{
    holds::Holds,
    load::{Halt, Loaded},
    request::Request,
};
use crate::commands::{BranchRun, preview};
use crate::core::deploy::{Refusal, settle};
use crate::core::diff::Refresh;
use crate::core::gate::outlook::Outlook;
use crate::core::ids::StackId;
use crate::core::ledger::{Replacement, RunPhase, StackEvent};
use crate::core::outcome::{Outcome, StackResult};
use crate::engine::Inits;

/// Gives the stack with the diff that is on offer, or with the reason that there is none.
pub async fn offer(
    branch_run: BranchRun<'_>,
    request: Request<'_>,
    address: &str,
    id: &StackId,
) -> Result<Outcome, Halt> {
    let (run, person) = (branch_run.run, request.person());
    let mut loaded = Loaded::read(request).await?;
    loaded.read_memberships(branch_run, person, run.catalog().find(id).as_slice()).await;
    let admitted = loaded.select(run, |selector| {
        selector.current_stack(id).and_then(|stack| selector.require_approver(person, stack).map(|()| stack))
    });
    let stack = admitted.map_err(Halt::Refused)?;
    if run.dry_run {
        return Err(Halt::Refused(Refusal::DryRun));
    }
    run.engine.prepare(&[stack], Inits::All).await;
    let previewed = match preview::show_and_finish(run, &stack.replacing(address), Refresh::Off).await {
        Ok(preview) if !preview.diff.replaces(address) => return Err(Halt::Refused(Refusal::NothingToReplace)),
        other => StackResult::previewed(other),
    };
    let result = settle::with_unsaved_state(previewed, loaded.journal.ledger().history(&stack.id));
    if let StackResult::Pending(preview) = &result {
        loaded.start(request, Vec::new()).await?;
        let replacement = Replacement { address: address.to_owned(), by: person.to_owned(), hash: preview.hash };
        loaded.journal.record([StackEvent::ReplaceOffered(replacement).of(&stack.id)]);
        loaded.journal.write(RunPhase::Finished, loaded.at.position).await?;
    }
    let (guards, ledger) = (loaded.select(run, |selector| selector.guards(stack)), loaded.journal.ledger().clone());
    let outlook = Outlook {
        authors: Vec::from_iter(guards.require_approval.then(|| person.to_owned())),
        approvers: guards.approvers,
        break_glass: guards.break_glass,
        ..Outlook::default()
    };
    let pulls = ledger.history(&stack.id).undeployed_pulls();
    let mut outcome = Outcome { outlook, pulls, is_unused_replace: true, ..Outcome::new(&stack.id, result) };
    Holds::new(branch_run).add_to(std::slice::from_mut(&mut outcome), &ledger).await?;
    Ok(outcome)
}
