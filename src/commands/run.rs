//! What every command works with, and the result that it gives.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;

use super::fault::RunFault;
use crate::core::diff::Digest;
use crate::core::gate::{Facts, StandingApprovals};
use crate::core::ids::{CommitId, PullNumber, StackId};
use crate::core::ledger::MergedPull;
use crate::core::outcome::Outcome;
use crate::core::review::{Approval, chain::Chain, kept::Provenances};
use crate::core::stack::{Catalog, Changed, Claims, Memberships, People, Scope, Stack};
use crate::engine::Engine;
use crate::github::{self, Comparison, GitHub, LogName, Revision};
use crate::log::Log;
use crate::project::Project;
use crate::render::{
    Byline, Medium,
    queue::{QueueCheck, Warnings},
    report::{Confirm, Report},
    review::{Notes, Previews},
    usage,
};

/// Just after an event, GitHub may still show the repository as it was. We wait this long before we ask again.
pub(super) const CATCH_UP: Duration = Duration::from_secs(2);

pub struct Run<'a> {
    pub project: &'a Project,
    pub scope: &'a Scope,
    pub engine: &'a dyn Engine,
    pub log: &'a Log,
    pub byline: &'a Byline,
    pub concurrency: usize,
    pub key_id: Option<Digest>,
    pub dry_run: bool,
    pub clock: &'a dyn Fn() -> Timestamp,
}

/// A run in a workflow, with the commit that it has checked out and the branch whose merges deploy.
#[derive(Clone, Copy)]
pub struct BranchRun<'a> {
    pub run: &'a Run<'a>,
    pub github: &'a dyn GitHub,
    pub branch: &'a str,
    pub commit: &'a CommitId,
}

/// How a command ended. The outcomes are kept even if GitHub failed afterwards.
#[derive(Debug, Default)]
pub struct RunResult {
    /// Sorted by id.
    pub outcomes: Vec<Outcome>,
    /// What each preview of a review was made from, if a later push may keep it.
    pub provenances: Provenances,
    pub layout: Layout,
    pub comment_url: Option<String>,
    pub faults: Vec<RunFault>,
    /// A triage has found work that needs the tools, and has left that work to the deploy job.
    pub has_work: bool,
}

/// How the outcomes are shown as Markdown.
#[derive(Debug, Default)]
pub enum Layout {
    #[default]
    Nothing,
    /// One sentence is shown in place of the outcomes.
    Sentence(String),
    Previews(Notes),
    /// The previews of a pull request, at its head commit.
    Review(Notes, CommitId),
    /// The check of a merge group, with its warnings.
    Queue(Warnings),
    Drift,
    Deploy,
}

impl<'a> Run<'a> {
    pub fn catalog(&self) -> &'a Catalog {
        &self.project.catalog
    }

    pub fn chain(&self) -> Chain<'a> {
        Chain { catalog: self.catalog(), scope: self.scope }
    }

    /// The stacks that this run handles.
    pub fn stacks(&self) -> impl Iterator<Item = &'a Stack> + use<'a> {
        self.catalog().within(self.scope)
    }

    /// The other stacks of this scope that have the same state.
    pub fn twins_of(&self, stack: &'a Stack) -> impl Iterator<Item = &'a Stack> + use<'a> {
        self.catalog().twins_within(self.scope, stack)
    }

    /// The stacks of other scopes that a change claims directly.
    pub fn claims_in_other_scopes(&self, changed: &Changed) -> Vec<StackId> {
        if self.scope.stacks.is_empty() {
            return Vec::new();
        }
        let mut claims = self.catalog().claims(changed, &Scope::default());
        claims.retain(|id, claim| !self.scope.holds(id) && claim.is_direct());
        claims.into_keys().collect()
    }

    /// Whether a typed id names a stack that another scope handles.
    pub fn is_of_other_scope(&self, typed_id: &StackId) -> bool {
        self.catalog().find(typed_id).is_some_and(|stack| !self.scope.holds(&stack.id))
    }
}

impl<'a> BranchRun<'a> {
    /// Compares our commit with the branch's tip. A branch that cannot be found is a fault, and not a forced push.
    pub async fn compare_with_tip(&self) -> Result<Comparison, RunFault> {
        let compare = async || self.github.compare(self.commit, Revision::TipOf(self.branch)).await;
        let mut comparison = compare().await?;
        if !comparison.descends {
            tokio::time::sleep(CATCH_UP).await;
            comparison = compare().await?;
        }
        if comparison.related { Ok(comparison) } else { Err(RunFault::NoBranch(self.branch.to_owned())) }
    }

    /// Compares an earlier commit with ours.
    pub async fn compare_since(&self, base: &CommitId) -> github::Result<Comparison> {
        self.github.compare(base, Revision::Commit(self.commit)).await
    }

