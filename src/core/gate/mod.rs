//! The decision: a stack deploys only if its fresh diff is one that a person was shown.

pub(crate) mod authors;
pub mod command;
pub(crate) mod doubt;
pub mod outcome;
pub mod question;
mod spoken;
mod sums;

use outcome::{Cause, Moved, Source};

use super::{
    diff::{
        code::{Code, Digest},
        preview::Preview,
    },
    ids::{JobId, StackId},
    ledger::owed::Owed,
    review::{
        Gap, difference,
        shown::{Shown, Version},
    },
    stack::{Policy, Settings},
};

/// One change that the stack owes, with its review or the lack of one.
#[derive(Debug, Clone)]
pub struct Evidence<'a> {
    pub source: Source,
    pub direct: bool,
    pub review: Result<&'a Shown, Gap>,
    /// Another job has begun an apply with the review.
    pub spent: bool,
}

/// A stack that must go first, and that failed or has changes that did not deploy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Blocker {
    pub id: StackId,
    /// Nobody is at fault for it, as when it is held.
    pub excused: bool,
    /// It is no dependency: it depends on the stack, and goes first because both only delete.
    pub is_dependent: bool,
}

impl Blocker {
    pub fn new(id: &StackId, excused: bool) -> Self {
        Self { id: id.clone(), excused, is_dependent: false }
    }
}

/// All that the decision reads, once the stack has a fresh preview.
#[derive(Debug, Clone)]
pub struct Facts<'a> {
    pub settings: &'a Settings,
    pub fresh: &'a Preview,
    pub key_id: Option<Digest>,
    /// Oldest first.
    pub evidence: &'a [Evidence<'a>],
    /// The evidence is no longer owed. It is that of a push whose job runs again.
    pub settled: bool,
    /// The sums of the stack's last deploys, newest first.
    pub deploys: &'a [Digest],
    /// The code that a person typed, which stands in for the evidence.
    pub confirmed: Option<Code>,
    pub blocker: Option<Blocker>,
    /// A dependency that has deployed since the stack was last settled.
    pub deployed_dependency: Option<&'a StackId>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    InSync,
    Stop(Cause),
    Deploy,
}

impl<'a> Evidence<'a> {
    /// The change as this job may use it, for a stack with these settings.
    pub fn of(change: &'a Owed, settings: &Settings, job: &JobId) -> Self {
        let is_approved = change.pull.as_ref().is_some_and(|pull| pull.approved);
        Self {
            source: change.number().map_or_else(|| Source::Commit(change.commit.clone()), Source::Pull),
            direct: change.direct,
            review: match &change.review {
                Ok(_) if settings.require_approval && !is_approved => Err(Gap::NotApproved),
                review => review.as_ref().map_err(|gap| *gap),
            },
            spent: change.spent_by.as_ref().is_some_and(|spender| spender != job),
        }
    }
}

/// The changes whose reviews no direct claim without a review follows.
pub fn counting<'e, 'a>(evidence: &'e [Evidence<'a>]) -> impl Iterator<Item = (&'e Evidence<'a>, &'a Shown)> {
    let after_gap = evidence.iter().rposition(|one| one.direct && one.review.is_err()).map_or(0, |index| index + 1);
    evidence[after_gap..].iter().filter_map(|one| Some((one, one.review.ok()?)))
}

pub fn decide(facts: &Facts<'_>) -> Verdict {
    let accepted = match facts.confirmed {
        Some(code) if facts.fresh.is_confirmed_by(code) => Ok(()),
        Some(code) => Err(Cause::NotConfirmed(code)),
        None if facts.is_reviewed() || (facts.settings.combine_reviews && facts.adds_up()) => Ok(()),
        None => Err(facts.refusal()),
    };
    if facts.fresh.diff.is_empty() && !facts.needs_empty_deploy(&accepted) {
        return if facts.fresh.changes_outputs() { Verdict::Stop(Cause::OutputsLeft) } else { Verdict::InSync };
    }
    if let Some(blocker) = facts.blocker.clone() {
        return Verdict::Stop(Cause::Blocked(blocker));
    }
    match (accepted, facts.settings.deploy) {
        (Err(cause), _) => Verdict::Stop(cause),
        _ if facts.confirmed.is_some() => Verdict::Deploy,
        (_, Policy::OnRequest) => Verdict::Stop(Cause::OnRequest),
        (_, Policy::UnlessDestroy) if facts.fresh.diff.counts().destroys() > 0 => Verdict::Stop(Cause::Destroys),
        _ => Verdict::Deploy,
    }
}

