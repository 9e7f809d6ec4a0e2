//! The marks of deploy runs, which are deployments in an environment of their own.

use std::ops::RangeInclusive;

use async_trait::async_trait;
use serde_json::json;

use super::{
    Result,
    client::Client,
    deployments::{Deployment, Ending},
    transport::encoded,
};
use crate::{
    core::{
        ids::{CommitId, MarkId},
        ledger::mark::{Body, Entry, Mark, Stage},
        stack::scope::Scope,
    },
    render::github::{Description, Task},
};

const TASK: &str = "sluiceway-mark";
const ENVIRONMENT: &str = "sluiceway-marks";

#[async_trait(?Send)]
pub trait Marks {
    /// The first page has the newest marks.
    async fn marks(&self, series: MarkSeries<'_>, page: usize) -> Result<MarkPage>;

    /// The marks of all scopes on a commit, newest first, each with the name of its scope.
    async fn marks_on(&self, commit: &CommitId, branch: &str) -> Result<Vec<(String, Mark)>>;

    async fn write_mark(&self, series: MarkSeries<'_>, commit: &CommitId, entry: Entry) -> Result<Mark>;

    /// Gives a run's last mark a status, so that GitHub does not show the environment as waiting for a deploy.
    async fn end_mark(&self, id: MarkId) -> Result<()>;
}

/// The marks of one scope on one deploy branch.
#[derive(Debug, Clone, Copy)]
pub struct MarkSeries<'a> {
    pub scope: &'a Scope,
    pub branch: &'a str,
}

pub struct MarkPage {
    pub marks: Vec<Mark>,
    /// The ids that the page spans, those of other deploy branches among them. An empty page has none.
    pub ids: Option<RangeInclusive<MarkId>>,
    pub has_older: bool,
}

#[async_trait(?Send)]
impl Marks for Client {
    async fn marks(&self, series: MarkSeries<'_>, page: usize) -> Result<MarkPage> {
        let listed = self.page_of_deployments(&format!("task={}", encoded(&series.scope.label(TASK))), page).await?;
        let (newest, oldest) = (listed.value.first(), listed.value.last());
        Ok(MarkPage {
            marks: listed.value.iter().filter_map(|deployment| as_mark(deployment, series.branch)).collect(),
            ids: oldest.zip(newest).map(|(oldest, newest)| MarkId(oldest.id)..=MarkId(newest.id)),
            has_older: listed.has_next,
        })
    }

    async fn marks_on(&self, commit: &CommitId, branch: &str) -> Result<Vec<(String, Mark)>> {
        let listed = self.list_deployments(&format!("sha={commit}&environment={ENVIRONMENT}")).await?;
        let with_scope = |deployment: &Deployment| {
            let scope = deployment.task.strip_prefix(TASK)?.trim_start_matches(':');
            Some((scope.to_owned(), as_mark(deployment, branch)?))
        };
        Ok(listed.iter().filter_map(with_scope).collect())
    }

    async fn write_mark(&self, series: MarkSeries<'_>, commit: &CommitId, entry: Entry) -> Result<Mark> {
        let word = match entry.stage {
            Stage::Started => "started",
            Stage::Deploying => "deploying",
            Stage::Finished => "finished",
        };
        let request = json!({
            "task": series.scope.label(TASK),
            "environment": ENVIRONMENT,
            "production_environment": false,
            "description": Description::Mark(word).to_string(),
            "payload": entry.to_payload(series.branch),
        });
        let made = self.create_deployment(Task::WriteMark(word), commit, request).await?;
        Ok(Mark {
            id: MarkId(made.id),
            commit: commit.clone(),
            created_at: made.created_at,
            body: Body::Entry(entry.into()),
        })
    }

    async fn end_mark(&self, id: MarkId) -> Result<()> {
        self.create_status(id.0, Ending::Inactive, Description::RunEnded).await
    }
}

/// Gives `None` for the mark of another deploy branch.
fn as_mark(deployment: &Deployment, branch: &str) -> Option<Mark> {
    let body = Body::from_payload(&deployment.payload(), branch)?;
    Some(Mark { id: MarkId(deployment.id), commit: deployment.sha.clone(), created_at: deployment.created_at, body })
}
