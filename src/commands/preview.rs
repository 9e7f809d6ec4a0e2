//! Previews stacks side by side, or takes their previews from shards.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use tokio::time::Instant;

use super::{Run, RunResult, shards::Shards};
use crate::core::diff::{Preview, PreviewRequest, Purpose, Refresh};
use crate::core::failure::{Failure, Reason};
use crate::core::ids::StackId;
use crate::core::markup::Markup;
use crate::core::outcome::{Outcome, StackResult};
use crate::core::stack::{Catalog, Shard, Stack};
use crate::core::text::count;
use crate::engine::{Inits, Planned, StillNeeded};
use crate::render::words;

const STILL_IN_USE: &str =
    "still use it, so it destroys nothing. Retire them too and take them out of `ignore`, or remove the dependency.";

/// Which job makes the previews.
#[derive(Debug, Default)]
pub enum Previewer {
    #[default]
    ThisRun,
    /// This job previews one shard's share of the stacks, and another job joins the results.
    OneShard(Shard),
    /// The shards have made the previews, and this job joins their results.
    AllShards(Shards),
}

impl Previewer {
    /// A shard writes only its result file.
    pub fn is_one_shard(&self) -> bool {
        matches!(self, Self::OneShard(_))
    }

    /// `changing_elsewhere` are stacks that the same change touches in other scopes.
    pub(super) async fn previews(
        self,
        run: &Run<'_>,
        stacks: &[&Stack],
        refresh: Refresh,
        changing_elsewhere: &[StackId],
    ) -> RunResult {
        let mut result = match self {
            Self::ThisRun => announce_and_preview(run, stacks, refresh).await,
            Self::OneShard(shard) => announce_and_preview(run, shard.share(stacks), refresh).await,
            Self::AllShards(shards) => shards.join(stacks, refresh),
        };
        // A shard cannot know whether a dependency in another shard has changes, so it assumes that it has.
        let previewed: BTreeSet<&StackId> = result.outcomes.iter().map(|outcome| &outcome.id).collect();
        let in_other_shards = stacks.iter().map(|stack| &stack.id).filter(|id| !previewed.contains(id));
        let unseen: Vec<&StackId> = in_other_shards.chain(changing_elsewhere).collect();
        mark_waiting(run.catalog(), &mut result.outcomes, &unseen);
        result
    }
}

async fn announce_and_preview(run: &Run<'_>, stacks: &[&Stack], refresh: Refresh) -> RunResult {
    run.log.say_in_job(format!("Previewing {}, {} at a time.", count(stacks.len(), "stack"), run.concurrency));
    RunResult { outcomes: all(run, stacks, refresh).await, ..RunResult::default() }
}

/// The outcomes are sorted by id.
pub(super) async fn all(run: &Run<'_>, stacks: &[&Stack], refresh: Refresh) -> Vec<Outcome> {
    run.log.begin_progress(stacks.len());
    run.engine.prepare(stacks, Inits::All).await;
    let mut running = stream::iter(stacks).map(|stack| one(run, stack, refresh)).buffer_unordered(run.concurrency);
    let mut outcomes = Vec::new();
    while let Some(outcome) = running.next().await {
        announce(run, &outcome, outcomes.len(), stacks.len());
        outcomes.push(outcome);
    }
    run.log.end_progress();
    outcomes.sort_by(|a, b| a.id.cmp(&b.id));
    outcomes
}

async fn one(run: &Run<'_>, stack: &Stack, refresh: Refresh) -> Outcome {
    let began = Instant::now();
    let preview = show_and_finish(run, stack, refresh).await;
    Outcome { took: began.elapsed(), ..Outcome::previewed(&stack.id, preview) }
}

/// Previews a stack for which no deploy follows.
pub(super) async fn show_and_finish(run: &Run<'_>, stack: &Stack, refresh: Refresh) -> Result<Preview, Failure> {
    let preview = plan(run, stack, Purpose::Show, refresh).await.map(|planned| planned.preview);
    run.engine.finish(stack, StillNeeded::Nothing).await;
    preview
}

/// Previews one stack. It refreshes if the caller or the stack's settings ask for that.
pub(super) async fn plan<'a>(
    run: &Run<'a>,
    stack: &'a Stack,
    purpose: Purpose,
    refresh: Refresh,
) -> Result<Planned<'a>, Failure> {
    let request = PreviewRequest { purpose, refresh: refresh.or(stack.settings.refresh), needs_outlines: false };
    let mut planned = run.engine.preview(stack, request).await?;
    planned.preview.refresh = refresh;
    if !stack.ignored_dependents.is_empty() && !planned.preview.diff.is_empty() {
        let names = Markup::Plain.names(&stack.ignored_dependents);
        return Err(Failure::new(
            Reason::IgnoredDependent,
            format!("Sluiceway cannot tell whether the objects of {names} {STILL_IN_USE}"),
        ));
    }
    Ok(planned)
}

/// Says in the log that a stack has ended, after `index` others.
pub(super) fn announce(run: &Run<'_>, outcome: &Outcome, index: usize, total: usize) {
    run.log.advance();
    run.log.say(format!("[{}/{total}] {}", index + 1, words::progress(outcome)));
}

/// If a dependency has changes, a failed preview is reported as `waiting`: it may need that dependency's new outputs.
/// We assume that the `unseen` stacks have changes.
fn mark_waiting(catalog: &Catalog, outcomes: &mut [Outcome], unseen: &[&StackId]) {
    let will_deploy = |outcome: &&Outcome| {
        let deploys_outputs = catalog.get(&outcome.id).is_some_and(|stack| stack.settings.deploys_outputs());
        outcome.has_changes() || (outcome.changes_outputs() && deploys_outputs)
    };
    let changing = outcomes.iter().filter(will_deploy).map(|outcome| &outcome.id);
    let behind = catalog.graph.dependents(changing.chain(unseen.iter().copied()));
    for outcome in outcomes {
        if behind.contains(&outcome.id) {
            outcome.result.wait_for_dependency();
        }
        // Only the deploy job may write the stack's first state, so the stack waits for the merge.
        if let Some(failure) = outcome.result.failure().filter(|failure| failure.reason == Reason::NoStateYet) {
            outcome.result = StackResult::Waiting(failure.clone());
        }
    }
}
