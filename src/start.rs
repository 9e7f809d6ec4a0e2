//! Sets the process up, and chooses between the two ways in.

use std::{env, process::ExitCode};

use clap::Parser;

use crate::{
    action,
    cli::{self, Cli},
    error::Error,
    exec::signals,
    log::{self, Log, Style},
    render::usage::SystemFault,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum WayIn {
    WorkflowStep,
    Terminal,
}

/// Runs Sluiceway, and turns an error into words and an exit status.
pub fn main() -> ExitCode {
    let in_workflow = env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true");
    let (way_in, style) = if in_workflow && env::args_os().len() == 1 {
        (WayIn::WorkflowStep, Style::Workflow)
    } else {
        (WayIn::Terminal, Style::Terminal)
    };
    let log = Log::new(style);
    ExitCode::from(run(way_in, &log).unwrap_or_else(|error| error.report(&log)))
}

fn run(way_in: WayIn, log: &Log) -> Result<u8, Error> {
    let setup = |error| Error::system(SystemFault::Start, error);
    if std::process::id() == 1 {
        return signals::supervise().map_err(setup);
    }
    signals::unblock().map_err(setup)?;
    let cli = (way_in == WayIn::Terminal).then(Cli::parse);
    log::enable_debugging();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(setup)?;
    runtime.block_on(async {
        match cli {
            Some(cli) => cli::run(cli, log).await,
            None => action::run(log).await,
        }
    })
}
