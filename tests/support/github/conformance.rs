//! Holds our requests and the fake's answers to GitHub's published OpenAPI and GraphQL schemas.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    sync::{Arc, LazyLock, Mutex},
};

use apollo_compiler::{
    ExecutableDocument, Schema,
    ast::Type,
    executable::{Selection, SelectionSet},
    schema::ExtendedType,
    validation::Valid,
};
use jsonschema::Validator;
use serde_json::{Value, json};

use super::Exchange;
use crate::support::tools::installed;

static REST: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(&published("openapi/generated/api.github.com.json")).unwrap());
static GRAPHQL: LazyLock<Valid<Schema>> = LazyLock::new(|| {
    Valid::assume_valid(
        Schema::parse(published("graphql-schema/schema.graphql"), "github").unwrap_or_else(|invalid| invalid.partial),
    )
});
static VALIDATORS: LazyLock<Mutex<HashMap<String, Arc<Validator>>>> = LazyLock::new(Mutex::default);

pub fn published(file: &str) -> String {
    fs::read_to_string(installed(&format!("github/node_modules/@octokit/{file}"))).unwrap()
}

pub fn check(exchange: &Exchange) -> Result<(), String> {
    let checked = if exchange.path == "/graphql" { graphql(exchange) } else { rest(exchange) };
    checked.map_err(|why| format!("{} {}: {why}", exchange.method, exchange.path))
}

fn rest(exchange: &Exchange) -> Result<(), String> {
    let method = exchange.method.to_lowercase();
    let paths = REST["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(template, item)| item.get(&method).is_some() && fits(template, &exchange.path));
    let (_, item) =
        paths.min_by_key(|(template, _)| template.matches('{').count()).ok_or("there is no such operation")?;
    let operation = &item[&method];

    let parameters: Vec<&Value> = operation["parameters"].as_array().into_iter().flatten().map(followed).collect();
    for (name, text) in &exchange.query {
        let parameter = parameters
            .iter()
            .find(|one| one["in"] == "query" && one["name"] == **name)
            .ok_or(format!("there is no parameter {name}"))?;
        let value = if parameter["schema"]["type"] == "integer" {
            serde_json::from_str(text).unwrap_or_default()
        } else {
            json!(text)
        };
        validate(&parameter["schema"], &value)?;
    }
    if !exchange.body.is_null() {
        let schema = &followed(&operation["requestBody"])["content"]["application/json"]["schema"];
        if let Some(unknown) =
            exchange.body.as_object().unwrap().keys().find(|key| schema["properties"].get(key).is_none())
        {
            return Err(format!("the body has no field {unknown}"));
        }
        validate(schema, &exchange.body)?;
    }
    if exchange.status >= 300 {
        return Ok(());
    }
    let response =
        operation["responses"].get(exchange.status.to_string()).ok_or("it never answers with this status")?;
    validate(&followed(response)["content"]["application/json"]["schema"], &exchange.answer)
}

/// The last parameter of a few paths may hold slashes.
fn fits(template: &str, path: &str) -> bool {
    let wanted: Vec<&str> = template.split('/').collect();
    let open_ended = template.ends_with("{basehead}") || template.ends_with("{path}");
    let parts: Vec<&str> = path.splitn(if open_ended { wanted.len() } else { usize::MAX }, '/').collect();
    wanted.len() == parts.len()
        && wanted
            .iter()
            .zip(parts)
            .all(|(wanted, part)| *wanted == part || (wanted.starts_with('{') && !wanted.contains("...")))
}

fn followed(value: &Value) -> &Value {
    value["$ref"].as_str().map_or(value, |pointer| REST.pointer(&pointer[1..]).unwrap())
}

fn validate(schema: &Value, value: &Value) -> Result<(), String> {
    if schema.is_null() {
        return Err("the description has no schema here".to_owned());
    }
    let build = || Arc::new(jsonschema::draft4::new(&as_json_schema(schema)).unwrap());
    let validator = VALIDATORS.lock().unwrap().entry(schema.to_string()).or_insert_with(build).clone();
    let errors: Vec<String> = validator
        .iter_errors(value)
        .take(20)
        .map(|error| format!("at {}: {:.200}", error.instance_path(), error.to_string()))
        .collect();
    if errors.is_empty() { Ok(()) } else { Err(errors.join("\n")) }
}

/// Inlines references, and turns OpenAPI's `nullable` into JSON Schema.
fn as_json_schema(schema: &Value) -> Value {
    match followed(schema) {
        Value::Array(items) => items.iter().map(as_json_schema).collect(),
        Value::Object(pairs) => {
            let kept = pairs
                .iter()
                .filter(|(key, value)| !(*key == "example" || (*key == "required" && **value == json!([]))));
            let plain: Value = kept.map(|(key, value)| (key.clone(), as_json_schema(value))).collect();
            if pairs.get("nullable") == Some(&json!(true)) {
                json!({"anyOf": [{"type": "null"}, plain]})
            } else {
                plain
            }
        }
        other => other.clone(),
    }
}

fn graphql(exchange: &Exchange) -> Result<(), String> {
    let query = exchange.body["query"].as_str().ok_or("there is no query")?;
    let document = ExecutableDocument::parse_and_validate(&GRAPHQL, query, "query")
        .map_err(|invalid| invalid.errors.to_string())?;
    let operation = document.operations.get(None).map_err(|_| "there is not one operation")?;
    let variables = serde_json::from_value(exchange.body["variables"].clone()).unwrap();
    apollo_compiler::request::coerce_variable_values(&GRAPHQL, operation, &variables)
        .map_err(|error| error.message().to_string())?;
    if exchange.status == 200 {
        check_object(&document, &[&operation.selection_set], &exchange.answer["data"])
    } else {
        Ok(())
    }
}

/// The fields by their keys. The flag says that one is asked of only some of the possible types.
fn fields<'a>(
    document: &'a ExecutableDocument,
    set: &'a SelectionSet,
    maybe: bool,
    into: &mut BTreeMap<&'a str, (&'a Type, Vec<&'a SelectionSet>, bool)>,
) {
    for selection in &set.selections {
        let inner = match selection {
            Selection::Field(field) => {
                into.entry(field.response_key().as_str())
                    .or_insert((field.ty(), Vec::new(), maybe))
                    .1
                    .push(&field.selection_set);
                continue;
            }
            Selection::InlineFragment(inline) => &inline.selection_set,
            Selection::FragmentSpread(spread) => &document.fragments[&spread.fragment_name].selection_set,
        };
        fields(document, inner, maybe || inner.ty != set.ty, into);
    }
}

