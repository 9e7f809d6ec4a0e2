//! Which stacks the simulated repository has, where they are, what guards them and which scope deploys them.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use sluiceway::{
    core::{globs::Globs, stack::Scope},
    project::{Project, open_repo},
};
use tempfile::TempDir;

use super::{
    production,
    stacks::{APP, GUARDED, MANUAL, MID, NET, SLOTS, STACKS, index, source_of},
};

pub const CONFIG: &str = "sluiceway.yaml";
pub const WORKFLOW: &str = ".github/workflows/sluiceway.yml";
/// The directories that each stack can have. The workflow gives the last to the other scope.
const DIRECTORIES: [[&str; 3]; STACKS.len()] = [
    ["net", "net-2", "net-moved"],
    ["mid", "mid-2", "mid-moved"],
    ["manual", "manual-2", "manual-moved"],
    ["app", "app-2", "app-moved"],
    ["guarded", "guarded-2", "guarded-moved"],
];
pub const MOVED: usize = 2;
/// In the order in which the workflow runs them.
const SCOPES: [&str; 2] = ["base", "top"];
/// Loading a project is slow, so each thread keeps this many.
const KEPT_PROJECTS: usize = 4096;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    pub entries: [Entry; STACKS.len()],
    pub two_scopes: bool,
    /// The version of the action that the workflow pins.
    pub pin: u8,
    pub combine_reviews: bool,
    pub dashboard: bool,
    /// The files do not say where a state is, so the config says `renamedFrom`.
    pub hides_states: bool,
    /// The code of `mid` and `app` shows that they read a state, so a review previews them with planned outputs.
    pub shows_reads: bool,
    /// The config has a freeze, a promotion and approvers.
    pub production: bool,
    pub incremental: bool,
}

/// What the config and the workflow say of one stack.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Entry {
    pub removed: bool,
    /// An index into its `DIRECTORIES`.
    pub directory: usize,
    /// The workflow lists its directories under the other scopes than at first.
    pub swapped: bool,
    pub require_approval: bool,
    pub deploy: Deploy,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Deploy {
    #[default]
    OnMerge,
    UnlessDestroy,
    OnRequest,
}

impl Layout {
    pub fn usual() -> Self {
        let mut layout = Self::default();
        layout.entries[MANUAL].deploy = Deploy::OnRequest;
        layout.entries[GUARDED].require_approval = true;
        layout
    }

    pub fn has(&self, stack: usize) -> bool {
        !self.entries[stack].removed
    }

    pub fn stacks(self) -> impl Iterator<Item = usize> {
        (0..STACKS.len()).filter(move |stack| self.has(*stack))
    }

