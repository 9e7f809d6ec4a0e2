//! Keeps the dashboard issue of a scope up to date.

use std::collections::BTreeSet;

use super::{
    BranchRun,
    deploy::{self, Attempt},
    fault::RunFault,
    other_commit::SinceOurCommit,
};
use crate::core::dashboard::{self, Dashboard, Row};
use crate::core::ids::StackId;
use crate::core::ledger::{Freezes, Position};
use crate::core::outcome::{Outcome, StackResult};
use crate::core::stack::Renames;
use crate::core::state::State;
use crate::github::{self, IssueState};
use crate::log::Level;
use crate::render::{self, Medium, result::RunKind};

/// `freezes` is `None` if the run did not get to read them. A failure is only a warning, since the deploy does not depend on it.
pub(super) async fn after_deploy(
    branch_run: BranchRun<'_>,
    attempt: Attempt,
    outcomes: &[Outcome],
    renames: &Renames,
    freezes: Option<&Freezes>,
) {
    let update = async || {
        let since = branch_run.since_our_commit().await?;
        // The first attempt has told the dashboard of such a refusal, and a drift check may know better by now.
        let is_outdated = |outcome: &&Outcome| {
            let is_refusal = matches!(outcome.result, StackResult::Stopped(..));
            attempt == Attempt::Repeated && is_refusal && since.changed.contains(&outcome.id)
        };
        let outcomes = Vec::from_iter(outcomes.iter().filter(|outcome| !is_outdated(outcome)).cloned());
        let note = |dashboard: &mut Dashboard| {
            let telling = outcomes.iter().filter(|outcome| !outcome.is_unused_replace);
            telling.for_each(|outcome| dashboard.note_deploy(outcome, branch_run.commit));
            freezes.into_iter().for_each(|freezes| dashboard.note_freezes(freezes));
        };
        // An old job that has learnt nothing would only put its own commit under the newer results.
        if since.tip.is_none() || outcomes.iter().any(|outcome| outcome.state() != State::Superseded) {
            write(branch_run, &outcomes, &since, renames, RunKind::Deploy, note).await?;
        }
        Ok::<_, RunFault>(())
    };
    if let Err(error) = update().await {
        branch_run.run.log.annotate(Level::Warning, error, None);
    }
}

/// Gives the issue's URL.
pub(super) async fn after_drift_check(
    branch_run: BranchRun<'_>,
    outcomes: &[Outcome],
    since: &SinceOurCommit,
    renames: &Renames,
) -> github::Result<String> {
    // A change that merged during the check may have left a stack undeployed that the check found in sync.
    let note = |dashboard: &mut Dashboard| outcomes.iter().for_each(|it| dashboard.note_drift(it, since.tip.is_none()));
    write(branch_run, outcomes, since, renames, RunKind::Drift, note).await
}

async fn write(
    branch_run: BranchRun<'_>,
    outcomes: &[Outcome],
    since: &SinceOurCommit,
    renames: &Renames,
    kind: RunKind,
    note: impl Fn(&mut Dashboard),
) -> github::Result<String> {
    let BranchRun { run, github, .. } = branch_run;
    let prefix = dashboard::prefix(run.scope);
    let issue = github.find_issue(&prefix).await?;
    let old_body = issue.as_ref().and_then(|issue| issue.body.as_deref()).unwrap_or_default();
    let mut stored = Dashboard::decode(old_body, run.scope);
    stored.follow(renames);
    // The job of an older commit must neither drop a stack that is newer, nor bring back one that is gone.
    let newer: Vec<StackId> = stored.rows.keys().filter(|_| since.tip.is_some()).cloned().collect();
    let ours = run.stacks().map(|stack| &stack.id).filter(|id| !since.gone.contains(*id));
    let mut stored = stored.of_stacks(ours.chain(&newer).collect::<BTreeSet<_>>().into_iter());
    note(&mut stored);
    if kind == RunKind::Deploy {
        forget_what_is_settled(branch_run, &mut stored, outcomes).await;
    }

    let needs_a_person = |outcome: &&Outcome| {
        outcome.state().is_unresolved() && stored.rows.get(&outcome.id).is_some_and(|row| row.need().is_some())
    };
    // A drift check may not be allowed to read the ledger, and its headings must still agree with the table.
    let as_in_table = |outcome: &Outcome| {
        let left = stored.rows[&outcome.id].left.as_ref().map(|left| left.state);
        Outcome { was: left.filter(|state| state.is_unresolved()), ..outcome.clone() }
    };
    let shown: Vec<Outcome> = outcomes.iter().filter(needs_a_person).map(as_in_table).collect();
    let fresh = branch_run.report(shown.iter().collect(), &[]);
    let marker = stored.encode(run.scope);
    let body = format!("{marker}\n{}", render::dashboard::body(&stored, &fresh, kind, Medium::Comment(marker.len())));
    let written = match issue {
        Some(issue) => github.update_issue(issue.number, &body, IssueState::Open).await?,
        None => github.create_issue(&prefix, &render::dashboard::title(&run.scope.name), &body).await?,
    };
    Ok(written.url)
}

/// The run that settled a stack may have died before it wrote the dashboard, or another run may have written over it.
/// No later run previews that stack, so only the ledger can tell. We read it anew, since it must be newer than the rows.
async fn forget_what_is_settled(branch_run: BranchRun<'_>, dashboard: &mut Dashboard, outcomes: &[Outcome]) {
    let previewed: BTreeSet<&StackId> = outcomes.iter().map(|outcome| &outcome.id).collect();
    let is_left = |row: &Row| row.left.as_ref().is_some_and(|left| left.state.is_unresolved());
    let earlier: Vec<_> =
        dashboard.rows.iter_mut().filter(|(id, row)| is_left(row) && !previewed.contains(id)).collect();
    if !earlier.is_empty()
        && let Ok(ledger) = deploy::read_ledger(branch_run).await
    {
        for (id, row) in earlier {
            let history = ledger.history(id);
            row.left.take_if(|_| !history.is_behind_at(Position::MAX) && !history.recheck);
        }
    }
}
