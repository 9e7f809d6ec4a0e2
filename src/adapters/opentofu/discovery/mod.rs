//! Finds root modules and Terragrunt units, and works out from their source which files each one reads.

mod atlantis;
mod backend;
mod checker;
mod errors;
mod evaluate;
mod evidence;
mod functions;
mod hcl;
mod layouts;
mod module;
mod paths;
mod roots;
mod state;
mod state_reads;
mod terragrunt;
mod value;
mod worth_showing;

use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use checker::Checker;
use errors::{BadRootModule, CloudBlock};
use module::Module;
use state::ConfiguredModule;
use terragrunt::{Unit, Units};
use value::Value;

use super::{
    driver::{
        self,
        wrapper::{Generator, UnitHints, UnitSource, Wrapper},
    },
    is_automatic,
    lock_file::{self, LOCK_FILE},
    options::{self, Options},
    programs,
};
use crate::adapters::{
    Declaration, DirFilter, DiscoveredStack, Discovery, FileForEntry, Lookalike, StateRead, Suggestion,
    SuggestionRules, WorthShowing, follow_links,
};
use crate::config::{problem::Problems, yaml::Node};
use crate::core::limits;
use crate::core::partial_text::PartialText;
use crate::core::path;
use crate::core::stack::{Reads, ReadsOutputs};
use crate::core::text::did_you_mean;
use crate::repo::Repo;

/// These resource types need a refresh to notice that their file is missing, or that their rotation is due.
const NEED_A_REFRESH: [&str; 5] =
    ["archive_file", "local_file", "local_sensitive_file", "template_dir", "time_rotating"];

/// A Terragrunt config with one of these words may pass a var file or a backend file to the tool.
const FILE_ARGUMENTS: [&str; 4] = ["var_file", "var-file", "backend-config", "tfvars"];

pub struct SourceFiles<'a> {
    repo: &'a Repo,
    modules: HashMap<String, Rc<Module>>,
    units: OnceCell<Units<'a>>,
    /// The generator of each Terragrunt stack file, by the file's directory.
    generators: HashMap<String, Rc<Generator>>,
}

/// All the code of one stack.
#[derive(Default)]
struct StackCode {
    reads: Reads,
    /// Each module with its directory.
    modules: Vec<(String, Rc<Module>)>,
    /// The directories of the local modules without which the tool cannot run.
    needed_dirs: BTreeSet<String>,
}

pub fn reads_file(file: &str) -> bool {
    module::is_source(path::name(file)) || terragrunt::is_config(path::name(file))
}

