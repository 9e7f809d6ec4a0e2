//! Decides which stacks a change affects. The reason why a changed file affects a stack is called a claim.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{
    Stack,
    inert::{is_for_tooling, is_inert},
    readers::{Group, Readers},
};
use crate::core::diff::Digest;
use crate::core::globs::{BadGlob, Globs};
use crate::core::ids::StackId;
use crate::core::path;

/// How a change left one file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FileChange {
    Added(String),
    Modified(String),
    /// The path, and the file's last text if we know it.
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

/// The files that a change touches. A renamed file is listed under both of its names.
#[derive(Debug, Clone, Default)]
pub struct Changed {
    pub files: BTreeSet<String>,
    /// More files may have changed than are listed.
    pub incomplete: bool,
    pub before: Option<Before>,
}

/// What we learn about a change by also loading the stacks as they were before it.
#[derive(Debug, Clone, Default)]
pub struct Before {
    /// The stacks that were not there, or had other settings.
    pub reconfigured: BTreeSet<StackId>,
    /// For each deleted file or edited version file that some stack was known to read, those stacks.
    pub readers: BTreeMap<String, Vec<StackId>>,
}

#[derive(Debug, Clone, Default)]
pub struct Scan {
    pub unrelated: Globs,
    pub only: Globs,
    /// The directories of the stacks that `only` leaves out altogether. They count as if it listed them.
    pub unlisted_stacks: BTreeSet<String>,
    /// The directories in `ignore` that look like stacks, but for which no stack is declared.
    pub ignored_dirs: BTreeSet<String>,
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

    fn lists(&self, file: &str) -> bool {
        // A stack at the root has only the files that lie directly there.
        let mut above = path::upwards(file).skip(1).filter(|dir| *dir != path::ROOT || *dir == path::parent(file));
        self.only.is_empty() || self.only.covers(file) || above.any(|dir| self.unlisted_stacks.contains(dir))
    }

    fn ignores(&self, file: &str) -> bool {
        path::upwards(file).any(|dir| dir != path::ROOT && self.ignored_dirs.contains(dir))
    }
}

/// Why a stack is previewed. If several reasons apply, we report the one that is declared first here.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    Directory(String),
    Named(String),
    /// This file changes the stack's settings.
    Settings(String),
    Global(String),
    Incomplete,
    /// We cannot tell which files the stack reads, so any change may affect it.
    Opaque,
    Unclaimed(String),
}

pub type Claims = BTreeMap<StackId, Claim>;

impl Claim {
    /// Whether the stack is known to read a changed file. An incomplete list counts too, as it may hide such a file.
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

/// Which stacks a change to one file claims.
struct Reach {
    readers: Vec<Group>,
    /// No stack is known to read the file, so any stack may.
    is_unclaimed: bool,
    claims_opaque_stacks: bool,
}

/// The stacks, indexed by what they read. Each stack is referred to by its position in `ids`.
#[derive(Debug, Default)]
pub struct Index {
    ids: Vec<StackId>,
    dirs: Vec<String>,
    opaque: Vec<usize>,
    readers: Readers,
    scan: Scan,
}

impl Index {
    /// `stacks` must include the ignored ones. Their files would otherwise count as unclaimed, and affect every stack.
    pub fn new<'a>(stacks: impl IntoIterator<Item = &'a Stack>, scan: Scan) -> Result<Self, BadGlob> {
        let stacks: Vec<&Stack> = stacks.into_iter().collect();
        Ok(Self {
            ids: stacks.iter().map(|stack| stack.id.clone()).collect(),
            dirs: stacks.iter().map(|stack| stack.path.clone()).collect(),
            opaque: (0..stacks.len()).filter(|&position| stacks[position].reads.opaque.is_some()).collect(),
            readers: Readers::new(&stacks)?,
            scan,
        })
    }

    pub fn claims(&self, changed: &Changed) -> Claims {
        let mut files_by_group: HashMap<Group, Vec<&str>> = HashMap::new();
        let mut claim_on_all = changed.incomplete.then_some(Claim::Incomplete);
        let mut by_id = Vec::new();
        let mut claims_opaque_stacks = false;
        for file in &changed.files {
            let gives_settings = self.scan.gives_settings(file);
            if self.scan.global.contains(file) || (gives_settings && changed.before.is_none()) {
                keep_best(&mut claim_on_all, Claim::Global(file.clone()));
                continue;
            }
            let readers = changed.before.as_ref().and_then(|before| before.readers.get(file));
            by_id.extend(readers.into_iter().flatten().map(|id| (id, Claim::Named(file.clone()))));
            if let Some(before) = changed.before.as_ref().filter(|_| gives_settings) {
                by_id.extend(before.reconfigured.iter().map(|id| (id, Claim::Settings(file.clone()))));
            }
            let reach = self.reach(file);
            if reach.is_unclaimed && readers.is_none() {
                keep_best(&mut claim_on_all, Claim::Unclaimed(file.clone()));
            }
            for group in reach.readers {
                files_by_group.entry(group).or_default().push(file);
            }
            claims_opaque_stacks |= reach.claims_opaque_stacks;
        }
        let mut best = self.claims_of_readers(files_by_group);
        for &position in self.opaque.iter().filter(|_| claims_opaque_stacks) {
            keep_best(&mut best[position], Claim::Opaque);
        }
        let claimed = self.ids.iter().zip(best).filter_map(|(id, claim)| {
            let claim = claim.into_iter().chain(claim_on_all.clone()).min()?;
            Some((id.clone(), claim))
        });
        let mut claims: Claims = claimed.collect();
        for (id, claim) in by_id {
            let kept = claims.entry(id.clone()).or_insert(claim.clone());
            *kept = claim.min(kept.clone());
        }
        claims
    }

