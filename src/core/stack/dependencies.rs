//! Which stack goes before which: dependencies, and the sources of promotions.

use std::collections::{BTreeMap, BTreeSet};

use super::Stack;
use crate::core::ids::StackId;

type Edges = BTreeMap<StackId, Vec<StackId>>;

#[derive(Debug, Default)]
pub struct DependencyGraph {
    dependencies: Edges,
    dependents: Edges,
    /// These two have the dependencies and the promotions together.
    earlier: Edges,
    later: Edges,
    /// Every stack has a higher rank than those that go before it.
    rank: BTreeMap<StackId, usize>,
}

/// Stacks that depend on each other in a circle. The first one is repeated at the end.
#[derive(Debug)]
pub struct Circle(pub Vec<StackId>);

impl DependencyGraph {
    /// Every dependency must be one of `stacks`.
    pub fn new(stacks: &[Stack]) -> Result<Self, Circle> {
        let mut graph = Self::default();
        for stack in stacks {
            graph.dependencies.insert(stack.id.clone(), stack.settings.depends_on.clone());
            for dependency in &stack.settings.depends_on {
                graph.dependents.entry(dependency.clone()).or_default().push(stack.id.clone());
            }
            let earlier = BTreeSet::from_iter(stack.settings.depends_on.iter().chain(&stack.settings.promote_from));
            earlier.iter().for_each(|id| graph.later.entry((*id).clone()).or_default().push(stack.id.clone()));
            graph.earlier.insert(stack.id.clone(), earlier.into_iter().cloned().collect());
        }
        graph.rank = graph.ranks();
        graph.circle().map_or(Ok(graph), Err)
    }

    /// Ranks each stack after its dependencies. A stack that is in a circle, or depends on one, gets no rank.
    fn ranks(&self) -> BTreeMap<StackId, usize> {
        let mut unranked: BTreeMap<&StackId, usize> =
            self.earlier.iter().map(|(id, dependencies)| (id, dependencies.len())).collect();
        let mut ready: BTreeSet<&StackId> = self.earlier.keys().filter(|id| unranked[id] == 0).collect();
        let mut ranks = BTreeMap::new();
        while let Some(id) = ready.pop_first() {
            ranks.insert(id.clone(), ranks.len());
            for dependent in self.later.get(id).into_iter().flatten() {
                let left = unranked.entry(dependent).or_default();
                *left -= 1;
                if *left == 0 {
                    ready.insert(dependent);
                }
            }
        }
        ranks
    }

    /// Finds a circle by following the dependencies that have no rank, until a stack comes up twice.
    fn circle(&self) -> Option<Circle> {
        let lacks_rank = |id: &&StackId| !self.rank.contains_key(*id);
        let mut walk: Vec<StackId> = Vec::new();
        let mut id = self.earlier.keys().find(lacks_rank)?;
        loop {
            let seen_at = walk.iter().position(|earlier| earlier == id);
            walk.push(id.clone());
            if let Some(start) = seen_at {
                return Some(Circle(walk.split_off(start)));
            }
            id = self.earlier[id].iter().find(lacks_rank)?;
        }
    }

    pub fn rank(&self, id: &StackId) -> usize {
        self.rank.get(id).copied().unwrap_or_default()
    }

    /// All that the stack depends on, directly or not.
    pub fn dependencies(&self, id: &StackId) -> BTreeSet<&StackId> {
        reachable(&self.dependencies, [id])
    }

    pub fn dependencies_of_all<'a>(&self, ids: impl IntoIterator<Item = &'a StackId>) -> BTreeSet<&StackId> {
        reachable(&self.dependencies, ids)
    }

    /// All that may wait for any of the stacks, through dependencies or promotions.
    pub fn followers<'a>(&self, ids: impl IntoIterator<Item = &'a StackId>) -> BTreeSet<&StackId> {
        reachable(&self.later, ids)
    }

    /// All that goes before any of the stacks, through dependencies or promotions.
    pub fn forerunners<'a>(&self, ids: impl IntoIterator<Item = &'a StackId>) -> BTreeSet<&StackId> {
        reachable(&self.earlier, ids)
    }

    pub fn direct_dependents(&self, id: &StackId) -> &[StackId] {
        self.dependents.get(id).map_or(&[], Vec::as_slice)
    }

    /// All that depends on any of the stacks, directly or not.
    pub fn dependents<'a>(&self, ids: impl IntoIterator<Item = &'a StackId>) -> BTreeSet<&StackId> {
        reachable(&self.dependents, ids)
    }
}

fn reachable<'a, 'b>(edges: &'a Edges, from: impl IntoIterator<Item = &'b StackId>) -> BTreeSet<&'a StackId> {
    let mut found = BTreeSet::new();
    let mut open: Vec<&StackId> = from.into_iter().filter_map(|id| edges.get(id)).flatten().collect();
    while let Some(id) = open.pop() {
        if found.insert(id) {
            open.extend(edges.get(id).into_iter().flatten());
        }
    }
    found
}
