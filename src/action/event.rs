//! The event that started the workflow.

use serde::{Deserialize, de::IgnoredAny};

use crate::{
    core::{
        ids::{CommitId, PullNumber},
        review::Pull,
    },
    github::{
        Thread,
        payload::{Login, RestPull},
    },
    render::usage::BadPayload,
};

#[derive(Debug)]
pub struct Event {
    pub trigger: Trigger,
    pub default_branch: Option<String>,
    /// Where the payload does not say, the repository counts as public.
    pub private: bool,
    pub sender: Option<String>,
}

#[derive(Debug)]
pub enum Trigger {
    PullRequest(Box<PullEvent>),
    Push(PushEvent),
    NewComment(Posted),
    /// A comment was edited or deleted.
    ChangedComment,
    Dispatch,
    MergeGroup,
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
        let trigger = match name {
            "pull_request" => Trigger::PullRequest(Box::new(payload.into_pull()?)),
            "push" => Trigger::Push(payload.into_push()?),
            "issue_comment" => payload.into_comment()?,
            "workflow_dispatch" => Trigger::Dispatch,
            "merge_group" => Trigger::MergeGroup,
            "schedule" => Trigger::Schedule,
            other => Trigger::Other(other.to_owned()),
        };
        Ok(Self {
            trigger,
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
        pull.open &= self.action.as_deref() != Some("closed");
        Ok(PullEvent { pull, base_commit, changed_files })
    }

    fn into_push(self) -> Result<PushEvent, BadPayload> {
        Ok(PushEvent {
            reference: self.reference.ok_or(BadPayload::NoRef)?,
            before: self.before.filter(CommitId::is_real),
            deleted: self.deleted,
        })
    }

    fn into_comment(self) -> Result<Trigger, BadPayload> {
        let (Some(issue), Some(comment)) = (self.issue, self.comment) else { return Err(BadPayload::NoComment) };
        let (Some("created"), Some(author)) = (self.action.as_deref(), comment.user) else {
            return Ok(Trigger::ChangedComment);
        };
        let is_pull = issue.pull_request.is_some();
        Ok(Trigger::NewComment(Posted {
            thread: if is_pull { Thread::Pull(PullNumber(issue.number)) } else { Thread::Issue(issue.number) },
            id: comment.id,
            by: author.login,
            body: comment.body.unwrap_or_default(),
            issue_body: issue.body.unwrap_or_default(),
        }))
    }
}
