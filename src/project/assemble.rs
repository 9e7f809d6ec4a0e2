//! Lays the entries' settings over the stacks.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use super::{
    candidates::Candidates,
    doubts::Suspect,
    entries::{Entries, Entry},
    links::Wishes,
    names::Place,
};
use crate::{
    adapters::{Found, driver::Driver},
    config::problem::Problems,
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
    pub wishes: BTreeMap<StackId, Wishes>,
    pub suspects: BTreeMap<StackId, Suspect>,
    pub name_files: BTreeSet<String>,
    /// Stack ids, by what seems to locate their state.
    states: BTreeMap<String, Vec<StackId>>,
    /// An entry was wrong, so an id that seems unknown may be one of its stacks.
    pub partial: bool,
}

impl Assembly {
    pub fn new(repo: &Repo, entries: &Entries, defaults: &Settings, ignore: &Globs, problems: &mut Problems) -> Self {
        let Candidates { by_id, partial, name_files } = Candidates::find(repo, &entries.list, problems);
        let mut assembly = Self { partial: entries.partial || partial, name_files, ..Self::default() };

        let entries = &entries.list;
        let only_settings = SettingsEntries::of(entries);
        let mut unused: BTreeSet<usize> = (0..entries.len()).filter(|&index| entries[index].tool().is_none()).collect();
        for (id, candidate) in by_id {
            let place = Place { dir: &candidate.found.path, name: candidate.name.as_deref() };
            let mut layers = Vec::from_iter(candidate.entry);
            for index in only_settings.at(entries, place.dir) {
                let names = entries[index].names.in_dir(repo, place.dir, problems);
                assembly.name_files.extend(names.files.iter().cloned());
                assembly.partial |= names.partial;
                layers.extend((!entries[index].names.are_given() || names.has(&candidate.name)).then_some(index));
            }
            // Those with a name come last.
            layers.sort_by_key(|&index| entries[index].names.are_given());
            let (mut settings, mut wishes) = (defaults.clone(), Wishes::default());
            for index in layers {
                unused.remove(&index);
                wishes.named.extend(entries[index].apply(place, &mut settings, problems));
            }
            if settings.destroy {
                settings.outputs.clear();
            }
            let by_glob = candidate.entry.is_some_and(|index| entries[index].is_glob());
            let stack = Stack { id, name: candidate.name, settings, ..Stack::default() };
            let suspect = Suspect { by_glob, ..Suspect::default() };
            assembly.add(stack, candidate.found, (wishes, suspect), ignore, problems);
        }
        if !assembly.partial {
            unused.into_iter().for_each(|index| assembly.report_unused(&entries[index], problems));
        }
        assembly.warn(problems);
        assembly
    }

    fn add(
        &mut self,
        stack: Stack,
        found: Found,
        (wishes, suspect): (Wishes, Suspect),
        ignore: &Globs,
        problems: &mut Problems,
    ) {
        let Found { path, tool, options, mut reads, needs_refresh, is_empty, .. } = found;
        reads.paths.extend(stack.settings.policies.iter().cloned());
        reads.opaque.take_if(|_| stack.settings.inputs_complete);
        let stack = Stack { path, tool: tool.to_owned(), options, reads, needs_refresh, is_empty, ..stack };
        let id = stack.id.clone();
        if ignore.matches_id(&id) {
            self.ignored.push(stack);
            return;
        }
        if id.contains(char::is_control) || id.trim() != id.as_str() {
            problems.at(0, BadStacks::UntypableId(&id));
        }
        if let Some(state) = found.state {
            self.states.entry(format!("{state} {:?}", stack.settings.env)).or_default().push(id.clone());
        }
        problems.warnings.extend(found.warning);
        let wishes =
            Wishes { dirs: found.depends_on_dirs, address: found.address, states_read: found.states_read, ..wishes };
        self.wishes.insert(id.clone(), wishes);
        self.suspects.insert(id.clone(), Suspect { examiner: found.examiner, ..suspect });
        self.drivers.insert(id, found.driver);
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

/// The indexes of the entries that only add settings.
#[derive(Default)]
struct SettingsEntries<'a> {
    by_path: BTreeMap<&'a str, Vec<usize>>,
    with_globs: Vec<usize>,
}

impl<'a> SettingsEntries<'a> {
    fn of(entries: &'a [Entry]) -> Self {
        let mut found = Self::default();
        for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| entry.tool().is_none()) {
            match entry.is_glob() {
                true => found.with_globs.push(index),
                false => found.by_path.entry(&entry.path).or_default().push(index),
            }
        }
        found
    }

    /// Those for a directory, in their order.
    fn at(&self, entries: &[Entry], dir: &str) -> BTreeSet<usize> {
        let by_glob = self.with_globs.iter().filter(|index| entries[**index].matches_dir(dir));
        self.by_path.get(dir).into_iter().flatten().chain(by_glob).copied().collect()
    }
}
