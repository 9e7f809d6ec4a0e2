//! Finds where a run's commit stands in the ledger, and brings the accounts up to it.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Attempt, DeployJob, Push, first_run,
    journal::{Journal, Reach},
    landed::{self, Landed},
    range::Range,
    scopes,
};
use crate::{
    commands::BranchRun,
    core::{
        ids::{CommitId, PullNumber, StackId},
        ledger::{
            event::{Event, Landing, OwedByStack, Point, Position},
            mark::Stage,
        },
        review::{Gap, Pull, record::Record},
    },
    github::{self, Comparison, Revision},
    render::run::{Progress, RunFault},
};

/// So often a run may lose the race to bring the accounts up to date.
const MOST_TRIES: usize = 5;

pub enum Arrival {
    At(Standpoint),
    /// A forced push has taken the commit off the branch, whose tip is this.
    Dropped(CommitId),
    /// The accounts cannot tell how the commit stands to them, and leave everything to this later one.
    Overtaken(CommitId),
}

/// Where a run stands.
#[derive(Default)]
pub struct Standpoint {
    pub position: Position,
    /// The run answers for the changes after this position. It carries those before it.
    pub own_after: Position,
    /// What the run's own push claims, where an earlier run has already put that into the accounts.
    pub own_push: OwedByStack,
    pub records: BTreeMap<PullNumber, Record>,
    /// The branch's tip, if that is a later commit.
    pub tip: Option<CommitId>,
    /// The run has added to the accounts, which another may have done first.
    has_landed: bool,
}

/// What a run is there for, as far as the accounts care.
#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub job: &'a DeployJob,
    /// A command has none.
    pub push: Option<&'a Push>,
}

impl<'a> Occasion<'a> {
    pub async fn open_journal<'r>(self, branch_run: BranchRun<'r>) -> github::Result<Journal<'r>> {
        // The first release kept no account, so an old job must look for every later mark of it.
        let is_repeated = self.job.attempt == Attempt::Repeated;
        Journal::open(branch_run, if is_repeated { Reach::PastTheFirstRelease } else { Reach::AsNeeded }).await
    }

    pub fn known_pull(self) -> Option<&'a Pull> {
        if let Some(Push::Merged(pull)) = self.push { Some(pull) } else { None }
    }

    /// The commit that the branch was at before the push. A command has its own commit here, and a new branch nothing.
    pub async fn before(self, branch_run: BranchRun<'_>) -> github::Result<Option<CommitId>> {
        match self.push {
            Some(Push::Commits { before }) => Ok(before.clone()),
            Some(Push::Merged(_)) => branch_run.github.first_parent(branch_run.commit).await,
            None => Ok(Some(branch_run.commit.clone())),
        }
    }
}

/// Nothing is stored yet: see [`start`].
pub async fn find(journal: &Journal<'_>, occasion: Occasion<'_>) -> Result<Arrival, RunFault> {
    let branch_run = journal.branch_run;
    // The branch is read after the marks, so that it holds the commit of each.
    let ahead = branch_run.compare_with_tip().await?;
    let tip = ahead.commits.last().map(|commit| commit.id.clone());
    if !ahead.descends {
        return Ok(Arrival::Dropped(tip.unwrap_or_else(|| branch_run.commit.clone())));
    }
    let before = occasion.before(branch_run).await?;
    let head = journal.ledger().head.clone();
    let is_later = |commit: &CommitId| ahead.commits.iter().any(|later| later.id == *commit);
    let (reached, landing) = match head {
        Some(head) if head.commit == *branch_run.commit => (head, None),
        Some(head) if is_later(&head.commit) => {
            let since_ours = Range::ending_at(head.clone(), branch_run.commit, ahead);
            if since_ours.after.is_none() || journal.ledger().superseding_all(since_ours.start()).is_some() {
                return Ok(Arrival::Overtaken(head.commit));
            }
            (Point { position: since_ours.start(), commit: branch_run.commit.clone() }, None)
        }
        Some(head) => {
            let comparison = branch_run.compare_since(&head.commit).await?;
            // After a forced push, an old commit's run would make every later commit land a second time.
            if let Some(tip) = tip.clone().filter(|_| !comparison.descends && comparison.commits.is_empty()) {
                return Ok(Arrival::Overtaken(tip));
            }
            (head.clone(), Some(advance(journal, occasion, &head, comparison).await?))
        }
        None => {
            if let Some(later) = first_run::later_mark(&journal.listing().marks, is_later) {
                return Ok(Arrival::Overtaken(later));
            }
            let (reached, landing) = first_run::open(journal, occasion, before.as_ref()).await?;
            (reached, Some(landing))
        }
    };
    let standpoint = settle_in(journal, occasion, before, reached, landing).await?;
    Ok(Arrival::At(Standpoint { tip, ..standpoint }))
}

/// The changes that a run adds to the accounts.
pub struct NewLanding {
    pub range: Range,
    pub landed: Landed,
    pub after: Option<Point>,
    pub rewritten: bool,
    pub then: Vec<Event>,
}

