//! The share of a repository's stacks that one workflow step handles.

use super::Stack;
use crate::core::globs::Globs;

const STACKS_PER_SHARD: usize = 20;
const STACKS_PER_SLICE: usize = 5;
const MOST_SUGGESTED: usize = 32;

#[derive(Debug, Clone, Default)]
pub struct Scope {
    /// Empty for the step that has no scope.
    pub name: String,
    /// Empty for all stacks.
    pub stacks: Globs,
}

impl Scope {
    /// Only a few characters are allowed, because the name goes unescaped into hidden markers and task names.
    pub fn is_name(text: &str) -> bool {
        text.len() <= 64 && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.' | '/'))
    }

    pub fn holds(&self, stack_id: &str) -> bool {
        self.stacks.is_empty() || self.stacks.matches_id(stack_id)
    }

    /// `base`, or `base:<name>`.
    pub fn label(&self, base: &str) -> String {
        if self.name.is_empty() { base.to_owned() } else { format!("{base}:{}", self.name) }
    }

    /// The start of the hidden marker that opens this scope's comments of one kind.
    pub fn marker(&self, kind: &str) -> String {
        format!("<!-- {} ", self.label(&format!("sluiceway:{kind}")))
    }
}

/// One matrix job's share of the previews, counted from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, derive_more::Display)]
#[display("{index}/{total}")]
pub struct Shard {
    pub index: usize,
    pub total: usize,
}

impl Shard {
    /// The shards for this number of stacks. There is at least one, so that the job that joins their results runs.
    pub fn enough_for(stacks: usize) -> Vec<Self> {
        let total = stacks.div_ceil(STACKS_PER_SHARD).clamp(1, MOST_SUGGESTED);
        (1..=total).map(|index| Self { index, total }).collect()
    }

    /// This shard's stacks. Those of one directory share an init, so a boundary moves by up to a quarter of a share to
    /// keep them together.
    pub fn share<'s, 'a>(self, all: &'s [&'a Stack]) -> &'s [&'a Stack] {
        let slack = all.len() / self.total / 4;
        let is_between_directories = |at: &usize| *at == 0 || *at == all.len() || all[at - 1].path != all[*at].path;
        let edge = |index: usize| {
            let even = (all.len() * index).div_ceil(self.total);
            let near = even.saturating_sub(slack)..=all.len().min(even + slack);
            near.filter(is_between_directories).min_by_key(|at| at.abs_diff(even)).unwrap_or(even)
        };
        &all[edge(self.index - 1)..edge(self.index)]
    }

    /// A share of short slices from all over the list. The stacks that a later push reaches are often neighbours, and
    /// this spreads them over the shards. Shards that run at different times may disagree about which stacks are
    /// kept, so the shares must not depend on that.
    pub fn scattered_share<'a>(self, all: &[&'a Stack]) -> Vec<&'a Stack> {
        let slices = all.len().div_ceil(self.total * STACKS_PER_SLICE).max(1);
        let slice =
            |number: usize| Self { index: self.index + number * self.total, total: slices * self.total }.share(all);
        (0..slices).flat_map(slice).copied().collect()
    }
}

impl std::str::FromStr for Shard {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (index, total) = text.split_once('/').ok_or(())?;
        let number = |text: &str| text.trim().parse().map_err(drop);
        let shard = Self { index: number(index)?, total: number(total)? };
        ((1..=shard.total).contains(&shard.index) && shard.total <= 256).then_some(shard).ok_or(())
    }
}
