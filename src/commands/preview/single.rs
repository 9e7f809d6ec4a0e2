//! The preview of a stack that gets no planned outputs, and its line in the log.

use futures::{StreamExt, stream};
use tokio::time::Instant;

use crate::commands::Run;
use crate::core::diff::{Preview, PreviewRequest, Purpose, Refresh};
use crate::core::failure::{Failure, Reason};
use crate::core::markup::Markup;
use crate::core::outcome::Outcome;
use crate::core::stack::Stack;
use crate::engine::{Inits, Planned, StillNeeded};
use crate::render::words;

const STILL_IN_USE: &str =
    "still use it, so it destroys nothing. Retire them too and take them out of `ignore`, or remove the dependency.";

/// Previews each stack with the outputs in its dependencies' states. The outcomes are sorted by id.
pub(in crate::commands) async fn all(run: &Run<'_>, stacks: &[&Stack], refresh: Refresh) -> Vec<Outcome> {
    run.log.begin_progress(stacks.len());
    run.engine.prepare(stacks, Inits::All).await;
    let timed = async |stack: &&Stack| {
        let began = Instant::now();
        let result = show_and_finish(run, stack, refresh).await;
        Outcome { took: began.elapsed(), ..Outcome::previewed(&stack.id, result) }
    };
    let mut running = stream::iter(stacks).map(timed).buffer_unordered(run.concurrency);
    let mut outcomes = Vec::new();
    while let Some(outcome) = running.next().await {
        announce(run, &outcome, outcomes.len(), stacks.len());
        outcomes.push(outcome);
    }
    run.log.end_progress();
    outcomes.sort_by(|a, b| a.id.cmp(&b.id));
    outcomes
}

/// Previews a stack for which no deploy follows.
pub(in crate::commands) async fn show_and_finish(
    run: &Run<'_>,
    stack: &Stack,
    refresh: Refresh,
) -> Result<Preview, Failure> {
    let preview = plan(run, stack, PreviewRequest::new(Purpose::Show, refresh)).await.map(|planned| planned.preview);
    run.engine.finish(stack, StillNeeded::Nothing).await;
    preview
}

/// Previews one stack. It refreshes if the caller or the stack's settings ask for that.
pub(in crate::commands) async fn plan<'a>(
    run: &Run<'a>,
    stack: &'a Stack,
    request: PreviewRequest,
) -> Result<Planned<'a>, Failure> {
    let mut planned = run.engine.preview(stack, request.or_refresh(stack.settings.refresh)).await?;
    planned.preview.refresh = request.refresh;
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
pub(in crate::commands) fn announce(run: &Run<'_>, outcome: &Outcome, index: usize, total: usize) {
    run.log.advance();
    run.log.say(format!("[{}/{total}] {}", index + 1, words::progress(outcome)));
}
