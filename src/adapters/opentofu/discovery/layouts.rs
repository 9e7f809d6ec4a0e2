//! Recognises the usual ways to lay out environments, and suggests entries for them.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::IgnoredAny;

use super::{
    backend::Backend,
    hcl,
    module::{self, Module},
};
use crate::adapters::{Suggestion, SuggestionRules, findings::Guess, opentofu::is_automatic};
use crate::core::limits;
use crate::core::path;
use crate::repo::Repo;

/// Var files of these names hold what all environments share.
const SHARED: [&str; 6] = ["common", "shared", "global", "globals", "defaults", "base"];
/// A var file with such a word in its name adds to another var file.
const ADDITIONS: [&str; 5] = ["secret", "secrets", "sensitive", "override", "overrides"];
/// These file names do not say which environment the file belongs to.
const GENERIC: [&str; 2] = ["terraform", "backend"];
/// The names in each list stand for the same environment.
const SPELLINGS: [&[&str]; 3] = [&["dev", "development"], &["stage", "staging", "stg"], &["prod", "prd", "production"]];
const BACKEND_EXTENSIONS: [&str; 5] = ["tfbackend", "tfvars", "hcl", "conf", "config"];
const STATE_SETTINGS: [&str; 5] = ["bucket", "key", "prefix", "container_name", "storage_account_name"];
const SAMPLES: [&str; 3] = ["example", "sample", "template"];
const BACKEND_KINDS: [&str; 12] =
    ["s3", "gcs", "azurerm", "local", "http", "remote", "consul", "pg", "kubernetes", "oss", "cos", "oci"];

/// Each environment's files, relative to the stack's directory, with `{name}` in the place of the environment's name.
type Variants = BTreeMap<String, Vec<String>>;

/// The evidence for which environments a root module has, and for whether they are workspaces.
#[derive(Clone, Copy)]
pub struct WorkspaceHints {
    pub rules: SuggestionRules,
    /// The module's code reads the workspace's name.
    pub reads_workspace: bool,
    /// The repository's scripts or workflows choose a workspace.
    pub selects_workspaces: bool,
    /// They choose a workspace, or pass a setting of the backend.
    pub has_stacks_in_scripts: bool,
    /// No other root module is in or below the parent directory, so the files there can only be for this one.
    pub is_alone: bool,
}

/// Gives a copy of the entry `plain` for each group of environments whose files follow the same pattern.
pub fn entries(repo: &Repo, plain: &Suggestion, module: &Module, hints: WorkspaceHints) -> Vec<Suggestion> {
    let near = |dir| {
        let files = nearby_files(repo, dir);
        (Layout::of(&files, hints.rules, |file| is_backend_file(repo, (dir, file), module, hints.rules)), files)
    };
    let ((mut layout, mut files), mut way_there) = (near(&plain.path), "");
    let lacks_files = module.backend.as_ref().is_some_and(|backend| backend.missing_setting().is_some())
        || (!module.required_variables.is_empty() && module.automatic_var_files.is_empty());
    if hints.is_alone && lacks_files && layout.is_empty() {
        ((layout, files), way_there) = (near(path::parent(&plain.path)), "../");
    }
    let from_stack = |files: Vec<String>| Vec::from_iter(files.iter().map(|file| format!("{way_there}{file}")));
    let by_workspace = layout.is_by_workspace(module, hints);
    let mut guesses = layout.guesses(by_workspace);
    guesses.extend(layout.guess_at_default_state(module, by_workspace));
    guesses.extend(
        ((hints.has_stacks_in_scripts && layout.environments().is_empty())
            || (hints.selects_workspaces && !by_workspace))
            .then_some(Guess::StacksOnlyInScripts),
    );

    let mut groups: BTreeMap<EnvironmentFiles, Vec<String>> = BTreeMap::new();
    for name in layout.stack_names() {
        groups.entry(layout.files_of(name)).or_default().extend(name.map(str::to_owned));
    }
    // With several entries for one directory, a new file could fit the pattern of one and the name of another.
    let may_use_a_pattern = groups.len() == 1 || hints.rules == SuggestionRules::Fixed;
    let mut suggestions = Vec::new();
    for (EnvironmentFiles { var_files, backend }, names) in groups {
        // Where backend files give the names, a new var file must not declare one of their stacks a second time.
        let naming_vars =
            var_files.iter().filter(|_| layout.backends.is_empty() || hints.rules == SuggestionRules::Fixed);
        let pattern = backend.iter().chain(naming_vars).find(|pattern| expands_to(pattern, &names, &files));
        let names = pattern.filter(|_| may_use_a_pattern).map_or(names, |pattern| from_stack(vec![pattern.clone()]));
        let workspace = if by_workspace { vec!["{name}".to_owned()] } else { Vec::new() };
        let mut options =
            vec![("workspace", workspace), ("varFiles", from_stack(var_files)), ("backendConfig", from_stack(backend))];
        options.retain(|(_, values)| !values.is_empty());
        let mut suggestion = Suggestion { names, options, ..plain.clone() };
        suggestion.guesses.append(&mut guesses);
        suggestions.push(suggestion);
    }
    suggestions
}

