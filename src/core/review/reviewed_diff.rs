//! What a review showed of one stack. The ledger stores it: see `docs/formats.md`.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::core::compat::review::ReviewFormat;
use crate::core::diff::{DiffHash, Digest, Preview};
use crate::core::later_fields::LaterFields;
use crate::core::stack::Settings;

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReviewedDiff {
    #[serde(rename = "code")]
    pub hash: DiffHash,
    /// The sum over the changes. It is stored only where the hash has no fingerprint, which would be the same.
    #[serde(rename = "sum")]
    pub sum_without_values: Option<Digest>,
    #[serde(rename = "version")]
    pub format: ReviewFormat,
    pub key_id: Option<Digest>,
    /// An object changed, and not just an output.
    pub had_changes: bool,
    pub tool_version: Option<String>,
    #[serde(flatten)]
    pub later: LaterFields,
}

impl ReviewedDiff {
    /// The sum over its changes, by which reviews add up. A review without changes has none.
    pub fn sum(&self) -> Option<Digest> {
        self.hash.fingerprint.or(self.sum_without_values).filter(|_| self.format.has_sums())
    }

    /// Whether the preview has exactly the diff that was reviewed.
    pub fn matches(&self, preview: &Preview) -> bool {
        match self.format.has_sums() {
            true => preview.hashes().any(|fresh| fresh == (self.hash, self.sum())),
            false => self.hash == self.format.hash_of(preview),
        }
    }

    /// Whether the preview matches, and the reviewer was told that such a diff deploys.
    pub fn authorises(&self, preview: &Preview, settings: &Settings) -> bool {
        self.matches(preview) && !self.format.ruled_out_deploy(preview, settings)
    }

    /// Whether the review said that the merge would change something.
    pub fn promised_a_deploy(&self) -> bool {
        self.had_changes || self.sum().is_some()
    }
}
