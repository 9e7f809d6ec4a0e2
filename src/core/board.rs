//! What the dashboard remembers from run to run, in its own hidden start. Stored data: see `docs/formats.md`.
//!
//! It is for people only. The gate never reads it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    diff::code::Code,
    failure::Reason,
    gate::{command::Command, outcome::Outcome},
    ids::{CommitId, PullNumber, StackId},
    packed,
    stack::scope::Scope,
    state::State,
};

const KIND: &str = "dashboard";
/// Past this, the marker forgets the stacks that need nobody.
const MOST_BYTES: usize = 28 * 1024;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Board(pub BTreeMap<StackId, Row>);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Row {
    /// How the last deploy run left it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left: Option<Finding>,
    /// What the last drift check found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift: Option<Finding>,
    /// The start of the commit of its last deploy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull: Option<PullNumber>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub state: State,
    /// The hash of its line, and whether that is a repair.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    line: Option<(Code, bool)>,
}

impl Finding {
    const IN_SYNC: Self = Self { state: State::InSync, line: None };

    pub fn line(&self, id: &StackId) -> Option<Command> {
        self.line.map(|(code, refresh)| Command::deploying(id, code, refresh.into()))
    }

    fn of(outcome: &Outcome) -> Self {
        let line = outcome.way_forward().map(|line| (line.target().code, line.refresh().is_on()));
        if outcome.state.is_open() { Self { state: outcome.state, line } } else { Self::IN_SYNC }
    }
}

impl Row {
    /// The finding that somebody must act on.
    pub fn need(&self) -> Option<&Finding> {
        self.left.iter().chain(&self.drift).find(|finding| finding.state.is_open())
    }
}

/// How the dashboard of a scope begins.
pub fn prefix(scope: &Scope) -> String {
    scope.marker(KIND)
}

/// Whether the text is that of any scope's dashboard.
pub fn is_one(body: &str) -> bool {
    body.starts_with(prefix(&Scope::default()).trim_end())
}

impl Board {
    /// A marker that cannot be read remembers nothing.
    pub fn decode(body: &str, scope: &Scope) -> Self {
        let data = body.strip_prefix(&prefix(scope)).and_then(|rest| rest.strip_prefix("v1 ")?.split(' ').next());
        data.and_then(packed::unpack).unwrap_or_default()
    }

    pub fn encode(&self, scope: &Scope) -> String {
        let keeping = |keeps: fn(&Row) -> bool| {
            packed::pack(&self.0.iter().filter(|(_, row)| keeps(row)).collect::<BTreeMap<_, _>>())
        };
        let tests: [fn(&Row) -> bool; 3] = [|row| *row != Row::default(), |row| row.need().is_some(), |_| false];
        let data = tests.into_iter().map(keeping).find(|data| data.len() <= MOST_BYTES).unwrap_or_default();
        format!("{}v1 {data} -->", prefix(scope))
    }

    /// Has a row for each of these stacks, and for no other.
    pub fn of_stacks<'a>(mut self, ids: impl Iterator<Item = &'a StackId>) -> Self {
        Self(ids.map(|id| (id.clone(), self.0.remove(id).unwrap_or_default())).collect())
    }

    pub fn note_deploy(&mut self, outcome: &Outcome, commit: &CommitId) {
        let was_refused = outcome.failure.as_ref().is_some_and(|failure| failure.reason == Reason::Refused);
        let tells_nothing = was_refused || outcome.state == State::Superseded;
        let Some(row) = self.0.get_mut(&outcome.id).filter(|_| !tells_nothing) else { return };
        row.left = Some(Finding::of(outcome));
        if outcome.state == State::Deployed {
            (row.commit, row.pull) = (Some(commit.short().to_owned()), outcome.pulls.last().copied());
        }
        if outcome.refresh.is_on() && !outcome.state.is_open() {
            row.drift = Some(Finding::IN_SYNC);
        }
    }

    /// The outcome is that of a preview with a refresh.
    pub fn note_drift(&mut self, outcome: &Outcome) {
        self.0.entry(outcome.id.clone()).and_modify(|row| row.drift = Some(Finding::of(outcome)));
    }
}
