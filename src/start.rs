//! Sets the process up, and runs Sluiceway either as a workflow step or at a terminal.

use std::{env, process::ExitCode};

use clap::Parser;

use crate::action;
use crate::cli::{self, Cli};
use crate::error::Error;
use crate::exec::signals;
use crate::log::{self, Log, Style};

/// Runs Sluiceway, and turns an error into words and an exit status.
pub fn main() -> ExitCode {
    let in_workflow = env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true");
    let is_workflow_step = in_workflow && env::args_os().len() == 1;
    let style = if is_workflow_step { Style::Workflow } else { Style::Terminal };
    let log = Log::new(style);
    ExitCode::from(run(style, &log).unwrap_or_else(|error| error.report(&log)))
}

fn run(style: Style, log: &Log) -> Result<u8, Error> {
    let setup = |error| Error::system("Sluiceway could not start", error);
    if std::process::id() == 1 {
        return signals::supervise().map_err(setup);
    }
    signals::unblock().map_err(setup)?;
    let cli = (style == Style::Terminal).then(Cli::parse);
    log::enable_debugging();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(setup)?;
    runtime.block_on(async {
        match cli {
            Some(cli) => cli::run(cli, log).await,
            None => action::run(log).await,
        }
    })
}
