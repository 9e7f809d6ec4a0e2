//! The notices in a preview: Pulumi's warnings, and providers whose version changes.

use std::collections::BTreeSet;

use super::document::{Document, State, type_and_name};
use crate::adapters::findings::NewProviderVersion;
use crate::core::failure::Notice;

pub fn of(document: &Document<'_>) -> Vec<Notice> {
    let mut texts = BTreeSet::new();
    for (urn, message) in document.warnings().filter(|(_, message)| !message.contains("from $PATH")) {
        let Some((type_name, name)) = type_and_name(urn) else { continue };
        // We do not quote Pulumi's warning, because it may hold values.
        texts.insert(if message.to_ascii_lowercase().contains("deprecated") {
            format!("`{type_name}` uses something that its provider has deprecated. `scan.logDiff` prints the warning.")
        } else {
            format!("Pulumi has a warning about `{type_name}` `{name}`. `scan.logDiff` prints it.")
        });
    }
    for step in document.steps() {
        if let Some(((provider, old), (_, new))) = default_provider(step.before()).zip(default_provider(step.after()))
            && old != new
        {
            texts.insert(NewProviderVersion { provider: &provider, old: &old, new: &new }.to_string());
        }
    }
    texts.into_iter().map(|text| Notice { text, location: None }).collect()
}

/// The package and the version in `…::pulumi:providers:aws::default_6_1_0::<id>`.
fn default_provider(state: State<'_>) -> Option<(String, String)> {
    let reference: String = state.provider?.parse().ok()?;
    let (type_name, name) = type_and_name(&reference)?;
    let numbers = name.strip_prefix("default_")?.split(['_', ':']).take(3);
    Some((type_name.rsplit(':').next()?.to_owned(), numbers.collect::<Vec<_>>().join(".")))
}
