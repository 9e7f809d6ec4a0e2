//! Gives each stack its settings: first the defaults, then its scope's, and then the config's entries that match the stack.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use sha2::{Digest as _, Sha256};

use super::{
    candidates::Candidates,
    entries::{Entries, Entry},
    errors::{BadEntry, BadStacks},
    names::Placeholders,
    scopes::{self, DeclaredScope},
};
use crate::adapters::{CheckSetup, DiscoveredStack, StateAddress, StateRead, driver::Driver, findings::SetupProblem};
use crate::config::{problem::Problems, settings::NamedStacks};
use crate::core::diff::Digest;
use crate::core::globs::Globs;
use crate::core::ids::StackId;
use crate::core::stack::{ReadsOutputs, Settings, Stack, StepPoint};
use crate::core::text::{did_you_mean, ticked};
use crate::repo::Repo;

#[derive(Default)]
pub struct Assembly {
    pub stacks: Vec<Stack>,
    pub ignored: Vec<Stack>,
    pub drivers: BTreeMap<StackId, Rc<dyn Driver>>,
    pub facts: BTreeMap<StackId, StackFacts>,
    pub name_files: BTreeSet<String>,
    /// Stack ids, by what seems to locate their state.
    states: BTreeMap<String, Vec<StackId>>,
    /// Some entry had an error, so stacks may be missing. We then do not report ids or entries that match nothing.
    pub partial: bool,
}

/// What the config and discovery say of a stack beyond its settings. Linking and `sluiceway check` read it.
#[derive(Default)]
pub struct StackFacts {
    pub named: NamedStacks,
    /// The directories that the stack's own files name as dependencies.
    pub depends_on_dirs: Vec<String>,
    pub indirect_dependency_dirs: Vec<String>,
    pub own_state: Option<StateAddress>,
    /// The warning that the stack seems to share its state with others.
    pub shared_state: Option<Rc<str>>,
    pub remote_states: Vec<StateRead>,
    /// The stacks whose states the code reads, and on which the stack does not depend directly. Linking fills this in.
    pub reads_without_dependency: BTreeSet<StackId>,
    /// What linking has found wrong with the stack's dependencies.
    pub dependency_problems: Vec<SetupProblem>,
    pub checker: Option<Box<dyn CheckSetup>>,
    pub declared_by_glob: bool,
    /// The line of the entry that says `renamedFrom`.
    renamed_at: usize,
}

impl Assembly {
    pub fn new(
        repo: &Repo,
        entries: &Entries,
        (defaults, scopes): (&Settings, &[DeclaredScope]),
        ignore: &Globs,
        problems: &mut Problems,
    ) -> Self {
        let Candidates { by_id, partial, name_files } = Candidates::find(repo, &entries.list, problems);
        let mut assembly = Self { partial: entries.partial || partial, name_files, ..Self::default() };

        let entries = &entries.list;
        let only_settings = SettingsEntries::of(entries);
        let mut unused: BTreeSet<usize> = (0..entries.len()).filter(|&index| entries[index].tool().is_none()).collect();
        for (id, mut candidate) in by_id {
            let placeholders = Placeholders { dir: &candidate.found.path, name: candidate.name.as_deref() };
            let mut layers = Vec::from_iter(candidate.entry);
            for index in only_settings.at(entries, placeholders.dir) {
                let names = entries[index].names.in_dir(repo, placeholders.dir, problems);
                assembly.name_files.extend(names.files.iter().cloned());
                assembly.partial |= names.partial;
                layers.extend((!entries[index].names.are_given() || names.has(&candidate.name)).then_some(index));
            }
            // Entries that name the stack are applied last, so that they override those for its whole directory.
            layers.sort_by_key(|&index| entries[index].names.are_given());
            let (mut settings, mut facts) = (defaults.clone(), StackFacts::default());
            scopes::apply(scopes, &id, &mut settings);
            let mut soak_line = 0;
            for index in layers {
                unused.remove(&index);
                if let Some(options) = entries[index].options().filter(|_| candidate.entry.is_none()) {
                    problems.at(options.line, BadEntry::OptionsForDiscovered(&id));
                }
                let (former_ids, soak) = (settings.renamed_from.len(), settings.soak);
                entries[index].apply(placeholders, &mut settings, &mut facts.named, problems);
                if settings.soak != soak {
                    soak_line = entries[index].line;
                }
                if settings.renamed_from.len() > former_ids {
                    facts.renamed_at = entries[index].line;
                }
            }
            if !settings.soak.is_zero() && facts.named.promote_from.is_empty() {
                problems.at(soak_line, BadStacks::SoakWithoutSource(&id));
            }
            if let Some(error) = candidate.found.missing_code.take() {
                if settings.steps(StepPoint::BeforeInit).is_empty() {
                    problems.at(candidate.entry.map_or(0, |index| entries[index].line), error);
                    assembly.partial = true;
                    continue;
                }
                expect_generated_code(&mut candidate.found);
            }
            settings.require_approval |= !settings.approvers.is_empty();
            if settings.destroy {
                settings.outputs.clear();
            }
            facts.declared_by_glob = candidate.entry.is_some_and(|index| entries[index].is_glob());
            let stack = Stack { id, name: candidate.name, settings, ..Stack::default() };
            assembly.add(stack, candidate.found, facts, ignore, problems);
        }
        if !assembly.partial {
            unused.into_iter().for_each(|index| assembly.report_unused(&entries[index], problems));
        }
        assembly.check_former_ids(problems);
        assembly.warn(problems);
        assembly
    }

