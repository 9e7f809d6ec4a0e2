//! Keeps the dashboard issue of a scope up to date.

use super::BranchRun;
use crate::{
    core::{
        board::{self, Board},
        diff::preview::Refresh,
        gate::outcome::Outcome,
    },
    github::{self, IssueState},
    log::Level,
    render::{
        Medium, dashboard,
        report::{Confirm, Report},
    },
};

/// A failure is only a warning, since the deploy does not depend on it.
pub(super) async fn after_deploy(branch_run: BranchRun<'_>, outcomes: &[Outcome]) {
    let run = branch_run.run;
    if run.project.has_dashboard && !run.dry_run {
        let note = |board: &mut Board, outcome: &Outcome| board.note_deploy(outcome, branch_run.commit);
        if let Err(error) = write(branch_run, outcomes, note).await {
            run.log.annotate(Level::Warning, error, None);
        }
    }
}

/// Gives the issue's URL.
pub(super) async fn after_drift_check(branch_run: BranchRun<'_>, outcomes: &[Outcome]) -> github::Result<String> {
    let refreshed: Vec<Outcome> = outcomes.iter().map(|it| Outcome { refresh: Refresh::On, ..it.clone() }).collect();
    write(branch_run, &refreshed, Board::note_drift).await
}

async fn write(
    branch_run: BranchRun<'_>,
    outcomes: &[Outcome],
    note: impl Fn(&mut Board, &Outcome),
) -> github::Result<String> {
    let BranchRun { run, github, commit, .. } = branch_run;
    let prefix = board::prefix(run.scope);
    let issue = github.find_issue(&prefix).await?;
    let stored = issue.as_ref().and_then(|issue| issue.body.as_deref()).unwrap_or_default();
    let mut board = Board::decode(stored, run.scope).of_stacks(run.stacks().map(|stack| &stack.id));
    outcomes.iter().for_each(|outcome| note(&mut board, outcome));

    let is_needy = |outcome: &&Outcome| {
        outcome.state.is_open() && board.0.get(&outcome.id).is_some_and(|row| row.need().is_some())
    };
    let outcomes = outcomes.iter().filter(is_needy).collect();
    let fresh = Report { outcomes, commit, confirm: Confirm::Here, pulls: &[], byline: run.byline };
    let marker = board.encode(run.scope);
    let body = format!("{marker}\n{}", dashboard::body(&board, &fresh, Medium::Comment(marker.len())));
    let written = match issue {
        Some(issue) => github.update_issue(issue.number, &body, IssueState::Open).await?,
        None => github.create_issue(&prefix, &dashboard::title(&run.scope.name), &body).await?,
    };
    Ok(written.url)
}
