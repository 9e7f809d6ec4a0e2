//! One adapter per family of tools. A new one is a folder here and a line in [`ALL`].

mod compare;
mod describe;
pub(crate) mod driver;
mod json;
mod marked;
mod opentofu;
mod pulumi;
mod sides;
mod survey;

use std::collections::BTreeMap;

use survey::follow_links;
pub use survey::{
    Declaration, Examine, Found, Lookalike, Rules, StateAddress, Suggestion, Survey, Surveys, Wanted, WorthShowing,
};

use crate::{
    config::fields::Field,
    core::{
        diff::{
            preview::{Folded, Refresh},
            values::ValueRules,
        },
        failure::Failure,
    },
    repo::Repo,
};

pub static ALL: &[&dyn Adapter] = &[&opentofu::OpenTofu, &pulumi::Pulumi];

#[derive(Debug)]
pub struct Tool {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
}

pub trait Adapter: Sync {
    fn tools(&self) -> &'static [Tool];

    /// The keys of an entry's `options`.
    fn options(&self) -> &'static [Field] {
        &[]
    }

    /// What to write in place of `tool: <word>`, where the word is the adapter's but no tool.
    fn instead_of_tool(&self, _word: &str) -> Option<&'static str> {
        None
    }

    /// Whether the tool loads the file in every stack of the directory, so that it stands for none of them.
    fn loads_by_itself(&self, _dir: &str, _file: &str) -> bool {
        false
    }

    /// Whether the file's text can tell its survey what a stack reads.
    fn surveys(&self, file: &str) -> bool;

    /// Whether the file pins the versions of providers.
    fn pins_providers(&self, _file: &str) -> bool {
        false
    }

    /// The providers that such a file pins, with their versions.
    fn pinned_providers(&self, _text: &str) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    fn survey<'a>(&self, repo: &'a Repo) -> Box<dyn Survey + 'a>;

    /// Turns the tool's saved output into changes. No error quotes the document.
    fn fold(&self, document: &str, rules: &ValueRules, refresh: Refresh) -> Result<Folded, Failure>;
}

impl Tool {
    pub fn spellings(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }
}

pub fn tools() -> impl Iterator<Item = &'static Tool> {
    ALL.iter().flat_map(|adapter| adapter.tools())
}

pub fn tool(word: &str) -> Option<&'static Tool> {
    tools().find(|tool| tool.spellings().any(|spelling| spelling.eq_ignore_ascii_case(word)))
}

fn position(tool: &Tool) -> usize {
    let found = ALL.iter().position(|adapter| adapter.tools().iter().any(|own| own.name == tool.name));
    found.expect("every tool comes from an adapter")
}

pub fn of(tool: &Tool) -> &'static dyn Adapter {
    ALL[position(tool)]
}

pub fn loads_by_itself(dir: &str, file: &str) -> bool {
    ALL.iter().any(|adapter| adapter.loads_by_itself(dir, file))
}
