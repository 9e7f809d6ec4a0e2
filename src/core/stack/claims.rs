//! Which change previews which stack.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ops::Bound,
};

use super::Stack;
use crate::core::{
    globs::{BadGlob, Globs},
    ids::StackId,
    path,
};

/// How a change left one file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FileChange {
    Added(String),
    Modified(String),
    /// With its last text, where that is known.
    Removed(String, Option<String>),
    Renamed {
        from: String,
        to: String,
    },
}

impl FileChange {
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        let (first, second) = match self {
            Self::Added(file) | Self::Modified(file) | Self::Removed(file, _) => (file, None),
            Self::Renamed { from, to } => (from, Some(to)),
        };
        std::iter::once(first).chain(second)
    }
}

/// The files that a change touches, a rename under both names.
#[derive(Debug, Clone, Default)]
pub struct Changed {
    pub files: BTreeSet<String>,
    /// More files may have changed than are listed.
    pub incomplete: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Scan {
    pub unrelated: Globs,
    pub only: Globs,
    /// The config, and workflows that run Sluiceway.
    pub global: BTreeSet<String>,
}

/// Why a stack is previewed. The plainest reason sorts first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    Directory(String),
    Named(String),
    Global(String),
    Incomplete,
    /// What the stack reads is not known.
    Opaque,
    Unclaimed(String),
}

pub type Claims = BTreeMap<StackId, Claim>;

impl Claim {
    /// An incomplete list may hide a direct claim, so it counts as one.
    pub fn is_direct(&self) -> bool {
        !matches!(self, Self::Opaque | Self::Unclaimed(_))
    }
}

impl Changed {
    pub fn of(files: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { files: files.into_iter().map(Into::into).collect(), incomplete: false }
    }

    pub fn unknown() -> Self {
        Self { incomplete: true, ..Self::default() }
    }
}

/// The stacks, indexed by what they read. A number in it is a position in `ids`.
#[derive(Debug, Default)]
pub struct Index {
    ids: Vec<StackId>,
    scan: Scan,
    paths: BTreeMap<String, Vec<usize>>,
    modules: BTreeMap<String, Vec<usize>>,
    /// By the directory in which the prefix ends.
    prefixes: BTreeMap<String, Vec<(String, usize)>>,
    directories: BTreeMap<String, Vec<usize>>,
    /// For a private file, the directories of the stacks that name it.
    private: HashMap<String, HashSet<String>>,
    nested: Vec<bool>,
    opaque: Vec<usize>,
    inputs: Globs,
    input_owners: Vec<Vec<usize>>,
}

