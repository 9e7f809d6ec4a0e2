//! History and contents. The checkout holds one commit, so the rest comes from the API.

use std::collections::BTreeSet;

use async_trait::async_trait;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;

use super::{
    Result,
    client::{Client, optional},
    files::{ChangedFiles, ListedFile},
    payload::Login,
    transport::{Answer, encoded, encoded_path},
};
use crate::core::ids::CommitId;
use crate::core::ledger::{Ancestry, Commit, Divergence};
use crate::core::stack::{Changed, FileChange};
use crate::core::text;

const READ: &str = "contents: read";
/// A comparison lists no more files than this.
const MOST_FILES: usize = 300;
const MOST_PAGES: usize = 50;

#[async_trait(?Send)]
pub trait Commits {
    /// Compares two commits. If either no longer exists, they count as unrelated.
    async fn compare(&self, base: &CommitId, head: Revision<'_>) -> Result<Comparison>;

    /// The files that differ between an ancestor and its descendant.
    async fn changed(&self, base: &CommitId, head: &CommitId) -> Result<Changed>;

    /// Every file, symlink and submodule of a commit, if GitHub can list them all.
    async fn files_at(&self, commit: &CommitId) -> Result<Option<Vec<String>>>;

    async fn first_parent(&self, commit: &CommitId) -> Result<Option<CommitId>>;

    /// The text of a file at a commit.
    async fn text_at(&self, commit: &CommitId, file: &str) -> Result<Option<String>>;

    /// The newest pushes to the branch. There are none if GitHub does not tell.
    async fn pushes_to(&self, branch: &str) -> Result<Vec<BranchPush>>;
}

/// Somebody moved a branch from one commit to another.
#[derive(Debug, Clone)]
pub struct BranchPush {
    pub before: CommitId,
    pub after: CommitId,
    pub by: String,
    pub is_forced: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum Revision<'a> {
    Commit(&'a CommitId),
    TipOf(&'a str),
}

/// How `head` relates to `base`.
#[derive(Debug, Clone, Default)]
pub struct Comparison {
    /// Both sides exist, and share some history.
    pub related: bool,
    /// `base` is `head` or one of its ancestors.
    pub descends: bool,
    /// The commits that `head` has and `base` lacks, oldest first.
    pub commits: Vec<Commit>,
    /// There are more commits than are listed.
    pub cut: bool,
    /// The changed files. GitHub lists only the first 300.
    pub changed: Changed,
    /// How each of those files changed. It is empty if GitHub could only tell which files differ.
    pub file_changes: Vec<FileChange>,
}

#[derive(Deserialize)]
struct Activity {
    before: CommitId,
    after: CommitId,
    actor: Option<Login>,
    activity_type: String,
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
        let first = match self.first_page(base, head).await {
            Ok(Some(first)) => first,
            Ok(None) => return self.compare_by_listing(base, head).await,
            // Either commit is gone, or they share no history.
            Err(error) if error.status() == Some(404) => return Ok(Comparison::default()),
            Err(error) => return Err(error),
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
        let files = changed_files(first.files);
        Ok(Comparison {
            related: true,
            descends: matches!(first.status.as_str(), "ahead" | "identical"),
            cut: commits.len() < first.total_commits,
            commits: commits.into_iter().map(Into::into).collect(),
            changed: files.changed(),
            file_changes: files.changes,
        })
    }

    async fn changed(&self, base: &CommitId, head: &CommitId) -> Result<Changed> {
        let page = optional(self.first_page(base, Revision::Commit(head)).await)?.flatten();
        let listed = changed_files(page.and_then(|page| page.files)).changed();
        if !listed.incomplete {
            return Ok(listed);
        }
        Ok(self.changed_by_trees(base, head).await?.unwrap_or(listed))
    }

    async fn files_at(&self, commit: &CommitId) -> Result<Option<Vec<String>>> {
        Ok(self.tree(commit).await?.map(|tree| tree.into_iter().map(|entry| entry.path).collect()))
    }

    async fn first_parent(&self, commit: &CommitId) -> Result<Option<CommitId>> {
        let call = self.call("read a commit", READ, &format!("git/commits/{}", encoded(commit.as_str())));
        let commit: RestCommit = self.transport.get(&call).await?;
        Ok(commit.parents.into_iter().next().map(|parent| parent.sha))
    }

    async fn text_at(&self, commit: &CommitId, file: &str) -> Result<Option<String>> {
        let route = format!("contents/{}?ref={}", encoded_path(file), encoded(commit.as_str()));
        if let Some(known) = self.texts.borrow().get(&route) {
            return Ok(known.clone());
        }
        let found = optional(self.transport.get(&self.call("read the config of a commit", READ, &route)).await)?;
        let bytes = found.and_then(|Content { content }| STANDARD.decode(content.replace('\n', "")).ok());
        let text = bytes.and_then(|bytes| text::decode(&bytes).map(String::from));
        self.texts.borrow_mut().insert(route, text.clone());
        Ok(text)
    }

    async fn pushes_to(&self, branch: &str) -> Result<Vec<BranchPush>> {
        let route = format!("activity?per_page=100&ref={}", Revision::TipOf(branch).encoded());
        let listed: Option<Vec<Activity>> =
            optional(self.transport.get(&self.call("learn who pushed to the branch", READ, &route)).await)?;
        let with_actor = |Activity { before, after, actor, activity_type }| {
            Some(BranchPush { before, after, by: actor?.login, is_forced: activity_type == "force_push" })
        };
        Ok(listed.into_iter().flatten().filter_map(with_actor).collect())
    }
}

impl Client {
    /// Gives `None` if GitHub cannot make the comparison, as happens with a very large commit.
    /// GitHub takes long to fail in this way, so we do not ask again in this run.
    async fn first_page(&self, base: &CommitId, head: Revision<'_>) -> Result<Option<ComparisonPage>> {
        if self.comparisons_fail.get() {
            return Ok(None);
        }
        match self.comparison_page(base, head, 1).await {
            Err(error) if matches!(error.status(), Some(422 | 500..)) => {
                self.comparisons_fail.set(true);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// Makes the comparison from the lists of both sides' commits and from their trees.
    async fn compare_by_listing(&self, base: &CommitId, head: Revision<'_>) -> Result<Comparison> {
        let (mut of_base, mut of_head) = (Ancestry::default(), Ancestry::default());
        for page in 1..=MOST_PAGES {
            for (ancestry, revision) in [(&mut of_base, Revision::Commit(base)), (&mut of_head, head)] {
                if !ancestry.is_whole {
                    let Some(listed) = self.commits_page(revision, page).await? else {
                        return Ok(Comparison::default());
                    };
                    ancestry.add(listed.value.into_iter().map(Into::into));
                    ancestry.is_whole = !listed.has_next;
                }
            }
            if let Some(Divergence { fork_point, tip, commits }) = of_head.since(&of_base) {
                let changed = self.changed_by_trees(&fork_point, &tip).await?.unwrap_or_else(Changed::unknown);
                let descends = of_head.holds(base);
                return Ok(Comparison { related: true, descends, commits, changed, ..Comparison::default() });
            }
            if of_base.is_whole && of_head.is_whole {
                return Ok(Comparison::default());
            }
        }
        Ok(Comparison { related: true, cut: true, changed: Changed::unknown(), ..Comparison::default() })
    }

    async fn commits_page(&self, of: Revision<'_>, page: usize) -> Result<Option<Answer<Vec<RestCommit>>>> {
        let call = self.call("list commits", READ, &format!("commits?sha={}", of.encoded()));
        optional(self.transport.page(&call, page).await)
    }

    async fn changed_by_trees(&self, base: &CommitId, head: &CommitId) -> Result<Option<Changed>> {
        if base == head {
            return Ok(Some(Changed::default()));
        }
        let (Some(old), Some(new)) = (self.tree(base).await?, self.tree(head).await?) else { return Ok(None) };
        Ok(Some(Changed::of(old.symmetric_difference(&new).map(|entry| &entry.path))))
    }

    async fn comparison_page(&self, base: &CommitId, head: Revision<'_>, page: usize) -> Result<ComparisonPage> {
        let route = format!("compare/{}...{}", encoded_path(base.as_str()), head.encoded());
        Ok(self.transport.page(&self.call("compare two commits", READ, &route), page).await?.value)
    }

    /// Every file of a commit, if GitHub can list them all.
    async fn tree(&self, commit: &CommitId) -> Result<Option<BTreeSet<TreeEntry>>> {
        let call = self.call(
            "list the files of a commit",
            READ,
            &format!("git/trees/{}?recursive=1", encoded(commit.as_str())),
        );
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

fn changed_files(files: Option<Vec<ListedFile>>) -> ChangedFiles {
    files.map_or(ChangedFiles::UNKNOWN, |files| ChangedFiles::listed(files, MOST_FILES))
}
