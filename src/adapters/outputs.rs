//! The outputs that one stack's adapter hands to the adapter of a dependent. The engine carries them, and cannot read them.

use std::collections::{BTreeMap, BTreeSet};

use secrecy::SecretString;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use super::{json::Json, sensitive::Secrets, sides::Mask};
use crate::core::diff::{Assumption, Place};
use crate::core::failure::{Cure, Failure, Notice, Reason};
use crate::core::ids::StackId;
use crate::core::markup::Markup;

/// An output with more unknown places than this counts as wholly unknown, so that the review's record stays small.
const MOST_UNKNOWN_PLACES: usize = 64;

/// All outputs of a stack, as its plan or its state has them.
#[derive(Clone, Default)]
pub struct StackOutputs {
    /// Where the stack's state is, in the terms of its own adapter.
    home: Value,
    pub(super) values: BTreeMap<String, OutputValue>,
    /// The outputs that the plan adds, changes or removes.
    changed: BTreeSet<String>,
    lacks_state: bool,
}

#[derive(Clone)]
pub(super) struct OutputValue {
    /// What stands at an unknown place has no meaning.
    pub json: Box<RawValue>,
    /// The value's type, if the tool has types and the whole value is known.
    pub kind: Option<Box<RawValue>>,
    pub is_sensitive: bool,
    pub unknown: Vec<Place>,
}

/// A dependency, with the outputs that a preview is to read in the place of those in its state.
#[derive(Clone)]
pub struct Upstream {
    pub id: StackId,
    pub outputs: StackOutputs,
}

/// Which outputs a stack's code reads, as far as its text tells.
#[derive(Default)]
pub(super) struct Usage {
    pub named: BTreeSet<String>,
    /// Some code takes all outputs of a stack as one value. These are then all the words of the code.
    pub words_if_whole: Option<BTreeSet<String>>,
}

impl StackOutputs {
    pub(super) fn new(home: &impl Serialize, mut values: BTreeMap<String, OutputValue>) -> Self {
        // Even the form of a sensitive value is secret.
        let is_too_detailed = |value: &&mut OutputValue| {
            value.unknown.len() > MOST_UNKNOWN_PLACES || (value.is_sensitive && !value.unknown.is_empty())
        };
        values.values_mut().filter(is_too_detailed).for_each(|value| value.set_unknown(vec![Place::new()]));
        Self { home: serde_json::to_value(home).unwrap_or_default(), values, ..Self::default() }
    }

    pub(super) fn planned(self, changed: impl IntoIterator<Item = String>, lacks_state: bool) -> Self {
        Self { changed: changed.into_iter().collect(), lacks_state, ..self }
    }

    /// Gives `None` if the stack belongs to another adapter.
    pub(super) fn home<T: DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(&self.home).ok()
    }

    /// Turns deployed outputs back into what a review assumed of them.
    pub fn into_assumed(mut self, assumption: &Assumption) -> Self {
        let marked = assumption.unknown.keys().chain(&assumption.sensitive);
        self.changed = assumption.outputs.iter().chain(marked).cloned().collect();
        for (name, places) in &assumption.unknown {
            // An output that has turned out to be null is not in the state.
            let null = || OutputValue::known(RawValue::NULL.to_owned(), None, false);
            self.values.entry(name.clone()).or_insert_with(null).set_unknown(places.clone());
        }
        self
    }

    /// Makes the changed, sensitive outputs unknown, for code that cannot take their mark. Says whether there were any.
    pub fn forget_sensitive(&mut self) -> bool {
        let changed = self.values.iter_mut().filter(|(name, _)| self.changed.contains(*name));
        let known = changed.filter(|(_, value)| value.is_sensitive && value.unknown.is_empty());
        known.map(|(_, value)| value.set_unknown(vec![Place::new()])).count() > 0
    }

    /// The texts in the sensitive outputs.
    pub fn secrets(&self) -> Vec<SecretString> {
        self.secrets_in(|_| true)
    }

    pub(super) fn secrets_in(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<SecretString> {
        let mut secrets = Secrets::default();
        for (_, value) in self.values.iter().filter(|(name, value)| value.is_sensitive && is_wanted(name)) {
            // The value has passed the same walk in its own plan.
            let _ = secrets.add(Some(Json::of(&value.json)), Mask::ALL);
        }
        secrets.into_texts().collect()
    }
}

impl OutputValue {
    pub fn known(json: Box<RawValue>, kind: Option<Box<RawValue>>, is_sensitive: bool) -> Self {
        Self { json, kind, is_sensitive, unknown: Vec::new() }
    }

    /// For a value that has this text at each of its unknown places.
    pub fn with_placeholders(value: &Value, placeholder: &str, is_sensitive: bool) -> Self {
        let (mut unknown, mut pending) = (Vec::new(), vec![(value, Place::new())]);
        while let Some((value, place)) = pending.pop() {
            let below = children(value).into_iter().enumerate();
            pending.extend(below.map(|(index, child)| (child, [place.as_slice(), &[index]].concat())));
            unknown.extend((value == placeholder).then_some(place));
        }
        unknown.sort();
        Self { json: raw(value), kind: None, is_sensitive, unknown }
    }

    fn set_unknown(&mut self, places: Vec<Place>) {
        (self.unknown, self.kind) = (places, None);
    }

    /// The value with this text at each of its unknown places.
    pub fn filled_with(&self, placeholder: &str) -> Box<RawValue> {
        if self.unknown.is_empty() {
            return self.json.clone();
        }
        let mut value: Value = serde_json::from_str(self.json.get()).unwrap_or_default();
        for place in &self.unknown {
            if let Some(part) = place.iter().try_fold(&mut value, |value, index| child_mut(value, *index)) {
                *part = placeholder.into();
            }
        }
        raw(&value)
    }
}

