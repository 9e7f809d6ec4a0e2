//! Reads the changes in a range of commits: each pull request with its review, and the commits that came without one.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{
    former::{Former, Known, Rename, is_absent},
    links::Links,
    range::Range,
};
use crate::commands::BranchRun;
use crate::core::deploy::StrayFile;
use crate::core::ids::{CommitId, JobId, PullNumber, StackId};
use crate::core::ledger::{BranchPoint, ChangesByStack, Event, MergedPull, Position, UndeployedChange};
use crate::core::path;
use crate::core::review::{Approval, Entry, NoReviewReason, Pull, Review, ReviewRecord};
use crate::core::stack::{Before, Changed, Claim, Claims, FileChange, inert::is_inert};
use crate::github::{self, Revision, Thread};

/// We ask for at most this many pull requests in a range whether the branch has renamed their files.
const MOST_ASKED_FOR_RENAMES: usize = 10;

#[derive(Default)]
pub struct RangeChanges {
    pub changes: ChangesByStack,
    /// Before this position, we cannot tell which commit changed what.
    pub floor: Option<Position>,
    pub records: BTreeMap<PullNumber, ReviewRecord>,
    pub former: Former,
    pub strays: Vec<StrayFile>,
    /// When the review of each pull request was written.
    pub reviewed_at: BTreeMap<PullNumber, Timestamp>,
}

/// The commits that a run adds to the ledger. The fields become those of a `Landing`.
pub struct NewCommits {
    pub range: Range,
    pub found: RangeChanges,
    pub after: Option<BranchPoint>,
    pub rewritten: bool,
    pub then: Vec<Event>,
}

/// One pull request, or some commits without one.
struct Change {
    /// What is the same for every stack that it claims.
    template: UndeployedChange,
    changed: Changed,
    review: Result<Reviewed, NoReviewReason>,
}

struct Reviewed {
    review: Review,
    /// The stacks that were changed again after the review. It does not count for them.
    outdated: Claims,
    /// The approvals of people who have write access and are not the author.
    approvals: Vec<Approval>,
}

/// `named` is a pull request that the event names.
pub async fn read(
    branch_run: BranchRun<'_>,
    range: &Range,
    named: Option<&Pull>,
    known: &Known,
) -> github::Result<RangeChanges> {
    read_linked(branch_run, range, Links::find(branch_run, &range.history, named).await?, known).await
}

pub async fn read_linked(
    branch_run: BranchRun<'_>,
    range: &Range,
    links: Links<'_>,
    known: &Known,
) -> github::Result<RangeChanges> {
    branch_run.github.prefetch(&links.pulls.keys().copied().collect::<Vec<_>>()).await?;
    let mut changes = Vec::new();
    for (index, pull) in links.pulls.values() {
        changes.push(Change::of_pull(branch_run, range, *index, pull).await?);
    }
    for (first, last) in links.stretches() {
        changes.push(Change::of_commits(branch_run, range, first, last).await?);
    }
    if !unexplained(range, &changes).is_empty() {
        follow_renames(branch_run, range, &links, &mut changes).await?;
    }
    // A merge commit that was made by hand can change files that its pull request does not list.
    let rest = Changed::of(unexplained(range, &changes));
    if !rest.files.is_empty() {
        changes.push(Change::unreviewed(range.start() + 1, range.end.position, &range.end.commit, rest));
    }
    changes.sort_by_key(|change| change.template.position);
    let before = before(branch_run, range).await?;
    changes.iter_mut().for_each(|change| change.changed.before.clone_from(&before));

    let extents = changes.iter().map(|Change { template, changed, .. }| {
        (template.first_position.unwrap_or(template.position), template.position, changed)
    });
    let former = Former::read(branch_run, range, extents.collect(), known).await?;
    let promised = changes.iter().flat_map(|change| change.promised_stacks(branch_run, &former));
    let mut absent: BTreeSet<StackId> = promised.filter(|id| is_absent(branch_run, id)).collect();
    absent.extend(known.absent.iter().filter(|id| !former.renames.contains_key(*id)).cloned());
    let mut found = RangeChanges { former, ..RangeChanges::default() };
    for mut change in changes {
        let claims = change.claims(branch_run, &absent, &found.former);
        change.add_approvals(branch_run, &claims, &found.former).await?;
        found.strays.extend(change.strays(branch_run, &found.former));
        found.add(change, claims);
    }
    found.follow_reused_ids();
    for (id, resolved_at) in &known.states_resolved_at {
        let today = found.former.reused_ids.get(id).map_or(found.former.id_today(id), |rename| &rename.to).clone();
        found.use_up_reviews_until(*resolved_at, &today);
    }
    if range.after.is_none() || range.is_cut {
        found.floor = Some(range.end.position);
    }
    Ok(found)
}

