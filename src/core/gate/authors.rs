//! Who may confirm a stack that needs an approval.

use crate::core::ledger::owed::Proposal;

/// `owed` are the pull requests whose changes the deploy would bring.
///
/// Nobody confirms a change of their own. Where another person's is owed too, that rule could leave nobody in a small
/// team, so then it is enough that each of one's own was approved.
pub fn may_confirm(person: &str, owed: &[Proposal]) -> bool {
    let (own, others): (Vec<&Proposal>, Vec<&Proposal>) = owed.iter().partition(|pull| pull.is_by(person));
    own.is_empty() || (!others.is_empty() && own.iter().all(|pull| pull.approved))
}
