//! A stack that comes from another scope brings its history along, and that scope's old jobs must leave it alone.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    changes::{self, NewCommits},
    former::Known,
    giver::Giver,
    pushers,
    range::Range,
};
use crate::commands::{BranchRun, Run, deploy::request::Trigger, fault::RunFault};
use crate::core::ids::{CommitId, StackId};
use crate::core::ledger::{
    BranchPoint, EventBatch, Ledger, Position, RunPhase, StackEvent, StackHistory, UndeployedChange,
};
use crate::core::review::NoReviewReason;
use crate::core::stack::Scope;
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
}

/// A stack that comes to our scope.
struct Arrival {
    /// The index of the scope that had it last.
    giver: usize,
    /// The id that it had there, and the id that it has here.
    theirs: StackId,
    ours: StackId,
}

/// `own` is our ledger, and `earlier_scope` what our scope covered before, unless this is its first run.
/// Whatever no scope has seen of the stacks is added to `new`.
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
        all.filter(|(theirs, _)| !was_ours(theirs)).map(|(theirs, ours)| (theirs.clone(), ours.clone())).collect();
    let mut takeover = Takeover::default();
    if ids.is_empty() {
        return Ok(takeover);
    }
    let mut givers = Vec::new();
    for name in github.recent_scopes(branch).await?.into_iter().filter(|name| *name != run.scope.name) {
        givers.extend(Giver::read(trigger.branch_run, name, &new.range).await?);
    }
    let unseen_renames = givers.iter().flat_map(|giver| giver.unseen_renames.clone());
    ids.extend(unseen_renames.filter(|(_, ours)| run.scope.holds(ours) && !was_ours(ours)));
    // Our own ledger comes last, so that it loses a tie: the other scope has had the stack since we lost it.
    let (head, own_index) = (new.range.end.position, givers.len());
    givers.push(Giver::own(run.scope, own, head));
    let arrival = |ids: (StackId, StackId)| {
        // A rename inside our own ledger has an event of its own.
        let candidates = givers.iter().enumerate().filter(|(index, _)| *index != own_index || ids.0 == ids.1);
        let (_, giver) = candidates.filter_map(|(index, it)| Some((it.commits_since_it_had(&ids)?, index))).min()?;
        let is_news = giver != own_index || givers[giver].ledger.history(&ids.0).departure.is_some();
        is_news.then_some(Arrival { giver, theirs: ids.0, ours: ids.1 })
    };
    let arrivals: Vec<Arrival> = ids.into_iter().filter_map(arrival).collect();

    add_unseen_changes(trigger, &givers, &arrivals, new).await?;
    add_unseen_deploys(run, &givers, &arrivals, new);
    for (index, giver) in givers.iter().enumerate() {
        let mut events = Vec::new();
        for Arrival { theirs, ours, .. } in arrivals.iter().filter(|arrival| arrival.giver == index) {
            let history = giver.ledger.history(theirs);
            let mut copy = history.for_other_ledger(head - giver.our_position, head);
            if giver.was_forced {
                copy.void_reviews_after_forced_push();
                if !new.rewritten {
                    add_unknown_change(new, ours, NoReviewReason::ForcedPush);
                }
            }
            if history.departure.is_none() {
                events.push(StackEvent::departed(&BranchPoint::new(giver.our_position, commit), None, None).of(theirs));
            }
            if *history == StackHistory::default() {
                continue;
            }
            if index != own_index {
                run.log.say(format!("`{ours}` comes from another scope, and its history comes with it."));
                copy.note_applies_of(&giver.scope.name, theirs);
            }
            let copy = if theirs == ours { copy } else { copy.reviewed_as(theirs) };
            takeover.adopted.entry(ours.clone()).or_default().absorb(copy);
        }
        let (phase, position) = (RunPhase::Deploying, giver.our_position);
        let record = EventBatch { phase, position, covers: Vec::new(), snapshot: None, events };
        takeover.handovers.extend((!record.events.is_empty()).then(|| Handover { scope: giver.scope.clone(), record }));
    }
    Ok(takeover)
}

/// The old scope's last runs may have been dropped, or no scope may have had the stack for a while.
async fn add_unseen_changes(
    trigger: Trigger<'_>,
    givers: &[Giver],
    arrivals: &[Arrival],
    new: &mut NewCommits,
) -> github::Result<()> {
    let mut by_start: BTreeMap<&CommitId, BTreeSet<&StackId>> = BTreeMap::new();
    for Arrival { giver, theirs, ours } in arrivals {
        let start = givers[*giver].known_through(theirs).filter(|start| new.range.position_of(start).is_none());
        if let Some(start) = start {
            by_start.entry(start).or_default().insert(ours);
        }
    }
    for (start, ids) in by_start {
        let range = Range::ending_at(new.range.end.clone(), start, trigger.branch_run.compare_since(start).await?);
        if range.length() > LONGEST_GAP {
            ids.iter().for_each(|id| add_unknown_change(new, id, NoReviewReason::NoPullRequest));
        } else if range.after.is_some() && range.length() > new.range.length() {
            let mut unseen = changes::read(trigger.branch_run, &range, None, &Known::default()).await?.changes;
            pushers::add(trigger, &range, &mut unseen).await?;
            for id in ids {
                let earlier = unseen.remove(id).into_iter().flatten().filter(|it| it.position <= new.range.start());
                new.found.changes.entry(id.clone()).or_default().splice(0..0, earlier);
            }
        }
    }
    new.found.changes.retain(|_, changes| !changes.is_empty());
    Ok(())
}

/// If a stack and its dependency were in different scopes, the stack's scope may not have learnt of the last deploys.
/// From now on they share a ledger, so nothing else would tell it. The last of `givers` is our own scope.
fn add_unseen_deploys(run: &Run<'_>, givers: &[Giver], arrivals: &[Arrival], new: &mut NewCommits) {
    let sources: BTreeMap<&StackId, (usize, &StackId)> =
        arrivals.iter().map(|it| (&it.ours, (it.giver, &it.theirs))).collect();
    let source = |id| sources.get(id).copied().unwrap_or((givers.len() - 1, id));
    for stack in run.stacks().filter(|stack| !stack.settings.destroy) {
        for dependency in stack.settings.depends_on.iter().filter(|id| run.scope.holds(id)) {
            let ((reader, _), (writer, old_id)) = (source(&stack.id), source(dependency));
            let (seen, history) =
                (givers[reader].ledger.foreign_revision(old_id), givers[writer].ledger.history(old_id));
            if reader != writer && history.has_deployed_since(seen) {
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
    pub async fn store(self, branch_run: BranchRun<'_>) -> github::Result<()> {
        let name = LogName { scope: &self.scope, branch: branch_run.branch };
        branch_run.github.append_to_log(name, branch_run.commit, self.record).await.map(drop)
    }
}
