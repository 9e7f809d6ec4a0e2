//! All that the gate knows of a stack before it is previewed.

use super::hold::Hold;
use crate::core::comment_commands::Recovery;
use crate::core::diff::{DiffHash, Digest, Purpose, Refresh};
use crate::core::failure::Failure;
use crate::core::ids::{CommitId, JobId, PullNumber, StackId};
use crate::core::ledger::{
    Authorship, Consent, MergedPull, Override, Position, Replacement, StackHistory, UndeployedChange,
};
use crate::core::review::{NoReviewReason, ReviewedDiff};
use crate::core::stack::{DeployMode, Guards, Settings};
use crate::core::state::State;

/// What can allow a stack to deploy in this run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Authority {
    /// The reviews of its undeployed changes.
    Reviews,
    /// A person gave this hash in a comment or at a terminal.
    Command(DiffHash, Refresh),
    /// A person gave this hash to a dispatch. A dispatch has no verb, so the hash may be that of a repair.
    Dispatch(DiffHash),
    /// Somebody in `breakGlass` gave this hash, in order to get past consent and every hold. It may be that of a repair.
    Override(DiffHash, Refresh),
    /// Nothing does. A person has asked us to restore or discard the unsaved state, which uses up every review.
    Recovery(Recovery),
    /// Nothing does. We preview the stack only to learn whether it blocks others.
    PreviewOnly,
    /// Nothing does. The stack has had its turn in this run, and no review shows what has changed since.
    AlreadyHadTurn,
}

#[derive(Debug, Clone)]
pub struct Facts<'a> {
    pub settings: &'a Settings,
    /// These count in the place of the same two settings, which an undeployed change may have loosened.
    pub guards: Guards,
    pub authority: Authority,
    /// The login of the person who gave the command, if the authority is one.
    pub person: &'a str,
    /// What that person gave as the reason for an override.
    pub reason: &'a str,
    /// The forced replace whose hash that person gave.
    pub replacement: Option<Replacement>,
    pub key_id: Option<Digest>,
    pub dry_run: bool,
    /// Oldest first.
    pub evidence: Vec<Evidence>,
    /// Whose changes a deploy would apply, those that reach the stack through a dependency included.
    pub authorship: Authorship,
    /// With `requireApproval`: the changes without an approval that its dependencies have yet to deploy.
    /// They come to count in `authorship` once they have deployed.
    pub unapproved_upstream: Authorship,
    /// The earlier commands that were not enough by themselves.
    pub consents: Vec<Consent>,
    /// Why a team of its approvers could not be read, so that the consents of that team's members do not count.
    pub unread_team: Option<String>,
    /// The stack has no undeployed change. Any evidence is then of the run's own push, which has deployed already.
    pub all_deployed: bool,
    /// The sums of the stack's last deploys, newest first.
    pub last_deploys: Vec<Digest>,
    pub blocker: Option<Blocker>,
    pub hold: Option<Hold>,
    /// A dependency that has yet to deploy the outputs with which the stack was reviewed.
    pub awaited: Option<Blocker>,
    /// A dependency that has deployed since the stack was last up to date.
    pub deployed_dependency: Option<StackId>,
    /// Stacks that depend on this one have changes too, and have not had their turn yet.
    pub has_waiting_dependents: bool,
    /// An earlier apply could not save its state. No authority gets past that.
    pub unsaved_state: Option<Failure>,
}

/// One merged change to the stack, with its review or the reason that it has none.
#[derive(Debug, Clone)]
pub struct Evidence {
    pub source: Source,
    pub pull: Option<MergedPull>,
    /// It changes a file that the stack is known to read.
    pub direct: bool,
    pub review: Result<ReviewedDiff, NoReviewReason>,
    /// What the review showed, even if it does not count for lack of an approval.
    pub shown: Option<ReviewedDiff>,
    /// Another job has begun an apply with the review.
    pub used_up: bool,
}

/// Where a change came from.
#[derive(Debug, Clone, PartialEq, Eq, derive_more::Display)]
pub enum Source {
    #[display("#{_0}")]
    Pull(PullNumber),
    #[display("commit {}", _0.short())]
    Commit(CommitId),
    /// Several commits that count as one change, because they have no pull request or were too many to read.
    #[display("the commits up to {}", _0.short())]
    CommitsUpTo(CommitId),
}

/// A stack that must deploy first, and that failed or has changes that did not deploy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Blocker {
    pub id: StackId,
    /// Nothing went wrong with it, as when it is held on purpose. The stacks that it blocks do not fail the run.
    pub excused: bool,
    /// Its apply is complete, and only its `afterDeploy` steps are still to run.
    pub has_steps_left: bool,
    /// It depends on the blocked stack, and must still go first because both only delete.
    pub is_dependent: bool,
    /// It is such a dependent only until its undeployed changes have deployed.
    pub is_former_dependent: bool,
}

