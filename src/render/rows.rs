//! A diff as the lines of a `diff` block, in as much detail as there is room for.

use std::{collections::BTreeMap, fmt::Write};

use super::escape;
use crate::core::{
    diff::{Change, Diff, Key, Op, Tracking},
    text::count,
};

const TYPE_WIDTH: usize = 44;
const KEY_INDENT: &str = "            ";

#[derive(Debug, Clone, Copy)]
pub struct Detail {
    /// How many destroys have a line of their own. The others are counted by type.
    pub destroys: usize,
    /// Whether the other changes have.
    pub others: bool,
    /// The most keys under one change.
    pub keys: usize,
}

pub struct Rows {
    pub text: String,
    /// Changes without a line of their own.
    pub folded: usize,
    pub keys_cut: bool,
}

impl Detail {
    pub const ALL: Self = Self { destroys: usize::MAX, others: true, keys: usize::MAX };
}

/// Destroys first.
fn rank(change: &Change) -> u8 {
    match change.op() {
        Some(Op::Delete) => 0,
        Some(Op::Replace(_)) => 1,
        Some(Op::Create) => 2,
        Some(Op::Update(_)) => 3,
        None => 4,
    }
}

fn sign(change: &Change) -> char {
    ['-', '-', '+', '!', '#'][usize::from(rank(change))]
}

pub fn rows(diff: &Diff, detail: Detail) -> Rows {
    let mut sorted: Vec<&Change> = diff.changes().iter().collect();
    sorted.sort_by_key(|change| rank(change));
    let width = sorted.iter().map(|change| change.type_name.chars().count()).max().unwrap_or(0).min(TYPE_WIDTH);
    let (destroys, others) = sorted.split_at(sorted.partition_point(|change| change.destroys()));
    let mut rows = Rows { text: String::new(), folded: 0, keys_cut: false };
    for (part, listed) in [(destroys, detail.destroys), (others, if detail.others { usize::MAX } else { 0 })] {
        let (listed, rest) = part.split_at(listed.min(part.len()));
        listed.iter().for_each(|change| rows.add(change, width, detail.keys));
        rows.fold(rest, width);
    }
    if !diff.drift().is_empty() {
        let _ = writeln!(rows.text, "@@ changed outside the code: {} @@", count(diff.drift().len(), "object"));
    }
    for change in diff.drift().iter().filter(|_| detail.others) {
        let word = if change.destroys() { "gone" } else { "changed" };
        let _ = writeln!(
            rows.text,
            "  {word:<7} {:<width$}  {}",
            escape::name(&change.type_name),
            escape::name(&change.name)
        );
        rows.add_keys(change, detail.keys);
    }
    rows
}

impl Rows {
    fn add(&mut self, change: &Change, width: usize, keys: usize) {
        let note = match (change.tracking(), change.op()) {
            (Some(Tracking::Move { from }), _) => format!("  (was {})", escape::name(from)),
            (Some(Tracking::Forget), None) => "  (the object stays)".to_owned(),
            (Some(Tracking::Forget), _) => "  (the old object stays, untracked)".to_owned(),
            (Some(Tracking::Import), Some(_)) => "  (imported first)".to_owned(),
            _ => String::new(),
        };
        let (type_name, name) = (escape::name(&change.type_name), escape::name(&change.name));
        let _ = writeln!(self.text, "{} {:<7} {type_name:<width$}  {name}{note}", sign(change), change.verb());
        self.add_keys(change, keys);
    }

    fn add_keys(&mut self, change: &Change, most: usize) {
        let mut keys: Vec<&Key> = change.keys().iter().collect();
        self.keys_cut |= keys.len() > most;
        if most == 0 {
            return;
        }
        keys.sort_by_key(|key| !key.forces_replace);
        for key in keys.iter().take(most) {
            let side = |value: &Option<String>| match value.as_deref() {
                None => "(absent)".to_owned(),
                Some("") => "\"\"".to_owned(),
                Some(text) => escape::visible(text),
            };
            let values = key
                .shown
                .as_ref()
                .map(|shown| format!("  {} → {}", side(&shown.old), side(&shown.new)))
                .unwrap_or_default();
            let forces = if key.forces_replace && change.destroys() { "  (forces the replace)" } else { "" };
            let _ = writeln!(self.text, "{KEY_INDENT}{}{values}{forces}", escape::name(&key.path));
        }
        if keys.len() > most {
            let _ = writeln!(self.text, "{KEY_INDENT}… and {} more", keys.len() - most);
        }
    }

    /// Like changes become one line with their count.
    fn fold(&mut self, changes: &[&Change], width: usize) {
        let mut alike: BTreeMap<(u8, &str, &str), (&Change, usize)> = BTreeMap::new();
        for change in changes {
            alike.entry((rank(change), change.verb(), &change.type_name)).or_insert((change, 0)).1 += 1;
        }
        for (first, number) in alike.into_values() {
            if number == 1 {
                self.add(first, width, 0);
            } else {
                self.folded += number;
                let _ = writeln!(
                    self.text,
                    "{} {:<7} {:<width$}  × {number}",
                    sign(first),
                    first.verb(),
                    escape::name(&first.type_name)
                );
            }
        }
    }
}
