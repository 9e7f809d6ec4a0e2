//! Converts the tree of HCL's native syntax to the one that discovery reads.

use tree_sitter::Node;

use super::{Block, Body, Expr, Loop, Operator};
use crate::adapters::opentofu::hcl_tree::{Parsed, deeper, parts, parts_of_kind, tokens, tree};

/// The operators that we evaluate, from the lowest precedence to the highest.
const OPERATORS: [(&str, Operator); 4] =
    [("||", Operator::Or), ("&&", Operator::And), ("==", Operator::Equal), ("!=", Operator::Unequal)];

pub fn parse(text: &str) -> Parsed<Body> {
    // A heredoc's end counts only before a line break.
    let text = format!("{text}\n");
    let tree = tree(&text)?;
    let body = parts(tree.root_node()).into_iter().find(|node| node.kind() == "body");
    body.map_or_else(|| Ok(Body::default()), |body| Source(&text).body(body, 0))
}

/// Parses a string of the JSON syntax as a template.
pub fn parse_template(text: &str) -> Expr {
    let parsed = parse(&format!("x = <<END_OF_THE_TEMPLATE\n{text}\nEND_OF_THE_TEMPLATE"));
    parsed.ok().and_then(|mut body| body.attributes.pop()).map_or(Expr::Other(Vec::new()), |(_, value)| value)
}

struct Source<'a>(&'a str);

