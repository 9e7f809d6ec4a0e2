//! Checks a declared stack's files for likely mistakes in its setup.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use super::{evidence, hcl, layouts, module::Module, state::ConfiguredModule, terragrunt};
use crate::adapters::{
    self, CheckSetup,
    findings::SetupProblem,
    opentofu::{
        OPENTOFU,
        backends::DEFAULT_WORKSPACE,
        lock_file::{self, LOCK_FILE},
        options::Options,
    },
};
use crate::core::limits;
use crate::core::path;
use crate::exec::program::{Program, Requirement};
use crate::repo::Repo;

pub struct Checker {
    pub dir: String,
    pub options: Options,
    pub module: Rc<Module>,
    /// The directories of all the local modules that the stack uses.
    pub modules: BTreeSet<String>,
    pub uses_workspace: bool,
    /// The configs of a Terragrunt unit.
    pub unit_configs: Vec<String>,
    /// All the code of the unit is in the repository, and none of it has a backend.
    pub has_code_without_backend: bool,
    /// The unit's `terraform_binary`.
    pub binary: Option<String>,
    pub source_variables: BTreeSet<String>,
    /// The environment variables that decide where a unit's state is.
    pub state_variables: BTreeSet<String>,
    pub tool: &'static Program,
    pub too_old: Vec<SetupProblem>,
    /// The programs that the stack needs, which the image lacks and no file pins.
    pub unpinned: Vec<&'static str>,
}

/// A pin such as `1.11` accepts its newest release, so it is too old only if all of `1.11` is.
pub fn too_old(Requirement { program, pin }: &Requirement) -> Option<SetupProblem> {
    let pinned = &pin.as_ref().ok()?.as_ref()?.version;
    let newest = ["", ".999", ".999.999"].iter().find_map(|rest| format!("{pinned}{rest}").parse().ok())?;
    let floor = program.floor_above(&newest)?.to_string();
    Some(SetupProblem::TooOld { program: program.name, pinned: pinned.clone(), floor })
}

impl CheckSetup for Checker {
    fn problems(&self, repo: &Repo, is_set: &dyn Fn(&str) -> bool) -> Vec<SetupProblem> {
        let mut doubts = self.too_old.clone();
        let has_file = |name: &str| repo.has(&path::child(&self.dir, name));
        doubts.extend(self.other_tool(repo).map(SetupProblem::OtherTool));
        let is_unit = terragrunt::FILES.into_iter().any(has_file);
        doubts.extend((is_unit && !self.options.terragrunt).then_some(SetupProblem::UnitWithoutWrapper));
        let may_get_a_backend =
            || terragrunt::may_mention(repo, &self.unit_configs, &["backend", "remote_state", "generate"]);
        let loses_its_state = self.has_code_without_backend && !may_get_a_backend();
        doubts.extend(loses_its_state.then_some(SetupProblem::NoRemoteBackend { has_local_one: false }));
        let is_absent = |dir: &&String| repo.names_in(dir).chain(repo.dirs_below(dir)).next().is_none();
        let absent = Vec::from_iter(self.modules.iter().filter(is_absent).cloned());
        doubts.extend((!absent.is_empty()).then_some(SetupProblem::MissingModules(absent)));
        let unset = Vec::from_iter(self.state_variables.iter().filter(|name| !is_set(name)).cloned());
        doubts.extend((!unset.is_empty()).then_some(SetupProblem::StateDependsOnEnvironment(unset)));
        let unpinned = self.unpinned.iter().filter(|name| !is_set(&format!("{name}@")) && !is_set("action/runner"));
        doubts.extend(unpinned.map(|name| SetupProblem::NotInImage(name)));
        if !self.source_variables.is_empty() {
            doubts.push(SetupProblem::SourceReadsEnvironment(self.source_variables.iter().cloned().collect()));
        }
        let workspace = self.options.workspace.as_deref();
        let shared = self
            .options
            .var_files
            .last()
            .filter(|file| layouts::name_if_not_an_environment(file).is_some_and(|it| Some(it) == workspace));
        doubts.extend(shared.cloned().map(SetupProblem::SharedFileAsStack));
        doubts.extend(self.encrypted_files(repo).filter(|_| !is_set("sops")));
        let unreadable = self.unreadable_files(repo);
        // A wrapper sets up the backend and the variables itself, and a file that we cannot read may do so too.
        if !self.options.terragrunt && unreadable.is_empty() {
            let stack = ConfiguredModule { repo, dir: &self.dir, module: &self.module, options: &self.options };
            doubts.extend(self.of_state(&stack, is_set));
            doubts.extend(self.of_variables(&stack, is_set));
            // An empty `main.tf` shows that the code is still to come, or has been removed on purpose.
            doubts
                .extend((self.module.has_only_settings() && !has_file("main.tf")).then_some(SetupProblem::OnlyBackend));
        }
        if workspace.is_none() && !is_set("TF_WORKSPACE") {
            let is_left_to_us = || !terragrunt::may_mention(repo, &self.unit_configs, &["workspace"]);
            doubts.extend((self.uses_workspace && is_left_to_us()).then_some(SetupProblem::WorkspaceUnset));
            doubts.extend(self.selected_workspace(repo).map(SetupProblem::WorkspaceSelectedHere));
        }
        doubts.extend(unreadable);
        doubts
    }

