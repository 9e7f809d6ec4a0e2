//! What a fold may do with property values: fingerprint them, and show the few that the config lists.

use std::collections::HashSet;

use aho_corasick::AhoCorasick;

use super::{Change, fingerprint::FingerprintMode, pattern::Pattern};
use crate::core::{stack::Settings, text};

const SHOWN_CHARACTERS: usize = 40;
/// A shorter secret is part of too many honest values to hide them all.
const SEARCHED_SECRET_BYTES: usize = 6;

#[derive(Debug, Clone)]
pub struct ValueRules {
    pub show: Vec<Pattern>,
    /// Paths that the fingerprint leaves out, with all below them.
    pub ignore: Vec<Pattern>,
    pub fingerprint_mode: FingerprintMode,
    /// Changed outputs join the fingerprint.
    pub covers_outputs: bool,
}

impl ValueRules {
    /// The rules for a stack with these settings, in a run that has this mode.
    pub fn new(show: Vec<Pattern>, settings: &Settings, mode: FingerprintMode) -> Self {
        Self {
            show,
            ignore: settings.ignore_values.clone(),
            fingerprint_mode: if settings.value_fingerprint { mode } else { FingerprintMode::Off },
            covers_outputs: settings.deploys_outputs(),
        }
    }
}

/// Takes out each shown value that equals or holds a secret, and shortens the rest.
pub fn finish_shown(changes: &mut [Change], secrets: &HashSet<String>) {
    let finder = AhoCorasick::new(secrets.iter().filter(|secret| secret.len() >= SEARCHED_SECRET_BYTES));
    let is_secret =
        |value: &String| secrets.contains(value) || finder.as_ref().map_or(true, |finder| finder.is_match(value));
    for slot in changes.iter_mut().flat_map(Change::shown_mut) {
        slot.take_if(|shown| shown.old.iter().chain(&shown.new).any(is_secret));
        if let Some(shown) = slot {
            for value in shown.old.iter_mut().chain(&mut shown.new) {
                *value = text::shorten(value, SHOWN_CHARACTERS).into_owned();
            }
        }
    }
}
