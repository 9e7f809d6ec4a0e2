//! Plain data and pure functions. Nothing here does I/O or knows a tool's words.

pub mod board;
pub mod diff;
pub mod failure;
pub mod gate;
pub mod globs;
pub mod ids;
pub mod ledger;
pub mod limits;
pub mod packed;
pub(crate) mod path;
pub mod review;
pub mod sketch;
pub mod stack;
pub mod state;
pub(crate) mod text;
