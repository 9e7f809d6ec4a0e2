//! A stretch of the deploy branch's history.

use std::collections::{HashMap, HashSet};

use crate::core::ids::CommitId;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commit {
    pub id: CommitId,
    pub parents: Vec<CommitId>,
}

/// The commits of a range, by the commit of the branch itself that brought each in.
#[derive(Debug, Default)]
pub struct History {
    /// The branch's own commits, by first parents, oldest first.
    mainline: Vec<Commit>,
    /// For each commit, the position in the mainline at which it came in.
    position_of: HashMap<CommitId, usize>,
}

impl History {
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
