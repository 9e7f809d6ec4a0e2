//! The drift check, and its one issue.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    BranchRun, Layout, Run, RunResult, dashboard, deploy,
    fault::RunFault,
    other_commit::SinceOurCommit,
    preview::{self, Previewer, Wanted},
};
use crate::core::deploy::settle;
use crate::core::diff::Refresh;
use crate::core::ids::StackId;
use crate::core::ledger::Ledger;
use crate::core::outcome::{LaterCommit, Outcome, StackResult};
use crate::core::review::drift_issue;
use crate::core::stack::{Renames, Scope, Stack};
use crate::core::state::State;
use crate::github::{Issue, IssueState};
use crate::log::Level;
use crate::render::{Medium, report, review::Notes};

const BEHIND_THE_ISSUE: &str = "The drift issue stays as it is, because it lists a stack that the branch has changed since this job's commit. Start a new drift check.";

/// Previews the `named` stacks with a refresh, or else all that a drift check covers.
/// In a `workflow`, it also opens, updates or closes the issue.
pub async fn run(
    run: &Run<'_>,
    workflow: Option<BranchRun<'_>>,
    named: &BTreeSet<&StackId>,
    previewer: Previewer,
) -> RunResult {
    if let Some(branch_run) = workflow
        && let Err(fault) = require_deploy_branch(branch_run).await
    {
        return RunResult::failed(fault);
    }
    let is_wanted = |stack: &&Stack| if named.is_empty() { stack.settings.drift } else { named.contains(&stack.id) };
    let stacks: Vec<&Stack> = run.stacks().filter(is_wanted).collect();
    let writes_issue = !previewer.is_one_shard();
    let mut result = previewer
        .previews(
            run,
            Wanted {
                stacks: &stacks,
                followers: None,
                upstream: &[],
                kept: &Default::default(),
                refresh: Refresh::On,
                changing_elsewhere: &[],
            },
        )
        .await;
    match workflow {
        Some(branch_run) if writes_issue => {
            let written = publish(branch_run, &mut result.outcomes).await;
            result.note_write(written);
            RunResult { layout: Layout::Drift, ..result }
        }
        _ => RunResult { layout: Layout::Previews(Notes::default()), ..result },
    }
}

/// After a repair, checks the stacks in the issue again, so that the issue closes once all are repaired.
pub(super) async fn recheck(branch_run: BranchRun<'_>) -> Result<(), RunFault> {
    let BranchRun { run, github, .. } = branch_run;
    let issue = github.find_issue(&drift_issue::prefix(run.scope)).await?;
    let Some(issue) = issue.filter(|issue| issue.state == IssueState::Open) else { return Ok(()) };
    let listed = drift_issue::listed(issue.body.as_deref().unwrap_or_default(), run.scope);
    let is_listed = |stack: &Stack| listed.as_ref().is_none_or(|ids| ids.contains(&stack.id));
    let stacks: Vec<&Stack> = run.stacks().filter(|stack| stack.settings.drift && is_listed(stack)).collect();
    run.log.say("Checking the stacks of the drift issue again.");
    publish(branch_run, &mut preview::all(run, &stacks, Refresh::On).await).await.map(drop)
}

/// Adds to the previews what the ledger and the branch know, and writes the issue. Gives its URL, if it was written.
async fn publish(branch_run: BranchRun<'_>, outcomes: &mut Vec<Outcome>) -> Result<Option<String>, RunFault> {
    // Without the permission to read deployments we cannot tell, and may offer a repair that the gate then refuses.
    let (ledger, renames) = deploy::read_ledger_up_to_commit(branch_run).await.ok().unzip();
    *outcomes = with_ledger(branch_run, std::mem::take(outcomes), ledger).await;
    // A later change may have deployed, which this commit's code would show as drift.
    let since = branch_run.since_our_commit().await?;
    for outcome in outcomes.iter_mut() {
        let is_gone = since.gone.contains(&outcome.id);
        if let Some(by) = since.tip.clone().filter(|_| is_gone || since.changed.contains(&outcome.id)) {
            let later = if is_gone { LaterCommit::TookItAway } else { LaterCommit::HandlesIt };
            *outcome = Outcome::new(&outcome.id, StackResult::Superseded { by, later, preview: None });
        }
    }
    write_issue(branch_run, outcomes, &since, &renames.unwrap_or_default()).await
}

