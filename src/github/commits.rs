//! History and contents. The checkout holds one commit, so the rest comes from the API.

use std::collections::BTreeSet;

use async_trait::async_trait;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;

use super::{
    Result,
    client::{Client, optional},
    files::{ChangedFiles, ListedFile},
    transport::{encoded, encoded_path},
};
use crate::{
    core::{ids::CommitId, ledger::history::Commit, stack::claims::Changed, text},
    render::github::Task,
};

const READ: &str = "contents: read";
/// A comparison lists no more files than this.
const MOST_FILES: usize = 300;
const MOST_PAGES: usize = 50;

#[async_trait(?Send)]
pub trait Commits {
    /// A commit that is gone descends from nothing.
    async fn compare(&self, base: &CommitId, head: Revision<'_>) -> Result<Comparison>;

    /// The files that differ between an ancestor and its descendant.
    async fn changed(&self, base: &CommitId, head: &CommitId) -> Result<Changed>;

    async fn first_parent(&self, commit: &CommitId) -> Result<Option<CommitId>>;

    /// The text of a file at a commit.
    async fn text_at(&self, commit: &CommitId, file: &str) -> Result<Option<String>>;
}

#[derive(Debug, Clone, Copy)]
pub enum Revision<'a> {
    Commit(&'a CommitId),
    TipOf(&'a str),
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
    /// GitHub lists only the first 300 of these.
    pub changed: Changed,
}

#[derive(Deserialize)]
struct ComparisonPage {
    status: String,
    total_commits: usize,
    commits: Vec<RestCommit>,
    files: Option<Vec<ListedFile>>,
}

#[derive(Deserialize)]
struct RestCommit {
    sha: CommitId,
    parents: Vec<Parent>,
}

#[derive(Deserialize)]
struct Parent {
    sha: CommitId,
}

#[derive(Deserialize)]
struct Tree {
    truncated: bool,
    tree: Vec<TreeEntry>,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct TreeEntry {
    path: String,
    mode: String,
    #[serde(rename = "type")]
    kind: String,
    sha: String,
}

#[derive(Deserialize)]
struct Content {
    #[serde(default)]
    content: String,
}

#[async_trait(?Send)]
impl Commits for Client {
    async fn compare(&self, base: &CommitId, head: Revision<'_>) -> Result<Comparison> {
        let first = match self.comparison_page(base, head, 1).await {
            // Either commit is gone, or they share no history.
            Err(error) if error.status() == Some(404) => return Ok(Comparison::default()),
            other => other?,
        };
        let mut commits = first.commits;
        for page in 2..=MOST_PAGES {
            if commits.len() >= first.total_commits {
                break;
            }
            let more = self.comparison_page(base, head, page).await?.commits;
            if more.is_empty() {
                break;
            }
            commits.extend(more);
        }
        Ok(Comparison {
            related: true,
            descends: matches!(first.status.as_str(), "ahead" | "identical"),
            cut: commits.len() < first.total_commits,
            commits: commits.into_iter().map(Into::into).collect(),
            changed: changed_in(first.files),
        })
    }

    async fn changed(&self, base: &CommitId, head: &CommitId) -> Result<Changed> {
        let page = optional(self.comparison_page(base, Revision::Commit(head), 1).await)?;
        let listed = changed_in(page.and_then(|page| page.files));
        if !listed.incomplete {
            return Ok(listed);
        }
        let (Some(old), Some(new)) = (self.tree(base).await?, self.tree(head).await?) else { return Ok(listed) };
        Ok(Changed::of(old.symmetric_difference(&new).map(|entry| &entry.path)))
    }

    async fn first_parent(&self, commit: &CommitId) -> Result<Option<CommitId>> {
        let call = self.call(Task::ReadCommit, READ, &format!("git/commits/{}", encoded(commit.as_str())));
        let commit: RestCommit = self.transport.get(&call).await?;
        Ok(commit.parents.into_iter().next().map(|parent| parent.sha))
    }

    async fn text_at(&self, commit: &CommitId, file: &str) -> Result<Option<String>> {
        let route = format!("contents/{}?ref={}", encoded_path(file), encoded(commit.as_str()));
        let found = optional(self.transport.get(&self.call(Task::ReadEarlierConfig, READ, &route)).await)?;
        let Some(Content { content }) = found else { return Ok(None) };
        let Ok(bytes) = STANDARD.decode(content.replace('\n', "")) else { return Ok(None) };
        Ok(text::decode(&bytes).map(Into::into))
    }
}

impl Client {
    async fn comparison_page(&self, base: &CommitId, head: Revision<'_>, page: usize) -> Result<ComparisonPage> {
        let route = format!("compare/{}...{}", encoded_path(base.as_str()), head.encoded());
        Ok(self.transport.page(&self.call(Task::Compare, READ, &route), page).await?.value)
    }

    /// Every file of a commit, if GitHub can list them all.
    async fn tree(&self, commit: &CommitId) -> Result<Option<BTreeSet<TreeEntry>>> {
        let call = self.call(Task::ListTree, READ, &format!("git/trees/{}?recursive=1", encoded(commit.as_str())));
        Ok(match optional(self.transport.get(&call).await)? {
            Some(Tree { truncated: false, tree }) => {
                Some(tree.into_iter().filter(|entry| entry.kind != "tree").collect())
            }
            _ => None,
        })
    }
}

impl Revision<'_> {
    fn encoded(self) -> String {
        match self {
            Self::Commit(commit) => encoded_path(commit.as_str()),
            Self::TipOf(branch) => encoded_path(&format!("refs/heads/{branch}")),
        }
    }
}

impl From<RestCommit> for Commit {
    fn from(commit: RestCommit) -> Self {
        Self { id: commit.sha, parents: commit.parents.into_iter().map(|parent| parent.sha).collect() }
    }
}

fn changed_in(files: Option<Vec<ListedFile>>) -> Changed {
    files.map_or_else(Changed::unknown, |files| ChangedFiles::listed(files, MOST_FILES).changed())
}
