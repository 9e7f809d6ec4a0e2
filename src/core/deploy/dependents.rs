//! A deploy may change outputs, so the stacks that depend on the deployed one need a new preview.

use crate::core::ids::StackId;
use crate::core::ledger::{Event, Ledger, Position, StackEvent, StackHistory, UpstreamDeploy};
use crate::core::stack::{Catalog, Scope};

/// The events that tell the dependents in this scope of a deploy.
pub fn after_deploy(catalog: &Catalog, scope: &Scope, deploy: &UpstreamDeploy) -> Vec<Event> {
    // A retired stack's diff is the removal of everything, whatever outputs it reads.
    let reads_outputs = |id: &&StackId| scope.holds(id) && catalog.get(id).is_none_or(|it| !it.settings.destroy);
    let readers = catalog.graph.direct_dependents(&deploy.dependency).iter().filter(reads_outputs);
    readers.map(|id| StackEvent::DependencyDeployed(deploy.clone()).of(id)).collect()
}

/// The same events for each apply that has not reported, because it may have changed outputs too.
pub fn after_unreported_applies(catalog: &Catalog, scope: &Scope, ledger: &Ledger) -> Vec<Event> {
    let with_dependents = catalog.within(scope).filter(|stack| stack.settings.has_dependents);
    let deploys = with_dependents.filter_map(|stack| {
        let history = ledger.history(&stack.id);
        let position = history.unreported_apply()?;
        Some(UpstreamDeploy::new(&stack.id, position, history.authorship_at(position)))
    });
    deploys.flat_map(|deploy| after_deploy(catalog, scope, &deploy)).collect()
}

/// The same events for a stack that has turned out to be in sync, if that may be because somebody else deployed it.
/// `before` is its history before that preview.
pub fn after_in_sync(
    catalog: &Catalog,
    scope: &Scope,
    id: &StackId,
    before: &StackHistory,
    at: Position,
) -> Vec<Event> {
    let deploy = UpstreamDeploy { is_from_outside: true, ..UpstreamDeploy::new(id, at, before.authorship_at(at)) };
    if before.expects_changes_at(at) { after_deploy(catalog, scope, &deploy) } else { Vec::new() }
}
