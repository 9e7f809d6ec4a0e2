//! The review record: the hidden marker at the start of a review comment. Stored data: see `docs/formats.md`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{pull::Pull, reviewed_diff::ReviewedDiff, sums::Sums};
use crate::core::compat::{origins::WithoutOrigins, review::ReviewFormat};
use crate::core::diff::{Assumption, Change, Diff, DiffHash, Digest, Preview, hash};
use crate::core::ids::{CommitId, StackId};
use crate::core::packed;
use crate::core::stack::Scope;
use crate::core::state::State;

pub const KIND: &str = "review";
/// The most rows that one stack may have. Each figure is tried in turn until the record fits.
const ROWS_PER_STACK: [usize; 5] = [512, 128, 32, 8, 2];

/// A record that is longer than this has short digests in place of stack ids. They start with `/`, which no id does.
const MOST_BYTES_WITH_IDS: usize = 52 * 1024;
const SHORT_ID: char = '/';

/// What a review showed of one stack.
#[derive(Debug, Clone, Copy)]
pub struct PreviewedStack<'a> {
    pub id: &'a StackId,
    pub state: State,
    pub preview: Option<&'a Preview>,
    /// The preview comes from the earlier comment.
    pub is_kept: bool,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReviewRecord {
    /// The marker has it before the packed data.
    #[serde(skip)]
    pub format: ReviewFormat,
    pub scope: String,
    pub head: CommitId,
    /// The branch that the pull request was for. Older formats do not name it.
    pub target: Option<String>,
    pub key_id: Option<Digest>,
    /// Sorted by id.
    pub stacks: Vec<Entry>,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub id: StackId,
    pub state: State,
    /// The hash as older releases compute it. Left out where it is that of an empty diff: see [`Entry::hash`].
    #[serde(rename = "code")]
    stored_hash: Option<DiffHash>,
    /// Left out where it is the code's fingerprint.
    sum: Option<Digest>,
    sums: Option<Sums>,
    /// When the stack got this hash, by GitHub's clock. `None` means when this record was written.
    pub since: Option<Timestamp>,
    /// Only for a stack without a hash: the last diff that the comment showed, which `since` is then about.
    /// It authorises nothing. It lets an approval stand if the next preview shows that diff again.
    last_shown: Option<ReviewedDiff>,
    pub tool_version: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    assumes: Vec<Assumption>,
    /// It is `None` if the record had no room for them.
    pub rows: Option<Vec<Row>>,
}

/// What we store of one change, so that a later report can say how the diff has moved.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    /// A digest of the address.
    pub at: String,
    pub verb: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub name: String,
    pub shape: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub values: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BadRecord {
    Damaged,
    Newer,
}

impl Row {
    pub fn new(change: &Change, preview: &Preview) -> Self {
        Self {
            at: hash::of_text(&change.address).brief(),
            verb: change.verb().to_owned(),
            type_name: change.type_name.clone(),
            name: change.name.clone(),
            shape: hash::of_change(change).brief(),
            values: preview.objects.get(&change.address).cloned(),
        }
    }
}

impl Entry {
    /// The entry lists its rows only if it has no more than `most_rows`.
    fn new(stack: &PreviewedStack<'_>, earlier: Option<(&ReviewRecord, Timestamp)>, most_rows: usize) -> Self {
        let mut entry = Self {
            id: stack.id.clone(),
            state: stack.state,
            stored_hash: None,
            sum: None,
            sums: None,
            since: None,
            last_shown: None,
            tool_version: None,
            assumes: Vec::new(),
            rows: None,
        };
        let shown = earlier.and_then(|(record, written_at)| record.last_shown(stack.id, written_at));
        let Some(preview) = stack.preview else {
            (entry.last_shown, entry.since) = shown.unzip();
            return entry;
        };
        let older = preview.without_origins.as_ref();
        let (hash, sum) = older.map_or((preview.hash, preview.sum), |older| (older.hash, older.sum));
        entry.stored_hash = (hash != empty_hash(stack.id)).then_some(hash);
        entry.sum = sum.filter(|_| hash.fingerprint.is_none());
        entry.sums = Sums::of(preview);
        entry.tool_version = preview.tool_version.clone();
        entry.assumes = preview.assumes.clone();
        if let Some((shown, since)) = shown.filter(|(shown, _)| shown.is_shown_again(preview)) {
            entry.since = Some(since);
            // A policy's denial has a preview, and yet no hash that counts.
            entry.last_shown = entry.hash().is_none().then_some(shown);
        }
        let changes = preview.diff.changes();
        if (1..=most_rows).contains(&changes.len()) {
            entry.rows = match stack.is_kept {
                // A kept preview lacks the digests of its objects' values, which only its earlier rows have.
                true => earlier.filter(|_| entry.since.is_some()).and_then(|(it, _)| it.entry(stack.id)?.rows.clone()),
                false => Some(changes.iter().map(|change| Row::new(change, preview)).collect()),
            };
        }
        entry
    }

