//! What the files alone tell of a value.

use std::{collections::BTreeMap, rc::Rc};

use crate::core::sketch::Sketch;

/// More alternatives than this are taken together as one, with a gap.
const MOST_ALTERNATIVES: usize = 256;
/// Locals that repeat each other can stand for a value of any size.
const MOST_VISITED: usize = 20_000;

#[derive(Debug, Clone)]
pub enum Value {
    Text(Sketch),
    List(Rc<[Value]>),
    Map(Rc<BTreeMap<String, Value>>),
    /// A collection of unknown size, with any of these as its elements.
    Each(Rc<[Value]>),
    /// Any of these. With none, it is a member that does not exist.
    OneOf(Rc<[Value]>),
}

impl Value {
    pub fn unknown() -> Self {
        Self::Text(Sketch::gap())
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(Sketch::of(text))
    }

    pub fn map<K: Into<String>>(members: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Map(Rc::new(members.into_iter().map(|(key, value)| (key.into(), value)).collect()))
    }

    /// No alternative is itself one of several.
    pub fn one_of(values: impl IntoIterator<Item = Self>) -> Self {
        let mut all: Vec<Self> = values.into_iter().flat_map(|value| value.alternatives().to_vec()).collect();
        match all.len() {
            1 => all.remove(0),
            ..=MOST_ALTERNATIVES => Self::OneOf(all.into()),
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

    /// The texts that it may be. There is at least one.
    pub fn texts(&self) -> Vec<Sketch> {
        let text = |value: &Self| if let Self::Text(text) = value { text.clone() } else { Sketch::gap() };
        if self.is_absent() { vec![Sketch::gap()] } else { self.alternatives().iter().map(text).collect() }
    }

    /// One text that stands for all that it may be.
    pub fn sketch(&self) -> Sketch {
        <[Sketch; 1]>::try_from(self.texts()).map_or_else(|_| Sketch::gap(), |[only]| only)
    }

    pub fn map_texts(&self, change: impl Fn(&Sketch) -> Sketch) -> Self {
        Self::one_of(self.texts().iter().map(|text| Self::Text(change(text))))
    }

    /// Each text that it may be, followed by each that the other may be.
    pub fn then(&self, next: &Self) -> Self {
        let (starts, ends) = (self.texts(), next.texts());
        let ends = if starts.len() * ends.len() > MOST_ALTERNATIVES { vec![Sketch::gap()] } else { ends };
        Self::one_of(starts.iter().flat_map(|start| ends.iter().map(|end| Self::Text(start.clone().then(end)))))
    }

    /// The elements that it may have, as a collection.
    pub fn elements(&self) -> Vec<Self> {
        let of_one = |value: &Self| match value {
            Self::List(items) | Self::Each(items) => items.to_vec(),
            Self::Map(members) => members.values().cloned().collect(),
            _ => vec![Self::unknown()],
        };
        let all: Vec<Self> = self.alternatives().iter().flat_map(of_one).take(MOST_VISITED + 1).collect();
        if all.len() > MOST_VISITED { vec![Self::unknown()] } else { all }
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

    /// Every text in it, at any depth.
    pub fn leaves(&self) -> Vec<Sketch> {
        let (mut found, mut open) = (Vec::new(), vec![self]);
        for _ in 0..MOST_VISITED {
            match open.pop() {
                None => return found,
                Some(Self::Text(text)) => found.push(text.clone()),
                Some(Self::Map(members)) => open.extend(members.values().rev()),
                Some(Self::List(items) | Self::Each(items) | Self::OneOf(items)) => open.extend(items.iter().rev()),
            }
            if open.len() > MOST_VISITED {
                break;
            }
        }
        found.push(Sketch::gap());
        found
    }
}
