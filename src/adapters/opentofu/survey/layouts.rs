//! The usual ways to lay out environments, as entries for `sluiceway init`.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    module::{self, Module},
    syntax,
};
use crate::{
    adapters::{
        Suggestion,
        opentofu::{LOCK_FILE, OPENTOFU, TERRAFORM, is_automatic, programs},
    },
    core::{limits, path},
    exec::program::Program,
    render::config::setup::{Doubt, TERRAFORM_UNPINNED},
    repo::Repo,
};

/// Var files of these names hold what all environments share.
const SHARED: [&str; 6] = ["common", "shared", "global", "globals", "defaults", "base"];
const SAMPLES: [&str; 3] = ["example", "sample", "template"];
const BACKEND_KINDS: [&str; 12] =
    ["s3", "gcs", "azurerm", "local", "http", "remote", "consul", "pg", "kubernetes", "oss", "cos", "oci"];

/// For each name, the paths of its files from the stack's directory, with `{name}` in place of the name.
type Variants = BTreeMap<String, Vec<String>>;

pub fn unit(repo: &Repo, dir: &str) -> Suggestion {
    Suggestion { options: vec![("wrapper", vec!["terragrunt".to_owned()])], ..plain(repo, dir) }
}

/// One entry for each group of environments whose files are named alike.
pub fn root_module(repo: &Repo, dir: &str, module: &Module) -> Vec<Suggestion> {
    let files = nearby_files(repo, dir);
    let layout = Layout::of(&files);
    let by_workspace = layout.is_by_workspace(module);
    let mut doubts = layout.doubts(module);

    let mut groups: BTreeMap<EnvironmentFiles, Vec<String>> = BTreeMap::new();
    for name in layout.stack_names() {
        let own = layout.files_of(name);
        let var_files = own.var_files.iter().map(|file| file.replace("{name}", name.unwrap_or_default()));
        let variables = unset_variables(repo, dir, module, var_files);
        if !variables.is_empty() {
            doubts.push(Doubt::UnsetVariables { variables, stack_name: name.map(str::to_owned) });
        }
        groups.entry(own).or_default().extend(name.map(str::to_owned));
    }

    let plain = plain(repo, dir);
    let mut suggestions = Vec::new();
    for (EnvironmentFiles { var_files, backend }, names) in groups {
        let pattern = backend.iter().chain(&var_files).find(|pattern| stands_for(pattern, &names, &files));
        let names = pattern.map_or(names, |pattern| vec![pattern.clone()]);
        let workspace = if by_workspace { vec!["{name}".to_owned()] } else { Vec::new() };
        let mut options = vec![("workspace", workspace), ("varFiles", var_files), ("backendConfig", backend)];
        options.retain(|(_, values)| !values.is_empty());
        let mut suggestion = Suggestion { names, options, ..plain.clone() };
        suggestion.undecided.extend(doubts.drain(..).map(|doubt| doubt.about(dir)));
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
    fn of(files: &[String]) -> Self {
        let (mut vars, mut backends) = (variants(files, var_name), variants(files, backend_name));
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

    /// Environments with one backend can only be kept apart by workspaces.
    fn is_by_workspace(&self, module: &Module) -> bool {
        let backend_varies =
            !self.backends.is_empty() || module.backend.as_ref().is_some_and(|backend| backend.reads_variables);
        match self.environments().len() {
            0 => false,
            1 => !backend_varies && module.uses_workspace,
            _ => !backend_varies,
        }
    }

    fn doubts(&self, module: &Module) -> Vec<Doubt> {
        let mut doubts = Vec::new();
        if self.is_by_workspace(module) {
            doubts.push(Doubt::WorkspacePerVarFile);
        } else if module.uses_workspace {
            doubts.push(Doubt::UnknownWorkspaces);
        }
        let without_stack = self.vars.keys().filter(|name| !self.environments().contains_key(*name));
        doubts.extend(without_stack.cloned().map(Doubt::VarFileWithoutBackend));
        let has_empty_block =
            module.backend.as_ref().is_some_and(|backend| backend.settings.is_empty() && backend.kind != "local");
        if has_empty_block && self.backends.is_empty() && self.shared.backend.is_empty() {
            doubts.push(Doubt::EmptyBackend);
        }
        doubts
    }
}

fn plain(repo: &Repo, dir: &str) -> Suggestion {
    let locked_by = |registry| {
        repo.read(&path::child(dir, LOCK_FILE), limits::SOURCE_BYTES).is_ok_and(|text| text.contains(registry))
    };
    let pinned = |program: &'static Program| program.pinned(repo, dir).pin.is_some();
    let opentofu = repo.names_in(dir).any(|name| name.contains(".tofu"))
        || locked_by("registry.opentofu.org")
        || pinned(&programs::TOFU);
    let terraform = !opentofu && (locked_by("registry.terraform.io") || pinned(&programs::TERRAFORM));
    let unpinned = (terraform && !pinned(&programs::TERRAFORM)).then(|| TERRAFORM_UNPINNED.to_owned());
    Suggestion {
        path: dir.to_owned(),
        tool: if terraform { TERRAFORM } else { OPENTOFU },
        names: Vec::new(),
        options: Vec::new(),
        needs_refresh: false,
        undecided: unpinned.into_iter().collect(),
    }
}

/// The files beside the code and in folders below it that hold no code, from the stack's directory.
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

fn var_name(file_name: &str) -> Option<&str> {
    file_name.trim_end_matches(".json").strip_suffix(".tfvars").filter(|_| !is_automatic(file_name))
}

fn backend_name(file_name: &str) -> Option<&str> {
    let stem = file_name.strip_suffix(".tfbackend")?;
    Some(stem.rsplit_once('.').filter(|(_, kind)| BACKEND_KINDS.contains(kind)).map_or(stem, |(name, _)| name))
}

fn variants(files: &[String], name_of: fn(&str) -> Option<&str>) -> Variants {
    let named = files.iter().filter_map(|file| Some((file, name_of(path::name(file))?)));
    let real: Vec<(&String, &str)> =
        named.filter(|(_, name)| !name.is_empty() && !SAMPLES.iter().any(|word| name.contains(word))).collect();
    let mut found = Variants::new();
    for (file, name) in &real {
        let (folder, file_name) = (path::parent(file), path::name(file));
        // In `env/dev/vars.tfvars` and `env/prod/vars.tfvars`, the folder is the environment.
        let by_folder = folder.contains('/') && (*name != path::name(folder));
        let (name, pattern) = match by_folder {
            true => (path::name(folder), format!("{}/{{name}}/{file_name}", path::parent(folder))),
            false => (*name, path::child(folder, &file_name.replacen(name, "{name}", 1))),
        };
        found.entry(name.to_owned()).or_default().push(pattern);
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
fn stands_for(pattern: &str, names: &[String], files: &[String]) -> bool {
    let Some((before, after)) = pattern.split_once("{name}") else { return false };
    let loadable = files.iter().filter(|file| file.contains('/') || !is_automatic(file));
    let matched =
        loadable.filter_map(|file| file.strip_prefix(before)?.strip_suffix(after)).filter(|name| !name.contains('/'));
    matched.collect::<BTreeSet<_>>() == names.iter().map(String::as_str).collect()
}

fn unset_variables(repo: &Repo, dir: &str, module: &Module, var_files: impl Iterator<Item = String>) -> Vec<String> {
    let automatic = repo.names_in(dir).filter(|name| is_automatic(name)).map(str::to_owned);
    let mut set = BTreeSet::new();
    for text in
        automatic.chain(var_files).filter_map(|file| repo.read(&path::child(dir, &file), limits::SOURCE_BYTES).ok())
    {
        match serde_json::from_str::<serde_json::Map<String, serde_json::Value>>(&text) {
            Ok(pairs) => set.extend(pairs.into_iter().map(|(name, _)| name)),
            Err(_) => {
                let body = syntax::parse_body(&text).unwrap_or_default();
                set.extend(body.attributes().map(|attribute| attribute.key.as_str().to_owned()));
            }
        }
    }
    module.required_variables.difference(&set).cloned().collect()
}