async fn advance(
    journal: &Journal<'_>,
    occasion: Occasion<'_>,
    head: &Point,
    comparison: Comparison,
) -> github::Result<NewLanding> {
    let (branch_run, rewritten) = (journal.branch_run, !comparison.descends);
    let mut range =
        Range::ending_at(Point { position: 0, commit: branch_run.commit.clone() }, &head.commit, comparison);
    range.end.position = head.position + range.length().max(1);
    let mut landed = landed::read(branch_run, &range, occasion.known_pull(), &absent_stacks(journal)).await?;
    if rewritten || range.is_cut {
        branch_run.run.log.say(Progress::RangeUnknown);
        landed.claim_everything(branch_run, &range, if rewritten { Gap::ForcedPush } else { Gap::NoPullRequest });
    } else {
        branch_run.run.log.say(Progress::RangeFrom(&head.commit));
    }
    Ok(NewLanding { rewritten: rewritten || range.is_cut, range, landed, after: Some(head.clone()), then: Vec::new() })
}

fn absent_stacks(journal: &Journal<'_>) -> BTreeSet<StackId> {
    let ledger = journal.ledger();
    let open = ledger.open_at(Position::MAX).map(|(id, _)| id);
    open.filter(|id| landed::is_absent(journal.branch_run, id)).cloned().collect()
}

/// Records the landing, and works out what the run answers for.
/// `reached` is the newest commit, up to the run's own, that earlier runs have dealt with.
async fn settle_in(
    journal: &Journal<'_>,
    occasion: Occasion<'_>,
    before: Option<CommitId>,
    reached: Point,
    landing: Option<NewLanding>,
) -> github::Result<Standpoint> {
    let position = landing.as_ref().map_or(reached.position, |landing| landing.range.end.position);
    let mut standpoint = Standpoint { position, has_landed: landing.is_some(), ..Standpoint::default() };
    let mut before_position = None;
    if let Some(NewLanding { range, landed, after, rewritten, then }) = landing {
        before_position = before.as_ref().and_then(|before| range.position_of(before));
        before_position = before_position.or(rewritten.then_some(reached.position));
        let Landed { owed, floor, records } = landed;
        let (after, after_position) = after.map(|head| (head.commit, head.position)).unzip();
        journal.record(Event::Landed(Landing { after, after_position, head: range.end, owed, rewritten, floor, then }));
        standpoint.records = records;
    }
    if occasion.push.is_none() {
        return Ok(Standpoint { own_after: position, ..standpoint });
    }
    if let (None, Some(before)) = (before_position, &before) {
        let (start, landed) = read_push(journal.branch_run, occasion, before, reached).await?;
        journal.record(Event::Reread { after: start, owed: landed.owed.clone() });
        standpoint.own_push = landed.owed;
        standpoint.records.extend(landed.records);
        before_position = Some(start);
    }
    // A run also answers for the pushes whose own runs were dropped, or did not get to their end.
    let finished = journal.ledger().finished.unwrap_or(Position::MIN);
    Ok(Standpoint { own_after: finished.min(before_position.unwrap_or(position)).min(position - 1), ..standpoint })
}

/// What came in after `before` and up to `end`, with the position of `before`.
async fn read_push(
    branch_run: BranchRun<'_>,
    occasion: Occasion<'_>,
    before: &CommitId,
    end: Point,
) -> github::Result<(Position, Landed)> {
    let comparison = branch_run.github.compare(before, Revision::Commit(&end.commit)).await?;
    let range = Range::ending_at(end, before, comparison);
    Ok((range.start(), landed::read(branch_run, &range, occasion.known_pull(), &BTreeSet::new()).await?))
}

/// Stores the started mark, and only then looks. Of two runs that overlap, at least one so sees the other.
pub async fn start(
    journal: &Journal<'_>,
    occasion: Occasion<'_>,
    mut standpoint: Standpoint,
) -> Result<Arrival, RunFault> {
    for _ in 0..MOST_TRIES {
        let push = occasion.push.map(|_| standpoint.position);
        if occasion.job.attempt == Attempt::Repeated {
            // The start gives up on the applies of the job's earlier attempt, so it is the last chance to act on them.
            scopes::move_behind_unreported_applies(journal);
        }
        journal.record(Event::Started { job: occasion.job.id.clone(), push });
        if journal.branch_run.run.dry_run {
            return Ok(Arrival::At(standpoint));
        }
        journal.write(Stage::Started, standpoint.position).await?;
        journal.look().await?;
        let ours = Point { position: standpoint.position, commit: journal.branch_run.commit.clone() };
        if !standpoint.has_landed || journal.ledger().head == Some(ours) {
            return Ok(Arrival::At(standpoint));
        }
        match find(journal, occasion).await? {
            Arrival::At(again) => standpoint = again,
            elsewhere => return Ok(elsewhere),
        }
    }
    Err(RunFault::TooManyRuns)
}
