//! Suggestions as entries that no file holds, for `discovery.rootModules`.

use crate::adapters::Suggestion;
use crate::config::yaml::{Node, Value};

/// The suggestions as a `stacks` list.
pub fn entries(found: &[Suggestion]) -> Node {
    Value::List(found.iter().map(entry_node).collect()).into()
}

fn entry_node(suggestion: &Suggestion) -> Node {
    let mut pairs = vec![("path", text_node(&suggestion.path)), ("tool", text_node(suggestion.tool))];
    if !suggestion.names.is_empty() {
        pairs.push(("each", texts_node(&suggestion.names)));
    }
    pairs.extend(options_node(suggestion).map(|options| ("options", options)));
    Node::mapping(pairs)
}

pub fn options_node(suggestion: &Suggestion) -> Option<Node> {
    let pairs = suggestion.options.iter().map(|(key, values)| (*key, texts_node(values)));
    (!suggestion.options.is_empty()).then(|| Node::mapping(pairs))
}

fn text_node(text: &str) -> Node {
    Value::Text(text.to_owned()).into()
}

fn texts_node(texts: &[String]) -> Node {
    match texts {
        [one] => text_node(one),
        _ => Value::List(texts.iter().map(|text| text_node(text)).collect()).into(),
    }
}
