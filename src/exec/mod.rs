//! Child processes with their environment, the programs and their versions, and this process's duties towards them.

pub(crate) mod cache;
pub(crate) mod child;
pub(crate) mod env;
pub(crate) mod git;
mod group;
pub(crate) mod options;
pub(crate) mod ownership;
pub(crate) mod program;
mod scratch;
pub(crate) mod session;
pub(crate) mod signals;
mod transcript;
