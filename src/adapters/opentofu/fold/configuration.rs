//! The code behind a value that a plan does not know yet, as far as the plan's `configuration` tells it.
//!
//! Of an expression it keeps only the references, or the value of a constant. It holds no locals and no dynamic blocks.

use std::{
    borrow::Cow,
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use serde::Deserialize;

use super::address::names_in;
use crate::{
    adapters::{
        compare::Expressions,
        json::{BadJson, Json, Segment, Shape},
    },
    core::diff::code::{self, Digest},
};

#[derive(Default)]
pub struct Configuration<'a> {
    /// By the names of the calls that lead to each. The root module has none.
    modules: HashMap<Vec<String>, Module<'a>>,
    /// The instances of a resource share their code, so it is traced once for all.
    traced: RefCell<HashMap<Question, Option<Digest>>>,
}

struct Module<'a> {
    /// By address, with the module calls among them as `module.<name>`.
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

/// A nested block has other keys than these, and so does not parse as one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Expression<'a> {
    #[serde(default)]
    references: Vec<String>,
    #[serde(borrow)]
    constant_value: Option<Json<'a>>,
}

/// The code of one resource or one root output.
pub struct Code<'c> {
    configuration: &'c Configuration<'c>,
    owner: Owner,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Owner {
    Resource { module: Vec<String>, address: String },
    Output(String),
}

#[derive(PartialEq, Eq, Hash)]
struct Question {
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
        let mut open = vec![(Vec::new(), root.unwrap_or_default())];
        while let Some((path, NestedModule { resources, module_calls, outputs, variables })) = open.pop() {
            let mut blocks: HashMap<String, Block<'a>> =
                resources.into_iter().map(|block| (block.address.clone(), block)).collect();
            for (name, mut call) in module_calls {
                open.push((child(&path, &name), call.module.take().map(|module| *module).unwrap_or_default()));
                call.address = format!("module.{name}");
                blocks.insert(call.address.clone(), call);
            }
            configuration.modules.insert(path, Module { blocks, outputs, variables });
        }
        Ok(configuration)
    }

    /// `address` is that of an instance, such as `module.a["x"].aws_vpc.b[0]`.
    pub fn of_resource(&self, address: &str) -> Code<'_> {
        let names = names_in(address);
        let (calls, own) = names.split_at(names.len().saturating_sub(2));
        let module = calls.iter().skip(1).step_by(2).map(|name| (*name).to_owned()).collect();
        Code { configuration: self, owner: Owner::Resource { module, address: own.join(".") } }
    }

    pub fn of_output(&self, name: &str) -> Code<'_> {
        Code { configuration: self, owner: Owner::Output(name.to_owned()) }
    }

    fn trace(&self, question: &Question) -> Option<Digest> {
        let mut trace = Trace { configuration: self, order: question.order, open: Vec::new(), seen: BTreeSet::new() };
        match &question.owner {
            Owner::Output(name) => trace.push_output(&[], name),
            Owner::Resource { module, address } => {
                let block = self.modules.get(module)?.blocks.get(address)?;
                for expression in expressions_at(block.expressions?, &question.keys) {
                    trace.push(module, Some(block), Some(expression));
                }
            }
        }
        (!trace.open.is_empty()).then(|| trace.digest())
    }
}

impl Expressions for Code<'_> {
    fn behind(&self, path: &[Segment<'_>]) -> Option<Digest> {
        let keys: Vec<String> = path.iter().filter_map(Segment::as_key).map(str::to_owned).collect();
        let is_in_a_map = keys.len() > 1 && keys.len() == path.len();
        let order = if is_in_a_map { ReferenceOrder::AsWritten } else { ReferenceOrder::Sorted };
        let question = Question { owner: self.owner.clone(), keys, order };
        *self
            .configuration
            .traced
            .borrow_mut()
            .entry(question)
            .or_insert_with_key(|asked| self.configuration.trace(asked))
    }
}

/// Follows references through module variables, module outputs, `for_each` and data sources.
/// It stops at a resource, whose own change is in the diff.
struct Trace<'c> {
    configuration: &'c Configuration<'c>,
    order: ReferenceOrder,
    open: Vec<Found<'c>>,
    /// The references that have been followed, each with its module.
    seen: BTreeSet<(Vec<String>, String)>,
}

/// An expression, or a block of them, with where it stands.
struct Found<'c> {
    module: Vec<String>,
    block: Option<&'c Block<'c>>,
    expression: Json<'c>,
}

impl<'c> Trace<'c> {
    fn digest(mut self) -> Digest {
        let mut text = String::new();
        while let Some(found) = self.open.pop() {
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
        code::hash_text(&text)
    }

    /// Queues what the reference stands for. A variable that its call does not set gives its default.
    fn follow(&mut self, from: &Found<'c>, reference: &str, siblings: &[String]) -> Option<&'c str> {
        let module = self.configuration.modules.get(&from.module)?;
        let names = names_in(reference);
        // `each` means another thing in every block.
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
            // The tool lists the module beside each output that is read. On its own, it stands for all outputs.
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
        let Some(argument) = call.expressions.and_then(|arguments| member(arguments, name)) else {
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
        self.open.extend(expression.map(|expression| Found { module: module.to_vec(), block, expression }));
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

fn member<'c>(block: Json<'c>, key: &str) -> Option<Json<'c>> {
    block.open().ok()?.get(&Segment::Key(key.into()))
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
/// A set of blocks has another order in the plan than in the code, so every block of a list is taken.
fn expressions_at<'c>(block: Json<'c>, keys: &[String]) -> Vec<Json<'c>> {
    let Some((key, below)) = keys.split_first() else { return vec![block] };
    let Some(value) = member(block, key) else { return Vec::new() };
    match value.open() {
        Ok(Shape::List(blocks)) => blocks.into_iter().flat_map(|nested| expressions_at(nested, below)).collect(),
        _ if as_expression(value).is_some() => vec![value],
        _ => expressions_at(value, below),
    }
}
