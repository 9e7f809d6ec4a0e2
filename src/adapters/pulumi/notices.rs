//! What a preview says beside its steps: warnings, and providers whose version changes.

use std::collections::BTreeSet;

use super::document::{Document, State, type_and_name};
use crate::{
    core::failure::Notice,
    render::failures::{pulumi::Warning, tools::NewProviderVersion},
};

pub fn of(document: &Document<'_>) -> Vec<Notice> {
    let mut texts = BTreeSet::new();
    for (urn, message) in document.warnings().filter(|(_, message)| !message.contains("from $PATH")) {
        let Some((type_name, name)) = type_and_name(urn) else { continue };
        let warning = match message.to_ascii_lowercase().contains("deprecated") {
            true => Warning::Deprecated(type_name),
            false => Warning::Other(type_name, name),
        };
        texts.insert(warning.to_string());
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
