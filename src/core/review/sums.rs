//! What a review stores of a diff's values. Stored data: see `docs/formats.md`.

use serde::{Deserialize, Serialize};

use crate::core::diff::{DiffHash, Digest, Preview};

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sums {
    /// The sum over the changes. It equals the fingerprint where there is one.
    pub sum: Option<Digest>,
    /// What the changed outputs would have added, where no other stack read them.
    pub unread_outputs: Option<Digest>,
}

impl Sums {
    /// Gives `None` if an older release made the preview.
    pub fn of(preview: &Preview) -> Option<Self> {
        preview.without_origins.as_ref().map(|_| Self { sum: preview.sum, unread_outputs: preview.unread_outputs })
    }

    /// Whether the preview has these values. The stack may have gained its first dependent since, or lost its last.
    pub fn are_of(self, preview: &Preview) -> bool {
        let fresh = Self { sum: preview.sum, unread_outputs: preview.unread_outputs };
        self.sum == fresh.sum || self.with_outputs() == fresh.with_outputs()
    }

    pub fn with_outputs(self) -> Option<Digest> {
        self.sum.into_iter().chain(self.unread_outputs).reduce(|sum, outputs| sum + outputs)
    }

    /// The hash that people were shown, given the one that is stored for older releases.
    pub fn shown_hash(self, stored: DiffHash) -> DiffHash {
        DiffHash { fingerprint: stored.fingerprint.and(self.sum), ..stored }
    }
}
