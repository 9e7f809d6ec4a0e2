//! The value fingerprint. Its encodings are stored data: `docs/formats.md` describes them.
//!
//! It is a sum with one term for each change, so that the fingerprints of several diffs add up.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    ops::Add,
};

use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest as _, Sha256};

use super::{
    Change, Diff,
    hash::{self, Digest},
    leaves::{Leaf, Side, add_leaf},
};
use crate::core::compat::{self, fingerprint::OlderValues};

/// How much of the values a fingerprint covers.
#[derive(Debug, Clone)]
pub enum FingerprintMode {
    /// There is no fingerprint, because the config turns it off or because anyone could guess values from it.
    Off,
    /// All but sensitive values.
    Unkeyed,
    /// Everything that the tool prints.
    Keyed(SecretString),
}

/// The values of one object or output. The adapter adds them in a fixed order.
#[derive(Default)]
pub struct ObjectValues {
    older: OlderValues,
    current: Sha256,
    origins: Option<Sha256>,
    by_path: Vec<(String, u64)>,
}

/// The values of a whole diff.
#[derive(Debug, Clone, Default)]
pub struct Values {
    /// By address.
    objects: BTreeMap<String, ObjectDigests>,
    /// By name. Only the changed outputs that the fingerprint covers are here.
    outputs: BTreeMap<String, ObjectDigests>,
    /// The changed outputs of a stack that no other stack reads. They count if one does by the time of the deploy.
    unread_outputs: BTreeMap<String, ObjectDigests>,
    pub by_path: PathDigests,
    /// Older releases did not see the changed outputs of this stack's tool.
    pub older_releases_lack_outputs: bool,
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
    older: Option<[u8; 32]>,
    leaves: [u8; 32],
    /// A digest of what is known behind the object's unknown values, if code sets any of them.
    origins: Option<[u8; 32]>,
}

impl ObjectDigests {
    fn whole(&self) -> [u8; 32] {
        self.origins.map_or(self.leaves, |origins| Sha256::digest([self.leaves, origins].concat()).into())
    }
}

impl FingerprintMode {
    /// A digest that tells one key from another without giving either away.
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

impl ObjectValues {
    pub fn add(&mut self, side: Side, path: &str, leaf: Leaf<'_>) {
        self.older.add(side, path, leaf);
        let side = match side {
            Side::Old => b'-',
            Side::New => b'+',
            Side::Imported => b'i',
            Side::Destroyed => b'd',
            Side::Unknown => b'?',
            Side::Recomputed => return,
        };
        add_leaf(&mut self.current, side, path, leaf);
    }

    /// Adds the origin of an unknown value: a digest of all that is known and feeds the value.
    pub fn add_origin(&mut self, path: &str, origin: &[u8; 32]) {
        let origin = hex::encode(origin);
        add_leaf(self.origins.get_or_insert_default(), b'o', path, Leaf::Text(&origin));
        self.note_path(path, Leaf::Text(&origin));
    }

    /// Notes a new value, so that two previews can be compared path by path. People may be shown the path.
    pub fn note_path(&mut self, path: &str, leaf: Leaf<'_>) {
        let mut hasher = DefaultHasher::new();
        leaf.hash(&mut hasher);
        self.by_path.push((path.to_owned(), hasher.finish()));
    }

    fn finish(self) -> ObjectDigests {
        ObjectDigests {
            older: self.older.finish(),
            leaves: self.current.finalize().into(),
            origins: self.origins.map(|origins| origins.finalize().into()),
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
        self.outputs.insert(name.to_owned(), output.finish());
    }

    pub fn insert_changed_output(&mut self, name: &str, output: ObjectValues, is_covered: bool) {
        match is_covered {
            true => self.insert_output(name, output),
            false => drop(self.unread_outputs.insert(name.to_owned(), output.finish())),
        }
    }

    /// Adds up the changes, the drift and the outputs. There is no sum where a deploy would change nothing.
    pub fn sum(&self, diff: &Diff, mode: &FingerprintMode) -> Option<Digest> {
        if diff.is_empty() && self.outputs.is_empty() {
            return None;
        }
        let changes = diff.changes().iter().map(|change| self.term(change, mode));
        let drift = diff.drift().iter().map(|drift| mode.seal(&[b"sluiceway drift 2", hash::of_change(drift).bytes()]));
        Some(changes.chain(drift).chain(output_terms(&self.outputs, mode)).sum())
    }

    /// What the unread outputs would add to the sum if another stack read them.
    pub fn sum_of_unread_outputs(&self, mode: &FingerprintMode) -> Option<Digest> {
        output_terms(&self.unread_outputs, mode).reduce(Add::add)
    }

    fn term(&self, change: &Change, mode: &FingerprintMode) -> Digest {
        let values = match self.objects.get(&change.address) {
            Some(object) => object.whole(),
            None => ObjectValues::default().finish().whole(),
        };
        mode.seal(&[b"sluiceway change 2", hash::of_change(change).bytes(), &values])
    }

    /// Removes what older releases did not cover, and gives whether there was any.
    pub fn remove_origins(&mut self) -> bool {
        let had_outputs = self.older_releases_lack_outputs && !std::mem::take(&mut self.outputs).is_empty();
        let all = self.objects.values_mut().chain(self.outputs.values_mut());
        all.filter_map(|object| object.origins.take()).count() > 0 || had_outputs
    }

    /// A short digest for each object, but only under a key: one object's values are too easy to guess.
    pub fn by_object(&self, diff: &Diff, mode: &FingerprintMode) -> BTreeMap<String, String> {
        let keyed = diff.changes().iter().filter(|_| matches!(mode, FingerprintMode::Keyed(_)));
        keyed.map(|change| (change.address.clone(), self.term(change, mode).brief())).collect()
    }

    /// The fingerprint that an older release gives the same values.
    pub fn older_fingerprint(&self, diff: &Diff, mode: &FingerprintMode) -> Option<Digest> {
        let objects = self.objects.iter().filter_map(|(address, object)| Some((address.as_str(), object.older?)));
        (mode.is_on() && !diff.is_empty()).then(|| mode.seal(&[&compat::fingerprint::message(objects)]))
    }
}

fn output_terms(outputs: &BTreeMap<String, ObjectDigests>, mode: &FingerprintMode) -> impl Iterator<Item = Digest> {
    outputs.iter().map(|(name, values)| mode.seal(&[b"sluiceway output 2", &values.whole(), name.as_bytes()]))
}
