//! Parses HCL's native syntax into tree-sitter's tree, within our limits on size and depth.

use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use crate::core::limits;

/// Recovering from a syntax error can take the parser very long, so we stop it after this many progress reports.
const REPORTS_AFTER_AN_ERROR: usize = 200;

pub type Parsed<T> = Result<T, BadSource>;

pub fn tree(text: &str) -> Parsed<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_hcl::LANGUAGE.into()).expect("the grammar is built for this parser");
    let (mut first_error, mut reports) = (None, 0);
    let mut watch = |state: &ParseState| {
        if state.has_error() {
            first_error.get_or_insert(state.current_byte_offset());
        }
        reports += usize::from(first_error.is_some());
        if reports > REPORTS_AFTER_AN_ERROR { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut watch);
    match parser.parse_with_options(&mut |at, _| text.as_bytes().get(at..).unwrap_or_default(), None, Some(options)) {
        Some(tree) if !tree.root_node().has_error() => Ok(tree),
        Some(tree) => Err(error_at(text, start_of_error(tree.root_node()))),
        None => Err(error_at(text, first_error.unwrap_or_default())),
    }
}

fn start_of_error(mut node: Node<'_>) -> usize {
    while let Some(inner) = parts(node).into_iter().find(Node::has_error) {
        node = inner;
    }
    node.start_byte()
}

/// The grammar itself fails on templates that nest very deeply.
fn error_at(text: &str, offset: usize) -> BadSource {
    let count = |bytes: &[u8], wanted: u8| bytes.iter().filter(|byte| **byte == wanted).count();
    let before = text.as_bytes().get(..offset).unwrap_or_default();
    let line = count(before, b'\n') + 1;
    let is_too_deep = count(before, b'{') > count(before, b'}') + limits::SOURCE_DEPTH;
    if is_too_deep { BadSource::TooDeep(line) } else { BadSource::Syntax(line) }
}

pub fn parts(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).filter(|part| part.kind() != "comment").collect()
}

pub fn parts_of_kind<'t>(node: Node<'t>, kind: &str) -> Vec<Node<'t>> {
    node.children(&mut node.walk()).filter(|part| part.kind() == kind).collect()
}

fn line(node: Node<'_>) -> usize {
    node.start_position().row + 1
}

pub fn deeper(node: Node<'_>, depth: usize) -> Parsed<usize> {
    if depth < limits::SOURCE_DEPTH { Ok(depth + 1) } else { Err(BadSource::TooDeep(line(node))) }
}

/// Flattens an expression into its operands and operators.
/// We cannot use the grammar's grouping: it reads `a == b.c` as `(a == b).c`, and chains conditionals to the left.
pub fn tokens(expression: Node<'_>) -> Parsed<Vec<Node<'_>>> {
    let (mut found, mut pending, mut operators) = (Vec::<Node<'_>>::new(), parts(expression), 0);
    pending.reverse();
    while let Some(node) = pending.pop() {
        let stands_apart = found.last().is_some_and(|last| matches!(last.kind(), "(" | "?"));
        match node.kind() {
            "expression" if stands_apart => found.push(node),
            "expression" | "operation" => pending.extend(parts(node).into_iter().rev()),
            "conditional" | "binary_operation" | "unary_operation" => {
                operators += 1;
                pending.extend(parts(node).into_iter().rev());
            }
            _ => found.push(node),
        }
        if operators > limits::SOURCE_OPERATORS {
            return Err(BadSource::TooManyOperators(line(node)));
        }
    }
    found.retain(|node| !matches!(node.kind(), "(" | ")"));
    Ok(found)
}

/// Why we cannot use a source file. Each message follows the file's name, and never quotes the file.
#[derive(Debug, Clone, thiserror::Error)]
pub enum BadSource {
    #[error("{0}")]
    Unreadable(String),
    #[error("has a syntax error on line {0}")]
    Syntax(usize),
    #[error("nests deeper than {depth} levels on line {0}", depth = limits::SOURCE_DEPTH)]
    TooDeep(usize),
    #[error("chains more than {most} operators on line {0}", most = limits::SOURCE_OPERATORS)]
    TooManyOperators(usize),
}
