//! From `pulumi preview --json` to changes.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, de::IgnoredAny};

use super::paths::{self, Secrets};
use crate::{
    adapters::{
        compare::ValueComparer,
        json::{self, BadJson, Json, Segment, Shape, Text},
        sides::Sides,
    },
    core::{
        diff::{
            Change, Effect, Key, Keys, Op, Tracking, code,
            fingerprint::ObjectValues,
            preview::{Folded, Refresh},
            values::{self, ValueRules},
        },
        failure::{Failure, Reason},
    },
    render::failures::output::Unreadable,
};

#[derive(Deserialize)]
pub struct Document<'a> {
    #[serde(borrow)]
    steps: Option<Vec<Step<'a>>>,
    diagnostics: Option<Vec<Diagnostic>>,
}

#[derive(Deserialize)]
struct Diagnostic {
    #[serde(default)]
    message: String,
    #[serde(default)]
    severity: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Step<'a> {
    #[serde(borrow)]
    op: Text<'a>,
    urn: Text<'a>,
    old_state: Option<State<'a>>,
    new_state: Option<State<'a>>,
    detailed_diff: Option<BTreeMap<String, IgnoredAny>>,
    diff_reasons: Option<Vec<String>>,
    replace_reasons: Option<Vec<String>>,
}

#[derive(Deserialize, Default, Clone, Copy)]
#[serde(rename_all = "camelCase")]
struct State<'a> {
    #[serde(borrow)]
    id: Option<Json<'a>>,
    #[serde(rename = "importID")]
    import_id: Option<Json<'a>>,
    inputs: Option<Json<'a>>,
    outputs: Option<Json<'a>>,
    /// For each input, the URNs of the resources that it comes from.
    property_dependencies: Option<Json<'a>>,
    retain_on_delete: Option<bool>,
}

/// The steps at one URN, by their part.
#[derive(Default)]
struct Resource<'s, 'a> {
    refresh: Option<&'s Step<'a>>,
    import: Option<&'s Step<'a>>,
    change: Option<&'s Step<'a>>,
    same: Option<&'s Step<'a>>,
}

impl<'a> Document<'a> {
    pub fn find(text: &'a str) -> Result<Self, Failure> {
        json::document(text, |document: &Self| document.steps.is_some() || document.diagnostics.is_some())
            .ok_or(Unreadable::NotOnePreview.into())
    }

    pub fn errors(&self) -> impl Iterator<Item = &str> {
        let errors = self.diagnostics.iter().flatten().filter(|diagnostic| diagnostic.severity == "error");
        errors.map(|diagnostic| diagnostic.message.as_str())
    }

    pub fn fold(&self, rules: &ValueRules, refresh: Refresh) -> Result<Folded, Failure> {
        if self.errors().next().is_some() {
            return Err(Reason::ToolError.into());
        }
        let steps = self.steps.as_ref().ok_or(Unreadable::NoSteps)?;
        let mut resources: BTreeMap<&str, Resource<'_, 'a>> = BTreeMap::new();
        for step in steps {
            resources.entry(&step.urn.0).or_default().add(step, refresh)?;
        }
        let mut folded = Folded::default();
        for (urn, resource) in resources {
            if let Some((effect, values)) = resource.effect(rules)? {
                folded.values.insert(urn, values);
                folded.changes.push(change(urn, effect)?);
            }
            if let Some(op) = resource.drift(rules)?.filter(|_| refresh.is_on()) {
                folded.drift.push(change(urn, Effect::Real(op, None))?);
            }
        }
        values::finish_shown(&mut folded.changes, &HashSet::from([paths::SECRET, paths::UNKNOWN].map(str::to_owned)));
        Ok(folded)
    }
}

impl<'s, 'a> Resource<'s, 'a> {
    fn add(&mut self, step: &'s Step<'a>, refresh: Refresh) -> Result<(), Failure> {
        let replaced = match &*step.op.0 {
            "read" | "discard" => None,
            "same" => {
                self.same = Some(step);
                None
            }
            "refresh" => {
                self.refresh = Some(step);
                None
            }
            "import" => self.import.replace(step),
            "create" | "update" | "replace" | "delete" => {
                // Later versions print the refresh of a drifted object as an update or a delete, before its repair.
                if refresh.is_on() && self.refresh.is_none() {
                    self.refresh = self.change.take_if(|first| matches!(&*first.op.0, "update" | "delete"));
                }
                self.change.replace(step)
            }
            _ => return Err(Reason::UnknownStep.into()),
        };
        let fits_import = self.change.is_none_or(|change| matches!(&*change.op.0, "update" | "replace"));
        if replaced.is_some() || (self.import.is_some() && !fits_import) {
            return Err(Unreadable::RepeatedAddress.into());
        }
        Ok(())
    }

