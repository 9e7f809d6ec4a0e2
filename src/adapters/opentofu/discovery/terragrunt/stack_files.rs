//! The units that a `terragrunt.stack.hcl` generates. They are not in the checkout until Terragrunt has run.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use super::{
    Unit,
    config::{Environment, Reader},
    lacks_values,
    language::ConfigLanguage,
    merged::Merged,
};
use crate::adapters::opentofu::{
    discovery::{
        errors::Opaque,
        evaluate::Evaluator,
        hcl::{self, Block, Body},
        paths,
        value::Value,
    },
    driver::wrapper::UnitSource,
};
use crate::core::limits;
use crate::core::path;
use crate::core::stack::Reads;
use crate::repo::Repo;

pub const STACK_FILE: &str = "terragrunt.stack.hcl";
const GENERATED: &str = ".terragrunt-stack";
const MAX_NESTED: usize = 8;

#[derive(Default)]
pub struct StackFiles {
    pub units: BTreeMap<String, Generated>,
    /// The directories from which units and nested stacks are copied.
    pub templates: BTreeSet<String>,
    pub unlisted: BTreeMap<String, Opaque>,
}

/// A unit or a nested stack.
#[derive(Clone)]
pub struct Generated {
    /// The directory of the outermost stack file.
    pub stack_dir: String,
    /// The directory that Terragrunt copies the unit or stack from, if that is in this repository.
    template: Option<String>,
    values: Value,
    /// The files that the enclosing stack files read.
    reads: Reads,
    opaque: Option<Opaque>,
    autoinclude: Autoinclude,
}

/// A `unit` or `stack` block of a stack file.
#[derive(Clone)]
struct Part {
    kind: String,
    label: String,
    settings: Value,
    autoinclude: Autoinclude,
}

/// What an `autoinclude` block adds: blocks to a unit, or parts to a nested stack.
#[derive(Clone, Default)]
struct Autoinclude {
    blocks: Merged,
    parts: Vec<Part>,
}

impl StackFiles {
    pub fn read(repo: &Repo) -> Self {
        let mut all = Self::default();
        let has_one = |dir: &&str| !dir.contains(GENERATED) && repo.is_file(&path::child(dir, STACK_FILE));
        for dir in repo.dirs().filter(has_one) {
            let top = Generated {
                stack_dir: dir.to_owned(),
                template: Some(dir.to_owned()),
                values: Value::unknown(),
                reads: Reads::default(),
                opaque: None,
                autoinclude: Autoinclude::default(),
            };
            all.add_stack(repo, dir, &top, 0, &mut limits::STACKS.clone());
        }
        // A stack file is itself a template if another stack file copies it, or if it lacks its values.
        let body_in = |dir: &str| hcl::read(repo, &path::child(dir, STACK_FILE)).unwrap_or_default();
        let is_live = |dir: &str| !all.templates.contains(dir) && !lacks_values(repo, dir, &body_in(dir));
        all.units.retain(|_, unit| is_live(&unit.stack_dir));
        all.unlisted.retain(|dir, _| is_live(dir));
        all
    }

    /// Adds the units of the stack file that is, or will be, in `dir`. `budget` limits the work on nested stacks.
    fn add_stack(&mut self, repo: &Repo, dir: &str, stack: &Generated, depth: usize, budget: &mut usize) {
        let template = stack.template.as_ref().filter(|_| depth < MAX_NESTED).ok_or(Opaque::NestedStack);
        let (template, (parts, Unit { mut reads, opaque, .. })) =
            match template.and_then(|template| Ok((template, read_parts(repo, dir, template, stack)?))) {
                Ok(read) => read,
                Err(why) => return drop(self.unlisted.insert(stack.stack_dir.clone(), why)),
            };
        reads.add(stack.reads.clone());
        reads.paths.insert(template.clone());

        for Part { kind, settings: part, autoinclude, .. } in parts {
            let Some((place, left)) = place_of(dir, &part).zip(budget.checked_sub(1)) else {
                self.unlisted.insert(stack.stack_dir.clone(), Opaque::UnitPath);
                continue;
            };
            *budget = left;
            let source = part.get(Some("source"));
            let local =
                source.whole().and_then(|source| paths::resolve(source, template)).filter(|dir| repo.is_dir(dir));
            let is_unclear = local.is_none() && source.texts().iter().any(paths::may_be_local);
            let unclear_source = is_unclear.then(|| Opaque::UnitSource(place.clone()));
            self.templates.extend(local.clone());
            let generated = Generated {
                stack_dir: stack.stack_dir.clone(),
                template: local,
                values: part.get(Some("values")),
                reads: reads.clone(),
                opaque: unclear_source.or(opaque.clone()).or(stack.opaque.clone()),
                autoinclude,
            };
            match kind.as_str() {
                "unit" => drop(self.units.insert(place, generated)),
                _ => self.add_stack(repo, &place, &generated, depth + 1, budget),
            }
        }
    }
}

