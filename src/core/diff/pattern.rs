//! Patterns over property paths, for `showValues` and `ignoreValues`.

use crate::core::limits;

const DELIMITERS: [char; 3] = ['.', '[', ']'];

/// A whole property path, in which `*` stands for any text without `.`, `[` or `]`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pattern(String);

#[derive(Debug)]
pub enum BadPattern {
    TooLong,
    DoubleStar,
    NoName,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, BadPattern> {
        if text.len() > limits::PATTERN_BYTES {
            Err(BadPattern::TooLong)
        } else if text.contains("**") {
            Err(BadPattern::DoubleStar)
        } else if !text.split(DELIMITERS).any(is_name) {
            Err(BadPattern::NoName)
        } else {
            Ok(Self(text.to_owned()))
        }
    }

    pub fn matches(&self, path: &str) -> bool {
        self.0.matches(DELIMITERS).eq(path.matches(DELIMITERS))
            && self.0.split(DELIMITERS).zip(path.split(DELIMITERS)).all(|(wanted, part)| wildcard(wanted, part))
    }
}

pub fn any_matches(patterns: &[Pattern], path: &str) -> bool {
    patterns.iter().any(|pattern| pattern.matches(path))
}

/// An index is no name: `*[0]` would show the first item of every list.
fn is_name(part: &str) -> bool {
    part.contains(char::is_alphabetic) || (part.starts_with('"') && part.contains(char::is_alphanumeric))
}

pub(super) fn wildcard(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    let found = |inner| middle.split('*').try_fold(inner, |left: &str, piece| Some(left.split_once(piece)?.1));
    inner.and_then(found).is_some()
}
