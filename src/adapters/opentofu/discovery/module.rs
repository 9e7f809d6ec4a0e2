//! Reads the `.tf` files of one directory, to learn which other files the module reads and where its state is.

use std::{
    collections::{BTreeSet, HashSet},
    rc::Rc,
};

use super::{
    backend::Backend,
    errors::Opaque,
    evaluate::{Evaluator, Language},
    hcl::{self, Block, Body, Expr},
    paths,
    value::Value,
};
use crate::adapters::opentofu::is_automatic;
use crate::core::partial_text::PartialText;
use crate::core::path;
use crate::repo::Repo;

pub const STATE_READS: [&str; 2] = ["terraform_remote_state", "tfe_outputs"];
/// The arguments with which well-known providers and modules pack a directory into an archive, an image or a release.
const PACKED_DIRECTORIES: [&str; 4] = ["source_dir", "source_path", "context", "chart"];

#[derive(Debug, Default)]
pub struct Module {
    /// Whether the directory has source files, readable or not.
    pub has_sources: bool,
    /// Whether it has source files that only OpenTofu reads.
    pub has_tofu_files: bool,
    pub bodies: Vec<Rc<Body>>,
    /// The var files that the tool loads without being told.
    pub automatic_var_files: Vec<String>,
    /// The directories of the local modules that this module calls.
    pub calls: BTreeSet<String>,
    pub calls_remote_module: bool,
    /// The paths that the module reads. Some are relative to the directory in which the tool runs.
    pub files: BTreeSet<PartialText>,
    /// Paths such as `../..` that only lead upwards. They often reach another place in the code through a variable.
    pub upward_paths: BTreeSet<PartialText>,
    /// What follows an unknown start in paths such as `"${var.root}/config"`.
    pub path_ends: BTreeSet<PartialText>,
    /// Why `calls` and `files` may be incomplete.
    pub opaque: Option<Opaque>,
    pub backend: Option<Backend>,
    /// The init reads variables, so stacks with different var files cannot share one init.
    pub init_reads_variables: bool,
    pub uses_workspace: bool,
    pub has_encryption: bool,
    pub required_variables: BTreeSet<String>,
    pub resource_types: BTreeSet<String>,
}

/// The names that a module's code can use.
#[derive(Clone)]
pub struct ModuleLanguage<'a> {
    pub dir: &'a str,
    pub variables: Value,
    pub workspace: Value,
    pub each: Value,
}

pub fn is_source(name: &str) -> bool {
    let name = name.strip_suffix(".json").unwrap_or(name);
    !name.starts_with('.') && (name.ends_with(".tf") || name.ends_with(".tofu"))
}

/// The tool reads such a file last, so its backend replaces that of any other file.
fn is_override(name: &str) -> bool {
    name.starts_with("override.") || name.contains("_override.")
}

pub fn has_sources(repo: &Repo, dir: &str) -> bool {
    repo.names_in(dir).any(is_source)
}

impl Module {
    /// Reads the files of `dir` as if they were in `runs_in`, to which a wrapper may copy them.
    pub fn read(repo: &Repo, dir: &str, runs_in: &str) -> Self {
        let (mut unreadable, mut bodies) = (None, Vec::new());
        let mut names = Vec::from_iter(repo.names_in(dir).filter(|name| is_source(name)));
        names.sort_by_key(|name| is_override(name));
        for file in names.into_iter().map(|name| path::child(dir, name)) {
            match hcl::read(repo, &file) {
                Ok(body) => bodies.push(body),
                Err(why) => drop(unreadable.get_or_insert(Opaque::Source(file, why))),
            }
        }
        let module = Self::of(bodies, runs_in);
        let automatic = repo.names_in(dir).filter(|name| is_automatic(name));
        let automatic_var_files = automatic.map(|name| path::child(dir, name)).collect();
        Self {
            has_sources: has_sources(repo, dir),
            automatic_var_files,
            has_tofu_files: repo.names_in(dir).any(|name| name.ends_with(".tofu") || name.ends_with(".tofu.json")),
            opaque: unreadable.or(module.opaque),
            ..module
        }
    }

