//! Finds all that a plan marks sensitive.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::resource::{Delta, Resource};
use crate::adapters::{
    json::{self, BadJson, Json},
    marked::Marked,
    sides::Mask,
};

#[derive(Deserialize)]
struct Plan<'a> {
    #[serde(borrow)]
    format_version: Option<Json<'a>>,
    resource_changes: Option<Vec<Json<'a>>>,
    resource_drift: Option<Vec<Json<'a>>>,
    output_changes: Option<BTreeMap<String, Delta<'a>>>,
    variables: Option<BTreeMap<String, Flagged<'a>>>,
    configuration: Option<Tree<'a>>,
    planned_values: Option<Tree<'a>>,
    prior_state: Option<State<'a>>,
}

#[derive(Deserialize)]
struct State<'a> {
    #[serde(borrow)]
    values: Option<Tree<'a>>,
}

#[derive(Deserialize)]
struct Tree<'a> {
    #[serde(borrow)]
    root_module: Option<Module<'a>>,
    outputs: Option<BTreeMap<String, Flagged<'a>>>,
}

#[derive(Deserialize)]
struct Module<'a> {
    #[serde(borrow)]
    resources: Option<Vec<Object<'a>>>,
    child_modules: Option<Vec<Module<'a>>>,
    variables: Option<BTreeMap<String, Flagged<'a>>>,
}

#[derive(Deserialize)]
struct Object<'a> {
    #[serde(borrow)]
    values: Option<Json<'a>>,
    sensitive_values: Option<Json<'a>>,
}

/// A variable or an output.
#[derive(Deserialize)]
struct Flagged<'a> {
    #[serde(borrow)]
    value: Option<Json<'a>>,
    sensitive: Option<Json<'a>>,
}

pub fn marked<'a>(document: &'a str) -> Result<Marked<'a>, BadJson> {
    let plan: Plan<'a> =
        json::document(document, |plan: &Plan<'_>| plan.format_version.is_some()).ok_or(BadJson::Malformed)?;
    let mut found = Marked::default();
    let mut add = |value: Option<Json<'a>>, mask: Mask<'a>| found.add(value, mask);
    let mut add_delta = |delta: &Delta<'a>| {
        let sides = delta.sides();
        add(sides.old, sides.sensitive[0]).and(add(sides.new, sides.sensitive[1]))
    };
    for resource in plan.resource_changes.iter().chain(&plan.resource_drift).flatten() {
        add_delta(&resource.parse::<Resource<'a>>()?.change)?;
    }
    plan.output_changes.iter().flatten().try_for_each(|(_, output)| add_delta(output))?;

    let declared = plan.configuration.and_then(|tree| tree.root_module?.variables).unwrap_or_default();
    for (name, variable) in plan.variables.iter().flatten() {
        add(variable.value, Mask::new(declared.get(name).and_then(|declared| declared.sensitive)))?;
    }

    // A data source that was read while planning is only in the prior state.
    for tree in plan.planned_values.into_iter().chain(plan.prior_state.and_then(|state| state.values)) {
        tree.outputs.iter().flatten().try_for_each(|(_, output)| add(output.value, Mask::new(output.sensitive)))?;
        let mut modules: Vec<Module<'a>> = tree.root_module.into_iter().collect();
        while let Some(module) = modules.pop() {
            module
                .resources
                .iter()
                .flatten()
                .try_for_each(|object| add(object.values, Mask::new(object.sensitive_values)))?;
            modules.extend(module.child_modules.into_iter().flatten());
        }
    }
    Ok(found)
}
