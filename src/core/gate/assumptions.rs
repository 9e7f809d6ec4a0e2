//! What the ledger says of the outputs that a review has assumed.

use super::facts::Blocker;
use crate::core::diff::{Assumption, Preview, fill_in};
use crate::core::ids::StackId;
use crate::core::ledger::{Ledger, Position, UndeployedChange};
use crate::core::review::ReviewedDiff;
use crate::core::stack::{Catalog, Scope};

/// Why a diff does not count as filling in a review that had unknown outputs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NotFilledIn {
    /// The present outputs of this dependency may not come from the deploy that the review showed.
    OtherDeploy(StackId),
    /// The stack could not be previewed with those outputs unknown.
    PreviewFailed,
    /// With those outputs unknown, the stack has another diff than the reviewed one.
    Moved,
    /// The real plan does more than fill the reviewed diff in.
    DoesMore,
}

/// The reviews that have assumed outputs and promised a deploy, oldest first, each with its change's position.
fn assuming(changes: &[UndeployedChange]) -> impl DoubleEndedIterator<Item = (Position, &ReviewedDiff)> {
    let reviews = changes.iter().filter_map(|change| Some((change.position, change.review.as_ref().ok()?)));
    reviews.filter(|(_, reviewed)| !reviewed.assumes.is_empty() && reviewed.promised_a_deploy())
}

/// A dependency that has yet to deploy the outputs that one of these changes was reviewed with.
/// Until it has, an empty diff does not mean that the change is done. A stack does not wait for a former dependency.
pub fn awaited(
    ledger: &Ledger,
    (catalog, reader): (&Catalog, &StackId),
    changes: &[UndeployedChange],
) -> Option<Blocker> {
    let still_to_deploy = |position: Position, assumption: &Assumption| {
        let id = ledger.id_today(&assumption.dependency);
        let history = ledger.history(id);
        let has_the_change = history.undeployed_at(position).last().is_some_and(|it| it.position == position);
        (has_the_change
            && history.departure.is_none()
            && history.blocks_at(position)
            && catalog.graph.dependencies(reader).contains(id))
        .then(|| Blocker::left_as(id, history.unresolved))
    };
    assuming(changes).find_map(|(position, it)| it.assumes.iter().find_map(|one| still_to_deploy(position, one)))
}

/// The same for a dependency that has come to be in another scope since the review. Our ledger lacks its
/// changes, so we give the first of `blockers` that is a dependency in another scope.
pub fn awaited_elsewhere<'b>(
    scope: &Scope,
    changes: &[UndeployedChange],
    mut blockers: impl Iterator<Item = &'b Blocker>,
) -> Option<Blocker> {
    let mut assumed = assuming(changes).flat_map(|(_, reviewed)| &reviewed.assumes);
    assumed.find(|assumption| !scope.holds(&assumption.dependency))?;
    blockers.find(|blocker| !scope.holds(&blocker.id) && !blocker.is_dependent).cloned()
}

/// Whether the change reaches the stack only through outputs, and the dependency has yet to deploy those.
pub fn is_still_to_come(ledger: &Ledger, reader: (&Catalog, &StackId), change: &UndeployedChange) -> bool {
    !change.direct && awaited(ledger, reader, std::slice::from_ref(change)).is_some()
}

/// The newest review that used unknown or sensitive outputs. The gate must preview the stack again with those outputs
/// marked in the same way.
pub struct Replay {
    reviewed: ReviewedDiff,
    pub assumptions: Vec<Assumption>,
}

impl Replay {
    /// Gives `None` if no review had unknown outputs.
    pub fn of(ledger: &Ledger, changes: &[UndeployedChange]) -> Option<Result<Self, NotFilledIn>> {
        let (position, reviewed) = assuming(changes).rfind(|(_, it)| it.must_be_filled_in())?;
        let check = |assumption: &Assumption| {
            let dependency = ledger.id_today(&assumption.dependency).clone();
            match assumption.sum_of_chain().is_some_and(|sum| ledger.history(&dependency).has_outputs_of(sum, position))
            {
                true => Ok(Assumption { dependency, ..assumption.clone() }),
                false => Err(NotFilledIn::OtherDeploy(dependency)),
            }
        };
        let assumptions: Result<_, _> = reviewed.assumes.iter().filter(|it| !it.is_exact()).map(check).collect();
        Some(assumptions.map(|assumptions| Self { reviewed: reviewed.clone(), assumptions }))
    }

    /// `again` is the preview with the same outputs unknown, unless that failed.
    /// If it is the reviewed one and `real` only fills it in, then `real` comes to count as reviewed.
    pub fn link(self, again: Option<Preview>, real: &mut Preview) -> Result<(), NotFilledIn> {
        let again = again.ok_or(NotFilledIn::PreviewFailed)?;
        if !self.reviewed.matches_exactly(&again) {
            return Err(NotFilledIn::Moved);
        }
        if !fill_in::fills_in(real, &again) {
            return Err(NotFilledIn::DoesMore);
        }
        real.fills_in = Some(Preview { assumes: self.reviewed.assumes, outlines: None, ..again }.into());
        Ok(())
    }
}
