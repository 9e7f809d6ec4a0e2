//! Writes the review comment of an open pull request.

use crate::{
    commands::{BranchRun, Run},
    core::{
        gate::outcome::Outcome,
        limits,
        review::{
            self, Comment, Pull,
            record::{self, Record},
        },
        stack::claims::Claim,
        state::State,
    },
    github::Thread,
    render::{
        Medium,
        review::{Notes, Previews},
        run::{Progress, RunFault},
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
    notes: &Notes,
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
    let marker = hidden_record(run, pull, outcomes, existing)?;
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

fn hidden_record(
    run: &Run<'_>,
    pull: &Pull,
    outcomes: &[Outcome],
    existing: Option<&Comment>,
) -> Result<String, RunFault> {
    // Our write makes us the last editor, so nothing of another's edit may pass through it.
    let trusted = existing.filter(|comment| !comment.edited_by_other);
    let earlier_record = trusted.and_then(|comment| Record::decode(&comment.body, run.scope).ok());
    let earlier = earlier_record.as_ref().zip(trusted.map(|comment| comment.written_at));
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
