//! How a dependency stands, for the stacks behind it.

use crate::core::{
    globs::Globs,
    ids::{PullNumber, StackId},
    ledger::mark::Mark,
    stack::scope::Scope,
    state::State,
};

#[derive(Debug, Clone)]
pub enum DependencyState {
    Settled,
    /// With its pull requests.
    Deployed(Vec<PullNumber>),
    Blocks {
        excused: bool,
    },
}

impl DependencyState {
    /// It counts as deployed only if the finished mark of its scope on this commit does not list it.
    pub fn in_other_scope(marks: &[Mark], id: &StackId) -> Self {
        let covers =
            |globs: &[String]| Globs::new(globs).is_ok_and(|stacks| Scope { stacks, ..Scope::default() }.holds(id));
        let Some(finished) = marks.iter().filter_map(Mark::finished).find(|finished| covers(&finished.covers)) else {
            return Self::Blocks { excused: false };
        };
        let superseded = finished.recheck.iter().filter(|one| one.state == State::Superseded);
        match finished.open.iter().chain(superseded).find(|one| one.id == *id) {
            Some(open) => Self::Blocks { excused: open.is_excused() },
            None if finished.deployed.contains(id) => Self::Deployed(Vec::new()),
            None => Self::Settled,
        }
    }
}
