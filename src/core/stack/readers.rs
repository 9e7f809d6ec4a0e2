//! Which stacks read a file.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ops::Bound,
};

use super::{PartialPath, Stack, inert::is_for_tooling};
use crate::core::globs::{BadGlob, Globs};
use crate::core::path;

/// The stacks that read one path. Thousands can share a directory, so we look up groups and not single stacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Group(usize);

/// The stacks, by what they read.
#[derive(Debug, Default)]
pub struct Readers {
    /// For each group, the positions that its stacks have in the list that `new` got.
    members: Vec<Vec<usize>>,
    paths: BTreeMap<String, Group>,
    modules: BTreeMap<String, Group>,
    /// Paths with a computed middle, by the directory in which their literal start ends.
    partial_paths: BTreeMap<String, BTreeMap<PartialPath, Group>>,
    directories: BTreeMap<String, Group>,
    /// Of the stacks in a directory, those that also read the directories of stacks below it.
    nested: BTreeMap<String, Group>,
    /// For a private file, the directories of the stacks that name it.
    private: HashMap<String, HashSet<String>>,
    pub inputs: Globs,
    input_owners: Vec<Group>,
}

impl Readers {
    pub fn new(stacks: &[&Stack]) -> Result<Self, BadGlob> {
        let mut readers = Self::default();
        let mut inputs = BTreeMap::new();
        for (position, stack) in stacks.iter().enumerate() {
            let (reads, members) = (&stack.reads, &mut readers.members);
            add_to_group(members, &mut readers.directories, &stack.path, position);
            if reads.nested {
                add_to_group(members, &mut readers.nested, &stack.path, position);
            }
            reads.paths.iter().for_each(|path| add_to_group(members, &mut readers.paths, path, position));
            reads.modules.iter().for_each(|dir| add_to_group(members, &mut readers.modules, dir, position));
            stack.settings.inputs.iter().for_each(|glob| add_to_group(members, &mut inputs, glob, position));
            for partial in &reads.partial_paths {
                let in_dir = readers.partial_paths.entry(path::parent(&partial.start).to_owned()).or_default();
                add_to_group(members, in_dir, partial, position);
            }
            for file in &reads.private {
                readers.private.entry(file.clone()).or_default().insert(stack.path.clone());
            }
        }
        readers.inputs = Globs::new(inputs.keys())?;
        readers.input_owners = inputs.into_values().collect();
        Ok(readers)
    }

    pub fn members(&self, group: Group) -> &[usize] {
        &self.members[group.0]
    }

    /// The stacks whose code or `inputs` refer to the file, to a directory above it, or to a path below it.
    pub fn groups_naming(&self, file: &str) -> Vec<Group> {
        let mut found = Vec::new();
        let mut inside_a_stack = false;
        for place in path::upwards(file) {
            found.extend(self.paths.get(place));
            if !inside_a_stack && !is_for_tooling(file, place) {
                found.extend(self.modules.get(place));
            }
            inside_a_stack |= self.directories.contains_key(place) && !self.modules.contains_key(place);
            let partial_paths = self.partial_paths.get(place).into_iter().flatten();
            found.extend(partial_paths.filter(|(partial, _)| partial.covers(file)).map(|(_, group)| group));
        }
        // A submodule or a symlink changes as one file, and stands for all below it.
        for map in [&self.paths, &self.modules, &self.directories] {
            found.extend(below(map, file));
        }
        found.extend(below(&self.partial_paths, file).flat_map(BTreeMap::values));
        found.extend(self.inputs.covering(file).map(|glob| self.input_owners[glob]));
        found
    }

    /// The stacks whose directory contains the file. `sluiceway.yaml` is not a part of a stack at the root.
    pub fn groups_containing(&self, file: &str, is_config: bool) -> Vec<Group> {
        let mut found = Vec::new();
        let mut inside_a_stack = false;
        for dir in path::upwards(file).filter(|dir| self.directories.contains_key(*dir)) {
            let is_private = self.private.get(file).is_some_and(|dirs| dirs.contains(dir));
            let is_left_out = is_private || (is_config && dir == path::ROOT) || is_for_tooling(file, dir);
            if !is_left_out {
                let groups = if inside_a_stack { &self.nested } else { &self.directories };
                found.extend(groups.get(dir));
            }
            inside_a_stack = true;
        }
        found
    }
}

/// Adds a stack to the group of `key`, which is made for its first member.
fn add_to_group<K: Ord + Clone>(
    members: &mut Vec<Vec<usize>>,
    groups: &mut BTreeMap<K, Group>,
    key: &K,
    position: usize,
) {
    let group = groups.entry(key.clone()).or_insert_with(|| {
        members.push(Vec::new());
        Group(members.len() - 1)
    });
    members[group.0].push(position);
}

fn below<'a, T>(map: &'a BTreeMap<String, T>, dir: &str) -> impl Iterator<Item = &'a T> {
    // `0` is the character after `/`.
    let range = (Bound::Included(format!("{dir}/")), Bound::Excluded(format!("{dir}0")));
    map.range(range).map(|(_, value)| value)
}
