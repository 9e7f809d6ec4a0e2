//! Reads a tool's JSON without copying it. We parse a value only when it is needed, and keep numbers as text.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::nesting::{self, Container};
use crate::core::failure::{Failure, Reason};
use crate::core::limits;

/// We give up the search for a document after this many lines that start with `{` and are not JSON.
const FALSE_STARTS: usize = 20;

/// The text of one valid JSON value.
#[derive(Debug, Clone, Copy)]
pub struct Json<'a> {
    raw: &'a str,
    /// It is empty unless [`Json::with_table`] has given it.
    table: &'a [Container],
}

impl<'de: 'a, 'a> Deserialize<'de> for Json<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(Self::of)
    }
}

/// A string that borrows from the document, unless the string has escapes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

#[derive(Debug)]
pub enum Shape<'a> {
    Text(Cow<'a, str>),
    /// `null`, `true`, `false`, or a number in its canonical form.
    Literal(Cow<'a, str>),
    List(Vec<Json<'a>>),
    /// Sorted by key.
    Map(Vec<(Cow<'a, str>, Json<'a>)>),
}

/// Why we cannot read a tool's JSON. We drop serde's own error, because it quotes the input and so may leak a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum BadJson {
    #[error("A part of it does not have the shape that the tool documents.")]
    Malformed,
    #[error("A value nests deeper than {} levels.", limits::VALUE_DEPTH)]
    TooDeep,
    #[error("The tool's list of outputs is not the JSON that it should be.")]
    NotOutputs,
}

impl From<BadJson> for Failure {
    fn from(bad: BadJson) -> Self {
        Self::new(Reason::Unreadable, bad.to_string())
    }
}

/// Finds the one document that `is_wanted` accepts. Wrappers and plugins may print lines before and after it.
/// Only a `{` at the start of a line counts: an indented one could be a value inside a broken document.
pub fn document<'a, T: Deserialize<'a>>(text: &'a str, is_wanted: impl Fn(&T) -> bool) -> Option<T> {
    let (mut rest, mut found, mut false_starts) = (text.trim_start(), None, 0);
    while false_starts < FALSE_STARTS {
        if !rest.starts_with('{') {
            let Some(at) = rest.find("\n{") else { break };
            rest = &rest[at + 1..];
        }
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<T>();
        match stream.next() {
            Some(Ok(candidate)) => {
                rest = &rest[stream.byte_offset()..];
                if is_wanted(&candidate) && found.replace(candidate).is_some() {
                    return None;
                }
            }
            _ => {
                false_starts += 1;
                rest = rest.trim_start_matches('{');
            }
        }
    }
    found
}

impl<'a> Json<'a> {
    pub const TRUE: Self = Self { raw: "true", table: &[] };

    pub fn of(raw: &'a RawValue) -> Self {
        Self { raw: raw.get(), table: &[] }
    }

    /// The same value, but quicker to walk. `table` must be [`nesting::table_of`] this very value.
    pub fn with_table(self, table: &'a [Container]) -> Self {
        Self { table, ..self }
    }

    /// The value's own entry in its table, if it has one.
    pub fn in_table(self) -> Option<&'a Container> {
        self.table.first()
    }

    fn parts(self) -> impl Iterator<Item = Self> {
        nesting::parts(self.raw, self.table).map(|(raw, table)| Self { raw, table })
    }

    pub fn is_null(self) -> bool {
        self.raw() == "null"
    }

    /// Whether the value is null, or an empty list, map or string.
    pub fn is_blank(self) -> bool {
        self.is_null() || self.raw() == "\"\"" || self.as_empty_container().is_some()
    }

    pub fn raw(self) -> &'a str {
        self.raw
    }

    pub fn parse<T: Deserialize<'a>>(self) -> Result<T, BadJson> {
        serde_json::from_str(self.raw()).map_err(|_| BadJson::Malformed)
    }

    pub fn is_container(self) -> bool {
        self.raw().starts_with(['{', '['])
    }

    /// Gives `[]` or `{}` if the value is an empty list or map, whatever white space is inside.
    pub fn as_empty_container(self) -> Option<&'static str> {
        let inside = self.raw().strip_prefix(['{', '['])?;
        match inside.trim_start() {
            "]" => Some("[]"),
            "}" => Some("{}"),
            _ => None,
        }
    }

    pub fn open(self) -> Result<Shape<'a>, BadJson> {
        Ok(match self.raw().as_bytes().first() {
            Some(b'{') if self.in_table().is_some() => {
                let parts = Vec::from_iter(self.parts());
                let pairs = parts.as_chunks().0.iter().map(|[key, value]| Ok((key.parse::<Text<'a>>()?.0, *value)));
                Shape::Map(Pairs(pairs.collect::<Result<_, BadJson>>()?).sorted().ok_or(BadJson::Malformed)?.0)
            }
            Some(b'[') if self.in_table().is_some() => Shape::List(self.parts().collect()),
            Some(b'{') => Shape::Map(self.parse::<Pairs<'a>>()?.0),
            Some(b'[') => Shape::List(self.parse()?),
            Some(b'"') => Shape::Text(self.parse::<Text<'a>>()?.0),
            Some(b'-' | b'0'..=b'9') => Shape::Literal(canonical_number(self.raw())),
            _ => Shape::Literal(self.raw().into()),
        })
    }

    /// The value under this key, if this is an object that has the key.
    pub fn member(self, key: &str) -> Result<Option<Self>, BadJson> {
        Ok(self.open()?.get(&Segment::Key(key.into())))
    }

    /// Whether the literal `true` occurs at any depth. Outside a string, no other JSON token has a `t`.
    pub fn contains_true(self) -> bool {
        if let Some(container) = self.in_table() {
            return container.has_true;
        }
        let (mut in_text, mut escaped) = (false, false);
        self.raw().bytes().any(|byte| {
            match byte {
                _ if escaped => escaped = false,
                b'\\' => escaped = true,
                b'"' => in_text = !in_text,
                _ => {}
            }
            byte == b't' && !in_text
        })
    }
}

/// Gives the same text for `1.50`, `15e-1` and `1.5`, and loses no digit.
fn canonical_number(number: &str) -> Cow<'_, str> {
    if !number.contains(['.', 'e', 'E']) && !number.ends_with('0') {
        return number.into();
    }
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let Ok(exponent) = exponent.parse::<i32>() else { return number.into() };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = format!("{}{fraction}", whole.trim_start_matches('-'));
    let digits = all.trim_end_matches('0');
    let exponent = i64::from(exponent) - fraction.len() as i64 + (all.len() - digits.len()) as i64;
    let sign = if number.starts_with('-') { "-" } else { "" };
    match (digits.trim_start_matches('0'), exponent) {
        ("", _) => "0".into(),
        (digits, 0) => format!("{sign}{digits}").into(),
        (digits, _) => format!("{sign}{digits}e{exponent}").into(),
    }
}

struct Pairs<'a>(Vec<(Cow<'a, str>, Json<'a>)>);

impl<'de> Deserialize<'de> for Pairs<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Pairs(Vec::with_capacity(8)))
    }
}

