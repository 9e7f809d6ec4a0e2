//! Collects from the ledger what the gate must know of a stack.

use super::{
    assumptions,
    facts::{Authority, Evidence, Facts},
};
use crate::core::failure::{Failure, Reason};
use crate::core::ids::JobId;
use crate::core::ledger::{Authorship, Ledger, Position, UndeployedChange};
use crate::core::stack::{Catalog, Scope, Stack};
use crate::core::unsaved::UnsavedState;

impl<'a> Facts<'a> {
    /// The facts for a job that judges the stack by the reviews of `changes`, with nothing in its way.
    pub fn gather(
        stack: &'a Stack,
        (catalog, scope): (&Catalog, &Scope),
        changes: &[UndeployedChange],
        (ledger, position): (&Ledger, Position),
        job: &JobId,
    ) -> Self {
        let (history, settings) = (ledger.history(&stack.id), &stack.settings);
        let twins: Vec<&Stack> = catalog.twins_within(scope, stack).collect();
        let guards = ledger.guards_of(stack, twins.iter().copied(), position);
        // Whatever stops a state from deploying does so under every id that it has.
        let mut authorship = history.authorship_at(position);
        for twin in &twins {
            authorship.add(&ledger.history(&twin.id).authorship_at(position));
        }
        let unsaved_twin = twins.iter().find(|twin| ledger.history(&twin.id).unsaved_state().is_some()).map(|twin| {
            let why = format!("`{}` has the same state. Restore or discard it there first.", twin.id);
            Failure::new(Reason::StateNotSaved, why)
        });
        let mut unapproved_upstream = Authorship::default();
        for id in guards.require_approval.then(|| catalog.graph.dependencies(&stack.id)).into_iter().flatten() {
            unapproved_upstream.add(&ledger.history(id).authorship_at(position).without_approved());
        }
        let undeployed = history.undeployed_at(position);
        Self {
            settings,
            authority: Authority::Reviews,
            person: "",
            reason: "",
            replacement: None,
            key_id: None,
            dry_run: false,
            evidence: changes.iter().map(|change| Evidence::of(change, &guards, job)).collect(),
            guards,
            authorship,
            unapproved_upstream,
            consents: history.consents.clone(),
            unread_team: None,
            all_deployed: undeployed.is_empty(),
            last_deploys: history.last_deploys(),
            unsaved_state: history.unsaved_state().map(UnsavedState::failure).or(unsaved_twin),
            blocker: None,
            hold: None,
            awaited: assumptions::awaited(ledger, (catalog, &stack.id), &undeployed),
            deployed_dependency: history.upstream_deploy.as_ref().map(|upstream| upstream.dependency.clone()),
            has_waiting_dependents: false,
        }
    }
}
