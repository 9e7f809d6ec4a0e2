//! Text of which some parts are known only when a tool runs, such as `config/${stage}.yaml`.

const GAP: char = '\u{1}';
/// Longer text becomes a gap. Without a limit, locals that refer to each other could fill the memory.
const MOST_BYTES: usize = 64 * 1024;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct PartialText(String);

impl PartialText {
    pub fn of(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// Text of which nothing is known.
    pub fn gap() -> Self {
        Self(GAP.to_string())
    }

    pub fn then(mut self, next: &Self) -> Self {
        let next = if self.0.len() + next.0.len() > MOST_BYTES { &Self::gap() } else { next };
        self.0 += if self.0.ends_with(GAP) { next.0.trim_start_matches(GAP) } else { &next.0 };
        self
    }

    /// The text, if it has no gap.
    pub fn whole(&self) -> Option<&str> {
        (!self.0.contains(GAP)).then_some(&self.0)
    }

    /// The text with a control character for each gap. [`PartialText::of`] turns it into the same partial text again.
    pub fn raw(&self) -> &str {
        &self.0
    }

    /// The start and the end that two texts share, with a gap between them if the texts differ.
    pub fn common_with(&self, other: &Self) -> Self {
        let bytes = |(own, theirs): (char, char)| (own == theirs).then(|| own.len_utf8());
        let start: usize = self.0.chars().zip(other.0.chars()).map_while(bytes).sum();
        let end: usize = self.0[start..].chars().rev().zip(other.0[start..].chars().rev()).map_while(bytes).sum();
        let [start, end] = [&self.0[..start], &self.0[self.0.len() - end..]].map(Self::of);
        if self == other { start } else { start.then(&Self::gap()).then(&end) }
    }

    /// The text for people, with `*` for each gap.
    pub fn with_stars(&self) -> String {
        self.0.replace(GAP, "*")
    }

    /// What comes before the first gap.
    pub fn start(&self) -> &str {
        self.0.split(GAP).next().unwrap_or_default()
    }

    /// What comes after the last gap.
    pub fn end(&self) -> &str {
        self.0.rsplit(GAP).next().unwrap_or_default()
    }

    /// Whether the gaps can be filled so as to give the text.
    pub fn matches(&self, text: &str) -> bool {
        super::text::fits(&self.0, GAP, text)
    }

    /// Whether the two may stand for the same text.
    pub fn may_equal(&self, other: &Self) -> bool {
        match (self.whole(), other.whole()) {
            (Some(text), _) => other.matches(text),
            (_, Some(text)) => self.matches(text),
            (None, None) => true,
        }
    }
}
