//! Helpers for text: decoding files, guessing what a typo meant, and shortening and listing names.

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

/// Like [`decode`], but each malformed byte becomes U+FFFD.
pub fn decode_lossy(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.trim_start_matches('\u{feff}').to_owned()
}

/// Reads a yes or no in any letter case.
pub fn boolean(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// The choice that the user most likely meant by `word`, if any is close.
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

/// Whether `text` is what `pattern` becomes when each `wildcard` in it is replaced by some text, or by none.
pub fn fits(pattern: &str, wildcard: char, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once(wildcard) else { return pattern == text };
    let (middle, end) = rest.rsplit_once(wildcard).unwrap_or(("", rest));
    let Some(between) = text.strip_prefix(start).and_then(|text| text.strip_suffix(end)) else { return false };
    middle.split(wildcard).try_fold(between, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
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

/// Compares runs of digits as numbers, so that `[2]` comes before `[10]`.
pub fn natural_order(a: &str, b: &str) -> Ordering {
    fn runs(text: &str) -> impl Iterator<Item = (usize, &[u8])> {
        let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run))
    }
    runs(a).cmp(runs(b))
}

/// " Did you mean `x`?", or nothing.
pub fn did_you_mean<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    nearest(word, choices).map(|near| format!(" Did you mean `{near}`?")).unwrap_or_default()
}

/// Puts each name between backticks, and joins them with `separator`.
pub fn ticked(names: &[impl AsRef<str>], separator: &str) -> String {
    names.iter().map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>().join(separator)
}

/// Drops what copying and pasting adds: white space, invisible characters, and backticks at both ends.
pub fn unwrapped(mut text: &str) -> &str {
    loop {
        text = text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'));
        if !(text.starts_with('`') && text.ends_with('`')) {
            return text;
        }
        text = text.trim_matches('`');
    }
}
