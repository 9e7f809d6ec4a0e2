//! The result file. Users' scripts read it, and `mode: report` reads it back.

use std::{borrow::Cow, collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use crate::core::compat::{locations::WithFileLocations, origins::WithoutOrigins};
use crate::core::diff::{Assumption, Change, ChangedOutput, Counts, Diff, DiffHash, Digest, Preview, hash};
use crate::core::failure::{Cure, Failure, Location, Notice, Reason};
use crate::core::ids::{CommitId, PullNumber, StackId};
use crate::core::ledger::Override;
use crate::core::markup::Markup;
use crate::core::outcome::{Outcome, Outputs};
use crate::core::review::kept::Provenances;
use crate::core::state::State;

pub const VERSION: u32 = 1;
/// A shard's file holds digests for the review record, and those differ between versions of the fingerprint.
pub const SHARD_VERSION: u32 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunKind {
    Preview,
    Deploy,
    Drift,
    Check,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResultFile<'a> {
    pub version: u32,
    pub mode: RunKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<CommitId>,
    #[serde(flatten)]
    pub shard: Option<ShardInfo>,
    /// Faults of the run as a whole. With any, `stacks` may not be all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<String>,
    pub stacks: Vec<StackEntry<'a>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ShardInfo {
    pub shard: String,
    pub head: CommitId,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub scope: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_id: Option<Digest>,
    #[serde(default, skip_serializing_if = "Provenances::is_empty")]
    pub provenances: Provenances,
}

#[serde_with::apply(
    Option => #[serde(skip_serializing_if = "Option::is_none")],
    Cow => #[serde(skip_serializing_if = "<[_]>::is_empty")],
    Vec => #[serde(skip_serializing_if = "Vec::is_empty")],
    bool => #[serde(skip_serializing_if = "std::ops::Not::not")],
)]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StackEntry<'a> {
    stack_id: StackId,
    /// `mode: check` previews nothing, so it gives no state.
    state: Option<State>,
    tool: Option<String>,
    reason: Option<Reason>,
    detail: Option<String>,
    file: Option<String>,
    line: Option<u64>,
    hash: Option<Digest>,
    fingerprint: Option<Digest>,
    counts: Option<Counts>,
    changes: Option<Cow<'a, [Change]>>,
    drift: Cow<'a, [Change]>,
    outputs_changed: bool,
    changed_outputs: Cow<'a, [ChangedOutput]>,
    assumes: Cow<'a, [Assumption]>,
    warnings: Cow<'a, [Notice]>,
    #[serde(skip_serializing_if = "Outputs::is_empty")]
    outputs: Outputs,
    /// The addresses that a deploy changed before it failed.
    applied: Vec<String>,
    carried: bool,
    pull_requests: Vec<PullNumber>,
    #[serde(rename = "override")]
    overridden: Option<Override>,
    tool_version: Option<String>,
    kept_from: Option<CommitId>,
    /// Only a shard has this, so that the joining job can tell whether the stack waits.
    cure: Option<Cure>,
    /// Only a shard has these seven, for the review record.
    lacks_state: bool,
    sum: Option<Digest>,
    unread_outputs: Option<Digest>,
    without_origins: Option<WithoutOrigins>,
    #[serde(rename = "firstCode")]
    older_hash: Option<DiffHash>,
    with_file_locations: Option<WithFileLocations>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    objects: BTreeMap<String, String>,
    seconds: Option<f64>,
}

impl<'a> StackEntry<'a> {
    pub fn listed(stack_id: &StackId, tool: &str) -> Self {
        Self { stack_id: stack_id.to_owned(), tool: Some(tool.to_owned()), ..Self::default() }
    }

