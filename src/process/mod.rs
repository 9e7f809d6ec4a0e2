//! Child processes, and this process's own duties towards them.

pub mod child;
pub mod env;
pub mod git;
pub mod ownership;
pub mod signals;
