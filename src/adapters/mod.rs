//! One adapter per family of tools. A new one is a folder here and a line in [`ALL`].

mod compare;
mod describe;
pub(crate) mod driver;
mod json;
mod marked;
mod opentofu;
mod pulumi;
mod sides;

use std::{
    collections::{BTreeMap, HashSet},
    rc::Rc,
};

use driver::Driver;

use crate::{
    config::{fields::Field, problem::Problems, yaml::Node},
    core::{
        diff::{
            preview::{Folded, Refresh},
            values::ValueRules,
        },
        failure::Failure,
        path,
        stack::Reads,
    },
    repo::Repo,
};

pub static ALL: &[&dyn Adapter] = &[&opentofu::OpenTofu, &pulumi::Pulumi];

#[derive(Debug)]
pub struct Tool {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// Its stacks are declared by entries, not found from files.
    pub declared: bool,
}

pub trait Adapter: Sync {
    fn tools(&self) -> &'static [Tool];

    /// The keys of an entry's `options`.
    fn options(&self) -> &'static [Field] {
        &[]
    }

    /// What to write in place of `tool: <word>`, where the word is the adapter's but no tool.
    fn instead_of_tool(&self, _word: &str) -> Option<&'static str> {
        None
    }

    /// Whether the tool loads the file in every stack of the directory, so that it stands for none of them.
    fn loads_by_itself(&self, _dir: &str, _file: &str) -> bool {
        false
    }

    /// Whether the file pins the versions of providers.
    fn pins_providers(&self, _file: &str) -> bool {
        false
    }

    /// The providers that such a file pins, with their versions.
    fn pinned_providers(&self, _text: &str) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    fn survey<'a>(&self, repo: &'a Repo) -> Box<dyn Survey + 'a>;

    /// Turns the tool's saved output into changes. No error quotes the document.
    fn fold(&self, document: &str, rules: &ValueRules, refresh: Refresh) -> Result<Folded, Failure>;
}

/// An adapter's look at the files. It never starts the tool.
pub trait Survey {
    /// The stacks that need no entry, with their names.
    fn discover(&mut self, _problems: &mut Problems) -> Vec<(String, Found)> {
        Vec::new()
    }

    /// Whether a glob in `path` takes this directory.
    fn holds_stack(&mut self, _dir: &str, _options: Option<&Node>) -> bool {
        false
    }

    /// The stack of the entry on `line`. It gives nothing after it has reported a problem.
    fn declare(
        &mut self,
        _tool: &'static Tool,
        _dir: &str,
        _line: usize,
        _options: Option<&Node>,
        _problems: &mut Problems,
    ) -> Option<Found> {
        None
    }

    /// The values that a reviewer needs, for the providers that the repository uses.
    fn worth_showing(&mut self) -> Vec<&'static WorthShowing>;

    /// Entries for the directories that look like stacks.
    fn root_modules(&mut self, _wanted: &dyn Fn(&str) -> bool) -> Vec<Suggestion> {
        Vec::new()
    }
}

pub struct Found {
    pub path: String,
    pub tool: &'static str,
    pub reads: Reads,
    /// Directories whose stacks it depends on, by its own files.
    pub depends_on_dirs: Vec<String>,
    /// Equal for two stacks that seem to share one state.
    pub state: Option<String>,
    /// Something about it that works, but probably not as meant.
    pub warning: Option<String>,
    pub needs_refresh: Vec<String>,
    pub driver: Rc<dyn Driver>,
}

#[derive(Debug, Clone)]
pub struct Suggestion {
    pub path: String,
    pub tool: &'static str,
    /// The entry's `each`.
    pub names: Vec<String>,
    pub options: Vec<(&'static str, Vec<String>)>,
    /// The entry should say `refresh: true`.
    pub needs_refresh: bool,
    /// What the files do not tell.
    pub undecided: Vec<String>,
}

/// An item for `showInFull`.
#[derive(Debug)]
pub struct WorthShowing {
    pub about: &'static str,
    pub type_name: &'static str,
    pub paths: &'static [&'static str],
}

impl Tool {
    pub fn spellings(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }
}

pub fn tools() -> impl Iterator<Item = &'static Tool> {
    ALL.iter().flat_map(|adapter| adapter.tools())
}

pub fn tool(word: &str) -> Option<&'static Tool> {
    tools().find(|tool| tool.spellings().any(|spelling| spelling.eq_ignore_ascii_case(word)))
}

fn position(tool: &Tool) -> usize {
    let found = ALL.iter().position(|adapter| adapter.tools().iter().any(|own| own.name == tool.name));
    found.expect("every tool comes from an adapter")
}

pub fn of(tool: &Tool) -> &'static dyn Adapter {
    ALL[position(tool)]
}

pub fn root_modules(repo: &Repo, wanted: &dyn Fn(&str) -> bool) -> Vec<Suggestion> {
    ALL.iter().flat_map(|adapter| adapter.survey(repo).root_modules(wanted)).collect()
}

/// Every adapter's survey of one repository.
pub struct Surveys<'a>(Vec<Box<dyn Survey + 'a>>);

impl<'a> Surveys<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self(ALL.iter().map(|adapter| adapter.survey(repo)).collect())
    }

    pub fn of(&mut self, tool: &Tool) -> &mut (dyn Survey + 'a) {
        self.0[position(tool)].as_mut()
    }

    pub fn worth_showing(&mut self) -> Vec<&'static WorthShowing> {
        self.0.iter_mut().flat_map(|survey| survey.worth_showing()).collect()
    }

    pub fn discover(&mut self, problems: &mut Problems) -> Vec<(String, Found)> {
        self.0.iter_mut().flat_map(|survey| survey.discover(problems)).collect()
    }
}

/// Adds the symlinks among a stack's files, and what they point to.
fn follow_links(repo: &Repo, dir: &str, reads: &mut Reads) {
    let prefixes = reads.prefixes.iter().map(|prefix| path::parent(prefix));
    let places = reads.paths.iter().chain(&reads.modules).map(String::as_str).chain(prefixes).chain([dir]);
    let mut open: Vec<String> = places.map(str::to_owned).collect();
    let mut seen = HashSet::new();
    while let Some(place) = open.pop() {
        if seen.insert(place.clone()) {
            let (links, end) = repo.follow(&place);
            open.extend(repo.links_below(end.as_ref().unwrap_or(&place)).map(str::to_owned));
            if !links.is_empty() {
                // A link in the stack's own directory may be a sibling's private file, which the directory rule knows.
                let foreign = links.into_iter().filter(|link| path::parent(link) != dir);
                reads.paths.extend(foreign.chain(end));
            }
        }
    }
}
