//! Undoes the encodings in which a value can appear inside other text, and says where each decoded byte came from.
//!
//! The libraries for these encodings take only a text that is encoded as a whole, and give no positions.

use std::ops::Range;

/// Stands between two decoded words. No UTF-8 text has this byte.
pub const SEPARATOR: u8 = 0xff;
/// Shorter words decode to some secret too often by chance.
const FEWEST_WORD_BYTES: usize = 3;

/// Receives each decoded byte, with the part of the text that it came from.
type Sink<'s> = &'s mut dyn FnMut(u8, Range<usize>);

#[derive(Clone, Copy)]
pub enum Encoding {
    /// The escapes in a quoted string of JSON, Go, Rego, HCL or YAML.
    Backslashes,
    /// `%26`, as in a URL's path.
    Percent,
    /// The same with `+` for a space, as in a URL's query.
    Query,
    /// Either alphabet. Other letters may precede the encoded text, so we skip this many at the start of each word.
    Base64(usize),
    Hex(usize),
    /// YAML folds and indents lines, and doubles a `'`. So a run of white space becomes one space, and a run of `'` one `'`.
    /// This loses detail, so the result must be compared with a secret that was treated in the same way.
    Layout,
}

impl Encoding {
    /// The encodings that can hold one another.
    pub const LAYERS: [Self; 9] = [
        Self::Backslashes,
        Self::Percent,
        Self::Query,
        Self::Base64(0),
        Self::Base64(1),
        Self::Base64(2),
        Self::Base64(3),
        Self::Hex(0),
        Self::Hex(1),
    ];

    /// Gives `None` if nothing in the text has this encoding.
    pub fn decode(self, text: &[u8]) -> Option<Vec<u8>> {
        let telltale = match self {
            Self::Backslashes => Some(b'\\'),
            Self::Percent => Some(b'%'),
            Self::Query => Some(b'+'),
            Self::Base64(_) | Self::Hex(_) | Self::Layout => None,
        };
        if telltale.is_some_and(|byte| !text.contains(&byte)) {
            return None;
        }
        let mut decoded = Vec::new();
        self.walk(text, &mut |byte, _| decoded.push(byte));
        (!decoded.is_empty() && decoded != text).then_some(decoded)
    }

    pub fn walk(self, text: &[u8], sink: Sink<'_>) {
        match self {
            Self::Backslashes => walk_escapes(text, backslash_escape, sink),
            Self::Percent => walk_escapes(text, percent_escape, sink),
            Self::Query => walk_escapes(text, query_escape, sink),
            Self::Layout => walk_escapes(text, layout_run, sink),
            Self::Base64(skipped) => walk_words(text, 6, base64_digit, skipped, sink),
            Self::Hex(skipped) => walk_words(text, 4, |byte| char::from(byte).to_digit(16), skipped, sink),
        }
    }
}

/// What an escape stands for.
enum Escaped {
    Byte(u8),
    Character(char),
}

/// `escape` reads the escape at the start of a text, if there is one, and gives its length too.
fn walk_escapes(text: &[u8], escape: fn(&[u8]) -> Option<(Escaped, usize)>, sink: Sink<'_>) {
    let mut at = 0;
    while at < text.len() {
        let (escaped, length) = escape(&text[at..]).unwrap_or((Escaped::Byte(text[at]), 1));
        match escaped {
            Escaped::Byte(byte) => sink(byte, at..at + length),
            Escaped::Character(c) => c.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| sink(byte, at..at + length)),
        }
        at += length;
    }
}

