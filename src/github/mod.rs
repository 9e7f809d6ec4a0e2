//! The few things that Sluiceway asks of GitHub.

mod client;
mod comments;
mod commits;
mod deployments;
mod issues;
pub mod payload;
mod pulls;
mod transport;

use async_trait::async_trait;
pub use client::Client;
pub use issues::Issue;
pub use transport::{Endpoint, Transport};

use crate::core::{
    diff::code::Code,
    ledger::{
        history::Commit,
        mark::{Body, Mark},
    },
    review::{self, Approval, Comment, Pull},
    stack::{
        Stack,
        claims::{Changed, FileChange},
        scope::Scope,
    },
};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub status: Option<u16>,
    /// What failed, why, and the fix.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Thread {
    Pull(u64),
    Issue(u64),
}

#[derive(Debug, Clone, Default)]
pub struct Files {
    pub changes: Vec<FileChange>,
    pub incomplete: bool,
}

/// How `head` stands to `base`.
#[derive(Debug, Clone, Default)]
pub struct Comparison {
    /// Both sides exist, and share some history.
    pub related: bool,
    /// `base` is `head` or one of its ancestors.
    pub descends: bool,
    /// Those that `head` has and `base` has not, oldest first.
    pub commits: Vec<Commit>,
    /// There are more commits than are listed.
    pub cut: bool,
    /// Cut at 300 files.
    pub changed: Changed,
}

/// Whose marks: a scope's, on a deploy branch.
#[derive(Debug, Clone, Copy)]
pub struct MarkSeries<'a> {
    pub scope: &'a Scope,
    pub branch: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Success,
    Failure,
    /// The tool never ran.
    Inactive,
}

#[async_trait(?Send)]
pub trait GitHub {
    async fn pull(&self, number: u64) -> Result<Pull>;

    async fn files(&self, number: u64) -> Result<Files>;

    /// The standing approval of each reviewer who has one.
    async fn approvals(&self, number: u64) -> Result<Vec<Approval>>;

    async fn can_write(&self, login: &str) -> Result<bool>;

    /// Says that these pull requests are about to be read, so that many can be read in batches.
    async fn prefetch(&self, _numbers: &[u64]) -> Result<()> {
        Ok(())
    }

    /// The pull requests that GitHub links to each commit, so far.
    async fn pulls_of(&self, commits: &[String]) -> Result<Vec<(String, Pull)>>;

    /// The pull requests for the branch that were closed last.
    async fn closed_pulls(&self, branch: &str) -> Result<Vec<Pull>>;

    async fn comments(&self, thread: Thread) -> Result<Vec<Comment>>;

    /// Posts the comment, or puts it in the place of an earlier one. Gives its URL.
    async fn write_comment(&self, thread: Thread, replacing: Option<u64>, body: &str) -> Result<String>;

    /// Each side is a commit or `refs/heads/<branch>`. A commit that is gone descends from nothing.
    async fn compare(&self, base: &str, head: &str) -> Result<Comparison>;

    /// The files that differ between an ancestor and its descendant.
    async fn changed(&self, base: &str, head: &str) -> Result<Changed>;

    async fn parent(&self, commit: &str) -> Result<Option<String>>;

    /// The newest marks, or with `all` as many as can be had, newest first; and whether there are more.
    async fn marks(&self, series: MarkSeries<'_>, all: bool) -> Result<(Vec<Mark>, bool)>;

    /// The newest finished mark of each scope on a commit.
    async fn finished_marks_on(&self, commit: &str, branch: &str) -> Result<Vec<Mark>>;

    async fn write_mark(&self, series: MarkSeries<'_>, commit: &str, body: Body) -> Result<Mark>;

    /// Whether a mark or a deployment has been closed.
    async fn is_closed(&self, id: u64) -> Result<bool>;

    async fn open_deployment(&self, scope: &Scope, commit: &str, stack: &Stack, code: Code) -> Result<u64>;

    /// Closes a mark or a deployment.
    async fn close(&self, id: u64, ending: Ending, description: &str) -> Result<()>;
}

impl Thread {
    pub fn number(self) -> u64 {
        let (Self::Pull(number) | Self::Issue(number)) = self;
        number
    }
}

impl Files {
    pub fn changed(&self) -> Changed {
        Changed { incomplete: self.incomplete, ..Changed::of(self.changes.iter().flat_map(FileChange::paths)) }
    }
}

/// Posts a comment that starts with `marker`, or edits the one that is there.
pub async fn upsert_comment(github: &dyn GitHub, thread: Thread, marker: &str, body: &str) -> Result<String> {
    let comments = github.comments(thread).await?;
    github.write_comment(thread, review::find(&comments, marker).map(|comment| comment.id), body).await
}
