//! Turns entries and discovered projects into stacks, and links their dependencies.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use super::entries::Entry;
use crate::{
    adapters::{Found, Surveys, driver::Driver},
    config::{fields::Located, problem::Problems},
    core::{
        globs::Globs,
        ids::StackId,
        limits,
        stack::{Settings, Stack},
    },
    render::config::did_you_mean,
    repo::Repo,
};

#[derive(Default)]
pub struct Assembly {
    pub stacks: Vec<Stack>,
    pub ignored: Vec<Stack>,
    pub drivers: BTreeMap<StackId, Rc<dyn Driver>>,
    /// By stack id: the dependencies that entries name, and the directories that its own files name.
    named: BTreeMap<StackId, Vec<Located>>,
    implied: BTreeMap<StackId, Vec<String>>,
    /// Stack ids, by what seems to locate their state.
    states: BTreeMap<String, Vec<String>>,
    /// An entry was wrong, so an id that seems unknown may be one of its stacks.
    partial: bool,
}

/// A stack, with the index of the entry that declared it.
struct Candidate {
    name: Option<String>,
    found: Found,
    entry: Option<usize>,
}

impl Assembly {
    pub fn new(
        repo: &Repo,
        entries: &[Entry],
        whole: bool,
        defaults: &Settings,
        ignore: &Globs,
        problems: &mut Problems,
    ) -> Self {
        let mut assembly = Self { partial: !whole, ..Self::default() };
        let candidates = assembly.candidates(repo, entries, problems);

        let mut idle: BTreeSet<usize> = (0..entries.len()).filter(|&index| entries[index].tool.is_none()).collect();
        let adding: Vec<usize> = idle.iter().copied().collect();
        for (id, Candidate { name, found, entry }) in candidates {
            let covers = |index: &usize| {
                let entry = &entries[*index];
                entry.matches_dir(&found.path)
                    && (!entry.is_named() || entry.names_in(repo, &found.path).contains(&name))
            };
            let mut layers: Vec<usize> = entry.into_iter().chain(adding.iter().copied().filter(covers)).collect();
            layers.sort_by_key(|&index| entries[index].is_named());
            let mut settings = defaults.clone();
            for index in layers {
                idle.remove(&index);
                let needs = entries[index].apply(name.as_deref(), &mut settings, problems);
                assembly.named.entry(id.clone()).or_default().extend(needs);
            }
            let Found { path, tool, reads, needs, state, warning, driver } = found;
            let stack = Stack { id: id.clone(), path, name, tool: tool.to_owned(), settings, reads };
            if ignore.matches_id(&id) {
                assembly.ignored.push(stack);
                continue;
            }
            if id.contains(char::is_control) || id.trim() != id.as_str() {
                problems.at(
                    0,
                    format!("The stack id `{id}` cannot be typed in a command. Rename it, or list it in `ignore`."),
                );
            }
            if let Some(state) = state {
                assembly.states.entry(format!("{state} {:?}", stack.settings.env)).or_default().push(id.to_string());
            }
            problems.warnings.extend(warning);
            assembly.implied.insert(id.clone(), needs);
            assembly.drivers.insert(id, driver);
            assembly.stacks.push(stack);
        }
        for entry in idle.into_iter().map(|index| &entries[index]).filter(|_| !assembly.partial) {
            let there = assembly.stacks.iter().filter(|stack| entry.matches_dir(&stack.path));
            let near = match there.map(|stack| stack.id.as_str()).take(5).collect::<Vec<_>>().join("`, `") {
                ids_there if ids_there.is_empty() => did_you_mean(
                    &entry.path,
                    assembly.stacks.iter().chain(&assembly.ignored).map(|stack| stack.id.as_str()),
                ),
                ids_there => format!(" That path has `{ids_there}`."),
            };
            problems.at(entry.line, format!("The entry for `{}` covers no stack. Add `tool` to declare one, or correct its `path` or `name`.{near}", entry.path));
        }
        assembly.warn(problems);
        assembly
    }

