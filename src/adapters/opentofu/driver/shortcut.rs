//! Lets an init skip the providers that an earlier init of this run has installed for the same lock file entry.
//!
//! An init reads a cached provider up to three times to take its checksum, and inits run one at a time. So we link to
//! the cache ourselves, and tell the init not to install the provider. This skips no check, because every later command
//! compares the provider with the lock file before it starts the provider.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde_json::{Map, json};
use walkdir::WalkDir;

use super::cache::providers_dir;
use crate::adapters::opentofu::lock_file::{self, LOCK_FILE, LockedProvider};
use crate::exec::{cache::PluginCache, child::Call, session::Session};

/// The tool does not install the providers that this variable lists. An init never connects to their address.
const UNMANAGED: &str = "TF_REATTACH_PROVIDERS";
/// If the user sets one of these, the init may have to do something else, such as `-upgrade`. We then run it in full.
const USER_OVERRIDES: [&str; 3] = [UNMANAGED, "TF_CLI_ARGS", "TF_CLI_ARGS_init"];
/// A package lies at `<host>/<namespace>/<type>/<version>/<platform>`, in the cache as in a data directory.
const PACKAGE_DEPTH: usize = 5;

/// Records which packages a successful init took from the run's cache.
pub fn note_installed(init: &Call, cache: &PluginCache) {
    let dir = providers_dir(init);
    let found = WalkDir::new(&dir).min_depth(PACKAGE_DEPTH).max_depth(PACKAGE_DEPTH).into_iter().flatten();
    let packages: Vec<PathBuf> = found.filter_map(|entry| Some(entry.path().strip_prefix(&dir).ok()?.into())).collect();
    for provider in lock_file::providers(&read_lock_file(init)) {
        let of_provider: Vec<_> = packages.iter().filter(|package| package.starts_with(provider.source)).collect();
        // If earlier runs left other versions behind, we cannot tell which package this init chose.
        if let [package] = of_provider[..]
            && is_same_directory(&dir.join(package), &cache.path().join(package))
        {
            cache.note_package(cache_key(&provider), package.clone());
        }
    }
}

/// Links the providers that are already installed, and gives an init that skips them. Gives `None` if there are none.
pub fn prepare(session: &Session<'_>, init: &Call, cache: &PluginCache) -> Option<Call> {
    if USER_OVERRIDES.iter().any(|name| session.has_env(name)) {
        return None;
    }
    let nowhere = json!({"Protocol": "grpc", "Addr": {"Network": "unix", "String": "/dev/null"}});
    let mut linked = Map::new();
    for provider in lock_file::providers(&read_lock_file(init)) {
        if let Some(package) = cache.package_for(&cache_key(&provider))
            && link(&providers_dir(init).join(&package), &cache.path().join(&package))
        {
            linked.insert(provider.source.to_owned(), nowhere.clone());
        }
    }
    if linked.is_empty() {
        return None;
    }
    let mut shortened = init.clone();
    shortened.env.set(UNMANAGED, json!(linked).to_string());
    Some(shortened)
}

/// Creates the link unless the path exists. Tells whether the path then leads to the package.
fn link(path: &Path, package: &Path) -> bool {
    if let Some(parent) = path.parent() {
        let _ = fs::create_dir_all(parent).and_then(|()| symlink(package, path));
    }
    is_same_directory(path, package)
}

fn is_same_directory(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

fn read_lock_file(init: &Call) -> String {
    fs::read_to_string(init.dir.join(LOCK_FILE)).unwrap_or_default()
}

/// Two directories accept the same package if they lock a provider to the same source, version and checksums.
fn cache_key(provider: &LockedProvider<'_>) -> String {
    format!("{} {} {}", provider.source, provider.version, provider.checksums.join(" "))
}
