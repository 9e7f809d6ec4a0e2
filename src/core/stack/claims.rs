//! Which change previews which stack.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ops::Bound,
};

use super::{
    PartialPath, Stack,
    inert::{is_for_tooling, is_inert},
};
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
    pub before: Option<Before>,
}

/// What the repository as it was before a change adds to the claims.
#[derive(Debug, Clone, Default)]
pub struct Before {
    /// The stacks that were not there, or had other settings.
    pub reconfigured: BTreeSet<StackId>,
    /// For each deleted file that some stack was known to read, those stacks.
    pub readers: BTreeMap<String, Vec<StackId>>,
}

#[derive(Debug, Clone, Default)]
pub struct Scan {
    pub unrelated: Globs,
    pub only: Globs,
    /// The workflows that run Sluiceway.
    pub global: BTreeSet<String>,
    /// The names that the config may have.
    pub configs: BTreeSet<String>,
    /// The files that the config takes names from.
    pub name_files: BTreeSet<String>,
}

impl Scan {
    pub fn gives_settings(&self, file: &str) -> bool {
        self.configs.contains(file) || self.name_files.contains(file)
    }
}

/// Why a stack is previewed. The plainest reason sorts first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    Directory(String),
    Named(String),
    /// This file changes the stack's settings.
    Settings(String),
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
        Self { files: files.into_iter().map(Into::into).collect(), ..Self::default() }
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
    /// By the directory in which the literal start ends.
    partial_paths: BTreeMap<String, BTreeMap<PartialPath, Vec<usize>>>,
    directories: BTreeMap<String, Vec<usize>>,
    /// For a private file, the directories of the stacks that name it.
    private: HashMap<String, HashSet<String>>,
    nested: Vec<bool>,
    dirs: Vec<String>,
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
            for partial in &reads.partial_paths {
                let in_dir = index.partial_paths.entry(path::parent(&partial.start).to_owned()).or_default();
                in_dir.entry(partial.clone()).or_default().push(number);
            }
            for file in &reads.private {
                index.private.entry(file.clone()).or_default().insert(stack.path.clone());
            }
            index.opaque.extend(reads.opaque.as_ref().map(|_| number));
            index.nested.push(reads.nested);
            index.dirs.push(stack.path.clone());
            index.ids.push(stack.id.clone());
        }
        index.inputs = Globs::new(inputs.keys())?;
        index.input_owners = inputs.into_values().collect();
        Ok(index)
    }

    pub fn claims(&self, changed: &Changed) -> Claims {
        let mut best: Vec<Option<Claim>> = vec![None; self.ids.len()];
        let mut everyone = changed.incomplete.then_some(Claim::Incomplete);
        let mut by_id = Vec::new();
        let mut any_related = false;
        for file in &changed.files {
            let gives_settings = self.scan.gives_settings(file);
            if self.scan.global.contains(file) || (gives_settings && changed.before.is_none()) {
                keep_plainest(&mut everyone, Claim::Global(file.clone()));
                continue;
            }
            let readers = changed.before.as_ref().and_then(|before| before.readers.get(file));
            by_id.extend(readers.into_iter().flatten().map(|id| (id, Claim::Named(file.clone()))));
            if let Some(before) = changed.before.as_ref().filter(|_| gives_settings) {
                by_id.extend(before.reconfigured.iter().map(|id| (id, Claim::Settings(file.clone()))));
            }
            let numbers = self.reading(file);
            let related = self.is_related(file) && !gives_settings;
            if related && numbers.is_empty() && readers.is_none() && !is_inert(file) {
                keep_plainest(&mut everyone, Claim::Unclaimed(file.clone()));
            }
            for number in numbers {
                let claim = if path::within(file, &self.dirs[number]) { Claim::Directory } else { Claim::Named };
                keep_plainest(&mut best[number], claim(file.clone()));
            }
            any_related |= related && !is_for_tooling(file, path::ROOT);
        }
        for &number in self.opaque.iter().filter(|_| any_related) {
            keep_plainest(&mut best[number], Claim::Opaque);
        }
        let claimed = self.ids.iter().zip(best).filter_map(|(id, claim)| {
            let claim = claim.into_iter().chain(everyone.clone()).min()?;
            Some((id.clone(), claim))
        });
        let mut claims: Claims = claimed.collect();
        for (id, claim) in by_id {
            let kept = claims.entry(id.clone()).or_insert(claim.clone());
            *kept = claim.min(kept.clone());
        }
        claims
    }

    /// The stacks that are known to read the file.
    pub fn readers(&self, file: &str) -> Vec<StackId> {
        self.reading(file).into_iter().map(|number| self.ids[number].clone()).collect()
    }

    pub fn scan(&self) -> &Scan {
        &self.scan
    }

    fn reading(&self, file: &str) -> Vec<usize> {
        let holding = if self.is_related(file) { self.holding(file) } else { Vec::new() };
        [self.naming(file), holding].concat()
    }

    pub fn is_related(&self, file: &str) -> bool {
        !self.scan.unrelated.covers(file) && (self.scan.only.is_empty() || self.scan.only.covers(file))
    }

    /// The stacks that name the file, or something that it stands for.
    fn naming(&self, file: &str) -> Vec<usize> {
        let mut found = Vec::new();
        let mut inside_a_stack = false;
        for place in path::upwards(file) {
            found.extend(self.paths.get(place).into_iter().flatten());
            if !inside_a_stack && !is_for_tooling(file, place) {
                found.extend(self.modules.get(place).into_iter().flatten());
            }
            inside_a_stack |= self.directories.contains_key(place) && !self.modules.contains_key(place);
            let partial_paths = self.partial_paths.get(place).into_iter().flatten();
            found.extend(partial_paths.filter(|(partial, _)| partial.covers(file)).flat_map(|(_, numbers)| numbers));
        }
        // A submodule or a symlink changes as one file, and stands for all below it.
        for map in [&self.paths, &self.modules, &self.directories] {
            found.extend(below(map, file).flatten());
        }
        found.extend(below(&self.partial_paths, file).flat_map(BTreeMap::values).flatten());
        found.extend(self.inputs.covering(file).flat_map(|glob| &self.input_owners[glob]));
        found
    }

    /// The stacks in whose directory the file lies.
    fn holding(&self, file: &str) -> Vec<usize> {
        let mut found = Vec::new();
        let mut inside_a_stack = false;
        for dir in path::upwards(file) {
            let Some(stacks) = self.directories.get(dir) else { continue };
            let is_private = self.private.get(file).is_some_and(|dirs| dirs.contains(dir));
            let is_config = dir == path::ROOT && self.scan.configs.contains(file);
            if !is_private && !is_config && !is_for_tooling(file, dir) {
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
