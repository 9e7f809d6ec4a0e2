//! The ledger as it would be if a merge group had merged. It is never stored.

use super::{Loaded, changes, former::Known, links::Links, range::Range};
use crate::commands::{
    BranchRun,
    deploy::{DeployJob, read_ledger},
};
use crate::core::ids::StackId;
use crate::core::ledger::{BranchPoint, Event, Landing, Ledger, Position, StackEvent};
use crate::core::review::MergeGroup;
use crate::github;

pub struct AsIfMerged {
    pub ledger: Ledger,
    /// The position of the group's commit.
    pub position: Position,
    /// The stored ledger could not be read, so this one has only the group's changes.
    pub lacks_earlier_merges: bool,
    /// The stacks that the group changes in other scopes.
    pub changing_elsewhere: Vec<StackId>,
}

impl AsIfMerged {
    pub async fn read(branch_run: BranchRun<'_>, job: &DeployJob, group: &MergeGroup) -> github::Result<Self> {
        // The group's base may not be on the branch, if an entry ahead of it has been squashed since.
        let before = match Loaded::look(BranchRun { commit: &group.base, ..branch_run }, job).await {
            Ok(loaded) => Some(loaded.journal.ledger().clone()),
            Err(_) => read_ledger(branch_run).await.ok(),
        };
        let (lacks_earlier_merges, mut ledger) = (before.is_none(), before.unwrap_or_default());
        let (after, after_position) = ledger.head.clone().map(|head| (head.commit, head.position)).unzip();

        let comparison = branch_run.compare_since(&group.base).await?;
        let mut range = Range::ending_at(BranchPoint::new(0, branch_run.commit), &group.base, comparison);
        range.end.position = after_position.unwrap_or(0) + range.length();
        let links = Links::of_group(&range.history, branch_run.branch, group);
        let found = changes::read_linked(branch_run, &range, links, &Known::of(branch_run, &ledger)).await?;

        let renames = found.former.renames.iter().map(|(old, new)| StackEvent::renamed(&range.end, new).of(old));
        let landing = Landing {
            after,
            after_position,
            head: range.end.clone(),
            changes: found.changes,
            rewritten: false,
            floor: None,
            covers: None,
            adopted: Default::default(),
            first: found.former.renames_of_reused_ids(),
            then: renames.collect(),
        };
        ledger.apply(&Event::Landed(landing.into()), Default::default());
        let changing_elsewhere = branch_run.run.claims_in_other_scopes(&range.changed);
        Ok(Self { ledger, position: range.end.position, lacks_earlier_merges, changing_elsewhere })
    }
}
