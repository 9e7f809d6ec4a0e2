//! Applies a plan that has a permit. It announces the apply, checks that no other run was first, and starts the tool.

use std::{cell::RefCell, time::Duration};

use async_trait::async_trait;
use tokio::time::Instant;

use super::{context::Context, deployments::Deployment};
use crate::commands::fault::RunFault;
use crate::core::deploy::{Applied, NotStarted, applied};
use crate::core::failure::{Failure, Notice, Reason};
use crate::core::gate::Permit;
use crate::core::ids::JobId;
use crate::core::ledger::{PreviewedAt, RunPhase, StackEvent, UpstreamDeploy};
use crate::core::stack::Stack;
use crate::core::unsaved::UnsavedState;
use crate::engine::{DeployObserver, PendingDeploy};
use crate::github::Ending;

/// If more time than this passes between reading the log and starting the tool, we read the log once more.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

impl<Fault: Into<RunFault>> From<Fault> for NotStarted {
    fn from(fault: Fault) -> Self {
        Self::Interrupted(fault.into().into())
    }
}

/// Passes what the engine says during one stack's deploy on to the ledger, and keeps the warnings for the report.
struct Observer<'a> {
    context: &'a Context<'a>,
    stack: &'a Stack,
    notices: &'a RefCell<Vec<Notice>>,
}

impl Observer<'_> {
    /// If the write fails, the event goes out with the run's next one.
    async fn store_now(&self, event: StackEvent) {
        let context = self.context;
        context.record(&self.stack.id, vec![event]);
        if let Err(fault) = context.journal.write(RunPhase::Deploying, context.at.position).await {
            context.run.log.say(fault);
        }
    }
}

#[async_trait(?Send)]
impl DeployObserver for Observer<'_> {
    fn job(&self) -> &JobId {
        &self.context.job
    }

    fn warn(&self, notice: Notice) {
        self.notices.borrow_mut().push(notice);
    }

    async fn state_not_saved(&self, unsaved: UnsavedState) {
        self.store_now(StackEvent::StateNotSaved(unsaved)).await;
    }

    async fn state_saved(&self) {
        self.store_now(StackEvent::StateSaved { job: self.job().clone() }).await;
    }
}

/// The tool's warnings are added to `notices`.
pub async fn apply<'a>(
    context: &'a Context<'a>,
    stack: &'a Stack,
    mut plan: Box<dyn PendingDeploy + '_>,
    permit: Permit,
    seen: PreviewedAt,
    notices: &'a RefCell<Vec<Notice>>,
) -> Applied {
    let Context { run, job, throttle, .. } = context;
    // In a wave, reserving the tool now would block the other stacks' previews, for which we are about to wait.
    if !throttle.in_waves {
        plan.wait_for_turn().await;
    }
    if let Err(why) = require_not_cancelled(context) {
        return Applied::NotStarted(why);
    }
    let authorship = context.history(&stack.id).authorship_at(seen.position);
    context.record(&stack.id, applied::announcement(job, seen, &permit, &stack.settings));

    let mut deployment = None;
    let applied = match start_tool(&Observer { context, stack, notices }, plan, &permit, &mut deployment).await {
        Ok(applied) => applied,
        Err(why) => Applied::NotStarted(why),
    };
    context.record(&stack.id, applied.events(job, &permit, &stack.settings, &context.history(&stack.id)));
    if !matches!(applied, Applied::NotStarted(_)) {
        let deploy = UpstreamDeploy::new(&stack.id, seen.position, authorship);
        context.journal.tell_dependents(run, [deploy]);
        context.begin_soak(stack);
    }
    if let Some((tracker, deployment)) = context.deployments.as_ref().zip(deployment) {
        context.note_fault(tracker.close(deployment, &stack.id, ending(&applied)).await);
    }
    applied
}

/// Sets `deployment` as soon as one is open on GitHub, because it must be closed even if the tool never starts.
async fn start_tool(
    observer: &Observer<'_>,
    mut plan: Box<dyn PendingDeploy + '_>,
    permit: &Permit,
    deployment: &mut Option<Deployment>,
) -> Result<Applied, NotStarted> {
    let Observer { context, stack, .. } = *observer;
    let Context { journal, throttle, .. } = context;
    throttle.until_the_wave_has_decided().await;
    store_announcement(context).await?;
    require_first(context, stack)?;
    let synced = Instant::now();
    let _slot = throttle.tool_slot().await;
    require_not_cancelled(context)?;
    if let Some(tracker) = &context.deployments {
        *deployment = Some(tracker.open(stack, permit.hash()).await?);
    }
    if synced.elapsed() > LONGEST_PAUSE && !throttle.in_waves {
        journal.sync().await?;
    }
    plan.wait_for_turn().await;
    require_first(context, stack)?;
    require_no_new_hold(context, stack, permit)?;
    require_not_cancelled(context)?;
    Ok(Applied::by_tool(plan.run(permit, observer).await))
}

/// A cancel that comes before the tool starts changes nothing, and so uses up no review.
fn require_not_cancelled(context: &Context<'_>) -> Result<(), NotStarted> {
    if context.run.engine.is_cancelled() { Err(NotStarted::Interrupted(Reason::Cancelled.into())) } else { Ok(()) }
}

/// Since the preview, a freeze may have begun, a window may have closed, or a source may have failed.
/// The next preview then finds that and says so.
fn require_no_new_hold(context: &Context<'_>, stack: &Stack, permit: &Permit) -> Result<(), NotStarted> {
    let is_stopped = context.hold_of(stack).is_some_and(|hold| permit.authority().is_stopped_by(&hold));
    if is_stopped { Err(NotStarted::Overtaken) } else { Ok(()) }
}

/// We write before we read, so that of two concurrent runs at least one sees the other.
async fn store_announcement(context: &Context<'_>) -> Result<(), NotStarted> {
    let Context { journal, throttle, breakdown, .. } = context;
    let mut result = journal.write(RunPhase::Deploying, context.at.position).await;
    let is_outage = matches!(&result, Err(RunFault::GitHub(error)) if error.is_outage());
    if result.is_ok() {
        result = if throttle.in_waves { journal.sync_once_after_write().await } else { journal.sync().await };
    }
    let ends_the_run = is_outage || matches!(result, Err(RunFault::OlderRelease));
    let result = result.map_err(Failure::from);
    if ends_the_run {
        breakdown.replace(result.clone().err());
    }
    result.map_err(NotStarted::Interrupted)
}

/// The replay of the log has ignored our announcement if another run changed the stack's history first.
fn require_first(context: &Context<'_>, stack: &Stack) -> Result<(), NotStarted> {
    match context.superseding(&stack.id) {
        Some(by) => Err(NotStarted::Superseded(by)),
        None if context.history(&stack.id).applying_jobs().contains(&context.job) => Ok(()),
        None => Err(NotStarted::Overtaken),
    }
}

fn ending(applied: &Applied) -> Ending {
    match applied {
        Applied::Complete => Ending::Success,
        Applied::Partly(_) | Applied::StepsFailed(_) | Applied::NotStarted(NotStarted::ToolRefused(_)) => {
            Ending::Failure
        }
        Applied::NotStarted(_) => Ending::Inactive,
    }
}
