//! Plain data and pure functions. Nothing here does I/O or knows a tool's words.

pub mod catalog;
pub mod claims;
pub mod code;
pub mod command;
pub mod diff;
pub mod difference;
pub mod fingerprint;
pub mod gate;
pub mod globs;
pub mod history;
pub mod limits;
pub mod mark;
pub mod order;
pub mod outcome;
pub mod packed;
pub mod path;
pub mod pattern;
pub mod preview;
pub mod record;
pub mod review;
pub mod scope;
pub mod stack;
pub mod text;
pub mod values;
