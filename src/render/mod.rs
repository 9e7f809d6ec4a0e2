//! The comments, summaries and terminal output that people read. Users' text goes through `core::escape` first.

pub(crate) mod answers;
mod budget;
mod caution;
pub(crate) mod chat;
pub mod dashboard;
mod failures;
pub(crate) mod history;
mod holds;
pub mod queue;
pub mod report;
pub mod result;
pub mod review;
mod rows;
pub(crate) mod setup;
pub(crate) mod stored_status;
pub(crate) mod terminal;
pub(crate) mod usage;
pub(crate) mod words;

use crate::core::escape;
use crate::core::limits;

/// Where a text goes. That decides how long it may be, and where it sends the reader for what does not fit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    /// With the bytes that its hidden marker takes.
    Comment(usize),
    Summary,
}

/// What a text says of the run that wrote it.
#[derive(Debug, Clone, Default)]
pub struct Byline {
    pub scope: String,
    pub run_url: Option<String>,
}

impl Medium {
    /// The same, after a text that takes this many bytes of it.
    pub fn less(self, bytes: usize) -> Self {
        if let Self::Comment(taken) = self { Self::Comment(taken + bytes) } else { self }
    }

    fn room(self) -> usize {
        match self {
            Self::Comment(marker) => limits::COMMENT_BYTES.saturating_sub(marker + 1),
            Self::Summary => limits::SUMMARY_BYTES - 4096,
        }
    }

    fn rest(self) -> &'static str {
        match self {
            Self::Comment(_) => "The job summary has more, and the result file has all",
            Self::Summary => "The result file has all",
        }
    }
}

impl Byline {
    fn name(&self) -> String {
        if self.scope.is_empty() {
            "Sluiceway".to_owned()
        } else {
            format!("Sluiceway ({})", escape::code(&self.scope))
        }
    }

    /// A link to the run, with a space before it.
    fn link(&self, label: &str) -> String {
        self.run_url.as_ref().map(|url| format!(" [{label}]({url})")).unwrap_or_default()
    }
}
