//! `/sluiceway status`: previews the stacks that may not be up to date, and stores nothing.

use std::collections::BTreeSet;

use super::{
    load::{Halt, Loaded},
    outlooks::complete_outlooks,
    reports,
    request::DeployJob,
};
use crate::commands::{BranchRun, Run, preview};
use crate::core::deploy::{FormerDependents, Refusal, dependents, settle};
use crate::core::diff::{Preview, Refresh};
use crate::core::gate::{Blocker, Cause, assumptions, doubt};
use crate::core::ids::{PullNumber, StackId};
use crate::core::ledger::{Freezes, StackHistory};
use crate::core::outcome::{Outcome, StackResult};
use crate::core::stack::{Claim, Claims, Renames, Stack};
use crate::core::state::State;
use crate::render::answers::{Status, Stranded};

/// On a pull request that is not merged, we only read the review. On a merged one, the answer covers the stacks of
/// that pull request. Anywhere else, it covers every stack.
pub async fn find<'a>(
    branch_run: BranchRun<'a>,
    job: &DeployJob,
    pull: Option<PullNumber>,
) -> Result<Status<'a>, Halt> {
    let BranchRun { run, github, commit, .. } = branch_run;
    let (catalog, scope, byline) = (run.catalog(), run.scope, run.byline);
    let mut status = Status {
        record: None,
        is_merged: true,
        is_of_pull: pull.is_some(),
        previewed: Vec::new(),
        renames: Renames::new(),
        freezes: Freezes::default(),
        stranded: Default::default(),
        catalog,
        scope,
        commit,
        byline,
    };
    if let Some(number) = pull {
        status.record = reports::read_record(branch_run, number).await?;
        status.is_merged = github.pull(number).await?.merged_at.is_some();
    }
    if !status.is_merged {
        return Ok(status);
    }
    let loaded = Loaded::look(branch_run, job).await?;
    // This job's code would give an answer about the past.
    if let Some(tip) = loaded.at.tip.clone().filter(|_| !loaded.at.claimed_since.is_empty()) {
        return Err(Halt::Refused(Refusal::Behind(tip)));
    }
    // The review may be another scope's, or may know a stack by an older id, so the files count too.
    let claims = match pull {
        Some(number) => catalog.claims(&github.files(number).await?.changed(), run.scope),
        None => Claims::new(),
    };
    let entries = status.record.iter().flat_map(|record| &record.stacks);
    status.renames = entries.map(|it| (it.id.clone(), loaded.journal.ledger().id_today(&it.id).clone())).collect();
    status.renames.retain(|old, new| old != new);
    let renamed: BTreeSet<&StackId> = status.renames.values().collect();
    let is_asked_for = |id: &StackId| {
        let is_listed = status.record.as_ref().is_some_and(|record| record.entry(id).is_some());
        let is_in_files = matches!(claims.get(id), Some(Claim::Directory(_) | Claim::Named(_)));
        let belongs_to_pull = is_listed || is_in_files || renamed.contains(id);
        let pulls = loaded.journal.ledger().history(id).authorship_at(loaded.at.position).pulls;
        belongs_to_pull || pull.is_none_or(|number| pulls.iter().any(|pull| pull.number == number))
    };
    let previewed = preview_all(run, &loaded, is_asked_for).await;
    let ledger = loaded.journal.ledger().clone();
    status.previewed = settle::with_ledger(previewed, (catalog, scope), &ledger, &loaded.foreign_blockers);
    note_former_dependents(&mut status.previewed, &loaded.at.former_dependents);
    complete_outlooks(branch_run, &mut status.previewed, &ledger).await?;
    let has_our_change = |id: &&StackId| pull.is_some_and(|it| ledger.history(id).undeployed_pulls().contains(&it));
    let reviewed = status.record.iter().flat_map(|record| &record.stacks).map(|entry| &entry.id);
    let gone = reviewed.filter(|id| catalog.get(id).is_none() && !status.renames.contains_key(*id));
    let how = |id| if run.project.ignores(id) { Stranded::Ignored } else { Stranded::Removed };
    status.stranded = gone.filter(has_our_change).map(|id| (id.clone(), how(id))).collect();
    status.freezes = ledger.freezes;
    Ok(status)
}

/// No command destroys a retired stack before these have deployed, so the answer must not offer one.
fn note_former_dependents(outcomes: &mut [Outcome], former_dependents: &FormerDependents) {
    let in_sync = BTreeSet::from_iter(outcomes.iter().filter(|it| it.state() == State::InSync).map(|it| it.id.clone()));
    for outcome in outcomes.iter_mut().filter(|outcome| outcome.has_changes()) {
        if let Some(user) = former_dependents.get(&outcome.id).and_then(|users| users.difference(&in_sync).next()) {
            outcome.blocker =
                Some(Blocker { is_dependent: true, is_former_dependent: true, ..Blocker::new(user, true) });
        }
    }
}

