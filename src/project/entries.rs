//! The entries of `stacks`: which directories and names each one stands for.

use super::{
    errors::BadEntry,
    names::{self, Names, Placeholders},
};
use crate::adapters::{self, Tool};
use crate::config::{
    fields::{Fields, Located, Mapping},
    keys,
    problem::Problems,
    settings::{self, NamedStacks},
    yaml::{Node, Pair, Value},
};
use crate::core::globs::{self, Globs};
use crate::core::path;
use crate::core::stack::Settings;
use crate::core::text::did_you_mean;
use crate::repo::Repo;

const STEPS: &str = "steps";

#[derive(Debug)]
pub struct Entry {
    /// The entry's YAML, without `path`, `name` and `each`.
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
    /// An entry had an error and is left out, so some stacks may be missing.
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
        // We apply the settings once here, so that their errors are reported even if the entry matches no stack.
        settings::apply_entry(&mut fields, &mut Settings::default(), &mut NamedStacks::default());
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
    pub fn for_stack(&self, placeholders: Placeholders<'_>, problems: &mut Problems) -> Node {
        // Steps are not filled in: a shell command gets the name as a variable, so that the name cannot run as code.
        let mut node = self.node.without(&[STEPS]);
        node.edit_texts(&mut |line, text| match names::fill(text, placeholders) {
            Some(filled) => *text = filled,
            None => problems.at(line, BadEntry::PlaceholderWithoutName),
        });
        if let (Value::Map(pairs), Some(steps)) = (&mut node.value, self.node.get(STEPS)) {
            pairs.push(Pair { key: STEPS.to_owned(), line: steps.line, node: steps.clone() });
        }
        node
    }

    /// Applies the entry to a stack's settings, and adds the stacks that it names to `named`.
    pub fn apply(
        &self,
        placeholders: Placeholders<'_>,
        settings: &mut Settings,
        named: &mut NamedStacks,
        problems: &mut Problems,
    ) {
        let node = self.for_stack(placeholders, problems);
        settings::apply_entry(&mut fields(&node, problems), settings, named)
    }
}

/// Gives `None` if it has reported a problem.
fn read_role(fields: &mut Fields<'_, '_>) -> Option<Role> {
    if fields.node("tool").is_none() {
        return Some(Role::AddsSettings);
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
