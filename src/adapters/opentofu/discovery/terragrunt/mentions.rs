//! Collects the files that a unit's configs mention. If a path is unclear, we include too many files, never too few.

use std::{cell::RefCell, collections::BTreeSet};

use super::{Unit, config_file, is_config};
use crate::adapters::opentofu::discovery::{
    errors::Opaque,
    evaluate::Evaluator,
    hcl::{Body, Expr},
    module, paths,
};
use crate::core::partial_text::PartialText;
use crate::core::path;
use crate::core::stack::PartialPath;
use crate::repo::Repo;

const FILE_FLAGS: [&str; 2] = ["-var-file", "-backend-config"];
const SHELLS: [&str; 2] = ["sh", "bash"];

pub struct Mentions<'a> {
    repo: &'a Repo,
    unit_dir: &'a str,
    found: RefCell<Unit>,
    /// Files passed to the tool, and words that may name a file. Both are relative to wherever the tool runs.
    given: RefCell<BTreeSet<PartialText>>,
    words: RefCell<BTreeSet<PartialText>>,
}

impl<'a> Mentions<'a> {
    pub fn new(repo: &'a Repo, unit_dir: &'a str) -> Self {
        Self { repo, unit_dir, found: RefCell::default(), given: RefCell::default(), words: RefCell::default() }
    }

    /// Records that we cannot list all that the unit reads, so every change will preview the unit.
    pub fn mark_opaque(&self, why: Opaque) {
        self.found.borrow_mut().opaque.get_or_insert(why);
    }

    pub fn into_unit(self, sources: Vec<String>) -> Unit {
        let bases: Vec<&str> = sources.iter().map(String::as_str).chain([self.unit_dir]).collect();
        self.given.take().iter().for_each(|file| self.add_file(file, &bases));
        self.words.take().iter().for_each(|word| self.add_if_path(word, &bases));
        Unit { sources, ..self.found.into_inner() }
    }

    /// Records that the unit reads a config at this path, and gives the files that the path may resolve to.
    pub fn configs_at(&self, text: &PartialText, bases: &[&str]) -> BTreeSet<String> {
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
            evaluator.paths_read_by(expr).iter().for_each(|file| self.add_file(file, bases));
            match expr {
                // Evaluating the call reads the other config, and so records the files that it mentions.
                Expr::Call(name, _) if name == "read_terragrunt_config" => drop(evaluator.value(expr)),
                Expr::Call(name, args) if name == "run_cmd" => {
                    let command: Vec<PartialText> = args.iter().flat_map(|arg| evaluator.value(arg).texts()).collect();
                    self.add_command(&command, bases);
                }
                _ => {}
            }
        });
        let generated = body.blocks("generate").filter_map(|block| block.attribute("contents"));
        for inputs in body.attribute("inputs").into_iter().chain(generated) {
            self.add_words(&evaluator.value(inputs).leaves());
        }
        for block in body.blocks("terraform").flat_map(|settings| &settings.body.blocks) {
            let texts = |key| block.attribute(key).map(|value| evaluator.value(value).leaves()).unwrap_or_default();
            self.given.borrow_mut().extend([texts("required_var_files"), texts("optional_var_files")].concat());
            self.add_arguments(&texts("arguments"));
            self.add_words(&[texts("env_vars"), texts("execute"), texts("arguments")].concat());
        }
    }

    /// The var files that the unit passes to the tool.
    pub fn var_files(&self) -> Vec<PartialText> {
        self.given.borrow().iter().filter(|file| file.raw().contains(".tfvars")).cloned().collect()
    }

    fn add_arguments(&self, arguments: &[PartialText]) {
        let mut before = "";
        for argument in arguments {
            let text = argument.raw();
            let flag = text.strip_prefix('-').filter(|rest| rest.starts_with('-')).unwrap_or(text);
            let joined = FILE_FLAGS.iter().find_map(|name| flag.strip_prefix(name)?.strip_prefix('='));
            let is_value = FILE_FLAGS.contains(&before);
            let may_be_a_flag = paths::has_unknown_start(argument) && before != "-var";
            let file = joined.or((is_value || may_be_a_flag).then_some(text));
            self.given.borrow_mut().extend(file.filter(|file| !file.contains('=')).map(PartialText::of));
            before = flag;
        }
    }

    /// Handles `run_cmd`. If the command may run a script, we cannot know which files it reads.
    fn add_command(&self, command: &[PartialText], bases: &[&str]) {
        let is_file = |word: &&str| {
            bases.iter().any(|base| paths::resolve(word, base).is_some_and(|file| self.repo.is_file(&file)))
        };
        let words = || command.iter().filter_map(PartialText::whole);
        words().filter(is_file).for_each(|file| self.add_file(&PartialText::of(file), bases));
        let has_unknown_path = command.iter().any(|word| word.whole().is_none() && paths::may_be_local(word));
        if has_unknown_path || words().any(|word| is_file(&word) || SHELLS.contains(&word)) {
            self.mark_opaque(Opaque::Command(self.unit_dir.to_owned()));
        }
    }

    pub fn add_words(&self, texts: &[PartialText]) {
        let is_break = |c: char| c.is_whitespace() || "\"'=,;()".contains(c);
        let words = texts.iter().flat_map(|text| text.raw().split(is_break).chain([text.raw()]));
        let paths = words.filter(|word| (paths::is_from_root(word) || word.starts_with("../")) && !word.contains('\n'));
        self.words.borrow_mut().extend(paths.map(PartialText::of));
    }

    fn add_if_path(&self, word: &PartialText, bases: &[&str]) {
        let word = &paths::without_wildcards(word);
        let Some(text) = word.whole() else { return self.add_file(word, bases) };
        for place in bases.iter().filter_map(|base| paths::resolve(text, base)) {
            if path::within(self.unit_dir, &place) && place != self.unit_dir {
                // The word names a parent directory of the unit, and the module may read anything below that.
                self.mark_opaque(Opaque::Path(self.unit_dir.to_owned()));
            } else if paths::is_from_root(text) || self.repo.is_file(&place) || self.repo.is_dir(&place) {
                let mut found = self.found.borrow_mut();
                found.modules.extend(module::has_sources(self.repo, &place).then(|| place.clone()));
                found.reads.paths.insert(place);
            }
        }
    }

    fn add_file(&self, file: &PartialText, bases: &[&str]) {
        let file = &paths::without_wildcards(file);
        let partial = paths::partial(file, self.unit_dir).filter(|_| file.whole().is_none());
        if paths::has_unknown_start(file) && partial.is_none() {
            return self.mark_opaque(Opaque::Path(self.unit_dir.to_owned()));
        }
        let reads = &mut self.found.borrow_mut().reads;
        match partial {
            // An unknown part that is a whole directory may be `..`, so the file may be anywhere.
            Some(PartialPath { end, .. }) if end.starts_with('/') && file.start().ends_with('/') => {
                reads.partial_paths.insert(PartialPath { start: String::new(), end });
            }
            _ => bases.iter().for_each(|base| paths::add(file, base, reads)),
        }
    }
}
