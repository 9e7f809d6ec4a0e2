//! Sluiceway previews infrastructure stacks on a pull request, and deploys on merge only if the diff is unchanged.
//!
//! The library exists for the binary and its tests, and promises no stable interface.

#![cfg_attr(not(test), deny(clippy::unwrap_used))]

pub mod action;
pub mod adapters;
pub mod cli;
pub mod commands;
pub mod config;
pub mod core;
pub mod engine;
pub mod error;
mod exec;
pub mod github;
pub mod log;
pub mod project;
pub mod render;
mod repo;
mod start;

pub use start::main;
