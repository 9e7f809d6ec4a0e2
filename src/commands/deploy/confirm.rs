//! A deploy on a person's word: a command in a comment, or a `workflow_dispatch`.

use std::collections::BTreeSet;

use super::{
    BranchRun,
    item::{Role, RolloutItem},
    landed::{self, Landed},
    ledger::Ledger,
    range::Range,
    rollout::Rollout,
};
use crate::{
    commands::RunResult,
    core::{
        diff::preview::Refresh,
        failure::{Failure, Reason},
        gate::{
            command::{BadCommand, Command, Verb},
            outcome::{Outcome, Source},
        },
        ids::StackId,
        ledger::mark::{Mark, Open, Started},
        review::Pull,
        stack::Stack,
        text::short_commit,
    },
    github::{self, Thread},
    render::{
        Medium,
        config::did_you_mean,
        report::{self, Confirm, Report},
    },
};

#[derive(Debug, Clone)]
pub struct Confirmation {
    pub commands: Vec<Command>,
    /// Who gave it.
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

pub async fn run(branch_run: BranchRun<'_>, confirmation: &Confirmation) -> RunResult {
    let run = branch_run.run;
    let each = confirmation.commands.iter().map(|command| (command, run.catalog.find(&command.stack_id)));
    let ours: Vec<(&Command, Option<&Stack>)> =
        each.filter(|(_, stack)| stack.is_none_or(|stack| run.scope.holds(&stack.id))).collect();
    if ours.is_empty() {
        run.log.say("The command names no stack of this scope.");
        return RunResult::default();
    }
    let mut done = attempt(branch_run, confirmation, &ours).await.unwrap_or_else(|error| {
        let failed = ours.iter().map(|(command, _)| {
            Outcome::previewed(&command.stack_id, Err(Failure::new(Reason::Github, error.message.clone())))
        });
        RunResult { outcomes: failed.collect(), ..RunResult::default() }
    });
    done.outcomes.sort_by(|a, b| a.id.cmp(&b.id));

    let report = |confirm| Report {
        outcomes: done.outcomes.iter().collect(),
        commit: branch_run.commit,
        confirm,
        byline: run.byline,
    };
    let verb = if ours.iter().all(|(command, _)| command.verb == Verb::Repair) { Verb::Repair } else { Verb::Deploy };
    let written = answer(branch_run, confirmation.origin, |room| report(Confirm::Here(verb)).deploy(room)).await;
    done.summary = report(Confirm::Elsewhere).deploy(Medium::Summary);
    done.wrote(written);
    done
}

/// Answers a comment whose commands cannot be read.
pub async fn refuse(branch_run: BranchRun<'_>, origin: Origin, why: &BadCommand) -> RunResult {
    let mut done = RunResult::failed(why);
    done.wrote(answer(branch_run, origin, |_| report::refusal(&why.to_string(), branch_run.run.byline)).await);
    done
}

/// Each command has an answer of its own, which a second attempt of its job edits.
async fn answer(
    branch_run: BranchRun<'_>,
    origin: Origin,
    render: impl Fn(Medium) -> String,
) -> github::Result<Option<String>> {
    let Origin::Comment { thread, id, .. } = origin else { return Ok(None) };
    let marker = format!("{}{id} -->", branch_run.run.scope.marker("answer"));
    let body = format!("{marker}\n{}", render(Medium::Comment(marker.len())));
    github::upsert_comment(branch_run.github, thread, &marker, &body).await.map(Some)
}

/// An error means that no tool has run.
async fn attempt<'a>(
    branch_run: BranchRun<'a>,
    confirmation: &Confirmation,
    commands: &[(&Command, Option<&'a Stack>)],
) -> github::Result<RunResult> {
    let refused =
        |command: &Command, why: String| Outcome::previewed(&command.stack_id, Err(Failure::new(Reason::Refused, why)));
    let refuse_all = |why: String| RunResult {
        outcomes: commands.iter().map(|(command, _)| refused(command, why.clone())).collect(),
        ..RunResult::default()
    };
    let pull = match standing(branch_run, confirmation).await? {
        Ok(pull) => pull,
        Err(why) => return Ok(refuse_all(why)),
    };
    let ledger = Ledger::open(branch_run, false).await?;
    if ledger.is_orphaned() {
        return Ok(refuse_all(format!(
            "The checkout is not on the deploy branch. Check out `{}` in this job, or run it from there.",
            branch_run.branch
        )));
    }
    ledger.yield_to_tip().await?;
    let open: Vec<Open> =
        ledger.not_later().iter().find_map(Mark::finished).map(|finished| finished.open.clone()).unwrap_or_default();

    let (mut refusals, mut accepted) = (Vec::new(), Vec::new());
    for &(command, stack) in commands {
        match objection(&ledger, confirmation, pull.as_ref(), &open, command, stack).await? {
            Some(why) => refusals.push(refused(command, why)),
            None => accepted.extend(stack.map(|stack| (command, stack))),
        }
    }
    if accepted.is_empty() {
        return Ok(RunResult { outcomes: refusals, ..RunResult::default() });
    }

    let behind = branch_run.run.catalog.graph.dependents(accepted.iter().map(|(_, stack)| &stack.id));
    let landed =
        match pull.as_ref().filter(|_| !behind.is_empty()).and_then(|pull| Some((pull, pull.merge_commit.as_ref()?))) {
            Some((pull, merge_commit)) => {
                landed::find(branch_run, &Range::since(branch_run, merge_commit).await?, Some(pull)).await?
            }
            None => Vec::new(),
        };
    let mut rollout = Rollout::new(&ledger);
    rollout.resumed = true;
    let pulls: Vec<u64> = pull.iter().map(|pull| pull.number).collect();
    for (command, stack) in accepted {
        rollout.add(RolloutItem {
            stack,
            role: Role::Confirmed { code: command.code, refresh: Refresh::from(command.verb == Verb::Repair) },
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
    let (mut outcomes, errors) = rollout.run().await;
    if let Some(started) = started {
        ledger.end(&started).await;
    }
    outcomes.retain(|outcome| {
        (!outcome.carried || outcome.state.is_open()) && refusals.iter().all(|refused| refused.id != outcome.id)
    });
    outcomes.append(&mut refusals);
    Ok(RunResult { outcomes, errors, ..RunResult::default() })
}

/// The pull request's stacks behind the confirmed ones go by their reviews. Their other dependencies may still block them.
fn add_followers<'a>(
    branch_run: BranchRun<'a>,
    rollout: &mut Rollout<'a>,
    behind: BTreeSet<&StackId>,
    landed: &'a [Landed],
    pulls: &[u64],
    open: &[Open],
) {
    let catalog = branch_run.run.catalog;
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

/// The pull request that the order was given on, or why the order does not stand.
async fn standing(
    branch_run: BranchRun<'_>,
    confirmation: &Confirmation,
) -> github::Result<Result<Option<Pull>, String>> {
    // GitHub lets only people with write access start a `workflow_dispatch`.
    let Origin::Comment { thread, on_drift_issue, .. } = confirmation.origin else { return Ok(Ok(None)) };
    if !branch_run.github.can_write(&confirmation.by).await? {
        return Ok(Err("It takes write access to this repository.".to_owned()));
    }
    let pull = match thread {
        Thread::Issue(_) if on_drift_issue => return Ok(Ok(None)),
        Thread::Issue(_) => return Ok(Err("Post it on a merged pull request, or on the drift issue.".to_owned())),
        Thread::Pull(number) => branch_run.github.pull(number).await?,
    };
    let is_here = match (&pull.merge_commit, pull.merged_at) {
        (_, None) => return Ok(Err("This pull request is not merged, and nothing deploys before a merge.".to_owned())),
        _ if pull.target == branch_run.branch => true,
        (Some(merge_commit), _) => branch_run.github.compare(merge_commit, branch_run.commit).await?.descends,
        (None, _) => false,
    };
    Ok(if is_here {
        Ok(Some(pull))
    } else {
        Err(format!("This pull request was not merged into the deploy branch, `{}`.", branch_run.branch))
    })
}

async fn objection(
    ledger: &Ledger<'_>,
    confirmation: &Confirmation,
    pull: Option<&Pull>,
    open: &[Open],
    command: &Command,
    stack: Option<&Stack>,
) -> github::Result<Option<String>> {
    let branch_run = ledger.branch_run;
    let Some(stack) = stack else {
        let ids = branch_run.run.catalog.ids();
        return Ok(Some(format!("No stack has this id.{}", did_you_mean(&command.stack_id, ids))));
    };
    if let Some(by) = ledger.superseding(&stack.id) {
        return Ok(Some(format!(
            "The checkout is behind the deploy branch by a change ({}) that claims the stack. Give the command again.",
            short_commit(&by)
        )));
    }
    if stack.settings.require_approval {
        // The author could otherwise confirm from another pull request, or by `workflow_dispatch`.
        let mut is_author = pull.is_some_and(|pull| pull.is_by(&confirmation.by));
        for number in open.iter().filter(|open| open.id == stack.id).flat_map(|open| &open.pulls) {
            is_author = is_author || branch_run.github.pull(*number).await?.is_by(&confirmation.by);
        }
        if is_author {
            return Ok(Some(
                "The stack says `requireApproval`, so somebody other than the pull request's author must confirm."
                    .to_owned(),
            ));
        }
    }
    Ok(None)
}