    pub fn id(&self, stack: usize) -> &'static str {
        DIRECTORIES[stack][self.entries[stack].directory]
    }

    pub fn scope_of(&self, stack: usize) -> &'static str {
        self.scope_of_directory(stack, self.entries[stack].directory)
    }

    fn scope_of_directory(&self, stack: usize, directory: usize) -> &'static str {
        let is_on_top = ![NET, MANUAL].contains(&stack) ^ self.entries[stack].swapped ^ (directory == MOVED);
        if self.two_scopes { SCOPES[usize::from(is_on_top)] } else { "" }
    }

    /// The stack's id and scope, if it is there.
    pub fn place(&self, stack: usize) -> Option<(&'static str, &'static str)> {
        self.has(stack).then(|| (self.id(stack), self.scope_of(stack)))
    }

    fn directories_in(&self, scope: &str) -> Vec<&'static str> {
        let all = (0..STACKS.len()).flat_map(|stack| (0..=MOVED).map(move |directory| (stack, directory)));
        let held = all.filter(|(stack, directory)| self.scope_of_directory(*stack, *directory) == scope);
        held.map(|(stack, directory)| DIRECTORIES[stack][directory]).collect()
    }

    pub fn file(&self, stack: usize, slot: usize) -> String {
        format!("{}/{slot}", self.id(stack))
    }

    /// The stack's `main.tf`, and then a file for each slot.
    pub fn files_of(self, stack: usize) -> impl Iterator<Item = String> {
        std::iter::once(format!("{}/main.tf", self.id(stack))).chain((0..SLOTS).map(move |slot| self.file(stack, slot)))
    }

    pub fn files(self) -> impl Iterator<Item = String> {
        self.stacks().flat_map(move |stack| self.files_of(stack)).chain([CONFIG, WORKFLOW].map(str::to_owned))
    }

    /// The text of a file that is not a slot's.
    pub fn text(&self, file: &str) -> Option<String> {
        match file {
            CONFIG => Some(self.config()),
            WORKFLOW => Some(self.workflow()),
            _ => {
                let directory = file.strip_suffix("/main.tf")?;
                let key = STACKS[self.stacks().find(|stack| self.id(*stack) == directory)?];
                let place =
                    if self.hides_states { String::new() } else { format!("bucket = \"b\"\nkey = \"{key}\"\n") };
                let read = source_of(index(key)).filter(|_| self.shows_reads).map(|source| {
                    let config = format!("config = {{ bucket = \"b\", key = \"{}\" }}", STACKS[source]);
                    format!("data \"terraform_remote_state\" \"up\" {{\nbackend = \"s3\"\n{config}\n}}\n")
                });
                Some(format!("terraform {{\n  backend \"s3\" {{\n{place}}}\n}}\n{}", read.unwrap_or_default()))
            }
        }
    }

    pub fn config(&self) -> String {
        let top = format!("combineReviews: {}\ndashboard: {{issue: {}}}\n", self.combine_reviews, self.dashboard);
        top + if self.incremental { "scan: {incremental: true}\n" } else { "" }
            + if self.production { production::CONFIG } else { "" }
            + "stacks:\n"
            + &self.stacks().map(|stack| self.config_line(stack)).collect::<String>()
    }

    fn config_line(&self, stack: usize) -> String {
        let entry = self.entries[stack];
        let dependencies: &[usize] = match stack {
            MID => &[NET],
            APP => &[MID, MANUAL],
            _ => &[],
        };
        let dependencies: Vec<&str> = dependencies.iter().filter(|it| self.has(**it)).map(|it| self.id(*it)).collect();
        let depends_on = if dependencies.is_empty() { String::new() } else { format!(", dependsOn: {dependencies:?}") };
        let approval = if entry.require_approval { ", requireApproval: true" } else { "" };
        let deploy = match entry.deploy {
            Deploy::OnMerge => "",
            Deploy::UnlessDestroy => ", deploy: unless-destroy",
            Deploy::OnRequest => ", deploy: on-request",
        };
        let former: Vec<&str> = DIRECTORIES[stack].into_iter().filter(|other| *other != self.id(stack)).collect();
        let renamed_from = if self.hides_states { format!(", renamedFrom: {former:?}") } else { String::new() };
        let is_promoted = self.production && stack == GUARDED;
        let promotion = if is_promoted { production::settings_of_guarded(self.id(NET)) } else { String::new() };
        format!(
            "  - {{tool: opentofu, path: {}{depends_on}{approval}{deploy}{renamed_from}{promotion}}}\n",
            self.id(stack)
        )
    }

    pub fn workflow(&self) -> String {
        let step = format!("      - uses: sluiceway/action@v1.{}\n", self.pin);
        let scoped = |scope: &str| {
            format!("{step}        with: {{scope: {scope}, stacks: \"{}\"}}\n", self.directories_in(scope).join(","))
        };
        let steps = if self.two_scopes { SCOPES.map(scoped).concat() } else { step.clone() };
        format!("jobs:\n  sluiceway:\n    steps:\n{steps}")
    }

    /// In the order in which the workflow runs them.
    pub fn scopes(&self) -> Rc<Vec<Scope>> {
        type Swaps = Option<[bool; STACKS.len()]>;
        thread_local! {
            static KNOWN: RefCell<HashMap<Swaps, Rc<Vec<Scope>>>> = RefCell::default();
        }
        let scope =
            |name: &str| Scope { name: name.to_owned(), stacks: Globs::new(self.directories_in(name)).unwrap() };
        let make = || Rc::new(if self.two_scopes { SCOPES.map(scope).to_vec() } else { vec![Scope::default()] });
        let swaps = self.two_scopes.then(|| self.entries.map(|entry| entry.swapped));
        KNOWN.with_borrow_mut(|known| known.entry(swaps).or_insert_with(make).clone())
    }

    /// The real project, from files in memory. Only the simulated tool reads a slot, so those files are empty here.
    pub fn project(&self) -> Rc<Project> {
        thread_local! {
            static KNOWN: RefCell<HashMap<Layout, Rc<Project>>> = RefCell::default();
        }
        let load = || {
            let mut repo = open_repo(TempDir::new().unwrap().path()).unwrap();
            for file in self.files() {
                repo = repo.with_file(&file, self.text(&file).unwrap_or_default());
            }
            Rc::new(Project::load(repo).unwrap())
        };
        KNOWN.with_borrow_mut(|known| {
            if known.len() > KEPT_PROJECTS {
                known.clear();
            }
            known.entry(*self).or_insert_with(load).clone()
        })
    }
}
