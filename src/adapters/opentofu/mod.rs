//! The adapter for OpenTofu and Terraform, on their own or under Terragrunt.

mod address;
mod backends;
mod discovery;
mod driver;
mod hcl_tree;
mod lock_file;
mod options;
mod origins;
mod parse;
mod programs;
mod redirect;

use std::collections::BTreeMap;

use super::{Adapter, Discovery, Tool};
use crate::config::fields::Field;
use crate::core::diff::{ParsedPlan, Refresh, ValueRules};
use crate::core::failure::Failure;
use crate::core::path;
use crate::repo::Repo;

const OPENTOFU: &str = "opentofu";
const TERRAFORM: &str = "terraform";

pub struct OpenTofu;

impl Adapter for OpenTofu {
    fn tools(&self) -> &'static [Tool] {
        &[Tool { name: OPENTOFU, aliases: &["tofu"] }, Tool { name: TERRAFORM, aliases: &[] }]
    }

    fn options(&self) -> &'static [Field] {
        options::KEYS
    }

    fn instead_of_tool(&self, word: &str) -> Option<&'static str> {
        word.eq_ignore_ascii_case("terragrunt").then_some(" For Terragrunt, add `options: {wrapper: terragrunt}`.")
    }

    fn loads_by_itself(&self, dir: &str, file: &str) -> bool {
        path::parent(file) == dir && is_automatic(path::name(file))
    }

    fn is_read_by_discovery(&self, file: &str) -> bool {
        discovery::reads_file(file)
    }

    fn pins_providers(&self, file: &str) -> bool {
        path::name(file) == lock_file::LOCK_FILE
    }

    fn pinned_providers(&self, text: &str) -> BTreeMap<String, String> {
        let without_host = |source: &str| source.split_once('/').map_or(source, |(_, name)| name).to_owned();
        let providers = lock_file::providers(text).into_iter();
        providers.map(|provider| (without_host(provider.source), provider.version.to_owned())).collect()
    }

    fn discovery<'a>(&self, repo: &'a Repo) -> Box<dyn Discovery + 'a> {
        Box::new(discovery::SourceFiles::new(repo))
    }

    fn parse_plan(&self, document: &str, rules: &ValueRules, refresh: Refresh) -> Result<ParsedPlan, Failure> {
        parse::parse(document, None, rules, refresh)
    }
}

/// Whether the tool loads a var file of this name from its directory without being told.
fn is_automatic(name: &str) -> bool {
    let name = name.trim_end_matches(".json");
    name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
}
