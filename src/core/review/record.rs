//! The review record: the hidden start of a review comment. Stored data: see `docs/formats.md`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    pull::Pull,
    shown::{Shown, Version},
};
use crate::core::{
    diff::{
        Change, Diff,
        code::{self, Code, Digest},
        preview::Preview,
    },
    ids::{CommitId, StackId},
    packed,
    stack::scope::Scope,
    state::State,
};

pub const KIND: &str = "review";
/// Version 1 does not store the branch. Only these words in its comment say that it was not the deploy branch.
const FIRST_RELEASE_OTHER_BRANCH: &str = ", not the deploy branch, so its merge deploys nothing.";
/// The most rows that one stack may have. Each figure is tried in turn until the record fits.
const ROWS_PER_STACK: [usize; 5] = [512, 128, 32, 8, 2];

/// A longer record has digests in the place of ids. No directory's path starts as they do.
const MOST_BYTES_WITH_IDS: usize = 52 * 1024;
const SHORT_ID: char = '/';

/// What a review showed of one stack.
#[derive(Debug, Clone, Copy)]
pub struct PreviewedStack<'a> {
    pub id: &'a StackId,
    pub state: State,
    pub preview: Option<&'a Preview>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// It stands before the data, in the marker.
    #[serde(skip)]
    pub version: Version,
    pub scope: String,
    pub head: CommitId,
    /// The branch that the pull request was for. Version 1 does not name it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_id: Option<Digest>,
    /// Sorted by id.
    pub stacks: Vec<Entry>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub id: StackId,
    pub state: State,
    /// Left out where it is that of an empty diff: see [`Entry::code`].
    #[serde(default, rename = "code", skip_serializing_if = "Option::is_none")]
    stored_code: Option<Code>,
    /// Left out where it is the code's fingerprint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sum: Option<Digest>,
    /// When it got this code, by GitHub's clock. `None` is when this record was written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_version: Option<String>,
    /// `None` where the record had no room.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows: Option<Vec<Row>>,
}

/// Enough of a change to say later what differs from it.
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
            at: code::hash_text(&change.address).brief(),
            verb: change.verb().to_owned(),
            type_name: change.type_name.clone(),
            name: change.name.clone(),
            shape: code::hash_change(change).brief(),
            values: preview.objects.get(&change.address).cloned(),
        }
    }
}

impl Entry {
    /// The entry lists its rows only if it has no more than `most_rows`.
    fn new(stack: &PreviewedStack<'_>, earlier: Option<(&Record, Timestamp)>, most_rows: usize) -> Self {
        let mut entry = Self {
            id: stack.id.clone(),
            state: stack.state,
            stored_code: None,
            sum: None,
            since: None,
            tool_version: None,
            rows: None,
        };
        let Some(preview) = stack.preview else { return entry };
        entry.stored_code = (preview.code != empty_code(stack.id)).then_some(preview.code);
        entry.sum = preview.sum.filter(|_| preview.code.fingerprint.is_none());
        entry.tool_version = preview.tool_version.clone();
        if let Some((record, written_at)) = earlier
            && let Some(old) = record.entry(stack.id)
            && record.shown(old).is_some_and(|shown| shown.is_of(preview))
        {
            entry.since = Some(old.since.unwrap_or(written_at));
        }
        let changes = preview.diff.changes();
        if (1..=most_rows).contains(&changes.len()) {
            entry.rows = Some(changes.iter().map(|change| Row::new(change, preview)).collect());
        }
        entry
    }

    pub fn has_short_id(&self) -> bool {
        self.id.starts_with(SHORT_ID)
    }

    /// The code that the reviewer was shown. A failed or waiting stack has none.
    pub fn code(&self) -> Option<Code> {
        match self.state {
            State::Pending => self.stored_code,
            State::InSync => self.stored_code.or_else(|| Some(empty_code(&self.id))),
            _ => None,
        }
    }
}

fn short_id(id: &StackId) -> StackId {
    StackId::new(&format!("{SHORT_ID}{:.12}", code::hash_text(id).to_string()), None)
}

fn empty_code(id: &StackId) -> Code {
    Code { hash: code::hash(&Diff::empty(id)), fingerprint: None }
}

impl Record {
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
            version: Version::Second,
            head: pull.head.clone(),
            target: Some(pull.target.clone()),
            key_id,
            stacks: previewed.iter().map(|stack| Entry::new(stack, earlier, most_rows)).collect(),
        };
        let mut attempts = ROWS_PER_STACK.into_iter().map(with_rows);
        let record = attempts.find(|record| record.encode().len() <= room).unwrap_or_else(|| with_rows(0));
        if record.encode().len() <= MOST_BYTES_WITH_IDS { record } else { record.with_short_ids() }
    }

    /// A stack with changes needs no id to be found again, since its hash covers that.
    fn with_short_ids(mut self) -> Self {
        for entry in self.stacks.iter_mut().filter(|entry| entry.state == State::Pending) {
            entry.id = short_id(&entry.id);
        }
        self.stacks.sort_by(|a, b| a.id.cmp(&b.id));
        self
    }

    pub fn is_for(&self, branch: &str) -> bool {
        self.target.as_ref().is_none_or(|target| target == branch)
    }

    /// Whether it was made of the pull request as that is now.
    pub fn is_of(&self, pull: &Pull) -> bool {
        self.head == pull.head && self.is_for(&pull.target)
    }

    pub fn entry(&self, id: &StackId) -> Option<&Entry> {
        let find = |id: &StackId| self.stacks.binary_search_by(|entry| entry.id.cmp(id)).ok();
        find(id).or_else(|| find(&short_id(id))).map(|index| &self.stacks[index])
    }

    /// What the reviewer was shown of one of the record's stacks.
    pub fn shown(&self, entry: &Entry) -> Option<Shown> {
        Some(Shown {
            code: entry.code()?,
            sum_without_values: entry.sum,
            version: self.version,
            key_id: self.key_id,
            had_changes: entry.state == State::Pending,
            tool_version: entry.tool_version.clone(),
        })
    }

    /// The hidden marker.
    pub fn encode(&self) -> String {
        let scope = Scope { name: self.scope.clone(), ..Scope::default() };
        let version = if self.version == Version::First { 1 } else { 2 };
        format!("{}v{version} {} -->", scope.marker(KIND), packed::pack(self))
    }

    /// Reads the record at byte 0 of a comment.
    pub fn decode(body: &str, scope: &Scope) -> Result<Self, BadRecord> {
        let inside = body.strip_prefix(&scope.marker(KIND)).and_then(|rest| rest.split_once(" -->"));
        let (version, data) = inside.and_then(|(inside, _)| inside.split_once(' ')).ok_or(BadRecord::Damaged)?;
        let version = match version.strip_prefix('v').and_then(|number| number.parse::<u32>().ok()) {
            Some(1) => Version::First,
            Some(2) => Version::Second,
            Some(_) => return Err(BadRecord::Newer),
            None => return Err(BadRecord::Damaged),
        };
        let mut record = Self { version, ..packed::unpack(data).ok_or(BadRecord::Damaged)? };
        if version == Version::First && body.contains(FIRST_RELEASE_OTHER_BRANCH) {
            record.target = Some(String::new());
        }
        let sorted = record.stacks.windows(2).all(|pair| pair[0].id < pair[1].id);
        if sorted && record.scope == scope.name { Ok(record) } else { Err(BadRecord::Damaged) }
    }
}
