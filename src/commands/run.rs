//! What every command works with, and what it ends in.

use std::time::Duration;

use crate::{
    core::{
        diff::code::Digest,
        gate::outcome::Outcome,
        ids::CommitId,
        stack::{Stack, catalog::Catalog, scope::Scope},
    },
    engine::Engine,
    github::{self, Comparison, GitHub, MarkSeries, Revision},
    log::Log,
    project::Project,
    render::{
        Byline, Medium,
        report::{Confirm, Report},
        review::{Notes, Previews},
        run::RunFault,
    },
};

/// Just after a push, GitHub may still show the branch as it was.
const CATCH_UP: Duration = Duration::from_secs(2);

pub struct Run<'a> {
    pub project: &'a Project,
    pub scope: &'a Scope,
    pub engine: &'a dyn Engine,
    pub log: &'a Log,
    pub byline: &'a Byline,
    pub concurrency: usize,
    pub key_id: Option<Digest>,
    pub dry_run: bool,
}

/// A run in a workflow, with the commit that it has checked out and the branch whose merges deploy.
#[derive(Clone, Copy)]
pub struct BranchRun<'a> {
    pub run: &'a Run<'a>,
    pub github: &'a dyn GitHub,
    pub branch: &'a str,
    pub commit: &'a CommitId,
}

/// How a command ended. A fault of GitHub's never takes the outcomes with it.
#[derive(Debug, Default)]
pub struct RunResult {
    /// Sorted by id.
    pub outcomes: Vec<Outcome>,
    pub layout: Layout,
    pub comment_url: Option<String>,
    pub faults: Vec<RunFault>,
}

/// How the outcomes are shown as Markdown.
#[derive(Debug, Default)]
pub enum Layout {
    #[default]
    Nothing,
    /// One sentence stands in their place.
    Sentence(String),
    Previews(Notes),
    /// The previews of a pull request, at its head commit.
    Review(Notes, CommitId),
    Drift,
    Deploy,
}

impl<'a> Run<'a> {
    pub fn catalog(&self) -> &'a Catalog {
        &self.project.catalog
    }

    /// The stacks that this run handles.
    pub fn stacks(&self) -> impl Iterator<Item = &'a Stack> + use<'a> {
        self.catalog().within(self.scope)
    }
}

impl<'a> BranchRun<'a> {
    /// How the branch's live tip stands to our commit. A branch that cannot be found is a fault, not a forced push.
    pub async fn compare_with_tip(&self) -> Result<Comparison, RunFault> {
        let compare = async || self.github.compare(self.commit, Revision::TipOf(self.branch)).await;
        let mut comparison = compare().await?;
        if !comparison.descends {
            tokio::time::sleep(CATCH_UP).await;
            comparison = compare().await?;
        }
        if comparison.related { Ok(comparison) } else { Err(RunFault::NoBranch(self.branch.to_owned())) }
    }

    /// How our commit stands to an earlier one.
    pub async fn compare_since(&self, base: &CommitId) -> github::Result<Comparison> {
        self.github.compare(base, Revision::Commit(self.commit)).await
    }

    pub fn series(&self) -> MarkSeries<'a> {
        MarkSeries { scope: self.run.scope, branch: self.branch }
    }
}

impl RunResult {
    pub fn new(outcomes: Vec<Outcome>, layout: Layout) -> Self {
        Self { outcomes, layout, ..Self::default() }
    }

    pub fn failed(fault: RunFault) -> Self {
        Self { faults: vec![fault], ..Self::default() }
    }

    /// Whether the run is red.
    pub fn is_fault(&self) -> bool {
        !self.faults.is_empty() || self.outcomes.iter().any(Outcome::is_fault)
    }

    /// Keeps the URL of a comment, or the fault of writing it.
    pub(super) fn note_write(&mut self, written: Result<Option<String>, RunFault>) {
        match written {
            Ok(Some(url)) => self.comment_url = Some(url),
            Ok(None) => {}
            Err(fault) => self.faults.push(fault),
        }
    }

    /// `commit` is what is checked out, where that is known.
    pub fn markdown(&self, run: &Run<'_>, commit: Option<&CommitId>, medium: Medium) -> String {
        let (outcomes, byline, unknown) = (self.outcomes.as_slice(), run.byline, CommitId::from("HEAD"));
        let previews =
            |notes| Previews { outcomes, catalog: Some(run.catalog()), notes, commit, for_merge: false, byline };
        let report = |confirm| Report {
            pulls: &[],
            outcomes: outcomes.iter().collect(),
            commit: commit.unwrap_or(&unknown),
            confirm,
            byline,
        };
        match &self.layout {
            Layout::Nothing => String::new(),
            Layout::Sentence(sentence) => format!("{sentence}\n"),
            Layout::Previews(notes) => previews(notes).render(medium),
            Layout::Review(notes, head) => {
                Previews { commit: Some(head), for_merge: true, ..previews(notes) }.render(medium)
            }
            Layout::Drift => report(Confirm::Here).drift(medium),
            Layout::Deploy => report(Confirm::Elsewhere).deploy(medium),
        }
    }
}
