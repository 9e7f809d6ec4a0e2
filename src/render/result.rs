//! The result file. Users' scripts read it, and `mode: report` reads it back.

use std::{borrow::Cow, collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use super::words::Markup;
use crate::core::{
    diff::{
        Change, Counts, Diff,
        code::{self, Code, Digest},
        details::ChangedOutput,
        preview::Preview,
    },
    failure::{Failure, Location, Notice, Reason},
    gate::outcome::{Outcome, Outputs},
    ids::{CommitId, PullNumber, StackId},
    state::State,
};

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
    pub stacks: Vec<StackResult<'a>>,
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
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StackResult<'a> {
    stack_id: StackId,
    /// A check has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<State>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hash: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fingerprint: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    counts: Option<Counts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<Cow<'a, [Change]>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    drift: Cow<'a, [Change]>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    outputs_changed: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    changed_outputs: Cow<'a, [ChangedOutput]>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warnings: Cow<'a, [Notice]>,
    #[serde(skip_serializing_if = "Outputs::is_empty")]
    outputs: Outputs,
    /// The addresses that a deploy changed before it failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    applied: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    carried: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pull_requests: Vec<PullNumber>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_version: Option<String>,
    /// Only a shard has these three, for the review record.
    #[serde(skip_serializing_if = "Option::is_none")]
    sum: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_code: Option<Code>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    objects: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds: Option<f64>,
}

impl<'a> StackResult<'a> {
    pub fn listed(stack_id: &StackId, tool: &str) -> Self {
        Self { stack_id: stack_id.to_owned(), tool: Some(tool.to_owned()), ..Self::default() }
    }

    /// A shard also passes on the digests that the review record needs.
    pub fn for_shard(outcome: &'a Outcome) -> Self {
        let Some(Preview { sum, first_code, objects, .. }) = &outcome.preview else { return Self::new(outcome) };
        Self { sum: *sum, first_code: Some(*first_code), objects: objects.clone(), ..Self::new(outcome) }
    }

    pub fn new(outcome: &'a Outcome) -> Self {
        let (preview, failure) = (outcome.preview.as_ref(), outcome.failure.as_ref());
        let location = failure.and_then(|failure| failure.location.as_ref());
        Self {
            stack_id: outcome.id.clone(),
            state: Some(outcome.state),
            tool: None,
            reason: failure.map(|failure| failure.reason),
            detail: failure.map_or_else(|| Markup::Plain.why(outcome), |failure| failure.detail.clone()),
            file: location.map(|location| location.file.clone()),
            line: location.map(|location| location.line),
            hash: preview.map(|preview| preview.code.hash),
            fingerprint: preview.and_then(|preview| preview.code.fingerprint),
            counts: preview.map(|preview| preview.diff.counts()),
            changes: preview.map(|preview| preview.diff.changes().into()),
            drift: preview.map(|preview| preview.diff.drift().into()).unwrap_or_default(),
            outputs_changed: outcome.changes_outputs(),
            changed_outputs: preview.map(|preview| preview.changed_outputs.as_slice().into()).unwrap_or_default(),
            warnings: preview.map(|preview| preview.notices.as_slice().into()).unwrap_or_default(),
            applied: outcome.applied.iter().map(|change| change.address.clone()).collect(),
            outputs: outcome.outputs.clone(),
            carried: outcome.carried,
            pull_requests: outcome.pulls.clone(),
            tool_version: preview.and_then(|preview| preview.tool_version.clone()),
            sum: None,
            first_code: None,
            objects: BTreeMap::new(),
            seconds: (!outcome.took.is_zero()).then(|| (outcome.took.as_secs_f64() * 10.0).round() / 10.0),
        }
    }

    /// The preview that this was written from. `None` if its hash is not that of its changes.
    pub fn into_preview(self) -> Option<Outcome> {
        let location = self.file.zip(self.line).map(|(file, line)| Location { file, line });
        let result = match self.reason.map(|reason| Failure { reason, detail: self.detail, location }) {
            Some(failure) if failure.reason != Reason::Policy || self.hash.is_none() => Err(failure),
            denial => {
                let diff = Diff::new(&self.stack_id, self.changes?.into_owned(), self.drift.into_owned()).ok()?;
                let code =
                    Code { hash: self.hash.filter(|hash| *hash == code::hash(&diff))?, fingerprint: self.fingerprint };
                Ok(Preview {
                    diff,
                    code,
                    sum: self.sum,
                    first_code: self.first_code.unwrap_or(code),
                    objects: self.objects,
                    by_path: Default::default(),
                    changed_outputs: self.changed_outputs.into_owned(),
                    notices: self.warnings.into_owned(),
                    tool_version: self.tool_version,
                    denial,
                })
            }
        };
        let took = self.seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or_default();
        Some(Outcome { took, ..Outcome::previewed(&self.stack_id, result) })
    }
}
