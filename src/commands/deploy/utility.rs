//! Answers the commands that deploy nothing, such as `status` and `unlock`. They run only the deploy branch's code.

use super::{
    comment::CommandComment,
    load::{Halt, Loaded},
    replace,
    request::{DeployJob, Request},
    status,
    triage::Tools,
};
use crate::commands::{BranchRun, RunResult, fault::RunFault};
use crate::core::comment_commands::UtilityCommand;
use crate::core::deploy::Refusal;
use crate::core::failure::Failure;
use crate::core::ids::StackId;
use crate::core::limits;
use crate::core::outcome::Outcome;
use crate::core::stack::Stack;
use crate::core::unsaved::{StateRemedy, UnsavedState};
use crate::engine::Inits;
use crate::render::{answers, report, usage::Idle};

/// The utility commands of one comment.
pub struct UtilityRun<'a> {
    pub branch_run: BranchRun<'a>,
    pub job: &'a DeployJob,
    pub comment: &'a CommandComment,
}

impl UtilityRun<'_> {
    pub async fn run(&self, commands: &[UtilityCommand], tools: Tools) -> RunResult {
        if tools == Tools::InLaterJob {
            match self.need_tools(commands).await {
                Ok(true) => return RunResult::with_work_left(),
                Err(Halt::Fault(fault)) => return RunResult::failed(fault),
                // The answer says why a command is refused.
                Ok(false) | Err(_) => {}
            }
        }
        let mut result = RunResult::default();
        match self.answers(commands, &mut result.faults).await {
            Ok(texts) if texts.is_empty() => {}
            Ok(texts) => result.note_write(self.comment.answer(self.branch_run, |_| texts.join("\n")).await),
            Err(fault) => result.faults.push(fault),
        }
        result
    }

    async fn need_tools(&self, commands: &[UtilityCommand]) -> Result<bool, Halt> {
        let BranchRun { run, github, .. } = self.branch_run;
        let names_our_stack = |command: &UtilityCommand| match command {
            UtilityCommand::Unlock { stack_id, .. } | UtilityCommand::Replace { stack_id, .. } => {
                run.catalog().find(stack_id).is_some_and(|stack| run.scope.holds(&stack.id))
            }
            _ => false,
        };
        Ok(github.can_write(&self.comment.by).await?
            && (commands.iter().any(names_our_stack)
                || (commands.contains(&UtilityCommand::Status)
                    && status::needs_previews(self.branch_run, self.job, self.comment.pull()).await?)))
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
                UtilityCommand::Status => {
                    texts.push(match status::find(self.branch_run, self.job, self.comment.pull()).await {
                        Ok(status) => status.render(),
                        Err(halt) => report::refusal(&halt.into_refusal()?.to_string(), run.byline),
                    })
                }
                UtilityCommand::Unlock { stack_id, .. } | UtilityCommand::Replace { stack_id, .. }
                    if run.is_of_other_scope(stack_id) =>
                {
                    run.log.say(Idle::OtherScope);
                }
                UtilityCommand::Unlock { lock_id, stack_id } => {
                    let freed = match self.stack_to_unlock(stack_id).await {
                        Ok((stack, remedy)) => run.engine.unlock(stack, lock_id).await.map(|()| remedy),
                        Err(halt) => Err(Failure::from(halt.into_refusal()?)),
                    };
                    texts.push(answers::unlock(lock_id, stack_id, freed.as_ref(), run.byline));
                    faults.extend(freed.err().map(|_| RunFault::NotUnlocked(stack_id.clone())));
                }
                UtilityCommand::Replace { address, stack_id } => {
                    let outcome = match replace::offer(self.branch_run, self.request(), address, stack_id).await {
                        Ok(outcome) => outcome,
                        Err(halt) => Outcome::previewed(stack_id, Err(halt.into_refusal()?.into())),
                    };
                    faults.extend(outcome.fails_run().then(|| RunFault::NoReplace(stack_id.clone())));
                    let room = limits::COMMENT_BYTES / commands.len();
                    texts.push(answers::replace(address, &self.branch_run.report(vec![&outcome], &[]), room));
                }
                UtilityCommand::Plan | UtilityCommand::Apply if let Some(number) = self.comment.pull() => {
                    texts.push(answers::advice(command, Some(&github.pull(number).await?), run.byline));
                }
                UtilityCommand::TooMany(_) => {
                    texts.push(answers::advice(command, None, run.byline));
                    faults.push(RunFault::TooManyCommands);
                }
                _ => texts.push(answers::advice(command, None, run.byline)),
            }
        }
        Ok(texts)
    }

    /// The comment as a request that deploys no stack.
    fn request(&self) -> Request<'_> {
        Request::Comment(self.branch_run, self.job, self.comment, &[])
    }

    /// Freeing a lock takes the same rights as deploying the stack, and no run of ours may be using the lock.
    /// If the stack has an unsaved state, its remedy comes along, because the usual advice could lose that state.
    async fn stack_to_unlock(&self, id: &StackId) -> Result<(&Stack, Option<StateRemedy>), Halt> {
        let BranchRun { run, github, .. } = self.branch_run;
        let mut loaded = Loaded::read(self.request()).await?;
        loaded.read_memberships(self.branch_run, &self.comment.by, run.catalog().find(id).as_slice()).await;
        let stack = loaded.select(run, |selector| selector.admit(&self.comment.by, id)).map_err(Halt::Refused)?;
        run.engine.prepare(&[stack], Inits::All).await;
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
        let remedy = loaded.journal.ledger().history(&stack.id).unsaved_state().map(UnsavedState::remedy);
        if run.dry_run { Err(Halt::Refused(Refusal::DryRun)) } else { Ok((stack, remedy)) }
    }
}
