//! What the dashboard remembers from run to run, in a hidden marker at its start.
//! Stored data: see `docs/formats.md`.
//!
//! It is for people only. The gate never reads it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    comment_commands::DeployCommand,
    diff::DiffHash,
    ids::{CommitId, PullNumber, StackId},
    later_fields::LaterFields,
    ledger::{Freeze, Freezes, Override},
    outcome::{Outcome, StackResult},
    packed,
    stack::{Renames, Scope},
    standing::Why,
    state::State,
};

const KIND: &str = "dashboard";
/// If the marker would be longer than this, it forgets the stacks that are up to date.
const MOST_BYTES: usize = 28 * 1024;
/// This many stacks keep their commands even in a marker that is short of room.
const STACKS_KEEPING_COMMANDS: usize = 100;

#[derive(Debug, Clone, Default)]
pub struct Dashboard {
    pub rows: BTreeMap<StackId, Row>,
    /// How many stacks needed attention when the marker last had no room for all their names. Otherwise it is 0.
    pub overflow: usize,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Row {
    /// How the last deploy run left it.
    pub left: Option<Finding>,
    /// What the last drift check found.
    pub drift: Option<Finding>,
    /// The short id of the commit of its last deploy.
    pub commit: Option<String>,
    pub pull: Option<PullNumber>,
    /// That deploy went past the stack's guards.
    #[serde(rename = "override")]
    pub overridden: Option<Override>,
    /// A `freeze` command stops it.
    #[serde(rename = "frozen", skip_serializing_if = "std::ops::Not::not")]
    pub is_frozen: bool,
    #[serde(flatten)]
    pub later: LaterFields,
}

/// Where a stack stood when a run last previewed it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// It is `in-sync` for any stack that is up to date.
    pub state: State,
    /// The hash of the command that moves the stack on, and whether that command is a repair.
    #[serde(rename = "line", skip_serializing_if = "Option::is_none")]
    command: Option<(DiffHash, bool)>,
    /// An apply could not save the stack's state.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsaved: bool,
    /// The steps after its last deploy are still to run, which no preview shows.
    #[serde(default, rename = "steps", skip_serializing_if = "std::ops::Not::not")]
    has_unfinished_steps: bool,
    /// A drift check found only undeployed changes and no drift, so any deploy resolves the finding.
    #[serde(default, rename = "behind", skip_serializing_if = "std::ops::Not::not")]
    pub is_only_behind: bool,
    /// The stack has deployed since a drift check found this, and that deploy may have undone the drift.
    #[serde(default, rename = "outdated", skip_serializing_if = "std::ops::Not::not")]
    pub is_outdated: bool,
    #[serde(flatten)]
    pub later: LaterFields,
}

impl Finding {
    pub fn command(&self, id: &StackId) -> Option<DeployCommand> {
        self.command.map(|(hash, refresh)| DeployCommand::deploying(id, hash, refresh.into()))
    }

    fn of(outcome: &Outcome) -> Self {
        let standing = outcome.standing();
        let command = standing.command().map(|command| (command.target().hash, command.refresh().is_on()));
        let is_up_to_date = !standing.state.is_unresolved() && standing.state != State::Skipped;
        let (state, command) = if is_up_to_date { (State::InSync, None) } else { (standing.state, command) };
        Self {
            state,
            command,
            is_only_behind: matches!(standing.why, Some(Why::Differs { drifted: 0 })),
            is_outdated: false,
            unsaved: standing.has_unsaved_state(),
            has_unfinished_steps: outcome.has_unfinished_steps(),
            later: LaterFields::new(),
        }
    }
}

impl Row {
    fn forget_commands(&mut self) {
        self.left.iter_mut().chain(&mut self.drift).for_each(|finding| finding.command = None);
    }

