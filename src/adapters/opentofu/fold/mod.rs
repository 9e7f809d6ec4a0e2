//! From `show -json` of a plan to changes.

mod address;
mod configuration;
mod resource;
mod secrets;

use std::collections::BTreeMap;

use configuration::Configuration;
use resource::{Delta, Resource, push_key};
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    adapters::{
        compare::ValueComparer,
        json::{self, BadJson, Json, Text},
    },
    core::{
        diff::{
            Change, Effect, Key, Keys, Op, Tracking,
            fingerprint::ObjectValues,
            preview::{Folded, Refresh},
            values::{self, ValueRules},
        },
        failure::{Failure, Reason},
    },
    render::failures::{opentofu::Fault, output::Unreadable},
};

#[derive(Deserialize)]
struct Plan<'a> {
    #[serde(borrow)]
    format_version: Option<Text<'a>>,
    errored: Option<bool>,
    /// Each is parsed in its turn, so that only one is in memory.
    #[serde(borrow)]
    resource_changes: Option<Vec<Json<'a>>>,
    #[serde(borrow)]
    resource_drift: Option<Vec<Json<'a>>>,
    #[serde(borrow)]
    output_changes: Option<BTreeMap<String, Delta<'a>>>,
    configuration: Option<Json<'a>>,
    action_invocations: Option<Vec<IgnoredAny>>,
    deferred_changes: Option<Vec<IgnoredAny>>,
    /// Only a state has this at its top.
    values: Option<IgnoredAny>,
}

pub fn fold(document: &str, rules: &ValueRules, refresh: Refresh) -> Result<Folded, Failure> {
    let plan: Plan<'_> =
        json::document(document, |plan: &Plan<'_>| plan.format_version.is_some() && plan.values.is_none())
            .ok_or(Unreadable::NotOnePlan)?;
    check(&plan)?;

    let configuration = Configuration::read(plan.configuration.filter(|_| rules.fingerprint_mode.is_on()))?;
    let mut folded = Folded::default();
    for resource in plan.resource_changes.iter().flatten() {
        if let Some((change, values)) = change(&resource.parse()?, rules, &configuration)? {
            folded.values.insert(&change.address, values);
            folded.changes.push(change);
        }
    }
    for resource in plan.resource_drift.iter().flatten().filter(|_| refresh.is_on()) {
        folded.drift.extend(drift(&resource.parse()?, rules)?);
    }
    for (name, output) in plan.output_changes.iter().flatten().filter(|(_, output)| output.actions() != ["no-op"]) {
        folded.outputs_changed = true;
        if rules.covers_outputs {
            let code = configuration.of_output(name);
            let mut comparer = ValueComparer::new(rules, push_key).with_code(&code);
            comparer.output(name, output.sides())?;
            folded.values.insert_output(name, comparer.values);
        }
    }
    if folded.changes.iter().flat_map(Change::keys).any(|key| key.shown.is_some()) {
        values::finish_shown(&mut folded.changes, &secrets::marked_text(document)?);
    }
    Ok(folded)
}

fn check(plan: &Plan<'_>) -> Result<(), Failure> {
    let any = |list: &Option<Vec<IgnoredAny>>| list.as_ref().is_some_and(|list| !list.is_empty());
    if !plan.format_version.as_ref().is_some_and(|version| version.0.starts_with("1.")) {
        Err(Unreadable::UnknownPlanFormat.into())
    } else if plan.errored == Some(true) {
        Err(Unreadable::ErroredPlan.into())
    } else if any(&plan.action_invocations) {
        Err(Fault::InvokesAction.into())
    } else if any(&plan.deferred_changes) {
        Err(Unreadable::DeferredChanges.into())
    } else {
        Ok(())
    }
}

fn change(
    resource: &Resource<'_>,
    rules: &ValueRules,
    configuration: &Configuration,
) -> Result<Option<(Change, ObjectValues)>, Failure> {
    if !resource.is_managed() {
        return Ok(None);
    }
    let (delta, actions) = (&resource.change, resource.change.actions());
    let code = configuration.of_resource(&resource.address.0);
    let mut comparer = ValueComparer::new(rules, push_key).with_code(&code);
    let op = match actions.as_slice() {
        ["read"] => return Ok(None),
        ["no-op"] | ["forget"] => None,
        ["delete"] => Some(Op::Delete),
        ["create"] | ["forget", "create"] | ["create", "forget"] => {
            comparer.created(delta.sides())?;
            Some(Op::Create)
        }
        ["update"] => {
            comparer.changed(delta.sides())?;
            Some(Op::Update(Keys::new(std::mem::take(&mut comparer.keys))))
        }
        ["delete", "create"] | ["create", "delete"] => {
            comparer.changed(delta.sides())?;
            let mut keys = std::mem::take(&mut comparer.keys);
            keys.extend(delta.replace_keys()?);
            Some(Op::Replace(Keys::new(keys)))
        }
        _ => return Err(Reason::UnknownStep.into()),
    };
    if actions.contains(&"delete") {
        comparer.destroyed(delta.sides())?;
    }
    if let Some(identity) = delta.importing {
        comparer.imported(identity)?;
    }
    let tracking = if actions.contains(&"forget") {
        Some(Tracking::Forget)
    } else if delta.importing.is_some() {
        Some(Tracking::Import)
    } else {
        resource.moved_from().map(|from| Tracking::Move { from })
    };
    Ok(Effect::new(op, tracking).map(|effect| (resource.with(effect), comparer.values)))
}

fn drift(resource: &Resource<'_>, rules: &ValueRules) -> Result<Option<Change>, BadJson> {
    let op = match resource.change.actions().as_slice() {
        _ if !resource.is_managed() => None,
        ["delete"] => Some(Op::Delete),
        ["update"] => {
            let mut comparer = ValueComparer::new(rules, push_key);
            comparer.changed(resource.change.sides())?;
            let keys: Vec<Key> = comparer.keys.into_iter().map(|key| Key::changed(key.path)).collect();
            (!keys.is_empty()).then(|| Op::Update(Keys::new(keys)))
        }
        _ => None,
    };
    Ok(Effect::new(op, None).map(|effect| resource.with(effect)))
}
