//! The files that a unit's configs mention. A path that cannot be worked out claims too much, never too little.

use std::{cell::RefCell, collections::BTreeSet};

use super::{Unit, config_file, is_config};
use crate::{
    adapters::opentofu::survey::{
        evaluate::Evaluator,
        hcl::{Block, Body, Expr},
        module, paths,
    },
    core::{path, sketch::Sketch, stack::PartialPath},
    render::config::files::Opaque,
    repo::Repo,
};

const FILE_FLAGS: [&str; 2] = ["-var-file", "-backend-config"];
const SHELLS: [&str; 2] = ["sh", "bash"];

pub struct Mentions<'a> {
    repo: &'a Repo,
    unit_dir: &'a str,
    found: RefCell<Unit>,
    /// Files that the tool is given, and words that may name one. Both start from wherever the tool runs.
    given: RefCell<BTreeSet<Sketch>>,
    words: RefCell<BTreeSet<Sketch>>,
}

impl<'a> Mentions<'a> {
    pub fn new(repo: &'a Repo, unit_dir: &'a str) -> Self {
        Self { repo, unit_dir, found: RefCell::default(), given: RefCell::default(), words: RefCell::default() }
    }

    /// From now on, every change claims the unit.
    pub fn give_up(&self, why: Opaque) {
        self.found.borrow_mut().opaque.get_or_insert(why);
    }

    pub fn into_unit(self, sources: Vec<String>) -> Unit {
        let bases: Vec<&str> = sources.iter().map(String::as_str).chain([self.unit_dir]).collect();
        self.given.take().iter().for_each(|file| self.add_file(file, &bases));
        self.words.take().iter().for_each(|word| self.add_if_path(word, &bases));
        Unit { sources, ..self.found.into_inner() }
    }

    /// Claims the path of a config, and gives the files that it may stand for.
    pub fn configs_at(&self, text: &Sketch, bases: &[&str]) -> BTreeSet<String> {
        self.add_file(text, bases);
        let mut found = BTreeSet::new();
        for base in bases {
            if let Some(file) = text.whole().and_then(|text| paths::resolve(text, base)) {
                found.extend(config_file(self.repo, &file).or(self.repo.is_file(&file).then_some(file)));
            } else if let Some(partial) = paths::partial(text, base).filter(|_| text.whole().is_none()) {
                let top = path::parent(&partial.start);
                for dir in self.repo.dirs_below(top).chain([top]) {
                    let configs = self.repo.names_in(dir).filter(|name| is_config(name));
                    found.extend(configs.map(|name| path::child(dir, name)).filter(|file| partial.covers(file)));
                }
            }
        }
        found
    }

    pub fn add_all<'e>(&self, body: &'e Body, evaluator: &Evaluator<'e>, bases: &[&str]) {
        body.walk(&mut |expr| {
            paths::read_by(expr, evaluator).iter().for_each(|file| self.add_file(file, bases));
            match expr {
                // Working it out follows the other config.
                Expr::Call(name, _) if name == "read_terragrunt_config" => drop(evaluator.value(expr)),
                Expr::Call(name, args) if name == "run_cmd" => {
                    self.add_command(
                        &args.iter().flat_map(|arg| evaluator.value(arg).texts()).collect::<Vec<_>>(),
                        bases,
                    );
                }
                _ => {}
            }
        });
        for inputs in body.attribute("inputs").into_iter().chain(body.blocks("generate").filter_map(contents)) {
            self.add_words(&evaluator.value(inputs).leaves());
        }
        for block in body.blocks("terraform").flat_map(|settings| &settings.body.blocks) {
            let texts = |key| block.attribute(key).map(|value| evaluator.value(value).leaves()).unwrap_or_default();
            self.given.borrow_mut().extend([texts("required_var_files"), texts("optional_var_files")].concat());
            self.add_arguments(&texts("arguments"));
            self.add_words(&[texts("env_vars"), texts("execute"), texts("arguments")].concat());
        }
    }

    fn add_arguments(&self, arguments: &[Sketch]) {
        let mut before = "";
        for argument in arguments {
            let text = argument.raw();
            let flag = text.strip_prefix('-').filter(|rest| rest.starts_with('-')).unwrap_or(text);
            let joined = FILE_FLAGS.iter().find_map(|name| flag.strip_prefix(name)?.strip_prefix('='));
            let is_value = FILE_FLAGS.contains(&before);
            let may_be_a_flag = paths::has_unknown_start(argument) && before != "-var";
            let file = joined.or((is_value || may_be_a_flag).then_some(text));
            self.given.borrow_mut().extend(file.filter(|file| !file.contains('=')).map(Sketch::of));
            before = flag;
        }
    }

    /// Nothing tells what a script reads.
    fn add_command(&self, command: &[Sketch], bases: &[&str]) {
        let is_file = |word: &&str| {
            bases.iter().any(|base| paths::resolve(word, base).is_some_and(|file| self.repo.is_file(&file)))
        };
        let words = || command.iter().filter_map(Sketch::whole);
        words().filter(is_file).for_each(|file| self.add_file(&Sketch::of(file), bases));
        let has_unknown_path = command.iter().any(|word| word.whole().is_none() && paths::may_be_local(word));
        if has_unknown_path || words().any(|word| is_file(&word) || SHELLS.contains(&word)) {
            self.give_up(Opaque::Command(self.unit_dir.to_owned()));
        }
    }

    pub fn add_words(&self, texts: &[Sketch]) {
        let is_break = |c: char| c.is_whitespace() || "\"'=,;()".contains(c);
        let words = texts.iter().flat_map(|text| text.raw().split(is_break).chain([text.raw()]));
        let paths = words.filter(|word| (paths::is_from_root(word) || word.starts_with("../")) && !word.contains('\n'));
        self.words.borrow_mut().extend(paths.map(Sketch::of));
    }

    fn add_if_path(&self, word: &Sketch, bases: &[&str]) {
        let Some(text) = word.whole() else { return self.add_file(word, bases) };
        for place in bases.iter().filter_map(|base| paths::resolve(text, base)) {
            if path::within(self.unit_dir, &place) && place != self.unit_dir {
                // The module may read anything below it.
                self.give_up(Opaque::Path(self.unit_dir.to_owned()));
            } else if paths::is_from_root(text) || self.repo.is_file(&place) || self.repo.is_dir(&place) {
                let mut found = self.found.borrow_mut();
                found.modules.extend(module::has_sources(self.repo, &place).then(|| place.clone()));
                found.reads.paths.insert(place);
            }
        }
    }

    fn add_file(&self, file: &Sketch, bases: &[&str]) {
        let partial = paths::partial(file, self.unit_dir).filter(|_| file.whole().is_none());
        if paths::has_unknown_start(file) && partial.is_none() {
            return self.give_up(Opaque::Path(self.unit_dir.to_owned()));
        }
        let reads = &mut self.found.borrow_mut().reads;
        match partial {
            // A gap that is a directory of its own may lead upwards.
            Some(PartialPath { end, .. }) if end.starts_with('/') && file.start().ends_with('/') => {
                reads.partial_paths.insert(PartialPath { start: String::new(), end });
            }
            _ => bases.iter().for_each(|base| paths::add(file, base, reads)),
        }
    }
}

fn contents(generate: &Block) -> Option<&Expr> {
    generate.attribute("contents")
}
