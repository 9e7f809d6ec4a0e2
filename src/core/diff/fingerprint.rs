//! The value fingerprint. Its encodings are stored data: `docs/formats.md` describes them.
//!
//! Version 2 is a sum with one term for each change, so that the fingerprints of several diffs add up.
//! Version 1 is computed beside it, to be compared with what the first release stored.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest as _, Sha256};

use super::{
    Change, Diff,
    code::{self, Digest},
};

/// How much of the values a fingerprint covers.
#[derive(Debug, Clone)]
pub enum FingerprintMode {
    /// No fingerprint: the stack says so, or anyone could guess values from it.
    Off,
    /// All but sensitive values.
    Unkeyed,
    /// Everything that the tool prints.
    Keyed(SecretString),
}

/// The part that a value plays in a change.
#[derive(Debug, Clone, Copy)]
pub enum Side {
    Old,
    New,
    Imported,
    /// The old value of an attribute that the provider only computes anew. Version 2 leaves it out.
    Recomputed,
    /// What tells a destroyed object from any other. Version 1 lacks it.
    Destroyed,
    /// A value that is known only after the deploy, with a digest of the code behind it. Version 1 lacks it.
    Unknown,
}

/// The end of a path into a value.
#[derive(Debug, Clone, Copy, Hash)]
pub enum Leaf<'a> {
    Text(&'a str),
    /// A number in its canonical form, `true`, `false`, `null`, `[]` or `{}`.
    Literal(&'a str),
}

/// The values of one object or output. The adapter adds them in a fixed order.
#[derive(Default)]
pub struct ObjectValues {
    version_1: Option<Sha256>,
    version_2: Sha256,
    by_path: Vec<(String, u64)>,
}

/// The values of a whole diff.
#[derive(Debug, Clone, Default)]
pub struct Values {
    /// By address.
    objects: BTreeMap<String, ObjectDigests>,
    /// By name. Only the changed outputs that the fingerprint covers are here.
    outputs: BTreeMap<String, [u8; 32]>,
    pub by_path: PathDigests,
}

/// For each path, a weak digest of the new values there, over all objects. It never leaves memory.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PathDigests(BTreeMap<String, u64>);

impl PathDigests {
    /// The paths at which another preview of the same code has other values.
    pub fn differing(&self, other: &Self) -> Vec<String> {
        let differs = |(path, digest): &(&String, &u64)| other.0.get(*path) != Some(digest);
        self.0.iter().filter(differs).map(|(path, _)| path.clone()).collect()
    }

    fn add(&mut self, object: &mut ObjectValues) {
        for (path, digest) in object.by_path.drain(..) {
            let sum = self.0.entry(path).or_default();
            *sum = sum.wrapping_add(digest);
        }
    }
}

#[derive(Debug, Clone)]
struct ObjectDigests {
    version_1: Option<[u8; 32]>,
    version_2: [u8; 32],
}

impl FingerprintMode {
    /// Tells keys apart without giving them away.
    pub fn key_id(&self) -> Option<Digest> {
        matches!(self, Self::Keyed(_)).then(|| self.seal(&[b"sluiceway key id 1"]))
    }

    pub fn is_on(&self) -> bool {
        !matches!(self, Self::Off)
    }

    fn seal(&self, parts: &[&[u8]]) -> Digest {
        let message = parts.concat();
        Digest::from_start(match self {
            Self::Keyed(key) => {
                let mac = Hmac::<Sha256>::new_from_slice(key.expose_secret().as_bytes());
                mac.expect("HMAC takes a key of any length").chain_update(message).finalize().into_bytes().into()
            }
            _ => Sha256::digest(message).into(),
        })
    }
}

impl Side {
    /// The bytes that stand for it in version 1 and in version 2, where the version covers it.
    fn bytes(self) -> (Option<u8>, Option<u8>) {
        match self {
            Self::Old => (Some(b'-'), Some(b'-')),
            Self::New => (Some(b'+'), Some(b'+')),
            Self::Imported => (Some(b'i'), Some(b'i')),
            Self::Recomputed => (Some(b'-'), None),
            Self::Destroyed => (None, Some(b'd')),
            Self::Unknown => (None, Some(b'?')),
        }
    }
}

impl ObjectValues {
    pub fn add(&mut self, side: Side, path: &str, leaf: Leaf<'_>) {
        let (in_version_1, in_version_2) = side.bytes();
        if let Some(side) = in_version_1 {
            add_leaf(self.version_1.get_or_insert_default(), side, path, leaf);
        }
        if let Some(side) = in_version_2 {
            add_leaf(&mut self.version_2, side, path, leaf);
        }
    }

    /// Notes a new value under a path that people may see.
    pub fn note_path(&mut self, path: &str, leaf: Leaf<'_>) {
        let mut hasher = DefaultHasher::new();
        leaf.hash(&mut hasher);
        self.by_path.push((path.to_owned(), hasher.finish()));
    }

    fn finish(self) -> ObjectDigests {
        ObjectDigests {
            version_1: self.version_1.map(|hasher| hasher.finalize().into()),
            version_2: self.version_2.finalize().into(),
        }
    }
}

impl Values {
    pub fn insert(&mut self, address: &str, mut object: ObjectValues) {
        self.by_path.add(&mut object);
        self.objects.insert(address.to_owned(), object.finish());
    }

    pub fn insert_output(&mut self, name: &str, mut output: ObjectValues) {
        self.by_path.add(&mut output);
        self.outputs.insert(name.to_owned(), output.finish().version_2);
    }

    /// Adds up the changes, the drift and the outputs. There is no sum where a deploy would change nothing.
    pub fn sum(&self, diff: &Diff, mode: &FingerprintMode) -> Option<Digest> {
        if diff.is_empty() && self.outputs.is_empty() {
            return None;
        }
        let changes = diff.changes().iter().map(|change| self.term(change, mode));
        let drift =
            diff.drift().iter().map(|drift| mode.seal(&[b"sluiceway drift 2", code::hash_change(drift).bytes()]));
        let outputs =
            self.outputs.iter().map(|(name, values)| mode.seal(&[b"sluiceway output 2", values, name.as_bytes()]));
        Some(changes.chain(drift).chain(outputs).sum())
    }

    fn term(&self, change: &Change, mode: &FingerprintMode) -> Digest {
        let values = match self.objects.get(&change.address) {
            Some(object) => object.version_2,
            None => ObjectValues::default().finish().version_2,
        };
        mode.seal(&[b"sluiceway change 2", code::hash_change(change).bytes(), &values])
    }

    /// A short digest for each object, but only under a key: one object's values are too easy to guess.
    pub fn by_object(&self, diff: &Diff, mode: &FingerprintMode) -> BTreeMap<String, String> {
        let keyed = diff.changes().iter().filter(|_| matches!(mode, FingerprintMode::Keyed(_)));
        keyed.map(|change| (change.address.clone(), self.term(change, mode).brief())).collect()
    }

    pub fn version_1(&self, diff: &Diff, mode: &FingerprintMode) -> Option<Digest> {
        if !mode.is_on() || diff.is_empty() {
            return None;
        }
        let mut hasher = Sha256::new();
        for (address, object) in &self.objects {
            if let Some(digest) = object.version_1 {
                add_text(&mut hasher, address);
                hasher.update(digest);
            }
        }
        Some(mode.seal(&[b"sluiceway values 1", &hasher.finalize()]))
    }
}

fn add_leaf(hasher: &mut Sha256, side: u8, path: &str, leaf: Leaf<'_>) {
    let (kind, text) = match leaf {
        Leaf::Text(text) => (b's', text),
        Leaf::Literal(text) => (b'l', text),
    };
    hasher.update([side, kind]);
    add_text(hasher, path);
    add_text(hasher, text);
}

fn add_text(hasher: &mut Sha256, text: &str) {
    hasher.update((text.len() as u64).to_be_bytes());
    hasher.update(text);
}
