//! The shell commands that a config runs around a stack's tool.

use std::{path::Path, rc::Rc};

use crate::core::failure::{Failure, Reason};
use crate::core::stack::StepPoint;
use crate::exec::{background::Background, session::Session};

/// Runs the stack's commands for this point in its pipeline, and stops at the first that fails.
/// `background` gets the processes that they leave running.
pub async fn run(
    session: &Session<'_>,
    background: &Rc<Background>,
    point: StepPoint,
    plan_json: Option<&Path>,
) -> Result<(), Failure> {
    let stack = session.stack;
    for (command, number) in stack.settings.steps(point).iter().zip(1..) {
        let shell = session.env.find("sh").unwrap_or_else(|| "/bin/sh".into());
        let mut call = session.call_at(shell, &["-e", "-c", command]);
        call.background = Some(background.clone());
        call.env.set("SLUICEWAY_STACK", stack.id.as_str());
        call.env.set("SLUICEWAY_NAME", stack.name.as_deref().unwrap_or_default());
        plan_json.into_iter().for_each(|file| call.env.set("SLUICEWAY_PLAN_JSON", file));
        let status = match session.run(&call, &mut |_, line| session.note(line)).await {
            Ok(ended) if ended.succeeded() => continue,
            Ok(ended) => ended.code,
            // The deploy is already complete, so even a cancelled command counts only as a failed step.
            Err(_) if point == StepPoint::AfterDeploy => None,
            Err(failure) => return Err(failure),
        };
        return Err(failure(point, number, status));
    }
    Ok(())
}

fn failure(point: StepPoint, number: usize, status: Option<i32>) -> Failure {
    let ending = status.map_or("was stopped".to_owned(), |status| format!("exited with {status}"));
    let mut detail = format!("Command {number} of `steps.{}` {ending}. The job log has its output.", point.key());
    if point == StepPoint::AfterDeploy {
        detail += " The deploy itself is complete, and these steps are still to run.";
    }
    Failure::new(Reason::Step, detail)
}
