//! Deployments: one for each deploy, and one for each mark.

use std::{cmp::Reverse, collections::HashSet};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Client, Ending, MarkSeries, Result,
    transport::{Answer, ApiCall, encoded},
};
use crate::{
    core::{
        diff::code::Code,
        ledger::mark::{Body, Mark},
        stack::{Stack, scope::Scope},
        text,
    },
    log::random_token,
};

const WRITE: &str = "deployments: write";
const MARK_TASK: &str = "sluiceway-mark";
const MARK_ENVIRONMENT: &str = "sluiceway-marks";
const DEPLOY_TASK: &str = "sluiceway-deploy";
const MOST_PAGES: usize = 30;
const DESCRIPTION_CHARACTERS: usize = 140;

#[derive(Deserialize)]
struct Deployment {
    id: u64,
    sha: String,
    task: String,
    #[serde(default)]
    payload: Value,
    created_at: Timestamp,
}

#[derive(Deserialize)]
pub(super) struct Status {
    state: String,
}

impl Deployment {
    /// The API may give a payload back as text.
    fn payload(&self) -> Value {
        self.payload.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| self.payload.clone())
    }

    fn mark(&self, branch: &str) -> Option<Mark> {
        let body = Body::from_payload(&self.payload(), branch)?;
        Some(Mark { id: self.id, commit: self.sha.clone(), created_at: self.created_at, body })
    }
}

impl Client {
    async fn list_deployments(&self, filter: &str, pages: usize) -> Result<Answer<Vec<Deployment>>> {
        let route = self.route(&format!("deployments?{filter}"));
        let call = ApiCall { what: "read the marks of earlier runs", permission: WRITE, route: &route };
        let mut listed: Answer<Vec<Deployment>> = self.transport.list(call, pages).await?;
        // The order is not documented. If it is not newest first, the newest may be on any page.
        if listed.has_next && !listed.value.is_sorted_by_key(|deployment| Reverse(deployment.id)) {
            listed = self.transport.list(call, usize::MAX).await?;
        }
        listed.value.sort_by_key(|deployment| Reverse(deployment.id));
        Ok(listed)
    }

    pub(super) async fn list_marks(&self, series: MarkSeries<'_>, all: bool) -> Result<(Vec<Mark>, bool)> {
        let filter = format!("task={}", encoded(&series.scope.label(MARK_TASK)));
        let listed = self.list_deployments(&filter, if all { MOST_PAGES } else { 1 }).await?;
        Ok((listed.value.iter().filter_map(|deployment| deployment.mark(series.branch)).collect(), listed.has_next))
    }

    pub(super) async fn list_finished_on(&self, commit: &str, branch: &str) -> Result<Vec<Mark>> {
        let listed = self.list_deployments(&format!("sha={commit}&environment={MARK_ENVIRONMENT}"), MOST_PAGES).await?;
        let mut tasks = HashSet::new();
        let finished = listed.value.iter().filter_map(|deployment| {
            deployment.mark(branch).filter(|mark| mark.finished().is_some() && tasks.insert(&deployment.task))
        });
        Ok(finished.collect())
    }

    pub(super) async fn create_mark(&self, series: MarkSeries<'_>, commit: &str, body: Body) -> Result<Mark> {
        let word = if matches!(body, Body::Started(_)) { "started" } else { "finished" };
        let request = json!({
            "task": series.scope.label(MARK_TASK),
            "environment": MARK_ENVIRONMENT,
            "production_environment": false,
            "description": format!("Sluiceway {word} a run"),
            "payload": body.to_payload(series.branch),
        });
        let made = self.create_deployment(&format!("write the {word} mark"), commit, request).await?;
        Ok(Mark { id: made.id, commit: commit.to_owned(), created_at: made.created_at, body })
    }

    pub(super) async fn create_stack_deployment(
        &self,
        scope: &Scope,
        commit: &str,
        stack: &Stack,
        code: Code,
    ) -> Result<u64> {
        let request = json!({
            "task": scope.label(DEPLOY_TASK),
            "environment": stack.settings.environment,
            "description": text::shorten(&stack.id, DESCRIPTION_CHARACTERS),
            "payload": {"version": 1, "stackId": stack.id, "hash": code.hash},
        });
        Ok(self.create_deployment("open the stack's deployment", commit, request).await?.id)
    }

    async fn create_deployment(&self, what: &str, commit: &str, mut request: Value) -> Result<Deployment> {
        let nonce = json!(random_token());
        request["payload"]["nonce"] = nonce.clone();
        request["ref"] = json!(commit);
        // By default GitHub merges the default branch into the ref, and demands green checks.
        request["auto_merge"] = json!(false);
        request["required_contexts"] = json!([]);
        let filter = format!("sha={commit}&task={}", encoded(request["task"].as_str().unwrap_or_default()));
        let look = async || {
            let listed = self.list_deployments(&filter, MOST_PAGES).await?;
            Ok(listed.value.into_iter().find(|deployment| deployment.payload()["nonce"] == nonce))
        };
        self.transport
            .post(ApiCall { what, permission: WRITE, route: &self.route("deployments") }, &request, look)
            .await
    }

    pub(super) async fn list_statuses(&self, id: u64) -> Result<Vec<Status>> {
        let route = self.route(&format!("deployments/{id}/statuses"));
        Ok(self
            .transport
            .list(ApiCall { what: "read a deployment's status", permission: WRITE, route: &route }, 1)
            .await?
            .value)
    }

    pub(super) async fn create_status(&self, id: u64, ending: Ending, description: &str) -> Result<()> {
        let state = match ending {
            Ending::Success => "success",
            Ending::Failure => "failure",
            Ending::Inactive => "inactive",
        };
        // By default a success turns those of other stacks in the environment inactive.
        let mut request = json!({"state": state, "description": text::shorten(description, DESCRIPTION_CHARACTERS), "auto_inactive": false});
        if let Some(url) = &self.run_url {
            request["log_url"] = json!(url);
        }
        let look = async || Ok(self.list_statuses(id).await?.into_iter().find(|status| status.state == state));
        let route = self.route(&format!("deployments/{id}/statuses"));
        self.transport
            .post(ApiCall { what: "close a deployment", permission: WRITE, route: &route }, &request, look)
            .await
            .map(drop)
    }
}
