//! The stacks as they were before the changes of a range: which have been renamed since, and whose guards were stricter.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::range::Range;
use crate::commands::BranchRun;
use crate::core::ids::{CommitId, StackId};
use crate::core::ledger::{BranchPoint, Event, Ledger, Position, StackEvent};
use crate::core::stack::{Changed, Guards, LastSeen, OtherStacks, Renames, Settings, Stack, lineage};
use crate::github;

/// Loading an earlier commit takes requests. Of the changes that may remove a stack or loosen its settings, we load
/// the commit before the first one, and before each of the last this many.
const MOST_LOOKS: usize = 5;

/// What the ledger says of the stacks before the range is read.
#[derive(Default)]
pub struct Known {
    /// The stacks that have undeployed changes and are not checked out.
    pub absent: BTreeSet<StackId>,
    /// The stacks that have left with `requireApproval` in force.
    guarded: BTreeSet<StackId>,
    /// The renames that the ledger has followed already.
    followed: Renames,
    /// The renames of stacks whose histories it still has under the old id.
    to_follow: Renames,
    /// For a stack whose unsaved state has been restored or discarded, the time of that.
    pub states_resolved_at: BTreeMap<StackId, Timestamp>,
}

#[derive(Default)]
pub struct Former {
    /// The renames that the ledger has to follow.
    pub renames: Renames,
    /// The same with those that it has followed already. A pull request may have been reviewed under any of these ids.
    pub all_renames: Renames,
    /// The renamed stacks whose old id a later change has given to another stack, by that id.
    pub reused_ids: BTreeMap<StackId, Rename>,
    /// The stacks that are gone without a successor.
    pub vanished: BTreeMap<StackId, LastSeen>,
    /// The removed or ignored stacks whose changes we keep recording. If one comes back, those changes may need a
    /// second person, for that stack or for one that depends on it.
    pub watched_while_away: BTreeSet<StackId>,
    /// The guards that the change at a position has loosened, by the id that their stack has today.
    guards: BTreeMap<Position, BTreeMap<StackId, Guards>>,
}

pub struct Rename {
    pub at: BranchPoint,
    /// The id that the stack has today.
    pub to: StackId,
}

impl Known {
    pub fn of(branch_run: BranchRun<'_>, ledger: &Ledger) -> Self {
        let catalog = branch_run.run.catalog();
        let declared = Renames::from_iter(lineage::declared_renames(catalog));
        let mut known = Self::default();
        for (id, history) in ledger.histories().filter(|(id, _)| catalog.get(id).is_none()) {
            let by_state = || {
                let mut stacks = catalog.with_state_at(history.departure.as_ref()?.state?);
                stacks.next().filter(|_| stacks.next().is_none()).map(|stack| &stack.id)
            };
            if ledger.id_today(id) != id {
                known.followed.insert(id.clone(), ledger.id_today(id).clone());
            } else if let Some(new_id) = declared.get(id).or_else(by_state) {
                known.to_follow.insert(id.clone(), new_id.clone());
            } else if history.guards_at(Position::MAX, &Settings::default()).require_approval {
                known.guarded.insert(id.clone());
            }
        }
        let unresolved = ledger.needing_preview_at(Position::MAX).map(|(id, _)| id);
        known.absent = unresolved.filter(|id| is_absent(branch_run, id)).cloned().collect();
        let resolved = ledger.histories().filter_map(|(id, history)| Some((id.clone(), history.state_resolved_at?)));
        known.states_resolved_at = resolved.collect();
        known
    }

    /// For reading a push again. It clears `absent`, because the first reading has recorded those stacks' changes.
    pub fn for_a_second_reading(self) -> Self {
        Self { absent: BTreeSet::new(), ..self }
    }
}

/// Whether the stack is of this scope, and neither in the checkout nor ignored.
pub fn is_absent(branch_run: BranchRun<'_>, id: &StackId) -> bool {
    let run = branch_run.run;
    run.scope.holds(id) && run.catalog().get(id).is_none() && !run.project.ignores(id)
}

impl Former {
    /// These must be replayed before the changes of the range, some of which are to the new owner of the id.
    pub fn renames_of_reused_ids(&self) -> Vec<Event> {
        self.reused_ids.iter().map(|(old, rename)| StackEvent::renamed(&rename.at, &rename.to).of(old)).collect()
    }

