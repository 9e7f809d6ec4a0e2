//! Why a request to GitHub failed: what it was for, what went wrong, and what the user can do.

use crate::core::limits;
use crate::core::text;

/// Why a request failed.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Trouble {
    #[error("{0}. Check the runner's network, its proxy and its CA certificates.")]
    Unreachable(String),
    #[error("GitHub gave no answer in {0} seconds. Check the runner's network, its proxy and its CA certificates.")]
    Silent(u64),
    #[error("GitHub's answer is not what its API describes.")]
    UnexpectedAnswer,
    #[error(
        "It would be larger than {} MiB, so no run could read it back. Split the stacks over several steps with `stacks` and `scope`.",
        limits::LOG_RECORD_BYTES / limits::MIB
    )]
    LedgerTooLarge,
    #[error("GitHub answered {status} ({}). {remedy}", reason(.message))]
    Refused { status: u16, message: String, remedy: Remedy },
}

#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum Remedy {
    #[error("Run this job again.")]
    RunAgain,
    #[error("The token's rate limit is used up. Run this job again later.")]
    WaitForRateLimit,
    #[error("The `github-token` input is wrong or has expired.")]
    CheckToken,
    #[error("Check that the job's `permissions` include `{0}`.")]
    GrantPermission(&'static str),
    #[error(
        "Check the team's name, and give the `teams-token` input a token that can read the organisation's members: one with the permission `Members: read`, or with the scope `read:org`. The workflow's own token cannot."
    )]
    GiveTeamsToken,
    #[error("GitHub refused the query as too costly. Run this job again, and report a bug if that happens each time.")]
    AskForLess,
    #[error("")]
    Unknown,
}

/// A request that failed for good.
#[derive(Debug, Clone, thiserror::Error)]
#[error("Could not {task}: {trouble}")]
pub struct Error {
    /// What the request was for. The words follow "Could not".
    pub task: String,
    pub trouble: Trouble,
}

impl Error {
    /// Whether GitHub itself failed, or could not be reached.
    pub fn is_outage(&self) -> bool {
        self.status().is_none_or(|status| status >= 500)
    }

    pub(super) fn is_too_large_a_query(&self) -> bool {
        matches!(self.trouble, Trouble::Refused { remedy: Remedy::AskForLess, .. })
    }

    /// The HTTP status, if GitHub answered.
    pub fn status(&self) -> Option<u16> {
        match self.trouble {
            Trouble::Refused { status, .. } => Some(status),
            _ => None,
        }
    }
}

fn reason(message: &str) -> String {
    if message.is_empty() { "no reason given".to_owned() } else { text::shorten(message, 400).into_owned() }
}
