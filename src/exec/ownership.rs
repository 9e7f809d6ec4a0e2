//! A container action runs as root. What it leaves on the runner's disk must not be root's.

use std::{
    collections::HashSet,
    os::unix::fs::{MetadataExt, lchown},
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

/// On drop, gives all that has become root's in some directories to the owner of each.
pub struct HandBack(Vec<Mount>);

struct Mount {
    dir: PathBuf,
    owner: (u32, u32),
    roots_before: HashSet<PathBuf>,
}

impl HandBack {
    pub fn new(dirs: impl IntoIterator<Item = PathBuf>) -> Self {
        let mounts = dirs.into_iter().filter(|_| nix::unistd::geteuid().is_root()).filter_map(|dir| {
            let about = dir.metadata().ok().filter(|about| about.uid() != 0)?;
            Some(Mount { owner: (about.uid(), about.gid()), roots_before: owned_by_root(&dir).collect(), dir })
        });
        Self(mounts.collect())
    }
}

impl Drop for HandBack {
    fn drop(&mut self) {
        for Mount { dir, owner: (user, group), roots_before } in &self.0 {
            for path in owned_by_root(dir).filter(|path| !roots_before.contains(path)) {
                let _ = lchown(path, Some(*user), Some(*group));
            }
        }
    }
}

fn owned_by_root(dir: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(dir).same_file_system(true).into_iter().filter_map(Result::ok);
    entries.filter(|entry| entry.metadata().is_ok_and(|about| about.uid() == 0)).map(walkdir::DirEntry::into_path)
}
