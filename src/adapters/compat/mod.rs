//! Parses a plan as earlier releases did, so that a hash which they stored can still be compared.
//!
//! The first release lacked two of today's rules: it did not hide a copy of a sensitive map, and it counted a change
//! between null and empty as drift. Only the part of a plan that one of these rules has touched is parsed again.

use super::{PlanParser, compare::Comparison};
use crate::core::diff::{ParsedPlan, Refresh};
use crate::core::failure::Failure;

/// Gives `None` if the first release would have seen the same plan. `today` is the comparison that produced `parsed`.
pub fn as_older_release(
    parser: &dyn PlanParser,
    today: Comparison<'_>,
    refresh: Refresh,
    parsed: &ParsedPlan,
) -> Result<Option<Box<ParsedPlan>>, Failure> {
    let hid_a_copy = today.secrets.is_some_and(|secrets| secrets.found_a_copy.get());
    if !hid_a_copy && !today.skipped_blank_drift.get() {
        return Ok(None);
    }
    let first_release = Comparison { secrets: None, ignores_blank_drift: false, ..today };
    let mut older = match hid_a_copy {
        true => parser.changes(&first_release)?,
        false => ParsedPlan { changes: parsed.changes.clone(), values: parsed.values.clone(), ..ParsedPlan::default() },
    };
    if refresh.is_on() {
        older.drift = parser.drift(&first_release)?;
    }
    Ok(Some(older.into()))
}

/// The first two releases fingerprinted where an uploaded file comes from, and not only its content.
pub fn also_with_file_locations(today: ParsedPlan, with_locations: ParsedPlan) -> ParsedPlan {
    ParsedPlan { with_file_locations: Some(with_locations.into()), ..today }
}
