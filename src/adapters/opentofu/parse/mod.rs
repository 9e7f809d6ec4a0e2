//! Parses the output of `show -json <plan file>` into changes.

mod configuration;
mod providers;
mod resource;
mod secrets;

use std::collections::BTreeMap;

use configuration::Configuration;
use resource::{Delta, Resource};
pub(super) use secrets::sensitive_values;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    address::push_key,
    origins::{Evaluator, OriginsOf, PlanParts, Sources},
};
use crate::adapters::{
    PlanParser,
    compare::{Comparison, Expressions, ValueComparer},
    describe::{Describer, Dialect, is_within},
    json::{self, BadJson, Json, Text},
    outline::Outliner,
    run_parser,
    sides::{Sides, TabledSides},
};
use crate::core::diff::{
    Change, ChangedOutput, Described, Effect, Key, Keys, LineKind, ObjectValues, Op, ParsedPlan, Refresh, Tracking,
    ValueRules, outline::Outlines, values,
};
use crate::core::failure::{Failure, Reason};

#[derive(Deserialize)]
struct Plan<'a> {
    #[serde(borrow)]
    format_version: Option<Text<'a>>,
    errored: Option<bool>,
    /// We parse these one at a time, to keep only one in memory.
    resource_changes: Option<Vec<Json<'a>>>,
    resource_drift: Option<Vec<Json<'a>>>,
    output_changes: Option<BTreeMap<String, Delta<'a>>>,
    configuration: Option<Json<'a>>,
    variables: Option<Json<'a>>,
    prior_state: Option<Json<'a>>,
    action_invocations: Option<Vec<IgnoredAny>>,
    deferred_changes: Option<Vec<IgnoredAny>>,
    /// Only a state has this key at the top level, so it tells a state from a plan.
    values: Option<IgnoredAny>,
}

struct Parser<'a> {
    plan: &'a Plan<'a>,
    configuration: Configuration<'a>,
    evaluator: Option<Evaluator<'a>>,
}

