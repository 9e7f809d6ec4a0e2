//! Which of today's stacks continues which stack of an earlier commit.

use std::collections::BTreeMap;

use super::{Stack, catalog::Catalog};
use crate::core::diff::Digest;
use crate::core::ids::StackId;

/// For each id that is gone, the id of the stack that has its state now.
pub type Renames = BTreeMap<StackId, StackId>;

/// What we last knew of a stack that has left the scope, and that may come back.
#[derive(Debug, Clone, Default)]
pub struct LastSeen {
    /// Where its state is, if we know that.
    pub state: Option<Digest>,
    pub dependencies: Vec<StackId>,
}

impl LastSeen {
    pub fn of(stack: &Stack, state: Option<Digest>) -> Self {
        // A retired stack reads no outputs.
        let dependencies = if stack.settings.destroy { Vec::new() } else { stack.settings.depends_on.clone() };
        Self { state, dependencies }
    }
}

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

    /// A catalog for looking these stacks up. It knows neither their files nor their dependencies.
    pub fn into_catalog(self) -> Catalog {
        Catalog::new(self.stacks.into_values().collect(), Default::default(), Default::default())
    }

    /// The renames since this earlier commit.
    pub fn renames(&self, today: &Catalog) -> Renames {
        let by_state = self.all().filter_map(|old| Some((old.id.clone(), self.successor(old, today)?.clone())));
        let was_declared = |(old, new): &(StackId, StackId)| {
            self.stacks.get(new).is_some_and(|stack| stack.settings.renamed_from.contains(old))
        };
        by_state.chain(declared_renames(today).filter(|rename| !was_declared(rename))).collect()
    }

    /// The one stack that has the state of a stack which is gone.
    fn successor<'a>(&self, old: &Stack, today: &'a Catalog) -> Option<&'a StackId> {
        let location = old.state_location.filter(|_| today.get(&old.id).is_none())?;
        let is_new = |stack: &&Stack| !self.stacks.contains_key(&stack.id);
        let mut candidates: Vec<&Stack> =
            today.with_state_at(location).filter(|stack| is_new(stack) || stack.shares_state_with(old)).collect();
        // A stack's own variables may select its state in a way that we cannot see, so they break a tie.
        let has_rivals = self.all().any(|other| other.state_location == Some(location) && other.id != old.id);
        if candidates.len() > 1 || has_rivals {
            candidates.retain(|stack| stack.settings.env == old.settings.env);
        }
        if let [only] = candidates[..] { Some(&only.id) } else { None }
    }

    /// Each of these stacks that is still there, under whichever id, with the stack that it is today.
    /// If a stack has moved to another state and a new stack has its old one, both continue it.
    pub fn continued<'a>(&'a self, today: &'a Catalog, renames: &Renames) -> Vec<(&'a Stack, &'a Stack)> {
        let by_id = self.all().filter_map(|old| Some((old, today.get(renames.get(&old.id).unwrap_or(&old.id))?)));
        let mut pairs = Vec::from_iter(by_id);
        let moved = pairs.iter().filter(|(old, now)| old.state_location != now.state_location);
        let heirs = moved.flat_map(|(old, _)| {
            let with_its_state = old.state_location.into_iter().flat_map(|location| today.with_state_at(location));
            with_its_state.filter(|stack| !self.stacks.contains_key(&stack.id)).map(|stack| (*old, stack))
        });
        pairs.extend(Vec::from_iter(heirs));
        pairs
    }
}

/// The renames that `renamedFrom` states.
pub fn declared_renames(today: &Catalog) -> impl Iterator<Item = (StackId, StackId)> {
    let of = |stack: &Stack| -> Vec<_> {
        stack.settings.renamed_from.iter().map(|old| (old.clone(), stack.id.clone())).collect()
    };
    today.stacks().iter().flat_map(of)
}
