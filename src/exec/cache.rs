//! The directory in which the inits of a run keep one copy of each plugin.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    fs::{self, File},
    path::{Path, PathBuf},
};

/// The tools cannot share their cache between processes, so a run locks the directory until this value is dropped.
pub struct PluginCache {
    dir: PathBuf,
    /// The packages in `dir` that the tool has accepted in this run, by the lock file's text that pins each.
    accepted: RefCell<BTreeMap<String, PathBuf>>,
    is_in_use: Cell<bool>,
    _lock: File,
}

impl PluginCache {
    /// Gives `None` if another run holds the directory or it cannot be made. The inits then run without a cache.
    pub fn take(dir: &Path) -> Option<Self> {
        fs::create_dir_all(dir).ok()?;
        let lock = File::open(dir).ok()?;
        lock.try_lock().ok()?;
        Some(Self { dir: dir.canonicalize().ok()?, accepted: RefCell::default(), is_in_use: false.into(), _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.dir
    }

    /// Gives `true` only once in a run, before any of its tools has used the directory.
    pub fn begin_use(&self) -> bool {
        !self.is_in_use.replace(true)
    }

    pub fn note_package(&self, pin: String, package: PathBuf) {
        self.accepted.borrow_mut().insert(pin, package);
    }

    pub fn package_for(&self, pin: &str) -> Option<PathBuf> {
        self.accepted.borrow().get(pin).cloned()
    }
}
