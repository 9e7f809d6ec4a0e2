//! Gives each name in an expression its value.

use std::collections::BTreeMap;

use super::{
    Evaluator, Instance, Scope,
    code::{Expr, Step},
    instance::{BlockAddress, InstanceKey, module_key},
    sources::Sources,
    value::{Kind, Members, Value},
};

/// The arguments of a data source that do not go into what it reads.
const META_ARGUMENTS: [&str; 4] = ["count", "depends_on", "for_each", "lifecycle"];

impl Evaluator<'_> {
    /// The value of a reference that starts with the name `root`.
    pub(super) fn reference(&self, root: &str, steps: &[Step], scope: Scope<'_>) -> Value {
        let mut bindings = std::iter::successors(scope.binding, |binding| binding.outer);
        if let Some(binding) = bindings.find(|binding| binding.name == root) {
            return self.select(binding.value.clone(), steps, scope);
        }
        let module = scope.module;
        let names: Vec<&str> = steps.iter().map_while(name_of).collect();
        let (value, used) = match (root, names.as_slice()) {
            ("var", [name, ..]) => (self.variable(module, name), 1),
            ("local", [name, ..]) => (self.local(module, name), 1),
            ("each" | "count", [name, ..]) => (self.of_instance(name, scope), 1),
            ("path", ["module", ..]) => (Value::text(&Sources::dir_placeholder(&module_key(module))), 1),
            ("path", _) => (Value::text(&Sources::dir_placeholder("")), 1),
            ("module", [call, ..]) => (self.module_call(module, call, &steps[1..]), 1),
            ("data" | "resource", [kind, name, ..]) => (self.objects(module, [root, kind, name]), 2),
            (kind, [name, ..]) => (self.objects(module, ["resource", kind, name]), 1),
            (_, []) => (Value::opaque(&format!("name {root}"), []), 0),
        };
        self.select(value, steps.get(used..).unwrap_or_default(), scope)
    }

    fn local(&self, module: &[(String, InstanceKey)], name: &str) -> Value {
        self.once(module, format!("local {name}"), || {
            match self.block(module, &["locals"]).and_then(|locals| locals.get(name)) {
                Some(expr) => self.value(expr, Scope::of_module(module)),
                None => Value::opaque(&format!("local {name}"), &self.unparsed(module)),
            }
        })
    }

    pub(super) fn output(&self, module: &[(String, InstanceKey)], name: &str) -> Value {
        self.once(module, format!("output {name}"), || {
            let (output, scope) = (self.block(module, &["output", name]), Scope::of_module(module));
            match output.and_then(|output| Some((output, output.get("value")?))) {
                Some((output, _)) if self.is_left_out(output, scope) => Value::left_out(),
                Some((_, value)) => self.value(value, scope),
                None => Value::opaque(&format!("output {name}"), &self.unparsed(module)),
            }
        })
    }

    /// The value of a block's `for_each` or `count`.
    fn repetition(&self, module: &[(String, InstanceKey)], names: &[&str], argument: &str) -> Option<Value> {
        let expr = self.block(module, names)?.get(argument)?;
        Some(self.once(module, format!("{argument} {names:?}"), || self.value(expr, Scope::of_module(module))))
    }

    /// `each.key`, `each.value` or `count.index`.
    fn of_instance(&self, name: &str, scope: Scope<'_>) -> Value {
        let Some(Instance { names, key }) = scope.instance else { return Value::left_out() };
        let over = || self.repetition(scope.module, names, if name == "index" { "count" } else { "for_each" });
        let key = key.as_value().unwrap_or_else(|| Value::opaque("key", &over()));
        match (name == "value").then(over).flatten() {
            Some(over) if !matches!(over.kind(), Kind::Set(_) | Kind::List(_)) => over.get(&key),
            _ => key,
        }
    }

    /// All instances of a resource or a data source.
    fn objects(&self, module: &[(String, InstanceKey)], names: [&str; 3]) -> Value {
        self.once(module, format!("objects {names:?}"), || {
            let address = BlockAddress { module: module.to_vec(), names: names.map(str::to_owned) };
            let Some(instances) = self.planned.objects.get(&address) else {
                return Value::opaque(&format!("objects {}", names.join(".")), []);
            };
            let instances = instances.iter().map(|(key, object)| {
                // A resource's arguments reach the fingerprint through its own change. A data source that is read
                // during the deploy is not in the diff, so we add its arguments here.
                let code = (address.is_data() && object.unknown.any()).then(|| self.arguments(module, &names, key));
                let place = module.iter().cloned().chain([(names.join("."), key.clone())]);
                let place = place.flat_map(|(name, key)| [Some(Value::text(&name)), key.as_value()]).flatten();
                let unknown = Value::opaque("unknown", &Vec::from_iter(place.chain(code)));
                (key.clone(), self.converter.object(*object, &unknown))
            });
            collection(instances.collect(), None)
        })
    }

    fn arguments(&self, module: &[(String, InstanceKey)], names: &[&str], key: &InstanceKey) -> Value {
        let Some(body) = self.block(module, names) else { return Value::opaque("arguments", &self.unparsed(module)) };
        let scope = Scope { module, instance: Some(Instance { names, key }), binding: None };
        let arguments = body.iter().filter(|(name, _)| !META_ARGUMENTS.contains(&name.as_str()));
        Value::object(arguments.map(|(name, expr)| (name.as_str(), self.value(expr, scope))))
    }

    /// All instances of a module call. Two modules may each read an output of the other, so if the `steps` after the
    /// call's name pick one output, we evaluate no other.
    fn module_call(&self, module: &[(String, InstanceKey)], call: &str, steps: &[Step]) -> Value {
        let names = ["module", call];
        let [for_each, count] = ["for_each", "count"].map(|argument| self.repetition(module, &names, argument));
        let repetition = for_each.as_ref().or(count.as_ref());
        let picked = match (steps, repetition) {
            ([Step::Each(inside), ..], _) => inside.first().and_then(name_of),
            ([output, ..], None) | ([_, output, ..], Some(_)) => name_of(output),
            _ => None,
        };
        self.once(module, format!("module {call} {picked:?}"), || {
            let outputs =
                |key: &InstanceKey| self.outputs(&[module, &[(call.to_owned(), key.clone())]].concat(), picked);
            let Some(repetition) = repetition else { return outputs(&InstanceKey::Only) };
            let (keys, rest) = match (for_each.as_ref().and_then(keys_of), count.as_ref().and_then(indexes_of)) {
                (Some(keys), _) | (_, Some(keys)) => (keys, None),
                (None, None) => {
                    let planned = self.planned.module_instances.get(&(module.to_vec(), call.to_owned()));
                    let any = Value::opaque("instance", [repetition, &outputs(&InstanceKey::Any)]);
                    (planned.into_iter().flatten().cloned().collect(), Some(any))
                }
            };
            collection(keys.into_iter().map(|key| (key.clone(), outputs(&key))).collect(), rest)
        })
    }

    fn outputs(&self, module: &[(String, InstanceKey)], picked: Option<&str>) -> Value {
        let (names, rest) = match picked {
            Some(name) => (vec![name], None),
            None => (self.code(module).into_iter().flat_map(|code| code.outputs()).collect(), self.unparsed(module)),
        };
        let known = names.into_iter().map(|name| (name.to_owned(), self.output(module, name))).collect();
        Value::map(Members { known, rest })
    }
}

