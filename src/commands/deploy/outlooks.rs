//! Completes the outlooks of previews that did not go through the gate, as those of `status` and of a drift check.

use super::holds::Holds;
use crate::commands::{BranchRun, fault::RunFault};
use crate::core::gate::{Facts, outlook::Outlook};
use crate::core::ids::JobId;
use crate::core::ledger::{Ledger, Position};
use crate::core::outcome::Outcome;

/// Adds what only GitHub can tell: which approvals stand and count, and what holds each stack.
pub async fn complete_outlooks(
    branch_run: BranchRun<'_>,
    outcomes: &mut [Outcome],
    ledger: &Ledger,
) -> Result<(), RunFault> {
    let (run, job) = (branch_run.run, JobId::new("outlook"));
    for outcome in outcomes.iter_mut().filter(|outcome| outcome.result.state().is_unresolved()) {
        let Some(stack) = run.catalog().get(&outcome.id) else { continue };
        let changes = ledger.history(&stack.id).undeployed_at(Position::MAX);
        let facts = Facts::gather(stack, (run.catalog(), run.scope), &changes, (ledger, Position::MAX), &job);
        if facts.guards.require_approval {
            let facts = branch_run.with_standing_approvals(facts.clone()).await.unwrap_or(facts);
            let facts = Facts { blocker: outcome.blocker.clone(), ..branch_run.with_approvers_only(facts).await };
            let fresh = outcome.preview().filter(|preview| !preview.refresh.is_on());
            outcome.outlook = Outlook::new(stack, &facts, fresh, outcome.outlook.waits_for.clone());
        }
    }
    Holds::new(branch_run).add_to(outcomes, ledger).await
}
