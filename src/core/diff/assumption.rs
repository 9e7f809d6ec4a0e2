//! What a preview has assumed of a dependency's outputs. Reviews store this: see `docs/formats.md`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::hash::Digest;
use crate::core::ids::StackId;

/// A place inside an output's value: the index at each level, where a map's members count in the order of their keys.
/// It holds no key, because a key can be a value. The empty list is the whole output.
pub type Place = Vec<usize>;

/// The stack was previewed with the outputs that this dependency will have after its deploy.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Assumption {
    pub dependency: StackId,
    /// The sum of the dependency's diff, which brings these outputs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sum: Option<Digest>,
    /// The sums of the diffs further up the chain, whose unknown outputs went into the dependency's own preview.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub further_up: Option<Digest>,
    /// The changed outputs that the stack's code names.
    pub outputs: Vec<String>,
    /// For each output that is not wholly known before the deploy, its unknown places.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unknown: BTreeMap<String, Vec<Place>>,
    /// The outputs that we marked sensitive. A plan that reads them from the state has no such mark.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub sensitive: BTreeSet<String>,
}

impl Assumption {
    /// A stack can read one dependency in two ways, and then has one assumption for both.
    pub fn add_to(self, all: &mut Vec<Self>) {
        let Some(same) = all.iter_mut().find(|other| other.dependency == self.dependency) else {
            return all.push(self);
        };
        same.outputs = BTreeSet::from_iter(same.outputs.drain(..).chain(self.outputs)).into_iter().collect();
        same.unknown.extend(self.unknown);
        same.sensitive.extend(self.sensitive);
    }

    /// The sum of the dependency's diff, added to `further_up`. Two deploys can have the same diff, and yet get their
    /// unknown inputs from different diffs further up. This value differs between them.
    pub fn sum_of_chain(&self) -> Option<Digest> {
        self.sum.map(|sum| self.further_up.into_iter().fold(sum, |sum, further_up| sum + further_up))
    }

    /// Whether an ordinary preview after the dependency's deploy gets just the values that were assumed.
    pub fn is_exact(&self) -> bool {
        self.unknown.is_empty() && self.sensitive.is_empty()
    }
}
