//! JSON, deflated and in base64: small, and unable to end a hidden marker early.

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
    let packed = STANDARD.decode(text).ok()?;
    let mut json = Vec::new();
    DeflateDecoder::new(packed.as_slice()).take(limits::RECORD_BYTES as u64).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}
