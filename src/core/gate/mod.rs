//! The decision: a stack deploys only if its fresh diff is one that a person was shown.

pub mod command;
pub mod outcome;
mod spoken;

use outcome::{Cause, Moved, Source};

use super::{
    diff::{
        code::{Code, Digest},
        preview::Preview,
    },
    ids::StackId,
    review::{Gap, Reviewed, difference},
    stack::{Policy, Settings},
    state::State,
};

/// One change in the range that claims the stack, with its review or the lack of one.
#[derive(Debug, Clone)]
pub struct Evidence<'a> {
    pub source: Source,
    pub direct: bool,
    pub review: Result<Reviewed<'a>, Gap>,
}

/// A dependency that failed, or has changes that did not deploy.
#[derive(Debug, Clone)]
pub struct Blocker {
    pub id: StackId,
    /// It is held, or behind a held one.
    pub excused: bool,
}

/// All that the decision reads, once the stack has a fresh preview.
#[derive(Debug, Clone)]
pub struct Facts<'a> {
    pub settings: &'a Settings,
    pub fresh: &'a Preview,
    pub key_id: Option<Digest>,
    /// Oldest first.
    pub evidence: &'a [Evidence<'a>],
    /// The code that a person typed, which stands in for the evidence.
    pub confirmed: Option<Code>,
    pub blocker: Option<Blocker>,
    /// A dependency that has just deployed.
    pub deployed_dependency: Option<&'a StackId>,
    /// An earlier run has been over this range, and may have deployed.
    pub resumed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    InSync,
    Stop(Cause),
    Deploy,
}

pub fn decide(facts: &Facts<'_>) -> Verdict {
    let empty = facts.fresh.diff.is_empty();
    let accepted = match facts.confirmed {
        Some(code) if facts.fresh.is_confirmed_by(code) => Ok(()),
        Some(code) => Err(Cause::NotConfirmed(code)),
        None => reviewed(facts),
    };
    if empty && !wants_empty_deploy(facts, accepted.is_ok()) {
        return Verdict::InSync;
    }
    if let Some(Blocker { id, excused }) = facts.blocker.clone() {
        return Verdict::Stop(Cause::Blocked { by: id, excused });
    }
    match (accepted, facts.settings.deploy) {
        (Err(cause), _) => Verdict::Stop(cause),
        _ if facts.confirmed.is_some() => Verdict::Deploy,
        (_, Policy::OnRequest) => Verdict::Stop(Cause::OnRequest),
        (_, Policy::UnlessDestroy) if facts.fresh.diff.counts().destroys() > 0 => Verdict::Stop(Cause::Destroys),
        _ => Verdict::Deploy,
    }
}

fn wants_empty_deploy(facts: &Facts<'_>, accepted: bool) -> bool {
    if facts.confirmed.is_some() {
        return accepted;
    }
    // After an earlier run the diff is empty because the reviewed changes are live, which is no refusal.
    let claimed = facts.evidence.iter().any(|evidence| evidence.direct);
    facts.settings.deploys_in_sync() && (accepted || (claimed && !facts.resumed))
}

/// Passes if the fresh code is that of a review which no unreviewed direct claim follows.
fn reviewed(facts: &Facts<'_>) -> Result<(), Cause> {
    let all = facts.evidence;
    let after_gap = all.iter().rposition(|one| one.direct && one.review.is_err()).map_or(0, |index| index + 1);
    let standing: Vec<(&Evidence<'_>, Reviewed<'_>)> =
        all[after_gap..].iter().filter_map(|one| Some((one, one.review.clone().ok()?))).collect();
    if standing.iter().any(|(_, review)| review.shown.is_of(facts.fresh)) {
        return Ok(());
    }

    // Beside a review that counts, a claim that is not direct needs none of its own.
    let any_review = all.iter().any(|one| one.review.is_ok());
    let gaps =
        all.iter().filter(|one| one.direct || !any_review).filter_map(|one| Some((one, *one.review.as_ref().err()?)));
    let worst = gaps.max_by_key(|(one, gap)| (!gap.is_excused(), one.direct));
    if let Some((one, gap)) = worst.filter(|(_, gap)| gap.is_excused()) {
        return Err(Cause::Unreviewable(one.source.clone(), gap));
    }
    let showed_changes = |review: &Reviewed<'_>| review.entry.state == State::Pending;
    let closest = standing.iter().max_by_key(|(one, review)| {
        (review.shown.code.hash == facts.fresh.code.hash, showed_changes(review), one.direct)
    });
    match (closest, worst, facts.deployed_dependency) {
        (None, Some((one, gap)), _) => Err(Cause::Unreviewed(one.source.clone(), gap)),
        (Some((_, review)), None, Some(id)) if !showed_changes(review) => Err(Cause::DependencyDeployed(id.clone())),
        (Some((one, review)), _, _) => Err(moved(facts, one, review)),
        (None, None, id) => Err(Cause::DependencyDeployed(id.cloned().unwrap_or_default())),
    }
}

fn moved(facts: &Facts<'_>, closest: &Evidence<'_>, review: &Reviewed<'_>) -> Cause {
    let others = facts.evidence.iter().filter(|one| one.direct && one.source != closest.source);
    let now = facts.fresh.tool_version.as_ref();
    Cause::Moved(Box::new(Moved {
        review: closest.source.clone(),
        difference: difference::between(review, facts.fresh, facts.key_id),
        others: others.map(|one| one.source.clone()).collect(),
        tool_was: review.entry.tool_version.clone().filter(|was| now.is_some_and(|now| now != was)),
    }))
}
