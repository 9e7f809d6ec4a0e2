//! Parses both syntaxes of HCL, and keeps as much of the structure as discovery needs.

mod json;
mod native;

use std::rc::Rc;

pub use native::parse;

pub use crate::adapters::opentofu::hcl_tree::BadSource;
use crate::core::limits;
use crate::repo::Repo;

#[derive(Debug, Default)]
pub struct Body {
    pub attributes: Vec<(String, Expr)>,
    pub blocks: Vec<Block>,
}

#[derive(Debug)]
pub struct Block {
    pub kind: String,
    /// The block's first label, or an empty string.
    pub label: String,
    /// Its last label, which is the name of a resource or a data source.
    pub name: String,
    pub body: Body,
}

#[derive(Debug)]
pub enum Expr {
    /// A string, or a number or a boolean as it is written.
    Text(String),
    Template(Vec<Expr>),
    List(Vec<Expr>),
    Object(Vec<(Expr, Expr)>),
    Call(String, Vec<Expr>),
    Name(String),
    /// A value, and the attributes or indexes that are taken from it in turn.
    Get(Box<Expr>, Vec<Expr>),
    /// The condition and the two arms.
    Conditional(Box<[Expr; 3]>),
    Operation(Operator, Vec<Expr>),
    For(Box<Loop>),
    /// An expression that we do not evaluate. We keep its parts, because they may read files.
    Other(Vec<Expr>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    Equal,
    Unequal,
    Not,
}

#[derive(Debug)]
pub struct Loop {
    /// The loop's variable.
    pub element: String,
    pub over: Expr,
    pub gives: Expr,
    /// The key of an object's member, and the condition.
    pub rest: Vec<Expr>,
}

/// Each file is parsed once, however many stacks read it.
pub fn read(repo: &Repo, file: &str) -> Result<Rc<Body>, BadSource> {
    repo.remember(file, || {
        let text = repo.read(file, limits::SOURCE_BYTES).map_err(|why| BadSource::Unreadable(why.to_string()))?;
        if file.ends_with(".json") { json::parse(&text, file) } else { native::parse(&text) }.map(Rc::new)
    })
}

impl Body {
    pub fn blocks<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Block> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }

    pub fn attribute(&self, key: &str) -> Option<&Expr> {
        self.attributes.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// Visits every expression in the body, at any depth.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.attributes.iter().for_each(|(_, value)| value.walk(visit));
        self.blocks.iter().for_each(|block| block.body.walk(visit));
    }

    pub fn any(&self, test: impl Fn(&Expr) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |expr| found |= test(expr));
        found
    }
}

impl Block {
    fn new(kind: &str, labels: &[&str], body: Body) -> Self {
        let [label, name] = [labels.first(), labels.last()].map(|it| it.copied().unwrap_or_default().to_owned());
        Self { kind: kind.to_owned(), label, name, body }
    }

    pub fn attribute(&self, key: &str) -> Option<&Expr> {
        self.body.attribute(key)
    }
}

impl Expr {
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        let parts: Vec<&Self> = match self {
            Self::Text(_) | Self::Name(_) => return,
            Self::Template(parts)
            | Self::List(parts)
            | Self::Call(_, parts)
            | Self::Operation(_, parts)
            | Self::Other(parts) => parts.iter().collect(),
            Self::Object(pairs) => pairs.iter().flat_map(|(key, value)| [key, value]).collect(),
            Self::Get(value, steps) => steps.iter().chain([&**value]).collect(),
            Self::Conditional(parts) => parts.iter().collect(),
            Self::For(each) => each.rest.iter().chain([&each.over, &each.gives]).collect(),
        };
        parts.into_iter().for_each(|part| part.walk(visit));
    }

    /// The first two names of a reference, such as `var` and `size`.
    pub fn reference(&self) -> Option<(&str, &str)> {
        let Self::Get(value, steps) = self else { return None };
        match (&**value, steps.first()?) {
            (Self::Name(root), Self::Text(name)) => Some((root, name)),
            _ => None,
        }
    }
}
