//! What other runs have result, by their marks; and this run's own.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashSet},
};

use tokio::sync::Mutex;

use crate::{
    commands::BranchRun,
    core::{
        ids::{CommitId, MarkId, StackId},
        ledger::mark::{Body, Finished, Mark, Started},
        stack::claims::Changed,
    },
    github::{Depth, MarkList},
    render::run::RunFault,
};

/// Of more marked commits than this, the nearest and the latest are compared.
const MOST_COMPARED: usize = 20;

/// Whether somebody has run this job again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Attempt {
    First,
    Repeated,
}

pub struct Ledger<'a> {
    pub branch_run: BranchRun<'a>,
    view: RefCell<View>,
    /// One look at a time.
    looking: Mutex<()>,
}

#[derive(Default)]
struct View {
    marks: BTreeMap<MarkId, Mark>,
    /// The commits after ours on the branch, oldest first.
    later: Vec<CommitId>,
    /// A forced push took our commit off the branch.
    orphaned: bool,
    /// The later commits whose changes have been read.
    compared: HashSet<CommitId>,
    /// For a stack, a later commit that takes it over.
    taken: BTreeMap<StackId, CommitId>,
}

impl<'a> Ledger<'a> {
    pub async fn open(branch_run: BranchRun<'a>, attempt: Attempt) -> Result<Self, RunFault> {
        let ledger = Self { branch_run, view: RefCell::default(), looking: Mutex::new(()) };
        let MarkList { newest_first: marks, has_older: more } =
            branch_run.github.marks(branch_run.series(), Depth::NewestPage).await?;
        ledger.take_in(marks, true).await?;
        // When an old job runs again, many marks may lie between its own and the newest.
        if more && (attempt == Attempt::Repeated || !ledger.earlier().iter().any(|mark| mark.finished().is_some())) {
            ledger
                .take_in(
                    branch_run.github.marks(branch_run.series(), Depth::AsFarAsPossible).await?.newest_first,
                    false,
                )
                .await?;
        }
        Ok(ledger)
    }

    /// Reads the marks again.
    pub async fn look(&self) -> Result<(), RunFault> {
        let _one = self.looking.lock().await;
        self.take_in(
            self.branch_run.github.marks(self.branch_run.series(), Depth::NewestPage).await?.newest_first,
            false,
        )
        .await
    }

    /// The branch is read after the marks, so that it holds the commit of each.
    async fn take_in(&self, marks: Vec<Mark>, first: bool) -> Result<(), RunFault> {
        let BranchRun { github, commit, .. } = self.branch_run;
        let is_new = |mark: &&Mark| mark.commit != *commit && !self.view.borrow().marks.contains_key(&mark.id);
        let fresh: HashSet<CommitId> = marks.iter().filter(is_new).map(|mark| mark.commit.clone()).collect();
        if first || fresh.iter().any(|marked| !self.view.borrow().compared.contains(marked)) {
            let ahead = self.branch_run.compare_with_tip().await?;
            let later: Vec<CommitId> = ahead.commits.into_iter().map(|later| later.id).collect();
            let mut marked: Vec<&CommitId> = later.iter().filter(|id| fresh.contains(*id)).collect();
            if marked.len() > MOST_COMPARED {
                marked.drain(MOST_COMPARED - 1..marked.len() - 1);
            }
            if !ahead.descends || ahead.cut {
                self.take(later.last().unwrap_or(commit), &Changed::unknown());
            } else {
                for id in &marked {
                    self.take(id, &github.changed(commit, id).await?);
                }
            }
            let mut view = self.view.borrow_mut();
            view.compared.extend(marked.into_iter().cloned());
            (view.later, view.orphaned) = (later, !ahead.descends);
        }
        self.view.borrow_mut().marks.extend(marks.into_iter().map(|mark| (mark.id, mark)));
        Ok(())
    }

    fn take(&self, by: &CommitId, changed: &Changed) {
        for id in self.branch_run.run.catalog().claims(changed, self.branch_run.run.scope).into_keys() {
            self.view.borrow_mut().taken.entry(id).or_insert_with(|| by.clone());
        }
    }

    /// Counts the branch's tip as marked. A person confirms only what is not out of date.
    pub async fn yield_to_tip(&self) -> Result<(), RunFault> {
        let tip = self.view.borrow().later.last().cloned();
        if let Some(tip) = tip.filter(|_| !self.is_orphaned()) {
            self.take(&tip, &self.branch_run.github.changed(self.branch_run.commit, &tip).await?);
        }
        Ok(())
    }

    pub fn is_orphaned(&self) -> bool {
        self.view.borrow().orphaned
    }

    /// The later commit that takes the stack over, as of the last look.
    pub fn superseding(&self, stack_id: &StackId) -> Option<CommitId> {
        self.view.borrow().taken.get(stack_id).cloned()
    }

    /// The marks that are not on a later commit, newest first.
    pub fn not_later(&self) -> Vec<Mark> {
        let view = self.view.borrow();
        let later: HashSet<&CommitId> = view.later.iter().collect();
        view.marks.values().rev().filter(|mark| !later.contains(&mark.commit)).cloned().collect()
    }

    /// The same, less those on our own commit.
    pub fn earlier(&self) -> Vec<Mark> {
        self.not_later().into_iter().filter(|mark| mark.commit != *self.branch_run.commit).collect()
    }

    /// Writes the started mark, and only then looks: of two runs that overlap, at least one sees the other.
    pub async fn start(&self, started: Started) -> Result<Mark, RunFault> {
        let mark = self
            .branch_run
            .github
            .write_mark(self.branch_run.series(), self.branch_run.commit, Body::Started(started))
            .await?;
        match self.look().await {
            Ok(()) => Ok(mark),
            Err(error) => {
                self.end(&mark).await;
                Err(error)
            }
        }
    }

    /// The runs that began before ours and may still deploy.
    pub async fn running_before(&self, ours: &Mark) -> Vec<Started> {
        let marks: Vec<Mark> = self.view.borrow().marks.values().cloned().collect();
        let mut running = Vec::new();
        for other in ours.unfinished_before(&marks) {
            if !self.branch_run.github.has_ended(other.id).await.unwrap_or(false) {
                running.extend(other.started().cloned());
            }
        }
        running
    }

    pub async fn finish(&self, finished: Finished) -> Result<(), RunFault> {
        let mark = self
            .branch_run
            .github
            .write_mark(self.branch_run.series(), self.branch_run.commit, Body::Finished(finished))
            .await?;
        self.end(&mark).await;
        Ok(())
    }

    /// Says that the mark's run deploys no more. Without it, later runs only preview a little more.
    pub async fn end(&self, mark: &Mark) {
        if let Err(error) = self.branch_run.github.end_mark(mark.id).await {
            self.branch_run.run.log.say(error);
        }
    }
}
