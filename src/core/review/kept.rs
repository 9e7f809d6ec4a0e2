//! Which stacks keep their previews from an earlier push to the pull request, so that no tool has to run for them.
//!
//! A kept preview is only ever shown. The gate previews afresh, so a wrong choice here can cause no wrong deploy.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::chain::Chain;
use crate::core::diff::{Digest, Preview};
use crate::core::ids::{CommitId, StackId};
use crate::core::outcome::Outcome;
use crate::core::stack::Stack;

/// A data source or a module can change without a commit, so no preview is kept for longer.
const LONGEST_KEPT: SignedDuration = SignedDuration::from_hours(24);

/// What a preview is made from. Stored data: see `docs/formats.md`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provenance {
    /// A digest of the stack's files and settings, and of what the ledger knows of its state.
    pub inputs: Digest,
    /// A digest of the key, the tools and the build of Sluiceway. A job that only sizes the shards cannot know it.
    pub setup: Option<Digest>,
    /// The head of the pull request.
    pub commit: CommitId,
    pub at: Timestamp,
}

pub type Provenances = BTreeMap<StackId, Provenance>;

/// What an earlier push has found for one stack.
#[derive(Debug, Clone)]
pub struct EarlierPreview {
    pub provenance: Provenance,
    /// It is `None` for a stack that nothing claims, and that read none of the outputs that change.
    pub preview: Option<Preview>,
}

/// The stacks of a review whose earlier previews still hold, as far as we can tell before any tool runs.
#[derive(Debug, Default)]
pub struct Kept {
    /// What a preview that is made now would be made from. It is empty unless previews are to be kept.
    current: Provenances,
    earlier: BTreeMap<StackId, EarlierPreview>,
    /// Those that depend on a stack which is previewed again. Their previews hold unless they read its new outputs.
    behind_new_previews: BTreeSet<StackId>,
    /// Those that plan new outputs. The comment does not store planned outputs, so these stacks must be previewed
    /// again whenever a dependent is.
    with_new_outputs: BTreeSet<StackId>,
}

impl Provenance {
    fn still_holds(&self, current: &Self) -> bool {
        let has_same_setup = current.setup.is_none() || self.setup == current.setup;
        self.inputs == current.inputs && has_same_setup && current.at.duration_since(self.at) <= LONGEST_KEPT
    }
}

impl EarlierPreview {
    fn outcome(&self, id: &StackId) -> Option<Outcome> {
        let kept_from = Some(self.provenance.commit.clone());
        Some(Outcome { kept_from, ..Outcome::previewed(id, Ok(self.preview.clone()?)) })
    }

    fn assumed_dependencies(&self) -> impl Iterator<Item = &StackId> {
        self.preview.iter().flat_map(|preview| &preview.assumes).map(|assumption| &assumption.dependency)
    }
}

impl Kept {
    /// `current` has every stack that the review covers.
    pub fn choose(chain: Chain<'_>, current: Provenances, mut earlier: BTreeMap<StackId, EarlierPreview>) -> Self {
        earlier.retain(|id, it| current.get(id).is_some_and(|current| it.provenance.still_holds(current)));
        earlier.retain(|_, it| it.assumed_dependencies().all(|id| current.contains_key(id)));
        let previewed_again = current.keys().filter(|id| !earlier.contains_key(*id));
        let previewed_again = Vec::from_iter(previewed_again.filter_map(|id| chain.catalog.get(id)));
        let behind_new_previews =
            BTreeSet::from_iter(chain.followers(&previewed_again).iter().map(|stack| stack.id.clone()));
        earlier.retain(|id, it| !behind_new_previews.contains(id) || it.assumed_dependencies().next().is_none());
        let outcomes = earlier.iter().filter_map(|(id, it)| it.outcome(id));
        let with_new_outputs = outcomes.filter(|it| chain.hands_on_new_outputs(it)).map(|it| it.id).collect();
        Self { current, earlier, behind_new_previews, with_new_outputs }
    }

    pub fn has(&self, stack: &Stack) -> bool {
        self.earlier.contains_key(&stack.id)
    }

    /// Whether the stack's place in the review is certain without any tool.
    pub fn is_settled(&self, stack: &Stack) -> bool {
        self.has(stack) && !self.behind_new_previews.contains(&stack.id)
    }

    /// Whether the stack's dependents can be previewed without a new preview of the stack.
    pub fn serves_dependents(&self, stack: &Stack) -> bool {
        self.has(stack) && !self.with_new_outputs.contains(&stack.id)
    }

    /// The stack's outcome and its provenance: those of the `fresh` preview if there is one, or else the kept.
    pub fn or_kept(&self, id: &StackId, fresh: Option<Outcome>) -> (Option<Outcome>, Option<Provenance>) {
        match self.earlier.get(id).filter(|_| fresh.is_none()) {
            Some(earlier) => (earlier.outcome(id), Some(earlier.provenance.clone())),
            None => (fresh, self.current.get(id).cloned()),
        }
    }
}
