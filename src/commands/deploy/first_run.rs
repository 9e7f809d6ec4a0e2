//! Opens the ledger: from the marks of the first release, or else from the recent merges that have a review.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;

use super::{
    arrival::{NewLanding, Occasion},
    journal::{Journal, Listing, Reach},
    landed::{self, Landed},
    range::Range,
};
use crate::{
    commands::BranchRun,
    core::{
        ids::{CommitId, PullNumber, StackId},
        ledger::{
            event::{Event, MovedBy, OwedByStack, Point, Position, Seen, StackEvent},
            first_release::{self, Finished, Open, Started},
            mark::{Body, Mark},
            owed::{Owed, Proposal},
        },
        review::{self, Gap, Pull, record},
        state::State,
    },
    github::{self, Revision, Thread},
    render::run::Progress,
};

/// The first run looks at so many merges, and no further back than this from the newest.
const MOST_MERGES: usize = 20;
const RECENT: SignedDuration = SignedDuration::from_hours(7 * 24);

/// The commit of a mark of the first release that is later than the run's own.
pub fn later_mark(marks: &[Mark], is_later: impl Fn(&CommitId) -> bool) -> Option<CommitId> {
    marks.iter().map(|mark| &mark.commit).find(|commit| is_later(commit)).cloned()
}

/// Gives the newest commit that earlier runs have dealt with, and the first landing. The run's own position is 0.
pub async fn open(
    journal: &Journal<'_>,
    occasion: Occasion<'_>,
    before: Option<&CommitId>,
) -> github::Result<(Point, NewLanding)> {
    let branch_run = journal.branch_run;
    let (marks, is_cut) = (journal.listing().marks.clone(), journal.listing().is_cut);
    let mut start = Start::new(branch_run);
    let last = start.after_the_first_release(&marks).await?;
    if last.is_none() {
        let old_starts = marks.iter().filter_map(|mark| started(mark)?.from.as_ref());
        for commit in before.into_iter().chain(old_starts.take(1)) {
            start.widen_to(commit).await?;
        }
        start.is_lost |= before.is_none() || is_cut;
        start.reach_back().await?;
    }
    let Start { range, is_lost, was_forced, .. } = start;
    let mut landed = landed::read(branch_run, &range, occasion.known_pull(), &BTreeSet::new()).await?;
    if is_lost || was_forced || range.is_cut {
        branch_run.run.log.say(Progress::RangeUnknown);
        landed.claim_everything(branch_run, &range, if was_forced { Gap::ForcedPush } else { Gap::NoPullRequest });
    } else {
        branch_run.run.log.say(last.map_or(Progress::FirstRun, |(mark, _)| Progress::RangeFrom(&mark.commit)));
    }

    let reached = Point { position: range.start(), commit: range.after.as_ref().unwrap_or(branch_run.commit).clone() };
    let mut then = Vec::new();
    if let Some((mark, finished)) = last {
        let end = Point { position: reached.position, commit: mark.commit.clone() };
        carry_over(branch_run, finished, end, &mut landed).await?;
        if was_forced {
            let earlier = landed.owed.values_mut().flatten().filter(|change| change.position <= reached.position);
            earlier.for_each(|change| change.review = Err(Gap::ForcedPush));
        }
        then.extend(finished.unsettled().map(|open| left_as_it_was(open, range.end.position)));
        let failed = failed_stacks(branch_run, finished).await?;
        then.extend(failed.into_iter().map(|id| StackEvent::Touched { command: true }.of(id)));
        then.push(Event::Finished { position: reached.position });
    }
    then.extend(unrecorded_runs(branch_run, &marks, last.map(|(_, finished)| finished), reached.position));
    let rewritten = was_forced || is_lost;
    Ok((reached, NewLanding { range, landed, after: None, rewritten, then }))
}

/// The search for the commit after which the ledger begins.
struct Start<'a> {
    branch_run: BranchRun<'a>,
    range: Range,
    was_forced: bool,
    /// Nothing tells where to begin.
    is_lost: bool,
}

impl<'a> Start<'a> {
    fn new(branch_run: BranchRun<'a>) -> Self {
        let range = Range::empty(Point { position: 0, commit: branch_run.commit.clone() });
        Self { branch_run, range, was_forced: false, is_lost: false }
    }

    /// The range from the commit on, and whether the commit is an ancestor.
    async fn range_from(&self, commit: &CommitId) -> github::Result<(Range, bool)> {
        let comparison = self.branch_run.compare_since(commit).await?;
        let descends = comparison.descends;
        Ok((Range::ending_at(self.range.end.clone(), commit, comparison), descends))
    }

