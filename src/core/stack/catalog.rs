//! All stacks of a repository, with the index of the files that they read and the graph of their dependencies.

use std::collections::HashMap;

use super::{
    Stack,
    claims::{Changed, Claims, Index},
    dependencies::DependencyGraph,
    scope::Scope,
};
use crate::core::diff::Digest;
use crate::core::ids::StackId;

#[derive(Debug)]
pub struct Catalog {
    stacks: Vec<Stack>,
    /// Indexes into `stacks`.
    by_state_location: HashMap<Digest, Vec<usize>>,
    pub index: Index,
    pub graph: DependencyGraph,
}

impl Catalog {
    pub fn new(mut stacks: Vec<Stack>, index: Index, graph: DependencyGraph) -> Self {
        stacks.sort_by(|a, b| a.id.cmp(&b.id));
        let mut by_state_location: HashMap<_, Vec<_>> = HashMap::new();
        for (position, location) in stacks.iter().enumerate().filter_map(|(at, it)| Some((at, it.state_location?))) {
            by_state_location.entry(location).or_default().push(position);
        }
        Self { stacks, by_state_location, index, graph }
    }

    /// Sorted by id.
    pub fn stacks(&self) -> &[Stack] {
        &self.stacks
    }

    pub fn get(&self, id: &StackId) -> Option<&Stack> {
        let found = self.stacks.binary_search_by(|stack| stack.id.cmp(id));
        found.ok().map(|index| &self.stacks[index])
    }

    /// The stack that a person means by a typed id, which they may have copied from a command that we offered.
    pub fn find(&self, typed: &StackId) -> Option<&Stack> {
        self.get(typed).or_else(|| {
            self.stacks.iter().find(|stack| StackId::parse(&stack.id) == *typed || stack.id.is_copied_as(typed))
        })
    }

    pub fn with_state_at(&self, location: Digest) -> impl Iterator<Item = &Stack> {
        self.by_state_location.get(&location).into_iter().flatten().map(|position| &self.stacks[*position])
    }

    /// The other stacks of the scope that have the same state as this one, as after a directory was copied with its
    /// backend. A stack of another scope is no twin, because that scope may log in to another backend.
    pub fn twins_within<'a>(&'a self, scope: &'a Scope, stack: &'a Stack) -> impl Iterator<Item = &'a Stack> {
        let same_place = stack.state_location.into_iter().flat_map(|location| self.with_state_at(location));
        same_place.filter(|other| other.shares_state_with(stack) && scope.holds(&other.id))
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.stacks.iter().map(|stack| stack.id.as_str())
    }

    pub fn within<'a>(&'a self, scope: &'a Scope) -> impl Iterator<Item = &'a Stack> {
        self.stacks.iter().filter(|stack| scope.holds(&stack.id))
    }

    /// The stacks of the scope that the change claims.
    pub fn claims(&self, changed: &Changed, scope: &Scope) -> Claims {
        let mut claims = self.index.claims(changed);
        claims.retain(|id, _| self.get(id).is_some() && scope.holds(id));
        claims
    }
}
