//! The one path to a deploy. Stages that do I/O are here, and alternate with the pure ones in `core`.
//!
//! A run goes through load, select, rollout and publish. In the rollout, each stack goes through preview, decide,
//! apply and settle. `docs/architecture.md` has the picture.

mod apply;
pub mod comment;
mod context;
mod deployments;
mod fresh;
mod holds;
mod journal;
mod listing;
mod load;
mod outlooks;
mod publish;
mod recover;
mod replace;
mod reports;
mod request;
mod rollout;
mod selection;
mod stack_run;
mod status;
mod throttle;
mod trace;
mod triage;
pub mod utility;

use context::Context;
pub use listing::{read_ledger, read_ledgers, read_other_ledgers, require_understood};
pub use load::{AsIfMerged, read_ledger_up_to_commit};
use load::{Halt, Loaded};
pub use outlooks::complete_outlooks;
use publish::RunReport;
pub use request::{Attempt, DeployJob, Push, Request};
use tracing::{Instrument, debug_span};
pub use triage::Tools;

use crate::commands::RunResult;
use crate::core::deploy::{Schedule, dependents};

pub async fn run(request: Request<'_>, tools: Tools) -> RunResult {
    match selection::why_idle(request).await {
        Ok(None) => {}
        Ok(Some(why)) => {
            request.run().log.say(why);
            return RunResult::default();
        }
        Err(fault) => return RunResult::failed(fault),
    }
    match carry_out(request, tools).await {
        Ok(None) => RunResult::with_work_left(),
        Ok(Some(report)) => publish::publish(request, report).instrument(debug_span!("publish")).await,
        Err(halt) => publish::halted(request, halt).instrument(debug_span!("publish")).await,
    }
}

/// Gives `None` if the work is left to a later job.
async fn carry_out(request: Request<'_>, tools: Tools) -> Result<Option<RunReport>, Halt> {
    let run = request.run();
    if tools == Tools::InLaterJob && triage::finds_work(request).await? {
        return Ok(None);
    }
    let load = debug_span!("load");
    let mut loaded = Loaded::read(request).instrument(load.clone()).await?;
    let commands = selection::admit(request, &loaded);
    if commands.is_all_refused() {
        return Ok(Some(RunReport { refused: commands.refused, ..RunReport::default() }));
    }
    loaded.start(request, commands.events.clone()).instrument(load).await?;

    let mut selection = selection::select(request, &loaded, &commands).await?;
    if tools == Tools::InLaterJob {
        // Another run may have left us work since we first looked.
        if triage::is_work(request, &loaded, &selection).await? {
            return Ok(None);
        }
        triage::warn_of_stacks_left(run, &selection);
        selection.clear();
    }
    debug_span!("select").in_scope(|| trace::selection(&selection));

    let Loaded { journal, at, foreign_blockers, not_checked_out, .. } = loaded;
    let context = Context::new(request, &journal, &at, selection.len());
    let schedule = Schedule::new(run.catalog(), selection, foreign_blockers.clone(), &at.former_dependents);
    let mut stacks = rollout::run(&context, schedule, request.push().is_some()).await;
    if !request.commands().is_empty() || !request.awaited_elsewhere().is_empty() {
        let outcomes = stacks.iter_mut().map(|settled| &mut settled.outcome);
        dependents::note_order(outcomes, run.catalog(), run.scope, &journal.ledger(), &foreign_blockers);
    }
    stacks.extend(not_checked_out);
    let mut faults = context.faults.take();
    faults.extend(context.holds.as_ref().and_then(|holds| holds.fault.take()));
    let (freezes, thawed) = (Some(journal.ledger().freezes.clone()), Vec::from_iter(commands.thawed));
    let had_no_turn = thawed.iter().filter(|id| stacks.iter().all(|settled| settled.outcome.id != **id));
    let still_waiting = journal.ledger().unresolved_among(had_no_turn);
    Ok(Some(RunReport { stacks, refused: commands.refused, faults, at, freezes, thawed, still_waiting }))
}