    /// The stacks of this scope that the changes between two commits claim.
    pub async fn claims_between(&self, earlier: &CommitId, later: &CommitId) -> github::Result<Claims> {
        Ok(self.run.catalog().claims(&self.github.changed(earlier, later).await?, self.run.scope))
    }

    /// The approvals of people who have write access and are not the pull request's author.
    pub async fn valid_approvals(&self, pull: &MergedPull) -> github::Result<Vec<Approval>> {
        let mut valid = Vec::new();
        for approval in self.github.approvals(pull.number).await? {
            if !pull.is_by(&approval.by) && self.github.can_write(&approval.by).await? {
                valid.push(approval);
            }
        }
        Ok(valid)
    }

    /// The facts with the approvals as they stand now.
    pub async fn with_standing_approvals<'f>(&self, facts: Facts<'f>) -> github::Result<Facts<'f>> {
        let standing = self.standing_approvals(facts.pulls_needing_approval()).await?;
        Ok(facts.with_standing_approvals(&standing))
    }

    pub async fn standing_approvals(
        &self,
        pulls: BTreeMap<PullNumber, &MergedPull>,
    ) -> github::Result<BTreeMap<PullNumber, StandingApprovals>> {
        let mut standing = BTreeMap::new();
        for (number, pull) in pulls {
            let valid = self.valid_approvals(pull).await?;
            // Only an approval that the ledger lacks makes us ask for the time of the merge.
            let has_new = valid.iter().any(|approval| !pull.approvers.contains(&approval.by));
            let merged_at = if has_new { self.github.pull(number).await?.merged_at } else { None };
            let late = valid.iter().filter(|approval| merged_at.is_some_and(|merged_at| approval.at > merged_at));
            let after_merge = late.map(|approval| approval.by.clone()).collect();
            standing
                .insert(number, StandingApprovals { all: valid.into_iter().map(|it| it.by).collect(), after_merge });
        }
        Ok(standing)
    }

    /// Asks which of the list's teams each of the people is in, unless the list names that person.
    pub async fn add_memberships<'p>(
        &self,
        memberships: &mut Memberships,
        list: &People,
        logins: impl IntoIterator<Item = &'p str>,
    ) {
        for login in logins {
            for team in list.teams() {
                if memberships.includes(list, login) {
                    break;
                }
                match self.github.is_in_team(team, login).await {
                    Ok(true) => memberships.add_member(team, login),
                    Ok(false) => {}
                    Err(error) => memberships.add_unread(team, error.to_string()),
                }
            }
        }
    }

    /// The facts without the consents of those who are no approvers of the stack.
    pub async fn with_approvers_only<'f>(&self, facts: Facts<'f>) -> Facts<'f> {
        let mut memberships = Memberships::default();
        self.add_memberships(&mut memberships, &facts.guards.approvers, facts.consenting_people()).await;
        facts.with_approvers_only(&memberships)
    }

    /// A report for a place where its readers can post commands: an issue, or the pull request in `pulls`.
    pub fn report(&self, outcomes: Vec<&'a Outcome>, pulls: &'a [PullNumber]) -> Report<'a> {
        Report { outcomes, commit: self.commit, confirm: Confirm::Here, pulls, byline: self.run.byline }
    }

    pub fn log_name(&self) -> LogName<'a> {
        LogName { scope: self.run.scope, branch: self.branch }
    }
}

impl RunResult {
    pub fn new(outcomes: Vec<Outcome>, layout: Layout) -> Self {
        Self { outcomes, layout, ..Self::default() }
    }

    pub fn failed(fault: RunFault) -> Self {
        Self { faults: vec![fault], ..Self::default() }
    }

    pub fn with_work_left() -> Self {
        Self { has_work: true, layout: Layout::Sentence(usage::HAS_WORK.to_owned()), ..Self::default() }
    }

    /// Whether the run is red.
    pub fn is_fault(&self) -> bool {
        !self.faults.is_empty() || self.outcomes.iter().any(Outcome::fails_run)
    }

    /// Keeps the URL of a comment, or the fault of writing it.
    pub(super) fn note_write(&mut self, written: Result<Option<String>, RunFault>) {
        match written {
            Ok(Some(url)) => self.comment_url = Some(url),
            Ok(None) => {}
            Err(fault) => self.faults.push(fault),
        }
    }

    pub(super) fn queue_check<'a>(&'a self, run: &Run<'a>, warnings: &'a Warnings) -> QueueCheck<'a> {
        let faults = self.faults.iter().map(RunFault::to_string).collect();
        QueueCheck { outcomes: &self.outcomes, warnings, faults, byline: run.byline }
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
            Layout::Queue(warnings) => self.queue_check(run, warnings).render(medium),
            Layout::Drift => report(Confirm::Here).drift(medium),
            Layout::Deploy => report(Confirm::Elsewhere).deploy(medium),
        }
    }
}