    fn add(
        &mut self,
        stack: Stack,
        found: DiscoveredStack,
        mut facts: StackFacts,
        ignore: &Globs,
        problems: &mut Problems,
    ) {
        let DiscoveredStack { path, tool, options, mut reads, needs_refresh, is_empty, reads_outputs, .. } = found;
        reads.paths.extend(stack.settings.policies.iter().cloned());
        reads.opaque.take_if(|_| stack.settings.inputs_complete);
        let state_location = found.address.as_ref().and_then(|address| state_digest(address, &stack.settings));
        // A step may write code that the checkout does not show.
        let may_gain_reads =
            reads_outputs == ReadsOutputs::No && !stack.settings.steps(StepPoint::BeforeInit).is_empty();
        let reads_outputs = if may_gain_reads { ReadsOutputs::Maybe } else { reads_outputs };
        let stack = Stack {
            path,
            tool: tool.to_owned(),
            options,
            reads,
            state_location,
            needs_refresh,
            is_empty,
            reads_outputs,
            ..stack
        };
        let id = stack.id.clone();
        (facts.depends_on_dirs, facts.remote_states) = (found.depends_on_dirs, found.states_read);
        facts.indirect_dependency_dirs = found.indirect_dependency_dirs;
        facts.own_state = found.address;
        if ignore.matches_id(&id) {
            self.facts.insert(id, facts);
            self.ignored.push(stack);
            return;
        }
        if !id.can_be_typed() {
            problems.at(0, BadStacks::UntypableId(&id));
        }
        if let Some(state) = found.state {
            self.states
                .entry(format!("{state} {:?} {:?}", stack.settings.env, stack.settings.organization))
                .or_default()
                .push(id.clone());
        }
        problems.warnings.extend(found.warning);
        let version_files = found.driver.requirements().iter().filter_map(|needed| needed.pin.as_ref().err());
        version_files.for_each(|unreadable| problems.warn(unreadable));
        facts.checker = found.checker;
        self.facts.insert(id.clone(), facts);
        self.drivers.insert(id, found.driver);
        self.stacks.push(stack);
    }

    fn report_unused(&self, entry: &Entry, problems: &mut Problems) {
        let at_its_path = self.stacks.iter().filter(|stack| entry.matches_dir(&stack.path));
        let at_its_path: Vec<&StackId> = at_its_path.map(|stack| &stack.id).take(5).collect();
        let suggestion = if at_its_path.is_empty() {
            did_you_mean(&entry.path, self.stacks.iter().chain(&self.ignored).map(|stack| stack.id.as_str()))
        } else {
            format!(" That path has {}.", ticked(&at_its_path, ", "))
        };
        problems.at(entry.line, BadEntry::SettingsForNothing { path: &entry.path, suggestion });
    }

    /// One history can go to only one stack, and only once its own stack is gone.
    fn check_former_ids(&self, problems: &mut Problems) {
        let mut heirs = BTreeMap::new();
        for stack in &self.stacks {
            let line = self.facts[&stack.id].renamed_at;
            for old in &stack.settings.renamed_from {
                if self.drivers.contains_key(old) {
                    problems.at(line, BadStacks::RenamedFromLiving { stack: &stack.id, old });
                } else if let Some(other) = heirs.insert(old, &stack.id).filter(|other| **other != stack.id) {
                    problems.at(line, BadStacks::RenamedTwice { old, stacks: [other, &stack.id] });
                }
            }
        }
    }

    /// Warns of stacks that seem to share a state, that need a refresh, or whose files we cannot work out.
    fn warn(&mut self, problems: &mut Problems) {
        for ids in self.states.values().filter(|ids| ids.len() > 1) {
            problems.warn(Warning::SharedState(ids));
            let warning: Rc<str> = Warning::SharedState(ids).to_string().into();
            for id in ids {
                self.facts.entry(id.clone()).or_default().shared_state = Some(warning.clone());
            }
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

fn state_digest(address: &StateAddress, settings: &Settings) -> Option<Digest> {
    let parts: Vec<&str> =
        [&address.key].into_iter().chain(&address.details).map(|it| it.whole()).collect::<Option<_>>()?;
    let place = serde_json::json!([address.kind, parts, settings.organization]);
    Some(Digest::from_start(Sha256::digest(place.to_string()).into()))
}

/// Forgets what discovery has concluded from a directory whose code a step is still to write.
fn expect_generated_code(found: &mut DiscoveredStack) {
    found.reads.opaque = Some("its `beforeInit` steps generate its code".to_owned());
    (found.is_empty, found.state, found.address, found.checker) = (false, None, None, None);
    found.reads_outputs = ReadsOutputs::Maybe;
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

    /// The entries that match a directory, in the order of the config.
    fn at(&self, entries: &[Entry], dir: &str) -> BTreeSet<usize> {
        let by_glob = self.with_globs.iter().filter(|index| entries[**index].matches_dir(dir));
        self.by_path.get(dir).into_iter().flatten().chain(by_glob).copied().collect()
    }
}

/// A setup that works, but probably not as the user meant.
#[derive(Debug, thiserror::Error)]
enum Warning<'a> {
    #[error(
        "{} seem to share one state, so each would undo the other. Give each a workspace or a backend of its own.",
        ticked(.0, " and ")
    )]
    SharedState(&'a [StackId]),
    #[error(
        "Sluiceway cannot tell what `{stack}` reads: {why}. So any changed file previews it, unless `scan.only` or `scan.unrelated` leaves that file out. List what it reads in `inputs`, and then say `inputsComplete: true`."
    )]
    Opaque { stack: &'a StackId, why: &'a str },
    #[error(
        "`{dir}` has {}, which a preview gets wrong without a refresh: it misses a file that a fresh checkout lacks, and a rotation that is due. Set `refresh: true`, or `false` to accept that.",
        ticked(.types, " and ")
    )]
    NeedsRefresh { dir: &'a str, types: &'a [String] },
}
