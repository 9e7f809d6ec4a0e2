//! A stack that comes from another scope brings its history along, and that scope's old jobs must leave it alone.

use std::collections::BTreeMap;

use super::{
    changes::{self, NewCommits},
    former::Known,
    pushers,
    range::Range,
};
use crate::commands::{
    BranchRun,
    deploy::{
        listing::{Listing, Reach},
        request::Trigger,
    },
    fault::RunFault,
};
use crate::core::globs::Globs;
use crate::core::ids::StackId;
use crate::core::ledger::{
    BranchPoint, EventBatch, Ledger, Position, RunPhase, StackEvent, StackHistory, UndeployedChange,
};
use crate::core::review::NoReviewReason;
use crate::core::stack::Scope;
use crate::github::{self, LogName, Revision};
use crate::log::Level;

const UNREADABLE: &str =
    "A later release has written to the ledger of another scope, so this run takes over no history from that scope.";

/// We read the changes that neither scope has seen only if the other scope's last run is at most this many commits back.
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

/// Another scope, which may have had some of our stacks.
struct Giver {
    scope: Scope,
    knows_its_globs: bool,
    ledger: Ledger,
    /// The commits since the ledger's head, with the positions of our ledger.
    /// It is `None` unless that head is an ancestor of our commit.
    since: Option<Range>,
    /// The position of our commit in its ledger.
    our_position: Position,
    /// A forced push has taken its head off the branch.
    was_forced: bool,
}

/// The scope as its log last knew it. It is `None` if the log does not say.
pub fn scope_of(name: &str, listing: &Listing, ledger: &Ledger) -> Option<Scope> {
    let of_last_run = || listing.records.iter().rev().find_map(|record| record.finished_scope_globs());
    Some(Scope { name: name.to_owned(), stacks: Globs::new(ledger.covers.as_deref().or_else(of_last_run)?).ok()? })
}

/// `was_ours` says whether our scope had an id before. The changes that neither scope has seen are added to `new`.
pub async fn find(
    trigger: Trigger<'_>,
    new: &mut NewCommits,
    was_ours: impl Fn(&StackId) -> bool,
) -> Result<Takeover, RunFault> {
    let BranchRun { run, github, branch, commit } = trigger.branch_run;
    // Each is the id that another scope may know a stack by, with the id that the stack has here.
    let renamed = new.found.former.renames.iter().filter(|(_, id)| run.scope.holds(id));
    let arrivals = run.stacks().map(|stack| (&stack.id, &stack.id)).chain(renamed);
    let arrivals: Vec<(StackId, StackId)> =
        arrivals.filter(|(theirs, _)| !was_ours(theirs)).map(|(theirs, ours)| (theirs.clone(), ours.clone())).collect();
    let mut takeover = Takeover::default();
    if arrivals.is_empty() {
        return Ok(takeover);
    }
    let mut givers = Vec::new();
    for name in github.recent_scopes(branch).await?.into_iter().filter(|name| *name != run.scope.name) {
        givers.extend(Giver::read(trigger.branch_run, name, &new.range).await?);
    }
    let mut by_giver: BTreeMap<usize, Vec<(StackId, StackId)>> = BTreeMap::new();
    for arrival in arrivals {
        let holders =
            givers.iter().enumerate().filter_map(|(index, it)| Some((it.commits_since_it_had(&arrival)?, index)));
        holders.min().into_iter().for_each(|(_, last)| by_giver.entry(last).or_default().push(arrival.clone()));
    }
    for (index, arrivals) in by_giver {
        let giver = &givers[index];
        giver.add_unseen_changes(trigger, &arrivals, new).await?;
        let (head, mut events) = (new.range.end.position, Vec::new());
        for (theirs, ours) in arrivals {
            let history = giver.ledger.history(&theirs);
            let mut copy = history.for_other_ledger(head - giver.our_position, head);
            if giver.was_forced {
                copy.void_reviews_after_forced_push();
                note_forced_push(new, &ours);
            }
            if history.departure.is_none() {
                events
                    .push(StackEvent::departed(&BranchPoint::new(giver.our_position, commit), None, None).of(&theirs));
            }
            if *history != StackHistory::default() {
                run.log.say(format!("`{ours}` comes from another scope, and its history comes with it."));
                let copy = if theirs == ours { copy } else { copy.reviewed_as(&theirs) };
                takeover.adopted.entry(ours).or_default().absorb(copy);
            }
        }
        let (phase, position) = (RunPhase::Deploying, giver.our_position);
        let record = EventBatch { phase, position, covers: Vec::new(), snapshot: None, events };
        takeover.handovers.extend((!record.events.is_empty()).then(|| Handover { scope: giver.scope.clone(), record }));
    }
    Ok(takeover)
}

