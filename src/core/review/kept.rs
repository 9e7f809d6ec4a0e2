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
pub struct Basis {
    /// A digest of the stack's files and settings, and of what the ledger knows of its state.
    pub inputs: Digest,
    /// A digest of the key, the tools and our release. A job that only sizes the shards cannot know it.
    pub setup: Option<Digest>,
    /// The head of the pull request.
    pub commit: CommitId,
    pub at: Timestamp,
}

pub type Bases = BTreeMap<StackId, Basis>;

/// What an earlier push has found for one stack.
#[derive(Debug, Clone)]
pub struct EarlierPreview {
    pub basis: Basis,
    /// It is `None` for a stack that nothing claims, and that read none of the outputs that change.
    pub preview: Option<Preview>,
}

/// The stacks of a review whose earlier previews still hold, as far as we can tell before any tool runs.
#[derive(Debug, Default)]
pub struct Kept {
    /// What a preview that is made now would be made from. It is empty unless previews are to be kept.
    now: Bases,
    earlier: BTreeMap<StackId, EarlierPreview>,
    /// Those that depend on a stack which is previewed again. Their previews hold unless they read its new outputs.
    exposed: BTreeSet<StackId>,
    /// Those that plan new outputs. No comment holds the outputs, so a preview of a dependent needs theirs again.
    with_new_outputs: BTreeSet<StackId>,
}

impl Basis {
    fn still_holds(&self, now: &Self) -> bool {
        let has_same_setup = now.setup.is_none() || self.setup == now.setup;
        self.inputs == now.inputs && has_same_setup && now.at.duration_since(self.at) <= LONGEST_KEPT
    }
}

impl EarlierPreview {
    fn outcome(&self, id: &StackId) -> Option<Outcome> {
        let kept_from = Some(self.basis.commit.clone());
        Some(Outcome { kept_from, ..Outcome::previewed(id, Ok(self.preview.clone()?)) })
    }

    fn assumed_dependencies(&self) -> impl Iterator<Item = &StackId> {
        self.preview.iter().flat_map(|preview| &preview.assumes).map(|assumption| &assumption.dependency)
    }
}

impl Kept {
    /// `now` has every stack that the review covers.
    pub fn choose(chain: Chain<'_>, now: Bases, mut earlier: BTreeMap<StackId, EarlierPreview>) -> Self {
        earlier.retain(|id, it| now.get(id).is_some_and(|now| it.basis.still_holds(now)));
        earlier.retain(|_, it| it.assumed_dependencies().all(|id| now.contains_key(id)));
        let previewed_again = now.keys().filter(|id| !earlier.contains_key(*id));
        let previewed_again = Vec::from_iter(previewed_again.filter_map(|id| chain.catalog.get(id)));
        let exposed = BTreeSet::from_iter(chain.followers(&previewed_again).iter().map(|stack| stack.id.clone()));
        earlier.retain(|id, it| !exposed.contains(id) || it.assumed_dependencies().next().is_none());
        let outcomes = earlier.iter().filter_map(|(id, it)| it.outcome(id));
        let with_new_outputs = outcomes.filter(|it| chain.hands_on_new_outputs(it)).map(|it| it.id).collect();
        Self { now, earlier, exposed, with_new_outputs }
    }

    pub fn has(&self, stack: &Stack) -> bool {
        self.earlier.contains_key(&stack.id)
    }

    /// Whether the stack's place in the review is certain without any tool.
    pub fn is_settled(&self, stack: &Stack) -> bool {
        self.has(stack) && !self.exposed.contains(&stack.id)
    }

    /// Whether the stack's dependents can be previewed without a new preview of the stack.
    pub fn serves_dependents(&self, stack: &Stack) -> bool {
        self.has(stack) && !self.with_new_outputs.contains(&stack.id)
    }

    /// The stack's outcome and its basis: those of the `fresh` preview if there is one, or else the kept.
    pub fn or_kept(&self, id: &StackId, fresh: Option<Outcome>) -> (Option<Outcome>, Option<Basis>) {
        match self.earlier.get(id).filter(|_| fresh.is_none()) {
            Some(earlier) => (earlier.outcome(id), Some(earlier.basis.clone())),
            None => (fresh, self.now.get(id).cloned()),
        }
    }
}
