//! The config and the workflow that `sluiceway init` writes.

use std::collections::BTreeSet;

use crate::{
    adapters::Suggestion,
    config::yaml::{self, Node, Value},
    core::{globs, path, stack::Stack},
    repo::Repo,
};

pub const WORKFLOW_FILE: &str = ".github/workflows/sluiceway.yml";
const WORKFLOW: &str = include_str!("workflow.yml");

pub fn workflow(deploy_branch: &str) -> String {
    WORKFLOW.replace("branches: [main]", &format!("branches: [{}]", quoted(deploy_branch)))
}

/// The suggestions as a `stacks` list, for `discovery.rootModules`. They stand on no line of the config.
pub fn entries(found: &[Suggestion]) -> Node {
    Node { line: 0, value: Value::List(found.iter().filter_map(entry_node).collect()) }
}

pub fn entry_node(suggestion: &Suggestion) -> Option<Node> {
    match yaml::parse(&entry(&suggestion.path, suggestion)).ok()?.value {
        Value::List(mut nodes) => nodes.pop().map(without_lines),
        _ => None,
    }
}

fn without_lines(node: Node) -> Node {
    let value = match node.value {
        Value::List(items) => Value::List(items.into_iter().map(without_lines).collect()),
        Value::Map(pairs) => Value::Map(
            pairs.into_iter().map(|pair| yaml::Pair { line: 0, node: without_lines(pair.node), ..pair }).collect(),
        ),
        other => other,
    };
    Node { line: 0, value }
}

/// The `stacks` key. Like directories share a glob, where it matches them and no others.
pub fn stacks_text(
    repo: &Repo,
    found: &[Suggestion],
    holds_stack: &mut dyn FnMut(&Suggestion, &str) -> bool,
) -> String {
    let mut text = String::new();
    let mut done: BTreeSet<usize> = BTreeSet::new();
    for (index, one) in found.iter().enumerate() {
        if done.contains(&index) {
            continue;
        }
        let alike =
            |other: &&Suggestion| (other.tool, &other.names, &other.options) == (one.tool, &one.names, &one.options);
        let mut best = (one.path.clone(), vec![index]);
        let near = path::child(path::parent(&one.path), "*");
        let far = path::upwards(&one.path).skip(1).map(|dir| path::child(dir, "**/*"));
        for glob in std::iter::once(near).chain(far).filter(|_| !globs::is_glob(&one.path) && one.path != path::ROOT) {
            let Ok(matcher) = globs::Globs::new([&glob]) else { continue };
            let dirs = repo.dirs().filter(|dir| *dir != path::ROOT && matcher.matches(dir) && holds_stack(one, dir));
            let members = dirs.map(|dir| {
                let at = found.iter().position(|other| other.path == dir && alike(&other))?;
                (!done.contains(&at)).then_some(at)
            });
            match members.collect::<Option<Vec<usize>>>() {
                Some(members) if members.len() > best.1.len() => best = (glob, members),
                Some(_) => {}
                None => break,
            }
        }
        text += &entry(&best.0, one);
        done.extend(best.1);
    }
    if text.is_empty() { text } else { format!("stacks:\n{text}") }
}

/// The `scan.only` key: the top directories that stacks live in or read from.
pub fn scan_text(stacks: &[Stack]) -> String {
    let read = stacks.iter().flat_map(|stack| std::iter::once(&stack.path).chain(&stack.reads.modules));
    let tops: BTreeSet<&str> = read.filter_map(|dir| dir.split('/').next()).collect();
    if tops.contains(path::ROOT) || tops.iter().any(|top| globs::is_glob(top)) {
        return String::new();
    }
    let list: Vec<String> = tops.iter().map(|top| quoted(&format!("{top}/**"))).collect();
    format!("scan:\n  only: [{}]\n", list.join(", "))
}

fn entry(path: &str, suggestion: &Suggestion) -> String {
    let list = |items: &[String]| format!("[{}]", items.iter().map(|item| quoted(item)).collect::<Vec<_>>().join(", "));
    let one_or_list = |items: &[String]| match items {
        [one] => quoted(one),
        _ => list(items),
    };
    let mut text = format!("  - path: {}\n    tool: {}\n", quoted(path), suggestion.tool);
    if !suggestion.names.is_empty() {
        text += &format!("    each: {}\n", one_or_list(&suggestion.names));
    }
    if !suggestion.options.is_empty() {
        text += "    options:\n";
    }
    for (key, values) in &suggestion.options {
        text += &format!("      {key}: {}\n", one_or_list(values));
    }
    text
}

/// Plain where YAML reads it as the same text, else a JSON string, which is YAML too.
fn quoted(text: &str) -> String {
    let plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        && !text.eq_ignore_ascii_case("null")
        && crate::core::text::boolean(text).is_none();
    if plain { text.to_owned() } else { serde_json::Value::from(text).to_string() }
}
