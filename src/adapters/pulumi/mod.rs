//! Pulumi. Its stacks are found from their files, and it has no saved plan.

mod discovery;
mod document;
mod driver;
mod fold;
mod manifests;
mod messages;
mod names;
mod notices;
mod packages;
mod paths;
mod program;
mod worth_showing;

use super::{Adapter, Survey, Tool};
use crate::{
    core::{
        diff::{
            preview::{Folded, Refresh},
            values::ValueRules,
        },
        failure::Failure,
    },
    repo::Repo,
};

const NAME: &str = "pulumi";

pub struct Pulumi;

impl Adapter for Pulumi {
    fn tools(&self) -> &'static [Tool] {
        &[Tool { name: NAME, aliases: &[] }]
    }

    fn surveys(&self, file: &str) -> bool {
        manifests::is_manifest(file)
    }

    fn survey<'a>(&self, repo: &'a Repo) -> Box<dyn Survey + 'a> {
        Box::new(discovery::Projects::new(repo))
    }

    fn fold(&self, document: &str, rules: &ValueRules, refresh: Refresh) -> Result<Folded, Failure> {
        fold::fold(document, None, rules, refresh)
    }
}
