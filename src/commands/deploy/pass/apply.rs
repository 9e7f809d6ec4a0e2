//! The deploy of a plan that the gate has let through.

use std::time::Duration;

use tokio::time::Instant;

use super::Pass;
use crate::{
    commands::deploy::scopes,
    core::{
        diff::code::Code,
        failure::{Failure, Reason},
        ids::CommitId,
        ledger::{
            event::{Applied, MovedBy, Seen, StackEvent},
            mark::Stage,
        },
    },
    engine::PendingDeploy,
    github::{self, Ending},
    render::run::RunFault,
};

/// If opening a deployment took longer than this, the last look is no longer "just before".
const STALE_LOOK: Duration = Duration::from_secs(2);

/// Why the tool did not deploy a plan that the gate let through.
pub enum NotDeployed {
    Superseded(CommitId),
    Overtaken,
    Failed(Failure),
}

impl From<github::Error> for NotDeployed {
    fn from(error: github::Error) -> Self {
        Self::Failed(RunFault::from(error).into())
    }
}

impl Pass<'_> {
    /// Announces the apply, looks whether another run was first, and only then lets the tool go.
    pub(super) async fn deploy(
        &self,
        mut deploy: Box<dyn PendingDeploy + '_>,
        seen: Seen,
        code: Code,
        success: Applied,
    ) -> Result<(), NotDeployed> {
        let (branch_run, run, pace) = (self.journal.branch_run, self.run_itself(), self.pace);
        drop(self.undecided.take());
        // In a wave, a stack that held its turn would keep others from their previews.
        if !pace.in_waves {
            deploy.wait_for_turn().await;
        }
        if run.engine.is_cancelled() {
            return Err(NotDeployed::Failed(Reason::Cancelled.into()));
        }
        let pulls = self.account().proposals_at(seen.position);
        self.record(StackEvent::Began { job: self.job.clone(), seen });
        let has_steps = self.has_steps_after_deploy();
        if has_steps {
            self.record(StackEvent::StepsOwed { job: self.job.clone() });
        }
        let mut deployment = None;
        let mut _tool = None;
        let may_go = async {
            pace.until_the_wave_has_decided().await;
            self.announce(seen).await?;
            let looked = Instant::now();
            _tool = pace.tool().await;
            if run.engine.is_cancelled() && pace.in_waves {
                return Err(NotDeployed::Failed(Reason::Cancelled.into()));
            }
            deployment = Some(pace.open(branch_run, self.stack, code).await?);
            if looked.elapsed() > STALE_LOOK && !pace.in_waves {
                self.journal.look().await?;
            }
            self.is_still_ours()
        };
        let (result, applied, ending) = match may_go.await {
            Err(kept_back) => (Err(kept_back), Applied::KeptBack, Ending::Inactive),
            Ok(()) => match deploy.run().await {
                Ok(()) => (Ok(()), success, Ending::Success),
                Err(failure) if failure.reason == Reason::Step => {
                    (Err(NotDeployed::Failed(failure)), success, Ending::Failure)
                }
                Err(failure) if failure.reason.precedes_any_change() => {
                    (Err(NotDeployed::Failed(failure)), Applied::KeptBack, Ending::Failure)
                }
                Err(failure) => (Err(NotDeployed::Failed(failure)), Applied::Failed, Ending::Failure),
            },
        };
        self.record(StackEvent::Ended { job: self.job.clone(), result: applied });
        match applied {
            Applied::KeptBack if has_steps => self.record(StackEvent::StepsNotNeeded { job: self.job.clone() }),
            _ if result.is_ok() && self.account().owes_steps() => self.record(StackEvent::StepsDone),
            _ => {}
        }
        if applied != Applied::KeptBack {
            scopes::move_dependents(
                self.journal,
                &MovedBy { dependency: self.stack.id.clone(), position: seen.position, pulls },
            );
        }
        if let Some(listed) = deployment
            && let Err(error) = pace.close(branch_run, listed, &self.stack.id, ending).await
        {
            self.faults.borrow_mut().push(error.into());
        }
        result
    }

    /// Stores that the apply begins, and only then looks.
    async fn announce(&self, seen: Seen) -> Result<(), NotDeployed> {
        let written = self.journal.write(Stage::Deploying, seen.position).await;
        if let Some(error) = written.as_ref().err().filter(|error| error.is_outage()) {
            self.pace.outage.replace(Some(error.clone()));
        }
        written?;
        match self.pace.in_waves {
            true => self.journal.look_once_after_the_write().await?,
            false => self.journal.look().await?,
        }
        self.is_still_ours()
    }

    fn is_still_ours(&self) -> Result<(), NotDeployed> {
        match self.superseding() {
            Some(by) => Err(NotDeployed::Superseded(by)),
            None if self.account().is_applied_by(self.job) => Ok(()),
            None => Err(NotDeployed::Overtaken),
        }
    }
}
