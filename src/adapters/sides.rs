//! The old and the new value at one place in an object, with the marks that say what is unknown or sensitive.

use std::borrow::Cow;

use super::{
    json::{BadJson, Json, Segment, Shape},
    nesting::{self, Container},
};
use crate::core::limits;

/// A tree of flags with the same shape as a value. A `true` covers everything below it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Mask<'a>(Option<Json<'a>>);

enum OpenMask<'a> {
    Whole(Mask<'a>),
    Parts(Shape<'a>),
}

/// The old and the new value at one path of an object.
#[derive(Debug, Clone, Copy, Default)]
pub struct Sides<'a> {
    pub old: Option<Json<'a>>,
    pub new: Option<Json<'a>>,
    pub unknown: Mask<'a>,
    /// The marks of the old side and of the new.
    pub sensitive: [Mask<'a>; 2],
}

/// Sides with the tables that make a walk down deeply nested values quick.
pub struct TabledSides<'a> {
    sides: Sides<'a>,
    tables: [Vec<Container>; 5],
}

impl<'a> TabledSides<'a> {
    pub fn new(sides: Sides<'a>) -> Self {
        let table_of = |value: Option<Json<'_>>| value.map(|it| nesting::table_of(it.raw())).unwrap_or_default();
        Self { sides, tables: sides.values().map(table_of) }
    }

    pub fn sides(&self) -> Sides<'_> {
        let [old, new, unknown, old_marks, new_marks] =
            std::array::from_fn(|at| self.sides.values()[at].map(|value| value.with_table(&self.tables[at])));
        Sides { old, new, unknown: Mask(unknown), sensitive: [Mask(old_marks), Mask(new_marks)] }
    }
}

impl<'a> Mask<'a> {
    pub const ALL: Self = Self(Some(Json::TRUE));

    pub fn new(json: Option<Json<'a>>) -> Self {
        Self(json.filter(|json| json.contains_true()))
    }

    pub fn is_set(self) -> bool {
        self.0.is_some_and(|json| !json.is_container())
    }

    pub fn any(self) -> bool {
        self.0.is_some()
    }

    pub fn at(self, segment: &Segment<'_>) -> Result<Self, BadJson> {
        Ok(self.open()?.at(segment))
    }

    fn open(self) -> Result<OpenMask<'a>, BadJson> {
        match self.0 {
            Some(json) if json.is_container() => json.open().map(OpenMask::Parts),
            _ => Ok(OpenMask::Whole(self)),
        }
    }
}

impl<'a> OpenMask<'a> {
    fn at(&self, segment: &Segment<'_>) -> Mask<'a> {
        match self {
            Self::Whole(mask) => *mask,
            Self::Parts(shape) => Mask::new(shape.get(segment)),
        }
    }
}

impl<'a> Sides<'a> {
    fn values(&self) -> [Option<Json<'a>>; 5] {
        [self.old, self.new, self.unknown.0, self.sensitive[0].0, self.sensitive[1].0]
    }

    /// Moves the old value to `new`, for the functions that walk a single value and look for it there.
    pub fn only_old(self) -> Self {
        Self { old: None, new: self.old, unknown: Mask::default(), ..self }
    }

    pub fn is_sensitive(&self) -> bool {
        self.sensitive.iter().any(|mask| mask.is_set())
    }

    /// Whether anything at or below this place is sensitive or unknown.
    pub fn has_marks(&self) -> bool {
        self.unknown.any() || self.sensitive.iter().any(|mask| mask.any())
    }

    /// Whether both sides are absent, null or empty.
    pub fn are_blank(&self) -> bool {
        !self.unknown.any() && self.old.into_iter().chain(self.new).all(Json::is_blank)
    }

    /// Whether both sides are objects, or both lists.
    pub fn have_same_shape(&self) -> bool {
        let opener =
            |side: Option<Json<'_>>| side.filter(|json| json.is_container()).map(|json| json.raw().as_bytes()[0]);
        opener(self.old).is_some() && opener(self.old) == opener(self.new)
    }

    /// The children one level down, in order. A child exists if either side or the unknown flags have it.
    pub fn children(&self) -> Result<Vec<(Segment<'a>, Self)>, BadJson> {
        let [old, new] = [self.old, self.new].map(|side| side.map(Json::open).transpose());
        let (old, new, unknown) = (old?, new?, self.unknown.open()?);
        let sensitive = [self.sensitive[0].open()?, self.sensitive[1].open()?];
        let flagged = if let OpenMask::Parts(shape) = &unknown { Some(shape) } else { None };
        let all = old.iter().chain(&new).chain(flagged).flat_map(Shape::children);
        let mut segments: Vec<Segment<'a>> = all.map(|(segment, _)| segment).collect();
        segments.sort();
        segments.dedup();
        let places = segments.into_iter().map(|segment| {
            let sides = Self {
                old: old.as_ref().and_then(|shape| shape.get(&segment)),
                new: new.as_ref().and_then(|shape| shape.get(&segment)),
                unknown: unknown.at(&segment),
                sensitive: [sensitive[0].at(&segment), sensitive[1].at(&segment)],
            };
            (segment, sides)
        });
        Ok(places.collect())
    }

    pub fn is_identical(&self) -> bool {
        !self.unknown.any() && self.old.map(Json::raw) == self.new.map(Json::raw)
    }

    pub fn differ(&self, depth: usize) -> Result<bool, BadJson> {
        check_depth(depth)?;
        if self.is_identical() {
            return Ok(false);
        }
        let (Some(old), Some(new), false) = (self.old, self.new, self.unknown.any()) else { return Ok(true) };
        if self.have_same_shape() {
            let children = self.children()?;
            return children.iter().try_fold(false, |found, (_, child)| Ok(found || child.differ(depth + 1)?));
        }
        Ok(match (old.open()?, new.open()?) {
            (Shape::Text(old), Shape::Text(new)) | (Shape::Literal(old), Shape::Literal(new)) => old != new,
            _ => true,
        })
    }
}

pub fn display(scalar: Json<'_>) -> Result<Option<Cow<'_, str>>, BadJson> {
    Ok(match scalar.open()? {
        Shape::Text(text) => Some(text),
        Shape::Literal(_) => Some(scalar.raw().into()),
        Shape::List(_) | Shape::Map(_) => None,
    })
}

pub fn check_depth(depth: usize) -> Result<(), BadJson> {
    if depth > limits::VALUE_DEPTH { Err(BadJson::TooDeep) } else { Ok(()) }
}
