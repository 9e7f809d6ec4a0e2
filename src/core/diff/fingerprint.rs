//! The value fingerprint. Its encoding is stored data: `docs/formats.md` describes it.

use std::collections::BTreeMap;

use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest as _, Sha256};

use super::code::Digest;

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

/// Which side of a change a value is on.
#[derive(Debug, Clone, Copy)]
#[repr(u8)]
pub enum Side {
    Old = b'-',
    New = b'+',
    Imported = b'i',
}

/// The end of a path into a value.
#[derive(Debug, Clone, Copy)]
pub enum Leaf<'a> {
    Text(&'a str),
    /// A number in its canonical form, `true`, `false`, `null`, `[]` or `{}`.
    Literal(&'a str),
}

/// The values of one object. The adapter adds them in a fixed order.
#[derive(Default)]
pub struct ObjectValues(Option<Sha256>);

/// The values of all objects of a diff, by address.
#[derive(Debug, Default)]
pub struct Values(BTreeMap<String, [u8; 32]>);

impl FingerprintMode {
    /// Tells keys apart without giving them away.
    pub fn key_id(&self) -> Option<Digest> {
        matches!(self, Self::Keyed(_)).then(|| self.seal(b"sluiceway key id 1", &[]))
    }

    fn seal(&self, label: &[u8], digest: &[u8]) -> Digest {
        Digest::from_start(match self {
            Self::Keyed(key) => {
                let mac = Hmac::<Sha256>::new_from_slice(key.expose_secret().as_bytes());
                let mac = mac.expect("HMAC takes a key of any length");
                mac.chain_update(label).chain_update(digest).finalize().into_bytes().into()
            }
            _ => Sha256::new().chain_update(label).chain_update(digest).finalize().into(),
        })
    }
}

impl ObjectValues {
    pub fn add(&mut self, side: Side, path: &str, leaf: Leaf<'_>) {
        let (kind, text) = match leaf {
            Leaf::Text(text) => (b's', text),
            Leaf::Literal(text) => (b'l', text),
        };
        let hasher = self.0.get_or_insert_default();
        hasher.update([side as u8, kind]);
        add_text(hasher, path);
        add_text(hasher, text);
    }
}

impl Values {
    pub fn insert(&mut self, address: &str, object: ObjectValues) {
        if let Some(hasher) = object.0 {
            self.0.insert(address.to_owned(), hasher.finalize().into());
        }
    }

    pub fn fingerprint(&self, fingerprint_mode: &FingerprintMode) -> Option<Digest> {
        if matches!(fingerprint_mode, FingerprintMode::Off) {
            return None;
        }
        let mut hasher = Sha256::new();
        for (address, digest) in &self.0 {
            add_text(&mut hasher, address);
            hasher.update(digest);
        }
        Some(fingerprint_mode.seal(b"sluiceway values 1", &hasher.finalize()))
    }

    /// A digest for each object, but only under a key: one object's values are too easy to guess.
    pub fn by_object(self, fingerprint_mode: &FingerprintMode) -> BTreeMap<String, String> {
        let keyed = self.0.into_iter().filter(|_| matches!(fingerprint_mode, FingerprintMode::Keyed(_)));
        let sealed = keyed.map(|(address, digest)| {
            let label = format!("sluiceway object 1 {address}");
            (address, fingerprint_mode.seal(label.as_bytes(), &digest).brief())
        });
        sealed.collect()
    }
}

fn add_text(hasher: &mut Sha256, text: &str) {
    hasher.update((text.len() as u64).to_be_bytes());
    hasher.update(text);
}
