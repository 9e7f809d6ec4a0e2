//! Dependencies that another scope deploys. That scope's ledger says how they stand.

use std::collections::{BTreeMap, BTreeSet};

use super::journal::{Journal, Listing, Reach};
use crate::{
    core::{
        gate::Blocker,
        globs::Globs,
        ids::StackId,
        ledger::{
            event::{Event, MovedBy, Position, StackEvent},
            first_release::{self, Finished},
            mark::{Body, Mark, Stage},
        },
        stack::scope::Scope,
        state::State,
    },
    github::{self, MarkSeries},
};

/// How a dependency stands in its own scope.
struct Report {
    blocker: Option<Blocker>,
    /// It differs from the one that this scope has heard of if the dependency may have deployed since.
    revision: u64,
}

/// Records which dependencies have deployed, and gives those that block.
/// A dependency blocks until its scope has finished a run of this commit.
pub async fn consult(journal: &Journal<'_>, position: Position) -> github::Result<BTreeMap<StackId, Blocker>> {
    let branch_run = journal.branch_run;
    let run = branch_run.run;
    let mut unheard = foreign_dependencies(journal);
    // A dry run leaves no marks, so it cannot know.
    if unheard.is_empty() || run.dry_run {
        return Ok(BTreeMap::new());
    }
    let mut blockers = BTreeMap::new();
    for (name, mark) in branch_run.github.marks_on(branch_run.commit, branch_run.branch).await? {
        let Some(scope) = finished_scope(name, &mark) else { continue };
        let covered: Vec<&StackId> = unheard.extract_if(.., |id| scope.holds(id)).collect();
        for (id, report) in reports(journal, &scope, &mark, covered).await? {
            if report.revision != journal.ledger().revision_heard_of(id) {
                journal.record(Event::HeardOf { dependency: id.clone(), revision: report.revision });
                move_dependents(journal, &MovedBy { dependency: id.clone(), position, pulls: Vec::new() });
            }
            blockers.extend(report.blocker.map(|blocker| (id.clone(), blocker)));
        }
    }
    blockers.extend(unheard.into_iter().map(|id| (id.clone(), Blocker::new(id, false))));
    Ok(blockers)
}

/// Makes the stacks of this scope that read the dependency owe a preview.
pub fn move_dependents(journal: &Journal<'_>, moved_by: &MovedBy) {
    let run = journal.branch_run.run;
    // What a retired stack reads no longer changes its diff.
    let reads_it = |id: &&StackId| run.scope.holds(id) && run.catalog().get(id).is_none_or(|it| !it.settings.destroy);
    for id in run.catalog().graph.direct_dependents(&moved_by.dependency).iter().filter(reads_it) {
        journal.record(StackEvent::DependencyDeployed(moved_by.clone()).of(id));
    }
}

/// An apply that has not reported may have changed outputs all the same.
pub fn move_behind_unreported_applies(journal: &Journal<'_>) {
    for stack in journal.branch_run.run.stacks().filter(|stack| stack.settings.has_dependents) {
        let unreported = journal.ledger().account(&stack.id).unreported_apply();
        if let Some(position) = unreported {
            move_dependents(journal, &MovedBy { dependency: stack.id.clone(), position, pulls: Vec::new() });
        }
    }
}

fn foreign_dependencies<'a>(journal: &Journal<'a>) -> BTreeSet<&'a StackId> {
    let run = journal.branch_run.run;
    run.stacks().flat_map(|stack| &stack.settings.depends_on).filter(|id| !run.scope.holds(id)).collect()
}

/// The scope whose run the mark finishes.
fn finished_scope(name: String, mark: &Mark) -> Option<Scope> {
    let covers = match &mark.body {
        Body::Entry(entry) if entry.stage == Stage::Finished => &entry.covers,
        Body::FirstRelease(first_release::Body::Finished(finished)) => &finished.covers,
        _ => return None,
    };
    Some(Scope { name, stacks: Globs::new(covers).ok()? })
}

async fn reports<'i>(
    journal: &Journal<'_>,
    scope: &Scope,
    mark: &Mark,
    ids: Vec<&'i StackId>,
) -> github::Result<Vec<(&'i StackId, Report)>> {
    match &mark.body {
        Body::Entry(entry) if !ids.is_empty() => {
            let series = MarkSeries { scope, branch: journal.branch_run.branch };
            let ledger = Listing::read(journal.branch_run.github, series, Reach::AsNeeded).await?.ledger();
            let report = |id: &StackId| {
                let account = ledger.account(id);
                let blocker = account.blocks_at(entry.position).then(|| blocker(id, account.left));
                Report { blocker, revision: account.revision }
            };
            Ok(ids.into_iter().map(|id| (id, report(id))).collect())
        }
        Body::FirstRelease(first_release::Body::Finished(finished)) => {
            Ok(ids.into_iter().map(|id| (id, by_the_first_release(journal, mark, finished, id))).collect())
        }
        _ => Ok(Vec::new()),
    }
}

fn by_the_first_release(journal: &Journal<'_>, mark: &Mark, finished: &Finished, id: &StackId) -> Report {
    let open =
        finished.unsettled().find(|open| open.id == *id && (open.state.is_open() || open.state == State::Superseded));
    let revision = if finished.deployed.contains(id) { mark.id.0 } else { journal.ledger().revision_heard_of(id) };
    Report { blocker: open.map(|open| blocker(id, Some(open.state))), revision }
}

pub fn blocker(id: &StackId, left: Option<State>) -> Blocker {
    Blocker::new(id, matches!(left, Some(State::Held | State::Blocked | State::Waiting)))
}
