//! History and contents. The checkout holds one commit, so the rest comes from the API.

use std::collections::BTreeSet;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;

use super::{
    Client, Comparison, Files, Result,
    client::optional,
    pulls::RestFile,
    transport::{Answer, ApiCall, encoded, encoded_path},
};
use crate::core::{ledger::history::Commit, stack::claims::Changed, text};

const READ: &str = "contents: read";
/// A comparison lists no more files than this.
const MOST_FILES: usize = 300;
const MOST_PAGES: usize = 50;

#[derive(Deserialize)]
struct Page {
    status: String,
    total_commits: usize,
    commits: Vec<RestCommit>,
    files: Option<Vec<RestFile>>,
}

#[derive(Deserialize)]
struct RestCommit {
    sha: String,
    parents: Vec<Sha>,
}

#[derive(Deserialize)]
struct Sha {
    sha: String,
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

fn listed(files: Option<Vec<RestFile>>) -> Changed {
    let incomplete = files.as_ref().is_none_or(|files| files.len() >= MOST_FILES);
    Files { changes: files.into_iter().flatten().map(Into::into).collect(), incomplete }.changed()
}

impl Client {
    async fn compare_page(&self, base: &str, head: &str, page: usize) -> Result<Answer<Page>> {
        let route = self.route(&format!("compare/{}...{}", encoded_path(base), encoded_path(head)));
        self.transport.page(ApiCall { what: "compare two commits", permission: READ, route: &route }, page).await
    }

    pub(super) async fn compare_commits(&self, base: &str, head: &str) -> Result<Comparison> {
        let first = match self.compare_page(base, head, 1).await {
            // Either commit is gone, or they share no history.
            Err(error) if error.status == Some(404) => return Ok(Comparison::default()),
            other => other?.value,
        };
        let mut commits = first.commits;
        for page in 2..=MOST_PAGES {
            if commits.len() >= first.total_commits {
                break;
            }
            let more = self.compare_page(base, head, page).await?.value.commits;
            if more.is_empty() {
                break;
            }
            commits.extend(more);
        }
        let commit = |commit: RestCommit| Commit {
            id: commit.sha,
            parents: commit.parents.into_iter().map(|parent| parent.sha).collect(),
        };
        Ok(Comparison {
            related: true,
            descends: matches!(first.status.as_str(), "ahead" | "identical"),
            cut: commits.len() < first.total_commits,
            commits: commits.into_iter().map(commit).collect(),
            changed: listed(first.files),
        })
    }

    pub(super) async fn changed_files(&self, base: &str, head: &str) -> Result<Changed> {
        let changed = listed(optional(self.compare_page(base, head, 1).await)?.and_then(|page| page.value.files));
        if !changed.incomplete {
            return Ok(changed);
        }
        let (Some(old), Some(new)) = (self.tree(base).await?, self.tree(head).await?) else { return Ok(changed) };
        Ok(Changed::of(old.symmetric_difference(&new).map(|entry| &entry.path)))
    }

    /// Every file of a commit, if GitHub can list them all.
    async fn tree(&self, commit: &str) -> Result<Option<BTreeSet<TreeEntry>>> {
        let route = self.route(&format!("git/trees/{}?recursive=1", encoded(commit)));
        let tree: Option<Tree> = optional(
            self.transport.get(ApiCall { what: "list the files of a commit", permission: READ, route: &route }).await,
        )?;
        Ok(tree
            .filter(|tree| !tree.truncated)
            .map(|tree| tree.tree.into_iter().filter(|entry| entry.kind != "tree").collect()))
    }

    pub(super) async fn first_parent(&self, commit: &str) -> Result<Option<String>> {
        let route = self.route(&format!("git/commits/{}", encoded(commit)));
        let commit: RestCommit =
            self.transport.get(ApiCall { what: "read a commit", permission: READ, route: &route }).await?;
        Ok(commit.parents.into_iter().next().map(|parent| parent.sha))
    }

    /// The text of a file at a commit.
    pub async fn text_at(&self, commit: &str, file: &str) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Content {
            #[serde(default)]
            content: String,
        }
        let route = self.route(&format!("contents/{}?ref={}", encoded_path(file), encoded(commit)));
        let found: Option<Content> = optional(
            self.transport.get(ApiCall { what: "read the earlier config", permission: READ, route: &route }).await,
        )?;
        let bytes = found.and_then(|found| STANDARD.decode(found.content.replace('\n', "")).ok());
        Ok(bytes.and_then(|bytes| Some(text::decode(&bytes)?.into_owned())))
    }
}
