//! Writes the HCL that makes parts of a value unknown.

use serde_json::Value;

/// Stands for an unknown value wherever only known ones can go. It is no valid host, in case it ends up as one.
pub const UNKNOWN_OUTPUT: &str = "sluiceway-unknown-output.invalid";
/// It has another length and other separators, so that whatever is computed from an unknown value comes out differently.
pub const OTHER_UNKNOWN_OUTPUT: &str = "Other.placeholder/of_sluiceway:unknown,output.test";
/// No plan knows this value, and it fits any type.
const UNKNOWN: &str = "jsondecode(timestamp())";

/// A string literal that holds just this text.
pub fn literal(text: &str) -> String {
    let mut quoted = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' | '$' | '%' | '\0'..' ' => quoted += &format!("\\u{:04x}", u32::from(letter)),
            _ => quoted.push(letter),
        }
    }
    quoted + "\""
}

pub fn has_unknown(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(UNKNOWN_OUTPUT),
        Value::Array(items) => items.iter().any(has_unknown),
        Value::Object(members) => members.values().any(has_unknown),
        _ => false,
    }
}

/// The value of `base`, made unknown wherever `form` has the placeholder. It is no error if `base` has another form.
///
/// `try` never gets an unknown argument here, because it would make all of that argument unknown.
pub fn with_unknowns(base: &str, form: &Value) -> String {
    match form {
        _ if !has_unknown(form) => format!("try({base}, null)"),
        Value::Object(members) => {
            let unknown = members.iter().filter(|(_, member)| has_unknown(member)).map(|(key, member)| {
                let key = literal(key);
                format!("{key} = {}", with_unknowns(&format!("{base}[{key}]"), member))
            });
            format!("merge(try(merge({base}), {{}}), {{ {} }})", Vec::from_iter(unknown).join(", "))
        }
        Value::Array(items) => {
            // In a set the items may have moved, so we take from `base` only what a literal cannot stand for.
            let items = items.iter().enumerate().map(|(index, item)| match item {
                Value::Array(_) | Value::Object(_) => {
                    with_unknowns(&format!("[for item in {base} : item][{index}]"), item)
                }
                _ if has_unknown(item) => UNKNOWN.to_owned(),
                Value::String(text) => literal(text),
                scalar => scalar.to_string(),
            });
            format!("[{}]", Vec::from_iter(items).join(", "))
        }
        _ => UNKNOWN.to_owned(),
    }
}