/// Without the plan's `sources`, the fingerprint lacks the origins of unknown values.
pub fn parse(
    document: &str,
    sources: Option<&Sources>,
    rules: &ValueRules,
    refresh: Refresh,
) -> Result<ParsedPlan, Failure> {
    let plan: Plan<'_> =
        json::document(document, |plan: &Plan<'_>| plan.format_version.is_some() && plan.values.is_none())
            .ok_or(BadPlan::NotOnePlan)?;
    check(&plan)?;
    let (configuration, mut secrets) = (Configuration::read(plan.configuration)?, sensitive_values(document)?);
    secrets.add_texts(&rules.also_secret);
    let resource_changes = plan.resource_changes.as_deref().unwrap_or_default();
    let parts = PlanParts { variables: plan.variables, resource_changes, prior_state: plan.prior_state };
    let evaluator = sources.map(|sources| Evaluator::new(sources, &parts, &secrets, rules)).transpose()?;
    let parsed = run_parser(&Parser { plan: &plan, configuration, evaluator }, &secrets, rules, refresh)?;
    let outlines = rules.outlines.map(|_| outlines(&plan, rules)).transpose()?;
    Ok(ParsedPlan { outlines, ..parsed })
}

fn outlines(plan: &Plan<'_>, rules: &ValueRules) -> Result<Outlines, BadJson> {
    let (outliner, mut outlines) = (Outliner { rules, notation: push_key, is_unknown: |_| false }, Outlines::default());
    for resource in plan.resource_changes.iter().flatten() {
        let resource: Resource<'_> = resource.parse()?;
        let sides = resource.change.sides();
        let old_id = sides.old.map(|old| old.member("id")).transpose()?.flatten();
        outlines.objects.insert(resource.address_in_diff(), outliner.object(sides, old_id)?);
    }
    for (name, output) in plan.output_changes.iter().flatten().filter(|(_, it)| it.actions() != ["no-op"]) {
        outlines.outputs.insert(name.clone(), outliner.output(name, output.sides())?);
    }
    Ok(outlines)
}

fn check(plan: &Plan<'_>) -> Result<(), BadPlan> {
    let any = |list: &Option<Vec<IgnoredAny>>| list.as_ref().is_some_and(|list| !list.is_empty());
    if !plan.format_version.as_ref().is_some_and(|version| version.0.starts_with("1.")) {
        Err(BadPlan::UnknownPlanFormat)
    } else if plan.errored == Some(true) {
        Err(BadPlan::ErroredPlan)
    } else if any(&plan.action_invocations) {
        Err(BadPlan::InvokesAction)
    } else if any(&plan.deferred_changes) {
        Err(BadPlan::DeferredChanges)
    } else {
        Ok(())
    }
}

impl PlanParser for Parser<'_> {
    fn changes(&self, comparison: &Comparison<'_>) -> Result<ParsedPlan, Failure> {
        let (mut parsed, mut described) = (ParsedPlan::default(), Described::default());
        parsed.lacks_state = self.plan.output_changes.iter().flatten().all(|(_, it)| it.sides().old.is_none());
        for resource in self.plan.resource_changes.iter().flatten() {
            let resource: Resource<'_> = resource.parse()?;
            parsed.lacks_state &= resource.change.sides().old.is_none() || resource.change.importing.is_some();
            let code = self.configuration.of_resource(&resource.address.0);
            let origins = self.evaluator.as_ref().and_then(|evaluator| evaluator.of_resource(&resource.address.0));
            // Most objects of a plan stay as they are, and nothing reads their values.
            let is_changed = resource.change.actions() != ["no-op"];
            let object = TabledSides::new(if is_changed { resource.change.sides() } else { Sides::default() });
            let Some((mut change, values)) = change_of(comparison, &resource, object.sides(), &code, origins.as_ref())?
            else {
                continue;
            };
            parsed.values.insert(&change.address, values);
            let Some(secrets) = comparison.secrets else {
                parsed.changes.push(change);
                continue;
            };
            values::finish_shown(&mut change, |text| secrets.appear_in(text));
            let listed = &comparison.rules.listed;
            let describer = Describer::new(&change, dialect(&change, Some(&code)), secrets, &listed.in_full)
                .with_import(resource.change.import_id()?, &listed.show)?;
            let (mut details, digest) = describer.of_change(object.sides())?;
            providers::hide_mirrored_tags(&mut details);
            described.push(&mut parsed.changes, change, details, digest);
        }
        described.mark_odd_ones(&mut parsed.changes);
        self.add_outputs(comparison, &mut parsed)?;
        Ok(parsed)
    }

    fn drift(&self, comparison: &Comparison<'_>) -> Result<Vec<Change>, Failure> {
        let mut drift = Vec::new();
        for resource in self.plan.resource_drift.iter().flatten() {
            drift.extend(drift_of(comparison, &resource.parse()?)?);
        }
        Ok(drift)
    }
}

impl Parser<'_> {
    fn add_outputs(&self, comparison: &Comparison<'_>, parsed: &mut ParsedPlan) -> Result<(), BadJson> {
        let origins = self.evaluator.as_ref().map(Evaluator::of_outputs);
        for (name, output) in self.plan.output_changes.iter().flatten() {
            let mark = match output.actions()[..] {
                ["no-op"] => continue,
                ["create"] => LineKind::Added,
                ["delete"] => LineKind::Removed,
                _ => LineKind::Changed,
            };
            parsed.changed_outputs.push(ChangedOutput { name: name.to_owned(), mark });
            let code = self.configuration.of_output(name);
            let value = TabledSides::new(output.sides());
            let mut comparer = ValueComparer::new(comparison, push_key).with_code(&code).with_origins(origins.as_ref());
            comparer.output(name, value.sides())?;
            parsed.values.insert_changed_output(name, comparer.values, comparison.rules.covers_outputs);
        }
        Ok(())
    }
}

