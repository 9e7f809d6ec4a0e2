//! Why a stack failed.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    ToolError,
    UnknownStep,
    Unreadable,
    Timeout,
    /// The tool did not get the state's lock, because somebody holds it or because the backend did not grant it.
    Locked,
    StalePlan,
    NoSavedPlan,
    ToolMissing,
    ToolTooOld,
    InstallFailed,
    NoSuchStack,
    CannotDecrypt,
    Environment,
    Cancelled,
    Github,
    MissingShard,
    Refused,
    InDoubt,
    NotCheckedOut,
    Killed,
    MissingProvider,
    NoStateYet,
    Excluded,
    Step,
    Policy,
    OlderRelease,
    StateNotSaved,
    IgnoredDependent,
}

impl Reason {
    /// Whether a deploy that failed for this reason has left everything as it was.
    pub fn precedes_any_change(self) -> bool {
        matches!(self, Self::Locked | Self::StalePlan | Self::ToolMissing)
    }
}

/// A failure in our own words. The tool's own words can hold secrets, so they stay in the job log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub reason: Reason,
    /// The cause and the fix. Names stand between backticks.
    pub detail: Option<String>,
    pub location: Option<Location>,
}

/// A warning about a stack, in our own words.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Notice {
    /// Names stand between backticks.
    pub text: String,
    #[serde(flatten)]
    pub location: Option<Location>,
}

/// A line of a file in the repository.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u64,
}

impl Failure {
    pub fn new(reason: Reason, detail: impl Into<String>) -> Self {
        Self { reason, detail: Some(detail.into()), location: None }
    }
}

impl From<Reason> for Failure {
    fn from(reason: Reason) -> Self {
        Self { reason, detail: None, location: None }
    }
}
