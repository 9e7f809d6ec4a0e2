//! Describes one object's change for a reviewer. A value appears only if the config asks to show it.

mod lists;
mod sets;
mod text;
mod values;

use std::hash::{DefaultHasher, Hasher};

use super::{
    compare::{Expressions, Notation, push_segment},
    json::{BadJson, Json, Segment},
    sensitive::Secrets,
    sides::{Sides, check_depth, display},
};
use crate::core::diff::{Change, Details, InFull, Key, Line, LineKind, Op, Pattern};

const MAX_LINES: usize = 200;
const ID: &str = "id";

/// How a tool writes paths, and how to recognise its placeholders for unknown and secret values.
#[derive(Clone, Copy)]
pub struct Dialect<'r> {
    pub notation: Notation,
    pub is_unknown: fn(Json<'_>) -> bool,
    pub is_secret: &'r dyn Fn(&str, Json<'_>) -> bool,
    /// The object's code. If the tool does not give the code, we never report an attribute as only recomputed.
    pub expressions: Option<&'r dyn Expressions>,
    /// The names of the object's attributes that look like lists, but whose elements have no order.
    pub sets: &'static [&'static str],
}

pub struct Describer<'r> {
    dialect: Dialect<'r>,
    secrets: &'r Secrets<'r>,
    change: &'r Change,
    /// The patterns of `showInFull` that apply to this type.
    in_full: Vec<&'r Pattern>,
    details: Details,
    /// A digest of the values that the change sets, except the sensitive ones.
    digest: DefaultHasher,
}

#[derive(Clone, Default)]
struct Place {
    path: String,
    /// The path in the old object. It differs from `path` below a list whose elements have shifted.
    old_path: String,
    depth: usize,
    is_in_full: bool,
    /// Null and empty count as equal here.
    ignores_blanks: bool,
}

impl<'r> Describer<'r> {
    pub fn new(change: &'r Change, dialect: Dialect<'r>, secrets: &'r Secrets<'r>, in_full: &'r [InFull]) -> Self {
        let for_this_type = in_full.iter().filter(|item| item.is_for(&change.type_name));
        let in_full = for_this_type.flat_map(|item| &item.paths).collect();
        Self { dialect, secrets, change, in_full, details: Details::default(), digest: DefaultHasher::new() }
    }

    /// Shows the id of an object that is imported, if the config lists `id`. `show` has the patterns of `showValues`.
    pub fn with_import(mut self, id: Option<Json<'_>>, show: &[Pattern]) -> Result<Self, BadJson> {
        let is_listed = show.iter().chain(self.in_full.iter().copied()).any(|pattern| pattern.matches(ID));
        let id = id.filter(|id| is_listed && !id.is_blank() && !(self.dialect.is_secret)(ID, *id));
        if let Some(text) = id.map(display).transpose()?.flatten().filter(|text| !self.secrets.appear_in(text)) {
            self.push(text::whole(ID, &text, LineKind::Added));
        }
        Ok(self)
    }

    /// Gives the details, and a digest of the values that the change sets.
    pub fn of_change(mut self, object: Sides<'_>) -> Result<(Details, u64), BadJson> {
        let root = Place::default();
        match self.change.op() {
            Some(Op::Update(_) | Op::Replace(_)) => self.compare_object(&root, object)?,
            Some(Op::Create) => self.show_whole(&root, Sides { old: None, ..object }, LineKind::Added)?,
            Some(Op::Delete) => self.show_whole(&root, object.only_old(), LineKind::Removed)?,
            None => {}
        }
        self.remove_indexes_of_sets();
        Ok((self.details, self.digest.finish()))
    }

    pub fn of_drift(mut self, object: Sides<'_>) -> Result<Details, BadJson> {
        if matches!(self.change.op(), Some(Op::Update(_))) {
            self.compare_object(&Place { ignores_blanks: true, ..Place::default() }, object)?;
        }
        self.remove_indexes_of_sets();
        Ok(self.details)
    }

    fn compare_object(&mut self, root: &Place, object: Sides<'_>) -> Result<(), BadJson> {
        let mut left_out = Vec::new();
        for (segment, attribute) in object.children()?.into_iter().filter(|(_, sides)| !sides.is_identical()) {
            let place = self.below(root, &segment, &segment);
            // The change's own keys decide what has changed, so skip an attribute that none of them lies in.
            let keys = self.change.keys();
            if !keys.is_empty() && !keys.iter().any(|key| is_within(&key.path, &place.path)) {
                continue;
            }
            let has_no_code = |code: &dyn Expressions| code.digest_at(std::slice::from_ref(&segment)).is_none();
            if attribute.unknown.is_set() && self.dialect.expressions.is_some_and(has_no_code) {
                self.details.recomputed.push(place.path);
            } else if self.change.destroys() && self.only_loses_a_default(&place, attribute) {
                left_out.push(place.path);
            } else {
                self.compare(&place, attribute)?;
            }
        }
        self.add_keys_without_a_line(&left_out);
        Ok(())
    }

    /// Many providers store an unset attribute as empty, false or zero, and plan it as null for the replacement.
    fn only_loses_a_default(&self, place: &Place, sides: Sides<'_>) -> bool {
        let was_default = sides.old.is_some_and(|old| old.is_blank() || ["false", "0"].contains(&old.raw()));
        was_default && sides.new.is_none_or(Json::is_null) && !sides.unknown.any() && !self.is_secret(place, sides)
    }

