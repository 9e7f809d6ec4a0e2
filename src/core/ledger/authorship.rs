//! Who made the changes that a deploy applies. With `requireApproval`, each of them needs a second person.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::change::{self, MergedPull, UndeployedChange};
use crate::core::diff::DiffHash;
use crate::core::ids::CommitId;
use crate::core::later_fields::LaterFields;

/// We keep this many of the newest pull requests, and of the older ones only one for each author.
const MOST_PULLS: usize = 16;

/// Merged changes, oldest first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Authorship {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pulls: Vec<MergedPull>,
    /// The newest push of each person.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pushes: Vec<DirectPush>,
}

/// A change that came without a pull request. Its author is the person who pushed it, if GitHub has told us.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DirectPush {
    pub commit: CommitId,
    pub by: Option<String>,
    #[serde(flatten)]
    later: LaterFields,
}

/// A person has posted the deploy command with this hash, and it was not enough by itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Consent {
    pub by: String,
    pub hash: DiffHash,
    #[serde(flatten)]
    later: LaterFields,
}

impl Consent {
    pub fn new(by: &str, hash: DiffHash) -> Self {
        Self { by: by.to_owned(), hash, later: LaterFields::new() }
    }
}

impl Authorship {
    /// A change without a pull request always counts, because no preview has shown that it leaves the stack alone.
    pub fn of(changes: &[UndeployedChange]) -> Self {
        let mut pushes = Vec::new();
        for change in changes.iter().filter(|change| change.pull.is_none()) {
            let push = |by| DirectPush { commit: change.commit.clone(), by, later: LaterFields::new() };
            pushes.extend(change.pushed_by.iter().cloned().map(Some).map(push));
            pushes.extend(change.pushed_by.is_empty().then(|| push(None)));
        }
        Self { pulls: change::responsible_pulls(changes), pushes }
    }

    /// Adds later changes. It may forget a change so as to stay small, but it never forgets an author.
    pub fn add(&mut self, later: &Self) {
        self.pulls.retain(|pull| later.pulls.iter().all(|other| other.number != pull.number));
        self.pulls.extend(later.pulls.iter().cloned());
        keep_newest(&mut self.pulls, MOST_PULLS, |pull| (pull.author.clone(), pull.approved, pull.approvers.clone()));
        self.pushes.extend(later.pushes.iter().cloned());
        keep_newest(&mut self.pushes, 0, |push| push.by.clone());
    }

    pub fn without_approved(&self) -> Self {
        Self { pulls: self.pulls.iter().filter(|pull| !pull.approved).cloned().collect(), pushes: self.pushes.clone() }
    }

    /// The logins that we know, sorted.
    pub fn authors(&self) -> Vec<String> {
        let logins = self.pulls.iter().map(|pull| &pull.author).chain(self.pushes.iter().map(|push| &push.by));
        BTreeSet::from_iter(logins.flatten().cloned()).into_iter().collect()
    }

    /// Whether there are changes, and this person has made them all.
    pub fn is_only_of(&self, person: &str) -> bool {
        let is_theirs = |push: &DirectPush| push.by.as_ref().is_some_and(|by| by.eq_ignore_ascii_case(person));
        *self != Self::default()
            && self.pulls.iter().all(|pull| pull.is_by(person))
            && self.pushes.iter().all(is_theirs)
    }
}

/// Keeps the last `count` items, and before those the last item of each further kind.
fn keep_newest<T, Kind: Eq + std::hash::Hash>(items: &mut Vec<T>, count: usize, kind: impl Fn(&T) -> Kind) {
    let (mut seen, mut passed) = (HashSet::new(), 0);
    items.reverse();
    items.retain(|item| {
        passed += 1;
        seen.insert(kind(item)) || passed <= count
    });
    items.reverse();
}
