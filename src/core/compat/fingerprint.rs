//! Version 1 of the fingerprint. We compute it beside today's, to compare it with older reviews and commands.

use sha2::{Digest as _, Sha256};

use crate::core::diff::{
    Leaf, Side,
    leaves::{add_leaf, add_text},
};

/// The values of one object, as far as version 1 covers them. An object without any is left out of the fingerprint.
#[derive(Debug, Clone, Default)]
pub struct OlderValues(Option<Sha256>);

impl OlderValues {
    pub fn add(&mut self, side: Side, path: &str, leaf: Leaf<'_>) {
        let side = match side {
            Side::Old | Side::Recomputed => b'-',
            Side::New => b'+',
            Side::Imported => b'i',
            Side::Destroyed | Side::Unknown => return,
        };
        add_leaf(self.0.get_or_insert_default(), side, path, leaf);
    }

    pub fn finish(self) -> Option<[u8; 32]> {
        self.0.map(|hasher| hasher.finalize().into())
    }
}

/// The message that is sealed to give the fingerprint. The objects come in the order of their addresses.
pub fn message<'a>(objects: impl Iterator<Item = (&'a str, [u8; 32])>) -> Vec<u8> {
    let mut hasher = Sha256::new();
    for (address, digest) in objects {
        add_text(&mut hasher, address);
        hasher.update(digest);
    }
    [b"sluiceway values 1".as_slice(), &hasher.finalize()].concat()
}
