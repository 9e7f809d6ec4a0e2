//! Makes assets and archives count by their content, as they do for Pulumi itself.
//!
//! A program may build a file in a new temporary folder each time. So we take out where each asset comes from, which
//! leaves the `hash` of its content.

use serde_json::{Value, value::RawValue};

use super::document::Document;
use crate::adapters::{
    json::{BadJson, Json, Segment, Shape},
    sides::check_depth,
};

/// The key under which Pulumi says that an object is not a plain map.
const SIGNATURE: &str = "4dabf18193072939515e22adb298388d";
const ASSET_AND_ARCHIVE: [&str; 2] = ["c44067f5952c0a294b673a41bacd8c17", "0def7320c3a5731c473e5ecbe6d01bc7"];
const LOCATIONS: [&str; 2] = ["path", "uri"];

/// For the inputs and the outputs of each state in a document, their text without locations if they had any.
pub struct WithoutLocations(Vec<Option<Box<RawValue>>>);

impl WithoutLocations {
    /// Gives `None` if the document has no asset or archive with a location.
    pub fn of(document: &mut Document<'_>) -> Result<Option<Self>, BadJson> {
        let rewrite = |properties: &mut Option<Json<'_>>| {
            let text = properties.map(|properties| without_locations(properties, 0)).transpose()?.flatten();
            text.map(RawValue::from_string).transpose().map_err(|_| BadJson::Malformed)
        };
        let rewritten: Vec<_> = properties(document).map(rewrite).collect::<Result<_, _>>()?;
        Ok(rewritten.iter().any(Option::is_some).then_some(Self(rewritten)))
    }

    /// `document` must be the one that this value was made of.
    pub fn put_into<'a>(&'a self, mut document: Document<'a>) -> Document<'a> {
        for (properties, rewritten) in properties(&mut document).zip(&self.0) {
            *properties = rewritten.as_deref().map(Json::of).or(*properties);
        }
        document
    }
}

fn properties<'d, 'a>(document: &'d mut Document<'a>) -> impl Iterator<Item = &'d mut Option<Json<'a>>> {
    let states = document.steps.iter_mut().flatten().flat_map(|step| [&mut step.old_state, &mut step.new_state]);
    states.flatten().flat_map(|state| [&mut state.inputs, &mut state.outputs])
}

/// The value as JSON. Gives `None` if there is nothing to take out of it.
fn without_locations(value: Json<'_>, depth: usize) -> Result<Option<String>, BadJson> {
    if !value.is_container() || !ASSET_AND_ARCHIVE.iter().any(|kind| value.raw().contains(kind)) {
        return Ok(None);
    }
    check_depth(depth)?;
    let shape = value.open()?;
    let (has_content_hash, mut is_changed, mut parts) = (has_content_hash(&shape), false, Vec::new());
    for (segment, child) in shape.children() {
        let key = segment.as_key();
        if has_content_hash && key.is_some_and(|key| LOCATIONS.contains(&key)) {
            is_changed = true;
            continue;
        }
        let rewritten = without_locations(child, depth + 1)?;
        is_changed |= rewritten.is_some();
        let label = key.map(|key| format!("{}:", Value::from(key))).unwrap_or_default();
        parts.push(label + rewritten.as_deref().unwrap_or(child.raw()));
    }
    let [open, close] = if matches!(shape, Shape::Map(_)) { ['{', '}'] } else { ['[', ']'] };
    Ok(is_changed.then(|| format!("{open}{}{close}", parts.join(","))))
}

/// Whether this is an asset or an archive that Pulumi has read. Of any other, the location is all that we know.
fn has_content_hash(shape: &Shape<'_>) -> bool {
    let member = |key: &'static str| shape.get(&Segment::Key(key.into()));
    member(SIGNATURE).is_some_and(|kind| ASSET_AND_ARCHIVE.contains(&kind.raw().trim_matches('"')))
        && member("hash").is_some_and(|hash| !hash.is_blank())
}
