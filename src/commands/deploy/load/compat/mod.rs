//! Takes over from version 1 of the log, which had no ledger. It only listed the stacks that each run left undeployed.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    changes::{self, RangeChanges},
    former::Known,
    range::{Range, RangeSearch, parent_of_merge},
};
use crate::commands::{
    BranchRun,
    deploy::listing::{Listing, Reach},
    fault::RunFault,
};
use crate::core::compat::log::{Finished, Open};
use crate::core::gate::Blocker;
use crate::core::ids::{CommitId, PullNumber, StackId};
use crate::core::ledger::{
    BranchPoint, ChangesByStack, Event, LogRecord, MergedPull, Position, PreviewedAt, StackEvent, UndeployedChange,
    UpstreamDeploy,
};
use crate::core::review::{NoReviewReason, Pull};
use crate::core::state::State;
use crate::github::{self, Revision};

/// The records of version 1 in a log that has no ledger yet. A new repository has none.
pub struct OlderLog<'r> {
    records: &'r [LogRecord],
    /// The finished run that is furthest along the branch. It is not the newest record if an old job ran again.
    last: Option<(&'r LogRecord, &'r Finished)>,
}

impl<'r> OlderLog<'r> {
    /// If a run has finished, the search ends with the range that begins after that run's commit.
    pub async fn read(records: &'r [LogRecord], search: &mut RangeSearch<'_>) -> github::Result<Self> {
        let all = || records.iter().filter_map(|record| Some((record, finished(record)?)));
        let Some(newest) = all().next_back() else { return Ok(Self { records, last: None }) };
        search.widen_to(&newest.0.commit).await?;
        let in_range = all().filter_map(|run| Some((search.range.history.position_of(&run.0.commit)?, run)));
        let furthest = in_range.max_by_key(|(index, (record, _))| (*index, record.id)).map(|(_, run)| run);
        if let Some((record, _)) = furthest {
            search.range = search.range_from(&record.commit).await?.0;
        }
        Ok(Self { records, last: furthest.or(Some(newest)) })
    }

    pub fn last_finished_commit(&self) -> Option<&'r CommitId> {
        self.last.map(|(record, _)| &record.commit)
    }

    /// The commit after which the range of the oldest listed push began.
    pub fn first_range_start(&self) -> Option<&'r CommitId> {
        self.records.iter().find_map(|record| record.older()?.started()?.from.as_ref())
    }

    /// Adds what the older release left undeployed to the changes, and gives the events that tell the ledger the rest.
    pub async fn take_over(
        &self,
        branch_run: BranchRun<'_>,
        range: &Range,
        was_forced: bool,
        found: &mut RangeChanges,
    ) -> Result<Vec<Event>, RunFault> {
        let mut events = Vec::new();
        if let Some((record, last)) = self.last {
            add_undeployed(branch_run, last, BranchPoint::new(range.start(), &record.commit), found).await?;
            if was_forced {
                let earlier = found.changes.values_mut().flatten().filter(|change| change.position <= range.start());
                earlier.for_each(|change| change.review = Err(NoReviewReason::ForcedPush));
            }
            events.extend(last.unsettled().map(|open| state_left(open, range.end.position)));
            let failed = failed_stacks(branch_run, last).await?;
            events.extend(failed.into_iter().map(|id| StackEvent::UntrackedApply { command: true }.of(id)));
            events.push(Event::Finished { position: range.start() });
        }
        events.extend(self.untracked_applies(branch_run, range.start()));
        Ok(events)
    }

    /// A run that started after the last finished one may have deployed, and so may have changed outputs.
    /// An earlier command may have used the review of a stack that is still undeployed.
    fn untracked_applies(&self, branch_run: BranchRun<'_>, position: Position) -> Vec<Event> {
        let (run, last) = (branch_run.run, self.last.map(|(_, last)| last));
        let mut by_command: BTreeMap<&StackId, bool> = BTreeMap::new();
        for (record, started) in self.records.iter().filter_map(|it| Some((it, it.older()?.started()?))) {
            let is_command = started.from.is_none();
            let never_finished = last.is_none_or(|last| record.id > last.started);
            let is_undeployed = |id: &StackId| last.is_some_and(|last| last.open.iter().any(|open| open.id == *id));
            for id in started.stacks.iter().filter(|id| never_finished || (is_command && is_undeployed(id))) {
                *by_command.entry(id).or_default() |= is_command;
            }
        }
        let mut events = Vec::new();
        for (id, command) in by_command {
            events.push(StackEvent::UntrackedApply { command }.of(id));
            let deployed = StackEvent::DependencyDeployed(UpstreamDeploy::new(id, position, Default::default()));
            let dependents = run.catalog().graph.direct_dependents(id).iter().filter(|other| run.scope.holds(other));
            events.extend(dependents.map(|other| deployed.clone().of(other)));
        }
        events
    }
}