    fn compare(&mut self, place: &Place, sides: Sides<'_>) -> Result<(), BadJson> {
        check_depth(place.depth)?;
        if sides.is_identical() || (place.ignores_blanks && sides.are_blank()) {
            return Ok(());
        }
        let sides = self.secrets.mark_copies(sides);
        let [old, new] = [sides.old, sides.new].map(|side| side.filter(|value| !value.is_null()));
        let is_list = |value: Json<'_>| value.raw().starts_with('[');
        let is_map = |value: Json<'_>| value.raw().starts_with('{');
        if self.is_unknown(sides) {
            self.push(Line::new(&place.path, LineKind::Unknown));
        } else if !lists::differ(sides, place.depth)? {
            // The values are equal and only written differently, as `1.0` and `1` are.
        } else if self.is_secret(place, sides) {
            self.push(Line::new(&place.path, mark_of(old, new)));
        } else if new.is_some_and(is_list) && old.is_none_or(is_list) || old.is_some_and(is_list) && new.is_none() {
            self.compare_lists(place, sides)?;
        } else if sides.have_same_shape()
            || (place.depth == 1 && old.or(new).is_some() && old.into_iter().chain(new).all(is_map))
        {
            for (segment, child) in sides.children()?.into_iter().filter(|(_, child)| !child.is_identical()) {
                self.compare(&self.below(place, &segment, &segment), child)?;
            }
        } else {
            self.note_value(sides);
            self.compare_values(place, sides, mark_of(old, new))?;
        }
        Ok(())
    }

    fn compare_lists(&mut self, place: &Place, sides: Sides<'_>) -> Result<(), BadJson> {
        let matched = lists::match_elements(sides)?;
        let (added, removed) = (matched.added.len(), matched.removed.len());
        if added + removed > 0 {
            self.push(Line { added, removed, ..Line::new(&place.path, LineKind::Elements) });
        }
        if matched.is_reordered && !self.is_set(&place.path) {
            self.push(Line::new(&place.path, LineKind::Reordered));
        }
        let element = |this: &Self, old, new| Place {
            ignores_blanks: true,
            ..this.below(place, &Segment::Index(old), &Segment::Index(new))
        };
        for (index, sides) in matched.removed {
            self.show_element(&element(self, index, index), sides, LineKind::Removed)?;
        }
        for (index, sides) in matched.added {
            self.note_value(sides);
            self.show_element(&element(self, index, index), sides, LineKind::Added)?;
        }
        for ([old, new], sides) in matched.changed {
            self.compare(&element(self, old, new), sides)?;
        }
        Ok(())
    }

    /// Adds a line for each changed key that has none yet. The values do not show a change between two secrets.
    fn add_keys_without_a_line(&mut self, left_out: &[String]) {
        let Details { lines, recomputed, more, .. } = &mut self.details;
        let touches = |line: &Line, key: &Key| {
            let list = outermost_list(&key.path).filter(|list| is_within(&line.path, list));
            list.is_some() || is_within(&line.path, &key.path) || is_within(&key.path, &line.path)
        };
        let mut missing = Vec::new();
        for key in self.change.keys() {
            let forces_replace = key.forces_replace && self.change.destroys();
            let mut own = lines.iter_mut().filter(|line| touches(line, key)).peekable();
            let is_quiet = !forces_replace
                && (*more > 0 || recomputed.iter().chain(left_out).any(|path| is_within(&key.path, path)));
            if own.peek().is_none() && !is_quiet {
                missing.push(Line { forces_replace, ..Line::new(&key.path, LineKind::Changed) });
            }
            own.for_each(|line| line.forces_replace |= forces_replace);
        }
        missing.into_iter().for_each(|line| self.push(line));
    }

    fn below(&self, place: &Place, old: &Segment<'_>, new: &Segment<'_>) -> Place {
        let mut below = Place { depth: place.depth + 1, ..place.clone() };
        push_segment(&mut below.path, new, self.dialect.notation);
        push_segment(&mut below.old_path, old, self.dialect.notation);
        below.is_in_full |= self.in_full.iter().any(|pattern| pattern.matches(&below.path));
        below
    }

    fn is_unknown(&self, sides: Sides<'_>) -> bool {
        sides.unknown.is_set() || sides.new.is_some_and(self.dialect.is_unknown)
    }

    fn is_secret(&self, place: &Place, sides: Sides<'_>) -> bool {
        let [old, new] = [(&place.old_path, sides.old), (&place.path, sides.new)]
            .map(|(path, side)| side.is_some_and(|value| (self.dialect.is_secret)(path, value)));
        sides.is_sensitive() || old || new
    }

    fn note_value(&mut self, sides: Sides<'_>) {
        if let Some(value) =
            sides.new.filter(|value| !sides.has_marks() && !self.secrets.appear_plainly_in(value.raw()))
        {
            self.digest.write(value.raw().as_bytes());
        }
    }

    fn push(&mut self, line: Line) {
        if self.details.lines.len() < MAX_LINES {
            self.details.lines.push(line);
        } else {
            self.details.more += 1;
        }
    }
}

fn mark_of(old: Option<Json<'_>>, new: Option<Json<'_>>) -> LineKind {
    match (old, new) {
        (None, Some(_)) => LineKind::Added,
        (Some(_), None) => LineKind::Removed,
        _ => LineKind::Changed,
    }
}

/// Whether `path` equals `other` or lies below it.
pub fn is_within(path: &str, other: &str) -> bool {
    path.strip_prefix(other).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// The path up to its first index.
fn outermost_list(path: &str) -> Option<&str> {
    let is_index = |at: &usize| path[at + 1..].starts_with(|c: char| c.is_ascii_digit());
    Some(&path[..path.match_indices('[').map(|(at, _)| at).find(is_index)?])
}
