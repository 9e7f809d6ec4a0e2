//! After a merge: finds the range and its reviews, rolls out, marks and reports.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Attempt,
    item::{Role, RolloutItem},
    landed::{self, Landed},
    ledger::Ledger,
    range::{Push, Range},
    rollout::Rollout,
};
use crate::{
    commands::{BranchRun, Layout, RunResult},
    core::{
        diff::preview::Refresh,
        gate::outcome::{Cause, Outcome, Source},
        ids::{PullNumber, StackId},
        ledger::mark::{Finished, Mark, Open, Started},
        review,
        state::State,
    },
    github::Thread,
    log::Level,
    render::{
        Medium,
        report::{Confirm, Report},
        run::{Progress, RunFault},
    },
};

const REPORT: &str = "report";

pub async fn run(branch_run: BranchRun<'_>, push: &Push, attempt: Attempt) -> RunResult {
    let result = deploy_range(branch_run, push, attempt).await;
    result.unwrap_or_else(|fault| RunResult::failed(RunFault::BeforeDeploy(Box::new(fault))))
}

/// An error means that no tool has run.
async fn deploy_range(branch_run: BranchRun<'_>, push: &Push, attempt: Attempt) -> Result<RunResult, RunFault> {
    let run = branch_run.run;
    let ledger = Ledger::open(branch_run, attempt).await?;
    if ledger.is_orphaned() {
        let text = Progress::CommitDropped.to_string();
        run.log.annotate(Level::Warning, &text, None);
        let outcomes = run
            .catalog()
            .within(run.scope)
            .filter_map(|stack| Some(Outcome::superseded(&stack.id, ledger.superseding(&stack.id)?)));
        return Ok(RunResult::new(outcomes.collect(), Layout::Sentence(text)));
    }
    let range = Range::find(&ledger, push).await?;
    let landed =
        landed::find(branch_run, &range, if let Push::Merged(pull) = push { Some(pull) } else { None }).await?;
    let in_range = |mark: &Mark| mark.commit == *branch_run.commit || range.history.contains(&mark.commit);
    let marks = ledger.not_later();
    let earlier_runs: Vec<&Started> = marks.iter().filter(|mark| in_range(mark)).filter_map(Mark::started).collect();
    let since_base = |mark: &Mark| {
        range.from.as_ref() == Some(&mark.commit) && range.base.as_ref().is_none_or(|base| mark.id > base.started)
    };
    let confirmed = marks.iter().filter(|mark| in_range(mark) || since_base(mark)).filter_map(Mark::started);
    let confirmed: Vec<&Started> = confirmed.filter(|run| run.from.is_none()).collect();
    let carried = carried(branch_run, &range, &earlier_runs, &confirmed);

    let mut rollout = Rollout::new(&ledger);
    rollout.resumed = !earlier_runs.is_empty();
    let claimed: BTreeSet<&StackId> = landed.iter().flat_map(|one| one.claims.keys()).collect();
    claimed
        .into_iter()
        .filter_map(|id| run.catalog().get(id))
        .for_each(|stack| rollout.add(RolloutItem::claimed(stack, &landed)));
    for (stack, open) in carried.values().filter_map(|open| Some((run.catalog().get(&open.id)?, open))) {
        rollout.add(RolloutItem {
            stack,
            role: Role::Carried { excused: open.is_excused() },
            pulls: open.pulls.clone(),
        });
    }
    rollout.add_dependents(branch_run).await?;

    let started = match run.dry_run {
        true => None,
        false => Some(ledger.start(Started { from: range.from.clone(), stacks: Some(rollout.deployable()) }).await?),
    };
    let running = match &started {
        Some(mark) => ledger.running_before(mark).await,
        None => Vec::new(),
    };
    let (mut outcomes, faults) = rollout.run().await;
    let mut result = RunResult { faults, ..RunResult::default() };
    if let Some(started) = started {
        // Without a finished mark, the next run takes over this range and deploys what the cancel kept back.
        if !run.engine.is_cancelled() {
            let written = ledger
                .finish(finished(branch_run, &started, &outcomes, &carried, &running, !earlier_runs.is_empty()))
                .await;
            result.note_write(written.map(|()| None));
        }
        ledger.end(&started).await;
        for one in &landed {
            result.note_write(report(branch_run, one, &outcomes).await);
        }
    }
    // A stack that was only looked at for safety's sake, and is well, is no news.
    outcomes.retain(|outcome| {
        !outcome.carried || outcome.state.is_open() || carried.get(&outcome.id).is_some_and(|open| open.state.is_open())
    });
    Ok(RunResult { outcomes, layout: Layout::Deploy, ..result })
}

