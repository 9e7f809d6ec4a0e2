//! A forced replace that a person has asked for and has been shown.

use serde::{Deserialize, Serialize};

use crate::core::diff::DiffHash;

/// A command with this hash previews the stack with the replace forced. The stack's next apply ends that.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replacement {
    pub address: String,
    /// Who asked for it.
    pub by: String,
    pub hash: DiffHash,
}