fn raw(value: &Value) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect("a JSON value always serialises")
}

fn children(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) => items.iter().collect(),
        Value::Object(members) => BTreeMap::from_iter(members).into_values().collect(),
        _ => Vec::new(),
    }
}

fn child_mut(value: &mut Value, index: usize) -> Option<&mut Value> {
    match value {
        Value::Array(items) => items.get_mut(index),
        Value::Object(members) => BTreeMap::from_iter(members).into_values().nth(index),
        _ => None,
    }
}

pub(super) fn words_in<'t>(code: impl Iterator<Item = &'t str>) -> BTreeSet<String> {
    let words = code.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-'));
    BTreeSet::from_iter(words).into_iter().map(str::to_owned).collect()
}

impl Usage {
    pub fn set_whole<'t>(&mut self, code: impl Iterator<Item = &'t str>) {
        self.words_if_whole = Some(words_in(code));
    }

    fn may_read(&self, name: &str) -> bool {
        self.words_if_whole.is_some() || self.named.contains(name)
    }

    fn mentions(&self, name: &str) -> bool {
        self.named.contains(name) || self.words_if_whole.as_ref().is_some_and(|words| words.contains(name))
    }
}

impl Upstream {
    /// What a preview of code with this usage assumes. Gives `None` if the state's own outputs serve just as well.
    pub(super) fn assumption(&self, usage: &Usage) -> Option<Assumption> {
        let StackOutputs { values, changed, lacks_state, .. } = &self.outputs;
        let read: Vec<&String> = changed.iter().filter(|name| usage.may_read(name)).collect();
        let mut assumption = Assumption { dependency: self.id.clone(), ..Assumption::default() };
        let mentions_none = !read.iter().any(|name| usage.mentions(name));
        assumption.outputs.extend(read.iter().copied().filter(|name| mentions_none || usage.mentions(name)).cloned());
        for (name, value) in read.iter().filter_map(|name| values.get_key_value(*name)) {
            if !value.unknown.is_empty() {
                assumption.unknown.insert(name.clone(), value.unknown.clone());
            } else if value.is_sensitive {
                assumption.sensitive.insert(name.clone());
            }
        }
        (*lacks_state || !read.is_empty()).then_some(assumption)
    }
}

/// Says what a preview's failure has to do with the outputs that it assumed.
pub(super) fn explain(failure: Failure, assumed: &[(&Upstream, Assumption)]) -> Failure {
    let names = |names: Vec<&String>| Markup::Plain.names(&names);
    let unknown = assumed.iter().find(|(_, assumption)| !assumption.unknown.is_empty());
    match (failure.cure, removal(assumed), unknown) {
        (Cure::OtherOutputs, Some(removal), _) | (Cure::DeployedDependency, Some(removal), None)
            if failure.reason == Reason::ToolError =>
        {
            // The read may have a default, so the tool's own error may be about something else.
            let own = failure.detail.iter().map(|detail| format!("{detail} ")).collect::<String>();
            let detail = format!(
                "{own}{removal}, which this stack reads. If that is the cause, keep the output, or change this stack too."
            );
            Failure { cure: Cure::OtherOutputs, detail: Some(detail), ..failure }
        }
        (Cure::KnownOutputs | Cure::DeployedDependency, _, Some((upstream, assumption)))
            if failure.reason == Reason::ToolError =>
        {
            let (outputs, id) = (names(assumption.unknown.keys().collect()), Markup::Plain.name(&upstream.id));
            let why = format!(
                "Its preview failed, and Sluiceway cannot know {outputs} until {id} has deployed. A `for_each`, a `count` or a data source may need such a value."
            );
            Failure { location: failure.location, ..Failure::new(Reason::AwaitsOutputs, why) }
        }
        (Cure::FixedCode | Cure::OtherSetup, ..) => failure,
        _ => match assumed.iter().find(|(_, assumption)| !assumption.outputs.is_empty()) {
            Some((upstream, assumption)) if failure.reason == Reason::ToolError => {
                let (outputs, id) = (names(assumption.outputs.iter().collect()), Markup::Plain.name(&upstream.id));
                let own = failure.detail.iter().map(|detail| format!("{detail} ")).collect::<String>();
                let detail = format!("{own}It was previewed with planned outputs, because {id} changes {outputs}.");
                Failure { detail: Some(detail), ..failure }
            }
            _ => failure,
        },
    }
}

pub(super) fn cannot_redirect(dependency: &StackId, why: &str) -> Failure {
    let id = Markup::Plain.name(dependency);
    Failure::new(Reason::AwaitsOutputs, format!("Sluiceway cannot give it the planned outputs of {id}, because {why}."))
}

/// Says which outputs are removed although the stack's code names them.
fn removal(assumed: &[(&Upstream, Assumption)]) -> Option<String> {
    assumed.iter().find_map(|(upstream, assumption)| {
        let gone = Vec::from_iter(assumption.outputs.iter().filter(|it| !upstream.outputs.values.contains_key(*it)));
        let (id, names) = (Markup::Plain.name(&upstream.id), Markup::Plain.names(&gone));
        (!gone.is_empty()).then(|| format!("{id} will no longer output {names}"))
    })
}

/// For a preview that has worked all the same. The read may have a default, or the tool may leave it to the deploy.
pub(super) fn warning_of_removal(assumed: &[(&Upstream, Assumption)]) -> Option<Notice> {
    let text = format!(
        "{}, and this stack's code uses that name. If it reads that very output, and has no default for it, this stack's deploy may fail half-way.",
        removal(assumed)?
    );
    Some(Notice { text, location: None })
}