impl Index {
    /// Give it ignored stacks too: their files are not files that nobody claims.
    pub fn new<'a>(stacks: impl IntoIterator<Item = &'a Stack>, scan: Scan) -> Result<Self, BadGlob> {
        let mut index = Self { scan, ..Self::default() };
        let mut inputs = BTreeMap::new();
        for (number, stack) in stacks.into_iter().enumerate() {
            let add =
                |map: &mut BTreeMap<String, Vec<usize>>, key: &String| map.entry(key.clone()).or_default().push(number);
            let reads = &stack.reads;
            add(&mut index.directories, &stack.path);
            reads.paths.iter().for_each(|path| add(&mut index.paths, path));
            reads.modules.iter().for_each(|dir| add(&mut index.modules, dir));
            stack.settings.inputs.iter().for_each(|glob| add(&mut inputs, glob));
            for prefix in &reads.prefixes {
                let dir = path::parent(prefix).to_owned();
                index.prefixes.entry(dir).or_default().push((prefix.clone(), number));
            }
            for file in &reads.private {
                index.private.entry(file.clone()).or_default().insert(stack.path.clone());
            }
            index.opaque.extend(reads.opaque.as_ref().map(|_| number));
            index.nested.push(reads.nested);
            index.ids.push(stack.id.clone());
        }
        index.inputs = Globs::new(inputs.keys())?;
        index.input_owners = inputs.into_values().collect();
        Ok(index)
    }

    pub fn claims(&self, changed: &Changed) -> Claims {
        let mut best: Vec<Option<Claim>> = vec![None; self.ids.len()];
        let mut everyone = changed.incomplete.then_some(Claim::Incomplete);
        let mut any_related = false;
        for file in &changed.files {
            if self.scan.global.contains(file) {
                keep_plainest(&mut everyone, Claim::Global(file.clone()));
                continue;
            }
            let related = self.is_related(file);
            let named = self.naming(file);
            let holding = if related { self.holding(file) } else { Vec::new() };
            if related && named.is_empty() && holding.is_empty() && !is_inert(file) {
                keep_plainest(&mut everyone, Claim::Unclaimed(file.clone()));
            }
            for number in named {
                let claim = if self.lies_in_directory_of(file, number) { Claim::Directory } else { Claim::Named };
                keep_plainest(&mut best[number], claim(file.clone()));
            }
            for number in holding {
                keep_plainest(&mut best[number], Claim::Directory(file.clone()));
            }
            any_related |= related;
        }
        for &number in self.opaque.iter().filter(|_| any_related) {
            keep_plainest(&mut best[number], Claim::Opaque);
        }
        let claimed = self.ids.iter().zip(best).filter_map(|(id, claim)| {
            let claim = claim.into_iter().chain(everyone.clone()).min()?;
            Some((id.clone(), claim))
        });
        claimed.collect()
    }

    fn lies_in_directory_of(&self, file: &str, number: usize) -> bool {
        path::upwards(file).any(|dir| self.directories.get(dir).is_some_and(|stacks| stacks.contains(&number)))
    }

    fn is_related(&self, file: &str) -> bool {
        !self.scan.unrelated.covers(file) && (self.scan.only.is_empty() || self.scan.only.covers(file))
    }

    /// The stacks that name the file, or something that it stands for.
    fn naming(&self, file: &str) -> Vec<usize> {
        let mut found = Vec::new();
        let mut inside_a_stack = false;
        for place in path::upwards(file) {
            found.extend(self.paths.get(place).into_iter().flatten());
            if !inside_a_stack {
                found.extend(self.modules.get(place).into_iter().flatten());
            }
            inside_a_stack |= self.directories.contains_key(place) && !self.modules.contains_key(place);
            let prefixes = self.prefixes.get(place).into_iter().flatten();
            found.extend(prefixes.filter(|(prefix, _)| file.starts_with(prefix)).map(|(_, number)| number));
        }
        // A submodule or a symlink changes as one file, and stands for all below it.
        for map in [&self.paths, &self.modules, &self.directories] {
            found.extend(below(map, file).flatten());
        }
        found.extend(below(&self.prefixes, file).flatten().map(|(_, number)| number));
        found.extend(self.inputs.covering(file).flat_map(|glob| &self.input_owners[glob]));
        found
    }

    /// The stacks in whose directory the file lies.
    fn holding(&self, file: &str) -> Vec<usize> {
        let mut found = Vec::new();
        let mut inside_a_stack = false;
        for dir in path::upwards(file) {
            let Some(stacks) = self.directories.get(dir) else { continue };
            if !self.private.get(file).is_some_and(|dirs| dirs.contains(dir)) {
                found.extend(stacks.iter().filter(|&&number| !inside_a_stack || self.nested[number]));
            }
            inside_a_stack = true;
        }
        found
    }
}

fn keep_plainest(slot: &mut Option<Claim>, claim: Claim) {
    if slot.as_ref().is_none_or(|kept| claim < *kept) {
        *slot = Some(claim);
    }
}

fn below<'a, T>(map: &'a BTreeMap<String, T>, dir: &str) -> impl Iterator<Item = &'a T> {
    // `0` is the character after `/`.
    let range = (Bound::Included(format!("{dir}/")), Bound::Excluded(format!("{dir}0")));
    map.range(range).map(|(_, value)| value)
}

/// Files that no stack reads unless it says so.
fn is_inert(file: &str) -> bool {
    const DIRECTORIES: [&str; 3] = [".github", ".vscode", ".idea"];
    const DOTFILES: [&str; 6] =
        [".gitignore", ".gitattributes", ".gitkeep", ".git-blame-ignore-revs", ".mailmap", ".editorconfig"];
    let name = path::name(file).to_ascii_lowercase();
    let licence = ["license", "licence", "copying", "notice", "unlicense"].iter().any(|word| {
        let rest = name.strip_prefix(word).map(|rest| rest.trim_end_matches(".txt"));
        rest.is_some_and(|rest| rest.is_empty() || (rest.starts_with('-') && !rest.contains('.')))
    });
    licence
        || name.ends_with(".md")
        || name.ends_with(".markdown")
        || DOTFILES.contains(&name.as_str())
        || DIRECTORIES.iter().any(|dir| path::within(file, dir))
}
