//! The entries of `stacks`: which directories and names each one stands for.

use crate::{
    adapters::{self, Tool},
    config::{
        fields::{Fields, Located},
        keys,
        problem::Problems,
        settings,
        yaml::{Node, Value},
    },
    core::{
        globs::{self, Globs},
        path,
        stack::Settings,
    },
    render::config::{did_you_mean, stacks::BadEntry, syntax::Mapping},
    repo::Repo,
};

const PLACEHOLDER: &str = "{name}";

#[derive(Debug)]
pub struct Entry {
    node: Node,
    pub line: usize,
    pub path: String,
    glob: Option<Globs>,
    names: Names,
    role: Role,
}

#[derive(Debug)]
enum Role {
    /// The entry declares stacks of this tool.
    Declares(&'static Tool),
    /// The entry gives settings to stacks that exist without it.
    AddsSettings,
}

#[derive(Debug)]
enum Names {
    None,
    /// Names, and paths with the placeholder that give a name per matching file.
    Some(Vec<String>),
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
        let (role, names) = (read_role(&mut fields), read_names(&mut fields));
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
        Some(Self { node: node.clone(), line, path, glob, names: names?, role: role? })
    }

    pub fn tool(&self) -> Option<&'static Tool> {
        match self.role {
            Role::Declares(tool) => Some(tool),
            Role::AddsSettings => None,
        }
    }

    /// Whether its settings are for the stack with this directory and name.
    pub fn covers(&self, repo: &Repo, dir: &str, name: &Option<String>) -> bool {
        self.matches_dir(dir) && (!self.is_named() || self.names_in(repo, dir).contains(name))
    }

    pub fn is_glob(&self) -> bool {
        self.glob.is_some()
    }

    pub fn is_named(&self) -> bool {
        matches!(self.names, Names::Some(_))
    }

    pub fn matches_dir(&self, dir: &str) -> bool {
        match &self.glob {
            Some(glob) => glob.matches(dir) && (dir != path::ROOT || self.path == "**"),
            None => self.path == dir,
        }
    }

    /// The names that it gives in a directory. An entry without names gives one stack with none.
    pub fn names_in(&self, repo: &Repo, dir: &str) -> Vec<Option<String>> {
        let Names::Some(items) = &self.names else { return vec![None] };
        let each = items.iter().flat_map(|item| match item.contains(PLACEHOLDER) {
            true => names_from_files(repo, dir, item),
            false => vec![item.clone()],
        });
        each.map(Some).collect()
    }

    pub fn options(&self) -> Option<&Node> {
        self.node.get("options")
    }

    /// The entry with a stack's name in place of the placeholder.
    pub fn named(&self, name: Option<&str>, problems: &mut Problems) -> Node {
        let mut node = self.node.clone();
        node.edit_texts(&mut |line, text| {
            // `${name}` in `env` is a variable of the job.
            let pieces: Vec<&str> = text.split("${name}").collect();
            if pieces.iter().any(|piece| piece.contains(PLACEHOLDER)) {
                let Some(name) = name else {
                    return problems.at(line, BadEntry::PlaceholderWithoutName);
                };
                *text = pieces.iter().map(|piece| piece.replace(PLACEHOLDER, name)).collect::<Vec<_>>().join("${name}");
            }
        });
        node
    }

    /// Lays the entry over a stack's settings, and gives the dependencies that it adds.
    pub fn apply(&self, name: Option<&str>, settings: &mut Settings, problems: &mut Problems) -> Vec<Located> {
        let node = self.named(name, problems);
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
    match adapters::tool(&text) {
        Some(tool) if tool.declared => return Some(Role::Declares(tool)),
        Some(tool) => fields.problems.at(line, BadEntry::DiscoveredTool(tool.name)),
        None => {
            let tools: Vec<&str> = adapters::tools().filter(|tool| tool.declared).map(|tool| tool.name).collect();
            let wrapper = adapters::ALL.iter().find_map(|adapter| adapter.instead_of_tool(&text)).unwrap_or_default();
            let suggestion = did_you_mean(&text, tools.iter().copied()) + wrapper;
            fields.problems.at(line, BadEntry::UnknownTool { word: &text, tools: &tools, suggestion });
        }
    }
    None
}

fn read_names(fields: &mut Fields<'_, '_>) -> Option<Names> {
    match (fields.node("name"), fields.node("each")) {
        (None, None) => Some(Names::None),
        (Some(_), None) => Some(Names::Some(vec![fields.text("name")?.text])),
        (None, Some(_)) => {
            let items = fields.texts("each");
            if let Some(item) = items.iter().find(|item| item.text.contains('*')) {
                fields.problems.at(item.line, BadEntry::StarInEach);
                return None;
            }
            Some(Names::Some(items.into_iter().map(|item| item.text).collect()))
        }
        (Some(_), Some(each)) => {
            fields.problems.at(each.line, BadEntry::NameAndEach);
            None
        }
    }
}

/// The names for which the pattern is a file. The placeholder may be in a directory's name.
fn names_from_files(repo: &Repo, dir: &str, pattern: &str) -> Vec<String> {
    let Some(pattern) = path::join(dir, pattern) else { return Vec::new() };
    let Some((before, after)) = pattern.split_once(PLACEHOLDER) else { return Vec::new() };
    let (parent, start) = (path::parent(before), path::name(before));
    let end = after.split('/').next().unwrap_or_default();
    let folders = repo.dirs_below(parent).filter(|found| path::parent(found) == parent).map(path::name);
    let candidates =
        repo.names_in(parent).chain(folders).filter_map(|name| name.strip_prefix(start)?.strip_suffix(end));
    let exists = |name: &&str| !name.is_empty() && repo.is_file(&pattern.replace(PLACEHOLDER, name));
    let is_variant = |name: &&str| {
        let file = pattern.replace(PLACEHOLDER, name);
        !adapters::ALL.iter().any(|adapter| adapter.loads_by_itself(dir, &file))
    };
    let mut names: Vec<String> = candidates.filter(exists).filter(is_variant).map(str::to_owned).collect();
    names.sort();
    names.dedup();
    names
}