/// The stack may have deployed a commit that is gone, although our own range shows no forced push.
fn note_forced_push(new: &mut NewCommits, id: &StackId) {
    if !new.rewritten {
        let end = &new.range.end;
        let change = UndeployedChange::unreviewed(end.position, &end.commit, NoReviewReason::ForcedPush);
        let change = UndeployedChange { first_position: Some(Position::MIN), ..change };
        new.found.changes.entry(id.clone()).or_default().push(change);
    }
}

impl Handover {
    pub async fn store(self, branch_run: BranchRun<'_>) -> github::Result<()> {
        let name = LogName { scope: &self.scope, branch: branch_run.branch };
        branch_run.github.append_to_log(name, branch_run.commit, self.record).await.map(drop)
    }
}

impl Giver {
    /// Gives `None` for a scope that has no ledger. `ours` is the range that our own run adds.
    async fn read(branch_run: BranchRun<'_>, name: String, ours: &Range) -> Result<Option<Self>, RunFault> {
        let BranchRun { github, branch, commit, .. } = branch_run;
        let unknown = Scope { name, ..Scope::default() };
        let listing = match Listing::read(github, LogName { scope: &unknown, branch }, Reach::ToLastFinishedRun).await {
            // Users go back to an older release by switching to a new scope. So we must carry on even if a later
            // release has written the old scope's log.
            Err(RunFault::OlderRelease) => {
                branch_run.run.log.annotate(Level::Warning, UNREADABLE, None);
                return Ok(None);
            }
            listing => listing?,
        };
        let ledger = listing.ledger();
        let Some(head) = ledger.head.clone() else { return Ok(None) };
        let since = Range::ending_at(ours.end.clone(), &head.commit, branch_run.compare_since(&head.commit).await?);
        let is_behind = since.after.is_some() && since.length() > 0;
        let distance = if is_behind {
            Some(since.length())
        } else {
            let ahead =
                Range::ending_at(head.clone(), commit, github.compare(commit, Revision::Commit(&head.commit)).await?);
            (ahead.after.is_some() && since.length() == 0).then(|| -ahead.length())
        };
        let scope = scope_of(&unknown.name, &listing, &ledger);
        Ok(Some(Self {
            knows_its_globs: scope.is_some(),
            scope: scope.unwrap_or(unknown),
            ledger,
            since: is_behind.then_some(since),
            // After a forced push neither commit leads to the other. We then put its head just before our own commits.
            our_position: head.position + distance.unwrap_or(ours.length().max(1)),
            was_forced: distance.is_none(),
        }))
    }

    /// How many commits ago the scope last had the stack.
    /// It is `None` if it never had it, or still has it under the same id at our commit or a later one.
    fn commits_since_it_had(&self, (theirs, ours): &(StackId, StackId)) -> Option<Position> {
        let history = self.ledger.history(theirs);
        if let Some(gone_at) = history.gone_at.as_ref().filter(|_| history.departure.is_some()) {
            return (self.ledger.id_today(theirs) == theirs).then_some(self.our_position - gone_at.position);
        }
        let distance = self.our_position - self.ledger.head.as_ref()?.position;
        let holds_it = self.knows_its_globs && self.scope.holds(theirs);
        let still_has_it = holds_it && distance <= 0 && theirs == ours;
        ((holds_it || *history != StackHistory::default()) && !still_has_it).then_some(distance)
    }

    /// Its last runs may have been dropped, so there can be changes after its head and before our own range.
    async fn add_unseen_changes(
        &self,
        trigger: Trigger<'_>,
        arrivals: &[(StackId, StackId)],
        new: &mut NewCommits,
    ) -> github::Result<()> {
        let has_a_gap = |range: &&Range| (new.range.length() + 1..=LONGEST_GAP).contains(&range.length());
        let Some(range) = self.since.as_ref().filter(has_a_gap) else { return Ok(()) };
        let mut unseen = changes::read(trigger.branch_run, range, None, &Known::default()).await?.changes;
        pushers::add(trigger, range, &mut unseen).await?;
        for (_, id) in arrivals {
            let earlier = unseen.remove(id).into_iter().flatten().filter(|change| change.position <= new.range.start());
            new.found.changes.entry(id.clone()).or_default().splice(0..0, earlier);
        }
        new.found.changes.retain(|_, changes| !changes.is_empty());
        Ok(())
    }
}
