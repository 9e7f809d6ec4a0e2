//! Gives a variable its value, as its declaration converts it.

use super::{
    Evaluator, Instance, Scope,
    code::{Body, Expr},
    instance::InstanceKey,
    value::{Kind, Members, Value},
};
use crate::adapters::json::Json;

impl Evaluator<'_> {
    pub(super) fn variable(&self, module: &[(String, InstanceKey)], name: &str) -> Value {
        self.once(module, format!("var {name}"), || {
            let scope = Scope::of_module(module);
            let Some(declaration) = self.block(module, &["variable", name]) else {
                return self.undeclared(module, name);
            };
            if self.is_left_out(declaration, scope) {
                return Value::left_out();
            }
            let setting = |key: &str| Some(self.value(declaration.get(key)?, scope));
            let default = || setting("default").unwrap_or_else(|| Value::literal("null"));
            let value = match self.given(module, name) {
                None => default(),
                Some(given) if setting("nullable").is_some_and(|it| it.as_bool() != Some(true)) => {
                    or_default(given, default())
                }
                Some(given) => given,
            };
            match declaration.get("type") {
                Some(kind) => self.converted(value, kind),
                None => value,
            }
        })
    }

    /// A variable whose declaration is in an unparsed file, so that it may be sensitive or have a default.
    fn undeclared(&self, module: &[(String, InstanceKey)], name: &str) -> Value {
        let given = self.converter.covers_sensitive().then(|| self.given(module, name)).flatten();
        let texts = self.code(module).into_iter().flat_map(|code| &code.unparsed).map(|text| Value::text(text));
        Value::opaque("undeclared", &Vec::from_iter(texts.chain(given)))
    }

    /// Whether a variable or an output is kept out of the fingerprint. An ephemeral value may differ in every run.
    pub(super) fn is_left_out(&self, declaration: &Body, scope: Scope<'_>) -> bool {
        let says = |key: &str| declaration.get(key).is_some_and(|it| self.value(it, scope).as_bool() != Some(false));
        says("ephemeral") || (says("sensitive") && !self.converter.covers_sensitive())
    }

    /// What the module's call gives the variable, or the plan in the case of the root module.
    fn given(&self, module: &[(String, InstanceKey)], name: &str) -> Option<Value> {
        let Some(((call, key), caller)) = module.split_last() else {
            let with_unknowns = self.converter.sources.variable(name).map(Json::of);
            return self
                .planned
                .variables
                .get(name)
                .map(|variable| self.converter.variable(with_unknowns.or(variable.value)));
        };
        let names = ["module", call];
        let Some(arguments) = self.block(caller, &names) else { return self.unparsed(caller) };
        let scope = Scope { module: caller, instance: Some(Instance { names: &names, key }), binding: None };
        Some(self.value(arguments.get(name)?, scope))
    }

    /// Stands for anything that a module's unparsed files may declare: their text, and all that the module is given.
    pub(super) fn unparsed(&self, module: &[(String, InstanceKey)]) -> Option<Value> {
        let texts = Some(&self.code(module)?.unparsed).filter(|texts| !texts.is_empty())?;
        Some(self.once(module, "unparsed".to_owned(), || {
            let names: Vec<&String> = match module.split_last() {
                None => self.planned.variables.keys().collect(),
                Some(((call, _), caller)) => {
                    self.block(caller, &["module", call]).into_iter().flat_map(Body::keys).collect()
                }
            };
            let variables = names.into_iter().map(|name| self.variable(module, name));
            Value::opaque("unparsed", &Vec::from_iter(texts.iter().map(|text| Value::text(text)).chain(variables)))
        }))
    }

    /// Converts a value to a type, and fills in the defaults of its optional attributes.
    fn converted(&self, value: Value, kind: &Expr) -> Value {
        let (name, inner) = match kind {
            _ if value.is_null() => return value,
            Expr::Name(name) => return as_primitive(value, name),
            Expr::Call(name, arguments) if !arguments.is_empty() => (name.as_str(), &arguments[0]),
            _ => return value,
        };
        let each = |items: &[Value]| Value::list(items.iter().map(|it| self.converted(it.clone(), inner)).collect());
        match (name, value.kind(), inner) {
            ("optional", ..) => self.converted(value, inner),
            ("list", Kind::List(items) | Kind::Set(Some(items)), _) => each(items),
            ("set", Kind::List(items) | Kind::Set(Some(items)), _) => each(items).to_set(),
            ("map", Kind::Map(Members { known, rest: None }), _) => {
                Value::object(known.iter().map(|(key, member)| (key.as_str(), self.converted(member.clone(), inner))))
            }
            ("object", Kind::Map(Members { known, rest: None }), Expr::Object(attributes)) => {
                Value::object(attributes.iter().filter_map(|(name, kind)| {
                    let Expr::Text(name) = name else { return None };
                    Some((name.as_str(), self.attribute(known.get(name), kind)))
                }))
            }
            _ => {
                let converted = Value::opaque("convert", [&value, &self.value(kind, Scope::of_module(&[]))]);
                if name == "set" { converted.to_set() } else { converted }
            }
        }
    }

    fn attribute(&self, given: Option<&Value>, kind: &Expr) -> Value {
        let given = given.cloned().unwrap_or_else(|| Value::literal("null"));
        let value = match kind {
            Expr::Call(name, arguments) if name == "optional" && arguments.len() == 2 => {
                or_default(given, self.value(&arguments[1], Scope::of_module(&[])))
            }
            _ => given,
        };
        self.converted(value, kind)
    }
}

/// The default takes the place of null.
fn or_default(given: Value, default: Value) -> Value {
    match given.kind() {
        _ if given.is_null() => default,
        Kind::Opaque | Kind::Set(None) | Kind::Map(Members { rest: Some(_), .. }) => {
            Value::opaque("or", [&given, &default])
        }
        _ => given,
    }
}

fn as_primitive(value: Value, kind: &str) -> Value {
    match (kind, value.as_key()) {
        ("string", Some(text)) => Value::text(text),
        ("number" | "bool", Some(text)) if text != "null" => Value::literal(text),
        _ => value,
    }
}
