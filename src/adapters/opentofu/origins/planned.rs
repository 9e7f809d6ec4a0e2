//! The values that a plan has: those of the root module's variables, of resources and of data sources.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Deserialize;

use super::{
    instance::{BlockAddress, InstanceKey, ModulePath},
    sources::Sources,
    value::{Members, Value},
};
use crate::adapters::{
    compare::push_segment,
    json::{BadJson, Json, Shape},
    opentofu::{address::push_key, redirect::UNKNOWN_OUTPUT},
    sensitive::Secrets,
    sides::{Mask, Sides, check_depth},
};
use crate::core::diff::{FingerprintMode, ValueRules, pattern::any_matches};

/// The parts of a plan's JSON that hold these values.
pub struct PlanParts<'a> {
    pub variables: Option<Json<'a>>,
    pub resource_changes: &'a [Json<'a>],
    pub prior_state: Option<Json<'a>>,
}

#[derive(Default)]
pub struct Planned<'a> {
    pub variables: BTreeMap<String, Variable<'a>>,
    pub objects: HashMap<BlockAddress, BTreeMap<InstanceKey, Sides<'a>>>,
    /// The instances of each module call that have objects, under the calling module and the call's name.
    pub module_instances: HashMap<(ModulePath, String), BTreeSet<InstanceKey>>,
}

#[derive(Deserialize)]
pub struct Variable<'a> {
    #[serde(borrow)]
    pub value: Option<Json<'a>>,
}

#[derive(Deserialize)]
struct Resource<'a> {
    address: String,
    #[serde(borrow)]
    change: Delta<'a>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    after: Option<Json<'a>>,
    after_unknown: Option<Json<'a>>,
    after_sensitive: Option<Json<'a>>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct StateModule<'a> {
    #[serde(borrow)]
    resources: Vec<StateObject<'a>>,
    child_modules: Vec<StateModule<'a>>,
}

#[derive(Deserialize)]
struct StateObject<'a> {
    address: String,
    #[serde(borrow)]
    values: Option<Json<'a>>,
    sensitive_values: Option<Json<'a>>,
}

impl<'a> Planned<'a> {
    pub fn read(parts: &PlanParts<'a>) -> Result<Self, BadJson> {
        let variables = parts.variables.map(Json::parse).transpose()?.unwrap_or_default();
        let mut planned = Self { variables, ..Self::default() };
        // A data source that was read while planning is only in the prior state.
        let mut root = parts.prior_state;
        for key in ["values", "root_module"] {
            root = root.map(|json| json.member(key)).transpose()?.flatten();
        }
        let mut modules: Vec<StateModule<'a>> = Vec::from_iter(root.map(Json::parse).transpose()?);
        while let Some(module) = modules.pop() {
            for object in module.resources {
                let address = BlockAddress::parse(&object.address).filter(|(block, _)| block.is_data());
                planned.add(address, object.values, None, object.sensitive_values);
            }
            modules.extend(module.child_modules);
        }
        for resource in parts.resource_changes {
            let Resource { address, change } = resource.parse()?;
            planned.add(BlockAddress::parse(&address), change.after, change.after_unknown, change.after_sensitive);
        }
        Ok(planned)
    }

    fn add(
        &mut self,
        address: Option<(BlockAddress, InstanceKey)>,
        new: Option<Json<'a>>,
        unknown: Option<Json<'a>>,
        sensitive: Option<Json<'a>>,
    ) {
        let (Some((block, key)), Some(_)) = (address, new) else { return };
        for (depth, (call, key)) in block.module.iter().enumerate() {
            let call = (block.module[..depth].to_vec(), call.clone());
            self.module_instances.entry(call).or_default().insert(key.clone());
        }
        let sides = Sides { old: None, new, unknown: Mask::new(unknown), sensitive: [Mask::new(sensitive); 2] };
        self.objects.entry(block).or_default().insert(key, sides);
    }
}

/// Converts a plan's values, and leaves out those that the fingerprint leaves out elsewhere too.
#[derive(Clone, Copy)]
pub struct Converter<'a> {
    pub rules: &'a ValueRules,
    pub secrets: &'a Secrets<'a>,
    pub sources: &'a Sources,
}

impl Converter<'_> {
    pub fn covers_sensitive(&self) -> bool {
        matches!(self.rules.fingerprint_mode, FingerprintMode::Keyed(_))
    }

    /// `unknown` stands for each part of the object that the plan does not know.
    pub fn object(&self, object: Sides<'_>, unknown: &Value) -> Value {
        self.convert(object, Some(String::new()), unknown, 0).unwrap_or_else(|_| Value::left_out())
    }

    pub fn variable(&self, value: Option<Json<'_>>) -> Value {
        let sides = Sides { new: value, ..Sides::default() };
        self.convert(sides, None, &Value::left_out(), 0).unwrap_or_else(|_| Value::left_out())
    }

    /// Only an object's properties have a `path`, which `ignoreValues` may list.
    fn convert(&self, sides: Sides<'_>, path: Option<String>, unknown: &Value, depth: usize) -> Result<Value, BadJson> {
        check_depth(depth)?;
        if sides.unknown.is_set() {
            return Ok(unknown.clone());
        }
        let Some(json) = sides.new else { return Ok(Value::literal("null")) };
        let is_ignored = depth > 0 && path.as_ref().is_some_and(|path| any_matches(&self.rules.ignore, path));
        if is_ignored || (!self.covers_sensitive() && (sides.is_sensitive() || self.secrets.is_copy(json))) {
            return Ok(Value::left_out());
        }
        let is_list = match json.open()? {
            Shape::Text(text) if text.contains(UNKNOWN_OUTPUT) => {
                return Ok(Value::opaque("unknown output", [&Value::text(&text)]));
            }
            Shape::Text(text) => return Ok(Value::text(&self.sources.without_checkout(&text))),
            Shape::Literal(_) => return Ok(Value::literal(json.raw())),
            shape => matches!(shape, Shape::List(_)),
        };
        let (mut items, mut members) = (Vec::new(), Members::default());
        for (segment, child) in sides.children()? {
            let mut path = path.clone();
            path.iter_mut().for_each(|path| push_segment(path, &segment, push_key));
            let value = self.convert(child, path, unknown, depth + 1)?;
            match segment.as_key() {
                Some(key) => drop(members.known.insert(key.to_owned(), value)),
                None => items.push(value),
            }
        }
        Ok(if is_list { Value::list(items) } else { Value::map(members) })
    }
}