    pub fn of(bodies: Vec<Rc<Body>>, runs_in: &str) -> Self {
        let mut module = Self::default();
        let language = ModuleLanguage::unknown(runs_in);
        let evaluator = Evaluator::new(&language, bodies.iter().map(Rc::as_ref));
        for body in &bodies {
            body.walk(&mut |expr| module.add_expression(expr, &evaluator));
            body.blocks.iter().for_each(|block| module.add_block(runs_in, block, &evaluator));
            module.files.extend(plain_paths(body));
            module.add_packed_directories(body, &evaluator);
        }
        Self { bodies, ..module }
    }

    /// The variables that the modules declare, each with the value that is `given` for it or else with its default.
    pub fn variables<'m>(modules: impl IntoIterator<Item = &'m Self>, given: &Value) -> Value {
        let language = ModuleLanguage::unknown(path::ROOT);
        let evaluator = Evaluator::new(&language, []);
        Value::map(modules.into_iter().flat_map(|module| module.blocks("variable")).map(|variable| {
            let default = || variable.attribute("default").map_or_else(Value::unknown, |it| evaluator.value(it));
            (
                &variable.label,
                Some(given.get(Some(&variable.label))).filter(|it| !it.is_absent()).unwrap_or_else(default),
            )
        }))
    }

    pub fn blocks<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Block> {
        self.bodies.iter().flat_map(move |body| body.blocks(kind))
    }

    pub fn declares_objects(&self) -> bool {
        !self.resource_types.is_empty() || self.blocks("module").next().is_some()
    }

    pub fn has_only_settings(&self) -> bool {
        let is_setting =
            |block: &Block| matches!(block.kind.as_str(), "terraform" | "provider" | "variable" | "locals");
        self.backend.is_some() && self.bodies.iter().flat_map(|body| &body.blocks).all(is_setting)
    }

    pub fn reads_outputs(&self) -> bool {
        self.state_reads().next().is_some()
    }

    /// The data sources that read the outputs of another stack. A `check` block can have one of its own.
    pub fn state_reads(&self) -> impl Iterator<Item = &Block> {
        let all = self.blocks("data").chain(self.blocks("check").flat_map(|check| check.body.blocks("data")));
        all.filter(|data| STATE_READS.contains(&data.label.as_str()))
    }

    pub fn evaluator<'a>(&'a self, language: &'a ModuleLanguage<'_>) -> Evaluator<'a> {
        Evaluator::new(language, self.bodies.iter().map(Rc::as_ref))
    }

    fn add_expression<'a>(&mut self, expr: &'a Expr, evaluator: &Evaluator<'a>) {
        self.uses_workspace |= matches!(expr.reference(), Some(("terraform" | "tofu", "workspace")));
        self.files.extend(evaluator.paths_read_by(expr));
        // Providers read files too, as in `source_dir = "${path.module}/../lambda"`.
        let builds_text = matches!(expr, Expr::Call(name, _) if matches!(name.as_str(), "format" | "join"));
        if builds_text || matches!(expr, Expr::Template(_)) {
            let texts = evaluator.value(expr).texts();
            self.upward_paths.extend(texts.iter().filter(|text| paths::only_leads_upwards(text)).cloned());
            self.path_ends.extend(texts.iter().filter_map(paths::after_unknown_start));
            self.files.extend(texts.into_iter().filter(names_something_outside));
        } else if let Expr::Text(text) = expr
            && text.starts_with("..")
        {
            self.upward_paths.extend(Some(PartialText::of(text)).filter(paths::only_leads_upwards));
        }
    }

    /// A path that only leads upwards claims nothing elsewhere, but these arguments read all that lies there.
    fn add_packed_directories<'a>(&mut self, body: &'a Body, evaluator: &Evaluator<'a>) {
        let values = PACKED_DIRECTORIES.iter().filter_map(|name| body.attribute(name));
        self.files.extend(values.flat_map(|it| evaluator.value(it).texts()).filter(paths::only_leads_upwards));
        body.blocks.iter().for_each(|block| self.add_packed_directories(&block.body, evaluator));
    }

    fn add_block<'a>(&mut self, dir: &str, block: &'a Block, evaluator: &Evaluator<'a>) {
        match block.kind.as_str() {
            "module" => self.add_call(dir, block, evaluator),
            "terraform" => block.body.blocks.iter().for_each(|settings| self.add_settings(settings, evaluator)),
            "resource" => drop(self.resource_types.insert(block.label.clone())),
            "variable" => {
                self.init_reads_variables |= block.attribute("const").is_some();
                self.required_variables.extend(block.attribute("default").is_none().then(|| block.label.clone()));
            }
            _ => {}
        }
    }

    fn add_call<'a>(&mut self, dir: &str, call: &'a Block, evaluator: &Evaluator<'a>) {
        let [source, version] =
            ["source", "version"].map(|key| call.attribute(key).map(|value| evaluator.value(value)));
        self.init_reads_variables |= source.iter().chain(&version).any(|value| value.whole().is_none());
        self.calls_remote_module |= source.iter().flat_map(Value::texts).any(|source| !paths::may_be_local(&source));
        for source in source.iter().flat_map(Value::texts).filter(paths::may_be_local) {
            match source.whole() {
                Some(source) => self.calls.extend(paths::resolve(source, dir)),
                None => drop(self.opaque.get_or_insert(Opaque::ModuleSource(dir.to_owned()))),
            }
        }
    }

    fn add_settings<'a>(&mut self, settings: &'a Block, evaluator: &Evaluator<'a>) {
        let reads_variables = settings.body.any(|expr| matches!(expr.reference(), Some(("var" | "local", _))));
        let kind = match settings.kind.as_str() {
            "backend" => Some(settings.label.as_str()),
            "cloud" => Some("cloud"),
            "encryption" => None,
            _ => return,
        };
        self.init_reads_variables |= reads_variables;
        self.has_encryption |= settings.kind == "encryption";
        if let Some(kind) = kind {
            let settings = evaluator.members(&settings.body);
            self.backend = Some(Backend { kind: kind.to_owned(), settings, reads_variables });
        }
    }
}

