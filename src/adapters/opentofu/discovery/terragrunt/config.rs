//! Reads a unit's config, with the files that it includes and the configs that it reads.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::Rc,
};

use super::{
    Unit, config_file,
    language::{ConfigLanguage, ReadConfig},
    mentions::Mentions,
    merged::Merged,
};
use crate::adapters::opentofu::{
    discovery::{
        errors::Opaque,
        evaluate::Evaluator,
        hcl::{self, Body, Expr},
        module::{Module, STATE_READS},
        paths,
        value::Value,
    },
    driver::wrapper::UnitSource,
};
use crate::core::partial_text::PartialText;
use crate::core::path;
use crate::repo::Repo;

/// How deeply we follow configs that read other configs.
const MAX_NESTED: usize = 8;
const AUTOINCLUDE_FILE: &str = "terragrunt.autoinclude.hcl";

/// What `get_env` gives while we read a unit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Environment {
    Unknown,
    /// Each variable has a mark as its value, so that we can see where that value ends up.
    Marked,
}

pub struct Reader<'a> {
    repo: &'a Repo,
    unit_dir: &'a str,
    values: Option<Value>,
    pub mentions: Mentions<'a>,
    configs: RefCell<HashMap<String, Value>>,
    indirect_dependencies: RefCell<Vec<String>>,
    depth: Cell<usize>,
    environment: Environment,
    /// The environment variables that the configs read. The mark of each has its index.
    variables: RefCell<Vec<String>>,
}

impl<'a> Reader<'a> {
    pub fn new(repo: &'a Repo, unit_dir: &'a str, values: Option<Value>, environment: Environment) -> Self {
        let (mentions, (configs, indirect_dependencies, variables)) =
            (Mentions::new(repo, unit_dir), Default::default());
        Self {
            repo,
            unit_dir,
            values,
            mentions,
            configs,
            indirect_dependencies,
            depth: Cell::new(0),
            environment,
            variables,
        }
    }

    /// Reads the unit whose own files are in this directory.
    pub fn unit(self, own_files: &str, autoinclude: Merged) -> Unit {
        let mut merged =
            config_file(self.repo, own_files).map(|file| self.config(&file, self.unit_dir)).unwrap_or_default();
        let committed = Some(path::child(own_files, AUTOINCLUDE_FILE)).filter(|file| self.repo.is_file(file));
        committed.iter().for_each(|file| merged.override_with(self.config(file, self.unit_dir)));
        merged.override_with(autoinclude);
        Unit { own_files: Some(own_files.to_owned()), ..self.finish(merged) }
    }

    /// Reads a unit whose own files are in another repository. The unit may include any of these files.
    pub fn remote_unit(self, includes: &[String], autoinclude: Merged) -> Unit {
        let (mut merged, language) = (Merged::default(), self.language(self.unit_dir, self.unit_dir));
        includes.iter().for_each(|file| drop(self.include(file, &language, &mut merged)));
        let Merged { backend, hints, generated, .. } = merged;
        let mut merged = Merged { backend, hints, generated, ..Merged::default() };
        merged.override_with(autoinclude);
        self.finish(merged)
    }

