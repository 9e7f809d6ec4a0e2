//! Parses the output of `pulumi preview --json` into changes.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashSet},
};

use super::{
    assets::WithoutLocations,
    document::{Document, State, Step, type_and_name},
    errors::Fault,
    exports,
    names::Candidates,
    notices,
    paths::{self, SecretPaths},
};
use crate::adapters::{
    PlanParser,
    compare::{Comparison, ValueComparer},
    compat,
    describe::{Describer, Dialect},
    json::{BadJson, Json, Shape},
    run_parser,
    sensitive::Secrets,
    sides::{Mask, Sides, TabledSides},
};
use crate::core::diff::{
    Change, Described, Details, Effect, Key, Keys, ObjectValues, Op, ParsedPlan, Refresh, RepeatedAddress, Tracking,
    ValueRules, hash, outline::Outlines, values,
};
use crate::core::failure::{Failure, Reason};

/// The steps that a preview has for one URN.
#[derive(Default)]
struct Resource<'s, 'a> {
    refresh: Option<&'s Step<'a>>,
    import: Option<&'s Step<'a>>,
    change: Option<&'s Step<'a>>,
    same: Option<&'s Step<'a>>,
}

/// `second` holds the possibly generated names from a second preview of the same code, if one was run.
pub fn parse(
    text: &str,
    second: Option<&Candidates>,
    rules: &ValueRules,
    refresh: Refresh,
) -> Result<ParsedPlan, Failure> {
    let document = Document::find(text)?;
    match Candidates::of(&document)?.mask(text, second) {
        Cow::Borrowed(_) => parse_by_content(document, rules, refresh),
        Cow::Owned(masked) => parse_by_content(Document::find(&masked)?, rules, refresh),
    }
}

/// Pulumi prints a placeholder for a secret. But a property can be secret as an output and readable as an input, or
/// secret on only one side of a change.
pub fn sensitive_values(text: &str) -> Result<Secrets<'_>, Failure> {
    let mut found = Secrets::default();
    for step in Document::find(text)?.steps() {
        let all = [step.before().inputs, step.before().outputs, step.after().inputs, step.after().outputs];
        let secret_paths = step.with_declared_secrets(SecretPaths::find(&all)?)?;
        for properties in all.into_iter().flatten() {
            secret_paths
                .readable_in(properties)?
                .into_iter()
                .try_for_each(|value| found.add(Some(value), Mask::ALL))?;
        }
    }
    Ok(found)
}

fn parse_by_content(mut document: Document<'_>, rules: &ValueRules, refresh: Refresh) -> Result<ParsedPlan, Failure> {
    let as_printed = parse_document(&document, rules, refresh)?;
    let Some(assets) = WithoutLocations::of(&mut document)? else { return Ok(as_printed) };
    let by_content = parse_document(&assets.put_into(document), rules, refresh)?;
    Ok(compat::also_with_file_locations(by_content, as_printed))
}

struct Parser<'s, 'a> {
    resources: BTreeMap<&'s str, Resource<'s, 'a>>,
    secrets: Secrets<'static>,
}

fn parse_document(document: &Document<'_>, rules: &ValueRules, refresh: Refresh) -> Result<ParsedPlan, Failure> {
    if document.errors().next().is_some() {
        return Err(Reason::ToolError.into());
    }
    let mut parser = Parser { resources: BTreeMap::new(), secrets: Secrets::of_texts([paths::SECRET, paths::UNKNOWN]) };
    for step in document.steps.as_ref().ok_or(Fault::NoSteps)? {
        parser.resources.entry(&step.urn.0).or_default().add(step, refresh)?;
    }
    let outlines = rules.outlines.map(|_| parser.outlines(rules)).transpose()?;
    Ok(ParsedPlan { notices: notices::of(document), outlines, ..run_parser(&parser, &parser.secrets, rules, refresh)? })
}

