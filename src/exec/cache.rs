//! The directory in which the inits of a run keep one copy of each plugin.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    fs::{self, File},
    path::{Path, PathBuf},
};

/// The tools' cache is not safe against a second process, so a run has it to itself until this is dropped.
pub struct PluginCache {
    dir: PathBuf,
    /// The packages that the tool has accepted in this run, from `dir`, each under the text that pins it.
    accepted: RefCell<BTreeMap<String, PathBuf>>,
    _lock: File,
}

impl PluginCache {
    /// Gives nothing if another run has the directory, or it cannot be made. The inits then do without.
    pub fn take(dir: &Path) -> Option<Self> {
        fs::create_dir_all(dir).ok()?;
        let lock = File::open(dir).ok()?;
        lock.try_lock().ok()?;
        Some(Self { dir: dir.canonicalize().ok()?, accepted: RefCell::default(), _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.dir
    }

    pub fn note_package(&self, pin: String, package: PathBuf) {
        self.accepted.borrow_mut().insert(pin, package);
    }

    pub fn package_for(&self, pin: &str) -> Option<PathBuf> {
        self.accepted.borrow().get(pin).cloned()
    }
}
