//! What the review says that the merge will do with each stack.

use jiff::SignedDuration;

use super::{MARKUP, MOST_REASONS, Previews, chain::NoteText};
use crate::core::deploy::forecast::{Forecast, Leftover, Obstacle, ObstacleReason, SideEffect, SideEffectKind};
use crate::core::gate::{Cause, Hold};
use crate::core::markup::listed;
use crate::core::outcome::Outcome;
use crate::core::stack::{Settings, calendar::PlannedFreeze};
use crate::core::state::State;
use crate::render::{
    holds,
    words::{NO_OTHER_APPROVER, can_consent_in_turn, from_pulls},
};

/// The review mentions a freeze that begins within this time.
const FREEZE_NOTICE: SignedDuration = SignedDuration::from_hours(14 * 24);
const LEDGER_UNREAD: &str = "Whether an earlier merge holds these stacks back is unknown, because this job could not read the ledger. It needs `deployments: read` for that.";

/// A stack's label in the headline and the table. If several apply, [`Self::of`] picks one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum OnMerge {
    Deploys,
    NeedsApproval,
    OnHold,
    Held,
    Blocked,
    MayBeHeld,
    MayBeBlocked,
    InDoubt,
}

impl OnMerge {
    fn of(forecast: &Forecast) -> Self {
        match forecast.obstacle.as_ref().map(|obstacle| obstacle.why) {
            Some(ObstacleReason::LeftUnresolved(_) | ObstacleReason::PreviewFailed | ObstacleReason::NeedsCommand) => {
                Self::Blocked
            }
            _ if forecast.stop.is_some() => Self::Held,
            _ if forecast.is_in_doubt => Self::InDoubt,
            _ if forecast.approval_not_by.is_some() => Self::NeedsApproval,
            _ if forecast.hold.is_some() => Self::OnHold,
            Some(ObstacleReason::OnHold) => Self::Blocked,
            Some(_) => Self::MayBeBlocked,
            None => Self::Deploys,
        }
    }

    /// The words after a number of stacks, for one stack and for several.
    pub fn in_headline(self) -> [&'static str; 2] {
        match self {
            Self::Deploys => ["changes when this merges", "change when this merges"],
            Self::NeedsApproval => ["needs an approval", "need an approval"],
            Self::OnHold => ["is held for now", "are held for now"],
            Self::Held => ["is held for a command", "are held for a command"],
            Self::Blocked => ["is blocked", "are blocked"],
            Self::MayBeHeld => ["may be held"; 2],
            Self::MayBeBlocked => ["may be blocked"; 2],
            Self::InDoubt => ["has a state in doubt", "have a state in doubt"],
        }
    }

    pub fn in_table(self) -> &'static str {
        match self {
            Self::Deploys => "deploys",
            Self::NeedsApproval => "needs an approval",
            Self::OnHold => "held for now",
            Self::Held => "held",
            Self::Blocked => "blocked",
            Self::MayBeHeld => "may be held",
            Self::MayBeBlocked => "may be blocked",
            Self::InDoubt => "state in doubt",
        }
    }
}

