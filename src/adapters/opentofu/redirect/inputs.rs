//! The inputs that Terragrunt has made of planned outputs. A variable cannot be unknown, so a local stands in for it.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::{
    expressions::{UNKNOWN_OUTPUT, has_unknown},
    references::{blocks, first_word},
};
use crate::adapters::{opentofu::hcl_tree, sensitive::Secrets};

/// An input that has an unknown or a sensitive part.
pub struct MarkedInput {
    /// It has a placeholder for each unknown part.
    pub form: Value,
    pub is_sensitive: bool,
}

/// Those of the inputs that the root module declares and that need a mark, by name.
pub fn marked(
    inputs: Map<String, Value>,
    root: &BTreeMap<String, String>,
    secrets: &Secrets<'_>,
) -> BTreeMap<String, MarkedInput> {
    let mut takes_text = BTreeMap::new();
    for text in root.values() {
        let Ok(tree) = hcl_tree::tree(text) else { continue };
        for (name, items) in blocks(tree.root_node(), &["variable"], text) {
            let kind =
                items.iter().find(|item| first_word(**item, text) == "type").map(|item| &text[item.byte_range()]);
            takes_text.insert(name, kind.is_none_or(|kind| kind.ends_with("string")));
        }
    }
    let mark = |(name, value): (String, Value)| {
        let (is_sensitive, is_unknown) = (has_secret(&value, secrets), has_unknown(&value));
        // Such a variable gets a list or a map as one text, in JSON.
        let is_one_text = *takes_text.get(name.as_str())? && !value.is_string();
        let form = if is_one_text && is_unknown { UNKNOWN_OUTPUT.into() } else { value };
        (is_sensitive || is_unknown).then_some((name, MarkedInput { form, is_sensitive }))
    };
    inputs.into_iter().filter_map(mark).collect()
}

fn has_secret(value: &Value, secrets: &Secrets<'_>) -> bool {
    match value {
        Value::String(text) => secrets.appear_in(text),
        Value::Array(items) => items.iter().any(|item| has_secret(item, secrets)),
        Value::Object(members) => members.values().any(|member| has_secret(member, secrets)),
        _ => false,
    }
}

/// The inputs that have unknown parts, with their placeholders.
pub fn forms(inputs: &BTreeMap<String, MarkedInput>) -> Map<String, Value> {
    inputs
        .iter()
        .filter(|(_, input)| has_unknown(&input.form))
        .map(|(name, it)| (name.clone(), it.form.clone()))
        .collect()
}

/// The placeholder is a string, and null fits a variable of any type.
pub fn with_nulls(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(with_nulls).collect(),
        Value::Object(members) => members.into_iter().map(|(key, member)| (key, with_nulls(member))).collect(),
        _ if has_unknown(&value) => Value::Null,
        known => known,
    }
}
