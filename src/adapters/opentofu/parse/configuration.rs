//! Finds the code that sets a value which the plan does not know yet, so that the fingerprint can cover the code.
//!
//! The plan's `configuration` has only an expression's references or constant value, and no locals or dynamic blocks.
//! `origins` covers those, and the values.

use std::{
    borrow::Cow,
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use serde::Deserialize;

use crate::adapters::{
    compare::Expressions,
    json::{BadJson, Json, Segment, Shape},
    opentofu::{address::names_in, redirect::AS_WRITTEN},
};
use crate::core::diff::{Digest, hash};

#[derive(Default)]
pub struct Configuration<'a> {
    /// Each module, under the names of the calls that lead to it. The root module's key is empty.
    modules: HashMap<Vec<String>, Module<'a>>,
    /// The instances of a resource share their code, so we trace the code once for all of them.
    traced: RefCell<HashMap<TraceKey, Option<Digest>>>,
}

struct Module<'a> {
    /// The blocks by address. A module call is under `module.<name>`.
    blocks: HashMap<String, Block<'a>>,
    outputs: BTreeMap<String, Declaration<'a>>,
    variables: HashMap<String, Declaration<'a>>,
}

#[derive(Deserialize)]
struct Root<'a> {
    #[serde(borrow)]
    root_module: Option<NestedModule<'a>>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct NestedModule<'a> {
    #[serde(borrow)]
    resources: Vec<Block<'a>>,
    module_calls: BTreeMap<String, Block<'a>>,
    outputs: BTreeMap<String, Declaration<'a>>,
    variables: HashMap<String, Declaration<'a>>,
}

/// A resource, a data source or a module call.
#[derive(Deserialize, Default)]
#[serde(default)]
struct Block<'a> {
    address: String,
    #[serde(borrow)]
    expressions: Option<Json<'a>>,
    for_each_expression: Option<Json<'a>>,
    module: Option<Box<NestedModule<'a>>>,
}

/// An output with its expression, or a variable with its default.
#[derive(Deserialize)]
struct Declaration<'a> {
    #[serde(borrow)]
    expression: Option<Json<'a>>,
    default: Option<Json<'a>>,
}

/// A nested block has other keys, so `deny_unknown_fields` tells a block from an expression.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Expression<'a> {
    #[serde(default)]
    references: Vec<String>,
    #[serde(borrow)]
    constant_value: Option<Json<'a>>,
}

/// The code of one resource or one root output.
pub struct BlockCode<'c> {
    configuration: &'c Configuration<'c>,
    owner: Owner,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Owner {
    Resource { module: Vec<String>, address: String },
    Output(String),
}

#[derive(PartialEq, Eq, Hash)]
struct TraceKey {
    owner: Owner,
    /// The keys on the way to the unknown leaf, without the indexes.
    keys: Vec<String>,
    order: ReferenceOrder,
}

/// The order of references tells which key of a map each one feeds. Elsewhere it cannot be trusted: an attribute
/// that is written as blocks lists its references in an order that may differ from plan to plan.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum ReferenceOrder {
    AsWritten,
    Sorted,
}

impl<'a> Configuration<'a> {
    pub fn read(json: Option<Json<'a>>) -> Result<Self, BadJson> {
        let mut configuration = Self::default();
        let root = json.map(Json::parse::<Root<'a>>).transpose()?.and_then(|root| root.root_module);
        let mut pending = vec![(Vec::new(), root.unwrap_or_default())];
        while let Some((path, NestedModule { resources, module_calls, outputs, variables })) = pending.pop() {
            let mut blocks: HashMap<String, Block<'a>> =
                resources.into_iter().map(|block| (block.address.clone(), block)).collect();
            // A read that we have redirected counts with the code that its author wrote.
            for (twin, as_written) in Vec::from_iter(blocks.extract_if(|address, _| address.ends_with(AS_WRITTEN))) {
                let read = blocks.get_mut(twin.trim_end_matches(AS_WRITTEN));
                read.into_iter().for_each(|read| read.expressions = as_written.expressions);
            }
            for (name, mut call) in module_calls {
                pending.push((child(&path, &name), call.module.take().map(|module| *module).unwrap_or_default()));
                call.address = format!("module.{name}");
                blocks.insert(call.address.clone(), call);
            }
            configuration.modules.insert(path, Module { blocks, outputs, variables });
        }
        Ok(configuration)
    }

    /// `address` is that of an instance, such as `module.a["x"].aws_vpc.b[0]`.
    pub fn of_resource(&self, address: &str) -> BlockCode<'_> {
        let names = names_in(address);
        let (calls, own) = names.split_at(names.len().saturating_sub(2));
        let module = calls.iter().skip(1).step_by(2).map(|name| (*name).to_owned()).collect();
        BlockCode { configuration: self, owner: Owner::Resource { module, address: own.join(".") } }
    }

    pub fn of_output(&self, name: &str) -> BlockCode<'_> {
        BlockCode { configuration: self, owner: Owner::Output(name.to_owned()) }
    }

    fn trace(&self, key: &TraceKey) -> Option<Digest> {
        let mut trace = Trace { configuration: self, order: key.order, pending: Vec::new(), seen: BTreeSet::new() };
        match &key.owner {
            Owner::Output(name) => trace.push_output(&[], name),
            Owner::Resource { module, address } => {
                let block = self.modules.get(module)?.blocks.get(address)?;
                for expression in expressions_at(block.expressions?, &key.keys) {
                    trace.push(module, Some(block), Some(expression));
                }
            }
        }
        (!trace.pending.is_empty()).then(|| trace.digest())
    }
}

