//! What the `.tf` files of one directory say about the files that it reads and where its state lies.

use std::collections::BTreeSet;

use hcl_edit::{
    Ident,
    expr::{Expression, FuncCall, Traversal, TraversalOperator},
    structure::{Block, Body},
    template::StringTemplate,
    visit::{self, Visit},
};
use serde_json::Value;

use super::{
    expression::{Evaluator, Language, StaticText, attribute, blocks},
    syntax,
};
use crate::{
    core::{limits, path},
    render::config::files::{BadSource, Opaque},
    repo::Repo,
};

#[derive(Debug, Default)]
pub struct Module {
    /// The directories of its local modules.
    pub calls: BTreeSet<String>,
    /// Paths that it reads, some from the directory that the tool runs in.
    pub files: BTreeSet<StaticText>,
    /// Why the above may be incomplete.
    pub opaque: Option<Opaque>,
    pub backend: Option<Backend>,
    /// Its init reads variables, so stacks with different var files cannot share one.
    pub init_reads_variables: bool,
    pub uses_workspace: bool,
    pub required_variables: BTreeSet<String>,
    pub resource_types: BTreeSet<String>,
}

#[derive(Debug, Default)]
pub struct Backend {
    /// `cloud` for a `cloud` block.
    pub kind: String,
    pub settings: String,
    pub reads_variables: bool,
}

/// Finds the paths that expressions read.
pub struct Paths<'a> {
    pub evaluator: &'a Evaluator<'a>,
    pub found: BTreeSet<StaticText>,
}

/// Finds the first names of references, such as `var` and `terraform.workspace`.
#[derive(Default)]
struct References(BTreeSet<String>);

struct InModule<'a>(&'a str);

pub fn is_source(name: &str) -> bool {
    let name = name.strip_suffix(".json").unwrap_or(name);
    !name.starts_with('.') && (name.ends_with(".tf") || name.ends_with(".tofu"))
}

pub fn has_sources(repo: &Repo, dir: &str) -> bool {
    repo.names_in(dir).any(is_source)
}

enum Source {
    Native(Body),
    Json(Value),
}

fn parse(repo: &Repo, file: &str) -> Result<Source, BadSource> {
    let text = repo.read(file, limits::SOURCE_BYTES)?;
    if file.ends_with(".json") {
        serde_json::from_str(&text).map(Source::Json).map_err(|error| BadSource::Syntax(error.line()))
    } else {
        syntax::parse_body(&text).map(Source::Native)
    }
}

impl Module {
    pub fn read(repo: &Repo, dir: &str) -> Self {
        let mut module = Self::default();
        let (mut bodies, mut documents) = (Vec::new(), Vec::new());
        for file in repo.names_in(dir).filter(|name| is_source(name)).map(|name| path::child(dir, name)) {
            match parse(repo, &file) {
                Ok(Source::Native(body)) => bodies.push(body),
                Ok(Source::Json(document)) => documents.push(document),
                Err(why) => {
                    module.opaque.get_or_insert(Opaque::Source(file, why));
                }
            }
        }
        let language = InModule(dir);
        let evaluator = Evaluator::new(&language, &bodies);
        let mut paths = Paths { evaluator: &evaluator, found: BTreeSet::new() };
        for body in &bodies {
            paths.visit_body(body);
            module.add_body(dir, body, &evaluator);
        }
        for document in &documents {
            module.add_json(dir, document, &mut paths);
        }
        module.files = paths.found;
        module
    }

    fn add_body(&mut self, dir: &str, body: &Body, evaluator: &Evaluator<'_>) {
        for call in blocks(body, "module") {
            let Some(source) = attribute(call, "source") else { continue };
            let computed = |key| attribute(call, key).is_some_and(|value| !evaluator.known(value).whole);
            self.init_reads_variables |= computed("source") || computed("version");
            self.add_call(dir, &evaluator.known(source));
        }
        for settings in blocks(body, "terraform").flat_map(|block| block.body.blocks()) {
            let reads_variables =
                References::of(|all| all.visit_block(settings)).iter().any(|name| name == "var" || name == "local");
            let kind = match settings.ident.as_str() {
                "backend" => label(settings),
                "cloud" => "cloud",
                "encryption" => "",
                _ => continue,
            };
            self.init_reads_variables |= reads_variables;
            if !kind.is_empty() {
                let settings = settings.body.to_string().split_whitespace().collect();
                self.backend = Some(Backend { kind: kind.to_owned(), settings, reads_variables });
            }
        }
        self.resource_types.extend(blocks(body, "resource").map(|resource| label(resource).to_owned()));
        self.init_reads_variables |= blocks(body, "variable").any(|variable| attribute(variable, "const").is_some());
        let required = blocks(body, "variable").filter(|variable| attribute(variable, "default").is_none());
        self.required_variables.extend(required.map(|variable| label(variable).to_owned()));
        self.uses_workspace |= References::of(|all| all.visit_body(body)).contains("workspace");
    }

