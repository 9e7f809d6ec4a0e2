//! Dependencies that another scope deploys. That scope's ledger says whether they have deployed.

use std::collections::{BTreeMap, BTreeSet};

use super::compat;
use crate::commands::{
    BranchRun,
    deploy::{
        journal::Journal,
        listing::{self, Listing, Reach},
    },
    fault::RunFault,
};
use crate::core::deploy::dependents;
use crate::core::gate::Blocker;
use crate::core::globs::Globs;
use crate::core::ids::StackId;
use crate::core::ledger::{Event, Position, UpstreamDeploy};
use crate::core::stack::Scope;
use crate::github::LogName;

/// Records which of these dependencies have deployed, and gives those that block their dependents.
/// A dependency blocks until its scope has finished a run of this commit, and left it up to date.
pub async fn read(
    branch_run: BranchRun<'_>,
    journal: &Journal<'_>,
    position: Position,
) -> Result<BTreeMap<StackId, Blocker>, RunFault> {
    let BranchRun { run, github, branch, commit } = branch_run;
    let mut not_found: BTreeSet<&StackId> =
        run.stacks().flat_map(|stack| &stack.settings.depends_on).filter(|id| !run.scope.holds(id)).collect();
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
            let seen = journal.ledger().foreign_revision(id);
            let (blocker, revision) = match &their_run {
                Some((ledger, their_position)) => {
                    let history = ledger.history(id);
                    let blocks = history.blocks_at(*their_position);
                    (blocks.then(|| Blocker::left_as(id, history.unresolved)), Some(history.revision))
                }
                None => compat::dependency_status(record, id),
            };
            // A new revision means that the dependency may have deployed since we last read its history.
            if let Some(revision) = revision.filter(|revision| *revision != seen) {
                journal.record([Event::ForeignRevision { dependency: id.clone(), revision }]);
                let authorship = their_run.as_ref().map(|(ledger, _)| ledger.history(id).applied_since(seen));
                let deploy = UpstreamDeploy::new(id, position, authorship.unwrap_or_default());
                journal.record(dependents::after_deploy(run.catalog(), run.scope, &deploy));
            }
            blockers.extend(blocker.map(|blocker| (id.clone(), blocker)));
        }
    }
    if !not_found.is_empty() {
        listing::require_understood(records.iter().map(|(_, record)| record))?;
    }
    blockers.extend(not_found.into_iter().map(|id| (id.clone(), Blocker::new(id, false))));
    Ok(blockers)
}