    /// A preview of this diff that gives the same entry again. There is none if the entry is of another diff.
    pub(super) fn preview_of(&self, diff: Diff) -> Option<Preview> {
        let (shown, older) = self.hash().zip(self.older_hash()).filter(|(it, _)| it.changes == hash::of_diff(&diff))?;
        let older = WithoutOrigins { hash: older, sum: older.fingerprint.or(self.sum), objects: Default::default() };
        Some(Preview {
            sum: self.sums.map_or(older.sum, |sums| sums.sum),
            unread_outputs: self.sums.and_then(|sums| sums.unread_outputs),
            without_origins: self.sums.map(|_| older),
            tool_version: self.tool_version.clone(),
            assumes: self.assumes.clone(),
            ..Preview::with_hash(diff, shown)
        })
    }

    pub fn has_short_id(&self) -> bool {
        self.id.starts_with(SHORT_ID)
    }

    /// The hash that the reviewer was shown. A failed or waiting stack has none.
    pub fn hash(&self) -> Option<DiffHash> {
        self.older_hash().map(|hash| self.sums.map_or(hash, |sums| sums.shown_hash(hash)))
    }

    fn older_hash(&self) -> Option<DiffHash> {
        match self.state {
            State::Pending => self.stored_hash,
            State::InSync => self.stored_hash.or_else(|| Some(empty_hash(&self.id))),
            _ => None,
        }
    }
}

fn short_id(id: &StackId) -> StackId {
    StackId::new(&format!("{SHORT_ID}{:.12}", hash::of_text(id).to_string()), None)
}

fn empty_hash(id: &StackId) -> DiffHash {
    DiffHash { changes: hash::of_diff(&Diff::empty(id)), fingerprint: None }
}

