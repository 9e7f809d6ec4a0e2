//! A stretch of the deploy branch, with the position of each commit in it.

use crate::commands::BranchRun;
use crate::core::ids::CommitId;
use crate::core::ledger::{BranchPoint, CommitHistory, Position};
use crate::core::review::Pull;
use crate::core::stack::Changed;
use crate::github::{self, Comparison};

pub struct Range {
    /// The commit after which the range begins. It is missing if the first parents of the end do not lead there.
    pub after: Option<CommitId>,
    pub end: BranchPoint,
    pub history: CommitHistory,
    /// What differs between its two ends. The list may be cut.
    pub changed: Changed,
    /// It has more commits than GitHub lists.
    pub is_cut: bool,
    /// The commit that it was meant to begin after, if its commits do not lead back there, as after a forced push.
    pub replaces: Option<CommitId>,
}

impl Range {
    /// `comparison` compares `base` with the range's end.
    pub fn ending_at(end: BranchPoint, base: &CommitId, comparison: Comparison) -> Self {
        let history = CommitHistory::new(&end.commit, &comparison.commits);
        let first_parent = history.mainline().first().map_or(Some(&end.commit), |first| first.parents.first());
        let after = first_parent.filter(|parent| *parent == base).cloned();
        let replaces = after.is_none().then(|| base.clone());
        Self { after, end, history, changed: comparison.changed, is_cut: comparison.cut, replaces }
    }

    /// The number of its commits, not counting those that came in through a merge commit.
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

    /// The commit at which the branch was just before this position.
    pub fn commit_before(&self, position: Position) -> Option<&CommitId> {
        self.history.mainline().get(usize::try_from(position - self.start() - 1).ok()?)?.parents.first()
    }

    pub fn commit_at(&self, position: Position) -> Option<&CommitId> {
        Some(&self.history.mainline().get(usize::try_from(position - self.start() - 1).ok()?)?.id)
    }

    /// The position of a commit in the range, or of the one that it begins after.
    pub fn position_of(&self, commit: &CommitId) -> Option<Position> {
        match self.history.position_of(commit) {
            Some(index) => Some(self.position(index)),
            None => (self.after.as_ref() == Some(commit)).then(|| self.start()),
        }
    }
}

/// The search for the commit after which a new ledger begins. The range always ends at the run's own commit.
pub struct RangeSearch<'a> {
    branch_run: BranchRun<'a>,
    pub range: Range,
    /// A commit that the range had to reach back to is no longer on the branch.
    pub was_forced: bool,
}

impl<'a> RangeSearch<'a> {
    pub fn new(branch_run: BranchRun<'a>) -> Self {
        let range = Range {
            after: Some(branch_run.commit.clone()),
            end: BranchPoint::new(0, branch_run.commit),
            history: CommitHistory::default(),
            changed: Changed::default(),
            is_cut: false,
            replaces: None,
        };
        Self { branch_run, range, was_forced: false }
    }

    /// The range that begins after the commit, and whether the commit is an ancestor of the run's own.
    pub async fn range_from(&self, commit: &CommitId) -> github::Result<(Range, bool)> {
        let comparison = self.branch_run.compare_since(commit).await?;
        let descends = comparison.descends;
        Ok((Range::ending_at(self.range.end.clone(), commit, comparison), descends))
    }

    pub async fn widen_to(&mut self, commit: &CommitId) -> github::Result<()> {
        if self.range.position_of(commit).is_none() {
            let (range, descends) = self.range_from(commit).await?;
            self.was_forced |= !descends;
            self.keep_longer(range);
        }
        Ok(())
    }

    pub fn keep_longer(&mut self, range: Range) {
        if range.length() > self.range.length() {
            self.range = range;
        }
    }
}

/// The commit at which the branch was just before the pull request merged.
pub async fn parent_of_merge(branch_run: BranchRun<'_>, pull: &Pull) -> github::Result<Option<CommitId>> {
    match &pull.merge_commit {
        Some(commit) => branch_run.github.first_parent(commit).await,
        None => Ok(None),
    }
}
