//! Stacks that the ledger knows and this run does not have. Either they have left, or the checkout lacks their files.

use super::former::is_absent;
use crate::commands::{BranchRun, deploy::journal::Journal};
use crate::core::deploy::{RunPosition, SettledStack};
use crate::core::failure::{Failure, Reason};
use crate::core::ids::StackId;
use crate::core::ledger::{BranchPoint, StackEvent, StackHistory, UndeployedChange};
use crate::core::outcome::Outcome;
use crate::core::path;
use crate::github;
use crate::log::Level;
use crate::repo::Repo;

const REMOVED_UNSAVED: &str = "is no longer a stack, but the state of its last deploy was never saved. Bring the stack back, under this id or with `renamedFrom`, and restore or discard that state.";
const NOT_CHECKED_OUT: &str = "A merged change to it has not deployed yet. Check out the stack's files in this job, with its submodules, and run the job again.";

/// Records which of these stacks have left, and gives a failure for each of the others that is not up to date.
pub async fn find(
    branch_run: BranchRun<'_>,
    journal: &Journal<'_>,
    at: &RunPosition,
) -> github::Result<Vec<SettledStack>> {
    let (run, position) = (branch_run.run, at.position);
    let unknown: Vec<StackId> = {
        let ledger = journal.ledger();
        let may_have_left = |(id, history): &(&StackId, &StackHistory)| {
            // Looking for the files of a stack takes a request, so we skip the stacks that are up to date.
            let is_worth_a_look = history.needs_preview_at(position) || at.vanished.contains_key(*id);
            let is_ours = run.scope.holds(id) && run.catalog().get(id).is_some();
            let is_still_listed = history.departure.is_none() && ledger.superseding(id, position).is_none();
            is_still_listed && !is_ours && (is_worth_a_look || !is_absent(branch_run, id))
        };
        ledger.histories().filter(may_have_left).map(|(id, _)| id.clone()).collect()
    };
    let needs_files = unknown.iter().any(|id| is_absent(branch_run, id));
    let files = if needs_files { branch_run.github.files_at(branch_run.commit).await? } else { None };
    let (departed, not_checked_out): (Vec<StackId>, _) = unknown.into_iter().partition(|id| {
        let has_all_files = files.as_ref().map(|files| !lacks_files_of(&run.project.repo, files, id));
        !is_absent(branch_run, id) || has_all_files.unwrap_or(at.vanished.contains_key(id))
    });
    // The job of an older commit lacks the stacks that later commits have added, and those have not left.
    if journal.ledger().head.as_ref().is_some_and(|head| head.position == position) {
        departed.iter().for_each(|id| record_departure(branch_run, journal, at, id));
    }
    let ledger = journal.ledger();
    let failed = not_checked_out.iter().filter(|id| ledger.history(id).needs_preview_at(position)).map(|id| {
        let outcome = Outcome::previewed(id, Err(Failure::new(Reason::NotCheckedOut, NOT_CHECKED_OUT)));
        SettledStack::new(outcome, ledger.history(id).undeployed_at(position))
    });
    Ok(failed.collect())
}

fn record_departure(branch_run: BranchRun<'_>, journal: &Journal<'_>, at: &RunPosition, id: &StackId) {
    let (run, history) = (branch_run.run, journal.ledger().history(id).clone());
    let is_elsewhere = run.catalog().get(at.renames.get(id).unwrap_or(id)).is_some();
    if history.unsaved_state().is_some() && !is_elsewhere {
        run.log.annotate(Level::Warning, format!("`{id}` {REMOVED_UNSAVED}"), None);
    }
    if history.needs_preview_at(at.position) {
        let what = if is_elsewhere { "a stack of this scope" } else { "a stack" };
        let text = format!("`{id}` is no longer {what}, so this job leaves its undeployed changes alone.");
        let changes = history.undeployed_at(at.position);
        match !is_elsewhere && changes.iter().any(UndeployedChange::review_expected_changes) {
            true => run.log.annotate(Level::Warning, text, None),
            false => run.log.say(text),
        }
    }
    let last_seen = at.vanished.get(id).cloned().unwrap_or_default();
    journal.record([StackEvent::departed(&BranchPoint::new(at.position, branch_run.commit), last_seen).of(id)]);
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
