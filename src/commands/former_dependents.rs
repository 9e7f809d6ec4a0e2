//! Finds the stacks that may still use a retired stack, although the config no longer says that they depend on it.

use std::collections::{BTreeMap, BTreeSet};

use super::BranchRun;
use crate::core::deploy::FormerDependents;
use crate::core::ids::{CommitId, StackId};
use crate::core::ledger::{Ledger, Position, UndeployedChange};
use crate::github;
use crate::project::Detail;

impl BranchRun<'_> {
    /// A change that ends a dependency counts only once it has deployed. So if a retired stack is still to be
    /// destroyed, we look at the other stacks with undeployed changes as they were before those changes.
    pub async fn former_dependents(&self, ledger: &Ledger, position: Position) -> github::Result<FormerDependents> {
        let behind = self.run.stacks().filter(|stack| ledger.history(&stack.id).is_behind_at(position));
        let (retired, living): (Vec<_>, Vec<_>) = behind.partition(|stack| stack.settings.destroy);
        let mut found = FormerDependents::new();
        if retired.is_empty() {
            return Ok(found);
        }
        let mut by_oldest_change: BTreeMap<CommitId, BTreeSet<StackId>> = BTreeMap::new();
        for stack in living {
            let changes = ledger.history(&stack.id).undeployed_at(position);
            if let Some(oldest) = changes.into_iter().find(UndeployedChange::affects_stack) {
                by_oldest_change.entry(oldest.commit).or_default().insert(stack.id.clone());
            }
        }
        let mut to_load = Vec::new();
        for (commit, ids) in &by_oldest_change {
            // That commit's parent may be inside a change of several commits, so we also load the newest commit that
            // one of these stacks has settled.
            let settled = ids.iter().filter_map(|id| ledger.history(id).settled()).max_by_key(|it| it.position);
            let parent = self.github.first_parent(commit).await?;
            let before = BTreeSet::from_iter(parent.into_iter().chain(settled.map(|it| it.commit.clone())));
            to_load.extend(before.into_iter().map(|commit| (commit, ids)));
        }
        for (commit, ids) in to_load {
            let since = self.compare_since(&commit).await?;
            let earlier = self.stacks_in_detail(&commit, &since, Detail::StatesAlsoOf(ids)).await?;
            for stack in earlier.all().filter(|stack| ids.contains(ledger.id_today(&stack.id))) {
                let used = stack.settings.depends_on.iter().map(|id| ledger.id_today(id));
                for id in used.filter(|id| retired.iter().any(|stack| stack.id == **id)) {
                    found.entry(id.clone()).or_default().insert(ledger.id_today(&stack.id).clone());
                }
            }
        }
        // We leave out the stacks that wait for the retired one, because the two would deadlock.
        let graph = &self.run.catalog().graph;
        found.iter_mut().for_each(|(retired, users)| users.retain(|id| !graph.forerunners([id]).contains(retired)));
        Ok(found)
    }
}
