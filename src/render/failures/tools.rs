//! What can go wrong with finding, installing and running any tool, and the titles of its output in the log.

use std::{io, time::Duration};

use jiff::{SignedDuration, Timestamp};
use semver::Version;

use crate::core::{
    failure::{Failure, Reason},
    ids::StackId,
    text::{self, count},
};

/// Where a version or a package was asked for.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Origin {
    #[error("the `tools` input")]
    ToolsInput,
    #[error("`{0}`")]
    File(String),
}

#[derive(Debug, thiserror::Error)]
pub enum ToolFault<'a> {
    #[error(
        "`{program}` is not installed. Name an exact version in `{version_file}`, or `{package}@<version>` in the `tools` input."
    )]
    NotInstalled { program: &'a str, package: &'a str, version_file: &'a str },
    #[error("`{package}`, which {origin} asks for, is not installed, and neither is `mise`. Install either.")]
    NoInstaller { package: &'a str, origin: &'a Origin },
    #[error(
        "`mise` could not install `{package}`, which {origin} asks for. Check the name, the version and the runner's network."
    )]
    InstallFailed { package: &'a str, origin: &'a Origin },
    #[error("`{package}` holds no program `{program}`.")]
    NotInPackage { package: &'a str, program: &'a str },
    #[error("`{program}` is {version}, and Sluiceway needs {floor} or later. {}.", raise(.pinned_in))]
    TooOld { program: &'a str, version: &'a Version, floor: &'a Version, pinned_in: Option<Origin> },
    #[error("`{program}` could not be started: {cause}.")]
    NotStarted { program: String, cause: io::ErrorKind },
    #[error("The limit is {:#}. Raise `previewTimeout`, or the `preview-timeout` input.", signed(*.0))]
    TimedOut(Duration),
    #[error("Most likely the runner ran out of memory. Lower `concurrency`, or use a larger runner.")]
    Killed,
    #[error(
        "The project is managed with `{0}`, which is not installed. Add `{0}` to the `tools` input, or install the packages yourself and set `pulumi-install: false`."
    )]
    NoPackageManager(&'a str),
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
            | ToolFault::NoPackageManager(_)
            | ToolFault::NotStarted { cause: io::ErrorKind::NotFound, .. } => Reason::ToolMissing,
            ToolFault::NotStarted { .. } => Reason::ToolError,
            ToolFault::InstallFailed { .. } | ToolFault::NotInPackage { .. } => Reason::InstallFailed,
            ToolFault::TooOld { .. } => Reason::ToolTooOld,
            ToolFault::Killed => Reason::Killed,
            ToolFault::TimedOut(_) => Reason::Timeout,
            ToolFault::UnsetVariable { .. } | ToolFault::NoTemporaryDirectory(_) => Reason::Environment,
        };
        Self::new(reason, fault.to_string())
    }
}

pub const NOT_THAT_LOCK: &str =
    "No lock with that id could be freed. Copy the id from the newest report; the job log has the tool's words.";

/// A lock on a state, as its backend describes it.
#[derive(Debug, Clone)]
pub struct HeldLock {
    pub id: String,
    holder: Option<String>,
    since: Option<Timestamp>,
}

impl HeldLock {
    pub fn new(id: &str, holder: Option<&str>, since: Option<Timestamp>) -> Self {
        Self { id: id.to_owned(), holder: holder.filter(|who| !who.is_empty()).map(str::to_owned), since }
    }

    /// Puts what is known of the lock before the advice of a failure that it caused.
    pub fn added_to(failure: Failure, lock: Option<&Self>) -> Failure {
        let Some(Self { id, holder, since }) = lock.filter(|_| failure.reason == Reason::Locked) else {
            return failure;
        };
        let name = |text: &str| text::shorten(&text.replace('`', "'"), 100).into_owned();
        let holder = holder.as_ref().map(|holder| format!(" by `{}`", name(holder))).unwrap_or_default();
        let age =
            since.map(|since| format!(" {} ago", age(Timestamp::now().duration_since(since)))).unwrap_or_default();
        let advice = failure.detail.unwrap_or_default();
        Failure::new(Reason::Locked, format!("The lock `{}` was taken{holder}{age}. {advice}", name(id)))
    }
}

fn age(time: SignedDuration) -> String {
    match usize::try_from(time.as_mins()).unwrap_or_default() {
        minutes @ ..120 => count(minutes, "minute"),
        minutes @ ..2880 => count(minutes / 60, "hour"),
        minutes => count(minutes / 1440, "day"),
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "The provider `{provider}` goes from `{old}` to `{new}`. Without a refresh, some updates may be only its bookkeeping."
)]
pub struct NewProviderVersion<'a> {
    pub provider: &'a str,
    pub old: &'a str,
    pub new: &'a str,
}

/// The title of a group of a tool's lines in the log.
#[derive(Debug, thiserror::Error)]
pub enum Title<'a> {
    #[error("Tools for {0}")]
    Install(&'a StackId),
    #[error("Outputs of {0}")]
    Outputs(&'a StackId),
    #[error("{program} {verb} in {dir}")]
    InitOfDirectory { program: &'a str, verb: &'a str, dir: &'a str },
    #[error("{program} {verb} for {stack}")]
    InitOfStack { program: &'a str, verb: &'a str, stack: &'a StackId },
}

/// A line of ours among a tool's.
#[derive(Debug, thiserror::Error)]
pub enum ToolNote {
    #[error("The tool's own diff could not be made. The preview stands.")]
    NoToolDiff,
    #[error("… {} left out …", count(*.0, "line"))]
    LinesLeftOut(usize),
}

fn raise(pinned_in: &Option<Origin>) -> String {
    match pinned_in {
        Some(origin) => format!("Raise the version in {origin}"),
        None => "Install a newer one".to_owned(),
    }
}

fn signed(limit: Duration) -> SignedDuration {
    limit.try_into().unwrap_or_default()
}
