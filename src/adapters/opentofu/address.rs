//! Splits resource addresses and references into their names, and writes property paths.

use crate::adapters::compare::push_bare;

/// The names in an address or a reference, without its indexes: `module.a["x.y"].b` gives `module`, `a` and `b`.
pub fn names_in(address: &str) -> Vec<&str> {
    parts_of(address).into_iter().map(|(name, _)| name).collect()
}

/// The names in an address, each with the text between the brackets that follow it.
pub fn parts_of(address: &str) -> Vec<(&str, Option<&str>)> {
    let (mut parts, mut rest) = (Vec::new(), address);
    while !rest.is_empty() {
        let (name, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
        rest = after.strip_prefix('.').unwrap_or_else(|| after_index(after));
        let index = after[..after.len() - rest.len()].strip_prefix('[').and_then(|index| index.strip_suffix(']'));
        parts.extend((!name.is_empty()).then_some((name, index)));
    }
    parts
}

/// What follows the index at the start of the text. A quoted key may hold `]` and escaped quotes.
fn after_index(text: &str) -> &str {
    let (mut in_quotes, mut escaped) = (false, false);
    for (at, c) in text.char_indices() {
        match c {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '"' => in_quotes = !in_quotes,
            ']' if !in_quotes => return &text[at + 1..],
            _ => {}
        }
    }
    ""
}

/// Appends a key to a property path.
pub fn push_key(path: &mut String, key: &str) {
    let bare = key.starts_with(|c: char| !c.is_ascii_digit())
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if bare { push_bare(path, key) } else { path.push_str(&format!("[{}]", serde_json::Value::from(key))) }
}
