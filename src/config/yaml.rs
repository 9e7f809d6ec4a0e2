//! YAML as a tree of text with line numbers. The only module that names the parser.
//!
//! Scalars stay as they were typed, so `name: 1.10` is `1.10` and `name: no` is `no`.

use std::collections::{HashMap, HashSet};

use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, Span, StrInput};

use crate::core::limits;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Node {
    pub line: usize,
    pub value: Value,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value {
    Null,
    Text(String),
    List(Vec<Node>),
    /// Merge keys are resolved. A repeated key is kept, for the reader to report.
    Map(Vec<Pair>),
    /// A value with a tag such as `!Ref`.
    Tagged,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pair {
    pub key: String,
    pub line: usize,
    pub node: Node,
}

#[derive(Debug)]
pub struct YamlError {
    pub line: usize,
    pub message: String,
}

/// Reads the one document of a file. An empty file is null.
pub fn parse(text: &str) -> Result<Node, YamlError> {
    read(text).map_err(|failed| pasted(text, failed.line).unwrap_or(failed))
}

/// What a copy from a web page leaves behind, at or just before the line where the parser gave up.
fn pasted(text: &str, line: usize) -> Option<YamlError> {
    text.lines().zip(1..).take(line).skip(line.saturating_sub(2)).find_map(|(text, line)| match text {
        _ if text.starts_with("```") => Some(error(line, "This line is a Markdown code fence. Remove both fences.")),
        _ if text.contains('\u{a0}') => {
            Some(error(line, "This line has a no-break space. Type a plain space in its place."))
        }
        _ => None,
    })
}

fn read(text: &str) -> Result<Node, YamlError> {
    if let Some(at) = text.find('\0') {
        // The parser would take it for the end of the file.
        return Err(error(text[..at].lines().count(), "The file holds a NUL character. Save it as UTF-8 text."));
    }
    let mut builder = Builder { parser: Parser::new_from_str(text), anchors: HashMap::new(), size: 0, deepest: 0 };
    let mut root = Node { line: 0, value: Value::Null };
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return Ok(root),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd | Event::Nothing, _) => {}
            event => match builder.node(event, 0)? {
                Node { value: Value::Null, .. } => {}
                node if root.value == Value::Null => root = node,
                node => return Err(error(node.line, "A second YAML document starts here. Remove the `---` above it.")),
            },
        }
    }
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The value of a key. A key with nothing after it counts as absent.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let Value::Map(pairs) = &self.value else { return None };
        let pair = pairs.iter().rfind(|pair| pair.key == key)?;
        (pair.node.value != Value::Null).then_some(&pair.node)
    }

    /// Calls `edit` on every scalar value below, with its line.
    pub fn edit_texts(&mut self, edit: &mut impl FnMut(usize, &mut String)) {
        match &mut self.value {
            Value::Text(text) => edit(self.line, text),
            Value::List(items) => items.iter_mut().for_each(|item| item.edit_texts(edit)),
            Value::Map(pairs) => pairs.iter_mut().for_each(|pair| pair.node.edit_texts(edit)),
            Value::Null | Value::Tagged => {}
        }
    }
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchored>,
    /// The bytes built so far, with aliases expanded.
    size: usize,
    deepest: usize,
}

