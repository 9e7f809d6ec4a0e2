//! Text as editors and shells save it, and as people mistype it.

use std::borrow::Cow;

/// Gives UTF-8 without a byte order mark. Windows PowerShell redirects into UTF-16.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = rest.as_chunks::<2>();
        let units = char::decode_utf16(pairs.iter().copied().map(unit));
        let text: String = units.collect::<Result<_, _>>().ok()?;
        odd.is_empty().then_some(Cow::Owned(text))
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => {
            let text = std::str::from_utf8(bytes).ok()?;
            Some(Cow::Borrowed(text.trim_start_matches('\u{feff}')))
        }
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

/// A commit as people name it.
pub fn short_commit(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}

pub fn is_commit(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