    fn effect(&self, rules: &ValueRules) -> Result<Option<(Effect, ObjectValues)>, BadJson> {
        let mut comparer = ValueComparer::new(rules, paths::push_key);
        let mut tracking = self.import.map(|_| Tracking::Import);
        let op = match self.change {
            None => None,
            Some(step) => {
                let sides = Sides { old: step.before().inputs, new: step.after().inputs, ..Sides::default() };
                match &*step.op.0 {
                    "create" => comparer.created(sides).map(|()| Some(Op::Create))?,
                    "delete" if step.before().retain_on_delete == Some(true) => {
                        tracking = Some(Tracking::Forget);
                        None
                    }
                    "delete" => Some(Op::Delete),
                    op => {
                        // A provider names paths as it likes, or none, so the values come from the inputs themselves.
                        comparer.changed(sides)?;
                        let keys = step.keys(std::mem::take(&mut comparer.keys))?;
                        Some(if op == "update" { Op::Update(keys) } else { Op::Replace(keys) })
                    }
                }
            }
        };
        if let Some(step) = self.change {
            step.add_unknown_inputs(&mut comparer)?;
            if matches!(op, Some(Op::Delete | Op::Replace(_))) {
                comparer.destroyed_id(Sides { new: step.before().id, ..Sides::default() })?;
            }
        }
        let adopted = self.import.and_then(|step| step.after().import_id.or(step.after().id));
        if let Some(id) = adopted.or_else(|| self.change?.after().import_id) {
            comparer.imported(id)?;
        }
        Ok(Effect::new(op, tracking).map(|effect| (effect, comparer.values)))
    }

    /// A refresh step holds the object as it was recorded, and the step after it the object as it is.
    fn drift(&self, rules: &ValueRules) -> Result<Option<Op>, BadJson> {
        let (Some(refresh), Some(next)) = (self.refresh, self.change.or(self.same)) else { return Ok(None) };
        if next.op.0 == "create" {
            return Ok(Some(Op::Delete));
        }
        let mut comparer = ValueComparer::new(rules, paths::push_key);
        comparer.changed(Sides { old: refresh.before().outputs, new: next.before().outputs, ..Sides::default() })?;
        let secrets =
            secrets([refresh.before().inputs, refresh.before().outputs, next.before().inputs, next.before().outputs])?;
        let keys: Vec<Key> = comparer.keys.iter().map(|key| Key::changed(secrets.cut(&key.path))).collect();
        Ok((!keys.is_empty()).then(|| Op::Update(Keys::new(keys))))
    }
}

impl<'a> Step<'a> {
    fn before(&self) -> State<'a> {
        self.old_state.unwrap_or_default()
    }

    fn after(&self) -> State<'a> {
        self.new_state.unwrap_or_default()
    }

    /// All unknown values look alike, so the resources that they come from tell them apart.
    fn add_unknown_inputs(&self, comparer: &mut ValueComparer<'_, 'a>) -> Result<(), BadJson> {
        let State { inputs: Some(inputs), property_dependencies: Some(sources), .. } = self.after() else {
            return Ok(());
        };
        let (Shape::Map(inputs), sources) = (inputs.open()?, sources.open()?) else { return Ok(()) };
        for (name, _) in inputs.into_iter().filter(|(_, value)| value.raw().contains(paths::UNKNOWN)) {
            let urns = sources.get(&Segment::Key(name.clone())).map(Json::parse::<Option<BTreeSet<String>>>);
            let urns = urns.transpose()?.flatten().unwrap_or_default();
            comparer.unknown_property(name, code::hash_text(&serde_json::json!(urns).to_string()))?;
        }
        Ok(())
    }

    /// A provider that gives no detailed diff names only the properties at the top.
    fn changed_paths(&self) -> Vec<&String> {
        match &self.detailed_diff {
            Some(detailed) if !detailed.is_empty() => detailed.keys().collect(),
            _ => self.diff_reasons.iter().flatten().collect(),
        }
    }

    fn forcing_paths(&self) -> &[String] {
        match &self.replace_reasons {
            Some(paths) if self.op.0 == "replace" => paths,
            _ => &[],
        }
    }

    /// The paths that the tool prints, cut at secrets. `compared` are ours, sorted, with the values to show.
    fn keys(&self, mut compared: Vec<Key>) -> Result<Keys, BadJson> {
        let secrets = secrets([self.before().inputs, self.after().inputs, self.before().outputs])?;
        let changed = self.changed_paths().into_iter().map(|path| Key::changed(secrets.cut(path)));
        let forcing = self.forcing_paths().iter().map(|path| Key::forcing(secrets.cut(path)));
        let mut keys: Vec<Key> = changed.chain(forcing).collect();

        // A path that is secret only among the outputs is secret all the same.
        let printed: HashSet<&str> = keys.iter().map(|key| key.path.as_str()).collect();
        compared.retain(|key| key.shown.is_some() && printed.contains(key.path.as_str()) && !secrets.covers(&key.path));
        keys.append(&mut compared);
        Ok(Keys::new(keys))
    }
}

fn secrets<'a>(properties: impl IntoIterator<Item = Option<Json<'a>>>) -> Result<Secrets<'a>, BadJson> {
    let mut secrets = Secrets::default();
    properties.into_iter().flatten().try_for_each(|properties| secrets.add(properties))?;
    Ok(secrets)
}

/// A URN is `urn:pulumi:<stack>::<project>::<parent types$type>::<name>`, and the name may hold anything.
fn change(urn: &str, effect: Effect) -> Result<Change, Failure> {
    let fields: Vec<&str> = urn.splitn(4, "::").collect();
    let [_, _, types, name] = fields[..] else { return Err(Unreadable::ShortUrn.into()) };
    let type_name = types.rsplit('$').next().unwrap_or(types);
    Ok(Change { address: urn.to_owned(), type_name: type_name.to_owned(), name: name.to_owned(), effect })
}
