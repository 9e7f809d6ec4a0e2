//! Whether a pull request in a merge queue may go on to the branch, as far as one stack is concerned.
//!
//! The preview also has the changes of other pull requests, which may deploy before this one merges. So a refusal
//! counts against this pull request only if those changes cannot explain it.

use super::{
    cause::Cause,
    decision::{Decision, decide},
    facts::{Evidence, Facts, Source},
    reviews, sums,
};
use crate::core::diff::{Assumption, Preview};
use crate::core::ids::{PullNumber, StackId};
use crate::core::review::ReviewedDiff;
use crate::core::state::State;

#[derive(Debug)]
pub enum Verdict {
    Passes,
    PassesWithWarning(Warning),
    Fails(Cause),
}

#[derive(Debug, Clone)]
pub enum Warning {
    /// The diff is the sum of several reviews, so it deploys only if the changes of `others` deploy first.
    /// With unknown outputs in the diff, we cannot tell whether `combineReviews` would let it deploy.
    OnlyAsSum { others: Vec<Source>, would_deploy_if_combined: Option<bool> },
    /// An earlier merge has left this dependency undeployed. Its new outputs change the diff, and no review can show that.
    BehindDependency(StackId),
    /// The review had unknown outputs of this dependency, whose diff now has other changes too.
    MayNotBeFilledIn(StackId),
    /// The stack came to read the outputs after the pull request was previewed.
    UnreviewedReader,
    /// We cannot tell what this other change adds to the diff. It has no review, or a part of it may have deployed.
    CannotAddUp(Source),
    /// The gate would refuse the diff, because another change lacks a second person.
    Refusal(Cause),
}

/// `facts` are those that a deploy run would have if the whole group merged now.
pub fn judge(facts: &Facts<'_>, fresh: &Preview, pull: PullNumber) -> Verdict {
    match (judge_diff(facts, fresh, pull), dependency_with_more_changes(facts, fresh)) {
        (Verdict::Passes, Some(dependency)) => Verdict::PassesWithWarning(Warning::MayNotBeFilledIn(dependency)),
        (verdict, _) => verdict,
    }
}

/// Only the reviewed deploy of a dependency may fill in its unknown outputs.
fn dependency_with_more_changes(facts: &Facts<'_>, fresh: &Preview) -> Option<StackId> {
    let reviewed =
        facts.evidence.iter().filter_map(|change| change.shown.as_ref()).rfind(|it| it.must_be_filled_in())?;
    let differs = |then: &&Assumption| {
        fresh.assumes.iter().any(|now| now.dependency == then.dependency && now.sum_of_chain() != then.sum_of_chain())
    };
    let dependency = reviewed.assumes.iter().filter(|it| !it.is_exact()).find(differs)?;
    reviewed.promised_a_deploy().then(|| dependency.dependency.clone())
}

fn judge_diff(facts: &Facts<'_>, fresh: &Preview, pull: PullNumber) -> Verdict {
    let source = Source::Pull(pull);
    let (own, others): (Vec<&Evidence>, Vec<_>) = facts.evidence.iter().partition(|change| change.source == source);
    let is_unreviewed_reader = facts.evidence.is_empty() && !fresh.assumes.is_empty() && !fresh.diff.is_empty();
    let Some(own) = own.last() else {
        return if is_unreviewed_reader {
            Verdict::PassesWithWarning(Warning::UnreviewedReader)
        } else {
            Verdict::Passes
        };
    };
    let adds_to_diff =
        |change: &&Evidence| change.shown.as_ref().map_or(change.direct, ReviewedDiff::promised_a_deploy);
    let others: Vec<&Evidence> = others.into_iter().filter(adds_to_diff).collect();
    // Only a single review can be filled in, so the merge never accepts a sum that has unknown outputs.
    let can_combine = fresh.assumes.iter().all(Assumption::is_exact);
    let only_as_sum = |would_deploy_if_combined| {
        let others = others.iter().map(|change| change.source.clone()).collect();
        Verdict::PassesWithWarning(Warning::OnlyAsSum { others, would_deploy_if_combined })
    };
    let has_one_review = facts.usable_reviews().any(|reviewed| reviewed.is_shown_again(fresh));
    let cause = match decide(facts, fresh) {
        Decision::Stop(cause) if matches!(cause.state(), State::Moved | State::Unreviewed) => cause,
        Decision::Deploy(_) if !can_combine && !has_one_review && !others.is_empty() => return only_as_sum(None),
        _ => return Verdict::Passes,
    };
    match (&own.review, &cause) {
        (Err(reason), _) if own.direct => return Verdict::Fails(Cause::Unreviewed(source, *reason)),
        (_, Cause::Unreviewed(blamed, _)) if *blamed == source => return Verdict::Fails(cause),
        (_, Cause::LacksConsent(_)) => return Verdict::PassesWithWarning(Warning::Refusal(cause)),
        _ => {}
    }

    let shown: Vec<&ReviewedDiff> = facts.evidence.iter().filter_map(|change| change.shown.as_ref()).collect();
    if !others.is_empty() && sums::add_up_in_turn(fresh, &facts.last_deploys, &shown) {
        return only_as_sum(can_combine.then_some(matches!(&cause, Cause::Moved(moved) if moved.adds_up)));
    }
    match others.iter().find(|change| change.shown.is_none() || change.used_up) {
        Some(change) => Verdict::PassesWithWarning(Warning::CannotAddUp(change.source.clone())),
        // The other pull requests have had checks of their own, so it is this one's review that is out of date.
        None if let (Cause::Moved(_), Ok(reviewed)) = (&cause, &own.review) => {
            Verdict::Fails(Cause::Moved(reviews::moved(facts, fresh, own, reviewed).into()))
        }
        None => Verdict::Fails(cause),
    }
}