    pub fn language<'s>(&'s self, home: &'s str, file_dir: &'s str) -> ConfigLanguage<'s> {
        let (repo, unit_dir, values) = (self.repo, self.unit_dir, self.values.as_ref());
        let (parents, includes) = (Vec::new(), Value::unknown());
        ConfigLanguage { repo, unit_dir, values, reader: self, home, file_dir, parents, includes, parts: None }
    }

    fn finish(self, merged: Merged) -> Unit {
        let dir = self.unit_dir;
        let mut sources = Vec::new();
        for source in merged.source.iter().flat_map(Value::texts) {
            match source.whole() {
                Some(text) if paths::may_be_local(&source) || self.is_folder(text) => {
                    sources.extend(paths::resolve(text, dir));
                }
                None if paths::may_be_local(&source) => self.mentions.mark_opaque(Opaque::UnitSource(dir.to_owned())),
                _ => {}
            }
        }
        let dependencies =
            self.directories(merged.enabled_dependencies().chain(merged.listed_dependencies.clone()), dir);
        let (generated_code, has_unreadable_read) = generated_code(merged.generated.values(), dir);
        let backend = merged.backend.or_else(|| generated_code.iter().find_map(|module| module.backend.clone()));
        let mut location = Vec::from_iter(backend.iter().flat_map(|backend| backend.location()));
        location.extend(self.mentions.var_files());
        let is_in_location = |index| location.iter().any(|text| text.raw().contains(Value::mark(index).sketch().raw()));
        let variables = self.variables.take().into_iter().enumerate();
        let state_variables =
            variables.clone().filter(|(index, _)| is_in_location(*index)).map(|(_, name)| name).collect();
        Unit {
            inputs: merged.exposed.map(|exposed| exposed.get(Some("inputs"))),
            generated_code,
            binary: merged.binary,
            has_unreadable_read,
            reads_environment: variables.len() > 0,
            state_variables,
            kind_of_source: if merged.source.is_some() { UnitSource::Elsewhere } else { UnitSource::OwnDirectory },
            source_variables: merged.source_variables,
            dependencies,
            indirect_dependencies: self.indirect_dependencies.take(),
            backend,
            includes: merged.includes,
            hints: merged.hints,
            ..self.mentions.into_unit(sources)
        }
    }

    /// The directories of the units that these paths of dependencies lead to from `dir`.
    fn directories(&self, written: impl Iterator<Item = PartialText>, dir: &str) -> Vec<String> {
        let mut found = Vec::new();
        for other in written {
            match other.whole().and_then(|other| paths::resolve(other, dir)) {
                Some(file) if super::is_config(path::name(&file)) => found.push(path::parent(&file).to_owned()),
                Some(other) => found.push(other),
                None => self.mentions.mark_opaque(Opaque::Dependency(self.unit_dir.to_owned())),
            }
        }
        found
    }

    fn is_folder(&self, source: &str) -> bool {
        paths::resolve(source, self.unit_dir).is_some_and(|dir| self.repo.is_dir(&dir))
    }

    fn config(&self, file: &str, home: &str) -> Merged {
        let mut merged = Merged::default();
        let Some(body) = self.parse(file) else { return merged };
        let early = self.language(home, path::parent(file));
        let (mut parents, mut exposed) = (Vec::new(), Vec::new());
        for include in body.blocks("include") {
            let settings = Evaluator::new(&early, [&*body]).members(&include.body);
            let is_merged = settings.get(Some("merge_strategy")).whole() != Some("no_merge");
            let mut seen = Vec::new();
            for text in settings.get(Some("path")).texts() {
                let files = self.mentions.configs_at(&text, &early.bases());
                if files.is_empty() {
                    self.mentions.mark_opaque(Opaque::Include(self.unit_dir.to_owned()));
                }
                for file in files {
                    let into = if is_merged { &mut merged } else { &mut Merged::default() };
                    seen.extend(self.include(&file, &early, into));
                    parents.push((include.label.clone(), path::parent(&file).to_owned()));
                }
            }
            exposed.push((include.label.as_str(), Value::one_of(seen)));
        }
        let includes = match exposed.as_slice() {
            [("", only)] => only.clone(),
            _ => Value::map(exposed),
        };
        self.merge_body(&body, &ConfigLanguage { parents, includes, ..early }, &mut merged);
        merged
    }

    fn include(&self, file: &str, including: &ConfigLanguage<'_>, merged: &mut Merged) -> Option<Value> {
        let (body, file_dir) = (self.parse(file)?, path::parent(file));
        let parents = vec![(String::new(), file_dir.to_owned())];
        self.merge_body(&body, &ConfigLanguage { file_dir, parents, ..including.clone() }, merged);
        merged.includes.insert(file.to_owned());
        merged.exposed.clone()
    }

    fn parse(&self, file: &str) -> Option<Rc<Body>> {
        hcl::read(self.repo, file).map_err(|why| self.mentions.mark_opaque(Opaque::Source(file.to_owned(), why))).ok()
    }

    fn merge_body(&self, body: &Body, language: &ConfigLanguage<'_>, merged: &mut Merged) {
        let evaluator = Evaluator::new(language, [body]);
        self.mentions.add_all(body, &evaluator, &language.bases());
        body.blocks.iter().for_each(|block| merged.add_block(block, &evaluator));
        let mut settings = body.blocks("terraform").flat_map(|block| &block.body.blocks);
        merged.hints.may_add_arguments |= settings.any(|block| block.kind == "extra_arguments")
            || body.blocks("terraform").any(|block| block.attribute("extra_arguments").is_some());
        merged.hints.may_have_fallback |=
            body.any(|expr| matches!(expr, Expr::Text(text) if text.contains("fallback")));
        let binary = body.attribute("terraform_binary").and_then(|it| Some(evaluator.value(it).whole()?.to_owned()));
        merged.binary = binary.or(merged.binary.take());
        let own_inputs = body.attribute("inputs").map(|inputs| evaluator.value(inputs));
        let inherited = merged.exposed.take().map(|included| included.get(Some("inputs")));
        let known = Value::map([
            ("locals", evaluator.locals()),
            ("inputs", Value::one_of(own_inputs.into_iter().chain(inherited))),
        ]);
        merged.exposed = Some(known);
    }
}

/// The generated files that have a backend or read a state. The flag says that we cannot parse one of the latter.
fn generated_code<'t>(texts: impl Iterator<Item = &'t PartialText>, dir: &str) -> (Vec<Rc<Module>>, bool) {
    let (mut modules, mut has_unreadable_read) = (Vec::new(), false);
    for text in texts.map(PartialText::raw) {
        let has_read = STATE_READS.iter().any(|name| text.contains(name));
        match (has_read || text.contains("backend") || text.contains("cloud")).then(|| hcl::parse(text)) {
            Some(Ok(body)) => modules.push(Module::of(vec![body.into()], dir).into()),
            _ => has_unreadable_read |= has_read,
        }
    }
    (modules, has_unreadable_read)
}

impl ReadConfig for Reader<'_> {
    fn environment(&self, name: &str) -> Value {
        let mut variables = self.variables.borrow_mut();
        let index = variables.iter().position(|known| known == name).unwrap_or(variables.len());
        if index == variables.len() {
            variables.push(name.to_owned());
        }
        if self.environment == Environment::Marked { Value::mark(index) } else { Value::unknown() }
    }

    fn read_config(&self, text: &PartialText, bases: &[&str]) -> Value {
        let files = self.mentions.configs_at(text, bases);
        Value::one_of(files.into_iter().map(|file| {
            if let Some(known) = self.configs.borrow().get(&file) {
                return known.clone();
            }
            if self.depth.get() >= MAX_NESTED {
                self.mentions.mark_opaque(Opaque::Path(self.unit_dir.to_owned()));
                return Value::unknown();
            }
            self.configs.borrow_mut().insert(file.clone(), Value::unknown());
            self.depth.update(|depth| depth + 1);
            let home = path::parent(&file);
            let config = self.config(&file, home);
            self.indirect_dependencies.borrow_mut().extend(self.directories(config.enabled_dependencies(), home));
            let exposed = config.exposed.unwrap_or_else(Value::unknown);
            self.depth.update(|depth| depth - 1);
            self.configs.borrow_mut().insert(file, exposed.clone());
            exposed
        }))
    }
}
