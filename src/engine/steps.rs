//! The shell commands that a config runs around a stack's tool.

use std::{cell::RefCell, collections::BTreeMap, fs, path::Path, rc::Rc};

use super::step_variables::{self, BadLine};
use crate::adapters::driver::Driver;
use crate::core::failure::{Failure, Reason};
use crate::core::stack::StepPoint;
use crate::core::text;
use crate::exec::{
    background::Background,
    env::Env,
    session::{Session, no_directory},
};

/// Runs one stack's steps, and keeps what they leave behind.
#[derive(Default)]
pub struct Steps {
    /// The processes that the steps have left running.
    pub background: Rc<Background>,
    variables: RefCell<BTreeMap<String, String>>,
}

impl Steps {
    /// Sets the variables that the steps have written so far.
    pub fn add_variables(&self, env: &mut Env) {
        self.variables.borrow().iter().for_each(|(name, value)| env.set(name, value));
    }

    /// Runs the stack's commands for this point in its pipeline, and stops at the first that fails.
    pub async fn run(
        &self,
        session: &mut Session<'_>,
        driver: &dyn Driver,
        point: StepPoint,
        plan_json: Option<&Path>,
    ) -> Result<(), Failure> {
        let stack = session.stack;
        for (command, number) in stack.settings.steps(point).iter().zip(1..) {
            let variables_file = session.private_file(b"")?;
            let selection_file = session.private_file(as_exports(&driver.state_selection(session)).as_bytes())?;
            let shell = session.env.find("sh").unwrap_or_else(|| "/bin/sh".into());
            let mut call = session.call_at(shell, &["-e", "-c", command]);
            call.background = Some(self.background.clone());
            call.env.set("SLUICEWAY_STACK", stack.id.as_str());
            call.env.set("SLUICEWAY_NAME", stack.name.as_deref().unwrap_or_default());
            call.env.set("SLUICEWAY_ENV", variables_file.path());
            call.env.set("SLUICEWAY_SELECT_STATE", selection_file.path());
            plan_json.into_iter().for_each(|file| call.env.set("SLUICEWAY_PLAN_JSON", file));
            let ended = session.run(&call, &mut |_, line| session.note(line)).await;
            // A step that fails may have printed its secrets, so we read the file in any case.
            let written = fs::read(variables_file.path()).map_err(no_directory)?;
            let kept = self.keep_variables(session, &text::decode_lossy(&written));
            let ending = match (ended.map(|ended| ended.code), kept) {
                (Ok(Some(0)), Ok(())) => continue,
                (Ok(Some(0)), Err(bad_line)) => format!("failed. {bad_line}"),
                (Ok(Some(status)), _) => format!("exited with {status}. The job log has its output."),
                // The deploy is already complete, so even a cancelled command counts only as a failed step.
                (Err(failure), _) if point != StepPoint::AfterDeploy => return Err(failure),
                _ => "was stopped. The job log has its output.".to_owned(),
            };
            return Err(failure(point, number, &ending));
        }
        Ok(())
    }

    fn keep_variables(&self, session: &mut Session<'_>, written: &str) -> Result<(), BadLine> {
        let after_name = |line| str::split_once(line, '=').map_or(line, |(_, value)| value);
        let variables = step_variables::parse(written)
            .inspect_err(|_| written.lines().map(after_name).for_each(|value| session.hide_in_log(value)))?;
        variables.iter().flat_map(|(_, value)| value.lines()).for_each(|line| session.hide_in_log(line));
        self.variables.borrow_mut().extend(variables);
        self.add_variables(&mut session.env);
        Ok(())
    }
}

/// A shell script that sets these variables.
fn as_exports(variables: &[(&str, String)]) -> String {
    // Only a text with a NUL cannot be quoted, and no variable can hold one.
    let export = |(name, value): &(&str, String)| Some(format!("export {name}={}\n", shlex::try_quote(value).ok()?));
    variables.iter().filter_map(export).collect()
}

fn failure(point: StepPoint, number: usize, ending: &str) -> Failure {
    let mut detail = format!("Command {number} of `steps.{}` {ending}", point.key());
    if point == StepPoint::AfterDeploy {
        detail += " The deploy itself is complete, and these steps are still to run.";
    }
    Failure::new(Reason::Step, detail)
}
