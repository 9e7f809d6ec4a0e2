//! What is wrong with the files that users write, and what `init` and `check` say of them.

/// " Did you mean `x`?", or nothing.
pub fn did_you_mean<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    crate::core::text::nearest(word, choices).map(|near| format!(" Did you mean `{near}`?")).unwrap_or_default()
}
