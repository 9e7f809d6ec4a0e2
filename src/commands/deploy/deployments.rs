//! Lists each apply as a deployment on GitHub. In a large run, the later applies share deployments to save requests.

use std::{cell::Cell, collections::BTreeMap};

use tokio::sync::Mutex;

use crate::commands::BranchRun;
use crate::core::diff::DiffHash;
use crate::core::ids::StackId;
use crate::core::stack::{Settings, Stack};
use crate::github::{self, DeploymentId, Ending};

/// After this many applies, the rest share one deployment for each environment.
const MOST_OWN: usize = 40;
/// After this many shared deployments, further environments share that of the default environment.
const MOST_SHARED: usize = 40;
/// The stack id of a shared deployment.
const SHARED: &str = "*";

pub struct DeploymentTracker<'a> {
    branch_run: BranchRun<'a>,
    opened: Cell<usize>,
    /// By environment, with how its applies have ended so far.
    shared: Mutex<BTreeMap<String, (DeploymentId, Ending)>>,
}

pub enum Deployment {
    Own(DeploymentId),
    Shared { environment: String },
}

impl<'a> DeploymentTracker<'a> {
    pub fn new(branch_run: BranchRun<'a>) -> Self {
        Self { branch_run, opened: Cell::new(0), shared: Mutex::default() }
    }

    pub async fn open(&self, stack: &Stack, hash: DiffHash) -> github::Result<Deployment> {
        let BranchRun { run, github, commit, .. } = self.branch_run;
        if self.opened.replace(self.opened.get() + 1) < MOST_OWN {
            return Ok(Deployment::Own(github.open_deployment(run.scope, commit, stack, hash).await?));
        }
        let (mut shared, mut settings) = (self.shared.lock().await, Settings::default());
        if shared.len() < MOST_SHARED || shared.contains_key(&stack.settings.environment) {
            settings.environment.clone_from(&stack.settings.environment);
        }
        let environment = settings.environment.clone();
        if !shared.contains_key(&environment) {
            let all = Stack { id: StackId::new(SHARED, None), settings, ..Stack::default() };
            let id = github.open_deployment(run.scope, commit, &all, hash).await?;
            shared.insert(environment.clone(), (id, Ending::Inactive));
        }
        Ok(Deployment::Shared { environment })
    }

    /// A shared deployment stays open until [`Self::close_shared`], and fails if any of its applies has failed.
    pub async fn close(&self, deployment: Deployment, stack: &StackId, ending: Ending) -> github::Result<()> {
        match deployment {
            Deployment::Own(id) => self.branch_run.github.close_deployment(id, stack, ending).await?,
            Deployment::Shared { environment } => {
                if let Some((_, so_far)) = self.shared.lock().await.get_mut(&environment)
                    && *so_far != Ending::Failure
                    && ending != Ending::Inactive
                {
                    *so_far = ending;
                }
            }
        }
        Ok(())
    }

    pub async fn close_shared(&self) -> github::Result<()> {
        for (id, ending) in self.shared.lock().await.values() {
            self.branch_run.github.close_deployment(*id, &StackId::new(SHARED, None), *ending).await?;
        }
        Ok(())
    }
}
