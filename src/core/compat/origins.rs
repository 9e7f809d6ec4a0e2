//! Version 2 of the fingerprint lacks the origins of unknown values. We compute it beside today's.
//!
//! A review stores both versions, so that the second release can read it. A review by that release has only this one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::core::diff::hash::{DiffHash, Digest};

/// The hash and the sum of a diff in version 2. A shard's result file passes them on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WithoutOrigins {
    #[serde(rename = "code")]
    pub hash: DiffHash,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sum: Option<Digest>,
    /// With a key, a digest of each object's values, by address.
    #[serde(skip)]
    pub objects: BTreeMap<String, String>,
}