impl Source<'_> {
    fn text(&self, node: Node<'_>) -> &str {
        self.0.get(node.byte_range()).unwrap_or_default()
    }

    fn body(&self, node: Node<'_>, depth: usize) -> Parsed<Body> {
        let mut body = Body::default();
        for item in parts(node) {
            let inside = parts(item);
            let [name, _, .., last] = inside.as_slice() else { continue };
            let name = self.text(*name).to_owned();
            if item.kind() == "attribute" {
                body.attributes.push((name, self.expression(*last, depth)?));
                continue;
            }
            let labels = inside[1..].iter().take_while(|part| part.kind() != "block_start");
            let labels = Vec::from_iter(labels.map(|label| self.text(*label).trim_matches('"')));
            let inner = match inside.iter().find(|part| part.kind() == "body") {
                Some(inner) => self.body(*inner, deeper(item, depth)?)?,
                None => Body::default(),
            };
            body.blocks.push(Block::new(&name, &labels, inner));
        }
        Ok(body)
    }

    fn expression(&self, node: Node<'_>, depth: usize) -> Parsed<Expr> {
        self.group(&tokens(node)?, deeper(node, depth)?)
    }

    fn group(&self, tokens: &[Node<'_>], depth: usize) -> Parsed<Expr> {
        if let Some(at) = tokens.iter().position(|token| token.kind() == "?")
            && let (condition, [_, yes, _, no @ ..]) = tokens.split_at(at)
        {
            let no = self.group(no, deeper(*yes, depth)?)?;
            return Ok(Expr::Conditional([self.group(condition, depth)?, self.expression(*yes, depth)?, no].into()));
        }
        for (sign, operator) in OPERATORS {
            if tokens.iter().any(|token| token.kind() == sign) {
                let operands = tokens.split(|token| token.kind() == sign).map(|operand| self.group(operand, depth));
                return Ok(Expr::Operation(operator, operands.collect::<Parsed<_>>()?));
            }
        }
        match tokens {
            _ if tokens.iter().all(Node::is_named) => self.operand(tokens, depth),
            [sign, rest @ ..] if sign.kind() == "!" && rest.iter().all(Node::is_named) => {
                Ok(Expr::Operation(Operator::Not, vec![self.operand(rest, depth)?]))
            }
            _ => {
                let operands = tokens.split(|token| !token.is_named()).map(|operand| self.operand(operand, depth));
                Ok(Expr::Other(operands.collect::<Parsed<_>>()?))
            }
        }
    }

    /// A term, with the attributes and indexes that follow it.
    fn operand(&self, tokens: &[Node<'_>], depth: usize) -> Parsed<Expr> {
        let Some((first, steps)) = tokens.split_first() else { return Ok(Expr::Other(Vec::new())) };
        let term = self.term(*first, depth)?;
        let steps: Vec<Expr> = steps.iter().map(|step| self.term(*step, depth)).collect::<Parsed<_>>()?;
        Ok(if steps.is_empty() { term } else { Expr::Get(term.into(), steps) })
    }

    fn term(&self, node: Node<'_>, depth: usize) -> Parsed<Expr> {
        let first_part = || node.named_child(0).map_or(Ok(Expr::Other(Vec::new())), |part| self.term(part, depth));
        Ok(match node.kind() {
            "expression" => self.expression(node, depth)?,
            "literal_value" | "template_expr" | "collection_value" | "for_expr" | "index" | "new_index" => {
                first_part()?
            }
            "numeric_lit" | "bool_lit" => Expr::Text(self.text(node).to_owned()),
            "get_attr" | "legacy_index" => Expr::Text(self.text(node).trim_start_matches('.').trim().to_owned()),
            "variable_expr" => Expr::Name(self.text(node).to_owned()),
            "string_lit" | "quoted_template" | "heredoc_template" => self.template(node, depth)?,
            "tuple" => Expr::List(self.expressions_in(node, depth)?),
            "object" => self.object(node, depth)?,
            "for_tuple_expr" | "for_object_expr" => self.for_loop(node, depth)?,
            "function_call" => {
                let name = node.child(0).map_or("", |name| self.text(name));
                Expr::Call(name.to_owned(), self.expressions_in(node, depth)?)
            }
            _ => Expr::Other(self.expressions_in(node, depth)?),
        })
    }

    /// The outermost expressions below the node, in their order.
    fn expressions_in(&self, node: Node<'_>, depth: usize) -> Parsed<Vec<Expr>> {
        let mut found = Vec::new();
        for part in node.named_children(&mut node.walk()) {
            match part.kind() {
                "expression" => found.push(self.expression(part, depth)?),
                "template_directive" | "splat" => found.extend(self.expressions_in(part, deeper(part, depth)?)?),
                _ if part.named_child_count() > 0 => found.extend(self.expressions_in(part, depth)?),
                _ => {}
            }
        }
        Ok(found)
    }

    fn object(&self, node: Node<'_>, depth: usize) -> Parsed<Expr> {
        let mut pairs = Vec::new();
        for member in parts_of_kind(node, "object_elem") {
            let Ok([key, value]) = <[Expr; 2]>::try_from(self.expressions_in(member, depth)?) else { continue };
            match key {
                Expr::Name(name) if !self.text(member).starts_with('(') => pairs.push((Expr::Text(name), value)),
                key => pairs.push((key, value)),
            }
        }
        Ok(Expr::Object(pairs))
    }

    fn for_loop(&self, node: Node<'_>, depth: usize) -> Parsed<Expr> {
        let names = parts_of_kind(node, "for_intro").into_iter().flat_map(|intro| parts_of_kind(intro, "identifier"));
        let element = names.last().map_or("", |name| self.text(name)).to_owned();
        let mut rest = self.expressions_in(node, depth)?;
        let place_of_value = if node.kind() == "for_object_expr" { 2 } else { 1 };
        if rest.len() <= place_of_value {
            return Ok(Expr::Other(rest));
        }
        let (gives, over) = (rest.remove(place_of_value), rest.remove(0));
        Ok(Expr::For(Loop { element, over, gives, rest }.into()))
    }

    /// The grammar's literals leave out white space, so the text is taken from between the other parts.
    fn template(&self, node: Node<'_>, depth: usize) -> Parsed<Expr> {
        let mut inside = parts(node);
        inside.retain(|part| !matches!(part.kind(), "heredoc_start" | "template_literal"));
        let (mut found, is_heredoc) = (Vec::new(), node.kind() == "heredoc_template");
        for (index, pair) in inside.windows(2).enumerate() {
            let mut literal = self.0.get(pair[0].end_byte()..pair[1].start_byte()).unwrap_or_default();
            if is_heredoc && index == 0 {
                literal = literal.trim_start();
            }
            if is_heredoc && index + 2 == inside.len() {
                literal = literal.trim_end();
            }
            found.extend((!literal.is_empty()).then(|| Expr::Text(unescaped(literal))));
            match pair[1].kind() {
                "template_interpolation" => found.extend(self.expressions_in(pair[1], depth)?),
                "template_directive" => found.push(Expr::Other(self.expressions_in(pair[1], depth)?)),
                _ => {}
            }
        }
        Ok(if let [Expr::Text(_)] = found.as_slice() { found.remove(0) } else { Expr::Template(found) })
    }
}

/// HCL's usual escapes are those of JSON.
fn unescaped(literal: &str) -> String {
    serde_json::from_str(&format!("\"{literal}\"")).unwrap_or_else(|_| literal.to_owned())
}
