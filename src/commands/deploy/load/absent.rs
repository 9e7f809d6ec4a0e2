//! Stacks that have undeployed changes and are not in this checkout. Either they were removed, or files are missing.

use super::changes;
use crate::commands::{BranchRun, deploy::journal::Journal};
use crate::core::deploy::SettledStack;
use crate::core::failure::{Failure, Reason};
use crate::core::ids::StackId;
use crate::core::ledger::{Position, StackEvent};
use crate::core::outcome::Outcome;
use crate::core::path;
use crate::github;
use crate::log::Level;
use crate::repo::Repo;

const REMOVED_UNSAVED: &str = "is no longer a stack, but the state of its last deploy was never saved. Bring the stack back under this id, and restore or discard that state.";
const NOT_CHECKED_OUT: &str = "A merged change to it has not deployed yet. Check out the stack's files in this job, with its submodules, and run the job again.";

/// Records which of these stacks were removed, and gives a failure for each of the others.
pub async fn find(
    branch_run: BranchRun<'_>,
    journal: &Journal<'_>,
    position: Position,
) -> github::Result<Vec<SettledStack>> {
    let run = branch_run.run;
    let unknown: Vec<StackId> = {
        let ledger = journal.ledger();
        let is_ours = |id: &&StackId| run.scope.holds(id) && ledger.superseding(id, position).is_none();
        let ours = ledger.needing_preview_at(position).map(|(id, _)| id).filter(is_ours);
        ours.filter(|id| run.catalog().get(id).is_none()).cloned().collect()
    };
    let is_absent = |id: &StackId| changes::is_absent(branch_run, id);
    let files = if unknown.iter().any(is_absent) { branch_run.github.files_at(branch_run.commit).await? } else { None };
    let (removed, not_checked_out): (Vec<StackId>, _) = unknown.into_iter().partition(|id| {
        !is_absent(id) || files.as_ref().is_some_and(|files| !lacks_files_of(&run.project.repo, files, id))
    });
    for id in &removed {
        if journal.ledger().history(id).unsaved_state().is_some() {
            run.log.annotate(Level::Warning, format!("`{id}` {REMOVED_UNSAVED}"), None);
        }
        run.log.say(format!("`{id}` is no longer a stack, so its undeployed changes are dropped."));
        journal.record([StackEvent::Removed { position }.of(id)]);
    }
    let failed = not_checked_out.iter().map(|id| {
        let outcome = Outcome::previewed(id, Err(Failure::new(Reason::NotCheckedOut, NOT_CHECKED_OUT)));
        SettledStack::new(outcome, journal.ledger().history(id).undeployed_at(position))
    });
    Ok(failed.collect())
}

/// Whether the commit has a file that may define the stack, and the checkout lacks that file.
/// Such a file is in the stack's directory, has the stack's name in its path, or is a submodule above the stack.
fn lacks_files_of(repo: &Repo, files: &[String], id: &StackId) -> bool {
    let has_its_name = |file: &str| id.name().is_some_and(|name| file.split(['/', '.']).any(|part| part == name));
    let is_missing = |file: &str| repo.root().join(file).symlink_metadata().is_err();
    files.iter().any(|file| {
        let is_empty_submodule = path::within(id.directory(), file) && repo.names_in(file).next().is_none();
        is_empty_submodule || ((path::within(file, id.directory()) || has_its_name(file)) && is_missing(file))
    })
}
