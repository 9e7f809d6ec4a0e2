//! Finds secrets in a text, also under several layers of encodings.
//!
//! We decode the text, and never encode the secrets: their spellings would multiply with each layer.
//! The matcher keeps only digests, because an automaton such as Aho-Corasick takes many times the size of its patterns,
//! and a secret can be a file of megabytes.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hasher},
    ops::Range,
};

use super::{
    contents,
    encodings::{Encoding, SEPARATOR},
};

/// We search inside words only for secrets of this length or more. Shorter ones match too often by chance.
const SEARCHED_BYTES: usize = 6;
/// We also search for each line of a secret that is at least this long, because a template may indent the lines.
const SEARCHED_LINE_BYTES: usize = 16;
/// A longer secret is searched for in pieces of this length, which bounds the work at each place in the text.
const PIECE_BYTES: usize = u128::BITS as usize;
const MOST_LAYERS: usize = 6;

/// Where a secret that is shorter than [`SEARCHED_BYTES`] counts as found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ShortSecrets {
    AsWholeText,
    AsWords,
}

/// Whether a part of a secret includes the secret's start and its end.
#[derive(Clone, Copy, Default)]
struct Ends {
    has_start: bool,
    has_end: bool,
}

/// A part of the text that holds secrets, or parts of them.
pub struct Found {
    pub range: Range<usize>,
    ends: Ends,
}

#[derive(Default)]
pub struct Search {
    /// The short secrets, the pieces and the lines, by their digests.
    parts: HashMap<u64, Ends>,
    /// For the first bytes of each piece or line, the lengths of those that start so. Bit 0 stands for the length 1.
    lengths: HashMap<[u8; SEARCHED_BYTES], u128>,
}

impl Found {
    /// If not, the rest of a secret may stand beside it in a form that we do not recognise.
    pub fn is_whole(&self) -> bool {
        self.ends.has_start && self.ends.has_end
    }
}

impl Search {
    pub fn new<'t>(secrets: impl Iterator<Item = &'t str>) -> Self {
        let mut search = Self::default();
        for secret in secrets {
            search.add_secret(secret);
            contents::each_inside(secret, &mut |inside| search.add_secret(inside));
        }
        search
    }

    fn add_secret(&mut self, secret: &str) {
        let (whole, trimmed) = (Ends { has_start: true, has_end: true }, secret.trim());
        self.add(secret.as_bytes(), whole);
        if !trimmed.is_empty() && trimmed != secret {
            self.add(trimmed.as_bytes(), whole);
        }
        if let Some(without_layout) = Encoding::Layout.decode(trimmed.as_bytes()) {
            self.add(&without_layout, whole);
        }
        if secret.contains('\n') {
            let lines = secret.lines().map(str::trim).filter(|line| line.len() >= SEARCHED_LINE_BYTES);
            lines.for_each(|line| self.add(line.as_bytes(), Ends::default()));
        }
    }

    fn add(&mut self, text: &[u8], ends: Ends) {
        // The last piece overlaps the one before it, so that it has the full length too.
        let last = text.len().saturating_sub(PIECE_BYTES);
        for at in (0..last).step_by(PIECE_BYTES).chain([last]) {
            let piece = &text[at..text.len().min(at + PIECE_BYTES)];
            let known = self.parts.entry(digest(piece)).or_default();
            known.has_start |= ends.has_start && at == 0;
            known.has_end |= ends.has_end && at == last;
            if let Some(start) = piece.first_chunk() {
                *self.lengths.entry(*start).or_default() |= 1 << (piece.len() - 1);
            }
        }
    }

    /// Whether the text holds a secret as it is, without any encoding.
    pub fn finds_plainly(&self, text: &str) -> bool {
        !self.find_plain(text.as_bytes(), ShortSecrets::AsWholeText).is_empty()
    }

    /// The parts of the text that hold secrets. They are in order, and do not touch.
    pub fn find(&self, text: &str, short: ShortSecrets) -> Vec<Found> {
        self.find_under(MOST_LAYERS, text.as_bytes(), short)
    }

    fn find_under(&self, layers: usize, text: &[u8], short: ShortSecrets) -> Vec<Found> {
        let mut found = self.find_plain(text, short);
        let is_all_secret = matches!(&found[..], [only] if only.is_whole() && only.range.len() == text.len());
        if is_all_secret {
            return found;
        }
        // The layout does not disturb the other encodings, so it is enough to undo it last.
        if let Some(without_layout) = Encoding::Layout.decode(text) {
            found.extend(trace_back(self.find_plain(&without_layout, short), Encoding::Layout, text));
        }
        for encoding in Encoding::LAYERS.into_iter().filter(|_| layers > 0) {
            let Some(decoded) = encoding.decode(text) else { continue };
            let mut inside = Vec::new();
            for (offset, part) in readable_parts(&decoded) {
                let shift = |one: Found| Found { range: one.range.start + offset..one.range.end + offset, ..one };
                inside.extend(self.find_under(layers - 1, part, short).into_iter().map(shift));
            }
            found.extend(trace_back(inside, encoding, text));
        }
        found.sort_by_key(|one| one.range.start);
        let mut joined = Vec::new();
        found.into_iter().for_each(|one| join(&mut joined, one));
        joined
    }

    fn find_plain(&self, text: &[u8], short: ShortSecrets) -> Vec<Found> {
        let mut found = Vec::new();
        for at in 0..text.len() {
            let mut look_up = |length: usize| {
                if let Some(&ends) = text.get(at..at + length).and_then(|part| self.parts.get(&digest(part))) {
                    join(&mut found, Found { range: at..at + length, ends });
                }
            };
            match short {
                ShortSecrets::AsWholeText if at == 0 && text.len() < SEARCHED_BYTES => look_up(text.len()),
                ShortSecrets::AsWords if ends_word(text[..at].iter().rev()) => {
                    let lengths = 1..SEARCHED_BYTES.min(text.len() - at + 1);
                    lengths.filter(|length| ends_word(text[at + length..].iter())).for_each(&mut look_up);
                }
                _ => {}
            }
            let mut lengths = text[at..].first_chunk().and_then(|start| self.lengths.get(start)).map_or(0, |all| *all);
            while lengths != 0 {
                look_up(lengths.trailing_zeros() as usize + 1);
                lengths &= lengths - 1;
            }
        }
        found
    }
}

