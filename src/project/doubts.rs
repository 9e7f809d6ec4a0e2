//! What `check` and `init` warn of, beyond what every run does.

use std::collections::{BTreeMap, BTreeSet};

use super::{Project, file_name, links::StatesRead, workflows};
use crate::{
    adapters::{Examine, Surveys, Wanted},
    core::{limits, stack::Stack},
    render::config::setup::{self, Doubt, GUESS, Unclaimed},
};

/// What is kept of a stack for a closer look.
#[derive(Default)]
pub struct Suspect {
    pub examiner: Option<Box<dyn Examine>>,
    pub by_glob: bool,
    pub states_read: StatesRead,
}

/// The directories for which each doubt holds, by its text.
pub type Doubts<'a> = BTreeMap<String, BTreeSet<&'a str>>;

impl Project {
    pub fn doubts(&self) -> Doubts<'_> {
        let read = |file: String| self.repo.read(&file, limits::YAML_BYTES).unwrap_or_default();
        let in_workflows: String = workflows(&self.repo).map(read).collect();
        let stacks = self.catalog.stacks();
        let callers = stacks.iter().flat_map(|stack| stack.reads.modules.iter().map(move |dir| (dir.as_str(), stack)));
        let callers: BTreeMap<&str, &Stack> = callers.collect();
        let mut found = Doubts::new();
        for stack in stacks {
            let (suspect, settings) = (&self.suspects[&stack.id], &stack.settings);
            let is_set = |word: &str| settings.env.contains_key(word) || in_workflows.contains(word);
            let mut doubts = suspect.examiner.as_ref().map(|it| it.doubts(&self.repo, &is_set)).unwrap_or_default();
            if !settings.inputs.is_empty() || settings.inputs_complete {
                doubts.retain(|doubt| !matches!(doubt, Doubt::SourceReadsEnvironment(_)));
            }
            let caller = callers.get(stack.path.as_str()).filter(|_| suspect.by_glob);
            doubts.extend(caller.map(|caller| Doubt::ChildModule(caller.id.to_string())));
            doubts.extend(self.doubt_of_dependencies(stack, &suspect.states_read));
            for doubt in doubts {
                found.entry(doubt.to_string()).or_default().insert(&stack.path);
            }
        }
        found
    }

    fn doubt_of_dependencies(&self, stack: &Stack, read: &StatesRead) -> Option<Doubt> {
        if read.stacks.is_empty() {
            return (read.is_unclear && stack.settings.depends_on.is_empty()).then_some(Doubt::UnclearDependency);
        }
        let known = self.catalog.graph.dependencies(&stack.id);
        let missing: Vec<String> =
            read.stacks.iter().filter(|id| !known.contains(id)).map(ToString::to_string).collect();
        (!missing.is_empty()).then_some(Doubt::ReadsWithoutDependency(missing))
    }

    /// The directories of the stacks whose code reads the state of another stack of ours.
    pub fn reading_states(&self) -> BTreeSet<&str> {
        let reads = |stack: &&Stack| !self.suspects[&stack.id].states_read.stacks.is_empty();
        self.catalog.stacks().iter().filter(reads).map(|stack| stack.path.as_str()).collect()
    }

    /// The guesses of `init` whose comments are still in the config.
    pub fn open_guesses(&self) -> Vec<String> {
        let file = file_name(&self.repo);
        let text = self.repo.read(file, limits::YAML_BYTES).unwrap_or_default();
        let guesses = text.lines().zip(1..).filter_map(|(text, line)| Some((text.trim().strip_prefix(GUESS)?, line)));
        guesses.map(|(guess, line)| setup::open_guess(file, line, guess.trim())).collect()
    }

    /// Among the `wanted` directories, those that look like stacks, are none, and are not ignored.
    pub fn lookalikes(&self, wanted: impl Fn(&str) -> bool) -> BTreeMap<Unclaimed, Vec<String>> {
        let all = || self.catalog.stacks().iter().chain(&self.ignored);
        let taken: BTreeSet<&str> = all().map(|stack| stack.path.as_str()).collect();
        let is_ignored = |dir: &str| self.ignore.matches_id(dir) || self.ignore.matches_id(&format!("{dir}:*"));
        let is_open = |dir: &str| !taken.contains(dir) && !is_ignored(dir);
        let wanted = Wanted { is_free: &is_open, is_touched: &wanted };
        let mut found: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for lookalike in Surveys::new(&self.repo).all(|survey| survey.lookalikes(wanted)) {
            found.entry(lookalike.what).or_default().push(lookalike.dir);
        }
        found
    }
}