    /// A shard also passes on the digests that the review record needs.
    pub fn for_shard(outcome: &'a Outcome) -> Self {
        let Some(preview) = outcome.preview() else {
            let cure = outcome.result.failure().map(|failure| failure.cure).filter(|cure| *cure != Cure::default());
            return Self { cure, ..Self::new(outcome) };
        };
        Self {
            lacks_state: preview.lacks_state,
            sum: preview.sum,
            unread_outputs: preview.unread_outputs,
            without_origins: preview.without_origins.clone(),
            older_hash: Some(preview.older_hash),
            with_file_locations: preview.with_file_locations,
            objects: preview.objects.clone(),
            ..Self::new(outcome)
        }
    }

    pub fn new(outcome: &'a Outcome) -> Self {
        let (preview, failure) = (outcome.preview(), outcome.standing().failure());
        let location = failure.and_then(|failure| failure.location.as_ref());
        Self {
            stack_id: outcome.id.clone(),
            state: Some(outcome.state()),
            tool: None,
            reason: failure.map(|failure| failure.reason),
            detail: failure.map_or_else(|| Markup::Plain.why(outcome), |failure| failure.detail.clone()),
            file: location.map(|location| location.file.clone()),
            line: location.map(|location| location.line),
            hash: preview.map(|preview| preview.hash.changes),
            fingerprint: preview.and_then(|preview| preview.hash.fingerprint),
            counts: preview.map(|preview| preview.diff.counts()),
            changes: preview.map(|preview| preview.diff.changes().into()),
            drift: preview.map(|preview| preview.diff.drift().into()).unwrap_or_default(),
            outputs_changed: outcome.changes_outputs(),
            changed_outputs: preview.map(|preview| preview.changed_outputs.as_slice().into()).unwrap_or_default(),
            assumes: preview.map(|preview| preview.assumes.as_slice().into()).unwrap_or_default(),
            warnings: outcome.notices().into_iter().cloned().collect(),
            applied: outcome.applied().iter().map(|change| change.address.clone()).collect(),
            outputs: outcome.outputs.clone(),
            carried: outcome.carried,
            pull_requests: outcome.pulls.clone(),
            overridden: outcome.overridden.clone(),
            tool_version: preview.and_then(|preview| preview.tool_version.clone()),
            kept_from: outcome.kept_from.clone(),
            cure: None,
            lacks_state: false,
            sum: None,
            unread_outputs: None,
            without_origins: None,
            older_hash: None,
            with_file_locations: None,
            objects: BTreeMap::new(),
            seconds: (!outcome.took.is_zero()).then(|| (outcome.took.as_secs_f64() * 10.0).round() / 10.0),
        }
    }

    /// Reads a shard's entry back. Gives `None` if the entry's hash does not match its changes.
    pub fn into_preview(self) -> Option<Outcome> {
        let location = self.file.zip(self.line).map(|(file, line)| Location { file, line });
        let cure = self.cure.unwrap_or_default();
        let result = match self.reason.map(|reason| Failure { reason, detail: self.detail, location, cure }) {
            Some(failure) if failure.reason != Reason::Policy || self.hash.is_none() => Err(failure),
            denial => {
                let diff = Diff::new(&self.stack_id, self.changes?.into_owned(), self.drift.into_owned()).ok()?;
                let hash = DiffHash {
                    changes: self.hash.filter(|hash| *hash == hash::of_diff(&diff))?,
                    fingerprint: self.fingerprint,
                };
                Ok(Preview {
                    sum: self.sum,
                    unread_outputs: self.unread_outputs,
                    without_origins: self.without_origins,
                    older_hash: self.older_hash.unwrap_or(hash),
                    with_file_locations: self.with_file_locations,
                    objects: self.objects,
                    lacks_state: self.lacks_state,
                    assumes: self.assumes.into_owned(),
                    changed_outputs: self.changed_outputs.into_owned(),
                    notices: self.warnings.into_owned(),
                    tool_version: self.tool_version,
                    denial,
                    ..Preview::with_hash(diff, hash)
                })
            }
        };
        let took = self.seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or_default();
        Some(Outcome { took, kept_from: self.kept_from, ..Outcome::previewed(&self.stack_id, result) })
    }
}
