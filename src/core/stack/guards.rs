//! The settings that protect a stack, and how a change can loosen them.

use serde::{Deserialize, Serialize};

use super::{DeployMode, Settings};
use crate::core::later_fields::LaterFields;

/// The settings that a change cannot loosen for its own deploy: the stricter of the old and the new value applies.
/// The ledger stores them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Guards {
    pub require_approval: bool,
    pub deploy: DeployMode,
    #[serde(flatten)]
    later: LaterFields,
}

/// One way in which a stack is less protected after a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loosened {
    RequireApproval,
    /// From this mode to a laxer one.
    Deploy(DeployMode),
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
        Self { require_approval: settings.require_approval, deploy: settings.deploy, later: LaterFields::new() }
    }

    /// The stricter of the two, setting by setting.
    pub fn stricter_of(self, other: &Self) -> Self {
        let require_approval = self.require_approval || other.require_approval;
        Self { require_approval, deploy: self.deploy.max(other.deploy), ..self }
    }

    pub fn is_stricter_than(&self, settings: &Settings) -> bool {
        (self.require_approval && !settings.require_approval) || self.deploy > settings.deploy
    }
}

impl Loosened {
    pub fn between(old: &Settings, new: &Settings) -> impl Iterator<Item = Self> + use<> {
        let all = [
            (old.require_approval && !new.require_approval, Self::RequireApproval),
            (old.deploy > new.deploy, Self::Deploy(old.deploy)),
            (old.policies.iter().any(|policy| !new.policies.contains(policy)), Self::Policies),
            (old.value_fingerprint && !new.value_fingerprint, Self::ValueFingerprint),
            (new.ignore_values.iter().any(|pattern| !old.ignore_values.contains(pattern)), Self::IgnoreValues),
            (new.combine_reviews && !old.combine_reviews, Self::CombineReviews),
        ];
        all.into_iter().filter_map(|(is_loosened, what)| is_loosened.then_some(what))
    }
}
