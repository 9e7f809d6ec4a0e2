//! The stacks that adapters discover and that entries declare, before they have settings.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    entries::Entry,
    errors::{BadEntry, BadStacks},
    names::Placeholders,
};
use crate::adapters::{self, Declaration, DiscoveredStack, Discoveries, Discovery, Tool};
use crate::config::{problem::Problems, yaml::Node};
use crate::core::ids::StackId;
use crate::core::limits;
use crate::repo::Repo;

#[derive(Default)]
pub struct Candidates {
    pub by_id: BTreeMap<StackId, Candidate>,
    /// An entry was wrong, so some stacks are missing.
    pub partial: bool,
    /// The files that entries take names from.
    pub name_files: BTreeSet<String>,
}

pub struct Candidate {
    pub name: Option<String>,
    pub found: DiscoveredStack,
    /// The index of the entry that declared it.
    pub entry: Option<usize>,
}

impl Candidates {
    pub fn find(repo: &Repo, entries: &[Entry], problems: &mut Problems) -> Self {
        let mut candidates = Self::default();
        let mut discoveries = Discoveries::new(repo);
        for (name, found) in discoveries.all(|discovery| discovery.discover(problems)) {
            let id = StackId::new(&found.path, Some(&name));
            candidates.by_id.insert(id, Candidate { name: Some(name), found, entry: None });
        }
        let with_options = Vec::from_iter(entries.iter().filter(|it| it.tool().is_none() && it.options().is_some()));
        for (index, entry) in entries.iter().enumerate() {
            let Some(tool) = entry.tool() else { continue };
            if let Err(too_many) =
                candidates.declare(repo, (index, entry), &with_options, tool, discoveries.of(tool), problems)
            {
                problems.at(entry.line, too_many);
                candidates.partial = true;
                break;
            }
        }
        candidates
    }

    fn declare(
        &mut self,
        repo: &Repo,
        (index, entry): (usize, &Entry),
        with_options: &[&Entry],
        tool: &'static Tool,
        discovery: &mut dyn Discovery,
        problems: &mut Problems,
    ) -> Result<(), BadStacks<'static>> {
        let mut dirs = match entry.is_glob() {
            true => discovery.stack_dirs(&|dir| entry.matches_dir(dir), entry.options()),
            false => discovery.generated_by(&entry.path, entry.options()),
        };
        if dirs.is_empty() && !entry.is_glob() {
            dirs.push(entry.path.clone());
        }
        let (mut wanted, mut lacks_names) = (Vec::new(), false);
        for dir in &dirs {
            let names = entry.names.in_dir(repo, dir, problems);
            self.name_files.extend(names.files.iter().cloned());
            lacks_names |= names.partial;
            wanted.extend(names.list.iter().map(|name| (dir.as_str(), name.clone(), names.clone())));
            if self.by_id.len() + wanted.len() > limits::STACKS {
                return Err(BadStacks::TooMany);
            }
        }
        self.partial |= lacks_names;
        if wanted.is_empty() && !lacks_names {
            let cause = if dirs.is_empty() { BadEntry::NoDirectoryMatches } else { BadEntry::NoFileMatches };
            problems.at(entry.line, cause(&entry.path));
            self.partial = true;
        }
        for (dir, name, names) in wanted {
            let options = options_of(repo, (dir, &name), entry, with_options, problems);
            let declaration =
                Declaration { tool, dir, name: name.as_deref(), line: entry.line, options: options.as_ref() };
            let Some(mut found) = discovery.declare(&declaration, problems) else {
                self.partial = true;
                continue;
            };
            // Editing a file of names should not affect all stacks in its directory, unless their tool may read it too.
            let is_only_for_names = |file: &&String| !found.reads.nested && !adapters::loads_by_itself(dir, file);
            found.reads.private.extend(names.files.iter().filter(is_only_for_names).cloned().collect::<Vec<_>>());
            let id = StackId::new(dir, name.as_deref());
            let earlier = self.by_id.insert(id.clone(), Candidate { name, found, entry: Some(index) });
            if earlier.is_some_and(|earlier| earlier.entry.is_some() || earlier.found.tool != tool.name) {
                problems.at(entry.line, BadStacks::RepeatedId(&id));
            }
        }
        Ok(())
    }
}

/// The options of one stack. Entries without a tool override those of the `declaring` one, key by key.
fn options_of(
    repo: &Repo,
    (dir, name): (&str, &Option<String>),
    declaring: &Entry,
    others: &[&Entry],
    problems: &mut Problems,
) -> Option<Node> {
    let mut layers = vec![declaring];
    for entry in others.iter().filter(|entry| entry.matches_dir(dir)) {
        layers
            .extend((!entry.names.are_given() || entry.names.in_dir(repo, dir, problems).has(name)).then_some(*entry));
    }
    layers.sort_by_key(|entry| entry.names.are_given());
    let placeholders = Placeholders { dir, name: name.as_deref() };
    let options = layers.iter().filter_map(|entry| entry.for_stack(placeholders, problems).get("options").cloned());
    options.reduce(Node::overridden_by)
}
