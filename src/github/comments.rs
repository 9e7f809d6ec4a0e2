//! Comments on pull requests and issues. We read them by GraphQL, which alone tells who edited one and who we are.

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::{
    Result,
    client::{Client, optional},
    graphql::{Actor, Connection},
};
use crate::core::ids::PullNumber;
use crate::core::review::{self, Comment};

pub(super) const FRAGMENTS: &str = "
fragment Who on Actor { ... on User { databaseId } ... on Bot { databaseId } }
fragment Comments on IssueCommentConnection {
  pageInfo { hasNextPage endCursor }
  nodes { fullDatabaseId url body createdAt lastEditedAt author { ...Who } editor { ...Who } }
}";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Thread {
    Pull(PullNumber),
    Issue(u64),
}

#[async_trait(?Send)]
pub trait Comments {
    async fn comments(&self, thread: Thread) -> Result<Vec<Comment>>;

    /// Posts a new comment, or edits the one with the id `replacing`. Gives the comment's URL.
    async fn write_comment(&self, thread: Thread, replacing: Option<u64>, body: &str) -> Result<String>;
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CommentNode {
    full_database_id: Option<String>,
    url: String,
    body: String,
    created_at: Timestamp,
    last_edited_at: Option<Timestamp>,
    author: Option<Actor>,
    editor: Option<Actor>,
}

#[derive(Deserialize)]
struct CommentsAnswer {
    viewer: Actor,
    repository: Repository,
}

#[derive(Deserialize)]
struct Repository {
    #[serde(rename = "pullRequest", alias = "issue")]
    thread: Commented,
}

#[derive(Deserialize)]
struct Commented {
    comments: Connection<CommentNode>,
}

#[derive(Deserialize)]
struct Written {
    html_url: String,
}

/// Posts a comment that starts with `marker`, or edits the one that is there.
pub async fn upsert_comment(github: &dyn Comments, thread: Thread, marker: &str, body: &str) -> Result<String> {
    let comments = github.comments(thread).await?;
    let existing = review::find(&comments, marker);
    github.write_comment(thread, existing.map(|comment| comment.id), body).await
}

#[async_trait(?Send)]
impl Comments for Client {
    async fn comments(&self, thread: Thread) -> Result<Vec<Comment>> {
        if let Some(comments) = self.take_prefetched_comments(thread) {
            return Ok(comments);
        }
        let field = if matches!(thread, Thread::Pull(_)) { "pullRequest" } else { "issue" };
        let query = format!(
            "query Comments($owner: String!, $name: String!, $number: Int!, $after: String) {{
               viewer {{ databaseId }}
               repository(owner: $owner, name: $name) {{ {field}(number: $number) {{ comments(first: 100, after: $after) {{ ...Comments }} }} }}
             }}{FRAGMENTS}"
        );
        let (mut all, mut after) = (Vec::new(), None);
        loop {
            let variables = json!({"number": thread.number(), "after": after});
            let answer: CommentsAnswer = self
                .query(&format!("read the comments of #{}", thread.number()), thread.permission(), &query, variables)
                .await?;
            let page = answer.repository.thread.comments;
            let next = page.next_cursor();
            all.extend(seen_by(answer.viewer, page.into_page()));
            if next.is_none() || next == after {
                return Ok(all);
            }
            after = next;
        }
    }

    async fn write_comment(&self, thread: Thread, replacing: Option<u64>, text: &str) -> Result<String> {
        let call = |route: String| {
            self.call(&format!("write the comment on #{}", thread.number()), thread.permission(), &route)
        };
        let body = json!({"body": text});
        if let Some(id) = replacing {
            // If somebody has deleted the comment since we read it, we go on to post a new one.
            let edited = optional(self.transport.patch(&call(format!("issues/comments/{id}")), &body).await)?;
            if let Some(Written { html_url }) = edited {
                return Ok(html_url);
            }
        }
        let find_posted = async || {
            let comments = self.comments(thread).await?;
            let posted = comments.into_iter().rfind(|comment| comment.ours && comment.body.trim() == text.trim());
            Ok(posted.map(|comment| Written { html_url: comment.url }))
        };
        let post = call(format!("issues/{}/comments", thread.number()));
        Ok(self.transport.post(&post, &body, find_posted).await?.html_url)
    }
}

impl Client {
    /// Prefetched comments are used only once, because we may write a comment before the next read.
    fn take_prefetched_comments(&self, thread: Thread) -> Option<Vec<Comment>> {
        let Thread::Pull(number) = thread else { return None };
        self.prefetched.borrow_mut().get_mut(&number)?.comments.take()
    }
}

impl Thread {
    pub fn number(self) -> u64 {
        let (Self::Pull(PullNumber(number)) | Self::Issue(number)) = self;
        number
    }

    fn permission(self) -> &'static str {
        match self {
            Self::Pull(_) => "pull-requests: write",
            Self::Issue(_) => "issues: write",
        }
    }
}

/// The comments, each with whether the viewer wrote it and whether somebody else edited it.
pub(super) fn seen_by(viewer: Actor, nodes: Vec<CommentNode>) -> Vec<Comment> {
    let comment = |node: CommentNode| {
        let was_edited = node.last_edited_at.is_some() || node.editor.is_some();
        Some(Comment {
            id: node.full_database_id?.parse().ok()?,
            url: node.url,
            body: node.body,
            ours: viewer.is(node.author),
            edited_by_other: was_edited && !viewer.is(node.editor),
            written_at: node.last_edited_at.unwrap_or(node.created_at),
        })
    };
    nodes.into_iter().filter_map(comment).collect()
}
