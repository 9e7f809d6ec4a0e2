//! Which of today's stacks continues which stack of an earlier commit.

use std::collections::{BTreeMap, HashMap};

use super::{Stack, catalog::Catalog};
use crate::core::diff::Digest;
use crate::core::ids::StackId;

/// For each id that is gone, the id of the stack that has its state now.
pub type Renames = BTreeMap<StackId, StackId>;

/// The stacks of another commit than the one that is checked out.
#[derive(Debug, Default)]
pub struct OtherStacks {
    pub stacks: BTreeMap<StackId, Stack>,
    pub ignored: BTreeMap<StackId, Stack>,
    /// Its config had an error, so stacks may be missing.
    pub is_partial: bool,
}

impl OtherStacks {
    pub fn all(&self) -> impl Iterator<Item = &Stack> {
        self.stacks.values().chain(self.ignored.values())
    }

    /// The renames since this earlier commit.
    pub fn renames(&self, today: &Catalog) -> Renames {
        let successors = Successors::of(today);
        // If two stacks of one directory existed together and seemed to share a state, something that we cannot see
        // keeps their states apart. So neither is a rename of the other.
        let was_its_sibling = |old: &Stack, new: &StackId| self.stacks.get(new).is_some_and(|it| it.path == old.path);
        let by_state = self.all().filter_map(|old| {
            let new = successors.by_state(&old.id, old.state_location?).filter(|new| !was_its_sibling(old, new))?;
            Some((old.id.clone(), new.clone()))
        });
        let was_declared = |(old, new): &(StackId, StackId)| {
            self.stacks.get(new).is_some_and(|stack| stack.settings.renamed_from.contains(old))
        };
        by_state.chain(declared_renames(today).filter(|rename| !was_declared(rename))).collect()
    }

    /// Each of these stacks that is still there, under whichever id, with the stack that it is today.
    pub fn continued<'a>(&'a self, today: &'a Catalog, renames: &Renames) -> Vec<(&'a Stack, &'a Stack)> {
        self.all().filter_map(|old| Some((old, today.get(renames.get(&old.id).unwrap_or(&old.id))?))).collect()
    }
}

/// Finds today's stacks by their states.
pub struct Successors<'a> {
    today: &'a Catalog,
    by_state: HashMap<&'a [u8], Vec<&'a StackId>>,
}

impl<'a> Successors<'a> {
    pub fn of(today: &'a Catalog) -> Self {
        let mut by_state: HashMap<_, Vec<_>> = HashMap::new();
        for stack in today.stacks() {
            stack.state_location.iter().for_each(|state| by_state.entry(state.bytes()).or_default().push(&stack.id));
        }
        Self { today, by_state }
    }

    /// The one stack that has this state now, if no stack has the old id any more.
    pub fn by_state(&self, old: &StackId, state: Digest) -> Option<&'a StackId> {
        match self.by_state.get(state.bytes())?[..] {
            [only] if self.today.get(old).is_none() => Some(only),
            _ => None,
        }
    }
}

/// The renames that `renamedFrom` states.
pub fn declared_renames(today: &Catalog) -> impl Iterator<Item = (StackId, StackId)> {
    let of = |stack: &Stack| -> Vec<_> {
        stack.settings.renamed_from.iter().map(|old| (old.clone(), stack.id.clone())).collect()
    };
    today.stacks().iter().flat_map(of)
}