impl Previews<'_> {
    pub(super) fn forecast(&self, outcome: &Outcome) -> Option<&Forecast> {
        self.notes.forecasts.get(&outcome.id).filter(|_| self.deploys())
    }

    pub(super) fn on_merge(&self, outcome: &Outcome) -> OnMerge {
        match self.forecast(outcome).map_or(OnMerge::Deploys, OnMerge::of) {
            OnMerge::Deploys if self.unrecorded_change(outcome).is_some() => OnMerge::MayBeHeld,
            label => label,
        }
    }

    /// With `requireApproval`, a change that the forecast has not seen may lack its second person.
    fn unrecorded_change(&self, outcome: &Outcome) -> Option<NoteText> {
        let stack = self.catalog?.get(&outcome.id).filter(|it| self.notes.unrecorded.contains(&it.id))?;
        self.forecast(outcome).filter(|_| self.notes.guards_of(stack).require_approval)?;
        let rest = "need a deploy command. The deploy branch has changes that no deploy run has recorded yet, and with `requireApproval` those need a second person too.";
        Some((["may"; 2], rest.to_owned()))
    }

    /// For guards that neither the config nor a warning of this comment explains.
    fn earlier_guards(&self, outcome: &Outcome) -> Option<NoteText> {
        let (id, notes) = (&outcome.id, self.notes);
        let is_explained = notes.loosened.values().chain(&notes.twins).any(|ids| ids.contains(id));
        self.forecast(outcome).filter(|_| notes.guards.contains_key(id) && !is_explained)?;
        let rest =
            "stricter guards than the config shows. The guards of an earlier commit still apply until the next deploy.";
        Some((["has", "have"], rest.to_owned()))
    }

    /// For a stack that nothing holds now: what may hold it by the time that the pull request merges.
    fn later_hold(&self, outcome: &Outcome) -> Option<NoteText> {
        self.forecast(outcome).filter(|forecast| forecast.hold.is_none())?;
        let Settings { calendar, promote_from, .. } = &self.catalog?.get(&outcome.id)?.settings;
        let is_soon = |freeze: &&PlannedFreeze| freeze.from.duration_since(self.notes.now) < FREEZE_NOTICE;
        let freeze = calendar.next_freeze(self.notes.now).filter(is_soon).map(|freeze| {
            let reason = MARKUP.reason(freeze.reason.as_deref().unwrap_or_default());
            format!("before the freeze{reason} that begins on {}", holds::time(&calendar.local(freeze.from)))
        });
        let windows = (!calendar.windows.is_empty()).then(|| "inside the `deployWindows`".to_owned());
        let promotion = (!promote_from.is_empty()).then(|| format!("after {}", MARKUP.names(promote_from)));
        let conditions = Vec::from_iter(promotion.into_iter().chain(windows).chain(freeze));
        (!conditions.is_empty()).then(|| (["deploys", "deploy"], format!("on merge only {}.", listed(conditions))))
    }

    pub(super) fn notes_on_the_merge(&self) -> Vec<String> {
        let kinds_of_note: [fn(&Outcome, &Forecast) -> Option<NoteText>; 6] =
            [blocked, stopped, on_hold, in_doubt, approval, empty_deploy];
        let notes = kinds_of_note
            .into_iter()
            .flat_map(|say| self.grouped_notes(self.outcomes.iter(), |_, it| say(it, self.forecast(it)?)));
        let is_unknown = self.notes.is_ledger_unread && self.outcomes.iter().any(|it| self.forecast(it).is_some());
        let side_effects =
            self.notes.side_effects.iter().filter(|_| self.deploys()).take(MOST_REASONS).map(side_effect);
        let guarded = self.grouped_notes(self.outcomes.iter(), Self::later_hold);
        let leftovers = self.notes.leftovers.iter().filter(|_| self.deploys()).take(MOST_REASONS).map(leftover);
        notes
            .chain(self.grouped_notes(self.outcomes.iter(), Self::unrecorded_change))
            .chain(self.grouped_notes(self.outcomes.iter(), Self::earlier_guards))
            .chain(guarded)
            .chain(side_effects)
            .chain(leftovers)
            .chain(is_unknown.then(|| LEDGER_UNREAD.to_owned()))
            .collect()
    }
}

fn side_effect(SideEffect { id, pulls, dependency, kind }: &SideEffect) -> String {
    let (id, dependency) = (MARKUP.name(id), MARKUP.name(dependency));
    let effect = match kind {
        SideEffectKind::ReviewExpires => format!(
            "Their review relies on the present outputs of {dependency}, so it expires when this pull request deploys {dependency}. \
             {id} will then need a deploy command, and the deploy job may fail. To avoid that, merge only after {id} has deployed."
        ),
        SideEffectKind::ReviewIsOvertaken => format!(
            "Their review was made with another diff of {dependency} than this pull request has, so it expires with this merge. \
             If {id} still has changes then, it will need a deploy command, and the deploy job may fail."
        ),
        SideEffectKind::Unblocked => format!(
            "They wait for {dependency}. **If this merge brings {dependency} up to date, they may deploy with it,** along with any replace or delete in them. \
             This comment does not show them. Read the reviews of those pull requests."
        ),
        SideEffectKind::SoakRestarts => format!(
            "They wait for {dependency} to soak. When this pull request deploys {dependency}, that soak starts again."
        ),
        SideEffectKind::NeedsConsent => format!(
            "{id} has `requireApproval` and depends on {dependency}. So its next deploy will also need a second person's consent to this pull request."
        ),
    };
    format!("{id} has undeployed changes{}. {effect}", from_pulls(pulls))
}

fn leftover(leftover: &Leftover) -> String {
    match leftover {
        Leftover::Steps(id) => format!(
            "{} has no changes, but its `afterDeploy` steps from an earlier deploy are still to run. The merge's job will fail for that, until a deploy command runs them.",
            MARKUP.name(id)
        ),
        Leftover::HoldEnded(id, pulls) => format!(
            "{} has undeployed changes{}. **The freeze, window or soak that held them no longer applies, so this merge may deploy them too.** Their diff is not in this comment.",
            MARKUP.name(id),
            from_pulls(pulls)
        ),
        Leftover::Retried(id, pulls) => format!(
            "{} has undeployed changes{}. **The next deploy run tries them again, so this merge may deploy them too,** if they match their review. Their diff is not in this comment.",
            MARKUP.name(id),
            from_pulls(pulls)
        ),
    }
}

