//! The drift check, and its one issue.

use std::collections::BTreeSet;

use super::{
    BranchRun, Layout, Run, RunResult, dashboard,
    preview::{self, Previewer},
};
use crate::{
    core::{diff::preview::Refresh, gate::outcome::Outcome, ids::StackId, review::drift_issue, stack::Stack},
    github::IssueState,
    render::{
        Medium,
        report::{self, Confirm, Report},
        review::Notes,
        run::{Progress, RunFault},
    },
};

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
    let mut result = previewer.previews(run, &stacks, Refresh::On, &[]).await;
    match workflow {
        Some(branch_run) if writes_issue => {
            result.note_write(write_issue(branch_run, &result.outcomes).await);
            RunResult { layout: Layout::Drift, ..result }
        }
        _ => RunResult { layout: Layout::Previews(Notes::default()), ..result },
    }
}

/// After a repair, checks the stacks that the issue lists again, so that it closes with the last of them.
pub(super) async fn recheck(branch_run: BranchRun<'_>) -> Result<(), RunFault> {
    let BranchRun { run, github, .. } = branch_run;
    let issue = github.find_issue(&drift_issue::prefix(run.scope)).await?;
    let Some(issue) = issue.filter(|issue| issue.state == IssueState::Open) else { return Ok(()) };
    let listed = drift_issue::listed(issue.body.as_deref().unwrap_or_default(), run.scope);
    let is_listed = |stack: &Stack| listed.as_ref().is_none_or(|ids| ids.contains(&stack.id));
    let stacks: Vec<&Stack> = run.stacks().filter(|stack| stack.settings.drift && is_listed(stack)).collect();
    run.log.say(Progress::RecheckingDrift);
    let outcomes = preview::all(run, &stacks, Refresh::On).await;
    write_issue(branch_run, &outcomes).await.map(drop)
}

/// Another branch's code would show as drift, with lines to copy that can never match.
async fn require_deploy_branch(branch_run: BranchRun<'_>) -> Result<(), RunFault> {
    if branch_run.compare_with_tip().await?.descends {
        Ok(())
    } else {
        Err(RunFault::DriftOffBranch(branch_run.branch.to_owned()))
    }
}

/// Gives the issue's URL, if it was written.
async fn write_issue(branch_run: BranchRun<'_>, outcomes: &[Outcome]) -> Result<Option<String>, RunFault> {
    let BranchRun { run, github, commit, .. } = branch_run;
    if run.engine.is_cancelled() {
        return Ok(None);
    }
    if run.project.has_dashboard {
        let url = dashboard::after_drift_check(branch_run, outcomes).await?;
        let replaced = github.find_issue(&drift_issue::prefix(run.scope)).await?;
        if let Some(issue) = replaced.filter(|issue| issue.state == IssueState::Open) {
            github.update_issue(issue.number, &issue.body.unwrap_or_default(), IssueState::Closed).await?;
        }
        return Ok(Some(url));
    }
    let open: Vec<&StackId> =
        outcomes.iter().filter(|outcome| outcome.state.is_open()).map(|outcome| &outcome.id).collect();
    let marker = drift_issue::marker(run.scope, &open);
    let report =
        Report { pulls: &[], outcomes: outcomes.iter().collect(), commit, confirm: Confirm::Here, byline: run.byline };
    let body = format!("{marker}\n{}", report.drift(Medium::Comment(marker.len())));

    // A stack that could not be checked opens no issue, but keeps one open.
    let found_changes = outcomes.iter().any(Outcome::has_changes);
    let state = if open.is_empty() { IssueState::Closed } else { IssueState::Open };
    let prefix = drift_issue::prefix(run.scope);
    let issue = match github.find_issue(&prefix).await? {
        Some(issue) if found_changes || issue.state == IssueState::Open => {
            github.update_issue(issue.number, &body, state).await?
        }
        None if found_changes => github.create_issue(&prefix, &report::drift_title(&run.scope.name), &body).await?,
        _ => return Ok(None),
    };
    Ok(Some(issue.url))
}