impl<'a> SourceFiles<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self { repo, modules: HashMap::new(), units: OnceCell::new(), generators: HashMap::new() }
    }

    fn units(&self) -> &Units<'a> {
        self.units.get_or_init(|| Units::new(self.repo))
    }

    fn module(&mut self, dir: &str) -> Rc<Module> {
        self.modules.entry(dir.to_owned()).or_insert_with(|| Module::read(self.repo, dir, dir).into()).clone()
    }

    /// `unit` is empty for a stack without a wrapper.
    fn code(&mut self, dir: &str, unit: &Unit) -> StackCode {
        let mut code = StackCode { reads: unit.reads.clone(), ..StackCode::default() };
        self.add_modules(dir, dir, vec![dir.to_owned()], &mut code);
        // A unit's own files run on top of its source, so the paths that they have in the unit's directory need not exist.
        if unit.kind_of_source == UnitSource::Elsewhere {
            code.needed_dirs.clear();
        }
        let mut needed_dirs = code.needed_dirs.clone();
        for root in unit.sources.iter().map(String::as_str).chain(unit.own_files.as_deref().map(|_| dir)) {
            let mut pending: Vec<String> = unit.modules.iter().cloned().chain([root.to_owned()]).collect();
            // Terragrunt copies the unit's own files on top of its source.
            if let Some(own_files) = unit.own_files.as_ref().filter(|own_files| *own_files != root) {
                let own_module = Rc::new(Module::read(self.repo, own_files, root));
                pending.extend(own_module.calls.iter().cloned());
                code.add(root, &own_module, [root, dir]);
            }
            self.add_modules(dir, root, pending, &mut code);
            if root != dir || unit.kind_of_source == UnitSource::OwnDirectory {
                needed_dirs.append(&mut code.needed_dirs);
            }
        }
        code.needed_dirs = needed_dirs;
        code.modules.extend(unit.generated_code.iter().map(|module| (dir.to_owned(), module.clone())));
        code.reads.opaque = code.reads.opaque.or(unit.opaque.as_ref().map(ToString::to_string));
        code
    }

    /// Adds the `pending` modules and all the modules that they call, for a tool that runs in `root`.
    fn add_modules(&mut self, stack_dir: &str, root: &str, mut pending: Vec<String>, code: &mut StackCode) {
        let mut seen = BTreeSet::new();
        while let Some(dir) = pending.pop() {
            if dir != stack_dir {
                code.reads.modules.insert(dir.clone());
                code.needed_dirs.insert(dir.clone());
            }
            // The tool resolves a module's own sources from the target of a symlink.
            let Some(real) = self.repo.real(&dir).filter(|real| seen.insert(real.clone())) else { continue };
            let module = self.module(&real);
            pending.extend(module.calls.iter().cloned());
            code.add(&dir, &module, [root, stack_dir]);
        }
    }

    /// Why the directory cannot be the stack of an entry with these options, if it cannot.
    fn missing<'d>(&mut self, dir: &'d str, options: Option<&Node>) -> Option<BadRootModule<'d>> {
        let is_wrapped = options::is_wrapped(options);
        if is_wrapped && self.units().exists(dir) {
            None
        } else if !self.repo.is_dir(dir) {
            Some(BadRootModule::MissingDirectory { dir, suggestion: did_you_mean(dir, self.repo.dirs()) })
        } else if is_wrapped {
            Some(BadRootModule::NotAUnit(dir))
        } else {
            (!self.module(dir).has_sources).then_some(BadRootModule::NoSources(dir))
        }
    }

    /// Whether the tool, or the unit in `dir`, may use the file although no entry names it.
    fn may_load_by_itself(&self, dir: &str, file: &str) -> bool {
        let by_unit =
            || terragrunt::may_mention(self.repo, &self.units().read(dir).configs(self.repo), &FILE_ARGUMENTS);
        (dir == path::parent(file) && is_automatic(path::name(file))) || (self.units().exists(dir) && by_unit())
    }

    fn wrapper(&mut self, options: &Options, unit: &Unit, code: &StackCode) -> Wrapper {
        if !options.terragrunt {
            return Wrapper::None;
        }
        let generator = unit
            .generated_by
            .as_ref()
            .map(|dir| self.generators.entry(dir.clone()).or_insert_with(|| Generator::new(dir).into()).clone());
        let hints = UnitHints {
            may_add_arguments: unit.hints.may_add_arguments || unit.opaque.is_some() || unit.own_files.is_none(),
            may_have_fallback: unit.hints.may_have_fallback || code.any(|module| module.has_encryption),
            ..unit.hints
        };
        Wrapper::Terragrunt { source: unit.kind_of_source, generator, hints }
    }
}

impl StackCode {
    fn add(&mut self, dir: &str, module: &Rc<Module>, bases: [&str; 2]) {
        for base in BTreeSet::from(bases) {
            module.files.iter().for_each(|file| paths::add(file, base, &mut self.reads));
        }
        self.reads.opaque = self.reads.opaque.take().or_else(|| module.opaque.as_ref().map(ToString::to_string));
        self.modules.push((dir.to_owned(), module.clone()));
    }

    fn any(&self, test: impl Fn(&Module) -> bool) -> bool {
        self.modules.iter().any(|(_, module)| test(module))
    }

