//! Finds the origin of a value that a plan does not know yet: a digest of its known inputs.
//!
//! The plan says only that `"${var.who}:${bucket.id}"` is unknown. So we evaluate the code ourselves, as far as it is
//! simple, with the values in the plan. Where it is not, the result is a digest of the operation and all its operands.
//! Evaluating more only narrows the origin, to the one member of a map or the one arm of a condition that matters.
//!
//! Reviews store these digests. So a change to what is evaluated, or to any label, is a new version of the fingerprint.

mod code;
mod expressions;
mod functions;
mod instance;
mod loops;
mod planned;
mod references;
mod sources;
mod value;
mod variables;

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::{BTreeMap, HashMap},
};

use code::{Body, Module};
use instance::{BlockAddress, InstanceKey, ModulePath, module_key};
pub use planned::PlanParts;
use planned::{Converter, Planned};
pub use sources::Sources;
use value::Value;

use crate::adapters::{
    compare::Origins,
    json::{BadJson, Segment},
    sensitive::Secrets,
};
use crate::core::diff::ValueRules;

pub struct Evaluator<'a> {
    /// Each module's files, which are parsed when they are first needed.
    modules: HashMap<&'a str, (&'a BTreeMap<String, String>, OnceCell<Module>)>,
    planned: Planned<'a>,
    converter: Converter<'a>,
    /// The value of each name that has been evaluated in an instance of a module.
    evaluated: RefCell<HashMap<(ModulePath, String), Value>>,
    /// How many expressions are being evaluated, one inside the other.
    depth: Cell<usize>,
}

/// Where an expression stands.
#[derive(Clone, Copy)]
struct Scope<'s> {
    module: &'s [(String, InstanceKey)],
    /// The instance of the resource or module call that has the expression.
    instance: Option<Instance<'s>>,
    /// The innermost variable of a loop or of a dynamic block.
    binding: Option<&'s Binding<'s>>,
}

#[derive(Clone, Copy)]
struct Instance<'s> {
    names: &'s [&'s str],
    key: &'s InstanceKey,
}

struct Binding<'s> {
    name: &'s str,
    value: Value,
    outer: Option<&'s Binding<'s>>,
}

/// The origins of the unknown values in one instance of a resource, or in the root module's outputs.
pub struct OriginsOf<'e> {
    evaluator: &'e Evaluator<'e>,
    owner: Owner,
    /// By path. All indexes are 0 here, because the items of a list share their origin.
    found: RefCell<BTreeMap<Vec<Segment<'static>>, Option<[u8; 32]>>>,
}

enum Owner {
    Resource(BlockAddress, InstanceKey),
    Outputs,
}

impl<'a> Evaluator<'a> {
    pub fn new(
        sources: &'a Sources,
        plan: &PlanParts<'a>,
        secrets: &'a Secrets<'a>,
        rules: &'a ValueRules,
    ) -> Result<Self, BadJson> {
        Ok(Self {
            modules: sources.code().map(|(key, files)| (key, (files, OnceCell::new()))).collect(),
            planned: Planned::read(plan)?,
            converter: Converter { rules, secrets, sources },
            evaluated: RefCell::default(),
            depth: Cell::new(0),
        })
    }

    /// `address` is that of an instance.
    pub fn of_resource(&self, address: &str) -> Option<OriginsOf<'_>> {
        let (block, key) = BlockAddress::parse(address)?;
        Some(OriginsOf { evaluator: self, owner: Owner::Resource(block, key), found: RefCell::default() })
    }

    /// The paths of these origins start with the output's name.
    pub fn of_outputs(&self) -> OriginsOf<'_> {
        OriginsOf { evaluator: self, owner: Owner::Outputs, found: RefCell::default() }
    }

    fn code(&self, module: &[(String, InstanceKey)]) -> Option<&Module> {
        let (files, parsed) = self.modules.get(module_key(module).as_str())?;
        Some(parsed.get_or_init(|| Module::parse(files)))
    }

    fn block(&self, module: &[(String, InstanceKey)], names: &[&str]) -> Option<&Body> {
        self.code(module)?.block(names)
    }

    /// Evaluates each name only once. The tool refuses names that need each other, so we meet none that do.
    fn once(&self, module: &[(String, InstanceKey)], name: String, evaluate: impl FnOnce() -> Value) -> Value {
        let key = (module.to_vec(), name);
        if let Some(value) = self.evaluated.borrow().get(&key) {
            return value.clone();
        }
        self.evaluated.borrow_mut().insert(key.clone(), Value::opaque("circle", []));
        let value = evaluate();
        self.evaluated.borrow_mut().insert(key, value.clone());
        value
    }

    fn origin(&self, owner: &Owner, path: &[Segment<'_>]) -> Option<Value> {
        let (name, below) = path.split_first().and_then(|(first, below)| Some((first.as_key()?, below)))?;
        let Owner::Resource(block, key) = owner else { return self.output(&[], name).part_at(below) };
        let (module, names) = (block.module.as_slice(), block.names.each_ref().map(String::as_str));
        let scope = Scope { module, instance: Some(Instance { names: &names, key }), binding: None };
        let Some(body) = self.block(module, &names) else { return self.unparsed(module) };
        let attribute = body.get(name)?;
        self.once(module, format!("{names:?} {key:?} {name}"), || self.value(attribute, scope)).part_at(below)
    }
}

impl<'s> Scope<'s> {
    fn of_module(module: &'s [(String, InstanceKey)]) -> Self {
        Self { module, instance: None, binding: None }
    }
}

impl Origins for OriginsOf<'_> {
    fn origin_at(&self, path: &[Segment<'_>]) -> Option<[u8; 32]> {
        let owned = |segment: &Segment<'_>| match segment.as_key() {
            Some(key) => Segment::Key(key.to_owned().into()),
            None => Segment::Index(0),
        };
        let mut found = self.found.borrow_mut();
        let entry = found.entry(path.iter().map(owned).collect());
        *entry.or_insert_with(|| self.evaluator.origin(&self.owner, path).map(|origin| *origin.digest()))
    }
}
