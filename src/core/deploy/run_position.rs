//! Where a run's commit is on the deploy branch, and which changes the run is responsible for.

use std::collections::{BTreeMap, BTreeSet};

use crate::core::ids::{CommitId, JobId, PullNumber, StackId};
use crate::core::ledger::{ChangesByStack, Ledger, Position, StackHistory, UndeployedChange};
use crate::core::outcome::LaterCommit;
use crate::core::review::ReviewRecord;
use crate::core::stack::{Calendar, Claim, Claims, LastSeen, Renames};

/// For each retired stack, the stacks that depended on it before their undeployed changes.
pub type FormerDependents = BTreeMap<StackId, BTreeSet<StackId>>;

#[derive(Default)]
pub struct RunPosition {
    pub position: Position,
    /// The run is responsible for the changes after this position. It only carries along those before it.
    pub own_after: Position,
    /// The changes of the run's own push, if an earlier run has already put them into the ledger.
    pub own_push: ChangesByStack,
    /// The review records that the run has read. They have details that the ledger does not keep.
    pub records: BTreeMap<PullNumber, ReviewRecord>,
    /// The branch's tip, if that is a later commit than the run's.
    pub tip: Option<CommitId>,
    /// The stacks that the commits up to that tip claim. We work them out only for commands and re-runs.
    pub claimed_since: Claims,
    pub at_tip: AtTip,
    pub former_dependents: FormerDependents,
    /// The stacks that are removed by the commits which this run has added to the ledger.
    pub vanished: BTreeMap<StackId, LastSeen>,
    /// All renames up to and including those commits.
    pub renames: Renames,
    /// The stacks whose histories this run has taken over from other scopes.
    pub taken_over: BTreeSet<StackId>,
    /// The files of the run's own changes that will never deploy.
    pub strays: Vec<StrayFile>,
}

/// What the config at the branch's tip says of the stacks of an earlier commit.
#[derive(Default)]
pub struct AtTip {
    /// The stacks that are renamed, removed, ignored or given to another scope.
    pub gone: BTreeSet<StackId>,
    /// Each stack's freezes and windows, if the config has changed. They replace those of the earlier commit.
    pub calendars: BTreeMap<StackId, Calendar>,
}

/// A pull request was reviewed before its stack was renamed, and its merge has added a file to the old directory.
#[derive(Debug, Clone, thiserror::Error)]
#[error(
    "`{file}` was reviewed as a part of `{old}`, which has been renamed to `{new}` since. No stack reads the file where it is, so it has not deployed. Move it in a new pull request."
)]
pub struct StrayFile {
    pub file: String,
    pub old: StackId,
    pub new: StackId,
}

impl RunPosition {
    /// The later commit that takes the stack away from this run, whether or not the ledger has that commit yet.
    pub fn superseding<'a>(&'a self, ledger: &'a Ledger, id: &StackId) -> Option<&'a CommitId> {
        // A re-run may deploy again what its first attempt has deployed, but not over a later change to the stack.
        let would_repeat_old_code = self.own_push.contains_key(id)
            && self.claimed_since.get(id).is_some_and(Claim::is_direct)
            && !ledger.history(id).needs_preview_at(self.position);
        let is_taken_away = self.at_tip.gone.contains(id) || would_repeat_old_code;
        ledger.superseding(id, self.position).or(self.tip.as_ref().filter(|_| is_taken_away))
    }

    /// What becomes of a stack that a later commit has taken away from this run.
    pub fn later_commit(&self, ledger: &Ledger, id: &StackId) -> LaterCommit {
        let history = ledger.history(id);
        if self.at_tip.gone.contains(id) || history.departure.is_some() {
            return LaterCommit::TookItAway;
        }
        let changes = history.undeployed_at(Position::MAX);
        let newest = changes.last().map_or(history.last_position(), |change| Some(change.position));
        if !history.awaits_anything() || ledger.newest_finished < newest || history.unreported_apply().is_some() {
            return LaterCommit::HandlesIt;
        }
        let change = changes.iter().rfind(|change| change.affects_stack()).filter(|it| it.review_used_by.is_none());
        let reviewed = change.and_then(|change| change.review.as_ref().ok());
        LaterCommit::LeftIt(
            reviewed.filter(|it| it.promised_a_deploy() && it.former_id.is_none()).map(|it| it.shown_hash()),
        )
    }

    /// The changes that the run judges the stack by, which normally are its undeployed ones.
    ///
    /// If it has none, they are the changes of the run's own push. Those have deployed, so only the job that deployed
    /// them may use their reviews again.
    pub fn changes_of(&self, id: &StackId, history: &StackHistory) -> Vec<UndeployedChange> {
        let undeployed = history.undeployed_at(self.position);
        if !undeployed.is_empty() {
            return undeployed;
        }
        let deployed_by = Some(history.last_deployed_by().cloned().unwrap_or_else(JobId::unknown));
        let deployed = self.own_push.get(id).into_iter().flatten();
        deployed.map(|change| UndeployedChange { review_used_by: deployed_by.clone(), ..change.clone() }).collect()
    }
}
