//! Finds the directories that look like stacks, to suggest entries for them or to warn that they have none.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    SourceFiles, atlantis,
    errors::Opaque,
    evidence::{self, Evidence},
    layouts::{self, WorkspaceHints},
    module::{self, Module},
    terragrunt::Unit,
};
use crate::adapters::{
    self, DirFilter, Lookalike, Setting, Suggestion, SuggestionRules,
    findings::{Guess, Undeclared},
    opentofu::{OPENTOFU, lock_file::LOCK_FILE},
};
use crate::core::path;
use crate::repo::Repo;

/// Code below a folder of such a name is a stack only if it has a backend.
const FOLDERS_WITHOUT_STACKS: [&str; 7] =
    ["modules", "module", "examples", "example", "tests", "fixtures", "templates"];
/// Code with a backend below a folder of such a name becomes a stack, with a guess.
const DOUBTFUL_FOLDERS: [&str; 10] = [
    "examples",
    "example",
    "tests",
    "fixtures",
    "templates",
    "template",
    "skeleton",
    "archive",
    "archived",
    "deprecated",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    RootModule,
    Unit,
}

pub fn suggestions(files: &mut SourceFiles<'_>, wanted: DirFilter<'_>, rules: SuggestionRules) -> Vec<Suggestion> {
    let repo = files.repo;
    let evidence = (rules == SuggestionRules::Best).then(|| Evidence::gather(repo));
    let mut found = Vec::new();
    let likely = likely_stacks(files, wanted);
    for (dir, kind) in likely.clone() {
        let is_near = |other: &&String| path::within(other, path::parent(&dir));
        let is_alone = evidence.is_some() && dir != path::ROOT && likely.keys().filter(is_near).nth(1).is_none();
        let unit = if kind == Kind::Unit { files.units().read(&dir) } else { Unit::default() };
        let (code, module) = (files.code(&dir, &unit), files.module(&dir));
        let (tool, guess) = match &evidence {
            Some(_) if let Some(tool) = unit.binary.as_deref().map(path::name).and_then(adapters::tool) => {
                (tool.name, None)
            }
            Some(evidence) => evidence.tool(repo, &dir, &module),
            None => (evidence::own_tool(repo, &dir, rules).unwrap_or(OPENTOFU), None),
        };
        let mut plain = Suggestion { path: dir, tool, guesses: Vec::from_iter(guess), ..Suggestion::default() };
        plain.settings.extend((!code.needs_refresh().is_empty()).then_some((None, Setting::Refresh)));
        if let Some(guess) =
            (evidence.is_some() && kind != Kind::Unit).then(|| why_no_stack(repo, &plain.path, &module)).flatten()
        {
            found.push(Suggestion { is_left_out: true, guesses: vec![guess], ..plain });
            continue;
        }
        let doubtful = plain.path.split('/').find(|name| DOUBTFUL_FOLDERS.contains(&name.trim_matches('_')));
        let doubtful = doubtful.filter(|_| evidence.is_some()).map(str::to_owned);
        plain.guesses.extend(doubtful.map(Guess::StackAmongSamples));
        let declares = |name: &str| code.any(|module| module.blocks("variable").any(|it| it.label == name));
        plain.guesses.extend(evidence.as_ref().and_then(|evidence| evidence.variables_of_scripts(declares)));
        let hints = WorkspaceHints {
            rules,
            is_alone,
            has_stacks_in_scripts: evidence.as_ref().is_some_and(|it| it.selects_workspaces || it.computes_backends),
            reads_workspace: code.any(|module| module.uses_workspace),
            selects_workspaces: evidence.as_ref().is_some_and(|evidence| evidence.selects_workspaces),
        };
        match kind {
            Kind::Unit => {
                let variables = evidence.as_ref().map(|it| (it, files.units().state_variables(&plain.path, &unit)));
                found.push(for_unit(plain, variables));
            }
            Kind::RootModule => found.extend(layouts::entries(repo, &plain, &module, hints)),
        }
    }
    if rules == SuggestionRules::Best { atlantis::convert(files, found) } else { found }
}

fn is_only_linked_to(repo: &Repo, dir: &str) -> bool {
    let targets = BTreeSet::from_iter(repo.links_below(path::ROOT).filter_map(|link| repo.real(link)));
    repo.names_in(dir).all(|name| targets.contains(&path::child(dir, name)) || name.ends_with(".md"))
}

fn why_no_stack(repo: &Repo, dir: &str, module: &Module) -> Option<Guess> {
    match &module.backend {
        _ if is_only_linked_to(repo, dir) => Some(Guess::OnlyLinkedTo),
        Some(backend) => backend.has_placeholder().then_some(Guess::Template),
        None => is_among_samples(dir).then_some(Guess::Sample),
    }
}

/// `variables` decide where the unit's state is. If the workflows give just one of them several values, each of those
/// is a stack. Otherwise `check` names the variables.
fn for_unit(plain: Suggestion, variables: Option<(&Evidence, BTreeSet<String>)>) -> Suggestion {
    let mut unit = Suggestion { options: vec![("wrapper", vec!["terragrunt".to_owned()])], ..plain };
    let with_values =
        variables.iter().flat_map(|(evidence, names)| names.iter().map(|it| (it, evidence.values_of(it))));
    if let [(variable, values)] = &Vec::from_iter(with_values.filter(|(_, values)| values.len() > 1))[..] {
        (unit.names, unit.name_variable) = (values.iter().cloned().collect(), Some((*variable).clone()));
        unit.guesses.push(Guess::StackPerValue((*variable).clone()));
    }
    unit
}

