//! Lets an init skip the providers that an earlier init of this run has installed for the same lock file entry.
//!
//! An init reads a cached provider up to three times to take its checksum, and inits run one at a time. So we link to
//! the cache ourselves, and tell the init not to install the provider. This skips no check, because `plan` and `apply`
//! compare the provider with the lock file before they start it.

use std::{fs, os::unix::fs::symlink, path::Path};

use serde_json::{Map, json};

use super::{
    cache::providers_dir,
    packages::{self, read_lock_file},
};
use crate::adapters::opentofu::lock_file::{self, LockedProvider};
use crate::exec::{cache::PluginCache, child::Call, session::Session};

/// The tool does not install the providers that this variable lists. An init never connects to their address.
const UNMANAGED: &str = "TF_REATTACH_PROVIDERS";
/// If the user sets one of these, the init may have to do something else, such as `-upgrade`. We then run it in full.
const USER_OVERRIDES: [&str; 3] = [UNMANAGED, "TF_CLI_ARGS", "TF_CLI_ARGS_init"];

/// Records which packages a successful init took from the run's cache.
pub fn note_installed(init: &Call, cache: &PluginCache) {
    for provider in lock_file::providers(&read_lock_file(init)) {
        if let Some(package) = packages::locked_package(init, &provider)
            && is_same_directory(&providers_dir(init).join(&package), &cache.path().join(&package))
        {
            cache.note_package(cache_key(&provider), package);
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

/// Two directories accept the same package if they lock a provider to the same source, version and checksums.
fn cache_key(provider: &LockedProvider<'_>) -> String {
    format!("{} {} {}", provider.source, provider.version, provider.checksums.join(" "))
}