impl<'de> Visitor<'de> for Pairs<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Text(key), value)) = map.next_entry()? {
            self.0.push((key, value));
        }
        self.sorted().ok_or_else(|| serde::de::Error::custom("a repeated key"))
    }
}

impl Pairs<'_> {
    /// Gives `None` if a key is repeated.
    fn sorted(mut self) -> Option<Self> {
        self.0.sort_by(|a, b| a.0.cmp(&b.0));
        self.0.windows(2).all(|pair| pair[0].0 != pair[1].0).then_some(self)
    }
}

impl<'a> Shape<'a> {
    pub fn get(&self, segment: &Segment<'_>) -> Option<Json<'a>> {
        match (self, segment) {
            (Self::List(items), Segment::Index(index)) => items.get(*index).copied(),
            (Self::Map(pairs), Segment::Key(key)) => {
                pairs.binary_search_by(|pair| (*pair.0).cmp(key)).ok().map(|at| pairs[at].1)
            }
            _ => None,
        }
    }

    /// The items of a list or the members of a map, in order.
    pub fn children(&self) -> Vec<(Segment<'a>, Json<'a>)> {
        match self {
            Self::List(items) => items.iter().enumerate().map(|(index, item)| (Segment::Index(index), *item)).collect(),
            Self::Map(pairs) => pairs.iter().map(|(key, value)| (Segment::Key(key.clone()), *value)).collect(),
            _ => Vec::new(),
        }
    }
}

/// One key or index of a property path.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Segment<'a> {
    Key(Cow<'a, str>),
    Index(usize),
}

impl Segment<'_> {
    pub fn as_key(&self) -> Option<&str> {
        match self {
            Self::Key(key) => Some(key),
            Self::Index(_) => None,
        }
    }
}
