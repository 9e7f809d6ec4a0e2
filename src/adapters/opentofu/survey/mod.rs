//! Declares stacks, and works out from the files what each one reads.

mod expression;
mod layouts;
mod module;
mod syntax;
mod terragrunt;
mod worth_showing;

use std::{
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use expression::StaticText;
use module::Module;
use terragrunt::Unit;

use super::{
    LOCK_FILE, OpenTofu,
    driver::{
        self,
        wrapper::{Bare, Terragrunt, Wrapper},
    },
    is_automatic,
    options::{self, Options},
    programs,
};
use crate::{
    adapters::{Adapter, Found, Suggestion, Survey, Tool, WorthShowing, follow_links},
    config::{problem::Problems, yaml::Node},
    core::{limits, path, stack::Reads},
    render::config::{
        did_you_mean,
        stacks::{BadRootModule, Warning},
    },
    repo::Repo,
};

/// Each of these learns only from a refresh that its file is missing, or that its time has come.
const NEED_A_REFRESH: [&str; 5] =
    ["archive_file", "local_file", "local_sensitive_file", "template_dir", "time_rotating"];

pub struct Files<'a> {
    repo: &'a Repo,
    modules: HashMap<String, Rc<Module>>,
}

impl<'a> Files<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self { repo, modules: HashMap::new() }
    }

    fn module(&mut self, dir: &str) -> Rc<Module> {
        self.modules.entry(dir.to_owned()).or_insert_with(|| Module::read(self.repo, dir).into()).clone()
    }

    /// Adds the module at `root` and all that it calls. Says whether their init reads variables.
    fn add_modules(&mut self, stack_dir: &str, root: &str, reads: &mut Reads) -> bool {
        let (mut open, mut seen, mut reads_variables) = (vec![root.to_owned()], BTreeSet::new(), false);
        while let Some(dir) = open.pop() {
            if dir != stack_dir {
                reads.modules.insert(dir.clone());
            }
            // The tool resolves a module's own sources from where a symlink ends.
            let Some(real) = self.repo.real(&dir).filter(|real| seen.insert(real.clone())) else { continue };
            let module = self.module(&real);
            open.extend(module.calls.iter().cloned());
            for base in BTreeSet::from([root, stack_dir]) {
                add_files(&module.files, base, reads);
            }
            reads.opaque = reads.opaque.take().or_else(|| module.opaque.as_ref().map(ToString::to_string));
            reads_variables |= module.init_reads_variables;
        }
        reads_variables
    }

    /// The types that need a refresh, among those of the stack's own module and all that it calls.
    fn needs_refresh(&mut self, dir: &str, reads: &Reads) -> Vec<String> {
        let modules: Vec<Rc<Module>> =
            reads.modules.iter().map(String::as_str).chain([dir]).map(|dir| self.module(dir)).collect();
        let is_used = |name: &&str| modules.iter().any(|module| module.resource_types.contains(*name));
        NEED_A_REFRESH.into_iter().filter(is_used).map(str::to_owned).collect()
    }

    /// What the directory lacks to be the stack of an entry with these options.
    fn missing<'d>(&self, dir: &'d str, options: Option<&Node>) -> Option<BadRootModule<'d>> {
        if !self.repo.is_dir(dir) {
            Some(BadRootModule::NoDirectory { dir, suggestion: did_you_mean(dir, self.repo.dirs()) })
        } else if options::is_wrapped(options) {
            (!self.repo.is_file(&path::child(dir, terragrunt::FILE))).then_some(BadRootModule::NoUnit(dir))
        } else {
            (!module::has_sources(self.repo, dir)).then_some(BadRootModule::NoSources(dir))
        }
    }
}

fn add_files(files: &BTreeSet<StaticText>, dir: &str, reads: &mut Reads) {
    for known in files {
        let list = if known.whole { &mut reads.paths } else { &mut reads.prefixes };
        list.extend(known.resolve(dir));
    }
}

/// Text that is equal for two stacks whose state seems to lie in one place.
fn state_key(dir: &str, module: &Module, options: &Options) -> String {
    let shared = module.backend.as_ref().filter(|backend| {
        backend.kind != "local" && !backend.settings.is_empty() && !backend.reads_variables && !options.terragrunt
    });
    let place = shared.map_or_else(|| dir.to_owned(), |backend| format!("{} {}", backend.kind, backend.settings));
    let variables =
        options.var_files.iter().filter(|_| module.backend.as_ref().is_some_and(|backend| backend.reads_variables));
    let workspace = options.workspace.as_deref().unwrap_or("default");
    format!("{place} {workspace} {:?} {:?}", options.backend, variables.collect::<Vec<_>>())
}

