//! The last stage: tells pull requests and the dashboard how the run ended, and gives the result for the outputs.

use super::{
    load::Halt,
    reports,
    request::{Attempt, Request, Trigger},
};
use crate::commands::{Layout, Run, RunResult, dashboard, drift, fault::RunFault};
use crate::core::deploy::{RunPosition, SettledStack};
use crate::core::failure::{Failure, Notice, Reason};
use crate::core::gate::Cause;
use crate::core::ids::{CommitId, StackId};
use crate::core::ledger::Freezes;
use crate::core::markup::Markup;
use crate::core::outcome::{LaterCommit, Outcome, StackResult};
use crate::core::state::State;
use crate::github;
use crate::log::Level;
use crate::render::{Medium, answers};

/// All that is published of a run.
#[derive(Default)]
pub struct RunReport {
    pub stacks: Vec<SettledStack>,
    /// The commands that never got to the gate.
    pub refused: Vec<Outcome>,
    /// The faults that changed no stack's result.
    pub faults: Vec<RunFault>,
    pub at: RunPosition,
    /// As they are at the end. It is `None` if the run never started.
    pub freezes: Option<Freezes>,
    pub thawed: Vec<StackId>,
    /// Those of them that had no turn in this run, and are still undeployed.
    pub still_waiting: Vec<StackId>,
}

pub async fn publish(request: Request<'_>, report: RunReport) -> RunResult {
    let RunReport { mut stacks, refused, faults, at, freezes, thawed, still_waiting } = report;
    let mut result = RunResult { faults, layout: Layout::Deploy, ..RunResult::default() };
    stacks.retain(|settled| refused.iter().all(|refusal| refusal.id != settled.outcome.id));
    for stray in &at.strays {
        let of_stack = stacks.iter_mut().filter(|settled| settled.outcome.id == stray.new);
        of_stack.for_each(|it| it.outcome.deploy_notices.push(Notice { text: stray.to_string(), location: None }));
        result.faults.push(RunFault::StrayFile(stray.clone()));
    }
    stacks.sort_by(|a, b| a.outcome.id.cmp(&b.outcome.id));
    reports::tell_pull_requests(request, &at, &mut stacks, &mut result).await;

    let news = stacks.into_iter().filter(|settled| is_news(request, settled));
    result.outcomes = news.map(|settled| settled.outcome).chain(refused).collect();
    result.outcomes.sort_by(|a, b| a.id.cmp(&b.id));
    let freeze_result = request.freeze_command().zip(freezes.as_ref()).filter(|_| !request.typed_names().is_empty());
    let stacks = Vec::from_iter(request.run().stacks());
    let freeze_result = freeze_result
        .map(|(command, freezes)| Markup::Markdown.freeze_result(command.direction, &thawed, freezes, &stacks));
    let freeze_result =
        freeze_result.map(|it| it + &Markup::Markdown.still_waiting(&still_waiting).unwrap_or_default());
    let refused = request.freeze_command().map(|command| answers::refused_freeze(command.direction).to_owned());
    // After a fault we cannot tell whether the freeze was stored.
    let is_refused =
        result.outcomes.first().and_then(|it| it.result.failure()).is_some_and(|it| it.reason == Reason::Refused);
    let freeze_result = freeze_result.or(refused.filter(|_| is_refused));
    answer_comment(request, freeze_result.as_deref(), &mut result).await;
    if let Some(sentences) = freeze_result.filter(|_| result.outcomes.is_empty()) {
        result.layout = Layout::Sentence(sentences);
    }
    collect_outputs(request.run(), &mut result).await;
    update_issue(request, &at, freezes.as_ref(), &mut result).await;
    result
}

/// Publishes a run that ended before any tool started.
pub async fn halted(request: Request<'_>, halt: Halt) -> RunResult {
    let before_deploy = |fault| RunResult::failed(RunFault::BeforeDeploy(Box::new(fault)));
    let push = request.trigger().filter(|trigger| trigger.push.is_some());
    match (push, halt) {
        (Some(_), Halt::Dropped { tip, .. }) => dropped(request.run(), &tip),
        (Some(push), Halt::Overtaken(by)) => overtaken(push, &by).await.unwrap_or_else(|it| before_deploy(it.into())),
        (Some(_), Halt::Fault(fault)) => before_deploy(fault),
        (_, Halt::Fault(fault)) if request.typed_names().is_empty() => before_deploy(fault),
        (_, halt) => {
            let failure = halt.into_refusal().map_or_else(Failure::from, Failure::from);
            let refused = request.typed_names().into_iter().map(|id| Outcome::previewed(id, Err(failure.clone())));
            publish(request, RunReport { refused: refused.collect(), ..RunReport::default() }).await
        }
    }
}

