//! Makes an init take its providers from the run's cache.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use super::damage;
use crate::adapters::opentofu::lock_file::LOCK_FILE;
use crate::core::path;
use crate::core::text;
use crate::exec::{cache::PluginCache, child::Call, env::Env, session::Session};

const CACHE_DIR: &str = "TF_PLUGIN_CACHE_DIR";
/// Without this variable, an init with no lock file downloads each provider again, only to learn its checksums.
const TRUST_THE_CACHE: &str = "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE";
const OTHER_CACHES: [&str; 3] = [CACHE_DIR, "TG_PROVIDER_CACHE", "TERRAGRUNT_PROVIDER_CACHE"];

/// The run's cache, unless the job, the stack or the CLI config names another. This reads files, so call it once.
pub fn run_cache<'s>(session: &'s Session<'_>) -> Option<&'s PluginCache> {
    if OTHER_CACHES.iter().any(|name| session.has_env(name)) || is_named_in_cli_config(&session.env) {
        return None;
    }
    let cache = session.plugin_cache()?;
    if cache.begin_use() {
        damage::remove_incomplete_packages(session, cache.path());
    }
    Some(cache)
}

pub fn offer(session: &Session<'_>, init: &mut Call, cache: &PluginCache) {
    init.env.set(CACHE_DIR, cache.path());
    if !session.has_file(&path::child(&session.stack.path, LOCK_FILE)) && !session.has_env(TRUST_THE_CACHE) {
        init.env.set(TRUST_THE_CACHE, "true");
    }
}

fn is_named_in_cli_config(env: &Env) -> bool {
    let in_dir = |variable, names: &[&str]| -> Vec<PathBuf> {
        env.get(variable).into_iter().flat_map(|dir| names.iter().map(|name| Path::new(dir).join(name))).collect()
    };
    let named = ["TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG"].iter().find_map(|name| env.get(name));
    let files = named.map(|file| vec![file.into()]).unwrap_or_else(|| {
        let folders = [in_dir("HOME", &[".terraform.d"]), in_dir("XDG_CONFIG_HOME", &["opentofu"])].concat();
        let inside = folders.into_iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
        inside
            .filter(|file| file.to_string_lossy().ends_with("rc"))
            .chain(in_dir("HOME", &[".tofurc", ".terraformrc"]))
            .collect()
    });
    let names_one = |text: String| text.lines().any(|line| line.trim_start().starts_with("plugin_cache_dir"));
    files.iter().flat_map(fs::read).map(|bytes| text::decode_lossy(&bytes)).any(names_one)
}

pub fn providers_dir(init: &Call) -> PathBuf {
    init.dir.join(init.env.get(super::DATA_DIR).unwrap_or(".terraform".as_ref())).join("providers")
}

/// Later steps may run the tool outside the container, where the checkout has another path and absolute links break.
pub fn make_links_relative(session: &Session<'_>, init: &Call) {
    let in_workspace = |file: &Path| Some(file.strip_prefix(session.root()).ok()?.to_str()?.to_owned());
    let Some(cache) = init.env.get(CACHE_DIR).map(Path::new) else { return };
    for link in WalkDir::new(providers_dir(init)).into_iter().flatten().filter(walkdir::DirEntry::path_is_symlink) {
        let target = fs::read_link(link.path()).ok().filter(|target| target.starts_with(cache));
        let folder = link.path().parent().and_then(|folder| folder.canonicalize().ok());
        if let Some((from, to)) = folder.as_deref().and_then(in_workspace).zip(target.as_deref().and_then(in_workspace))
        {
            let _ = fs::remove_file(link.path()).and_then(|()| symlink(path::relative(&from, &to), link.path()));
        }
    }
}
