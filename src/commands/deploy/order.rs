//! Which stack of a rollout waits for which.

use std::collections::{BTreeMap, BTreeSet};

use crate::core::{ids::StackId, stack::dependencies::DependencyGraph};

/// A stack waits for all that it depends on, until a removal turns the two around.
pub struct Order<'a> {
    needs: BTreeMap<&'a StackId, BTreeSet<&'a StackId>>,
    ended: BTreeSet<&'a StackId>,
}

impl<'a> Order<'a> {
    pub fn new(graph: &'a DependencyGraph, ids: impl Iterator<Item = &'a StackId>) -> Self {
        Self { needs: ids.map(|id| (id, graph.dependencies(id))).collect(), ended: BTreeSet::new() }
    }

    /// Some of them may have no part in the rollout.
    pub fn needs(&self, id: &StackId) -> &BTreeSet<&'a StackId> {
        &self.needs[id]
    }

    pub fn is_ready(&self, id: &StackId) -> bool {
        self.needs(id).iter().all(|need| !self.needs.contains_key(need) || self.ended.contains(need))
    }

    pub fn end(&mut self, id: &'a StackId) {
        self.ended.insert(id);
    }

    pub fn ended(&self) -> usize {
        self.ended.len()
    }

    /// Lets the dependent go first, unless it also waits for the dependency by way of a third stack.
    pub fn turn_around(&mut self, dependency: &'a StackId, dependent: &'a StackId) {
        let waited = self.needs.entry(dependent).or_default().remove(dependency);
        match (waited, self.waits_for(dependent, dependency)) {
            (false, _) => {}
            (true, true) => drop(self.needs.entry(dependent).or_default().insert(dependency)),
            (true, false) => drop(self.needs.entry(dependency).or_default().insert(dependent)),
        }
    }

    fn waits_for(&self, from: &'a StackId, to: &StackId) -> bool {
        let (mut open, mut seen) = (vec![from], BTreeSet::new());
        while let Some(id) = open.pop() {
            open.extend(self.needs.get(id).into_iter().flatten().filter(|need| seen.insert(**need)));
        }
        seen.contains(to)
    }
}
