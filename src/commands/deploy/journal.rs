//! The ledger as one run sees it: the stored marks, and on top of them the run's own events that are not stored yet.

use std::{
    cell::{Cell, Ref, RefCell},
    collections::BTreeMap,
};

use tokio::sync::Mutex;

use crate::{
    commands::BranchRun,
    core::{
        ids::{MarkId, PullNumber, StackId},
        ledger::{
            Ledger,
            account::Account,
            event::{Event, Position},
            first_release,
            mark::{self, Body, Entry, Mark, Snapshot, Stage},
            owed::Owed,
        },
    },
    github::{self, MarkSeries, Marks},
};

/// A mark gets a new snapshot once so many have followed the last.
const MARKS_PER_SNAPSHOT: usize = 12;
const MOST_PAGES: usize = 30;
const EVERY_MARK: MarkId = MarkId(u64::MAX);

pub struct Journal<'a> {
    pub branch_run: BranchRun<'a>,
    listing: RefCell<Listing>,
    unwritten: RefCell<Vec<Event>>,
    ledger: RefCell<Ledger>,
    /// No look has followed the last write.
    is_unseen: Cell<bool>,
    /// One read or write at a time.
    turn: Mutex<()>,
}

/// The newest marks of one series, with none missing between them.
#[derive(Default)]
pub struct Listing {
    /// Sorted by id.
    pub marks: Vec<Mark>,
    /// The newest id that GitHub has listed. A mark that this run has just written may be newer.
    through: MarkId,
    /// There are older marks, and the ledger may be among them.
    pub is_cut: bool,
}

/// How far back to read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// To the ledger's last snapshot, or to a finished mark of the first release.
    AsNeeded,
    /// To that snapshot, or else to the very first mark.
    PastTheFirstRelease,
}

impl Listing {
    pub async fn read(github: &dyn Marks, series: MarkSeries<'_>, reach: Reach) -> github::Result<Self> {
        let mut listing = Self::default();
        listing.update(github, series, reach).await?;
        Ok(listing)
    }

    async fn update(&mut self, github: &dyn Marks, series: MarkSeries<'_>, reach: Reach) -> github::Result<()> {
        let (known_through, mut newest) = (self.through, self.through);
        let mut marks = self.marks.clone();
        for number in 1..=MOST_PAGES {
            let page = github.marks(series, number).await?;
            marks.extend(page.marks);
            let Some(ids) = page.ids else { break };
            newest = newest.max(*ids.end());
            let needed = mark::best_snapshot(&marks).map(|snapshot| snapshot.through.max(known_through));
            let has_enough = match needed {
                Some(needed) => *ids.start() <= needed,
                None => reach == Reach::AsNeeded && is_of_the_first_release(&marks),
            };
            if has_enough || !page.has_older {
                break;
            }
            self.is_cut = number == MOST_PAGES;
        }
        self.through = newest;
        self.keep(marks);
        Ok(())
    }

    /// Sorts the marks, and drops those that a snapshot has made needless.
    fn keep(&mut self, mut marks: Vec<Mark>) {
        marks.sort_by_key(|mark| mark.id);
        marks.dedup_by_key(|mark| mark.id);
        if let Some(through) = mark::best_snapshot(&marks).map(|snapshot| snapshot.through) {
            marks.retain(|mark| mark.id > through);
        }
        self.marks = marks;
    }

    pub fn ledger(&self) -> Ledger {
        mark::fold(&self.marks, EVERY_MARK)
    }
}

/// For a run that writes nothing to it.
pub async fn read_ledger(branch_run: BranchRun<'_>) -> github::Result<Ledger> {
    Ok(Listing::read(branch_run.github, branch_run.series(), Reach::AsNeeded).await?.ledger())
}

/// For each stack, the merged pull requests whose changes to it have not deployed.
pub async fn owed_pulls(branch_run: BranchRun<'_>) -> github::Result<BTreeMap<StackId, Vec<PullNumber>>> {
    let ledger = read_ledger(branch_run).await?;
    let pulls = |account: &Account| {
        account.owed_at(Position::MAX).iter().filter(|one| one.is_close()).filter_map(Owed::number).collect()
    };
    let all = ledger.open_at(Position::MAX).map(|(id, account)| (id.clone(), pulls(account)));
    Ok(all.filter(|(_, pulls): &(_, Vec<_>)| !pulls.is_empty()).collect())
}

