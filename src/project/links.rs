//! Turns what entries and code say of dependencies into the ids of stacks.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    assemble::{Assembly, StatesRead},
    errors::BadStacks,
};
use crate::adapters::StateAddress;
use crate::config::{fields::Located, problem::Problems};
use crate::core::globs::{self, Globs};
use crate::core::ids::StackId;
use crate::core::path;
use crate::core::stack::Stack;
use crate::core::text::did_you_mean;

const AUTO: &str = "auto";
const EXEMPT_FROM_PROMOTION: &str = " If a stack has no source, give it an entry with `promoteFrom: []`.";

/// The line of the config that declares each pair of a stack and its dependency.
pub type DependencyLines = BTreeMap<(StackId, StackId), usize>;

struct Linker<'a> {
    assembly: &'a Assembly,
    by_dir: BTreeMap<&'a str, Vec<&'a Stack>>,
    by_state: BTreeMap<&'a str, Vec<(&'a Stack, &'a StateAddress)>>,
}

/// Fills in each stack's dependencies, and reports those that name no stack.
pub fn link(assembly: &mut Assembly, problems: &mut Problems) -> DependencyLines {
    let (linker, mut lines, mut found) = (Linker::new(assembly), DependencyLines::new(), Vec::new());
    let retired: BTreeSet<&StackId> =
        assembly.stacks.iter().filter(|it| it.settings.destroy).map(|it| &it.id).collect();
    for stack in &assembly.stacks {
        let read = linker.states_read(stack);
        let all = linker.dependencies(stack, &read, &mut lines, problems);
        for retired in all.iter().filter(|id| retired.contains(id) && !stack.settings.destroy) {
            let line = lines.get(&(stack.id.clone(), retired.clone())).copied().unwrap_or_default();
            problems.at(line, BadStacks::DependsOnRetired { stays: &stack.id, retired });
        }
        found.push((all, linker.promotion_sources(stack, &mut lines, problems), read));
    }
    let mut ignored_dependents: BTreeMap<StackId, Vec<StackId>> = BTreeMap::new();
    for stack in assembly.ignored.iter().filter(|stack| !stack.settings.destroy && !retired.is_empty()) {
        // A wrong dependency of an ignored stack is no error.
        let (read, lines, problems) = (linker.states_read(stack), &mut DependencyLines::new(), &mut Problems::new(""));
        for id in linker.dependencies(stack, &read, lines, problems).into_iter().filter(|id| retired.contains(id)) {
            ignored_dependents.entry(id).or_default().push(stack.id.clone());
        }
    }
    let depended_on: BTreeSet<StackId> = found.iter().flat_map(|(all, ..)| all).cloned().collect();
    let promoted_from: BTreeSet<StackId> = found.iter().flat_map(|(_, sources, _)| sources).cloned().collect();
    for (stack, (all, sources, read)) in assembly.stacks.iter_mut().zip(found) {
        stack.settings.has_dependents = depended_on.contains(&stack.id);
        stack.ignored_dependents = ignored_dependents.remove(&stack.id).unwrap_or_default();
        stack.is_promoted_from = promoted_from.contains(&stack.id);
        stack.settings.promote_from = sources.into_iter().collect();
        stack.settings.depends_on = all.into_iter().collect();
        assembly.facts.entry(stack.id.clone()).or_default().states_read = read;
    }
    lines
}

impl<'a> Linker<'a> {
    fn new(assembly: &'a Assembly) -> Self {
        let mut linker = Self { assembly, by_dir: BTreeMap::new(), by_state: BTreeMap::new() };
        for stack in &assembly.stacks {
            linker.by_dir.entry(&stack.path).or_default().push(stack);
            if let Some(address) = &assembly.facts[&stack.id].own_state
                && let Some(key) = address.key.whole()
            {
                linker.by_state.entry(key).or_default().push((stack, address));
            }
        }
        linker
    }

    /// `read` has the states that the stack reads. Adds to `lines` where the config declares each dependency.
    fn dependencies(
        &self,
        stack: &Stack,
        read: &StatesRead,
        lines: &mut DependencyLines,
        problems: &mut Problems,
    ) -> BTreeSet<StackId> {
        let facts = &self.assembly.facts[&stack.id];
        let mut all: BTreeSet<StackId> = facts.depends_on_dirs.iter().flat_map(|dir| self.in_dir(dir, stack)).collect();
        for named in &facts.named.depends_on {
            let is_auto = named.text == AUTO && !self.assembly.drivers.contains_key(AUTO);
            for id in if is_auto {
                read.stacks.iter().cloned().collect()
            } else {
                self.named("dependsOn", named, stack, problems)
            } {
                lines.entry((stack.id.clone(), id.clone())).or_insert(named.line);
                all.insert(id);
            }
        }
        all
    }

