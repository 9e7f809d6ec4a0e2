//! Stacks that are owed, and that this checkout does not have. They were removed, or the checkout is not whole.

use super::{arrival::Standpoint, journal::Journal, landed, pass::Passed};
use crate::{
    core::{gate::outcome::Outcome, ids::StackId, ledger::event::StackEvent, path},
    github,
    render::run::{self, Progress},
    repo::Repo,
};

/// Closes the accounts of stacks that are gone. Gives a failure for each of the others, which stay owed.
pub async fn settle(journal: &Journal<'_>, standpoint: &Standpoint) -> github::Result<Vec<Passed>> {
    let (branch_run, position) = (journal.branch_run, standpoint.position);
    let run = branch_run.run;
    let unknown: Vec<StackId> = {
        let ledger = journal.ledger();
        let is_ours = |id: &&StackId| run.scope.holds(id) && ledger.superseding(id, position).is_none();
        ledger
            .open_at(position)
            .map(|(id, _)| id)
            .filter(is_ours)
            .filter(|id| run.catalog().get(id).is_none())
            .cloned()
            .collect()
    };
    let is_absent = |id: &StackId| landed::is_absent(branch_run, id);
    let files = if unknown.iter().any(is_absent) { branch_run.github.files_at(branch_run.commit).await? } else { None };
    let mut failed = Vec::new();
    for id in unknown {
        let is_gone =
            !is_absent(&id) || files.as_ref().is_some_and(|files| !lacks_files_of(&run.project.repo, files, &id));
        if is_gone {
            run.log.say(Progress::StackGone(&id));
            journal.record(StackEvent::Removed { position }.of(&id));
        } else {
            let owed = journal.ledger().account(&id).owed_at(position);
            failed.push(Passed::of_changes(Outcome::previewed(&id, Err(run::not_checked_out())), owed));
        }
    }
    Ok(failed)
}

/// Whether the commit has a file that may make the stack, and the checkout has not.
/// Such a file lies in the stack's directory, or has the stack's name in its path. A submodule stands for all below it.
fn lacks_files_of(repo: &Repo, files: &[String], id: &StackId) -> bool {
    let has_its_name = |file: &str| id.name().is_some_and(|name| file.split(['/', '.']).any(|part| part == name));
    let is_missing = |file: &str| repo.root().join(file).symlink_metadata().is_err();
    files.iter().any(|file| {
        let is_empty_submodule = path::within(id.directory(), file) && repo.names_in(file).next().is_none();
        is_empty_submodule || ((path::within(file, id.directory()) || has_its_name(file)) && is_missing(file))
    })
}
