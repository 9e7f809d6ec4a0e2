//! Places on the deploy branch. They tell older code from newer without asking GitHub.

use serde::{Deserialize, Serialize};

use crate::core::ids::CommitId;
use crate::core::later_fields::LaterFields;

/// A commit's place on the deploy branch. It is one more than that of its first parent, and is never used twice.
pub type Position = i64;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BranchPoint {
    pub position: Position,
    pub commit: CommitId,
    #[serde(flatten)]
    pub later: LaterFields,
}

impl BranchPoint {
    pub fn new(position: Position, commit: &CommitId) -> Self {
        Self { position, commit: commit.clone(), later: LaterFields::new() }
    }
}
