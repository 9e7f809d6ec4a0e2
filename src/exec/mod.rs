//! Child processes with their environment, the programs and their versions, and this process's duties towards them.

pub mod child;
pub mod env;
pub mod git;
pub mod options;
pub mod ownership;
pub mod program;
pub mod session;
pub mod signals;
mod transcript;
