//! Text as editors and shells save it, and as people mistype it.

use std::{borrow::Cow, cmp::Ordering};

/// Reads UTF-8, or UTF-16 with a byte order mark, which Windows PowerShell writes when it redirects.
/// The text comes without the mark, and UTF-8 is not copied. Malformed input gives `None`.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    match text {
        _ if malformed => None,
        // A file that was saved twice can start with a second mark.
        Cow::Borrowed(text) => Some(text.trim_start_matches('\u{feff}').into()),
        converted => Some(converted),
    }
}

/// Reads a yes or no in any letter case.
pub fn boolean(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// The choice that `word` most likely is a slip for.
pub fn nearest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |text: &str| -> String {
        let letters = text.chars().filter(|c| !matches!(c, '-' | '_'));
        letters.take(200).flat_map(char::to_lowercase).collect()
    };
    let word = plain(word);
    let scored =
        choices.into_iter().map(|choice| (strsim::normalized_damerau_levenshtein(&word, &plain(choice)), choice));
    let close = scored.filter(|(score, _)| *score >= 0.6);
    close.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, choice)| choice)
}

/// Cuts text to `limit` characters and keeps its two ends.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    let length = text.chars().count();
    if length <= limit {
        return Cow::Borrowed(text);
    }
    let tail = (limit - 1) / 2;
    let head = text.chars().take(limit - 1 - tail);
    Cow::Owned(head.chain(['…']).chain(text.chars().skip(length - tail)).collect())
}

/// `1 stack`, `2 stacks`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The order in which `[2]` comes before `[10]`.
pub fn natural_order(a: &str, b: &str) -> Ordering {
    fn runs(text: &str) -> impl Iterator<Item = (usize, &[u8])> {
        let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run))
    }
    runs(a).cmp(runs(b))
}