impl Facts<'_> {
    fn usable_reviews(&self) -> impl Iterator<Item = &Shown> {
        counting(self.evidence).filter(|(one, _)| !one.spent).map(|(_, shown)| shown)
    }

    fn is_reviewed(&self) -> bool {
        // The first release told reviewers that a change to outputs alone does not deploy.
        let promised_no_deploy = |shown: &Shown| {
            shown.version == Version::First && self.owes_only_outputs() && !self.settings.deploys_in_sync()
        };
        self.usable_reviews().any(|shown| shown.is_of(self.fresh) && !promised_no_deploy(shown))
    }

    fn adds_up(&self) -> bool {
        let reviews: Vec<Digest> = self.usable_reviews().filter_map(Shown::sum).collect();
        sums::add_up(self.fresh, self.deploys, &reviews)
    }

    /// Whether no object changes, but an output that another stack may read.
    fn owes_only_outputs(&self) -> bool {
        self.fresh.diff.is_empty() && self.fresh.changes_outputs() && self.settings.deploys_outputs()
    }

    fn needs_empty_deploy(&self, accepted: &Result<(), Cause>) -> bool {
        if self.owes_only_outputs() {
            return true;
        }
        if self.confirmed.is_some() {
            return accepted.is_ok();
        }
        // Once an apply has begun with a review of changes, the diff is empty because those are live.
        let awaits_deploy =
            |one: &Evidence<'_>| one.direct && !(one.spent && one.review.is_ok_and(Shown::promised_a_deploy));
        self.settings.deploys_in_sync()
            && (accepted.is_ok() || (!self.settled && self.evidence.iter().any(awaits_deploy)))
    }

    /// Why no review lets the fresh diff deploy.
    fn refusal(&self) -> Cause {
        if self.owes_only_outputs() {
            return Cause::OutputsUnreviewed;
        }
        if let Some((one, _)) = counting(self.evidence).find(|(_, shown)| shown.is_of(self.fresh)) {
            return Cause::Unreviewed(one.source.clone(), Gap::Spent);
        }
        let worst_gap = self.worst_gap();
        if let Some((source, gap)) = worst_gap.clone().filter(|(_, gap)| gap.is_excused()) {
            return Cause::Unreviewable(source, gap);
        }
        let closest = counting(self.evidence).max_by_key(|(one, shown)| {
            (shown.code.hash == self.fresh.code.hash, shown.promised_a_deploy(), one.direct)
        });
        match (closest, worst_gap, self.deployed_dependency) {
            (None, Some((source, gap)), _) => Cause::Unreviewed(source, gap),
            (Some((_, shown)), None, Some(id)) if !shown.promised_a_deploy() => Cause::DependencyDeployed(id.clone()),
            (Some((one, shown)), _, _) => self.moved(one, shown),
            (None, None, Some(id)) => Cause::DependencyDeployed(id.clone()),
            (None, None, None) => Cause::Leftover,
        }
    }

    /// Beside a review that counts, a claim that is not direct needs none of its own.
    fn worst_gap(&self) -> Option<(Source, Gap)> {
        let any_review = self.evidence.iter().any(|one| one.review.is_ok());
        let needing_one = self.evidence.iter().filter(|one| one.direct || !any_review);
        let gaps = needing_one.filter_map(|one| Some((one, one.review.err()?)));
        gaps.max_by_key(|(one, gap)| (!gap.is_excused(), one.direct)).map(|(one, gap)| (one.source.clone(), gap))
    }

    fn moved(&self, closest: &Evidence<'_>, shown: &Shown) -> Cause {
        let others = self.evidence.iter().filter(|one| one.direct && one.source != closest.source);
        let now = self.fresh.tool_version.as_ref();
        Cause::Moved(Box::new(Moved {
            review: closest.source.clone(),
            difference: difference::between(shown, None, self.fresh, self.key_id),
            others: others.map(|one| one.source.clone()).collect(),
            tool_was: shown.tool_version.clone().filter(|was| now.is_some_and(|now| now != was)),
            adds_up: self.adds_up(),
        }))
    }
}
