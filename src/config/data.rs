//! Reads YAML and JSON that are not our config, within the config's limits on depth and size.

use std::{cell::Cell, fmt};

use serde::de::{self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};
use serde_yaml::Value;

use super::yaml;
use crate::core::limits;

/// Why a file cannot be read. The words follow its name.
#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum BadData {
    #[error("has a syntax error on line {0}. Correct it")]
    Syntax(usize),
    #[error("nests deeper than {} levels. Flatten it", limits::YAML_DEPTH)]
    TooDeep,
    #[error("grows too large with its aliases expanded. Keep it within 1 MiB, with fewer aliases inside aliases")]
    TooLarge,
}

pub fn from_json(text: &str) -> Result<Value, BadData> {
    check_limits(&mut serde_json::Deserializer::from_str(text))?;
    serde_json::from_str(text).map_err(|error| BadData::Syntax(error.line()))
}

pub fn from_yaml(text: &str) -> Result<Value, BadData> {
    check_yaml(text)?;
    let bad = |error: serde_yaml::Error| match error.to_string().starts_with("repetition limit") {
        true => BadData::TooLarge,
        false => BadData::Syntax(error.location().map_or(1, |location| location.line())),
    };
    let mut document: Value = serde_yaml::from_str(text).map_err(bad)?;
    document.apply_merge().map_err(bad)?;
    Ok(document)
}

/// Fails if the text is past a limit. It does not look for syntax errors.
pub fn check_yaml(text: &str) -> Result<(), BadData> {
    // serde_yaml needs minutes for a long run of `[`, before it gives us the first value.
    if yaml::has_too_many_open_brackets(text) {
        return Err(BadData::TooDeep);
    }
    check_limits(serde_yaml::Deserializer::from_str(text))
}

/// Walks the document without building it, so that its aliases take no memory.
fn check_limits<'de>(document: impl Deserializer<'de>) -> Result<(), BadData> {
    let (size, broken_limit) = Default::default();
    // Any other error comes again when the caller reads the document.
    let _ = Measure { depth: 0, size: &size, broken_limit: &broken_limit }.deserialize(document);
    broken_limit.get().map_or(Ok(()), Err)
}

/// Counts as the config's reader does: one byte for each value, and the bytes of each text.
#[derive(Clone, Copy)]
struct Measure<'a> {
    depth: usize,
    size: &'a Cell<usize>,
    broken_limit: &'a Cell<Option<BadData>>,
}

impl Measure<'_> {
    fn count<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        self.size.set(self.size.get() + bytes);
        if self.size.get() > limits::YAML_BYTES {
            self.broken_limit.set(Some(BadData::TooLarge));
        } else if self.depth > limits::YAML_DEPTH {
            self.broken_limit.set(Some(BadData::TooDeep));
        }
        self.broken_limit.get().map_or(Ok(()), |limit| Err(E::custom(limit)))
    }

    fn below(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

impl<'de> DeserializeSeed<'de> for Measure<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        self.count(1)?;
        value.deserialize_any(self)
    }
}

macro_rules! accept_scalars {
    ($($method:ident($($scalar:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $scalar)?) -> Result<(), E> {
            Ok(())
        })*
    };
}

impl<'de> Visitor<'de> for Measure<'_> {
    type Value = ();

    accept_scalars!(visit_unit(), visit_none(), visit_bool(bool), visit_f64(f64));
    accept_scalars!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.count(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self.below())?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut pairs: A) -> Result<(), A::Error> {
        while pairs.next_entry_seed(self.below(), self.below())?.is_some() {}
        Ok(())
    }

    /// A value with a tag such as `!Ref`.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        let ((), value) = tagged.variant_seed(self)?;
        value.newtype_variant_seed(self)
    }
}
