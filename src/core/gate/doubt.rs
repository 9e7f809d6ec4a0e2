//! Whether a state that is in doubt can be trusted again.

use crate::core::diff::{Diff, hash};

/// Whether the refreshed diff shows something that the plain one hides. That is a change which the plain diff lacks,
/// or drift of an object that either diff changes. Drift that no deploy would act on hides nothing.
pub fn hides_something(plain: &Diff, refreshed: &Diff) -> bool {
    let has_more_changes = refreshed.changes().iter().any(|change| {
        plain.change_at(&change.address).is_none_or(|same| hash::of_change(same) != hash::of_change(change))
    });
    has_more_changes || refreshed.drift().iter().any(|drift| plain.change_at(&drift.address).is_some())
}
