//! An upgrade keeps working: a released binary goes first, and today's binary takes over. `scripts/upgrade` runs this.
//!
//! A job inside `release.runs(…)` runs that release, and any other job runs today's binary. A story that takes a
//! `Release` runs once from each. All the binaries are black boxes, so nothing here imports the library. The stories
//! hold today's binary to what users were promised: states, exit statuses, hashes and what is really deployed. The
//! wording, and the payloads of today's marks, are free to change.

#[path = "../support/mod.rs"]
mod support;

mod releases;
mod terminal;
mod worlds;

// What each release left on GitHub.
mod approvals;
mod drift;
mod held;
mod history;
mod reviews;
mod runs;
mod shards;

// What each release documented.
mod command_line;
mod config_keys;
mod inputs;
mod results;

// What the first release did not have.
mod second_release;
