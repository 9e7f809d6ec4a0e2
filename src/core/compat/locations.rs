//! The first two releases fingerprinted where an uploaded file comes from, and not only its content.
//!
//! Their review records do not differ from today's in any other way, so a review may have either hash.

use serde::{Deserialize, Serialize};

use crate::core::diff::hash::{DiffHash, Digest};

/// The hash and the sum that the second release gives a diff. A shard's result file passes them on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct WithFileLocations {
    #[serde(rename = "code")]
    pub hash: DiffHash,
    pub sum: Option<Digest>,
}
