//! What previewing a stack gives: a diff with its code, or a failure with a fixed reason.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    code::{self, Code},
    diff::{Change, Diff},
    fingerprint::{Cover, Values},
};

/// What an adapter makes of its tool's output.
#[derive(Debug, Default)]
pub struct Folded {
    pub changes: Vec<Change>,
    pub drift: Vec<Change>,
    pub values: Values,
    pub outputs_changed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Preview {
    pub diff: Diff,
    pub code: Code,
    /// With a key, a digest of each object's values, by address.
    pub objects: BTreeMap<String, String>,
    pub outputs_changed: bool,
    pub tool_version: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    ToolError,
    UnknownStep,
    Unreadable,
    Timeout,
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
}

/// A failure in our own words. The tool's can hold secrets, so they stay in the job log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub reason: Reason,
    /// The cause and the fix. Names stand between backticks.
    pub detail: Option<String>,
    pub place: Option<Place>,
}

/// A line of a file in the repository.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub file: String,
    pub line: u64,
}

impl Preview {
    pub fn new(stack_id: &str, folded: Folded, cover: &Cover) -> Result<Self, Failure> {
        let diff = Diff::new(stack_id, folded.changes, folded.drift)
            .map_err(|_| Failure::unreadable("It has two changes at one address."))?;
        let fingerprint = folded.values.fingerprint(cover).filter(|_| !diff.is_empty());
        Ok(Self {
            code: Code { hash: code::hash(&diff), fingerprint },
            diff,
            objects: folded.values.by_object(cover),
            outputs_changed: folded.outputs_changed,
            tool_version: None,
        })
    }
}

impl Failure {
    pub fn new(reason: Reason, detail: impl Into<String>) -> Self {
        Self { reason, detail: Some(detail.into()), place: None }
    }

    pub fn unreadable(detail: impl Into<String>) -> Self {
        Self::new(Reason::Unreadable, detail)
    }
}

impl From<Reason> for Failure {
    fn from(reason: Reason) -> Self {
        Self { reason, detail: None, place: None }
    }
}