/// What the plan does to one object, if anything, and the digests of the values involved.
fn change_of(
    comparison: &Comparison<'_>,
    resource: &Resource<'_>,
    object: Sides<'_>,
    code: &dyn Expressions,
    origins: Option<&OriginsOf<'_>>,
) -> Result<Option<(Change, ObjectValues)>, Failure> {
    if !resource.is_managed() {
        return Ok(None);
    }
    let (delta, actions) = (&resource.change, resource.change.actions());
    let mut comparer = ValueComparer::new(comparison, push_key).with_code(code).with_origins(origins);
    let op = match actions.as_slice() {
        ["read"] => return Ok(None),
        ["no-op"] | ["forget"] => None,
        ["delete"] => Some(Op::Delete),
        ["create"] | ["forget", "create"] | ["create", "forget"] => {
            comparer.created(object)?;
            Some(Op::Create)
        }
        ["update"] => {
            comparer.changed(object)?;
            Some(Op::Update(Keys::new(std::mem::take(&mut comparer.keys))))
        }
        ["delete", "create"] | ["create", "delete"] => {
            comparer.changed(object)?;
            let mut keys = std::mem::take(&mut comparer.keys);
            let hid_a_copy = comparison.secrets.is_some_and(|secrets| secrets.found_a_copy.get());
            // A path that forces the replace must not lead into a copy of a sensitive map.
            let cut = |forcing: Key| match keys.iter().find(|key| is_within(&forcing.path, &key.path)) {
                Some(above) if hid_a_copy => Key::forcing(&above.path),
                _ => forcing,
            };
            let forcing: Vec<Key> = delta.replace_keys()?.into_iter().map(cut).collect();
            keys.extend(forcing);
            Some(Op::Replace(Keys::new(keys)))
        }
        _ => return Err(Reason::UnknownStep.into()),
    };
    if actions.contains(&"delete") {
        comparer.destroyed(object)?;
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

fn drift_of(comparison: &Comparison<'_>, resource: &Resource<'_>) -> Result<Option<Change>, BadJson> {
    let object = TabledSides::new(resource.change.sides());
    let op = match resource.change.actions().as_slice() {
        _ if !resource.is_managed() => None,
        ["delete"] => Some(Op::Delete),
        ["update"] => {
            let mut comparer = ValueComparer::new(comparison, push_key).for_drift();
            comparer.changed(object.sides())?;
            let keys: Vec<Key> = comparer.keys.into_iter().map(|key| Key::changed(key.path)).collect();
            (!keys.is_empty()).then(|| Op::Update(Keys::new(keys)))
        }
        _ => None,
    };
    let Some(mut change) = Effect::new(op, None).map(|effect| resource.with(effect)) else { return Ok(None) };
    if let Some(secrets) = comparison.secrets {
        let describer = Describer::new(&change, dialect(&change, None), secrets, &[]);
        let mut details = describer.of_drift(object.sides())?;
        providers::hide_mirrored_tags(&mut details);
        change.details = (!details.is_empty()).then(|| details.into());
    }
    Ok(Some(change))
}

/// A plan has no placeholders in its values. It marks unknown and sensitive values in separate trees.
fn dialect<'c>(change: &Change, expressions: Option<&'c dyn Expressions>) -> Dialect<'c> {
    let sets = providers::sets_of(&change.type_name);
    Dialect { notation: push_key, is_unknown: |_| false, is_secret: &|_, _| false, expressions, sets }
}

/// Why we refuse a plan. No message quotes the plan, because it holds values.
#[derive(Debug, thiserror::Error)]
enum BadPlan {
    #[error("It is not one whole plan, as `show -json <plan file>` prints it.")]
    NotOnePlan,
    #[error("Its `format_version` is not 1.x. Make the plan with a supported version of the tool.")]
    UnknownPlanFormat,
    #[error("The plan says that it errored, so it is not complete.")]
    ErroredPlan,
    #[error("The plan defers changes, so it is not complete. Turn deferral off.")]
    DeferredChanges,
    #[error("The plan invokes an action, which a diff cannot show. Run this change by hand, or remove the trigger.")]
    InvokesAction,
}

impl From<BadPlan> for Failure {
    fn from(bad: BadPlan) -> Self {
        let reason = if matches!(bad, BadPlan::InvokesAction) { Reason::UnknownStep } else { Reason::Unreadable };
        Self::new(reason, bad.to_string())
    }
}
