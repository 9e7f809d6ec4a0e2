//! The variables of a saved plan.
//!
//! OpenTofu applies the values in the plan, but refuses to start if it is given others. That happens if the plan
//! had a source of values that the apply lacks, or if a value is computed again for each command.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::adapters::json;

#[derive(Deserialize)]
struct Plan<'a> {
    #[serde(borrow)]
    variables: Option<BTreeMap<String, Variable<'a>>>,
}

#[derive(Deserialize)]
struct Variable<'a> {
    #[serde(borrow)]
    value: &'a RawValue,
}

/// A JSON var file with the values that the plan holds for `names`, if it has them all.
pub fn as_var_file(plan: &str, names: &BTreeSet<String>) -> Option<String> {
    let variables = json::document(plan, |plan: &Plan<'_>| plan.variables.is_some())?.variables?;
    let values: Option<BTreeMap<&String, &RawValue>> =
        names.iter().map(|name| Some((name, variables.get(name)?.value))).collect();
    serde_json::to_string(&values?).ok()
}
