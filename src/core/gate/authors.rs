//! Who may confirm a stack that needs an approval.

use crate::core::ledger::MergedPull;

/// `pulls` are the pull requests whose changes the deploy would apply.
///
/// Nobody may confirm a change of their own. If the deploy also has another person's change, that rule could leave a
/// small team with nobody to confirm. Then it is enough that each of the person's own changes was approved.
pub fn may_confirm(person: &str, pulls: &[MergedPull]) -> bool {
    let (own, others): (Vec<&MergedPull>, Vec<&MergedPull>) = pulls.iter().partition(|pull| pull.is_by(person));
    own.is_empty() || (!others.is_empty() && own.iter().all(|pull| pull.approved))
}
