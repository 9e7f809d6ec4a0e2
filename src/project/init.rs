//! The config that `sluiceway init` writes.

use std::collections::BTreeSet;

pub use super::setup_check::sentences;
use super::setup_check::{DirsByWarning, GUESS};
use crate::adapters::{self, Discoveries, Suggestion, WorthShowing};
use crate::config::yaml::{Node, Value};
use crate::core::globs;
use crate::core::path;
use crate::core::stack::Stack;
use crate::repo::Repo;

pub const CHECK_MERGE_QUEUE: &str = "checkMergeQueue: true\n";
const TO_DO: &str = "# To do:";
const SHOWN_VALUES: &str = "Whoever can read a pull request sees these values. All others stay out of the comment.";

/// The suggestions as a generated `stacks` list, for `discovery.rootModules`.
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

/// What `init` has learned by loading its entries once, before it writes them.
#[derive(Default)]
pub struct Findings<'a> {
    pub warnings: DirsByWarning<'a>,
}

/// Makes the entries. Directories with the same settings share one glob, if the glob matches no other stack.
pub fn group<'a>(repo: &Repo, suggestions: &'a [Suggestion]) -> Vec<NewEntry<'a>> {
    let mut grouping = Grouping { discoveries: Discoveries::new(repo), suggestions, written: BTreeSet::new() };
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

/// The text of the config's `stacks` key.
pub fn stacks_text(entries: &[NewEntry<'_>], findings: &Findings<'_>) -> String {
    let mut text: String = entries.iter().map(|entry| entry.comments(findings) + &entry.text()).collect();
    text += "  - { path: \"**\", dependsOn: auto }\n";
    if text.is_empty() { text } else { format!("stacks:\n{text}") }
}

/// Each guess, with the directories that it is for.
pub fn guesses<'a>(suggestions: impl IntoIterator<Item = &'a Suggestion>) -> DirsByWarning<'a> {
    let mut found = DirsByWarning::new();
    for suggestion in suggestions {
        for guess in &suggestion.guesses {
            found.entry(guess.to_string()).or_default().insert(&suggestion.path);
        }
    }
    found
}

/// Finds the globs under which suggestions can share an entry.
struct Grouping<'a> {
    discoveries: Discoveries<'a>,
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
        let (discovery, options) = (self.discoveries.of(adapters::tool(like.tool)?), options_node(like));
        let is_alike = |other: &Suggestion| {
            (other.tool, &other.names, &other.options, other.needs_refresh)
                == (like.tool, &like.names, &like.options, like.needs_refresh)
        };
        let mut members = Vec::new();
        for dir in discovery.stack_dirs(&|dir| dir != path::ROOT && glob.matches(dir), options.as_ref()) {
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
    let item = |WorthShowing { about, type_name, paths, .. }: &WorthShowing| {
        format!(
            "    # {about}
    - {{ type: {}, paths: {} }}
",
            quoted(type_name),
            quoted_list(*paths)
        )
    };
    let items: String =
        Discoveries::new(repo).all(|discovery| discovery.worth_showing()).into_iter().map(item).collect();
    if items.is_empty() { items } else { format!("dashboard:\n  # {SHOWN_VALUES}\n  showInFull:\n{items}") }
}

/// The `scan.only` key: the top directories that stacks live in or read from.
/// A Pulumi program can import from anywhere, so the key is left out if any stack is one.
pub fn scan_text(stacks: &[Stack]) -> String {
    let read = stacks.iter().flat_map(|stack| std::iter::once(&stack.path).chain(&stack.reads.modules));
    let tops: BTreeSet<&str> = read.filter_map(|dir| dir.split('/').next()).collect();
    let has_program = stacks.iter().any(|stack| stack.reads.nested);
    if has_program || tops.contains(path::ROOT) || tops.iter().any(|top| globs::is_glob(top)) {
        return String::new();
    }
    format!("scan:\n  only: {}\n", quoted_list(tops.iter().map(|top| format!("{top}/**"))))
}

impl NewEntry<'_> {
    fn dirs(&self) -> impl Iterator<Item = &str> {
        self.members.iter().map(|member| member.path.as_str())
    }

    fn comments(&self, findings: &Findings<'_>) -> String {
        let own = |dirs: &BTreeSet<&str>| self.dirs().filter(|dir| dirs.contains(dir)).collect();
        let warnings: DirsByWarning<'_> =
            findings.warnings.iter().map(|(text, dirs)| (text.clone(), own(dirs))).collect();
        let lines =
            |start, warnings| sentences(warnings).iter().map(|text| format!("  {start} {text}\n")).collect::<String>();
        lines(GUESS, &guesses(self.members.iter().copied())) + &lines(TO_DO, &warnings)
    }

    fn text(&self) -> String {
        let (path, suggestion) = (&self.path, self.members[0]);
        let one_or_list = |items: &[String]| match items {
            [one] => quoted(one),
            _ => quoted_list(items),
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
}

/// Leaves the text bare if YAML reads it back unchanged. Otherwise writes a JSON string, which is valid YAML.
pub(super) fn quoted(text: &str) -> String {
    let plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        && !text.eq_ignore_ascii_case("null")
        && crate::core::text::boolean(text).is_none();
    if plain { text.to_owned() } else { serde_json::Value::from(text).to_string() }
}

fn quoted_list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("[{}]", items.into_iter().map(|item| quoted(item.as_ref())).collect::<Vec<_>>().join(", "))
}
