//! The checkout's files, listed once.

use std::{
    any::Any,
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap},
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
    rc::Rc,
};

use walkdir::{DirEntry, WalkDir};

use crate::core::limits::{self, MIB};
use crate::core::path;
use crate::core::stack::FileChange;
use crate::core::text;

const SKIPPED: [&str; 8] = [
    ".git",
    "node_modules",
    "__pycache__",
    ".terraform",
    ".terragrunt-cache",
    ".external_modules",
    ".pulumi",
    ".sluiceway",
];
/// People give these names to directories of their own too, so they are skipped only if the root's `.gitignore` has them.
const SKIPPED_IF_IGNORED: [&str; 5] = [".venv", "venv", "site-packages", ".tox", ".cache"];
/// A directory that holds one of these is a virtual environment or a cache, whatever its name.
const MARKER_FILES: [&str; 3] = ["pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"];
const MOST_LINKS: usize = 40;

#[derive(Debug, Clone, Default)]
pub struct Repo {
    root: PathBuf,
    /// The names of the files and symlinks in each directory.
    dirs: BTreeMap<String, BTreeSet<String>>,
    /// Where each symlink points. `None` is outside the repository.
    links: BTreeMap<String, Option<String>>,
    /// The first path whose name is not UTF-8. No stack id or claim can hold such a name, so we leave those out.
    misnamed: Option<String>,
    /// Contents that stand in for those on disk.
    overlay: BTreeMap<String, String>,
    /// The cache of [`Repo::remember`], by file. Clones of the `Repo` share it.
    remembered: Rc<RefCell<HashMap<String, Rc<dyn Any>>>>,
}

impl Repo {
    pub fn open(root: &Path) -> io::Result<Self> {
        let root = root.canonicalize()?;
        let mut repo = Self { root: root.clone(), ..Self::default() };
        repo.dirs.insert(path::ROOT.to_owned(), BTreeSet::new());
        let skipped = skipped_names(&root);
        for entry in WalkDir::new(&root).min_depth(1).into_iter().filter_entry(|entry| !is_skipped(entry, &skipped)) {
            let entry = match entry {
                Ok(entry) => entry,
                // Git leaves nothing unreadable, so this is not a part of the checkout: a database's volume, perhaps.
                Err(error) if error.depth() > 0 => continue,
                Err(error) => return Err(error.into()),
            };
            let Some(file) = repo.relative(entry.path()) else {
                let inside = entry.path().strip_prefix(&root).unwrap_or(entry.path());
                repo.misnamed.get_or_insert_with(|| inside.display().to_string());
                continue;
            };
            if entry.file_type().is_dir() {
                repo.dirs.entry(file).or_default();
                continue;
            }
            if entry.file_type().is_symlink() {
                let target = fs::read_link(entry.path())?;
                let inside = repo.relative(&target).or_else(|| path::join(path::parent(&file), target.to_str()?));
                repo.links.insert(file.clone(), inside);
            } else if !entry.file_type().is_file() {
                continue;
            }
            repo.add(&file);
        }
        Ok(repo)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn misnamed(&self) -> Option<&str> {
        self.misnamed.as_deref()
    }

    fn relative(&self, absolute: &Path) -> Option<String> {
        let text = absolute.strip_prefix(&self.root).ok()?.to_str()?;
        Some(if text.is_empty() { path::ROOT } else { text }.to_owned())
    }

    fn add(&mut self, file: &str) {
        self.dirs.entry(path::parent(file).to_owned()).or_default().insert(path::name(file).to_owned());
    }

    pub fn dirs(&self) -> impl Iterator<Item = &str> {
        self.dirs.keys().map(String::as_str)
    }

    pub fn files(&self) -> impl Iterator<Item = String> {
        self.dirs.iter().flat_map(|(dir, names)| names.iter().map(|name| path::child(dir, name)))
    }

    /// The directories below `dir`, at any depth.
    pub fn dirs_below(&self, dir: &str) -> impl Iterator<Item = &str> {
        below(&self.dirs, dir).filter(|found| *found != path::ROOT)
    }

    pub fn names_in(&self, dir: &str) -> impl Iterator<Item = &str> + use<'_> {
        let names = self.real(dir).and_then(|dir| self.dirs.get(&dir));
        names.into_iter().flatten().map(String::as_str)
    }

    pub fn is_dir(&self, dir: &str) -> bool {
        self.real(dir).is_some_and(|dir| self.dirs.contains_key(&dir))
    }

    pub fn is_file(&self, file: &str) -> bool {
        self.real(file).is_some_and(|real| self.has_name(&real))
    }

    fn has_name(&self, file: &str) -> bool {
        self.dirs.get(path::parent(file)).is_some_and(|names| names.contains(path::name(file)))
    }

    /// Whether the path is a file, a symlink or a submodule outside the directories that are skipped.
    pub fn lists(&self, file: &str) -> bool {
        self.dirs.contains_key(file) || self.has_name(file)
    }

    /// The path without symlinks. `None` if one leaves the repository or they go in a circle.
    pub fn real(&self, file: &str) -> Option<String> {
        self.follow(file).1
    }

