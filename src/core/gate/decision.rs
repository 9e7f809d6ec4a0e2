//! The decision whether a stack deploys. Every rule about its diff is a step of [`decide`].
//!
//! Who may give a command is checked before, in `deploy::select`. Races with other runs are checked after, by the apply.

use std::collections::BTreeSet;

use super::{
    cause::Cause,
    consent,
    facts::{Authority, Evidence, Facts},
    reviews::{self, Acceptance},
};
use crate::core::diff::{DiffHash, Preview};
use crate::core::failure::{Failure, Reason};
use crate::core::ledger::{ApplyEnding, Audit};
use crate::core::review::ReviewedDiff;
use crate::core::stack::DeployMode;

#[derive(Debug)]
pub enum Decision {
    InSync,
    Stop(Cause),
    /// The diff only deletes, so dependents that only delete must go first. Preview the stack again after them.
    PreviewAgainLater,
    Deploy(Permit),
}

/// Allows one apply of one previewed plan. No tool applies without it, and only [`decide`] can make one.
#[derive(Debug)]
pub struct Permit {
    acceptance: Acceptance,
    authority: Authority,
    hash: DiffHash,
    success: ApplyEnding,
    audit: Box<Audit>,
}

impl Permit {
    /// Why the diff may deploy.
    pub fn acceptance(&self) -> Acceptance {
        self.acceptance
    }

    pub fn authority(&self) -> Authority {
        self.authority
    }

    pub fn hash(&self) -> DiffHash {
        self.hash
    }

    pub fn audit(&self) -> &Audit {
        &self.audit
    }

    /// What the ledger is told if the apply completes.
    pub fn success(&self) -> ApplyEnding {
        self.success
    }
}

pub fn decide(facts: &Facts<'_>, fresh: &Preview) -> Decision {
    if let Some(unsaved) = &facts.unsaved_state {
        return Decision::Stop(Cause::StateNotSaved(unsaved.clone()));
    }
    if let Some(denial) = &fresh.denial {
        return Decision::Stop(Cause::Denied(denial.clone()));
    }
    if facts.has_waiting_dependents && fresh.only_deletes() {
        return Decision::PreviewAgainLater;
    }
    let accepted = reviews::accept(facts, fresh);
    if fresh.diff.is_empty() && !needs_empty_deploy(facts, fresh, accepted.is_ok()) {
        return match &facts.awaited {
            Some(awaited) => Decision::Stop(Cause::Blocked(facts.blocker.as_ref().unwrap_or(awaited).clone())),
            None if fresh.changes_outputs() => Decision::Stop(Cause::OutputsLeft),
            None => Decision::InSync,
        };
    }
    if let Some(blocker) = &facts.blocker {
        return Decision::Stop(Cause::Blocked(blocker.clone()));
    }
    let acceptance = match accepted {
        Ok(acceptance) => acceptance,
        Err(cause) => return Decision::Stop(cause),
    };
    if let Some(cause) = reason_to_hold(facts, fresh, acceptance) {
        return Decision::Stop(cause);
    }
    let refreshed = facts.authority.refresh().or(facts.settings.refresh).is_on();
    let reviewed_sum = fresh.sum_of_chain().filter(|_| facts.settings.has_dependents);
    let success = ApplyEnding::Deployed { sum: fresh.sum, refreshed, reviewed_sum };
    Decision::Deploy(Permit {
        acceptance,
        authority: facts.authority,
        hash: fresh.hash,
        success,
        audit: audit(facts, fresh).into(),
    })
}

fn audit(facts: &Facts<'_>, fresh: &Preview) -> Audit {
    let earlier = facts.consents.iter().filter(|it| fresh.is_confirmed_by(it.hash)).map(|it| it.by.as_str());
    let people = BTreeSet::from_iter(earlier.chain(facts.authority.confirmed_hash().map(|_| facts.person)));
    Audit {
        hash: Some(fresh.hash),
        counts: Some(fresh.diff.counts()),
        authorship: facts.authorship.clone(),
        confirmed_by: people.into_iter().map(str::to_owned).collect(),
        replacement: facts.replacement.clone(),
        overridden: facts.overriding(),
    }
}

/// Why a diff that a person has accepted still does not deploy now.
fn reason_to_hold(facts: &Facts<'_>, fresh: &Preview, acceptance: Acceptance) -> Option<Cause> {
    let is_automatic = acceptance != Acceptance::Command;
    let by_mode = match facts.guards.deploy {
        DeployMode::OnRequest if is_automatic => Some(Cause::OnRequest),
        DeployMode::UnlessDestroy if is_automatic && fresh.diff.counts().destroys() > 0 => Some(Cause::Destroys),
        _ => None,
    };
    lack_of_consent(facts, fresh, acceptance)
        .or(by_mode)
        .or(facts.hold_in_force().map(|hold| Cause::OnHold { hold: hold.clone(), is_commanded: !is_automatic }))
        .or((facts.authority == Authority::PreviewOnly).then_some(Cause::PreviewOnly))
        .or(facts.dry_run.then_some(Cause::DryRun))
}

fn lack_of_consent(facts: &Facts<'_>, fresh: &Preview, acceptance: Acceptance) -> Option<Cause> {
    if !facts.guards.require_approval || facts.authority.is_override() {
        return None;
    }
    let missing = consent::missing(facts, fresh, acceptance == Acceptance::CombinedReviews)?;
    let refusal = Failure::new(Reason::Refused, missing.to_string());
    Some(match acceptance {
        Acceptance::Command => Cause::CommandLacksConsent(missing.into(), refusal),
        Acceptance::Review | Acceptance::CombinedReviews => Cause::LacksConsent(missing),
    })
}

/// Whether the tool must apply although no object changes: for the outputs, for a command, or for `deployInSync`.
fn needs_empty_deploy(facts: &Facts<'_>, fresh: &Preview, is_accepted: bool) -> bool {
    if fresh.changes_outputs() && facts.settings.deploys_outputs() {
        return true;
    }
    if facts.authority.confirmed_hash().is_some() {
        return is_accepted;
    }
    // If an apply has begun with a review that showed changes, then the diff is empty because those changes are live.
    let is_live =
        |change: &Evidence| change.used_up && change.review.as_ref().is_ok_and(ReviewedDiff::promised_a_deploy);
    let awaits_deploy = !facts.all_deployed && facts.evidence.iter().any(|change| change.direct && !is_live(change));
    facts.settings.deploys_empty_diff() && (is_accepted || awaits_deploy)
}
