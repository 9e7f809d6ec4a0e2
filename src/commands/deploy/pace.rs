//! How the stacks of one rollout share the machine and GitHub's limits.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
};

use tokio::sync::{Mutex, Semaphore, SemaphorePermit, watch};

use crate::{
    commands::BranchRun,
    core::{
        diff::code::Code,
        ids::StackId,
        stack::{Settings, Stack},
    },
    github::{self, DeploymentId, Ending},
};

/// With more stacks than this, a rollout goes in waves. The stacks of a wave announce their applies in one mark.
const MOST_ONE_BY_ONE: usize = 40;
const WAVE: usize = 25;
/// Later deploys share a deployment for each environment, and those of further environments share one more.
const MOST_OWN_DEPLOYMENTS: usize = 40;
const MOST_SHARED_DEPLOYMENTS: usize = 40;
const SHARED: &str = "*";

pub struct Pace {
    concurrency: usize,
    pub in_waves: bool,
    tools: Semaphore,
    /// How many stacks of the wave may still want to deploy.
    undecided: watch::Sender<usize>,
    deploys: Cell<usize>,
    /// By environment, with how its deploys have ended so far.
    shared: Mutex<BTreeMap<String, (DeploymentId, Ending)>>,
    /// GitHub is down, so no further stack can deploy.
    pub outage: RefCell<Option<github::Error>>,
}

/// A stack's place in its wave. Dropping it tells the others not to wait for it.
pub struct Undecided<'a>(&'a Pace);

/// Where a deploy is listed on GitHub.
pub enum Listed {
    Own(DeploymentId),
    Shared(String),
}

impl Drop for Undecided<'_> {
    fn drop(&mut self) {
        self.0.undecided.send_modify(|number| *number -= 1);
    }
}

impl Pace {
    pub fn new(stacks: usize, concurrency: usize) -> Self {
        Self {
            concurrency,
            in_waves: stacks > MOST_ONE_BY_ONE,
            tools: Semaphore::new(concurrency),
            undecided: watch::Sender::new(0),
            deploys: Cell::new(0),
            shared: Mutex::default(),
            outage: RefCell::default(),
        }
    }

    /// How many more stacks may start beside those that are running.
    pub fn room(&self, running: usize) -> usize {
        match self.in_waves {
            true if running > 0 => 0,
            true => WAVE.max(self.concurrency),
            false => self.concurrency - running,
        }
    }

    pub fn join(&self) -> Undecided<'_> {
        self.undecided.send_modify(|number| *number += 1);
        Undecided(self)
    }

    pub async fn until_the_wave_has_decided(&self) {
        if self.in_waves {
            let _ = self.undecided.subscribe().wait_for(|number| *number == 0).await;
        }
    }

    /// A tool may run while this is held.
    pub async fn tool(&self) -> Option<SemaphorePermit<'_>> {
        self.tools.acquire().await.ok()
    }

    pub async fn open(&self, branch_run: BranchRun<'_>, stack: &Stack, code: Code) -> github::Result<Listed> {
        let BranchRun { run, github, commit, .. } = branch_run;
        if self.deploys.replace(self.deploys.get() + 1) < MOST_OWN_DEPLOYMENTS {
            return Ok(Listed::Own(github.open_deployment(run.scope, commit, stack, code).await?));
        }
        let (mut shared, mut settings) = (self.shared.lock().await, Settings::default());
        if shared.len() < MOST_SHARED_DEPLOYMENTS || shared.contains_key(&stack.settings.environment) {
            settings.environment.clone_from(&stack.settings.environment);
        }
        let environment = settings.environment.clone();
        if !shared.contains_key(&environment) {
            let all = Stack { id: StackId::new(SHARED, None), settings, ..Stack::default() };
            shared.insert(
                environment.clone(),
                (github.open_deployment(run.scope, commit, &all, code).await?, Ending::Inactive),
            );
        }
        Ok(Listed::Shared(environment))
    }

    pub async fn close(
        &self,
        branch_run: BranchRun<'_>,
        listed: Listed,
        stack: &StackId,
        ending: Ending,
    ) -> github::Result<()> {
        match listed {
            Listed::Own(id) => return branch_run.github.close_deployment(id, stack, ending).await,
            Listed::Shared(environment) => self.shared.lock().await.entry(environment).and_modify(|(_, so_far)| {
                if *so_far != Ending::Failure && ending != Ending::Inactive {
                    *so_far = ending;
                }
            }),
        };
        Ok(())
    }

    pub async fn close_shared(&self, branch_run: BranchRun<'_>) -> github::Result<()> {
        for (id, ending) in self.shared.lock().await.values() {
            branch_run.github.close_deployment(*id, &StackId::new(SHARED, None), *ending).await?;
        }
        Ok(())
    }
}
