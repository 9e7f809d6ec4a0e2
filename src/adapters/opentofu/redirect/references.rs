//! Finds the blocks of a file, and the references in its expressions.

use std::{collections::BTreeSet, ops::Range};

use tree_sitter::{Node, Tree};

use crate::adapters::opentofu::hcl_tree::{self, parts, parts_of_kind};

pub const READ: &str = "terraform_remote_state";

/// A reference such as `var.size`, up to and including its name.
pub struct Reference<'t> {
    pub name: &'t str,
    pub place: Range<usize>,
}

/// Every node of the tree, except those in a `depends_on`, which must name the block itself.
pub fn nodes<'t>(tree: &'t Tree, text: &str) -> Vec<Node<'t>> {
    let (mut found, mut pending) = (Vec::new(), vec![tree.root_node()]);
    while let Some(node) = pending.pop() {
        let name = node.child(0).filter(|_| node.kind() == "attribute").map(|name| &text[name.byte_range()]);
        if name != Some("depends_on") {
            pending.extend(node.named_children(&mut node.walk()));
            found.push(node);
        }
    }
    found
}

/// The references that start with these names, and have one more.
pub fn starting_with<'t>(start: &[&str], nodes: &[Node<'_>], text: &'t str) -> Vec<Reference<'t>> {
    let reference = |node: &Node<'_>| {
        let (root, steps) = start.split_first()?;
        (node.kind() == "variable_expr" && &text[node.byte_range()] == *root).then_some(())?;
        let rest = steps.iter().try_fold(&text[node.end_byte()..], |rest, step| after_step(rest, step))?;
        let (name, rest) = attribute(rest)?;
        Some(Reference { name, place: node.start_byte()..text.len() - rest.len() })
    };
    nodes.iter().filter_map(reference).collect()
}

/// Reads `.name` or `["name"]`, and gives the name and the text after it.
fn attribute(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    if let Some(quoted) = text.strip_prefix("[\"") {
        return quoted.split_once("\"]").filter(|(name, _)| !name.contains(['$', '%', '\\', '"']));
    }
    let rest = text.strip_prefix('.')?.trim_start();
    let end = rest.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').unwrap_or(rest.len());
    (end > 0).then(|| rest.split_at(end))
}

fn after_step<'t>(text: &'t str, step: &str) -> Option<&'t str> {
    attribute(text).filter(|(name, _)| *name == step).map(|(_, rest)| rest)
}

/// Adds the outputs that the file reads from remote states by name. Gives false if it may read others too.
pub fn note_reads(file: &str, text: &str, named: &mut BTreeSet<String>) -> bool {
    let Some(tree) = (!file.ends_with(".json")).then(|| hcl_tree::tree(text).ok()).flatten() else { return false };
    let output = |reference: &Reference<'_>| {
        let rest = &text[reference.place.end..];
        let of_instance = rest.strip_prefix('[').and_then(|key| key.split_once(']')).map_or(rest, |(_, rest)| rest);
        Some(attribute(after_step(of_instance, "outputs")?)?.0.to_owned())
    };
    let outputs: Vec<Option<String>> =
        starting_with(&["data", READ], &nodes(&tree, text), text).iter().map(output).collect();
    named.extend(outputs.iter().flatten().cloned());
    outputs.iter().all(Option::is_some)
}

/// The same for a Terragrunt config, in which we take every `.outputs` for a dependency's.
pub fn note_outputs_in(config: &str, named: &mut BTreeSet<String>) -> bool {
    let outputs: Vec<Option<&str>> = config.split(".outputs").skip(1).map(|rest| Some(attribute(rest)?.0)).collect();
    named.extend(outputs.iter().flatten().map(|name| (*name).to_owned()));
    outputs.iter().all(Option::is_some)
}

/// The top-level blocks whose header has these words and then a name: that name, and what the block holds.
pub fn blocks<'t, 'n>(file: Node<'n>, header: &[&str], text: &'t str) -> Vec<(&'t str, Vec<Node<'n>>)> {
    let block = |block: Node<'n>| {
        let words = parts(block).into_iter().take_while(|part| part.kind() != "block_start");
        let words: Vec<&str> = words.map(|word| text[word.byte_range()].trim_matches('"')).collect();
        let (name, _) = words.split_last().filter(|(_, start)| *start == header)?;
        Some((*name, parts_of_kind(block, "body").into_iter().flat_map(parts).collect()))
    };
    parts_of_kind(file, "body").into_iter().flat_map(|body| parts_of_kind(body, "block")).filter_map(block).collect()
}

pub fn first_word<'t>(node: Node<'_>, text: &'t str) -> &'t str {
    node.child(0).map_or("", |word| &text[word.byte_range()])
}
