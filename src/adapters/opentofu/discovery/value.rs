//! A value in HCL code, as far as we can know it without running the tool.

use std::{collections::BTreeMap, rc::Rc};

use crate::core::partial_text::PartialText;

/// If a value has more alternatives than this, we treat it as unknown.
const MAX_ALTERNATIVES: usize = 256;
/// We stop a walk after this many values, because locals that repeat each other can build a value of any size.
const MAX_VISITED: usize = 20_000;
const MARK: char = '\u{2}';

#[derive(Debug, Clone)]
pub enum Value {
    Text(PartialText),
    List(Rc<[Value]>),
    Map(Rc<BTreeMap<String, Value>>),
    /// A collection of unknown size, with any of these as its elements.
    Each(Rc<[Value]>),
    /// Any one of these values. An empty list means a member that does not exist.
    OneOf(Rc<[Value]>),
}

impl Value {
    pub fn unknown() -> Self {
        Self::Text(PartialText::gap())
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(PartialText::of(text))
    }

    pub fn map<K: Into<String>>(members: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Map(Rc::new(members.into_iter().map(|(key, value)| (key.into(), value)).collect()))
    }

    /// Flattens the alternatives, so that none of them is itself a `OneOf`.
    pub fn one_of(values: impl IntoIterator<Item = Self>) -> Self {
        let mut all: Vec<Self> = values.into_iter().flat_map(|value| value.alternatives().to_vec()).collect();
        match all.len() {
            1 => all.remove(0),
            ..=MAX_ALTERNATIVES => Self::OneOf(all.into()),
            _ => Self::unknown(),
        }
    }

    fn alternatives(&self) -> &[Self] {
        if let Self::OneOf(all) = self { all } else { std::slice::from_ref(self) }
    }

    pub fn is_absent(&self) -> bool {
        self.alternatives().is_empty()
    }

    pub fn whole(&self) -> Option<&str> {
        if let Self::Text(text) = self { text.whole() } else { None }
    }

    pub fn truth(&self) -> Option<bool> {
        self.whole()?.parse().ok()
    }

    /// The strings that the value may be. There is always at least one.
    pub fn texts(&self) -> Vec<PartialText> {
        let text = |value: &Self| if let Self::Text(text) = value { text.clone() } else { PartialText::gap() };
        if self.is_absent() { vec![PartialText::gap()] } else { self.alternatives().iter().map(text).collect() }
    }

    /// The value as one string, which is unknown if the value has several alternatives.
    pub fn sketch(&self) -> PartialText {
        <[PartialText; 1]>::try_from(self.texts()).map_or_else(|_| PartialText::gap(), |[only]| only)
    }

    /// Like `sketch`, with a default for a member that does not exist.
    pub fn sketch_or(&self, default: &str) -> PartialText {
        if self.is_absent() { PartialText::of(default) } else { self.sketch() }
    }

    /// The value as one string, with a gap from where its alternatives begin to differ to where they agree again.
    pub fn outline(&self) -> PartialText {
        self.texts().into_iter().reduce(|one, other| one.common_with(&other)).unwrap_or_default()
    }

    /// A value that stands for an input, so that we can see what that input decides.
    pub fn mark(index: usize) -> Self {
        Self::text(format!("{MARK}{index}{MARK}"))
    }

    /// All marks in those of the values that are strings. It is `None` if there are none.
    pub fn marks_in<'v>(values: impl IntoIterator<Item = &'v Self>) -> Option<Self> {
        let is_marked = |value: &&Self| matches!(value, Self::Text(text) if text.raw().contains(MARK));
        values.into_iter().filter(is_marked).cloned().reduce(|all, next| all.then(&next))
    }

    pub fn map_texts(&self, change: impl Fn(&PartialText) -> PartialText) -> Self {
        Self::one_of(self.texts().iter().map(|text| Self::Text(change(text))))
    }

    /// Concatenates each string that this value may be with each string that `next` may be.
    pub fn then(&self, next: &Self) -> Self {
        let (starts, ends) = (self.texts(), next.texts());
        let ends = if starts.len() * ends.len() > MAX_ALTERNATIVES { vec![PartialText::gap()] } else { ends };
        Self::one_of(starts.iter().flat_map(|start| ends.iter().map(|end| Self::Text(start.clone().then(end)))))
    }

    /// The elements that the value may have, if it is a collection.
    pub fn elements(&self) -> Vec<Self> {
        let of_one = |value: &Self| match value {
            Self::List(items) | Self::Each(items) => items.to_vec(),
            Self::Map(members) => members.values().cloned().collect(),
            _ => vec![Self::unknown()],
        };
        let all: Vec<Self> = self.alternatives().iter().flat_map(of_one).take(MAX_VISITED + 1).collect();
        if all.len() > MAX_VISITED { vec![Self::unknown()] } else { all }
    }

    /// The keys and the values that `for_each` may get from this collection. In a set, each value is its own key.
    pub fn keys_and_values(&self) -> Vec<(Self, Self)> {
        let of_one = |collection: &Self| match collection {
            Self::Map(members) => Vec::from_iter(members.iter().map(|(key, value)| (Self::text(key), value.clone()))),
            _ => Self::one_of(collection.elements()).alternatives().iter().map(|it| (it.clone(), it.clone())).collect(),
        };
        if self.is_absent() { of_one(&Self::unknown()) } else { self.alternatives().iter().flat_map(of_one).collect() }
    }

    pub fn get(&self, key: Option<&str>) -> Self {
        Self::one_of(self.alternatives().iter().flat_map(|value| match (value, key) {
            (Self::Map(members), Some(key)) => Vec::from_iter(members.get(key).cloned()),
            (Self::List(items), Some(key)) => {
                Vec::from_iter(key.parse().ok().and_then(|at: usize| items.get(at)).cloned())
            }
            _ => value.elements(),
        }))
    }

    /// Every string in the value, at any depth.
    pub fn leaves(&self) -> Vec<PartialText> {
        let (mut found, mut pending) = (Vec::new(), vec![self]);
        for _ in 0..MAX_VISITED {
            match pending.pop() {
                None => return found,
                Some(Self::Text(text)) => found.push(text.clone()),
                Some(Self::Map(members)) => pending.extend(members.values().rev()),
                Some(Self::List(items) | Self::Each(items) | Self::OneOf(items)) => pending.extend(items.iter().rev()),
            }
            if pending.len() > MAX_VISITED {
                break;
            }
        }
        found.push(PartialText::gap());
        found
    }
}
