//! The config and the workflow that `sluiceway init` writes.

use std::collections::BTreeSet;

use crate::{
    adapters::{self, Suggestion, Surveys, WorthShowing},
    config::yaml::{Node, Value},
    core::{globs, path, stack::Stack},
    render::config::setup::SHOWN_VALUES,
    repo::Repo,
};

pub const WORKFLOW_FILE: &str = ".github/workflows/sluiceway.yml";
const WORKFLOW: &str = include_str!("workflow.yml");

pub fn workflow(deploy_branch: &str) -> String {
    WORKFLOW.replace("branches: [main]", &format!("branches: [{}]", quoted(deploy_branch)))
}

/// The suggestions as a `stacks` list, for `discovery.rootModules`. They stand on no line of the config.
pub fn entries(found: &[Suggestion]) -> Node {
    Value::List(found.iter().map(entry_node).collect()).into()
}

fn entry_node(suggestion: &Suggestion) -> Node {
    let mut pairs = vec![("path", text_node(&suggestion.path)), ("tool", text_node(suggestion.tool))];
    if !suggestion.names.is_empty() {
        pairs.push(("each", texts_node(&suggestion.names)));
    }
    pairs.extend(options_node(suggestion).map(|options| ("options", options)));
    Node::mapping(pairs)
}

fn options_node(suggestion: &Suggestion) -> Option<Node> {
    let pairs = suggestion.options.iter().map(|(key, values)| (*key, texts_node(values)));
    (!suggestion.options.is_empty()).then(|| Node::mapping(pairs))
}

fn text_node(text: &str) -> Node {
    Value::Text(text.to_owned()).into()
}

fn texts_node(texts: &[String]) -> Node {
    match texts {
        [one] => text_node(one),
        _ => Value::List(texts.iter().map(|text| text_node(text)).collect()).into(),
    }
}

/// The `stacks` key. Like directories share a glob, where it matches them and no others.
pub fn stacks_text(repo: &Repo, suggestions: &[Suggestion]) -> String {
    let mut grouping = Grouping { repo, surveys: Surveys::new(repo), suggestions, written: BTreeSet::new() };
    let mut text = String::new();
    for (index, suggestion) in suggestions.iter().enumerate() {
        if !grouping.written.contains(&index) {
            let (path, members) = grouping.widest_path(index);
            text += &entry(&path, suggestion);
            grouping.written.extend(members);
        }
    }
    if text.is_empty() { text } else { format!("stacks:\n{text}") }
}

/// Finds the globs under which suggestions can share an entry.
struct Grouping<'a> {
    repo: &'a Repo,
    surveys: Surveys<'a>,
    suggestions: &'a [Suggestion],
    /// The indexes of the suggestions that an entry already stands for.
    written: BTreeSet<usize>,
}

impl Grouping<'_> {
    /// The path or glob that stands for the most suggestions like this one, with their indexes.
    fn widest_path(&mut self, index: usize) -> (String, Vec<usize>) {
        let suggestion = &self.suggestions[index];
        let mut best = (suggestion.path.clone(), vec![index]);
        for glob in widening_globs(&suggestion.path) {
            let Ok(matcher) = globs::Globs::new([&glob]) else { continue };
            let Some(members) = self.members(&matcher, suggestion) else { break };
            if members.len() > best.1.len() {
                best = (glob, members);
            }
        }
        best
    }

    /// The suggestions that the glob would declare. Gives nothing if it would declare any other stack too.
    fn members(&mut self, glob: &globs::Globs, like: &Suggestion) -> Option<Vec<usize>> {
        let (survey, options) = (self.surveys.of(adapters::tool(like.tool)?), options_node(like));
        let is_alike = |other: &Suggestion| {
            (other.tool, &other.names, &other.options, other.needs_refresh)
                == (like.tool, &like.names, &like.options, like.needs_refresh)
        };
        let mut members = Vec::new();
        for dir in self.repo.dirs().filter(|dir| *dir != path::ROOT && glob.matches(dir)) {
            if survey.holds_stack(dir, options.as_ref()) {
                let index = self.suggestions.iter().position(|other| other.path == dir && is_alike(other));
                members.push(index.filter(|index| !self.written.contains(index))?);
            }
        }
        Some(members)
    }
}

/// For `a/b/c`, these are `a/b/*`, `a/b/**/*`, `a/**/*` and `**/*`.
fn widening_globs(dir: &str) -> Vec<String> {
    if dir == path::ROOT || globs::is_glob(dir) {
        return Vec::new();
    }
    let deep = path::upwards(dir).skip(1).map(|above| path::child(above, "**/*"));
    std::iter::once(path::child(path::parent(dir), "*")).chain(deep).collect()
}

/// The `dashboard.showInFull` key, if the repository uses a provider that we have a list for.
pub fn dashboard_text(repo: &Repo) -> String {
    let item = |item: &WorthShowing| {
        let paths: Vec<String> = item.paths.iter().map(|path| quoted(path)).collect();
        format!("    # {}\n    - {{ type: {}, paths: [{}] }}\n", item.about, quoted(item.type_name), paths.join(", "))
    };
    let items: String = Surveys::new(repo).worth_showing().into_iter().map(item).collect();
    if items.is_empty() { items } else { format!("dashboard:\n  # {SHOWN_VALUES}\n  showInFull:\n{items}") }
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
    if suggestion.needs_refresh {
        text += "    refresh: true\n";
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
