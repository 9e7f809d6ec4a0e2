//! The marks of deploy runs, which are deployments in an environment of their own.

use std::collections::HashSet;

use async_trait::async_trait;
use serde_json::json;

use super::{
    Result,
    client::Client,
    deployments::{Deployment, Ending, MOST_PAGES},
    transport::encoded,
};
use crate::{
    core::{
        ids::{CommitId, MarkId},
        ledger::mark::{Body, Mark},
        stack::scope::Scope,
    },
    render::github::{Description, Task},
};

const TASK: &str = "sluiceway-mark";
const ENVIRONMENT: &str = "sluiceway-marks";

#[async_trait(?Send)]
pub trait Marks {
    async fn marks(&self, series: MarkSeries<'_>, depth: Depth) -> Result<MarkList>;

    /// The newest finished mark of each scope on a commit.
    async fn finished_marks_on(&self, commit: &CommitId, branch: &str) -> Result<Vec<Mark>>;

    async fn write_mark(&self, series: MarkSeries<'_>, commit: &CommitId, body: Body) -> Result<Mark>;

    /// Says that the mark's run deploys no more.
    async fn end_mark(&self, id: MarkId) -> Result<()>;

    async fn has_ended(&self, id: MarkId) -> Result<bool>;
}

/// The marks of one scope on one deploy branch.
#[derive(Debug, Clone, Copy)]
pub struct MarkSeries<'a> {
    pub scope: &'a Scope,
    pub branch: &'a str,
}

/// How far back a list of marks reaches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    NewestPage,
    AsFarAsPossible,
}

pub struct MarkList {
    pub newest_first: Vec<Mark>,
    pub has_older: bool,
}

#[async_trait(?Send)]
impl Marks for Client {
    async fn marks(&self, series: MarkSeries<'_>, depth: Depth) -> Result<MarkList> {
        let pages = if depth == Depth::NewestPage { 1 } else { MOST_PAGES };
        let listed = self.list_deployments(&format!("task={}", encoded(&series.scope.label(TASK))), pages).await?;
        let marks = listed.value.iter().filter_map(|deployment| as_mark(deployment, series.branch));
        Ok(MarkList { newest_first: marks.collect(), has_older: listed.has_next })
    }

    async fn finished_marks_on(&self, commit: &CommitId, branch: &str) -> Result<Vec<Mark>> {
        let listed = self.list_deployments(&format!("sha={commit}&environment={ENVIRONMENT}"), MOST_PAGES).await?;
        let (mut finished, mut scopes_seen) = (Vec::new(), HashSet::new());
        for deployment in &listed.value {
            if let Some(mark) = as_mark(deployment, branch)
                && mark.finished().is_some()
                && scopes_seen.insert(&deployment.task)
            {
                finished.push(mark);
            }
        }
        Ok(finished)
    }

    async fn write_mark(&self, series: MarkSeries<'_>, commit: &CommitId, body: Body) -> Result<Mark> {
        let word = if matches!(body, Body::Started(_)) { "started" } else { "finished" };
        let request = json!({
            "task": series.scope.label(TASK),
            "environment": ENVIRONMENT,
            "production_environment": false,
            "description": Description::Mark(word).to_string(),
            "payload": body.to_payload(series.branch),
        });
        let made = self.create_deployment(Task::WriteMark(word), commit, request).await?;
        Ok(Mark { id: MarkId(made.id), commit: commit.clone(), created_at: made.created_at, body })
    }

    async fn end_mark(&self, id: MarkId) -> Result<()> {
        self.create_status(id.0, Ending::Inactive, Description::RunEnded).await
    }

    async fn has_ended(&self, id: MarkId) -> Result<bool> {
        Ok(!self.list_statuses(id.0).await?.is_empty())
    }
}

/// Gives `None` for the mark of another deploy branch.
fn as_mark(deployment: &Deployment, branch: &str) -> Option<Mark> {
    let body = Body::from_payload(&deployment.payload(), branch)?;
    Some(Mark { id: MarkId(deployment.id), commit: deployment.sha.clone(), created_at: deployment.created_at, body })
}