    /// A wrapper chooses the files itself.
    fn environments(&self, repo: &Repo) -> BTreeMap<String, Vec<String>> {
        if self.options.terragrunt { BTreeMap::new() } else { layouts::environments(repo, &self.dir, &self.module) }
    }
}

impl Checker {
    /// The tool that the stack's files are for, if its entry has another. A pin counts only if no file tells more.
    fn other_tool(&self, repo: &Repo) -> Option<&'static str> {
        let lock = repo.read_lossy(&path::child(&self.dir, LOCK_FILE), limits::SOURCE_BYTES).unwrap_or_default();
        let of_files = (self.module.has_tofu_files || lock_file::is_written_by_tofu(&lock)).then_some(OPENTOFU);
        let of_unit = self.binary.as_deref().map(path::name).and_then(adapters::tool).map(|tool| tool.name);
        let mut signs = Vec::from_iter(of_files.into_iter().chain(of_unit));
        if signs.is_empty() && self.options.version.is_none() {
            signs.extend(evidence::nearest_pinned_tool(repo, &self.dir));
        }
        signs.into_iter().find(|tool| !self.tool.packages.contains(tool))
    }

    /// What `workspace select` has left in this checkout. A hosted backend selects its workspace by itself.
    fn selected_workspace(&self, repo: &Repo) -> Option<String> {
        let name = std::fs::read_to_string(repo.root().join(&self.dir).join(".terraform/environment")).ok()?;
        let is_hosted = self.module.backend.as_ref().is_some_and(|backend| backend.is_hosted());
        Some(name.trim().to_owned()).filter(|name| name != DEFAULT_WORKSPACE && !is_hosted)
    }

    fn encrypted_files(&self, repo: &Repo) -> impl Iterator<Item = SetupProblem> {
        let files = self.module.automatic_var_files.iter().chain(&self.options.var_files);
        let is_encrypted = move |file: &&String| {
            repo.read(file, limits::SOURCE_BYTES).is_ok_and(|text| text.contains("ENC[AES256_GCM,"))
        };
        files.filter(is_encrypted).cloned().map(SetupProblem::EncryptedVarFile)
    }

    /// The stack's var files and backend files that we cannot read.
    fn unreadable_files(&self, repo: &Repo) -> Vec<SetupProblem> {
        let files = self.module.automatic_var_files.iter().chain(self.options.files());
        let problem = |file: &String| {
            let why = hcl::read(repo, file).err()?.to_string();
            Some(SetupProblem::UnreadableFile { file: file.clone(), why })
        };
        files.filter_map(problem).collect()
    }

    fn of_state(&self, stack: &ConfiguredModule<'_>, is_set: &dyn Fn(&str) -> bool) -> Vec<SetupProblem> {
        let backend = stack.backend();
        let of_backend = match &backend {
            _ if self.module.opaque.is_some() => None,
            None => Some(SetupProblem::NoRemoteBackend { has_local_one: false }),
            Some(backend) if backend.kind == "local" => Some(SetupProblem::NoRemoteBackend { has_local_one: true }),
            Some(_) if is_set("TF_CLI_ARGS_init") || is_set("TF_HTTP_ADDRESS") => None,
            Some(backend) if backend.has_placeholder() => Some(SetupProblem::Template),
            Some(backend) => backend.missing_setting().map(SetupProblem::BackendLacks),
        };
        let of_workspace = match backend {
            _ if self.options.workspace.is_some() || is_set("TF_WORKSPACE") => None,
            Some(backend) if backend.needs_workspace() => Some(SetupProblem::BackendNeedsWorkspace),
            Some(backend) if backend.is_hosted() => None,
            _ => self.uses_workspace.then_some(SetupProblem::WorkspaceUnset),
        };
        of_backend.into_iter().chain(of_workspace).collect()
    }

    /// We report nothing for a hosted workspace, which may set variables that we cannot see.
    fn of_variables(&self, stack: &ConfiguredModule<'_>, is_set: &dyn Fn(&str) -> bool) -> Option<SetupProblem> {
        let in_files = stack.variables();
        let is_unset = |name: &&String| !in_files.contains_key(*name) && !is_set(&format!("TF_VAR_{name}"));
        let unset: Vec<String> = self.module.required_variables.iter().filter(is_unset).cloned().collect();
        let is_hosted = self.module.backend.as_ref().is_some_and(|backend| backend.is_hosted());
        (!unset.is_empty() && !is_hosted).then_some(SetupProblem::UnsetVariables(unset))
    }
}