    fn candidates(&mut self, repo: &Repo, entries: &[Entry], problems: &mut Problems) -> BTreeMap<StackId, Candidate> {
        let mut surveys = Surveys::new(repo);
        let mut candidates = BTreeMap::new();
        for (name, found) in surveys.discover(problems) {
            candidates
                .insert(StackId::new(&found.path, Some(&name)), Candidate { name: Some(name), found, entry: None });
        }
        for (index, entry) in entries.iter().enumerate() {
            let Some(tool) = entry.tool else { continue };
            let survey = surveys.of(tool);
            let dirs: Vec<&str> = match entry.is_glob() {
                true => repo
                    .dirs()
                    .filter(|dir| entry.matches_dir(dir) && survey.holds_stack(dir, entry.options()))
                    .collect(),
                false => vec![&entry.path],
            };
            let each = dirs.iter().flat_map(|dir| entry.names_in(repo, dir).into_iter().map(move |name| (*dir, name)));
            let places: Vec<(&str, Option<String>)> = each.take(limits::STACKS + 1).collect();
            if candidates.len() + places.len() > limits::STACKS {
                problems
                    .at(entry.line, format!("The config gives more than {} stacks. Narrow its globs.", limits::STACKS));
                self.partial = true;
                break;
            }
            if places.is_empty() {
                let cause = if dirs.is_empty() {
                    "no directory with the tool's files matches `path`"
                } else {
                    "no file matches `each`"
                };
                problems.at(
                    entry.line,
                    format!(
                        "The entry for `{}` covers no stack: {cause}. Correct it, or remove the entry.",
                        entry.path
                    ),
                );
                self.partial = true;
            }
            for (dir, name) in places {
                let node = entry.named(name.as_deref(), problems);
                let Some(found) = survey.declare(tool, dir, entry.line, node.get("options"), problems) else {
                    self.partial = true;
                    continue;
                };
                let id = StackId::new(dir, name.as_deref());
                if candidates.insert(id.clone(), Candidate { name, found, entry: Some(index) }).is_some() {
                    problems.at(
                        entry.line,
                        format!(
                            "Two stacks have the id `{id}`. Give one a `name`, or remove `tool` to only add settings."
                        ),
                    );
                }
            }
        }
        candidates
    }

    /// Fills in each stack's dependencies, and reports those that name no stack.
    pub fn link(&mut self, problems: &mut Problems) {
        let mut by_dir: BTreeMap<String, Vec<(StackId, Option<String>)>> = BTreeMap::new();
        for stack in &self.stacks {
            by_dir.entry(stack.path.clone()).or_default().push((stack.id.clone(), stack.name.clone()));
        }
        for stack in &mut self.stacks {
            let mut needs = BTreeSet::new();
            for Located { line, text } in self.named.get(&stack.id).into_iter().flatten() {
                if let Some((id, _)) = self.drivers.get_key_value(text.as_str()) {
                    needs.insert(id.clone());
                } else if self.ignored.iter().any(|ignored| ignored.id.as_str() == text) {
                    problems.at(
                        *line,
                        format!("`dependsOn` names `{text}`, which `ignore` leaves out. Remove one of the two."),
                    );
                } else if !self.partial {
                    let near = did_you_mean(text, self.drivers.keys().map(StackId::as_str));
                    problems.at(
                        *line,
                        format!(
                            "`dependsOn` names `{text}`, which is no stack's id. An id is `path` or `path:name`.{near}"
                        ),
                    );
                }
            }
            for there in self.implied.get(&stack.id).into_iter().flatten().filter_map(|dir| by_dir.get(dir)) {
                let namesake = there.iter().find(|(_, name)| *name == stack.name);
                needs.extend(namesake.map_or(there.as_slice(), std::slice::from_ref).iter().map(|(id, _)| id.clone()));
            }
            stack.settings.depends_on = needs.into_iter().collect();
        }
    }

    /// The line of the first dependency in a chain of ids that an entry names.
    pub fn line_of_dependency(&self, chain: &[StackId]) -> usize {
        let named = chain
            .windows(2)
            .find_map(|pair| self.named.get(&pair[0])?.iter().find(|need| need.text == pair[1].as_str()));
        named.map_or(0, |need| need.line)
    }

    /// Warns of stacks that seem to share a state, and of those whose files cannot be told.
    fn warn(&self, problems: &mut Problems) {
        let shared = self.states.values().filter(|ids| ids.len() > 1).map(|ids| {
            format!("`{}` seem to share one state, so each would undo the other. Give each a workspace or a backend of its own.", ids.join("` and `"))
        });
        let opaque = self.stacks.iter().filter_map(|stack| {
            Some(format!("Every change previews `{}`: {}.", stack.id, stack.reads.opaque.as_ref()?))
        });
        problems.warnings.extend(shared.chain(opaque));
    }
}