fn is_of_the_first_release(marks: &[Mark]) -> bool {
    let is_finished = |mark: &Mark| matches!(mark.body, Body::FirstRelease(first_release::Body::Finished(_)));
    marks.iter().any(is_finished) && marks.iter().all(|mark| mark.entry().is_none())
}

impl<'a> Journal<'a> {
    pub async fn open(branch_run: BranchRun<'a>, reach: Reach) -> github::Result<Self> {
        let listing = Listing::read(branch_run.github, branch_run.series(), reach).await?;
        Ok(Self {
            branch_run,
            ledger: listing.ledger().into(),
            listing: listing.into(),
            unwritten: RefCell::default(),
            is_unseen: Cell::new(false),
            turn: Mutex::new(()),
        })
    }

    pub fn ledger(&self) -> Ref<'_, Ledger> {
        self.ledger.borrow()
    }

    pub fn listing(&self) -> Ref<'_, Listing> {
        self.listing.borrow()
    }

    /// The event holds for this run at once, and is stored with its next mark.
    pub fn record(&self, event: Event) {
        let now = self.listing().marks.last().map(|mark| mark.created_at).unwrap_or_default();
        self.ledger.borrow_mut().apply(&event, now);
        self.unwritten.borrow_mut().push(event);
    }

    /// Reads what other runs have stored since the last look.
    pub async fn look(&self) -> github::Result<()> {
        let _turn = self.turn.lock().await;
        self.read_news().await
    }

    /// The stacks that share a mark can share the look that follows it.
    pub async fn look_once_after_the_write(&self) -> github::Result<()> {
        let _turn = self.turn.lock().await;
        if self.is_unseen.get() { self.read_news().await } else { Ok(()) }
    }

    async fn read_news(&self) -> github::Result<()> {
        let mut listing = Listing { marks: self.listing().marks.clone(), ..*self.listing() };
        listing.update(self.branch_run.github, self.branch_run.series(), Reach::AsNeeded).await?;
        self.listing.replace(listing);
        self.is_unseen.set(false);
        self.fold_again();
        Ok(())
    }

    /// Stores the events so far. Stacks that deploy side by side share a mark, so there may be none left to store.
    pub async fn write(&self, stage: Stage, position: Position) -> github::Result<Option<MarkId>> {
        let _turn = self.turn.lock().await;
        let BranchRun { run, github, commit, .. } = self.branch_run;
        let events = self.unwritten.borrow().clone();
        let count = events.len();
        if count == 0 && stage == Stage::Deploying {
            return Ok(None);
        }
        let covers = if stage == Stage::Finished { run.scope.stacks.patterns().to_vec() } else { Vec::new() };
        let entry = Entry { stage, position, covers, snapshot: self.snapshot_if_due(), events };
        let mark = github.write_mark(self.branch_run.series(), commit, entry).await?;
        let id = mark.id;
        self.is_unseen.set(true);
        self.unwritten.borrow_mut().drain(..count);
        self.listing.borrow_mut().marks.push(mark);
        self.fold_again();
        Ok(Some(id))
    }

    fn snapshot_if_due(&self) -> Option<Snapshot> {
        let (Listing { marks, through, .. }, run) = (&*self.listing(), self.branch_run.run);
        let since_the_last = |last: &Snapshot| marks.iter().filter(|mark| mark.id > last.through).count();
        if mark::best_snapshot(marks).is_some_and(|last| since_the_last(last) < MARKS_PER_SNAPSHOT) {
            return None;
        }
        // Another scope learns of a deploy from the revision of its dependency's account.
        let is_read_elsewhere =
            |id: &StackId| run.catalog().graph.direct_dependents(id).iter().any(|other| !run.scope.holds(other));
        let mut ledger = mark::fold(marks, *through);
        ledger.prune(is_read_elsewhere);
        Some(Snapshot { through: *through, ledger })
    }

    fn fold_again(&self) {
        self.ledger.replace(self.listing().ledger());
        for event in self.unwritten.take() {
            self.record(event);
        }
    }
}
