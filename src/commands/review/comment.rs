//! Writes the review comment of an open pull request.

use jiff::Timestamp;

use super::forecast::{self, Surroundings};
use crate::commands::{BranchRun, Run, RunResult, fault::RunFault};
use crate::core::ids::StackId;
use crate::core::limits;
use crate::core::markup::Markup;
use crate::core::outcome::Outcome;
use crate::core::review::{self, Pull, ReviewRecord, kept::Provenances, record, stored_previews};
use crate::core::stack::Claim;
use crate::core::state::State;
use crate::github::{Revision, Thread};
use crate::log::Level;
use crate::render::{
    Medium,
    review::{EarlierReview, Notes, Previews, StaleBase},
};

/// The record lists single changes only while it stays within this size. Its hashes alone may take more.
const RECORD_ROOM: usize = 16 * 1024;
/// The visible part of the comment needs at least this much room.
const LEAST_ROOM: usize = 4 * 1024;
/// The previews that a later push may keep get at most this much room, and only what the visible part can spare.
const PREVIEWS_ROOM: usize = 20 * 1024;
const ROOM_RESERVED_FOR_VISIBLE_PART: usize = 24 * 1024;

/// Gives the comment's URL, if it was written. `pull` is the pull request as it was previewed.
pub async fn write(
    branch_run: BranchRun<'_>,
    pull: &Pull,
    RunResult { outcomes, provenances, .. }: &RunResult,
    surroundings: &Surroundings,
    notes: &mut Notes,
) -> Result<Option<String>, RunFault> {
    let BranchRun { run, github, .. } = branch_run;
    let skip = |why: &str| {
        run.log.say(why);
        Ok(None)
    };
    if run.engine.is_cancelled() {
        return skip("The job was cancelled, so the comment stays as it is.");
    }
    let thread = Thread::Pull(pull.number);
    let comments = github.comments(thread).await?;
    let existing = review::find(&comments, &run.scope.marker(record::KIND));
    if existing.is_none() && !is_worth_saying(outcomes, notes) {
        return skip("No stack is claimed directly and none changes, so there is no comment.");
    }
    // Our write makes us the comment's last editor, so we must take nothing over from a comment that somebody else has edited.
    let earlier = review::trusted_record(&comments, run.scope);
    let earlier = earlier.as_ref().map(|(record, written_at)| (record, *written_at));
    if notes.other_branch.is_none() {
        forecast::add(branch_run, pull, outcomes, earlier, surroundings, notes).await;
    }
    let of_same_change = earlier.map(|(record, _)| record).filter(|record| record.is_of(pull));
    if of_same_change.is_some() || outcomes.iter().any(Outcome::has_changes) {
        notes.stale = stale_base(branch_run, pull, outcomes).await?;
    }
    let mut earlier_ids = Vec::new();
    if let Some(stale) = &notes.stale {
        run.log.annotate(Level::Warning, stale.warning(Markup::Plain), None);
        if let Some(record) = of_same_change {
            earlier_ids = reviews_to_keep(record, outcomes, stale);
            if !earlier_ids.is_empty() && !can_add_to(record, run, outcomes, &earlier_ids) {
                return skip("The comment has a review of this very commit, so it stays as it is.");
            }
        }
    }
    let outcomes = &Vec::from_iter(outcomes.iter().filter(|outcome| !earlier_ids.contains(&outcome.id)).cloned());
    let notes = &with_earlier_reviews(notes, of_same_change, &earlier_ids);
    let mut marker = hidden_record(run, pull, outcomes, earlier, &earlier_ids)?;
    let provenances =
        Provenances::from_iter(provenances.clone().into_iter().filter(|(id, _)| !earlier_ids.contains(id)));
    let room = limits::COMMENT_BYTES.saturating_sub(marker.len() + ROOM_RESERVED_FOR_VISIBLE_PART).min(PREVIEWS_ROOM);
    marker += &stored_previews::encode(&provenances, outcomes, room);
    let previews = Previews {
        outcomes,
        catalog: Some(run.catalog()),
        notes,
        commit: Some(&pull.head),
        for_merge: true,
        byline: run.byline,
    };
    let body = format!("{marker}\n{}", previews.render(Medium::Comment(marker.len())));

    // A comment that nobody could see before the merge is no review, so we check the pull request again.
    let now = github.pull(pull.number).await?;
    if !now.open {
        return skip("The pull request is closed, so the comment stays as it is.");
    }
    if now.head != pull.head {
        return skip("The pull request has a newer commit, so the comment stays as it is.");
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

/// The stacks of which the record has a diff that our preview of a stale base would replace with another.
fn reviews_to_keep(record: &ReviewRecord, outcomes: &[Outcome], stale: &StaleBase) -> Vec<StackId> {
    let has_review = |outcome: &&Outcome| record.entry(&outcome.id).is_some_and(|entry| entry.hash().is_some());
    let of_stale_base = outcomes.iter().filter(|outcome| stale.stacks.contains(&outcome.id));
    of_stale_base.filter(has_review).filter(|it| !is_recorded(record, it)).map(|it| it.id.clone()).collect()
}

/// Whether a stack that keeps no review has a new outcome, and one record can hold both the new hashes and the kept.
fn can_add_to(record: &ReviewRecord, run: &Run<'_>, outcomes: &[Outcome], earlier_ids: &[StackId]) -> bool {
    let has_news = outcomes.iter().any(|outcome| !earlier_ids.contains(&outcome.id) && !is_recorded(record, outcome));
    has_news && record.format == Default::default() && record.key_id == run.key_id
}

fn is_recorded(record: &ReviewRecord, outcome: &Outcome) -> bool {
    record.entry(&outcome.id).is_some_and(|entry| match (record.reviewed_diff(entry), outcome.preview()) {
        (Some(reviewed), Some(preview)) => reviewed.matches(preview),
        _ => entry.state == outcome.state(),
    })
}

/// The notes for the comment, which shows the earlier reviews of these stacks in the place of our previews.
fn with_earlier_reviews(notes: &Notes, record: Option<&ReviewRecord>, earlier_ids: &[StackId]) -> Notes {
    let mut notes = notes.clone();
    notes.stale.iter_mut().for_each(|stale| stale.stacks.retain(|id| !earlier_ids.contains(id)));
    notes.stale.take_if(|stale| stale.stacks.is_empty());
    let review = |id: &StackId| Some(EarlierReview { id: id.clone(), entry: record?.entry(id)?.clone() });
    Notes { earlier_reviews: earlier_ids.iter().filter_map(review).collect(), ..notes }
}

fn hidden_record(
    run: &Run<'_>,
    pull: &Pull,
    outcomes: &[Outcome],
    earlier: Option<(&ReviewRecord, Timestamp)>,
    earlier_ids: &[StackId],
) -> Result<String, RunFault> {
    let mut record = ReviewRecord::new(run.scope, pull, run.key_id, outcomes, earlier, RECORD_ROOM);
    if let Some((earlier, written_at)) = earlier {
        record.take_over(earlier_ids, earlier, written_at);
    }
    let marker = record.encode();
    if marker.len() + LEAST_ROOM > limits::COMMENT_BYTES {
        return Err(RunFault::TooManyHashes(outcomes.len()));
    }
    Ok(marker)
}

fn is_worth_saying(outcomes: &[Outcome], notes: &Notes) -> bool {
    let is_notable = |outcome: &Outcome| outcome.state() != State::InSync || outcome.changes_outputs();
    notes.claims.values().any(Claim::is_direct) || notes.has_warnings() || outcomes.iter().any(is_notable)
}