impl ReviewRecord {
    /// Records the previews, with the rows of as many stacks as fit in `room` bytes, smallest first.
    /// `earlier` is the record that this one replaces, with the time of its writing.
    pub fn new<'a>(
        scope: &Scope,
        pull: &Pull,
        key_id: Option<Digest>,
        previewed: impl IntoIterator<Item = impl Into<PreviewedStack<'a>>>,
        earlier: Option<(&Self, Timestamp)>,
        room: usize,
    ) -> Self {
        let mut previewed: Vec<PreviewedStack<'_>> = previewed.into_iter().map(Into::into).collect();
        previewed.sort_by_key(|stack| stack.id);
        // Somebody who approved a change for another branch has not approved its deploy.
        let earlier = earlier.filter(|(record, _)| record.is_for(&pull.target));
        let with_rows = |most_rows: usize| Self {
            scope: scope.name.clone(),
            format: ReviewFormat::default(),
            head: pull.head.clone(),
            target: Some(pull.target.clone()),
            key_id,
            stacks: previewed.iter().map(|stack| Entry::new(stack, earlier, most_rows)).collect(),
        };
        let mut attempts = ROWS_PER_STACK.into_iter().map(with_rows);
        let fits = |record: &Self| record.encode().len() <= room;
        let record = attempts.find(fits).unwrap_or_else(|| with_rows(0));
        let record = if fits(&record) { record } else { record.with_one_hash_each() };
        if record.encode().len() <= MOST_BYTES_WITH_IDS { record } else { record.with_short_ids() }
    }

    /// Keeps only the hash that each stack shows, so that the comment has room for its visible part.
    fn with_one_hash_each(mut self) -> Self {
        for entry in &mut self.stacks {
            entry.last_shown = None;
            if let Some(sums) = entry.sums.take() {
                entry.stored_hash = entry.stored_hash.map(|hash| sums.shown_hash(hash));
            }
        }
        self
    }

    /// A short id is safe for a stack with changes, because its hash covers the whole id.
    fn with_short_ids(mut self) -> Self {
        for entry in self.stacks.iter_mut().filter(|entry| entry.state == State::Pending) {
            entry.id = short_id(&entry.id);
        }
        self.stacks.sort_by(|a, b| a.id.cmp(&b.id));
        self
    }

    /// Adds the entries of these stacks from an earlier record in the same format, which was written at `written_at`.
    pub fn take_over(&mut self, ids: &[StackId], earlier: &Self, written_at: Timestamp) {
        let entries = ids.iter().filter_map(|id| earlier.entry(id));
        self.stacks.extend(entries.map(|entry| Entry { since: entry.since.or(Some(written_at)), ..entry.clone() }));
        self.stacks.sort_by(|a, b| a.id.cmp(&b.id));
    }

    pub fn is_for(&self, branch: &str) -> bool {
        self.target.as_ref().is_none_or(|target| target == branch)
    }

    /// Whether the record is of the pull request's current commit and target.
    pub fn is_of(&self, pull: &Pull) -> bool {
        self.head == pull.head && self.is_for(&pull.target)
    }

    pub fn entry(&self, id: &StackId) -> Option<&Entry> {
        let find = |id: &StackId| self.stacks.binary_search_by(|entry| entry.id.cmp(id)).ok();
        find(id).or_else(|| find(&short_id(id))).map(|index| &self.stacks[index])
    }

    /// What the reviewer was shown of one of the record's stacks.
    pub fn reviewed_diff(&self, entry: &Entry) -> Option<ReviewedDiff> {
        Some(ReviewedDiff {
            hash: entry.older_hash()?,
            sum_without_values: entry.sum,
            sums: entry.sums,
            format: self.format,
            key_id: self.key_id,
            had_changes: entry.state == State::Pending,
            tool_version: entry.tool_version.clone(),
            former_id: None,
            assumes: entry.assumes.clone(),
            later: Default::default(),
        })
    }

    /// The last diff that the comment has shown of a stack, and since when.
    fn last_shown(&self, id: &StackId, written_at: Timestamp) -> Option<(ReviewedDiff, Timestamp)> {
        let entry = self.entry(id)?;
        Some((self.reviewed_diff(entry).or_else(|| entry.last_shown.clone())?, entry.since.unwrap_or(written_at)))
    }

    /// The hidden marker.
    pub fn encode(&self) -> String {
        let scope = Scope { name: self.scope.clone(), ..Scope::default() };
        format!("{}v{} {} -->", scope.marker(KIND), self.format as u32, packed::pack(self))
    }

    /// Reads the record at byte 0 of a comment.
    pub fn decode(body: &str, scope: &Scope) -> Result<Self, BadRecord> {
        let inside = body.strip_prefix(&scope.marker(KIND)).and_then(|rest| rest.split_once(" -->"));
        let (version, data) = inside.and_then(|(inside, _)| inside.split_once(' ')).ok_or(BadRecord::Damaged)?;
        let number = version.strip_prefix('v').and_then(|number| number.parse().ok()).ok_or(BadRecord::Damaged)?;
        let format = ReviewFormat::from_number(number).ok_or(BadRecord::Newer)?;
        let mut record = Self { format, ..packed::unpack(data).ok_or(BadRecord::Damaged)? };
        if format.says_other_branch(body) {
            record.target = Some(String::new());
        }
        let sorted = record.stacks.windows(2).all(|pair| pair[0].id < pair[1].id);
        if sorted && record.scope == scope.name { Ok(record) } else { Err(BadRecord::Damaged) }
    }
}
