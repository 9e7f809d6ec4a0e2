//! A scope that may have had a stack before us, and what its ledger says of that stack.

use super::range::Range;
use crate::commands::{
    BranchRun,
    deploy::listing::{Listing, Reach},
    fault::RunFault,
};
use crate::core::globs::Globs;
use crate::core::ids::{CommitId, StackId};
use crate::core::ledger::{Ledger, Position, StackHistory};
use crate::core::stack::{Renames, Scope};
use crate::github::{LogName, Revision};
use crate::log::Level;

const UNREADABLE: &str =
    "A later release has written to the ledger of another scope, so this run takes over no history from that scope.";

pub struct Giver {
    pub scope: Scope,
    knows_its_globs: bool,
    pub ledger: Ledger,
    /// The position of our commit in its ledger.
    pub our_position: Position,
    /// A forced push has taken its head off the branch.
    pub was_forced: bool,
    /// The renames after its head that are older than our own range, so that no run has seen them.
    pub unseen_renames: Renames,
}

/// The scope as its log last knew it. It is `None` if the log does not say.
pub fn scope_of(name: &str, listing: &Listing, ledger: &Ledger) -> Option<Scope> {
    let of_last_run = || listing.records.iter().rev().find_map(|record| record.finished_scope_globs());
    Some(Scope { name: name.to_owned(), stacks: Globs::new(ledger.covers.as_deref().or_else(of_last_run)?).ok()? })
}

impl Giver {
    /// Our own scope, for the stacks that come back to it.
    pub fn own(scope: &Scope, ledger: Ledger, our_position: Position) -> Self {
        let (scope, unseen_renames) = (scope.clone(), Renames::new());
        Self { scope, knows_its_globs: false, ledger, our_position, was_forced: false, unseen_renames }
    }

    /// Gives `None` for a scope that has no ledger. `ours` is the range that our own run adds.
    pub async fn read(branch_run: BranchRun<'_>, name: String, ours: &Range) -> Result<Option<Self>, RunFault> {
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
        let comparison = branch_run.compare_since(&head.commit).await?;
        let since = Range::ending_at(ours.end.clone(), &head.commit, comparison.clone());
        let is_behind = since.after.is_some() && since.length() > 0;
        let distance = if is_behind {
            Some(since.length())
        } else {
            let ahead =
                Range::ending_at(head.clone(), commit, github.compare(commit, Revision::Commit(&head.commit)).await?);
            (ahead.after.is_some() && since.length() == 0).then(|| -ahead.length())
        };
        let (project, files) = (branch_run.run.project, &since.changed);
        let reshapes = files.incomplete || project.may_reshape(&files.files, |file| !project.repo.lists(file));
        let unseen_renames = match is_behind && since.length() > ours.length() && reshapes {
            true => branch_run.stacks_before(&head.commit, &comparison).await?.renames(&project.catalog),
            false => Renames::new(),
        };
        let scope = scope_of(&unknown.name, &listing, &ledger);
        Ok(Some(Self {
            knows_its_globs: scope.is_some(),
            scope: scope.unwrap_or(unknown),
            ledger,
            unseen_renames,
            // After a forced push neither commit leads to the other. We then put its head just before our own commits.
            our_position: head.position + distance.unwrap_or(ours.length().max(1)),
            was_forced: distance.is_none(),
        }))
    }

    /// How many commits ago the scope last had the stack.
    /// It is `None` if it never had it, or still has it under the same id at our commit or a later one.
    pub fn commits_since_it_had(&self, (theirs, ours): &(StackId, StackId)) -> Option<Position> {
        let history = self.ledger.history(theirs);
        if let Some(gone_at) = history.gone_at.as_ref().filter(|_| history.departure.is_some()) {
            return (self.ledger.id_today(theirs) == theirs).then_some(self.our_position - gone_at.position);
        }
        let distance = self.our_position - self.ledger.head.as_ref()?.position;
        let holds_it = self.knows_its_globs && self.scope.holds(theirs);
        let still_has_it = holds_it && distance <= 0 && theirs == ours;
        ((holds_it || *history != StackHistory::default()) && !still_has_it).then_some(distance)
    }

    /// The last commit whose changes to the stack its ledger has, if later ones may be missing.
    pub fn known_through(&self, id: &StackId) -> Option<&CommitId> {
        match &self.ledger.history(id).departure {
            Some(departure) => departure.known_through.as_ref(),
            None => self.ledger.head.as_ref().map(|head| &head.commit).filter(|_| !self.was_forced),
        }
    }
}
