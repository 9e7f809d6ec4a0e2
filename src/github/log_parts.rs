//! Splits a log record that is too long for one deployment, and joins it again. See `docs/formats.md`.
//!
//! We write the parts first, and last a short header that names them. Only the header is in the log, so a run that crashes
//! between the parts has stored nothing, and a reader never sees half a record.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// GitHub takes 16,383 characters. We stay under 16,000, and leave room for the fields around a part's data.
const MOST_CHARACTERS: usize = 15_800;
/// A release that cannot join parts must not take the header for an empty record, so the header has a version of its own.
const HEADER_VERSION: u64 = 3;

#[derive(Serialize, Deserialize)]
pub struct Header {
    version: u64,
    /// The record's own fields, all but `packed`.
    record: Value,
    /// Each part has this random key, because a commit can have several split records.
    pub key: String,
    parts: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Part {
    key: String,
    index: usize,
    data: String,
}

/// Gives the payloads of the parts, and the payload that goes into the log. A record that fits has no parts.
pub fn split(mut record: Value, key: &str) -> (Vec<Value>, Value) {
    if record.to_string().len() <= MOST_CHARACTERS {
        return (Vec::new(), record);
    }
    let packed = record["packed"].take();
    // The data is base64, so we can cut it at any byte.
    let pieces = packed.as_str().unwrap_or_default().as_bytes().chunks(MOST_CHARACTERS).map(String::from_utf8_lossy);
    let part = |(data, index)| json!(Part { key: key.to_owned(), index, data: String::from(data) });
    let parts: Vec<Value> = pieces.zip(0..).map(part).collect();
    let (branch, phase) = (record["branch"].clone(), record["mark"].clone());
    let mut header = json!(Header { version: HEADER_VERSION, record, key: key.to_owned(), parts: parts.len() });
    (header["branch"], header["mark"]) = (branch, phase);
    (parts, header)
}

impl Header {
    /// Gives `None` for a record that is not split.
    pub fn of(payload: &Value) -> Option<Self> {
        Self::deserialize(payload).ok().filter(|header| header.version == HEADER_VERSION)
    }

    /// The record's whole payload, or `None` while one of its parts is not among these.
    pub fn join(&self, parts: &[Part]) -> Option<Value> {
        let data = |index| parts.iter().find(|part| part.key == self.key && part.index == index).map(|it| &*it.data);
        let packed: String = (0..self.parts).map(data).collect::<Option<_>>()?;
        let mut record = self.record.as_object()?.clone();
        record.insert("packed".to_owned(), packed.into());
        Some(record.into())
    }
}