pub fn lookalikes(files: &mut SourceFiles<'_>, wanted: DirFilter<'_>) -> Vec<Lookalike> {
    let mut found = BTreeMap::new();
    for dir in files.repo.dirs().filter(|dir| wanted.takes(dir, dir)) {
        if let Some(why @ Opaque::Source(..)) = &files.module(dir).opaque {
            found.insert(dir.to_owned(), Undeclared::Unreadable(why.to_string()));
        }
    }
    for (dir, kind) in likely_stacks(files, wanted) {
        found.entry(dir).or_insert(if kind == Kind::Unit { Undeclared::Unit } else { Undeclared::RootModule });
    }
    for dir in without_backend(files, wanted) {
        found.entry(dir).or_insert(Undeclared::RootModuleWithoutBackend);
    }
    for dir in called_with_backend(files, wanted) {
        found.entry(dir).or_insert(Undeclared::ModuleWithBackend);
    }
    for (dir, why) in files.units().unlisted().iter().filter(|(dir, _)| wanted.takes(dir, dir)) {
        found.insert(dir.clone(), Undeclared::UnlistedUnits(why.to_string()));
    }
    found.into_iter().map(|(dir, what)| Lookalike { dir, what }).collect()
}

/// The Terragrunt units, and the directories that have a backend or a lock file and are not used as a module.
fn likely_stacks(files: &mut SourceFiles<'_>, wanted: DirFilter<'_>) -> BTreeMap<String, Kind> {
    let repo = files.repo;
    let generated = files.units().generated().iter().filter(|(dir, unit)| wanted.takes(dir, &unit.stack_dir));
    let mut found: BTreeMap<String, Kind> = generated.map(|(dir, _)| (dir.clone(), Kind::Unit)).collect();
    let mut modules = None;
    for dir in repo.dirs().filter(|dir| wanted.takes(dir, dir)) {
        if files.units().is_unit(dir) {
            found.insert(dir.to_owned(), Kind::Unit);
        } else if module::has_sources(repo, dir) && !files.units().exists(dir) {
            let is_likely = files.module(dir).backend.is_some() || repo.is_file(&path::child(dir, LOCK_FILE));
            if is_likely && !modules.get_or_insert_with(|| used_as_module(files)).contains(dir) {
                found.insert(dir.to_owned(), Kind::RootModule);
            }
        }
    }
    found
}

/// The directories that only a `provider` block marks as root modules. CI may write their backends.
fn without_backend(files: &mut SourceFiles<'_>, wanted: DirFilter<'_>) -> Vec<String> {
    let free = files.repo.dirs().filter(|dir| wanted.takes(dir, dir) && !is_among_samples(dir));
    let mut found = Vec::from_iter(free.filter(|dir| files.module(dir).blocks("provider").next().is_some()));
    if !found.is_empty() {
        let modules = used_as_module(files);
        found
            .retain(|dir| !modules.contains(*dir) && !files.units().exists(dir) && !is_only_linked_to(files.repo, dir));
    }
    found.into_iter().map(str::to_owned).collect()
}

/// The directories that other code uses as a module, and that may be deployed by themselves too.
/// An empty `backend` block in a unit's source does not count, because that is how Terragrunt is given a backend.
fn called_with_backend(files: &mut SourceFiles<'_>, wanted: DirFilter<'_>) -> Vec<String> {
    let free = files.repo.dirs().filter(|dir| wanted.takes(dir, dir));
    let mut found = Vec::from_iter(free.filter(|dir| files.module(dir).backend.is_some()));
    if !found.is_empty() {
        let (called, sourced) = (called_modules(files), sources_of_units(files));
        found.retain(|dir| {
            let has_settings = files.module(dir).backend.as_ref().is_some_and(|it| !it.settings.elements().is_empty());
            !files.units().exists(dir) && if sourced.contains(*dir) { has_settings } else { called.contains(*dir) }
        });
    }
    found.into_iter().map(str::to_owned).collect()
}

fn is_among_samples(dir: &str) -> bool {
    dir.split('/').any(|name| FOLDERS_WITHOUT_STACKS.contains(&name))
}

fn used_as_module(files: &mut SourceFiles<'_>) -> BTreeSet<String> {
    &called_modules(files) | &sources_of_units(files)
}

fn called_modules(files: &mut SourceFiles<'_>) -> BTreeSet<String> {
    let (repo, mut called) = (files.repo, BTreeSet::new());
    for dir in repo.dirs() {
        called.extend(files.module(dir).calls.iter().filter(|call| *call != dir).filter_map(|call| repo.real(call)));
    }
    called
}

fn sources_of_units(files: &SourceFiles<'_>) -> BTreeSet<String> {
    let (repo, units) = (files.repo, files.units());
    let dirs = repo.dirs().chain(units.generated().keys().map(String::as_str)).filter(|dir| units.exists(dir));
    dirs.flat_map(|dir| units.read(dir).sources).filter_map(|dir| repo.real(&dir)).collect()
}
