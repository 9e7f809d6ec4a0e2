//! Tells merged pull requests what became of their stacks.

use std::collections::BTreeSet;

use super::request::Request;
use crate::commands::{BranchRun, RunResult};
use crate::core::deploy::{RunPosition, SettledStack};
use crate::core::gate::{Cause, Hold, Source};
use crate::core::ids::PullNumber;
use crate::core::ledger::UndeployedChange;
use crate::core::outcome::{Outcome, StackResult};
use crate::core::review::{self, ReviewRecord, difference};
use crate::core::state::State;
use crate::github::{self, Thread};
use crate::log::Level;
use crate::render::Medium;

const REPORT: &str = "report";
/// A run posts a follow-up comment on at most this many earlier pull requests, the newest first.
/// For as many reports, it asks who merged.
const MOST_FOLLOW_UPS: usize = 10;

/// The pull requests of a push get a report each. Earlier ones get a new comment if their stacks have moved on.
pub async fn tell_pull_requests(
    request: Request<'_>,
    at: &RunPosition,
    stacks: &mut [SettledStack],
    result: &mut RunResult,
) {
    let Some(branch_run) = request.trigger().map(|trigger| trigger.branch_run) else { return };
    explain_moves(branch_run, at, stacks).await;
    if branch_run.run.dry_run {
        return;
    }
    let mut told = Vec::from_iter(request.comment().and_then(|comment| comment.pull()));
    if request.push().is_some() {
        told = own_pulls(at, stacks);
        // If this fails, each report reads its own comments.
        let _ = branch_run.github.prefetch(&told).await;
        for (index, number) in told.iter().enumerate() {
            let asks_who_merged = told.len() - index <= MOST_FOLLOW_UPS;
            result.note_write(write_report(branch_run, *number, stacks, asks_who_merged).await.map_err(Into::into));
        }
    }
    follow_up(branch_run, &told, stacks).await;
}

/// Fills in which changes differ from the review. Only the review comment has those details, and the ledger does not.
async fn explain_moves(branch_run: BranchRun<'_>, at: &RunPosition, stacks: &mut [SettledStack]) {
    for SettledStack { outcome, .. } in stacks.iter_mut().filter(|settled| !settled.outcome.carried) {
        let StackResult::Stopped(fresh, Cause::Moved(moved)) = &mut outcome.result else { continue };
        let Source::Pull(number) = moved.review else { continue };
        let record = match at.records.get(&number) {
            Some(record) => Some(record.clone()),
            None => read_record(branch_run, number).await.ok().flatten(),
        };
        if let Some(record) = record
            && let Some(entry) = record.entry(&outcome.id)
            && let Some(reviewed) = record.reviewed_diff(entry)
        {
            moved.difference = difference::between(&reviewed, entry.rows.as_deref(), fresh, branch_run.run.key_id);
        }
    }
}

/// The pull request's review record, unless it is missing or somebody else has edited the comment.
pub async fn read_record(branch_run: BranchRun<'_>, number: PullNumber) -> github::Result<Option<ReviewRecord>> {
    let comments = branch_run.github.comments(Thread::Pull(number)).await?;
    Ok(review::trusted_record(&comments, branch_run.run.scope).map(|(record, _)| record))
}

/// The pull requests that the run is responsible for, oldest first.
fn own_pulls(at: &RunPosition, stacks: &[SettledStack]) -> Vec<PullNumber> {
    let changes = stacks.iter().flat_map(|settled| &settled.changes).filter(|change| change.position > at.own_after);
    let ordered: BTreeSet<_> = changes.filter_map(|change| Some((change.position, change.number()?))).collect();
    ordered.into_iter().map(|(_, number)| number).collect()
}

/// Writes or updates the report on a merged pull request, if there is anything to say. Gives the comment's URL.
async fn write_report(
    branch_run: BranchRun<'_>,
    number: PullNumber,
    stacks: &[SettledStack],
    asks_who_merged: bool,
) -> github::Result<Option<String>> {
    let is_own = |settled: &&SettledStack| !settled.outcome.carried && settled.outcome.pulls.contains(&number);
    let own: Vec<&SettledStack> = stacks.iter().filter(is_own).collect();
    let changes = || own.iter().flat_map(|settled| &settled.changes).filter(|change| change.number() == Some(number));
    let all_in_sync = own.iter().all(|settled| matches!(settled.outcome.result, StackResult::InSync(_)));
    let no_news = all_in_sync && !changes().any(UndeployedChange::review_expected_changes);
    // An earlier run may have reported an unreviewed change as refused. That report needs updating even without news.
    if no_news && !changes().any(|change| change.direct && change.review.is_err()) {
        return Ok(None);
    }
    let (thread, marker) = (Thread::Pull(number), format!("{}-->", branch_run.run.scope.marker(REPORT)));
    let comments = branch_run.github.comments(thread).await?;
    let existing = review::find(&comments, &marker);
    // If a later run has taken the stacks over, its report knows more than ours would.
    let states = || own.iter().map(|settled| settled.outcome.state());
    let is_taken_over = states().any(|state| state == State::Superseded)
        && states().all(|state| matches!(state, State::Superseded | State::InSync));
    if existing.map_or(no_news, |_| is_taken_over) {
        return Ok(existing.map(|comment| comment.url.clone()));
    }
    let mut people = Vec::from_iter(changes().find_map(|change| change.pull.as_ref()?.author.clone()));
    if asks_who_merged && own.iter().any(|settled| settled.outcome.is_left_undeployed()) {
        people.extend(author_and_merger(branch_run, number).await);
    }
    let body =
        render(branch_run, (number, &people), &marker, own.iter().map(|it| it.outcome.clone()).collect(), stacks);
    Ok(Some(branch_run.github.write_comment(thread, existing.map(|comment| comment.id), &body).await?))
}

