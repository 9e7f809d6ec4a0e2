//! The config and the workflow that `sluiceway init` writes.

use std::collections::BTreeSet;

use super::Doubts;
use crate::{
    adapters::{self, Suggestion, Surveys, WorthShowing},
    config::yaml::{Node, Value},
    core::{globs, path, stack::Stack},
    render::{
        config::setup::{self, GUESS, SHOWN_VALUES, TO_DO},
        escape,
    },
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

/// An entry that `init` writes.
pub struct NewEntry<'a> {
    path: String,
    members: Vec<&'a Suggestion>,
}

/// What loading the bare entries has shown.
#[derive(Default)]
pub struct Findings<'a> {
    pub doubts: Doubts<'a>,
    /// The directories whose stacks get `dependsOn: auto`.
    pub reading_states: BTreeSet<&'a str>,
}

/// Like directories share a glob, where it matches them and no others.
pub fn group<'a>(repo: &Repo, suggestions: &'a [Suggestion]) -> Vec<NewEntry<'a>> {
    let mut grouping = Grouping { surveys: Surveys::new(repo), suggestions, written: BTreeSet::new() };
    let mut entries = Vec::new();
    for index in 0..suggestions.len() {
        if !grouping.written.contains(&index) {
            let (path, members) = grouping.widest_path(index);
            entries.push(NewEntry { path, members: members.iter().map(|member| &suggestions[*member]).collect() });
            grouping.written.extend(members);
        }
    }
    entries
}

/// The `stacks` key.
pub fn stacks_text(entries: &[NewEntry<'_>], findings: &Findings<'_>) -> String {
    let mut text: String = entries.iter().map(|entry| entry.comments(findings) + &entry.text(findings)).collect();
    // The stacks that are found from their files need an entry only for this.
    let declared: BTreeSet<&str> = entries.iter().flat_map(NewEntry::dirs).collect();
    for dir in findings.reading_states.difference(&declared) {
        text += &format!("  - {{ path: {}, dependsOn: auto }}\n", quoted(dir));
    }
    if text.is_empty() { text } else { format!("stacks:\n{text}") }
}

/// Each guess, with the directories that it is for.
pub fn guesses<'a>(suggestions: impl IntoIterator<Item = &'a Suggestion>) -> Doubts<'a> {
    let mut found = Doubts::new();
    for suggestion in suggestions {
        for guess in &suggestion.guesses {
            found.entry(guess.to_string()).or_default().insert(&suggestion.path);
        }
    }
    found
}

/// One sentence for each doubt.
pub fn sentences(doubts: &Doubts<'_>) -> Vec<String> {
    let holding = doubts.iter().filter(|(_, dirs)| !dirs.is_empty());
    holding.map(|(text, dirs)| escape::visible(&setup::about(&Vec::from_iter(dirs.iter().copied()), text))).collect()
}

/// Finds the globs under which suggestions can share an entry.
struct Grouping<'a> {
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
        for dir in survey.stack_dirs(&|dir| dir != path::ROOT && glob.matches(dir), options.as_ref()) {
            let index = self.suggestions.iter().position(|other| other.path == dir && is_alike(other));
            members.push(index.filter(|index| !self.written.contains(index))?);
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
    let items: String = Surveys::new(repo).all(|survey| survey.worth_showing()).into_iter().map(item).collect();
    if items.is_empty() { items } else { format!("dashboard:\n  # {SHOWN_VALUES}\n  showInFull:\n{items}") }
}

/// The `scan.only` key: the top directories that stacks live in or read from.
/// A program can import from anywhere, so with one among the stacks there is no such key.
pub fn scan_text(stacks: &[Stack]) -> String {
    let read = stacks.iter().flat_map(|stack| std::iter::once(&stack.path).chain(&stack.reads.modules));
    let tops: BTreeSet<&str> = read.filter_map(|dir| dir.split('/').next()).collect();
    let has_program = stacks.iter().any(|stack| stack.reads.nested);
    if has_program || tops.contains(path::ROOT) || tops.iter().any(|top| globs::is_glob(top)) {
        return String::new();
    }
    let list: Vec<String> = tops.iter().map(|top| quoted(&format!("{top}/**"))).collect();
    format!("scan:\n  only: [{}]\n", list.join(", "))
}

impl NewEntry<'_> {
    fn dirs(&self) -> impl Iterator<Item = &str> {
        self.members.iter().map(|member| member.path.as_str())
    }

    fn comments(&self, findings: &Findings<'_>) -> String {
        let own = |dirs: &BTreeSet<&str>| self.dirs().filter(|dir| dirs.contains(dir)).collect();
        let doubts: Doubts<'_> = findings.doubts.iter().map(|(text, dirs)| (text.clone(), own(dirs))).collect();
        let lines =
            |start, doubts| sentences(doubts).iter().map(|text| format!("  {start} {text}\n")).collect::<String>();
        lines(GUESS, &guesses(self.members.iter().copied())) + &lines(TO_DO, &doubts)
    }

    fn text(&self, findings: &Findings<'_>) -> String {
        let (path, suggestion) = (&self.path, self.members[0]);
        let list =
            |items: &[String]| format!("[{}]", items.iter().map(|item| quoted(item)).collect::<Vec<_>>().join(", "));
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
        if self.dirs().any(|dir| findings.reading_states.contains(dir)) {
            text += "    dependsOn: auto\n";
        }
        if !suggestion.options.is_empty() {
            text += "    options:\n";
        }
        for (key, values) in &suggestion.options {
            text += &format!("      {key}: {}\n", one_or_list(values));
        }
        text
    }
}

/// Plain where YAML reads it as the same text, else a JSON string, which is YAML too.
fn quoted(text: &str) -> String {
    let plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        && !text.eq_ignore_ascii_case("null")
        && crate::core::text::boolean(text).is_none();
    if plain { text.to_owned() } else { serde_json::Value::from(text).to_string() }
}
