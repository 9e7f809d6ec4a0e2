//! The files of one commit, and the edits that lead from one commit to the next.

use std::fmt;

use sluiceway::core::{
    diff::{Digest, hash},
    stack::FileChange,
};

use super::{
    layout::{CONFIG, Entry, Layout, WORKFLOW},
    stacks::{Objects, SLOTS, STACKS},
};

#[derive(Clone, Copy)]
pub struct Tree {
    /// A removed stack keeps its code here, and has it again if it comes back.
    pub code: [Objects; STACKS.len()],
    pub layout: Layout,
}

#[derive(Clone, Copy)]
pub enum Edit {
    Set {
        stack: usize,
        slot: usize,
        value: u8,
    },
    Configure(usize, Entry),
    /// The workflow's one step becomes two, each with a scope.
    Split,
    /// The workflow pins the next version of the action.
    Bump,
}

impl fmt::Debug for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Set { stack, slot, value } => write!(f, "{}[{slot}]={value}", STACKS[*stack]),
            Self::Configure(stack, entry) => write!(f, "{}: {entry:?}", STACKS[*stack]),
            Self::Split => f.write_str("two scopes"),
            Self::Bump => f.write_str("a bump of the workflow"),
        }
    }
}

impl Edit {
    pub fn stack(&self) -> Option<usize> {
        if let Self::Set { stack, .. } | Self::Configure(stack, _) = self { Some(*stack) } else { None }
    }

    /// Whether git can merge the edit, which was made on `base`, into `onto`.
    pub fn merges(&self, base: &Layout, onto: &Layout) -> bool {
        match *self {
            Self::Set { stack, .. } => base.has(stack) == onto.has(stack),
            Self::Configure(stack, _) => base.entries[stack] == onto.entries[stack],
            Self::Split => !onto.two_scopes,
            Self::Bump => base.pin == onto.pin,
        }
    }
}

impl Tree {
    pub fn with(mut self, edits: &[Edit]) -> Self {
        for edit in edits {
            match *edit {
                Edit::Set { stack, slot, value } => self.code[stack][slot] = value,
                Edit::Configure(stack, entry) => self.layout.entries[stack] = entry,
                Edit::Split => self.layout.two_scopes = true,
                Edit::Bump => self.layout.pin += 1,
            }
        }
        self
    }

    pub fn text(&self, file: &str) -> Option<String> {
        self.layout.text(file).or_else(|| {
            let (directory, slot) = file.split_once('/')?;
            let stack = self.layout.stacks().find(|stack| self.layout.id(*stack) == directory)?;
            Some(self.code[stack].get(slot.parse::<usize>().ok()?)?.to_string())
        })
    }

    pub fn files(&self) -> Vec<(String, Digest)> {
        let with_digest = |file: String| (file.clone(), hash::of_text(&format!("{file} {:?}", self.text(&file))));
        self.layout.files().map(with_digest).collect()
    }

    /// How the files of this tree became those of the other.
    pub fn changes_to(&self, new: &Self) -> Vec<FileChange> {
        let mut changes = Vec::new();
        for stack in 0..STACKS.len() {
            let (before, after) = (self.layout.files_of(stack), new.layout.files_of(stack));
            match (self.layout.has(stack), new.layout.has(stack)) {
                (false, false) => {}
                (false, true) => changes.extend(after.map(FileChange::Added)),
                (true, false) => changes.extend(before.map(|file| FileChange::Removed(file.clone(), self.text(&file)))),
                _ if self.layout.id(stack) != new.layout.id(stack) => {
                    changes.extend(before.zip(after).map(|(from, to)| FileChange::Renamed { from, to }));
                }
                _ => {
                    let slots = (0..SLOTS).filter(|slot| self.code[stack][*slot] != new.code[stack][*slot]);
                    changes.extend(slots.map(|slot| FileChange::Modified(new.layout.file(stack, slot))));
                }
            }
        }
        let differs = |file: &&str| self.layout != new.layout && self.text(file) != new.text(file);
        changes.extend([CONFIG, WORKFLOW].into_iter().filter(differs).map(|file| FileChange::Modified(file.into())));
        changes
    }
}
