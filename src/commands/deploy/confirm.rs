//! A deploy on a person's word: a command in a comment, or a `workflow_dispatch`.

use std::collections::BTreeSet;

use super::{
    Attempt,
    item::{Role, RolloutItem},
    landed::{self, Landed},
    ledger::Ledger,
    range::Range,
    rollout::Rollout,
};
use crate::{
    commands::{BranchRun, Layout, RunResult, drift},
    core::{
        failure::Failure,
        gate::{
            command::{BadCommand, Command},
            outcome::{Outcome, Source},
        },
        ids::{PullNumber, StackId},
        ledger::mark::{Mark, Open, Started},
        review::Pull,
        stack::Stack,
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

enum Admission {
    OnPull(Pull),
    WithoutPull,
    Refused(Refusal),
}

pub async fn run(branch_run: BranchRun<'_>, confirmation: &Confirmation) -> RunResult {
    let run = branch_run.run;
    let with_stacks =
        confirmation.commands.iter().map(|command| (command, run.catalog().find(&command.target().stack_id)));
    let ours: Vec<(&Command, Option<&Stack>)> =
        with_stacks.filter(|(_, stack)| stack.is_none_or(|stack| run.scope.holds(&stack.id))).collect();
    if ours.is_empty() {
        run.log.say(Progress::OtherScope);
        return RunResult::default();
    }
    let mut result =
        carry_out(branch_run, confirmation, &ours).await.unwrap_or_else(|fault| fail_all(&ours, fault.into()));
    result.outcomes.sort_by(|a, b| a.id.cmp(&b.id));
    result.layout = Layout::Deploy;

    let all_repair = ours.iter().all(|(command, _)| matches!(command, Command::Repair(_)));
    let report = Report {
        outcomes: result.outcomes.iter().collect(),
        commit: branch_run.commit,
        confirm: Confirm::Here(all_repair.into()),
        byline: run.byline,
    };
    result.note_write(answer(branch_run, confirmation.origin, |room| report.deploy(room)).await);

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
async fn answer(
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

fn fail_all(commands: &[(&Command, Option<&Stack>)], failure: Failure) -> RunResult {
    RunResult::new(commands.iter().map(|(command, _)| failed(command, failure.clone())).collect(), Layout::Deploy)
}

/// An error means that no tool has run.
async fn carry_out<'a>(
    branch_run: BranchRun<'a>,
    confirmation: &Confirmation,
    commands: &[(&Command, Option<&'a Stack>)],
) -> Result<RunResult, RunFault> {
    let pull = match admit(branch_run, confirmation).await? {
        Admission::OnPull(pull) => Some(pull),
        Admission::WithoutPull => None,
        Admission::Refused(why) => return Ok(fail_all(commands, why.into())),
    };
    let ledger = Ledger::open(branch_run, Attempt::First).await?;
    if ledger.is_orphaned() {
        return Ok(fail_all(commands, Refusal::OffBranch(branch_run.branch.to_owned()).into()));
    }
    ledger.yield_to_tip().await?;
    let open: Vec<Open> =
        ledger.not_later().iter().find_map(Mark::finished).map(|finished| finished.open.clone()).unwrap_or_default();

    let (mut refusals, mut accepted) = (Vec::new(), Vec::new());
    for &(command, stack) in commands {
        match objection(&ledger, confirmation, pull.as_ref(), &open, command, stack).await? {
            Some(why) => refusals.push(failed(command, why.into())),
            None => accepted.extend(stack.map(|stack| (command, stack))),
        }
    }
    if accepted.is_empty() {
        return Ok(RunResult::new(refusals, Layout::Deploy));
    }

    let behind = branch_run.run.catalog().graph.dependents(accepted.iter().map(|(_, stack)| &stack.id));
    let landed =
        match pull.as_ref().filter(|_| !behind.is_empty()).and_then(|pull| Some((pull, pull.merge_commit.as_ref()?))) {
            Some((pull, merge_commit)) => {
                landed::find(branch_run, &Range::since(branch_run, merge_commit).await?, Some(pull)).await?
            }
            None => Vec::new(),
        };
    let mut rollout = Rollout::new(&ledger);
    rollout.resumed = true;
    let pulls: Vec<PullNumber> = pull.iter().map(|pull| pull.number).collect();
    for (command, stack) in accepted {
        rollout.add(RolloutItem {
            stack,
            role: Role::Confirmed { code: command.target().code, refresh: command.refresh() },
            pulls: pulls.clone(),
        });
    }
    let followers = behind.into_iter().filter(|id| refusals.iter().all(|refused| refused.id != **id));
    add_followers(branch_run, &mut rollout, followers.collect(), &landed, &pulls, &open);
    rollout.add_dependents(branch_run).await?;

    let started = match branch_run.run.dry_run {
        true => None,
        false => Some(ledger.start(Started { from: None, stacks: Some(rollout.deployable()) }).await?),
    };
    let (mut outcomes, faults) = rollout.run().await;
    if let Some(started) = started {
        ledger.end(&started).await;
    }
    outcomes.retain(|outcome| {
        (!outcome.carried || outcome.state.is_open()) && refusals.iter().all(|refused| refused.id != outcome.id)
    });
    outcomes.append(&mut refusals);
    Ok(RunResult { outcomes, faults, ..RunResult::default() })
}

/// The pull request's stacks behind the confirmed ones go by their reviews. Their other dependencies may still block them.
fn add_followers<'a>(
    branch_run: BranchRun<'a>,
    rollout: &mut Rollout<'a>,
    behind: BTreeSet<&StackId>,
    landed: &'a [Landed],
    pulls: &[PullNumber],
    open: &[Open],
) {
    let catalog = branch_run.run.catalog();
    let own = landed.iter().find(|one| matches!(one.source, Source::Pull(number) if pulls.contains(&number)));
    let followers: Vec<&Stack> = behind
        .into_iter()
        .filter(|id| own.is_some_and(|own| own.claims.contains_key(*id)))
        .filter_map(|id| catalog.get(id))
        .collect();
    followers.iter().for_each(|stack| rollout.add(RolloutItem::claimed(stack, landed)));
    let needed = followers
        .iter()
        .flat_map(|stack| catalog.graph.dependencies(&stack.id))
        .filter(|id| branch_run.run.scope.holds(id));
    for stack in needed.filter_map(|id| catalog.get(id)) {
        let excused = open.iter().find(|open| open.id == stack.id).is_none_or(Open::is_excused);
        rollout.add(RolloutItem { stack, role: Role::Carried { excused }, pulls: Vec::new() });
    }
}

/// Whether the person may give commands where they did.
async fn admit(branch_run: BranchRun<'_>, confirmation: &Confirmation) -> Result<Admission, RunFault> {
    // GitHub lets only people with write access start a `workflow_dispatch`.
    let Origin::Comment { thread, on_drift_issue, .. } = confirmation.origin else { return Ok(Admission::WithoutPull) };
    if !branch_run.github.can_write(&confirmation.by).await? {
        return Ok(Admission::Refused(Refusal::NoWriteAccess));
    }
    let pull = match thread {
        Thread::Issue(_) if on_drift_issue => return Ok(Admission::WithoutPull),
        Thread::Issue(_) => return Ok(Admission::Refused(Refusal::OtherIssue)),
        Thread::Pull(number) => branch_run.github.pull(number).await?,
    };
    if pull.merged_at.is_none() {
        return Ok(Admission::Refused(Refusal::NotMerged));
    }
    let is_on_branch = match &pull.merge_commit {
        _ if pull.target == branch_run.branch => true,
        Some(merge_commit) => branch_run.compare_since(merge_commit).await?.descends,
        None => false,
    };
    Ok(if is_on_branch {
        Admission::OnPull(pull)
    } else {
        Admission::Refused(Refusal::OtherBranch(branch_run.branch.to_owned()))
    })
}

/// Why one command of an admitted comment is refused all the same.
async fn objection(
    ledger: &Ledger<'_>,
    confirmation: &Confirmation,
    pull: Option<&Pull>,
    open: &[Open],
    command: &Command,
    stack: Option<&Stack>,
) -> Result<Option<Refusal>, RunFault> {
    let branch_run = ledger.branch_run;
    let Some(stack) = stack else {
        let suggestion = did_you_mean(&command.target().stack_id, branch_run.run.catalog().ids());
        return Ok(Some(Refusal::UnknownStack { suggestion }));
    };
    if let Some(by) = ledger.superseding(&stack.id) {
        return Ok(Some(Refusal::Behind(by)));
    }
    if stack.settings.require_approval {
        // The author could otherwise confirm from another pull request, or by `workflow_dispatch`.
        let mut is_author = pull.is_some_and(|pull| pull.is_by(&confirmation.by));
        for number in open.iter().filter(|open| open.id == stack.id).flat_map(|open| &open.pulls) {
            is_author = is_author || branch_run.github.pull(*number).await?.is_by(&confirmation.by);
        }
        if is_author {
            return Ok(Some(Refusal::OwnChange));
        }
    }
    Ok(None)
}
