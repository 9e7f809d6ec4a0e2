//! What landed in a range: each pull request with its review, and the commits that came without one.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::Duration,
};

use super::range::Range;
use crate::{
    commands::BranchRun,
    core::{
        gate::{Evidence, outcome::Source},
        ids::{CommitId, PullNumber, StackId},
        ledger::history::{Commit, History},
        review::{Approval, Gap, Pull, Review},
        stack::claims::{Changed, Claim},
        state::State,
    },
    github::Thread,
    render::run::RunFault,
};

/// GitHub links a commit to its pull request some seconds after the merge.
const PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(3)];
const MOST_RETRIED: usize = 100;
/// More stretches of commits without a pull request than this are taken as one.
const MOST_STRETCHES: usize = 10;

pub struct Landed {
    pub source: Source,
    /// The stacks that it claims, and whether directly.
    pub claims: BTreeMap<StackId, bool>,
    review: Result<Review, Gap>,
    approvals: Vec<Approval>,
}

impl Landed {
    pub fn evidence(&self, stack_id: &StackId, needs_approval: bool) -> Option<Evidence<'_>> {
        let direct = *self.claims.get(stack_id)?;
        let approvals = needs_approval.then_some(self.approvals.as_slice());
        let review = self.review.as_ref().map_err(|gap| *gap).and_then(|review| review.stack(stack_id, approvals));
        Some(Evidence { source: self.source.clone(), direct, review })
    }

    /// Whether its review showed that the stack changes, or could not show it.
    pub fn showed(&self, stack_id: &StackId) -> bool {
        let entry = self.review.as_ref().ok().and_then(|review| review.record.entry(stack_id));
        entry.is_some_and(|entry| entry.state != State::InSync)
    }

    /// Whether it claims the stack directly with no review, so that an earlier run may have reported a refusal.
    pub fn lacks_review(&self, stack_id: &StackId) -> bool {
        self.review.is_err() && self.claims.get(stack_id) == Some(&true)
    }

    fn unreviewed(branch_run: BranchRun<'_>, commit: &CommitId, changed: &Changed, gap: Gap) -> Self {
        Self {
            source: Source::Commit(commit.to_owned()),
            claims: claims(branch_run, changed),
            review: Err(gap),
            approvals: Vec::new(),
        }
    }
}

fn claims(branch_run: BranchRun<'_>, changed: &Changed) -> BTreeMap<StackId, bool> {
    let claims = branch_run.run.catalog().claims(changed, branch_run.run.scope);
    claims.into_iter().map(|(id, claim)| (id, Claim::is_direct(&claim))).collect()
}

/// Oldest first. `known` is a pull request that the event names.
pub async fn find(branch_run: BranchRun<'_>, range: &Range, known: Option<&Pull>) -> Result<Vec<Landed>, RunFault> {
    let links = Links::find(branch_run, &range.history, known).await?;
    branch_run.github.prefetch(&links.pulls.keys().copied().collect::<Vec<_>>()).await?;
    let mut ordered: Vec<(usize, Landed)> = Vec::new();
    let mut explained = Changed::default();
    let mut explain = |changed: &Changed| {
        explained.files.extend(changed.files.iter().cloned());
        explained.incomplete |= changed.incomplete;
    };
    for (position, pull) in links.pulls.values() {
        let changed = branch_run.github.files(pull.number).await?.changed();
        explain(&changed);
        ordered.push((*position, reviewed(branch_run, pull, &changed).await?));
    }
    for (first, last) in links.stretches() {
        let mainline = range.history.mainline();
        let changed = match mainline[first].parents.first() {
            Some(parent) => branch_run.github.changed(parent, &mainline[last].id).await?,
            None => Changed::unknown(),
        };
        explain(&changed);
        ordered.push((last, Landed::unreviewed(branch_run, &mainline[last].id, &changed, Gap::NoPullRequest)));
    }
    ordered.sort_by_key(|(position, _)| *position);

    let mut all: Vec<Landed> = Vec::new();
    if let Some(gap) = range.everything {
        let mut every = Landed::unreviewed(branch_run, branch_run.commit, &Changed::unknown(), gap);
        every.claims.values_mut().for_each(|direct| *direct = false);
        all.push(every);
    }
    all.extend(ordered.into_iter().map(|(_, landed)| landed));
    // A merge commit that was made by hand can change files that its pull request does not list.
    let rest = Changed::of(range.changed.files.difference(&explained.files));
    if !rest.files.is_empty() && !explained.incomplete {
        all.push(Landed::unreviewed(branch_run, branch_run.commit, &rest, Gap::NoPullRequest));
    }
    Ok(all)
}

