//! Finds the position of the run's commit, and adds the changes up to that commit to the ledger.

use super::{
    changes::{self, NewCommits, RangeChanges},
    first_run,
    former::Known,
    old_scope, pushers,
    range::Range,
    takeover::{self, Handover, Takeover},
};
use crate::commands::{
    BranchRun,
    deploy::{journal::Journal, request::Trigger},
    fault::RunFault,
};
use crate::core::deploy::{Refusal, RunPosition};
use crate::core::ids::{CommitId, StackId};
use crate::core::ledger::{BranchPoint, Event, Landing, Position, StackEvent};
use crate::core::review::NoReviewReason;
use crate::core::stack::LastSeen;
use crate::github::{self, Comparison, Revision};

/// Why a run ends before any tool has started.
#[derive(Debug)]
pub enum Halt {
    /// A forced push has taken the run's commit off the branch, which has another tip now.
    Dropped {
        branch: String,
        tip: CommitId,
    },
    /// The ledger cannot place the run's commit, and leaves every stack to this later one.
    Overtaken(CommitId),
    Refused(Refusal),
    Fault(RunFault),
}

impl Halt {
    /// What we tell the person who gave a command. A fault is no refusal.
    pub fn into_refusal(self) -> Result<Refusal, RunFault> {
        match self {
            Self::Dropped { branch, .. } => Ok(Refusal::OffBranch(branch)),
            Self::Overtaken(by) => Ok(Refusal::Behind(by)),
            Self::Refused(refusal) => Ok(refusal),
            Self::Fault(fault) => Err(fault),
        }
    }
}

impl<Fault: Into<RunFault>> From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault.into())
    }
}

#[derive(Default)]
pub struct Located {
    pub at: RunPosition,
    /// The run adds commits to the ledger, which another run may be doing at the same time.
    pub adds_commits: bool,
    /// What the run must store in the logs of other scopes.
    pub handovers: Vec<Handover>,
}

pub async fn find(journal: &Journal<'_>, trigger: Trigger<'_>) -> Result<Located, Halt> {
    let branch_run = trigger.branch_run;
    // We read the branch after the log, so that the branch has the commit of every record.
    let ahead = require_on_branch(branch_run).await?;
    let tip = ahead.commits.last().map(|commit| commit.id.clone());
    let at_tip = branch_run.stacks_at_tip(&ahead).await?;
    let before = trigger.commit_before().await?;
    let head = journal.ledger().head.clone();
    let is_later = |commit: &CommitId| ahead.commits.iter().any(|later| later.id == *commit);
    // Another scope takes a stack over at its own commit, which may be after our head.
    let taken_over: Vec<BranchPoint> = {
        let ledger = journal.ledger();
        let points = branch_run.run.stacks().filter_map(|stack| ledger.history(&stack.id).gone_at.clone());
        points
            .filter(|at| head.as_ref().is_some_and(|head| at.position > head.position) && !is_later(&at.commit))
            .collect()
    };
    let (reached, new_commits) = match head {
        Some(head) if head.commit == *branch_run.commit && taken_over.is_empty() => (head, None),
        Some(head) if is_later(&head.commit) => {
            let since_ours = Range::ending_at(head.clone(), branch_run.commit, ahead);
            if since_ours.after.is_none() || journal.ledger().superseding_all(since_ours.start()).is_some() {
                return Err(Halt::Overtaken(head.commit));
            }
            (BranchPoint::new(since_ours.start(), branch_run.commit), None)
        }
        Some(head) => {
            let comparison = branch_run.compare_since(&head.commit).await?;
            // After a forced push, the run of an old commit must not move the head back: later commits would land twice.
            if let Some(tip) = tip.clone().filter(|_| !comparison.descends && comparison.commits.is_empty()) {
                return Err(Halt::Overtaken(tip));
            }
            (head.clone(), Some(read_since_head(journal, trigger, head, comparison, &taken_over).await?))
        }
        None => {
            let listing = journal.listing().clone();
            if let Some(later) = listing.records.iter().find(|record| is_later(&record.commit)) {
                return Err(Halt::Overtaken(later.commit.clone()));
            }
            let (reached, new_commits) = first_run::begin_ledger(trigger, &listing, before.as_ref()).await?;
            (reached, Some(new_commits))
        }
    };
    let mut located = record_commits(journal, trigger, before, reached, new_commits).await?;
    (located.at.tip, located.at.at_tip) = (tip, at_tip);
    Ok(located)
}

