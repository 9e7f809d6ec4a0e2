//! Pull requests: their facts, files and approvals, and which one brought a commit.

use std::collections::BTreeMap;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;

use super::{
    Result,
    client::{Client, Prefetched, optional},
    comments::{self, CommentNode},
    files::{ChangedFiles, ListedFile},
    graphql::{Actor, Batch, BatchQuery, Connection},
    payload::{Login, RestPull},
    transport::{PAGE, encoded},
};
use crate::core::ids::{CommitId, PullNumber};
use crate::core::limits::PULL_FILES;
use crate::core::review::{Approval, Pull, QueueEntry};

const READ: &str = "pull-requests: read";
/// Up to this many commits or pull requests are read one by one, and more in batches.
const FEW: usize = 5;
const PULLS_PER_BATCH: usize = 25;

const LINKS: BatchQuery = BatchQuery {
    name: "Links",
    beside: "",
    item_type: "GitObjectID",
    field: "object(oid: $item) { ...Linked }",
    fragments: &["
fragment Linked on Commit { oid associatedPullRequests(first: 10) { pageInfo { hasNextPage } nodes {
  number author { login } headRefOid baseRefName isCrossRepository closed mergedAt mergeCommit { oid } } } }"],
};

const DETAILS: BatchQuery = BatchQuery {
    name: "Details",
    beside: "viewer { databaseId }",
    item_type: "Int",
    field: "pullRequest(number: $item) { ...Details }",
    fragments: &[
        "
fragment Details on PullRequest { number comments(first: 100) { ...Comments }
  files(first: 100) { pageInfo { hasNextPage } nodes { path changeType } }
  reviews(first: 100) { pageInfo { hasNextPage } nodes { author { login } state submittedAt } } }",
        comments::FRAGMENTS,
    ],
};

const QUEUE: &str = "
query Queue($owner: String!, $name: String!, $branch: String!) { repository(owner: $owner, name: $name) {
  mergeQueue(branch: $branch) { entries(first: 100) { pageInfo { hasNextPage } nodes {
    position baseCommit { oid } headCommit { oid } pullRequest {
      number author { login } headRefOid baseRefName isCrossRepository closed mergedAt mergeCommit { oid } } } } } } }";

#[async_trait(?Send)]
pub trait Pulls {
    async fn pull(&self, number: PullNumber) -> Result<Pull>;

    async fn files(&self, number: PullNumber) -> Result<ChangedFiles>;

    /// The approvals that still stand, because they are their reviewers' latest verdicts.
    async fn approvals(&self, number: PullNumber) -> Result<Vec<Approval>>;

    async fn can_write(&self, login: &str) -> Result<bool>;

    /// Says that these pull requests are about to be read, so that many can be read in batches.
    async fn prefetch(&self, numbers: &[PullNumber]) -> Result<()>;

    /// The pull requests that GitHub links to each commit. Just after a merge, a link may still be missing.
    async fn pulls_of(&self, commits: &[CommitId]) -> Result<Vec<(CommitId, Pull)>>;

    /// The pull requests for the branch that were closed last.
    async fn closed_pulls(&self, branch: &str) -> Result<Vec<Pull>>;

    /// The front of the branch's merge queue, in order. GitHub builds groups for at most 100 entries at a time.
    async fn merge_queue(&self, branch: &str) -> Result<Vec<QueueEntry>>;
}

/// A reviewer's verdict, as REST lists it or, by the aliases, as GraphQL does.
#[derive(Deserialize)]
struct ListedReview {
    #[serde(alias = "author")]
    user: Option<Login>,
    state: String,
    #[serde(alias = "submittedAt")]
    submitted_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Access {
    permission: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LinkedCommit {
    oid: CommitId,
    associated_pull_requests: Connection<GraphPull>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GraphPull {
    number: PullNumber,
    author: Option<Login>,
    head_ref_oid: CommitId,
    base_ref_name: String,
    is_cross_repository: bool,
    closed: bool,
    merged_at: Option<Timestamp>,
    merge_commit: Option<GraphCommit>,
}

#[derive(Deserialize)]
struct GraphCommit {
    oid: CommitId,
}

#[derive(Deserialize)]
struct QueueAnswer {
    repository: QueueRepository,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct QueueRepository {
    merge_queue: Option<GraphQueue>,
}

#[derive(Deserialize)]
struct GraphQueue {
    entries: Connection<GraphEntry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GraphEntry {
    position: i64,
    base_commit: Option<GraphCommit>,
    head_commit: Option<GraphCommit>,
    pull_request: GraphPull,
}

#[derive(Deserialize)]
struct Details {
    number: PullNumber,
    comments: Connection<CommentNode>,
    files: Option<Connection<ListedFile>>,
    reviews: Option<Connection<ListedReview>>,
}

#[async_trait(?Send)]
impl Pulls for Client {
    async fn pull(&self, number: PullNumber) -> Result<Pull> {
        let call = self.call(&format!("read #{number}"), READ, &format!("pulls/{number}"));
        Ok(self.transport.get::<RestPull>(&call).await?.into())
    }

    async fn files(&self, number: PullNumber) -> Result<ChangedFiles> {
        if let Some(files) = self.prefetched.borrow().get(&number).and_then(|read| read.files.clone()) {
            return Ok(files);
        }
        let call = self.call(&format!("list the files of #{number}"), READ, &format!("pulls/{number}/files"));
        match self.transport.list(&call, PULL_FILES / PAGE).await {
            Ok(listed) => Ok(ChangedFiles::listed(listed.value, PULL_FILES)),
            // The diff is too large for GitHub to make.
            Err(error) if error.status() == Some(422) => Ok(ChangedFiles::UNKNOWN),
            Err(error) => Err(error),
        }
    }

    async fn approvals(&self, number: PullNumber) -> Result<Vec<Approval>> {
        if let Some(approvals) = self.prefetched.borrow().get(&number).and_then(|read| read.approvals.clone()) {
            return Ok(approvals);
        }
        let call = self.call(&format!("list the reviews of #{number}"), READ, &format!("pulls/{number}/reviews"));
        let listed = self.transport.list(&call, 100).await?;
        // A page that was not read may hold a dismissal.
        let approvals = if listed.has_next { Vec::new() } else { approvals_among(listed.value) };
        self.prefetched.borrow_mut().entry(number).or_default().approvals = Some(approvals.clone());
        Ok(approvals)
    }

    async fn merge_queue(&self, branch: &str) -> Result<Vec<QueueEntry>> {
        let answer: QueueAnswer = self.query("read the merge queue", READ, QUEUE, json!({"branch": branch})).await?;
        let mut entries = answer.repository.merge_queue.map(|queue| queue.entries.into_page()).unwrap_or_default();
        entries.sort_by_key(|entry| entry.position);
        let entries = entries.into_iter().map(|entry| QueueEntry {
            pull: entry.pull_request.into(),
            base: entry.base_commit.map(|commit| commit.oid),
            head: entry.head_commit.map(|commit| commit.oid),
        });
        Ok(entries.collect())
    }

    async fn can_write(&self, login: &str) -> Result<bool> {
        if let Some(known) = self.writers.borrow().get(login) {
            return Ok(*known);
        }
        let route = format!("collaborators/{}/permission", encoded(login));
        let access = optional(
            self.transport.get(&self.call("read a person's access to the repository", "contents: read", &route)).await,
        )?;
        let writes = access.is_some_and(|Access { permission }| matches!(&*permission, "admin" | "maintain" | "write"));
        self.writers.borrow_mut().insert(login.to_owned(), writes);
        Ok(writes)
    }

    async fn prefetch(&self, numbers: &[PullNumber]) -> Result<()> {
        if numbers.len() <= FEW {
            return Ok(());
        }
        // A pull request that is too large for a query of its own is read piece by piece when it is needed.
        let task = "read the merged pull requests";
        let (batches, _) = self.in_batches::<Details, _>(task, &DETAILS, numbers, PULLS_PER_BATCH).await?;
        for batch in batches {
            let viewer = batch.viewer;
            let read = batch.into_answers().map(|details| (details.number, details.seen_by(viewer)));
            self.prefetched.borrow_mut().extend(read);
        }
        Ok(())
    }

    async fn pulls_of(&self, commits: &[CommitId]) -> Result<Vec<(CommitId, Pull)>> {
        let (task, mut found) = ("find the pull requests of the pushed commits", Vec::new());
        let (batches, one_by_one) = match commits.len() {
            ..=FEW => (Vec::new(), commits.to_vec()),
            _ => self.in_batches(task, &LINKS, commits, PAGE).await?,
        };
        for LinkedCommit { oid, associated_pull_requests } in batches.into_iter().flat_map(Batch::into_answers) {
            found.extend(associated_pull_requests.into_page().into_iter().map(|pull| (oid.clone(), pull.into())));
        }
        for commit in one_by_one {
            let call = self.call(task, READ, &format!("commits/{commit}/pulls"));
            let pulls: Vec<RestPull> = self.transport.list(&call, 3).await?.value;
            found.extend(pulls.into_iter().map(|pull| (commit.clone(), pull.into())));
        }
        Ok(found)
    }

    async fn closed_pulls(&self, branch: &str) -> Result<Vec<Pull>> {
        let route = format!("pulls?state=closed&base={}&sort=updated&direction=desc", encoded(branch));
        let pulls: Vec<RestPull> =
            self.transport.list(&self.call("list the closed pull requests", READ, &route), 1).await?.value;
        Ok(pulls.into_iter().map(Into::into).collect())
    }
}

impl Details {
    fn seen_by(self, viewer: Actor) -> Prefetched {
        let mut files = self.files.and_then(Connection::into_whole);
        files.take_if(|files| files.iter().any(ListedFile::lacks_old_name));
        Prefetched {
            comments: self.comments.into_whole().map(|nodes| comments::seen_by(viewer, nodes)),
            files: files.map(|files| ChangedFiles::listed(files, PULL_FILES)),
            approvals: self.reviews.and_then(Connection::into_whole).map(approvals_among),
        }
    }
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
            merged_by: None,
        }
    }
}

/// Keeps each reviewer's latest verdict if it is an approval. A review that only comments is not a verdict.
fn approvals_among(reviews: Vec<ListedReview>) -> Vec<Approval> {
    let mut approved_at: BTreeMap<String, Timestamp> = BTreeMap::new();
    for review in reviews {
        let Some(Login { login }) = review.user else { continue };
        match (review.state.as_str(), review.submitted_at) {
            ("COMMENTED" | "PENDING", _) => {}
            ("APPROVED", Some(time)) => drop(approved_at.insert(login, time)),
            _ => drop(approved_at.remove(&login)),
        }
    }
    approved_at.into_iter().map(|(by, at)| Approval { by, at }).collect()
}

impl Client {
    /// Asks for up to `size` items in one query, and for half as many whenever GitHub finds a query too large.
    /// Gives the answers, and the items that were too much even alone.
    async fn in_batches<T: DeserializeOwned, Item: Serialize + Clone>(
        &self,
        task: &str,
        batch_query: &BatchQuery,
        mut items: &[Item],
        mut size: usize,
    ) -> Result<(Vec<Batch<T>>, Vec<Item>)> {
        let (mut batches, mut too_large) = (Vec::new(), Vec::new());
        while !items.is_empty() {
            let (chunk, rest) = items.split_at(size.min(items.len()));
            let (query, variables) = batch_query.for_items(chunk);
            match self.query(task, READ, &query, variables).await {
                Ok(batch) => batches.push(batch),
                Err(error) if !error.is_too_large_a_query() => return Err(error),
                Err(_) if chunk.len() == 1 => too_large.extend_from_slice(chunk),
                Err(_) => {
                    size = chunk.len() / 2;
                    continue;
                }
            }
            items = rest;
        }
        Ok((batches, too_large))
    }
}
