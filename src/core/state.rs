//! The one word that says where a stack stands. Outputs, the result file and stored records all use it.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Failed,
    Moved,
    Unreviewed,
    Blocked,
    Held,
    Waiting,
    Pending,
    Deployed,
    Rehearsed,
    Superseded,
    Skipped,
    InSync,
}

impl State {
    pub fn word(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Moved => "moved",
            Self::Unreviewed => "unreviewed",
            Self::Blocked => "blocked",
            Self::Held => "held",
            Self::Waiting => "waiting",
            Self::Pending => "pending",
            Self::Deployed => "deployed",
            Self::Rehearsed => "rehearsed",
            Self::Superseded => "superseded",
            Self::Skipped => "skipped",
            Self::InSync => "in-sync",
        }
    }

    /// The stack was stopped for a reason that no deploy of a dependency removes.
    pub fn has_own_cause(self) -> bool {
        matches!(self, Self::Moved | Self::Unreviewed | Self::Held)
    }

    /// The stack failed, or has changes that have not deployed and that no later run has taken over.
    pub fn is_unresolved(self) -> bool {
        !matches!(self, Self::Deployed | Self::Rehearsed | Self::Superseded | Self::Skipped | Self::InSync)
    }
}