/// The stacks as they were before the whole range. We do not work that out for each change in it.
async fn before(branch_run: BranchRun<'_>, range: &Range) -> github::Result<Option<Before>> {
    let Some(start) = range.after.as_ref().filter(|_| !range.changed.incomplete) else { return Ok(None) };
    let project = branch_run.run.project;
    let change = |file: &String| match project.repo.lists(file) {
        true => FileChange::Modified(file.clone()),
        false => FileChange::Removed(file.clone(), None),
    };
    let changes: Vec<FileChange> = range.changed.files.iter().map(change).collect();
    let earlier = project.earlier(&changes, async |file| branch_run.github.text_at(start, file).await).await?;
    Ok(earlier.map(|earlier| earlier.before))
}

impl RangeChanges {
    fn add(&mut self, change: Change, claims: BTreeMap<StackId, bool>) {
        for (id, direct) in claims {
            let undeployed = change.for_stack(&id, direct, &self.former);
            self.changes.entry(id).or_default().push(undeployed);
        }
        if change.template.first_position.is_some() {
            self.floor = self.floor.max(Some(change.template.position));
        }
        if let (Some(number), Ok(reviewed)) = (change.template.number(), change.review) {
            self.reviewed_at.insert(number, reviewed.review.written_at);
            self.records.insert(number, reviewed.review.record);
        }
    }

    /// Up to its rename, a change to an id that has been reused since was a change to the renamed stack.
    fn follow_reused_ids(&mut self) {
        for (old, Rename { at, to }) in &self.former.reused_ids {
            let of_old_id = self.changes.entry(old.clone()).or_default();
            let earlier: Vec<_> = of_old_id.extract_if(.., |change| change.position <= at.position).collect();
            let changes = self.changes.entry(to.clone()).or_default();
            changes.retain(|change| {
                change.position >= at.position || earlier.iter().all(|it| it.position != change.position)
            });
            for mut change in earlier.into_iter().filter(|change| change.position < at.position) {
                change.guards = self.former.guards_of(to, change.position);
                change.review.iter_mut().for_each(|reviewed| reviewed.former_id = Some(old.clone()));
                changes.push(change);
            }
            changes.sort_by_key(|change| change.position);
        }
    }

    /// For a stack whose unsaved state was restored or discarded at this time. A review from before then may create
    /// objects that exist already.
    pub fn use_up_reviews_until(&mut self, resolved_at: Timestamp, id: &StackId) {
        for change in self.changes.get_mut(id).into_iter().flatten() {
            if change.number().and_then(|number| self.reviewed_at.get(&number)).is_some_and(|at| *at <= resolved_at) {
                change.review_used_by = Some(JobId::unknown());
            }
        }
    }

    /// Gives every stack of the scope an unreviewed change, because the commits do not tell what changed.
    pub fn claim_every_stack(&mut self, branch_run: BranchRun<'_>, range: &Range, reason: NoReviewReason) {
        branch_run.run.log.say("The commits do not tell what changed since the last run, so every stack is previewed.");
        let undeployed = UndeployedChange {
            first_position: Some(Position::MIN),
            ..UndeployedChange::unreviewed(range.end.position, &range.end.commit, reason)
        };
        for stack in branch_run.run.stacks() {
            let guards = self.former.guards_of(&stack.id, range.end.position);
            self.changes.entry(stack.id.clone()).or_default().push(UndeployedChange { guards, ..undeployed.clone() });
        }
        self.floor = Some(range.end.position);
    }
}

impl Change {
    async fn of_pull(branch_run: BranchRun<'_>, range: &Range, index: usize, pull: &Pull) -> github::Result<Self> {
        let BranchRun { run, github, branch, .. } = branch_run;
        let changed = github.files(pull.number).await?.changed();
        let comments = github.comments(Thread::Pull(pull.number)).await?;
        let review = match Review::of(pull, &comments, run.scope, branch) {
            Ok(review) => Reviewed::new(branch_run, pull, review).await?,
            Err(reason) => Err(reason),
        };
        let template = UndeployedChange {
            pull: Some(MergedPull::unapproved(pull.number, pull.author.clone())),
            ..UndeployedChange::unreviewed(
                range.position(index),
                &range.history.mainline()[index].id,
                NoReviewReason::NoComment,
            )
        };
        Ok(Self { template, changed, review })
    }

    async fn of_commits(branch_run: BranchRun<'_>, range: &Range, first: usize, last: usize) -> github::Result<Self> {
        let mainline = range.history.mainline();
        let changed = match mainline[first].parents.first() {
            Some(parent) => branch_run.github.changed(parent, &mainline[last].id).await?,
            None => Changed::unknown(),
        };
        Ok(Self::unreviewed(range.position(first), range.position(last), &mainline[last].id, changed))
    }

