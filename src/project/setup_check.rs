//! The warnings that only `check` and `init` give, about how the stacks are set up.

use std::collections::{BTreeMap, BTreeSet};

use super::{Project, assemble::StatesRead, file_name, workflows};
use crate::adapters::findings::SetupProblem;
use crate::core::limits;
use crate::core::stack::Stack;

/// How `init` begins a comment that tells of a guess.
pub const GUESS: &str = "# Guess:";

/// For the text of each warning, the directories that it is about.
pub type DirsByWarning<'a> = BTreeMap<String, BTreeSet<&'a str>>;

impl Project {
    pub fn setup_problems(&self) -> DirsByWarning<'_> {
        let read = |file: String| self.repo.read_lossy(&file, limits::YAML_BYTES).unwrap_or_default();
        let in_workflows: String = workflows(&self.repo).map(read).collect();
        let stacks = self.catalog.stacks();
        let callers = stacks.iter().flat_map(|stack| stack.reads.modules.iter().map(move |dir| (dir.as_str(), stack)));
        let callers: BTreeMap<&str, &Stack> = callers.collect();
        let mut found = DirsByWarning::new();
        for stack in stacks {
            let (facts, settings) = (&self.facts[&stack.id], &stack.settings);
            let is_set = |word: &str| settings.env.contains_key(word) || in_workflows.contains(word);
            let mut problems = facts.checker.as_ref().map(|it| it.problems(&self.repo, &is_set)).unwrap_or_default();
            if !settings.inputs.is_empty() || settings.inputs_complete {
                problems.retain(|problem| !matches!(problem, SetupProblem::SourceReadsEnvironment(_)));
            }
            let caller = callers.get(stack.path.as_str()).filter(|_| facts.declared_by_glob);
            problems.extend(caller.map(|caller| SetupProblem::ChildModule(caller.id.to_string())));
            problems.extend(self.dependency_problem(stack, &facts.states_read));
            for problem in problems {
                found.entry(problem.to_string()).or_default().insert(&stack.path);
            }
        }
        found
    }

    fn dependency_problem(&self, stack: &Stack, read: &StatesRead) -> Option<SetupProblem> {
        if read.stacks.is_empty() {
            return (read.is_unclear && stack.settings.depends_on.is_empty())
                .then_some(SetupProblem::UnclearDependency);
        }
        let known = self.catalog.graph.dependencies(&stack.id);
        let missing: Vec<String> =
            read.stacks.iter().filter(|id| !known.contains(id)).map(ToString::to_string).collect();
        (!missing.is_empty()).then_some(SetupProblem::ReadsWithoutDependency(missing))
    }

    /// The directories of the stacks whose code reads the state of another stack of ours.
    pub fn dirs_reading_states(&self) -> BTreeSet<&str> {
        let reads = |stack: &&Stack| !self.facts[&stack.id].states_read.stacks.is_empty();
        self.catalog.stacks().iter().filter(reads).map(|stack| stack.path.as_str()).collect()
    }

    /// A warning for each `# Guess:` comment that `init` wrote and the user has not yet deleted.
    pub fn open_guesses(&self) -> Vec<String> {
        let file = file_name(&self.repo);
        let text = self.repo.read(file, limits::YAML_BYTES).unwrap_or_default();
        let advice = "Delete that comment once you have checked it.";
        let guesses = text.lines().zip(1..).filter_map(|(text, line)| Some((text.trim().strip_prefix(GUESS)?, line)));
        guesses
            .map(|(guess, line)| format!("{file}:{line} has a guess of `sluiceway init`: {} {advice}", guess.trim()))
            .collect()
    }
}
