//! Asks GitHub for the stacks of an earlier or a later commit of the deploy branch.

use std::collections::{BTreeMap, BTreeSet};

use super::{BranchRun, fault::RunFault};
use crate::core::deploy::AtTip;
use crate::core::ids::{CommitId, StackId};
use crate::core::path;
use crate::core::stack::{FileChange, OtherStacks, Renames, Stack};
use crate::github::{self, Comparison};
use crate::project::Detail;

/// What the branch has done to our stacks after the commit that is checked out.
#[derive(Default)]
pub struct SinceOurCommit {
    /// It is `None` if our commit is the tip.
    pub tip: Option<CommitId>,
    /// The stacks whose files it has changed.
    pub changed: BTreeSet<StackId>,
    /// The stacks that it has renamed, removed or ignored.
    pub gone: BTreeSet<StackId>,
}

impl BranchRun<'_> {
    pub async fn since_our_commit(&self) -> Result<SinceOurCommit, RunFault> {
        let ahead = self.compare_with_tip().await?;
        let claims = self.run.catalog().claims(&ahead.changed, self.run.scope).into_iter();
        Ok(SinceOurCommit {
            tip: ahead.commits.last().map(|commit| commit.id.clone()),
            changed: claims.filter(|(_, claim)| claim.is_direct()).map(|(id, _)| id).collect(),
            gone: self.stacks_at_tip(&ahead).await?.gone,
        })
    }

    /// `since` compares that commit with ours.
    pub async fn stacks_before(&self, commit: &CommitId, since: &Comparison) -> github::Result<OtherStacks> {
        self.stacks_in_detail(commit, since, Detail::States).await
    }

    /// What a change has renamed, whatever became of those stacks afterwards.
    /// `before` has the stacks at its first commit's parent, which is `base`, and `last` is its last commit.
    pub async fn renames_of_change(
        &self,
        before: &OtherStacks,
        base: &CommitId,
        last: &CommitId,
    ) -> github::Result<Renames> {
        let since_last = self.compare_since(last).await?;
        let after = self.stacks_in_detail(last, &since_last, Detail::Settings).await?;
        let [old_ids, new_ids] = [before, &after].map(|it| BTreeSet::from_iter(it.stacks.keys().cloned()));
        if old_ids.is_subset(&new_ids) || new_ids.is_subset(&old_ids) {
            return Ok(Renames::new());
        }
        let detail = Detail::StatesAlsoOf(&(&old_ids ^ &new_ids));
        let before = self.stacks_in_detail(base, &self.compare_since(base).await?, detail).await?;
        Ok(before.renames(&self.stacks_in_detail(last, &since_last, detail).await?.into_catalog()))
    }

    pub(super) async fn stacks_in_detail(
        &self,
        commit: &CommitId,
        since: &Comparison,
        detail: Detail<'_>,
    ) -> github::Result<OtherStacks> {
        let changes = match lists_all(since) {
            true => since.file_changes.clone(),
            false => self.changes_by_tree(commit).await?,
        };
        self.run
            .project
            .stacks_before_changes(&changes, detail, async |file| self.github.text_at(commit, file).await)
            .await
    }

    /// `ahead` compares our commit with the branch's tip.
    pub async fn stacks_at_tip(&self, ahead: &Comparison) -> github::Result<AtTip> {
        let project = self.run.project;
        let Some(tip) = ahead.commits.last().map(|commit| &commit.id) else { return Ok(AtTip::default()) };
        let deleted: BTreeSet<&str> = ahead.file_changes.iter().filter_map(deleted_name).collect();
        let changes = match lists_all(ahead) {
            true if !project.may_reshape(&ahead.changed.files, |file| deleted.contains(file)) => {
                return Ok(AtTip::default());
            }
            true => ahead.file_changes.iter().map(reversed).collect(),
            false => self.changes_by_tree(tip).await?,
        };
        let text_of = async |file: &str| self.github.text_at(tip, file).await;
        let at_tip = project.stacks_before_changes(&changes, Detail::Settings, text_of).await?;
        let has_moved = |later: &Stack| {
            let ours = &self.run.scope.name;
            !ours.is_empty() && !later.settings.scope.is_empty() && later.settings.scope != *ours
        };
        let is_gone = |id: &&StackId| !at_tip.is_partial && at_tip.stacks.get(*id).is_none_or(has_moved);
        let gone = self.run.stacks().map(|stack| &stack.id).filter(is_gone).cloned().collect();
        // A config with an error may have lost a freeze, so it says nothing.
        let stacks = at_tip.stacks.into_iter().filter(|_| !at_tip.is_partial);
        Ok(AtTip { gone, calendars: BTreeMap::from_iter(stacks.map(|(id, stack)| (id, stack.settings.calendar))) })
    }

    /// The changes that lead from a commit to the checkout, as far as the names of its files tell.
    async fn changes_by_tree(&self, commit: &CommitId) -> github::Result<Vec<FileChange>> {
        let project = self.run.project;
        let mut changes: Vec<FileChange> = project.settings_as_changed().collect();
        let Some(theirs) = self.github.files_at(commit).await? else { return Ok(changes) };
        let (repo, theirs) = (&project.repo, BTreeSet::from_iter(theirs));
        let ours = repo.dirs().flat_map(|dir| repo.names_in(dir).map(move |name| path::child(dir, name)));
        // A submodule is one entry of a commit, and many files in the checkout.
        let is_theirs = |file: &String| path::upwards(file).any(|place| theirs.contains(place));
        changes.extend(ours.filter(|file| !is_theirs(file)).map(FileChange::Added));
        changes
            .extend(theirs.iter().filter(|file| !repo.lists(file)).map(|file| FileChange::Removed(file.clone(), None)));
        Ok(changes)
    }
}

/// Whether the comparison says of every file that differs between its two commits how it differs.
fn lists_all(comparison: &Comparison) -> bool {
    let Comparison { descends, changed, file_changes, .. } = comparison;
    *descends && !changed.incomplete && file_changes.is_empty() == changed.files.is_empty()
}

fn deleted_name(change: &FileChange) -> Option<&str> {
    if let FileChange::Removed(file, _) | FileChange::Renamed { from: file, .. } = change { Some(file) } else { None }
}

fn reversed(change: &FileChange) -> FileChange {
    match change.clone() {
        FileChange::Added(file) => FileChange::Removed(file, None),
        FileChange::Removed(file, _) => FileChange::Added(file),
        FileChange::Renamed { from, to } => FileChange::Renamed { from: to, to: from },
        modified @ FileChange::Modified(_) => modified,
    }
}
