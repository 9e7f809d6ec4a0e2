//! Whether a person has accepted the fresh diff and, if not, the most helpful way to say why.

use super::{
    cause::{Cause, Moved},
    facts::{Evidence, Facts, Source},
    sums,
};
use crate::core::diff::{DiffHash, Preview};
use crate::core::review::{NoReviewReason, ReviewedDiff, difference};

/// How a person accepted a diff.
#[derive(Debug, Clone, Copy, PartialEq, Eq, derive_more::Display)]
pub enum Acceptance {
    #[display("a person gave this hash")]
    Command,
    #[display("a review showed this very diff")]
    Review,
    #[display("its reviews add up to this diff")]
    CombinedReviews,
}

pub fn accept(facts: &Facts<'_>, fresh: &Preview) -> Result<Acceptance, Cause> {
    let is_reviewed = || facts.usable_reviews().any(|reviewed| reviewed.authorises(fresh, facts.settings));
    match facts.authority.confirmed_hash() {
        Some(hash) if fresh.is_confirmed_by(hash) || is_hash_of_its_review(facts, fresh, hash) => {
            Ok(Acceptance::Command)
        }
        Some(hash) => Err(Cause::NotConfirmed(hash)),
        None if is_reviewed() => Ok(Acceptance::Review),
        None if facts.settings.combine_reviews && adds_up(facts, fresh) => Ok(Acceptance::CombinedReviews),
        None => Err(why_not_reviewed(facts, fresh)),
    }
}

/// Gaining a first dependent changes a stack's hash, because the hash then covers the outputs too.
/// We accept the old hash if the review that showed it matches the fresh preview, outputs included.
fn is_hash_of_its_review(facts: &Facts<'_>, fresh: &Preview, typed: DiffHash) -> bool {
    let shown = facts.evidence.iter().filter_map(|change| change.shown.as_ref());
    let mut with_hash = shown.filter(|it| it.former_id.is_none() && it.shown_hash() == typed).peekable();
    with_hash.peek().is_some() && with_hash.all(|it| it.sums.is_some() && it.matches_exactly(fresh))
}

fn adds_up(facts: &Facts<'_>, fresh: &Preview) -> bool {
    let reviews: Vec<&ReviewedDiff> = facts.usable_reviews().collect();
    sums::add_up(fresh, &facts.last_deploys, &reviews)
}

fn why_not_reviewed(facts: &Facts<'_>, fresh: &Preview) -> Cause {
    if fresh.changes_only_outputs() && facts.settings.deploys_outputs() {
        return Cause::OutputsUnreviewed;
    }
    if fresh.only_rewrites_state() {
        return Cause::RewriteUnreviewed;
    }
    if let Some((change, _)) = facts.valid_reviews().find(|(_, reviewed)| reviewed.matches(fresh)) {
        return Cause::Unreviewed(change.source.clone(), NoReviewReason::UsedUp);
    }
    let missing = worst_missing_review(&facts.evidence);
    if let Some((source, reason)) = missing.clone().filter(|(_, reason)| reason.is_excused()) {
        return Cause::Unreviewable(source, reason);
    }
    let closest = facts.valid_reviews().max_by_key(|(change, reviewed)| {
        (reviewed.hash.changes == fresh.hash.changes, reviewed.promised_a_deploy(), change.direct)
    });
    match (closest, missing, facts.deployed_dependency.clone()) {
        (None, Some((source, reason)), _) => Cause::Unreviewed(source, reason),
        (Some((_, reviewed)), None, Some(id)) if !reviewed.promised_a_deploy() => Cause::DependencyDeployed(id),
        (Some((change, reviewed)), _, _) => Cause::Moved(moved(facts, fresh, change, reviewed).into()),
        (None, None, Some(id)) => Cause::DependencyDeployed(id),
        (None, None, None) => Cause::Leftover,
    }
}

/// The change whose lack of a review matters most. If any change has a review, only direct changes need their own.
fn worst_missing_review(evidence: &[Evidence]) -> Option<(Source, NoReviewReason)> {
    let any_review = evidence.iter().any(|change| change.review.is_ok());
    let needing_one = evidence.iter().filter(|change| change.direct || !any_review);
    let missing = needing_one.filter_map(|change| Some((change, *change.review.as_ref().err()?)));
    let (change, reason) = missing.max_by_key(|(change, reason)| (!reason.is_excused(), change.direct))?;
    Some((change.source.clone(), reason))
}

pub(super) fn moved(facts: &Facts<'_>, fresh: &Preview, closest: &Evidence, reviewed: &ReviewedDiff) -> Moved {
    let others = facts.evidence.iter().filter(|change| change.direct && change.source != closest.source);
    let tool_now = fresh.tool_version.as_ref();
    Moved {
        review: closest.source.clone(),
        difference: difference::between(reviewed, None, fresh, facts.key_id),
        others: others.map(|change| change.source.clone()).collect(),
        tool_was: reviewed.tool_version.clone().filter(|was| tool_now.is_some_and(|now| now != was)),
        adds_up: adds_up(facts, fresh),
        not_filled_in: None,
    }
}
