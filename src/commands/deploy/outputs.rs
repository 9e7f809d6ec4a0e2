//! The outputs that a config lists, for the steps after a deploy.

use crate::{
    commands::{Run, RunResult},
    core::state::State,
    render::{run::RunFault, words::Markup},
};

/// An output that cannot be given turns the run red, and leaves the stack's state as it is.
pub async fn collect(run: &Run<'_>, result: &mut RunResult) {
    let settled = result.outcomes.iter_mut().filter(|outcome| matches!(outcome.state, State::Deployed | State::InSync));
    for outcome in settled {
        let Some(stack) = run.catalog().get(&outcome.id).filter(|it| !it.settings.outputs.is_empty()) else { continue };
        match run.engine.outputs(stack).await {
            Ok(outputs) => outcome.outputs = outputs,
            Err(failure) => {
                let why = failure.detail.clone().unwrap_or_else(|| Markup::Plain.failure(&failure));
                result.faults.push(RunFault::Outputs { stack: stack.id.clone(), why });
            }
        }
    }
}
