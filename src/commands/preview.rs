//! Previews stacks side by side, or takes their previews from shards.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use tokio::time::Instant;

use super::{Run, RunResult, shards::Shards};
use crate::{
    core::{
        diff::preview::{PreviewRequest, Purpose, Refresh},
        failure::Reason,
        gate::outcome::Outcome,
        ids::StackId,
        stack::{Stack, catalog::Catalog, scope::Shard},
        state::State,
    },
    render::{run::Progress, words},
};

/// Who makes the previews.
#[derive(Debug, Default)]
pub enum Previewer {
    #[default]
    ThisRun,
    /// This run makes its share of them, and another joins the shares.
    OneShard(Shard),
    /// Other jobs have made them.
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
            Self::AllShards(shards) => shards.join(stacks),
        };
        // A shard cannot know whether a dependency in another shard has changes, so it takes that one as changing.
        let previewed: BTreeSet<&StackId> = result.outcomes.iter().map(|outcome| &outcome.id).collect();
        let in_other_shards = stacks.iter().map(|stack| &stack.id).filter(|id| !previewed.contains(id));
        let unseen: Vec<&StackId> = in_other_shards.chain(changing_elsewhere).collect();
        mark_waiting(run.catalog(), &mut result.outcomes, &unseen);
        result
    }
}

async fn announce_and_preview(run: &Run<'_>, stacks: &[&Stack], refresh: Refresh) -> RunResult {
    run.log.say_in_job(Progress::Previewing { stacks: stacks.len(), at_once: run.concurrency });
    RunResult { outcomes: all(run, stacks, refresh).await, ..RunResult::default() }
}

/// A stack may also ask for a refresh by itself. The outcomes are sorted by id.
pub(super) async fn all(run: &Run<'_>, stacks: &[&Stack], refresh: Refresh) -> Vec<Outcome> {
    run.log.begin_progress(stacks.len());
    run.engine.prepare(stacks, Purpose::Look).await;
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
    let request = PreviewRequest { purpose: Purpose::Look, refresh: refresh.or(stack.settings.refresh) };
    let preview = run.engine.preview(stack, request).await.map(|planned| planned.preview);
    Outcome { took: began.elapsed(), ..Outcome::previewed(&stack.id, preview) }
}

/// Where only values differ, previews once more to find those that differ in every run, and so could never match.
pub(super) async fn with_unsteady_paths(run: &Run<'_>, stack: &Stack, mut outcome: Outcome) -> Outcome {
    if outcome.differs_only_in_values()
        && let Some((first, second)) = outcome.preview.as_ref().zip(one(run, stack, outcome.refresh).await.preview)
    {
        outcome.unsteady_paths = first.by_path.differing(&second.by_path);
    }
    outcome
}

/// Says in the log that a stack has ended, after `index` others.
pub(super) fn announce(run: &Run<'_>, outcome: &Outcome, index: usize, total: usize) {
    run.log.advance();
    run.log.say(format!("[{}/{total}] {}", index + 1, words::progress(outcome)));
}

/// A preview that fails while a dependency has changes is waiting for them. The `unseen` stacks count as changing.
fn mark_waiting(catalog: &Catalog, outcomes: &mut [Outcome], unseen: &[&StackId]) {
    let will_deploy = |outcome: &&Outcome| {
        let deploys_outputs = catalog.get(&outcome.id).is_some_and(|stack| stack.settings.deploys_outputs());
        outcome.has_changes() || (outcome.changes_outputs() && deploys_outputs)
    };
    let changing = outcomes.iter().filter(will_deploy).map(|outcome| &outcome.id);
    let behind = catalog.graph.dependents(changing.chain(unseen.iter().copied()));
    for outcome in outcomes {
        if behind.contains(&outcome.id) {
            wait_if_it_helps(outcome);
        }
        // The deploy job may write the first state, so the merge is the way on.
        if outcome.failure.as_ref().is_some_and(|failure| failure.reason == Reason::NoStateYet) {
            outcome.state = State::Waiting;
        }
    }
}

/// No dependency's deploy mends a missing program or a cancelled job, so those stay failures.
pub(super) fn wait_if_it_helps(outcome: &mut Outcome) {
    let Some(failure) = &outcome.failure else { return };
    let dependency_may_mend_it = matches!(failure.reason, Reason::ToolError | Reason::NoSuchStack | Reason::Timeout);
    if outcome.preview.is_none() && dependency_may_mend_it {
        outcome.state = State::Waiting;
    }
}
