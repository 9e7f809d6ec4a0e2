//! The marks that a deploy run leaves on its commit. Stored data: see `docs/formats.md`.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::core::{
    ids::{CommitId, MarkId, PullNumber, StackId},
    packed,
    state::State,
};

const VERSION: u32 = 1;
/// GitHub states no limit for a payload, so a long one is packed.
const PLAIN_BYTES: usize = 16 * 1024;
/// A job's token dies after a day, so no run lasts longer.
const LONGEST_RUN: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mark {
    pub id: MarkId,
    pub commit: CommitId,
    pub created_at: Timestamp,
    pub body: Body,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "mark", rename_all = "camelCase")]
pub enum Body {
    Started(Started),
    Finished(Finished),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Started {
    /// The commit after which the run's range begins. A confirmed deploy has no range.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<CommitId>,
    /// The stacks that the run may deploy. `None`, in a mark that cannot be read, is any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stacks: Option<Vec<StackId>>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Finished {
    /// The id of the run's started mark.
    pub started: MarkId,
    /// Stacks that failed, or have changes that did not deploy.
    pub open: Vec<Open>,
    /// Stacks that this run cannot vouch for, since another run has a hand in them. The next run previews them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recheck: Vec<Open>,
    /// For other scopes: the globs of this one, and what it deployed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub covers: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deployed: Vec<StackId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Open {
    pub id: StackId,
    pub state: State,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pulls: Vec<PullNumber>,
}

#[derive(Serialize, Deserialize)]
struct Payload {
    version: u32,
    branch: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    packed: Option<String>,
    #[serde(flatten)]
    body: Body,
}

impl Body {
    pub fn to_payload(&self, branch: &str) -> serde_json::Value {
        let payload =
            |packed, body| serde_json::json!(Payload { version: VERSION, branch: branch.to_owned(), packed, body });
        let plain = payload(None, self.clone());
        if plain.to_string().len() <= PLAIN_BYTES {
            return plain;
        }
        let kind = match self {
            Self::Started(_) => Self::Started(Started::default()),
            Self::Finished(_) => Self::Finished(Finished::default()),
        };
        payload(Some(packed::pack(self)), kind)
    }

    /// `None` for the mark of another deploy branch. One that cannot be read still says that a run
    /// began, which is the safe reading: it supersedes earlier runs and ends no range.
    pub fn from_payload(payload: &serde_json::Value, branch: &str) -> Option<Self> {
        let body = match Payload::deserialize(payload) {
            Ok(payload) if payload.branch != branch => return None,
            Ok(Payload { version: VERSION, packed: Some(text), .. }) => packed::unpack(&text),
            Ok(Payload { version: VERSION, body, .. }) => Some(body),
            _ => None,
        };
        Some(body.unwrap_or_else(|| Self::Started(Started::default())))
    }
}

impl Open {
    /// Whether a stack behind this one is blocked through nobody's fault.
    /// One that is blocked itself passes the question on to what blocks it.
    pub fn is_excused(&self) -> bool {
        matches!(self.state, State::Held | State::Blocked)
    }
}

impl Started {
    pub fn may_deploy(&self, stack_id: &StackId) -> bool {
        self.stacks.as_ref().is_none_or(|ids| ids.contains(stack_id))
    }
}

impl Mark {
    pub fn started(&self) -> Option<&Started> {
        match &self.body {
            Body::Started(started) => Some(started),
            Body::Finished(_) => None,
        }
    }

    pub fn finished(&self) -> Option<&Finished> {
        match &self.body {
            Body::Finished(finished) => Some(finished),
            Body::Started(_) => None,
        }
    }

    /// The runs on other commits that began before this mark's, and have left no finished mark since.
    pub fn unfinished_before<'a>(&self, marks: &'a [Mark]) -> Vec<&'a Mark> {
        let has_finished =
            |run: &Mark| marks.iter().filter_map(Mark::finished).any(|finished| finished.started == run.id);
        let earlier =
            marks.iter().filter(|run| run.id < self.id && run.commit != self.commit && run.started().is_some());
        earlier
            .filter(|run| self.created_at.duration_since(run.created_at) < LONGEST_RUN && !has_finished(run))
            .collect()
    }
}
