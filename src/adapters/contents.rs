//! Finds what a policy can take out of a secret: the values of a JSON or YAML document, or the text behind an encoding.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use serde::de::IgnoredAny;
use serde_yaml::Value;

use super::{encodings::Encoding, json::Json, sides::display};
use crate::config::data;
use crate::core::limits;

/// A document can hold base64 that holds another document, and so on.
const MOST_LAYERS: usize = 6;
/// Documents are full of shorter values, such as `1` and `no`. To hide those as words would garble ordinary messages.
const SHORTEST_BARE_VALUE: usize = 4;
const SHORTEST_KEY: usize = 6;

/// One step inside a secret.
enum Part<'t> {
    Key(&'t str),
    Value(&'t str),
}

type Sink<'s> = &'s mut dyn FnMut(Part<'_>);

/// Gives `found` each text inside the secret that must be hidden too.
pub fn each_inside(secret: &str, found: &mut dyn FnMut(&str)) {
    each_under(MOST_LAYERS, secret, found);
}

fn each_under(layers: usize, text: &str, found: &mut dyn FnMut(&str)) {
    if layers == 0 {
        return;
    }
    open(text, &mut |part| match part {
        Part::Key(key) if may_be_a_token(key) => found(key),
        Part::Key(_) | Part::Value("" | "true" | "false" | "null") => {}
        Part::Value(value) if value.trim().len() < SHORTEST_BARE_VALUE => found(&format!("\"{value}\"")),
        Part::Value(value) => {
            found(value);
            each_under(layers - 1, value, found);
        }
    });
}

/// Most keys name a field, as `password` does, and messages need those words.
fn may_be_a_token(key: &str) -> bool {
    key.len() >= SHORTEST_KEY && key.contains(|c: char| c.is_ascii_digit())
}

fn open(text: &str, sink: Sink<'_>) {
    let trimmed = text.trim();
    if trimmed.starts_with(['{', '[', '"']) && serde_json::from_str::<IgnoredAny>(trimmed).is_ok() {
        return walk_json(trimmed, sink);
    }
    if text.len() <= limits::YAML_BYTES && [": ", ":\n", ":\r", "- "].iter().any(|sign| text.contains(sign)) {
        let documents = text.split("\n---").filter_map(|document| data::from_yaml(document).ok());
        return documents.filter(|value| !value.is_string()).for_each(|value| walk_yaml(&value, sink));
    }
    let is_readable = |text: &String| !text.contains(|c: char| c.is_control() && !c.is_whitespace());
    let texts = decodings(trimmed).filter_map(|bytes| String::from_utf8(bytes).ok());
    texts.filter(is_readable).for_each(|decoded| sink(Part::Value(&decoded)));
}

/// Reads one scalar after the other, so that no depth is too great, a key may repeat, and a number keeps its digits.
fn walk_json(mut rest: &str, sink: Sink<'_>) {
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || "{}[],:".contains(c));
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<Json<'_>>();
        let Some(Ok(scalar)) = stream.next() else { return };
        rest = rest[stream.byte_offset()..].trim_start();
        if let Ok(Some(text)) = display(scalar) {
            sink(if rest.starts_with(':') { Part::Key(&text) } else { Part::Value(&text) });
        }
    }
}

fn walk_yaml(value: &Value, sink: Sink<'_>) {
    match value {
        Value::Null | Value::Bool(_) => {}
        Value::Number(number) => sink(Part::Value(&number.to_string())),
        Value::String(text) => sink(Part::Value(text)),
        Value::Sequence(items) => items.iter().for_each(|item| walk_yaml(item, sink)),
        Value::Tagged(tagged) => walk_yaml(&tagged.value, sink),
        Value::Mapping(pairs) => {
            pairs.keys().filter_map(Value::as_str).for_each(|key| sink(Part::Key(key)));
            pairs.values().for_each(|member| walk_yaml(member, sink));
        }
    }
}

/// What the text gives if the whole of it is base64, hexadecimal or URL encoding.
fn decodings(text: &str) -> impl Iterator<Item = Vec<u8>> {
    let may_be_url = text.contains('%') && !text.contains(char::is_whitespace);
    let url = |encoding: Encoding| may_be_url.then(|| encoding.decode(text.as_bytes())).flatten();
    [from_base64(text), hex::decode(text).ok(), url(Encoding::Percent), url(Encoding::Query)].into_iter().flatten()
}

/// Reads either alphabet, with or without padding and line breaks. Only a text that must be changed for that is copied.
fn from_base64(text: &str) -> Option<Vec<u8>> {
    let standard_digit = |byte: u8| match byte {
        b'\r' | b'\n' | b'=' => None,
        b'-' => Some(b'+'),
        b'_' => Some(b'/'),
        _ => Some(byte),
    };
    let text = text.trim_end_matches('=');
    if text.bytes().all(|byte| standard_digit(byte) == Some(byte)) {
        return BASE64_STANDARD_NO_PAD.decode(text).ok();
    }
    BASE64_STANDARD_NO_PAD.decode(Vec::from_iter(text.bytes().filter_map(standard_digit))).ok()
}
