//! GitHub's deployments. We create one for each deploy of a stack, and also store the log records in them.

use std::cmp::Reverse;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Result,
    client::Client,
    transport::{Answer, encoded},
};
use crate::core::diff::DiffHash;
use crate::core::ids::{CommitId, JobId, StackId};
use crate::core::stack::{Scope, Stack};
use crate::core::text;
use crate::log::random_token;

const WRITE: &str = "deployments: write";
pub(super) const DEPLOY_TASK: &str = "sluiceway-deploy";
const DESCRIPTION_CHARACTERS: usize = 140;

#[async_trait(?Send)]
pub trait Deployments {
    async fn open_deployment(
        &self,
        scope: &Scope,
        commit: &CommitId,
        stack: &Stack,
        hash: DiffHash,
    ) -> Result<DeploymentId>;

    async fn close_deployment(&self, id: DeploymentId, stack: &StackId, ending: Ending) -> Result<()>;

    /// Whether the workflow run of a job has not ended yet.
    async fn is_running(&self, job: &JobId) -> Result<bool>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DeploymentId(pub u64);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Success,
    Failure,
    /// The tool never ran.
    Inactive,
}

#[derive(Deserialize)]
pub(super) struct Deployment {
    pub id: u64,
    pub sha: CommitId,
    pub task: String,
    #[serde(default)]
    pub environment: String,
    #[serde(default)]
    payload: Value,
    pub created_at: Timestamp,
}

#[derive(Deserialize)]
struct WorkflowRun {
    status: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Status {
    pub state: String,
}

#[async_trait(?Send)]
impl Deployments for Client {
    async fn open_deployment(
        &self,
        scope: &Scope,
        commit: &CommitId,
        stack: &Stack,
        hash: DiffHash,
    ) -> Result<DeploymentId> {
        let request = json!({
            "task": scope.label(DEPLOY_TASK),
            "environment": stack.settings.environment,
            "description": text::shorten(&stack.id, DESCRIPTION_CHARACTERS),
            "payload": {"version": 1, "stackId": stack.id, "hash": hash.changes},
        });
        let id = self.create_deployment("open the stack's deployment", commit, request).await?.id;
        // GitHub calls a deployment abandoned after 30 minutes without a status. That is no reason not to deploy.
        let _ = self.create_status(id, "in_progress", &format!("Deploying: {}", stack.id)).await;
        Ok(DeploymentId(id))
    }

    async fn close_deployment(&self, id: DeploymentId, stack: &StackId, ending: Ending) -> Result<()> {
        let (state, said) = match ending {
            Ending::Success => ("success", "Deployed"),
            Ending::Failure => ("failure", "Failed"),
            Ending::Inactive => ("inactive", "Not deployed"),
        };
        self.create_status(id.0, state, &format!("{said}: {stack}")).await
    }

    async fn is_running(&self, job: &JobId) -> Result<bool> {
        let call = self.call(
            "read whether a workflow run has ended",
            "actions: read",
            &format!("actions/runs/{}", encoded(job.run())),
        );
        Ok(self.transport.get::<WorkflowRun>(&call).await?.status.as_deref() != Some("completed"))
    }
}

impl Deployment {
    /// The API may give a payload back as text.
    pub fn payload(&self) -> Value {
        let from_text = self.payload.as_str().and_then(|text| serde_json::from_str(text).ok());
        from_text.unwrap_or_else(|| self.payload.clone())
    }
}

impl Client {
    /// Lists all deployments that match the filter, newest first.
    pub(super) async fn list_deployments(&self, filter: &str) -> Result<Vec<Deployment>> {
        let call = self.call("read the log records of earlier runs", WRITE, &format!("deployments?{filter}"));
        let mut listed: Vec<Deployment> = self.transport.list(&call, usize::MAX).await?.value;
        listed.sort_by_key(|deployment| Reverse(deployment.id));
        Ok(listed)
    }

    /// Lists one page of deployments, newest first. Page 1 has the newest of all.
    pub(super) async fn page_of_deployments(&self, filter: &str, page: usize) -> Result<Answer<Vec<Deployment>>> {
        let call = self.call("read the log records of earlier runs", WRITE, &format!("deployments?{filter}"));
        self.newest_first(filter, self.transport.page(&call, page).await?).await
    }

    /// Lists only this many of the newest deployments.
    pub(super) async fn newest_deployments(&self, filter: &str, most: usize) -> Result<Answer<Vec<Deployment>>> {
        let call = self.call("read the log records of earlier runs", WRITE, &format!("deployments?{filter}"));
        self.newest_first(filter, self.transport.page_of_size(&call, most, 1).await?).await
    }

    async fn newest_first(&self, filter: &str, mut listed: Answer<Vec<Deployment>>) -> Result<Answer<Vec<Deployment>>> {
        // The order is not documented. If it is not newest first, the newest may be on any page.
        if listed.has_next && !listed.value.is_sorted_by_key(|deployment| Reverse(deployment.id)) {
            return Ok(Answer { value: self.list_deployments(filter).await?, has_next: false });
        }
        listed.value.sort_by_key(|deployment| Reverse(deployment.id));
        Ok(listed)
    }

    /// Adds a nonce to the payload, so that we can find the deployment if the request gets no clear answer.
    pub(super) async fn create_deployment(
        &self,
        task: &str,
        commit: &CommitId,
        mut request: Value,
    ) -> Result<Deployment> {
        let nonce = json!(random_token());
        request["payload"]["nonce"] = nonce.clone();
        request["ref"] = json!(commit);
        // By default GitHub merges the default branch into the ref, and demands green checks.
        request["auto_merge"] = json!(false);
        request["required_contexts"] = json!([]);
        let filter = format!("sha={commit}&task={}", encoded(request["task"].as_str().unwrap_or_default()));
        let find_created = async || {
            let listed = self.list_deployments(&filter).await?;
            Ok(listed.into_iter().find(|deployment| deployment.payload()["nonce"] == nonce))
        };
        self.transport.post(&self.call(task, WRITE, "deployments"), &request, find_created).await
    }

    pub(super) async fn list_statuses(&self, id: u64) -> Result<Vec<Status>> {
        let call = self.call("read a deployment's status", WRITE, &format!("deployments/{id}/statuses"));
        Ok(self.transport.list(&call, 1).await?.value)
    }

    pub(super) async fn create_status(&self, id: u64, state: &str, description: &str) -> Result<()> {
        let mut request = json!({
            "state": state,
            "description": text::shorten(description, DESCRIPTION_CHARACTERS),
            // By default a success turns the deployments of other stacks in the environment inactive.
            "auto_inactive": false,
        });
        if let Some(url) = &self.run_url {
            request["log_url"] = json!(url);
        }
        let find_created = async || Ok(self.list_statuses(id).await?.into_iter().find(|status| status.state == state));
        let call = self.call("close a deployment", WRITE, &format!("deployments/{id}/statuses"));
        self.transport.post(&call, &request, find_created).await.map(drop)
    }
}