/// The environments that the files near a root module stand for, each with the paths of the files that it alone has.
pub fn environments(repo: &Repo, dir: &str, module: &Module) -> BTreeMap<String, Vec<String>> {
    let is_backend = |file: &str| is_backend_file(repo, (dir, file), module, SuggestionRules::Best);
    let Layout { vars, backends, .. } = Layout::of(&nearby_files(repo, dir), SuggestionRules::Best, is_backend);
    let mut found: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut uses: BTreeMap<String, usize> = BTreeMap::new();
    for (name, patterns) in vars.into_iter().chain(backends) {
        let files = Vec::from_iter(patterns.iter().map(|pattern| path::child(dir, &pattern.replace("{name}", &name))));
        files.iter().for_each(|file| *uses.entry(file.clone()).or_default() += 1);
        found.entry(name).or_default().extend(files);
    }
    found.values_mut().for_each(|files| files.retain(|file| uses[file] == 1));
    found
}

/// Whether it is such a file of a real environment. Other programs have a `backend.conf` too, so we look inside one.
pub fn is_var_or_backend_file(repo: &Repo, file: &str) -> bool {
    let says_where_a_state_is = || {
        hcl::read(repo, file).is_ok_and(|body| STATE_SETTINGS.iter().any(|setting| body.attribute(setting).is_some()))
    };
    let looks_like_one = [".tfvars", ".tfvars.json", ".tfbackend"].iter().any(|ending| file.ends_with(ending))
        || path::name(file) == "backend.hcl"
        || (file.contains("backend") && backend_name(file).is_some() && says_where_a_state_is());
    looks_like_one
        && !SAMPLES.iter().any(|word| file.contains(word))
        && !file.split('/').any(|it| matches!(it, "tests" | "fixtures"))
}

/// Whether the file is a JSON object, all of whose keys are variables of the module.
pub fn sets_only_variables(repo: &Repo, file: &str, module: &Module) -> bool {
    let text = repo.read(file, limits::YAML_BYTES).unwrap_or_default();
    let keys: BTreeMap<String, IgnoredAny> = serde_json::from_str(&text).unwrap_or_default();
    !keys.is_empty() && keys.keys().all(|key| module.blocks("variable").any(|variable| variable.label == *key))
}

/// The name of a var file, if it is one that usually stands for no environment of its own.
pub fn name_if_not_an_environment(file: &str) -> Option<&str> {
    let has_a_sign = |name: &str| ADDITIONS.iter().chain(&SAMPLES).any(|word| has_word(name, word));
    var_name(file).filter(|name| SHARED.contains(name) || has_a_sign(name))
}

/// The first of the patterns that `each` would expand to exactly these names.
pub fn pattern_for<'p>(repo: &Repo, dir: &str, names: &[String], patterns: &'p [String]) -> Option<&'p String> {
    let files = nearby_files(repo, dir);
    patterns.iter().find(|pattern| expands_to(pattern, names, &files))
}

