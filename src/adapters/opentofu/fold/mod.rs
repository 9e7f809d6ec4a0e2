//! From `show -json` of a plan to changes.

mod secrets;

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};

use crate::{
    adapters::{
        compare::{Mask, Sides, ValueComparer, push_bare, push_step},
        json::{self, BadJson, Json, Segment, Shape, Text},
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
    action_invocations: Option<Vec<IgnoredAny>>,
    deferred_changes: Option<Vec<IgnoredAny>>,
    /// Only a state has this at its top.
    values: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub(super) struct Resource<'a> {
    #[serde(borrow)]
    address: Text<'a>,
    #[serde(borrow)]
    previous_address: Option<Text<'a>>,
    #[serde(borrow)]
    module_address: Option<Text<'a>>,
    #[serde(borrow)]
    mode: Option<Text<'a>>,
    #[serde(borrow, rename = "type")]
    type_name: Text<'a>,
    #[serde(borrow)]
    deposed: Option<Text<'a>>,
    #[serde(borrow)]
    pub change: Delta<'a>,
}

#[derive(Deserialize)]
pub(super) struct Delta<'a> {
    #[serde(borrow)]
    actions: Vec<Text<'a>>,
    before: Option<Json<'a>>,
    after: Option<Json<'a>>,
    after_unknown: Option<Json<'a>>,
    before_sensitive: Option<Json<'a>>,
    after_sensitive: Option<Json<'a>>,
    replace_paths: Option<Vec<Vec<Json<'a>>>>,
    importing: Option<Json<'a>>,
}

pub fn fold(document: &str, rules: &ValueRules, refresh: Refresh) -> Result<Folded, Failure> {
    let plan: Plan<'_> =
        json::document(document, |plan: &Plan<'_>| plan.format_version.is_some() && plan.values.is_none())
            .ok_or_else(|| Failure::unreadable("It is not one whole plan, as `show -json <plan file>` prints it."))?;
    check(&plan)?;

    let mut folded = Folded::default();
    for resource in plan.resource_changes.iter().flatten() {
        if let Some((change, values)) = change(&resource.parse()?, rules)? {
            folded.values.insert(&change.address, values);
            folded.changes.push(change);
        }
    }
    for resource in plan.resource_drift.iter().flatten().filter(|_| refresh.is_on()) {
        folded.drift.extend(drift(&resource.parse()?, rules)?);
    }
    folded.outputs_changed = plan.output_changes.iter().flatten().any(|(_, output)| output.actions() != ["no-op"]);
    if folded.changes.iter().flat_map(Change::keys).any(|key| key.shown.is_some()) {
        values::finish_shown(&mut folded.changes, &secrets::marked_text(document)?);
    }
    Ok(folded)
}

fn check(plan: &Plan<'_>) -> Result<(), Failure> {
    let any = |list: &Option<Vec<IgnoredAny>>| list.as_ref().is_some_and(|list| !list.is_empty());
    if !plan.format_version.as_ref().is_some_and(|version| version.0.starts_with("1.")) {
        Err(Failure::unreadable("Its `format_version` is not 1.x. Make the plan with a supported version of the tool."))
    } else if plan.errored == Some(true) {
        Err(Failure::unreadable("The plan says that it errored, so it is not complete."))
    } else if any(&plan.action_invocations) {
        Err(Failure::new(
            Reason::UnknownStep,
            "The plan invokes an action, which a diff cannot show. Run this change by hand, or remove the trigger.",
        ))
    } else if any(&plan.deferred_changes) {
        Err(Failure::unreadable("The plan defers changes, so it is not complete. Turn deferral off."))
    } else {
        Ok(())
    }
}

fn change(resource: &Resource<'_>, rules: &ValueRules) -> Result<Option<(Change, ObjectValues)>, Failure> {
    if !resource.is_managed() {
        return Ok(None);
    }
    let (delta, actions) = (&resource.change, resource.change.actions());
    let mut comparer = ValueComparer::new(rules, push_key);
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
    if let Some(identity) = delta.importing {
        comparer.imported(identity)?;
    }
    let tracking = if actions.contains(&"forget") {
        Some(Tracking::Forget)
    } else if delta.importing.is_some() {
        Some(Tracking::Import)
    } else {
        let previous =
            resource.previous_address.as_ref().filter(|from| !from.0.is_empty() && **from != resource.address);
        previous.map(|from| Tracking::Move { from: from.0.to_string() })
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

impl Resource<'_> {
    fn is_managed(&self) -> bool {
        !self.mode.as_ref().is_some_and(|mode| matches!(&*mode.0, "data" | "ephemeral"))
    }

    /// The name is the address without its type, so a module and a key stay in it.
    fn with(&self, effect: Effect) -> Change {
        let (address, type_name) = (&*self.address.0, &*self.type_name.0);
        let after_module =
            self.module_address.as_ref().filter(|module| !module.0.is_empty()).map_or(0, |module| module.0.len() + 1);
        let without_type = |at: usize| {
            let (module, rest) = address.split_at_checked(at)?;
            Some([module, rest.strip_prefix(type_name)?.strip_prefix('.')?].concat())
        };
        let searched = || without_type(address.find(&format!(".{type_name}."))? + 1);
        let mut change = Change {
            address: address.to_owned(),
            type_name: type_name.to_owned(),
            name: without_type(after_module).or_else(searched).unwrap_or_else(|| address.to_owned()),
            effect,
        };
        if let Some(Text(key)) = self.deposed.as_ref().filter(|key| !key.0.is_empty()) {
            change.address += &format!(" deposed {key}");
            change.name += &format!(" deposed {key}");
        }
        change
    }
}

impl<'a> Delta<'a> {
    fn actions(&self) -> Vec<&str> {
        self.actions.iter().map(|action| &*action.0).collect()
    }

    pub(super) fn sides(&self) -> Sides<'a> {
        Sides {
            old: self.before,
            new: self.after,
            unknown: Mask::new(self.after_unknown),
            sensitive: [Mask::new(self.before_sensitive), Mask::new(self.after_sensitive)],
        }
    }

    /// Each path stops at the first sensitive mark on it.
    fn replace_keys(&self) -> Result<Vec<Key>, BadJson> {
        let mut keys = Vec::new();
        for steps in self.replace_paths.iter().flatten() {
            let (mut path, mut marks) = (String::new(), self.sides().sensitive);
            for step in steps {
                let step = match (step.open()?, step.raw().parse()) {
                    (Shape::Text(key), _) => Segment::Key(key),
                    (_, Ok(index)) => Segment::Index(index),
                    // A set's member is addressed by its value.
                    _ => break,
                };
                push_step(&mut path, &step, push_key);
                marks = [marks[0].at(&step)?, marks[1].at(&step)?];
                if marks.iter().any(|mark| mark.is_set()) {
                    break;
                }
            }
            keys.extend((!path.is_empty()).then(|| Key::forcing(path)));
        }
        Ok(keys)
    }
}

fn push_key(path: &mut String, key: &str) {
    let bare = key.starts_with(|c: char| !c.is_ascii_digit())
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if bare { push_bare(path, key) } else { path.push_str(&format!("[{}]", serde_json::Value::from(key))) }
}
