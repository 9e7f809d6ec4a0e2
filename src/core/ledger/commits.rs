//! A stretch of the deploy branch's history.

use std::collections::{HashMap, HashSet};

use crate::core::ids::CommitId;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commit {
    pub id: CommitId,
    pub parents: Vec<CommitId>,
}

/// The commits of a range. The mainline is the branch's own line of first parents, into which others were merged.
#[derive(Debug, Default)]
pub struct CommitHistory {
    /// The branch's own commits, by first parents, oldest first.
    mainline: Vec<Commit>,
    /// For each commit, the index of the mainline commit that brought it in.
    position_of: HashMap<CommitId, usize>,
}

impl CommitHistory {
    pub fn new(head: &CommitId, commits: &[Commit]) -> Self {
        let by_id: HashMap<&CommitId, &Commit> = commits.iter().map(|commit| (&commit.id, commit)).collect();
        let mut seen = HashSet::new();
        let first_parent = |commit: &&Commit| by_id.get(commit.parents.first()?).copied();
        let line = std::iter::successors(by_id.get(head).copied(), first_parent);
        let mut mainline: Vec<Commit> = line.take_while(|commit| seen.insert(&commit.id)).cloned().collect();
        mainline.reverse();

        let mut position_of = HashMap::new();
        for (position, commit) in mainline.iter().enumerate() {
            let mut open = vec![commit];
            while let Some(commit) = open.pop() {
                if !position_of.contains_key(&commit.id) {
                    position_of.insert(commit.id.clone(), position);
                    open.extend(commit.parents.iter().filter_map(|parent| by_id.get(parent)));
                }
            }
        }
        Self { mainline, position_of }
    }

    pub fn mainline(&self) -> &[Commit] {
        &self.mainline
    }

    pub fn position_of(&self, commit: &CommitId) -> Option<usize> {
        self.position_of.get(commit).copied()
    }

    pub fn contains(&self, commit: &CommitId) -> bool {
        self.position_of.contains_key(commit)
    }

    /// Every commit, sorted by id.
    pub fn commits(&self) -> Vec<CommitId> {
        let mut all: Vec<CommitId> = self.position_of.keys().cloned().collect();
        all.sort();
        all
    }
}

/// A commit and as many of its ancestors as have been listed.
#[derive(Debug, Default)]
pub struct Ancestry {
    /// Newest first, so the commit itself is at the start.
    commits: Vec<Commit>,
    index_of: HashMap<CommitId, usize>,
    /// No ancestor is missing.
    pub is_whole: bool,
}

/// What one line of history has that another has not.
#[derive(Debug)]
pub struct Divergence {
    /// The newest commit that both have.
    pub fork_point: CommitId,
    pub tip: CommitId,
    /// Oldest first.
    pub commits: Vec<Commit>,
}

impl Ancestry {
    pub fn add(&mut self, older: impl IntoIterator<Item = Commit>) {
        for commit in older {
            self.index_of.insert(commit.id.clone(), self.commits.len());
            self.commits.push(commit);
        }
    }

    pub fn holds(&self, commit: &CommitId) -> bool {
        self.index_of.contains_key(commit)
    }

    /// Gives `None` if more commits must be listed before our first parents reach a commit of the other ancestry.
    pub fn since(&self, other: &Self) -> Option<Divergence> {
        let tip = self.commits.first()?;
        let first_parent = |commit: &&Commit| self.commits.get(*self.index_of.get(commit.parents.first()?)?);
        std::iter::successors(Some(tip), first_parent)
            .take(self.commits.len())
            .find(|commit| other.holds(&commit.id))?;
        let (shared, own): (Vec<&Commit>, Vec<&Commit>) =
            self.commits.iter().partition(|commit| other.holds(&commit.id));
        // We may have listed older commits than the other ancestry has. So we keep only those that the tip leads to.
        let own: Vec<Commit> = own.into_iter().rev().cloned().collect();
        let reached = CommitHistory::new(&tip.id, &own);
        let commits = own.iter().filter(|commit| reached.contains(&commit.id)).cloned().collect();
        Some(Divergence { fork_point: shared.first()?.id.clone(), tip: tip.id.clone(), commits })
    }
}