/// The texts and words that start with `../`, such as a variable's default or a command's argument. They are taken to be
/// paths from the directory in which the tool runs. We leave out a module's source, the folder of a `fileset` and the parts
/// of a template, because those are followed more exactly elsewhere.
fn plain_paths(body: &Body) -> Vec<PartialText> {
    let sources = body.blocks("module").filter_map(|call| call.attribute("source"));
    let (mut handled, mut found) = (HashSet::<*const Expr>::from_iter(sources.map(std::ptr::from_ref)), Vec::new());
    body.walk(&mut |expr| {
        if let Expr::Text(text) = expr
            && text.contains("../")
            && !handled.contains(&std::ptr::from_ref(expr))
        {
            // The text may be one path with spaces in it, or a command with a path among its words.
            let words = text.split(|c: char| c.is_whitespace() || "\"'=;".contains(c)).chain([text.as_str()]);
            found.extend(words.map(PartialText::of).filter(paths::leads_to_a_neighbour));
        }
        match expr {
            Expr::Template(parts) => handled.extend(parts.iter().map(std::ptr::from_ref)),
            Expr::Call(name, arguments) if name == "fileset" => {
                handled.extend(arguments.iter().map(std::ptr::from_ref))
            }
            _ => {}
        }
    });
    found
}

fn names_something_outside(text: &PartialText) -> bool {
    let start = text.start();
    let is_path = paths::is_from_root(start) || start.starts_with("./");
    (is_path && start.contains("/../") && !start.trim_end_matches('/').ends_with(".."))
        || paths::leads_to_a_neighbour(text)
}

impl<'a> ModuleLanguage<'a> {
    /// For a module outside any particular stack, so that its variables and its workspace are unknown.
    pub fn unknown(dir: &'a str) -> Self {
        Self { dir, variables: Value::unknown(), workspace: Value::unknown(), each: Value::unknown() }
    }
}

impl Language for ModuleLanguage<'_> {
    fn name(&self, name: &str) -> Option<Value> {
        Some(match name {
            "path" => Value::map([
                ("module", paths::absolute(self.dir)),
                ("root", Value::text(".")),
                ("cwd", Value::text(".")),
            ]),
            "terraform" | "tofu" => Value::map([("workspace", self.workspace.clone())]),
            "each" => self.each.clone(),
            "var" => self.variables.clone(),
            _ => return None,
        })
    }
}
