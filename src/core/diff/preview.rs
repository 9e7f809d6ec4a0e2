//! What previewing a stack gives: a diff with its hash.

use std::collections::BTreeMap;

use super::{
    Change, Diff, RepeatedAddress,
    assumption::Assumption,
    details::ChangedOutput,
    fingerprint::{FingerprintMode, PathDigests, Values},
    hash::{self, DiffHash, Digest},
    outline::Outlines,
};
use crate::core::compat::{locations::WithFileLocations, origins::WithoutOrigins};
use crate::core::failure::{Failure, Notice};
use crate::core::ids::StackId;

/// Whether a preview reads the real objects, or compares the code with the state alone.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Refresh {
    #[default]
    Off,
    On,
}

impl Refresh {
    pub fn is_on(self) -> bool {
        self == Self::On
    }

    /// Refreshes if either of the two does.
    pub fn or(self, other: Self) -> Self {
        Self::from(self.is_on() || other.is_on())
    }
}

/// For the config's key and the command line's flag.
impl From<bool> for Refresh {
    fn from(on: bool) -> Self {
        if on { Self::On } else { Self::Off }
    }
}

/// What a preview is made for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The diff is only shown, and its plan never deploys.
    Show,
    /// Its plan may be deployed, so the tool takes the state lock.
    Deploy,
}

#[derive(Debug, Clone, Copy)]
pub struct PreviewRequest {
    pub purpose: Purpose,
    pub refresh: Refresh,
    /// The preview will be compared with one that assumed other outputs.
    pub needs_outlines: bool,
}

impl PreviewRequest {
    pub fn new(purpose: Purpose, refresh: Refresh) -> Self {
        Self { purpose, refresh, needs_outlines: false }
    }

    /// A stack's settings can ask for a refresh too.
    pub fn or_refresh(self, of_stack: Refresh) -> Self {
        Self { refresh: self.refresh.or(of_stack), ..self }
    }
}

/// What an adapter makes of its tool's output.
#[derive(Debug, Default)]
pub struct ParsedPlan {
    pub changes: Vec<Change>,
    pub drift: Vec<Change>,
    pub values: Values,
    pub changed_outputs: Vec<ChangedOutput>,
    pub notices: Vec<Notice>,
    pub lacks_state: bool,
    pub assumes: Vec<Assumption>,
    pub outlines: Option<Outlines>,
    /// What an older release makes of the same output, if that gives other changes or other drift.
    pub as_older_release: Option<Box<Self>>,
    /// The same output with the locations of the files that it uploads, if it has any. Older releases counted those.
    pub with_file_locations: Option<Box<Self>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Preview {
    pub diff: Diff,
    pub hash: DiffHash,
    /// The sum over the changes, by which reviews add up. It equals the fingerprint where there is one.
    pub sum: Option<Digest>,
    /// What the changed outputs would add to the sum, where the fingerprint leaves them out.
    pub unread_outputs: Option<Digest>,
    /// The hash that a review stores for older releases. A preview that one of them made in a shard lacks it.
    pub without_origins: Option<WithoutOrigins>,
    /// The hash that an older release gives the same output. Its reviews and commands are compared with this one.
    pub older_hash: DiffHash,
    /// A review or a command of an older release may have this hash in the place of `hash`.
    pub with_file_locations: Option<WithFileLocations>,
    /// With a key, a digest of each object's values, by address.
    pub objects: BTreeMap<String, String>,
    pub by_path: PathDigests,
    pub changed_outputs: Vec<ChangedOutput>,
    pub notices: Vec<Notice>,
    pub tool_version: Option<String>,
    /// Set if the policies forbid the deploy.
    pub denial: Option<Failure>,
    /// The run asked for a refresh, whatever the stack's settings say. Only a `repair` command gets the same hash.
    pub refresh: Refresh,
    /// The paths whose values differed even between two previews in a row. We look only after a refusal.
    pub unsteady_paths: Vec<String>,
    /// The stack has never deployed, so there is no state that another stack could read.
    pub lacks_state: bool,
    /// The dependencies whose outputs were not taken from their states. Such a preview has no plan that could deploy.
    pub assumes: Vec<Assumption>,
    /// Only if the request asked for them.
    pub outlines: Option<Outlines>,
    /// The preview with unknown outputs that this one fills in. Whatever accepts that one accepts this one too.
    pub fills_in: Option<Box<Preview>>,
}

impl Preview {
    pub fn new(stack_id: &StackId, mut parsed: ParsedPlan, mode: &FingerprintMode) -> Result<Self, RepeatedAddress> {
        let diff = Diff::new(stack_id, parsed.changes, parsed.drift)?;
        let sum = parsed.values.sum(&diff, mode);
        let hash = DiffHash { changes: hash::of_diff(&diff), fingerprint: sum.filter(|_| mode.is_on()) };
        let objects = parsed.values.by_object(&diff, mode);
        let unread_outputs = parsed.values.sum_of_unread_outputs(mode);
        let without_origins = if parsed.values.remove_origins() {
            let sum = parsed.values.sum(&diff, mode);
            let hash = DiffHash { fingerprint: sum.filter(|_| mode.is_on()), ..hash };
            WithoutOrigins { hash, sum, objects: parsed.values.by_object(&diff, mode) }
        } else {
            WithoutOrigins { hash, sum, objects: objects.clone() }
        };
        let located = parsed.with_file_locations.map(|plan| Self::new(stack_id, *plan, mode)).transpose()?;
        let older_hash = match (&located, parsed.as_older_release) {
            (Some(located), _) => located.older_hash,
            (None, Some(older)) => Self::new(stack_id, *older, mode)?.older_hash,
            (None, None) => {
                DiffHash { changes: hash.changes, fingerprint: parsed.values.older_fingerprint(&diff, mode) }
            }
        };
        Ok(Self {
            sum,
            unread_outputs,
            without_origins: Some(without_origins),
            older_hash,
            with_file_locations: located
                .map(|located| WithFileLocations { hash: located.hash, sum: located.sum })
                .filter(|located| (located.hash, located.sum) != (hash, sum)),
            objects,
            by_path: parsed.values.by_path,
            changed_outputs: parsed.changed_outputs,
            notices: parsed.notices,
            lacks_state: parsed.lacks_state,
            assumes: parsed.assumes,
            outlines: parsed.outlines,
            ..Self::with_hash(diff, hash)
        })
    }

