//! Answers the commands that deploy nothing. Only the deploy branch's code ever runs for them.

use super::{
    DeployJob,
    arrival::{self, Occasion},
    confirm::{self, Confirmation, Origin},
    journal,
};
use crate::{
    commands::{BranchRun, RunResult, preview},
    core::{
        diff::preview::{Purpose, Refresh},
        failure::Failure,
        gate::{outcome::Outcome, question::Question},
        ids::{PullNumber, StackId},
        ledger::{account::Account, event::Position},
        review::{
            self,
            record::{self, Record},
        },
        stack::Stack,
        state::State,
    },
    github::Thread,
    render::{
        answers::{self, Status},
        run::{Progress, Refusal, RunFault},
    },
};

/// The questions that one person asked at once.
#[derive(Debug, Clone)]
pub struct Inquiry {
    pub questions: Vec<Question>,
    pub by: String,
    pub origin: Origin,
}

pub async fn run(branch_run: BranchRun<'_>, inquiry: &Inquiry, job: &DeployJob) -> RunResult {
    let mut result = RunResult::default();
    match answer_all(branch_run, inquiry, job, &mut result.faults).await {
        Ok(texts) if texts.is_empty() => {}
        Ok(texts) => result.note_write(confirm::answer(branch_run, inquiry.origin, |_| texts.join("\n")).await),
        Err(fault) => result.faults.push(fault),
    }
    result
}

async fn answer_all(
    branch_run: BranchRun<'_>,
    inquiry: &Inquiry,
    job: &DeployJob,
    faults: &mut Vec<RunFault>,
) -> Result<Vec<String>, RunFault> {
    let BranchRun { run, github, .. } = branch_run;
    if !github.can_write(&inquiry.by).await? {
        run.log.say(Progress::NoWriteAccess);
        return Ok(Vec::new());
    }
    let (mut texts, mut gave_status) = (Vec::new(), false);
    for question in &inquiry.questions {
        match question {
            Question::Status if std::mem::replace(&mut gave_status, true) => {}
            Question::Status => texts.push(status(branch_run, inquiry.origin.pull()).await?),
            Question::Unlock { stack_id, .. }
                if run.catalog().find(stack_id).is_some_and(|it| !run.scope.holds(&it.id)) =>
            {
                run.log.say(Progress::OtherScope);
            }
            Question::Unlock { lock_id, stack_id } => {
                let freed = unlock(branch_run, inquiry, job, lock_id, stack_id).await?;
                texts.push(answers::unlock(lock_id, stack_id, freed.as_ref().err(), run.byline));
                faults.extend(freed.err().map(|_| RunFault::NotUnlocked(stack_id.clone())));
            }
            _ => texts.push(answers::advice(question, run.byline)),
        }
    }
    Ok(texts)
}

/// Of an open pull request, only its review is read. Outside a pull request, it is about every stack that is open.
async fn status(branch_run: BranchRun<'_>, pull: Option<PullNumber>) -> Result<String, RunFault> {
    let BranchRun { run, github, commit, .. } = branch_run;
    let mut status = Status { record: None, is_merged: true, open: Vec::new(), commit, byline: run.byline };
    if let Some(number) = pull {
        let comments = github.comments(Thread::Pull(number)).await?;
        let comment = review::find(&comments, &run.scope.marker(record::KIND)).filter(|it| !it.edited_by_other);
        status.record = comment.and_then(|comment| Record::decode(&comment.body, run.scope).ok());
        status.is_merged = github.pull(number).await?.merged_at.is_some();
    }
    if status.is_merged {
        let ledger = journal::read_ledger(branch_run).await?;
        let is_asked = |stack: &&Stack| {
            let account = ledger.account(&stack.id);
            let is_reviewed = status.record.as_ref().is_some_and(|record| record.entry(&stack.id).is_some());
            let is_behind = |number| account.proposals_at(Position::MAX).iter().any(|pull| pull.number == number);
            account.is_open_at(Position::MAX) && (is_reviewed || pull.is_none_or(is_behind))
        };
        let (in_doubt, others): (Vec<&Stack>, _) =
            run.stacks().filter(is_asked).partition(|it| ledger.account(&it.id).is_in_doubt());
        for (stacks, refresh) in [(in_doubt, Refresh::On), (others, Refresh::Off)] {
            let outcomes = preview::all(run, &stacks, refresh).await;
            status
                .open
                .extend(outcomes.into_iter().map(|it| as_left(ledger.account(&it.id), Outcome { refresh, ..it })));
        }
    }
    Ok(status.render())
}

fn as_left(account: &Account, outcome: Outcome) -> Outcome {
    match outcome.state {
        State::InSync if account.owes_steps() => outcome.owing_steps(answers::steps_still_owed()),
        State::Pending => Outcome { carried: true, ..outcome },
        _ => outcome,
    }
}

/// The inner error is why the lock stays.
async fn unlock(
    branch_run: BranchRun<'_>,
    inquiry: &Inquiry,
    job: &DeployJob,
    lock_id: &str,
    stack_id: &StackId,
) -> Result<Result<(), Failure>, RunFault> {
    let run = branch_run.run;
    let confirmation = Confirmation { commands: Vec::new(), by: inquiry.by.clone(), origin: inquiry.origin };
    if let Some(why) = confirm::objection_to_all(branch_run, &confirmation).await? {
        return Ok(Err(why.into()));
    }
    let occasion = Occasion { job, push: None };
    let journal = occasion.open_journal(branch_run).await?;
    let standpoint = match confirm::standpoint_of(branch_run, arrival::find(&journal, occasion).await?) {
        Ok(standpoint) => standpoint,
        Err(why) => return Ok(Err(why.into())),
    };
    let changed_since = confirm::claims_since(branch_run, &standpoint).await?;
    let stack = match confirm::admit(&journal, &standpoint, &changed_since, &inquiry.by, stack_id) {
        Ok(stack) => stack,
        Err(why) => return Ok(Err(why.into())),
    };
    run.engine.prepare(&[stack], Purpose::Look).await;
    // The init may have taken long, so the account is read once more.
    journal.look().await?;
    let applying = journal.ledger().account(&stack.id).applying_jobs();
    for other in applying.iter().filter(|other| **other != job.id) {
        match branch_run.github.is_running(other).await {
            Ok(false) => {}
            Ok(true) => return Ok(Err(Refusal::StillDeploying.into())),
            Err(error) => return Ok(Err(Refusal::MayStillDeploy(error.to_string()).into())),
        }
    }
    Ok(if run.dry_run { Err(Refusal::DryRun.into()) } else { run.engine.unlock(stack, lock_id).await })
}
