//! The log from which the ledger is replayed. Each record holds the events that one run stored at one time.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Ledger, event::Event, position::Position};
use crate::core::compat::log::OlderRecord;
use crate::core::ids::{CommitId, LogRecordId};
use crate::core::later_fields::LaterFields;
use crate::core::limits;
use crate::core::packed;

const VERSION: u64 = 2;
/// We pack a record that is longer than this, so that few are too long for one deployment.
const PLAIN_BYTES: usize = 4 * 1024;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogRecord {
    pub id: LogRecordId,
    pub commit: CommitId,
    pub created_at: Timestamp,
    pub body: RecordBody,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RecordBody {
    Events(Box<EventBatch>),
    Older(OlderRecord),
    /// A later release wrote it, and we do not understand it. No run may go on with a log that has such a record.
    Newer,
    Damaged,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EventBatch {
    #[serde(rename = "mark")]
    pub phase: RunPhase,
    pub position: Position,
    /// The globs of the run's scope. Other scopes find the ledger of a dependency by them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub covers: Vec<String>,
    pub snapshot: Option<Snapshot>,
    pub events: Vec<Event>,
}

/// When in its run a record was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RunPhase {
    Started,
    Deploying,
    Finished,
}

/// The ledger after the records up to one id, so that nobody needs to read those records again.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub through: LogRecordId,
    pub ledger: Ledger,
    #[serde(flatten)]
    pub later: LaterFields,
}

impl EventBatch {
    /// Gives `None` if the record is too large to be read back.
    pub fn to_payload(&self, branch: &str) -> Option<Value> {
        let mut payload = match serde_json::to_vec(self).ok()?.len() {
            ..=PLAIN_BYTES => json!(self),
            length if length <= limits::LOG_RECORD_BYTES => json!({"mark": self.phase, "packed": packed::pack(self)}),
            _ => return None,
        };
        payload["version"] = json!(VERSION);
        payload["branch"] = json!(branch);
        Some(payload)
    }
}

impl RecordBody {
    /// Gives `None` for the record of another deploy branch.
    pub fn from_payload(payload: &Value, branch: &str) -> Option<Self> {
        if payload["branch"].as_str().is_some_and(|other| other != branch) {
            return None;
        }
        let body = match payload["version"].as_u64().unwrap_or_default() {
            OlderRecord::VERSION => read(payload).map(Self::Older),
            VERSION => read(payload).map(Self::Events),
            other => return Some(if other > VERSION { Self::Newer } else { Self::Damaged }),
        };
        // A later release can add an event or a state without raising the version. Only serde's words tell us so.
        let is_newer = |error: serde_json::Error| error.to_string().starts_with("unknown variant");
        Some(body.unwrap_or_else(|error| if is_newer(error) { Self::Newer } else { Self::Damaged }))
    }
}

fn read<T: serde::de::DeserializeOwned>(payload: &Value) -> serde_json::Result<T> {
    match payload["packed"].as_str() {
        Some(text) => serde_json::from_slice(&packed::inflate(text, limits::LOG_RECORD_BYTES).unwrap_or_default()),
        None => T::deserialize(payload),
    }
}

impl LogRecord {
    pub fn batch(&self) -> Option<&EventBatch> {
        if let RecordBody::Events(batch) = &self.body { Some(batch) } else { None }
    }

    pub fn older(&self) -> Option<&OlderRecord> {
        if let RecordBody::Older(older) = &self.body { Some(older) } else { None }
    }

    /// The globs of the run's scope, if this is the last record of a run.
    pub fn finished_scope_globs(&self) -> Option<&[String]> {
        let batch = self.batch().filter(|batch| batch.phase == RunPhase::Finished);
        batch.map(|batch| batch.covers.as_slice()).or_else(|| Some(&self.older()?.finished()?.covers))
    }

    fn apply_to(&self, ledger: &mut Ledger) {
        let mut apply = |event: &Event| ledger.apply(event, self.created_at);
        match &self.body {
            RecordBody::Events(batch) => batch.events.iter().for_each(apply),
            RecordBody::Older(older) => older.events().iter().for_each(apply),
            RecordBody::Newer | RecordBody::Damaged => apply(&Event::Unreadable),
        }
    }
}

/// The snapshot that covers the most records.
pub fn best_snapshot(records: &[LogRecord]) -> Option<&Snapshot> {
    records.iter().filter_map(|record| record.batch()?.snapshot.as_ref()).max_by_key(|snapshot| snapshot.through)
}

/// The ledger after the records up to this id. They must be sorted by id, and reach back to the best snapshot.
/// The first record of a log always has a snapshot, so without one the ledger is empty.
pub fn replay(records: &[LogRecord], through: LogRecordId) -> Ledger {
    let Some(snapshot) = best_snapshot(records) else { return Ledger::default() };
    let mut ledger = snapshot.ledger.clone();
    for record in records.iter().filter(|record| record.id > snapshot.through && record.id <= through) {
        record.apply_to(&mut ledger);
    }
    ledger
}
