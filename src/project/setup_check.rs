//! The warnings about how the stacks are set up. `check` and `init` give them all, and a review gives a few.

use std::collections::{BTreeMap, BTreeSet};

use super::{Project, file_name, workflows};
use crate::adapters::findings::SetupProblem;
use crate::core::escape;
use crate::core::ids::StackId;
use crate::core::limits;
use crate::core::markup::Markup;
use crate::core::stack::{Stack, StepPoint};

/// How `init` begins a comment that tells of a guess.
pub const GUESS: &str = "# Guess:";

/// For the text of each warning, the directories that it is about.
pub type DirsByWarning<'a> = BTreeMap<String, BTreeSet<&'a str>>;

/// One sentence for each warning.
pub fn sentences(warnings: &DirsByWarning<'_>) -> Vec<String> {
    let sentence = |text, dirs| escape::visible(&format!("{}: {text}.", Markup::Plain.names(&Vec::from_iter(dirs))));
    warnings.iter().filter(|(_, dirs)| !dirs.is_empty()).map(|(text, dirs)| sentence(text, dirs)).collect()
}

impl Project {
    pub fn setup_problems(&self) -> DirsByWarning<'_> {
        self.setup_problems_of(self.catalog.stacks().iter(), |_, _| true)
    }

    /// The problems that the review of a change to these stacks must warn of, as sentences.
    pub fn setup_warnings_for_review<'s>(&'s self, stacks: impl Iterator<Item = &'s Stack>) -> Vec<String> {
        let stacks = Vec::from_iter(stacks);
        let shared = BTreeSet::from_iter(stacks.iter().filter_map(|it| self.facts[&it.id].shared_state.as_deref()));
        let problems = sentences(&self.setup_problems_of(stacks.into_iter(), SetupProblem::belongs_in_review));
        shared.into_iter().map(escape::visible).chain(problems).collect()
    }

    fn setup_problems_of<'s>(
        &'s self,
        stacks: impl Iterator<Item = &'s Stack>,
        is_wanted: fn(&SetupProblem, bool) -> bool,
    ) -> DirsByWarning<'s> {
        let read = |file: String| self.repo.read_lossy(&file, limits::YAML_BYTES).unwrap_or_default();
        let in_workflows: String = workflows(&self.repo).map(read).collect();
        let calls_of = |stack: &'s Stack| stack.reads.modules.iter().map(move |dir| (dir.as_str(), stack));
        let callers: BTreeMap<&str, &Stack> = self.catalog.stacks().iter().flat_map(calls_of).collect();
        let mut found = DirsByWarning::new();
        for stack in stacks {
            let (facts, settings) = (&self.facts[&stack.id], &stack.settings);
            let is_set = |word: &str| settings.env.contains_key(word) || in_workflows.contains(word);
            let mut problems = facts.checker.as_ref().map(|it| it.problems(&self.repo, &is_set)).unwrap_or_default();
            if !settings.inputs.is_empty() || settings.inputs_complete {
                problems.retain(|problem| !matches!(problem, SetupProblem::SourceReadsEnvironment(_)));
            }
            if [StepPoint::BeforeInit, StepPoint::BeforePreview].iter().any(|at| !settings.steps(*at).is_empty()) {
                problems.retain(|problem| !matches!(problem, SetupProblem::EncryptedVarFile(_)));
            }
            let caller = callers.get(stack.path.as_str()).filter(|_| facts.declared_by_glob);
            problems.extend(caller.map(|caller| SetupProblem::ChildModule(caller.id.to_string())));
            problems.extend(self.missing_dependencies(stack, &facts.reads_without_dependency));
            // A step may write the backend, or choose the workspace.
            let is_unseen = facts.declared_by_glob && settings.steps(StepPoint::BeforeInit).is_empty();
            for problem in problems.iter().chain(&facts.dependency_problems).filter(|it| is_wanted(it, is_unseen)) {
                found.entry(problem.to_string()).or_default().insert(&stack.path);
            }
        }
        found
    }

    /// An indirect dependency is enough.
    fn missing_dependencies(&self, stack: &Stack, read: &BTreeSet<StackId>) -> Option<SetupProblem> {
        let known = read.first().map(|_| self.catalog.graph.dependencies(&stack.id))?;
        let missing = Vec::from_iter(read.iter().filter(|id| !known.contains(id)).map(ToString::to_string));
        (!missing.is_empty()).then_some(SetupProblem::ReadsWithoutDependency(missing))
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
