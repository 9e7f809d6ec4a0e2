//! Recognises the usual ways to lay out environments, and suggests entries for them.

use std::collections::{BTreeMap, BTreeSet};

use super::module::{self, Module};
use crate::adapters::{Suggestion, SuggestionRules, findings::Guess, opentofu::is_automatic};
use crate::core::path;
use crate::repo::Repo;

/// Var files of these names hold what all environments share.
const SHARED: [&str; 6] = ["common", "shared", "global", "globals", "defaults", "base"];
/// These file names do not say which environment the file belongs to.
const GENERIC: [&str; 2] = ["terraform", "backend"];
const BACKEND_EXTENSIONS: [&str; 5] = ["tfbackend", "tfvars", "hcl", "conf", "config"];
const SAMPLES: [&str; 3] = ["example", "sample", "template"];
const BACKEND_KINDS: [&str; 12] =
    ["s3", "gcs", "azurerm", "local", "http", "remote", "consul", "pg", "kubernetes", "oss", "cos", "oci"];

/// Each environment's files, relative to the stack's directory, with `{name}` in the place of the environment's name.
type Variants = BTreeMap<String, Vec<String>>;

/// The evidence for whether a root module's environments are workspaces.
#[derive(Clone, Copy)]
pub struct WorkspaceHints {
    pub rules: SuggestionRules,
    /// The module's code reads the workspace's name.
    pub reads_workspace: bool,
    /// The repository's scripts or workflows choose a workspace.
    pub selects_workspaces: bool,
}

/// Gives a copy of the entry `plain` for each group of environments whose files follow the same pattern.
pub fn entries(repo: &Repo, plain: &Suggestion, module: &Module, hints: WorkspaceHints) -> Vec<Suggestion> {
    let files = nearby_files(repo, &plain.path);
    let layout = Layout::of(&files, module);
    let by_workspace = layout.is_by_workspace(module, hints);
    let mut guesses = layout.guesses(by_workspace);

    let mut groups: BTreeMap<EnvironmentFiles, Vec<String>> = BTreeMap::new();
    for name in layout.stack_names() {
        groups.entry(layout.files_of(name)).or_default().extend(name.map(str::to_owned));
    }
    let mut suggestions = Vec::new();
    for (EnvironmentFiles { var_files, backend }, names) in groups {
        let pattern = backend.iter().chain(&var_files).find(|pattern| expands_to(pattern, &names, &files));
        let names = pattern.map_or(names, |pattern| vec![pattern.clone()]);
        let workspace = if by_workspace { vec!["{name}".to_owned()] } else { Vec::new() };
        let mut options = vec![("workspace", workspace), ("varFiles", var_files), ("backendConfig", backend)];
        options.retain(|(_, values)| !values.is_empty());
        let mut suggestion = Suggestion { names, options, ..plain.clone() };
        suggestion.guesses.append(&mut guesses);
        suggestions.push(suggestion);
    }
    suggestions
}

/// The var files and backend files near a root module, sorted into environments.
struct Layout {
    vars: Variants,
    backends: Variants,
    shared: EnvironmentFiles,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct EnvironmentFiles {
    var_files: Vec<String>,
    backend: Vec<String>,
}

impl Layout {
    fn of(files: &[String], module: &Module) -> Self {
        // The word `backend` in a path marks a backend file only if the module's backend is incomplete.
        let is_partial = module.backend.as_ref().is_some_and(|backend| backend.missing_key().is_some());
        let (backends, vars): (Vec<&String>, _) =
            files.iter().partition(|file| file.ends_with(".tfbackend") || (is_partial && file.contains("backend")));
        let (mut vars, mut backends) = (variants(&vars, var_name), variants(&backends, backend_name));
        let var_files = take_shared(&mut vars, |name| SHARED.contains(&name) && !backends.contains_key(name));
        // One backend file that belongs to no environment serves them all.
        let is_lone = backends.len() == 1;
        let backend = take_shared(&mut backends, |name| is_lone && !vars.contains_key(name));
        Self { vars, backends, shared: EnvironmentFiles { var_files, backend } }
    }

    /// Where there are backend files, they say which environments exist.
    fn environments(&self) -> &Variants {
        if self.backends.is_empty() { &self.vars } else { &self.backends }
    }

    /// Without environments there is one stack, and it has no name.
    fn stack_names(&self) -> Vec<Option<&str>> {
        let names: Vec<Option<&str>> = self.environments().keys().map(|name| Some(name.as_str())).collect();
        if names.is_empty() { vec![None] } else { names }
    }

    fn files_of(&self, name: Option<&str>) -> EnvironmentFiles {
        let own = |variants: &Variants| name.and_then(|name| variants.get(name)).cloned().unwrap_or_default();
        EnvironmentFiles {
            var_files: [self.shared.var_files.clone(), own(&self.vars)].concat(),
            backend: [self.shared.backend.clone(), own(&self.backends)].concat(),
        }
    }