/// The enabled parts of the stack file that is copied from `template` to `dir`, and the files that it mentions.
fn read_parts(repo: &Repo, dir: &str, template: &str, stack: &Generated) -> Result<(Vec<Part>, Unit), Opaque> {
    let parse = |file: String| hcl::read(repo, &file).map_err(|why| Opaque::Source(file, why));
    let mut bodies = vec![parse(path::child(template, STACK_FILE))?];
    let reader = Reader::new(repo, dir, Some(stack.values.clone()), Environment::Unknown);
    let (own, early) = (bodies[0].clone(), reader.language(dir, template));
    for include in own.blocks("include") {
        let text = Evaluator::new(&early, [&*own]).members(&include.body).get(Some("path")).sketch();
        let file = text.whole().and_then(|_| reader.mentions.configs_at(&text, &early.bases()).pop_first());
        bodies.push(parse(file.ok_or_else(|| Opaque::Include(dir.to_owned()))?)?);
    }
    let parts_in = |language: &ConfigLanguage<'_>| {
        let evaluator = Evaluator::new(language, bodies.iter().map(Rc::as_ref));
        bodies.iter().for_each(|body| reader.mentions.add_all(body, &evaluator, &language.bases()));
        let injected = &stack.autoinclude.parts;
        let mut parts = Vec::from_iter(bodies.iter().flat_map(|body| parts_of(body, &evaluator)));
        parts.retain(|part| injected.iter().all(|it| (&it.kind, &it.label) != (&part.kind, &part.label)));
        parts.extend(injected.iter().cloned());
        parts.retain(|part| part.settings.get(Some("enabled")).truth() != Some(false));
        parts
    };
    // The parts can refer to each other's paths, so we read them once for those paths, and then again.
    let first = parts_in(&early);
    let paths_of = |kind: &'static str| {
        let of_kind = first.iter().filter(|part| part.kind == kind);
        let path = |part: &Part| place_of(dir, &part.settings).map_or_else(Value::unknown, |it| paths::absolute(&it));
        (kind, Value::map(of_kind.map(|part| (&part.label, Value::map([("path", path(part))])))))
    };
    let parts = parts_in(&ConfigLanguage { parts: Some(Value::map(["unit", "stack"].map(paths_of))), ..early.clone() });
    Ok((parts, reader.mentions.into_unit(Vec::new())))
}

fn parts_of<'e>(body: &'e Body, evaluator: &Evaluator<'e>) -> Vec<Part> {
    let part = |block: &'e Block| {
        let mut autoinclude = Autoinclude::default();
        for added in block.body.blocks("autoinclude") {
            added.body.blocks.iter().for_each(|block| autoinclude.blocks.add_block(block, evaluator));
            autoinclude.parts.extend(parts_of(&added.body, evaluator));
        }
        Part {
            kind: block.kind.clone(),
            label: block.label.clone(),
            settings: evaluator.members(&block.body),
            autoinclude,
        }
    };
    body.blocks("unit").chain(body.blocks("stack")).map(part).collect()
}

fn place_of(stack_dir: &str, part: &Value) -> Option<String> {
    let is_beside = part.get(Some("no_dot_terragrunt_stack")).truth() == Some(true);
    let parent = if is_beside { stack_dir.to_owned() } else { path::child(stack_dir, GENERATED) };
    path::join(&parent, part.get(Some("path")).whole()?).filter(|_| part.get(Some("expansion")).is_absent())
}

impl Generated {
    pub fn read(&self, repo: &Repo, dir: &str, all: &BTreeMap<String, Self>, environment: Environment) -> Unit {
        let (reader, added) =
            (Reader::new(repo, dir, Some(self.values.clone()), environment), self.autoinclude.blocks.clone());
        reader.mentions.add_words(&self.values.leaves());
        let mut unit = match &self.template {
            Some(template) => reader.unit(template, added),
            None => {
                // The template is in another repository, so we can see only the values that it is given.
                let roots = path::upwards(dir).map(|above| path::child(above, "root.hcl"));
                let unit = reader.remote_unit(&roots.filter(|file| repo.is_file(file)).collect::<Vec<_>>(), added);
                let given = self.values.leaves();
                let named = given
                    .iter()
                    .filter_map(|text| paths::resolve(text.whole().filter(|text| text.contains('/'))?, dir));
                let dependencies = named.filter(|other| all.contains_key(other)).chain(unit.dependencies).collect();
                Unit { dependencies, kind_of_source: UnitSource::Elsewhere, ..unit }
            }
        };
        unit.reads.add(self.reads.clone());
        unit.reads.paths.extend(self.template.clone());
        Unit { generated_by: Some(self.stack_dir.clone()), opaque: unit.opaque.or(self.opaque.clone()), ..unit }
    }
}
