//! Sluiceway as a workflow step: the event and the inputs choose a command, and its result becomes outputs.

mod checkout;
mod errors;
pub mod event;
pub mod inputs;
mod job;
mod outputs;
mod perform;
mod scope;
mod task;

use self::{inputs::Inputs, job::Job, outputs::StepResult, perform::Step, task::Task};
use crate::error::Error;
use crate::exec::{ownership::RestoreOwners, signals};
use crate::log::{Level, Log};
use crate::render::{
    result::RunKind,
    usage::{self, Idle},
};

/// Gives the exit status.
pub async fn run(log: &Log) -> Result<u8, Error> {
    let stop = signals::stop_token()?;
    let inputs = Inputs::read(|name| std::env::var(format!("INPUT_{}", name.to_ascii_uppercase())).ok())?;
    let job = Job::from_env(&inputs)?;
    let _restore_owners = RestoreOwners::new(job.mounts());
    let result = match Task::choose(&job, &inputs)? {
        Task::Nothing(why) => {
            log.say(&why);
            StepResult::empty(if matches!(why, Idle::PullClosed) { RunKind::Preview } else { RunKind::Deploy })
        }
        Task::Fork => {
            log.annotate(Level::Notice, usage::FORK, None);
            StepResult::not_previewed(usage::FORK)
        }
        Task::Check(pull) => Step::open(&job, &inputs, log, stop)?.check(pull.map(|open| *open)).await,
        Task::MergeGroup(branch) => Step::open(&job, &inputs, log, stop)?.merge_group(&branch).await?,
        Task::Work(work) => Step::open(&job, &inputs, log, stop)?.work(work).await?,
    };
    Ok(result.write(&job, &inputs, log))
}
