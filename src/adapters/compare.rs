//! Compares an object's old and new values in memory. Paths come out, and digests; values do not.

use std::{borrow::Cow, collections::HashSet, fmt::Write};

use super::json::{BadJson, Json, Segment, Shape};
use crate::core::{
    diff::{
        Key, Shown,
        fingerprint::{FingerprintMode, Leaf, ObjectValues, Side},
        pattern::any_matches,
        values::ValueRules,
    },
    limits,
};

/// How a tool writes a key into a path.
pub type Notation = fn(&mut String, &str);

/// A tree of flags beside a value. `true` covers all below it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Mask<'a>(Option<Json<'a>>);

enum OpenMask<'a> {
    Whole(Mask<'a>),
    Parts(Shape<'a>),
}

/// Both sides of one place in an object.
#[derive(Debug, Clone, Copy, Default)]
pub struct Sides<'a> {
    pub old: Option<Json<'a>>,
    pub new: Option<Json<'a>>,
    pub unknown: Mask<'a>,
    /// The marks of the old side and of the new.
    pub sensitive: [Mask<'a>; 2],
}

/// Whether the values at a path join the fingerprint. `ignoreValues` takes a path out with all below it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Coverage {
    Covered,
    Ignored,
}

/// The comparison of one object.
pub struct ValueComparer<'r> {
    rules: &'r ValueRules,
    notation: Notation,
    path: String,
    pub keys: Vec<Key>,
    pub values: ObjectValues,
}