    /// The finding that somebody must act on.
    pub fn need(&self) -> Option<&Finding> {
        self.left.iter().chain(&self.drift).find(|finding| finding.state.is_unresolved())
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

impl Dashboard {
    /// If the marker cannot be read, the dashboard starts afresh.
    pub fn decode(body: &str, scope: &Scope) -> Self {
        let inside = body.strip_prefix(&prefix(scope)).and_then(|rest| rest.strip_prefix("v1 ")?.split(" -->").next());
        let mut words = inside.unwrap_or_default().split(' ');
        let rows = words.next().and_then(packed::unpack).unwrap_or_default();
        Self { rows, overflow: words.next().and_then(|number| number.parse().ok()).unwrap_or_default() }
    }

    /// Where the marker has no room for everything, it forgets first the stacks that are up to date, then the commands
    /// of all but the first stacks, and last the names of some stacks, which it then only counts.
    pub fn encode(&self, scope: &Scope) -> String {
        let fits = |rows: &[(&StackId, Row)]| {
            let data = packed::pack(&BTreeMap::from_iter(rows.iter().map(|(id, row)| (id, row))));
            (data.len() <= MOST_BYTES).then_some(data)
        };
        let mut rows: Vec<_> = self.rows.iter().map(|(id, row)| (id, row.clone())).collect();
        rows.retain(|(_, row)| *row != Row::default());
        let (mut data, mut overflow) = (fits(&rows), self.overflow);
        if data.is_none() {
            rows.retain(|(_, row)| row.need().is_some());
            data = fits(&rows);
        }
        if data.is_none() {
            rows.iter_mut().skip(STACKS_KEEPING_COMMANDS).for_each(|(_, row)| row.forget_commands());
            data = fits(&rows);
        }
        while data.is_none() {
            overflow = overflow.max(rows.len());
            rows.truncate(rows.len() / 2);
            data = fits(&rows);
        }
        let overflow = if overflow == 0 { String::new() } else { format!(" {overflow}") };
        format!("{}v1 {}{overflow} -->", prefix(scope), data.unwrap_or_default())
    }

    /// Keeps a row for each of these stacks, and drops the rows of any others.
    pub fn of_stacks<'a>(mut self, ids: impl Iterator<Item = &'a StackId>) -> Self {
        Self { rows: ids.map(|id| (id.clone(), self.rows.remove(id).unwrap_or_default())).collect(), ..self }
    }

    /// A renamed stack keeps its row. The row's commands go, because a hash covers the stack's id.
    pub fn follow(&mut self, renames: &Renames) {
        for (old, new) in renames {
            if let Some(mut row) = self.rows.remove(old) {
                row.forget_commands();
                self.rows.entry(new.clone()).or_insert(row);
            }
        }
    }

    pub fn note_freezes(&mut self, freezes: &Freezes) {
        let tests = Vec::from_iter(freezes.all().iter().map(Freeze::coverage));
        self.rows.iter_mut().for_each(|(id, row)| row.is_frozen = tests.iter().any(|covers| covers(id)));
    }

    pub fn note_deploy(&mut self, outcome: &Outcome, commit: &CommitId) {
        let standing = outcome.standing();
        let tells_nothing = standing.was_turned_away() || standing.state == State::Superseded;
        let Some(row) = self.rows.get_mut(&outcome.id).filter(|_| !tells_nothing) else { return };
        let finding = Finding::of(outcome);
        let state = if finding.state.is_unresolved() { standing.overview } else { finding.state };
        row.left = Some(Finding { state, ..finding });
        // A deploy run knows from the ledger whether the state is still unsaved.
        row.drift.take_if(|drift| drift.unsaved);
        if matches!(
            outcome.result,
            StackResult::Deployed { .. } | StackResult::StepsUnfinished { deployed_now: Some(_), .. }
        ) {
            (row.commit, row.pull) = (Some(commit.short().to_owned()), outcome.pulls.last().copied());
            row.overridden = outcome.overridden.clone();
            if let Some(drift) = row.drift.as_mut().filter(|drift| drift.state == State::Pending) {
                (drift.is_outdated, drift.command) = (true, None);
            }
        }
        let was_refreshed = outcome.preview().is_some_and(|preview| preview.refresh.is_on());
        let was_only_behind = row.drift.as_ref().is_some_and(|finding| finding.is_only_behind);
        if (was_refreshed || was_only_behind) && !standing.state.is_unresolved() {
            row.drift = Some(Finding::of(outcome));
        }
    }

    /// The outcome is that of a preview with a refresh. `is_at_tip` says that nothing has merged since its commit.
    pub fn note_drift(&mut self, outcome: &Outcome, is_at_tip: bool) {
        // A drift check finds again every stack that we had only counted.
        self.overflow = 0;
        let Some(row) = self.rows.get_mut(&outcome.id).filter(|_| outcome.state() != State::Superseded) else { return };
        let mut finding = Finding::of(outcome);
        if finding.has_unfinished_steps {
            // Steps are not drift, so they go into the stack's state.
            row.left = Some(finding.clone());
            finding = Finding { state: State::InSync, command: None, has_unfinished_steps: false, ..finding };
        }
        row.drift = Some(finding);
        // Somebody may have deployed the stack from a terminal, of which no deploy run knows.
        let needs_nothing =
            matches!(&outcome.result, StackResult::InSync(it) if !it.changes_outputs() && !it.only_rewrites_state());
        row.left.take_if(|left| needs_nothing && is_at_tip && !left.unsaved && !left.has_unfinished_steps);
    }
}