/// Whether a word stops where these bytes follow it, in either direction. `10.0.0.1` and `a-b` are one word each.
fn ends_word<'t>(mut beyond: impl Iterator<Item = &'t u8>) -> bool {
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    match beyond.next() {
        Some(b'.' | b'_' | b'-' | b'/') => !beyond.next().is_some_and(is_letter),
        next => !next.is_some_and(is_letter),
    }
}

/// The parts of decoded bytes that are text, with their offsets. A word that was never encoded decodes to noise.
fn readable_parts(decoded: &[u8]) -> Vec<(usize, &[u8])> {
    let (mut parts, mut offset) = (Vec::new(), 0);
    for word in decoded.split(|byte| *byte == SEPARATOR) {
        for chunk in word.utf8_chunks() {
            let text = chunk.valid().as_bytes();
            if text.len() >= SEARCHED_BYTES || text.len() == word.len() {
                parts.push((offset, text));
            }
            offset += text.len() + chunk.invalid().len();
        }
        offset += 1;
    }
    parts
}

/// Turns ordered ranges of the decoded bytes into ranges of the text. Decoding again saves a table of all positions.
fn trace_back(mut found: Vec<Found>, encoding: Encoding, text: &[u8]) -> Vec<Found> {
    if found.is_empty() {
        return found;
    }
    let (mut index, mut at, mut start) = (0, 0, 0);
    encoding.walk(text, &mut |_, source| {
        if let Some(one) = found.get_mut(index) {
            if at == one.range.start {
                start = source.start;
            }
            if at + 1 == one.range.end {
                one.range = start..source.end;
                index += 1;
            }
        }
        at += 1;
    });
    found
}

/// Adds a range that starts no earlier than the last one, and makes one of the two if they touch.
fn join(found: &mut Vec<Found>, next: Found) {
    let Some(last) = found.last_mut().filter(|last| next.range.start <= last.range.end) else {
        return found.push(next);
    };
    last.ends.has_start |= next.ends.has_start && next.range.start == last.range.start;
    if next.range.end > last.range.end {
        (last.range.end, last.ends.has_end) = (next.range.end, next.ends.has_end);
    } else if next.range.end == last.range.end {
        last.ends.has_end |= next.ends.has_end;
    }
}

fn digest(part: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(part);
    hasher.finish()
}
