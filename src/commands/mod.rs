//! What Sluiceway does, told with the other modules. The action and the command line share these.

pub mod check;
pub mod deploy;
pub mod drift;
pub mod init;
pub mod notes;
pub mod preview;
pub mod review;
pub mod shards;

use crate::{
    core::{
        diff::code::Digest,
        gate::outcome::Outcome,
        stack::{catalog::Catalog, scope::Scope},
    },
    engine::Engine,
    github,
    log::Log,
    render::Byline,
};

/// What every mode works with.
pub struct Run<'a> {
    pub catalog: &'a Catalog,
    pub scope: &'a Scope,
    pub engine: &'a dyn Engine,
    pub log: &'a Log,
    pub byline: &'a Byline,
    pub concurrency: usize,
    pub key_id: Option<Digest>,
    pub dry_run: bool,
}

/// How a mode ended. A fault of GitHub's never takes the outcomes with it.
#[derive(Debug, Default)]
pub struct RunResult {
    /// Sorted by id.
    pub outcomes: Vec<Outcome>,
    /// Markdown for the job summary.
    pub summary: String,
    pub comment_url: Option<String>,
    /// Faults of the run as a whole.
    pub errors: Vec<String>,
}

impl RunResult {
    pub fn failed(error: &impl ToString) -> Self {
        Self { errors: vec![error.to_string()], ..Self::default() }
    }

    pub fn is_fault(&self) -> bool {
        !self.errors.is_empty() || self.outcomes.iter().any(Outcome::is_fault)
    }

    /// Keeps the URL of a comment, or the fault of writing it.
    pub fn wrote(&mut self, written: github::Result<Option<String>>) {
        match written {
            Ok(url) => self.comment_url = url.or(self.comment_url.take()),
            Err(error) => self.errors.push(error.message),
        }
    }
}