impl Expressions for BlockCode<'_> {
    fn digest_at(&self, path: &[Segment<'_>]) -> Option<Digest> {
        let keys: Vec<String> = path.iter().filter_map(Segment::as_key).map(str::to_owned).collect();
        let is_in_a_map = keys.len() > 1 && keys.len() == path.len();
        let order = if is_in_a_map { ReferenceOrder::AsWritten } else { ReferenceOrder::Sorted };
        let key = TraceKey { owner: self.owner.clone(), keys, order };
        let mut traced = self.configuration.traced.borrow_mut();
        *traced.entry(key).or_insert_with_key(|key| self.configuration.trace(key))
    }
}

/// Follows references through module variables, module outputs, `for_each` and data sources.
/// The trace stops at a resource, because that resource's own change is in the diff.
struct Trace<'c> {
    configuration: &'c Configuration<'c>,
    order: ReferenceOrder,
    pending: Vec<Pending<'c>>,
    /// The references that have been followed, each with its module.
    seen: BTreeSet<(Vec<String>, String)>,
}

/// An expression or a block of expressions, with the module and the block that contain it.
struct Pending<'c> {
    module: Vec<String>,
    block: Option<&'c Block<'c>>,
    expression: Json<'c>,
}

impl<'c> Trace<'c> {
    fn digest(mut self) -> Digest {
        let mut text = String::new();
        while let Some(found) = self.pending.pop() {
            let Some(Expression { mut references, constant_value }) = as_expression(found.expression) else {
                for (key, expression) in members(found.expression) {
                    text += &format!("{key}\n");
                    self.push(&found.module, found.block, Some(expression));
                }
                continue;
            };
            if self.order == ReferenceOrder::Sorted {
                references.sort_unstable();
            }
            text += &format!("{} {}\n", serde_json::json!(references), constant_value.map_or("", Json::raw));
            for reference in &references {
                text.extend(self.follow(&found, reference, &references));
            }
        }
        hash::of_text(&text)
    }

    /// Queues the code that the reference points to. For a variable that the module call omits, gives its default.
    fn follow(&mut self, from: &Pending<'c>, reference: &str, siblings: &[String]) -> Option<&'c str> {
        let module = self.configuration.modules.get(&from.module)?;
        let names = names_in(reference);
        // `each` means something different in every block.
        let meaning =
            if names.first() == Some(&"each") { &format!("each of {}", from.block?.address) } else { reference };
        if !self.seen.insert((from.module.clone(), meaning.to_owned())) {
            return None;
        }
        match names[..] {
            ["each", ..] => self.push(&from.module, None, from.block?.for_each_expression),
            ["var", name] => return self.follow_variable(&from.module, module, name),
            ["data", kind, name] => {
                let block = module.blocks.get(&format!("data.{kind}.{name}"))?;
                self.push(&from.module, Some(block), block.expressions);
            }
            ["module", call, output] => self.push_output(&child(&from.module, call), output),
            // The tool also lists the module whenever an output is read. Only on its own does it mean all outputs.
            ["module", call] if !siblings.iter().any(|other| reads_output_of(other, call)) => {
                let called = child(&from.module, call);
                for output in self.configuration.modules.get(&called)?.outputs.keys() {
                    self.push_output(&called, output);
                }
            }
            _ => {}
        }
        None
    }

    /// The root module's variables come from outside the configuration.
    fn follow_variable(&mut self, path: &[String], module: &Module<'c>, name: &str) -> Option<&'c str> {
        let (call_name, caller) = path.split_last()?;
        let call = self.configuration.modules.get(caller)?.blocks.get(&format!("module.{call_name}"))?;
        let Some(argument) = call.expressions.and_then(|arguments| arguments.member(name).ok()?) else {
            return Some(module.variables.get(name)?.default?.raw());
        };
        self.push(caller, Some(call), Some(argument));
        None
    }

    fn push_output(&mut self, module: &[String], name: &str) {
        let output = self.configuration.modules.get(module).and_then(|module| module.outputs.get(name));
        self.push(module, None, output.and_then(|output| output.expression));
    }

    fn push(&mut self, module: &[String], block: Option<&'c Block<'c>>, expression: Option<Json<'c>>) {
        self.pending.extend(expression.map(|expression| Pending { module: module.to_vec(), block, expression }));
    }
}

fn reads_output_of(reference: &str, call: &str) -> bool {
    matches!(names_in(reference)[..], ["module", name, _, ..] if name == call)
}

fn child(module: &[String], call: &str) -> Vec<String> {
    [module, &[call.to_owned()]].concat()
}

fn as_expression(json: Json<'_>) -> Option<Expression<'_>> {
    if json.raw().starts_with('{') { json.parse().ok() } else { None }
}

/// The attributes of a block, or the blocks of a list.
fn members(json: Json<'_>) -> Vec<(Cow<'_, str>, Json<'_>)> {
    match json.open() {
        Ok(Shape::Map(attributes)) => attributes,
        Ok(Shape::List(blocks)) => blocks.into_iter().map(|block| (Cow::default(), block)).collect(),
        _ => Vec::new(),
    }
}

/// The expressions that set what lies at these keys of a block.
/// We take every block of a list, because the plan may order a set of blocks differently than the code does.
fn expressions_at<'c>(block: Json<'c>, keys: &[String]) -> Vec<Json<'c>> {
    let Some((key, below)) = keys.split_first() else { return vec![block] };
    let Ok(Some(value)) = block.member(key) else { return Vec::new() };
    match value.open() {
        Ok(Shape::List(blocks)) => blocks.into_iter().flat_map(|nested| expressions_at(nested, below)).collect(),
        _ if as_expression(value).is_some() => vec![value],
        _ => expressions_at(value, below),
    }
}
