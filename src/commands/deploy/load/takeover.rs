//! A stack that comes from another scope brings its history along, and that scope's old jobs must leave it alone.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    changes::{self, NewCommits},
    former::Known,
    old_scope::OldScope,
    pushers,
    range::Range,
};
use crate::commands::{
    BranchRun, Run,
    deploy::{
        listing::{Listing, Reach},
        request::Trigger,
    },
    fault::RunFault,
};
use crate::core::ids::{CommitId, LogRecordId, StackId};
use crate::core::ledger::{
    BranchPoint, Event, EventBatch, Ledger, Position, RunPhase, StackEvent, StackHistory, UndeployedChange, log,
};
use crate::core::review::NoReviewReason;
use crate::core::stack::{LastSeen, Renames, Scope};
use crate::github::{self, LogName};

/// We read the changes that no scope has seen only if they are at most this many commits.
const LONGEST_GAP: Position = 100;

/// What a run takes over from other scopes.
#[derive(Default)]
pub struct Takeover {
    pub adopted: BTreeMap<StackId, StackHistory>,
    pub handovers: Vec<Handover>,
}

/// The record that tells another scope which of its stacks it has lost.
pub struct Handover {
    scope: Scope,
    record: EventBatch,
    /// The histories of those stacks, as they were when we copied them.
    copied: Vec<(StackId, StackHistory)>,
}

/// A stack that comes to our scope.
struct IncomingStack {
    /// The index of the scope that had it last.
    scope_index: usize,
    old_id: StackId,
    new_id: StackId,
}

/// Finds the stacks that have moved into our scope, and copies their histories. Their changes that no ledger has are
/// added to `new`. `own` is our ledger. `earlier_scope` is what our scope covered before, or `None` on its first run.
pub async fn find(
    trigger: Trigger<'_>,
    new: &mut NewCommits,
    own: Ledger,
    earlier_scope: Option<&Scope>,
) -> Result<Takeover, RunFault> {
    let BranchRun { run, github, branch, commit } = trigger.branch_run;
    let was_ours = |id: &StackId| earlier_scope.is_some_and(|it| it.holds(id)) && own.history(id).departure.is_none();
    let renamed = new.found.former.renames.iter().filter(|(_, id)| run.scope.holds(id));
    let all = run.stacks().map(|stack| (&stack.id, &stack.id)).chain(renamed);
    let mut ids: BTreeSet<(StackId, StackId)> =
        all.filter(|(old_id, _)| !was_ours(old_id)).map(|(old_id, new_id)| (old_id.clone(), new_id.clone())).collect();
    let mut takeover = Takeover::default();
    if ids.is_empty() {
        return Ok(takeover);
    }
    let mut old_scopes = Vec::new();
    for name in github.recent_scopes(branch).await?.into_iter().filter(|name| *name != run.scope.name) {
        old_scopes.extend(OldScope::read(trigger.branch_run, name, &new.range).await?);
    }
    let unseen_renames = old_scopes.iter().flat_map(|old_scope| old_scope.unseen_renames.clone());
    ids.extend(unseen_renames.filter(|(_, new_id)| run.scope.holds(new_id) && !was_ours(new_id)));
    let (head, own_index) = (new.range.end.position, old_scopes.len());
    old_scopes.push(OldScope::own(run.scope, own, head));
    let missed = find_missed_renames(trigger.branch_run, &old_scopes, &incoming_of(&old_scopes, &ids), new).await?;
    ids.extend(missed);
    let incoming = incoming_of(&old_scopes, &ids);

    add_unseen_changes(trigger, &old_scopes, &incoming, new).await?;
    add_unseen_deploys(run, &old_scopes, &incoming, new);
    for (index, old_scope) in old_scopes.iter().enumerate() {
        let (mut events, mut copied) = (Vec::new(), Vec::new());
        for IncomingStack { old_id, new_id, .. } in incoming.iter().filter(|stack| stack.scope_index == index) {
            let history = old_scope.ledger.history(old_id);
            let mut copy = history.for_other_ledger(head - old_scope.our_position, head);
            if old_scope.was_forced || (index == own_index && new.rewritten) {
                copy.void_reviews_after_forced_push();
                if !new.rewritten {
                    add_unknown_change(new, new_id, NoReviewReason::ForcedPush);
                }
            }
            if let Some(resolved_at) = history.state_resolved_at {
                new.found.use_up_reviews_until(resolved_at, new_id);
            }
            if history.departure.is_none() {
                let at = BranchPoint::new(old_scope.our_position, commit);
                // Our own landing may fail after this is stored. The next run must then still read the unseen changes.
                events.push(StackEvent::given_up(&at, LastSeen::default(), old_scope.known_through(old_id)).of(old_id));
                copied.push((old_id.clone(), history.clone()));
            }
            new.then.extend(old_scope.ledger.freezes.of(old_id).map(|freeze| Event::Frozen(freeze.following(new_id))));
            if index != own_index {
                let ours = old_scopes[own_index].ledger.freezes.of(new_id);
                let lifted = ours.filter(|freeze| old_scope.ledger.has_thawed(freeze, old_id));
                new.then.extend(lifted.map(|freeze| Event::Thawed(freeze.thaw_of(new_id))));
            }
            if *history == StackHistory::default() {
                continue;
            }
            if index != own_index {
                run.log.say(format!("`{new_id}` comes from another scope, and its history comes with it."));
                copy.note_applies_of(&old_scope.scope.name, old_id);
            }
            let copy = if old_id == new_id { copy } else { copy.reviewed_as(old_id) };
            let adopted = takeover.adopted.entry(new_id.clone()).or_default();
            adopted.absorb(copy);
            adopted.count_on_from(history);
        }
        let (phase, position) = (RunPhase::Deploying, old_scope.our_position);
        let record = EventBatch { phase, position, covers: Vec::new(), snapshot: None, events };
        takeover.handovers.extend((!record.events.is_empty()).then(|| Handover {
            scope: old_scope.scope.clone(),
            record,
            copied,
        }));
    }
    Ok(takeover)
}

