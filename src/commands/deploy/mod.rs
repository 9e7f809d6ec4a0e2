//! Deploys. A push, a command and a dispatch all read the accounts, take stacks through one gate, and write back.

mod absent;
mod arrival;
pub mod confirm;
mod first_run;
mod journal;
mod landed;
mod links;
pub mod merge;
mod order;
mod outputs;
mod pace;
mod pass;
pub mod questions;
mod range;
mod reports;
mod rollout;
mod scopes;
mod terminal;

pub use journal::{owed_pulls, read_ledger};
pub use terminal::by_code;

use crate::core::{
    ids::{CommitId, JobId},
    review::Pull,
};

/// The workflow job that deploys.
#[derive(Debug, Clone)]
pub struct DeployJob {
    /// It is the same in every attempt.
    pub id: JobId,
    pub attempt: Attempt,
}

/// Whether somebody has run this job again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Attempt {
    First,
    Repeated,
}

/// What the event says came in.
#[derive(Debug, Clone)]
pub enum Push {
    /// A new branch has no commit `before` it.
    Commits {
        before: Option<CommitId>,
    },
    Merged(Pull),
}
