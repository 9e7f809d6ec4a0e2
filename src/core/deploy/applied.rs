//! How an apply ended, and the events that the ledger gets before and after it.

use crate::core::diff::Preview;
use crate::core::failure::{Failure, Reason};
use crate::core::gate::Permit;
use crate::core::ids::{CommitId, JobId};
use crate::core::ledger::{ApplyEnding, PreviewedAt, StackEvent, StackHistory};
use crate::core::outcome::StackResult;
use crate::core::stack::{Settings, StepPoint};

#[derive(Debug)]
pub enum Applied {
    NotStarted(NotStarted),
    Complete,
    /// The tool failed, and may have changed some objects by then.
    Partly(Failure),
    /// The tool completed the apply, and then one of the `afterDeploy` steps failed.
    StepsFailed(Failure),
}

#[derive(Debug)]
pub enum NotStarted {
    /// The run of this later commit has taken the stack over.
    Superseded(CommitId),
    /// Another run changed the stack's history after our preview, so the plan may be out of date. Or a freeze has begun.
    Overtaken,
    /// The job was cancelled, or the ledger could not be read or written.
    Interrupted(Failure),
    /// The tool gave up before it changed anything, as when the state is locked.
    ToolRefused(Failure),
}

/// The events that we store before the tool starts, so that a crash during the apply loses nothing.
pub fn announcement(job: &JobId, seen: PreviewedAt, permit: &Permit, settings: &Settings) -> Vec<StackEvent> {
    let has_steps = !settings.steps(StepPoint::AfterDeploy).is_empty();
    let steps = has_steps.then(|| StackEvent::StepsPending { job: job.clone() });
    [StackEvent::ApplyBegan { job: job.clone(), seen, audit: Some(permit.audit().clone().into()) }]
        .into_iter()
        .chain(steps)
        .collect()
}

impl Applied {
    pub fn by_tool(result: Result<(), Failure>) -> Self {
        match result {
            Ok(()) => Self::Complete,
            Err(failure) if failure.reason == Reason::Step => Self::StepsFailed(failure),
            Err(failure) if failure.reason.precedes_any_change() => Self::NotStarted(NotStarted::ToolRefused(failure)),
            Err(failure) => Self::Partly(failure),
        }
    }

    /// The events that follow the [`announcement`].
    pub fn events(&self, job: &JobId, permit: &Permit, settings: &Settings, history: &StackHistory) -> Vec<StackEvent> {
        let has_steps = !settings.steps(StepPoint::AfterDeploy).is_empty();
        let not_needed = |job: &JobId| StackEvent::StepsNotNeeded { job: job.clone() };
        let (result, steps) = match self {
            Self::NotStarted(_) => (ApplyEnding::NothingChanged, Vec::from_iter(has_steps.then(|| not_needed(job)))),
            Self::Complete if has_steps => {
                (permit.success(), history.steps_covered_by(job).iter().map(not_needed).collect())
            }
            Self::Complete if history.has_unfinished_steps() => (permit.success(), vec![StackEvent::StepsDone]),
            Self::Complete | Self::StepsFailed(_) => (permit.success(), Vec::new()),
            Self::Partly(_) => (ApplyEnding::Failed, Vec::new()),
        };
        [StackEvent::ApplyEnded { job: job.clone(), result }].into_iter().chain(steps).collect()
    }

    /// `preview` is the one whose plan was applied. Gives `None` if the stack must be previewed again.
    pub fn into_result(self, preview: Preview) -> Option<StackResult> {
        Some(match self {
            Self::NotStarted(NotStarted::Overtaken) => return None,
            Self::NotStarted(NotStarted::Superseded(by)) => StackResult::superseded(by, Some(preview)),
            Self::NotStarted(NotStarted::Interrupted(failure) | NotStarted::ToolRefused(failure))
            | Self::Partly(failure) => StackResult::failed(failure, Some(preview)),
            Self::Complete => StackResult::Deployed { preview, overlapped_by: None },
            Self::StepsFailed(failure) => StackResult::StepsUnfinished {
                failure,
                left: None,
                deployed_now: Some(preview.diff.changes().to_vec()),
            },
        })
    }
}
