//! The only code that puts values into a description: those that `showInFull` or `showValues` asks for.

use std::borrow::Cow;

use super::{Describer, Place, text};
use crate::adapters::{
    json::{BadJson, Json, Shape},
    sides::{Sides, TabledSides, check_depth, display},
};
use crate::core::diff::{Line, LineKind, ShownValues};

/// We print a list of scalars on one line if it is no longer than this.
const INLINE_BYTES: usize = 120;

impl Describer<'_> {
    /// Describes two values that cannot be compared part by part. Neither is sensitive or unknown as a whole.
    pub(super) fn compare_values(&mut self, place: &Place, sides: Sides<'_>, mark: LineKind) -> Result<(), BadJson> {
        let lines_before = self.details.lines.len();
        let [old, new] = [sides.old, sides.new].map(|side| side.filter(|value| !value.is_null()));
        let both = old.zip(new).filter(|_| place.is_in_full);
        match both
            .map(|(old, new)| Ok([self.readable(place, sides, old)?, self.readable(place, sides, new)?]))
            .transpose()?
        {
            Some([Some(old), Some(new)]) => self.compare_texts(place, &old, &new)?,
            _ if mark == LineKind::Changed && !place.is_in_full => {
                let (old, new) =
                    (self.listed(&place.old_path, LineKind::Removed), self.listed(&place.path, LineKind::Added));
                let (old, new) = old.zip(new).unzip();
                self.push(Line { old, new, ..Line::new(&place.path, mark) });
            }
            // Show no value, because showing only one side would suggest that the other is absent.
            Some(_) if old.into_iter().chain(new).any(|value| !value.is_container()) => {}
            _ => {
                self.show_whole(place, sides.only_old(), LineKind::Removed)?;
                self.show_whole(place, Sides { old: None, ..sides }, LineKind::Added)?;
            }
        }
        if self.details.lines.len() == lines_before {
            self.push(Line::new(&place.path, mark));
        }
        Ok(())
    }

    fn compare_texts(&mut self, place: &Place, old: &str, new: &str) -> Result<(), BadJson> {
        let lines_before = self.details.lines.len();
        if let Some((old, new)) = self.as_structure(old).zip(self.as_structure(new)) {
            let sides = Sides { old: Some(Json::of(&old)), new: Some(Json::of(&new)), ..Sides::default() };
            self.compare(&Place { depth: place.depth + 1, ..place.clone() }, TabledSides::new(sides).sides())?;
        }
        if self.details.lines.len() == lines_before {
            self.push(text::changed(&place.path, old, new));
        }
        Ok(())
    }

    /// Describes `sides.new`, which is added or removed as a whole, with a line for each value that may be shown.
    pub(super) fn show_whole(&mut self, place: &Place, sides: Sides<'_>, mark: LineKind) -> Result<(), BadJson> {
        check_depth(place.depth)?;
        let may_show = !self.in_full.is_empty() || self.change.keys().iter().any(|key| key.shown.is_some());
        let Some(value) = sides.new.filter(|value| may_show && !value.is_blank()) else { return Ok(()) };
        let sides = self.secrets.mark_copies(sides);
        if self.is_unknown(sides) || self.is_secret(place, sides) {
            return Ok(());
        }
        let readable = if place.is_in_full { self.readable(place, sides, value)? } else { None };
        match readable.as_deref().map(|text| (text, self.as_structure(text).filter(|_| !value.is_container()))) {
            Some((_, Some(inside))) => {
                let inside = Sides { new: Some(Json::of(&inside)), ..Sides::default() };
                self.show_whole(&Place { depth: place.depth + 1, ..place.clone() }, inside, mark)?;
            }
            Some((text, None)) => self.push(text::whole(&place.path, text, mark)),
            None if value.is_container() => {
                for (segment, child) in sides.children()? {
                    self.show_element(&self.below(place, &segment, &segment), child, mark)?;
                }
            }
            None => {
                let path = if mark == LineKind::Removed { &place.old_path } else { &place.path };
                if let Some(text) = self.listed(path, mark) {
                    self.push(text::whole(&place.path, &text, mark));
                }
            }
        }
        Ok(())
    }

    /// The old or new value that `showValues` shows at this path. Secrets were removed from these values earlier.
    fn listed(&self, path: &str, side: LineKind) -> Option<String> {
        let keys = self.change.keys();
        let key = &keys[keys.binary_search_by(|key| key.path.as_str().cmp(path)).ok()?];
        let ShownValues { old, new } = *key.shown.clone()?;
        if side == LineKind::Removed { old } else { new }
    }

    /// A scalar or a short list of scalars as text, unless the plan marks any part sensitive, here or elsewhere.
    fn readable<'v>(&self, place: &Place, sides: Sides<'_>, value: Json<'v>) -> Result<Option<Cow<'v, str>>, BadJson> {
        if sides.has_marks() {
            return Ok(None);
        }
        let is_open = |text: &Cow<'_, str>| !self.secrets.appear_in(text);
        let Shape::List(items) = value.open()? else { return Ok(display(value)?.filter(is_open)) };
        let mut texts = Vec::new();
        for (segment, item) in Shape::List(items).children() {
            let is_secret = (self.dialect.is_secret)(&self.below(place, &segment, &segment).path, item);
            match display(item)?.filter(|text| is_open(text) && !is_secret && !text.contains('\n')) {
                Some(_) => texts.push(item.raw()),
                None => return Ok(None),
            }
        }
        let inline = format!("[{}]", texts.join(", "));
        Ok((inline.len() <= INLINE_BYTES).then_some(inline.into()))
    }

    /// Parses JSON or YAML in a string. We search for secrets again, because an escape may have disguised one.
    fn as_structure(&self, text: &str) -> Option<Box<serde_json::value::RawValue>> {
        text::as_json(text).filter(|json| !self.secrets.appear_in(json.get()))
    }
}