    fn promotion_sources(
        &self,
        stack: &Stack,
        lines: &mut DependencyLines,
        problems: &mut Problems,
    ) -> BTreeSet<StackId> {
        let mut all = BTreeSet::new();
        for named in &self.assembly.facts[&stack.id].named.promote_from {
            for id in self.named("promoteFrom", named, stack, problems) {
                lines.entry((stack.id.clone(), id.clone())).or_insert(named.line);
                all.insert(id);
            }
        }
        all
    }

    fn find(&self, id: &StackId) -> Option<StackId> {
        self.assembly.drivers.contains_key(id).then(|| id.clone())
    }

    /// The stacks in `dir` that `dependent` depends on: the one with its own name if there is one, or else all.
    fn in_dir(&self, dir: &str, dependent: &Stack) -> Vec<StackId> {
        let all = || self.by_dir.get(dir).into_iter().flatten().map(|stack| stack.id.clone()).collect();
        self.find(&StackId::new(dir, dependent.name.as_deref())).map_or_else(all, |namesake| vec![namesake])
    }

    fn named(
        &self,
        key: &str,
        Located { line, text }: &Located,
        dependent: &Stack,
        problems: &mut Problems,
    ) -> Vec<StackId> {
        let (dir, name) = text.split_once(':').map_or((text.as_str(), None), |(dir, name)| (dir, Some(name)));
        let is_relative = matches!(dir.split('/').next(), Some("." | ".."));
        let relative = path::join(&dependent.path, dir).filter(|_| is_relative).map(|dir| StackId::new(&dir, name));
        // `./net` may also mean the stack `net` at the root, which we try first.
        let from_root = StackId::parse(text.trim_start_matches('/'));
        if let Some(id) = self
            .find(&from_root)
            .filter(|id| *id != dependent.id || relative.is_none())
            .or_else(|| self.find(relative.as_ref()?))
        {
            return vec![id];
        }
        let (id, ids) = (relative.unwrap_or(from_root), || self.assembly.drivers.keys());
        if globs::is_glob(&id)
            && let Ok(glob) = Globs::new([id.as_str()])
        {
            let matching: Vec<StackId> = ids().filter(|other| glob.matches_id(other)).cloned().collect();
            if !matching.is_empty() {
                return matching.into_iter().filter(|other| *other != dependent.id).collect();
            }
        }
        if self.assembly.ignored.iter().any(|ignored| ignored.id == id) {
            problems.at(*line, BadStacks::IgnoredDependency { key, id: &id });
        } else if !self.assembly.partial {
            let mut suggestion = did_you_mean(&id, ids().map(StackId::as_str));
            suggestion.extend((key == "promoteFrom").then_some(EXEMPT_FROM_PROMOTION));
            problems.at(*line, BadStacks::UnknownDependency { key, id: &id, suggestion });
        }
        Vec::new()
    }

    /// Finds the stacks whose states `reader` reads. If several stacks fit one read, the one with its own name wins.
    fn states_read(&self, reader: &Stack) -> StatesRead {
        let mut found = StatesRead::default();
        for read in &self.assembly.facts[&reader.id].remote_states {
            let start = read.key.start();
            let near = self.by_state.range(start..).take_while(|(key, _)| key.starts_with(start));
            let fits = |(stack, own): &&(&Stack, &StateAddress)| {
                let details_fit = own.details.iter().zip(&read.details).all(|(own, read)| own.may_equal(read));
                own.kind == read.kind && details_fit && stack.id != reader.id
            };
            let with_key = near.filter(|(key, _)| read.key.matches(key)).flat_map(|(_, stacks)| stacks);
            let mut fitting: Vec<&Stack> = with_key.filter(fits).map(|(stack, _)| *stack).collect();
            let any_fits = !fitting.is_empty();
            if fitting.len() > 1 {
                fitting.retain(|stack| stack.name == reader.name);
            }
            let says_nothing = read.key.whole().is_none() && start.is_empty() && read.key.end().is_empty();
            match fitting[..] {
                [only] if !says_nothing => drop(found.stacks.insert(only.id.clone())),
                _ => found.is_unclear |= any_fits,
            }
        }
        found
    }
}
