//! Patterns over property paths, for `showValues` and `ignoreValues`.

use crate::core::limits;
use crate::core::text;

const DELIMITERS: [char; 3] = ['.', '[', ']'];

/// A whole property path, in which `*` stands for any text without `.`, `[` or `]`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pattern(String);

/// Why a pattern is refused. The words follow "the pattern".
#[derive(Debug, thiserror::Error)]
pub enum BadPattern {
    #[error("is longer than {} bytes", limits::PATTERN_BYTES)]
    TooLong,
    #[error("has `**`, which could match a value that nobody meant")]
    DoubleStar,
    #[error("names no property")]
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
            && self.0.split(DELIMITERS).zip(path.split(DELIMITERS)).all(|(wanted, part)| text::fits(wanted, '*', part))
    }
}

pub fn any_matches(patterns: &[Pattern], path: &str) -> bool {
    patterns.iter().any(|pattern| pattern.matches(path))
}

/// A list index does not count as a name, because `*[0]` would show the first item of every list.
fn is_name(part: &str) -> bool {
    part.contains(char::is_alphabetic) || (part.starts_with('"') && part.contains(char::is_alphanumeric))
}