/// Compares the run's commit with the branch's tip.
pub async fn require_on_branch(branch_run: BranchRun<'_>) -> Result<Comparison, Halt> {
    let ahead = branch_run.compare_with_tip().await?;
    if ahead.descends {
        return Ok(ahead);
    }
    let tip = ahead.commits.last().map_or(branch_run.commit, |commit| &commit.id).clone();
    Err(Halt::Dropped { branch: branch_run.branch.to_owned(), tip })
}

/// Reads the commits between the ledger's head and the run's own commit.
///
/// `taken_over` has the commits after that head at which other scopes took stacks of ours. If one of them is not among
/// the new commits, a forced push has taken it off the branch, although our own head is still there.
async fn read_since_head(
    journal: &Journal<'_>,
    trigger: Trigger<'_>,
    head: BranchPoint,
    comparison: Comparison,
    taken_over: &[BranchPoint],
) -> github::Result<NewCommits> {
    let is_lost = |at: &&BranchPoint| comparison.commits.iter().all(|commit| commit.id != at.commit);
    let lost = taken_over.iter().filter(is_lost).map(|at| at.position).max();
    let (branch_run, was_forced) = (trigger.branch_run, !comparison.descends || (lost.is_some() && !comparison.cut));
    let mut range = Range::ending_at(BranchPoint::new(0, branch_run.commit), &head.commit, comparison);
    range.end.position = lost.unwrap_or(head.position) + range.length().max(1);
    let known = Known::of(branch_run, &journal.ledger());
    let mut found = changes::read(branch_run, &range, trigger.known_pull(), &known).await?;
    let rewritten = was_forced || range.is_cut;
    if rewritten {
        let reason = if was_forced { NoReviewReason::ForcedPush } else { NoReviewReason::NoPullRequest };
        found.claim_every_stack(branch_run, &range, reason);
    } else {
        branch_run.run.log.say(format!("The ledger was last brought up to {}.", head.commit.short()));
    }
    Ok(NewCommits { range, found, after: Some(head), rewritten, then: Vec::new() })
}

/// Records the new commits, and works out which changes the run is responsible for.
/// `reached` is the newest commit, up to the run's own, that earlier runs have put into the ledger.
async fn record_commits(
    journal: &Journal<'_>,
    trigger: Trigger<'_>,
    before: Option<CommitId>,
    reached: BranchPoint,
    new_commits: Option<NewCommits>,
) -> Result<Located, RunFault> {
    let position = new_commits.as_ref().map_or(reached.position, |new| new.range.end.position);
    let mut located = Located::default();
    (located.at.position, located.at.own_after) = (position, position);
    let mut before_position = None;
    if let Some(new) = new_commits {
        before_position = before.as_ref().and_then(|before| new.range.position_of(before));
        before_position = before_position.or(new.rewritten.then_some(reached.position));
        land(journal, trigger, new, &mut located).await?;
    }
    if trigger.push.is_none() {
        return Ok(located);
    }
    let at = &mut located.at;
    if let (None, Some(before)) = (before_position, &before) {
        // An earlier run has put some or all of this push into the ledger.
        let comparison = trigger.branch_run.github.compare(before, Revision::Commit(&reached.commit)).await?;
        let range = Range::ending_at(reached, before, comparison);
        let known = Known::of(trigger.branch_run, &journal.ledger()).for_a_second_reading();
        let mut found = changes::read(trigger.branch_run, &range, trigger.known_pull(), &known).await?;
        pushers::add(trigger, &range, &mut found.changes).await?;
        for (id, changes) in &mut found.changes {
            journal.ledger().history(id).keep_stored_reviews(changes);
        }
        journal.record([Event::Reread { after: range.start(), changes: found.changes.clone() }]);
        at.own_push = found.changes;
        at.records.extend(found.records);
        at.strays.extend(found.strays);
        before_position = Some(range.start());
    }
    // The run is also responsible for earlier pushes whose own runs were dropped, or did not get to their end.
    let finished = journal.ledger().newest_finished.unwrap_or(Position::MIN);
    at.own_after = finished.min(before_position.unwrap_or(position)).min(position - 1);
    Ok(located)
}