/// What the last finished run left, what a run since then may have deployed without finishing, and what a confirmed
/// deploy, which leaves no finished mark, may have moved.
fn carried(
    branch_run: BranchRun<'_>,
    range: &Range,
    earlier_runs: &[&Started],
    confirmed: &[&Started],
) -> BTreeMap<StackId, Open> {
    let may_deploy = |runs: &[&Started], id: &StackId| runs.iter().any(|run| run.may_deploy(id));
    let touched = branch_run.run.catalog().within(branch_run.run.scope).filter_map(|stack| {
        let state = match stack.settings.depends_on.iter().any(|id| may_deploy(confirmed, id)) {
            true => State::Held,
            false => may_deploy(earlier_runs, &stack.id).then_some(State::InSync)?,
        };
        Some(Open { id: stack.id.clone(), state, pulls: Vec::new() })
    });
    let left = range
        .base
        .iter()
        .flat_map(|base| base.recheck.iter().chain(&base.open))
        .filter(|open| branch_run.run.scope.holds(&open.id))
        .cloned();
    touched.chain(left).map(|open| (open.id.clone(), open)).collect()
}

fn finished(
    branch_run: BranchRun<'_>,
    started: &Mark,
    outcomes: &[Outcome],
    carried: &BTreeMap<StackId, Open>,
    running: &[Started],
    resumed: bool,
) -> Finished {
    let mut finished = Finished {
        started: started.id,
        covers: branch_run.run.scope.stacks.patterns().to_vec(),
        ..Finished::default()
    };
    for outcome in outcomes {
        let before = carried.get(&outcome.id).filter(|before| before.state.is_open());
        let pulls: BTreeSet<PullNumber> =
            before.iter().flat_map(|before| &before.pulls).chain(&outcome.pulls).copied().collect();
        let state =
            before.filter(|_| outcome.carried && outcome.state.is_open()).map_or(outcome.state, |before| before.state);
        let entry = Open { id: outcome.id.clone(), state, pulls: pulls.into_iter().collect() };
        if state.is_open() {
            finished.open.push(entry);
        } else if state == State::Superseded
            || outcome.overlapped.is_some()
            || running.iter().any(|run| run.may_deploy(&outcome.id))
        {
            finished.recheck.push(entry);
        }
        let deployed = state == State::Deployed || (resumed && state == State::InSync && !outcome.carried);
        if deployed && !finished.covers.is_empty() {
            finished.deployed.push(outcome.id.clone());
        }
    }
    finished
}

/// Tells a merged pull request how its stacks ended, if it had changes or has a refusal.
async fn report(branch_run: BranchRun<'_>, landed: &Landed, outcomes: &[Outcome]) -> Result<Option<String>, RunFault> {
    let Source::Pull(number) = landed.source else { return Ok(None) };
    let own: Vec<&Outcome> =
        outcomes.iter().filter(|outcome| !outcome.carried && outcome.pulls.contains(&number)).collect();
    let no_news = own.iter().all(|outcome| outcome.state == State::InSync && !landed.showed(&outcome.id));
    // A refusal that an earlier run reported is brought up to date even so.
    if no_news && !own.iter().any(|outcome| landed.lacks_review(&outcome.id)) {
        return Ok(None);
    }
    let (thread, marker) = (Thread::Pull(number), branch_run.run.scope.marker(REPORT));
    let comments = branch_run.github.comments(thread).await?;
    let existing = review::find(&comments, &marker);
    // A later run owns what it took over, and has the better word on it.
    let taken_over = own.iter().any(|outcome| outcome.state == State::Superseded)
        && own.iter().all(|outcome| matches!(outcome.state, State::Superseded | State::InSync));
    if existing.map_or(no_news, |_| taken_over) {
        return Ok(existing.map(|comment| comment.url.clone()));
    }
    let blocks_ours = |other: &&Outcome| {
        own.iter().any(|outcome| matches!(&outcome.cause, Some(Cause::Blocked { by, .. }) if *by == other.id))
    };
    let blockers = outcomes.iter().filter(|other| own.iter().all(|outcome| outcome.id != other.id)).filter(blocks_ours);
    let report = Report {
        outcomes: own.iter().copied().chain(blockers).collect(),
        commit: branch_run.commit,
        confirm: Confirm::Here(Refresh::Off),
        byline: branch_run.run.byline,
    };
    let hidden = format!("{marker}-->");
    let body = format!("{hidden}\n{}", report.deploy(Medium::Comment(hidden.len())));
    Ok(Some(branch_run.github.write_comment(thread, existing.map(|comment| comment.id), &body).await?))
}