/// What another scope's finished run says of a dependency: whether it blocks, and its revision if it has deployed.
/// Version 1 has no revisions, so the record's id stands in for one.
pub fn dependency_status(record: &LogRecord, id: &StackId) -> (Option<Blocker>, Option<u64>) {
    let Some(finished) = finished(record) else { return (None, None) };
    let blocks = |open: &&Open| open.id == *id && (open.state.is_unresolved() || open.state == State::Superseded);
    let blocker = finished.unsettled().find(blocks).map(|open| Blocker::left_as(id, Some(open.state)));
    (blocker, finished.deployed.contains(id).then_some(record.id.0))
}

fn finished(record: &LogRecord) -> Option<&Finished> {
    record.older()?.finished()
}

/// `end` is the commit of the last finished run.
async fn add_undeployed(
    branch_run: BranchRun<'_>,
    last: &Finished,
    end: BranchPoint,
    found: &mut RangeChanges,
) -> github::Result<()> {
    let mut pulls: BTreeMap<PullNumber, Pull> = BTreeMap::new();
    for number in last.unsettled().flat_map(|open| &open.pulls).collect::<BTreeSet<_>>() {
        pulls.insert(*number, branch_run.github.pull(*number).await?);
    }
    let waiting = || last.unsettled().filter(|open| only_had_to_wait(open));
    let oldest = waiting().flat_map(|open| &open.pulls).map(|number| &pulls[number]).min_by_key(|pull| pull.merged_at);
    let mut earlier = match oldest {
        Some(oldest) => changes_since(branch_run, oldest, end.clone()).await?,
        None => ChangesByStack::new(),
    };
    for open in last.unsettled() {
        let keeps_its_reviews = waiting().any(|other| other.id == open.id);
        let mut changes = earlier.remove(&open.id).filter(|_| keeps_its_reviews).unwrap_or_default();
        // The reviews of other pull requests have been used up. A change without a review still voids earlier ones.
        changes.retain(|change| change.review.is_err() || change.number().is_some_and(|it| open.pulls.contains(&it)));
        let missing = open.pulls.iter().filter(|number| changes.iter().all(|change| change.number() != Some(**number)));
        let unreviewed: Vec<_> = missing.map(|number| without_review(open, &pulls[number], &end)).collect();
        found.changes.entry(open.id.clone()).or_default().splice(0..0, unreviewed.into_iter().chain(changes));
    }
    found.floor = found.floor.max(Some(end.position));
    Ok(())
}

async fn changes_since(branch_run: BranchRun<'_>, pull: &Pull, end: BranchPoint) -> github::Result<ChangesByStack> {
    let Some(parent) = parent_of_merge(branch_run, pull).await? else { return Ok(ChangesByStack::new()) };
    let comparison = branch_run.github.compare(&parent, Revision::Commit(&end.commit)).await?;
    if !comparison.descends || comparison.cut {
        return Ok(ChangesByStack::new());
    }
    Ok(changes::read(branch_run, &Range::ending_at(end, &parent, comparison), None, &Known::default()).await?.changes)
}

/// The change keeps its author, who still may not confirm it under `requireApproval`.
fn without_review(open: &Open, pull: &Pull, end: &BranchPoint) -> UndeployedChange {
    let was_held = open.state == State::Held;
    let reason = if was_held { NoReviewReason::HeldBeforeUpgrade } else { NoReviewReason::LeftBeforeUpgrade };
    UndeployedChange {
        pull: Some(MergedPull::unapproved(pull.number, pull.author.clone())),
        direct: open.state != State::Blocked,
        ..UndeployedChange::unreviewed(end.position, &end.commit, reason)
    }
}

/// Nothing was wrong with such a stack itself, so its reviews can still deploy it.
fn only_had_to_wait(open: &Open) -> bool {
    matches!(open.state, State::Blocked | State::Superseded)
}

/// The stacks on which a run has failed with a change that is still undeployed.
async fn failed_stacks<'f>(branch_run: BranchRun<'_>, last: &'f Finished) -> Result<Vec<&'f StackId>, RunFault> {
    // A stack can wait for any number of runs, and its failure may lie before all of them.
    let whole_log = match last.unsettled().any(only_had_to_wait) {
        true => Listing::read(branch_run.github, branch_run.log_name(), Reach::ToFirstRecord).await?.records,
        false => Vec::new(),
    };
    let has_failed = |open: &&Open| {
        let listed = whole_log.iter().filter_map(finished).flat_map(|finished| &finished.open);
        let failures = listed.filter(|earlier| earlier.id == open.id && earlier.state == State::Failed);
        open.state == State::Failed || failures.flat_map(|failure| &failure.pulls).any(|it| open.pulls.contains(it))
    };
    Ok(last.unsettled().filter(has_failed).map(|open| &open.id).collect())
}

fn state_left(open: &Open, position: Position) -> Event {
    if open.state.is_unresolved() {
        StackEvent::Unresolved {
            seen: PreviewedAt { position, revision: 0 },
            state: open.state,
            consent: None,
            is_on_hold: false,
        }
        .of(&open.id)
    } else {
        Event::Recheck { stacks: vec![open.id.clone()] }
    }
}
