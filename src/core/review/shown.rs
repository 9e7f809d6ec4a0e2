//! What a review showed of one stack. Accounts store it: see `docs/formats.md`.

use serde::{Deserialize, Serialize};

use crate::core::diff::{
    code::{Code, Digest},
    preview::Preview,
};

/// The version of the fingerprint in a review.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Version {
    #[serde(rename = "1")]
    First,
    #[default]
    #[serde(rename = "2")]
    Second,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shown {
    pub code: Code,
    /// The sum over the changes, where the code has no fingerprint.
    #[serde(default, rename = "sum", skip_serializing_if = "Option::is_none")]
    pub sum_without_values: Option<Digest>,
    pub version: Version,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_id: Option<Digest>,
    /// An object changed, and not just an output.
    pub had_changes: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_version: Option<String>,
}

impl Shown {
    /// The sum over its changes. A review without changes has none, nor has one of version 1.
    pub fn sum(&self) -> Option<Digest> {
        self.code.fingerprint.or(self.sum_without_values).filter(|_| self.version == Version::Second)
    }

    /// The preview's code, in the version of this review.
    pub fn code_of(&self, preview: &Preview) -> Code {
        match self.version {
            Version::First => preview.first_code,
            Version::Second => preview.code,
        }
    }

    /// Whether it is the very diff that the preview has.
    pub fn is_of(&self, preview: &Preview) -> bool {
        self.code == self.code_of(preview) && (self.version == Version::First || self.sum() == preview.sum)
    }

    /// Whether the merge was to change anything.
    pub fn promised_a_deploy(&self) -> bool {
        self.had_changes || self.sum().is_some()
    }
}
