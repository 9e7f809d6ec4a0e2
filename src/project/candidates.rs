//! The stacks that adapters discover and that entries declare, before they have settings.

use std::collections::BTreeMap;

use super::entries::Entry;
use crate::{
    adapters::{Found, Survey, Surveys, Tool},
    config::problem::Problems,
    core::{ids::StackId, limits},
    render::config::stacks::{BadEntry, BadStacks},
    repo::Repo,
};

#[derive(Default)]
pub struct Candidates {
    pub by_id: BTreeMap<StackId, Candidate>,
    /// An entry was wrong, so some stacks are missing.
    pub partial: bool,
}

pub struct Candidate {
    pub name: Option<String>,
    pub found: Found,
    /// The index of the entry that declared it.
    pub entry: Option<usize>,
}

struct TooManyStacks;

impl Candidates {
    pub fn find(repo: &Repo, entries: &[Entry], problems: &mut Problems) -> Self {
        let mut candidates = Self::default();
        let mut surveys = Surveys::new(repo);
        for (name, found) in surveys.discover(problems) {
            let id = StackId::new(&found.path, Some(&name));
            candidates.by_id.insert(id, Candidate { name: Some(name), found, entry: None });
        }
        for (index, entry) in entries.iter().enumerate() {
            let Some(tool) = entry.tool() else { continue };
            if let Err(TooManyStacks) = candidates.declare(repo, (index, entry), tool, surveys.of(tool), problems) {
                problems.at(entry.line, BadStacks::TooMany);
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
        tool: &'static Tool,
        survey: &mut dyn Survey,
        problems: &mut Problems,
    ) -> Result<(), TooManyStacks> {
        let dirs: Vec<&str> = if entry.is_glob() {
            repo.dirs().filter(|dir| entry.matches_dir(dir) && survey.holds_stack(dir, entry.options())).collect()
        } else {
            vec![&entry.path]
        };
        let each = dirs.iter().flat_map(|dir| entry.names_in(repo, dir).into_iter().map(move |name| (*dir, name)));
        let wanted: Vec<(&str, Option<String>)> = each.take(limits::STACKS + 1).collect();
        if self.by_id.len() + wanted.len() > limits::STACKS {
            return Err(TooManyStacks);
        }
        if wanted.is_empty() {
            let cause = if dirs.is_empty() { BadEntry::NoDirectoryMatches } else { BadEntry::NoFileMatches };
            problems.at(entry.line, cause(&entry.path));
            self.partial = true;
        }
        for (dir, name) in wanted {
            let node = entry.named(name.as_deref(), problems);
            let Some(found) = survey.declare(tool, dir, entry.line, node.get("options"), problems) else {
                self.partial = true;
                continue;
            };
            let id = StackId::new(dir, name.as_deref());
            if self.by_id.insert(id.clone(), Candidate { name, found, entry: Some(index) }).is_some() {
                problems.at(entry.line, BadStacks::RepeatedId(&id));
            }
        }
        Ok(())
    }
}
