//! Every test, in one binary. `action` runs the real binary and tools against a stateful GitHub.

#[path = "../support/mod.rs"]
mod support;

mod action;
mod adoption;
mod assets;
mod atlantis;
mod claims;
mod cli;
mod commands;
mod config;
mod coverage;
mod decision;
mod details;
mod docs;
mod fill_in;
mod fingerprints;
mod formats;
mod fuzz;
mod github_schemas;
mod helpers;
mod image;
mod init;
mod inputs;
mod kept;
mod layouts;
mod ledger;
mod limits;
mod markdown;
mod packaging;
mod parsing;
mod properties;
mod reads;
mod recordings;
mod references;
mod released_formats;
mod secrets;
mod simulation;
mod structure;
mod unreadable_files;
mod version_files;
