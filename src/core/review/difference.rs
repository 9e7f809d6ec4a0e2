//! What differs between a reviewed diff and a fresh one.

use std::collections::BTreeMap;

use super::{
    record::Row,
    shown::{Shown, Version},
};
use crate::core::diff::{code::Digest, preview::Preview};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Difference {
    /// The review showed no changes.
    WasInSync,
    Rows {
        added: Vec<Row>,
        gone: Vec<Row>,
        changed: Vec<Row>,
    },
    /// The hashes differ, and the record cannot say where.
    Unlisted,
    /// The hashes are equal, and the fingerprints were made with different keys, or one with none.
    Key,
    /// The hashes are equal. With a key, these are the objects whose values differ.
    Values(Vec<Row>),
}

/// `rows` are those of the review, where they are at hand.
pub fn between(shown: &Shown, rows: Option<&[Row]>, fresh: &Preview, key_id: Option<Digest>) -> Difference {
    let fresh_code = shown.code_of(fresh);
    let same_hash = shown.code.hash == fresh_code.hash;
    let comparable = shown.key_id == key_id && shown.code.fingerprint.is_some() == fresh_code.fingerprint.is_some();
    let rows_compare = comparable && shown.version == Version::Second;
    if same_hash && !comparable {
        return Difference::Key;
    }
    if !shown.had_changes {
        return Difference::WasInSync;
    }
    let Some(rows) = rows else {
        return if same_hash { Difference::Values(Vec::new()) } else { Difference::Unlisted };
    };
    let mut old: BTreeMap<&str, &Row> = rows.iter().map(|row| (row.at.as_str(), row)).collect();
    let (mut added, mut changed) = (Vec::new(), Vec::new());
    for row in fresh.diff.changes().iter().map(|change| Row::new(change, fresh)) {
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