/// Finds the scope that had each stack last. `ids` has pairs of an old id and today's. The last scope is our own.
fn incoming_of(old_scopes: &[OldScope], ids: &BTreeSet<(StackId, StackId)>) -> Vec<IncomingStack> {
    let own_index = old_scopes.len() - 1;
    let as_incoming = |(old_id, new_id): (StackId, StackId)| {
        // A rename inside our own ledger has an event of its own.
        let candidates = old_scopes.iter().enumerate().filter(|(index, _)| *index != own_index || old_id == new_id);
        // We copy from the scope that had the stack most recently. In a tie, the scope that took the stack wins over
        // the one that it was taken from.
        let rank = |(index, scope): (usize, &OldScope)| {
            let has_left = index == own_index || scope.ledger.history(&old_id).departure.is_some();
            Some((scope.commits_since_it_had(&old_id, &new_id)?, has_left, index))
        };
        let (.., scope_index) = candidates.filter_map(rank).min()?;
        let has_changed_scope =
            scope_index != own_index || old_scopes[scope_index].ledger.history(&old_id).departure.is_some();
        has_changed_scope.then_some(IncomingStack { scope_index, old_id, new_id })
    };
    ids.iter().cloned().filter_map(as_incoming).collect()
}

/// A stack can get a new id and a new scope in one change. If it moves on before that scope has run, its history is
/// still in the first scope, under the old id. So we look at the stacks as the last scope knew them, and give the
/// renames since then.
async fn find_missed_renames(
    branch_run: BranchRun<'_>,
    old_scopes: &[OldScope],
    incoming: &[IncomingStack],
    new: &mut NewCommits,
) -> github::Result<Renames> {
    let (catalog, mut missed) = (branch_run.run.catalog(), Renames::new());
    let is_given_up = |scope: &OldScope, id: &StackId| {
        scope.ledger.history(id).departure.as_ref().is_some_and(|it| it.known_through.is_some())
    };
    let has_stranded_history =
        |scope: &OldScope| scope.ledger.histories().any(|(id, _)| is_given_up(scope, id) && catalog.get(id).is_none());
    let Some(own) = old_scopes.last().filter(|_| old_scopes.iter().any(has_stranded_history)) else {
        return Ok(missed);
    };
    let mut by_commit: BTreeMap<&CommitId, BTreeSet<&StackId>> = BTreeMap::new();
    for IncomingStack { scope_index, old_id, new_id } in incoming.iter().filter(|it| it.old_id == it.new_id) {
        if let Some(commit) = old_scopes[*scope_index].known_through(old_id) {
            by_commit.entry(commit).or_default().insert(new_id);
        }
    }
    for (commit, ids) in by_commit {
        let known = branch_run.stacks_before(commit, &branch_run.compare_since(commit).await?).await?;
        missed.extend(known.renames(catalog).into_iter().filter(|(_, id)| ids.contains(id)));
        // If that scope knew the new id, it has taken the history over, and the copy that we have kept is out of date.
        let was_taken_over = |(old, id): &(&StackId, &StackId)| {
            is_given_up(own, old) && ids.contains(id) && known.stacks.contains_key(*id)
        };
        for (old, _) in new.found.former.renames.iter().filter(was_taken_over) {
            new.then.push(StackEvent::Removed { position: new.range.end.position, departure: None }.of(old));
        }
    }
    Ok(missed)
}