/// We know one by the word `backend` in its path, or by what it sets. Beside a complete backend, it takes both,
/// unless the file sets something like `prefix` that the backend has left at its default.
fn is_backend_file(repo: &Repo, (dir, file): (&str, &str), module: &Module, rules: SuggestionRules) -> bool {
    let has_the_word = file.contains("backend");
    let sets = |setting: &str| {
        let is_variable = module.blocks("variable").any(|variable| variable.label == setting);
        let has_it = || hcl::read(repo, &path::child(dir, file)).is_ok_and(|it| it.attribute(setting).is_some());
        backend_name(file).is_some() && !is_variable && has_it()
    };
    let completes_it = |backend: &Backend| match (rules, backend.missing_setting()) {
        (SuggestionRules::Fixed, _) => has_the_word && backend.missing_key().is_some(),
        (SuggestionRules::Best, None) if backend.is_hosted() => {
            has_the_word && backend.setting("workspaces").is_absent()
        }
        (SuggestionRules::Best, None) => {
            (has_the_word && backend.location_names().any(sets)) || backend.settings_with_defaults().any(sets)
        }
        (SuggestionRules::Best, Some(missing)) => has_the_word || sets(missing),
    };
    file.ends_with(".tfbackend") || module.backend.as_ref().is_some_and(completes_it)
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

/// The place of a var file among those of one environment. A later file wins.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Layer {
    Base,
    Own,
    Addition,
}

impl Layer {
    fn of(file: &str) -> Self {
        match var_name(file).unwrap_or_default() {
            name if GENERIC.contains(&name) || SHARED.contains(&name) => Self::Base,
            name if ADDITIONS.iter().any(|word| has_word(name, word)) => Self::Addition,
            _ => Self::Own,
        }
    }
}

fn has_word(name: &str, word: &str) -> bool {
    name.split(['-', '_', '.']).any(|other| other == word)
}

impl Layout {
    fn of(files: &[String], rules: SuggestionRules, is_backend_file: impl Fn(&str) -> bool) -> Self {
        let (backends, vars): (Vec<&String>, _) = files.iter().partition(|file| is_backend_file(file));
        let (mut vars, mut backends) = (variants(&vars, var_name), variants(&backends, backend_name));
        let var_files = take_shared(&mut vars, |name| SHARED.contains(&name) && !backends.contains_key(name));
        // One backend file that belongs to no environment serves them all.
        let is_lone = backends.len() == 1;
        let pairs_by_word = rules == SuggestionRules::Best;
        let has_var_file =
            |name: &str| vars.keys().any(|other| other == name || (pairs_by_word && has_word(other, name)));
        let backend = take_shared(&mut backends, |name| is_lone && !has_var_file(name));
        let mut layout = Self { vars, backends, shared: EnvironmentFiles { var_files, backend } };
        if rules == SuggestionRules::Best {
            layout.split_by_backend_file();
            layout.pair_up();
            layout.vars.values_mut().for_each(|files| files.sort_by_key(|file| Layer::of(file)));
        }
        layout
    }

    /// In `env/prod/eu.tfbackend` and `env/prod/us.tfbackend`, each file is a state of its own, such as `prod-eu`.
    /// It gets the var file of its name, and those of the folder that belong to no backend file.
    fn split_by_backend_file(&mut self) {
        for (environment, patterns) in Vec::from_iter(self.backends.extract_if(.., |_, files| files.len() > 1)) {
            let real =
                |patterns: Vec<String>| Vec::from_iter(patterns.iter().map(|it| it.replace("{name}", &environment)));
            let (backends, vars) = (real(patterns), real(self.vars.remove(&environment).unwrap_or_default()));
            let parts = Vec::from_iter(backends.iter().map(|file| backend_name(file)));
            for (file, part) in backends.iter().zip(&parts) {
                let is_own = |file: &&String| var_name(file) == *part || !parts.contains(&var_name(file));
                let name = format!("{environment}-{}", part.unwrap_or_default());
                self.vars.insert(name.clone(), vars.iter().filter(is_own).cloned().collect());
                self.backends.insert(name, vec![file.clone()]);
            }
        }
    }