struct Anchored {
    node: Node,
    size: usize,
    height: usize,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), YamlError> {
        match self.parser.next_event() {
            Some(result) => result.map_err(|error| syntax_error(&error)),
            None => Err(error(0, "The file ends too early.")),
        }
    }

    fn grow(&mut self, bytes: usize, depth: usize, line: usize) -> Result<(), YamlError> {
        self.size += bytes;
        self.deepest = self.deepest.max(depth);
        if self.size > limits::YAML_BYTES {
            Err(error(
                line,
                "With its aliases expanded, the file is larger than 1 MiB. Use globs and `each` in place of long lists.",
            ))
        } else if depth > limits::YAML_DEPTH {
            Err(error(line, format!("Values nest deeper than {} levels. Flatten them.", limits::YAML_DEPTH)))
        } else {
            Ok(())
        }
    }

    fn node(&mut self, (event, span): (Event<'a>, Span), depth: usize) -> Result<Node, YamlError> {
        let line = span.start.line();
        let (size_before, deepest_before) = (self.size, std::mem::take(&mut self.deepest));
        self.grow(1, depth, line)?;
        let (value, anchor, tag) = match event {
            Event::Alias(id) => {
                let anchored = self.anchors.get(&id);
                let anchored =
                    anchored.ok_or_else(|| error(line, "An alias stands inside its own anchor. Remove it."))?;
                self.grow(anchored.size, depth + anchored.height, line)?;
                (self.anchors[&id].node.value.clone(), 0, None)
            }
            Event::Scalar(text, style, anchor, tag) => {
                self.grow(text.len(), depth, line)?;
                let plain = style == ScalarStyle::Plain && tag.as_ref().is_none_or(|tag| tag.suffix == "null");
                let null = plain && matches!(&*text, "" | "~" | "null" | "Null" | "NULL");
                (if null { Value::Null } else { Value::Text(text.into_owned()) }, anchor, tag)
            }
            Event::SequenceStart(anchor, tag) => (self.list(depth)?, anchor, tag),
            Event::MappingStart(anchor, tag) => (self.map(depth)?, anchor, tag),
            _ => return Err(error(line, "A value is missing here.")),
        };
        let tagged = tag.is_some_and(|tag| !tag.is_yaml_core_schema());
        let node = Node { line, value: if tagged { Value::Tagged } else { value } };
        if anchor != 0 {
            let anchored = Anchored { node: node.clone(), size: self.size - size_before, height: self.deepest - depth };
            self.anchors.insert(anchor, anchored);
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(node)
    }

    fn list(&mut self, depth: usize) -> Result<Value, YamlError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Value::List(items)),
                event => items.push(self.node(event, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Value, YamlError> {
        let (mut pairs, mut merged) = (Vec::new(), Vec::new());
        loop {
            let key = match self.next()? {
                (Event::MappingEnd, _) => break,
                event => self.node(event, depth + 1)?,
            };
            let event = self.next()?;
            let node = self.node(event, depth + 1)?;
            match (key.value, node.value) {
                (Value::Text(text), Value::List(sources)) if text == "<<" => merged.extend(sources),
                (Value::Text(text), value) if text == "<<" => merged.push(Node { line: node.line, value }),
                (Value::Text(text), value) => {
                    pairs.push(Pair { key: text, line: key.line, node: Node { line: node.line, value } })
                }
                (Value::Null, value) => {
                    pairs.push(Pair { key: "null".to_owned(), line: key.line, node: Node { line: node.line, value } })
                }
                _ => {
                    return Err(error(
                        key.line,
                        "A key must be plain text. If the value starts with `{`, put it in quotes.",
                    ));
                }
            }
        }
        let mut taken: HashSet<String> =
            pairs.iter().filter(|_| !merged.is_empty()).map(|pair| pair.key.clone()).collect();
        for source in merged {
            let Value::Map(more) = source.value else {
                return Err(error(source.line, "`<<` merges mappings. Give it an alias of one, such as `*defaults`."));
            };
            pairs.extend(more.into_iter().filter(|pair| taken.insert(pair.key.clone())));
        }
        Ok(Value::Map(pairs))
    }
}

fn error(line: usize, message: impl Into<String>) -> YamlError {
    YamlError { line, message: message.into() }
}

fn syntax_error(scan: &ScanError) -> YamlError {
    let cause = scan.info();
    let fix = if cause.contains("anchor") || cause.contains("alias") {
        "Put a glob that starts with `*` in quotes, and an anchor above its aliases."
    } else if cause.contains("tab") {
        "Indent with spaces."
    } else if cause.contains("escape") {
        "Write paths with `/`, or put them in single quotes."
    } else {
        "Check the indentation, and put a value with `{`, `: ` or `#` in quotes."
    };
    error(scan.marker().line(), format!("This is not valid YAML: {cause}. {fix}"))
}
