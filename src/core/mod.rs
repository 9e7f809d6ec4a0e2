//! Plain data and pure functions. Nothing here does I/O or knows a tool's words.

pub mod command_blocks;
pub mod comment_commands;
pub mod compat;
pub mod dashboard;
pub mod deploy;
pub mod diff;
pub mod escape;
pub mod failure;
pub mod gate;
pub mod globs;
pub mod ids;
pub mod later_fields;
pub mod ledger;
pub mod limits;
pub mod markup;
pub mod outcome;
pub mod packed;
pub mod partial_text;
pub(crate) mod path;
pub mod review;
pub mod stack;
pub mod standing;
pub mod state;
pub(crate) mod text;
pub mod unsaved;
