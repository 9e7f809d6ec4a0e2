//! The names and functions that Terragrunt adds to HCL.

use crate::adapters::opentofu::discovery::{evaluate::Language, paths, value::Value};
use crate::core::partial_text::PartialText;
use crate::core::path;
use crate::repo::Repo;

pub trait ReadConfig {
    /// The result of `read_terragrunt_config` for a path, which may start from any of the `bases`.
    fn read_config(&self, text: &PartialText, bases: &[&str]) -> Value;

    /// The result of `get_env` for this variable.
    fn environment(&self, name: &str) -> Value;
}

/// What Terragrunt's names and functions mean in one file of a unit's config.
#[derive(Clone)]
pub struct ConfigLanguage<'a> {
    pub repo: &'a Repo,
    pub unit_dir: &'a str,
    /// The `values` that a stack file gives a generated unit.
    pub values: Option<&'a Value>,
    pub reader: &'a dyn ReadConfig,
    /// The directory of the config that is being read: the unit, or a file that it reads as a config.
    pub home: &'a str,
    /// The directory of the file itself, which may be an included file.
    pub file_dir: &'a str,
    /// The label and the directory of each included file that the expression is in, or can refer to.
    pub parents: Vec<(String, String)>,
    pub includes: Value,
    /// In a stack file, a map with `unit` and `stack`, which give the path of each of its parts.
    pub parts: Option<Value>,
}

impl ConfigLanguage<'_> {
    /// The directories that a relative path may start from.
    pub fn bases(&self) -> [&str; 2] {
        [self.file_dir, self.home]
    }

    fn parent(&self, args: &[Value]) -> &str {
        let label = args.first().and_then(Value::whole);
        let found = self.parents.iter().find(|(own, _)| Some(own.as_str()) == label).or(self.parents.first());
        found.map_or(self.home, |(_, dir)| dir)
    }

    /// Evaluates `find_in_parent_folders`. If we cannot find the file, it may be in any parent directory.
    fn find_above(&self, name: &PartialText, fallback: Option<&Value>) -> Value {
        let above = || path::upwards(self.home).skip(1);
        let mut places = above().filter_map(|dir| path::join(dir, name.whole()?));
        match places.find(|place| self.repo.is_file(place) || self.repo.is_dir(place)) {
            Some(place) => paths::absolute(&place),
            None => {
                let anywhere =
                    above().map(|dir| paths::absolute(&path::child(dir, "")).then(&Value::Text(name.clone())));
                Value::one_of(anywhere.chain(fallback.cloned()))
            }
        }
    }
}

impl Language for ConfigLanguage<'_> {
    fn name(&self, name: &str) -> Option<Value> {
        match name {
            "include" => Some(self.includes.clone()),
            "unit" | "stack" => Some(self.parts.as_ref()?.get(Some(name))),
            "values" => self.values.cloned(),
            _ => None,
        }
    }

    fn function(&self, name: &str, args: &[Value]) -> Option<Value> {
        Some(match name {
            "get_env" => self.reader.environment(args.first()?.whole()?),
            "get_terragrunt_dir" => paths::absolute(self.home),
            "get_original_terragrunt_dir" => paths::absolute(self.unit_dir),
            "get_parent_terragrunt_dir" => paths::absolute(self.parent(args)),
            "get_repo_root" => paths::absolute(path::ROOT),
            "get_path_from_repo_root" => Value::text(self.home),
            "get_path_to_repo_root" => Value::text(path::relative(self.home, path::ROOT)),
            "path_relative_from_include" => Value::text(path::relative(self.home, self.parent(args))),
            "path_relative_to_include" => Value::text(path::relative(self.parent(args), self.home)),
            "find_in_parent_folders" => {
                let names = args.first().map_or_else(|| vec![PartialText::of("terragrunt.hcl")], Value::texts);
                Value::one_of(names.iter().map(|name| self.find_above(name, args.get(1))))
            }
            "read_terragrunt_config" => {
                let configs =
                    args.first()?.texts().into_iter().map(|file| self.reader.read_config(&file, &self.bases()));
                Value::one_of(configs.chain(args.get(1).cloned()))
            }
            _ => return None,
        })
    }
}
