//! From `pulumi preview --json` to changes.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashSet},
};

use super::{
    document::{Document, State, Step, type_and_name},
    names::Candidates,
    notices,
    paths::{self, Secrets},
};
use crate::{
    adapters::{
        compare::{Reading, ValueComparer},
        describe::{Describer, Dialect},
        json::{BadJson, Json, Shape},
        marked::Marked,
        sides::Sides,
    },
    core::{
        diff::{
            Change, Effect, Key, Keys, Op, Tracking, code,
            details::{Described, Details},
            fingerprint::ObjectValues,
            preview::{Folded, Refresh},
            values::{self, ValueRules},
        },
        failure::{Failure, Reason},
    },
    render::failures::output::Unreadable,
};

/// The steps at one URN, by their part.
#[derive(Default)]
struct Resource<'s, 'a> {
    refresh: Option<&'s Step<'a>>,
    import: Option<&'s Step<'a>>,
    change: Option<&'s Step<'a>>,
    same: Option<&'s Step<'a>>,
}

/// `second` are the names in another preview of the same code, if there is one.
pub fn fold(text: &str, second: Option<&Candidates>, rules: &ValueRules, refresh: Refresh) -> Result<Folded, Failure> {
    let document = Document::find(text)?;
    match Candidates::of(&document)?.mask(text, second) {
        Cow::Borrowed(_) => document.fold(rules, refresh),
        Cow::Owned(masked) => Document::find(&masked)?.fold(rules, refresh),
    }
}

impl<'a> Document<'a> {
    fn fold(&self, rules: &ValueRules, refresh: Refresh) -> Result<Folded, Failure> {
        if self.errors().next().is_some() {
            return Err(Reason::ToolError.into());
        }
        let steps = self.steps.as_ref().ok_or(Unreadable::NoSteps)?;
        let mut resources: BTreeMap<&str, Resource<'_, 'a>> = BTreeMap::new();
        for step in steps {
            resources.entry(&step.urn.0).or_default().add(step, refresh)?;
        }
        let marked = Marked::of_texts([paths::SECRET, paths::UNKNOWN]);
        let (mut folded, mut described) = (Folded::default(), Described::default());
        let mut first_drift = Vec::new();
        for (urn, resource) in resources {
            if let Some((effect, values)) = resource.effect(rules, &marked)? {
                folded.values.insert(urn, values);
                let mut change = change(urn, effect)?;
                values::finish_shown(&mut change, |text| marked.is_in(text));
                let (details, digest) = resource.describe(&change, rules, &marked)?;
                described.push(&mut folded.changes, change, details, digest);
            }
            for (reading, drift) in
                [(Reading::Current(&marked), &mut folded.drift), (Reading::FirstRelease, &mut first_drift)]
            {
                if let Some(op) = resource.drift(rules, reading)?.filter(|_| refresh.is_on()) {
                    drift.push(change(urn, Effect::Real(op, None))?);
                }
            }
        }
        described.mark_odd_ones(&mut folded.changes);
        if first_drift != folded.drift {
            let (changes, values) = (folded.changes.clone(), folded.values.clone());
            folded.first_release = Some(Folded { changes, values, drift: first_drift, ..Folded::default() }.into());
        }
        Ok(Folded { notices: notices::of(self), ..folded })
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
                // Only `pulumi refresh` prints a drifted object as an update or a delete. Read so, it comes before its repair.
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

    fn describe(&self, change: &Change, rules: &ValueRules, marked: &Marked<'_>) -> Result<(Details, u64), BadJson> {
        let Some(step) = self.change else { return Ok(Default::default()) };
        let secrets = secrets([step.before().inputs, step.after().inputs, step.before().outputs])?;
        let dialect = Dialect {
            notation: paths::push_key,
            is_unknown: |value| value.raw().trim_matches('"') == paths::UNKNOWN,
            is_secret: &|path, value| secrets.covers(path) || value.raw().trim_matches('"') == paths::SECRET,
            expressions: None,
        };
        let sides = Sides { old: step.before().inputs, new: step.after().inputs, ..Sides::default() };
        Describer::new(change, dialect, marked, &rules.listed.in_full).of_change(sides)
    }

    fn effect(&self, rules: &ValueRules, marked: &Marked<'_>) -> Result<Option<(Effect, ObjectValues)>, BadJson> {
        let mut comparer = ValueComparer::new(rules, paths::push_key, Reading::Current(marked));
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
    fn drift(&self, rules: &ValueRules, reading: Reading<'_>) -> Result<Option<Op>, BadJson> {
        let (Some(refresh), Some(next)) = (self.refresh, self.change.or(self.same)) else { return Ok(None) };
        if next.op.0 == "create" {
            return Ok(Some(Op::Delete));
        }
        let mut comparer = ValueComparer::new(rules, paths::push_key, reading).for_drift();
        comparer.changed(Sides { old: refresh.before().outputs, new: next.before().outputs, ..Sides::default() })?;
        let secrets =
            secrets([refresh.before().inputs, refresh.before().outputs, next.before().inputs, next.before().outputs])?;
        let keys: Vec<Key> = comparer.keys.iter().map(|key| Key::changed(secrets.cut(&key.path))).collect();
        Ok((!keys.is_empty()).then(|| Op::Update(Keys::new(keys))))
    }
}

impl<'a> Step<'a> {
    /// All unknown values look alike, so the resources that they come from tell them apart.
    fn add_unknown_inputs(&self, comparer: &mut ValueComparer<'_, 'a>) -> Result<(), BadJson> {
        let State { inputs: Some(inputs), property_dependencies: Some(_), .. } = self.after() else { return Ok(()) };
        let Shape::Map(inputs) = inputs.open()? else { return Ok(()) };
        for (name, _) in inputs.into_iter().filter(|(_, value)| value.raw().contains(paths::UNKNOWN)) {
            let urns = serde_json::json!(self.sources_of(&name)?);
            comparer.unknown_property(name, code::hash_text(&urns.to_string()))?;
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

fn change(urn: &str, effect: Effect) -> Result<Change, Failure> {
    let (type_name, name) = type_and_name(urn).ok_or(Unreadable::ShortUrn)?;
    Ok(Change {
        address: urn.to_owned(),
        type_name: type_name.to_owned(),
        name: name.to_owned(),
        effect,
        details: None,
    })
}
