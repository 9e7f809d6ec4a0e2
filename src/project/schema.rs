//! The JSON schema of `sluiceway.yaml`.

use serde_json::{Map, Value, json};

use crate::adapters;
use crate::config::{
    fields::{Field, Kind},
    keys,
};

pub fn schema() -> Value {
    let mut schema = object(&[keys::TOP, keys::DEFAULTS]);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("sluiceway.yaml");
    schema
}

fn object(tables: &[&[Field]]) -> Value {
    let described = tables.iter().copied().flatten().map(|field| {
        let mut schema = of_kind(&field.kind);
        schema["description"] = json!(field.about);
        (field.key.to_owned(), schema)
    });
    json!({"type": ["object", "null"], "additionalProperties": false, "properties": described.collect::<Map<_, _>>()})
}

fn of_kind(kind: &Kind) -> Value {
    // `name: 2024` is a number to a YAML parser, and text to us.
    let scalar = json!({"type": ["string", "number", "boolean"]});
    match kind {
        Kind::Bool => json!({"type": "boolean"}),
        Kind::Text => scalar,
        Kind::Texts => json!({"anyOf": [scalar, {"type": ["array", "null"], "items": scalar}]}),
        Kind::TextsOr(table) => {
            let mut mapping = object(&[table]);
            mapping["required"] = table.iter().map(|field| field.key).collect();
            json!({"anyOf": [scalar, mapping, {"type": "array", "items": {"anyOf": [scalar, mapping]}}]})
        }
        Kind::Items(table) => json!({"anyOf": [object(&[table]), {"type": "array", "items": object(&[table])}]}),
        Kind::Minutes => json!({"type": "number", "exclusiveMinimum": 0}),
        Kind::Choice(choices) => json!({"enum": choices}),
        Kind::TextMap => json!({"type": "object", "additionalProperties": scalar}),
        Kind::Named(table) => json!({"type": "object", "additionalProperties": object(&[table])}),
        Kind::Map(tables) => object(tables),
        Kind::List(tables) => {
            let mut entry = object(tables);
            entry["type"] = json!("object");
            entry["required"] = json!(["path"]);
            json!({"type": ["array", "null"], "items": entry})
        }
        Kind::Tool => {
            json!({"enum": adapters::tools().flat_map(|tool| tool.spellings()).collect::<Vec<_>>()})
        }
        Kind::Options => object(&adapters::ALL.iter().map(|adapter| adapter.options()).collect::<Vec<_>>()),
    }
}
