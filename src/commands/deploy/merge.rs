//! After a push: brings the accounts up to date, takes every open one through the gate, and reports.

use super::{
    DeployJob, Push, absent,
    arrival::{self, Arrival, Occasion, Standpoint},
    journal::Journal,
    outputs,
    pass::Warrant,
    reports,
    rollout::{Role, RolledOut, Rollout},
};
use crate::{
    commands::{BranchRun, Layout, RunResult, dashboard},
    core::{gate::outcome::Outcome, ids::CommitId, ledger::account::Account, stack::Stack},
    log::Level,
    render::run::{Progress, RunFault},
};

pub async fn run(branch_run: BranchRun<'_>, push: &Push, job: &DeployJob) -> RunResult {
    let result = deploy(branch_run, Occasion { job, push: Some(push) }).await;
    result.unwrap_or_else(|fault| RunResult::failed(RunFault::BeforeDeploy(Box::new(fault))))
}

/// An error means that no tool has run.
async fn deploy(branch_run: BranchRun<'_>, occasion: Occasion<'_>) -> Result<RunResult, RunFault> {
    let journal = occasion.open_journal(branch_run).await?;
    let arrival = match arrival::find(&journal, occasion).await? {
        Arrival::At(standpoint) => arrival::start(&journal, occasion, standpoint).await?,
        elsewhere => elsewhere,
    };
    let standpoint = match arrival {
        Arrival::At(standpoint) => standpoint,
        Arrival::Dropped(tip) => return Ok(dropped(branch_run, &tip)),
        Arrival::Overtaken(by) => return overtaken(branch_run, occasion, &by).await,
    };

    let mut rollout = Rollout::new(&journal, &standpoint, occasion).await?;
    let not_checked_out = absent::settle(&journal, &standpoint).await?;
    for stack in branch_run.run.stacks() {
        if let Some(role) = role(&journal, &standpoint, stack) {
            rollout.add(stack, role);
        }
    }
    let RolledOut { mut stacks, faults } = rollout.run().await;
    stacks.extend(not_checked_out);
    stacks.sort_by(|a, b| a.outcome.id.cmp(&b.outcome.id));
    reports::explain_moves(branch_run, &standpoint, &mut stacks).await;

    let mut result = RunResult { faults, layout: Layout::Deploy, ..RunResult::default() };
    if !branch_run.run.dry_run {
        let own = reports::own_pulls(&standpoint, &stacks);
        // If this fails, each report reads its own comments.
        let _ = branch_run.github.prefetch(&own).await;
        for number in &own {
            result.note_write(reports::write(branch_run, *number, &stacks).await.map_err(Into::into));
        }
        reports::follow_up(branch_run, &own, &stacks).await;
    }
    result.outcomes = reports::outcomes(stacks);
    outputs::collect(branch_run.run, &mut result).await;
    dashboard::after_deploy(branch_run, &result.outcomes).await;
    Ok(result)
}

/// A stack that owes nothing, and that the push does not claim, has no part in the run.
fn role(journal: &Journal<'_>, standpoint: &Standpoint, stack: &Stack) -> Option<Role> {
    let ledger = journal.ledger();
    let account = ledger.account(&stack.id);
    if standpoint.own_push.contains_key(&stack.id) || has_news(account, standpoint) {
        Some(Role::Own(Warrant::Reviews))
    } else {
        account.is_open_at(standpoint.position).then_some(Role::Carried(Warrant::Reviews))
    }
}

fn has_news(account: &Account, standpoint: &Standpoint) -> bool {
    let changed = account.owed_at(standpoint.position).last().map(|change| change.position);
    let moved = account.moved_by.as_ref().map(|moved| moved.position).filter(|at| *at <= standpoint.position);
    changed.max(moved) > Some(standpoint.own_after)
}

fn dropped(branch_run: BranchRun<'_>, tip: &CommitId) -> RunResult {
    let (run, text) = (branch_run.run, Progress::CommitDropped.to_string());
    run.log.annotate(Level::Warning, &text, None);
    RunResult::new(
        run.stacks().map(|stack| Outcome::superseded(&stack.id, tip.clone())).collect(),
        Layout::Sentence(text),
    )
}

/// The run does nothing, and says so of the stacks that its push claims.
async fn overtaken(branch_run: BranchRun<'_>, occasion: Occasion<'_>, by: &CommitId) -> Result<RunResult, RunFault> {
    let Some(before) = occasion.before(branch_run).await? else { return Ok(RunResult::default()) };
    let changed = branch_run.github.changed(&before, branch_run.commit).await?;
    let claims = branch_run.run.catalog().claims(&changed, branch_run.run.scope);
    Ok(RunResult::new(claims.keys().map(|id| Outcome::superseded(id, by.clone())).collect(), Layout::Deploy))
}
