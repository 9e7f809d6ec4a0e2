//! Turns an object's new values into an outline, which has digests in the place of values.

use sha2::{Digest, Sha256};

use super::{
    compare::{Notation, push_bare, push_segment},
    json::{BadJson, Json, Shape},
    sides::{Sides, check_depth},
};
use crate::core::diff::{
    FingerprintMode, OutlineDepth, ValueRules,
    outline::{ObjectOutline, Outline},
    pattern::any_matches,
};

pub struct Outliner<'r> {
    pub rules: &'r ValueRules,
    pub notation: Notation,
    /// Recognises the tool's placeholder for an unknown value, if it has one.
    pub is_unknown: fn(Json<'_>) -> bool,
}

impl Outliner<'_> {
    pub fn object(&self, object: Sides<'_>, old_id: Option<Json<'_>>) -> Result<ObjectOutline, BadJson> {
        let old_id = old_id.map(|id| Outline::Scalar(Sha256::digest(id.raw()).into())).unwrap_or_default();
        let mut outline = ObjectOutline { old_id, ..ObjectOutline::default() };
        for (segment, attribute) in object.children()? {
            let (Some(name), mut path) = (segment.as_key(), String::new()) else { continue };
            (self.notation)(&mut path, name);
            if !attribute.are_blank() && attribute.differ(1)? {
                outline.changed.insert(name.to_owned());
            }
            outline.attributes.insert(name.to_owned(), self.value(attribute, &path, 1)?);
        }
        Ok(outline)
    }

    pub fn output(&self, name: &str, output: Sides<'_>) -> Result<Outline, BadJson> {
        let mut path = String::new();
        push_bare(&mut path, "outputs");
        (self.notation)(&mut path, name);
        self.value(output, &path, 1)
    }

    fn value(&self, sides: Sides<'_>, path: &str, depth: usize) -> Result<Outline, BadJson> {
        check_depth(depth)?;
        let is_keyed = matches!(self.rules.fingerprint_mode, FingerprintMode::Keyed(_));
        if self.rules.outlines == Some(OutlineDepth::Attributes)
            || (sides.is_sensitive() && !is_keyed)
            || any_matches(&self.rules.ignore, path)
        {
            return Ok(Outline::LeftOut);
        }
        if sides.unknown.is_set() || sides.new.is_some_and(self.is_unknown) {
            return Ok(Outline::Unknown);
        }
        let Some(value) = sides.new.filter(|value| !value.is_blank() || sides.unknown.any()) else {
            return Ok(Outline::Blank);
        };
        let scalar = |kind: &str, text: &str| Outline::Scalar(Sha256::digest([kind, text].concat()).into());
        let is_list = match value.open()? {
            Shape::Text(text) => return Ok(scalar("text ", &text)),
            Shape::Literal(text) => return Ok(scalar("literal ", &text)),
            shape => matches!(shape, Shape::List(_)),
        };
        let mut children = Vec::new();
        for (segment, child) in (Sides { old: None, ..sides }).children()? {
            let mut path = path.to_owned();
            push_segment(&mut path, &segment, self.notation);
            children.push((segment.as_key().unwrap_or_default().to_owned(), self.value(child, &path, depth + 1)?));
        }
        Ok(match is_list {
            true => Outline::List(children.into_iter().map(|(_, item)| item).collect()),
            false => Outline::Map(children.into_iter().collect()),
        })
    }
}
