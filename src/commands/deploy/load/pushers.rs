//! Who pushed the commits that came without a pull request. A commit's own author field says whatever its maker wants.

use std::collections::BTreeSet;

use super::range::Range;
use crate::commands::deploy::request::{Push, Trigger};
use crate::core::ledger::{ChangesByStack, Position, UndeployedChange};
use crate::core::review::NoReviewReason;
use crate::github::{self, BranchPush};

/// One person's push, as the positions that it added to a range.
struct Pushed {
    after: Position,
    through: Position,
    by: String,
}

/// Fills in `pushed_by`. We ask GitHub only if the run's own push does not explain every change.
pub async fn add(trigger: Trigger<'_>, range: &Range, changes: &mut ChangesByStack) -> github::Result<()> {
    let branch_run = trigger.branch_run;
    let (mut pushes, mut may_be_forced) = (Vec::new(), false);
    if let Some(Push::Commits { before, by }) = trigger.push.filter(|_| range.end.commit == *branch_run.commit) {
        let after = before.as_ref().and_then(|before| range.position_of(before));
        may_be_forced = before.is_some() && after.is_none();
        pushes.push(Pushed { after: after.unwrap_or(Position::MIN), through: range.end.position, by: by.clone() });
    }
    // A forced push can move the branch back to a commit that somebody else has pushed, so it explains nothing alone.
    let has_direct_pushes = changes.values().flatten().any(|it| it.review == Err(NoReviewReason::NoPullRequest));
    if !fill_in(range, &pushes, changes) || (may_be_forced && has_direct_pushes) {
        // A forced push may have taken away the end of an earlier push, and left its first commits.
        let in_range = |BranchPush { before, after, by, .. }| {
            let (before, after) = (range.position_of(&before), range.position_of(&after));
            let through = after.or(before.map(|_| range.end.position))?;
            Some(Pushed { after: before.unwrap_or(Position::MIN), through, by })
        };
        pushes.extend(branch_run.github.pushes_to(branch_run.branch).await?.into_iter().filter_map(in_range));
        fill_in(range, &pushes, changes);
    }
    name_who_forced(trigger, range, changes).await
}

/// A forced push also takes commits away. Its run may have been dropped, so the pusher of ours need not have done that.
async fn name_who_forced(trigger: Trigger<'_>, range: &Range, changes: &mut ChangesByStack) -> github::Result<()> {
    let is_forced = |change: &&mut UndeployedChange| change.review == Err(NoReviewReason::ForcedPush);
    let forced: Vec<_> = changes.values_mut().flatten().filter(is_forced).collect();
    let Some(replaced) = range.replaces.as_ref().filter(|_| !forced.is_empty() && !range.is_cut) else { return Ok(()) };
    let people: BTreeSet<String> = match trigger.push {
        Some(Push::Commits { before: Some(before), by }) if before == replaced && !by.is_empty() => [by.clone()].into(),
        _ => {
            let pushes = trigger.branch_run.github.pushes_to(trigger.branch_run.branch).await?.into_iter();
            pushes
                .take_while(|push| push.after != *replaced)
                .filter(|push| push.is_forced)
                .map(|push| push.by)
                .collect()
        }
    };
    forced.into_iter().for_each(|change| change.pushed_by = people.iter().cloned().collect());
    Ok(())
}

/// Says whether the pushes explain every commit without a pull request.
fn fill_in(range: &Range, pushes: &[Pushed], changes: &mut ChangesByStack) -> bool {
    let mut all_are_known = true;
    for change in changes.values_mut().flatten().filter(|change| change.pull.is_none()) {
        let first = change.first_position.unwrap_or(change.position).max(range.start() + 1).min(change.position);
        let with = |position| pushes.iter().filter(move |push| push.after < position && position <= push.through);
        if (first..=change.position).all(|position| with(position).any(|push| !push.by.is_empty())) {
            let people: BTreeSet<&String> = (first..=change.position).flat_map(with).map(|push| &push.by).collect();
            change.pushed_by = people.into_iter().cloned().collect();
        } else {
            all_are_known = false;
        }
    }
    all_are_known
}
