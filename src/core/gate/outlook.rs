//! What a stack that has not deployed still needs from people.

use super::{
    consent,
    decision::{Decision, decide},
    facts::{Authority, Facts},
    hold::Hold,
};
use crate::core::diff::{Assumption, DiffHash, Preview};
use crate::core::ids::StackId;
use crate::core::ledger::Authorship;
use crate::core::stack::{DeployMode, People, ReadsOutputs, Stack};

#[derive(Debug, Clone, Default)]
pub struct Outlook {
    /// With `requireApproval`, the people whose command is no consent to their own changes.
    pub authors: Vec<String>,
    /// If there are any, only their commands count.
    pub approvers: People,
    /// Why a team among them could not be read.
    pub unread_team: Option<String>,
    pub hold: Option<Hold>,
    pub break_glass: People,
    /// Its direct and indirect dependencies that have not deployed.
    pub waits_for: Vec<StackId>,
    /// It is `None` if nothing blocks the stack, or if we cannot tell.
    pub afterwards: Option<Afterwards>,
}

/// What becomes of a blocked stack once those dependencies have deployed.
#[derive(Debug, Clone)]
pub enum Afterwards {
    /// If its review was made with planned outputs, `assumes` has those.
    DeploysIfUnchanged { assumes: Vec<Assumption> },
    /// It needs a command. Its diff will be today's, unless it reads outputs that change.
    NeedsCommand { hash: DiffHash, reads_outputs: bool },
    /// It may need a command. Its review showed the diff that it will have once it gets the outputs in `assumes`.
    MayNeedCommandAsReviewed { hash: DiffHash, assumes: Vec<Assumption> },
}

impl Outlook {
    /// `fresh` is `None` if the stack could not be previewed.
    pub fn new(stack: &Stack, facts: &Facts<'_>, fresh: Option<&Preview>, waits_for: Vec<StackId>) -> Self {
        // A stack that awaits outputs will have another diff than the fresh one.
        let to_confirm = fresh.filter(|_| facts.awaited.is_none());
        let authors =
            if facts.guards.require_approval { consent::who_cannot_confirm(facts, to_confirm) } else { Vec::new() };
        let is_blocked = facts.blocker.as_ref().or(facts.awaited.as_ref()).is_some_and(|by| !by.is_dependent);
        Self {
            authors,
            approvers: facts.guards.approvers.clone(),
            unread_team: facts.unread_team.clone(),
            hold: facts.hold.clone(),
            break_glass: facts.guards.break_glass.clone(),
            waits_for,
            afterwards: is_blocked.then(|| afterwards(stack, facts, fresh)).flatten(),
        }
    }
}

fn afterwards(stack: &Stack, facts: &Facts<'_>, fresh: Option<&Preview>) -> Option<Afterwards> {
    if let Some(awaited) = &facts.awaited {
        // If another change follows the one that awaits outputs, no review has shown the two together.
        let newest = facts
            .evidence
            .iter()
            .rfind(|it| it.direct || it.shown.as_ref().is_some_and(|it| it.promised_a_deploy()))?;
        let shown = newest.shown.as_ref().filter(|shown| !shown.assumes.is_empty() && shown.former_id.is_none())?;
        // What is left of a dependency that has failed or moved is not the deploy that may fill the review in.
        if shown.must_be_filled_in() && !awaited.excused {
            return None;
        }
        let may_lack_consent = facts.unapproved_upstream != Authorship::default();
        return Some(match facts.guards.deploy {
            DeployMode::OnMerge if newest.review.is_ok() && !newest.used_up && !may_lack_consent => {
                Afterwards::DeploysIfUnchanged { assumes: shown.assumes.clone() }
            }
            _ => Afterwards::MayNeedCommandAsReviewed { hash: shown.shown_hash(), assumes: shown.assumes.clone() },
        });
    }
    let mut authorship = facts.unapproved_upstream.clone();
    authorship.add(&facts.authorship);
    let unblocked = Facts {
        authorship,
        blocker: None,
        hold: None,
        has_waiting_dependents: false,
        authority: Authority::Reviews,
        dry_run: false,
        ..facts.clone()
    };
    Some(match decide(&unblocked, fresh?) {
        Decision::Stop(_) => {
            Afterwards::NeedsCommand { hash: fresh?.hash, reads_outputs: stack.reads_outputs != ReadsOutputs::No }
        }
        _ => Afterwards::DeploysIfUnchanged { assumes: Vec::new() },
    })
}