    fn unreviewed(first: Position, last: Position, commit: &CommitId, changed: Changed) -> Self {
        let template = UndeployedChange {
            first_position: (first < last).then_some(first),
            ..UndeployedChange::unreviewed(last, commit, NoReviewReason::NoPullRequest)
        };
        Self { template, changed, review: Err(NoReviewReason::NoPullRequest) }
    }

    /// The stacks of this scope for which its review showed changes, or a failure.
    fn promised_stacks(&self, branch_run: BranchRun<'_>, former: &Former) -> Vec<StackId> {
        let Ok(Reviewed { review: Review { record, .. }, .. }) = &self.review else { return Vec::new() };
        let entries = record
            .stacks
            .iter()
            .filter(|entry| record.reviewed_diff(entry).is_none_or(|reviewed| reviewed.promised_a_deploy()));
        let named = entries.filter(|entry| !entry.has_short_id()).map(|entry| former.id_today(&entry.id));
        let has_short_ids = record.stacks.iter().any(Entry::has_short_id);
        let all = branch_run.run.stacks().map(|stack| &stack.id).take_while(|_| has_short_ids);
        let by_digest = all.filter(|id| record.entry(id).is_some_and(Entry::has_short_id));
        named.chain(by_digest).filter(|id| branch_run.run.scope.holds(id)).cloned().collect()
    }

    /// For each renamed stack whose review promised a deploy: the first file that this change has left in the old
    /// directory, and that no stack reads.
    fn strays(&self, branch_run: BranchRun<'_>, former: &Former) -> Vec<StrayFile> {
        let (run, Ok(Reviewed { review, .. })) = (branch_run.run, &self.review) else { return Vec::new() };
        let is_unread = |file: &&String| run.project.repo.is_file(file) && run.catalog().index.readers(file).is_empty();
        let stray = |(old, new): (&StackId, &StackId)| {
            review.stack(old).ok().filter(|reviewed| reviewed.promised_a_deploy() && run.scope.holds(new))?;
            let mut in_old =
                self.changed.files.iter().filter(|file| path::within(file, old.directory()) && !is_inert(file));
            Some(StrayFile { file: in_old.find(is_unread)?.clone(), old: old.clone(), new: new.clone() })
        };
        former.all_renames.iter().filter_map(stray).collect()
    }

    /// The stacks that it claims, and whether directly.
    fn claims(
        &self,
        branch_run: BranchRun<'_>,
        absent: &BTreeSet<StackId>,
        former: &Former,
    ) -> BTreeMap<StackId, bool> {
        let run = branch_run.run;
        let by_files = run.catalog().claims(&self.changed, run.scope);
        // If the review did not list a stack, then another change in the range must have changed its settings.
        let is_from_another_change = |id: &StackId, claim: &Claim| {
            matches!(claim, Claim::Settings(_))
                && self.review.as_ref().is_ok_and(|it| it.review.record.entry(id).is_none())
        };
        let mut claims: BTreeMap<StackId, bool> = by_files
            .iter()
            .map(|(id, claim)| (id.clone(), claim.is_direct() && !is_from_another_change(id, claim)))
            .collect();
        // Of a stack that is not checked out, or of the id that a stack had, we know only the directory.
        let moved_here = former.renames.iter().filter(|(_, new)| run.scope.holds(new));
        for id in absent.iter().chain(moved_here.map(|(old, _)| old)) {
            if self.changed.incomplete || self.changed.files.iter().any(|file| path::within(file, id.directory())) {
                claims.insert(former.id_today(id).clone(), true);
            }
        }
        if !former.watched_while_away.is_empty() {
            let of_ignored = run.catalog().index.claims(&self.changed);
            for id in &former.watched_while_away {
                let is_read = matches!(of_ignored.get(id), Some(Claim::Directory(_) | Claim::Named(_)));
                let is_in_directory = self.changed.files.iter().any(|file| path::within(file, id.directory()));
                claims.extend((is_read || is_in_directory).then(|| (id.clone(), true)));
            }
        }
        for (id, _) in former.guards_before(self.template.position) {
            claims.entry(id.clone()).or_insert(false);
        }
        // A stack that the review said would change is always previewed, even if the files no longer claim it.
        for id in self.promised_stacks(branch_run, former).into_iter().filter(|id| !run.project.ignores(id)) {
            claims.entry(id).or_insert(false);
        }
        claims
    }

