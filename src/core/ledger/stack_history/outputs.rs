//! Which reviewed diff has brought the outputs that a stack has now. Only that one may fill in a dependent's review.

use serde::{Deserialize, Serialize};

use super::StackHistory;
use crate::core::diff::Digest;
use crate::core::ids::JobId;
use crate::core::ledger::position::Position;

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct OutputsOrigin {
    sum: Digest,
    /// The positions of the first and the last change that the diff has deployed.
    changes: [Position; 2],
    /// An older release would keep this record although it deploys the stack again. The job then tells us of that deploy.
    pub last_deployed_by: Option<JobId>,
}

impl StackHistory {
    /// Whether the stack's outputs are those of the diff with this sum, as the change at this position had it.
    pub fn has_outputs_of(&self, sum: Digest, position: Position) -> bool {
        self.outputs_origin.as_ref().filter(|_| !self.is_in_doubt()).is_some_and(|origin| {
            let [first, last] = origin.changes;
            origin.sum == sum
                && (first..=last).contains(&position)
                && origin.last_deployed_by.as_ref() == self.last_deployed_by()
        })
    }

    /// Call this before the changes up to the position are marked as deployed.
    pub(super) fn note_origin_of_outputs(&mut self, reviewed_sum: Option<Digest>, position: Position) {
        let origin = reviewed_sum.zip(self.undeployed.first()).map(|(sum, first)| OutputsOrigin {
            sum,
            changes: [first.position, position],
            last_deployed_by: self.last_deployed_by().cloned(),
        });
        self.outputs_origin = origin;
    }
}
