//! The order of the previews down a chain. A stack's turn comes as soon as its own dependencies have ended.

use std::collections::{BTreeMap, BTreeSet};

use crate::core::ids::StackId;
use crate::core::stack::Stack;

#[derive(Default)]
pub struct Turns<'a> {
    /// The stacks whose turn has come, and that nobody has taken yet.
    due: Vec<&'a Stack>,
    /// For each stack that waits, how many of its dependencies have yet to end.
    open_dependencies: BTreeMap<&'a StackId, usize>,
    /// For each dependency, the stacks that wait for it.
    waiting: BTreeMap<&'a StackId, Vec<&'a Stack>>,
}

impl<'a> Turns<'a> {
    pub(super) fn add(&mut self, stack: &'a Stack, dependencies: BTreeSet<&'a StackId>) {
        self.due.extend(dependencies.is_empty().then_some(stack));
        self.open_dependencies.insert(&stack.id, dependencies.len());
        dependencies.into_iter().for_each(|id| self.waiting.entry(id).or_default().push(stack));
    }

    /// Gives each stack once.
    pub fn take_due(&mut self) -> Vec<&'a Stack> {
        std::mem::take(&mut self.due)
    }

    /// The stack's preview has ended, or it needs none.
    pub fn end(&mut self, id: &StackId) {
        for stack in self.waiting.remove(id).unwrap_or_default() {
            let open = self.open_dependencies.entry(&stack.id).or_insert(1);
            *open -= 1;
            self.due.extend((*open == 0).then_some(stack));
        }
    }
}
