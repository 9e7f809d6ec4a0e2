//! A deploy may change outputs, so the stacks that depend on the deployed one need a new preview.

use std::collections::BTreeMap;

use crate::core::failure::Notice;
use crate::core::gate::Blocker;
use crate::core::ids::StackId;
use crate::core::ledger::{Event, Ledger, Position, StackEvent, StackHistory, UpstreamDeploy};
use crate::core::markup::Markup;
use crate::core::outcome::Outcome;
use crate::core::stack::{Catalog, Scope};
use crate::core::state::State;

const SKIPPED: &str = "The command deployed this stack without waiting for";
const SKIPPED_MEANS: &str = "It may need another deploy once its dependencies are known to be up to date.";
const ELSEWHERE: &str = "These stacks of other scopes depend on it:";
const ELSEWHERE_MEANS: &str = "Their scope's job takes them through the gate if it runs after the command's job. Otherwise, post `/sluiceway status`.";

/// The events that tell the dependents in this scope of a deploy. Those that have left the scope are told too, so
/// that one which comes back is previewed, and still knows whose changes it gets through the dependency.
pub fn after_deploy(catalog: &Catalog, scope: &Scope, ledger: &Ledger, deploy: &UpstreamDeploy) -> Vec<Event> {
    // A retired stack's diff is the removal of everything, whatever outputs it reads.
    let reads_outputs = |id: &&StackId| scope.holds(id) && catalog.get(id).is_none_or(|it| !it.settings.destroy);
    let present = catalog.graph.direct_dependents(&deploy.dependency).iter().filter(reads_outputs);
    let is_away = |id: &&StackId| !scope.holds(id) || catalog.get(id).is_none();
    // A later commit may have added stacks that this job does not know. Any of them may depend on the deployed one.
    let is_another = |id: &&StackId| *id != ledger.id_today(&deploy.dependency);
    let newer = ledger.changed_after(deploy.position).filter(is_another);
    let readers = present.chain(ledger.departed_dependents(&deploy.dependency).chain(newer).filter(is_away));
    readers.map(|id| StackEvent::DependencyDeployed(deploy.clone()).of(id)).collect()
}

/// An apply that has not reported counts as a deploy, because it may have changed outputs too.
pub fn unreported_deploys(catalog: &Catalog, scope: &Scope, ledger: &Ledger) -> Vec<UpstreamDeploy> {
    let deploys = catalog.within(scope).filter_map(|stack| {
        let history = ledger.history(&stack.id);
        let position = history.unreported_apply()?;
        Some(UpstreamDeploy::new(&stack.id, position, history.authorship_at(position)))
    });
    deploys.collect()
}

/// If a stack was expected to change and has turned out to be in sync, somebody else may have deployed it.
/// `before` is its history before that preview.
pub fn outside_deploy(id: &StackId, before: &StackHistory, at: Position) -> Option<UpstreamDeploy> {
    let deploy = UpstreamDeploy { is_from_outside: true, ..UpstreamDeploy::new(id, at, before.authorship_at(at)) };
    before.expects_changes_at(at).then_some(deploy)
}

/// Says of each stack that a command has deployed which dependencies it went ahead of, and which dependents are left
/// to the job of another scope.
pub fn note_order<'o>(
    outcomes: impl Iterator<Item = &'o mut Outcome>,
    catalog: &Catalog,
    scope: &Scope,
    ledger: &Ledger,
    foreign_blockers: &BTreeMap<StackId, Blocker>,
) {
    let is_retired = |id: &StackId| catalog.get(id).is_some_and(|stack| stack.settings.destroy);
    let is_behind = |id: &&StackId| match scope.holds(id) {
        true => ledger.history(id).unresolved.is_some_and(State::is_unresolved) && !is_retired(id),
        false => foreign_blockers.contains_key(*id) && !is_retired(id),
    };
    for outcome in outcomes.filter(|outcome| outcome.result.state() == State::Deployed) {
        let skipped: Vec<&StackId> = catalog.graph.dependencies(&outcome.id).into_iter().filter(is_behind).collect();
        let dependents = catalog.graph.direct_dependents(&outcome.id).iter();
        let elsewhere: Vec<&StackId> = dependents.filter(|id| !scope.holds(id) && !is_retired(id)).collect();
        let about = |ids: &[&StackId], lead: &str, rest: &str| {
            let text = format!("{lead} {}. {rest}", Markup::Plain.names(ids));
            (!ids.is_empty()).then_some(Notice { text, location: None })
        };
        outcome.deploy_notices.extend(about(&skipped, SKIPPED, SKIPPED_MEANS));
        outcome.deploy_notices.extend(about(&elsewhere, ELSEWHERE, ELSEWHERE_MEANS));
    }
}
