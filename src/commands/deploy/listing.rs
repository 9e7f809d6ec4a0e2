//! Reads the newest records of a log from GitHub, as many as it takes to replay the ledger.

use std::collections::BTreeSet;

use crate::commands::{BranchRun, fault::RunFault};
use crate::core::ids::LogRecordId;
use crate::core::ledger::{Ledger, LogRecord, RecordBody, log};
use crate::core::stack::Scope;
use crate::github::{Environments, EventLog, LogName, PageRequest};

const MOST_PAGES: usize = 31;

/// The newest records of one log, with none missing between them.
#[derive(Clone, Default)]
pub struct Listing {
    /// Sorted by id.
    pub records: Vec<LogRecord>,
    /// The newest id that GitHub has listed. A record that this run has just written may be newer.
    pub through: LogRecordId,
    /// We gave up after `MOST_PAGES` pages, so the snapshot may be on a page that we did not read.
    pub is_cut: bool,
}

/// How far back to read a log that has no snapshot, because an older release wrote all of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    ToLastFinishedRun,
    ToFirstRecord,
}

/// The ledger as it is stored, for a run that adds nothing to it.
pub async fn read_ledger(branch_run: BranchRun<'_>) -> Result<Ledger, RunFault> {
    Ok(Listing::read(branch_run.github, branch_run.log_name(), Reach::ToLastFinishedRun).await?.ledger())
}

/// The ledgers of the other scopes that have run lately.
pub async fn read_other_ledgers(branch_run: BranchRun<'_>) -> Result<Vec<Ledger>, RunFault> {
    let mut names = branch_run.github.recent_scopes(branch_run.branch).await?;
    names.remove(&branch_run.run.scope.name);
    read_ledgers(branch_run.github, branch_run.branch, names).await
}

/// The ledgers of the scopes with these names.
pub async fn read_ledgers(
    github: &dyn EventLog,
    branch: &str,
    names: BTreeSet<String>,
) -> Result<Vec<Ledger>, RunFault> {
    let mut ledgers = Vec::new();
    for name in names {
        let scope = &Scope { name, ..Scope::default() };
        ledgers.push(Listing::read(github, LogName { scope, branch }, Reach::ToLastFinishedRun).await?.ledger());
    }
    Ok(ledgers)
}

/// If we guessed at a later release's record, we could deploy what it forbids, or void reviews that it keeps.
pub fn require_understood<'r>(records: impl IntoIterator<Item = &'r LogRecord>) -> Result<(), RunFault> {
    let has_newer = records.into_iter().any(|record| record.body == RecordBody::Newer);
    if has_newer { Err(RunFault::OlderRelease) } else { Ok(()) }
}

impl Listing {
    pub async fn read(github: &dyn EventLog, name: LogName<'_>, reach: Reach) -> Result<Self, RunFault> {
        Self::default().with_newer(github, name, reach).await
    }

    /// Adds the records that GitHub has stored since this listing was read.
    pub async fn with_newer(
        mut self,
        github: &dyn EventLog,
        name: LogName<'_>,
        reach: Reach,
    ) -> Result<Self, RunFault> {
        let reader = Reader { github, name, reach, known_through: self.through };
        if reader.read(Environments::All, &mut self).await? == Reading::Crowded {
            reader.read(Environments::OfBranch, &mut self).await?;
            reader.read(Environments::Shared, &mut self).await?;
        }
        self.records.sort_by_key(|record| record.id);
        self.records.dedup_by_key(|record| record.id);
        if let Some(through) = log::best_snapshot(&self.records).map(|snapshot| snapshot.through) {
            self.records.retain(|record| record.id > through);
        }
        require_understood(&self.records)?;
        Ok(self)
    }

    /// Whether a run has finished, and no record has events yet.
    fn has_only_older_runs(&self) -> bool {
        self.records.iter().any(|record| record.finished_scope_globs().is_some())
            && self.records.iter().all(|record| record.batch().is_none())
    }

    pub fn ledger(&self) -> Ledger {
        log::replay(&self.records, LogRecordId(u64::MAX))
    }
}

struct Reader<'a> {
    github: &'a dyn EventLog,
    name: LogName<'a>,
    reach: Reach,
    /// The listing has all records up to this id from an earlier read.
    known_through: LogRecordId,
}

#[derive(PartialEq)]
enum Reading {
    Done,
    /// The records of other deploy branches are in the way, so we must ask for ours by their environment.
    Crowded,
}

impl Reader<'_> {
    /// Reads pages, newest first, until the listing reaches back to its snapshot.
    async fn read(&self, environments: Environments, listing: &mut Listing) -> Result<Reading, RunFault> {
        let is_unfiltered = environments == Environments::All;
        for number in 1..=MOST_PAGES {
            let known_through = self.needless_through(listing).unwrap_or_default();
            let page = self.github.log_page(self.name, PageRequest { environments, number, known_through }).await?;
            listing.records.extend(page.records);
            let Some(ids) = page.ids else { break };
            if is_unfiltered {
                listing.through = listing.through.max(*ids.end());
            }
            let has_enough = match self.needless_through(listing) {
                Some(needless) => *ids.start() <= needless,
                None => self.reach == Reach::ToLastFinishedRun && listing.has_only_older_runs(),
            };
            if has_enough || !page.has_older {
                break;
            }
            if is_unfiltered && page.has_other_branches {
                return Ok(Reading::Crowded);
            }
            listing.is_cut |= number == MOST_PAGES;
        }
        Ok(Reading::Done)
    }

    /// The id up to which we need no further record. Until we have found a snapshot, there is none.
    fn needless_through(&self, listing: &Listing) -> Option<LogRecordId> {
        log::best_snapshot(&listing.records).map(|snapshot| snapshot.through.max(self.known_through))
    }
}
