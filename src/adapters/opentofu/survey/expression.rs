//! How much of an expression's text is known from the files alone.

use std::collections::HashMap;

use hcl_edit::{
    expr::{Expression, FuncCall, TraversalOperator},
    structure::{Block, Body},
    template::Element,
};

use crate::core::path;

/// Starts a path that is given from the repository's root.
const FROM_ROOT: &str = "\0";
/// Bounds the work on locals that refer to each other.
const MOST_EXPRESSIONS: usize = 200;
const MOST_BYTES: usize = 4096;

/// The start of a text, and whether that is all of it.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct StaticText {
    pub text: String,
    pub whole: bool,
}

/// The meaning of the names and functions that the language of a file adds.
pub trait Language {
    fn variable(&self, names: &[&str]) -> Option<StaticText>;
    fn function(&self, name: &str, args: &[StaticText]) -> Option<StaticText>;
}

pub struct Evaluator<'a> {
    language: &'a dyn Language,
    locals: HashMap<&'a str, &'a Expression>,
}

impl StaticText {
    pub fn text(text: &str) -> Self {
        Self { text: text.to_owned(), whole: true }
    }

    pub fn repo_path(path: &str) -> Self {
        Self::text(&format!("{FROM_ROOT}/{path}"))
    }

    pub fn is_repo_path(&self) -> bool {
        self.text.starts_with(FROM_ROOT)
    }

    /// Whether, as a module's source, it is or may be a directory of this repository.
    pub fn may_be_local(&self) -> bool {
        self.is_repo_path() || self.text.starts_with('.') || (self.text.is_empty() && !self.whole)
    }

    /// The path in the repository, for a tool that runs in `dir`. Of a text that is not whole, its literal start.
    pub fn resolve(&self, dir: &str) -> Option<String> {
        let (base, text) = match self.text.strip_prefix(FROM_ROOT) {
            Some(text) => (path::ROOT, text.trim_start_matches('/')),
            None => (dir, self.text.as_str()),
        };
        if self.whole {
            return path::join(base, text);
        }
        let (folder, start) = text.split_at(text.rfind('/').map_or(0, |at| at + 1));
        match start {
            "." | ".." => Some(path::child(&path::join(base, text)?, "")),
            _ => Some(path::child(&path::join(base, folder)?, start)),
        }
    }

    fn then(mut self, next: impl FnOnce() -> Self) -> Self {
        if self.whole {
            let next = next();
            self.whole = next.whole && self.text.len() < MOST_BYTES;
            self.text += &next.text;
        }
        self
    }
}

pub fn blocks<'a>(body: &'a Body, kind: &'a str) -> impl Iterator<Item = &'a Block> {
    body.blocks().filter(move |block| block.ident.as_str() == kind)
}

pub fn attribute<'a>(block: &'a Block, key: &str) -> Option<&'a Expression> {
    block.body.get_attribute(key).map(|attribute| &attribute.value)
}

impl<'a> Evaluator<'a> {
    pub fn new(language: &'a dyn Language, bodies: impl IntoIterator<Item = &'a Body>) -> Self {
        let locals =
            bodies.into_iter().flat_map(|body| blocks(body, "locals")).flat_map(|block| block.body.attributes());
        Self { language, locals: locals.map(|local| (local.key.as_str(), &local.value)).collect() }
    }

    pub fn known(&self, expression: &Expression) -> StaticText {
        self.evaluate(expression, &mut { MOST_EXPRESSIONS })
    }

    pub fn known_template<'e>(&self, elements: impl Iterator<Item = &'e Element>) -> StaticText {
        self.template(elements, &mut { MOST_EXPRESSIONS })
    }

    fn evaluate(&self, expression: &Expression, budget: &mut usize) -> StaticText {
        let Some(left) = budget.checked_sub(1) else { return StaticText::default() };
        *budget = left;
        match expression {
            Expression::String(text) => StaticText::text(text),
            Expression::StringTemplate(template) => self.template(template.iter(), budget),
            Expression::Parenthesis(inner) => self.evaluate(inner.inner(), budget),
            Expression::FuncCall(call) => self.call(call, budget).unwrap_or_default(),
            Expression::Traversal(traversal) => {
                let attributes = traversal.operators.iter().map(|operator| match operator.value() {
                    TraversalOperator::GetAttr(name) => Some(name.as_str()),
                    _ => None,
                });
                let root = traversal.expr.as_variable().map(|name| name.as_str());
                let names: Option<Vec<&str>> = std::iter::once(root).chain(attributes).collect();
                match names.as_deref() {
                    Some(["local", name]) => self.locals.get(name).map(|local| self.evaluate(local, budget)),
                    Some(names) => self.language.variable(names),
                    None => None,
                }
                .unwrap_or_default()
            }
            _ => StaticText::default(),
        }
    }

    fn template<'e>(&self, elements: impl Iterator<Item = &'e Element>, budget: &mut usize) -> StaticText {
        elements.fold(StaticText::text(""), |known, element| {
            known.then(|| match element {
                Element::Literal(text) => StaticText::text(text),
                Element::Interpolation(inner) => self.evaluate(&inner.expr, budget),
                Element::Directive(_) => StaticText::default(),
            })
        })
    }

    fn call(&self, call: &FuncCall, budget: &mut usize) -> Option<StaticText> {
        let name = call.name.name.as_str();
        if let ("join", Some(Expression::Array(items))) = (name, call.args.get(1)) {
            let glue = self.evaluate(call.args.get(0)?, budget);
            let mut parts = items.iter().map(|item| self.evaluate(item, budget));
            let first = parts.next()?;
            return Some(parts.fold(first, |known, part| known.then(|| glue.clone()).then(|| part)));
        }
        let args: Vec<StaticText> = call.args.iter().map(|arg| self.evaluate(arg, budget)).collect();
        match (name, args.as_slice()) {
            ("abspath" | "pathexpand" | "tostring", [only]) => Some(only.clone()),
            ("dirname", [only]) if only.whole => Some(StaticText::text(&format!("{}/..", only.text))),
            ("format", [pattern, values @ ..]) => Some(format(pattern, values)),
            _ => self.language.function(name, &args),
        }
    }
}

/// Follows `%s` and `%v`, and stops at any other verb.
fn format(pattern: &StaticText, values: &[StaticText]) -> StaticText {
    let mut pieces = pattern.text.split('%');
    let mut values = values.iter();
    let start = StaticText::text(pieces.next().unwrap_or_default());
    let filled = pieces.fold(start, |known, piece| match (piece.strip_prefix(['s', 'v']), values.next()) {
        (Some(rest), Some(value)) => known.then(|| value.clone()).then(|| StaticText::text(rest)),
        _ => known.then(StaticText::default),
    });
    StaticText { whole: filled.whole && pattern.whole, ..filled }
}