fn check_object(document: &ExecutableDocument, sets: &[&SelectionSet], value: &Value) -> Result<(), String> {
    let mut asked = BTreeMap::new();
    sets.iter().for_each(|set| fields(document, set, false, &mut asked));
    if let Some(extra) =
        value.as_object().ok_or("an object is expected")?.keys().find(|key| !asked.contains_key(key.as_str()))
    {
        return Err(format!("{extra} was not asked for"));
    }
    asked.iter().try_for_each(|(key, (kind, sets, maybe))| match value.get(key) {
        Some(inner) => check_value(document, kind, sets, inner).map_err(|why| format!("{key}: {why}")),
        None if *maybe => Ok(()),
        None => Err(format!("{key} is missing")),
    })
}

fn check_value(
    document: &ExecutableDocument,
    kind: &Type,
    sets: &[&SelectionSet],
    value: &Value,
) -> Result<(), String> {
    let name = kind.inner_named_type();
    let fits = match (value, &GRAPHQL.types[name]) {
        (Value::Null, _) => !kind.is_non_null(),
        (Value::Array(items), _) if kind.is_list() => {
            return items.iter().try_for_each(|item| check_value(document, kind.item_type(), sets, item));
        }
        _ if kind.is_list() => false,
        (_, ExtendedType::Enum(known)) => value.as_str().is_some_and(|word| known.values.contains_key(word)),
        (_, ExtendedType::Scalar(_)) => match name.as_str() {
            "Int" => value.as_i64().is_some_and(|number| i32::try_from(number).is_ok()),
            "Boolean" => value.is_boolean(),
            _ => value.is_string(),
        },
        _ => return check_object(document, sets, value),
    };
    if fits { Ok(()) } else { Err(format!("{value} is no {kind}")) }
}
