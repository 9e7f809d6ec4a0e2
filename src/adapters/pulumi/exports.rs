//! The exports of a stack, from the file that `preview --save-plan` writes. The preview's own JSON lacks the new ones.
//!
//! In that file a secret is encrypted, and differently each time. So we see that one changes, and not what it becomes.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    document::{ROOT_TYPE, type_and_name},
    paths,
};
use crate::adapters::{
    compare::{Comparison, ValueComparer},
    json::{BadJson, Json},
    outline::Outliner,
    sides::Sides,
};
use crate::core::diff::{ChangedOutput, LineKind, ParsedPlan, ValueRules};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SavedPlan {
    #[serde(default)]
    resource_plans: BTreeMap<String, Box<serde_json::value::RawValue>>,
}

/// The plan for the stack's root resource, whose outputs are the exports.
#[derive(Default, Deserialize)]
pub struct Exports {
    goal: Option<Goal>,
    state: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Goal {
    #[serde(default)]
    output_diff: OutputDiff,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OutputDiff {
    adds: Map<String, Value>,
    updates: Map<String, Value>,
    deletes: Vec<String>,
}

impl Exports {
    pub fn read(saved_plan: &[u8]) -> Result<Self, BadJson> {
        let plan: SavedPlan = serde_json::from_slice(saved_plan).map_err(|_| BadJson::Malformed)?;
        let is_root = |urn: &str| type_and_name(urn).is_some_and(|(kind, _)| kind == ROOT_TYPE);
        let root = plan.resource_plans.iter().find(|(urn, _)| is_root(urn));
        root.map_or_else(|| Ok(Self::default()), |(_, plan)| Json::of(plan).parse())
    }

    pub fn into_values(self) -> Map<String, Value> {
        self.state.unwrap_or_default()
    }

    /// `reads_unknowns` says that the preview had unknown outputs of a dependency.
    pub fn add_to(&self, parsed: &mut ParsedPlan, rules: &ValueRules, reads_unknowns: bool) -> Result<(), BadJson> {
        let Some(Goal { output_diff: diff }) = &self.goal else { return Ok(()) };
        // Some exports are unknown in every preview. If nothing changes that they could come from, they stay the same.
        let may_differ = !parsed.changes.is_empty() || reads_unknowns;
        let updates =
            diff.updates.iter().filter(|(_, value)| may_differ || !value.to_string().contains(paths::UNKNOWN));
        let added = diff.adds.iter().map(|(name, value)| (name, (LineKind::Added, value)));
        let removed = diff.deletes.iter().map(|name| (name, (LineKind::Removed, &Value::Null)));
        let changed = updates.map(|(name, value)| (name, (LineKind::Changed, value))).chain(added).chain(removed);

        let comparison =
            Comparison { rules, secrets: None, ignores_blank_drift: true, skipped_blank_drift: false.into() };
        for (name, (mark, value)) in BTreeMap::from_iter(changed) {
            parsed.changed_outputs.push(ChangedOutput { name: name.clone(), mark });
            let value = serde_json::value::to_raw_value(&without_secrets(value)).map_err(|_| BadJson::Malformed)?;
            let sides = Sides { new: Some(Json::of(&value)), ..Sides::default() };
            let mut comparer = ValueComparer::new(&comparison, paths::push_key);
            comparer.output(name, sides)?;
            parsed.values.insert_changed_output(name, comparer.values, rules.covers_outputs);
            if let Some(outlines) = &mut parsed.outlines {
                outlines.outputs.insert(name.clone(), outliner(rules).output(name, sides)?);
            }
        }
        parsed.values.older_releases_lack_outputs = true;
        Ok(())
    }
}

pub fn outliner(rules: &ValueRules) -> Outliner<'_> {
    Outliner { rules, notation: paths::push_key, is_unknown: |value| value.raw().trim_matches('"') == paths::UNKNOWN }
}

fn without_secrets(value: &Value) -> Value {
    match value {
        Value::Object(members) if members.values().any(|member| member == paths::SECRET_SIGNATURE) => {
            paths::SECRET.into()
        }
        Value::Object(members) => members.iter().map(|(key, member)| (key.clone(), without_secrets(member))).collect(),
        Value::Array(items) => items.iter().map(without_secrets).collect(),
        scalar => scalar.clone(),
    }
}
