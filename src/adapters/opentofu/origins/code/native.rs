//! Converts the tree of HCL's native syntax.

use tree_sitter::Node;

use super::{Body, Expr, Loop, Step, add_block, add_dynamic, object_of};
use crate::adapters::opentofu::hcl_tree::{Parsed, deeper, parts, parts_of_kind, tokens, tree};

pub struct Source<'a>(pub &'a str);

/// The top-level blocks, each with its address.
pub fn parse(text: &str) -> Parsed<Vec<(String, Body)>> {
    // A heredoc's end counts only before a line break.
    let text = format!("{text}\n");
    let (tree, source) = (tree(&text)?, Source(&text));
    let blocks = items(tree.root_node()).filter(|item| item.kind() == "block");
    blocks.map(|block| Ok((source.names(block).join("."), source.body(block, 0)?))).collect()
}

/// Parses the text of one expression.
pub fn parse_expression(text: &str) -> Option<Expr> {
    let text = format!("x = {text}\n");
    let tree = tree(&text).ok()?;
    Source(&text).body(tree.root_node(), 0).ok()?.remove("x")
}

/// The attributes and blocks in a block or a file.
fn items(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    parts_of_kind(node, "body").into_iter().flat_map(parts)
}

impl Source<'_> {
    pub fn text(&self, node: Node<'_>) -> &str {
        self.0.get(node.byte_range()).unwrap_or_default()
    }

    /// An attribute's name, or a block's kind and labels.
    fn names(&self, item: Node<'_>) -> Vec<&str> {
        let names = parts(item).into_iter().filter(|part| matches!(part.kind(), "identifier" | "string_lit"));
        names.map(|name| self.text(name).trim().trim_matches('"')).collect()
    }

    fn body(&self, node: Node<'_>, depth: usize) -> Parsed<Body> {
        let mut body = Body::new();
        for item in items(node) {
            let names = self.names(item);
            let Some((name, labels)) = names.split_first() else { continue };
            if item.kind() == "attribute" {
                body.extend(self.expressions_in(item, depth)?.pop().map(|value| ((*name).to_owned(), value)));
                continue;
            }
            let inner = self.body(item, deeper(item, depth)?)?;
            if let ("dynamic", [name]) = (*name, labels) {
                add_dynamic(&mut body, name, inner);
                continue;
            }
            let under = |block, label: &&str| Expr::Object(vec![(Expr::Text((*label).to_owned()), block)]);
            add_block(&mut body, name, labels.iter().rfold(object_of(inner), under));
        }
        Ok(body)
    }

    /// The expressions among the node's own children.
    pub fn expressions_in(&self, node: Node<'_>, depth: usize) -> Parsed<Vec<Expr>> {
        parts_of_kind(node, "expression").into_iter().map(|part| self.expression(part, depth)).collect()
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
        let mut sequence = Vec::new();
        for operand in tokens.chunk_by(|a, b| a.is_named() && b.is_named()) {
            let Some((first, steps)) = operand.split_first() else { continue };
            let term = self.term(*first, depth)?;
            sequence.push(if steps.is_empty() { term } else { Expr::Get(term.into(), self.steps(steps, depth)?) });
        }
        Ok(if sequence.len() == 1 { sequence.remove(0) } else { Expr::Sequence(sequence) })
    }

    fn steps(&self, nodes: &[Node<'_>], depth: usize) -> Parsed<Vec<Step>> {
        let mut steps = Vec::new();
        for (at, node) in nodes.iter().enumerate() {
            let Some(splat) = parts(*node).pop().filter(|_| node.kind() == "splat") else {
                steps.push(Step::Key(self.term(*node, depth)?));
                continue;
            };
            let mut rest: Vec<Node<'_>> = parts(splat).into_iter().filter(Node::is_named).collect();
            rest.extend(&nodes[at + 1..]);
            // The older splat `.*` ends before the first index in brackets.
            let is_end = |step: &Node<'_>| splat.kind() == "attr_splat" && self.text(*step).trim().starts_with('[');
            let (inside, after) = rest.split_at(rest.iter().position(is_end).unwrap_or(rest.len()));
            let depth = deeper(splat, depth)?;
            steps.push(Step::Each(self.steps(inside, depth)?));
            steps.extend(self.steps(after, depth)?);
            break;
        }
        Ok(steps)
    }

    fn term(&self, node: Node<'_>, depth: usize) -> Parsed<Expr> {
        let text = || self.text(node).trim().to_owned();
        Ok(match node.kind() {
            "expression" => self.expression(node, depth)?,
            "literal_value" | "template_expr" | "collection_value" | "for_expr" | "index" | "new_index"
            | "get_attr" => match parts(node).into_iter().find(Node::is_named) {
                Some(inner) => self.term(inner, depth)?,
                None => Expr::Word(text()),
            },
            "numeric_lit" | "bool_lit" | "null_lit" => Expr::Literal(text()),
            "legacy_index" => Expr::Literal(text().trim_start_matches('.').trim().to_owned()),
            "identifier" => Expr::Text(text()),
            "variable_expr" => Expr::Name(text()),
            "string_lit" | "quoted_template" | "heredoc_template" => self.template(node, depth)?,
            "tuple" => Expr::List(self.expressions_in(node, depth)?),
            "object" => self.object(node, depth)?,
            "for_tuple_expr" | "for_object_expr" => self.for_loop(node, depth)?,
            "function_call" => self.call(node, depth)?,
            _ => Expr::Word(text()),
        })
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

    /// A call whose last argument is expanded gets `...` after its name, so that we do not take it for a plain call.
    fn call(&self, node: Node<'_>, depth: usize) -> Parsed<Expr> {
        let (mut name, mut arguments) = (self.names(node).concat(), Vec::new());
        for list in parts_of_kind(node, "function_arguments") {
            arguments = self.expressions_in(list, depth)?;
            name.extend(parts_of_kind(list, "ellipsis").first().map(|_| "..."));
        }
        Ok(Expr::Call(name, arguments))
    }

    fn for_loop(&self, node: Node<'_>, depth: usize) -> Parsed<Expr> {
        let inside = |kind: &str| match parts_of_kind(node, kind).pop() {
            Some(part) => Ok(self.expressions_in(part, depth)?.pop()),
            None => Ok(None),
        };
        let intros = parts_of_kind(node, "for_intro");
        let mut names: Vec<String> = intros.iter().flat_map(|intro| self.names(*intro)).map(str::to_owned).collect();
        let mut results = self.expressions_in(node, depth)?;
        let (Some(value_name), Some(over), Some(value)) = (names.pop(), inside("for_intro")?, results.pop()) else {
            return Ok(Expr::Word(self.text(node).to_owned()));
        };
        let (condition, groups) = (inside("for_cond")?, !parts_of_kind(node, "ellipsis").is_empty());
        let (key_name, key) = (names.pop(), results.pop());
        Ok(Expr::For(Loop { key_name, value_name, over, key, value, condition, groups }.into()))
    }
}