fn name_of(step: &Step) -> Option<&str> {
    match step {
        Step::Key(Expr::Text(name)) => Some(name),
        _ => None,
    }
}

fn keys_of(for_each: &Value) -> Option<Vec<InstanceKey>> {
    for_each.entries()?.iter().map(|(key, _)| Some(InstanceKey::Name(key.as_key()?.to_owned()))).collect()
}

fn indexes_of(count: &Value) -> Option<Vec<InstanceKey>> {
    Some((0..count.as_key()?.parse::<u16>().ok()?).map(|index| InstanceKey::Index(index.into())).collect())
}

/// The instances of a block as the code sees them: one object, a list or a map. `rest` stands for any others.
fn collection(mut instances: BTreeMap<InstanceKey, Value>, mut rest: Option<Value>) -> Value {
    if let Some(only) = instances.remove(&InstanceKey::Only) {
        return only;
    }
    let is_list = instances.keys().zip(0..).all(|(key, index)| *key == InstanceKey::Index(index));
    if is_list && rest.is_none() && !instances.is_empty() {
        return Value::list(instances.into_values().collect());
    }
    let mut known = BTreeMap::new();
    for (key, instance) in instances {
        match key.as_value().as_ref().and_then(Value::as_key) {
            Some(key) => drop(known.insert(key.to_owned(), instance)),
            None => rest = Some(Value::opaque("or", rest.iter().chain([&instance]))),
        }
    }
    Value::map(Members { known, rest })
}
