//! A stretch of the deploy branch's history.

use std::collections::{HashMap, HashSet};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commit {
    pub id: String,
    pub parents: Vec<String>,
}

/// The commits of a range, by the step of the branch that brought each in.
#[derive(Debug, Default)]
pub struct History {
    /// The branch's own commits, by first parents, oldest first.
    steps: Vec<Commit>,
    step_of: HashMap<String, usize>,
}

impl History {
    pub fn new(head: &str, commits: &[Commit]) -> Self {
        let by_id: HashMap<&str, &Commit> = commits.iter().map(|commit| (commit.id.as_str(), commit)).collect();
        let mut seen = HashSet::new();
        let first_parent = |commit: &&Commit| by_id.get(commit.parents.first()?.as_str()).copied();
        let line = std::iter::successors(by_id.get(head).copied(), first_parent);
        let mut steps: Vec<Commit> = line.take_while(|commit| seen.insert(&commit.id)).cloned().collect();
        steps.reverse();

        let mut step_of = HashMap::new();
        for (step, commit) in steps.iter().enumerate() {
            let mut open = vec![commit];
            while let Some(commit) = open.pop() {
                if !step_of.contains_key(&commit.id) {
                    step_of.insert(commit.id.clone(), step);
                    open.extend(commit.parents.iter().filter_map(|parent| by_id.get(parent.as_str())));
                }
            }
        }
        Self { steps, step_of }
    }

    pub fn steps(&self) -> &[Commit] {
        &self.steps
    }

    pub fn step_of(&self, commit: &str) -> Option<usize> {
        self.step_of.get(commit).copied()
    }

    pub fn contains(&self, commit: &str) -> bool {
        self.step_of.contains_key(commit)
    }

    /// Every commit, sorted by id.
    pub fn commits(&self) -> Vec<String> {
        let mut all: Vec<String> = self.step_of.keys().cloned().collect();
        all.sort();
        all
    }
}
