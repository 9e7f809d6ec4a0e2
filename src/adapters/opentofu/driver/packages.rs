//! Finds the provider packages that an init has put into a data directory.

use std::{fs, path::PathBuf};

use walkdir::WalkDir;

use super::cache::providers_dir;
use crate::adapters::opentofu::lock_file::{LOCK_FILE, LockedProvider};
use crate::exec::child::Call;

/// A package lies at `<source>/<version>/<platform>`, in the cache as in a data directory.
const DEPTH_BELOW_SOURCE: usize = 2;

pub fn read_lock_file(call: &Call) -> String {
    fs::read_to_string(call.dir.join(LOCK_FILE)).unwrap_or_default()
}

/// The package that the tool uses for this provider, relative to the directory of all providers.
///
/// Gives `None` unless exactly one package is installed and it has the locked version. Earlier runs may have left
/// other packages behind, and we then cannot tell which one the tool uses.
pub fn locked_package(call: &Call, provider: &LockedProvider<'_>) -> Option<PathBuf> {
    let dir = providers_dir(call);
    let found = WalkDir::new(dir.join(provider.source)).min_depth(DEPTH_BELOW_SOURCE).max_depth(DEPTH_BELOW_SOURCE);
    let packages: Vec<_> = found.into_iter().flatten().filter(|entry| entry.path().is_dir()).collect();
    let [package] = &packages[..] else { return None };
    let has_locked_version = package.path().parent()?.ends_with(provider.version);
    Some(package.path().strip_prefix(&dir).ok()?.into()).filter(|_| has_locked_version)
}
