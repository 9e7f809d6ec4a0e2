//! Writes names into a sentence, either as Markdown or as plain text.

use super::escape;

/// A list names this many things, and counts the rest.
pub const MOST_NAMES: usize = 5;

/// How a sentence is written: for a comment, or for a log and a terminal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Markup {
    Markdown,
    Plain,
}

impl Markup {
    pub fn name(self, text: &str) -> String {
        if self == Self::Markdown { escape::code(text) } else { format!("`{}`", escape::name(text)) }
    }

    /// "`a`, `b` and 3 more".
    pub fn names<T: AsRef<str>>(self, names: &[T]) -> String {
        let shown = if names.len() > MOST_NAMES + 1 { MOST_NAMES } else { names.len() };
        let rest = (shown < names.len()).then(|| format!("{} more", names.len() - shown));
        listed(names[..shown].iter().map(|name| self.name(name.as_ref())).chain(rest).collect())
    }

    pub fn sentence(self, text: &str) -> String {
        if self == Self::Markdown { escape::sentence(text) } else { text.to_owned() }
    }
}

/// Joins the items as in "a, b and c".
pub fn listed(mut items: Vec<String>) -> String {
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}
