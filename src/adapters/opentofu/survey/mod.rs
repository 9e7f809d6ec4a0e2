//! Declares stacks, and works out from the files what each one reads.

mod expression;
mod layouts;
mod module;
mod syntax;
mod terragrunt;

use std::{
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use expression::StaticText;
use module::Module;
use terragrunt::Unit;

use super::{
    driver::{
        self,
        wrapper::{Bare, Terragrunt, Wrapper},
    },
    is_automatic,
    options::{self, Options},
    programs,
};
use crate::{
    adapters::{Found, Suggestion, Survey, Tool, follow_links},
    config::{problem::Problems, yaml::Node},
    core::{path, stack::Reads},
    render::config::{
        did_you_mean,
        stacks::{BadRootModule, Warning},
    },
    repo::Repo,
};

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
        options.own_init |= reads_variables;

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

        let module = self.module(dir);
        let has_cloud_block = module.backend.as_ref().is_some_and(|backend| backend.kind == "cloud");
        let warning = has_cloud_block.then(|| Warning::CloudBlock(dir).to_string());
        Some(Found {
            path: dir.to_owned(),
            tool: tool.name,
            reads,
            depends_on_dirs: unit.dependencies,
            state: Some(state_key(dir, &module, &options)),
            warning,
            driver,
        })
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
                let likely = module.backend.is_some() || repo.is_file(&path::child(dir, layouts::LOCK_FILE));
                if likely && !used_as_module.get_or_insert_with(|| self.used_as_module()).contains(dir) {
                    found.extend(layouts::root_module(repo, dir, &module));
                }
            }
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