    /// The paths that variables may give. We do not follow a variable, so any upward path may be the start of any path
    /// whose start is unknown. Most such pairs name no file, and then claim nothing.
    fn paths_through_variables(&self, in_var_files: &[PartialText]) -> BTreeSet<PartialText> {
        let modules = || self.modules.iter().map(|(_, module)| module);
        let of_var_files = in_var_files.iter().filter(|text| paths::only_leads_upwards(text));
        let starts = BTreeSet::from_iter(modules().flat_map(|module| &module.upward_paths).chain(of_var_files));
        let from = |start: &'_ PartialText| {
            Vec::from_iter(modules().flat_map(|it| &it.path_ends).map(|end| start.clone().then(end)))
        };
        let whole = in_var_files.iter().filter(|text| paths::leads_to_a_neighbour(text)).cloned();
        starts.into_iter().flat_map(from).chain(whole).collect()
    }

    fn reads_outputs(&self, unit: &Unit, options: &Options) -> ReadsOutputs {
        match () {
            () if !unit.dependencies.is_empty() || self.any(Module::reads_outputs) => ReadsOutputs::Yes,
            () if options.terragrunt || self.reads.opaque.is_some() || self.any(|it| it.calls_remote_module) => {
                ReadsOutputs::Maybe
            }
            () => ReadsOutputs::No,
        }
    }

    fn states_read(&self, stack: &ConfiguredModule<'_>, unit: &Unit) -> Vec<StateRead> {
        let roots = unit.sources.iter().map(String::as_str).chain([stack.dir]).collect();
        let code =
            state_reads::Code { stack_dir: stack.dir, workspace: stack.workspace(), modules: &self.modules, roots };
        let given = || Value::one_of([Value::map(stack.variables())].into_iter().chain(unit.inputs.clone()));
        code.states_read(given)
            .into_iter()
            .chain(unit.has_unreadable_read.then(|| StateRead::of("terraform_remote_state", None)))
            .collect()
    }

    fn needs_refresh(&self) -> Vec<String> {
        let is_used = |name: &&str| self.any(|module| module.resource_types.contains(*name));
        NEED_A_REFRESH.into_iter().filter(is_used).map(str::to_owned).collect()
    }
}

