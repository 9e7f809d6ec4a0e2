//! The stacks as they were before a change, which tell what an edit of the config and a deleted file claim.

use std::collections::{BTreeMap, BTreeSet};

use super::{Project, draft, links};
use crate::{
    adapters,
    config::problem::Problems,
    core::{
        ids::StackId,
        stack::{
            Stack,
            claims::{Before, FileChange, Index},
            inert::is_inert,
        },
    },
};

/// Each earlier text takes a request. Past these numbers, the change claims more than it must.
const MOST_SETTINGS_FILES: usize = 20;
const MOST_SOURCES: usize = 6;

pub struct Earlier {
    stacks: Vec<Stack>,
    /// The earlier text of some code is not known.
    lacks_code: bool,
    pub before: Before,
}

impl Earlier {
    /// Whether the stack was retired or had no objects in its code. It is empty once that has deployed.
    pub fn meant_to_be_empty(&self, id: &StackId) -> bool {
        let is_empty = |stack: &Stack| stack.settings.destroy || (stack.is_empty && !self.lacks_code);
        self.stacks.iter().any(|stack| stack.id == *id && is_empty(stack))
    }
}

fn is_surveyed(file: &str) -> bool {
    adapters::ALL.iter().any(|adapter| adapter.surveys(file))
}

impl Project {
    /// `text_of` gives a file's text before the change. Gives nothing if the earlier stacks do not matter, or cannot be told.
    pub async fn earlier<E>(
        &self,
        changes: &[FileChange],
        text_of: impl AsyncFn(&str) -> Result<Option<String>, E>,
    ) -> Result<Option<Earlier>, E> {
        let (index, scan) = (&self.catalog.index, self.catalog.index.scan());
        let touched = || changes.iter().flat_map(FileChange::paths);
        let gone: Vec<&String> = touched().filter(|file| !self.repo.lists(file)).collect();
        let settings_files: Vec<&String> = touched().filter(|file| scan.gives_settings(file)).collect();
        if (gone.is_empty() && settings_files.is_empty()) || settings_files.len() > MOST_SETTINGS_FILES {
            return Ok(None);
        }
        let (mut changes, mut texts) = (changes.to_vec(), BTreeMap::new());
        for file in settings_files {
            match text_of(file).await? {
                Some(text) => drop(texts.insert(file.clone(), text)),
                None if scan.configs.contains(file) => return Ok(None),
                None => changes.push(FileChange::Added(file.clone())),
            }
        }
        let earlier = self.earlier_from(&changes, &texts, &gone);
        let has_no_reader = |file: &&String| {
            let had_one = earlier.as_ref().is_some_and(|earlier| earlier.before.readers.contains_key(*file));
            !had_one && index.is_related(file) && index.readers(file).is_empty() && !is_inert(file)
        };
        if !gone.iter().any(has_no_reader) {
            return Ok(earlier);
        }
        // The code that read the deleted files must have changed with them.
        let mut sources: Vec<&String> = touched().filter(|file| is_surveyed(file)).collect();
        sources.sort_by_key(|file| !self.repo.lists(file));
        for file in sources.into_iter().take(MOST_SOURCES) {
            texts.extend(text_of(file).await?.map(|text| (file.clone(), text)));
        }
        Ok(self.earlier_from(&changes, &texts, &gone))
    }

    fn earlier_from(
        &self,
        changes: &[FileChange],
        texts: &BTreeMap<String, String>,
        gone: &[&String],
    ) -> Option<Earlier> {
        // What was wrong with the earlier config only makes its stacks look new.
        let problems = &mut Problems::new("");
        let mut draft = draft(&self.repo.before(changes, texts.clone()), problems)?;
        links::link(&mut draft.assembly, problems);
        let (stacks, ignored) = (draft.assembly.stacks, draft.assembly.ignored);
        let index = Index::new(stacks.iter().chain(&ignored), draft.scan).ok()?;

        let by_id: BTreeMap<&StackId, &Stack> = stacks.iter().map(|stack| (&stack.id, stack)).collect();
        let is_as_before = |stack: &Stack| by_id.get(&stack.id).is_some_and(|old| old.is_configured_like(stack));
        let reconfigured: BTreeSet<StackId> =
            self.catalog.stacks().iter().filter(|stack| !is_as_before(stack)).map(|stack| stack.id.clone()).collect();
        let mut readers: BTreeMap<_, _> = gone.iter().map(|file| ((*file).clone(), index.readers(file))).collect();
        readers.retain(|file, stacks| !stacks.is_empty() || index.scan().gives_settings(file));
        let lacks_code = changes.iter().any(|change| match change {
            FileChange::Modified(file) | FileChange::Removed(file, None) => {
                is_surveyed(file) && !texts.contains_key(file)
            }
            _ => false,
        });
        Some(Earlier { stacks, lacks_code, before: Before { reconfigured, readers } })
    }

    /// The ids of the stacks that are gone now.
    pub fn removed_since(&self, earlier: &Earlier) -> Vec<StackId> {
        let is_gone = |id: &&StackId| self.catalog.get(id).is_none() && !self.ignores(id);
        earlier.stacks.iter().map(|stack| &stack.id).filter(is_gone).cloned().collect()
    }
}
