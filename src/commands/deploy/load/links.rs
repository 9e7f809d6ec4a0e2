//! Which pull request brought which commit.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use crate::commands::BranchRun;
use crate::core::ids::{CommitId, PullNumber};
use crate::core::ledger::{Commit, CommitHistory};
use crate::core::review::{MergeGroup, Pull};
use crate::github;

/// GitHub links a commit to its pull request some seconds after the merge.
const PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(3)];
const MOST_RETRIED: usize = 100;
/// If a range has more stretches of commits without a pull request than this, we treat them all as one.
const MOST_STRETCHES: usize = 10;

pub struct Links<'a> {
    history: &'a CommitHistory,
    branch: &'a str,
    /// By number, with the index in the mainline at which each landed.
    pub pulls: BTreeMap<PullNumber, (usize, Pull)>,
    linked: HashSet<CommitId>,
    /// Pull requests for other branches, by their merge commits.
    elsewhere: BTreeMap<CommitId, Pull>,
}

impl<'a> Links<'a> {
    /// `known` is a pull request that the event names.
    pub async fn find(
        branch_run: BranchRun<'a>,
        history: &'a CommitHistory,
        known: Option<&Pull>,
    ) -> github::Result<Self> {
        let mut links = Self::none(history, branch_run.branch);
        links.add_merged(known.cloned());
        links.add(branch_run.github.pulls_of(&history.commits()).await?);
        let mut pauses = PAUSES.into_iter();
        while !links.unlinked().is_empty() {
            links.add_merged(branch_run.github.closed_pulls(branch_run.branch).await?);
            links.link_pulls_for_other_branches(branch_run).await?;
            let open: Vec<CommitId> =
                links.unlinked().iter().rev().take(MOST_RETRIED).map(|(_, commit)| commit.id.clone()).collect();
            let Some(pause) = pauses.next().filter(|_| !open.is_empty()) else { break };
            tokio::time::sleep(pause).await;
            links.add(branch_run.github.pulls_of(&open).await?);
        }
        Ok(links)
    }

    /// Every commit of a merge group comes from one of its pull requests, although GitHub links none of them yet.
    pub fn of_group(history: &'a CommitHistory, branch: &'a str, group: &MergeGroup) -> Self {
        let mut links = Self::none(history, branch);
        links.add_merged(group.pulls.iter().cloned());
        Self { linked: history.commits().into_iter().collect(), ..links }
    }

    fn none(history: &'a CommitHistory, branch: &'a str) -> Self {
        Self { history, branch, pulls: BTreeMap::new(), linked: HashSet::new(), elsewhere: BTreeMap::new() }
    }

    fn add_merged(&mut self, pulls: impl IntoIterator<Item = Pull>) {
        self.add(pulls.into_iter().filter_map(|pull| Some((pull.merge_commit.clone()?, pull))).collect());
    }

    fn add(&mut self, found: Vec<(CommitId, Pull)>) {
        for (commit, pull) in found.into_iter().filter(|(_, pull)| pull.merged_at.is_some()) {
            let merge_commit = pull.merge_commit.clone().unwrap_or_else(|| commit.clone());
            let Some(position) = self.history.position_of(&merge_commit) else { continue };
            if pull.target == self.branch {
                self.linked.extend([commit, merge_commit]);
                self.pulls.insert(pull.number, (position, pull));
            } else {
                self.elsewhere.insert(merge_commit, pull);
            }
        }
    }

    /// A commit may be the merge of a pull request for another branch. Either that pull request is part of a stack of
    /// them, or its commit was pushed here from that branch. Only reading the pull request itself tells which.
    async fn link_pulls_for_other_branches(&mut self, branch_run: BranchRun<'_>) -> github::Result<()> {
        for (position, commit) in self.unlinked().into_iter().rev().take(MOST_RETRIED) {
            if let Some(pull) = self.elsewhere.remove(&commit.id) {
                self.pulls.insert(pull.number, (position, branch_run.github.pull(pull.number).await?));
                self.linked.insert(commit.id.clone());
            }
        }
        Ok(())
    }

    fn unlinked(&self) -> Vec<(usize, &'a Commit)> {
        self.history.mainline().iter().enumerate().filter(|(_, commit)| !self.linked.contains(&commit.id)).collect()
    }

    /// The first and last index of each stretch without a pull request.
    pub fn stretches(&self) -> Vec<(usize, usize)> {
        let mainline: Vec<usize> = self.unlinked().into_iter().map(|(index, _)| index).collect();
        let runs: Vec<&[usize]> = mainline.chunk_by(|a, b| a + 1 == *b).collect();
        let runs = if runs.len() > MOST_STRETCHES { vec![mainline.as_slice()] } else { runs };
        runs.into_iter().filter_map(|run| Some((*run.first()?, *run.last()?))).collect()
    }
}
