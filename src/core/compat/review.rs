//! The versions of the review record, and how a review of version 1 differs from today's.

use serde::{Deserialize, Serialize};

use crate::core::diff::{DiffHash, Preview};
use crate::core::stack::Settings;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReviewFormat {
    #[serde(rename = "1")]
    V1 = 1,
    #[default]
    #[serde(rename = "2")]
    V2 = 2,
}

impl ReviewFormat {
    /// Gives `None` for the format of a later release.
    pub fn from_number(number: u32) -> Option<Self> {
        [Self::V1, Self::V2].into_iter().find(|format| *format as u32 == number)
    }

    /// The hash that a review in this format has for the preview.
    pub fn hash_of(self, preview: &Preview) -> DiffHash {
        match self {
            Self::V1 => preview.older_hash,
            Self::V2 => preview.hash,
        }
    }

    /// Whether its fingerprint is a sum with one term for each change, so that changes can be compared and added up.
    pub fn has_sums(self) -> bool {
        self != Self::V1
    }

    /// Version 1 told reviewers that a change to outputs alone does not deploy, unless `deployInSync` is set.
    pub fn ruled_out_deploy(self, preview: &Preview, settings: &Settings) -> bool {
        self == Self::V1
            && preview.changes_only_outputs()
            && settings.deploys_outputs()
            && !settings.deploys_empty_diff()
    }

    /// Version 1 does not store the pull request's target. Only a sentence in the comment rules out the deploy branch.
    pub fn says_other_branch(self, comment: &str) -> bool {
        self == Self::V1 && comment.contains(", not the deploy branch, so its merge deploys nothing.")
    }
}
