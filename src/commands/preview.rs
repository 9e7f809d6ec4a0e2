//! Previews stacks side by side.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use tokio::time::Instant;

use super::Run;
use crate::{
    core::{
        diff::preview::{PreviewRequest, Purpose, Refresh},
        failure::Reason,
        gate::outcome::Outcome,
        ids::StackId,
        stack::{Stack, catalog::Catalog},
        state::State,
    },
    render::words,
};

/// `refresh` forces what a stack may also ask for by itself. The outcomes are sorted by id.
pub async fn all(run: &Run<'_>, stacks: &[&Stack], refresh: Refresh) -> Vec<Outcome> {
    run.log.begin_progress(stacks.len());
    run.engine.prepare(stacks, Purpose::Look).await;
    let previews = stream::iter(stacks).map(|stack| async move {
        let began = Instant::now();
        let request = PreviewRequest { purpose: Purpose::Look, refresh: refresh.or(stack.settings.refresh) };
        let result = run.engine.preview(stack, request).await.map(|planned| planned.preview);
        Outcome { took: began.elapsed(), ..Outcome::previewed(&stack.id, result) }
    });
    let announced = previews.buffer_unordered(run.concurrency).enumerate().map(|(index, outcome)| {
        announce(run, &outcome, index, stacks.len());
        outcome
    });
    let mut outcomes: Vec<Outcome> = announced.collect().await;
    run.log.end_progress();
    outcomes.sort_by(|a, b| a.id.cmp(&b.id));
    outcomes
}

pub(super) fn announce(run: &Run<'_>, outcome: &Outcome, index: usize, total: usize) {
    run.log.advance();
    run.log.say(&format!("[{}/{total}] {}", index + 1, words::progress(outcome)));
}

/// A preview that fails while a dependency has changes is waiting for them.
/// `elsewhere` are stacks that the same change touches in other scopes.
pub fn mark_waiting(catalog: &Catalog, outcomes: &mut [Outcome], elsewhere: &[StackId]) {
    let deploys_outputs = |outcome: &Outcome| {
        outcome.changes_outputs() && catalog.get(&outcome.id).is_some_and(|stack| stack.settings.deploy_in_sync)
    };
    let changing = outcomes.iter().filter(|outcome| outcome.has_changes() || deploys_outputs(outcome));
    let changing = changing.map(|outcome| &outcome.id).chain(elsewhere);
    let behind: BTreeSet<&StackId> = catalog.graph.dependents(changing);
    outcomes.iter_mut().filter(|outcome| behind.contains(&outcome.id)).for_each(wait_if_it_helps);
}

/// No dependency's deploy mends a missing program or a cancelled job, so those stay failures.
pub(super) fn wait_if_it_helps(outcome: &mut Outcome) {
    let helps = |reason| matches!(reason, Reason::ToolError | Reason::NoSuchStack | Reason::Timeout);
    if outcome.preview.is_none() && outcome.failure.as_ref().is_some_and(|failure| helps(failure.reason)) {
        outcome.state = State::Waiting;
    }
}