/// A carried stack is worth listing if it still needs a person, or if a push finds that it no longer does.
fn is_news(request: Request<'_>, SettledStack { outcome, .. }: &SettledStack) -> bool {
    let has_recovered = outcome.was.is_some() && outcome.state() == State::InSync && request.push().is_some();
    !outcome.carried || outcome.state().is_unresolved() || has_recovered
}

fn is_up_to_date(outcome: &Outcome) -> bool {
    matches!(outcome.state(), State::Deployed | State::InSync)
}

/// `freeze_result` says what a `freeze` or a `thaw` has done.
async fn answer_comment(request: Request<'_>, freeze_result: Option<&str>, result: &mut RunResult) {
    let Some((Trigger { branch_run, job, .. }, comment)) = request.trigger().zip(request.comment()) else { return };
    // The command was for another scope, and none of our stacks has been waiting for it.
    if request.typed_names().is_empty() && result.outcomes.is_empty() {
        return;
    }
    let here = comment.pull();
    let report = branch_run.report(result.outcomes.iter().collect(), here.as_slice());
    let lead =
        freeze_result.map(|sentences| answers::freeze_result(sentences, branch_run.run.byline)).unwrap_or_default();
    let has_report = freeze_result.is_none() || !result.outcomes.is_empty();
    let render =
        |room: Medium| if has_report { lead.clone() + &report.deploy(room.less(lead.len())) } else { lead.clone() };
    let is_turned_down = |outcome: &Outcome| {
        let standing = outcome.standing();
        standing.was_turned_away() || matches!(standing.cause(), Some(Cause::NotConfirmed(_)))
    };
    let written = match job.attempt == Attempt::Repeated && result.outcomes.iter().any(is_turned_down) {
        true => comment.answer_refused_rerun(branch_run, render).await,
        false => comment.answer(branch_run, render).await,
    };
    result.note_write(written);
}

/// Reads the outputs that the config lists. One that cannot be read fails the run, but not its stack.
async fn collect_outputs(run: &Run<'_>, result: &mut RunResult) {
    for outcome in result.outcomes.iter_mut().filter(|outcome| is_up_to_date(outcome)) {
        let Some(stack) = run.catalog().get(&outcome.id).filter(|it| !it.settings.outputs.is_empty()) else { continue };
        match run.engine.outputs(stack).await {
            Ok(outputs) => outcome.outputs = outputs,
            Err(failure) => {
                let why = failure.detail.clone().unwrap_or_else(|| Markup::Plain.failure(&failure));
                result.faults.push(RunFault::Outputs { stack: stack.id.clone(), why });
            }
        }
    }
}

/// Updates the dashboard. Without one, a repair that was posted on the drift issue updates that issue.
async fn update_issue(request: Request<'_>, at: &RunPosition, freezes: Option<&Freezes>, result: &mut RunResult) {
    let Some(Trigger { branch_run, push, job }) = request.trigger().filter(|_| !request.run().dry_run) else { return };
    let is_on_our_issue = request.comment().is_some_and(|comment| comment.on_our_issue);
    if branch_run.run.project.has_dashboard {
        let has_frozen_or_thawed = request.freeze_command().and(freezes).is_some();
        let has_news = |outcome: &Outcome| !outcome.standing().was_turned_away() || records_a_consent(outcome);
        if push.is_some() || has_frozen_or_thawed || result.outcomes.iter().any(has_news) {
            dashboard::after_deploy(branch_run, job.attempt, &result.outcomes, &at.renames, freezes).await;
        }
    } else if is_on_our_issue && result.outcomes.iter().any(is_up_to_date) {
        result.faults.extend(drift::recheck(branch_run).await.err());
    }
}

fn records_a_consent(outcome: &Outcome) -> bool {
    matches!(&outcome.result, StackResult::Stopped(_, Cause::CommandLacksConsent(missing, _)) if missing.to_keep.is_some())
}

fn dropped(run: &Run<'_>, tip: &CommitId) -> RunResult {
    let text = "This commit is no longer on the deploy branch, so nothing deploys. The run of the forced push covers every stack.".to_string();
    run.log.annotate(Level::Warning, &text, None);
    let result = StackResult::Superseded { by: tip.clone(), later: LaterCommit::ForcedOff, preview: None };
    RunResult::new(run.stacks().map(|stack| Outcome::new(&stack.id, result.clone())).collect(), Layout::Sentence(text))
}

/// The run does nothing, and says so of the stacks that its push claims.
async fn overtaken(trigger: Trigger<'_>, by: &CommitId) -> github::Result<RunResult> {
    let Some(before) = trigger.commit_before().await? else { return Ok(RunResult::default()) };
    let claims = trigger.branch_run.claims_between(&before, trigger.branch_run.commit).await?;
    Ok(RunResult::new(claims.keys().map(|id| superseded(id, by)).collect(), Layout::Deploy))
}

fn superseded(id: &StackId, by: &CommitId) -> Outcome {
    Outcome::new(id, StackResult::superseded(by.clone(), None))
}
