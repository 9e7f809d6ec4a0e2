//! Turns what entries and code say of dependencies into the ids of stacks.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
};

use super::{
    assemble::Assembly,
    errors::BadStacks,
    id_index::IdIndex,
    state_owners::{ResolvedReads, StateOwners},
};
use crate::adapters::findings::SetupProblem;
use crate::config::{fields::Located, problem::Problems};
use crate::core::globs;
use crate::core::ids::StackId;
use crate::core::path;
use crate::core::stack::{Circle, DependencyGraph, Stack};
use crate::core::text::did_you_mean;

const AUTO: &str = "auto";
/// It says that the states which fit no stack are those of another repository.
const EXTERNAL: &str = "external";
/// Past this many circles of reads, the next one is an error.
const MOST_CIRCLES: usize = 100;
const EXEMPT_FROM_PROMOTION: &str = " If a stack has no source, give it an entry with `promoteFrom: []`.";

/// The line of the config that declares each pair of a stack and its dependency.
pub type DependencyLines = BTreeMap<(StackId, StackId), usize>;

struct Linker<'a> {
    assembly: &'a Assembly,
    by_dir: BTreeMap<&'a str, Vec<&'a Stack>>,
    owners: StateOwners<'a>,
    ids: OnceCell<IdIndex<'a>>,
}

/// The dependencies of one stack.
#[derive(Default)]
struct Dependencies {
    all: BTreeSet<StackId>,
    /// Those of them that only `auto` gives.
    by_auto: BTreeSet<StackId>,
    /// The stacks whose states the code reads, less those that an entry leaves out.
    read: BTreeSet<StackId>,
    problems: Vec<SetupProblem>,
}

/// Fills in each stack's dependencies, and reports those that name no stack.
pub fn link(assembly: &mut Assembly, problems: &mut Problems) -> DependencyLines {
    let (linker, mut lines, mut found) = (Linker::new(assembly), DependencyLines::new(), Vec::new());
    let retired: BTreeSet<&StackId> =
        assembly.stacks.iter().filter(|it| it.settings.destroy).map(|it| &it.id).collect();
    for stack in &assembly.stacks {
        let dependencies = linker.dependencies(stack, &mut lines, problems);
        for retired in dependencies.all.iter().filter(|id| retired.contains(id) && !stack.settings.destroy) {
            let line = lines.get(&(stack.id.clone(), retired.clone())).copied().unwrap_or_default();
            problems.at(line, BadStacks::DependsOnRetired { stays: &stack.id, retired });
        }
        found.push((dependencies, linker.promotion_sources(stack, &mut lines, problems)));
    }
    let mut ignored_dependents: BTreeMap<StackId, Vec<StackId>> = BTreeMap::new();
    for stack in assembly.ignored.iter().filter(|stack| !stack.settings.destroy && !retired.is_empty()) {
        // A wrong dependency of an ignored stack is no error.
        let dependencies = linker.dependencies(stack, &mut DependencyLines::new(), &mut Problems::new(""));
        for id in dependencies.all.into_iter().filter(|id| retired.contains(id)) {
            ignored_dependents.entry(id).or_default().push(stack.id.clone());
        }
    }
    let promoted_from: BTreeSet<StackId> = found.iter().flat_map(|(_, sources)| sources).cloned().collect();
    let mut by_auto = BTreeMap::new();
    for (stack, (dependencies, sources)) in assembly.stacks.iter_mut().zip(found) {
        stack.ignored_dependents = ignored_dependents.remove(&stack.id).unwrap_or_default();
        stack.is_promoted_from = promoted_from.contains(&stack.id);
        stack.settings.promote_from = sources.into_iter().collect();
        stack.settings.depends_on = dependencies.all.into_iter().collect();
        let facts = assembly.facts.entry(stack.id.clone()).or_default();
        facts.reads_without_dependency = &dependencies.read - &BTreeSet::from_iter(stack.settings.depends_on.clone());
        facts.dependency_problems = dependencies.problems;
        by_auto.extend((!dependencies.by_auto.is_empty()).then(|| (stack.id.clone(), dependencies.by_auto)));
    }
    break_circles(assembly, &by_auto);
    let depended_on = BTreeSet::from_iter(assembly.stacks.iter().flat_map(|it| it.settings.depends_on.clone()));
    assembly.stacks.iter_mut().for_each(|stack| stack.settings.has_dependents = depended_on.contains(&stack.id));
    lines
}