    async fn add_approvals(
        &mut self,
        branch_run: BranchRun<'_>,
        claims: &BTreeMap<StackId, bool>,
        former: &Former,
    ) -> github::Result<()> {
        let run = branch_run.run;
        let (Ok(reviewed), Some(pull)) = (&mut self.review, &self.template.pull) else { return Ok(()) };
        // The change also reaches the dependents. A stack that is not checked out may turn out to need an approval.
        let mut reached = claims.keys().chain(run.catalog().graph.dependents(claims.keys()));
        let needs_approval = |id| {
            run.catalog().get(id).is_none_or(|stack| {
                stack.settings.require_approval || run.twins_of(stack).any(|twin| twin.settings.require_approval)
            })
        };
        if reached.any(|id| needs_approval(id) || former.needed_approval(id)) {
            reviewed.approvals = branch_run.valid_approvals(pull).await?;
        } else if !claims.is_empty() {
            // Only the audit needs them, and that is no reason to keep a stack from deploying.
            reviewed.approvals = branch_run.valid_approvals(pull).await.unwrap_or_default();
        }
        Ok(())
    }

    fn for_stack(&self, id: &StackId, direct: bool, former: &Former) -> UndeployedChange {
        let guards = former.guards_of(id, self.template.position);
        let mut undeployed = UndeployedChange { direct, guards, ..self.template.clone() };
        let Reviewed { review, outdated, approvals } = match &self.review {
            Ok(reviewed) => reviewed,
            Err(reason) => return UndeployedChange { review: Err(*reason), ..undeployed },
        };
        let is_listed = |id: &&StackId| review.record.entry(id).is_some();
        let former_id = former.ids_of(id).find(is_listed).filter(|_| !is_listed(&id));
        let listed_as = former_id.unwrap_or(id);
        undeployed.review = match outdated.contains_key(id) {
            true => Err(NoReviewReason::OtherCommit),
            false => review.stack(listed_as),
        };
        if let (Some(pull), Ok(reviewed)) = (&mut undeployed.pull, &mut undeployed.review) {
            reviewed.former_id = former_id.cloned();
            pull.approvers = review.approvers(listed_as, approvals);
            pull.approved = !pull.approvers.is_empty();
        }
        undeployed
    }
}

impl Reviewed {
    /// A review of an earlier commit of the pull request counts too, for the stacks that later commits did not touch.
    async fn new(
        branch_run: BranchRun<'_>,
        pull: &Pull,
        review: Review,
    ) -> github::Result<Result<Self, NoReviewReason>> {
        let BranchRun { run, github, .. } = branch_run;
        let mut outdated = Claims::new();
        if review.record.head != pull.head {
            let since = github.compare(&review.record.head, Revision::Commit(&pull.head)).await?;
            if !since.descends {
                return Ok(Err(NoReviewReason::OtherCommit));
            }
            outdated = run.catalog().claims(&since.changed, run.scope);
        }
        Ok(Ok(Self { review, outdated, approvals: Vec::new() }))
    }
}

/// The files that differ over the range, and that none of its changes lists.
fn unexplained<'r>(range: &'r Range, changes: &[Change]) -> Vec<&'r String> {
    if changes.iter().any(|change| change.changed.incomplete) {
        return Vec::new();
    }
    let explained: BTreeSet<&String> = changes.iter().flat_map(|change| &change.changed.files).collect();
    range.changed.files.iter().filter(|file| !explained.contains(file)).collect()
}

/// A pull request lists a file under its old name if the branch renamed it meanwhile. Its merge changes the new one.
async fn follow_renames(
    branch_run: BranchRun<'_>,
    range: &Range,
    links: &Links<'_>,
    changes: &mut [Change],
) -> github::Result<()> {
    let lists_a_vanished_file = |change: &&mut Change| !change.changed.files.is_subset(&range.changed.files);
    for change in changes.iter_mut().filter(lists_a_vanished_file).take(MOST_ASKED_FOR_RENAMES) {
        let Some((index, pull)) = change.template.number().and_then(|number| links.pulls.get(&number)) else {
            continue;
        };
        let Some(base) = range.history.mainline()[*index].parents.first() else { continue };
        for on_branch in branch_run.github.compare(&pull.head, Revision::Commit(base)).await?.file_changes {
            let FileChange::Renamed { from, to } = on_branch else { continue };
            // If the branch has moved a directory, git may move the files that the pull request adds to it too.
            let along = |file: &String| {
                let rest = file.strip_prefix(&path::child(path::parent(&from), ""))?;
                Some(path::child(path::parent(&to), rest)).filter(|moved| range.changed.files.contains(moved))
            };
            let vanished = change.changed.files.difference(&range.changed.files);
            let moved: Vec<String> = vanished.filter_map(along).collect();
            change.changed.files.extend(moved);
            if change.changed.files.contains(&from) {
                change.changed.files.insert(to);
            }
        }
    }
    Ok(())
}
