//! Splits resource addresses and references into their names.

/// The names in an address or a reference, without its indexes: `module.a["x.y"].b` gives `module`, `a` and `b`.
pub fn names_in(address: &str) -> Vec<&str> {
    let (mut names, mut rest) = (Vec::new(), address);
    while !rest.is_empty() {
        let (name, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
        names.extend((!name.is_empty()).then_some(name));
        rest = after.strip_prefix('.').unwrap_or_else(|| after_index(after));
    }
    names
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
