//! What is wrong with the files that users write, and what `init` and `check` say of them.

pub(crate) mod files;
pub mod setup;
pub(crate) mod stacks;
pub(crate) mod syntax;

/// " Did you mean `x`?", or nothing.
pub fn did_you_mean<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    crate::core::text::nearest(word, choices).map(|near| format!(" Did you mean `{near}`?")).unwrap_or_default()
}

/// Each name between backticks, with `glue` between them.
fn ticked(names: &[impl AsRef<str>], glue: &str) -> String {
    names.iter().map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>().join(glue)
}
