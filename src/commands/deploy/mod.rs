//! Deploys: after a merge by the reviews, or on a person's word.

pub mod confirm;
mod dependency;
pub mod item;
mod landed;
mod ledger;
pub mod merge;
mod range;
pub mod rollout;

use std::time::Duration;

pub use range::Push;

use super::Run;
use crate::github::{self, Comparison, GitHub, MarkSeries};

/// Just after a push, GitHub may still show the branch as it was.
const CATCH_UP: Duration = Duration::from_secs(2);

/// A run on a commit of the deploy branch.
#[derive(Clone, Copy)]
pub struct BranchRun<'a> {
    pub run: &'a Run<'a>,
    pub github: &'a dyn GitHub,
    pub branch: &'a str,
    pub commit: &'a str,
}

impl<'a> BranchRun<'a> {
    /// How the branch's live tip stands to our commit. A branch that cannot be found is a fault, not a forced push.
    pub async fn ahead(&self) -> github::Result<Comparison> {
        let tip = format!("refs/heads/{}", self.branch);
        let mut ahead = self.github.compare(self.commit, &tip).await?;
        if !ahead.descends {
            tokio::time::sleep(CATCH_UP).await;
            ahead = self.github.compare(self.commit, &tip).await?;
        }
        if ahead.related {
            return Ok(ahead);
        }
        let message = format!(
            "GitHub finds no branch `{}` that shares history with this commit. Check `deploy-branch`, and that the job's `permissions` include `contents: read`.",
            self.branch
        );
        Err(github::Error { status: None, message })
    }

    fn series(&self) -> MarkSeries<'a> {
        MarkSeries { scope: self.run.scope, branch: self.branch }
    }
}
