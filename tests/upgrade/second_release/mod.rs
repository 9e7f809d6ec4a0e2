//! What came with the second release, so that these stories have no start from the first.

mod alternating;
mod commands;
mod config_keys;
mod dashboard;
mod exports;
mod history;
mod origins;

use crate::releases::Release;

/// The configs of these stories. They count towards the check that some story exercises every key of a release.
pub const CONFIGS: &[&str] = &[
    config_keys::STEPS,
    config_keys::POLICIES,
    config_keys::IN_FULL,
    config_keys::NAMES_FROM_A_FILE,
    config_keys::COMPLETE_INPUTS,
    config_keys::RETIRED,
    config_keys::ORGANIZATION,
    dashboard::CONFIG,
    history::COMBINED_REVIEWS,
];

const SECOND: Release = Release::Second;