impl Parser<'_, '_> {
    fn outlines(&self, rules: &ValueRules) -> Result<Outlines, BadJson> {
        let mut outlines = Outlines::default();
        for (urn, resource) in &self.resources {
            let Some(step) = resource.change.or(resource.import) else { continue };
            let mut outline = exports::outliner(rules).object(step.inputs(), step.before().id)?;
            // Providers keep notes of their own among the inputs, such as which of them are defaults.
            outline.attributes.retain(|name, _| !name.starts_with("__"));
            outline.changed.retain(|name| !name.starts_with("__"));
            outlines.objects.insert((*urn).to_owned(), outline);
        }
        Ok(outlines)
    }
}

impl PlanParser for Parser<'_, '_> {
    fn changes(&self, comparison: &Comparison<'_>) -> Result<ParsedPlan, Failure> {
        let (mut parsed, mut described) = (ParsedPlan::default(), Described::default());
        for (urn, resource) in &self.resources {
            let Some((effect, values)) = resource.effect(comparison)? else { continue };
            parsed.values.insert(urn, values);
            let mut change = change(urn, effect)?;
            values::finish_shown(&mut change, |text| self.secrets.appear_in(text));
            let (details, digest) = resource.describe(&change, comparison.rules, &self.secrets)?;
            described.push(&mut parsed.changes, change, details, digest);
        }
        described.mark_odd_ones(&mut parsed.changes);
        Ok(parsed)
    }

    fn drift(&self, comparison: &Comparison<'_>) -> Result<Vec<Change>, Failure> {
        let mut drift = Vec::new();
        for (urn, resource) in &self.resources {
            if let Some(op) = resource.drift(comparison)? {
                drift.push(change(urn, Effect::Real(op, None))?);
            }
        }
        Ok(drift)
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
                // `pulumi refresh` prints drift as an update or a delete. If another step follows, the first was drift.
                if refresh.is_on() && self.refresh.is_none() {
                    self.refresh = self.change.take_if(|first| matches!(&*first.op.0, "update" | "delete"));
                }
                self.change.replace(step)
            }
            _ => return Err(Reason::UnknownStep.into()),
        };
        let fits_import = self.change.is_none_or(|change| matches!(&*change.op.0, "update" | "replace"));
        if replaced.is_some() || (self.import.is_some() && !fits_import) {
            return Err(RepeatedAddress.into());
        }
        Ok(())
    }

    fn describe(&self, change: &Change, rules: &ValueRules, secrets: &Secrets<'_>) -> Result<(Details, u64), BadJson> {
        let Some(step) = self.change.or(self.import) else { return Ok(Default::default()) };
        let secret_paths = step.with_declared_secrets(step.secret_paths()?)?;
        let dialect = Dialect {
            notation: paths::push_key,
            is_unknown: |value| value.raw().trim_matches('"') == paths::UNKNOWN,
            is_secret: &|path, value| secret_paths.covers(path) || value.raw().trim_matches('"') == paths::SECRET,
            expressions: None,
            sets: &[],
        };
        let describer = Describer::new(change, dialect, secrets, &rules.listed.in_full);
        describer.with_import(self.import_id(), &rules.listed.show)?.of_change(TabledSides::new(step.inputs()).sides())
    }

    fn import_id(&self) -> Option<Json<'a>> {
        let adopted = self.import.and_then(|step| step.after().import_id.or(step.after().id));
        adopted.or_else(|| self.change?.after().import_id)
    }

    fn effect(&self, comparison: &Comparison<'_>) -> Result<Option<(Effect, ObjectValues)>, BadJson> {
        let inputs = TabledSides::new(self.change.map(Step::inputs).unwrap_or_default());
        let mut comparer = ValueComparer::new(comparison, paths::push_key);
        let mut tracking = self.import.map(|_| Tracking::Import);
        let op = match self.change.map(|step| (step, &*step.op.0)) {
            None => None,
            Some((_, "create")) => comparer.created(inputs.sides()).map(|()| Some(Op::Create))?,
            Some((step, "delete")) if step.before().retain_on_delete == Some(true) => {
                tracking = Some(Tracking::Forget);
                None
            }
            Some((_, "delete")) => Some(Op::Delete),
            Some((step, op)) => {
                // Providers write paths in their own ways, or give none, so we compare the inputs ourselves.
                comparer.changed(inputs.sides())?;
                let keys = step.keys(std::mem::take(&mut comparer.keys))?;
                Some(if op == "update" { Op::Update(keys) } else { Op::Replace(keys) })
            }
        };
        if let Some(step) = self.change {
            step.add_unknown_inputs(&mut comparer)?;
            if matches!(op, Some(Op::Delete | Op::Replace(_))) {
                comparer.destroyed_id(Sides { new: step.before().id, ..Sides::default() })?;
            }
        }
        if let Some(id) = self.import_id() {
            comparer.imported(id)?;
        }
        Ok(Effect::new(op, tracking).map(|effect| (effect, comparer.values)))
    }

    /// The refresh step holds the object as the state recorded it, and the next step holds the real object.
    fn drift(&self, comparison: &Comparison<'_>) -> Result<Option<Op>, BadJson> {
        let (Some(refresh), Some(next)) = (self.refresh, self.change.or(self.same)) else { return Ok(None) };
        if next.op.0 == "create" {
            return Ok(Some(Op::Delete));
        }
        let mut comparer = ValueComparer::new(comparison, paths::push_key).for_drift();
        let (recorded, real) = (refresh.before(), next.before());
        comparer.changed(Sides { old: recorded.outputs, new: real.outputs, ..Sides::default() })?;
        let secret_paths = SecretPaths::find(&[recorded.inputs, recorded.outputs, real.inputs, real.outputs])?;
        let keys: Vec<Key> = comparer.keys.iter().map(|key| Key::changed(secret_paths.cut(&key.path))).collect();
        Ok((!keys.is_empty()).then(|| Op::Update(Keys::new(keys))))
    }
}

