//! Who is behind a deploy. The log stores this with the announcement of each apply, and `sluiceway history` reads it.

use serde::{Deserialize, Serialize};

use super::{authorship::Authorship, replacement::Replacement};
use crate::core::diff::{Counts, DiffHash};

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Audit {
    pub hash: Option<DiffHash>,
    pub counts: Option<Counts>,
    #[serde(flatten)]
    pub authorship: Authorship,
    /// Who gave the hash in a command or a dispatch.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub confirmed_by: Vec<String>,
    /// The replace that it forced.
    pub replacement: Option<Replacement>,
    #[serde(rename = "override")]
    pub overridden: Option<Override>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Override {
    pub by: String,
    pub reason: String,
}
