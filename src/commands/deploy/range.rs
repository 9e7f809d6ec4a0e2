//! The commits that a run answers for.

use std::collections::HashSet;

use super::ledger::Ledger;
use crate::{
    commands::BranchRun,
    core::{
        ids::{CommitId, MarkId},
        ledger::{
            history::History,
            mark::{Finished, Mark},
        },
        review::{Gap, Pull},
        stack::claims::Changed,
    },
    github::Comparison,
    render::run::{Progress, RunFault},
};

/// Marks whose commits are tried as ancestors.
const MOST_TRIED: usize = 10;

/// What the event says came in.
#[derive(Debug, Clone)]
pub enum Push {
    /// `before` is `None` for a new branch.
    Commits {
        before: Option<CommitId>,
        forced: bool,
    },
    Merged(Pull),
}

#[derive(Debug, Default)]
pub struct Range {
    /// The commit after which it begins.
    pub from: Option<CommitId>,
    pub history: History,
    /// What differs between its two ends. It may be cut.
    pub changed: Changed,
    /// Why the commits do not tell what changed, so that every stack is previewed.
    pub everything: Option<Gap>,
    /// The nearest finished mark on a strict ancestor.
    pub base: Option<Finished>,
}

impl Range {
    pub async fn find(ledger: &Ledger<'_>, push: &Push) -> Result<Self, RunFault> {
        let branch_run = ledger.branch_run;
        let marks = ledger.earlier();
        let mut range = Self::default();
        let base = range.reach_finished(branch_run, &marks).await?;

        // A run that started since then and never finished: it may be on a commit that a forced push dropped,
        // and before the first finished mark, only it knows where its range began.
        let since = base.map_or(MarkId(0), |mark| mark.finished().map_or(mark.id, |finished| finished.started));
        let mut tried: HashSet<&CommitId> = base.iter().map(|mark| &mark.commit).collect();
        for (mark, started) in
            marks.iter().rev().filter(|mark| mark.id > since).filter_map(|mark| Some((mark, mark.started()?)))
        {
            if range.history.contains(&mark.commit) || !tried.insert(&mark.commit) {
                continue;
            }
            if tried.len() > MOST_TRIED || !branch_run.compare_since(&mark.commit).await?.descends {
                range.everything = Some(Gap::ForcedPush);
            } else if let Some(from) = started.from.as_ref().filter(|_| base.is_none()) {
                range.widen(branch_run, from).await?;
            }
        }

        let before = match push {
            Push::Commits { before, forced } => {
                range.everything = range
                    .everything
                    .or(forced.then_some(Gap::ForcedPush))
                    .or(before.is_none().then_some(Gap::NoPullRequest));
                before.clone()
            }
            Push::Merged(_) => branch_run.github.first_parent(branch_run.commit).await?,
        };
        if let Some(before) = before
            && !range.widen(branch_run, &before).await?
        {
            range.everything = Some(Gap::ForcedPush);
        }
        range.base = base.and_then(Mark::finished).cloned();
        branch_run.run.log.say(match (base, range.everything) {
            (_, Some(_)) => Progress::RangeUnknown,
            (Some(mark), None) => Progress::RangeFrom(&mark.commit),
            (None, None) => Progress::FirstRun,
        });
        Ok(range)
    }

    /// From a merged pull request's own commit on.
    pub async fn since(branch_run: BranchRun<'_>, merge_commit: &CommitId) -> Result<Self, RunFault> {
        let mut range = Self::default();
        if let Some(parent) = branch_run.github.first_parent(merge_commit).await? {
            range.widen(branch_run, &parent).await?;
        }
        Ok(range)
    }

    /// Begins the range at the nearest finished mark. `marks` are newest first.
    async fn reach_finished<'m>(
        &mut self,
        branch_run: BranchRun<'_>,
        marks: &'m [Mark],
    ) -> Result<Option<&'m Mark>, RunFault> {
        let mut seen = HashSet::new();
        let finished: Vec<&Mark> =
            marks.iter().filter(|mark| mark.finished().is_some() && seen.insert(&mark.commit)).collect();
        for &mark in finished.iter().take(MOST_TRIED) {
            let comparison = branch_run.compare_since(&mark.commit).await?;
            if !comparison.descends {
                self.everything = Some(Gap::ForcedPush);
                continue;
            }
            // The newest mark is not the nearest if an old job was run again.
            let history = History::new(branch_run.commit, &comparison.commits);
            let nearer = finished.iter().copied().filter(|other| history.contains(&other.commit));
            let nearest = nearer.max_by_key(|other| (history.position_of(&other.commit), other.id));
            match nearest {
                Some(nearest) => {
                    self.begin(branch_run, &nearest.commit, branch_run.compare_since(&nearest.commit).await?)
                }
                None => self.begin(branch_run, &mark.commit, comparison),
            }
            return Ok(nearest.or(Some(mark)));
        }
        Ok(None)
    }

    /// Begins the range at `from` if that makes it longer. False if `from` is no ancestor.
    async fn widen(&mut self, branch_run: BranchRun<'_>, from: &CommitId) -> Result<bool, RunFault> {
        if self.from.as_ref() == Some(from) || self.history.contains(from) {
            return Ok(true);
        }
        let comparison = branch_run.compare_since(from).await?;
        let descends = comparison.descends;
        if comparison.commits.len() > self.history.commits().len() {
            self.begin(branch_run, from, comparison);
        }
        Ok(descends)
    }

    fn begin(&mut self, branch_run: BranchRun<'_>, from: &CommitId, comparison: Comparison) {
        self.from = comparison.descends.then(|| from.clone());
        self.history = History::new(branch_run.commit, &comparison.commits);
        self.changed = comparison.changed;
        self.everything = self.everything.or(comparison.cut.then_some(Gap::NoPullRequest));
    }
}
