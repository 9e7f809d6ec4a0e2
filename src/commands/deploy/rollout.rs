//! Runs the turns that the schedule gives out, several at a time, and stores the run's events at the end.

use std::collections::BTreeSet;

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::Instant;

use super::{context::Context, stack_run::StackRun, throttle::PlaceInWave};
use crate::commands::preview;
use crate::core::deploy::{Schedule, SettledStack, Turn};
use crate::core::diff::{Preview, Refresh};
use crate::core::failure::Notice;
use crate::core::ledger::{Event, RunPhase};
use crate::core::outcome::StackResult;
use crate::core::stack::Stack;
use crate::core::state::State;
use crate::engine::{Inits, StillNeeded};

const GONE: &str = "A later commit has renamed or removed this stack, or given it to another scope. Post `/sluiceway status` to learn where it stands.";

enum TurnEnd<'a> {
    Settled(Box<SettledStack>),
    NotNeeded,
    /// The stack only deletes. These are its waiting dependents, each with its preview unless that failed.
    SentBack(Vec<(&'a Stack, Option<Preview>)>),
}

/// Gives the stacks in the order in which they ended.
pub async fn run(context: &Context<'_>, mut schedule: Schedule<'_>, is_push: bool) -> Vec<SettledStack> {
    let is_ours = |stack: &&Stack| context.superseding(&stack.id).is_none();
    let ours: Vec<&Stack> = schedule.waiting().iter().copied().filter(is_ours).collect();
    context.run.engine.prepare(&ours, Inits::PuttingOff(&schedule.unlikely_to_need_a_preview())).await;

    let mut stacks = first_turns(context, &mut schedule).await;
    second_turns(context, &mut schedule, &mut stacks).await;
    if let Some(tracker) = &context.deployments {
        context.note_fault(tracker.close_shared().await);
    }
    if schedule.has_deployed_any() {
        note_overlaps(context, &mut stacks).await;
    }
    // After a cancel, the next run becomes responsible for this one's changes too.
    if is_push && !context.run.engine.is_cancelled() {
        context.journal.record([Event::Finished { position: context.at.position }]);
    }
    context.note_fault(context.journal.write(RunPhase::Finished, context.at.position).await);
    stacks
}

async fn first_turns(context: &Context<'_>, schedule: &mut Schedule<'_>) -> Vec<SettledStack> {
    let Context { run, throttle, .. } = context;
    // Stacks with steps take turns in their directory, so two of them would wait for each other in one wave.
    let with_steps = run.catalog().stacks().iter().filter(|it| throttle.in_waves && !it.settings.steps.is_empty());
    let exclusive: BTreeSet<&str> = with_steps.map(|stack| stack.path.as_str()).collect();
    let (mut running, mut stacks) = (FuturesUnordered::new(), Vec::new());
    loop {
        for turn in schedule.next_turns(throttle.room(running.len()), &exclusive) {
            let place_in_wave = Some(throttle.join_wave());
            running.push(async move { (turn.stack, take(context, turn, place_in_wave).await) });
        }
        let Some((stack, end)) = running.next().await else { return stacks };
        match end {
            TurnEnd::Settled(mut settled) => {
                let (ended, total) = schedule.progress();
                let applied_last = context.history(&stack.id).last_deployed_by() == Some(&context.job);
                schedule.end(stack, &mut settled, applied_last);
                preview::announce(run, &settled.outcome, ended, total);
                stacks.push(*settled);
            }
            TurnEnd::NotNeeded => schedule.skip(stack),
            TurnEnd::SentBack(dependents) => schedule.send_back(stack, dependents),
        }
    }
}

async fn second_turns(context: &Context<'_>, schedule: &mut Schedule<'_>, stacks: &mut [SettledStack]) {
    for index in schedule.settled_too_early(stacks) {
        let outcome = &mut stacks[index].outcome;
        let end = take(context, schedule.second_turn(&outcome.id), None).await;
        // A turn that was cut short says nothing of the stack. The ledger still lists it for the next run.
        let was_cut_short = context.run.engine.is_cancelled() || context.breakdown.borrow().is_some();
        if let (TurnEnd::Settled(second), false) = (end, was_cut_short) {
            schedule.end_second_turn(outcome, second.outcome.result);
        }
    }
}

async fn take<'a>(context: &Context<'_>, turn: Turn<'a>, place_in_wave: Option<PlaceInWave<'_>>) -> TurnEnd<'a> {
    let Turn { stack, authority: Some(authority), blocker, waiting_dependents } = turn else {
        return TurnEnd::NotNeeded;
    };
    let began = Instant::now();
    let has_waiting_dependents = (!waiting_dependents.is_empty()).into();
    let (place_in_wave, notices) = (place_in_wave.into(), Default::default());
    let stack_run = StackRun { context, stack, blocker, has_waiting_dependents, place_in_wave, notices };
    let settled = stack_run.run(authority).await;
    let still_needed = match settled.as_ref().map(|settled| settled.outcome.state()) {
        Some(State::Deployed | State::InSync) => StillNeeded::Outputs,
        _ => StillNeeded::Nothing,
    };
    context.run.engine.finish(stack, still_needed).await;
    if let Some(mut settled) = settled {
        settled.outcome.took = began.elapsed();
        return TurnEnd::Settled(settled.into());
    }
    let mut previews = Vec::new();
    for dependent in waiting_dependents {
        previews.push((dependent, preview::show_and_finish(context.run, dependent, Refresh::Off).await.ok()));
    }
    TurnEnd::SentBack(previews)
}

/// A later run that started after we last read the log may have previewed a stack just before we changed it.
/// It may also have taken a stack away, and then no command with our id of that stack would work.
async fn note_overlaps(context: &Context<'_>, stacks: &mut [SettledStack]) {
    context.note_fault(context.journal.sync().await);
    for SettledStack { outcome, .. } in stacks {
        if let StackResult::Deployed { overlapped_by, .. } = &mut outcome.result {
            *overlapped_by = context.superseding(&outcome.id);
        }
        let gone_at = context.journal.ledger().history(&outcome.id).gone_at.as_ref().map(|point| point.position);
        outcome.is_gone = gone_at > Some(context.at.position) && outcome.state().is_unresolved();
        outcome.deploy_notices.extend(outcome.is_gone.then(|| Notice { text: GONE.to_owned(), location: None }));
    }
}
