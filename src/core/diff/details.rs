//! The description of a change that people read. No hash covers it, so rewording it voids no review.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{Change, Op};

/// We point out a change with unusual values only in a group of at least this many similar changes.
const FEWEST_ALIKE: usize = 5;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Details {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<Line>,
    /// The number of further lines that are left out.
    #[serde(skip_serializing_if = "is_zero")]
    pub more: usize,
    /// The attributes that change only because the provider computes them again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recomputed: Vec<String>,
    /// Nearly all changes with these lines set the same values, and this one does not.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub other_values: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Line {
    pub path: String,
    pub mark: LineKind,
    /// How many elements a list gains, and how many it loses.
    #[serde(skip_serializing_if = "is_zero")]
    pub added: usize,
    #[serde(skip_serializing_if = "is_zero")]
    pub removed: usize,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub forces_replace: bool,
    /// `old`, `new` and `text` are filled in only if the config lets people see this path's values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new: Option<String>,
    /// What differs in a long text. Each line starts with `-`, `+` or a space.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub text: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LineKind {
    #[default]
    Changed,
    Added,
    Removed,
    /// The new value is known only after the deploy.
    Unknown,
    /// A list has gained or lost elements.
    Elements,
    Reordered,
}

/// An output that changes.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ChangedOutput {
    pub name: String,
    pub mark: LineKind,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

impl Details {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Lists only the changed paths, for a change that no adapter has described.
    pub fn of_keys(change: &Change) -> Self {
        let line = |key: &super::Key| Line {
            forces_replace: key.forces_replace && change.destroys(),
            old: key.shown.as_ref().and_then(|shown| shown.old.clone()),
            new: key.shown.as_ref().and_then(|shown| shown.new.clone()),
            ..Line::new(&key.path, LineKind::Changed)
        };
        Self { lines: change.keys().iter().map(line).collect(), ..Self::default() }
    }
}

impl Line {
    pub fn new(path: &str, mark: LineKind) -> Self {
        Self { path: path.to_owned(), mark, ..Self::default() }
    }
}

/// Attaches details to the changes of one diff. Equal details are stored once, since a large diff repeats a few.
#[derive(Default)]
pub struct Described {
    distinct: HashSet<Arc<Details>>,
    /// The indexes of the updates, grouped by their details and then by a digest of the values that they set.
    updates: HashMap<Arc<Details>, HashMap<u64, Vec<usize>>>,
}

impl Described {
    /// Appends the change. `values` is a digest of the values that it sets, and never leaves this type.
    pub fn push(&mut self, changes: &mut Vec<Change>, change: Change, details: Details, values: u64) {
        let shared = self.distinct.get(&details).cloned().unwrap_or_else(|| Arc::new(details));
        self.distinct.insert(shared.clone());
        if matches!(change.op(), Some(Op::Update(_))) {
            self.updates.entry(shared.clone()).or_default().entry(values).or_default().push(changes.len());
        }
        changes.push(Change { details: (!shared.is_empty()).then_some(shared), ..change });
    }

    /// Where four in five updates with the same details set the same values, marks the others as unusual.
    pub fn mark_odd_ones(self, changes: &mut [Change]) {
        for (details, by_values) in self.updates {
            let total: usize = by_values.values().map(Vec::len).sum();
            let usual = by_values.values().map(Vec::len).max().unwrap_or_default();
            if total >= FEWEST_ALIKE && usual * 5 >= total * 4 {
                let odd = Arc::new(Details { other_values: true, ..(*details).clone() });
                for index in by_values.into_values().filter(|indexes| indexes.len() < usual).flatten() {
                    changes[index].details = Some(odd.clone());
                }
            }
        }
    }
}
