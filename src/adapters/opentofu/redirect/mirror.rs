//! A view of the whole file system in which a few files differ, so that the checkout itself is never written.
//!
//! Only the directories on the way to those files are real. Every other entry is a symlink to its original, so a
//! relative path in the code finds what it always does.

use std::{
    collections::BTreeSet,
    fs, io,
    os::unix::fs::symlink,
    path::{Component, Path, PathBuf},
};

pub struct Mirror {
    root: String,
    /// The original paths of the real directories.
    real: BTreeSet<PathBuf>,
}

impl Mirror {
    pub fn new(root: PathBuf) -> Self {
        Self { root: root.to_string_lossy().into_owned(), real: BTreeSet::new() }
    }

    /// What comes before an original's absolute path.
    pub fn prefix(&self) -> &str {
        &self.root
    }

    /// Gives the directory's path in the mirror.
    pub fn make_real(&mut self, dir: &Path) -> io::Result<PathBuf> {
        let (mut original, mut copy) = (PathBuf::new(), PathBuf::from(&self.root));
        for part in without_dots(dir).components() {
            original.push(part);
            copy.extend((part != Component::RootDir).then_some(part));
            if self.real.insert(original.clone()) {
                remove_link(&copy)?;
                fs::create_dir(&copy)?;
                // We may lack the right to list a directory above the checkout.
                for entry in fs::read_dir(&original).into_iter().flatten().flatten() {
                    symlink(entry.path(), copy.join(entry.file_name()))?;
                }
            }
        }
        Ok(copy)
    }

    pub fn write(&mut self, dir: &Path, name: &str, text: &str) -> io::Result<()> {
        let file = self.make_real(dir)?.join(name);
        remove_link(&file)?;
        fs::write(file, text)
    }
}

fn remove_link(path: &Path) -> io::Result<()> {
    if path.is_symlink() { fs::remove_file(path) } else { Ok(()) }
}

/// Resolves `.` and `..` by the text alone, as the tool does.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(clean.pop()),
            Component::CurDir => {}
            _ => clean.push(part),
        }
    }
    clean
}