/// A report matters more than who is told of it, so we do without the names if GitHub does not give them.
async fn author_and_merger(branch_run: BranchRun<'_>, number: PullNumber) -> Vec<String> {
    let pull = branch_run.github.pull(number).await.ok();
    pull.into_iter().flat_map(|pull| [pull.author, pull.merged_by]).flatten().collect()
}

/// The result is in the ledger too, and a dispatch may lack the permission to comment, so a failure is only a warning.
async fn follow_up(branch_run: BranchRun<'_>, told: &[PullNumber], stacks: &[SettledStack]) {
    let news: Vec<&SettledStack> =
        stacks.iter().filter(|it| has_moved_on(it) || is_ready_for_its_command(branch_run, it, stacks)).collect();
    let pulls: BTreeSet<PullNumber> = news.iter().flat_map(|settled| affecting_pulls(settled)).collect();
    let marker = format!("{}{} -->", branch_run.run.scope.marker(REPORT), branch_run.commit);
    for number in pulls.into_iter().rev().filter(|number| !told.contains(number)).take(MOST_FOLLOW_UPS) {
        let own = news.iter().filter(|settled| affecting_pulls(settled).any(|other| other == number));
        let own = Vec::from_iter(own.map(|settled| Outcome { carried: false, ..settled.outcome.clone() }));
        let people = match own.iter().any(Outcome::is_left_undeployed) {
            true => author_and_merger(branch_run, number).await,
            false => Vec::new(),
        };
        // A follow-up has only the stacks with news, so it must not say that nothing at all is left.
        let body = match own.iter().all(|outcome| outcome.state() == State::InSync) {
            true => format!("{marker}\n{}", branch_run.report(own.iter().collect(), &[]).now_in_sync()),
            false => render(branch_run, (number, &people), &marker, own, stacks),
        };
        if let Err(error) = branch_run.github.write_comment(Thread::Pull(number), None, &body).await {
            branch_run.run.log.annotate(Level::Warning, error, None);
        }
    }
}

/// Whether we tried to deploy the stack, it no longer needs the deploy that a report has asked for, or it needs a
/// command now that a dependency has deployed or a hold has ended.
fn has_moved_on(settled: &SettledStack) -> bool {
    let state = settled.outcome.result.state();
    let was_waiting = matches!(settled.outcome.was, Some(State::Blocked | State::Waiting));
    let needs_a_command = state.has_own_cause();
    let follows_a_dependency = settled.outcome.was.is_none() && !settled.outcome.pulls_of_dependencies.is_empty();
    state != State::Superseded
        && (settled.attempted
            || (state == State::InSync && settled.outcome.was.is_some())
            || settled.has_lost_its_hold
            || ((was_waiting || follows_a_dependency) && needs_a_command))
}

/// Whether the stack needs a command, and this run has deployed the source that kept any command from working.
fn is_ready_for_its_command(branch_run: BranchRun<'_>, settled: &SettledStack, stacks: &[SettledStack]) -> bool {
    let Outcome { id, result, outlook, .. } = &settled.outcome;
    let sources =
        branch_run.run.catalog().get(id).map(|stack| stack.settings.promote_from.as_slice()).unwrap_or_default();
    let is_deployed_source =
        |it: &SettledStack| sources.contains(&it.outcome.id) && it.outcome.state() == State::Deployed;
    result.state().has_own_cause()
        && !outlook.hold.as_ref().is_some_and(Hold::stops_commands)
        && stacks.iter().any(is_deployed_source)
}

fn affecting_pulls(settled: &SettledStack) -> impl Iterator<Item = PullNumber> {
    let own = settled.changes.iter().filter(|change| change.affects_stack());
    // What deploys by the stack's own review is no news for the pull requests of its dependencies.
    let is_own_deploy = settled.outcome.result.state() == State::Deployed && own.clone().next().is_some();
    let of_dependencies = settled.outcome.pulls_of_dependencies.iter().filter(move |_| !is_own_deploy);
    own.filter_map(UndeployedChange::number).chain(of_dependencies.copied())
}

/// A report also shows the stacks that block its own, because their commands are the way forward.
fn render(
    branch_run: BranchRun<'_>,
    (number, people): (PullNumber, &[String]),
    marker: &str,
    own: Vec<Outcome>,
    stacks: &[SettledStack],
) -> String {
    let is_blocker = |other: &&Outcome| {
        let blocks = |it: &Outcome| {
            it.outlook.waits_for.contains(&other.id)
                || matches!(it.standing().cause(), Some(Cause::Blocked(by)) if by.id == other.id)
        };
        own.iter().any(blocks) && own.iter().all(|outcome| outcome.id != other.id)
    };
    let blockers = stacks.iter().map(|settled| &settled.outcome).filter(is_blocker);
    let here = [number];
    let report = branch_run.report(own.iter().chain(blockers).collect(), &here);
    format!("{marker}\n{}", report.deploy_mentioning(people, Medium::Comment(marker.len())))
}