    /// Pairs each backend file with its var file, where the two are named differently. The var file's name may have a
    /// further word, other punctuation or another spelling. A file that is just called `backend` gets the last var
    /// file that is left.
    fn pair_up(&mut self) {
        let usual_spelling = |name: &str| match SPELLINGS.iter().find(|spellings| spellings.contains(&name)) {
            Some(spellings) => spellings[0].to_owned(),
            None => name.replace(['-', '_'], ""),
        };
        let mut names = Vec::from_iter(self.backends.keys().filter(|name| !self.vars.contains_key(*name)).cloned());
        names.sort_by_key(|name| GENERIC.contains(&name.as_str()));
        for name in names {
            let mut free =
                Vec::from_iter(self.vars.keys().filter(|other| !self.backends.contains_key(*other)).cloned());
            free.retain(|it| {
                GENERIC.contains(&name.as_str()) || usual_spelling(it) == usual_spelling(&name) || has_word(it, &name)
            });
            match &free[..] {
                [only] if has_word(only, &name) => rename(&mut self.vars, only, &name),
                [only] => rename(&mut self.backends, &name, only),
                _ => {}
            }
        }
    }

    fn is_empty(&self) -> bool {
        self.environments().is_empty() && self.shared.backend.is_empty() && self.shared.var_files.is_empty()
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
        let is_whole = !self.shared.backend.is_empty() || backend.is_none_or(|backend| backend.missing_key().is_none());
        match (self.environments().len(), hints.rules) {
            (0, _) => false,
            (_, SuggestionRules::Best) if hints.reads_workspace && hints.selects_workspaces => true,
            _ if backend_varies => false,
            (1, SuggestionRules::Fixed) => module.uses_workspace,
            (_, SuggestionRules::Fixed) => true,
            (count, SuggestionRules::Best) => is_shown_by_code || (count > 1 && is_whole && hints.selects_workspaces),
        }
    }

    /// A complete backend has a state that needs no option. The files do not show whose that state is.
    fn guess_at_default_state(&self, module: &Module, by_workspace: bool) -> Option<Guess> {
        module
            .backend
            .as_ref()
            .filter(|it| it.missing_setting().is_none() && !it.reads_variables && !it.is_hosted())?;
        let has_backend_files = !self.backends.is_empty() || !self.shared.backend.is_empty();
        let has_own_values = !module.automatic_var_files.is_empty();
        match &Vec::from_iter(self.vars.keys())[..] {
            _ if has_backend_files || (by_workspace && has_own_values) => Some(Guess::NoDefaultStack),
            [only] if !by_workspace => Some(Guess::VarFileOfDefaultWorkspace((*only).clone())),
            _ => None,
        }
    }

    fn guesses(&self, by_workspace: bool) -> Vec<Guess> {
        let without_stack = self.vars.keys().filter(|name| !self.environments().contains_key(*name));
        let left_out = without_stack.cloned().map(Guess::VarFileWithoutBackend);
        let has_vars = |name: &&String| self.vars.get(*name).is_some_and(|files| !files.is_empty());
        let (with_vars, without_vars): (Vec<_>, Vec<_>) = self.backends.keys().partition(has_vars);
        let unlike_the_others = without_vars.into_iter().filter(|_| !with_vars.is_empty());
        let left_out = left_out.chain(unlike_the_others.cloned().map(Guess::BackendWithoutVarFile));
        let is_doubtful = |file: &&String| self.backends.is_empty() || Layer::of(file) == Layer::Own;
        let with_several = self.vars.iter().filter(|(_, files)| files.iter().filter(is_doubtful).count() > 1);
        let with_several = with_several.filter(|(name, _)| self.environments().contains_key(*name));
        let merged = with_several.map(|(name, _)| Guess::SeveralVarFiles(name.clone()));
        by_workspace.then_some(Guess::WorkspacePerVarFile).into_iter().chain(left_out).chain(merged).collect()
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

/// The files stay the same. They keep a placeholder only if the new name is a word of the old one.
fn rename(variants: &mut Variants, old: &str, new: &str) {
    let patterns = variants.remove(old).into_iter().flatten();
    let filling = if has_word(old, new) { old.replace(new, "{name}") } else { old.to_owned() };
    let renamed = patterns.map(|pattern| pattern.replace("{name}", &filling)).collect();
    variants.insert(new.to_owned(), renamed);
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
