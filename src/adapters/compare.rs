//! Compares an object's old and new values in memory. Paths come out, and digests; values do not.

use std::{borrow::Cow, fmt::Write};

use super::{
    json::{BadJson, Json, Segment, Shape},
    marked::Marked,
    sides::{Sides, check_depth, display},
};
use crate::core::diff::{
    Key, Shown,
    code::Digest,
    fingerprint::{FingerprintMode, Leaf, ObjectValues, Side},
    pattern::any_matches,
    values::ValueRules,
};

/// How a tool writes a key into a path.
pub type Notation = fn(&mut String, &str);

/// The code that sets an object's values.
pub trait Expressions {
    /// A digest of the code behind the value at this path. There is none where only the provider computes the value.
    fn behind(&self, path: &[Segment<'_>]) -> Option<Digest>;
}

/// Whether the values at a path join the fingerprint. `ignoreValues` takes a path out with all below it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Coverage {
    Covered,
    Ignored,
}

/// How a fold reads a tool's output.
#[derive(Clone, Copy)]
pub enum Reading<'r> {
    /// A copy of a sensitive map is sensitive, and in drift null equals empty.
    Current(&'r Marked<'r>),
    /// Without those two rules, so that a hash of the first release can still be compared.
    FirstRelease,
}

/// The comparison of one object.
pub struct ValueComparer<'r, 'a> {
    rules: &'r ValueRules,
    notation: Notation,
    expressions: Option<&'r dyn Expressions>,
    reading: Reading<'r>,
    ignores_blanks: bool,
    /// A change between null and empty was left out.
    pub skipped_a_blank: bool,
    /// The length of the path where it first met a sensitive mark. The rest of it is a secret.
    secret_from: Option<usize>,
    /// Where the comparison is, in the tool's notation and as segments.
    path: String,
    segments: Vec<Segment<'a>>,
    pub keys: Vec<Key>,
    pub values: ObjectValues,
}

impl<'r, 'a> ValueComparer<'r, 'a> {
    pub fn new(rules: &'r ValueRules, notation: Notation, reading: Reading<'r>) -> Self {
        let (path, segments, keys, values) = Default::default();
        let (expressions, secret_from, ignores_blanks, skipped_a_blank) = Default::default();
        Self {
            rules,
            notation,
            expressions,
            reading,
            ignores_blanks,
            skipped_a_blank,
            secret_from,
            path,
            segments,
            keys,
            values,
        }
    }

    /// A refresh turns many a null into an empty list, map or text, which is no change to the real object.
    pub fn for_drift(self) -> Self {
        Self { ignores_blanks: matches!(self.reading, Reading::Current(_)), ..self }
    }

    pub fn with_code(self, expressions: &'r dyn Expressions) -> Self {
        Self { expressions: Some(expressions), ..self }
    }

    /// Lists the changed paths, and fingerprints the old and new value at each. The root is never a path.
    pub fn changed(&mut self, root: Sides<'a>) -> Result<(), BadJson> {
        self.each_child(root, |this, child| this.compare(child, Coverage::Covered, 1))
    }

    /// Fingerprints the new side.
    pub fn created(&mut self, root: Sides<'a>) -> Result<(), BadJson> {
        self.add_new(root, 0)
    }

    /// Fingerprints the new value of an output, under the path `outputs.<name>`.
    pub fn output(&mut self, name: &'a str, value: Sides<'a>) -> Result<(), BadJson> {
        push_bare(&mut self.path, "outputs");
        self.below(Segment::Key(name.into()), |this| this.add_new(value, 1))
    }

    /// Fingerprints what identifies an imported object.
    pub fn imported(&mut self, identity: Json<'a>) -> Result<(), BadJson> {
        self.add_leaves(Side::Imported, Sides { new: Some(identity), ..Sides::default() }, 0)
    }

    /// Fingerprints the `id` of an object that is deleted or replaced. If it has none, all its old values stand in.
    pub fn destroyed(&mut self, root: Sides<'a>) -> Result<(), BadJson> {
        let old = root.only_old();
        let is_id = |(segment, id): &(Segment<'_>, Sides<'_>)| {
            segment.as_key() == Some("id") && id.new.is_some_and(|id| id.raw() != "null")
        };
        match old.children()?.into_iter().find(is_id) {
            Some((_, id)) => self.destroyed_id(id),
            None => self.add_leaves(Side::Destroyed, old, 0),
        }
    }

    /// The id is the new side of `id`.
    pub fn destroyed_id(&mut self, id: Sides<'a>) -> Result<(), BadJson> {
        self.below(Segment::Key("id".into()), |this| this.add_leaves(Side::Destroyed, id, 1))
    }

