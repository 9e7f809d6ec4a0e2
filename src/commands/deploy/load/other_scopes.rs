//! Stacks that another scope deploys, and that must go before ours. That scope's ledger says whether they have.

use std::collections::{BTreeMap, BTreeSet};

use super::compat;
use crate::commands::{
    BranchRun, Run,
    deploy::{
        journal::Journal,
        listing::{self, Listing, Reach},
    },
    fault::RunFault,
};
use crate::core::gate::Blocker;
use crate::core::globs::Globs;
use crate::core::ids::StackId;
use crate::core::ledger::{Authorship, Event, Position, StackHistory, UpstreamDeploy};
use crate::core::stack::Scope;
use crate::github::LogName;

/// Records which of these stacks have deployed, and gives those that block ours.
/// Such a stack blocks until its scope has finished a run of this commit, and left it up to date.
pub async fn read(
    branch_run: BranchRun<'_>,
    journal: &Journal<'_>,
    position: Position,
) -> Result<BTreeMap<StackId, Blocker>, RunFault> {
    let BranchRun { run, github, branch, commit } = branch_run;
    let mut not_found = going_first(run);
    let mut blockers = BTreeMap::new();
    // The other scope's dry run has stored nothing, so a dry run cannot tell.
    if not_found.is_empty() || run.dry_run {
        return Ok(blockers);
    }
    let records = github.log_records_on(commit, branch).await?;
    for (name, record) in &records {
        let Some(stacks) = record.finished_scope_globs().and_then(|globs| Globs::new(globs).ok()) else { continue };
        let scope = &Scope { name: name.clone(), stacks };
        let covered: Vec<&StackId> = not_found.extract_if(.., |id| scope.holds(id)).collect();
        let their_run = match record.batch().filter(|_| !covered.is_empty()) {
            Some(batch) => {
                let listing = Listing::read(github, LogName { scope, branch }, Reach::ToLastFinishedRun).await?;
                Some((listing.ledger(), batch.position))
            }
            None => None,
        };
        for id in covered {
            let blocker = match &their_run {
                Some((ledger, their_position)) => {
                    let history = ledger.history(id);
                    note_deploys_of(run, journal, id, history, position);
                    history.blocks_at(*their_position).then(|| Blocker::of(id, history))
                }
                None => {
                    let (blocker, revision) = compat::dependency_status(record, id);
                    let deploy = UpstreamDeploy::new(id, position, Authorship::default());
                    revision.into_iter().for_each(|revision| note_revision(run, journal, revision, &deploy));
                    blocker
                }
            };
            blockers.extend(blocker.map(|blocker| (id.clone(), blocker)));
        }
    }
    if !not_found.is_empty() {
        listing::require_understood(records.iter().map(|(_, record)| record))?;
        // A command can deploy without waiting for these stacks. Its check of consent needs the authors of what they
        // have deployed, so we read their ledgers all the same.
        for ledger in listing::read_other_ledgers(branch_run).await? {
            let is_theirs = |history: &StackHistory| history.departure.is_none() && history.outward_revision() > 0;
            for id in not_found.iter().filter(|id| is_theirs(ledger.history(id))) {
                note_deploys_of(run, journal, id, ledger.history(id), position);
            }
        }
    }
    // The job of a retired dependent normally runs after ours, so its absence is no fault.
    let is_retired = |id: &StackId| run.catalog().get(id).is_some_and(|stack| stack.settings.destroy);
    blockers.extend(not_found.into_iter().map(|id| (id.clone(), Blocker::new(id, is_retired(id)))));
    Ok(blockers)
}

fn note_deploys_of(run: &Run<'_>, journal: &Journal<'_>, id: &StackId, history: &StackHistory, position: Position) {
    // If an older release moved the stack to yet another scope, its revisions count from the start again.
    let revision = history.outward_revision();
    let seen = Some(journal.ledger().foreign_revision(id)).filter(|seen| *seen <= revision).unwrap_or_default();
    note_revision(run, journal, revision, &history.deploys_since(seen, id, position));
    // An apply that has not reported may have changed the outputs since we last looked, without a new revision.
    // An earlier run began that apply, so we record it at a position before our own.
    if seen == revision && history.unreported_apply().is_some() {
        journal.tell_dependents(run, [history.deploys_since(seen, id, position - 1)]);
    }
}

/// A new revision means that the dependency may have deployed since we last read its history.
fn note_revision(run: &Run<'_>, journal: &Journal<'_>, revision: u64, deploy: &UpstreamDeploy) {
    if revision != journal.ledger().foreign_revision(&deploy.dependency) {
        journal.record([Event::ForeignRevision { dependency: deploy.dependency.clone(), revision }]);
        journal.tell_dependents(run, [deploy.clone()]);
    }
}

/// An apply that began before its stack moved here writes its result to the old scope's log.
/// We copy from there whether the apply has saved its state.
pub async fn copy_unsaved_states(branch_run: BranchRun<'_>, journal: &Journal<'_>) -> Result<(), RunFault> {
    let BranchRun { run, github, branch, .. } = branch_run;
    let mut ledgers = BTreeMap::new();
    for stack in run.stacks() {
        let applies = journal.ledger().history(&stack.id).applies_elsewhere();
        for (job, name, id_there) in applies {
            if !ledgers.contains_key(&name) {
                let scope = &Scope { name: name.clone(), ..Scope::default() };
                let listing = Listing::read(github, LogName { scope, branch }, Reach::ToLastFinishedRun).await?;
                ledgers.insert(name.clone(), listing.ledger());
            }
            let news =
                journal.ledger().history(&stack.id).news_of_unsaved_state(ledgers[&name].history(&id_there), &job);
            journal.record(news.map(|event| event.of(&stack.id)));
        }
    }
    Ok(())
}

/// The stacks of other scopes that ours depend on, directly or not, and those that depend on a retired stack of ours.
fn going_first<'a>(run: &Run<'a>) -> BTreeSet<&'a StackId> {
    let graph = &run.catalog().graph;
    let mut stacks = graph.dependencies_of_all(run.stacks().map(|stack| &stack.id));
    stacks.extend(graph.dependents(run.stacks().filter(|stack| stack.settings.destroy).map(|stack| &stack.id)));
    stacks.retain(|id| !run.scope.holds(id));
    stacks
}
