//! Evaluates an expression as far as the files alone allow.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeSet, HashMap},
};

use super::{
    functions,
    hcl::{Body, Expr, Operator},
    paths,
    value::Value,
};
use crate::core::partial_text::PartialText;

/// We stop evaluating at this depth, because locals can refer to each other in a chain of any length.
const MAX_NESTED: usize = 100;

/// The names and functions that a kind of file, such as a module or a Terragrunt config, adds to HCL.
pub trait Language {
    fn name(&self, name: &str) -> Option<Value>;

    fn function(&self, _name: &str, _args: &[Value]) -> Option<Value> {
        None
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Binding<'a> {
    Local(&'a str),
    /// The variable of a `for`. We treat all loops that use the same name as one loop.
    Element(&'a str),
}

pub struct Evaluator<'a> {
    language: &'a dyn Language,
    bindings: HashMap<Binding<'a>, Vec<&'a Expr>>,
    known: RefCell<HashMap<Binding<'a>, Value>>,
    depth: Cell<usize>,
}

impl<'a> Evaluator<'a> {
    pub fn new(language: &'a dyn Language, bodies: impl IntoIterator<Item = &'a Body>) -> Self {
        let mut bindings: HashMap<_, Vec<_>> = HashMap::new();
        for body in bodies {
            for (name, value) in body.blocks("locals").flat_map(|block| &block.body.attributes) {
                bindings.entry(Binding::Local(name)).or_default().push(value);
            }
            body.walk(&mut |expr| {
                if let Expr::For(each) = expr {
                    bindings.entry(Binding::Element(&each.element)).or_default().push(&each.over);
                }
            });
        }
        Self { language, bindings, known: RefCell::default(), depth: Cell::new(0) }
    }

    pub fn value(&self, expr: &'a Expr) -> Value {
        if self.depth.get() >= MAX_NESTED {
            return Value::unknown();
        }
        self.depth.update(|depth| depth + 1);
        let value = self.evaluate(expr).unwrap_or_else(Value::unknown);
        self.depth.update(|depth| depth - 1);
        value
    }

    /// The attributes and blocks of a body as one map.
    pub fn members(&self, body: &'a Body) -> Value {
        let attributes = body.attributes.iter().map(|(key, value)| (key, self.value(value)));
        Value::map(attributes.chain(body.blocks.iter().map(|block| (&block.kind, self.members(&block.body)))))
    }

    pub fn locals(&self) -> Value {
        Value::map(self.bindings.keys().filter_map(|binding| match binding {
            Binding::Local(name) => Some((*name, self.bound(*binding)?)),
            Binding::Element(_) => None,
        }))
    }

    /// Visits the expression, and the expressions of all the locals that it uses.
    pub fn trace(&self, expr: &'a Expr, visit: &mut impl FnMut(&'a Expr)) {
        let (mut pending, mut seen) = (vec![expr], BTreeSet::new());
        while let Some(expr) = pending.pop() {
            expr.walk(&mut |part| {
                visit(part);
                if let Some(("local", name)) = part.reference()
                    && seen.insert(name)
                {
                    pending.extend(self.bindings.get(&Binding::Local(name)).into_iter().flatten());
                }
            });
        }
    }

    /// The paths that the expression reads, if it calls a function that reads files.
    pub fn paths_read_by(&self, expr: &'a Expr) -> Vec<PartialText> {
        let Expr::Call(name, args) = expr else { return Vec::new() };
        let reads = name.starts_with("file")
            || matches!(name.as_str(), "templatefile" | "read_tfvars_file" | "sops_decrypt_file" | "mark_as_read");
        match args.as_slice() {
            [dir, glob] if name == "fileset" => {
                let names = self.value(glob).map_texts(paths::sketch_of_glob);
                self.value(dir).then(&Value::text("/")).then(&names).texts()
            }
            [first, ..] if reads => self.value(first).texts(),
            _ => Vec::new(),
        }
    }

    fn bound(&self, binding: Binding<'a>) -> Option<Value> {
        if let Some(value) = self.known.borrow().get(&binding) {
            return Some(value.clone());
        }
        let values = self.bindings.get(&binding)?.iter().map(|expr| self.value(expr));
        // A local that refers back to itself finds this placeholder, which ends the recursion.
        self.known.borrow_mut().insert(binding, Value::unknown());
        let value = match binding {
            Binding::Local(_) => Value::one_of(values),
            Binding::Element(_) => Value::one_of(values.flat_map(|collection| collection.elements())),
        };
        self.known.borrow_mut().insert(binding, value.clone());
        Some(value)
    }

    /// Whatever a marked value decides is itself marked.
    fn evaluate(&self, expr: &'a Expr) -> Option<Value> {
        let all = |parts: &'a [Expr]| parts.iter().map(|part| self.value(part)).collect::<Vec<_>>();
        match expr {
            Expr::Text(text) => Some(Value::text(text)),
            Expr::Template(parts) if parts.len() == 1 => Some(self.value(&parts[0])),
            Expr::Template(parts) => {
                Some(parts.iter().fold(Value::text(""), |text, part| text.then(&self.value(part))))
            }
            Expr::List(items) => Some(Value::List(all(items).into())),
            Expr::Object(pairs) => Some(self.object(pairs)),
            Expr::Name(name) => self.bound(Binding::Element(name)).or_else(|| self.language.name(name)),
            Expr::Get(value, steps) => {
                let (start, steps) = match expr.reference() {
                    Some(("local", name)) => (self.bound(Binding::Local(name))?, &steps[1..]),
                    _ => (self.value(value), &steps[..]),
                };
                let get = |value: Value, step: Value| {
                    Value::marks_in([&value, &step]).unwrap_or_else(|| value.get(step.whole()))
                };
                Some(all(steps).into_iter().fold(start, get))
            }
            Expr::Call(name, args) => {
                let args = all(args);
                let result = functions::call(name, &args).or_else(|| self.language.function(name, &args));
                Value::marks_in(args.iter().chain(&result)).or(result)
            }
            Expr::Conditional(parts) => {
                let condition = self.value(&parts[0]);
                Some(Value::marks_in([&condition]).unwrap_or_else(|| match condition.truth() {
                    Some(holds) => self.value(&parts[if holds { 1 } else { 2 }]),
                    None => Value::one_of(all(&parts[1..])),
                }))
            }
            Expr::Operation(operator, operands) => {
                let operands = all(operands);
                Value::marks_in(&operands).or_else(|| Some(Value::text(operate(*operator, &operands)?.to_string())))
            }
            Expr::For(each) => Some(Value::Each([self.value(&each.gives)].into())),
            Expr::Other(_) => None,
        }
    }

    fn object(&self, pairs: &'a [(Expr, Expr)]) -> Value {
        let values: Vec<Value> = pairs.iter().map(|(_, value)| self.value(value)).collect();
        let keys: Option<Vec<String>> =
            pairs.iter().map(|(key, _)| Some(self.value(key).whole()?.to_owned())).collect();
        match keys {
            Some(keys) => Value::map(keys.into_iter().zip(values)),
            None => Value::Each(values.into()),
        }
    }
}

fn operate(operator: Operator, operands: &[Value]) -> Option<bool> {
    let truths: Vec<Option<bool>> = operands.iter().map(Value::truth).collect();
    let decided_by = |truth: bool| match truths.contains(&Some(truth)) {
        true => Some(truth),
        false => (!truths.contains(&None)).then_some(!truth),
    };
    match (operator, operands) {
        (Operator::Or, _) => decided_by(true),
        (Operator::And, _) => decided_by(false),
        (Operator::Not, [only]) => Some(!only.truth()?),
        (Operator::Equal, [left, right]) => Some(left.whole()? == right.whole()?),
        (Operator::Unequal, [left, right]) => Some(left.whole()? != right.whole()?),
        _ => None,
    }
}
