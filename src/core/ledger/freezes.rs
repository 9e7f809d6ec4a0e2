//! The freezes that people have set with the `freeze` command.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::core::globs::Globs;
use crate::core::ids::StackId;
use crate::core::later_fields::LaterFields;

/// It keeps its glob, so that it also stops a stack which is added while it lasts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Freeze {
    pub glob: String,
    pub by: String,
    pub reason: String,
    /// The id of the comment that set it. Later comments have higher ids.
    pub comment: u64,
    /// The stacks that it has followed to an id which the glob may not match.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    followed: BTreeSet<StackId>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    thawed: BTreeSet<StackId>,
    #[serde(flatten)]
    later: LaterFields,
}

/// What a `thaw` command does to one freeze.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thaw {
    pub glob: String,
    pub comment: u64,
    /// The stacks that it frees. It is `None` if the freeze ends altogether.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only: Option<Vec<StackId>>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Freezes(Vec<Freeze>);

impl Freeze {
    pub fn new(glob: &str, by: &str, reason: &str, comment: u64) -> Self {
        let (followed, thawed, later) = Default::default();
        Self { glob: glob.to_owned(), by: by.to_owned(), reason: reason.to_owned(), comment, followed, thawed, later }
    }

    /// Gives a test for whether the freeze stops a stack.
    pub fn coverage(&self) -> impl Fn(&StackId) -> bool {
        let glob = Globs::new([&self.glob]).unwrap_or_default();
        move |id| !self.thawed.contains(id) && (self.followed.contains(id) || glob.selects(id))
    }

    /// The same freeze, after the stack has got a new id or has moved to another scope.
    pub fn following(&self, id: &StackId) -> Self {
        Self { followed: self.followed.iter().chain([id]).cloned().collect(), ..self.clone() }
    }

    pub fn thaw_of(&self, id: &StackId) -> Thaw {
        Thaw { glob: self.glob.clone(), comment: self.comment, only: Some(vec![id.clone()]) }
    }

    /// Whether this is the same freeze as `other`, and has been lifted for the stack.
    pub(super) fn is_lifted_copy_of(&self, other: &Self, id: &StackId) -> bool {
        self.is(&other.glob, other.comment) && self.thawed.contains(id)
    }

    fn is(&self, glob: &str, comment: u64) -> bool {
        self.glob == glob && self.comment == comment
    }
}

impl Freezes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Oldest first.
    pub fn all(&self) -> &[Freeze] {
        &self.0
    }

    pub fn of<'a>(&'a self, id: &StackId) -> impl Iterator<Item = &'a Freeze> {
        self.0.iter().filter(|freeze| freeze.coverage()(id))
    }

    /// If the command's job runs again, the stacks that were thawed meanwhile stay so.
    pub(super) fn add(&mut self, new: &Freeze) {
        match self.0.iter_mut().find(|freeze| freeze.is(&new.glob, new.comment)) {
            Some(same) => same.followed.extend(new.followed.iter().cloned()),
            None => self.0.push(new.clone()),
        }
    }

    pub(super) fn thaw(&mut self, thaw: &Thaw) {
        let Some(index) = self.0.iter().position(|freeze| freeze.is(&thaw.glob, thaw.comment)) else { return };
        match &thaw.only {
            Some(ids) => self.0[index].thawed.extend(ids.iter().cloned()),
            None => drop(self.0.remove(index)),
        }
    }

    pub(super) fn follow_rename(&mut self, old: &StackId, new: &StackId) {
        for freeze in &mut self.0 {
            if freeze.thawed.remove(old) {
                freeze.thawed.insert(new.clone());
            } else if freeze.coverage()(old) {
                freeze.thawed.remove(new);
                freeze.followed.insert(new.clone());
            }
        }
    }
}
