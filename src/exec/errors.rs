//! What can go wrong with finding, installing and running any tool.

use std::{io, time::Duration};

use jiff::SignedDuration;
use semver::Version;

use super::program::{BadVersionFile, RequestedIn};
use crate::core::failure::{Failure, Reason};

#[derive(Debug, thiserror::Error)]
pub enum ToolFault<'a> {
    #[error(
        "`{program}` is not installed. Name an exact version in `{version_file}`, or `{package}@<version>` in the `tools` input."
    )]
    NotInstalled { program: &'a str, package: &'a str, version_file: &'a str },
    #[error("`{package}`, which {requested_in} asks for, is not installed, and neither is `mise`. Install either.")]
    NoInstaller { package: &'a str, requested_in: &'a RequestedIn },
    #[error(
        "`mise` could not install `{package}`, which {requested_in} asks for. Check the name, the version and the runner's network."
    )]
    InstallFailed { package: &'a str, requested_in: &'a RequestedIn },
    #[error("`{package}` holds no program `{program}`.")]
    NotInPackage { package: &'a str, program: &'a str },
    #[error("`{program}` is {version}, and Sluiceway needs {floor} or later. {}.", raise(.pinned_in))]
    TooOld { program: &'a str, version: &'a Version, floor: &'a Version, pinned_in: Option<RequestedIn> },
    #[error("{0}")]
    VersionFile(&'a BadVersionFile),
    #[error("`{program}` could not be started: {cause}.")]
    NotStarted { program: String, cause: io::ErrorKind },
    #[error("The limit is {:#}. Raise `previewTimeout`, or the `preview-timeout` input.", signed(*.0))]
    TimedOut(Duration),
    #[error("Most likely the runner ran out of memory. Lower `concurrency`, or use a larger runner.")]
    Killed,
    #[error("`{name}` in the stack's `env` reads `{unset}`, which is unset or empty. Set it in the workflow.")]
    UnsetVariable { name: &'a str, unset: String },
    #[error("No temporary directory could be made: {0}. Check `TMPDIR`.")]
    NoTemporaryDirectory(io::ErrorKind),
}

impl From<ToolFault<'_>> for Failure {
    fn from(fault: ToolFault<'_>) -> Self {
        let reason = match fault {
            ToolFault::NotInstalled { .. }
            | ToolFault::NoInstaller { .. }
            | ToolFault::NotStarted { cause: io::ErrorKind::NotFound, .. } => Reason::ToolMissing,
            ToolFault::NotStarted { .. } => Reason::ToolError,
            ToolFault::InstallFailed { .. } | ToolFault::NotInPackage { .. } => Reason::InstallFailed,
            ToolFault::VersionFile(_) => Reason::InstallFailed,
            ToolFault::TooOld { .. } => Reason::ToolTooOld,
            ToolFault::Killed => Reason::Killed,
            ToolFault::TimedOut(_) => Reason::Timeout,
            ToolFault::UnsetVariable { .. } | ToolFault::NoTemporaryDirectory(_) => Reason::Environment,
        };
        Self::new(reason, fault.to_string())
    }
}

fn raise(pinned_in: &Option<RequestedIn>) -> String {
    match pinned_in {
        Some(requested_in) => format!("Raise the version in {requested_in}"),
        None => "Install a newer one".to_owned(),
    }
}

fn signed(limit: Duration) -> SignedDuration {
    limit.try_into().unwrap_or_default()
}
