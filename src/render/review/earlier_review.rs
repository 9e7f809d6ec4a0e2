//! The stacks that keep an earlier review, because a job that ran again had a stale base for them.

use super::MARKUP;
use crate::core::escape;
use crate::core::ids::StackId;
use crate::core::review::{Entry, Row};
use crate::core::state::State;

const MOST_ROWS: usize = 20;

#[derive(Debug, Clone)]
pub struct EarlierReview {
    pub id: StackId,
    pub entry: Entry,
}

impl EarlierReview {
    /// The record has each change's type and name at most, so we point to the earlier text for the rest.
    pub(super) fn render(&self) -> String {
        let lead = format!(
            "{} keeps its earlier review of this commit, because this job ran again on an old base commit, and the base branch has changed the stack since.",
            MARKUP.name(&self.id)
        );
        let Some(hash) = self.entry.hash().filter(|_| self.entry.state == State::Pending) else {
            return format!("{lead} That review showed no changes to objects.\n\n");
        };
        let mut rows: Vec<&Row> = self.entry.rows.iter().flatten().collect();
        rows.sort_by_key(|row| !matches!(row.verb.as_str(), "delete" | "replace"));
        let line = |row: &&Row| {
            format!("- {} {} {}\n", escape::sentence(&row.verb), escape::code(&row.type_name), escape::code(&row.name))
        };
        let rest = (rows.len() > MOST_ROWS).then(|| format!("- and {} more\n", rows.len() - MOST_ROWS));
        let list: String = rows.iter().take(MOST_ROWS).map(line).chain(rest).collect();
        format!("{lead} Its hash is `{hash}`, and its whole diff is in this comment's edit history.\n\n{list}\n")
    }
}
