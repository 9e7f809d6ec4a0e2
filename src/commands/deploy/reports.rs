//! Tells pull requests how their stacks ended.

use std::collections::BTreeSet;

use super::{arrival::Standpoint, pass::Passed};
use crate::{
    commands::BranchRun,
    core::{
        gate::outcome::{Cause, Outcome, Source},
        ids::PullNumber,
        ledger::owed::Owed,
        review::{
            self, difference,
            record::{self, Record},
        },
        state::State,
    },
    github::{self, Thread},
    log::Level,
    render::{
        Medium,
        report::{Confirm, Report},
    },
};

const REPORT: &str = "report";
/// Of the earlier pull requests that a run has news for, it tells the newest so many.
const MOST_FOLLOW_UPS: usize = 10;

/// Fills in which changes differ from the review, which an account does not keep.
pub async fn explain_moves(branch_run: BranchRun<'_>, standpoint: &Standpoint, stacks: &mut [Passed]) {
    for Passed { outcome, .. } in stacks.iter_mut().filter(|passed| !passed.outcome.carried) {
        let (Some(Cause::Moved(moved)), Some(fresh)) = (&mut outcome.cause, &outcome.preview) else { continue };
        let Source::Pull(number) = moved.review else { continue };
        let read_now =
            if standpoint.records.contains_key(&number) { None } else { read_record(branch_run, number).await };
        if let Some(record) = standpoint.records.get(&number).or(read_now.as_ref())
            && let Some(entry) = record.entry(&outcome.id)
            && let Some(shown) = record.shown(entry)
        {
            moved.difference = difference::between(&shown, entry.rows.as_deref(), fresh, branch_run.run.key_id);
        }
    }
}

async fn read_record(branch_run: BranchRun<'_>, number: PullNumber) -> Option<Record> {
    let (comments, scope) = (branch_run.github.comments(Thread::Pull(number)).await.ok()?, branch_run.run.scope);
    let comment = review::find(&comments, &scope.marker(record::KIND)).filter(|comment| !comment.edited_by_other)?;
    Record::decode(&comment.body, scope).ok()
}

/// The pull requests that the run answers for, oldest first.
pub fn own_pulls(standpoint: &Standpoint, stacks: &[Passed]) -> Vec<PullNumber> {
    let changes = stacks.iter().flat_map(|passed| &passed.owed).filter(|change| change.position > standpoint.own_after);
    let ordered: BTreeSet<_> = changes.filter_map(|change| Some((change.position, change.number()?))).collect();
    ordered.into_iter().map(|(_, number)| number).collect()
}

/// Writes a merged pull request's own report, if it had changes or has a refusal. Gives the comment's URL.
pub async fn write(branch_run: BranchRun<'_>, number: PullNumber, stacks: &[Passed]) -> github::Result<Option<String>> {
    let own: Vec<&Passed> =
        stacks.iter().filter(|passed| !passed.outcome.carried && passed.outcome.pulls.contains(&number)).collect();
    let changes = || own.iter().flat_map(|passed| &passed.owed).filter(|change| change.number() == Some(number));
    let is_quiet = |passed: &&Passed| passed.outcome.state == State::InSync && passed.outcome.cause.is_none();
    let no_news = own.iter().all(is_quiet) && !changes().any(Owed::showed_something);
    // A refusal that an earlier run reported is brought up to date even so.
    if no_news && !changes().any(|change| change.direct && change.review.is_err()) {
        return Ok(None);
    }
    let (thread, marker) = (Thread::Pull(number), format!("{}-->", branch_run.run.scope.marker(REPORT)));
    let comments = branch_run.github.comments(thread).await?;
    let existing = review::find(&comments, &marker);
    // A later run owns what it took over, and has the better word on it.
    let is_in = |states: &[State], passed: &Passed| states.contains(&passed.outcome.state);
    let taken_over = own.iter().any(|passed| is_in(&[State::Superseded], passed))
        && own.iter().all(|passed| is_in(&[State::Superseded, State::InSync], passed));
    if existing.map_or(no_news, |_| taken_over) {
        return Ok(existing.map(|comment| comment.url.clone()));
    }
    let body = render(branch_run, number, &marker, own.iter().map(|passed| passed.outcome.clone()).collect(), stacks);
    Ok(Some(branch_run.github.write_comment(thread, existing.map(|comment| comment.id), &body).await?))
}

/// Tells earlier pull requests of their stacks that have moved on, each in a new comment.
/// The accounts have the news too, and a dispatch may lack the permission, so a failure is only a warning.
pub async fn follow_up(branch_run: BranchRun<'_>, told: &[PullNumber], stacks: &[Passed]) {
    let has_moved_on = |passed: &&Passed| {
        let was_behind_another = matches!(passed.was, Some(State::Blocked | State::Waiting));
        let is_refused_now = matches!(passed.outcome.state, State::Moved | State::Unreviewed | State::Held);
        passed.got_through || (was_behind_another && is_refused_now)
    };
    let is_of =
        |passed: &Passed, number| passed.owed.iter().any(|change| change.is_close() && change.number() == Some(number));
    let news: Vec<&Passed> =
        stacks.iter().filter(has_moved_on).filter(|passed| passed.outcome.state != State::Superseded).collect();
    let pulls: BTreeSet<PullNumber> = news
        .iter()
        .flat_map(|passed| &passed.owed)
        .filter(|change| change.is_close())
        .filter_map(Owed::number)
        .collect();
    let marker = format!("{}{} -->", branch_run.run.scope.marker(REPORT), branch_run.commit);
    for number in pulls.into_iter().rev().filter(|number| !told.contains(number)).take(MOST_FOLLOW_UPS) {
        let own = news
            .iter()
            .filter(|passed| is_of(passed, number))
            .map(|passed| Outcome { carried: false, ..passed.outcome.clone() });
        let body = render(branch_run, number, &marker, own.collect(), stacks);
        if let Err(error) = branch_run.github.write_comment(Thread::Pull(number), None, &body).await {
            branch_run.run.log.annotate(Level::Warning, error, None);
        }
    }
}

/// The report also shows the stacks that block its own, since their lines are the way forward.
fn render(
    branch_run: BranchRun<'_>,
    number: PullNumber,
    marker: &str,
    mut outcomes: Vec<Outcome>,
    stacks: &[Passed],
) -> String {
    let is_blocker = |other: &&Outcome| {
        let blocks = |outcome: &Outcome| matches!(&outcome.cause, Some(Cause::Blocked(by)) if by.id == other.id);
        outcomes.iter().any(blocks) && outcomes.iter().all(|outcome| outcome.id != other.id)
    };
    let blockers: Vec<Outcome> =
        stacks.iter().map(|passed| &passed.outcome).filter(is_blocker).map(Outcome::as_reported).collect();
    outcomes.extend(blockers);
    let BranchRun { run, commit, .. } = branch_run;
    let report = Report {
        pulls: &[number],
        outcomes: outcomes.iter().collect(),
        commit,
        confirm: Confirm::Here,
        byline: run.byline,
    };
    format!("{marker}\n{}", report.deploy(Medium::Comment(marker.len())))
}

/// The outcomes for the summary and the result file. A stack that was only looked at, and is well, is no news.
pub fn outcomes(stacks: Vec<Passed>) -> Vec<Outcome> {
    let is_news = |Passed { outcome, was, .. }: &Passed| {
        !outcome.carried || outcome.state.is_open() || (was.is_some() && outcome.state == State::InSync)
    };
    stacks.iter().filter(|passed| is_news(passed)).map(|passed| passed.outcome.as_reported()).collect()
}
