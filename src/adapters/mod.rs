//! One adapter for each family of tools. To add a tool, add a folder here and a line in [`ALL`].

mod compare;
mod compat;
mod contents;
mod describe;
mod discovery;
pub(crate) mod driver;
mod encodings;
pub mod findings;
mod json;
mod nesting;
mod opentofu;
mod outline;
pub(crate) mod outputs;
mod pulumi;
pub mod scripts;
mod search;
mod sensitive;
mod sides;
mod state_lock;

use std::collections::BTreeMap;

use compare::Comparison;
use discovery::follow_links;
pub use discovery::{
    CheckSetup, Declaration, DirFilter, DiscoveredStack, Discoveries, Discovery, FileForEntry, Lookalike, Setting,
    StateAddress, StateRead, Suggestion, SuggestionRules, WorthShowing,
};
use sensitive::Secrets;

use crate::config::fields::Field;
use crate::core::diff::{Change, ParsedPlan, Refresh, ValueRules};
use crate::core::failure::Failure;
use crate::repo::Repo;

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

    /// Advice for a user who wrote `tool: <word>`, if the adapter knows the word but it is not a tool.
    fn instead_of_tool(&self, _word: &str) -> Option<&'static str> {
        None
    }

    /// Whether the tool loads the file for every stack in `dir` without being told. Such a file names no stack.
    fn loads_by_itself(&self, _dir: &str, _file: &str) -> bool {
        false
    }

    /// Whether discovery reads this file to learn which other files a stack depends on.
    fn is_read_by_discovery(&self, file: &str) -> bool;

    /// Whether the file pins the versions of providers.
    fn pins_providers(&self, _file: &str) -> bool {
        false
    }

    /// The providers that such a file pins, with their versions.
    fn pinned_providers(&self, _text: &str) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    fn discovery<'a>(&self, repo: &'a Repo) -> Box<dyn Discovery + 'a>;

    /// Parses the tool's JSON into changes. No error may quote the document, because it holds values.
    fn parse_plan(&self, document: &str, rules: &ValueRules, refresh: Refresh) -> Result<ParsedPlan, Failure>;
}

/// One plan in a tool's own format.
trait PlanParser {
    /// Everything in the plan but its drift.
    fn changes(&self, comparison: &Comparison<'_>) -> Result<ParsedPlan, Failure>;

    /// What a refresh found to differ between the state and the real objects.
    fn drift(&self, comparison: &Comparison<'_>) -> Result<Vec<Change>, Failure>;
}

/// Runs a tool's parser with the rules that hold for all tools.
fn run_parser(
    parser: &dyn PlanParser,
    secrets: &Secrets<'_>,
    rules: &ValueRules,
    refresh: Refresh,
) -> Result<ParsedPlan, Failure> {
    let comparison =
        Comparison { rules, secrets: Some(secrets), ignores_blank_drift: true, skipped_blank_drift: false.into() };
    let mut parsed = parser.changes(&comparison)?;
    if refresh.is_on() {
        parsed.drift = parser.drift(&comparison)?;
    }
    parsed.as_older_release = compat::as_older_release(parser, comparison, refresh, &parsed)?;
    Ok(parsed)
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
