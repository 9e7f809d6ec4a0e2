//! What differs between a reviewed diff and a fresh one.

use std::collections::BTreeMap;

use super::{record::Row, reviewed_diff::ReviewedDiff};
use crate::core::diff::{Digest, Preview};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Difference {
    /// The review showed no changes.
    WasInSync,
    Rows {
        added: Vec<Row>,
        gone: Vec<Row>,
        changed: Vec<Row>,
    },
    /// The changes differ, and the record cannot say where.
    Unlisted,
    /// The changes are the same, but the fingerprints were made with different keys, or only one with a key.
    Key,
    /// The changes are the same, but their values are not. With a key, we know in which objects.
    Values(Vec<Row>),
}

/// `rows` are the review's rows, if the caller has read its record.
pub fn between(reviewed: &ReviewedDiff, rows: Option<&[Row]>, fresh: &Preview, key_id: Option<Digest>) -> Difference {
    let fresh_hash = reviewed.format.hash_of(fresh);
    let same_hash = reviewed.has_same_changes(fresh);
    let comparable =
        reviewed.key_id == key_id && reviewed.hash.fingerprint.is_some() == fresh_hash.fingerprint.is_some();
    let rows_compare = comparable && reviewed.format.has_sums();
    if same_hash && !comparable {
        return Difference::Key;
    }
    if !reviewed.had_changes {
        return Difference::WasInSync;
    }
    let Some(rows) = rows else {
        return if same_hash { Difference::Values(Vec::new()) } else { Difference::Unlisted };
    };
    let mut old: BTreeMap<&str, &Row> = rows.iter().map(|row| (row.at.as_str(), row)).collect();
    let (mut added, mut changed) = (Vec::new(), Vec::new());
    // The rows of an older release are compared with the digests that it would have made.
    let older = fresh.without_origins.as_ref().filter(|_| reviewed.sums.is_none());
    for change in fresh.diff.changes() {
        let mut row = Row::new(change, fresh);
        if let Some(older) = older {
            row.values = older.objects.get(&change.address).cloned();
        }
        match old.remove(row.at.as_str()) {
            None => added.push(row),
            Some(was) if was.shape != row.shape || (rows_compare && was.values != row.values) => changed.push(row),
            Some(_) => {}
        }
    }
    let gone: Vec<Row> = rows.iter().filter(|row| old.contains_key(row.at.as_str())).cloned().collect();
    if same_hash {
        Difference::Values(changed)
    } else if added.is_empty() && gone.is_empty() && changed.is_empty() {
        Difference::Unlisted
    } else {
        Difference::Rows { added, gone, changed }
    }
}
