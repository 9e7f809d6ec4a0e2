//! A stretch of the deploy branch, with the position of each commit in it.

use crate::{
    core::{
        ids::CommitId,
        ledger::{
            event::{Point, Position},
            history::History,
        },
        stack::claims::Changed,
    },
    github::Comparison,
};

pub struct Range {
    /// The commit after which it begins, if the branch's first parents lead there.
    pub after: Option<CommitId>,
    pub end: Point,
    pub history: History,
    /// What differs between its two ends. The list may be cut.
    pub changed: Changed,
    /// It has more commits than GitHub lists.
    pub is_cut: bool,
}

impl Range {
    /// `comparison` is that of `base` with the range's end.
    pub fn ending_at(end: Point, base: &CommitId, comparison: Comparison) -> Self {
        let history = History::new(&end.commit, &comparison.commits);
        let first_parent = history.mainline().first().map_or(Some(&end.commit), |first| first.parents.first());
        let after = first_parent.filter(|parent| *parent == base).cloned();
        Self { after, end, history, changed: comparison.changed, is_cut: comparison.cut }
    }

    pub fn empty(end: Point) -> Self {
        Self {
            after: Some(end.commit.clone()),
            end,
            history: History::default(),
            changed: Changed::default(),
            is_cut: false,
        }
    }

    /// How many of the branch's own commits it has.
    pub fn length(&self) -> Position {
        self.history.mainline().len() as Position
    }

    /// The position just before its first commit.
    pub fn start(&self) -> Position {
        self.end.position - self.length()
    }

    /// The position of the commit at this index of the mainline.
    pub fn position(&self, index: usize) -> Position {
        self.start() + 1 + index as Position
    }

    /// The position of a commit in the range, or of the one that it begins after.
    pub fn position_of(&self, commit: &CommitId) -> Option<Position> {
        match self.history.position_of(commit) {
            Some(index) => Some(self.position(index)),
            None => (self.after.as_ref() == Some(commit)).then(|| self.start()),
        }
    }
}
