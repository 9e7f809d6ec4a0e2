//! Runs child processes: their environment, their programs and versions, their output, and signals to them.

pub(crate) mod background;
pub(crate) mod cache;
pub(crate) mod child;
pub(crate) mod env;
pub(crate) mod errors;
pub(crate) mod git;
mod group;
pub(crate) mod options;
pub(crate) mod ownership;
mod pipes;
pub(crate) mod program;
mod scratch;
pub(crate) mod session;
pub(crate) mod signals;
mod transcript;
pub(crate) mod unreadable;
pub(crate) mod version_files;
