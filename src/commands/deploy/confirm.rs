//! A deploy on a person's word: a command in a comment, or a `workflow_dispatch`.

use std::collections::BTreeSet;

use super::{
    DeployJob,
    arrival::{self, Arrival, Occasion, Standpoint},
    journal::Journal,
    outputs,
    pass::Warrant,
    reports,
    rollout::{Role, RolledOut, Rollout},
};
use crate::{
    commands::{BranchRun, Layout, RunResult, dashboard, drift},
    core::{
        failure::{Failure, Reason},
        gate::{
            authors,
            command::{BadCommand, Command},
            outcome::Outcome,
        },
        ids::{PullNumber, StackId},
        stack::{Stack, claims::Claims},
        state::State,
    },
    github::{self, Thread},
    render::{
        Medium,
        config::did_you_mean,
        report::{self, Confirm, Report},
        run::{Progress, Refusal, RunFault},
    },
};

/// The commands that one person gave at once.
#[derive(Debug, Clone)]
pub struct Confirmation {
    pub commands: Vec<Command>,
    pub by: String,
    pub origin: Origin,
}

#[derive(Debug, Clone, Copy)]
pub enum Origin {
    /// A comment with this id.
    Comment {
        thread: Thread,
        id: u64,
        on_drift_issue: bool,
    },
    Dispatch,
}

impl Origin {
    pub(super) fn pull(self) -> Option<PullNumber> {
        if let Self::Comment { thread: Thread::Pull(number), .. } = self { Some(number) } else { None }
    }
}

pub async fn run(branch_run: BranchRun<'_>, confirmation: &Confirmation, job: &DeployJob) -> RunResult {
    let run = branch_run.run;
    let is_ours =
        |command: &&Command| run.catalog().find(&command.target().stack_id).is_none_or(|it| run.scope.holds(&it.id));
    let ours: Vec<&Command> = confirmation.commands.iter().filter(is_ours).collect();
    if ours.is_empty() {
        run.log.say(Progress::OtherScope);
        return RunResult::default();
    }
    let mut result =
        carry_out(branch_run, confirmation, job, &ours).await.unwrap_or_else(|fault| fail_all(&ours, fault.into()));
    result.outcomes.sort_by(|a, b| a.id.cmp(&b.id));
    result.layout = Layout::Deploy;

    let here = confirmation.origin.pull();
    let report = Report {
        pulls: here.as_slice(),
        outcomes: result.outcomes.iter().collect(),
        commit: branch_run.commit,
        confirm: Confirm::Here,
        byline: run.byline,
    };
    result.note_write(answer(branch_run, confirmation.origin, |room| report.deploy(room)).await);

    outputs::collect(run, &mut result).await;
    if run.project.has_dashboard {
        let was_heard = |outcome: &Outcome| outcome.failure.as_ref().is_none_or(|it| it.reason != Reason::Refused);
        if result.outcomes.iter().any(was_heard) {
            dashboard::after_deploy(branch_run, &result.outcomes).await;
        }
        return result;
    }
    let settled_one = result.outcomes.iter().any(|outcome| matches!(outcome.state, State::Deployed | State::InSync));
    if settled_one && !run.dry_run && matches!(confirmation.origin, Origin::Comment { on_drift_issue: true, .. }) {
        result.faults.extend(drift::recheck(branch_run).await.err());
    }
    result
}

/// Answers a comment whose commands cannot be read.
pub async fn refuse(branch_run: BranchRun<'_>, origin: Origin, why: BadCommand) -> RunResult {
    let fault = RunFault::Command(why);
    let text = report::refusal(&fault.to_string(), branch_run.run.byline);
    let mut result = RunResult::failed(fault);
    result.note_write(answer(branch_run, origin, |_| text).await);
    result
}

/// Each command has an answer of its own, which a second attempt of its job edits.
pub(super) async fn answer(
    branch_run: BranchRun<'_>,
    origin: Origin,
    render: impl FnOnce(Medium) -> String,
) -> Result<Option<String>, RunFault> {
    let Origin::Comment { thread, id, .. } = origin else { return Ok(None) };
    let marker = format!("{}{id} -->", branch_run.run.scope.marker("answer"));
    let body = format!("{marker}\n{}", render(Medium::Comment(marker.len())));
    Ok(Some(github::upsert_comment(branch_run.github, thread, &marker, &body).await?))
}

