//! Sluiceway at a terminal. Results go to stdout, and everything else goes to stderr.

mod args;
mod confirm;
mod errors;
mod files;
mod records;
mod remote;
mod selection;
mod stacks;

use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

pub use args::Cli;
use args::Command;
use clap::CommandFactory;
use serde::Serialize;

use crate::cli::errors::BadArguments;
use crate::core::diff::FingerprintMode;
use crate::error::Error;
use crate::exec::env::KEY_VARIABLE;
use crate::log::Log;
use crate::project::{FILE_NAMES, schema};

/// Gives the exit status.
pub async fn run(cli: Cli, log: &Log) -> Result<u8, Error> {
    match cli.command {
        Command::Check { format } => files::check(format, log),
        Command::Init => files::init(),
        Command::Workflow => files::workflow(),
        Command::Diff(args) => files::diff(&args),
        Command::Preview { select, since, refresh } => {
            stacks::preview(&select, since.as_deref(), refresh.into(), log).await
        }
        Command::Plan(_) => Err(BadArguments::PlanIsPreview.into()),
        Command::Apply(_) => Err(BadArguments::ApplyIsDeploy.into()),
        Command::Drift { select } => stacks::drift(&select, log).await,
        Command::Deploy(args) => stacks::deploy(&args, log).await,
        Command::History(args) => records::history(&args, log).await,
        Command::Status(args) => records::status(&args, log).await,
        Command::Schema => print_text(&format!("{:#}\n", schema::schema())).map(|()| 0),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "sluiceway", &mut script);
            print(|out| out.write_all(&script)).map(|()| 0)
        }
    }
}

fn fingerprint_mode() -> FingerprintMode {
    let key = std::env::var(KEY_VARIABLE).unwrap_or_default();
    if key.trim().is_empty() { FingerprintMode::Unkeyed } else { FingerprintMode::Keyed(key.trim().into()) }
}

/// The repository's root: the nearest directory at or above this one with a config or a `.git`, or else this one.
fn root() -> Result<PathBuf, Error> {
    let here = std::env::current_dir().map_err(|error| Error::system("The current directory cannot be read", error))?;
    let is_root = |dir: &&Path| FILE_NAMES.iter().chain(&[".git"]).any(|name| dir.join(name).exists());
    Ok(here.ancestors().find(is_root).unwrap_or(&here).to_owned())
}

/// Writes to stdout. A closed pipe is not an error, because a reader such as `head` may stop early.
fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::system("The result could not be written", error))
        }
        _ => Ok(()),
    }
}

fn print_text(text: &str) -> Result<(), Error> {
    print(|out| out.write_all(text.as_bytes()))
}

fn print_json(value: &impl Serialize) -> Result<(), Error> {
    print(|out| {
        let mut out = BufWriter::new(out);
        serde_json::to_writer(&mut out, value)?;
        writeln!(out).and_then(|()| out.flush())
    })
}
