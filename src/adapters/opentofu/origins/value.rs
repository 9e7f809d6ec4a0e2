//! A value as far as we can work it out. Whatever we cannot work out is a digest of all that goes into it.

use std::{collections::BTreeMap, rc::Rc};

use sha2::{Digest, Sha256};

use crate::adapters::json::Segment;

/// The paths of directories differ between jobs, so texts hold a placeholder instead. This marks its start and end.
pub const PLACEHOLDER_MARK: char = '\0';

#[derive(Clone)]
pub struct Value(Rc<(Kind, [u8; 32])>);

pub enum Kind {
    Text(String),
    /// A whole number, `true`, `false` or `null`.
    Literal(String),
    List(Vec<Value>),
    /// A set, with its members in order if they are all known strings.
    Set(Option<Vec<Value>>),
    Map(Members),
    Opaque,
}

#[derive(Clone, Default)]
pub struct Members {
    pub known: BTreeMap<String, Value>,
    /// What any other key gives, if the map may have other keys or lack some of these.
    pub rest: Option<Value>,
}

impl Value {
    fn new<'v>(kind: Kind, label: &str, parts: impl IntoIterator<Item = &'v Self>) -> Self {
        let mut hasher = Sha256::new().chain_update((label.len() as u64).to_be_bytes()).chain_update(label);
        parts.into_iter().for_each(|part| hasher.update(part.digest()));
        Self(Rc::new((kind, hasher.finalize().into())))
    }

    pub fn text(text: &str) -> Self {
        Self::new(Kind::Text(text.to_owned()), &format!("text {text}"), [])
    }

    /// Other numbers than whole ones have several spellings, so they stay opaque.
    pub fn literal(text: &str) -> Self {
        let is_plain =
            matches!(text, "true" | "false" | "null") || text.parse::<i64>().is_ok_and(|it| it.to_string() == text);
        Self::new(if is_plain { Kind::Literal(text.to_owned()) } else { Kind::Opaque }, &format!("literal {text}"), [])
    }

    pub fn list(items: Vec<Self>) -> Self {
        Self::new(Kind::List(items.clone()), "list", &items)
    }

    pub fn map(members: Members) -> Self {
        let pairs = members.known.iter().flat_map(|(key, value)| [Self::text(key), value.clone()]);
        let parts: Vec<Self> = pairs.chain(members.rest.clone()).collect();
        Self::new(Kind::Map(members), "map", &parts)
    }

    pub fn object<'k>(members: impl IntoIterator<Item = (&'k str, Self)>) -> Self {
        Self::map(Members { known: members.into_iter().map(|(key, it)| (key.to_owned(), it)).collect(), rest: None })
    }

    /// The result of an operation that we do not carry out.
    pub fn opaque<'v>(operation: &str, operands: impl IntoIterator<Item = &'v Self>) -> Self {
        Self::new(Kind::Opaque, &format!("opaque {operation}"), operands)
    }

    /// Stands for a value that the fingerprint leaves out.
    pub fn left_out() -> Self {
        Self::opaque("left out", [])
    }

    pub fn to_set(&self) -> Self {
        let strings: Option<BTreeMap<&str, &Self>> = match self.kind() {
            Kind::Set(_) => return self.clone(),
            Kind::List(items) => items.iter().map(|item| Some((item.as_string()?, item))).collect(),
            _ => None,
        };
        match strings {
            Some(strings) => {
                let members: Vec<Self> = strings.into_values().cloned().collect();
                Self::new(Kind::Set(Some(members.clone())), "set", &members)
            }
            None => Self::new(Kind::Set(None), "set of", [self]),
        }
    }

    pub fn kind(&self) -> &Kind {
        &self.0.0
    }

    pub fn digest(&self) -> &[u8; 32] {
        &self.0.1
    }

    /// A string that we know letter for letter.
    pub fn as_string(&self) -> Option<&str> {
        match self.kind() {
            Kind::Text(text) if !text.contains(PLACEHOLDER_MARK) => Some(text),
            _ => None,
        }
    }

    /// The string that the value becomes as a key, or inside a template.
    pub fn as_key(&self) -> Option<&str> {
        match self.kind() {
            Kind::Literal(text) if text != "null" => Some(text),
            _ => self.as_string(),
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        self.as_key()?.parse().ok()
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind(), Kind::Literal(text) if text == "null")
    }

    /// The member or the item under a known key.
    pub fn member(&self, key: &str) -> Option<&Self> {
        match self.kind() {
            Kind::Map(members) => members.known.get(key),
            Kind::List(items) => items.get(key.parse::<usize>().ok()?),
            _ => None,
        }
    }

    /// What a key gives. If we cannot tell, the result covers the whole value.
    pub fn get(&self, key: &Self) -> Self {
        match (key.as_key().and_then(|key| self.member(key)), self.kind()) {
            (Some(member), _) => member.clone(),
            (None, Kind::Map(Members { rest, .. })) if key.as_key().is_some() => {
                Self::opaque("get", rest.iter().chain([key]))
            }
            (None, _) => Self::opaque("get", [self, key]),
        }
    }

    /// The keys and the values that a loop visits, if we know them all.
    pub fn entries(&self) -> Option<Vec<(Self, Self)>> {
        Some(match self.kind() {
            // This list may really be a set, because a plan prints both alike. A set's key is the member itself, so the
            // key's digest has both the index and the item.
            Kind::List(items) => {
                let key = |index: usize, item| Self::opaque(&format!("key {index}"), [item]);
                items.iter().enumerate().map(|(index, item)| (key(index, item), item.clone())).collect()
            }
            Kind::Set(members) => members.as_ref()?.iter().map(|it| (it.clone(), it.clone())).collect(),
            Kind::Map(Members { known, rest: None }) => {
                known.iter().map(|(key, value)| (Self::text(key), value.clone())).collect()
            }
            _ => return None,
        })
    }

    /// The part that sets a path of the plan. It is `None` where the code leaves the value to the provider.
    /// We take every item of a list, because the plan may order a set differently than the code does.
    pub fn part_at(&self, path: &[Segment<'_>]) -> Option<Self> {
        let Some((segment, below)) = path.split_first() else { return Some(self.clone()) };
        match (self.kind(), segment) {
            (Kind::Map(members), Segment::Key(key)) => match members.known.get(&**key) {
                Some(member) => member.part_at(below),
                None => members.rest.clone(),
            },
            // The JSON syntax may give a single block as an object.
            (Kind::Map(_), Segment::Index(_)) => self.part_at(below),
            (Kind::List(items), _) => {
                // The plan has no list around a block that can appear only once.
                let path = if segment.as_key().is_some() { path } else { below };
                let parts: Vec<Option<Self>> = items.iter().map(|item| item.part_at(path)).collect();
                let is_set = parts.iter().any(Option::is_some);
                is_set.then(|| Self::list(parts.into_iter().map(|it| it.unwrap_or(Self::literal("null"))).collect()))
            }
            _ => Some(self.clone()),
        }
    }
}

impl Members {
    /// Adds a member that replaces an earlier one with the same key.
    pub fn put(&mut self, key: &Value, value: Value) {
        match key.as_key() {
            Some(key) => drop(self.known.insert(key.to_owned(), value)),
            None => self.put_unknown(&Value::opaque("member", [key, &value])),
        }
    }

    /// Adds members whose keys we do not know, so that any of them may replace an earlier one.
    pub fn put_unknown(&mut self, members: &Value) {
        self.known.values_mut().for_each(|earlier| *earlier = Value::opaque("or", [&*earlier, members]));
        self.rest = Some(Value::opaque("or", self.rest.iter().chain([members])));
    }
}
