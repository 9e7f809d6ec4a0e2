//! Carries out `restore` and `discard-unsaved`, before the stack's preview.

use super::{
    context::Context,
    request::{Attempt, Trigger},
};
use crate::core::comment_commands::Recovery;
use crate::core::deploy::Refusal;
use crate::core::failure::{Failure, Notice, Reason};
use crate::core::ledger::{RunPhase, StackEvent, UpstreamDeploy};
use crate::core::markup::Markup;
use crate::core::outcome::StackResult;
use crate::core::stack::Stack;
use crate::core::unsaved::{StateRemedy, UnsavedState};

/// We look for the copy in the artifacts that have this in their names.
const ARTIFACT: &str = "unsaved";
const NO_COPY: &str = "There is no encrypted copy of it.";
const RESTORED: &str = "The unsaved state is restored.";
const DISCARDED: &str =
    "The unsaved state is discarded. Before you deploy, check that the diff creates nothing that exists.";

/// Why the state is still unsaved.
enum NotResolved {
    /// There is no copy to restore, for this reason.
    NoCopy(String),
    Failed(Failure),
}

impl<Fault: Into<Failure>> From<Fault> for NotResolved {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault.into())
    }
}

/// Gives what to tell the person, or the stack's result if its state is still unsaved.
pub async fn recover(context: &Context<'_>, stack: &Stack, recovery: Recovery) -> Result<Notice, Box<StackResult>> {
    let history = context.history(&stack.id);
    let Some((trigger, unsaved)) = context.trigger.zip(history.unsaved_state()) else {
        return Err(StackResult::failed(Refusal::NothingUnsaved.into(), None).into());
    };
    let done = match recovery {
        _ if context.run.dry_run => Err(Refusal::DryRun.into()),
        Recovery::Restore => restore(context, trigger, stack, unsaved).await.map(|()| RESTORED),
        Recovery::Discard => allow_discard(context, trigger, stack, unsaved).await.map(|()| DISCARDED),
    };
    let text = done.map_err(|why| still_unsaved(unsaved, why))?;

    let (run, position) = (context.run, context.at.position);
    context.record(&stack.id, vec![StackEvent::StateResolved { job: unsaved.job.clone() }]);
    // The stack's dependents can read the outputs of that apply only from now on.
    let deploy = UpstreamDeploy::new(&stack.id, position, history.authorship_at(position));
    context.journal.tell_dependents(run, [deploy]);
    // If the write fails, the events go out with the run's next one.
    context.journal.write(RunPhase::Deploying, position).await.unwrap_or_else(|fault| run.log.say(fault));
    Ok(Notice { text: text.to_owned(), location: None })
}

async fn restore(
    context: &Context<'_>,
    trigger: Trigger<'_>,
    stack: &Stack,
    unsaved: &UnsavedState,
) -> Result<(), NotResolved> {
    let name = unsaved.copy.as_ref().ok_or_else(|| NotResolved::NoCopy(NO_COPY.to_owned()))?;
    let found = trigger.branch_run.github.file_in_artifacts(&unsaved.job, ARTIFACT, name).await;
    let copy = found.map_err(|error| Failure::new(Reason::Refused, error.to_string()))?.ok_or_else(|| {
        NotResolved::NoCopy(format!(
            "Run {} has no artifact with `{ARTIFACT}` in its name that holds `{name}`. If that run has not ended yet, wait for it and post the command again. Otherwise its workflow may lack the upload step, or the artifact may have expired.",
            unsaved.job.run()
        ))
    })?;
    let _slot = context.throttle.tool_slot().await;
    Ok(context.run.engine.restore(stack, unsaved, &copy).await?)
}

/// A discard cannot be taken back, so it must be meant for this very state, which its own job has given up on.
async fn allow_discard(
    context: &Context<'_>,
    trigger: Trigger<'_>,
    stack: &Stack,
    unsaved: &UnsavedState,
) -> Result<(), NotResolved> {
    if trigger.job.attempt == Attempt::Repeated {
        return Err(Refusal::RepeatedDiscard.into());
    }
    if !context.history(&stack.id).applying_jobs().contains(&unsaved.job) {
        return Ok(());
    }
    match trigger.branch_run.github.is_running(&unsaved.job).await {
        Ok(false) => Ok(()),
        Ok(true) => Err(Refusal::StillDeploying.into()),
        Err(error) => Err(Refusal::MayStillDeploy(error.to_string()).into()),
    }
}

fn still_unsaved(unsaved: &UnsavedState, why: NotResolved) -> Box<StackResult> {
    let (why, remedy) = match why {
        NotResolved::NoCopy(why) => (why, StateRemedy::MendAndDiscard),
        NotResolved::Failed(Failure { reason: Reason::StalePlan, detail, .. }) => {
            (detail.unwrap_or_default(), StateRemedy::ImportAndDiscard)
        }
        NotResolved::Failed(failure) => (Markup::Plain.failure(&failure), unsaved.remedy()),
    };
    let detail = format!("It is still unsaved. {why} {}", unsaved.failure().detail.unwrap_or_default());
    StackResult::StateNotSaved(Failure::new(Reason::StateNotSaved, detail), remedy).into()
}