impl<'a> Mask<'a> {
    pub fn new(json: Option<Json<'a>>) -> Self {
        Self(json.filter(|json| json.holds_true()))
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
    fn is_sensitive(&self) -> bool {
        self.sensitive.iter().any(|mask| mask.is_set())
    }

    /// Whether both sides are objects, or both lists.
    fn are_alike(&self) -> bool {
        let opener =
            |side: Option<Json<'_>>| side.filter(|json| json.is_container()).map(|json| json.raw().as_bytes()[0]);
        opener(self.old).is_some() && opener(self.old) == opener(self.new)
    }

    /// The places one level down: those of either side and of the unknown flags, in order.
    fn children(&self) -> Result<Vec<(Segment<'a>, Self)>, BadJson> {
        let [old, new] = [self.old, self.new].map(|side| side.map(Json::open).transpose());
        let (old, new, unknown) = (old?, new?, self.unknown.open()?);
        let sensitive = [self.sensitive[0].open()?, self.sensitive[1].open()?];
        let flagged = if let OpenMask::Parts(shape) = &unknown { Some(shape) } else { None };
        let mut segments: Vec<Segment<'a>> = old.iter().chain(&new).chain(flagged).flat_map(Shape::segments).collect();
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

    fn is_untouched(&self) -> bool {
        !self.unknown.any() && self.old.map(Json::raw) == self.new.map(Json::raw)
    }

    fn differ(&self, depth: usize) -> Result<bool, BadJson> {
        check_depth(depth)?;
        if self.is_untouched() {
            return Ok(false);
        }
        let (Some(old), Some(new), false) = (self.old, self.new, self.unknown.any()) else { return Ok(true) };
        if self.are_alike() {
            let children = self.children()?;
            return children.iter().try_fold(false, |found, (_, child)| Ok(found || child.differ(depth + 1)?));
        }
        Ok(match (old.open()?, new.open()?) {
            (Shape::Text(old), Shape::Text(new)) | (Shape::Literal(old), Shape::Literal(new)) => old != new,
            _ => true,
        })
    }
}

impl<'r> ValueComparer<'r> {
    pub fn new(rules: &'r ValueRules, notation: Notation) -> Self {
        Self { rules, notation, path: String::new(), keys: Vec::new(), values: ObjectValues::default() }
    }

    /// Lists the changed paths, and fingerprints the old and new value at each. The root is never a path.
    pub fn changed(&mut self, root: Sides<'_>) -> Result<(), BadJson> {
        self.each_child(root, |this, child| this.compare(child, Coverage::Covered, 1))
    }

    /// Fingerprints every known leaf of the new side.
    pub fn created(&mut self, root: Sides<'_>) -> Result<(), BadJson> {
        self.add_leaves(Side::New, Sides { old: None, ..root }, 0)
    }

    /// Fingerprints what identifies an imported object.
    pub fn imported(&mut self, identity: Json<'_>) -> Result<(), BadJson> {
        self.add_leaves(Side::Imported, Sides { new: Some(identity), ..Sides::default() }, 0)
    }

    fn each_child<'a>(
        &mut self,
        sides: Sides<'a>,
        mut visit: impl FnMut(&mut Self, Sides<'a>) -> Result<(), BadJson>,
    ) -> Result<(), BadJson> {
        let length = self.path.len();
        for (segment, child) in sides.children()? {
            push_segment(&mut self.path, &segment, self.notation);
            visit(self, child)?;
            self.path.truncate(length);
        }
        Ok(())
    }

    fn compare(&mut self, sides: Sides<'_>, above: Coverage, depth: usize) -> Result<(), BadJson> {
        check_depth(depth)?;
        if sides.is_untouched() {
            return Ok(());
        }
        let coverage = if any_matches(&self.rules.ignore, &self.path) { Coverage::Ignored } else { above };
        let hidden = sides.is_sensitive() || sides.unknown.is_set();
        if !hidden && sides.are_alike() {
            return self.each_child(sides, |this, child| this.compare(child, coverage, depth + 1));
        }
        if !sides.differ(depth)? {
            return Ok(());
        }
        // A mark that does not fit its value's shape still hides it.
        let marked = sides.unknown.any() || sides.sensitive.iter().any(|mask| mask.any());
        let shown = if !marked && any_matches(&self.rules.show, &self.path) { shown(sides)? } else { None };
        self.keys.push(Key { shown, ..Key::changed(&self.path) });
        if coverage == Coverage::Covered {
            self.add_leaves(Side::Old, Sides { old: None, new: sides.old, unknown: Mask::default(), ..sides }, depth)?;
            self.add_leaves(Side::New, Sides { old: None, ..sides }, depth)?;
        }
        Ok(())
    }

    /// Walks `sides.new`, whichever side it holds.
    fn add_leaves(&mut self, side: Side, sides: Sides<'_>, depth: usize) -> Result<(), BadJson> {
        check_depth(depth)?;
        let covered = match self.rules.fingerprint_mode {
            FingerprintMode::Off => false,
            FingerprintMode::Unkeyed => !sides.is_sensitive(),
            FingerprintMode::Keyed(_) => true,
        };
        let is_ignored = || depth > 0 && any_matches(&self.rules.ignore, &self.path);
        let Some(value) = sides.new else { return Ok(()) };
        if !covered || sides.unknown.is_set() || is_ignored() {
            return Ok(());
        }
        if let Some(empty) = value.as_empty_container() {
            self.values.add(side, &self.path, Leaf::Literal(empty));
        } else if value.is_container() {
            self.each_child(sides, |this, child| this.add_leaves(side, child, depth + 1))?;
        } else {
            match value.open()? {
                Shape::Text(text) => self.values.add(side, &self.path, Leaf::Text(&text)),
                Shape::Literal(text) => self.values.add(side, &self.path, Leaf::Literal(&text)),
                Shape::List(_) | Shape::Map(_) => {}
            }
        }
        Ok(())
    }
}

pub fn push_segment(path: &mut String, segment: &Segment<'_>, notation: Notation) {
    match segment {
        Segment::Key(key) => notation(path, key),
        Segment::Index(index) => drop(write!(path, "[{index}]")),
    }
}

pub fn push_bare(path: &mut String, key: &str) {
    if !path.is_empty() {
        path.push('.');
    }
    path.push_str(key);
}

/// Adds the text of every scalar and every key under a mark.
pub fn collect_marked(value: Json<'_>, mask: Mask<'_>, into: &mut HashSet<String>) -> Result<(), BadJson> {
    let mut open = vec![(Sides { new: Some(value), sensitive: [mask; 2], ..Sides::default() }, 0)];
    while let Some((sides, depth)) = open.pop() {
        check_depth(depth)?;
        let Some(value) = sides.new.filter(|_| sides.sensitive[0].any()) else { continue };
        if !value.is_container() {
            into.extend(display(value)?.filter(|text| !text.is_empty() && value.raw() != "null").map(Cow::into_owned));
        }
        for (segment, child) in sides.children()? {
            if let (Segment::Key(key), true) = (segment, sides.is_sensitive()) {
                into.insert(key.into_owned());
            }
            open.push((child, depth + 1));
        }
    }
    Ok(())
}

fn display(scalar: Json<'_>) -> Result<Option<Cow<'_, str>>, BadJson> {
    Ok(match scalar.open()? {
        Shape::Text(text) => Some(text),
        Shape::Literal(_) => Some(scalar.raw().into()),
        Shape::List(_) | Shape::Map(_) => None,
    })
}

/// Both sides as text, if each is a one-line scalar or absent.
fn shown(sides: Sides<'_>) -> Result<Option<Box<Shown>>, BadJson> {
    let mut texts = [None, None];
    for (slot, side) in texts.iter_mut().zip([sides.old, sides.new]) {
        let Some(value) = side else { continue };
        match display(value)? {
            Some(text) if !text.contains(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']) => {
                *slot = Some(text.into_owned())
            }
            _ => return Ok(None),
        }
    }
    let [old, new] = texts;
    Ok(Some(Box::new(Shown { old, new })))
}

pub fn check_depth(depth: usize) -> Result<(), BadJson> {
    if depth > limits::VALUE_DEPTH { Err(BadJson::TooDeep) } else { Ok(()) }
}
