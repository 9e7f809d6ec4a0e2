//! YAML as a tree of text with line numbers. The only module that names the parser.
//!
//! Scalars stay as they were typed, so `name: 1.10` is `1.10` and `name: no` is `no`.

use std::collections::{HashMap, HashSet};

use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, Span, StrInput};

use crate::core::limits;

const MERGE_KEY: &str = "<<";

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
    /// Merge keys are already resolved. A repeated key is kept, so that `Fields` can report it.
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
    pub cause: BadYaml,
}

/// Reads the one document of a file. An empty file is null.
pub fn parse(text: &str) -> Result<Node, YamlError> {
    read(text).map_err(|failed| paste_mistake(text, failed.line).unwrap_or(failed))
}

/// Whether the text's `[` and `{` nest hundreds of levels deep.
/// Our parser may stop earlier, at a fault that other parsers accept. We then count the brackets ourselves.
pub fn has_too_many_open_brackets(text: &str) -> bool {
    let error = Parser::new_from_str(text).find_map(Result::err);
    error.is_some_and(|error| error.info().contains("recursion limit") || seems_to_nest_deeply(text))
}

fn seems_to_nest_deeply(text: &str) -> bool {
    let (mut open, mut is_quoted) = (0_usize, false);
    text.bytes().any(|byte| {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\n' => is_quoted = false,
            b'[' | b'{' if !is_quoted => open += 1,
            b']' | b'}' if !is_quoted => open = open.saturating_sub(1),
            _ => {}
        }
        open > 4 * limits::YAML_DEPTH
    })
}

/// Looks for a code fence or a no-break space that was pasted from a web page, at or just before the failing line.
fn paste_mistake(text: &str, line: usize) -> Option<YamlError> {
    text.lines().zip(1..).take(line).skip(line.saturating_sub(2)).find_map(|(text, line)| match text {
        _ if text.starts_with("```") => Some(error(line, BadYaml::CodeFence)),
        _ if text.contains('\u{a0}') => Some(error(line, BadYaml::NoBreakSpace)),
        _ => None,
    })
}

fn read(text: &str) -> Result<Node, YamlError> {
    if let Some(at) = text.find('\0') {
        // The parser would take a NUL for the end of the file.
        return Err(error(text[..at].matches('\n').count() + 1, BadYaml::Nul));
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
                node => return Err(error(node.line, BadYaml::SecondDocument)),
            },
        }
    }
}

/// Makes a node that we generate ourselves, so it has no line number.
impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Self { line: 0, value }
    }
}

impl Node {
    /// Makes a mapping that we generate ourselves, so it has no line number.
    pub fn mapping<'k>(pairs: impl IntoIterator<Item = (&'k str, Self)>) -> Self {
        Value::Map(pairs.into_iter().map(|(key, node)| Pair { key: key.to_owned(), line: 0, node }).collect()).into()
    }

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

    /// A mapping without these keys.
    pub fn without(&self, keys: &[&str]) -> Self {
        let Value::Map(pairs) = &self.value else { return self.clone() };
        let kept = pairs.iter().filter(|pair| !keys.contains(&pair.key.as_str()));
        Self { line: self.line, value: Value::Map(kept.cloned().collect()) }
    }

    /// This mapping, with the pairs of `other` in the place of those that have the same keys.
    pub fn overridden_by(self, other: Self) -> Self {
        let (Value::Map(mut pairs), Value::Map(later)) = (self.value, &other.value) else { return other };
        pairs.retain(|pair| later.iter().all(|it| it.key != pair.key));
        Self { line: other.line, value: Value::Map([pairs, later.clone()].concat()) }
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
            None => Err(error(0, BadYaml::EarlyEnd)),
        }
    }

    fn grow(&mut self, bytes: usize, depth: usize, line: usize) -> Result<(), YamlError> {
        self.size += bytes;
        self.deepest = self.deepest.max(depth);
        if self.size > limits::YAML_BYTES {
            Err(error(line, BadYaml::TooLarge))
        } else if depth > limits::YAML_DEPTH {
            Err(error(line, BadYaml::TooDeep))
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
                let anchored = anchored.ok_or_else(|| error(line, BadYaml::AliasInItsAnchor))?;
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
            _ => return Err(error(line, BadYaml::NoValue)),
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
            let name = match key.value {
                Value::Text(text) => text,
                Value::Null => "null".to_owned(),
                _ => return Err(error(key.line, BadYaml::KeyIsNoText)),
            };
            match node {
                Node { value: Value::List(sources), .. } if name == MERGE_KEY => merged.extend(sources),
                source if name == MERGE_KEY => merged.push(source),
                node => pairs.push(Pair { key: name, line: key.line, node }),
            }
        }
        merge(&mut pairs, merged)?;
        Ok(Value::Map(pairs))
    }
}

