//! Comments. Only GraphQL tells who edited one, and who we are.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::{Client, Result, Thread, client::optional, transport::ApiCall};
use crate::core::review::Comment;

pub(super) const FRAGMENTS: &str = "
fragment Who on Actor { ... on User { databaseId } ... on Bot { databaseId } }
fragment Comments on IssueCommentConnection {
  pageInfo { hasNextPage endCursor }
  nodes { fullDatabaseId url body createdAt lastEditedAt author { ...Who } editor { ...Who } }
}";

#[derive(Deserialize, Clone, Copy, Default)]
#[serde(rename_all = "camelCase")]
pub(super) struct Who {
    database_id: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Connection<T> {
    pub page_info: PageInfo,
    pub nodes: Vec<Option<T>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PageInfo {
    pub has_next_page: bool,
    end_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Node {
    full_database_id: Option<String>,
    url: String,
    body: String,
    created_at: Timestamp,
    last_edited_at: Option<Timestamp>,
    author: Option<Who>,
    editor: Option<Who>,
}

#[derive(Deserialize)]
struct Written {
    html_url: String,
}

impl<T> Connection<T> {
    /// All of it, or nothing if there is another page.
    pub fn whole(self) -> Option<Vec<T>> {
        (!self.page_info.has_next_page).then(|| self.nodes.into_iter().flatten().collect())
    }
}

impl Node {
    /// Logins differ between the two APIs for a bot, so ids are compared.
    pub fn seen_by(self, viewer: Who) -> Option<Comment> {
        let is_us = |who: Option<Who>| {
            viewer.database_id.is_some() && who.and_then(|who| who.database_id) == viewer.database_id
        };
        Some(Comment {
            id: self.full_database_id?.parse().ok()?,
            url: self.url,
            body: self.body,
            ours: is_us(self.author),
            edited_by_other: (self.last_edited_at.is_some() || self.editor.is_some()) && !is_us(self.editor),
            written_at: self.last_edited_at.unwrap_or(self.created_at),
        })
    }
}

fn permission(thread: Thread) -> &'static str {
    match thread {
        Thread::Pull(_) => "pull-requests: write",
        Thread::Issue(_) => "issues: write",
    }
}

impl Client {
    pub(super) async fn list_comments(&self, thread: Thread) -> Result<Vec<Comment>> {
        #[derive(Deserialize)]
        struct Data {
            viewer: Who,
            repository: Repository,
        }
        #[derive(Deserialize)]
        struct Repository {
            #[serde(rename = "pullRequest", alias = "issue")]
            thread: Commented,
        }
        #[derive(Deserialize)]
        struct Commented {
            comments: Connection<Node>,
        }

        // A batch is good for one reading: the next may follow a write.
        if let Some(comments) =
            self.prefetched.borrow_mut().get_mut(&thread.number()).and_then(|read| read.comments.take())
        {
            return Ok(comments);
        }
        let field = if matches!(thread, Thread::Pull(_)) { "pullRequest" } else { "issue" };
        let query = format!(
            "query Comments($owner: String!, $name: String!, $number: Int!, $after: String) {{
               viewer {{ databaseId }}
               repository(owner: $owner, name: $name) {{ {field}(number: $number) {{ comments(first: 100, after: $after) {{ ...Comments }} }} }}
             }}{FRAGMENTS}"
        );
        let what = format!("read the comments of #{}", thread.number());
        let (mut all, mut after) = (Vec::new(), None);
        loop {
            let data: Data = self
                .query(&what, permission(thread), &query, json!({"number": thread.number(), "after": after}))
                .await?;
            let Connection { page_info, nodes } = data.repository.thread.comments;
            all.extend(nodes.into_iter().flatten().filter_map(|node| node.seen_by(data.viewer)));
            match page_info.end_cursor.filter(|cursor| page_info.has_next_page && after.as_ref() != Some(cursor)) {
                Some(cursor) => after = Some(cursor),
                None => return Ok(all),
            }
        }
    }

    pub(super) async fn put_comment(&self, thread: Thread, replacing: Option<u64>, text: &str) -> Result<String> {
        let (what, body) = (format!("write the comment on #{}", thread.number()), json!({"body": text}));
        let call = ApiCall { what: &what, permission: permission(thread), route: "" };
        if let Some(id) = replacing {
            let route = self.route(&format!("issues/comments/{id}"));
            // Somebody may have deleted it since we looked.
            if let Some(Written { html_url }) =
                optional(self.transport.patch(ApiCall { route: &route, ..call }, &body).await)?
            {
                return Ok(html_url);
            }
        }
        let look = async || {
            let posted = self
                .list_comments(thread)
                .await?
                .into_iter()
                .rfind(|comment| comment.ours && comment.body.trim() == text.trim());
            Ok(posted.map(|comment| Written { html_url: comment.url }))
        };
        let route = self.route(&format!("issues/{}/comments", thread.number()));
        Ok(self.transport.post(ApiCall { route: &route, ..call }, &body, look).await?.html_url)
    }
}