    fn add_call(&mut self, dir: &str, source: &StaticText) {
        if source.may_be_local() && source.whole {
            self.calls.extend(source.resolve(dir));
        } else if source.may_be_local() {
            self.opaque.get_or_insert(Opaque::ModuleSource(dir.to_owned()));
        }
    }

    fn add_json(&mut self, dir: &str, document: &Value, paths: &mut Paths<'_>) {
        for call in members(document, "module").flat_map(labelled).map(|(_, call)| call) {
            for source in members(call, "source").filter_map(Value::as_str) {
                let template = syntax::parse_template(source);
                let known =
                    template.map(|template| paths.evaluator.known_template(template.iter())).unwrap_or_default();
                self.init_reads_variables |= !known.whole;
                self.add_call(dir, &known);
            }
        }
        for settings in members(document, "terraform") {
            let backends = members(settings, "backend").flat_map(labelled);
            for (kind, block) in backends.chain(members(settings, "cloud").map(|block| ("cloud", block))) {
                let settings = block.to_string();
                self.backend =
                    Some(Backend { kind: kind.to_owned(), reads_variables: settings.contains("${"), settings });
            }
            self.init_reads_variables |= settings.to_string().contains("${");
        }
        self.resource_types.extend(members(document, "resource").flat_map(labelled).map(|(name, _)| name.to_owned()));
        let mut open = vec![document];
        while let Some(value) = open.pop() {
            match value {
                Value::Array(items) => open.extend(items),
                Value::Object(pairs) => open.extend(pairs.values()),
                Value::String(text) if text.contains("${") => {
                    syntax::parse_template(text).iter().for_each(|template| paths.visit_template(template))
                }
                _ => {}
            }
        }
    }
}

fn label(block: &Block) -> &str {
    block.labels.first().map_or("", |label| label.as_str())
}

/// In the JSON syntax, a list of objects may stand wherever an object does.
fn objects(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter()
}

fn members<'a>(value: &'a Value, key: &'a str) -> impl Iterator<Item = &'a Value> {
    objects(value).filter_map(move |object| object.get(key)).flat_map(objects)
}

fn labelled(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(label, block)| (label.as_str(), block))
}

impl Language for InModule<'_> {
    fn variable(&self, names: &[&str]) -> Option<StaticText> {
        match names {
            ["path", "module"] => Some(StaticText::repo_path(self.0)),
            ["path", "root" | "cwd"] => Some(StaticText::text(".")),
            _ => None,
        }
    }

    fn function(&self, _: &str, _: &[StaticText]) -> Option<StaticText> {
        None
    }
}

impl Visit for Paths<'_> {
    fn visit_func_call(&mut self, call: &FuncCall) {
        let name = call.name.name.as_str();
        let reads = name.starts_with("file")
            || matches!(name, "templatefile" | "read_terragrunt_config" | "read_tfvars_file" | "sops_decrypt_file");
        if let Some(first) = call.args.get(0).filter(|_| reads) {
            let mut known = self.evaluator.known(first);
            if let Some(pattern) = call.args.get(1).filter(|_| name == "fileset" && known.whole) {
                let pattern = self.evaluator.known(pattern).text;
                let start = pattern.split(['*', '?', '[', '{']).next().unwrap_or_default();
                known = StaticText { text: format!("{}/{start}", known.text), whole: false };
            }
            self.found.extend(Some(known).filter(|known| !known.text.is_empty()));
        }
        visit::visit_func_call(self, call);
    }

    /// Providers read files too, as in `source_dir = "${path.module}/../lambda"`.
    fn visit_string_template(&mut self, template: &StringTemplate) {
        let known = self.evaluator.known_template(template.iter());
        let names_something = known.text.contains("/../") && !known.text.trim_end_matches('/').ends_with("..");
        if (known.is_repo_path() || known.text.starts_with("./")) && names_something {
            self.found.insert(known);
        }
        visit::visit_string_template(self, template);
    }
}

impl References {
    fn of(walk: impl FnOnce(&mut Self)) -> BTreeSet<String> {
        let mut references = Self::default();
        walk(&mut references);
        references.0
    }
}

impl Visit for References {
    fn visit_traversal(&mut self, traversal: &Traversal) {
        if let (Expression::Variable(root), Some(first)) = (&traversal.expr, traversal.operators.first()) {
            let name: &Ident = match first.value() {
                TraversalOperator::GetAttr(name) if matches!(root.as_str(), "terraform" | "tofu") => name,
                _ => root,
            };
            if !self.0.contains(name.as_str()) {
                self.0.insert(name.as_str().to_owned());
            }
        }
        visit::visit_traversal(self, traversal);
    }
}
