//! Reads the deploys of the first release, whose log did not list them.

use serde::Deserialize;

use super::{Result, client::Client, deployments::DEPLOY_TASK, transport::encoded};
use crate::core::diff::DiffHash;
use crate::core::ids::StackId;
use crate::core::ledger::{Audit, LogRecord};
use crate::core::past_deploys::{PastDeploy, PastEnding};
use crate::core::stack::Scope;

impl Client {
    /// The deploys of the runs that wrote version 1 of this log. Only their deployments tell of them.
    pub async fn older_deploys(&self, scope: &Scope, log: &[LogRecord]) -> Result<Vec<PastDeploy>> {
        let mut deploys = Vec::new();
        for deployment in self.list_deployments(&format!("task={}", encoded(&scope.label(DEPLOY_TASK)))).await? {
            let before = log.iter().rfind(|record| record.id.0 < deployment.id && record.commit == deployment.sha);
            if before.and_then(LogRecord::older).is_none() {
                continue;
            }
            let payload = deployment.payload();
            let stack = StackId::deserialize(&payload["stackId"]).unwrap_or_default();
            let ending = match self.list_statuses(deployment.id).await?.first().map(|status| status.state.as_str()) {
                Some("success") => PastEnding::Deployed,
                Some("failure") => PastEnding::Failed,
                _ => PastEnding::Unknown,
            };
            deploys.push(PastDeploy {
                time: deployment.created_at,
                scope: scope.name.clone(),
                stack_today: stack.clone(),
                stack,
                commit: deployment.sha,
                job: None,
                ending,
                audit: Audit { hash: DiffHash::deserialize(&payload["hash"]).ok(), ..Audit::default() },
            });
        }
        Ok(deploys)
    }
}
