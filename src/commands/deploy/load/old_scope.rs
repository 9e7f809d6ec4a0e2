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

/// A scope that may have had one of our stacks, with its ledger.
pub struct OldScope {
    pub scope: Scope,
    knows_its_globs: bool,
    pub ledger: Ledger,
    /// The position of our commit in its ledger.
    pub our_position: Position,
    /// A forced push has taken its head off the branch.
    pub was_forced: bool,
    /// The renames since that scope's head. It is empty if the commits that this run reads cover them.
    pub unseen_renames: Renames,
}

/// The scope as its log last knew it. It is `None` if the log does not say.
pub fn scope_of(name: &str, listing: &Listing, ledger: &Ledger) -> Option<Scope> {
    let of_last_run = || listing.records.iter().rev().find_map(|record| record.finished_scope_globs());
    Some(Scope { name: name.to_owned(), stacks: Globs::new(ledger.covers.as_deref().or_else(of_last_run)?).ok()? })
}

impl OldScope {
    /// Our own scope, for the stacks that come back to it.
    pub fn own(scope: &Scope, ledger: Ledger, our_position: Position) -> Self {
        let (scope, unseen_renames) = (scope.clone(), Renames::new());
        Self { scope, knows_its_globs: false, ledger, our_position, was_forced: false, unseen_renames }
    }

    /// Gives `None` for a scope that has no ledger. `our_range` is the range that our own run adds.
    pub async fn read(branch_run: BranchRun<'_>, name: String, our_range: &Range) -> Result<Option<Self>, RunFault> {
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
        let since = Range::ending_at(our_range.end.clone(), &head.commit, comparison.clone());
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
        // A forced push may have undone a rename, which the comparison does not show.
        let unseen_renames = match distance.is_none() || (is_behind && since.length() > our_range.length() && reshapes)
        {
            true => branch_run.stacks_before(&head.commit, &comparison).await?.renames(&project.catalog),
            false => Renames::new(),
        };
        let scope = scope_of(&unknown.name, &listing, &ledger);
        Ok(Some(Self {
            knows_its_globs: scope.is_some(),
            scope: scope.unwrap_or(unknown),
            ledger,
            unseen_renames,
            // After a forced push, neither commit is an ancestor of the other. We then count as if that scope's head
            // came just before this run's commits.
            our_position: head.position + distance.unwrap_or(our_range.length().max(1)),
            was_forced: distance.is_none(),
        }))
    }

    /// How many commits ago the scope last had the stack.
    /// Gives `None` if the scope never had the stack, has renamed it, or still has it under the same id at our commit
    /// or later.
    pub fn commits_since_it_had(&self, old_id: &StackId, new_id: &StackId) -> Option<Position> {
        let history = self.ledger.history(old_id);
        if let Some(gone_at) = history.gone_at.as_ref().filter(|_| history.departure.is_some()) {
            return (self.ledger.id_today(old_id) == old_id).then_some(self.our_position - gone_at.position);
        }
        let distance = self.our_position - self.ledger.head.as_ref()?.position;
        let holds_it = self.knows_its_globs && self.scope.holds(old_id);
        let still_has_it = holds_it && distance <= 0 && old_id == new_id;
        ((holds_it || *history != StackHistory::default()) && !still_has_it).then_some(distance)
    }

    /// If the ledger may lack the latest changes to the stack, gives the commit up to which it has them all.
    pub fn known_through(&self, id: &StackId) -> Option<&CommitId> {
        match &self.ledger.history(id).departure {
            Some(departure) => departure.known_through.as_ref(),
            None => self.ledger.head.as_ref().map(|head| &head.commit).filter(|_| !self.was_forced),
        }
    }
}
