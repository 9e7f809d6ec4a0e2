//! The adapter for Pulumi. Its stacks are found from their files and need no entry. Pulumi saves no plan.

mod ahead;
mod aliases;
mod assets;
mod checker;
mod commands;
mod discovery;
mod document;
mod driver;
mod errors;
mod exports;
mod manifests;
mod messages;
mod names;
mod notices;
mod outside;
mod packages;
mod parse;
mod paths;
mod preview;
mod program;
mod scratch_backend;
mod update;
mod worth_showing;

use super::{Adapter, Discovery, Tool};
use crate::core::diff::{ParsedPlan, Refresh, ValueRules};
use crate::core::failure::Failure;
use crate::repo::Repo;

const NAME: &str = "pulumi";

pub struct Pulumi;

impl Adapter for Pulumi {
    fn tools(&self) -> &'static [Tool] {
        &[Tool { name: NAME, aliases: &[] }]
    }

    fn is_read_by_discovery(&self, file: &str) -> bool {
        manifests::is_manifest(file)
    }

    fn discovery<'a>(&self, repo: &'a Repo) -> Box<dyn Discovery + 'a> {
        Box::new(discovery::Projects::new(repo))
    }

    fn parse_plan(&self, document: &str, rules: &ValueRules, refresh: Refresh) -> Result<ParsedPlan, Failure> {
        parse::parse(document, None, rules, refresh)
    }
}