impl Survey for Files<'_> {
    fn holds_stack(&mut self, dir: &str, options: Option<&Node>) -> bool {
        if options::is_wrapped(options) {
            terragrunt::is_unit(self.repo, dir)
        } else {
            module::has_sources(self.repo, dir)
        }
    }

    fn declare(
        &mut self,
        tool: &'static Tool,
        dir: &str,
        line: usize,
        node: Option<&Node>,
        problems: &mut Problems,
    ) -> Option<Found> {
        let mut options = Options::read(self.repo, dir, node, problems);
        if let Some(problem) = self.missing(dir, node) {
            problems.at(line, problem);
            return None;
        }
        let mut reads = Reads::default();
        let reads_variables = self.add_modules(dir, dir, &mut reads);
        let module = self.module(dir);
        let has_backend =
            |kinds: &[&str]| module.backend.as_ref().is_some_and(|backend| kinds.contains(&&*backend.kind));
        options.init_in_workspace = options.workspace.is_some() && has_backend(&["cloud", "remote"]);
        options.own_init |= reads_variables || options.init_in_workspace;

        let unit = if options.terragrunt { Unit::read(self.repo, dir) } else { Unit::default() };
        if let Some(source) = &unit.source {
            self.add_modules(dir, source, &mut reads);
        }
        add_files(&unit.files, dir, &mut reads);
        reads.opaque = reads.opaque.or(unit.opaque.as_ref().map(ToString::to_string));

        let wrapper: Box<dyn Wrapper> =
            if options.terragrunt { Box::new(Terragrunt { source: unit.kind_of_source }) } else { Box::new(Bare) };
        let driver = driver::for_stack(self.repo, dir, programs::of(tool), options.clone(), wrapper);
        let version_files = driver.requirements().iter().filter_map(|needed| needed.pin.as_ref()?.file.clone());
        reads.paths.extend(version_files.chain(options.files().cloned()));
        reads.private.extend(
            options.files().filter(|file| path::parent(file) != dir || !is_automatic(path::name(file))).cloned(),
        );
        follow_links(self.repo, dir, &mut reads);

        let warning = has_backend(&["cloud"]).then(|| Warning::CloudBlock(dir).to_string());
        Some(Found {
            path: dir.to_owned(),
            tool: tool.name,
            needs_refresh: self.needs_refresh(dir, &reads),
            reads,
            depends_on_dirs: unit.dependencies,
            state: Some(state_key(dir, &module, &options)),
            warning,
            driver,
        })
    }

    /// A fetched module hides its types, but the lock file still names their provider.
    fn worth_showing(&mut self) -> Vec<&'static WorthShowing> {
        let (repo, mut providers) = (self.repo, BTreeSet::new());
        let provider_of = |type_name: &str| type_name.split('_').next().unwrap_or_default().to_owned();
        for dir in repo.dirs() {
            providers.extend(self.module(dir).resource_types.iter().map(|name| provider_of(name)));
            let lock = repo.read(&path::child(dir, LOCK_FILE), limits::SOURCE_BYTES).unwrap_or_default();
            providers.extend(OpenTofu.pinned_providers(&lock).keys().map(|source| path::name(source).to_owned()));
        }
        worth_showing::ALL.iter().filter(|item| providers.contains(&provider_of(item.type_name))).collect()
    }

    fn root_modules(&mut self, wanted: &dyn Fn(&str) -> bool) -> Vec<Suggestion> {
        let repo = self.repo;
        let mut found = Vec::new();
        let mut used_as_module = None;
        for dir in repo.dirs().filter(|dir| wanted(dir)) {
            if terragrunt::is_unit(repo, dir) {
                found.push(layouts::unit(repo, dir));
            } else if module::has_sources(repo, dir) {
                let module = self.module(dir);
                let likely = module.backend.is_some() || repo.is_file(&path::child(dir, LOCK_FILE));
                if likely && !used_as_module.get_or_insert_with(|| self.used_as_module()).contains(dir) {
                    found.extend(layouts::root_module(repo, dir, &module));
                }
            }
        }
        for suggestion in &mut found {
            let (dir, mut reads) = (suggestion.path.as_str(), Reads::default());
            let source =
                repo.is_file(&path::child(dir, terragrunt::FILE)).then(|| Unit::read(repo, dir).source).flatten();
            self.add_modules(dir, source.as_deref().unwrap_or(dir), &mut reads);
            suggestion.needs_refresh = !self.needs_refresh(dir, &reads).is_empty();
        }
        found
    }
}

impl Files<'_> {
    fn used_as_module(&mut self) -> BTreeSet<String> {
        let repo = self.repo;
        let mut used = Vec::new();
        for dir in repo.dirs() {
            if module::has_sources(repo, dir) {
                used.extend(self.module(dir).calls.iter().filter(|call| *call != dir).cloned());
            }
            if repo.is_file(&path::child(dir, terragrunt::FILE)) {
                used.extend(Unit::read(repo, dir).source);
            }
        }
        used.iter().filter_map(|dir| repo.real(dir)).collect()
    }
}