/// The old scope's last runs may have been dropped, or no scope may have had the stack for a while.
async fn add_unseen_changes(
    trigger: Trigger<'_>,
    old_scopes: &[OldScope],
    incoming: &[IncomingStack],
    new: &mut NewCommits,
) -> github::Result<()> {
    let mut by_start: BTreeMap<&CommitId, BTreeSet<&StackId>> = BTreeMap::new();
    for IncomingStack { scope_index, old_id, new_id } in incoming {
        let start =
            old_scopes[*scope_index].known_through(old_id).filter(|start| new.range.position_of(start).is_none());
        if let Some(start) = start {
            by_start.entry(start).or_default().insert(new_id);
        }
    }
    for (start, ids) in by_start {
        let range = Range::ending_at(new.range.end.clone(), start, trigger.branch_run.compare_since(start).await?);
        if range.length() > LONGEST_GAP {
            ids.iter().for_each(|id| add_unknown_change(new, id, NoReviewReason::NoPullRequest));
        } else if range.after.is_some() && range.length() > new.range.length() {
            let mut unseen = changes::read(trigger.branch_run, &range, None, &Known::default()).await?;
            pushers::add(trigger, &range, &mut unseen.changes).await?;
            new.found.reviewed_at.extend(unseen.reviewed_at);
            // Commits without a pull request count as one change, which may reach into the run's own range.
            let begins_earlier = |it: &UndeployedChange| it.first_position.unwrap_or(it.position) <= new.range.start();
            for id in ids {
                let earlier = unseen.changes.remove(id).into_iter().flatten().filter(begins_earlier);
                new.found.changes.entry(id.clone()).or_default().splice(0..0, earlier);
            }
        }
    }
    new.found.changes.retain(|_, changes| !changes.is_empty());
    Ok(())
}

/// When a stack and its dependency come into one scope, `other_scopes::read` no longer looks at that dependency.
/// So we record here each deploy of it that the stack's old scope has missed. The last of `old_scopes` is our own scope.
fn add_unseen_deploys(run: &Run<'_>, old_scopes: &[OldScope], incoming: &[IncomingStack], new: &mut NewCommits) {
    let sources: BTreeMap<&StackId, (usize, &StackId)> =
        incoming.iter().map(|it| (&it.new_id, (it.scope_index, &it.old_id))).collect();
    let source = |id| sources.get(id).copied().unwrap_or((old_scopes.len() - 1, id));
    for stack in run.stacks().filter(|stack| !stack.settings.destroy) {
        for dependency in stack.settings.depends_on.iter().filter(|id| run.scope.holds(id)) {
            let ((stack_scope, _), (dependency_scope, former_id)) = (source(&stack.id), source(dependency));
            let (seen, history) = (
                old_scopes[stack_scope].ledger.foreign_revision(former_id),
                old_scopes[dependency_scope].ledger.history(former_id),
            );
            if stack_scope != dependency_scope && history.may_have_deployed_since(seen) {
                let deploy = history.deploys_since(seen, dependency, new.range.end.position);
                new.then.push(StackEvent::DependencyDeployed(deploy).of(&stack.id));
            }
        }
    }
}

/// For a stack whose code may have changed in a way that the commits do not tell us.
fn add_unknown_change(new: &mut NewCommits, id: &StackId, reason: NoReviewReason) {
    let change = UndeployedChange::unreviewed(new.range.end.position, &new.range.end.commit, reason);
    let change = UndeployedChange { first_position: Some(Position::MIN), ..change };
    new.found.changes.entry(id.clone()).or_default().push(change);
}

impl Handover {
    /// Stores the record, after which no job of that scope begins an apply of those stacks. One may have done so since
    /// we copied their histories, so we then read the log again. Gives whether our copies still hold.
    pub async fn store(self, BranchRun { github, branch, commit, .. }: BranchRun<'_>) -> Result<bool, RunFault> {
        let name = LogName { scope: &self.scope, branch };
        let LogRecordId(ours) = github.append_to_log(name, commit, self.record).await?.id;
        let listing = Listing::read(github, name, Reach::ToLastFinishedRun).await?;
        let just_before = log::replay(&listing.records, LogRecordId(ours.saturating_sub(1)));
        Ok(self.copied.iter().all(|(id, history)| just_before.history(id) == history))
    }
}
