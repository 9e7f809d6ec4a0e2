//! Pull requests: their facts, files and approvals, and which one brought a commit.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Client, Files, Result,
    client::optional,
    comments::{self, Connection, Who},
    payload::{Login, RestPull},
    transport::{ApiCall, PAGE, encoded},
};
use crate::core::{
    limits::PULL_FILES,
    review::{Approval, Comment, Pull},
    stack::claims::FileChange,
};

const READ: &str = "pull-requests: read";
/// Up to this many are read one by one.
const FEW: usize = 5;
const PULLS_PER_BATCH: usize = 25;

/// What a batch gave of a pull request. A part is missing where one page did not hold it.
#[derive(Default)]
pub(super) struct Prefetched {
    pub comments: Option<Vec<Comment>>,
    files: Option<Files>,
    approvals: Option<Vec<Approval>>,
}

#[derive(Deserialize)]
pub(super) struct RestFile {
    #[serde(alias = "path")]
    filename: String,
    #[serde(alias = "changeType")]
    status: String,
    previous_filename: Option<String>,
    patch: Option<String>,
}

#[derive(Deserialize)]
struct Review {
    #[serde(alias = "author")]
    user: Option<Login>,
    state: String,
    #[serde(alias = "submittedAt")]
    submitted_at: Option<Timestamp>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GraphPull {
    number: u64,
    author: Option<Login>,
    head_ref_oid: String,
    base_ref_name: String,
    is_cross_repository: bool,
    closed: bool,
    merged_at: Option<Timestamp>,
    merge_commit: Option<Oid>,
}

#[derive(Deserialize)]
struct Oid {
    oid: String,
}

/// A batch's answers, by alias.
#[derive(Deserialize)]
struct Batch<T> {
    #[serde(default)]
    viewer: Who,
    repository: BTreeMap<String, Option<T>>,
}

impl From<GraphPull> for Pull {
    fn from(pull: GraphPull) -> Self {
        Self {
            number: pull.number,
            author: pull.author.map(|author| author.login),
            head: pull.head_ref_oid,
            target: pull.base_ref_name,
            from_fork: pull.is_cross_repository,
            open: !pull.closed,
            merged_at: pull.merged_at,
            merge_commit: pull.merge_commit.map(|commit| commit.oid),
        }
    }
}

impl From<RestFile> for FileChange {
    fn from(file: RestFile) -> Self {
        let removed_lines =
            |patch: String| patch.lines().filter_map(|line| Some(format!("{}\n", line.strip_prefix('-')?))).collect();
        match (file.status.to_ascii_lowercase().as_str(), file.previous_filename) {
            ("added" | "copied", _) => Self::Added(file.filename),
            ("removed" | "deleted", _) => Self::Removed(file.filename, file.patch.map(removed_lines)),
            (_, Some(from)) => Self::Renamed { from, to: file.filename },
            _ => Self::Modified(file.filename),
        }
    }
}

/// Each reviewer's last verdict counts. A mere comment changes none.
fn standing(reviews: Vec<Review>) -> Vec<Approval> {
    let verdicts = reviews.into_iter().filter(|review| !matches!(review.state.as_str(), "COMMENTED" | "PENDING"));
    let last: BTreeMap<String, Option<Timestamp>> = verdicts
        .filter_map(|review| Some((review.user?.login, review.submitted_at.filter(|_| review.state == "APPROVED"))))
        .collect();
    last.into_iter().filter_map(|(by, at)| Some(Approval { by, at: at? })).collect()
}

impl Client {
    pub(super) async fn get_pull(&self, number: u64) -> Result<Pull> {
        let (what, route) = (format!("read #{number}"), self.route(&format!("pulls/{number}")));
        Ok(self.transport.get::<RestPull>(ApiCall { what: &what, permission: READ, route: &route }).await?.into())
    }

    pub(super) async fn list_files(&self, number: u64) -> Result<Files> {
        if let Some(files) = self.prefetched.borrow().get(&number).and_then(|read| read.files.clone()) {
            return Ok(files);
        }
        let (what, route) = (format!("list the files of #{number}"), self.route(&format!("pulls/{number}/files")));
        match self
            .transport
            .list::<RestFile>(ApiCall { what: &what, permission: READ, route: &route }, PULL_FILES / PAGE)
            .await
        {
            Ok(listed) => Ok(Files {
                incomplete: listed.value.len() >= PULL_FILES,
                changes: listed.value.into_iter().map(Into::into).collect(),
            }),
            // The diff is too large for GitHub to make.
            Err(error) if error.status == Some(422) => Ok(Files { incomplete: true, ..Files::default() }),
            Err(error) => Err(error),
        }
    }

    pub(super) async fn list_approvals(&self, number: u64) -> Result<Vec<Approval>> {
        if let Some(approvals) = self.prefetched.borrow().get(&number).and_then(|read| read.approvals.clone()) {
            return Ok(approvals);
        }
        let (what, route) = (format!("list the reviews of #{number}"), self.route(&format!("pulls/{number}/reviews")));
        let listed = self.transport.list(ApiCall { what: &what, permission: READ, route: &route }, 100).await?;
        // An unread page may hold a dismissal.
        Ok(if listed.has_next { Vec::new() } else { standing(listed.value) })
    }

