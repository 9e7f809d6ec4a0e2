//! The `message` and `needs-attention` outputs. The message has only names, states, counts and our own links.

use super::{result::RunKind, words};
use crate::core::gate::{Cause, Hold};
use crate::core::markup::MOST_NAMES;
use crate::core::outcome::{Outcome, StackResult};
use crate::core::state::State;
use crate::core::text::shorten;

const NAME_CHARACTERS: usize = 80;

pub struct Chat<'a> {
    pub kind: RunKind,
    pub scope: &'a str,
    pub outcomes: &'a [Outcome],
    /// The run as a whole has failed.
    pub has_faults: bool,
    pub comment_url: Option<&'a str>,
    pub run_url: Option<&'a str>,
}

impl Chat<'_> {
    pub fn needs_attention(&self) -> bool {
        self.has_faults || self.outcomes.iter().any(|outcome| self.needs_a_person(outcome))
    }

    /// It is empty if the run has nothing to tell.
    pub fn message(&self) -> String {
        let is_news = |it: &&Outcome| self.needs_a_person(it) || (!it.carried && it.state() != State::InSync);
        let mut news = Vec::from_iter(self.outcomes.iter().filter(is_news));
        if news.is_empty() && !self.has_faults {
            return String::new();
        }
        news.sort_by_key(|outcome| (!self.needs_a_person(outcome), outcome.state()));
        let mut lines = vec![self.headline()];
        lines.extend(news.iter().take(MOST_NAMES).copied().map(stack_line));
        lines.extend((news.len() > MOST_NAMES).then(|| format!("and {} more", news.len() - MOST_NAMES)));
        lines.extend(self.comment_url.map(|url| format!("Details: {url}")));
        lines.extend(self.run_url.map(|url| format!("Run: {url}")));
        lines.join("\n")
    }

    fn headline(&self) -> String {
        let scope = if self.scope.is_empty() { String::new() } else { format!(" ({})", plain(self.scope)) };
        let run = match self.kind {
            RunKind::Deploy => "deploy run",
            RunKind::Drift => "drift check",
            RunKind::Preview | RunKind::Check => "preview",
        };
        let verdict = match (self.has_faults, self.needs_attention()) {
            (true, _) => "has failed",
            (false, true) => "needs attention",
            (false, false) => "has ended",
        };
        format!("Sluiceway{scope}: the {run} {verdict}")
    }

    fn needs_a_person(&self, outcome: &Outcome) -> bool {
        match self.kind {
            RunKind::Deploy => {
                outcome.fails_run()
                    || outcome.overridden.is_some()
                    || (outcome.is_left_undeployed() && !self.only_waits(outcome))
            }
            RunKind::Drift => outcome.state().is_unresolved(),
            RunKind::Preview | RunKind::Check => outcome.fails_run(),
        }
    }

    /// The stack deploys by its review once a time has come, or once another stack has deployed.
    fn only_waits(&self, outcome: &Outcome) -> bool {
        match &outcome.result {
            StackResult::Stopped(_, Cause::OnHold { hold, is_commanded }) => {
                !is_commanded && !matches!(hold, Hold::Frozen(_))
            }
            StackResult::Stopped(_, Cause::Blocked(by)) if !by.is_dependent => {
                self.outcomes.iter().any(|blocker| blocker.id == by.id && self.only_waits(blocker))
            }
            StackResult::Waiting(_) => {
                let awaited = || self.outcomes.iter().filter(|other| outcome.outlook.waits_for.contains(&other.id));
                awaited().next().is_some() && awaited().all(|dependency| self.only_waits(dependency))
            }
            _ => false,
        }
    }
}

fn stack_line(outcome: &Outcome) -> String {
    let state = if outcome.standing().was_turned_away() { "refused" } else { outcome.state().word() };
    let changed = outcome.preview().filter(|_| outcome.has_changes());
    let tally = changed.map(|preview| format!(" ({})", words::tally(preview.diff.counts()))).unwrap_or_default();
    let overridden = outcome.overridden.as_ref().map(|it| format!(", guards overridden by {}", plain(&it.by)));
    format!("{}: {state}{tally}{}", plain(&outcome.id), overridden.unwrap_or_default())
}

/// Each chat has its own markup, so we replace every character that could mention somebody or end a quoted string.
/// A `//` could begin a link.
fn plain(name: &str) -> String {
    let is_kept = |c: char| c.is_alphanumeric() || "-_./: ".contains(c);
    shorten(name, NAME_CHARACTERS).replace(|c| !is_kept(c), "?").replace("//", "/?")
}