/// Records the landing, with the histories that follow their stacks to a new id or into this scope.
async fn land(
    journal: &Journal<'_>,
    trigger: Trigger<'_>,
    mut new: NewCommits,
    located: &mut Located,
) -> Result<(), RunFault> {
    let scope = trigger.branch_run.run.scope;
    pushers::add(trigger, &new.range, &mut new.found.changes).await?;
    let (ledger, listing) = (journal.ledger().clone(), journal.listing().clone());
    let earlier_scope = old_scope::scope_of(&scope.name, &listing, &ledger).unwrap_or_else(|| scope.clone());
    // The stacks that we give up are marked here, because only now do we know up to which commit we had them.
    if let Some(last) = &new.after {
        let is_given_up =
            |id: &StackId| earlier_scope.holds(id) && !scope.holds(id) && ledger.history(id).departure.is_none();
        let catalog = trigger.branch_run.run.catalog();
        let left_out = catalog.stacks().iter().filter(|stack| is_given_up(&stack.id));
        let left_out = left_out.map(|stack| (&stack.id, LastSeen::of(stack, None)));
        let is_renamed_away = |(old, id): &(&StackId, &StackId)| {
            earlier_scope.holds(old) && !scope.holds(id) && ledger.history(old).departure.is_none()
        };
        let renamed_away = new.found.former.renames.iter().filter(is_renamed_away);
        // By its state we recognise such a stack if it comes back under the new id.
        let by_state = |id| LastSeen { state: catalog.get(id).and_then(|it| it.state_location), ..LastSeen::default() };
        for (id, last_seen) in left_out.chain(renamed_away.map(|(old, id)| (old, by_state(id)))) {
            new.then.push(StackEvent::given_up(&new.range.end, last_seen, Some(&last.commit)).of(id));
        }
    }
    let earlier_scope = Some(&earlier_scope).filter(|_| !listing.records.is_empty());
    let Takeover { adopted, handovers } = takeover::find(trigger, &mut new, ledger, earlier_scope).await?;
    located.at.taken_over = adopted.keys().cloned().collect();

    let NewCommits {
        range,
        found: RangeChanges { changes, floor, records, former, strays, .. },
        after,
        rewritten,
        mut then,
    } = new;
    for (old, id) in former.renames.iter().filter(|(_, id)| scope.holds(id)) {
        trigger.branch_run.run.log.say(format!("`{old}` is renamed to `{id}`, and its history goes with it."));
        then.push(StackEvent::renamed(&range.end, id).of(old));
    }
    let first = former.renames_of_reused_ids();
    let covers = Some(scope.stacks.patterns().to_vec()).filter(|globs| journal.ledger().covers.as_ref() != Some(globs));
    let (after, after_position) = after.map(|head| (head.commit, head.position)).unzip();
    let landing =
        Landing { after, after_position, head: range.end, changes, rewritten, floor, covers, adopted, first, then };
    journal.record([Event::Landed(landing.into())]);
    (located.adds_commits, located.handovers, located.at.strays) = (true, handovers, strays);
    (located.at.records, located.at.vanished, located.at.renames) = (records, former.vanished, former.all_renames);
    Ok(())
}
