//! The event that started the workflow.

use serde::{Deserialize, de::IgnoredAny};

use crate::core::ids::{CommitId, PullNumber};
use crate::core::review::Pull;
use crate::github::{
    Thread,
    payload::{Login, RestPull},
};

#[derive(Debug)]
pub struct Event {
    pub kind: EventKind,
    pub default_branch: Option<String>,
    /// If the payload does not say, we treat the repository as public, which is the safer guess.
    pub private: bool,
    pub sender: Option<String>,
}

#[derive(Debug)]
pub enum EventKind {
    PullRequest(Box<PullEvent>),
    Push(PushEvent),
    NewComment(Posted),
    /// A comment was edited or deleted.
    ChangedComment,
    Dispatch,
    /// With the branch that the queue merges into.
    MergeGroup(Option<String>),
    Schedule,
    Other(String),
}

#[derive(Debug, Clone)]
pub struct PushEvent {
    pub reference: String,
    /// A new branch has no commit before the push.
    pub before: Option<CommitId>,
    pub deleted: bool,
}

#[derive(Debug, Clone)]
pub struct PullEvent {
    pub pull: Pull,
    pub base_commit: CommitId,
    pub changed_files: Option<usize>,
    /// The event is its closing or its merge, and not a later one such as an edit of its title.
    pub is_closing: bool,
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
    before: Option<CommitId>,
    deleted: bool,
    issue: Option<Issue>,
    comment: Option<Comment>,
    merge_group: Option<Group>,
}

#[derive(Deserialize)]
struct Group {
    base_ref: Option<String>,
}

#[derive(Deserialize, Default)]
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
    pub fn parse(name: &str, json: &[u8]) -> Result<Self, BadPayload> {
        let mut payload: Payload = serde_json::from_slice(json).map_err(|error| BadPayload::Syntax(error.line()))?;
        let (repository, sender) = (payload.repository.take().unwrap_or_default(), payload.sender.take());
        let kind = match name {
            "pull_request" => EventKind::PullRequest(Box::new(payload.into_pull()?)),
            "push" => EventKind::Push(payload.into_push()?),
            "issue_comment" => payload.into_comment()?,
            "workflow_dispatch" => EventKind::Dispatch,
            "merge_group" => EventKind::MergeGroup(payload.into_queue_branch()),
            "schedule" => EventKind::Schedule,
            other => EventKind::Other(other.to_owned()),
        };
        Ok(Self {
            kind,
            private: repository.private == Some(true),
            default_branch: repository.default_branch,
            sender: sender.map(|sender| sender.login),
        })
    }
}

impl Payload {
    fn into_pull(self) -> Result<PullEvent, BadPayload> {
        let json = self.pull_request.ok_or(BadPayload::NoPull)?;
        let listed = RestPull::deserialize(json).map_err(|_| BadPayload::NoPull)?;
        let (base_commit, changed_files) = (listed.base.sha.clone(), listed.changed_files);
        let mut pull = Pull::from(listed);
        let is_closing = self.action.as_deref() == Some("closed");
        pull.open &= !is_closing;
        Ok(PullEvent { pull, base_commit, changed_files, is_closing })
    }

    fn into_push(self) -> Result<PushEvent, BadPayload> {
        Ok(PushEvent {
            reference: self.reference.ok_or(BadPayload::NoRef)?,
            before: self.before.filter(CommitId::is_real),
            deleted: self.deleted,
        })
    }

    fn into_queue_branch(self) -> Option<String> {
        let reference = self.merge_group?.base_ref?;
        Some(reference.strip_prefix("refs/heads/").unwrap_or(&reference).to_owned())
    }

    fn into_comment(self) -> Result<EventKind, BadPayload> {
        let (Some(issue), Some(comment)) = (self.issue, self.comment) else { return Err(BadPayload::NoComment) };
        let (Some("created"), Some(author)) = (self.action.as_deref(), comment.user) else {
            return Ok(EventKind::ChangedComment);
        };
        let is_pull = issue.pull_request.is_some();
        Ok(EventKind::NewComment(Posted {
            thread: if is_pull { Thread::Pull(PullNumber(issue.number)) } else { Thread::Issue(issue.number) },
            id: comment.id,
            by: author.login,
            body: comment.body.unwrap_or_default(),
            issue_body: issue.body.unwrap_or_default(),
        }))
    }
}

/// Why the event's payload is of no use. The words follow the name of its file.
#[derive(Debug, thiserror::Error)]
pub enum BadPayload {
    #[error("cannot be read: {0}")]
    File(std::io::Error),
    #[error("cannot be read at line {0}")]
    Syntax(usize),
    #[error("has no pull request; deploy on `push` instead")]
    NoPull,
    #[error("has no `ref`")]
    NoRef,
    #[error("has no comment")]
    NoComment,
}
