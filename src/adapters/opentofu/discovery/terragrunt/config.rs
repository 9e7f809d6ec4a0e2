//! Reads a unit's config, with the files that it includes and the configs that it reads.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet, HashMap},
};

use super::{
    Unit, config_file,
    language::{ConfigLanguage, ReadConfig},
    mentions::Mentions,
};
use crate::adapters::opentofu::{
    discovery::{
        backend::Backend,
        errors::Opaque,
        evaluate::Evaluator,
        hcl::{self, Block, Body, Expr},
        paths,
        value::Value,
    },
    driver::wrapper::{UnitHints, UnitSource},
};
use crate::core::partial_text::PartialText;
use crate::core::path;
use crate::repo::Repo;

/// How deeply we follow configs that read other configs.
const MAX_NESTED: usize = 8;

pub struct Reader<'a> {
    repo: &'a Repo,
    unit_dir: &'a str,
    values: Option<Value>,
    pub mentions: Mentions<'a>,
    configs: RefCell<HashMap<String, Value>>,
    depth: Cell<usize>,
}

/// One config, merged with the configs that it includes.
#[derive(Default)]
struct Merged {
    /// The config's locals and inputs, as another config sees them.
    exposed: Option<Value>,
    includes: BTreeSet<String>,
    source: Option<Value>,
    source_variables: BTreeSet<String>,
    /// The path of each `dependency` block by its label, and whether it is enabled.
    dependencies: BTreeMap<String, (Value, bool)>,
    listed_dependencies: Vec<PartialText>,
    backend: Option<Backend>,
    hints: UnitHints,
}

impl<'a> Reader<'a> {
    pub fn new(repo: &'a Repo, unit_dir: &'a str, values: Option<Value>) -> Self {
        let mentions = Mentions::new(repo, unit_dir);
        Self { repo, unit_dir, values, mentions, configs: RefCell::default(), depth: Cell::new(0) }
    }

    /// Reads the unit whose own files are in this directory.
    pub fn unit(self, own_files: &str) -> Unit {
        let merged =
            config_file(self.repo, own_files).map(|file| self.config(&file, self.unit_dir)).unwrap_or_default();
        Unit { own_files: Some(own_files.to_owned()), ..self.finish(merged) }
    }

    /// Reads a unit whose own files are in another repository. The unit may include any of these files.
    pub fn remote_unit(self, includes: &[String]) -> Unit {
        let (mut merged, language) = (Merged::default(), self.language(self.unit_dir, self.unit_dir));
        includes.iter().for_each(|file| drop(self.include(file, &language, &mut merged)));
        self.finish(Merged { backend: merged.backend, hints: merged.hints, ..Merged::default() })
    }

    pub fn language<'s>(&'s self, home: &'s str, file_dir: &'s str) -> ConfigLanguage<'s> {
        let (repo, unit_dir, values) = (self.repo, self.unit_dir, self.values.as_ref());
        let (parents, includes) = (Vec::new(), Value::unknown());
        ConfigLanguage { repo, unit_dir, values, reader: self, home, file_dir, parents, includes }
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
        let enabled = merged.dependencies.values().filter(|(_, enabled)| *enabled).flat_map(|(path, _)| path.texts());
        let mut dependencies = Vec::new();
        for other in enabled.chain(merged.listed_dependencies) {
            match other.whole().and_then(|other| paths::resolve(other, dir)) {
                Some(file) if super::is_config(path::name(&file)) => dependencies.push(path::parent(&file).to_owned()),
                Some(other) => dependencies.push(other),
                None => self.mentions.mark_opaque(Opaque::Dependency(dir.to_owned())),
            }
        }
        Unit {
            kind_of_source: if merged.source.is_some() { UnitSource::Elsewhere } else { UnitSource::OwnDirectory },
            source_variables: merged.source_variables,
            dependencies,
            backend: merged.backend,
            includes: merged.includes,
            hints: merged.hints,
            ..self.mentions.into_unit(sources)
        }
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

    fn parse(&self, file: &str) -> Option<std::rc::Rc<Body>> {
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
        let own_inputs = body.attribute("inputs").map(|inputs| evaluator.value(inputs));
        let inherited = merged.exposed.take().map(|included| included.get(Some("inputs")));
        let known = Value::map([
            ("locals", evaluator.locals()),
            ("inputs", Value::one_of(own_inputs.into_iter().chain(inherited))),
        ]);
        merged.exposed = Some(known);
    }
}

impl ReadConfig for Reader<'_> {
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
            let exposed = self.config(&file, path::parent(&file)).exposed.unwrap_or_else(Value::unknown);
            self.depth.update(|depth| depth - 1);
            self.configs.borrow_mut().insert(file, exposed.clone());
            exposed
        }))
    }
}

impl Merged {
    fn add_block<'e>(&mut self, block: &'e Block, evaluator: &Evaluator<'e>) {
        let value = |key| block.attribute(key).map(|value| evaluator.value(value));
        match block.kind.as_str() {
            "terraform" => block.attribute("source").into_iter().for_each(|source| self.set_source(source, evaluator)),
            "dependencies" => self.listed_dependencies.extend(value("paths").iter().flat_map(Value::leaves)),
            "dependency" => {
                let enabled = value("enabled").map(|enabled| enabled.truth() != Some(false));
                // A block without a path adds to the included one of its name.
                let dependency = match (value("config_path"), self.dependencies.remove(&block.label)) {
                    (Some(path), _) => (path, enabled.unwrap_or(true)),
                    (None, Some((path, was_enabled))) => (path, enabled.unwrap_or(was_enabled)),
                    (None, None) => return,
                };
                self.dependencies.insert(block.label.clone(), dependency);
            }
            "exclude" => {
                let is_off = |key| value(key).is_none_or(|it| it.truth() == Some(false));
                self.hints.has_exclude_without_effect = is_off("no_run") && !is_off("if");
            }
            "remote_state" => {
                let kind = value("backend").and_then(|kind| Some(kind.whole()?.to_owned())).unwrap_or_default();
                let settings = value("config").unwrap_or_else(Value::unknown);
                self.backend = Some(Backend { kind, settings, reads_variables: false });
            }
            _ => {}
        }
    }

    fn set_source<'e>(&mut self, source: &'e Expr, evaluator: &Evaluator<'e>) {
        self.source = Some(evaluator.value(source));
        self.source_variables.clear();
        evaluator.trace(source, &mut |part| {
            if let Expr::Call(name, args) = part
                && let ("get_env", Some(Expr::Text(variable))) = (name.as_str(), args.first())
            {
                self.source_variables.insert(variable.clone());
            }
        });
    }
}
