//! Finds out which stacks of a pull request keep their earlier previews, under `scan.incremental`.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::OpenPull;
use crate::commands::{BranchRun, deploy, fault::RunFault};
use crate::core::diff::{Digest, hash};
use crate::core::ids::StackId;
use crate::core::ledger::{Ledger, StackHistory};
use crate::core::review::{
    self, Pull,
    chain::Chain,
    kept::{EarlierPreview, Kept, Provenance, Provenances},
    record, stored_previews,
};
use crate::core::stack::{Scope, Stack};
use crate::engine::Engine;
use crate::github::{self, GitHub, Revision, Thread};
use crate::log::Log;
use crate::project::Project;

/// Why no stack keeps its preview. The words follow "No preview is kept, because".
#[derive(Debug, thiserror::Error)]
enum NothingKept {
    #[error("git cannot list the files of the checkout.")]
    NoGit,
    #[error("this job may not read the ledger. Give it the permission `deployments: read`.")]
    NoPermission,
    #[error("the ledger or the review could not be read. {0}")]
    Unread(#[from] RunFault),
}

/// Chooses the stacks that keep their previews.
pub struct PreviewKeeper<'a> {
    pub project: &'a Project,
    pub scope: &'a Scope,
    pub github: &'a dyn GitHub,
    pub branch: &'a str,
    /// A job that only sizes the shards has no tools.
    pub engine: Option<&'a dyn Engine>,
    pub log: &'a Log,
    pub now: Timestamp,
}

impl<'a> PreviewKeeper<'a> {
    pub(super) fn in_run(BranchRun { run, github, branch, .. }: BranchRun<'a>) -> Self {
        let (project, scope, log) = (run.project, run.scope, run.log);
        Self { project, scope, github, branch, engine: Some(run.engine), log, now: (run.clock)() }
    }

    /// If anything goes wrong, no stack is kept.
    pub async fn choose(&self, open: &OpenPull, claimed: &[&Stack]) -> Kept {
        if !self.project.is_incremental || claimed.is_empty() {
            return Kept::default();
        }
        let choose = async {
            let earlier = self.earlier_previews(open).await.map_err(RunFault::from)?;
            Ok(Kept::choose(self.chain(), self.provenances(open, claimed).await?, earlier))
        };
        let say = |why: &NothingKept| self.log.say(format!("No preview is kept, because {why}"));
        choose.await.inspect_err(say).unwrap_or_default()
    }

    fn chain(&self) -> Chain<'a> {
        Chain { catalog: &self.project.catalog, scope: self.scope }
    }

    /// We read the ledger before the previews, so that a deploy during a preview counts as one after it.
    async fn provenances(&self, open: &OpenPull, claimed: &[&Stack]) -> Result<Provenances, NothingKept> {
        let of_files = self.project.catalog.index.digests(open.files.as_ref().ok_or(NothingKept::NoGit)?);
        let followers = self.chain().followers(claimed).into_iter().map(|stack| (stack, false));
        let covered = Vec::from_iter(claimed.iter().map(|stack| (*stack, true)).chain(followers));
        let ledgers = self.ledgers(covered.iter().map(|(stack, _)| &stack.id)).await.map_err(|fault| match fault {
            RunFault::GitHub(error) if error.status() == Some(403) && !error.is_outage() => NothingKept::NoPermission,
            other => other.into(),
        })?;
        let mut provenances = Provenances::new();
        for (stack, is_claimed) in covered {
            let of_state = self.state_digests(stack, &ledgers);
            let inputs = (of_files.get(&stack.id), stack.configuration(), &self.project.listed, is_claimed, of_state);
            let setup = match self.engine {
                Some(engine) => Some(engine.setup_digest(stack).await),
                None => None,
            };
            let (inputs, commit) = (hash::of_text(&format!("{inputs:?}")), open.pull.head.clone());
            provenances.insert(stack.id.clone(), Provenance { inputs, setup, commit, at: self.now });
        }
        Ok(provenances)
    }

    /// This scope's ledger, and those of the other scopes that hold a dependency of one of the stacks.
    async fn ledgers<'i>(&self, stacks: impl Iterator<Item = &'i StackId>) -> Result<Vec<Ledger>, RunFault> {
        let catalog = &self.project.catalog;
        let elsewhere = catalog.graph.dependencies_of_all(stacks).into_iter().filter(|id| !self.scope.holds(id));
        let mut names = BTreeSet::from_iter(elsewhere.filter_map(|id| Some(catalog.get(id)?.settings.scope.clone())));
        if self.project.scopes.is_empty() && !names.is_empty() {
            names = self.github.recent_scopes(self.branch).await?;
        }
        names.insert(self.scope.name.clone());
        deploy::read_ledgers(self.github, self.branch, names).await
    }

    /// This scope's ledger learns of a deploy in another scope only when this scope's job runs. So we add what the
    /// other ledgers know of the stack's dependencies there.
    fn state_digests(&self, stack: &Stack, ledgers: &[Ledger]) -> Vec<Digest> {
        let dependencies = self.project.catalog.graph.dependencies(&stack.id).into_iter();
        let ids = dependencies.filter(|id| !self.scope.holds(id)).chain([&stack.id]);
        let digests = ids.flat_map(|id| ledgers.iter().map(|ledger| ledger.history(id).state_digest()));
        let of_no_history = StackHistory::empty().state_digest();
        digests.filter(|digest| *digest != of_no_history).collect()
    }

    /// There are none if somebody has asked for new previews, by running the job again or by pushing an empty commit.
    async fn earlier_previews(&self, open: &OpenPull) -> github::Result<BTreeMap<StackId, EarlierPreview>> {
        if open.attempt == deploy::Attempt::Repeated {
            return Ok(BTreeMap::new());
        }
        let comments = self.github.comments(Thread::Pull(open.pull.number)).await?;
        let comment = review::find(&comments, &self.scope.marker(record::KIND));
        let Some((comment, (record, _))) = comment.zip(review::trusted_record(&comments, self.scope)) else {
            return Ok(BTreeMap::new());
        };
        let earlier = stored_previews::decode(&comment.body, &record);
        let has_new_head = !earlier.is_empty() && record.head != open.pull.head;
        Ok(if has_new_head && self.head_is_empty_commit(&open.pull).await? { BTreeMap::new() } else { earlier })
    }

    async fn head_is_empty_commit(&self, pull: &Pull) -> github::Result<bool> {
        let Some(parent) = self.github.first_parent(&pull.head).await? else { return Ok(false) };
        Ok(self.github.compare(&parent, Revision::Commit(&pull.head)).await?.changed.files.is_empty())
    }
}