/// Stacks may well read each other, and a config must not stop loading when `auto` learns to see another read.
/// So we leave one such read out of each circle: that of the stack with the fewest dependents.
fn break_circles(assembly: &mut Assembly, by_auto: &BTreeMap<StackId, BTreeSet<StackId>>) {
    for _ in (0..MOST_CIRCLES).take_while(|_| !by_auto.is_empty()) {
        let Err(Circle(mut circle)) = DependencyGraph::new(&assembly.stacks) else { return };
        let dependents = |id| assembly.stacks.iter().filter(|stack| stack.settings.depends_on.contains(id)).count();
        let is_by_auto = |at: &usize| by_auto.get(&circle[*at]).is_some_and(|read| read.contains(&circle[at + 1]));
        let Some(at) = (0..circle.len() - 1).filter(is_by_auto).min_by_key(|at| dependents(&circle[at + 1])) else {
            return;
        };
        circle.pop();
        circle.rotate_left(at);
        circle.push(circle[0].clone());
        for stack in assembly.stacks.iter_mut().filter(|stack| stack.id == circle[0]) {
            stack.settings.depends_on.retain(|id| *id != circle[1]);
        }
        let problem = SetupProblem::Circle(circle.iter().map(ToString::to_string).collect());
        assembly.facts.entry(circle[0].clone()).or_default().dependency_problems.push(problem);
    }
}

impl<'a> Linker<'a> {
    fn new(assembly: &'a Assembly) -> Self {
        let mut by_dir: BTreeMap<_, Vec<_>> = BTreeMap::new();
        assembly.stacks.iter().for_each(|stack| by_dir.entry(stack.path.as_str()).or_default().push(stack));
        Self { assembly, by_dir, owners: StateOwners::new(assembly), ids: OnceCell::new() }
    }

    /// Adds to `lines` where the config declares each dependency.
    fn dependencies(&self, stack: &Stack, lines: &mut DependencyLines, problems: &mut Problems) -> Dependencies {
        let facts = &self.assembly.facts[&stack.id];
        let mut read = self.owners.read_by(stack, &facts.remote_states);
        read.stacks.extend(facts.indirect_dependency_dirs.iter().flat_map(|dir| self.in_dir(dir, stack)));
        read.stacks.retain(|id| *id != stack.id && self.find(id).is_some());
        let (mut by_auto, mut by_name, mut left_out) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for named in &facts.named.depends_on {
            // A stack's id wins over the words that have a meaning here.
            let word = Some(named.text.as_str()).filter(|text| !self.assembly.drivers.contains_key(*text));
            let (ids, into) = match word.unwrap_or_default() {
                AUTO => (Vec::from_iter(read.stacks.iter().cloned()), &mut by_auto),
                EXTERNAL => {
                    read.unplaced.clear();
                    read.unclear.clear();
                    continue;
                }
                word if let Some(text) = word.strip_prefix('!') => {
                    let named = Located { text: text.trim().to_owned(), line: named.line };
                    left_out.extend(self.named("dependsOn", &named, stack, problems));
                    continue;
                }
                _ => (self.named("dependsOn", named, stack, problems), &mut by_name),
            };
            for id in ids {
                lines.entry((stack.id.clone(), id.clone())).or_insert(named.line);
                into.insert(id);
            }
        }
        let mut found = Dependencies { problems: self.problems_of_reads(&read, &by_name), ..Dependencies::default() };
        for dir in &facts.depends_on_dirs {
            let ids = self.in_dir(dir, stack);
            let is_lost = ids.is_empty() && self.assembly.ignored.iter().all(|ignored| ignored.path != *dir);
            found.problems.extend(is_lost.then(|| SetupProblem::DependencyIsNoStack(dir.clone())));
            by_name.extend(ids);
        }
        let all = &(&by_name | &by_auto) - &left_out;
        Dependencies { by_auto: &all - &by_name, read: &read.stacks - &left_out, all, ..found }
    }

    /// A named dependency may be the user's answer to a read that we cannot place, unless the files rule that out.
    fn problems_of_reads(&self, read: &ResolvedReads, by_name: &BTreeSet<StackId>) -> Vec<SetupProblem> {
        let unanswered = read.unclear.iter().filter(|candidates| candidates.iter().all(|id| !by_name.contains(id)));
        let mut problems = Vec::from_iter(
            unanswered.map(|ids| SetupProblem::UnclearDependency(ids.iter().map(ToString::to_string).collect())),
        );
        let explains_a_read =
            |id: &StackId| read.stacks.contains(id) || read.unclear.iter().any(|ids| ids.contains(id));
        let answers = Vec::from_iter(by_name.iter().filter(|id| !explains_a_read(id)));
        // A read with a known key cannot mean a stack whose key we know too, or it would have fitted that stack.
        let has_known_key =
            |id: &StackId| self.assembly.facts[id].own_state.as_ref().is_some_and(|own| own.key.whole().is_some());
        let with_key = read.unplaced.iter().filter(|read| read.key.is_some()).count();
        if read.unplaced.len() > answers.len() || with_key > answers.iter().filter(|id| !has_known_key(id)).count() {
            let names = BTreeSet::from_iter(read.unplaced.iter().map(|read| read.name.clone()));
            problems.push(SetupProblem::UnplacedReads(names.into_iter().collect()));
        }
        problems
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
        if globs::is_glob(&id) {
            let matching = self.ids.get_or_init(|| IdIndex::new(ids())).matching(&id);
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
}