    async fn widen_to(&mut self, commit: &CommitId) -> github::Result<()> {
        if self.range.position_of(commit).is_none() {
            let (range, descends) = self.range_from(commit).await?;
            self.was_forced |= !descends;
            if range.length() > self.range.length() {
                self.range = range;
            }
        }
        Ok(())
    }

    /// Begins at the finished mark that is furthest along the branch. That is not the newest if an old job ran again.
    async fn after_the_first_release<'m>(
        &mut self,
        marks: &'m [Mark],
    ) -> github::Result<Option<(&'m Mark, &'m Finished)>> {
        let all = || marks.iter().filter_map(|mark| Some((mark, finished(mark)?)));
        let Some(newest) = all().next_back() else { return Ok(None) };
        self.widen_to(&newest.0.commit).await?;
        let further =
            all().filter_map(|(mark, finished)| Some((self.range.history.position_of(&mark.commit)?, mark, finished)));
        let Some((_, mark, finished)) = further.max_by_key(|(index, mark, _)| (*index, mark.id)) else {
            return Ok(Some(newest));
        };
        self.range = self.range_from(&mark.commit).await?.0;
        Ok(Some((mark, finished)))
    }

    /// The very first runs may have ended before they left a mark. Their merges are known by their reviews.
    async fn reach_back(&mut self) -> github::Result<()> {
        let BranchRun { run, github, branch, .. } = self.branch_run;
        let mut merged: Vec<Pull> = github.closed_pulls(branch).await?;
        merged.retain(|pull| pull.merged_at.is_some());
        merged.sort_by_key(|pull| pull.merged_at);
        let Some(newest) = merged.last().and_then(|pull| pull.merged_at) else { return Ok(()) };
        let is_covered =
            |pull: &Pull| pull.merge_commit.as_ref().is_none_or(|commit| self.range.history.contains(commit));
        merged.retain(|pull| !is_covered(pull) && pull.merged_at.is_some_and(|at| newest.duration_since(at) <= RECENT));
        let recent = &merged[merged.len().saturating_sub(MOST_MERGES)..];

        github.prefetch(&recent.iter().map(|pull| pull.number).collect::<Vec<_>>()).await?;
        for pull in recent {
            let comments = github.comments(Thread::Pull(pull.number)).await?;
            if review::find(&comments, &run.scope.marker(record::KIND)).is_some()
                && let Some(parent) = parent_of_merge(self.branch_run, pull).await?
                && let (range, true) = self.range_from(&parent).await?
            {
                if range.length() > self.range.length() {
                    self.range = range;
                }
                break;
            }
        }
        Ok(())
    }
}

fn started(mark: &Mark) -> Option<&Started> {
    if let Body::FirstRelease(first_release::Body::Started(started)) = &mark.body { Some(started) } else { None }
}

fn finished(mark: &Mark) -> Option<&Finished> {
    if let Body::FirstRelease(first_release::Body::Finished(finished)) = &mark.body { Some(finished) } else { None }
}

async fn parent_of_merge(branch_run: BranchRun<'_>, pull: &Pull) -> github::Result<Option<CommitId>> {
    match &pull.merge_commit {
        Some(commit) => branch_run.github.first_parent(commit).await,
        None => Ok(None),
    }
}

/// Puts what the first release left open into the accounts. `end` is the commit of its last finished mark.
async fn carry_over(
    branch_run: BranchRun<'_>,
    finished: &Finished,
    end: Point,
    landed: &mut Landed,
) -> github::Result<()> {
    let mut pulls: BTreeMap<PullNumber, Pull> = BTreeMap::new();
    for number in finished.unsettled().flat_map(|open| &open.pulls).collect::<BTreeSet<_>>() {
        pulls.insert(*number, branch_run.github.pull(*number).await?);
    }
    let kept_back = || finished.unsettled().filter(|open| is_kept_back(open));
    let oldest =
        kept_back().flat_map(|open| &open.pulls).map(|number| &pulls[number]).min_by_key(|pull| pull.merged_at);
    let mut earlier = match oldest {
        Some(oldest) => read_since(branch_run, oldest, end.clone()).await?,
        None => OwedByStack::new(),
    };
    for open in finished.unsettled() {
        let goes_on_by_its_review = kept_back().any(|other| other.id == open.id);
        let mut owed = earlier.remove(&open.id).filter(|_| goes_on_by_its_review).unwrap_or_default();
        // The reviews of other pull requests have been used. Their lack still counts.
        owed.retain(|change| {
            change.review.is_err() || change.number().is_some_and(|number| open.pulls.contains(&number))
        });
        let missing = open.pulls.iter().filter(|number| owed.iter().all(|change| change.number() != Some(**number)));
        let without_reviews: Vec<Owed> = missing.map(|number| without_review(open, &pulls[number], &end)).collect();
        let all = landed.owed.entry(open.id.clone()).or_default();
        all.splice(0..0, without_reviews.into_iter().chain(owed));
    }
    landed.floor = landed.floor.max(Some(end.position));
    Ok(())
}