/// Whether the answer may need a tool.
pub async fn needs_previews(
    branch_run: BranchRun<'_>,
    job: &DeployJob,
    pull: Option<PullNumber>,
) -> Result<bool, Halt> {
    if let Some(number) = pull
        && branch_run.github.pull(number).await?.merged_at.is_none()
    {
        return Ok(false);
    }
    let loaded = Loaded::look(branch_run, job).await?;
    let may_be_behind = |stack: &Stack| loaded.journal.ledger().history(&stack.id).needs_preview_at(loaded.at.position);
    Ok(branch_run.run.stacks().any(|stack| may_be_behind(stack) || is_blocked_from_elsewhere(&loaded, stack)))
}

/// A blocking dependency in another scope may have been deployed from a terminal. We cannot preview it, so we always
/// preview the stacks that depend on it.
fn is_blocked_from_elsewhere(loaded: &Loaded<'_>, stack: &Stack) -> bool {
    stack.settings.depends_on.iter().any(|id| loaded.foreign_blockers.contains_key(id))
}

/// A stack that turns out to be in sync may have been deployed from a terminal, so its dependents get a round too.
async fn preview_all(run: &Run<'_>, loaded: &Loaded<'_>, is_asked_for: impl Fn(&StackId) -> bool) -> Vec<Outcome> {
    let (position, history) = (loaded.at.position, |id: &StackId| loaded.journal.ledger().history(id).clone());
    let (mut outcomes, mut done) = (Vec::new(), BTreeSet::new());
    loop {
        let is_due = |stack: &&Stack| {
            (history(&stack.id).needs_preview_at(position) && is_asked_for(&stack.id))
                || is_blocked_from_elsewhere(loaded, stack)
        };
        let due: Vec<&Stack> = run.stacks().filter(is_due).filter(|stack| done.insert(&stack.id)).collect();
        if due.is_empty() {
            return outcomes;
        }
        let (in_doubt, others): (Vec<&Stack>, _) = due.into_iter().partition(|stack| history(&stack.id).is_in_doubt());
        for (stacks, refresh) in [(in_doubt, Refresh::On), (others, Refresh::Off)] {
            for outcome in preview::all(run, &stacks, refresh).await {
                let before = history(&outcome.id);
                let outcome = as_the_gate_sees_it(run, loaded, outcome, &before).await;
                if outcome.result.state() == State::InSync {
                    loaded.journal.tell_dependents(run, dependents::outside_deploy(&outcome.id, &before, position));
                }
                outcomes.push(Outcome { carried: before.needs_preview_at(position), ..outcome });
            }
        }
    }
}

/// A preview alone does not know that the stack is waiting for a dependency's outputs, or that an empty diff must deploy.
async fn as_the_gate_sees_it(
    run: &Run<'_>,
    loaded: &Loaded<'_>,
    mut outcome: Outcome,
    history: &StackHistory,
) -> Outcome {
    let Some(stack) = run.catalog().get(&outcome.id) else { return outcome };
    let (changes, dependencies) =
        (history.undeployed_at(loaded.at.position), run.catalog().graph.dependencies(&stack.id));
    let foreign_blockers = dependencies.into_iter().filter_map(|id| loaded.foreign_blockers.get(id));
    let awaited = assumptions::awaited(&loaded.journal.ledger(), (run.catalog(), &stack.id), &changes)
        .or_else(|| assumptions::awaited_elsewhere(run.scope, &changes, foreign_blockers));
    outcome.result = match outcome.result {
        StackResult::InSync(preview) if must_deploy(run, stack, &preview).await => StackResult::Pending(preview),
        StackResult::InSync(preview) if let Some(by) = awaited => StackResult::Stopped(preview, Cause::Blocked(by)),
        other => other,
    };
    let is_excused_foreign_blocker =
        |id: &StackId| loaded.foreign_blockers.get(id).is_some_and(|blocker| blocker.excused);
    if history.unresolved == Some(State::Waiting)
        || (history.unresolved.is_none() && stack.settings.depends_on.iter().any(is_excused_foreign_blocker))
    {
        outcome.result.wait_for_dependency();
    }
    outcome
}

/// An empty diff must deploy if another stack reads its new outputs. It must also deploy if the real objects match the
/// code and the stored state does not.
async fn must_deploy(run: &Run<'_>, stack: &Stack, empty: &Preview) -> bool {
    let hides_something = |plain: Preview| doubt::hides_something(&plain.diff, &empty.diff);
    let may_need_repair = empty.refresh.is_on() && !empty.diff.drift().is_empty();
    (stack.settings.deploys_outputs() && empty.changes_outputs())
        || (may_need_repair && preview::show_and_finish(run, stack, Refresh::Off).await.is_ok_and(hides_something))
}
