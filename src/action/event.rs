//! The event that started the workflow.

use serde::{Deserialize, de::IgnoredAny};

use crate::{
    core::{review::Pull, text},
    github::{
        Thread,
        payload::{Login, RestPull},
    },
};

#[derive(Debug)]
pub struct Event {
    pub kind: Kind,
    pub default_branch: Option<String>,
    /// Where the payload does not say, the repository counts as public.
    pub private: bool,
    pub sender: Option<String>,
}

#[derive(Debug)]
pub enum Kind {
    PullRequest(Box<Proposal>),
    Push {
        reference: String,
        before: Option<String>,
        forced: bool,
        deleted: bool,
    },
    /// `None` for one that was edited or deleted.
    Comment(Option<Posted>),
    Dispatch,
    MergeGroup,
    Schedule,
    Other(String),
}

#[derive(Debug, Clone)]
pub struct Proposal {
    pub pull: Pull,
    pub base_commit: String,
    pub changed_files: Option<usize>,
}

#[derive(Debug, Clone)]
pub struct Posted {
    pub thread: Thread,
    pub id: u64,
    pub by: String,
    pub body: String,
    pub issue_body: String,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Payload {
    action: Option<String>,
    repository: Option<Repository>,
    sender: Option<Login>,
    pull_request: Option<serde_json::Value>,
    #[serde(rename = "ref")]
    reference: Option<String>,
    before: Option<String>,
    forced: bool,
    deleted: bool,
    issue: Option<Issue>,
    comment: Option<Comment>,
}

#[derive(Deserialize)]
struct Repository {
    default_branch: Option<String>,
    private: Option<bool>,
}

#[derive(Deserialize)]
struct Issue {
    number: u64,
    body: Option<String>,
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Comment {
    id: u64,
    body: Option<String>,
    user: Option<Login>,
}

impl Event {
    /// The error follows the words "the event's payload".
    pub fn parse(name: &str, json: &[u8]) -> Result<Self, String> {
        let payload: Payload =
            serde_json::from_slice(json).map_err(|error| format!("cannot be read at line {}", error.line()))?;
        let kind = match name {
            "pull_request" => {
                let pull = payload
                    .pull_request
                    .and_then(|pull| RestPull::deserialize(pull).ok())
                    .ok_or("has no pull request; deploy on `push` instead")?;
                let (base_commit, changed_files) = (pull.base.sha.clone(), pull.changed_files);
                let mut pull = Pull::from(pull);
                pull.open &= payload.action.as_deref() != Some("closed");
                Kind::PullRequest(Box::new(Proposal { pull, base_commit, changed_files }))
            }
            "push" => Kind::Push {
                reference: payload.reference.ok_or("has no `ref`")?,
                before: payload
                    .before
                    .filter(|commit| text::is_commit(commit) && commit.bytes().any(|digit| digit != b'0')),
                forced: payload.forced,
                deleted: payload.deleted,
            },
            "issue_comment" => {
                let (issue, comment) = payload.issue.zip(payload.comment).ok_or("has no comment")?;
                Kind::Comment(comment.user.filter(|_| payload.action.as_deref() == Some("created")).map(|user| {
                    Posted {
                        thread: if issue.pull_request.is_some() {
                            Thread::Pull(issue.number)
                        } else {
                            Thread::Issue(issue.number)
                        },
                        id: comment.id,
                        by: user.login,
                        body: comment.body.unwrap_or_default(),
                        issue_body: issue.body.unwrap_or_default(),
                    }
                }))
            }
            "workflow_dispatch" => Kind::Dispatch,
            "merge_group" => Kind::MergeGroup,
            "schedule" => Kind::Schedule,
            other => Kind::Other(other.to_owned()),
        };
        Ok(Self {
            kind,
            private: payload.repository.as_ref().is_some_and(|repository| repository.private == Some(true)),
            default_branch: payload.repository.and_then(|repository| repository.default_branch),
            sender: payload.sender.map(|sender| sender.login),
        })
    }
}
