//! The entries of `stacks`: which directories and names each one stands for.

use super::names::{self, Names, Place};
use crate::{
    adapters::{self, Tool},
    config::{
        fields::{Fields, Located},
        keys,
        problem::Problems,
        settings,
        yaml::{Node, Pair, Value},
    },
    core::{
        globs::{self, Globs},
        path,
        stack::Settings,
    },
    render::config::{did_you_mean, stacks::BadEntry, syntax::Mapping},
    repo::Repo,
};

const STEPS: &str = "steps";

#[derive(Debug)]
pub struct Entry {
    /// Without the keys that say which stacks it is for.
    node: Node,
    pub line: usize,
    pub path: String,
    glob: Option<Globs>,
    pub names: Names,
    role: Role,
}

#[derive(Debug)]
enum Role {
    /// The entry declares stacks of this tool.
    Declares(&'static Tool),
    /// The entry gives settings to stacks that exist without it.
    AddsSettings,
}

#[derive(Debug, Default)]
pub struct Entries {
    pub list: Vec<Entry>,
    /// An entry was reported and left out, because its stacks cannot be told.
    pub partial: bool,
}

impl Entries {
    pub fn read(list: Option<&Node>, repo: &Repo, problems: &mut Problems) -> Self {
        match list {
            None => Self::default(),
            Some(Node { value: Value::List(nodes), .. }) => {
                let list: Vec<Entry> = nodes.iter().filter_map(|node| Entry::read(node, repo, problems)).collect();
                Self { partial: list.len() < nodes.len(), list }
            }
            Some(other) => {
                problems.at(other.line, BadEntry::NoList);
                Self { list: Vec::new(), partial: true }
            }
        }
    }

    pub fn declares_stack_in(&self, dir: &str) -> bool {
        self.list.iter().any(|entry| entry.tool().is_some() && entry.matches_dir(dir))
    }
}

fn fields<'a, 'p>(node: &'a Node, problems: &'p mut Problems) -> Fields<'a, 'p> {
    Fields::new(Some(node), Mapping::Entry, &[keys::ENTRY, keys::DEFAULTS], problems)
}

impl Entry {
    fn read(node: &Node, repo: &Repo, problems: &mut Problems) -> Option<Self> {
        let mut fields = fields(node, problems);
        // Reports the problems of its settings even if the entry turns out to cover nothing.
        settings::apply_entry(&mut fields, &mut Settings::default());
        let (role, names) = (read_role(&mut fields), Names::read(&mut fields));
        if fields.node("path").is_none() && matches!(node.value, Value::Map(_) | Value::Null) {
            fields.problems.at(node.line, BadEntry::NoPath);
        }
        let Located { line, text } = fields.text("path")?;
        let Some(path) = path::join(path::ROOT, &text).filter(|path| repo.real(path).is_some()) else {
            problems.at(line, BadEntry::PathOutside(&text));
            return None;
        };
        let mut glob = None;
        if globs::is_glob(&path) && !repo.is_dir(&path) {
            glob = Some(Globs::new([&path]).map_err(|why| problems.at(line, BadEntry::PathGlob(why))).ok()?);
        }
        Some(Self { node: node.without(&["path", "name", "each"]), line, path, glob, names: names?, role: role? })
    }

    pub fn tool(&self) -> Option<&'static Tool> {
        match self.role {
            Role::Declares(tool) => Some(tool),
            Role::AddsSettings => None,
        }
    }

    pub fn is_glob(&self) -> bool {
        self.glob.is_some()
    }

    pub fn matches_dir(&self, dir: &str) -> bool {
        match &self.glob {
            Some(glob) => glob.matches(dir) && (dir != path::ROOT || self.path == "**"),
            None => self.path == dir,
        }
    }

    pub fn options(&self) -> Option<&Node> {
        self.node.get("options")
    }

    /// The entry with its placeholders filled in for one stack.
    pub fn for_stack(&self, place: Place<'_>, problems: &mut Problems) -> Node {
        // Names reach a command as variables, never as pasted text.
        let mut node = self.node.without(&[STEPS]);
        node.edit_texts(&mut |line, text| match names::fill(text, place) {
            Some(filled) => *text = filled,
            None => problems.at(line, BadEntry::PlaceholderWithoutName),
        });
        if let (Value::Map(pairs), Some(steps)) = (&mut node.value, self.node.get(STEPS)) {
            pairs.push(Pair { key: STEPS.to_owned(), line: steps.line, node: steps.clone() });
        }
        node
    }

    /// Lays the entry over a stack's settings, and gives the dependencies that it adds.
    pub fn apply(&self, place: Place<'_>, settings: &mut Settings, problems: &mut Problems) -> Vec<Located> {
        let node = self.for_stack(place, problems);
        settings::apply_entry(&mut fields(&node, problems), settings)
    }
}

/// Gives nothing after it has reported a problem.
fn read_role(fields: &mut Fields<'_, '_>) -> Option<Role> {
    if fields.node("tool").is_none() {
        let Some(options) = fields.node("options") else { return Some(Role::AddsSettings) };
        fields.problems.at(options.line, BadEntry::OptionsWithoutTool);
        return None;
    }
    let Located { line, text } = fields.text("tool")?;
    let tool = adapters::tool(&text);
    if tool.is_none() {
        let tools: Vec<&str> = adapters::tools().map(|tool| tool.name).collect();
        let wrapper = adapters::ALL.iter().find_map(|adapter| adapter.instead_of_tool(&text)).unwrap_or_default();
        let suggestion = did_you_mean(&text, tools.iter().copied()) + wrapper;
        fields.problems.at(line, BadEntry::UnknownTool { word: &text, tools: &tools, suggestion });
    }
    tool.map(Role::Declares)
}
