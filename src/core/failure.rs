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
    /// The stack reads outputs that a dependency has yet to deploy, and no preview can stand in for them.
    AwaitsOutputs,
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
    pub cure: Cure,
}

/// What could make a failed preview work. It decides whether the stack may wait for a dependency.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cure {
    /// The stack's code is wrong, whatever its dependencies do.
    FixedCode,
    /// The job lacks something that the stack needs, such as a variable or a provider.
    OtherSetup,
    /// An expression fails on the values that it was given, and those may come from outputs.
    OtherOutputs,
    /// The same, but the cause may also be that an output is not known yet.
    KnownOutputs,
    /// The stack may look up an object that a dependency has yet to create. We assume this if we cannot tell.
    #[default]
    DeployedDependency,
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
        Self { detail: Some(detail.into()), ..reason.into() }
    }

    /// Whether the preview may work once a dependency has deployed.
    /// A missing program or a cancelled job is no such failure, and nor is a reference to something undeclared.
    pub fn may_need_dependency(&self) -> bool {
        matches!(self.reason, Reason::ToolError | Reason::NoSuchStack | Reason::Timeout)
            && !matches!(self.cure, Cure::FixedCode | Cure::OtherSetup)
    }
}

impl From<Reason> for Failure {
    fn from(reason: Reason) -> Self {
        Self { reason, detail: None, location: None, cure: Cure::default() }
    }
}
