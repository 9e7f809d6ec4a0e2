//! A stack's hash, which the gate compares: a digest of its changes, and a fingerprint of their values.

use std::{
    fmt,
    iter::Sum,
    ops::{Add, AddAssign},
    str::FromStr,
};

use derive_more::Display;
use serde_with::{DeserializeFromStr, SerializeDisplay};
use sha2::{Digest as _, Sha256};

use super::{Change, Diff};
use crate::core::ids::StackId;

/// Sixteen lower-case hex digits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Display, SerializeDisplay, DeserializeFromStr)]
#[display("{}", hex::encode(_0))]
pub struct Digest([u8; 8]);

#[derive(Debug, Clone, Copy, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct DiffHash {
    pub changes: Digest,
    pub fingerprint: Option<Digest>,
}

#[derive(Debug, thiserror::Error)]
#[error("a hash is 16 hex digits, or two such groups joined by `-`")]
pub struct BadHash;

impl Digest {
    pub fn from_start(bytes: [u8; 32]) -> Self {
        Self(std::array::from_fn(|index| bytes[index]))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// The first half of the digits. That is enough to tell rows of a report apart, and the gate never relies on it.
    pub fn brief(self) -> String {
        hex::encode(&self.0[..4])
    }
}

/// Digests add up as numbers of 64 bits, and a carry out of those is dropped.
impl Add for Digest {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(u64::from_be_bytes(self.0).wrapping_add(u64::from_be_bytes(other.0)).to_be_bytes())
    }
}

impl AddAssign for Digest {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Digest {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), Add::add)
    }
}

/// SHA-256 over the diff as JSON with sorted keys and no white space.
pub fn of_diff(diff: &Diff) -> Digest {
    of_diff_as(diff, diff.stack_id())
}

/// The digest that the diff would have if its stack had this id.
pub fn of_diff_as(diff: &Diff, stack_id: &StackId) -> Digest {
    let mut hasher = Sha256::new();
    hash_list(&mut hasher, "{\"changes\":[", diff.changes());
    if !diff.drift().is_empty() {
        hash_list(&mut hasher, ",\"drift\":[", diff.drift());
    }
    hasher.update(format!(",\"stackId\":{}}}", serde_json::Value::from(stack_id.as_str())));
    Digest::from_start(hasher.finalize().into())
}

/// A digest of one change without its values.
pub fn of_change(change: &Change) -> Digest {
    let mut hasher = Sha256::new();
    hash_list(&mut hasher, "[", std::slice::from_ref(change));
    Digest::from_start(hasher.finalize().into())
}

pub fn of_text(text: &str) -> Digest {
    Digest::from_start(Sha256::digest(text).into())
}

fn hash_list(hasher: &mut Sha256, opening: &str, changes: &[Change]) {
    hasher.update(opening);
    let mut json = Vec::new();
    for (index, change) in changes.iter().enumerate() {
        json.clear();
        if index > 0 {
            json.push(b',');
        }
        serde_json::to_writer(&mut json, &change.hashed()).expect("strings always serialise into memory");
        hasher.update(&json);
    }
    hasher.update("]");
}

impl DiffHash {
    /// The first half, which accepts any values.
    pub fn without_values(self) -> Self {
        Self { fingerprint: None, ..self }
    }
}

impl fmt::Display for DiffHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.fingerprint {
            Some(fingerprint) => write!(f, "{}-{fingerprint}", self.changes),
            None => write!(f, "{}", self.changes),
        }
    }
}

impl FromStr for Digest {
    type Err = BadHash;

    fn from_str(text: &str) -> Result<Self, BadHash> {
        let mut bytes = [0; 8];
        hex::decode_to_slice(text, &mut bytes).map_err(|_| BadHash)?;
        Ok(Self(bytes))
    }
}

impl FromStr for DiffHash {
    type Err = BadHash;

    fn from_str(text: &str) -> Result<Self, BadHash> {
        let text = text.trim().trim_matches('`');
        Ok(match text.split_once('-') {
            Some((hash, fingerprint)) => Self { changes: hash.parse()?, fingerprint: Some(fingerprint.parse()?) },
            None => Self { changes: text.parse()?, fingerprint: None },
        })
    }
}
