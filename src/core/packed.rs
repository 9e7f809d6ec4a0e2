//! Packs JSON for a hidden marker. Deflating keeps it small, and base64 keeps it from ending the marker early.

use std::io::{Read, Write};

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};
use serde::{Serialize, de::DeserializeOwned};

use super::limits;

pub fn pack(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("our own types always serialise");
    let mut packer = DeflateEncoder::new(Vec::new(), Compression::default());
    STANDARD.encode(packer.write_all(&json).and_then(|()| packer.finish()).expect("writing into memory cannot fail"))
}

pub fn unpack<T: DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_slice(&inflate(text, limits::RECORD_BYTES)?).ok()
}

/// Gives the JSON as text, cut off after `most_bytes`.
pub fn inflate(text: &str, most_bytes: usize) -> Option<Vec<u8>> {
    let packed = STANDARD.decode(text).ok()?;
    let mut json = Vec::new();
    DeflateDecoder::new(packed.as_slice()).take(most_bytes as u64).read_to_end(&mut json).ok()?;
    Some(json)
}
