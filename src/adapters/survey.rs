//! An adapter's look at the files, and what it finds.

use std::{collections::HashSet, rc::Rc};

use super::{ALL, Tool, driver::Driver, position};
use crate::{
    config::{problem::Problems, yaml::Node},
    core::{path, sketch::Sketch, stack::Reads},
    render::config::setup::{Doubt, Guess, Unclaimed},
    repo::Repo,
};

/// It never starts the tool.
pub trait Survey {
    /// The stacks that need no entry, with their names.
    fn discover(&mut self, _problems: &mut Problems) -> Vec<(String, Found)> {
        Vec::new()
    }

    /// The directories that a glob in `path` takes.
    fn stack_dirs(&mut self, matches: &dyn Fn(&str) -> bool, options: Option<&Node>) -> Vec<String>;

    /// The directories of the stacks that a file in `dir` generates.
    fn generated_by(&mut self, _dir: &str, _options: Option<&Node>) -> Vec<String> {
        Vec::new()
    }

    /// It gives nothing after it has reported a problem.
    fn declare(&mut self, declaration: &Declaration<'_>, problems: &mut Problems) -> Option<Found>;

    /// The values that a reviewer needs, for the providers that the repository uses.
    fn worth_showing(&mut self) -> Vec<&'static WorthShowing>;

    /// Entries for the likely stacks among the `wanted` directories.
    fn suggestions(&mut self, _wanted: Wanted<'_>, _rules: Rules) -> Vec<Suggestion> {
        Vec::new()
    }

    /// Those of the `wanted` directories that look like stacks. The caller knows which are.
    fn lookalikes(&mut self, wanted: Wanted<'_>) -> Vec<Lookalike>;
}

/// The directories to look at.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    /// Whether nothing is a stack there yet.
    pub is_free: &'a dyn Fn(&str) -> bool,
    /// Whether the files there are of interest.
    pub is_touched: &'a dyn Fn(&str) -> bool,
}

impl Wanted<'_> {
    pub const ALL: Wanted<'static> = Wanted { is_free: &|_| true, is_touched: &|_| true };

    /// A stack's files lie in its directory, unless it is generated.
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

pub struct Found {
    pub path: String,
    pub tool: &'static str,
    pub options: String,
    pub reads: Reads,
    /// Directories whose stacks it depends on, by its own files.
    pub depends_on_dirs: Vec<String>,
    /// Equal for two stacks that seem to share one state.
    pub state: Option<String>,
    pub address: Option<StateAddress>,
    /// The states of other stacks that its code reads.
    pub states_read: Vec<StateAddress>,
    /// Something about it that works, but probably not as meant.
    pub warning: Option<String>,
    pub examiner: Option<Box<dyn Examine>>,
    pub needs_refresh: Vec<String>,
    /// Its code is known to declare no object.
    pub is_empty: bool,
    pub driver: Rc<dyn Driver>,
}

/// How one stack's code names the state of another.
#[derive(Debug, Clone)]
pub struct StateAddress {
    pub kind: &'static str,
    /// The part that best tells states apart.
    pub key: Sketch,
    pub details: Vec<Sketch>,
}

/// A closer look at one stack, which only `check` and `init` take.
pub trait Examine {
    /// `is_set` tells whether the stack's entry or a workflow of ours mentions a variable or a setting.
    fn doubts(&self, repo: &Repo, is_set: &dyn Fn(&str) -> bool) -> Vec<Doubt>;
}

/// How entries are suggested.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rules {
    /// From all the evidence, for a config that somebody will read.
    Best,
    /// From each directory's own files. Stacks are run on these, so the tool and the workspace must never change.
    Fixed,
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
    pub guesses: Vec<Guess>,
}

pub struct Lookalike {
    pub dir: String,
    pub what: Unclaimed,
}

/// An item for `showInFull`.
#[derive(Debug)]
pub struct WorthShowing {
    pub about: &'static str,
    pub type_name: &'static str,
    pub paths: &'static [&'static str],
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

    /// What they all find, one after the other.
    pub fn all<T>(&mut self, mut ask: impl FnMut(&mut (dyn Survey + 'a)) -> Vec<T>) -> Vec<T> {
        self.0.iter_mut().flat_map(|survey| ask(survey.as_mut())).collect()
    }
}

/// Adds the symlinks among a stack's files, and what they point to.
pub(super) fn follow_links(repo: &Repo, dir: &str, reads: &mut Reads) {
    let starts = reads.partial_paths.iter().filter(|partial| !partial.start.is_empty());
    let starts = starts.map(|partial| path::parent(&partial.start));
    let places = reads.paths.iter().chain(&reads.modules).map(String::as_str).chain(starts).chain([dir]);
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
