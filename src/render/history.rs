//! Past deploys as text, as JSON and as CSV.

use std::io::{self, Write};

use jiff::Timestamp;
use serde::Serialize;

use super::words;
use crate::core::diff::{Counts, DiffHash};
use crate::core::escape;
use crate::core::ids::{CommitId, PullNumber, StackId};
use crate::core::ledger::{Override, Replacement};
use crate::core::past_deploys::PastDeploy;

const COLUMNS: [&str; 20] = [
    "time",
    "scope",
    "stack",
    "commit",
    "outcome",
    "hash",
    "create",
    "update",
    "replace",
    "delete",
    "tracking_only",
    "pull_requests",
    "authors",
    "approvers",
    "confirmed_by",
    "override_by",
    "override_reason",
    "forced_replace",
    "replace_asked_by",
    "run",
];

/// One deploy. Whatever an older release did not store is `null` or empty.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry<'a> {
    time: Timestamp,
    scope: &'a str,
    stack_id: &'a StackId,
    commit: &'a CommitId,
    outcome: String,
    hash: Option<DiffHash>,
    counts: Option<Counts>,
    pull_requests: Vec<PullNumber>,
    authors: Vec<String>,
    approvers: Vec<String>,
    confirmed_by: &'a [String],
    #[serde(rename = "override")]
    overridden: Option<&'a Override>,
    forced_replace: Option<&'a Replacement>,
    /// The id of the workflow run.
    run: Option<&'a str>,
}

impl<'a> From<&'a PastDeploy> for Entry<'a> {
    fn from(deploy @ PastDeploy { audit, .. }: &'a PastDeploy) -> Self {
        let mut approvers = Vec::from_iter(audit.authorship.pulls.iter().flat_map(|pull| pull.approvers.clone()));
        approvers.sort();
        approvers.dedup();
        Self {
            time: deploy.time,
            scope: &deploy.scope,
            stack_id: &deploy.stack,
            commit: &deploy.commit,
            outcome: deploy.ending.to_string(),
            hash: audit.hash,
            counts: audit.counts,
            pull_requests: audit.authorship.pulls.iter().map(|pull| pull.number).collect(),
            authors: audit.authorship.authors(),
            approvers,
            confirmed_by: &audit.confirmed_by,
            overridden: audit.overridden.as_ref(),
            forced_replace: audit.replacement.as_ref(),
            run: deploy.job.as_ref().map(|job| job.run()),
        }
    }
}

impl Entry<'_> {
    pub fn text(&self) -> String {
        let tally = self.counts.map(words::tally).unwrap_or_default();
        let time = self.time.strftime("%Y-%m-%d %H:%M:%S UTC");
        let head = format!("{time}  {}  {}  {}  {tally}", self.stack_id, self.outcome, self.commit.short());
        let details = [
            ("scope", self.scope.to_owned()),
            ("pull requests", self.pulls()),
            ("authors", self.authors.join(", ")),
            ("approved by", self.approvers.join(", ")),
            ("confirmed by", self.confirmed_by.join(", ")),
            (
                "forced replace",
                or_empty(self.forced_replace.map(|it| format!("{}, asked for by {}", it.address, it.by))),
            ),
            ("override", or_empty(self.overridden.map(|it| format!("by {}, because: {}", it.by, it.reason)))),
        ];
        let details = details.into_iter().filter(|(_, text)| !text.is_empty());
        let lines = std::iter::once(head).chain(details.map(|(label, text)| format!("  {label}: {text}")));
        lines.map(|line| escape::visible(line.trim_end()) + "\n").collect()
    }

    fn pulls(&self) -> String {
        Vec::from_iter(self.pull_requests.iter().map(|number| format!("#{number}"))).join(", ")
    }

    fn cells(&self) -> [String; COLUMNS.len()] {
        let count = |of: fn(Counts) -> usize| or_empty(self.counts.map(of));
        [
            self.time.to_string(),
            text_cell(self.scope),
            text_cell(self.stack_id),
            text_cell(self.commit.as_str()),
            self.outcome.clone(),
            text_cell(&or_empty(self.hash)),
            count(|it| it.create),
            count(|it| it.update),
            count(|it| it.replace),
            count(|it| it.delete),
            count(|it| it.tracking_only),
            self.pulls(),
            text_cell(&self.authors.join(", ")),
            text_cell(&self.approvers.join(", ")),
            text_cell(&self.confirmed_by.join(", ")),
            text_cell(self.overridden.map_or("", |it| &it.by)),
            text_cell(self.overridden.map_or("", |it| &it.reason)),
            text_cell(self.forced_replace.map_or("", |it| &it.address)),
            text_cell(self.forced_replace.map_or("", |it| &it.by)),
            or_empty(self.run),
        ]
    }
}

pub fn write_csv(entries: &[Entry<'_>], out: &mut dyn Write) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record(COLUMNS)?;
    entries.iter().try_for_each(|entry| csv.write_record(entry.cells()))?;
    csv.flush()
}

/// A spreadsheet would take such a text for a formula, a number or a date, unless it starts with an apostrophe.
fn text_cell(text: &str) -> String {
    let text = escape::visible(text);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    let is_number = text.starts_with(|c: char| c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_digit() || "eE.,:/- ".contains(c));
    if is_formula || is_number { format!("'{text}") } else { text }
}

fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
