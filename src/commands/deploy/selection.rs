//! The second stage: sorts a request's commands, and selects the stacks that the run works on.

use super::{
    holds::{Holds, Retry},
    listing::read_ledger,
    load::Loaded,
    request::{Attempt, Request, Trigger},
};
use crate::commands::fault::RunFault;
use crate::core::deploy::{Admitted, Refusal, Selection};
use crate::core::ledger::{Ledger, Position};
use crate::core::outcome::Outcome;
use crate::core::stack::Stack;
use crate::render::usage::Idle;

/// Why the request needs no run in this scope, as far as we can tell before we load the ledger in full.
pub async fn why_idle(request: Request<'_>) -> Result<Option<Idle>, RunFault> {
    Ok(match request {
        Request::Push(..) => None,
        Request::Resume(branch_run, _) => {
            due(request, &read_ledger(branch_run).await?, Position::MAX).await?.is_empty().then_some(Idle::NothingDue)
        }
        _ => (request.typed_names().is_empty() && request.awaited_elsewhere().is_empty()).then_some(Idle::OtherScope),
    })
}

pub fn admit<'a>(request: Request<'a>, loaded: &Loaded<'_>) -> Admitted<'a> {
    let is_rerun = request.trigger().is_some_and(|trigger| trigger.job.attempt == Attempt::Repeated);
    loaded.select(request.run(), |selector| match request {
        Request::FreezeOrThaw(..) if request.run().dry_run => {
            let refused =
                request.typed_names().into_iter().map(|glob| Outcome::previewed(glob, Err(Refusal::DryRun.into())));
            Admitted { refused: refused.collect(), ..Admitted::default() }
        }
        Request::FreezeOrThaw(_, _, comment, command) => {
            selector.admit_freeze_or_thaw(&comment.by, command, comment.id, is_rerun)
        }
        _ => selector.admit_all(request.person(), &request.commands(), is_rerun),
    })
}

pub async fn select<'a>(
    request: Request<'a>,
    loaded: &Loaded<'_>,
    commands: &Admitted<'a>,
) -> Result<Selection<'a>, RunFault> {
    let run = request.run();
    let mut due_now = Vec::new();
    if let Request::Resume(..) | Request::FreezeOrThaw(..) = request {
        let ledger = loaded.journal.ledger().clone();
        due_now = due(request, &ledger, loaded.at.position).await?;
    }
    Ok(loaded.select(run, |selector| match request {
        Request::Push(..) => selector.for_push(),
        Request::Comment(..) | Request::Override(..) | Request::Recovery(..) | Request::Dispatch(..) => {
            selector.for_commands(commands, &request.awaited_elsewhere())
        }
        Request::Resume(..) => selector.for_resume(&due_now, &[]),
        // A thaw deploys only what has waited for the stacks that it names.
        Request::FreezeOrThaw(..) => {
            let named = Vec::from_iter(request.to_thaw().into_iter().map(|stack| &stack.id).chain(&commands.thawed));
            let followers = run.catalog().graph.followers(named.iter().copied());
            due_now.retain(|stack| named.contains(&&stack.id) || followers.contains(&stack.id));
            selector.for_resume(&due_now, &commands.refused)
        }
        Request::Terminal(..) => selector.for_terminal(commands),
    }))
}

pub async fn due<'a>(request: Request<'a>, ledger: &Ledger, position: Position) -> Result<Vec<&'a Stack>, RunFault> {
    let Some(Trigger { branch_run, job, push }) = request.trigger() else { return Ok(Vec::new()) };
    let retry = match (job.attempt, push) {
        (Attempt::Repeated, _) => Retry::FailedPreviewsAndUnreviewed,
        (Attempt::First, Some(_)) => Retry::FailedPreviews,
        (Attempt::First, None) => Retry::Nothing,
    };
    let holds = Holds::new(branch_run);
    let due = holds.due(ledger, position, retry).await;
    holds.fault.take().map_or(Ok(due), Err)
}
