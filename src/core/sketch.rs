//! Text of which some parts are known only when a tool runs, such as `config/${stage}.yaml`.

const GAP: char = '\u{1}';
/// Locals that repeat each other could otherwise fill the memory.
const MOST_BYTES: usize = 64 * 1024;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sketch(String);

impl Sketch {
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

    /// The text with a control character for each gap, which [`Sketch::of`] takes back.
    pub fn raw(&self) -> &str {
        &self.0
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
        let Some((start, rest)) = self.0.split_once(GAP) else { return self.0 == text };
        let (middle, end) = rest.rsplit_once(GAP).unwrap_or(("", rest));
        let between = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
        between.is_some_and(|between| {
            middle.split(GAP).try_fold(between, |rest, part| Some(rest.split_once(part)?.1)).is_some()
        })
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
