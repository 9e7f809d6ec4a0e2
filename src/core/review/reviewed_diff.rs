//! What a review showed of one stack. The ledger stores it: see `docs/formats.md`.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::sums::Sums;
use crate::core::compat::review::ReviewFormat;
use crate::core::diff::{Assumption, DiffHash, Digest, Preview, hash};
use crate::core::ids::StackId;
use crate::core::later_fields::LaterFields;
use crate::core::stack::Settings;

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReviewedDiff {
    /// The hash as older releases compute it.
    #[serde(rename = "code")]
    pub hash: DiffHash,
    /// The sum over the changes. It is stored only where the hash has no fingerprint, which would be the same.
    #[serde(rename = "sum")]
    pub sum_without_values: Option<Digest>,
    /// A review by an older release lacks these, and is compared by `hash`.
    pub sums: Option<Sums>,
    #[serde(rename = "version")]
    pub format: ReviewFormat,
    pub key_id: Option<Digest>,
    /// An object changed, and not just an output.
    pub had_changes: bool,
    pub tool_version: Option<String>,
    /// The id under which the stack was reviewed, if it has been renamed since.
    pub former_id: Option<StackId>,
    /// The dependencies whose planned outputs the preview had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assumes: Vec<Assumption>,
    #[serde(flatten)]
    pub later: LaterFields,
}

impl ReviewedDiff {
    /// The sum over its changes, by which reviews add up. A review without changes has none.
    pub fn sum(&self) -> Option<Digest> {
        match self.sums {
            Some(sums) => sums.sum,
            None => self.hash.fingerprint.or(self.sum_without_values).filter(|_| self.format.has_sums()),
        }
    }

    /// The hash in the review's comment.
    pub fn shown_hash(&self) -> DiffHash {
        self.sums.map_or(self.hash, |sums| sums.shown_hash(self.hash))
    }

    /// Whether the preview has the diff that was reviewed, or only fills in what that could not know.
    pub fn matches(&self, preview: &Preview) -> bool {
        let is_ours = |assumed: &Preview| assumed.assumes == self.assumes && self.matches_exactly(assumed);
        self.matches_exactly(preview) || preview.fills_in.as_deref().is_some_and(is_ours)
    }

    pub fn matches_exactly(&self, preview: &Preview) -> bool {
        let is_reviewed = |fresh: DiffHash| self.as_reviewed(fresh, preview) == self.hash;
        match self.sums {
            Some(sums) => self.has_same_changes(preview) && sums.are_of(preview),
            None if self.format.has_sums() => {
                preview.hashes().any(|(fresh, sum)| sum == self.sum() && is_reviewed(fresh))
            }
            None => is_reviewed(self.format.hash_of(preview)),
        }
    }

    /// Whether an approval of this review holds for the preview too.
    pub fn is_shown_again(&self, preview: &Preview) -> bool {
        let is_inexact = |assumption: &&Assumption| !assumption.is_exact();
        match self.sums {
            // The diff may look the same, although another change to a dependency will fill it in.
            _ if self.assumes.iter().filter(is_inexact).ne(preview.assumes.iter().filter(is_inexact)) => false,
            // Unread outputs deploy by themselves once the stack has a dependent, so the approver must have seen them.
            Some(sums) if preview.changes_only_outputs() => {
                self.matches(preview) && sums.with_outputs() == Sums::of(preview).and_then(Sums::with_outputs)
            }
            _ => self.matches(preview),
        }
    }

    /// Whether the preview changes the objects and properties that were reviewed, whatever their values.
    pub fn has_same_changes(&self, preview: &Preview) -> bool {
        self.as_reviewed(self.format.hash_of(preview), preview).changes == self.hash.changes
    }

    /// What one of the preview's hashes would be under the id that the stack had when it was reviewed.
    fn as_reviewed(&self, fresh: DiffHash, preview: &Preview) -> DiffHash {
        match &self.former_id {
            // An older format may have made another diff of the same plan, and of that diff we have only the hash.
            Some(id) if fresh.changes == preview.hash.changes => {
                DiffHash { changes: hash::of_diff_as(&preview.diff, id), ..fresh }
            }
            _ => fresh,
        }
    }

    /// Whether the preview matches, and the reviewer was told that such a diff deploys.
    pub fn authorises(&self, preview: &Preview, settings: &Settings) -> bool {
        // An older release did not see that the outputs of some tools change, and so said "no changes".
        let missed_outputs =
            self.sums.is_none() && !self.promised_a_deploy() && preview.sum.is_some() && !settings.deploys_empty_diff();
        self.matches(preview) && !missed_outputs && !self.format.ruled_out_deploy(preview, settings)
    }

    /// Whether it was made with unknown or sensitive outputs, so that no ordinary preview has its hash.
    pub fn must_be_filled_in(&self) -> bool {
        !self.assumes.iter().all(Assumption::is_exact)
    }

    /// Whether the review said that the merge would change something.
    pub fn promised_a_deploy(&self) -> bool {
        self.had_changes || self.sum().is_some()
    }
}
