//! What the review says that the merge will do with each stack.

use super::{MARKUP, MOST_REASONS, Previews, chain::Saying};
use crate::core::deploy::forecast::{Delay, Forecast, LostReview, Obstacle};
use crate::core::gate::Cause;
use crate::core::markup::{MOST_NAMES, listed};
use crate::core::outcome::Outcome;
use crate::core::state::State;

const UNREAD: &str = "Whether an earlier merge holds these stacks back is unknown, because this job could not read the ledger. It needs `deployments: read` for that.";

/// The one thing to say of a stack in the headline and the table. The first that fits counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Deploys,
    NeedsApproval,
    Held,
    Blocked,
    MayBeBlocked,
    InDoubt,
}

impl Fate {
    fn of(forecast: &Forecast) -> Self {
        match forecast.obstacle.as_ref().map(|obstacle| obstacle.why) {
            Some(Delay::Left(_) | Delay::PreviewFailed | Delay::NeedsCommand) => Self::Blocked,
            _ if forecast.stop.is_some() => Self::Held,
            _ if forecast.is_in_doubt => Self::InDoubt,
            _ if forecast.approval_not_by.is_some() => Self::NeedsApproval,
            Some(_) => Self::MayBeBlocked,
            None => Self::Deploys,
        }
    }

    /// The words after a number of stacks, for one stack and for several.
    pub fn in_headline(self) -> [&'static str; 2] {
        match self {
            Self::Deploys => ["changes when this merges", "change when this merges"],
            Self::NeedsApproval => ["needs an approval", "need an approval"],
            Self::Held => ["is held for a command", "are held for a command"],
            Self::Blocked => ["is blocked", "are blocked"],
            Self::MayBeBlocked => ["may be blocked"; 2],
            Self::InDoubt => ["has a state in doubt", "have a state in doubt"],
        }
    }

    pub fn in_table(self) -> &'static str {
        match self {
            Self::Deploys => "deploys",
            Self::NeedsApproval => "needs an approval",
            Self::Held => "held",
            Self::Blocked => "blocked",
            Self::MayBeBlocked => "may be blocked",
            Self::InDoubt => "state in doubt",
        }
    }
}

impl Previews<'_> {
    pub(super) fn forecast(&self, outcome: &Outcome) -> Option<&Forecast> {
        self.notes.forecasts.get(&outcome.id).filter(|_| self.deploys())
    }

    pub(super) fn fate(&self, outcome: &Outcome) -> Fate {
        self.forecast(outcome).map_or(Fate::Deploys, Fate::of)
    }

    pub(super) fn notes_on_the_merge(&self) -> Vec<String> {
        let sayings: [fn(&Outcome, &Forecast) -> Option<Saying>; 5] =
            [blocked, stopped, in_doubt, approval, empty_deploy];
        let notes =
            sayings.into_iter().flat_map(|say| self.alike(self.outcomes.iter(), |_, it| say(it, self.forecast(it)?)));
        let is_unknown = self.notes.is_ledger_unread && self.outcomes.iter().any(|it| self.forecast(it).is_some());
        let lost = self.notes.lost_reviews.iter().filter(|_| self.deploys()).take(MOST_REASONS).map(lost_review);
        notes.chain(lost).chain(is_unknown.then(|| UNREAD.to_owned())).collect()
    }
}

fn lost_review(LostReview { id, pull, dependency }: &LostReview) -> String {
    let (id, dependency) = (MARKUP.name(id), MARKUP.name(dependency));
    format!(
        "{id} has not deployed the change from #{pull}, and the review of that change counts only until {dependency} deploys again. \
         So once this pull request has deployed {dependency}, {id} will need a command, and the deploy job may fail for that reason. To avoid that, deploy {id} first."
    )
}

fn blocked(_: &Outcome, forecast: &Forecast) -> Option<Saying> {
    let Obstacle { id, why, pulls } = forecast.obstacle.as_ref()?;
    let numbers = Vec::from_iter(pulls.iter().rev().take(MOST_NAMES).rev().map(|number| format!("#{number}")));
    let from = if numbers.is_empty() { String::new() } else { format!(" from {}", listed(numbers)) };
    let (is_sure, which) = match why {
        Delay::Left(State::Failed) => (true, "which has failed".to_owned()),
        Delay::Left(State::Moved) => (true, "whose diff no longer matches its review".to_owned()),
        Delay::Left(state) => (true, format!("which is {}", state.word())),
        Delay::PreviewFailed => (true, "whose preview has failed".to_owned()),
        Delay::NeedsCommand => (true, "which will need a command".to_owned()),
        Delay::MayNeedCommand => (false, "which may need a command".to_owned()),
        Delay::InDoubt => (false, "whose state is in doubt".to_owned()),
        Delay::NeedsApproval => (false, "which needs an approval".to_owned()),
    };
    let verbs = if is_sure { ["is", "are"] } else { ["may be"; 2] };
    Some((verbs, format!("blocked by {}{from}, {which}.", MARKUP.name(id))))
}

fn stopped(outcome: &Outcome, forecast: &Forecast) -> Option<Saying> {
    let preview = outcome.preview()?;
    let rest = match forecast.stop.as_ref()? {
        // A warning says all about it.
        Cause::StateNotSaved(_) => return None,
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

fn in_doubt(_: &Outcome, forecast: &Forecast) -> Option<Saying> {
    let rest = "a state in doubt: an earlier deploy failed, or has not reported its end. The diff may lack changes, which would then need a repair command.";
    (forecast.is_in_doubt && !matches!(forecast.stop, Some(Cause::StateNotSaved(_))))
        .then(|| (["has", "have"], rest.to_owned()))
}

fn approval(_: &Outcome, forecast: &Forecast) -> Option<Saying> {
    let authors = forecast.approval_not_by.as_ref()?;
    let other = if authors.is_empty() { String::new() } else { format!(" other than {}", MARKUP.names(authors)) };
    Some((
        ["needs", "need"],
        format!("an approval that is given after this diff appeared, by somebody with write access{other}."),
    ))
}

fn empty_deploy(outcome: &Outcome, forecast: &Forecast) -> Option<Saying> {
    let is_empty = !outcome.has_changes() && !outcome.changes_outputs() && !forecast.is_in_doubt;
    is_empty.then(|| (["has", "have"], "no changes, but `deployInSync` asks for a deploy.".to_owned()))
}
