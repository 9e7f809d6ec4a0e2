//! The run's private directory. It is outside the workspace, because the saved plans in it hold every secret value.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use tempfile::TempDir;

const PREFIX: &str = "sluiceway-run-";

/// Dropping this removes the directory. If the run is killed, its lock ends, which tells a later run to clean up.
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
        // We can ignore a failure: on a file system without locks, other runs cannot lock and remove it either.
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

/// Removes the directories of killed runs. An empty one stays, since its run may be just about to lock it.
fn remove_abandoned(parent: &Path, owner: u32) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == owner);
        let has_files = || fs::read_dir(entry.path()).is_ok_and(|mut files| files.next().is_some());
        if is_ours && has_files() && File::open(entry.path()).is_ok_and(|dir| dir.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
