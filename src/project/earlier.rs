//! Loads the stacks as they were before a change, to find those that a config edit or a deleted file affects.

use std::collections::{BTreeMap, BTreeSet};

use super::{Project, draft, links};
use crate::adapters;
use crate::config::problem::Problems;
use crate::core::ids::StackId;
use crate::core::path;
use crate::core::stack::{Before, FileChange, Index, Stack, inert::is_inert};
use crate::exec::version_files::governed_dir;

/// Each old file costs a request to GitHub. Beyond these limits we stop reading, and preview more stacks instead.
const MOST_SETTINGS_FILES: usize = 20;
const MOST_SOURCES: usize = 6;

pub struct Earlier {
    stacks: Vec<Stack>,
    /// We do not know the old text of some source file that changed.
    lacks_code: bool,
    pub before: Before,
}

impl Earlier {
    /// Whether the stack was retired or declared no objects before the change, so that its deploy left it empty.
    pub fn meant_to_be_empty(&self, id: &StackId) -> bool {
        let is_empty = |stack: &Stack| stack.settings.destroy || (stack.is_empty && !self.lacks_code);
        self.stacks.iter().any(|stack| stack.id == *id && is_empty(stack))
    }
}

pub(super) fn is_read_by_discovery(file: &str) -> bool {
    adapters::ALL.iter().any(|adapter| adapter.is_read_by_discovery(file))
}

impl Project {
    /// `text_of` gives a file's old text. The result is `None` if the old stacks do not matter or cannot be loaded.
    pub async fn earlier<E>(
        &self,
        changes: &[FileChange],
        text_of: impl AsyncFn(&str) -> Result<Option<String>, E>,
    ) -> Result<Option<Earlier>, E> {
        let (index, scan) = (&self.catalog.index, self.catalog.index.scan());
        let touched = || changes.iter().flat_map(FileChange::paths);
        // An edit can take a pin out of a version file, after which its stacks no longer refer to that file.
        let mut pin_files: Vec<&String> = touched().filter(|file| governed_dir(file).is_some()).collect();
        // The files nearest the root reach the most stacks, so we read those first.
        pin_files.sort_by_key(|file| governed_dir(file).map(|dir| path::upwards(dir).count()));
        let may_lose_readers: Vec<&String> =
            touched().filter(|file| !self.repo.lists(file) || pin_files.contains(file)).collect();
        let settings_files: Vec<&String> = touched().filter(|file| scan.gives_settings(file)).collect();
        if (may_lose_readers.is_empty() && settings_files.is_empty()) || settings_files.len() > MOST_SETTINGS_FILES {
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
        for file in pin_files.into_iter().take(MOST_SOURCES) {
            texts.extend(text_of(file).await?.map(|text| (file.clone(), text)));
        }
        let earlier = self.earlier_from(&changes, &texts, &may_lose_readers);
        let has_no_reader = |file: &&String| {
            let had_one = earlier.as_ref().is_some_and(|earlier| earlier.before.readers.contains_key(*file));
            !had_one && index.is_related(file) && index.readers(file).is_empty() && !is_inert(file)
        };
        if !may_lose_readers.iter().filter(|file| !self.repo.lists(file)).any(has_no_reader) {
            return Ok(earlier);
        }
        // Code that read a deleted file must have changed too, so its old text tells which stacks read the file.
        let mut sources: Vec<&String> = touched().filter(|file| is_read_by_discovery(file)).collect();
        sources.sort_by_key(|file| !self.repo.lists(file));
        for file in sources.into_iter().take(MOST_SOURCES) {
            texts.extend(text_of(file).await?.map(|text| (file.clone(), text)));
        }
        Ok(self.earlier_from(&changes, &texts, &may_lose_readers))
    }

    fn earlier_from(
        &self,
        changes: &[FileChange],
        texts: &BTreeMap<String, String>,
        may_lose_readers: &[&String],
    ) -> Option<Earlier> {
        // We ignore errors in the old config. At worst its stacks look new, and are previewed.
        let problems = &mut Problems::new("");
        let mut draft = draft(&self.repo.before(changes, texts.clone()), problems)?;
        links::link(&mut draft.assembly, problems);
        let (stacks, ignored) = (draft.assembly.stacks, draft.assembly.ignored);
        let index = Index::new(stacks.iter().chain(&ignored), draft.scan).ok()?;

        let by_id: BTreeMap<&StackId, &Stack> = stacks.iter().map(|stack| (&stack.id, stack)).collect();
        let is_as_before = |stack: &Stack| by_id.get(&stack.id).is_some_and(|old| old.is_configured_like(stack));
        let reconfigured: BTreeSet<StackId> =
            self.catalog.stacks().iter().filter(|stack| !is_as_before(stack)).map(|stack| stack.id.clone()).collect();
        let is_new = |file: &String| {
            changes.iter().any(|it| matches!(it, FileChange::Added(to) | FileChange::Renamed { to, .. } if to == file))
        };
        let readers_of = |file: &String| {
            // If we did not read a version file's old text, we assume that it had a pin for every stack below it.
            let dir_of_unread_file = governed_dir(file).filter(|_| !texts.contains_key(file) && !is_new(file));
            let below = dir_of_unread_file
                .into_iter()
                .flat_map(|dir| stacks.iter().filter(move |it| path::within(&it.path, dir)));
            index.readers(file).into_iter().chain(below.map(|stack| stack.id.clone())).collect::<Vec<_>>()
        };
        let mut readers: BTreeMap<_, _> =
            may_lose_readers.iter().map(|file| ((*file).clone(), readers_of(file))).collect();
        readers.retain(|file, stacks| !stacks.is_empty() || index.scan().gives_settings(file));
        let lacks_code = changes.iter().any(|change| match change {
            FileChange::Modified(file) | FileChange::Removed(file, None) => {
                is_read_by_discovery(file) && !texts.contains_key(file)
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
