//! Collects every value that a plan marks sensitive.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::resource::Delta;
use crate::adapters::{
    json::{self, BadJson, Json},
    sensitive::Secrets,
    sides::Mask,
};

#[derive(Deserialize)]
struct Plan<'a> {
    #[serde(borrow)]
    format_version: Option<Json<'a>>,
    resource_changes: Option<Vec<Resource<'a>>>,
    resource_drift: Option<Vec<Resource<'a>>>,
    output_changes: Option<BTreeMap<String, Delta<'a>>>,
    variables: Option<BTreeMap<String, Flagged<'a>>>,
    configuration: Option<Configuration<'a>>,
    planned_values: Option<Tree<'a>>,
    prior_state: Option<State<'a>>,
}

#[derive(Deserialize)]
struct Resource<'a> {
    #[serde(borrow)]
    change: Delta<'a>,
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

#[derive(Deserialize)]
struct Configuration<'a> {
    #[serde(borrow)]
    root_module: Option<ModuleCode<'a>>,
}

#[derive(Default, Deserialize)]
struct ModuleCode<'a> {
    #[serde(borrow)]
    variables: Option<BTreeMap<String, Declared<'a>>>,
    outputs: Option<BTreeMap<String, Declared<'a>>>,
    module_calls: Option<BTreeMap<String, ModuleCall<'a>>>,
}

#[derive(Deserialize)]
struct ModuleCall<'a> {
    #[serde(borrow)]
    module: Option<ModuleCode<'a>>,
    expressions: Option<BTreeMap<String, Json<'a>>>,
}

/// The code of a variable or an output.
#[derive(Deserialize)]
struct Declared<'a> {
    #[serde(borrow)]
    default: Option<Json<'a>>,
    expression: Option<Json<'a>>,
    sensitive: Option<Json<'a>>,
}

pub fn sensitive_values<'a>(document: &'a str) -> Result<Secrets<'a>, BadJson> {
    let plan: Plan<'a> =
        json::document(document, |plan: &Plan<'_>| plan.format_version.is_some()).ok_or(BadJson::Malformed)?;
    let mut found = Secrets::default();
    let mut add = |value: Option<Json<'a>>, mask: Mask<'a>| found.add(value, mask);
    let mut add_delta = |delta: &Delta<'a>| {
        let sides = delta.sides();
        add(sides.old, sides.sensitive[0]).and(add(sides.new, sides.sensitive[1]))
    };
    for resource in plan.resource_changes.iter().chain(&plan.resource_drift).flatten() {
        add_delta(&resource.change)?;
    }
    plan.output_changes.iter().flatten().try_for_each(|(_, output)| add_delta(output))?;

    let code = plan.configuration.and_then(|configuration| configuration.root_module).unwrap_or_default();
    for (name, variable) in plan.variables.iter().flatten() {
        add(variable.value, Mask::new(code.variables.as_ref().and_then(|declared| declared.get(name)?.sensitive)))?;
    }

    // A data source that was read while planning is only in the prior state.
    for tree in plan.planned_values.into_iter().chain(plan.prior_state.and_then(|state| state.values)) {
        tree.outputs.iter().flatten().try_for_each(|(_, output)| add(output.value, Mask::new(output.sensitive)))?;
        let mut modules: Vec<Module<'a>> = tree.root_module.into_iter().collect();
        while let Some(module) = modules.pop() {
            for object in module.resources.iter().flatten() {
                add(object.values, Mask::new(object.sensitive_values))?;
            }
            modules.extend(module.child_modules.into_iter().flatten());
        }
    }
    add_constants(&mut found, &code, None)?;
    Ok(found)
}

/// Adds what the code itself gives to sensitive variables and outputs. The plan has these values even if nothing uses them.
fn add_constants<'a>(
    found: &mut Secrets<'a>,
    module: &ModuleCode<'a>,
    arguments: Option<&BTreeMap<String, Json<'a>>>,
) -> Result<(), BadJson> {
    let variables = module.variables.iter().flatten();
    let variables = variables.map(|(name, variable)| (variable, arguments.and_then(|all| all.get(name).copied())));
    let outputs = module.outputs.iter().flatten().map(|(_, output)| (output, output.expression));
    for (declared, expression) in variables.chain(outputs).filter(|(declared, _)| Mask::new(declared.sensitive).any()) {
        let constant = expression.map(|expression| expression.member("constant_value")).transpose()?.flatten();
        declared.default.into_iter().chain(constant).try_for_each(|value| found.add_text_of(value))?;
    }
    for call in module.module_calls.iter().flat_map(BTreeMap::values) {
        call.module.iter().try_for_each(|child| add_constants(found, child, call.expressions.as_ref()))?;
    }
    Ok(())
}
