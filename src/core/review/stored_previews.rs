//! The second hidden marker of a review comment, from which a later push restores the previews that it keeps.
//!
//! It holds what the review record lacks: the diffs as the comment shows them. See `docs/formats.md`.

use std::{borrow::Cow, collections::BTreeMap};

use serde::{Deserialize, Serialize};

use super::{
    kept::{EarlierPreview, Provenance, Provenances},
    record::ReviewRecord,
};
use crate::core::diff::{Change, ChangedOutput, Diff, Preview};
use crate::core::failure::Notice;
use crate::core::ids::StackId;
use crate::core::limits;
use crate::core::outcome::{Outcome, StackResult};
use crate::core::packed;

const START: &str = "<!-- sluiceway:previews v1 ";
const END: &str = " -->";

#[derive(Serialize, Deserialize)]
struct StoredStack<'a> {
    id: Cow<'a, StackId>,
    #[serde(flatten)]
    provenance: Cow<'a, Provenance>,
    diff: Option<StoredDiff<'a>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredDiff<'a> {
    changes: Cow<'a, [Change]>,
    drift: Cow<'a, [Change]>,
    changed_outputs: Cow<'a, [ChangedOutput]>,
    warnings: Cow<'a, [Notice]>,
    lacks_state: bool,
}

impl<'a> StoredDiff<'a> {
    fn of(preview: &'a Preview) -> Self {
        Self {
            changes: preview.diff.changes().into(),
            drift: preview.diff.drift().into(),
            changed_outputs: preview.changed_outputs.as_slice().into(),
            warnings: preview.notices.as_slice().into(),
            lacks_state: preview.lacks_state,
        }
    }

    fn into_preview(self, id: &StackId, record: &ReviewRecord) -> Option<Preview> {
        let diff = Diff::new(id, self.changes.into_owned(), self.drift.into_owned()).ok()?;
        Some(Preview {
            changed_outputs: self.changed_outputs.into_owned(),
            notices: self.warnings.into_owned(),
            lacks_state: self.lacks_state,
            ..record.entry(id)?.preview_of(diff)?
        })
    }
}

/// The marker, with as many stacks as fit in `room` bytes, smallest first. It is empty if there is no stack to store.
/// A stack whose preview has failed, waits or was skipped is not stored, and so is previewed again.
pub fn encode(provenances: &Provenances, outcomes: &[Outcome], room: usize) -> String {
    let results = BTreeMap::from_iter(outcomes.iter().map(|outcome| (&outcome.id, &outcome.result)));
    let stored = provenances.iter().filter_map(|(id, provenance)| {
        let diff = match results.get(id) {
            Some(StackResult::InSync(preview) | StackResult::Pending(preview)) => Some(StoredDiff::of(preview)),
            Some(_) => return None,
            None => None,
        };
        serde_json::value::to_raw_value(&StoredStack {
            id: Cow::Borrowed(id),
            provenance: Cow::Borrowed(provenance),
            diff,
        })
        .ok()
    });
    let mut stored = Vec::from_iter(stored);
    stored.sort_by_key(|json| json.get().len());
    let marker = |number: usize| format!("{START}{}{END}", packed::pack(&&stored[..number]));
    let fits = |number: &usize| {
        let unpacked: usize = stored[..*number].iter().map(|json| json.get().len() + 2).sum();
        unpacked <= limits::RECORD_BYTES && marker(*number).len() <= room
    };
    let most = if fits(&stored.len()) { stored.len() } else { Vec::from_iter(1..stored.len()).partition_point(fits) };
    if most == 0 { String::new() } else { marker(most) }
}

/// Reads the marker that follows the comment's `record`. A marker that we cannot read holds no stack.
pub fn decode(body: &str, record: &ReviewRecord) -> BTreeMap<StackId, EarlierPreview> {
    let data = body.split_once(END).and_then(|(_, rest)| rest.strip_prefix(START)?.split_once(END));
    let stored: Vec<StoredStack<'_>> = data.and_then(|(data, _)| packed::unpack(data)).unwrap_or_default();
    let restore = |StoredStack { id, provenance, diff }| {
        let preview = match diff {
            Some(diff) => Some(diff.into_preview(&id, record)?),
            None => None,
        };
        Some((id.into_owned(), EarlierPreview { provenance: provenance.into_owned(), preview }))
    };
    stored.into_iter().filter_map(restore).collect()
}
