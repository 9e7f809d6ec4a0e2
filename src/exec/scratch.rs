//! The run's private directory, outside the workspace. Saved plans lie in it, and those hold every value.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use tempfile::TempDir;

const PREFIX: &str = "sluiceway-run-";

/// It is removed when this is dropped. Its lock ends with the process, by which a later run knows that one was killed.
pub struct Scratch {
    dir: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn outside(workspace: &Path) -> io::Result<Self> {
        let is_outside = |dir: &PathBuf| dir.canonicalize().is_ok_and(|dir| !dir.starts_with(workspace));
        let parent = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()].into_iter().find(is_outside);
        let parent = std::path::absolute(parent.ok_or(io::ErrorKind::NotFound)?)?;
        let dir = tempfile::Builder::new().prefix(PREFIX).permissions(private()).tempdir_in(&parent)?;
        let lock = File::open(dir.path())?;
        // Where the file system has no locks, no run can take the directory for abandoned either.
        let _ = lock.lock();
        remove_abandoned(&parent, lock.metadata()?.uid());
        Ok(Self { dir, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    pub fn new_dir(&self) -> io::Result<TempDir> {
        tempfile::Builder::new().prefix("plan-").permissions(private()).tempdir_in(self.path())
    }
}

fn private() -> Permissions {
    Permissions::from_mode(0o700)
}

/// A run locks its directory before it puts anything there, so an empty one may still be about to be locked.
fn remove_abandoned(parent: &Path, owner: u32) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|about| about.is_dir() && about.uid() == owner);
        let has_files = || fs::read_dir(entry.path()).is_ok_and(|mut files| files.next().is_some());
        if is_ours && has_files() && File::open(entry.path()).is_ok_and(|dir| dir.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
