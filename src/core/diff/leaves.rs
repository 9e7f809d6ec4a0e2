//! How a single value goes into a fingerprint. The encoding is stored data: `docs/formats.md` describes it.

use sha2::{Digest, Sha256};

/// The part that a value plays in a change.
#[derive(Debug, Clone, Copy)]
pub enum Side {
    Old,
    New,
    Imported,
    /// The old value of an attribute that the provider only computes anew.
    Recomputed,
    /// A value that tells a destroyed object from any other, such as its id.
    Destroyed,
    /// A value that is known only after the deploy. A digest of the code that computes it stands in its place.
    Unknown,
}

/// A value that holds no further values.
#[derive(Debug, Clone, Copy, Hash)]
pub enum Leaf<'a> {
    Text(&'a str),
    /// A number in its canonical form, `true`, `false`, `null`, `[]` or `{}`.
    Literal(&'a str),
}

pub fn add_leaf(hasher: &mut Sha256, side: u8, path: &str, leaf: Leaf<'_>) {
    let (kind, text) = match leaf {
        Leaf::Text(text) => (b's', text),
        Leaf::Literal(text) => (b'l', text),
    };
    hasher.update([side, kind]);
    add_text(hasher, path);
    add_text(hasher, text);
}

pub fn add_text(hasher: &mut Sha256, text: &str) {
    hasher.update((text.len() as u64).to_be_bytes());
    hasher.update(text);
}
