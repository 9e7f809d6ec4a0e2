//! The usual ways to lay out environments, as entries for `sluiceway init`.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    module::{self, Module},
    syntax,
};
use crate::{
    adapters::{
        Suggestion,
        opentofu::{OPENTOFU, TERRAFORM, is_automatic, programs},
    },
    core::{limits, path},
    exec::program::Program,
    repo::Repo,
};

pub const LOCK_FILE: &str = ".terraform.lock.hcl";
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

pub fn root_module(repo: &Repo, dir: &str, module: &Module) -> Vec<Suggestion> {
    let files = nearby_files(repo, dir);
    let (mut vars, mut backends) = (variants(&files, var_name), variants(&files, backend_name));
    let shared_vars = take_shared(&mut vars, |name| SHARED.contains(&name) && !backends.contains_key(name));
    // One backend file that belongs to no environment serves them all.
    let lone = backends.len() == 1;
    let shared_backend = take_shared(&mut backends, |name| lone && !vars.contains_key(name));

    let names: Vec<&String> = if backends.is_empty() { vars.keys() } else { backends.keys() }.collect();
    let backend_varies = !backends.is_empty() || module.backend.as_ref().is_some_and(|backend| backend.reads_variables);
    let by_workspace = !names.is_empty() && !backend_varies && (names.len() > 1 || module.uses_workspace);
    let mut notes = Vec::new();
    if by_workspace {
        notes.push(
            "each var file is taken to have a workspace of its name. Check that against `workspace list`".to_owned(),
        );
    } else if module.uses_workspace {
        notes.push("the code reads the workspace's name, and the files do not say which ones exist. Add `each` and `options.workspace`".to_owned());
    }
    for name in vars.keys().filter(|name| !names.contains(name)) {
        notes.push(format!("the var file of `{name}` has no backend file, so it got no stack"));
    }
    let empty_backend =
        module.backend.as_ref().is_some_and(|backend| backend.settings.is_empty() && backend.kind != "local");
    if empty_backend && backends.is_empty() && shared_backend.is_empty() {
        notes.push("the backend block is empty. Add `options.backendConfig`".to_owned());
    }

    let mut groups: BTreeMap<[Vec<String>; 2], Vec<String>> = BTreeMap::new();
    for name in names.iter().map(Some).chain(names.is_empty().then_some(None)) {
        let with = |shared: &[String], own: &Variants| -> Vec<String> {
            shared.iter().chain(name.and_then(|name| own.get(*name)).into_iter().flatten()).cloned().collect()
        };
        let lists = [with(&shared_vars, &vars), with(&shared_backend, &backends)];
        let unset = unset_variables(
            repo,
            dir,
            module,
            lists[0].iter().map(|file| file.replace("{name}", name.map_or("", |name| name))),
        );
        if !unset.is_empty() {
            let whose = name.map(|name| format!(" for `{name}`")).unwrap_or_default();
            notes.push(format!(
                "no file sets `{}`{whose}. Set `TF_VAR_<name>` in the workflow or in the entry's `env`",
                unset.join("`, `")
            ));
        }
        groups.entry(lists).or_default().extend(name.map(|name| (*name).clone()));
    }
    let plain = plain(repo, dir);
    let suggestions = groups.into_iter().map(|([var_files, backend], names)| {
        let pattern = backend.iter().chain(&var_files).find(|pattern| stands_for(pattern, &names, &files));
        let each = pattern.map_or(names, |pattern| vec![pattern.clone()]);
        let workspace = by_workspace.then(|| "{name}".to_owned()).into_iter().collect();
        let options = [("workspace", workspace), ("varFiles", var_files), ("backendConfig", backend)];
        let mut suggestion = plain.clone();
        suggestion.undecided.extend(notes.drain(..).map(|note| format!("`{dir}`: {note}.")));
        let options = options.into_iter().filter(|(_, values)| !values.is_empty()).collect();
        Suggestion { names: each, options, ..suggestion }
    });
    suggestions.collect()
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
    let unpinned = (terraform && !pinned(&programs::TERRAFORM)).then(|| {
        "Terraform is not in the image. Name its version in `.terraform-version` or in the `tools` input.".to_owned()
    });
    Suggestion {
        path: dir.to_owned(),
        tool: if terraform { TERRAFORM } else { OPENTOFU },
        names: Vec::new(),
        options: Vec::new(),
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
