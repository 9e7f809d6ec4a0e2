//! From `show -json` of a plan to changes.

mod address;
mod configuration;
mod resource;
mod secrets;

use std::collections::BTreeMap;

use configuration::Configuration;
use resource::{Delta, Resource, push_key};
pub(super) use secrets::marked;
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    adapters::{
        compare::{Expressions, Reading, ValueComparer},
        describe::{Describer, Dialect, is_within},
        json::{self, BadJson, Json, Text},
    },
    core::{
        diff::{
            Change, Effect, Key, Keys, Op, Tracking,
            details::{ChangedOutput, Described, Details, Mark},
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

/// One pass over a plan.
struct Pass<'p> {
    rules: &'p ValueRules,
    configuration: &'p Configuration<'p>,
    reading: Reading<'p>,
    folded: Folded,
    described: Described,
    skipped_a_blank: bool,
}

pub fn fold(document: &str, rules: &ValueRules, refresh: Refresh) -> Result<Folded, Failure> {
    let plan: Plan<'_> =
        json::document(document, |plan: &Plan<'_>| plan.format_version.is_some() && plan.values.is_none())
            .ok_or(Unreadable::NotOnePlan)?;
    check(&plan)?;
    let (configuration, marked) = (Configuration::read(plan.configuration)?, secrets::marked(document)?);
    let pass = |reading| {
        let (folded, described) = Default::default();
        Pass { rules, configuration: &configuration, reading, folded, described, skipped_a_blank: false }
            .over(&plan, refresh)
    };
    let Pass { mut folded, described, skipped_a_blank, .. } = pass(Reading::Current(&marked))?;
    described.mark_odd_ones(&mut folded.changes);
    if skipped_a_blank || marked.found_a_copy.get() {
        folded.first_release = Some(pass(Reading::FirstRelease)?.folded.into());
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

impl Pass<'_> {
    fn over(mut self, plan: &Plan<'_>, refresh: Refresh) -> Result<Self, Failure> {
        for resource in plan.resource_changes.iter().flatten() {
            self.add_change(&resource.parse()?)?;
        }
        for resource in plan.resource_drift.iter().flatten().filter(|_| refresh.is_on()) {
            self.add_drift(&resource.parse()?)?;
        }
        for (name, output) in plan.output_changes.iter().flatten() {
            self.add_output(name, output)?;
        }
        Ok(self)
    }

    fn add_change(&mut self, resource: &Resource<'_>) -> Result<(), Failure> {
        let code = self.configuration.of_resource(&resource.address.0);
        let Some((mut change, values)) = self.change(resource, &code)? else { return Ok(()) };
        self.folded.values.insert(&change.address, values);
        let Reading::Current(marked) = self.reading else {
            self.folded.changes.push(change);
            return Ok(());
        };
        values::finish_shown(&mut change, |text| marked.is_in(text));
        let describer = Describer::new(&change, dialect(Some(&code)), marked, &self.rules.listed.in_full);
        let (mut details, digest) = describer.of_change(resource.change.sides())?;
        quieten_mirrored_tags(&mut details);
        self.described.push(&mut self.folded.changes, change, details, digest);
        Ok(())
    }

    fn change(
        &self,
        resource: &Resource<'_>,
        code: &dyn Expressions,
    ) -> Result<Option<(Change, ObjectValues)>, Failure> {
        if !resource.is_managed() {
            return Ok(None);
        }
        let (delta, actions) = (&resource.change, resource.change.actions());
        let mut comparer = ValueComparer::new(self.rules, push_key, self.reading).with_code(code);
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
                // A path that forces the replace must not lead into a copy of a sensitive map.
                let cut = |forcing: Key| match keys.iter().find(|key| is_within(&forcing.path, &key.path)) {
                    Some(above) if self.hid_a_copy() => Key::forcing(&above.path),
                    _ => forcing,
                };
                let forcing: Vec<Key> = delta.replace_keys()?.into_iter().map(cut).collect();
                keys.extend(forcing);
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

    fn hid_a_copy(&self) -> bool {
        matches!(self.reading, Reading::Current(marked) if marked.found_a_copy.get())
    }

    fn add_drift(&mut self, resource: &Resource<'_>) -> Result<(), BadJson> {
        let op = match resource.change.actions().as_slice() {
            _ if !resource.is_managed() => None,
            ["delete"] => Some(Op::Delete),
            ["update"] => {
                let mut comparer = ValueComparer::new(self.rules, push_key, self.reading).for_drift();
                comparer.changed(resource.change.sides())?;
                self.skipped_a_blank |= comparer.skipped_a_blank;
                let keys: Vec<Key> = comparer.keys.into_iter().map(|key| Key::changed(key.path)).collect();
                (!keys.is_empty()).then(|| Op::Update(Keys::new(keys)))
            }
            _ => None,
        };
        let Some(mut change) = Effect::new(op, None).map(|effect| resource.with(effect)) else { return Ok(()) };
        if let Reading::Current(marked) = self.reading {
            let details = Describer::new(&change, dialect(None), marked, &[]).of_drift(resource.change.sides())?;
            change.details = (!details.is_empty()).then(|| details.into());
        }
        self.folded.drift.push(change);
        Ok(())
    }

    fn add_output(&mut self, name: &str, output: &Delta<'_>) -> Result<(), BadJson> {
        let mark = match output.actions()[..] {
            ["no-op"] => return Ok(()),
            ["create"] => Mark::Added,
            ["delete"] => Mark::Removed,
            _ => Mark::Changed,
        };
        self.folded.changed_outputs.push(ChangedOutput { name: name.to_owned(), mark });
        if self.rules.covers_outputs {
            let code = self.configuration.of_output(name);
            let mut comparer = ValueComparer::new(self.rules, push_key, self.reading).with_code(&code);
            comparer.output(name, output.sides())?;
            self.folded.values.insert_output(name, comparer.values);
        }
        Ok(())
    }
}

/// A plan has its marks beside the values, never in them.
fn dialect(expressions: Option<&dyn Expressions>) -> Dialect<'_> {
    Dialect { notation: push_key, is_unknown: |_| false, is_secret: &|_, _| false, expressions }
}

/// The aws provider repeats each change of `tags` in `tags_all`.
fn quieten_mirrored_tags(details: &mut Details) {
    let below = |attribute: &'static str| -> Vec<(&str, Mark)> {
        let lines = details.lines.iter().filter(|line| is_within(&line.path, attribute));
        lines.map(|line| (&line.path[attribute.len()..], line.mark)).collect()
    };
    let mirror = below("tags_all");
    if !mirror.is_empty() && mirror == below("tags") {
        details.lines.retain(|line| !is_within(&line.path, "tags_all"));
        details.recomputed.push("tags_all".to_owned());
    }
}