impl Blocker {
    pub fn new(id: &StackId, excused: bool) -> Self {
        Self { id: id.clone(), excused, has_steps_left: false, is_dependent: false, is_former_dependent: false }
    }

    /// A stack as its history has it.
    pub fn of(id: &StackId, history: &StackHistory) -> Self {
        let has_steps_left = history.has_unfinished_steps() && history.undeployed_at(Position::MAX).is_empty();
        Self { has_steps_left, ..Self::left_as(id, history.unresolved) }
    }

    /// A stack of another scope, which the last run there left in this state.
    pub fn left_as(id: &StackId, state: Option<State>) -> Self {
        Self::new(id, matches!(state, Some(State::Held | State::Blocked | State::Waiting)))
    }
}

impl Authority {
    /// The hash that a person gave. It takes the place of every review.
    pub fn confirmed_hash(self) -> Option<DiffHash> {
        if let Self::Command(hash, _) | Self::Override(hash, _) | Self::Dispatch(hash) = self {
            Some(hash)
        } else {
            None
        }
    }

    pub fn is_stopped_by(self, hold: &Hold) -> bool {
        !self.is_override() && (self.confirmed_hash().is_none() || hold.stops_commands())
    }

    pub fn is_override(self) -> bool {
        matches!(self, Self::Override(..))
    }

    pub fn refresh(self) -> Refresh {
        if let Self::Command(_, refresh) | Self::Override(_, refresh) = self { refresh } else { Refresh::Off }
    }
}

impl Evidence {
    /// The change as this job may use it, for a stack with these guards.
    pub fn of(change: &UndeployedChange, guards: &Guards, job: &JobId) -> Self {
        let is_approved = change.pull.as_ref().is_some_and(|pull| pull.approved);
        let has_several_commits =
            change.first_position.is_some() && change.review == Err(NoReviewReason::NoPullRequest);
        Self {
            source: match change.number() {
                Some(number) => Source::Pull(number),
                None if has_several_commits => Source::CommitsUpTo(change.commit.clone()),
                None => Source::Commit(change.commit.clone()),
            },
            pull: change.pull.clone(),
            direct: change.direct,
            review: match &change.review {
                Ok(_) if guards.require_approval && !is_approved => Err(NoReviewReason::NotApproved),
                review => review.clone(),
            },
            shown: change.review.clone().ok(),
            used_up: change.review_used_by.as_ref().is_some_and(|user| user != job),
        }
    }
}

impl Facts<'_> {
    /// The reviews that are newer than the last unreviewed change to this stack's files.
    pub(super) fn valid_reviews(&self) -> impl Iterator<Item = (&Evidence, &ReviewedDiff)> {
        let last_unreviewed = self.evidence.iter().rposition(|change| change.direct && change.review.is_err());
        let newer = &self.evidence[last_unreviewed.map_or(0, |index| index + 1)..];
        newer.iter().filter_map(|change| Some((change, change.review.as_ref().ok()?)))
    }

    /// The valid reviews that no other job has used up.
    pub(super) fn usable_reviews(&self) -> impl Iterator<Item = &ReviewedDiff> {
        self.valid_reviews().filter(|(change, _)| !change.used_up).map(|(_, reviewed)| reviewed)
    }

    pub(super) fn overriding(&self) -> Option<Override> {
        self.authority.is_override().then(|| Override { by: self.person.to_owned(), reason: self.reason.to_owned() })
    }

    /// The stack's hold, unless this run's authority gets past it.
    pub(super) fn hold_in_force(&self) -> Option<&Hold> {
        self.hold.as_ref().filter(|hold| self.authority.is_stopped_by(hold))
    }

    /// The preview takes the state's lock and saves its plan only if some diff could get a permit.
    pub fn preview_purpose(&self) -> Purpose {
        let could_deploy = match self.authority {
            Authority::Command(..) | Authority::Override(..) | Authority::Dispatch(_) => true,
            Authority::Reviews => self.guards.deploy != DeployMode::OnRequest && self.usable_reviews().count() > 0,
            Authority::Recovery(_) | Authority::PreviewOnly | Authority::AlreadyHadTurn => false,
        };
        if could_deploy && !self.dry_run && self.unsaved_state.is_none() && self.hold_in_force().is_none() {
            Purpose::Deploy
        } else {
            Purpose::Show
        }
    }
}
