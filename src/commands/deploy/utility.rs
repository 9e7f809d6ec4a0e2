//! Answers the commands that deploy nothing, such as `status` and `unlock`. They run only the deploy branch's code.

use super::{
    comment::CommandComment,
    listing,
    load::{Halt, Loaded},
    reports,
    request::{DeployJob, Request},
};
use crate::commands::{BranchRun, RunResult, fault::RunFault, preview};
use crate::core::comment_commands::UtilityCommand;
use crate::core::deploy::{Refusal, settle};
use crate::core::diff::{Purpose, Refresh};
use crate::core::failure::Failure;
use crate::core::ids::{PullNumber, StackId};
use crate::core::ledger::Position;
use crate::core::outcome::Outcome;
use crate::core::stack::Stack;
use crate::render::answers::{self, Status};

/// The utility commands of one comment.
pub struct UtilityRun<'a> {
    pub branch_run: BranchRun<'a>,
    pub job: &'a DeployJob,
    pub comment: &'a CommandComment,
}

impl UtilityRun<'_> {
    pub async fn run(&self, commands: &[UtilityCommand]) -> RunResult {
        let mut result = RunResult::default();
        match self.answers(commands, &mut result.faults).await {
            Ok(texts) if texts.is_empty() => {}
            Ok(texts) => result.note_write(self.comment.answer(self.branch_run, |_| texts.join("\n")).await),
            Err(fault) => result.faults.push(fault),
        }
        result
    }

    async fn answers(&self, commands: &[UtilityCommand], faults: &mut Vec<RunFault>) -> Result<Vec<String>, RunFault> {
        let BranchRun { run, github, .. } = self.branch_run;
        if !github.can_write(&self.comment.by).await? {
            run.log.say("The comment's author has no write access, so it gets no answer.");
            return Ok(Vec::new());
        }
        let (mut texts, mut gave_status) = (Vec::new(), false);
        for command in commands {
            match command {
                UtilityCommand::Status if std::mem::replace(&mut gave_status, true) => {}
                UtilityCommand::Status => texts.push(self.status(self.comment.pull()).await?.render()),
                UtilityCommand::Unlock { stack_id, .. } if run.is_of_other_scope(stack_id) => {
                    run.log.say("The command names no stack of this scope.");
                }
                UtilityCommand::Unlock { lock_id, stack_id } => {
                    let freed = match self.stack_to_unlock(stack_id).await {
                        Ok(stack) => run.engine.unlock(stack, lock_id).await,
                        Err(halt) => Err(Failure::from(halt.into_refusal()?)),
                    };
                    texts.push(answers::unlock(lock_id, stack_id, freed.as_ref().err(), run.byline));
                    faults.extend(freed.err().map(|_| RunFault::NotUnlocked(stack_id.clone())));
                }
                UtilityCommand::TooMany(_) => {
                    texts.push(answers::advice(command, run.byline));
                    faults.push(RunFault::TooManyCommands);
                }
                _ => texts.push(answers::advice(command, run.byline)),
            }
        }
        Ok(texts)
    }

    /// On an open pull request we only read the review. Outside a pull request, it is about every stack.
    async fn status(&self, pull: Option<PullNumber>) -> Result<Status<'_>, RunFault> {
        let BranchRun { run, github, commit, .. } = self.branch_run;
        let mut status = Status {
            record: None,
            is_merged: true,
            previewed: Vec::new(),
            catalog: run.catalog(),
            commit,
            byline: run.byline,
        };
        if let Some(number) = pull {
            status.record = reports::read_record(self.branch_run, number).await?;
            status.is_merged = github.pull(number).await?.merged_at.is_some();
        }
        if !status.is_merged {
            return Ok(status);
        }
        let ledger = listing::read_ledger(self.branch_run).await?;
        let is_asked_for = |stack: &&Stack| {
            let history = ledger.history(&stack.id);
            let is_reviewed = status.record.as_ref().is_some_and(|record| record.entry(&stack.id).is_some());
            let waits_for =
                |number| history.authorship_at(Position::MAX).pulls.iter().any(|pull| pull.number == number);
            history.needs_preview_at(Position::MAX) && (is_reviewed || pull.is_none_or(waits_for))
        };
        let (in_doubt, others): (Vec<&Stack>, _) =
            run.stacks().filter(is_asked_for).partition(|stack| ledger.history(&stack.id).is_in_doubt());
        for (stacks, refresh) in [(in_doubt, Refresh::On), (others, Refresh::Off)] {
            let previewed = preview::all(run, &stacks, refresh).await;
            status.previewed.extend(previewed.into_iter().map(|outcome| Outcome { carried: true, ..outcome }));
        }
        status.previewed = settle::with_ledger(status.previewed, run.catalog(), &ledger, &Default::default());
        Ok(status)
    }

    /// Freeing a lock takes the same rights as deploying the stack, and no run of ours may be using the lock.
    async fn stack_to_unlock(&self, id: &StackId) -> Result<&Stack, Halt> {
        let BranchRun { run, github, .. } = self.branch_run;
        let loaded = Loaded::read(Request::Comment(self.branch_run, self.job, self.comment, &[])).await?;
        let stack = loaded.select(run, |selector| selector.admit(&self.comment.by, id)).map_err(Halt::Refused)?;
        run.engine.prepare(&[stack], Purpose::Show).await;
        // The init may have taken long, so we read the log once more.
        loaded.journal.sync().await?;
        let applying = loaded.journal.ledger().history(&stack.id).applying_jobs();
        for other in applying.iter().filter(|other| **other != self.job.id) {
            match github.is_running(other).await {
                Ok(false) => {}
                Ok(true) => return Err(Halt::Refused(Refusal::StillDeploying)),
                Err(error) => return Err(Halt::Refused(Refusal::MayStillDeploy(error.to_string()))),
            }
        }
        if run.dry_run { Err(Halt::Refused(Refusal::DryRun)) } else { Ok(stack) }
    }
}
