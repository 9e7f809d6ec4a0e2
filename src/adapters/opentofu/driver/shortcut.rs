//! Spares an init the providers that an earlier init of this run has installed for the same lock entry.
//!
//! An init reads a cached provider up to three times to take its checksum, and inits run one at a time. So we make the link
//! to the cache ourselves, and tell the init that the provider needs no installing. No check is lost by that: every later
//! command compares the provider with the lock file before it starts it.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde_json::{Map, json};
use walkdir::WalkDir;

use super::cache::{ours, providers_dir};
use crate::{
    adapters::opentofu::LOCK_FILE,
    exec::{child::Call, session::Session},
};

/// The tool installs no provider that this names. An init starts none either, so their address is never used.
const UNMANAGED: &str = "TF_REATTACH_PROVIDERS";
/// With these, the user may ask something else of the init, such as `-upgrade`.
const OWN_WISHES: [&str; 3] = [UNMANAGED, "TF_CLI_ARGS", "TF_CLI_ARGS_init"];
/// A package lies at `<host>/<namespace>/<type>/<version>/<platform>`, in the cache as in a data directory.
const PACKAGE_DEPTH: usize = 5;

/// One provider in a lock file.
struct Entry {
    source: String,
    /// Its source, version and checksums. Two directories with the same text accept the same package.
    text: String,
}

/// Notes the packages that an init which succeeded has taken from our cache.
pub fn note_installed(session: &Session<'_>, init: &Call) {
    let Some(cache) = ours(session) else { return };
    let dir = providers_dir(init);
    let found = WalkDir::new(&dir).min_depth(PACKAGE_DEPTH).max_depth(PACKAGE_DEPTH).into_iter().flatten();
    let packages: Vec<PathBuf> = found.filter_map(|entry| Some(entry.path().strip_prefix(&dir).ok()?.into())).collect();
    for entry in lock_entries(init) {
        let of_provider: Vec<_> = packages.iter().filter(|package| package.starts_with(&entry.source)).collect();
        // Beside what earlier runs have left, we cannot tell which package this init chose.
        if let [package] = of_provider[..]
            && is_same_directory(&dir.join(package), &cache.path().join(package))
        {
            cache.note_package(entry.text, package.clone());
        }
    }
}

/// Links the providers that are known, and gives an init that leaves them alone. Gives nothing if none is known.
pub fn prepare(session: &Session<'_>, init: &Call) -> Option<Call> {
    let cache = ours(session).filter(|_| !OWN_WISHES.iter().any(|name| session.has_env(name)))?;
    let is_linked = |entry: &Entry| {
        cache
            .package_for(&entry.text)
            .is_some_and(|package| link(&providers_dir(init).join(&package), &cache.path().join(&package)))
    };
    let nowhere = json!({"Protocol": "grpc", "Addr": {"Network": "unix", "String": "/dev/null"}});
    let linked: Map<_, _> =
        lock_entries(init).into_iter().filter(is_linked).map(|entry| (entry.source, nowhere.clone())).collect();
    if linked.is_empty() {
        return None;
    }
    let mut shortened = init.clone();
    shortened.env.set(UNMANAGED, json!(linked).to_string());
    Some(shortened)
}

/// Leaves alone what is there already, and tells whether the path leads to the package afterwards.
fn link(path: &Path, package: &Path) -> bool {
    if let Some(parent) = path.parent() {
        let _ = fs::create_dir_all(parent).and_then(|()| symlink(package, path));
    }
    is_same_directory(path, package)
}

fn is_same_directory(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

/// The tool writes the file itself, and begins each entry on a line of its own.
fn lock_entries(init: &Call) -> Vec<Entry> {
    let lock_file = fs::read_to_string(init.dir.join(LOCK_FILE)).unwrap_or_default();
    let entry = |block: &str| {
        let lines = block.lines().map(str::trim).filter(|line| !line.starts_with("constraints"));
        // The tool aligns the `=` of the version with that of the constraints.
        let words: Vec<&str> = lines.flat_map(str::split_whitespace).collect();
        Some(Entry { source: block.split_once('"')?.0.to_owned(), text: words.join(" ") })
    };
    lock_file.split("\nprovider \"").skip(1).filter_map(entry).collect()
}
