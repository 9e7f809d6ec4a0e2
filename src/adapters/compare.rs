//! Compares an object's old and new values in memory. Only paths and digests leave this module, never values.

use std::{borrow::Cow, cell::Cell, fmt::Write};

use super::{
    json::{BadJson, Json, Segment, Shape},
    sensitive::Secrets,
    sides::{Sides, check_depth, display},
};
use crate::core::diff::{
    Digest, FingerprintMode, Key, Leaf, ObjectValues, ShownValues, Side, ValueRules, pattern::any_matches,
};

/// Appends a key to a property path, in the notation of one tool.
pub type Notation = fn(&mut String, &str);

/// The code that sets an object's values.
pub trait Expressions {
    /// A digest of the code that sets the value at this path, or `None` if only the provider computes the value.
    fn digest_at(&self, path: &[Segment<'_>]) -> Option<Digest>;
}

/// What is known behind an object's unknown values.
pub trait Origins {
    /// A digest of all that is known and feeds the value at this path, or `None` if no code sets the value.
    fn origin_at(&self, path: &[Segment<'_>]) -> Option<[u8; 32]>;
}

/// Whether the fingerprint covers the values at a path. `ignoreValues` excludes a path and everything below it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Coverage {
    Covered,
    Ignored,
}

/// The rules by which all the objects of one plan are compared.
pub struct Comparison<'r> {
    pub rules: &'r ValueRules,
    /// What the plan marks sensitive. Without it, a copy of a sensitive map is not hidden and no change is described.
    pub secrets: Option<&'r Secrets<'r>>,
    /// Whether null equals empty in drift. A refresh often turns one into the other, though the object is unchanged.
    pub ignores_blank_drift: bool,
    /// Set once `ignores_blank_drift` has left something out.
    pub skipped_blank_drift: Cell<bool>,
}

/// Compares one object, and collects its changed paths and the digests of its values.
pub struct ValueComparer<'r, 'a> {
    comparison: &'r Comparison<'r>,
    notation: Notation,
    expressions: Option<&'r dyn Expressions>,
    origins: Option<&'r dyn Origins>,
    ignores_blanks: bool,
    /// The length of `path` at the first sensitive mark. The keys after that point are secret.
    secret_from: Option<usize>,
    /// The current position in the object, in the tool's notation and as segments.
    path: String,
    segments: Vec<Segment<'a>>,
    pub keys: Vec<Key>,
    pub values: ObjectValues,
}

impl<'r, 'a> ValueComparer<'r, 'a> {
    pub fn new(comparison: &'r Comparison<'r>, notation: Notation) -> Self {
        let (path, segments, keys, values) = Default::default();
        Self {
            comparison,
            notation,
            expressions: None,
            origins: None,
            ignores_blanks: false,
            secret_from: None,
            path,
            segments,
            keys,
            values,
        }
    }

    pub fn for_drift(self) -> Self {
        Self { ignores_blanks: self.comparison.ignores_blank_drift, ..self }
    }

    pub fn with_code(self, expressions: &'r dyn Expressions) -> Self {
        Self { expressions: Some(expressions), ..self }
    }

    pub fn with_origins(self, origins: Option<&'r impl Origins>) -> Self {
        Self { origins: origins.map(|origins| origins as _), ..self }
    }

    /// Lists the changed paths, and fingerprints the old and the new value at each. The root itself is never listed.
    pub fn changed(&mut self, root: Sides<'a>) -> Result<(), BadJson> {
        self.each_child(root, |this, child| this.compare(child, Coverage::Covered, 1))
    }

    /// Fingerprints the values of an object that is created.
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

    /// Fingerprints the `id` of an object that is deleted or replaced, or all its old values if it has no `id`.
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

    /// Fingerprints `id.new` as the id of an object that is deleted or replaced.
    pub fn destroyed_id(&mut self, id: Sides<'a>) -> Result<(), BadJson> {
        self.below(Segment::Key("id".into()), |this| this.add_leaves(Side::Destroyed, id, 1))
    }

    /// Fingerprints the code behind a top-level property that is not known yet.
    pub fn unknown_property(&mut self, name: Cow<'a, str>, code: Digest) -> Result<(), BadJson> {
        self.below(Segment::Key(name), |this| {
            if this.rules().fingerprint_mode.is_on() && !this.is_ignored(1) {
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
            let child = match self.comparison.secrets {
                Some(secrets) if !child.is_identical() => secrets.mark_copies(child),
                _ => child,
            };
            self.below(segment, |this| visit(this, child))?;
        }
        self.secret_from = above;
        Ok(())
    }

    fn rules(&self) -> &ValueRules {
        self.comparison.rules
    }

    fn code_here(&self) -> Option<Digest> {
        self.expressions?.digest_at(&self.segments)
    }

    fn compare(&mut self, sides: Sides<'a>, above: Coverage, depth: usize) -> Result<(), BadJson> {
        check_depth(depth)?;
        if sides.is_identical() {
            return Ok(());
        }
        if self.ignores_blanks && sides.are_blank() {
            self.comparison.skipped_blank_drift.set(true);
            return Ok(());
        }
        let coverage = if self.is_ignored(depth) { Coverage::Ignored } else { above };
        let hidden = sides.is_sensitive() || sides.unknown.is_set();
        if !hidden && sides.have_same_shape() {
            return self.each_child(sides, |this, child| this.compare(child, coverage, depth + 1));
        }
        if !sides.differ(depth)? {
            return Ok(());
        }
        // Any mark at or below this path hides the value, even a mark whose shape does not match the value.
        let shown =
            if !sides.has_marks() && any_matches(&self.rules().listed.show, &self.path) { shown(sides)? } else { None };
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

    /// The code that sets a value is not secret, so the fingerprint covers the code even if the value is sensitive.
    fn add_unknown_leaves(&mut self, sides: Sides<'a>, depth: usize) -> Result<(), BadJson> {
        check_depth(depth)?;
        if !sides.unknown.any() || !self.rules().fingerprint_mode.is_on() || self.is_ignored(depth) {
            return Ok(());
        }
        // The keys below a sensitive mark are secrets too.
        if sides.unknown.is_set() || sides.is_sensitive() {
            let code = self.code_here().map(|code| code.to_string()).unwrap_or_default();
            self.values.add(Side::Unknown, &self.path, Leaf::Text(&code));
            self.add_origin(sides);
            return Ok(());
        }
        self.each_child(sides, |this, child| this.add_unknown_leaves(child, depth + 1))
    }

    /// The origin is made of values, so it is left out wherever the value itself would be.
    fn add_origin(&mut self, sides: Sides<'a>) {
        if let Some(origins) = self.origins.filter(|_| self.covers(sides))
            && let Some(origin) = origins.origin_at(&self.segments)
        {
            self.values.add_origin(&self.path, &origin);
        }
    }

    fn covers(&self, sides: Sides<'a>) -> bool {
        match self.rules().fingerprint_mode {
            FingerprintMode::Off => false,
            FingerprintMode::Unkeyed => !sides.is_sensitive(),
            FingerprintMode::Keyed(_) => true,
        }
    }

    fn is_ignored(&self, depth: usize) -> bool {
        depth > 0 && any_matches(&self.rules().ignore, &self.path)
    }

    fn add_leaf(&mut self, side: Side, leaf: Leaf<'_>) {
        self.values.add(side, &self.path, leaf);
        if matches!(side, Side::New) {
            self.values.note_path(&self.path[..self.secret_from.unwrap_or(self.path.len())], leaf);
        }
    }

    /// Fingerprints each leaf of `sides.new` as `side`. For an old value, the caller passes `Sides::only_old`.
    fn add_leaves(&mut self, side: Side, sides: Sides<'a>, depth: usize) -> Result<(), BadJson> {
        check_depth(depth)?;
        let Some(value) = sides.new else { return Ok(()) };
        if !self.covers(sides) || sides.unknown.is_set() || self.is_ignored(depth) {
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

/// The old and the new value for `showValues`, if each is a one-line scalar or is absent.
fn shown(sides: Sides<'_>) -> Result<Option<Box<ShownValues>>, BadJson> {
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
    Ok(Some(Box::new(ShownValues { old, new })))
}
