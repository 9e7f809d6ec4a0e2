//! What `sluiceway status` prints of one stack.

use serde::Serialize;

use crate::core::escape;
use crate::core::ids::{CommitId, PullNumber, StackId};
use crate::core::markup::Markup;
use crate::core::stored_standing::{StoredStanding, StoredState};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry<'a> {
    stack_id: &'a StackId,
    state: &'static str,
    commit: Option<&'a CommitId>,
    pull_requests: Vec<PullNumber>,
    hold: Option<String>,
}

impl<'a> From<StoredStanding<'a>> for Entry<'a> {
    fn from(StoredStanding { stack, state, commit, pulls, hold }: StoredStanding<'a>) -> Self {
        let state = match state {
            StoredState::UpToDate => "up-to-date",
            StoredState::NoRun => "no-run-yet",
            StoredState::AwaitsRun => "awaits-run",
            StoredState::Deploying => "deploying",
            StoredState::StateNotSaved => "state-not-saved",
            StoredState::Left(state) => state.word(),
        };
        let hold = hold.map(|hold| format!("It is {}.", Markup::Plain.hold(&hold)));
        Self { stack_id: &stack.id, state, commit, pull_requests: pulls, hold }
    }
}

impl Entry<'_> {
    pub fn text(&self) -> String {
        let commit = self.commit.map(|commit| format!("  (last run at {})", commit.short())).unwrap_or_default();
        let pulls = Vec::from_iter(self.pull_requests.iter().map(|number| format!("#{number}"))).join(", ");
        let lines = [
            Some(format!("{}: {}{commit}", self.stack_id, self.state)),
            (!pulls.is_empty()).then(|| format!("  Not deployed: {pulls}")),
            self.hold.as_ref().map(|hold| format!("  {hold}")),
        ];
        lines.iter().flatten().map(|line| escape::visible(line) + "\n").collect()
    }
}
