//! An upgrade keeps working: the first release goes first, and today's binary takes over. `scripts/upgrade` runs this.
//!
//! A job inside `old(…)` runs the first release, and any other runs today's binary. Both are black boxes, so nothing
//! here imports the library. The stories hold today's binary to what users were promised: states, exit statuses, hashes
//! and what is really deployed. Fingerprints, the marks' payloads and the wording are free to change.

#[path = "../support/mod.rs"]
mod support;

mod first_release;
mod terminal;
mod worlds;

// What the first release left on GitHub.
mod approvals;
mod drift;
mod held;
mod reviews;
mod runs;
mod shards;

// What the first release documented.
mod command_line;
mod config_keys;
mod inputs;
mod results;
