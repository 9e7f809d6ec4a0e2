//! Begins the ledger in the first run of a scope: with the run's own push, and the recent merges that have a review.

use jiff::SignedDuration;

use super::{
    changes::{self, NewCommits},
    compat::OlderLog,
    former::Known,
    range::{RangeSearch, parent_of_merge},
};
use crate::commands::{
    BranchRun,
    deploy::{listing::Listing, request::Trigger},
    fault::RunFault,
};
use crate::core::ids::CommitId;
use crate::core::ledger::BranchPoint;
use crate::core::review::{self, NoReviewReason, Pull, record};
use crate::github::{self, Thread};

/// The first run considers this many merges, and none that is older than `RECENT` when the newest merged.
const MOST_MERGES: usize = 20;
const RECENT: SignedDuration = SignedDuration::from_hours(7 * 24);

/// Gives the commit after which the ledger begins, and the commits since then. The run's own position is 0.
pub async fn begin_ledger(
    trigger: Trigger<'_>,
    listing: &Listing,
    before: Option<&CommitId>,
) -> Result<(BranchPoint, NewCommits), RunFault> {
    let branch_run = trigger.branch_run;
    let mut search = RangeSearch::new(branch_run);
    let older = OlderLog::read(&listing.records, &mut search).await?;
    let last_run = older.last_finished_commit();
    if last_run.is_none() {
        for commit in before.into_iter().chain(older.first_range_start()) {
            search.widen_to(commit).await?;
        }
        widen_to_reviewed_merges(branch_run, &mut search).await?;
    }
    let RangeSearch { range, was_forced, .. } = search;
    let start_is_unknown = last_run.is_none() && (before.is_none() || listing.is_cut);
    let mut found = changes::read(branch_run, &range, trigger.known_pull(), &Known::default()).await?;
    if start_is_unknown || was_forced || range.is_cut {
        let reason = if was_forced { NoReviewReason::ForcedPush } else { NoReviewReason::NoPullRequest };
        found.claim_every_stack(branch_run, &range, reason);
    } else if let Some(commit) = last_run {
        branch_run.run.log.say(format!("The ledger begins after the run of {}.", commit.short()));
    } else {
        branch_run
            .run
            .log
            .say("There is no ledger yet, so this run covers its push and the recent merges that have a review.");
    }
    let reached = BranchPoint::new(range.start(), range.after.as_ref().unwrap_or(branch_run.commit));
    let then = older.take_over(branch_run, &range, was_forced, &mut found).await?;
    Ok((reached, NewCommits { range, found, after: None, rewritten: was_forced || start_is_unknown, then }))
}

/// The very first runs may have ended before they wrote anything. We find their merges by their review comments.
async fn widen_to_reviewed_merges(branch_run: BranchRun<'_>, search: &mut RangeSearch<'_>) -> github::Result<()> {
    let BranchRun { run, github, branch, .. } = branch_run;
    let mut merged: Vec<Pull> = github.closed_pulls(branch).await?;
    merged.retain(|pull| pull.merged_at.is_some());
    merged.sort_by_key(|pull| pull.merged_at);
    let Some(newest) = merged.last().and_then(|pull| pull.merged_at) else { return Ok(()) };
    let is_covered = |pull: &Pull| pull.merge_commit.as_ref().is_none_or(|it| search.range.history.contains(it));
    merged.retain(|pull| !is_covered(pull) && pull.merged_at.is_some_and(|at| newest.duration_since(at) <= RECENT));
    let recent = &merged[merged.len().saturating_sub(MOST_MERGES)..];

    github.prefetch(&recent.iter().map(|pull| pull.number).collect::<Vec<_>>()).await?;
    for pull in recent {
        let comments = github.comments(Thread::Pull(pull.number)).await?;
        if review::find(&comments, &run.scope.marker(record::KIND)).is_some()
            && let Some(parent) = parent_of_merge(branch_run, pull).await?
            && let (range, true) = search.range_from(&parent).await?
        {
            search.keep_longer(range);
            break;
        }
    }
    Ok(())
}
