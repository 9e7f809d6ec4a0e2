//! `mode: triage`: a job without credentials finds out whether the deploy job has anything to do.
//!
//! GitHub asks an environment's reviewers before a job starts, so a deploy job cannot find that out by itself.
//! If no tool is needed, the triage finishes the deploy run itself, with no stack selected. Otherwise it leaves all
//! writes to the deploy job.

use super::{
    load::{Halt, Loaded},
    request::Request,
    selection,
};
use crate::commands::{Run, fault::RunFault};
use crate::core::deploy::{Role, Selection};
use crate::log::Level;
use crate::render::usage;

/// Where the stacks' tools can run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tools {
    InThisJob,
    InLaterJob,
}

pub async fn finds_work(request: Request<'_>) -> Result<bool, Halt> {
    let loaded = Loaded::rehearse(request).await?;
    let commands = selection::admit(request, &loaded);
    if commands.is_all_refused() {
        return Ok(false);
    }
    loaded.journal.record(commands.events.clone());
    Ok(is_work(request, &loaded, &selection::select(request, &loaded, &commands).await?).await?)
}

/// A stack that an earlier run has left undeployed, and has reported as such, is no work until its hold has passed.
pub async fn is_work(request: Request<'_>, loaded: &Loaded<'_>, selection: &Selection<'_>) -> Result<bool, RunFault> {
    let ledger = loaded.journal.ledger().clone();
    let is_new = |role: Role, id| match role {
        Role::Changed | Role::Due | Role::Commanded(_) | Role::Follower => true,
        Role::LeftUndeployed => ledger.history(id).unresolved.is_none(),
        Role::PossibleBlocker | Role::Dependent => false,
    };
    Ok(selection.iter().any(|(id, (_, role))| is_new(*role, id))
        || (request.push().is_some() && !selection::due(request, &ledger, loaded.at.position).await?.is_empty()))
}

/// A deploy job previews the stacks that earlier runs left undeployed, and warns of them. A triage can only name them.
pub fn warn_of_stacks_left(run: &Run<'_>, selection: &Selection<'_>) {
    let left = selection.iter().filter(|(_, (_, role))| *role == Role::LeftUndeployed);
    let left = Vec::from_iter(left.map(|(id, _)| *id));
    if !left.is_empty() {
        run.log.annotate(Level::Warning, usage::left_undeployed(&left), None);
    }
}
