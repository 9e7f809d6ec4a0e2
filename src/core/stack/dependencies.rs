//! Dependencies between stacks.

use std::collections::{BTreeMap, BTreeSet};

use super::Stack;

#[derive(Debug, Default)]
pub struct DependencyGraph {
    needs: BTreeMap<String, Vec<String>>,
    needed_by: BTreeMap<String, Vec<String>>,
    /// Every stack comes after its dependencies.
    rank: BTreeMap<String, usize>,
}

impl DependencyGraph {
    /// The error is a circle of ids, with the first again at its end. Every dependency must be one of `stacks`.
    pub fn new(stacks: &[Stack]) -> Result<Self, Vec<String>> {
        let mut graph = Self::default();
        for stack in stacks {
            graph.needs.insert(stack.id.clone(), stack.settings.depends_on.clone());
            for need in &stack.settings.depends_on {
                graph.needed_by.entry(need.clone()).or_default().push(stack.id.clone());
            }
        }
        let mut open: BTreeMap<&String, usize> = graph.needs.iter().map(|(id, needs)| (id, needs.len())).collect();
        let mut ready: BTreeSet<&String> = open.iter().filter(|(_, left)| **left == 0).map(|(id, _)| *id).collect();
        while let Some(id) = ready.pop_first() {
            open.remove(id);
            graph.rank.insert(id.clone(), graph.rank.len());
            for dependent in graph.needed_by.get(id).into_iter().flatten() {
                if let Some(left) = open.get_mut(dependent) {
                    *left -= 1;
                    ready.extend((*left == 0).then_some(dependent));
                }
            }
        }
        let mut walk: Vec<String> = Vec::new();
        let mut next = open.keys().next().copied();
        while let Some(id) = next {
            let seen = walk.iter().position(|earlier| earlier == id);
            walk.push(id.clone());
            if let Some(start) = seen {
                return Err(walk.split_off(start));
            }
            next = graph.needs[id].iter().find(|need| open.contains_key(need));
        }
        Ok(graph)
    }

    pub fn rank(&self, id: &str) -> usize {
        self.rank.get(id).copied().unwrap_or_default()
    }

    /// All that the stack depends on, directly or not.
    pub fn dependencies(&self, id: &str) -> BTreeSet<&str> {
        reach(&self.needs, [id])
    }

    /// All that depends on any of the stacks, directly or not.
    pub fn dependents<'a>(&self, ids: impl IntoIterator<Item = &'a str>) -> BTreeSet<&str> {
        reach(&self.needed_by, ids)
    }
}

fn reach<'a, 'b>(
    edges: &'a BTreeMap<String, Vec<String>>,
    from: impl IntoIterator<Item = &'b str>,
) -> BTreeSet<&'a str> {
    let mut found = BTreeSet::new();
    let mut open: Vec<&String> = from.into_iter().filter_map(|id| edges.get(id)).flatten().collect();
    while let Some(id) = open.pop() {
        if found.insert(id.as_str()) {
            open.extend(edges.get(id).into_iter().flatten());
        }
    }
    found
}