    /// A preview that has nothing but its diff and its hash.
    pub fn with_hash(diff: Diff, hash: DiffHash) -> Self {
        Self {
            diff,
            hash,
            sum: None,
            unread_outputs: None,
            without_origins: None,
            older_hash: hash,
            with_file_locations: None,
            objects: BTreeMap::new(),
            by_path: PathDigests::default(),
            changed_outputs: Vec::new(),
            notices: Vec::new(),
            tool_version: None,
            denial: None,
            refresh: Refresh::Off,
            unsteady_paths: Vec::new(),
            lacks_state: false,
            assumes: Vec::new(),
            outlines: None,
            fills_in: None,
        }
    }

    /// Each hash that stands for this diff, with its sum: today's, and those that older releases add up.
    pub fn hashes(&self) -> impl Iterator<Item = (DiffHash, Option<Digest>)> {
        let without_origins = self.without_origins.as_ref().map(|older| (older.hash, older.sum));
        let with_file_locations = self.with_file_locations.map(|older| (older.hash, older.sum));
        std::iter::once((self.hash, self.sum)).chain(without_origins).chain(with_file_locations)
    }

    /// Adds up `sum_of_chain` for each dependency that gave this preview an unknown or sensitive output.
    pub fn further_up(&self) -> Option<Digest> {
        let inexact = self.assumes.iter().filter(|assumption| !assumption.is_exact());
        inexact.filter_map(Assumption::sum_of_chain).reduce(|sum, it| sum + it)
    }

    /// The value that [`Assumption::sum_of_chain`] gives in a dependent that was reviewed together with this diff.
    pub fn sum_of_chain(&self) -> Option<Digest> {
        let reviewed = self.fills_in.as_deref().unwrap_or(self);
        Assumption { sum: reviewed.sum, further_up: reviewed.further_up(), ..Assumption::default() }.sum_of_chain()
    }

    /// The sum that a review of this diff has.
    pub fn sum_as_reviewed(&self) -> Option<Digest> {
        self.fills_in.as_ref().map_or(self.sum, |assumed| assumed.sum)
    }

    pub fn only_deletes(&self) -> bool {
        let counts = self.diff.counts();
        counts.delete > 0 && counts.create + counts.update + counts.replace == 0
    }

    pub fn only_rewrites_state(&self) -> bool {
        self.diff.changes() == [Change::state_rewrite()]
    }

    pub fn changes_outputs(&self) -> bool {
        !self.changed_outputs.is_empty()
    }

    pub fn changes_only_outputs(&self) -> bool {
        self.diff.is_empty() && self.changes_outputs()
    }

    /// Whether a person who typed this hash accepts the diff. A hash without its fingerprint accepts any values.
    pub fn is_confirmed_by(&self, typed: DiffHash) -> bool {
        let mut hashes = self.hashes().map(|(hash, _)| hash);
        // The command for drift alone has no fingerprint. It must not accept outputs that have changed since.
        if self.diff.is_empty() && !self.diff.drift().is_empty() {
            return hashes.any(|hash| typed == hash);
        }
        let filled_in = self.fills_in.as_ref().map(|assumed| assumed.hash);
        hashes.chain([self.older_hash]).chain(filled_in).any(|hash| typed == hash || typed == hash.without_values())
    }
}
