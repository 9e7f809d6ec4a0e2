//! OpenTofu and Terraform, on their own or under Terragrunt.

mod driver;
mod fold;
mod options;
mod programs;
mod survey;

use std::collections::BTreeMap;

use super::{Adapter, Survey, Tool};
use crate::{
    config::fields::Field,
    core::{
        diff::{
            preview::{Folded, Refresh},
            values::ValueRules,
        },
        failure::Failure,
        path,
    },
    render::config::stacks::TERRAGRUNT_IS_A_WRAPPER,
    repo::Repo,
};

const OPENTOFU: &str = "opentofu";
const TERRAFORM: &str = "terraform";
const LOCK_FILE: &str = ".terraform.lock.hcl";

pub struct OpenTofu;

impl Adapter for OpenTofu {
    fn tools(&self) -> &'static [Tool] {
        &[Tool { name: OPENTOFU, aliases: &["tofu"] }, Tool { name: TERRAFORM, aliases: &[] }]
    }

    fn options(&self) -> &'static [Field] {
        options::KEYS
    }

    fn instead_of_tool(&self, word: &str) -> Option<&'static str> {
        word.eq_ignore_ascii_case("terragrunt").then_some(TERRAGRUNT_IS_A_WRAPPER)
    }

    fn loads_by_itself(&self, dir: &str, file: &str) -> bool {
        path::parent(file) == dir && is_automatic(path::name(file))
    }

    fn surveys(&self, file: &str) -> bool {
        survey::is_surveyed(file)
    }

    fn pins_providers(&self, file: &str) -> bool {
        path::name(file) == LOCK_FILE
    }

    /// The tool writes the file itself, always with the version on the line after the provider.
    fn pinned_providers(&self, text: &str) -> BTreeMap<String, String> {
        let quoted = |line: &str, key: &str| Some(line.trim().strip_prefix(key)?.split('"').nth(1)?.to_owned());
        let pairs = text.lines().zip(text.lines().skip(1));
        let pinned = pairs.filter_map(|(first, second)| quoted(first, "provider ").zip(quoted(second, "version ")));
        pinned
            .map(|(source, version)| (source.split_once('/').map_or(&*source, |(_, name)| name).to_owned(), version))
            .collect()
    }

    fn survey<'a>(&self, repo: &'a Repo) -> Box<dyn Survey + 'a> {
        Box::new(survey::Files::new(repo))
    }

    fn fold(&self, document: &str, rules: &ValueRules, refresh: Refresh) -> Result<Folded, Failure> {
        fold::fold(document, rules, refresh)
    }
}

/// A var file that the tool loads from its directory without being told.
fn is_automatic(name: &str) -> bool {
    let name = name.trim_end_matches(".json");
    name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
}