fn blocked(_: &Outcome, forecast: &Forecast) -> Option<NoteText> {
    let Obstacle { id, why, pulls } = forecast.obstacle.as_ref()?;
    let (is_sure, which) = match why {
        ObstacleReason::LeftUnresolved(State::Failed) => (true, "which has failed".to_owned()),
        ObstacleReason::LeftUnresolved(State::Moved) => (true, "whose diff no longer matches its review".to_owned()),
        ObstacleReason::LeftUnresolved(state) => (true, format!("which is {}", state.word())),
        ObstacleReason::PreviewFailed => (true, "whose preview has failed".to_owned()),
        ObstacleReason::NeedsCommand => (true, "which will need a command".to_owned()),
        ObstacleReason::OnHold => (true, "which is held for now".to_owned()),
        ObstacleReason::MayNeedCommand => (false, "which may need a command".to_owned()),
        ObstacleReason::InDoubt => (false, "whose state is in doubt".to_owned()),
        ObstacleReason::NeedsApproval => (false, "which needs an approval".to_owned()),
    };
    let verbs = if is_sure { ["is", "are"] } else { ["may be"; 2] };
    let id = MARKUP.name(id);
    let from =
        if pulls.is_empty() { String::new() } else { format!(" {id} has undeployed changes{}.", from_pulls(pulls)) };
    Some((verbs, format!("blocked by {id}, {which}.{from}")))
}

fn stopped(outcome: &Outcome, forecast: &Forecast) -> Option<NoteText> {
    let preview = outcome.preview()?;
    let rest = match forecast.stop.as_ref()? {
        // A warning says all about it.
        Cause::StateNotSaved(_) => return None,
        Cause::Blocked(_) if forecast.obstacle.is_some() => return None,
        Cause::Destroys if preview.assumes.iter().any(|it| !it.unknown.is_empty()) => {
            "held after the merge if the real plan still replaces or deletes an object. Somebody must then confirm with a command."
                .to_owned()
        }
        Cause::OnRequest | Cause::Destroys => {
            "held after the merge, until somebody confirms with a command.".to_owned()
        }
        cause => format!("not going to deploy without a command. {}", MARKUP.cause(cause, preview)?),
    };
    Some((["is", "are"], rest))
}

fn on_hold(_: &Outcome, forecast: &Forecast) -> Option<NoteText> {
    let rest = match forecast.hold.as_ref()? {
        Hold::Soak { source, .. } => {
            format!("held after the merge until {} is up to date and its `soak` has gone by.", MARKUP.name(source))
        }
        hold => format!("{}. A merge before then keeps this review, and deploys later.", MARKUP.hold(hold)),
    };
    Some((["is", "are"], rest))
}

fn in_doubt(_: &Outcome, forecast: &Forecast) -> Option<NoteText> {
    let rest = "a state in doubt: an earlier deploy failed, or has not reported its end. The diff may lack changes, which would then need a repair command.";
    (forecast.is_in_doubt && !matches!(forecast.stop, Some(Cause::StateNotSaved(_))))
        .then(|| (["has", "have"], rest.to_owned()))
}

fn approval(_: &Outcome, forecast: &Forecast) -> Option<NoteText> {
    let authors = forecast.approval_not_by.as_ref()?;
    let other = if authors.is_empty() { String::new() } else { format!(" other than {}", MARKUP.names(authors)) };
    let who = match forecast.approvers.is_empty() {
        true => format!("somebody{other} who has write access"),
        false => format!("an approver ({}){other}", MARKUP.names(&forecast.approvers.names())),
    };
    let unread = " This job cannot read the teams, so an approval that has been given may count after all.";
    let unread = if forecast.has_unread_team { unread } else { "" };
    let in_turn = " Without one, those authors can consent to each other's changes by each posting the deploy command.";
    let in_turn = if can_consent_in_turn(authors) && forecast.approvers.is_empty() { in_turn } else { "" };
    let is_stuck = authors.iter().any(|author| forecast.approvers.is_only(author));
    let in_turn = if is_stuck { NO_OTHER_APPROVER } else { in_turn };
    Some((
        ["needs", "need"],
        format!("an approval from {who}. One from before this diff appeared does not count.{in_turn}{unread}"),
    ))
}

fn empty_deploy(outcome: &Outcome, forecast: &Forecast) -> Option<NoteText> {
    let is_empty = !outcome.has_changes() && !outcome.changes_outputs() && !forecast.is_in_doubt;
    let has_other_cause = matches!(forecast.stop, Some(Cause::Blocked(_) | Cause::StateNotSaved(_)));
    (is_empty && !has_other_cause)
        .then(|| (["has", "have"], "no changes, but `deployInSync` asks for a deploy.".to_owned()))
}
