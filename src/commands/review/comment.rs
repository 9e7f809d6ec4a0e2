//! Writes the review comment of an open pull request.

use jiff::Timestamp;

use crate::{
    commands::{BranchRun, Run, deploy},
    core::{
        gate::outcome::Outcome,
        limits,
        review::{
            self, Pull,
            record::{self, Record},
        },
        stack::claims::Claim,
        state::State,
    },
    github::{Revision, Thread},
    log::Level,
    render::{
        Medium,
        review::{Notes, Previews, StaleBase},
        run::{Progress, RunFault},
        words::Markup,
    },
};

/// The record may take this much for the rows of a later report. It takes more only for its codes.
const RECORD_ROOM: usize = 16 * 1024;
/// What people read needs at least this much.
const LEAST_ROOM: usize = 4 * 1024;

/// Gives the comment's URL, if it was written. `pull` is the pull request as it was previewed.
pub async fn write(
    branch_run: BranchRun<'_>,
    pull: &Pull,
    outcomes: &[Outcome],
    notes: &mut Notes,
) -> Result<Option<String>, RunFault> {
    let BranchRun { run, github, .. } = branch_run;
    let skip = |why: Progress<'_>| {
        run.log.say(why);
        Ok(None)
    };
    if run.engine.is_cancelled() {
        return skip(Progress::CancelledBeforeComment);
    }
    let thread = Thread::Pull(pull.number);
    let comments = github.comments(thread).await?;
    let existing = review::find(&comments, &run.scope.marker(record::KIND));
    if existing.is_none() && !is_worth_saying(outcomes, notes) {
        return skip(Progress::NothingToComment);
    }
    // Our write makes us the last editor, so nothing of another's edit may pass through it.
    let trusted = existing.filter(|comment| !comment.edited_by_other);
    let earlier_record = trusted.and_then(|comment| Record::decode(&comment.body, run.scope).ok());
    let of_same_change = earlier_record.as_ref().filter(|record| record.is_of(pull));
    if of_same_change.is_some() || outcomes.iter().any(Outcome::has_changes) {
        notes.stale = stale_base(branch_run, pull, outcomes).await?;
    }
    if outcomes.iter().any(Outcome::has_changes) {
        // Without the permission to read deployments, the comment does without this note.
        notes.owed = deploy::owed_pulls(branch_run).await.unwrap_or_default();
    }
    if let Some(stale) = &notes.stale {
        run.log.annotate(Level::Warning, stale.warning(Markup::Plain), None);
        if of_same_change.is_some_and(|record| would_spoil(record, outcomes, stale)) {
            return skip(Progress::EarlierReviewStays);
        }
    }
    let earlier = earlier_record.as_ref().zip(trusted.map(|comment| comment.written_at));
    let marker = hidden_record(run, pull, outcomes, earlier)?;
    let previews = Previews {
        outcomes,
        catalog: Some(run.catalog()),
        notes,
        commit: Some(&pull.head),
        for_merge: true,
        byline: run.byline,
    };
    let body = format!("{marker}\n{}", previews.render(Medium::Comment(marker.len())));

    // A comment that nobody could see before the merge is no review, so we look once more before the write.
    let now = github.pull(pull.number).await?;
    if !now.open {
        return skip(Progress::PullClosed);
    }
    if now.head != pull.head {
        return skip(Progress::NewerCommit);
    }
    Ok(Some(github.write_comment(thread, existing.map(|comment| comment.id), &body).await?))
}

/// The previewed stacks that the pull request's base has changed since the checkout was made from it.
/// A job that runs again keeps its old test merge, whose diff would undo what has deployed since.
async fn stale_base(
    branch_run: BranchRun<'_>,
    pull: &Pull,
    outcomes: &[Outcome],
) -> Result<Option<StaleBase>, RunFault> {
    let BranchRun { run, github, commit, .. } = branch_run;
    let missing = github.compare(commit, Revision::TipOf(&pull.target)).await?;
    let Some(tip) = missing.commits.last() else { return Ok(None) };
    let claims = run.catalog().claims(&missing.changed, run.scope);
    let ids = outcomes.iter().map(|outcome| &outcome.id);
    let stacks: Vec<_> = ids.filter(|id| claims.get(*id).is_some_and(Claim::is_direct)).cloned().collect();
    Ok((!stacks.is_empty()).then(|| StaleBase { branch: pull.target.clone(), tip: tip.id.clone(), stacks }))
}

/// Whether the record has a diff for a stale stack that the new preview would replace with another.
fn would_spoil(record: &Record, outcomes: &[Outcome], stale: &StaleBase) -> bool {
    outcomes.iter().filter(|outcome| stale.stacks.contains(&outcome.id)).any(|outcome| {
        let shown = record.entry(&outcome.id).and_then(|entry| record.shown(entry));
        shown.is_some_and(|shown| outcome.preview.as_ref().is_none_or(|preview| !shown.is_of(preview)))
    })
}

fn hidden_record(
    run: &Run<'_>,
    pull: &Pull,
    outcomes: &[Outcome],
    earlier: Option<(&Record, Timestamp)>,
) -> Result<String, RunFault> {
    let marker = Record::new(run.scope, pull, run.key_id, outcomes, earlier, RECORD_ROOM).encode();
    if marker.len() + LEAST_ROOM > limits::COMMENT_BYTES {
        return Err(RunFault::TooManyCodes(outcomes.len()));
    }
    Ok(marker)
}

fn is_worth_saying(outcomes: &[Outcome], notes: &Notes) -> bool {
    let is_notable = |outcome: &Outcome| outcome.state != State::InSync || outcome.changes_outputs();
    notes.claims.values().any(Claim::is_direct) || notes.has_warnings() || outcomes.iter().any(is_notable)
}
