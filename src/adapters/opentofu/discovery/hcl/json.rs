//! Parses HCL's JSON syntax, in which only a member's name tells a block from an attribute.

use serde_json::Value;

use super::{BadSource, Block, Body, Expr, native};

/// The blocks that discovery looks into, each with the number of its labels.
const BLOCKS: [(&str, usize); 18] = [
    ("locals", 0),
    ("terraform", 0),
    ("backend", 1),
    ("cloud", 0),
    ("workspaces", 0),
    ("encryption", 0),
    ("module", 1),
    ("variable", 1),
    ("resource", 2),
    ("data", 2),
    ("include", 1),
    ("dependency", 1),
    ("dependencies", 0),
    ("remote_state", 0),
    ("generate", 1),
    ("extra_arguments", 1),
    ("before_hook", 1),
    ("after_hook", 1),
];
/// Only these blocks contain other blocks from `BLOCKS`.
const OUTER_BLOCKS: [&str; 3] = ["terraform", "backend", "cloud"];

pub fn parse(text: &str, file: &str) -> Result<Body, BadSource> {
    let document: Value = serde_json::from_str(text).map_err(|error| BadSource::Syntax(error.line()))?;
    let is_var_file = file.ends_with(".tfvars.json");
    Ok(body(&document, if is_var_file { &[] } else { &BLOCKS }))
}

fn body(value: &Value, kinds: &[(&str, usize)]) -> Body {
    let mut body = Body::default();
    for (key, value) in members(value) {
        match kinds.iter().find(|(kind, _)| kind == key) {
            // An include may have no label.
            Some(("include", _)) if value["path"].is_string() => add_blocks(&mut body, key, &[], 0, value),
            Some((_, labels)) => add_blocks(&mut body, key, &[], *labels, value),
            None => body.attributes.push((key.clone(), expression(value))),
        }
    }
    body
}

fn add_blocks(to: &mut Body, kind: &str, labels: &[&str], labels_left: usize, value: &Value) {
    if labels_left > 0 {
        for (label, inner) in members(value) {
            add_blocks(to, kind, &[labels, &[label]].concat(), labels_left - 1, inner);
        }
        return;
    }
    let kinds: &[_] = if OUTER_BLOCKS.contains(&kind) { &BLOCKS } else { &[] };
    to.blocks.extend(objects(value).map(|object| Block::new(kind, labels, body(object, kinds))));
}

/// A list of objects may stand wherever an object does.
fn objects(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter()
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    objects(value).filter_map(Value::as_object).flatten()
}

fn expression(value: &Value) -> Expr {
    match value {
        Value::String(text) if text.contains("${") || text.contains("%{") => native::parse_template(text),
        Value::String(text) => Expr::Text(text.clone()),
        Value::Array(items) => Expr::List(items.iter().map(expression).collect()),
        Value::Object(pairs) => {
            Expr::Object(pairs.iter().map(|(key, value)| (Expr::Text(key.clone()), expression(value))).collect())
        }
        Value::Null => Expr::Other(Vec::new()),
        Value::Bool(_) | Value::Number(_) => Expr::Text(value.to_string()),
    }
}
