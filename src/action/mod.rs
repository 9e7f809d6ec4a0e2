//! Sluiceway as a workflow step: the event and the inputs choose a mode, and its result becomes outputs.

pub mod event;
pub mod inputs;
mod job;
mod outputs;
mod steps;
mod task;

use inputs::Inputs;
use job::Job;
use outputs::StepResult;
use task::Task;

use crate::{
    error::Error,
    exec::{ownership::HandBack, signals},
    log::{Level, Log},
};

/// Gives the exit status.
pub async fn run(log: &Log) -> Result<u8, Error> {
    let stop = signals::stop_token().map_err(|error| Error::Io("Signals cannot be handled".to_owned(), error))?;
    let job = Job::from_env()?;
    let _hand_back = HandBack::new(job.mounts());
    let inputs = Inputs::read(|name| std::env::var(format!("INPUT_{}", name.to_ascii_uppercase())).ok())?;
    let finish = match Task::choose(&job, &inputs)? {
        Task::Nothing(why, kind) => {
            log.say(&why);
            StepResult::empty(kind)
        }
        Task::Fork => {
            let why = "This pull request comes from a fork. A preview would run its code with this job's credentials, so none runs. \
                       After the merge, its stacks are held until somebody confirms them.";
            log.annotate(Level::Notice, why, None);
            StepResult::unknown(why)
        }
        Task::Check => steps::check(&job, &inputs, log)?,
        Task::Work(work) => steps::perform(&job, &inputs, work, log, stop).await?,
    };
    Ok(finish.write(&job, &inputs, log))
}