async fn read_since(branch_run: BranchRun<'_>, pull: &Pull, end: Point) -> github::Result<OwedByStack> {
    let Some(parent) = parent_of_merge(branch_run, pull).await? else { return Ok(OwedByStack::new()) };
    let comparison = branch_run.github.compare(&parent, Revision::Commit(&end.commit)).await?;
    if !comparison.descends || comparison.cut {
        return Ok(OwedByStack::new());
    }
    Ok(landed::read(branch_run, &Range::ending_at(end, &parent, comparison), None, &BTreeSet::new()).await?.owed)
}

/// The account keeps whose change it is, so that its author still cannot confirm it.
fn without_review(open: &Open, pull: &Pull, end: &Point) -> Owed {
    let gap = if open.state == State::Held { Gap::HeldByFirstRelease } else { Gap::LeftByFirstRelease };
    Owed {
        pull: Some(Proposal { number: pull.number, author: pull.author.clone(), approved: false }),
        direct: open.state != State::Blocked,
        ..Owed::unreviewed(end.position, &end.commit, gap)
    }
}

/// The stack only had to wait, so its reviews can still deploy it.
fn is_kept_back(open: &Open) -> bool {
    matches!(open.state, State::Blocked | State::Superseded)
}

/// The stacks on which a run has failed with a change that is still open.
async fn failed_stacks<'f>(branch_run: BranchRun<'_>, last: &'f Finished) -> github::Result<Vec<&'f StackId>> {
    // A stack can be kept back for any number of runs, and its failure may lie before all of them.
    let history = if last.unsettled().any(is_kept_back) {
        Listing::read(branch_run.github, branch_run.series(), Reach::PastTheFirstRelease).await?.marks
    } else {
        Vec::new()
    };
    Ok(last.unsettled().filter(|open| has_failed(open, &history)).map(|open| &open.id).collect())
}

fn has_failed(open: &Open, marks: &[Mark]) -> bool {
    let listed = marks.iter().filter_map(finished).flat_map(|finished| &finished.open);
    let failures = listed.filter(|earlier| earlier.id == open.id && earlier.state == State::Failed);
    open.state == State::Failed || failures.flat_map(|failure| &failure.pulls).any(|pull| open.pulls.contains(pull))
}

fn left_as_it_was(open: &Open, position: Position) -> Event {
    if open.state.is_open() {
        StackEvent::Left { seen: Seen { position, revision: 0 }, state: open.state }.of(&open.id)
    } else {
        Event::Recheck { stacks: vec![open.id.clone()] }
    }
}

/// The runs that started after the last finished one may have deployed, and so may have moved other stacks.
/// A command before it may have used the review of a stack that is still open.
fn unrecorded_runs(
    branch_run: BranchRun<'_>,
    marks: &[Mark],
    last: Option<&Finished>,
    position: Position,
) -> Vec<Event> {
    let run = branch_run.run;
    let mut touched: BTreeMap<&StackId, bool> = BTreeMap::new();
    for (mark, started) in marks.iter().filter_map(|mark| Some((mark, started(mark)?))) {
        let is_command = started.from.is_none();
        let is_unrecorded = last.is_none_or(|last| mark.id > last.started);
        let is_still_open = |id: &StackId| last.is_some_and(|last| last.open.iter().any(|open| open.id == *id));
        for id in started.stacks.iter().filter(|id| is_unrecorded || (is_command && is_still_open(id))) {
            *touched.entry(id).or_default() |= is_command;
        }
    }
    let mut events = Vec::new();
    for (id, command) in touched {
        events.push(StackEvent::Touched { command }.of(id));
        let moved = StackEvent::DependencyDeployed(MovedBy { dependency: id.clone(), position, pulls: Vec::new() });
        let dependents = run.catalog().graph.direct_dependents(id).iter().filter(|other| run.scope.holds(other));
        events.extend(dependents.map(|other| moved.clone().of(other)));
    }
    events
}