fn failed(command: &Command, failure: Failure) -> Outcome {
    Outcome::previewed(&command.target().stack_id, Err(failure))
}

fn fail_all(commands: &[&Command], failure: Failure) -> RunResult {
    RunResult::new(commands.iter().map(|command| failed(command, failure.clone())).collect(), Layout::Deploy)
}

/// An error means that no tool has run.
async fn carry_out(
    branch_run: BranchRun<'_>,
    confirmation: &Confirmation,
    job: &DeployJob,
    commands: &[&Command],
) -> Result<RunResult, RunFault> {
    if let Some(why) = objection_to_all(branch_run, confirmation).await? {
        return Ok(fail_all(commands, why.into()));
    }
    let occasion = Occasion { job, push: None };
    let journal = occasion.open_journal(branch_run).await?;
    let standpoint = match standpoint_of(branch_run, arrival::find(&journal, occasion).await?) {
        Ok(standpoint) => standpoint,
        Err(why) => return Ok(fail_all(commands, why.into())),
    };
    let changed_since = claims_since(branch_run, &standpoint).await?;
    let (mut refusals, mut accepted) = (Vec::new(), Vec::new());
    for &command in commands {
        match admit(&journal, &standpoint, &changed_since, &confirmation.by, &command.target().stack_id) {
            Ok(stack) => accepted.push((stack, warrant(command, confirmation.origin))),
            Err(why) => refusals.push(failed(command, why.into())),
        }
    }
    if accepted.is_empty() {
        return Ok(RunResult::new(refusals, Layout::Deploy));
    }
    let standpoint = match standpoint_of(branch_run, arrival::start(&journal, occasion, standpoint).await?) {
        Ok(standpoint) => standpoint,
        Err(why) => return Ok(fail_all(commands, why.into())),
    };

    let mut rollout = Rollout::new(&journal, &standpoint, occasion).await?;
    accepted.iter().for_each(|(stack, warrant)| rollout.add(stack, Role::Own(*warrant)));
    let confirmed: Vec<&StackId> = accepted.iter().map(|(stack, _)| &stack.id).collect();
    add_followers(&mut rollout, &journal, &standpoint, &confirmed, &refusals);
    let RolledOut { mut stacks, faults } = rollout.run().await;
    reports::explain_moves(branch_run, &standpoint, &mut stacks).await;
    stacks.retain(|passed| refusals.iter().all(|refused| refused.id != passed.outcome.id));
    if !branch_run.run.dry_run {
        reports::follow_up(branch_run, confirmation.origin.pull().as_slice(), &stacks).await;
    }
    stacks.retain(|passed| !passed.outcome.carried || passed.outcome.state.is_open());
    Ok(RunResult { outcomes: [reports::outcomes(stacks), refusals].concat(), faults, ..RunResult::default() })
}

pub(super) fn standpoint_of(branch_run: BranchRun<'_>, arrival: Arrival) -> Result<Standpoint, Refusal> {
    match arrival {
        Arrival::At(standpoint) => Ok(standpoint),
        Arrival::Dropped(_) => Err(Refusal::OffBranch(branch_run.branch.to_owned())),
        Arrival::Overtaken(by) => Err(Refusal::Behind(by)),
    }
}

fn warrant(command: &Command, origin: Origin) -> Warrant {
    match origin {
        Origin::Comment { .. } => Warrant::Confirmed(command.target().code, command.refresh()),
        Origin::Dispatch => Warrant::Dispatched(command.target().code),
    }
}

