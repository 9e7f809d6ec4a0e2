//! Evaluates the functions that only rearrange a collection, and those that read a file.

use super::{
    Evaluator,
    sources::FILE_FUNCTIONS,
    value::{Kind, Members, Value},
};

impl Evaluator<'_> {
    pub(super) fn call(&self, name: &str, arguments: &[Value]) -> Value {
        let result = match (name.trim_start_matches("core::"), arguments) {
            ("sensitive", _) if !self.converter.covers_sensitive() => Some(Value::left_out()),
            ("sensitive" | "nonsensitive", [value]) => Some(value.clone()),
            ("toset", [items]) => Some(items.to_set()),
            ("merge", maps) => Some(merged(maps)),
            ("merge...", [maps]) => items_of(maps).map(merged),
            ("concat", lists) => {
                lists.iter().map(items_of).collect::<Option<Vec<_>>>().map(|lists| Value::list(lists.concat()))
            }
            ("flatten", [lists]) => flattened(lists).map(Value::list),
            ("lookup", [map, key, default @ ..]) => match (map.kind(), key.as_key()) {
                (Kind::Map(Members { known, rest: None }), Some(key)) => known.get(key).or(default.first()).cloned(),
                _ => Some(Value::opaque("lookup", default.iter().chain([&map.get(key)]))),
            },
            ("length", [collection]) => collection.entries().map(|all| Value::literal(&all.len().to_string())),
            ("keys", [map]) => map.entries().map(|all| Value::list(all.into_iter().map(|(key, _)| key).collect())),
            ("values" | "tolist", [collection]) => {
                collection.entries().map(|all| Value::list(all.into_iter().map(|(_, value)| value).collect()))
            }
            ("one", [list]) => items_of(list).filter(|items| items.len() == 1).map(|items| items[0].clone()),
            ("element", [list, index]) => element(list, index),
            (name, [path, ..]) if FILE_FUNCTIONS.contains(&name) => self
                .file_content(path)
                .map(|content| Value::opaque(&format!("read {name}"), [&content].into_iter().chain(&arguments[1..]))),
            _ => None,
        };
        result.unwrap_or_else(|| Value::opaque(&format!("call {name}"), arguments))
    }

    fn file_content(&self, path: &Value) -> Option<Value> {
        let Kind::Text(path) = path.kind() else { return None };
        let read = || self.converter.sources.digest_of_file(path).map_or(Value::literal("null"), |it| Value::text(&it));
        Some(self.once(&[], format!("file {path}"), read)).filter(|content| !content.is_null())
    }
}

fn items_of(list: &Value) -> Option<&[Value]> {
    match list.kind() {
        Kind::List(items) => Some(items),
        _ => None,
    }
}

fn merged(maps: &[Value]) -> Value {
    let mut members = Members::default();
    for map in maps.iter().filter(|map| !map.is_null()) {
        match map.kind() {
            Kind::Map(Members { known, rest: None }) => members.known.extend(known.clone()),
            _ => members.put_unknown(map),
        }
    }
    Value::map(members)
}

/// Gives `None` if an item may be a list whose length we do not know.
fn flattened(list: &Value) -> Option<Vec<Value>> {
    let mut flat = Vec::new();
    for item in items_of(list)? {
        match item.kind() {
            Kind::List(_) => flat.extend(flattened(item)?),
            Kind::Text(_) | Kind::Literal(_) | Kind::Map(Members { rest: None, .. }) => flat.push(item.clone()),
            _ => return None,
        }
    }
    Some(flat)
}

fn element(list: &Value, index: &Value) -> Option<Value> {
    let items = items_of(list)?;
    items.get(index.as_key()?.parse::<usize>().ok()?.checked_rem(items.len())?).cloned()
}