    /// If environments share one complete backend, only workspaces can keep their states apart.
    fn is_by_workspace(&self, module: &Module, hints: WorkspaceHints) -> bool {
        let backend = module.backend.as_ref();
        let backend_varies = !self.backends.is_empty() || backend.is_some_and(|backend| backend.reads_variables);
        let is_shown_by_code = hints.reads_workspace
            || backend.is_some_and(|backend| {
                backend.needs_workspace() || !backend.setting("workspace_key_prefix").is_absent()
            });
        let is_whole = backend.is_none_or(|backend| backend.missing_key().is_none());
        match (self.environments().len(), hints.rules) {
            (0, _) => false,
            _ if backend_varies => false,
            (1, SuggestionRules::Fixed) => module.uses_workspace,
            (_, SuggestionRules::Fixed) => true,
            (count, SuggestionRules::Best) => is_shown_by_code || (count > 1 && is_whole && hints.selects_workspaces),
        }
    }

    fn guesses(&self, by_workspace: bool) -> Vec<Guess> {
        let without_stack = self.vars.keys().filter(|name| !self.environments().contains_key(*name));
        let left_out = without_stack.cloned().map(Guess::VarFileWithoutBackend);
        by_workspace.then_some(Guess::WorkspacePerVarFile).into_iter().chain(left_out).collect()
    }
}

/// The files in `dir` and in its subfolders that hold no code, relative to `dir`.
fn nearby_files(repo: &Repo, dir: &str) -> Vec<String> {
    let holds_code = |folder: &str| {
        path::upwards(folder).take_while(|above| *above != dir).any(|above| module::has_sources(repo, above))
    };
    let start = path::child(dir, "").len();
    let near = |folder: &&str| {
        folder[start..].matches('/').count() < 2
            && !matches!(path::name(folder), "test" | "tests")
            && !holds_code(folder)
    };
    let folders = std::iter::once(dir).chain(repo.dirs_below(dir).filter(near));
    folders
        .flat_map(|folder| repo.names_in(folder).map(move |name| path::child(folder, name)[start..].to_owned()))
        .collect()
}

fn var_name(file: &str) -> Option<&str> {
    let loads_by_itself = !file.contains('/') && is_automatic(file);
    path::name(file).trim_end_matches(".json").strip_suffix(".tfvars").filter(|_| !loads_by_itself)
}

/// The environment of a backend file: `dev` for `dev.s3.tfbackend`, `backend-dev.hcl` and `dev_backend.tfvars`.
fn backend_name(file: &str) -> Option<&str> {
    let (stem, _) = path::name(file).rsplit_once('.').filter(|(_, end)| BACKEND_EXTENSIONS.contains(end))?;
    let stem = stem.rsplit_once('.').filter(|(_, kind)| BACKEND_KINDS.contains(kind)).map_or(stem, |(name, _)| name);
    let rest = stem.strip_prefix("backend").or(stem.strip_suffix("backend")).unwrap_or(stem);
    Some(Some(rest.trim_matches(['.', '-', '_'])).filter(|rest| !rest.is_empty()).unwrap_or(stem))
}

fn variants(files: &[&String], name_of: fn(&str) -> Option<&str>) -> Variants {
    let is_sample = |file: &str| SAMPLES.iter().any(|word| path::name(file).contains(word));
    let named = files.iter().filter(|file| !is_sample(file)).filter_map(|file| Some((file, name_of(file)?)));
    let mut found = Variants::new();
    for (file, name) in named.filter(|(_, name)| !name.is_empty()) {
        let (folder, file_name) = (path::parent(file), path::name(file));
        // In `env/dev/vars.tfvars` and `dev/terraform.tfvars`, the folder is the environment.
        let by_folder = folder.contains('/') || (folder != path::ROOT && GENERIC.contains(&name));
        let own_name = if name == path::name(folder) || !by_folder {
            file_name.replacen(name, "{name}", 1)
        } else {
            file_name.to_owned()
        };
        let (name, folder) = match by_folder {
            true => (path::name(folder), path::child(path::parent(folder), "{name}")),
            false => (name, folder.to_owned()),
        };
        found.entry(name.to_owned()).or_default().push(path::child(&folder, &own_name));
    }
    found
}

fn take_shared(variants: &mut Variants, is_shared: impl Fn(&str) -> bool) -> Vec<String> {
    let shared = variants.extract_if(.., |name, _| is_shared(name));
    shared
        .flat_map(|(name, patterns)| patterns.into_iter().map(move |pattern| pattern.replace("{name}", &name)))
        .collect()
}

/// Whether `each` with this pattern gives exactly these names.
fn expands_to(pattern: &str, names: &[String], files: &[String]) -> bool {
    let Some((before, after)) = pattern.split_once("{name}") else { return false };
    let end = after.split(['/', '{']).next().unwrap_or_default();
    let loadable = files.iter().filter(|file| file.contains('/') || !is_automatic(file));
    let matched = loadable.filter_map(|file| {
        let name = file.strip_prefix(before)?.split('/').next()?.strip_suffix(end)?;
        (pattern.replace("{name}", name) == *file).then_some(name)
    });
    matched.collect::<BTreeSet<_>>() == names.iter().map(String::as_str).collect()
}
