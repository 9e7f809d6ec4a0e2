//! What an adapter may do with property values: fingerprint them, and show the few that the config lists.

use secrecy::SecretString;

use super::{Change, fingerprint::FingerprintMode, pattern::Pattern};
use crate::core::stack::Settings;
use crate::core::text;

const SHOWN_CHARACTERS: usize = 40;

/// The paths whose values the config lets people see.
#[derive(Debug, Clone, Default)]
pub struct ShownPaths {
    pub show: Vec<Pattern>,
    pub in_full: Vec<InFull>,
}

/// An item of `showInFull`.
#[derive(Debug, Clone)]
pub struct InFull {
    /// A pattern over the types of objects, in which `*` stands for any text.
    pub type_name: String,
    pub paths: Vec<Pattern>,
}

impl InFull {
    pub fn is_for(&self, type_name: &str) -> bool {
        text::fits(&self.type_name, '*', type_name)
    }
}

#[derive(Debug, Clone)]
pub struct ValueRules {
    pub listed: ShownPaths,
    /// Paths that the fingerprint leaves out, with all below them.
    pub ignore: Vec<Pattern>,
    pub fingerprint_mode: FingerprintMode,
    /// Whether the fingerprint also covers the outputs that change.
    pub covers_outputs: bool,
    /// Whether the plan gets outlines, and what they cover.
    pub outlines: Option<OutlineDepth>,
    /// The sensitive outputs of the stack's dependencies. A plan that reads them does not mark them.
    pub also_secret: Vec<SecretString>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OutlineDepth {
    Values,
    /// The config turns the fingerprint off, so values may differ between two previews.
    Attributes,
}

impl ValueRules {
    /// The rules for a stack with these settings, in a run that has this mode.
    pub fn new(listed: ShownPaths, settings: &Settings, mode: FingerprintMode) -> Self {
        Self {
            listed,
            ignore: settings.ignore_values.clone(),
            fingerprint_mode: if settings.value_fingerprint { mode } else { FingerprintMode::Off },
            covers_outputs: settings.deploys_outputs(),
            outlines: None,
            also_secret: Vec::new(),
        }
    }

    pub fn with_outlines(self, settings: &Settings) -> Self {
        let depth = if settings.value_fingerprint { OutlineDepth::Values } else { OutlineDepth::Attributes };
        Self { outlines: Some(depth), ..self }
    }
}

/// Takes out each shown value that equals or holds a secret, and shortens the rest.
pub fn finish_shown(change: &mut Change, is_secret: impl Fn(&str) -> bool) {
    for slot in change.shown_mut() {
        slot.take_if(|shown| shown.old.iter().chain(&shown.new).any(|value| is_secret(value)));
        if let Some(shown) = slot {
            for value in shown.old.iter_mut().chain(&mut shown.new) {
                *value = text::shorten(value, SHOWN_CHARACTERS).into_owned();
            }
        }
    }
}
