//! What Sluiceway does, one module for each command. The action and the command line share them.

pub mod check;
mod dashboard;
pub mod deploy;
pub mod drift;
mod fault;
mod former_dependents;
pub(crate) mod init;
mod other_commit;
pub mod preview;
pub mod queue;
pub(crate) mod records;
pub mod review;
mod run;
pub(crate) mod shards;

pub use run::{BranchRun, Layout, Run, RunResult};