    /// Resolves a path. Gives the symlinks that it passes through, and the real path if that is in the repository.
    pub fn follow(&self, file: &str) -> (Vec<String>, Option<String>) {
        let (mut links, mut current) = (Vec::new(), file.to_owned());
        let link_on = |file: &str| path::upwards(file).find_map(|place| self.links.get_key_value(place));
        while let Some((link, target)) = link_on(&current) {
            links.push(link.clone());
            let rest = current[link.len()..].trim_start_matches('/');
            match target.as_ref().and_then(|target| path::join(target, rest)) {
                Some(next) if links.len() < MOST_LINKS => current = next,
                _ => return (links, None),
            }
        }
        (links, Some(current))
    }

    pub fn links_below(&self, dir: &str) -> impl Iterator<Item = &str> {
        below(&self.links, dir)
    }

    pub fn read(&self, file: &str, limit: usize) -> Result<String, ReadError> {
        Ok(text::decode(&self.bytes(file, limit)?).ok_or(ReadError::NotText)?.into_owned())
    }

    /// Reads a file that we only search, so that a comment in another encoding does not hide the rest of it.
    pub fn read_lossy(&self, file: &str, limit: usize) -> Result<String, ReadError> {
        // UTF-16 without a byte order mark is valid UTF-8, with a NUL after each letter. No search would match in it.
        Some(text::decode_lossy(&self.bytes(file, limit)?))
            .filter(|text| !text.contains('\0'))
            .ok_or(ReadError::NotText)
    }

    fn bytes(&self, file: &str, limit: usize) -> Result<Vec<u8>, ReadError> {
        if let Some(text) = self.overlay.get(file) {
            return Ok(text.clone().into_bytes());
        }
        let real = self.real(file).filter(|real| self.is_file(real)).ok_or(ReadError::Missing)?;
        read_bounded(fs::File::open(self.root.join(real))?, limit)
    }

    /// Whether the path has anything to read. A broken symlink counts, so that reading it gives an error.
    pub fn has(&self, file: &str) -> bool {
        self.real(path::parent(file)).is_some_and(|dir| self.lists(&path::child(&dir, path::name(file))))
    }

    /// Calls `make` once for each file on disk and caches the result, so that a file is parsed only once.
    pub fn remember<T: Clone + 'static>(&self, file: &str, make: impl FnOnce() -> T) -> T {
        if self.overlay.contains_key(file) || !self.is_file(file) {
            return make();
        }
        let known = self.remembered.borrow().get(file).and_then(|known| known.downcast_ref().cloned());
        known.unwrap_or_else(|| {
            let made = make();
            self.remembered.borrow_mut().insert(file.to_owned(), Rc::new(made.clone()));
            made
        })
    }

    /// The repository as it would be with one more file.
    pub fn with_file(&self, file: &str, text: String) -> Self {
        let mut repo = self.clone();
        repo.add(file);
        repo.overlay.insert(file.to_owned(), text);
        repo
    }

    /// The repository as it was before the changes, as far as they tell. `texts` are earlier contents.
    pub fn before(&self, changes: &[FileChange], texts: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut earlier = self.clone();
        for change in changes {
            if let FileChange::Added(file) | FileChange::Renamed { to: file, .. } = change
                && let Some(names) = earlier.dirs.get_mut(path::parent(file))
            {
                names.remove(path::name(file));
            }
        }
        for change in changes {
            let (file, text) = match change {
                FileChange::Removed(file, text) => (file, text.clone()),
                FileChange::Renamed { from, to } => (from, self.read(to, MIB).ok()),
                _ => continue,
            };
            earlier.add(file);
            for dir in path::upwards(file).skip(1) {
                earlier.dirs.entry(dir.to_owned()).or_default();
            }
            earlier.overlay.insert(file.clone(), text.unwrap_or_default());
        }
        earlier.overlay.extend(texts);
        earlier
    }
}

/// Reads to the end, but never more than `limit` bytes.
pub fn read_bounded(source: impl Read, limit: usize) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit { Err(ReadError::TooLarge(limit)) } else { Ok(bytes) }
}

fn below<'a, T>(map: &'a BTreeMap<String, T>, dir: &str) -> impl Iterator<Item = &'a str> + use<'a, T> {
    let start = path::child(dir, "");
    map.range(start.clone()..).map(|(key, _)| key.as_str()).take_while(move |key| key.starts_with(&start))
}

fn skipped_names(root: &Path) -> Vec<&'static str> {
    let ignored = text::decode_lossy(&fs::read(root.join(".gitignore")).unwrap_or_default());
    let is_ignored = |name: &&str| ignored.lines().any(|line| line.trim().trim_matches(['/', '*']) == *name);
    SKIPPED.into_iter().chain(SKIPPED_IF_IGNORED.into_iter().filter(is_ignored)).collect()
}

fn is_skipped(entry: &DirEntry, names: &[&str]) -> bool {
    let has_marker = || MARKER_FILES.iter().any(|marker| entry.path().join(marker).exists());
    entry.file_type().is_dir() && (names.iter().any(|name| entry.file_name() == *name) || has_marker())
}

/// Why a file cannot be read. The words follow the file's name.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("is larger than {} MiB", .0 / limits::MIB)]
    TooLarge(usize),
    #[error("is not UTF-8 or UTF-16 text")]
    NotText,
    #[error("is missing, or is a symlink that leaves the repository")]
    Missing,
    #[error("cannot be read: {0}")]
    Io(#[from] io::Error),
}

/// Whether the file is in a directory such as `.terraform`, in which we never look for stacks.
pub fn is_in_working_files_of_a_tool(file: &str) -> bool {
    file.split('/').any(|name| SKIPPED.contains(&name))
}