async fn reviewed(branch_run: BranchRun<'_>, pull: &Pull, changed: &Changed) -> Result<Landed, RunFault> {
    let comments = branch_run.github.comments(Thread::Pull(pull.number)).await?;
    let review = Review::of(pull, &comments, branch_run.run.scope, branch_run.branch);
    let mut claims = claims(branch_run, changed);
    // What the review said would change is never passed over, even if the files no longer claim it.
    for entry in review.iter().flat_map(|review| &review.record.stacks) {
        if entry.state != State::InSync
            && branch_run.run.catalog().get(&entry.id).is_some()
            && branch_run.run.scope.holds(&entry.id)
        {
            claims.entry(entry.id.clone()).or_insert(false);
        }
    }
    let mut approvals = Vec::new();
    if review.is_ok()
        && claims.keys().filter_map(|id| branch_run.run.catalog().get(id)).any(|stack| stack.settings.require_approval)
    {
        for approval in branch_run.github.approvals(pull.number).await? {
            if !pull.is_by(&approval.by) && branch_run.github.can_write(&approval.by).await? {
                approvals.push(approval);
            }
        }
    }
    Ok(Landed { source: Source::Pull(pull.number), claims, review, approvals })
}

/// Which pull request brought which commit.
struct Links<'a> {
    history: &'a History,
    branch: &'a str,
    /// By number, with the position in the mainline at which each landed.
    pulls: BTreeMap<PullNumber, (usize, Pull)>,
    linked: HashSet<CommitId>,
    /// Pull requests for other branches, by their merge commits.
    elsewhere: BTreeMap<CommitId, Pull>,
}

impl<'a> Links<'a> {
    async fn find(branch_run: BranchRun<'a>, history: &'a History, known: Option<&Pull>) -> Result<Self, RunFault> {
        let mut links = Self {
            history,
            branch: branch_run.branch,
            pulls: BTreeMap::new(),
            linked: HashSet::new(),
            elsewhere: BTreeMap::new(),
        };
        links.add_merged(known.cloned());
        links.add(branch_run.github.pulls_of(&history.commits()).await?);
        let mut pauses = PAUSES.into_iter();
        while !links.unlinked().is_empty() {
            links.add_merged(branch_run.github.closed_pulls(branch_run.branch).await?);
            links.adopt_others(branch_run).await?;
            let open: Vec<CommitId> =
                links.unlinked().iter().rev().take(MOST_RETRIED).map(|(_, commit)| commit.id.clone()).collect();
            let Some(pause) = pauses.next().filter(|_| !open.is_empty()) else { break };
            tokio::time::sleep(pause).await;
            links.add(branch_run.github.pulls_of(&open).await?);
        }
        Ok(links)
    }

    fn add_merged(&mut self, pulls: impl IntoIterator<Item = Pull>) {
        self.add(pulls.into_iter().filter_map(|pull| Some((pull.merge_commit.clone()?, pull))).collect());
    }

    fn add(&mut self, found: Vec<(CommitId, Pull)>) {
        for (commit, pull) in found.into_iter().filter(|(_, pull)| pull.merged_at.is_some()) {
            let merge_commit = pull.merge_commit.clone().unwrap_or_else(|| commit.clone());
            let Some(position) = self.history.position_of(&merge_commit) else { continue };
            if pull.target == self.branch {
                self.linked.extend([commit, merge_commit]);
                self.pulls.insert(pull.number, (position, pull));
            } else {
                self.elsewhere.insert(merge_commit, pull);
            }
        }
    }

    /// A commit that is the merge of a pull request for another branch is either stacked, which only the
    /// pull request itself tells, or was pushed here from that branch.
    async fn adopt_others(&mut self, branch_run: BranchRun<'_>) -> Result<(), RunFault> {
        for (position, commit) in self.unlinked().into_iter().rev().take(MOST_RETRIED) {
            if let Some(pull) = self.elsewhere.remove(&commit.id) {
                self.pulls.insert(pull.number, (position, branch_run.github.pull(pull.number).await?));
                self.linked.insert(commit.id.clone());
            }
        }
        Ok(())
    }

    fn unlinked(&self) -> Vec<(usize, &'a Commit)> {
        self.history.mainline().iter().enumerate().filter(|(_, commit)| !self.linked.contains(&commit.id)).collect()
    }

    /// The first and last position of each stretch without a pull request.
    fn stretches(&self) -> Vec<(usize, usize)> {
        let mainline: BTreeSet<usize> = self.unlinked().into_iter().map(|(position, _)| position).collect();
        let mainline: Vec<usize> = mainline.into_iter().collect();
        let runs: Vec<&[usize]> = mainline.chunk_by(|a, b| a + 1 == *b).collect();
        let runs = if runs.len() > MOST_STRETCHES { vec![mainline.as_slice()] } else { runs };
        runs.into_iter().filter_map(|run| Some((*run.first()?, *run.last()?))).collect()
    }
}
