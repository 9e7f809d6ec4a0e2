//! A module's code, in a form that has all of its meaning and none of its comments or layout.

mod json;
mod native;
mod template;

use std::collections::BTreeMap;

#[derive(Debug, Default)]
pub struct Module {
    /// The top-level blocks by kind and labels, such as `resource.aws_vpc.main`. All locals are under `locals`.
    blocks: BTreeMap<String, Body>,
    /// The text of each file that our parser cannot read.
    pub unparsed: Vec<String>,
}

/// The attributes of a block, and its nested blocks as [`Expr::Blocks`].
pub type Body = BTreeMap<String, Expr>;

#[derive(Debug)]
pub enum Expr {
    Text(String),
    /// A number, `true`, `false` or `null`.
    Literal(String),
    /// An operator, a keyword, or text that we do not decode.
    Word(String),
    Name(String),
    Get(Box<Expr>, Vec<Step>),
    Template(Vec<Expr>),
    List(Vec<Expr>),
    Object(Vec<(Expr, Expr)>),
    Call(String, Vec<Expr>),
    /// The condition and the two arms.
    Conditional(Box<[Expr; 3]>),
    For(Box<Loop>),
    /// The nested blocks of one type, in their order.
    Blocks(Vec<Expr>),
    Dynamic(Box<Dynamic>),
    /// Any other expression, as its operands and words.
    Sequence(Vec<Expr>),
}

#[derive(Debug)]
pub enum Step {
    /// An attribute or an index.
    Key(Expr),
    /// A splat, with the steps that it takes from each item.
    Each(Vec<Step>),
}

#[derive(Debug)]
pub struct Loop {
    pub key_name: Option<String>,
    pub value_name: String,
    pub over: Expr,
    /// A loop with a key gives an object, and any other gives a list.
    pub key: Option<Expr>,
    pub value: Expr,
    pub condition: Option<Expr>,
    /// Values with the same key are gathered in a list.
    pub groups: bool,
}

#[derive(Debug)]
pub struct Dynamic {
    pub iterator: String,
    pub over: Expr,
    pub labels: Option<Expr>,
    pub content: Expr,
}

impl Module {
    /// `files` has each file's text by its name.
    pub fn parse(files: &BTreeMap<String, String>) -> Self {
        let mut files = Vec::from_iter(files);
        files.sort_by_key(|(name, _)| is_override(name));
        let mut module = Self::default();
        for (name, text) in files {
            let blocks = if name.ends_with(".json") { json::parse(text) } else { native::parse(text).ok() };
            let Some(blocks) = blocks else {
                module.unparsed.push(text.clone());
                continue;
            };
            for (address, body) in blocks {
                module.blocks.entry(address).or_default().extend(body);
            }
        }
        module
    }

    pub fn block(&self, names: &[&str]) -> Option<&Body> {
        self.blocks.get(&names.join("."))
    }

    pub fn outputs(&self) -> impl Iterator<Item = &str> {
        self.blocks.keys().filter_map(|address| address.strip_prefix("output."))
    }
}

fn is_override(file: &str) -> bool {
    let stem = file.trim_end_matches(".json").rsplit_once('.').map_or(file, |(stem, _)| stem);
    stem == "override" || stem.ends_with("_override")
}

fn object_of(body: Body) -> Expr {
    Expr::Object(body.into_iter().map(|(name, value)| (Expr::Text(name), value)).collect())
}

fn add_block(body: &mut Body, name: &str, block: Expr) {
    let mut blocks = match body.remove(name) {
        Some(Expr::Blocks(blocks) | Expr::List(blocks)) => blocks,
        other => Vec::from_iter(other),
    };
    blocks.push(block);
    body.insert(name.to_owned(), Expr::Blocks(blocks));
}

/// Adds the block `dynamic "<name>"`, whose body is `dynamic`.
fn add_dynamic(body: &mut Body, name: &str, mut dynamic: Body) {
    let iterator = match dynamic.remove("iterator") {
        Some(Expr::Name(iterator) | Expr::Text(iterator)) => iterator,
        _ => name.to_owned(),
    };
    let labels = dynamic.remove("labels");
    let [over, content] = ["for_each", "content"].map(|key| match dynamic.remove(key) {
        Some(Expr::Blocks(mut blocks)) if blocks.len() == 1 => blocks.remove(0),
        other => other.unwrap_or(Expr::Sequence(Vec::new())),
    });
    add_block(body, name, Expr::Dynamic(Dynamic { iterator, over, labels, content }.into()));
}
