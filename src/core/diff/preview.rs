//! What previewing a stack gives: a diff with its code.

use std::collections::BTreeMap;

use super::{
    Change, Diff, RepeatedAddress,
    code::{self, Code, Digest},
    details::ChangedOutput,
    fingerprint::{FingerprintMode, PathDigests, Values},
};
use crate::core::{
    failure::{Failure, Notice},
    ids::StackId,
};

/// Whether a preview reads the real objects, or compares the code with the state alone.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Refresh {
    #[default]
    Off,
    On,
}

impl Refresh {
    pub fn is_on(self) -> bool {
        self == Self::On
    }

    /// It is on if either side asks for it.
    pub fn or(self, other: Self) -> Self {
        Self::from(self.is_on() || other.is_on())
    }
}

/// For the config's key and the command line's flag.
impl From<bool> for Refresh {
    fn from(on: bool) -> Self {
        if on { Self::On } else { Self::Off }
    }
}

/// What a preview is made for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Somebody only looks at it.
    Look,
    /// Its plan may be deployed, so the tool takes the state lock.
    Deploy,
}

#[derive(Debug, Clone, Copy)]
pub struct PreviewRequest {
    pub purpose: Purpose,
    pub refresh: Refresh,
}

/// What an adapter makes of its tool's output.
#[derive(Debug, Default)]
pub struct Folded {
    pub changes: Vec<Change>,
    pub drift: Vec<Change>,
    pub values: Values,
    pub changed_outputs: Vec<ChangedOutput>,
    pub notices: Vec<Notice>,
    /// What the first release makes of the same output, where its changes or its drift are others.
    pub first_release: Option<Box<Self>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Preview {
    pub diff: Diff,
    pub code: Code,
    /// The sum over the changes. It is the fingerprint where there is one, and else covers no value.
    pub sum: Option<Digest>,
    /// The code that the first release gives the same output.
    pub first_code: Code,
    /// With a key, a digest of each object's values, by address.
    pub objects: BTreeMap<String, String>,
    pub by_path: PathDigests,
    pub changed_outputs: Vec<ChangedOutput>,
    pub notices: Vec<Notice>,
    pub tool_version: Option<String>,
    /// Why the policies do not let it deploy.
    pub denial: Option<Failure>,
}

impl Preview {
    pub fn new(stack_id: &StackId, folded: Folded, mode: &FingerprintMode) -> Result<Self, RepeatedAddress> {
        let diff = Diff::new(stack_id, folded.changes, folded.drift)?;
        let sum = folded.values.sum(&diff, mode);
        let code = Code { hash: code::hash(&diff), fingerprint: sum.filter(|_| mode.is_on()) };
        let first_code = match folded.first_release {
            Some(first) => Self::new(stack_id, *first, mode)?.first_code,
            None => Code { hash: code.hash, fingerprint: folded.values.version_1(&diff, mode) },
        };
        Ok(Self {
            code,
            sum,
            first_code,
            objects: folded.values.by_object(&diff, mode),
            by_path: folded.values.by_path,
            changed_outputs: folded.changed_outputs,
            notices: folded.notices,
            tool_version: None,
            denial: None,
            diff,
        })
    }

    pub fn only_deletes(&self) -> bool {
        let counts = self.diff.counts();
        counts.delete > 0 && counts.create + counts.update + counts.replace == 0
    }

    pub fn changes_outputs(&self) -> bool {
        !self.changed_outputs.is_empty()
    }

    /// Whether a person who typed this code accepts the diff. A bare hash accepts any values.
    pub fn is_confirmed_by(&self, typed: Code) -> bool {
        // The line for drift alone has no fingerprint, so it says nothing of outputs that have changed since.
        if self.diff.is_empty() && !self.diff.drift().is_empty() {
            return typed == self.code;
        }
        [self.code, self.first_code].iter().any(|code| typed == *code || typed == code.without_values())
    }
}
