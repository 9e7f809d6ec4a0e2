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
    render::config::did_you_mean,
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
    pub tool: Option<&'static Tool>,
}

#[derive(Debug)]
enum Names {
    None,
    /// Names, and paths with the placeholder that give a name per matching file.
    Some(Vec<String>),
}

/// Reads the list. An entry whose stacks cannot be told is reported and left out; then the flag is false.
pub fn read(list: Option<&Node>, repo: &Repo, problems: &mut Problems) -> (Vec<Entry>, bool) {
    let nodes = match list {
        None => return (Vec::new(), true),
        Some(Node { value: Value::List(nodes), .. }) => nodes,
        Some(other) => {
            problems.at(other.line, "`stacks` must be a list. Start each entry with `- path: …`.");
            return (Vec::new(), false);
        }
    };
    let entries: Vec<Entry> = nodes.iter().filter_map(|node| Entry::read(node, repo, problems)).collect();
    let whole = entries.len() == nodes.len();
    (entries, whole)
}

fn fields<'a, 'p>(node: &'a Node, problems: &'p mut Problems) -> Fields<'a, 'p> {
    Fields::new(Some(node), "an entry of `stacks`", &[keys::ENTRY, keys::DEFAULTS], problems)
}

impl Entry {
    fn read(node: &Node, repo: &Repo, problems: &mut Problems) -> Option<Self> {
        let mut fields = fields(node, problems);
        // Reports the problems of its settings even if the entry turns out to cover nothing.
        settings::apply_entry(&mut fields, &mut Settings::default());
        let (tool, names) = (read_tool(&mut fields), read_names(&mut fields));
        if fields.node("path").is_none() && matches!(node.value, Value::Map(_) | Value::Null) {
            fields.problems.at(node.line, "The entry has no `path`. Add the stack's directory, or `.` for the root.");
        }
        let Located { line, text } = fields.text("path")?;
        let Some(path) = path::join(path::ROOT, &text).filter(|path| repo.real(path).is_some()) else {
            problems.at(
                line,
                format!(
                    "The path `{text}` leaves the repository. Write it from the repository's root, as in `infra/net`."
                ),
            );
            return None;
        };
        let glob = (globs::is_glob(&path) && !repo.is_dir(&path)).then(|| Globs::new([&path])).transpose();
        let glob =
            glob.map_err(|why| problems.at(line, format!("The glob in `path` {why}. Write it as in `services/*`.")));
        Some(Self { node: node.clone(), line, path, glob: glob.ok()?, names: names?, tool: tool? })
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
                    return problems.at(
                        line,
                        "`{name}` stands for a stack's name, and this stack has none. Add `name` or `each`.",
                    );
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

/// The outer `None` is a problem.
fn read_tool(fields: &mut Fields<'_, '_>) -> Option<Option<&'static Tool>> {
    if fields.node("tool").is_none() {
        let Some(options) = fields.node("options") else { return Some(None) };
        fields.problems.at(options.line, "`options` belong to a tool. Add `tool` to this entry, or remove them.");
        return None;
    }
    let Located { line, text } = fields.text("tool")?;
    let declared = || adapters::tools().filter(|tool| tool.declared).map(|tool| tool.name);
    let problem = match adapters::tool(&text) {
        Some(tool) if tool.declared => return Some(Some(tool)),
        Some(tool) => {
            format!("Stacks of `{}` are found from their files. Remove `tool` to only add settings.", tool.name)
        }
        None => {
            let all = declared().collect::<Vec<_>>().join("` or `");
            let wrapper = adapters::ALL.iter().find_map(|adapter| adapter.instead_of_tool(&text)).unwrap_or_default();
            format!("`{text}` is not a tool. Write `{all}`.{}{wrapper}", did_you_mean(&text, declared()))
        }
    };
    fields.problems.at(line, problem);
    None
}

fn read_names(fields: &mut Fields<'_, '_>) -> Option<Names> {
    match (fields.node("name"), fields.node("each")) {
        (None, None) => Some(Names::None),
        (Some(_), None) => Some(Names::Some(vec![fields.text("name")?.text])),
        (None, Some(_)) => {
            let items = fields.texts("each");
            if let Some(item) = items.iter().find(|item| item.text.contains('*')) {
                fields.problems.at(
                    item.line,
                    "`each` takes no `*`. Put `{name}` where the names differ, as in `env/{name}.tfvars`.",
                );
                return None;
            }
            Some(Names::Some(items.into_iter().map(|item| item.text).collect()))
        }
        (Some(_), Some(each)) => {
            fields.problems.at(each.line, "`each` gives the names, so the entry cannot have a `name` too. Keep one.");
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
