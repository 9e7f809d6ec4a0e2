//! The shell commands that a config runs around a stack's tool.

use std::path::Path;

use crate::{
    core::{failure::Failure, stack::Moment},
    exec::session::Session,
    render::failures::steps::StepFault,
};

/// Runs the stack's commands for this moment, and stops at the first that fails.
pub async fn run(session: &Session<'_>, moment: Moment, plan_json: Option<&Path>) -> Result<(), Failure> {
    let stack = session.stack;
    for (command, number) in stack.settings.steps(moment).iter().zip(1..) {
        let shell = session.env.find("sh").unwrap_or_else(|| "/bin/sh".into());
        let mut call = session.call_at(shell, &["-e", "-c", command]);
        call.env.set("SLUICEWAY_STACK", stack.id.as_str());
        call.env.set("SLUICEWAY_NAME", stack.name.as_deref().unwrap_or_default());
        plan_json.into_iter().for_each(|file| call.env.set("SLUICEWAY_PLAN_JSON", file));
        let status = match session.run(&call, &mut |_, line| session.note(line)).await {
            Ok(ended) if ended.succeeded() => continue,
            Ok(ended) => ended.code,
            // However it ended, the deploy before it is complete.
            Err(_) if moment == Moment::AfterDeploy => None,
            Err(failure) => return Err(failure),
        };
        return Err(StepFault::Failed { moment, number, status }.into());
    }
    Ok(())
}