async fn with_ledger(branch_run: BranchRun<'_>, outcomes: Vec<Outcome>, ledger: Option<Ledger>) -> Vec<Outcome> {
    let (run, is_read) = (branch_run.run, ledger.is_some());
    let ledger = ledger.unwrap_or_default();
    let mut outcomes = settle::with_ledger(outcomes, (run.catalog(), run.scope), &ledger, &BTreeMap::new());
    if is_read && let Err(fault) = deploy::complete_outlooks(branch_run, &mut outcomes, &ledger).await {
        run.log.say(fault);
    }
    outcomes
}

/// Another branch's code would show as drift, with repair commands that could never match.
async fn require_deploy_branch(branch_run: BranchRun<'_>) -> Result<(), RunFault> {
    if branch_run.compare_with_tip().await?.descends {
        Ok(())
    } else {
        Err(RunFault::DriftOffBranch(branch_run.branch.to_owned()))
    }
}

/// Gives the issue's URL, if it was written.
async fn write_issue(
    branch_run: BranchRun<'_>,
    outcomes: &[Outcome],
    since: &SinceOurCommit,
    renames: &Renames,
) -> Result<Option<String>, RunFault> {
    let BranchRun { run, github, .. } = branch_run;
    // An old job that has learnt nothing would only put its own commit under the dashboard's newer results.
    let is_all_outdated = since.tip.is_some() && outcomes.iter().all(|outcome| outcome.state() == State::Superseded);
    if run.engine.is_cancelled() || (run.project.has_dashboard && is_all_outdated) {
        return Ok(None);
    }
    if run.project.has_dashboard {
        let url = dashboard::after_drift_check(branch_run, outcomes, since, renames).await?;
        let replaced = github.find_issue(&drift_issue::prefix(run.scope)).await?;
        if let Some(issue) = replaced.filter(|issue| issue.state == IssueState::Open) {
            github.update_issue(issue.number, &issue.body.unwrap_or_default(), IssueState::Closed).await?;
        }
        return Ok(Some(url));
    }
    let listed: Vec<&StackId> =
        outcomes.iter().filter(|outcome| outcome.state().is_unresolved()).map(|outcome| &outcome.id).collect();
    let marker = drift_issue::marker(run.scope, &listed);
    let report = branch_run.report(outcomes.iter().collect(), &[]);
    let body = format!("{marker}\n{}", report.drift(Medium::Comment(marker.len())));

    // A stack that could not be checked opens no issue, but keeps one open. Steps that are still to run do neither.
    let found_changes = outcomes.iter().any(|outcome| outcome.has_changes() || outcome.standing().has_unsaved_state());
    let keeps_it_open = |outcome: &Outcome| outcome.state().is_unresolved() && !outcome.has_unfinished_steps();
    let state = if outcomes.iter().any(keeps_it_open) { IssueState::Open } else { IssueState::Closed };
    let prefix = drift_issue::prefix(run.scope);
    let issue = match github.find_issue(&prefix).await? {
        Some(issue) if since.tip.is_some() && lists_unchecked_stacks(&issue, run.scope, outcomes) => {
            run.log.annotate(Level::Warning, BEHIND_THE_ISSUE, None);
            return Ok(None);
        }
        Some(issue) if found_changes || issue.state == IssueState::Open => {
            github.update_issue(issue.number, &body, state).await?
        }
        None if found_changes => github.create_issue(&prefix, &report::drift_title(&run.scope.name), &body).await?,
        _ => return Ok(None),
    };
    Ok(Some(issue.url))
}

/// Whether the issue is open for a stack of which these outcomes say nothing.
fn lists_unchecked_stacks(issue: &Issue, scope: &Scope, outcomes: &[Outcome]) -> bool {
    let checked: BTreeSet<&StackId> =
        outcomes.iter().filter(|outcome| outcome.state() != State::Superseded).map(|outcome| &outcome.id).collect();
    let listed = drift_issue::listed(issue.body.as_deref().unwrap_or_default(), scope);
    issue.state == IssueState::Open && listed.is_none_or(|ids| ids.iter().any(|id| !checked.contains(id)))
}