/// Adds the pairs of each source whose keys are not there yet.
fn merge(pairs: &mut Vec<Pair>, sources: Vec<Node>) -> Result<(), YamlError> {
    if sources.is_empty() {
        return Ok(());
    }
    let mut taken: HashSet<String> = pairs.iter().map(|pair| pair.key.clone()).collect();
    for source in sources {
        let Value::Map(more) = source.value else { return Err(error(source.line, BadYaml::MergeOfNoMapping)) };
        pairs.extend(more.into_iter().filter(|pair| taken.insert(pair.key.clone())));
    }
    Ok(())
}

fn error(line: usize, cause: BadYaml) -> YamlError {
    YamlError { line, cause }
}

fn syntax_error(scan: &ScanError) -> YamlError {
    let fix = match scan.info() {
        said if said.contains("anchor") || said.contains("alias") => LikelyFix::Alias,
        said if said.contains("tab") => LikelyFix::Tab,
        said if said.contains("escape") => LikelyFix::Escape,
        _ => LikelyFix::Other,
    };
    error(scan.marker().line(), BadYaml::Syntax(scan.info().to_owned(), fix))
}

/// Why a file is not YAML that we can read.
#[derive(Debug, thiserror::Error)]
pub enum BadYaml {
    #[error("This line is a Markdown code fence. Remove both fences.")]
    CodeFence,
    #[error("This line has a no-break space. Type a plain space in its place.")]
    NoBreakSpace,
    #[error("The file holds a NUL character. Save it as UTF-8 text.")]
    Nul,
    #[error("A second YAML document starts here. Remove the `---` above it.")]
    SecondDocument,
    #[error("The file ends too early.")]
    EarlyEnd,
    #[error("With its aliases expanded, the file is larger than 1 MiB. Use globs and `each` in place of long lists.")]
    TooLarge,
    #[error("Values nest deeper than {} levels. Flatten them.", limits::YAML_DEPTH)]
    TooDeep,
    #[error("An alias stands inside its own anchor. Remove it.")]
    AliasInItsAnchor,
    #[error("A value is missing here.")]
    NoValue,
    #[error("A key must be plain text. If the value starts with `{{`, put it in quotes.")]
    KeyIsNoText,
    #[error("`<<` merges mappings. Give it an alias of one, such as `*defaults`.")]
    MergeOfNoMapping,
    /// The text is the parser's own message.
    #[error("This is not valid YAML: {0}. {1}")]
    Syntax(String, LikelyFix),
}

/// The advice that follows a syntax error, guessed from the parser's words.
#[derive(Debug, thiserror::Error)]
pub enum LikelyFix {
    #[error("Put a glob that starts with `*` in quotes, and an anchor above its aliases.")]
    Alias,
    #[error("Indent with spaces.")]
    Tab,
    #[error("Write paths with `/`, or put them in single quotes.")]
    Escape,
    #[error("Check the indentation, and put a value with `{{`, `: ` or `#` in quotes.")]
    Other,
}
