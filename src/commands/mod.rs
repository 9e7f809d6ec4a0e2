//! What Sluiceway does, told as short stories with the modules below. The action and the command line share these.

pub mod check;
mod dashboard;
pub mod deploy;
pub mod drift;
pub(crate) mod init;
pub mod preview;
pub mod review;
mod run;
pub(crate) mod shards;

pub use run::{BranchRun, Layout, Run, RunResult};