impl<'a> Step<'a> {
    /// All unknown values look the same, so we fingerprint the resources that each one comes from.
    fn add_unknown_inputs(&self, comparer: &mut ValueComparer<'_, 'a>) -> Result<(), BadJson> {
        let State { inputs: Some(inputs), property_dependencies: Some(_), .. } = self.after() else { return Ok(()) };
        let Shape::Map(inputs) = inputs.open()? else { return Ok(()) };
        for (name, _) in inputs.into_iter().filter(|(_, value)| value.raw().contains(paths::UNKNOWN)) {
            let urns = serde_json::json!(self.sources_of(&name)?);
            comparer.unknown_property(name, hash::of_text(&urns.to_string()))?;
        }
        Ok(())
    }

    fn secret_paths(&self) -> Result<SecretPaths<'a>, BadJson> {
        SecretPaths::find(&[self.before().inputs, self.after().inputs, self.before().outputs])
    }

    /// Adds `additionalSecretOutputs`. A new resource has no outputs yet that could show which inputs are secret.
    fn with_declared_secrets(&self, mut paths: SecretPaths<'a>) -> Result<SecretPaths<'a>, BadJson> {
        self.after().additional_secret_outputs.into_iter().try_for_each(|names| paths.add_named(names))?;
        Ok(paths)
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

    /// Pulumi's changed paths, each cut off at a secret. `compared` holds our own paths, with the values to show.
    fn keys(&self, mut compared: Vec<Key>) -> Result<Keys, BadJson> {
        let secret_paths = self.secret_paths()?;
        let changed = self.changed_paths().into_iter().map(|path| Key::changed(secret_paths.cut(path)));
        let forcing = self.forcing_paths().iter().map(|path| Key::forcing(secret_paths.cut(path)));
        let mut keys: Vec<Key> = changed.chain(forcing).collect();

        // A path that only the outputs mark as secret must not show its inputs either.
        let printed: HashSet<&str> = keys.iter().map(|key| key.path.as_str()).collect();
        compared.retain(|key| {
            key.shown.is_some() && printed.contains(key.path.as_str()) && !secret_paths.covers(&key.path)
        });
        keys.append(&mut compared);
        Ok(Keys::new(keys))
    }
}

fn change(urn: &str, effect: Effect) -> Result<Change, Failure> {
    let (type_name, name) = type_and_name(urn).ok_or(Fault::ShortUrn)?;
    Ok(Change {
        address: urn.to_owned(),
        type_name: type_name.to_owned(),
        name: name.to_owned(),
        effect,
        details: None,
    })
}