    /// Fingerprints the code behind a top-level property that is not known yet.
    pub fn unknown_property(&mut self, name: Cow<'a, str>, code: Digest) -> Result<(), BadJson> {
        self.below(Segment::Key(name), |this| {
            if this.rules.fingerprint_mode.is_on() && !any_matches(&this.rules.ignore, &this.path) {
                this.values.add(Side::Unknown, &this.path, Leaf::Text(&code.to_string()));
            }
            Ok(())
        })
    }

    fn below(
        &mut self,
        segment: Segment<'a>,
        visit: impl FnOnce(&mut Self) -> Result<(), BadJson>,
    ) -> Result<(), BadJson> {
        let length = self.path.len();
        push_segment(&mut self.path, &segment, self.notation);
        self.segments.push(segment);
        visit(self)?;
        self.segments.pop();
        self.path.truncate(length);
        Ok(())
    }

    fn each_child(
        &mut self,
        sides: Sides<'a>,
        mut visit: impl FnMut(&mut Self, Sides<'a>) -> Result<(), BadJson>,
    ) -> Result<(), BadJson> {
        let above = self.secret_from;
        self.secret_from = above.or(sides.is_sensitive().then_some(self.path.len()));
        for (segment, child) in sides.children()? {
            let child = match self.reading {
                Reading::Current(marked) if !child.is_untouched() => marked.with_copies(child),
                _ => child,
            };
            self.below(segment, |this| visit(this, child))?;
        }
        self.secret_from = above;
        Ok(())
    }

    fn code_here(&self) -> Option<Digest> {
        self.expressions?.behind(&self.segments)
    }

    fn compare(&mut self, sides: Sides<'a>, above: Coverage, depth: usize) -> Result<(), BadJson> {
        check_depth(depth)?;
        if sides.is_untouched() {
            return Ok(());
        }
        if self.ignores_blanks && sides.are_blank() {
            self.skipped_a_blank = true;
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
        let shown =
            if !sides.has_marks() && any_matches(&self.rules.listed.show, &self.path) { shown(sides)? } else { None };
        self.keys.push(Key { shown, ..Key::changed(&self.path) });
        if coverage == Coverage::Covered {
            let is_only_recomputed = sides.unknown.is_set() && self.code_here().is_none();
            self.add_leaves(if is_only_recomputed { Side::Recomputed } else { Side::Old }, sides.only_old(), depth)?;
            self.add_new(sides, depth)?;
        }
        Ok(())
    }

    fn add_new(&mut self, sides: Sides<'a>, depth: usize) -> Result<(), BadJson> {
        let new = Sides { old: None, ..sides };
        self.add_leaves(Side::New, new, depth)?;
        self.add_unknown_leaves(Sides { new: None, ..new }, depth)
    }

    /// The code behind a value is no secret, so it is covered even where the value is sensitive.
    fn add_unknown_leaves(&mut self, sides: Sides<'a>, depth: usize) -> Result<(), BadJson> {
        check_depth(depth)?;
        if !sides.unknown.any() || !self.rules.fingerprint_mode.is_on() || self.is_ignored(depth) {
            return Ok(());
        }
        // The keys below a sensitive mark are secrets too.
        if sides.unknown.is_set() || sides.is_sensitive() {
            let code = self.code_here().map(|code| code.to_string()).unwrap_or_default();
            self.values.add(Side::Unknown, &self.path, Leaf::Text(&code));
            return Ok(());
        }
        self.each_child(sides, |this, child| this.add_unknown_leaves(child, depth + 1))
    }

    fn is_ignored(&self, depth: usize) -> bool {
        depth > 0 && any_matches(&self.rules.ignore, &self.path)
    }

    fn add_leaf(&mut self, side: Side, leaf: Leaf<'_>) {
        self.values.add(side, &self.path, leaf);
        if matches!(side, Side::New) {
            self.values.note_path(&self.path[..self.secret_from.unwrap_or(self.path.len())], leaf);
        }
    }

    /// Walks `sides.new`, whichever side it holds.
    fn add_leaves(&mut self, side: Side, sides: Sides<'a>, depth: usize) -> Result<(), BadJson> {
        check_depth(depth)?;
        let covered = match self.rules.fingerprint_mode {
            FingerprintMode::Off => false,
            FingerprintMode::Unkeyed => !sides.is_sensitive(),
            FingerprintMode::Keyed(_) => true,
        };
        let Some(value) = sides.new else { return Ok(()) };
        if !covered || sides.unknown.is_set() || self.is_ignored(depth) {
            return Ok(());
        }
        if let Some(empty) = value.as_empty_container() {
            self.add_leaf(side, Leaf::Literal(empty));
        } else if value.is_container() {
            self.each_child(sides, |this, child| this.add_leaves(side, child, depth + 1))?;
        } else {
            match value.open()? {
                Shape::Text(text) => self.add_leaf(side, Leaf::Text(&text)),
                Shape::Literal(text) => self.add_leaf(side, Leaf::Literal(&text)),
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
