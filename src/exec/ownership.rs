//! A container action runs as root, but later steps must be able to change the files that it leaves behind.

use std::{
    collections::HashSet,
    os::unix::fs::{MetadataExt, lchown},
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

/// When dropped, gives each file that root has newly created in these directories to the directory's owner.
pub struct RestoreOwners(Vec<Mount>);

struct Mount {
    dir: PathBuf,
    owner: (u32, u32),
    owned_by_root_before: HashSet<PathBuf>,
}

impl RestoreOwners {
    pub fn new(dirs: impl IntoIterator<Item = PathBuf>) -> Self {
        let mounts = dirs.into_iter().filter(|_| nix::unistd::geteuid().is_root()).filter_map(|dir| {
            let metadata = dir.metadata().ok().filter(|metadata| metadata.uid() != 0)?;
            Some(Mount {
                owner: (metadata.uid(), metadata.gid()),
                owned_by_root_before: owned_by_root(&dir).collect(),
                dir,
            })
        });
        Self(mounts.collect())
    }
}

impl Drop for RestoreOwners {
    fn drop(&mut self) {
        for Mount { dir, owner: (user, group), owned_by_root_before } in &self.0 {
            for path in owned_by_root(dir).filter(|path| !owned_by_root_before.contains(path)) {
                let _ = lchown(path, Some(*user), Some(*group));
            }
        }
    }
}

fn owned_by_root(dir: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(dir).same_file_system(true).into_iter().filter_map(Result::ok);
    entries.filter(|entry| entry.metadata().is_ok_and(|metadata| metadata.uid() == 0)).map(walkdir::DirEntry::into_path)
}
