//! A mark: the events that a run has stored on its commit, and now and then the ledger so far.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Ledger,
    event::{Event, Position},
    first_release,
};
use crate::core::{
    ids::{CommitId, MarkId},
    packed,
};

const VERSION: u64 = 2;
/// GitHub states no limit for a payload, so a long one is packed.
const PLAIN_BYTES: usize = 4 * 1024;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mark {
    pub id: MarkId,
    pub commit: CommitId,
    pub created_at: Timestamp,
    pub body: Body,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Body {
    Entry(Box<Entry>),
    FirstRelease(first_release::Body),
    /// It is damaged, or a later release wrote it.
    Unreadable,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    #[serde(rename = "mark")]
    pub stage: Stage,
    pub position: Position,
    /// The globs of the run's scope, by which other scopes find the ledger of a dependency.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub covers: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Snapshot>,
    pub events: Vec<Event>,
}

/// When in its run a mark was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    Started,
    Deploying,
    Finished,
}

/// The ledger after the marks up to one id. With it, nobody needs to read those.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub through: MarkId,
    pub ledger: Ledger,
}

impl Entry {
    pub fn to_payload(&self, branch: &str) -> Value {
        let mut payload = json!(self);
        if payload.to_string().len() > PLAIN_BYTES {
            payload = json!({"mark": self.stage, "packed": packed::pack(self)});
        }
        payload["version"] = json!(VERSION);
        payload["branch"] = json!(branch);
        payload
    }
}

impl Body {
    /// Gives `None` for the mark of another deploy branch.
    pub fn from_payload(payload: &Value, branch: &str) -> Option<Self> {
        if payload["branch"].as_str().is_some_and(|other| other != branch) {
            return None;
        }
        let body = match payload["version"].as_u64() {
            Some(1) => read(payload).map(Self::FirstRelease),
            Some(VERSION) => read(payload).map(Self::Entry),
            _ => None,
        };
        Some(body.unwrap_or(Self::Unreadable))
    }
}

fn read<T: serde::de::DeserializeOwned>(payload: &Value) -> Option<T> {
    match payload["packed"].as_str() {
        Some(text) => packed::unpack(text),
        None => T::deserialize(payload).ok(),
    }
}

impl Mark {
    pub fn entry(&self) -> Option<&Entry> {
        if let Body::Entry(entry) = &self.body { Some(entry) } else { None }
    }

    fn apply_to(&self, ledger: &mut Ledger) {
        let mut apply = |event: &Event| ledger.apply(event, self.created_at);
        match &self.body {
            Body::Entry(entry) => entry.events.iter().for_each(apply),
            Body::FirstRelease(body) => body.events().iter().for_each(apply),
            Body::Unreadable => apply(&Event::Unreadable),
        }
    }
}

/// The snapshot that reaches furthest.
pub fn best_snapshot(marks: &[Mark]) -> Option<&Snapshot> {
    marks.iter().filter_map(|mark| mark.entry()?.snapshot.as_ref()).max_by_key(|snapshot| snapshot.through)
}

/// The ledger after the marks up to this id. They are sorted by id, and reach back to the best snapshot.
/// Without a snapshot the ledger has not been opened yet, and is empty.
pub fn fold(marks: &[Mark], through: MarkId) -> Ledger {
    let Some(snapshot) = best_snapshot(marks) else { return Ledger::default() };
    let mut ledger = snapshot.ledger.clone();
    for mark in marks.iter().filter(|mark| mark.id > snapshot.through && mark.id <= through) {
        mark.apply_to(&mut ledger);
    }
    ledger
}
