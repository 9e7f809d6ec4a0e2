//! Writes the review comment of an open pull request.

use super::{Run, RunResult};
use crate::{
    core::{
        gate::outcome::Outcome,
        limits,
        review::{
            record::{self, Record},
            {self},
        },
        stack::claims::Claim,
        state::State,
    },
    github::{self, GitHub, Thread},
    render::{
        Medium,
        review::{Notes, Previews},
    },
};

/// The record may take this much for the rows of a later report. It takes more only for its codes.
const RECORD_ROOM: usize = 16 * 1024;
/// What people read needs at least this much.
const LEAST_ROOM: usize = 4 * 1024;

/// The pull request as the event showed it.
#[derive(Debug, Clone, Copy)]
pub struct Subject<'a> {
    pub number: u64,
    pub head: &'a str,
}

pub async fn publish(
    run: &Run<'_>,
    github: &dyn GitHub,
    subject: Subject<'_>,
    outcomes: Vec<Outcome>,
    notes: &Notes,
) -> RunResult {
    let previews = Previews {
        outcomes: &outcomes,
        catalog: Some(run.catalog),
        notes,
        commit: Some(subject.head),
        for_merge: true,
        byline: run.byline,
    };
    let summary = previews.render(Medium::Summary);
    let written = write(run, github, subject, &previews).await;
    let mut done = RunResult { outcomes, summary, ..RunResult::default() };
    done.wrote(written);
    done
}

async fn write(
    run: &Run<'_>,
    github: &dyn GitHub,
    subject: Subject<'_>,
    previews: &Previews<'_>,
) -> github::Result<Option<String>> {
    if run.engine.is_cancelled() {
        run.log.say("The job was cancelled, so the comment stays as it is.");
        return Ok(None);
    }
    let thread = Thread::Pull(subject.number);
    let comments = github.comments(thread).await?;
    let existing = review::find(&comments, &run.scope.marker(record::KIND));
    if existing.is_none() && !is_worth_saying(previews) {
        run.log.say("No stack is claimed directly and none changes, so there is no comment.");
        return Ok(None);
    }
    // Our write makes us the last editor, so nothing of another's edit may pass through it.
    let earlier = existing
        .filter(|comment| !comment.edited_by_other)
        .and_then(|comment| Some((Record::decode(&comment.body, run.scope).ok()?, comment.written_at)));
    let earlier = earlier.as_ref().map(|(record, written)| (record, *written));
    let marker = Record::new(run.scope, subject.head, run.key_id, previews.outcomes, earlier, RECORD_ROOM).encode();
    if marker.len() + LEAST_ROOM > limits::COMMENT_BYTES {
        let message = format!(
            "The codes of {} stacks do not fit in one comment. Split them over steps with `stacks` and `scope`.",
            previews.outcomes.len()
        );
        return Err(github::Error { status: None, message });
    }
    let body = format!("{marker}\n{}", previews.render(Medium::Comment(marker.len())));

    // The last look before the write: a comment that nobody could see before the merge is no review.
    let now = github.pull(subject.number).await?;
    if !now.open || now.head != subject.head {
        run.log.say(&format!(
            "The pull request {}, so the comment stays as it is.",
            if now.open { "has a newer commit" } else { "is closed" }
        ));
        return Ok(None);
    }
    github.write_comment(thread, existing.map(|comment| comment.id), &body).await.map(Some)
}

fn is_worth_saying(previews: &Previews<'_>) -> bool {
    let notable = |outcome: &Outcome| outcome.state != State::InSync || outcome.changes_outputs();
    previews.notes.claims.values().any(Claim::is_direct)
        || previews.notes.has_warnings()
        || previews.outcomes.iter().any(notable)
}
