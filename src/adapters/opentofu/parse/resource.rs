//! One entry of a plan's `resource_changes` or `resource_drift`.

use serde::Deserialize;

use crate::adapters::{
    compare::push_segment,
    json::{BadJson, Json, Segment, Shape, Text},
    opentofu::address::push_key,
    sides::{Mask, Sides},
};
use crate::core::diff::{Change, Effect, Key};

#[derive(Deserialize)]
pub struct Resource<'a> {
    #[serde(borrow)]
    pub address: Text<'a>,
    previous_address: Option<Text<'a>>,
    module_address: Option<Text<'a>>,
    mode: Option<Text<'a>>,
    #[serde(rename = "type")]
    type_name: Text<'a>,
    deposed: Option<Text<'a>>,
    pub change: Delta<'a>,
}

#[derive(Deserialize)]
pub struct Delta<'a> {
    #[serde(borrow)]
    actions: Vec<Text<'a>>,
    before: Option<Json<'a>>,
    after: Option<Json<'a>>,
    after_unknown: Option<Json<'a>>,
    before_sensitive: Option<Json<'a>>,
    after_sensitive: Option<Json<'a>>,
    replace_paths: Option<Vec<Vec<Json<'a>>>>,
    pub importing: Option<Json<'a>>,
}

impl Resource<'_> {
    pub fn is_managed(&self) -> bool {
        !self.mode.as_ref().is_some_and(|mode| matches!(&*mode.0, "data" | "ephemeral"))
    }

    /// The resource's previous address, if a `moved` block moves it.
    pub fn moved_from(&self) -> Option<String> {
        let from = self.previous_address.as_ref()?;
        (!from.0.is_empty() && *from != self.address).then(|| from.0.to_string())
    }

    /// This resource's change. The name is the address without the type, so it keeps the module and the instance key.
    pub fn with(&self, effect: Effect) -> Change {
        let (address, type_name) = (&*self.address.0, &*self.type_name.0);
        let after_module =
            self.module_address.as_ref().filter(|module| !module.0.is_empty()).map_or(0, |module| module.0.len() + 1);
        let without_type = |at: usize| {
            let (module, rest) = address.split_at_checked(at)?;
            Some([module, rest.strip_prefix(type_name)?.strip_prefix('.')?].concat())
        };
        let searched = || without_type(address.find(&format!(".{type_name}."))? + 1);
        Change {
            address: self.address_in_diff(),
            type_name: type_name.to_owned(),
            name: without_type(after_module).or_else(searched).unwrap_or_else(|| address.to_owned())
                + &self.deposed_suffix(),
            effect,
            details: None,
        }
    }

    pub fn address_in_diff(&self) -> String {
        format!("{}{}", self.address.0, self.deposed_suffix())
    }

    fn deposed_suffix(&self) -> String {
        let key = self.deposed.as_ref().filter(|key| !key.0.is_empty());
        key.map(|Text(key)| format!(" deposed {key}")).unwrap_or_default()
    }
}

impl<'a> Delta<'a> {
    pub fn actions(&self) -> Vec<&str> {
        self.actions.iter().map(|action| &*action.0).collect()
    }

    pub fn sides(&self) -> Sides<'a> {
        Sides {
            old: self.before,
            new: self.after,
            unknown: Mask::new(self.after_unknown),
            sensitive: [Mask::new(self.before_sensitive), Mask::new(self.after_sensitive)],
        }
    }

    /// The id by which the object is imported, unless the provider marks its `id` as sensitive.
    pub fn import_id(&self) -> Result<Option<Json<'a>>, BadJson> {
        let Some(Shape::Map(fields)) = self.importing.map(Json::open).transpose()? else { return Ok(None) };
        for marks in self.sides().sensitive {
            if marks.is_set() || marks.at(&Segment::Key("id".into()))?.is_set() {
                return Ok(None);
            }
        }
        Ok(fields.into_iter().find(|(name, _)| name == "id").map(|(_, id)| id))
    }

    /// The paths that force a replace. Each is cut off at its first sensitive mark, because keys below are secret.
    pub fn replace_keys(&self) -> Result<Vec<Key>, BadJson> {
        let mut keys = Vec::new();
        for segments in self.replace_paths.iter().flatten() {
            let (mut path, mut marks) = (String::new(), self.sides().sensitive);
            for segment in segments {
                let segment = match (segment.open()?, segment.raw().parse()) {
                    (Shape::Text(key), _) => Segment::Key(key),
                    (_, Ok(index)) => Segment::Index(index),
                    // A set's member is addressed by its value.
                    _ => break,
                };
                push_segment(&mut path, &segment, push_key);
                marks = [marks[0].at(&segment)?, marks[1].at(&segment)?];
                if marks.iter().any(|mark| mark.is_set()) {
                    break;
                }
            }
            keys.extend((!path.is_empty()).then(|| Key::forcing(path)));
        }
        Ok(keys)
    }
}
