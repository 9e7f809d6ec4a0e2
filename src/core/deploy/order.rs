//! Which stack of a run waits for which.

use std::collections::{BTreeMap, BTreeSet};

use crate::core::ids::StackId;
use crate::core::stack::DependencyGraph;

/// A stack waits for all that it depends on or is promoted from, unless [`Order::turn_around`] has reversed a pair.
pub struct Order<'a> {
    needs: BTreeMap<&'a StackId, BTreeSet<&'a StackId>>,
    ended: BTreeSet<&'a StackId>,
}

impl<'a> Order<'a> {
    pub fn new(graph: &'a DependencyGraph, ids: impl Iterator<Item = &'a StackId>) -> Self {
        Self { needs: ids.map(|id| (id, graph.forerunners([id]))).collect(), ended: BTreeSet::new() }
    }

    /// The stacks that must go before this one. Some of them may not be in the run.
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

    /// Does nothing if the later stack is not in the run.
    pub fn put_before(&mut self, earlier: &'a StackId, later: &StackId) {
        if let Some(needs) = self.needs.get_mut(later) {
            needs.insert(earlier);
        }
    }

    /// Lets the dependent go first, unless it also waits for the dependency by way of a third stack.
    pub fn turn_around(&mut self, dependency: &'a StackId, dependent: &'a StackId) {
        let waited = self.needs.entry(dependent).or_default().remove(dependency);
        if waited {
            let must_stay = self.waits_for(dependent, dependency);
            let (later, earlier) = if must_stay { (dependent, dependency) } else { (dependency, dependent) };
            self.needs.entry(later).or_default().insert(earlier);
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