    /// `changes` has the first position, the last position and the files of each change, oldest first.
    pub async fn read(
        branch_run: BranchRun<'_>,
        range: &Range,
        changes: Vec<(Position, Position, &Changed)>,
        known: &Known,
    ) -> github::Result<Self> {
        let project = branch_run.run.project;
        let reshapes =
            |files: &Changed| files.incomplete || project.may_reshape(&files.files, |it| !project.repo.lists(it));
        let reshaping = changes.into_iter().filter(|(_, _, files)| reshapes(files));
        let mut looks: Vec<(Position, &CommitId)> =
            reshaping.filter_map(|(first, last, _)| Some((last, range.commit_before(first)?))).collect();
        if looks.len() > MOST_LOOKS + 1 {
            looks.drain(1..looks.len() - MOST_LOOKS);
        }
        looks.extend(range.replaces.as_ref().map(|head| (range.end.position, head)));

        let mut former = Self { renames: known.to_follow.clone(), ..Self::default() };
        let mut earlier = Vec::new();
        for (position, base) in looks.into_iter().rev() {
            let stacks = branch_run.stacks_before(base, &branch_run.compare_since(base).await?).await?;
            // A later change may have moved a renamed stack's state, or reused its id. Today's stacks then hide the rename.
            if let Some(last) = range.commit_at(position).filter(|_| position < range.end.position) {
                let renames = branch_run.renames_of_change(&stacks, base, last).await?;
                former.add_renames(branch_run, BranchPoint::new(position, last), renames);
            }
            former.renames.extend(stacks.renames(&project.catalog));
            earlier.push((position, stacks));
        }
        earlier.iter().rev().for_each(|(position, stacks)| former.add(branch_run, *position, stacks));
        let left = former.vanished.keys().filter(|id| former.needed_approval(id)).chain(&known.guarded);
        // A stack that needs an approval may read the outputs of any ignored stack, once that one is back.
        let mut listed = project.catalog.stacks().iter().chain(&project.ignored);
        let any_is_guarded = listed.any(|stack| stack.settings.require_approval) || left.clone().next().is_some();
        let ignored = project.ignored.iter().filter(|_| any_is_guarded).map(|stack| &stack.id);
        let away = ignored.chain(left).filter(|id| !former.renames.contains_key(*id));
        former.watched_while_away = away.filter(|id| branch_run.run.scope.holds(id)).cloned().collect();
        former.vanished.retain(|id, _| !former.renames.contains_key(id));
        let today = |id: &StackId| former.renames.get(id).unwrap_or(id).clone();
        let followed: Vec<_> = known.followed.iter().map(|(old, new)| (old.clone(), today(new))).collect();
        former.all_renames = followed.into_iter().chain(former.renames.clone()).collect();
        Ok(former)
    }

    /// Adds the renames of one change. Those of all later changes must have been added.
    fn add_renames(&mut self, branch_run: BranchRun<'_>, at: BranchPoint, renames: Renames) {
        let (run, later) = (branch_run.run, self.renames_after(at.position));
        for (old, new) in &renames {
            let to = later.get(new).unwrap_or(new).clone();
            match (run.catalog().get(old), run.catalog().get(&to)) {
                (None, Some(_)) => drop(self.renames.insert(old.clone(), to)),
                (Some(_), Some(_)) if *old != to && run.scope.holds(old) && run.scope.holds(&to) => {
                    self.reused_ids.insert(old.clone(), Rename { at: at.clone(), to });
                }
                _ => {}
            }
        }
    }

    /// The ids of today, for those that the stacks had just before the change at this position.
    fn renames_after(&self, position: Position) -> Renames {
        let reused = self.reused_ids.iter().filter(|(_, rename)| rename.at.position >= position);
        self.renames.clone().into_iter().chain(reused.map(|(old, rename)| (old.clone(), rename.to.clone()))).collect()
    }

    fn add(&mut self, branch_run: BranchRun<'_>, position: Position, before: &OtherStacks) {
        let catalog = branch_run.run.catalog();
        self.renames.extend(before.renames(catalog));
        let vanished = before.all().filter(|stack| catalog.get(&stack.id).is_none());
        // A location that another stack has too does not tell the two apart.
        let own_location = |it: &Stack| it.state_location.filter(|place| catalog.with_state_at(*place).count() == 0);
        for stack in vanished {
            // The dependencies of an ignored stack are not worked out, so we keep those from before it was ignored.
            let last_seen = self.vanished.entry(stack.id.clone()).or_default();
            match before.ignored.contains_key(&stack.id) {
                true => last_seen.state = own_location(stack),
                false => *last_seen = LastSeen::of(stack, own_location(stack)),
            }
        }
        let renames = self.renames_after(position);
        let loosened = self.guards.entry(position).or_default();
        let continued = before.continued(catalog, &renames).into_iter().map(|(old, new)| (old, &new.id, &new.settings));
        // A stack that leaves loses all its guards. They hold for it again if it comes back.
        let has_left = |old: &&Stack| self.vanished.contains_key(&old.id) && !self.renames.contains_key(&old.id);
        let left = before.stacks.values().filter(has_left).filter(|old| !old.settings.destroy);
        let unguarded = Settings::default();
        for (old, id, settings) in continued.chain(left.map(|old| (old, &old.id, &unguarded))) {
            let guards = loosened.get(id).into_iter().fold(Guards::of(&old.settings), Guards::stricter_of);
            if guards.is_stricter_than(settings) && branch_run.run.scope.holds(id) {
                loosened.insert(id.clone(), guards);
            }
        }
    }

    pub fn guards_before(&self, position: Position) -> impl Iterator<Item = (&StackId, &Guards)> {
        self.guards.get(&position).into_iter().flatten()
    }

    pub fn guards_of(&self, id: &StackId, position: Position) -> Option<Guards> {
        self.guards.get(&position)?.get(id).cloned()
    }

    /// Whether a stack with this id may have needed an approval anywhere in the range.
    pub fn needed_approval(&self, id: &StackId) -> bool {
        self.reused_ids.contains_key(id)
            || self.guards.values().any(|guards| guards.get(id).is_some_and(|guards| guards.require_approval))
    }

    pub fn id_today<'a>(&'a self, id: &'a StackId) -> &'a StackId {
        self.all_renames.get(id).unwrap_or(id)
    }

    pub fn ids_of<'a>(&'a self, today: &'a StackId) -> impl Iterator<Item = &'a StackId> {
        self.all_renames.iter().filter(move |(_, new)| *new == today).map(|(old, _)| old)
    }
}
