//! The units that a `terragrunt.stack.hcl` generates. They are not in the checkout until Terragrunt has run.

use std::collections::{BTreeMap, BTreeSet};

use super::{Unit, config::Reader, lacks_values};
use crate::adapters::opentofu::{
    discovery::{errors::Opaque, evaluate::Evaluator, hcl, paths, value::Value},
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
        let mut unlisted = |why| drop(self.unlisted.insert(stack.stack_dir.clone(), why));
        let Some(template) = stack.template.as_ref().filter(|_| depth < MAX_NESTED) else {
            return unlisted(Opaque::NestedStack);
        };
        let file = path::child(template, STACK_FILE);
        let body = match hcl::read(repo, &file) {
            Ok(body) => body,
            Err(why) => return unlisted(Opaque::Source(file, why)),
        };
        let reader = Reader::new(repo, dir, Some(stack.values.clone()));
        let language = reader.language(dir, template);
        let evaluator = Evaluator::new(&language, [&*body]);
        reader.mentions.add_all(&body, &evaluator, &language.bases());
        let parts = body.blocks.iter().filter(|block| block.kind != "locals");
        let parts: Vec<_> = parts.map(|block| (block.kind.as_str(), evaluator.members(&block.body))).collect();
        let Unit { mut reads, opaque, .. } = reader.mentions.into_unit(Vec::new());
        reads.add(stack.reads.clone());
        reads.paths.insert(template.clone());

        for (kind, part) in parts.into_iter().filter(|(_, part)| part.get(Some("enabled")).truth() != Some(false)) {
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
            };
            match kind {
                "unit" => drop(self.units.insert(place, generated)),
                _ => self.add_stack(repo, &place, &generated, depth + 1, budget),
            }
        }
    }
}

fn place_of(stack_dir: &str, part: &Value) -> Option<String> {
    let is_beside = part.get(Some("no_dot_terragrunt_stack")).truth() == Some(true);
    let parent = if is_beside { stack_dir.to_owned() } else { path::child(stack_dir, GENERATED) };
    path::join(&parent, part.get(Some("path")).whole()?).filter(|_| part.get(Some("expansion")).is_absent())
}

impl Generated {
    pub fn read(&self, repo: &Repo, dir: &str, all: &BTreeMap<String, Self>) -> Unit {
        let reader = Reader::new(repo, dir, Some(self.values.clone()));
        reader.mentions.add_words(&self.values.leaves());
        let mut unit = match &self.template {
            Some(template) => reader.unit(template),
            None => {
                // The template is in another repository, so we can see only the values that it is given.
                let roots = path::upwards(dir).map(|above| path::child(above, "root.hcl"));
                let unit = reader.remote_unit(&roots.filter(|file| repo.is_file(file)).collect::<Vec<_>>());
                let given = self.values.leaves();
                let named = given
                    .iter()
                    .filter_map(|text| paths::resolve(text.whole().filter(|text| text.contains('/'))?, dir));
                let dependencies = named.filter(|other| all.contains_key(other)).collect();
                Unit { dependencies, kind_of_source: UnitSource::Elsewhere, ..unit }
            }
        };
        unit.reads.add(self.reads.clone());
        unit.reads.paths.extend(self.template.clone());
        Unit { generated_by: Some(self.stack_dir.clone()), opaque: unit.opaque.or(self.opaque.clone()), ..unit }
    }
}
