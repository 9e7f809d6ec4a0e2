//! The config and the files together: every stack, with its settings and its driver.

mod assemble;
mod candidates;
mod entries;
pub mod init;
pub mod schema;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    rc::Rc,
};

use assemble::Assembly;
use entries::Entries;

use crate::{
    adapters::{self, driver::Driver},
    config::{
        fields::Fields,
        keys,
        problem::{Problem, Problems},
        settings,
        yaml::{self, Node, Value},
    },
    core::{
        diff::values::Listed,
        globs::Globs,
        ids::StackId,
        limits, path,
        stack::{
            Settings, Stack,
            catalog::Catalog,
            claims::{Index, Scan},
            dependencies::{Circle, DependencyGraph},
        },
    },
    error::Error,
    render::{
        config::{
            files::BadFile,
            stacks::BadStacks,
            syntax::{BadField, Mapping},
        },
        usage::WrongCall,
    },
    repo::Repo,
};

pub const FILE_NAMES: [&str; 2] = ["sluiceway.yaml", "sluiceway.yml"];
const WORKFLOWS: &str = ".github/workflows";

pub struct Project {
    pub repo: Repo,
    pub catalog: Catalog,
    pub drivers: BTreeMap<StackId, Rc<dyn Driver>>,
    pub ignored: Vec<Stack>,
    pub listed: Listed,
    pub log_diff: bool,
    /// Things that work, but probably not as meant.
    pub warnings: Vec<String>,
}

/// The config, before its stacks are checked against each other.
struct Draft {
    assembly: Assembly,
    defaults: Settings,
    scan: Scan,
    listed: Listed,
    log_diff: bool,
}

pub fn open_repo(root: &Path) -> Result<Repo, Error> {
    Repo::open(root).map_err(|cause| WrongCall::NoCheckout { root: root.display().to_string(), cause }.into())
}

/// The paths whose values may be shown, and the settings of a stack or else the defaults. It needs no stack to exist.
pub fn value_settings(repo: &Repo, stack_id: &StackId) -> Result<(Listed, Settings), Vec<Problem>> {
    let mut problems = Problems::new(file_name(repo));
    match draft(repo, &mut problems) {
        Some(mut draft) if problems.is_empty() => {
            // A wrong dependency is for `check` to report. Here it only matters whether the stack has dependents.
            draft.assembly.link(&mut Problems::new(""));
            let stack = draft.assembly.stacks.into_iter().find(|stack| stack.id == *stack_id);
            Ok((draft.listed, stack.map_or(draft.defaults, |stack| stack.settings)))
        }
        _ => Err(problems.into_list()),
    }
}

impl Project {
    pub fn open(root: &Path) -> Result<Self, Error> {
        Self::load(open_repo(root)?).map_err(Error::Config)
    }

    pub fn load(repo: Repo) -> Result<Self, Vec<Problem>> {
        let mut problems = Problems::new(file_name(&repo));
        let Some(Draft { mut assembly, scan, listed, log_diff, .. }) = draft(&repo, &mut problems) else {
            return Err(problems.into_list());
        };
        assembly.link(&mut problems);
        let graph = DependencyGraph::new(&assembly.stacks).map_err(|Circle(circle)| {
            problems.at(assembly.line_of_dependency(&circle), BadStacks::Circle(&circle));
        });
        let index = Index::new(assembly.stacks.iter().chain(&assembly.ignored), scan);
        let index = index.map_err(|why| problems.at(0, BadStacks::Inputs(why)));
        if assembly.stacks.is_empty() && problems.is_empty() {
            problems.at(0, if assembly.ignored.is_empty() { BadStacks::None } else { BadStacks::AllIgnored });
        }
        match (graph, index) {
            (Ok(graph), Ok(index)) if problems.is_empty() => Ok(Self {
                warnings: problems.warnings.into_iter().collect(),
                catalog: Catalog::new(assembly.stacks, index, graph),
                drivers: assembly.drivers,
                ignored: assembly.ignored,
                repo,
                listed,
                log_diff,
            }),
            _ => Err(problems.into_list()),
        }
    }

    pub fn ignores(&self, id: &StackId) -> bool {
        self.ignored.iter().any(|stack| stack.id == *id)
    }

    /// The ids of stacks that `earlier` had and that are gone now. Its config need not be right.
    pub fn removed_since(&self, earlier: &Repo) -> Vec<StackId> {
        let stacks = draft(earlier, &mut Problems::new("")).map(|draft| draft.assembly.stacks).unwrap_or_default();
        let is_gone = |id: &StackId| self.catalog.get(id).is_none() && !self.ignores(id);
        stacks.into_iter().map(|stack| stack.id).filter(is_gone).collect()
    }

