//! Lays the entries' settings over the stacks, and links their dependencies.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use super::{
    candidates::{Candidate, Candidates},
    entries::{Entries, Entry},
};
use crate::{
    adapters::{Found, driver::Driver},
    config::{fields::Located, problem::Problems},
    core::{
        globs::Globs,
        ids::StackId,
        stack::{Settings, Stack},
    },
    render::config::{
        did_you_mean,
        stacks::{self, BadEntry, BadStacks, Warning},
    },
    repo::Repo,
};

#[derive(Default)]
pub struct Assembly {
    pub stacks: Vec<Stack>,
    pub ignored: Vec<Stack>,
    pub drivers: BTreeMap<StackId, Rc<dyn Driver>>,
    /// The dependencies that entries name for each stack.
    named: BTreeMap<StackId, Vec<Located>>,
    /// The directories that each stack depends on by its own files.
    implied: BTreeMap<StackId, Vec<String>>,
    /// Stack ids, by what seems to locate their state.
    states: BTreeMap<String, Vec<StackId>>,
    /// An entry was wrong, so an id that seems unknown may be one of its stacks.
    partial: bool,
}

impl Assembly {
    pub fn new(repo: &Repo, entries: &Entries, defaults: &Settings, ignore: &Globs, problems: &mut Problems) -> Self {
        let candidates = Candidates::find(repo, &entries.list, problems);
        let mut assembly = Self { partial: entries.partial || candidates.partial, ..Self::default() };

        let entries = &entries.list;
        let only_settings: Vec<usize> = (0..entries.len()).filter(|&index| entries[index].tool().is_none()).collect();
        let mut unused: BTreeSet<usize> = only_settings.iter().copied().collect();
        for (id, candidate) in candidates.by_id {
            let mut settings = defaults.clone();
            for index in layers(repo, entries, &only_settings, &candidate) {
                unused.remove(&index);
                let dependencies = entries[index].apply(candidate.name.as_deref(), &mut settings, problems);
                assembly.named.entry(id.clone()).or_default().extend(dependencies);
            }
            assembly.add(id, candidate, settings, ignore, problems);
        }
        if !assembly.partial {
            unused.into_iter().for_each(|index| assembly.report_unused(&entries[index], problems));
        }
        assembly.warn(problems);
        assembly
    }

    fn add(&mut self, id: StackId, candidate: Candidate, settings: Settings, ignore: &Globs, problems: &mut Problems) {
        let Found { path, tool, reads, depends_on_dirs, state, warning, needs_refresh, driver } = candidate.found;
        let stack =
            Stack { id: id.clone(), path, name: candidate.name, tool: tool.to_owned(), settings, reads, needs_refresh };
        if ignore.matches_id(&id) {
            self.ignored.push(stack);
            return;
        }
        if id.contains(char::is_control) || id.trim() != id.as_str() {
            problems.at(0, BadStacks::UntypableId(&id));
        }
        if let Some(state) = state {
            self.states.entry(format!("{state} {:?}", stack.settings.env)).or_default().push(id.clone());
        }
        problems.warnings.extend(warning);
        self.implied.insert(id.clone(), depends_on_dirs);
        self.drivers.insert(id, driver);
        self.stacks.push(stack);
    }

    fn report_unused(&self, entry: &Entry, problems: &mut Problems) {
        let at_its_path = self.stacks.iter().filter(|stack| entry.matches_dir(&stack.path));
        let at_its_path: Vec<&StackId> = at_its_path.map(|stack| &stack.id).take(5).collect();
        let suggestion = if at_its_path.is_empty() {
            did_you_mean(&entry.path, self.stacks.iter().chain(&self.ignored).map(|stack| stack.id.as_str()))
        } else {
            stacks::path_has(&at_its_path)
        };
        problems.at(entry.line, BadEntry::SettingsForNothing { path: &entry.path, suggestion });
    }

    /// Fills in each stack's dependencies, and reports those that name no stack.
    pub fn link(&mut self, problems: &mut Problems) {
        let mut by_dir: BTreeMap<&str, Vec<&Stack>> = BTreeMap::new();
        for stack in &self.stacks {
            by_dir.entry(&stack.path).or_default().push(stack);
        }
        let mut lists = Vec::new();
        for stack in &self.stacks {
            let named = self.named.get(&stack.id).into_iter().flatten();
            let mut all: BTreeSet<StackId> = named.filter_map(|named| self.resolve(named, problems)).collect();
            for in_dir in self.implied[&stack.id].iter().filter_map(|dir| by_dir.get(dir.as_str())) {
                all.extend(namesake_or_all(in_dir, stack).iter().map(|other| other.id.clone()));
            }
            lists.push(all);
        }
        let depended_on: BTreeSet<StackId> = lists.iter().flatten().cloned().collect();
        for (stack, list) in self.stacks.iter_mut().zip(lists) {
            stack.settings.has_dependents = depended_on.contains(&stack.id);
            stack.settings.depends_on = list.into_iter().collect();
        }
    }

    fn resolve(&self, named: &Located, problems: &mut Problems) -> Option<StackId> {
        let Located { line, text } = named;
        if let Some((id, _)) = self.drivers.get_key_value(text.as_str()) {
            return Some(id.clone());
        }
        if self.ignored.iter().any(|ignored| ignored.id.as_str() == text) {
            problems.at(*line, BadStacks::IgnoredDependency(text));
        } else if !self.partial {
            let suggestion = did_you_mean(text, self.drivers.keys().map(StackId::as_str));
            problems.at(*line, BadStacks::UnknownDependency { id: text, suggestion });
        }
        None
    }

    /// The line of the first dependency in a chain of ids that an entry names.
    pub fn line_of_dependency(&self, chain: &[StackId]) -> usize {
        let naming = |pair: &[StackId]| self.named.get(&pair[0])?.iter().find(|named| named.text == pair[1].as_str());
        chain.windows(2).find_map(naming).map_or(0, |named| named.line)
    }

    /// Warns of stacks that seem to share a state, and of those whose files cannot be told.
    fn warn(&self, problems: &mut Problems) {
        for ids in self.states.values().filter(|ids| ids.len() > 1) {
            problems.warn(Warning::SharedState(ids));
        }
        for stack in &self.stacks {
            if !stack.lacks_refresh_for().is_empty() {
                problems.warn(Warning::NeedsRefresh { dir: &stack.path, types: stack.lacks_refresh_for() });
            }
            if let Some(why) = &stack.reads.opaque {
                problems.warn(Warning::Opaque { stack: &stack.id, why });
            }
        }
    }
}

/// The entries that give a stack its settings, in the order in which they apply. Those with a name come last.
fn layers(repo: &Repo, entries: &[Entry], only_settings: &[usize], candidate: &Candidate) -> Vec<usize> {
    let covers = |&index: &usize| entries[index].covers(repo, &candidate.found.path, &candidate.name);
    let mut layers: Vec<usize> =
        candidate.entry.into_iter().chain(only_settings.iter().copied().filter(covers)).collect();
    layers.sort_by_key(|&index| entries[index].is_named());
    layers
}

/// Of the stacks in a directory, `prod` depends only on `prod` if there is one.
fn namesake_or_all<'a>(in_dir: &'a [&'a Stack], dependent: &Stack) -> &'a [&'a Stack] {
    in_dir.iter().find(|other| other.name == dependent.name).map_or(in_dir, std::slice::from_ref)
}
