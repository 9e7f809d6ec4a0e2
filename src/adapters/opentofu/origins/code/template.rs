//! Converts quoted strings and heredocs.

use tree_sitter::Node;

use super::{Expr, native::Source};
use crate::adapters::opentofu::hcl_tree::{Parsed, deeper, parts, parts_of_kind};

impl Source<'_> {
    /// The grammar's literals leave out white space, so the text is taken from between the other parts.
    pub(super) fn template(&self, node: Node<'_>, depth: usize) -> Parsed<Expr> {
        let marks = marks(node, depth)?;
        let between = |pair: &[Node<'_>]| self.0.get(pair[0].end_byte()..pair[1].start_byte()).unwrap_or_default();
        let mut literals: Vec<String> = marks.windows(2).map(|pair| between(pair).to_owned()).collect();
        let opening = parts_of_kind(node, "heredoc_start").pop().map(|start| self.text(start).trim());
        if opening.is_some() {
            remove_heredoc_layout(&mut literals, opening == Some("<<-"));
        }
        let mut pieces = Vec::new();
        for (literal, mark) in literals.into_iter().zip(marks.iter().skip(1)) {
            if !literal.is_empty() {
                pieces.push(if opening.is_some() { plain(literal) } else { quoted(literal) });
            }
            pieces.extend(self.mark(*mark, depth)?);
        }
        Ok(match pieces.as_slice() {
            [Expr::Text(_)] => pieces.remove(0),
            _ => Expr::Template(pieces),
        })
    }

    /// An interpolation gives its expression. A directive, or an interpolation with `~`, also gives its words.
    fn mark(&self, mark: Node<'_>, depth: usize) -> Parsed<Option<Expr>> {
        let mut expressions = self.expressions_in(mark, depth)?;
        if mark.kind() == "template_interpolation" && parts_of_kind(mark, "strip_marker").is_empty() {
            return Ok(expressions.pop());
        }
        let word = |part: Node<'_>| if part.kind() == "expression" { "_" } else { self.text(part).trim() };
        let words: Vec<&str> = parts(mark).into_iter().map(word).collect();
        expressions.push(Expr::Word(words.join(" ")));
        Ok(mark.kind().starts_with("template_").then_some(Expr::Sequence(expressions)))
    }
}

/// The template's two ends, and the interpolations and the directives between them.
fn marks(node: Node<'_>, depth: usize) -> Parsed<Vec<Node<'_>>> {
    let mut found = Vec::new();
    for part in parts(node) {
        match part.kind() {
            "heredoc_start" | "template_literal" => {}
            "template_directive" => found.extend(marks(part, depth)?),
            "template_for" | "template_if" => found.extend(marks(part, deeper(part, depth)?)?),
            _ => found.push(part),
        }
    }
    Ok(found)
}

/// Takes out the opening's line break, the indentation of the closing word and, if asked, that of all lines.
fn remove_heredoc_layout(literals: &mut [String], is_indented: bool) {
    if let Some(last) = literals.last_mut() {
        last.truncate(last.trim_end_matches([' ', '\t']).len());
    }
    let indentation = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let mut least = if is_indented { usize::MAX } else { 0 };
    for (index, literal) in literals.iter().enumerate() {
        let lines: Vec<&str> = literal.split('\n').collect();
        for (number, line) in lines.iter().enumerate().skip(1) {
            let goes_on = number + 1 == lines.len() && index + 1 < literals.len();
            if goes_on || !line.trim().is_empty() {
                least = least.min(indentation(line));
            }
        }
    }
    for (index, literal) in literals.iter_mut().enumerate() {
        let lines = literal.split('\n').enumerate().skip(usize::from(index == 0));
        let lines = lines.map(|(number, line)| if number == 0 { line } else { &line[least.min(indentation(line))..] });
        *literal = Vec::from_iter(lines).join("\n");
    }
}

/// We decode only the escapes that HCL shares with JSON.
fn quoted(literal: String) -> Expr {
    match serde_json::from_str(&format!("\"{literal}\"")) {
        Ok(text) if !has_template_escape(&literal) => Expr::Text(text),
        _ => Expr::Word(literal),
    }
}

fn plain(literal: String) -> Expr {
    if has_template_escape(&literal) { Expr::Word(literal) } else { Expr::Text(literal) }
}

fn has_template_escape(literal: &str) -> bool {
    literal.contains("$${") || literal.contains("%%{")
}
