//! Loads the stacks of another commit, from the checkout and the files in which that commit differs.

use std::collections::{BTreeMap, BTreeSet};

use super::{Project, draft, earlier::is_read_by_discovery, links};
use crate::config::problem::Problems;
use crate::core::ids::StackId;
use crate::core::stack::{FileChange, Guards, Index, OtherStacks, Scan, Settings, Stack, inert::is_inert};

/// Each file costs a request to GitHub. Past this many, only `renamedFrom` tells us of a further rename.
const MOST_FILES: usize = 100;

/// How much the caller needs to know of the stacks that the checkout lacks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail<'a> {
    Settings,
    /// Also where their states are, which takes more files.
    States,
    /// The same, and where the states of these stacks were, although the checkout has their ids too.
    StatesAlsoOf(&'a BTreeSet<StackId>),
}

/// What we have read of the other commit.
struct Reader<'a, TextOf> {
    project: &'a Project,
    changes: Vec<FileChange>,
    texts: BTreeMap<String, String>,
    asked: BTreeSet<String>,
    text_of: TextOf,
}

impl Project {
    /// Whether a change to these files can take a stack away or loosen its settings.
    /// `is_gone` says whether the change deletes a given file.
    pub fn may_reshape<'f>(&self, files: impl IntoIterator<Item = &'f String>, is_gone: impl Fn(&str) -> bool) -> bool {
        let scan = self.catalog.index.scan();
        files.into_iter().any(|file| scan.gives_settings(file) || (is_gone(file) && !is_inert(file)))
    }

    /// Reports every file of the config as modified. Use it where the real list of changed files may be incomplete.
    pub fn settings_as_changed(&self) -> impl Iterator<Item = FileChange> {
        let Scan { configs, name_files, .. } = self.catalog.index.scan();
        configs.iter().chain(name_files).filter(|file| self.repo.lists(file)).cloned().map(FileChange::Modified)
    }

    /// `changes` lead from the other commit to the checkout, and `text_of` gives a file's text at that commit.
    pub async fn stacks_before_changes<E>(
        &self,
        changes: &[FileChange],
        detail: Detail<'_>,
        text_of: impl AsyncFn(&str) -> Result<Option<String>, E>,
    ) -> Result<OtherStacks, E> {
        let (texts, asked) = Default::default();
        let mut reader = Reader { project: self, changes: changes.to_vec(), texts, asked, text_of };
        let unread: Vec<&String> = changes.iter().filter_map(name_if_text_is_unknown).collect();
        let today = self.catalog.index.scan();
        reader.read(unread.iter().copied().filter(|file| today.gives_settings(file))).await?;
        let deleted = changes.iter().filter(|change| matches!(change, FileChange::Removed(_, None)));
        reader.read(deleted.flat_map(FileChange::paths).filter(|file| is_read_by_discovery(file))).await?;
        let (mut other, mut scan) = reader.load();
        // The other commit's config may take names from files that today's does not.
        if reader.read(unread.iter().copied().filter(|file| scan.gives_settings(file))).await? {
            (other, scan) = reader.load();
        }
        if detail == Detail::Settings {
            return Ok(other);
        }

        // A rename can change the backend too, so we trust a state's location only once we have all the stack's old files.
        let is_gone = |id: &StackId| self.catalog.get(id).is_none() && !self.ignores(id);
        let is_asked_for = |id: &StackId| matches!(detail, Detail::StatesAlsoOf(ids) if ids.contains(id));
        // A new stack may have taken over the state of a guarded one, whose guards then hold for it too.
        let has_new_stack = self.catalog.stacks().iter().any(|stack| !other.stacks.contains_key(&stack.id));
        let may_pass_on_guards =
            |stack: &Stack| has_new_stack && Guards::of(&stack.settings).is_stricter_than(&Settings::default());
        let wanted =
            other.all().filter(|stack| is_gone(&stack.id) || is_asked_for(&stack.id) || may_pass_on_guards(stack));
        let Ok(index) = Index::new(wanted, scan) else { return Ok(other) };
        let mut needed: Vec<_> = unread.iter().filter(|it| !is_inert(it)).map(|it| (index.readers(it), *it)).collect();
        needed.retain(|(readers, _)| !readers.is_empty());
        needed.sort();
        if reader.read(needed.iter().map(|(_, file)| *file)).await? {
            other = reader.load().0;
        }
        for id in needed.iter().filter(|(_, file)| !reader.asked.contains(*file)).flat_map(|(readers, _)| readers) {
            other
                .stacks
                .get_mut(id)
                .into_iter()
                .chain(other.ignored.get_mut(id))
                .for_each(|it| it.state_location = None);
        }
        Ok(other)
    }
}

/// The path to fetch from the other commit. It is `None` if the file is not there, or if we have its text already.
fn name_if_text_is_unknown(change: &FileChange) -> Option<&String> {
    match change {
        FileChange::Modified(file) | FileChange::Removed(file, None) | FileChange::Renamed { from: file, .. } => {
            Some(file)
        }
        FileChange::Added(_) | FileChange::Removed(_, Some(_)) => None,
    }
}

impl<E, TextOf: AsyncFn(&str) -> Result<Option<String>, E>> Reader<'_, TextOf> {
    /// Says whether it has asked for any file.
    async fn read<'f>(&mut self, files: impl Iterator<Item = &'f String>) -> Result<bool, E> {
        let before = self.asked.len();
        for file in files {
            if self.asked.len() < MOST_FILES && self.asked.insert(file.clone()) {
                match (self.text_of)(file).await? {
                    Some(text) => drop(self.texts.insert(file.clone(), text)),
                    None => self.changes.push(FileChange::Added(file.clone())),
                }
            }
        }
        Ok(self.asked.len() > before)
    }

    fn load(&self) -> (OtherStacks, Scan) {
        let repo = self.project.repo.before(&self.changes, self.texts.clone());
        let Some(mut draft) = draft(&repo, &mut Problems::new("")) else {
            return (OtherStacks { is_partial: true, ..OtherStacks::default() }, Scan::default());
        };
        links::link(&mut draft.assembly, &mut Problems::new(""));
        let by_id = |stacks: Vec<Stack>| stacks.into_iter().map(|stack| (stack.id.clone(), stack)).collect();
        let assembly = draft.assembly;
        let other = OtherStacks {
            stacks: by_id(assembly.stacks),
            ignored: by_id(assembly.ignored),
            is_partial: assembly.partial,
        };
        (other, draft.scan)
    }
}
