//! Finds the stacks whose states a stack's code reads.

use std::collections::{BTreeMap, BTreeSet};

use super::assemble::Assembly;
use crate::adapters::{StateAddress, StateRead};
use crate::core::ids::StackId;
use crate::core::stack::Stack;

/// The stacks by the keys of their states. The ignored ones are among them, because a read may mean one of those.
pub struct StateOwners<'a>(BTreeMap<&'a str, Vec<(&'a Stack, &'a StateAddress)>>);

/// Where the reads of one stack lead.
#[derive(Default)]
pub struct ResolvedReads {
    pub stacks: BTreeSet<StackId>,
    /// For each read that fits several stacks, those stacks.
    pub unclear: BTreeSet<Vec<StackId>>,
    pub unplaced: BTreeSet<UnplacedRead>,
}

/// A read that fits no stack.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct UnplacedRead {
    pub name: String,
    /// The key of the state, unless we know no part of it.
    pub key: Option<String>,
}

impl<'a> StateOwners<'a> {
    pub fn new(assembly: &'a Assembly) -> Self {
        let mut by_key: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for stack in assembly.stacks.iter().chain(&assembly.ignored) {
            if let Some(address) = &assembly.facts[&stack.id].own_state
                && let Some(key) = address.key.whole()
            {
                by_key.entry(key).or_default().push((stack, address));
            }
        }
        Self(by_key)
    }

    /// If several stacks fit one read, the one with the reader's own name wins.
    pub fn read_by(&self, reader: &Stack, reads: &[StateRead]) -> ResolvedReads {
        let mut found = ResolvedReads::default();
        for StateRead { name, address, is_switched_off } in reads {
            let all = address.as_ref().map(|address| self.fitting(address)).unwrap_or_default();
            let candidates = Vec::from_iter(all.iter().filter(|stack| stack.id != reader.id));
            let mut chosen = candidates.clone();
            if chosen.len() > 1 {
                chosen.retain(|stack| stack.name == reader.name);
            }
            let key = address.as_ref().map(|address| address.key.with_stars()).filter(|key| key != "*");
            match chosen[..] {
                [only] => drop(found.stacks.insert(only.id.clone())),
                _ if *is_switched_off => {}
                _ if all.is_empty() => drop(found.unplaced.insert(UnplacedRead { name: name.clone(), key })),
                // The stack reads its own state.
                _ if candidates.is_empty() => {}
                _ => drop(found.unclear.insert(candidates.iter().map(|stack| stack.id.clone()).collect())),
            }
        }
        found
    }

    /// A key of which we know nothing would fit every stack, so we let it fit none.
    fn fitting(&self, read: &StateAddress) -> Vec<&'a Stack> {
        let start = read.key.start();
        if read.key.whole().is_none() && start.is_empty() && read.key.end().is_empty() {
            return Vec::new();
        }
        let near = self.0.range(start..).take_while(|(key, _)| key.starts_with(start));
        let fits = |own: &StateAddress| {
            own.kind == read.kind && own.details.iter().zip(&read.details).all(|(own, read)| own.may_equal(read))
        };
        let with_key = near.filter(|(key, _)| read.key.matches(key)).flat_map(|(_, stacks)| stacks);
        with_key.filter(|(_, own)| fits(own)).map(|(stack, _)| *stack).collect()
    }
}
