//! Converts HCL's JSON syntax. A nested block looks like an object there, and we treat it as one.

use serde_json::Value;

use super::{Body, Expr, add_dynamic, native::parse_expression, object_of};

/// The top-level blocks that can feed a value, each with the number of its labels.
const BLOCKS: [(&str, usize); 6] =
    [("locals", 0), ("variable", 1), ("output", 1), ("module", 1), ("resource", 2), ("data", 2)];
const COMMENT: &str = "//";

/// The top-level blocks, each with its address.
pub fn parse(text: &str) -> Option<Vec<(String, Body)>> {
    let document: Value = serde_json::from_str(text).ok()?;
    let mut blocks = Vec::new();
    for (kind, value) in members(&document) {
        let Some((_, labels)) = BLOCKS.iter().find(|(known, _)| known == kind) else { continue };
        let mut found = vec![(kind.clone(), value)];
        for _ in 0..*labels {
            let below = found.iter().flat_map(|(address, value)| {
                members(value).map(move |(label, inner)| (format!("{address}.{label}"), inner))
            });
            found = below.collect();
        }
        for (address, value) in found {
            blocks.push((address, if kind == "variable" { variable(value)? } else { body(value)? }));
        }
    }
    Some(blocks)
}

/// A list of objects may stand wherever a block does.
fn objects(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter()
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    objects(value).filter_map(Value::as_object).flatten()
}

/// A variable's type is an expression in a string.
fn variable(value: &Value) -> Option<Body> {
    let mut body = body(value)?;
    if let Some(Expr::Text(text)) = body.get("type") {
        body.insert("type".to_owned(), parse_expression(text)?);
    }
    Some(body)
}

fn body(value: &Value) -> Option<Body> {
    let (dynamic, plain): (Vec<_>, Vec<_>) = members(value).partition(|(name, value)| is_dynamic(name, value));
    let mut found = Body::new();
    for (name, value) in plain.into_iter().filter(|(name, _)| *name != COMMENT) {
        found.insert(name.clone(), expression(value)?);
    }
    for (name, blocks) in dynamic.into_iter().flat_map(|(_, value)| members(value)) {
        for block in objects(blocks) {
            add_dynamic(&mut found, name, body(block)?);
        }
    }
    Some(found)
}

fn is_dynamic(name: &str, value: &Value) -> bool {
    let has_content = |block: &Value| block.get("for_each").is_some() && block.get("content").is_some();
    name == "dynamic" && {
        let mut blocks = members(value).flat_map(|(_, blocks)| objects(blocks)).peekable();
        blocks.peek().is_some() && blocks.all(has_content)
    }
}

fn expression(value: &Value) -> Option<Expr> {
    Some(match value {
        Value::String(text) => template(text)?,
        Value::Array(items) => Expr::List(items.iter().map(expression).collect::<Option<_>>()?),
        Value::Object(pairs) if pairs.iter().any(|(name, value)| is_dynamic(name, value)) => object_of(body(value)?),
        Value::Object(pairs) => {
            let pairs = pairs.iter().map(|(key, value)| Some((template(key)?, expression(value)?)));
            Expr::Object(pairs.collect::<Option<_>>()?)
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => Expr::Literal(value.to_string()),
    })
}

/// Parses the string as a heredoc, and takes out the line break that a heredoc adds.
fn template(text: &str) -> Option<Expr> {
    if !text.contains("${") && !text.contains("%{") {
        return Some(Expr::Text(text.to_owned()));
    }
    let Expr::Template(mut pieces) = parse_expression(&format!("<<END_OF_THE_TEMPLATE\n{text}\nEND_OF_THE_TEMPLATE"))?
    else {
        return None;
    };
    if let Some(Expr::Text(last)) = pieces.last_mut() {
        last.pop();
    }
    pieces.retain(|piece| !matches!(piece, Expr::Text(text) if text.is_empty()));
    Some(Expr::Template(pieces))
}
