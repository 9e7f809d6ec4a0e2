//! Finds Terragrunt's units, and reads their configuration.

mod config;
mod language;
mod mentions;
mod merged;
mod stack_files;

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use config::{Environment, Reader};
pub use stack_files::STACK_FILE;
use stack_files::{Generated, StackFiles};

use super::{
    backend::Backend,
    errors::Opaque,
    hcl::{self, Body, Expr},
    module::{self, Module},
    value::Value,
};
use crate::adapters::opentofu::driver::wrapper::{UnitHints, UnitSource};
use crate::core::limits;
use crate::core::path;
use crate::core::stack::Reads;
use crate::repo::Repo;

pub const FILES: [&str; 2] = ["terragrunt.hcl.json", "terragrunt.hcl"];

#[derive(Debug, Default)]
pub struct Unit {
    /// The directory of the unit's own files. For a generated unit, that is the directory of its template.
    pub own_files: Option<String>,
    /// The directory of the stack file that generates the unit.
    pub generated_by: Option<String>,
    /// The local directories that the unit's `source` may point to.
    pub sources: Vec<String>,
    pub kind_of_source: UnitSource,
    pub hints: UnitHints,
    /// The environment variables that the unit's `source` reads.
    pub source_variables: BTreeSet<String>,
    /// The directories of the units that this unit depends on.
    pub dependencies: Vec<String>,
    /// The dependencies of the configs that this unit reads. It gets their outputs, but Terragrunt does not order by them.
    pub indirect_dependencies: Vec<String>,
    pub backend: Option<Backend>,
    pub inputs: Option<Value>,
    /// Its `terraform_binary`.
    pub binary: Option<String>,
    /// What the unit's `generate` blocks write, as far as it has a backend or reads a state.
    pub generated_code: Vec<Rc<Module>>,
    /// Generated code reads a state, and we cannot parse that code.
    pub has_unreadable_read: bool,
    reads_environment: bool,
    /// It is filled in only if the unit was read with a marked environment.
    state_variables: BTreeSet<String>,
    pub includes: BTreeSet<String>,
    /// The modules that the unit names by path, for example in code that it generates.
    pub modules: BTreeSet<String>,
    pub reads: Reads,
    pub opaque: Option<Opaque>,
}

/// The units of a repository.
pub struct Units<'a> {
    repo: &'a Repo,
    stack_files: StackFiles,
}

pub fn config_file(repo: &Repo, dir: &str) -> Option<String> {
    FILES.into_iter().map(|name| path::child(dir, name)).find(|file| repo.is_file(file))
}

pub fn is_config(name: &str) -> bool {
    name.ends_with(".hcl.json") || (name.ends_with(".hcl") && !name.starts_with('.'))
}

/// A config that reads `values`, and has no file that sets them, is a template for a stack file to fill in.
fn lacks_values(repo: &Repo, dir: &str, body: &Body) -> bool {
    body.any(|expr| matches!(expr, Expr::Name(name) if name == "values"))
        && !repo.is_file(&path::child(dir, "terragrunt.values.hcl"))
}

impl Unit {
    /// The config of the unit, and the configs that it includes.
    pub fn configs(&self, repo: &Repo) -> Vec<String> {
        let own = self.own_files.as_ref().and_then(|dir| config_file(repo, dir));
        own.into_iter().chain(self.includes.iter().cloned()).collect()
    }
}

/// Whether one of the configs has one of the words, in any case. Without any config, we assume so.
pub fn may_mention(repo: &Repo, configs: &[String], words: &[&str]) -> bool {
    let has_one = |text: String| words.iter().any(|word| text.to_ascii_lowercase().contains(word));
    configs.is_empty() || configs.iter().any(|file| repo.read_lossy(file, limits::SOURCE_BYTES).map_or(true, has_one))
}

impl<'a> Units<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self { repo, stack_files: StackFiles::read(repo) }
    }

    /// The units that stack files generate, by their directories.
    pub fn generated(&self) -> &BTreeMap<String, Generated> {
        &self.stack_files.units
    }

    /// For each stack file whose units we cannot all list, its directory and the reason.
    pub fn unlisted(&self) -> &BTreeMap<String, Opaque> {
        &self.stack_files.unlisted
    }

    pub fn exists(&self, dir: &str) -> bool {
        self.generated().contains_key(dir) || config_file(self.repo, dir).is_some()
    }

    /// Whether the directory is a unit, and not a template or a config that other units include.
    pub fn is_unit(&self, dir: &str) -> bool {
        if self.generated().contains_key(dir) {
            return true;
        }
        let Some(file) = config_file(self.repo, dir) else { return false };
        let Ok(body) = hcl::read(self.repo, &file) else { return true };
        if lacks_values(self.repo, dir, &body) || self.stack_files.templates.contains(dir) {
            return false;
        }
        let mut below = self.repo.dirs_below(dir).filter(|below| config_file(self.repo, below).is_some()).peekable();
        if below.peek().is_none() || body.blocks("include").next().is_some() {
            return true;
        }
        module::has_sources(self.repo, dir)
            && (Module::read(self.repo, dir, dir).declares_objects()
                || !below.any(|below| self.read(below).includes.contains(&file)))
    }

    /// The environment variables that decide where the state of the unit in `dir` is, or which var file it gets.
    pub fn state_variables(&self, dir: &str, unit: &Unit) -> BTreeSet<String> {
        if unit.reads_environment { self.read_with(dir, Environment::Marked).state_variables } else { BTreeSet::new() }
    }

    fn read_with(&self, dir: &str, environment: Environment) -> Unit {
        match self.generated().get(dir) {
            Some(generated) => generated.read(self.repo, dir, self.generated(), environment),
            None => Reader::new(self.repo, dir, None, environment).unit(dir, Default::default()),
        }
    }

    /// A dependency on the directory of a stack is one on each of its units.
    fn units_at(&self, dir: String) -> Vec<String> {
        let is_below = |(unit, generated): &(&String, &Generated)| {
            path::within(unit, &dir) && path::within(&dir, &generated.stack_dir) && !self.exists(&dir)
        };
        let near = self.generated().range(path::child(&dir, "")..).take_while(is_below);
        Some(Vec::from_iter(near.map(|(unit, _)| unit.clone()))).filter(|units| !units.is_empty()).unwrap_or(vec![dir])
    }

    pub fn read(&self, dir: &str) -> Unit {
        let mut unit = self.read_with(dir, Environment::Unknown);
        unit.dependencies = unit.dependencies.into_iter().flat_map(|other| self.units_at(other)).collect();
        unit.indirect_dependencies =
            unit.indirect_dependencies.into_iter().flat_map(|other| self.units_at(other)).collect();
        // Depend on every config in the parent directories, because a unit may read them in ways that we cannot follow.
        for above in path::upwards(dir).skip(1) {
            let configs = self.repo.names_in(above).filter(|name| is_config(name));
            unit.reads.paths.extend(configs.map(|name| path::child(above, name)));
        }
        unit.dependencies.retain(|other| other != dir);
        unit
    }
}
