//! Reads a stack's outputs from the tool's JSON, and writes them as the tool would have stored them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use super::{
    expressions::{UNKNOWN_OUTPUT, has_unknown, literal, with_unknowns},
    home::Home,
};
use crate::adapters::{
    json::{self, BadJson, Json},
    outputs::{OutputValue, StackOutputs},
    sides::{Mask, Sides, check_depth},
};
use crate::core::diff::{Assumption, ParsedPlan};

/// An output as a state, `output -json` and a plan's `planned_values` have it.
#[derive(Serialize, Deserialize)]
struct Stored {
    value: Option<Box<RawValue>>,
    #[serde(rename = "type")]
    kind: Option<Box<RawValue>>,
    #[serde(default)]
    sensitive: bool,
}

#[derive(Deserialize)]
struct Plan<'a> {
    #[serde(borrow)]
    format_version: Option<Json<'a>>,
    #[serde(default)]
    planned_values: Outputs,
    #[serde(default)]
    prior_state: PriorState,
    #[serde(default)]
    output_changes: BTreeMap<String, Delta<'a>>,
}

#[derive(Default, Deserialize)]
struct PriorState {
    #[serde(default)]
    values: Outputs,
}

#[derive(Default, Serialize, Deserialize)]
struct Outputs {
    #[serde(default)]
    outputs: BTreeMap<String, Stored>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    after: Option<Json<'a>>,
    after_unknown: Option<Json<'a>>,
    after_sensitive: Option<Json<'a>>,
}

/// The outputs that the stack will have after this plan.
pub fn planned(document: &str, parsed: &ParsedPlan, home: &Home) -> Result<StackOutputs, BadJson> {
    let mut plan =
        json::document(document, |plan: &Plan<'_>| plan.format_version.is_some()).ok_or(BadJson::Malformed)?;
    let mut values = BTreeMap::new();
    for (name, delta) in plan.output_changes {
        let (stored, unknown) = (plan.planned_values.outputs.remove(&name), Mask::new(delta.after_unknown));
        let is_sensitive = Mask::new(delta.after_sensitive).any() || stored.as_ref().is_some_and(|it| it.sensitive);
        if unknown.any() {
            let mut value = with_placeholders(Sides { new: delta.after, unknown, ..Sides::default() }, 0)?;
            // A plan gives no type for an output that is partly unknown, so we go by the type that it had before.
            let old_kind = plan.prior_state.values.outputs.get(&name).and_then(|old| old.kind.as_deref());
            old_kind.iter().for_each(|kind| make_sets_unknown(&mut value, &self::parsed(kind)));
            values.insert(name, OutputValue::with_placeholders(&value, UNKNOWN_OUTPUT, is_sensitive));
        } else if let Some(after) = delta.after {
            values.insert(name, OutputValue::known(after.parse()?, stored.and_then(|it| it.kind), is_sensitive));
        }
    }
    let changed = parsed.changed_outputs.iter().map(|output| output.name.clone());
    Ok(StackOutputs::new(home, values).planned(changed, parsed.lacks_state))
}

/// A set with an unknown part has no order or size yet, so all of it is unknown. `kind` is the type, as a state writes it.
fn make_sets_unknown(value: &mut Value, kind: &Value) {
    match (kind[0].as_str(), value) {
        (Some("set"), set) if has_unknown(set) => *set = UNKNOWN_OUTPUT.into(),
        (Some("list"), Value::Array(items)) => items.iter_mut().for_each(|item| make_sets_unknown(item, &kind[1])),
        (Some("map"), Value::Object(members)) => members.values_mut().for_each(|it| make_sets_unknown(it, &kind[1])),
        (Some("tuple"), Value::Array(items)) => {
            items.iter_mut().enumerate().for_each(|(index, item)| make_sets_unknown(item, &kind[1][index]));
        }
        (Some("object"), Value::Object(members)) => {
            members.iter_mut().for_each(|(key, member)| make_sets_unknown(member, &kind[1][key]));
        }
        _ => {}
    }
}

fn with_placeholders(sides: Sides<'_>, depth: usize) -> Result<Value, BadJson> {
    check_depth(depth)?;
    let Some(value) = sides.new.filter(|_| !sides.unknown.is_set()) else {
        return Ok(if sides.unknown.any() { UNKNOWN_OUTPUT.into() } else { Value::Null });
    };
    if !sides.unknown.any() {
        return value.parse();
    }
    let mut children = Vec::new();
    for (segment, child) in sides.children()? {
        children.push((segment.as_key().unwrap_or_default().to_owned(), with_placeholders(child, depth + 1)?));
    }
    let is_list = value.raw().starts_with('[');
    Ok(if is_list { children.into_iter().map(|(_, item)| item).collect() } else { children.into_iter().collect() })
}

/// Reads what `output -json` has printed.
pub fn deployed(listing: &str, home: &Home) -> Result<StackOutputs, BadJson> {
    let listed: BTreeMap<String, Stored> = json::document(listing, |_| true).ok_or(BadJson::NotOutputs)?;
    let value = |(name, it): (String, Stored)| Some((name, OutputValue::known(it.value?, it.kind, it.sensitive)));
    Ok(StackOutputs::new(home, listed.into_iter().filter_map(value).collect()))
}

/// What `output -json` would print, with a placeholder for each unknown value.
pub fn listing(outputs: &StackOutputs, placeholder: &str) -> String {
    let stored = outputs.values.iter().map(|(name, value)| {
        let filled = value.filled_with(placeholder);
        let implied = || serde_json::value::to_raw_value(&implied_type(&parsed(&filled))).ok();
        (name, Stored { kind: value.kind.clone().or_else(implied), value: Some(filled), sensitive: value.is_sensitive })
    });
    serde_json::to_string(&BTreeMap::from_iter(stored)).expect("JSON under string keys always serialises")
}

/// A state file that has only these outputs.
pub fn made_up(outputs: &StackOutputs) -> String {
    let outputs = listing(outputs, UNKNOWN_OUTPUT);
    format!(
        r#"{{"version":4,"terraform_version":"1.0.0","serial":1,"lineage":"planned","outputs":{outputs},"resources":[]}}"#
    )
}

fn parsed(json: &RawValue) -> Value {
    serde_json::from_str(json.get()).unwrap_or_default()
}

fn implied_type(value: &Value) -> Value {
    match value {
        Value::Null => json!("dynamic"),
        Value::Bool(_) => json!("bool"),
        Value::Number(_) => json!("number"),
        Value::String(_) => json!("string"),
        Value::Array(items) => json!(["tuple", Vec::from_iter(items.iter().map(implied_type))]),
        Value::Object(members) => {
            json!(["object", BTreeMap::from_iter(members.iter().map(|(key, member)| (key, implied_type(member))))])
        }
    }
}

/// An object with those outputs of `read` that need an unknown value or a sensitive mark. `None` if none does.
pub fn marks(outputs: &StackOutputs, assumption: &Assumption) -> Option<String> {
    let marked = outputs.values.iter().filter_map(|(name, value)| {
        let (key, is_sensitive) = (literal(name), assumption.sensitive.contains(name));
        let base = format!("read.outputs[{key}]");
        let unknown = || format!("{key} = {}", with_unknowns(&base, &parsed(&value.filled_with(UNKNOWN_OUTPUT))));
        let sensitive = is_sensitive.then(|| format!("{key} = sensitive(try({base}, null))"));
        sensitive.or_else(|| assumption.unknown.contains_key(name).then(unknown))
    });
    let marked: Vec<String> = marked.collect();
    (!marked.is_empty()).then(|| format!("{{ {} }}", marked.join(", ")))
}