    /// For each stack, a digest of all the files whose change would claim it. `files` are those of a whole commit, each
    /// with a digest of its path and its content. The digests leave out the settings that the config gives a stack.
    pub fn digests(&self, files: &[(String, Digest)]) -> BTreeMap<&StackId, Digest> {
        let mut of_groups: HashMap<Group, Digest> = HashMap::new();
        let (mut of_all, mut of_opaque) = (Digest::default(), Digest::default());
        for (file, digest) in files {
            let reach = self.reach(file);
            if reach.is_unclaimed || self.scan.global.contains(file) {
                of_all += *digest;
            }
            if reach.claims_opaque_stacks {
                of_opaque += *digest;
            }
            reach.readers.into_iter().for_each(|group| *of_groups.entry(group).or_default() += *digest);
        }
        let mut digests = vec![of_all; self.ids.len()];
        self.opaque.iter().for_each(|&position| digests[position] += of_opaque);
        for (group, digest) in of_groups {
            self.readers.members(group).iter().for_each(|&position| digests[position] += digest);
        }
        self.ids.iter().zip(digests).collect()
    }

    fn reach(&self, file: &str) -> Reach {
        let (readers, related) = (self.groups_reading(file), self.is_related(file) && !self.scan.gives_settings(file));
        Reach {
            is_unclaimed: related && readers.is_empty() && !is_inert(file) && !self.scan.ignores(file),
            claims_opaque_stacks: related && !is_for_tooling(file, path::ROOT),
            readers,
        }
    }

    /// For each stack, the best claim among the changed files that it reads.
    fn claims_of_readers(&self, files_by_group: HashMap<Group, Vec<&str>>) -> Vec<Option<Claim>> {
        let mut best = vec![None; self.ids.len()];
        for (group, files) in files_by_group {
            for &position in self.readers.members(group) {
                if let Some(claim) = best_claim(&files, &self.dirs[position]) {
                    keep_best(&mut best[position], claim);
                }
            }
        }
        best
    }

    /// The stacks that are known to read the file.
    pub fn readers(&self, file: &str) -> Vec<StackId> {
        let positions = self.groups_reading(file).into_iter().flat_map(|group| self.readers.members(group));
        positions.map(|&position| self.ids[position].clone()).collect()
    }

    /// Whether the code, the options or the `inputs` of some stack refer to the file.
    pub fn is_referred_to(&self, file: &str) -> bool {
        !self.readers.groups_naming(file).is_empty()
    }

    /// The `inputs` of all stacks.
    pub fn inputs(&self) -> &Globs {
        &self.readers.inputs
    }

    pub fn scan(&self) -> &Scan {
        &self.scan
    }

    fn groups_reading(&self, file: &str) -> Vec<Group> {
        let mut groups = self.readers.groups_naming(file);
        if self.is_related(file) {
            groups.extend(self.readers.groups_containing(file, self.scan.configs.contains(file)));
        }
        groups
    }

    pub fn is_related(&self, file: &str) -> bool {
        !self.scan.unrelated.covers(file) && self.scan.lists(file)
    }
}

fn keep_best(slot: &mut Option<Claim>, claim: Claim) {
    if slot.as_ref().is_none_or(|kept| claim < *kept) {
        *slot = Some(claim);
    }
}

/// The best claim on a stack in `dir` that reads all of `files`. The files must be sorted.
fn best_claim(files: &[&str], dir: &str) -> Option<Claim> {
    let first_from = |start: &str| files.get(files.partition_point(|file| *file < start));
    let candidates = [files.first(), first_from(dir), first_from(&format!("{dir}/"))];
    match candidates.into_iter().flatten().find(|file| path::within(file, dir)) {
        Some(file) => Some(Claim::Directory((*file).to_owned())),
        None => files.first().map(|file| Claim::Named((*file).to_owned())),
    }
}
