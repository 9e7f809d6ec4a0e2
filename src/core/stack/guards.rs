//! The settings that protect a stack, and how a change can loosen them.

use serde::{Deserialize, Serialize};

use super::{DeployMode, People, Renames, Settings};
use crate::core::later_fields::LaterFields;

/// The settings that a change cannot loosen for its own deploy: the stricter of the old and the new value applies.
/// The ledger stores them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Guards {
    pub require_approval: bool,
    pub deploy: DeployMode,
    #[serde(default, skip_serializing_if = "People::is_empty")]
    pub approvers: People,
    #[serde(default, skip_serializing_if = "People::is_empty")]
    pub break_glass: People,
    #[serde(flatten)]
    later: LaterFields,
}

/// One way in which a stack is less protected after a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loosened {
    RequireApproval,
    /// From this mode to a laxer one.
    Deploy(DeployMode),
    Approvers,
    BreakGlass,
    Calendar,
    Promotion,
    Ignore,
    Policies,
    /// A file of a policy changes. We cannot tell whether that makes the policy laxer.
    PolicyFiles,
    ValueFingerprint,
    IgnoreValues,
    CombineReviews,
}

impl Guards {
    pub fn of(settings: &Settings) -> Self {
        Self {
            require_approval: settings.require_approval,
            deploy: settings.deploy,
            approvers: settings.approvers.clone(),
            break_glass: settings.break_glass.clone(),
            later: LaterFields::new(),
        }
    }

    /// The stricter of the two, setting by setting. If each has an approver that the other lacks, `older` wins.
    pub fn stricter_of(self, older: &Self) -> Self {
        Self {
            require_approval: self.require_approval || older.require_approval,
            deploy: self.deploy.max(older.deploy),
            approvers: if admits_more(&self.approvers, &older.approvers) {
                older.approvers.clone()
            } else {
                self.approvers
            },
            break_glass: self.break_glass.also_in(&older.break_glass),
            later: self.later,
        }
    }

    pub fn is_stricter_than(&self, settings: &Settings) -> bool {
        (self.require_approval && !settings.require_approval)
            || self.deploy > settings.deploy
            || admits_more(&settings.approvers, &self.approvers)
            || !settings.break_glass.is_within(&self.break_glass)
    }
}

/// An empty list of approvers admits everybody with write access.
fn admits_more(new: &People, old: &People) -> bool {
    !old.is_empty() && (new.is_empty() || !new.is_within(old))
}

impl Loosened {
    pub fn between(old: &Settings, new: &Settings, renames: &Renames) -> impl Iterator<Item = Self> + use<> {
        let is_still_a_source = |id| new.promote_from.contains(renames.get(id).unwrap_or(id));
        let all = [
            (old.require_approval && !new.require_approval, Self::RequireApproval),
            (old.deploy > new.deploy, Self::Deploy(old.deploy)),
            (admits_more(&new.approvers, &old.approvers), Self::Approvers),
            (!new.break_glass.is_within(&old.break_glass), Self::BreakGlass),
            (new.calendar.is_laxer_than(&old.calendar), Self::Calendar),
            (new.soak < old.soak || !old.promote_from.iter().all(is_still_a_source), Self::Promotion),
            (old.policies.iter().any(|policy| !new.policies.contains(policy)), Self::Policies),
            (old.value_fingerprint && !new.value_fingerprint, Self::ValueFingerprint),
            (new.ignore_values.iter().any(|pattern| !old.ignore_values.contains(pattern)), Self::IgnoreValues),
            (new.combine_reviews && !old.combine_reviews, Self::CombineReviews),
        ];
        all.into_iter().filter_map(|(is_loosened, what)| is_loosened.then_some(what))
    }
}