    pub(super) async fn has_write_access(&self, login: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct Access {
            permission: String,
        }
        if let Some(known) = self.writers.borrow().get(login) {
            return Ok(*known);
        }
        let route = self.route(&format!("collaborators/{}/permission", encoded(login)));
        let call =
            ApiCall { what: "read a person's access to the repository", permission: "contents: read", route: &route };
        let writes = optional(self.transport.get::<Access>(call).await)?
            .is_some_and(|access| matches!(access.permission.as_str(), "admin" | "maintain" | "write"));
        self.writers.borrow_mut().insert(login.to_owned(), writes);
        Ok(writes)
    }

    pub(super) async fn list_closed(&self, branch: &str) -> Result<Vec<Pull>> {
        let route = self.route(&format!("pulls?state=closed&base={}&sort=updated&direction=desc", encoded(branch)));
        let listed = self
            .transport
            .list::<RestPull>(ApiCall { what: "list the closed pull requests", permission: READ, route: &route }, 1)
            .await?;
        Ok(listed.value.into_iter().map(Into::into).collect())
    }

    pub(super) async fn linked_pulls(&self, commits: &[String]) -> Result<Vec<(String, Pull)>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Linked {
            oid: String,
            associated_pull_requests: Connection<GraphPull>,
        }
        const WHAT: &str = "find the pull requests of the pushed commits";
        const FRAGMENT: &str =
            "fragment Linked on Commit { oid associatedPullRequests(first: 10) { pageInfo { hasNextPage } nodes {
            number author { login } headRefOid baseRefName isCrossRepository closed mergedAt mergeCommit { oid } } } }";

        let mut found = Vec::new();
        if commits.len() <= FEW {
            for commit in commits {
                let route = self.route(&format!("commits/{commit}/pulls"));
                let listed =
                    self.transport.list::<RestPull>(ApiCall { what: WHAT, permission: READ, route: &route }, 3).await?;
                found.extend(listed.value.into_iter().map(|pull| (commit.clone(), pull.into())));
            }
            return Ok(found);
        }
        for chunk in commits.chunks(PAGE) {
            let (query, variables) =
                batch("Links", "", chunk, "GitObjectID", |variable| format!("object(oid: {variable}) {{ ...Linked }}"));
            let answer: Batch<Linked> = self.query(WHAT, READ, &format!("{query}\n{FRAGMENT}"), variables).await?;
            for Linked { oid, associated_pull_requests } in answer.repository.into_values().flatten() {
                found.extend(
                    associated_pull_requests.nodes.into_iter().flatten().map(|pull| (oid.clone(), pull.into())),
                );
            }
        }
        Ok(found)
    }

    pub(super) async fn read_in_batches(&self, numbers: &[u64]) -> Result<()> {
        #[derive(Deserialize)]
        struct Details {
            number: u64,
            comments: Connection<comments::Node>,
            files: Option<Connection<RestFile>>,
            reviews: Option<Connection<Review>>,
        }
        const FRAGMENT: &str = "fragment Details on PullRequest { number comments(first: 100) { ...Comments }
            files(first: 100) { pageInfo { hasNextPage } nodes { path changeType } }
            reviews(first: 100) { pageInfo { hasNextPage } nodes { author { login } state submittedAt } } }";

        for chunk in numbers.chunks(PULLS_PER_BATCH).filter(|_| numbers.len() > FEW) {
            let field = |variable: &str| format!("pullRequest(number: {variable}) {{ ...Details }}");
            let (query, variables) = batch("Details", "viewer { databaseId }", chunk, "Int", field);
            let query = format!("{query}\n{FRAGMENT}{}", comments::FRAGMENTS);
            let answer: Batch<Details> = self.query("read the merged pull requests", READ, &query, variables).await?;
            for details in answer.repository.into_values().flatten() {
                // GraphQL does not give a renamed file's old name.
                let files = details
                    .files
                    .and_then(Connection::whole)
                    .filter(|files| files.iter().all(|file| file.status != "RENAMED"));
                let read = Prefetched {
                    comments: details
                        .comments
                        .whole()
                        .map(|nodes| nodes.into_iter().filter_map(|node| node.seen_by(answer.viewer)).collect()),
                    files: files
                        .map(|files| Files { changes: files.into_iter().map(Into::into).collect(), incomplete: false }),
                    approvals: details.reviews.and_then(Connection::whole).map(standing),
                };
                self.prefetched.borrow_mut().insert(details.number, read);
            }
        }
        Ok(())
    }
}

/// A query that asks the repository for one field per item, with its variables.
fn batch<T: serde::Serialize>(
    name: &str,
    beside: &str,
    items: &[T],
    kind: &str,
    field: impl Fn(&str) -> String,
) -> (String, Value) {
    let (mut declared, mut fields, mut variables) = (String::new(), String::new(), json!({}));
    for (index, item) in items.iter().enumerate() {
        declared += &format!(", $v{index}: {kind}!");
        fields += &format!("v{index}: {}\n", field(&format!("$v{index}")));
        variables[format!("v{index}")] = json!(item);
    }
    let query = format!(
        "query {name}($owner: String!, $name: String!{declared}) {{ {beside} repository(owner: $owner, name: $name) {{\n{fields}}} }}"
    );
    (query, variables)
}
