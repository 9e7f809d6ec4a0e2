//! Writes text as YAML.

/// Leaves the text bare if YAML reads it back unchanged. Otherwise writes a JSON string, which is valid YAML.
pub fn quoted(text: &str) -> String {
    let plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        && !text.eq_ignore_ascii_case("null")
        && crate::core::text::boolean(text).is_none();
    if plain { text.to_owned() } else { serde_json::Value::from(text).to_string() }
}

pub fn quoted_list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("[{}]", items.into_iter().map(|item| quoted(item.as_ref())).collect::<Vec<_>>().join(", "))
}

/// A list of one is written as its item.
pub fn quoted_items(items: &[String]) -> String {
    if let [one] = items { quoted(one) } else { quoted_list(items) }
}