fn backslash_escape(text: &[u8]) -> Option<(Escaped, usize)> {
    let [b'\\', letter, ..] = *text else { return None };
    let (code, length) = match letter {
        b'"' | b'\'' | b'\\' | b'/' | b' ' => (letter.into(), 2),
        b'0' => (0, 2),
        b'a' => (0x07, 2),
        b'b' => (0x08, 2),
        b't' => (0x09, 2),
        b'n' => (0x0a, 2),
        b'v' => (0x0b, 2),
        b'f' => (0x0c, 2),
        b'r' => (0x0d, 2),
        b'e' => (0x1b, 2),
        // A second layer of YAML may have folded the line at an escaped space.
        b'\n' => (0x20, 2),
        b'N' => (0x85, 2),
        b'_' => (0xa0, 2),
        b'L' => (0x2028, 2),
        b'P' => (0x2029, 2),
        b'x' => (hex_number(text, 2..4)?, 4),
        b'U' => (hex_number(text, 2..10)?, 10),
        b'u' => match hex_number(text, 2..6)? {
            // JSON writes a character above U+FFFF as two escapes.
            high @ 0xd800..0xdc00 => (0x10000 + ((high & 0x3ff) << 10) + (hex_number(text, 8..12)? & 0x3ff), 12),
            code => (code, 6),
        },
        _ => return None,
    };
    Some((Escaped::Character(char::from_u32(code)?), length))
}

fn layout_run(text: &[u8]) -> Option<(Escaped, usize)> {
    if let [b'\'', ..] = text {
        return Some((Escaped::Byte(b'\''), text.iter().take_while(|byte| **byte == b'\'').count()));
    }
    let mut rest = text;
    // After the white space of ASCII come U+0085, U+2028 and U+2029, which YAML takes for line breaks.
    while let [b' ' | b'\t'..=b'\r', after @ ..] | [0xc2, 0x85, after @ ..] | [0xe2, 0x80, 0xa8 | 0xa9, after @ ..] =
        rest
    {
        rest = after;
    }
    (rest.len() < text.len()).then_some((Escaped::Byte(b' '), text.len() - rest.len()))
}

fn percent_escape(text: &[u8]) -> Option<(Escaped, usize)> {
    let [b'%', ..] = text else { return None };
    Some((Escaped::Byte(hex_number(text, 1..3)? as u8), 3))
}

fn query_escape(text: &[u8]) -> Option<(Escaped, usize)> {
    if let [b'+', ..] = text { Some((Escaped::Byte(b' '), 1)) } else { percent_escape(text) }
}

fn hex_number(text: &[u8], digits: Range<usize>) -> Option<u32> {
    text.get(digits)?.iter().try_fold(0, |number, digit| Some(number << 4 | char::from(*digit).to_digit(16)?))
}

fn base64_digit(byte: u8) -> Option<u32> {
    Some(u32::from(match byte {
        b'A'..=b'Z' => byte - b'A',
        b'a'..=b'z' => byte - b'a' + 26,
        b'0'..=b'9' => byte - b'0' + 52,
        b'+' | b'-' => 62,
        b'/' | b'_' => 63,
        _ => return None,
    }))
}

/// Decodes each word of digits that hold `bits` bits. A word may be wrapped over several lines.
fn walk_words(text: &[u8], bits: usize, digit: fn(u8) -> Option<u32>, skipped: usize, sink: Sink<'_>) {
    let mut start = 0;
    for word in text.split(|byte| digit(*byte).is_none() && !matches!(byte, b'\r' | b'\n')) {
        let end = start + word.len();
        if word.len().saturating_sub(skipped) * bits >= FEWEST_WORD_BYTES * 8 {
            let (mut pending, mut pending_bits, mut from) = (0, 0, start);
            for (at, value) in (start..end).filter_map(|at| Some((at, digit(text[at])?))).skip(skipped) {
                if pending_bits == 0 {
                    from = at;
                }
                (pending, pending_bits) = (pending << bits | value, pending_bits + bits);
                if pending_bits >= 8 {
                    pending_bits -= 8;
                    sink((pending >> pending_bits) as u8, from..at + 1);
                    from = at;
                }
            }
            sink(SEPARATOR, end..end);
        }
        start = end + 1;
    }
}