impl Discovery for SourceFiles<'_> {
    fn stack_dirs(&mut self, matches: &dyn Fn(&str) -> bool, options: Option<&Node>) -> Vec<String> {
        let matching = self.repo.dirs().filter(|dir| matches(dir));
        if !options::is_wrapped(options) {
            return matching.filter(|dir| module::has_sources(self.repo, dir)).map(str::to_owned).collect();
        }
        let units = self.units();
        let generated = units.generated().iter().filter(|(dir, unit)| matches(dir) || matches(&unit.stack_dir));
        let all = matching.filter(|dir| units.is_unit(dir)).chain(generated.map(|(dir, _)| dir.as_str()));
        all.collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect()
    }

    fn generated_by(&mut self, dir: &str, options: Option<&Node>) -> Vec<String> {
        let has_stack_file = self.repo.is_file(&path::child(dir, terragrunt::STACK_FILE));
        if has_stack_file && options::is_wrapped(options) {
            self.stack_dirs(&|other| other == dir, options)
        } else {
            Vec::new()
        }
    }

    fn declare(&mut self, declaration: &Declaration<'_>, problems: &mut Problems) -> Option<DiscoveredStack> {
        let (repo, &Declaration { tool, dir, line, options: node, .. }) = (self.repo, declaration);
        let mut options = Options::read(repo, dir, node, problems);
        let missing_code = match self.missing(dir, node) {
            // Steps run in the stack's directory, so no step can make it.
            Some(problem @ BadRootModule::MissingDirectory { .. }) => {
                problems.at(line, problem);
                return None;
            }
            missing => missing.map(|problem| problem.to_string()),
        };
        let unit = if options.terragrunt && missing_code.is_none() { self.units().read(dir) } else { Unit::default() };
        let (code, module) = (self.code(dir, &unit), self.module(dir));
        options.init_in_workspace =
            options.workspace.is_some() && module.backend.as_ref().is_some_and(|backend| backend.is_hosted());
        options.own_init |=
            options.init_in_workspace || (!options.terragrunt && code.any(|module| module.init_reads_variables));
        options.own_init |= module.init_reads_variables;

        let driver =
            driver::for_stack(repo, dir, programs::of(tool), options.clone(), self.wrapper(&options, &unit, &code));
        let mut reads = code.reads.clone();
        let version_files = driver.requirements().iter().filter_map(|needed| needed.version_file());
        reads.paths.extend(version_files.chain(options.files().cloned()));
        reads.private.extend(
            options.files().filter(|file| path::parent(file) != dir || !is_automatic(path::name(file))).cloned(),
        );
        let stack = ConfiguredModule { repo, dir, module: &module, options: &options };
        let in_var_files = Vec::from_iter(stack.variables().into_values().flat_map(|value| value.leaves()));
        code.paths_through_variables(&in_var_files).iter().for_each(|text| paths::add(text, dir, &mut reads));
        follow_links(repo, dir, &mut reads);

        let states_read = code.states_read(&stack, &unit);
        let state_variables =
            if options.terragrunt { self.units().state_variables(dir, &unit) } else { BTreeSet::new() };
        let unpinned = driver
            .requirements()
            .iter()
            .filter(|needed| matches!(needed.pin, Ok(None)))
            .map(|needed| needed.program.name);
        let unit_configs = unit.configs(repo);
        let is_all_here = !unit.sources.is_empty() || matches!(unit.kind_of_source, UnitSource::OwnDirectory);
        let has_code_without_backend = options.terragrunt
            && is_all_here
            && code.reads.opaque.is_none()
            && code.any(|module| module.declares_objects())
            && !code.any(|module| module.backend.is_some());
        let has_cloud_block = module.backend.as_ref().is_some_and(|backend| backend.kind == "cloud");
        Some(DiscoveredStack {
            path: dir.to_owned(),
            tool: tool.name,
            options: format!("{options:?}"),
            needs_refresh: code.needs_refresh(),
            reads_outputs: code.reads_outputs(&unit, &options),
            is_empty: !options.terragrunt && module.opaque.is_none() && !module.declares_objects(),
            reads,
            depends_on_dirs: unit.dependencies,
            indirect_dependency_dirs: unit.indirect_dependencies,
            state: stack.state_key(),
            address: stack.address(unit.backend.as_ref()),
            states_read,
            warning: has_cloud_block.then(|| CloudBlock(dir).to_string()),
            checker: Some(Box::new(Checker {
                dir: dir.to_owned(),
                uses_workspace: code.any(|module| module.uses_workspace),
                unit_configs,
                modules: code.needed_dirs,
                state_variables,
                too_old: driver.requirements().iter().filter_map(checker::too_old).collect(),
                tool: programs::of(tool),
                has_code_without_backend,
                binary: unit.binary,
                source_variables: unit.source_variables,
                unpinned: unpinned.filter(|name| *name != programs::TOFU.name).collect(),
                options,
                module,
            })),
            missing_code,
            driver,
        })
    }

    /// We cannot see the resource types in a remote module, but the lock file still names their providers.
    fn worth_showing(&mut self) -> Vec<&'static WorthShowing> {
        let (repo, mut providers) = (self.repo, BTreeSet::new());
        let provider_of = |type_name: &str| type_name.split('_').next().unwrap_or_default().to_owned();
        for dir in repo.dirs() {
            providers.extend(self.module(dir).resource_types.iter().map(|name| provider_of(name)));
            let lock = repo.read_lossy(&path::child(dir, LOCK_FILE), limits::SOURCE_BYTES).unwrap_or_default();
            providers.extend(lock_file::providers(&lock).iter().map(|provider| path::name(provider.source).to_owned()));
        }
        worth_showing::ALL.iter().filter(|item| providers.contains(&provider_of(item.type_name))).collect()
    }

    fn suggestions(&mut self, wanted: DirFilter<'_>, rules: SuggestionRules) -> Vec<Suggestion> {
        roots::suggestions(self, wanted, rules)
    }

    fn lookalikes(&mut self, wanted: DirFilter<'_>) -> Vec<Lookalike> {
        roots::lookalikes(self, wanted)
    }

    fn files_for_entries(&mut self, wanted: &dyn Fn(&str) -> bool) -> Vec<FileForEntry> {
        let (repo, mut found) = (self.repo, Vec::new());
        let may_be_one = |file: &String| layouts::is_var_or_backend_file(repo, file) || file.ends_with(".json");
        for file in repo.files().filter(|file| wanted(file) && may_be_one(file)) {
            let has_code = |dir: &&str| module::has_sources(repo, dir) || self.units().exists(dir);
            let code_dir = path::upwards(&file).skip(1).find(has_code).map(str::to_owned);
            let is_one = layouts::is_var_or_backend_file(repo, &file)
                || code_dir.as_ref().is_some_and(|dir| layouts::sets_only_variables(repo, &file, &self.module(dir)));
            if is_one && !code_dir.as_ref().is_some_and(|dir| self.may_load_by_itself(dir, &file)) {
                found.push(FileForEntry { path: file, code_dir });
            }
        }
        found
    }
}