    /// The likely root modules that no entry declares, among the directories that `wanted` accepts.
    pub fn undeclared(&self, wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let taken: BTreeSet<&str> =
            self.catalog.stacks().iter().chain(&self.ignored).map(|stack| stack.path.as_str()).collect();
        let found = adapters::root_modules(&self.repo, &|dir| !taken.contains(dir) && wanted(dir));
        found.into_iter().map(|suggestion| suggestion.path).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

fn file_name(repo: &Repo) -> &'static str {
    FILE_NAMES.into_iter().find(|name| exists(repo, name)).unwrap_or(FILE_NAMES[0])
}

/// A broken symlink counts, so that it is reported.
fn exists(repo: &Repo, name: &str) -> bool {
    repo.names_in(path::ROOT).any(|found| found == name)
}

fn read_document(repo: &Repo, problems: &mut Problems) -> Option<Node> {
    let name = file_name(repo);
    if FILE_NAMES.iter().all(|name| exists(repo, name)) {
        problems.at(0, BadFile::TwoConfigs);
        return None;
    }
    if !exists(repo, name) {
        // A config that is passed over in silence would take `deploy: on-request` with it.
        let is_near = |found: &&str| {
            FILE_NAMES.contains(&found.to_ascii_lowercase().trim_start_matches('.').trim_end_matches(".txt"))
        };
        if let Some(near) = repo.names_in(path::ROOT).find(is_near) {
            problems.in_file(near, 0, BadFile::NearlyTheConfig);
            return None;
        }
        return Some(Value::Null.into());
    }
    let text = repo.read(name, limits::YAML_BYTES);
    let text = text.map_err(|why| problems.at(0, BadFile::Unreadable(why))).ok()?;
    yaml::parse(&text).map_err(|error| problems.at(error.line, error.cause)).ok()
}

fn draft(repo: &Repo, problems: &mut Problems) -> Option<Draft> {
    let document = read_document(repo, problems)?;
    let mut top = Fields::new(Some(&document), Mapping::Top, &[keys::TOP, keys::DEFAULTS], problems);
    let mut defaults = Settings::default();
    settings::apply_defaults(&mut top, &mut defaults);
    let listed = settings::listed_values(&mut top.map("dashboard", keys::DASHBOARD));
    let root_modules = top.map("discovery", keys::DISCOVERY).bool("rootModules").unwrap_or(false);
    let ignore = settings::id_globs(&mut top, "ignore");
    let mut scan = top.map("scan", keys::SCAN);
    let log_diff = scan.bool("logDiff").unwrap_or(false);
    let lists = [ignore, settings::path_globs(&mut scan, "unrelated"), settings::path_globs(&mut scan, "only")];
    let [ignore, unrelated, only] = lists.map(|list| compile(list, problems));

    let mut entries = Entries::read(document.get("stacks"), repo, problems);
    if root_modules {
        let suggestions = adapters::root_modules(repo, &|dir| !entries.declares_stack_in(dir));
        let discovered = Entries::read(Some(&init::entries(&suggestions)), repo, problems);
        // They go first, so that what the user wrote is laid over them.
        entries.list.splice(0..0, discovered.list);
    }
    let assembly = Assembly::new(repo, &entries, &defaults, &ignore, problems);
    Some(Draft { assembly, defaults, scan: Scan { unrelated, only, global: global_files(repo) }, listed, log_diff })
}

fn compile(globs: Vec<String>, problems: &mut Problems) -> Globs {
    Globs::new(globs).map_err(|why| problems.at(0, BadField::GlobList(why))).unwrap_or_default()
}

/// The workflow files that mention Sluiceway.
pub fn workflows(repo: &Repo) -> impl Iterator<Item = String> {
    let workflows = repo.names_in(WORKFLOWS).filter(|name| name.ends_with(".yml") || name.ends_with(".yaml"));
    let mentions_us = |file: &String| {
        repo.read(file, limits::YAML_BYTES).map_or(true, |text| text.to_ascii_lowercase().contains("sluiceway"))
    };
    workflows.map(|name| path::child(WORKFLOWS, name)).filter(mentions_us)
}

fn global_files(repo: &Repo) -> BTreeSet<String> {
    let configs = FILE_NAMES.iter().flat_map(|name| [Some((*name).to_owned()), repo.real(name)]).flatten();
    workflows(repo).chain(configs).collect()
}
