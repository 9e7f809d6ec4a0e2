//! What went wrong with GitHub, and the few words that we leave on its deployments.

use crate::core::{
    ids::{PullNumber, StackId},
    text,
};

/// What a request is for. Its words follow "Could not".
#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum Task {
    #[error("read #{0}")]
    ReadPull(PullNumber),
    #[error("list the files of #{0}")]
    ListFiles(PullNumber),
    #[error("list the reviews of #{0}")]
    ListReviews(PullNumber),
    #[error("read a person's access to the repository")]
    ReadAccess,
    #[error("list the closed pull requests")]
    ListClosedPulls,
    #[error("find the pull requests of the pushed commits")]
    FindPulls,
    #[error("read the merged pull requests")]
    ReadMergedPulls,
    #[error("read the comments of #{0}")]
    ReadComments(u64),
    #[error("write the comment on #{0}")]
    WriteComment(u64),
    #[error("compare two commits")]
    Compare,
    #[error("list the files of a commit")]
    ListTree,
    #[error("list commits")]
    ListCommits,
    #[error("read a commit")]
    ReadCommit,
    #[error("read the config of a commit")]
    ReadConfig,
    #[error("read the marks of earlier runs")]
    ReadMarks,
    #[error("write the {0} mark")]
    WriteMark(&'static str),
    #[error("open the stack's deployment")]
    OpenDeployment,
    #[error("read a deployment's status")]
    ReadStatus,
    #[error("read whether a workflow run has ended")]
    ReadRun,
    #[error("close a deployment")]
    CloseDeployment,
    #[error("learn whose token this is")]
    ReadViewer,
    #[error("look for the drift issue")]
    FindIssue,
    #[error("open the drift issue")]
    OpenIssue,
    #[error("update the drift issue")]
    UpdateIssue,
}

/// Why a request failed.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Trouble {
    #[error("{0}. Check the runner's network, its proxy and its CA certificates.")]
    Unreachable(String),
    #[error("GitHub gave no answer in {0} seconds. Check the runner's network, its proxy and its CA certificates.")]
    Silent(u64),
    #[error("GitHub's answer is not what its API describes.")]
    UnexpectedAnswer,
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
    #[error("")]
    Unknown,
}

/// A request that failed for good.
#[derive(Debug, Clone, thiserror::Error)]
#[error("Could not {task}: {trouble}")]
pub struct FailedRequest {
    pub task: Task,
    pub trouble: Trouble,
}

/// Why no request can be made at all.
#[derive(Debug, thiserror::Error)]
pub enum BadEndpoint {
    #[error("The `github-token` input holds characters that no token has. Pass the token alone.")]
    Token,
    #[error("No HTTPS client could be set up: {0}. Check `SSL_CERT_FILE`.")]
    NoClient(String),
    #[error("`{0}` is not a URL.")]
    NoUrl(&'static str),
    #[error("`NODE_EXTRA_CA_CERTS` does not name a PEM file of certificates.")]
    ExtraCertificates,
    #[error("{0}")]
    Other(String),
}

/// The description of a deployment or of its status.
#[derive(Debug, thiserror::Error)]
pub enum Description<'a> {
    #[error("A run of Sluiceway: {0}")]
    Mark(&'static str),
    #[error("The run has ended")]
    RunEnded,
    #[error("Deployed: {0}")]
    Deployed(&'a StackId),
    #[error("Failed: {0}")]
    Failed(&'a StackId),
    #[error("Not deployed: {0}")]
    NotDeployed(&'a StackId),
}

impl FailedRequest {
    /// The HTTP status, if GitHub answered.
    /// Whether GitHub itself failed, or could not be reached.
    pub fn is_outage(&self) -> bool {
        self.status().is_none_or(|status| status >= 500)
    }

    pub fn status(&self) -> Option<u16> {
        match self.trouble {
            Trouble::Refused { status, .. } => Some(status),
            _ => None,
        }
    }
}

fn reason(message: &str) -> String {
    if message.is_empty() { "no reason given".to_owned() } else { text::shorten(message, 200).into_owned() }
}