/// The stacks behind the confirmed ones go on by their reviews, if they are still owed.
/// Their other open dependencies are looked at, because those may still block them.
fn add_followers<'a>(
    rollout: &mut Rollout<'a>,
    journal: &Journal<'a>,
    standpoint: &Standpoint,
    confirmed: &[&StackId],
    refusals: &[Outcome],
) {
    let (run, ledger) = (journal.branch_run.run, journal.ledger());
    let graph = &run.catalog().graph;
    let open_stacks = |ids: BTreeSet<&StackId>| -> Vec<&'a Stack> {
        let open =
            ids.into_iter().filter(|id| run.scope.holds(id) && ledger.account(id).is_open_at(standpoint.position));
        open.filter_map(|id| run.catalog().get(id)).collect()
    };
    let mut followers = open_stacks(graph.dependents(confirmed.iter().copied()));
    // A dependency that nothing above it blocks is waiting for its dependents to remove their objects.
    let waits_for_removal = |stack: &&Stack| {
        ledger.account(&stack.id).left == Some(State::Blocked)
            && graph
                .dependencies(&stack.id)
                .iter()
                .all(|id| run.scope.holds(id) && ledger.account(id).left.is_none_or(|left| left == State::Blocked))
    };
    followers.extend(
        open_stacks(confirmed.iter().flat_map(|id| graph.dependencies(id)).collect())
            .into_iter()
            .filter(waits_for_removal),
    );
    for stack in &followers {
        let was_refused = refusals.iter().any(|refused| refused.id == stack.id);
        rollout.add(stack, if was_refused { Role::Carried(Warrant::OnlyLook) } else { Role::Own(Warrant::Reviews) });
    }
    for stack in open_stacks(followers.iter().flat_map(|stack| graph.dependencies(&stack.id)).collect()) {
        rollout.add(stack, Role::Carried(Warrant::OnlyLook));
    }
}

/// Why the person may not give commands where they did.
pub(super) async fn objection_to_all(
    branch_run: BranchRun<'_>,
    confirmation: &Confirmation,
) -> Result<Option<Refusal>, RunFault> {
    // GitHub lets only people with write access start a `workflow_dispatch`.
    let Origin::Comment { thread, on_drift_issue, .. } = confirmation.origin else { return Ok(None) };
    if !branch_run.github.can_write(&confirmation.by).await? {
        return Ok(Some(Refusal::NoWriteAccess));
    }
    let pull = match thread {
        Thread::Issue(_) => return Ok((!on_drift_issue).then_some(Refusal::OtherIssue)),
        Thread::Pull(number) => branch_run.github.pull(number).await?,
    };
    if pull.merged_at.is_none() {
        return Ok(Some(Refusal::NotMerged));
    }
    let is_on_branch = match &pull.merge_commit {
        _ if pull.target == branch_run.branch => true,
        Some(merge_commit) => branch_run.compare_since(merge_commit).await?.descends,
        None => false,
    };
    Ok((!is_on_branch).then(|| Refusal::OtherBranch(branch_run.branch.to_owned())))
}

/// The stacks that the branch has changed since the checkout. A person confirms only what is not out of date.
pub(super) async fn claims_since(branch_run: BranchRun<'_>, standpoint: &Standpoint) -> github::Result<Claims> {
    let Some(tip) = &standpoint.tip else { return Ok(Claims::new()) };
    let changed = branch_run.github.changed(branch_run.commit, tip).await?;
    Ok(branch_run.run.catalog().claims(&changed, branch_run.run.scope))
}

/// Gives the command's stack, unless that one command is refused.
pub(super) fn admit<'s>(
    journal: &Journal<'s>,
    standpoint: &Standpoint,
    changed_since: &Claims,
    person: &str,
    typed: &StackId,
) -> Result<&'s Stack, Refusal> {
    let (ledger, position, catalog) = (journal.ledger(), standpoint.position, journal.branch_run.run.catalog());
    let Some(stack) = catalog.find(typed) else {
        return Err(Refusal::UnknownStack { suggestion: did_you_mean(typed, catalog.ids()) });
    };
    let newer = standpoint.tip.as_ref().filter(|_| changed_since.contains_key(&stack.id));
    if let Some(by) = newer.or(ledger.superseding(&stack.id, position)) {
        return Err(Refusal::Behind(by.clone()));
    }
    if stack.settings.require_approval
        && !authors::may_confirm(person, &ledger.account(&stack.id).proposals_at(position))
    {
        return Err(Refusal::OwnChange);
    }
    Ok(stack)
}
