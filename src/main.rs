use std::process::ExitCode;

use clap::Parser;
use sluiceway::{
    action,
    cli::{self, Cli},
    error::Error,
    exec::signals,
    log::{self, Log, Style},
    render::usage::SystemFault,
};

fn main() -> ExitCode {
    let is_action =
        std::env::args_os().len() == 1 && std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true");
    let log = Log::new(if is_action { Style::Workflow } else { Style::Terminal });
    ExitCode::from(run(is_action, &log).unwrap_or_else(|error| error.report(&log)))
}

fn run(is_action: bool, log: &Log) -> Result<u8, Error> {
    let setup = |error| Error::system(SystemFault::Start, error);
    if std::process::id() == 1 {
        return signals::supervise().map_err(setup);
    }
    signals::unblock().map_err(setup)?;
    let cli = (!is_action).then(Cli::parse);
    log::enable_debugging();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(setup)?;
    runtime.block_on(async {
        match cli {
            Some(cli) => cli::run(cli, log).await,
            None => action::run(log).await,
        }
    })
}
