//! Discovery: how an adapter finds stacks, and the files that each depends on, from the checkout alone.

use std::{
    collections::{BTreeMap, HashSet},
    rc::Rc,
};

use super::{
    ALL, Tool,
    driver::Driver,
    findings::{Guess, SetupProblem, Undeclared},
    position,
};
use crate::config::{problem::Problems, yaml::Node};
use crate::core::partial_text::PartialText;
use crate::core::path;
use crate::core::stack::{Reads, ReadsOutputs};
use crate::repo::Repo;

/// One adapter's discovery in one repository. It reads files, and never starts the tool.
pub trait Discovery {
    /// The stacks that exist without an entry in `sluiceway.yaml`, each with its name.
    fn discover(&mut self, _problems: &mut Problems) -> Vec<(String, DiscoveredStack)> {
        Vec::new()
    }

    /// The stack directories that a glob in an entry's `path` matches.
    fn stack_dirs(&mut self, matches: &dyn Fn(&str) -> bool, options: Option<&Node>) -> Vec<String>;

    /// The directories of the stacks that a file in `dir` generates.
    fn generated_by(&mut self, _dir: &str, _options: Option<&Node>) -> Vec<String> {
        Vec::new()
    }

    /// The stack that an entry declares. Gives `None` after it has added the reason to `problems`.
    fn declare(&mut self, declaration: &Declaration<'_>, problems: &mut Problems) -> Option<DiscoveredStack>;

    /// Suggestions for `showInFull`: what a reviewer needs to see of the providers that the repository uses.
    fn worth_showing(&mut self) -> Vec<&'static WorthShowing>;

    /// Suggested entries for those of the `wanted` directories that are probably stacks.
    fn suggestions(&mut self, _wanted: DirFilter<'_>, _rules: SuggestionRules) -> Vec<Suggestion> {
        Vec::new()
    }

    /// Those of the `wanted` directories that look like stacks. The caller leaves out the ones that are declared.
    fn lookalikes(&mut self, wanted: DirFilter<'_>) -> Vec<Lookalike>;

    /// The files that have an effect only if an entry names them, such as var files.
    fn files_for_entries(&mut self, _wanted: &dyn Fn(&str) -> bool) -> Vec<FileForEntry> {
        Vec::new()
    }
}

/// The directories to look at.
#[derive(Clone, Copy)]
pub struct DirFilter<'a> {
    /// Whether the directory has no stack yet.
    pub is_free: &'a dyn Fn(&str) -> bool,
    /// Whether the caller cares about the directory's files, for example because a pull request changes them.
    pub is_touched: &'a dyn Fn(&str) -> bool,
}

impl DirFilter<'_> {
    pub const ALL: DirFilter<'static> = DirFilter { is_free: &|_| true, is_touched: &|_| true };

    /// `files_dir` holds the stack's files. It differs from `dir` only for a generated stack.
    pub fn takes(&self, dir: &str, files_dir: &str) -> bool {
        (self.is_touched)(files_dir) && (self.is_free)(dir) && (self.is_free)(files_dir)
    }
}

/// One stack, as the entry on `line` declares it.
pub struct Declaration<'a> {
    pub tool: &'static Tool,
    pub dir: &'a str,
    pub name: Option<&'a str>,
    pub line: usize,
    pub options: Option<&'a Node>,
}

pub struct DiscoveredStack {
    pub path: String,
    pub tool: &'static str,
    pub options: String,
    pub reads: Reads,
    /// The directories of the stacks that this one depends on, according to its own files.
    pub depends_on_dirs: Vec<String>,
    /// The directories of further stacks whose outputs it reads. Like `states_read`, they count only with `auto`.
    pub indirect_dependency_dirs: Vec<String>,
    /// A key that is equal for two stacks that seem to share one state.
    pub state: Option<String>,
    pub address: Option<StateAddress>,
    /// The states of other stacks that its code reads.
    pub states_read: Vec<StateRead>,
    pub reads_outputs: ReadsOutputs,
    /// A warning about a setting that is valid, but probably not what the user meant.
    pub warning: Option<String>,
    pub checker: Option<Box<dyn CheckSetup>>,
    pub needs_refresh: Vec<String>,
    /// We know that the stack's code declares no object.
    pub is_empty: bool,
    /// Set if the directory lacks the stack's code. The text is the error to report, unless a step can generate it.
    pub missing_code: Option<String>,
    pub driver: Rc<dyn Driver>,
}

/// Where a state is stored. We match these addresses to learn which stack reads the state of which other.
#[derive(Debug, Clone)]
pub struct StateAddress {
    pub kind: &'static str,
    /// The setting that best tells states apart, such as the `key` of an S3 backend.
    pub key: PartialText,
    pub details: Vec<PartialText>,
}

