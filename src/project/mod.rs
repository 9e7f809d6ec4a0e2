//! The config and the files together: every stack, with its settings and its driver.

mod assemble;
mod candidates;
mod coverage;
mod discovered;
mod earlier;
mod entries;
mod errors;
mod id_index;
pub mod init;
mod links;
mod names;
mod other_commit;
mod quoting;
pub mod schema;
mod scopes;
mod setup_check;
mod state_owners;
pub mod workflow;
mod workflow_check;

use std::{collections::BTreeMap, path::Path, rc::Rc};

use assemble::{Assembly, StackFacts};
pub use earlier::Earlier;
use entries::Entries;
pub use other_commit::Detail;
pub use scopes::DeclaredScope;
pub use setup_check::sentences;

use crate::adapters::{DirFilter, Discoveries, SuggestionRules, driver::Driver};
use crate::config::{
    calendar,
    fields::{BadField, Fields, Mapping},
    keys,
    problem::{BadFile, Problem, Problems},
    settings,
    yaml::{self, Node, Value},
};
use crate::core::diff::ShownPaths;
use crate::core::globs::Globs;
use crate::core::ids::StackId;
use crate::core::limits;
use crate::core::path;
use crate::core::stack::{Catalog, Circle, DependencyGraph, Index, Scan, Settings, Stack};
use crate::error::Error;
use crate::project::errors::BadStacks;
use crate::repo::Repo;

pub const FILE_NAMES: [&str; 2] = ["sluiceway.yaml", "sluiceway.yml"];
const WORKFLOWS: &str = ".github/workflows";

pub struct Project {
    pub repo: Repo,
    pub catalog: Catalog,
    pub drivers: BTreeMap<StackId, Rc<dyn Driver>>,
    pub ignored: Vec<Stack>,
    /// The config's scopes, each after those that it follows.
    pub scopes: Vec<DeclaredScope>,
    pub listed: ShownPaths,
    pub log_diff: bool,
    /// A later push to a pull request keeps the previews of the stacks that it does not reach.
    pub is_incremental: bool,
    pub has_dashboard: bool,
    pub checks_merge_queue: bool,
    /// Warnings about things that work, but probably not as the user meant.
    pub warnings: Vec<String>,
    ignore: Globs,
    facts: BTreeMap<StackId, StackFacts>,
}

/// The config, before its stacks are checked against each other.
struct Draft {
    assembly: Assembly,
    defaults: Settings,
    scopes: Vec<DeclaredScope>,
    scan: Scan,
    ignore: Globs,
    listed: ShownPaths,
    log_diff: bool,
    is_incremental: bool,
    has_dashboard: bool,
    checks_merge_queue: bool,
}

pub fn open_repo(root: &Path) -> Result<Repo, Error> {
    Repo::open(root).map_err(|cause| {
        Error::Usage(format!("`{}` cannot be read: {cause}. Check the repository out there first.", root.display()))
    })
}

/// The paths whose values may be shown, and the stack's settings. A stack that does not exist gets the defaults.
pub fn value_settings(repo: &Repo, stack_id: &StackId) -> Result<(ShownPaths, Settings), Vec<Problem>> {
    let mut problems = Problems::new(file_name(repo));
    match draft(repo, &mut problems) {
        Some(mut draft) if problems.is_empty() => {
            // A wrong dependency is for `check` to report. Here it only matters whether the stack has dependents.
            links::link(&mut draft.assembly, &mut Problems::new(""));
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
        let Some(Draft {
            mut assembly,
            scopes,
            scan,
            ignore,
            listed,
            log_diff,
            is_incremental,
            has_dashboard,
            checks_merge_queue,
            ..
        }) = draft(&repo, &mut problems)
        else {
            return Err(problems.into_list());
        };
        let lines = links::link(&mut assembly, &mut problems);
        let graph = DependencyGraph::new(&assembly.stacks).map_err(|Circle(circle)| {
            let line = circle.windows(2).find_map(|pair| lines.get(&(pair[0].clone(), pair[1].clone())));
            problems.at(line.copied().unwrap_or_default(), BadStacks::Circle(&circle));
        });
        let scopes = scopes::arrange(scopes, &assembly.stacks, &mut problems);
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
                facts: assembly.facts,
                scopes,
                ignore,
                repo,
                listed,
                log_diff,
                is_incremental,
                has_dashboard,
                checks_merge_queue,
            }),
            _ => Err(problems.into_list()),
        }
    }

    pub fn ignores(&self, id: &StackId) -> bool {
        self.ignored.iter().any(|stack| stack.id == *id)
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
        // A misspelt file name is an error. Ignoring the file would also drop rules such as `deploy: on-request`.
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
    defaults.calendar.zone = calendar::read_zone(&mut top);
    settings::apply_defaults(&mut top, &mut defaults);
    let mut dashboard = top.map("dashboard", keys::DASHBOARD);
    let (listed, has_dashboard) = (settings::listed_values(&mut dashboard), dashboard.bool("issue").unwrap_or(false));
    let root_modules = top.map("discovery", keys::DISCOVERY).bool("rootModules").unwrap_or(false);
    let checks_merge_queue = top.bool("checkMergeQueue").unwrap_or(false);
    let ignore = settings::id_globs(&mut top, "ignore");
    let scopes = scopes::read(&mut top);
    let mut scan = top.map("scan", keys::SCAN);
    let log_diff = scan.bool("logDiff").unwrap_or(false);
    let is_incremental = scan.bool("incremental").unwrap_or(false);
    let lists = [ignore, settings::path_globs(&mut scan, "unrelated"), settings::path_globs(&mut scan, "only")];
    let [ignore, unrelated, only] = lists.map(|list| compile(list, problems));

    let mut entries = Entries::read(document.get("stacks"), repo, problems);
    if root_modules {
        let wanted = DirFilter { is_free: &|dir| !entries.declares_stack_in(dir), ..DirFilter::ALL };
        let suggestions = Discoveries::new(repo).all(|discovery| discovery.suggestions(wanted, SuggestionRules::Fixed));
        let discovered = Entries::read(Some(&discovered::entries(&suggestions)), repo, problems);
        // Discovered entries go first, so that the user's own entries override them.
        entries.list.splice(0..0, discovered.list);
    }
    let assembly = Assembly::new(repo, &entries, (&defaults, &scopes), &ignore, problems);
    let configs = FILE_NAMES.iter().flat_map(|name| [Some((*name).to_owned()), repo.real(name)]).flatten().collect();
    let scan = Scan {
        unlisted_stacks: coverage::stack_dirs_outside(&only, repo, &assembly.stacks),
        ignored_dirs: coverage::ignored_lookalikes(&ignore, repo, &assembly),
        unrelated,
        only,
        global: workflows(repo).collect(),
        configs,
        name_files: assembly.name_files.clone(),
    };
    Some(Draft {
        assembly,
        defaults,
        scopes,
        scan,
        ignore,
        listed,
        log_diff,
        is_incremental,
        has_dashboard,
        checks_merge_queue,
    })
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