/// A place in a stack's code that reads the state of another.
#[derive(Debug, Clone)]
pub struct StateRead {
    /// What the code calls the read. Messages show this and never the address, which may hold a password.
    pub name: String,
    /// It is `None` if we cannot even tell the kind of the backend.
    pub address: Option<StateAddress>,
    /// Going by the files, `count` or `for_each` turns this read off here. A variable of the job may still turn it on.
    pub is_switched_off: bool,
}

impl StateRead {
    pub fn of(name: &str, address: Option<StateAddress>) -> Self {
        Self { name: name.to_owned(), address, is_switched_off: false }
    }
}

/// Slower checks of one stack's setup, which a deploy does not need.
pub trait CheckSetup {
    /// `is_set` tells whether the stack's entry, or a workflow that runs Sluiceway, mentions a variable or setting.
    fn problems(&self, repo: &Repo, is_set: &dyn Fn(&str) -> bool) -> Vec<SetupProblem>;

    /// The environments that the files near the stack seem to stand for, each with its files.
    fn environments(&self, repo: &Repo) -> BTreeMap<String, Vec<String>>;
}

/// Which evidence a suggested entry may rest on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SuggestionRules {
    /// All the evidence in the repository. This is for `sluiceway init`, whose output the user reviews.
    Best,
    /// Only the directory's own files. Stacks deploy from these entries, so no release may change the rules.
    Fixed,
}

#[derive(Debug, Clone, Default)]
pub struct Suggestion {
    pub path: String,
    pub tool: &'static str,
    /// The entry's `each`.
    pub names: Vec<String>,
    pub options: Vec<(&'static str, Vec<String>)>,
    /// The environment variable that must hold the stack's name.
    pub name_variable: Option<String>,
    /// Each setting is for the stack of one name, or for all of the directory.
    pub settings: Vec<(Option<String>, Setting)>,
    pub guesses: Vec<Guess>,
    /// It is probably no stack after all, as one of the guesses says.
    pub is_left_out: bool,
}

/// A setting that a suggested stack should have.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Setting {
    Refresh,
    RequireApproval,
    OnRequest,
    DependsOn(Vec<String>),
    Inputs(Vec<String>),
    PromoteFrom(String),
}

pub struct Lookalike {
    pub dir: String,
    pub what: Undeclared,
}

pub struct FileForEntry {
    pub path: String,
    /// The nearest directory above it that has code.
    pub code_dir: Option<String>,
}

/// An item for `showInFull`.
#[derive(Debug)]
pub struct WorthShowing {
    pub about: &'static str,
    pub type_name: &'static str,
    pub paths: &'static [&'static str],
}

pub const fn item(about: &'static str, type_name: &'static str, paths: &'static [&'static str]) -> WorthShowing {
    WorthShowing { about, type_name, paths }
}

/// The discoveries of all adapters in one repository.
pub struct Discoveries<'a>(Vec<Box<dyn Discovery + 'a>>);

impl<'a> Discoveries<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self(ALL.iter().map(|adapter| adapter.discovery(repo)).collect())
    }

    pub fn of(&mut self, tool: &Tool) -> &mut (dyn Discovery + 'a) {
        self.0[position(tool)].as_mut()
    }

    /// Asks each adapter in turn, and joins the answers.
    pub fn all<T>(&mut self, mut ask: impl FnMut(&mut (dyn Discovery + 'a)) -> Vec<T>) -> Vec<T> {
        self.0.iter_mut().flat_map(|discovery| ask(discovery.as_mut())).collect()
    }
}

/// Adds to `reads` the symlinks among a stack's files, and their targets.
pub(super) fn follow_links(repo: &Repo, dir: &str, reads: &mut Reads) {
    let starts = reads.partial_paths.iter().filter(|partial| !partial.start.is_empty());
    let starts = starts.map(|partial| path::parent(&partial.start));
    let places = reads.paths.iter().chain(&reads.modules).map(String::as_str).chain(starts).chain([dir]);
    let mut pending: Vec<String> = places.map(str::to_owned).collect();
    let mut seen = HashSet::new();
    while let Some(place) = pending.pop() {
        if seen.insert(place.clone()) {
            let (links, end) = repo.follow(&place);
            pending.extend(repo.links_below(end.as_ref().unwrap_or(&place)).map(str::to_owned));
            if !links.is_empty() {
                // Skip links in the stack's own directory: they already count, unless they are private to a sibling.
                let foreign = links.into_iter().filter(|link| path::parent(link) != dir);
                reads.paths.extend(foreign.chain(end));
            }
        }
    }
}
