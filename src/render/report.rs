//! What a deploy run did, and what a drift check found: each open stack with its way forward.

use std::cmp::Reverse;

use super::{
    Byline, Medium,
    budget::{Fold, Page, Priority},
    caution::caution,
    escape,
    words::{self, Markup, subject},
};
use crate::core::{
    diff::preview::Refresh,
    gate::{
        command::Command,
        outcome::{Cause, Outcome},
    },
    ids::{CommitId, PullNumber},
    review::{difference::Difference, record::Row},
    state::State,
    text::count,
};

const MARKUP: Markup = Markup::Markdown;
const DIFFERING_ROWS: usize = 20;
const OPEN_STACKS: usize = 3;

/// Where the reader of a report can confirm a code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Confirm {
    Here,
    Elsewhere,
}

pub struct Report<'a> {
    pub outcomes: Vec<&'a Outcome>,
    pub commit: &'a CommitId,
    pub confirm: Confirm,
    /// The pull request that it is written on, if any.
    pub pulls: &'a [PullNumber],
    pub byline: &'a Byline,
}

impl Report<'_> {
    /// After a merge or a command.
    pub fn deploy(&self, medium: Medium) -> String {
        let mut sorted = self.outcomes.clone();
        sorted.sort_by_key(|outcome| (outcome.carried, outcome.state));
        let mut page = Page::default();
        page.text(Priority::Always, format!("### {}: {}\n\n", self.byline.name(), self.headline()));
        let listed = sorted.iter().filter(|outcome| outcome.state != State::InSync).map(|outcome| {
            let changes = outcome
                .preview
                .as_ref()
                .map(|preview| (words::tally(preview.diff.counts()), format!("`{}`", preview.code)));
            let (changes, hash) = changes.unwrap_or_default();
            let changes = if outcome.applied.is_empty() {
                changes
            } else {
                format!("{} applied; left: {changes}", outcome.applied.len())
            };
            (Priority::Row, format!("| {} | {} | {changes} | {hash} |\n", escape::cell(&outcome.id), badge(outcome)))
        });
        page.table("| Stack | Outcome | Changes | Hash |\n|---|---|---|---|\n", listed);
        sorted.retain(|outcome| MARKUP.why(outcome).is_some());
        for outcome in &sorted {
            let title = format!("{} {}", escape::code(&outcome.id), verdict(outcome));
            self.add_stack(&mut page, outcome, &title, &MARKUP.why(outcome).unwrap_or_default(), sorted.len());
        }
        page.render(medium, &self.footer("At commit"))
    }

    /// Each of its stacks, with its line and its diff.
    pub(super) fn add_open_stacks(&self, page: &mut Page) {
        for outcome in &self.outcomes {
            let title = format!("{} {}", escape::code(&outcome.id), verdict(outcome));
            let why = MARKUP.why(outcome).unwrap_or_else(|| "It differs from the code.".to_owned());
            self.add_stack(page, outcome, &title, &why, self.outcomes.len());
        }
    }

    /// The body of the drift issue.
    pub fn drift(&self, medium: Medium) -> String {
        let mut open: Vec<&Outcome> = self.outcomes.iter().copied().filter(|outcome| outcome.state.is_open()).collect();
        open.sort_by_cached_key(|outcome| (Reverse(outcome.state), Reverse(outcome.destroys())));
        let differing = open.iter().filter(|outcome| outcome.has_changes()).count();
        let headline = match (differing, open.len() - differing) {
            (0, 0) => "no drift".to_owned(),
            (0, unchecked) => format!("{} could not be checked", count(unchecked, "stack")),
            (_, 0) => format!("{} from the code", subject(differing, "stack", ["differs", "differ"])),
            (_, unchecked) => format!(
                "{} from the code, {unchecked} could not be checked",
                subject(differing, "stack", ["differs", "differ"])
            ),
        };
        let mut page = Page::default();
        page.text(Priority::Always, format!("### {}: {headline}\n\n", self.byline.name()));
        for outcome in &open {
            let drifted =
                outcome.preview.as_ref().filter(|_| !outcome.is_denied()).map(|preview| preview.diff.drift().len());
            let (title, why) = match drifted {
                None => ("could not be checked", MARKUP.why(outcome).unwrap_or_default()),
                Some(0) => ("is behind the code", "It has merged changes that never deployed.".to_owned()),
                Some(number) => ("has drifted", format!("{} changed outside the code.", count(number, "object"))),
            };
            let refreshed = Outcome { refresh: Refresh::On, ..(*outcome).clone() };
            self.add_stack(&mut page, &refreshed, &format!("{} {title}", escape::code(&outcome.id)), &why, open.len());
        }
        page.render(medium, &self.footer("Checked at"))
    }

    fn headline(&self) -> String {
        let number = |test: &dyn Fn(State) -> bool| {
            self.outcomes.iter().filter(|outcome| !outcome.carried && test(outcome.state)).count()
        };
        let parts = [
            (number(&|state| state == State::Deployed), "deployed"),
            (number(&|state| state == State::Rehearsed), "would deploy (dry run)"),
            (number(&State::is_open), "did not deploy"),
            (number(&|state| state == State::Superseded), "left to a later run"),
        ];
        let said: Vec<String> = parts
            .iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, what)| format!("{} {what}", count(*number, "stack")))
            .collect();
        if said.is_empty() { "nothing is left to deploy".to_owned() } else { said.join(", ") }
    }

    fn add_stack(&self, page: &mut Page, outcome: &Outcome, title: &str, why: &str, of: usize) {
        let log = if outcome.state == State::Failed { self.byline.link("Job log") } else { String::new() };
        let line = self.offered(outcome);
        let is_behind_a_line = matches!(outcome.cause, Some(Cause::Blocked(_))) && line.is_none();
        let next = if is_behind_a_line { " It goes on by itself once that has." } else { "" };
        let caution = caution(&[outcome]).filter(|_| line.is_some()).unwrap_or_default();
        let lead =
            format!("#### {title}\n\n{why}{next}{}{log}\n\n{}{caution}", self.earlier(outcome), differences(outcome));
        let Some(line) = line else {
            page.text(Priority::Warning, lead);
            if outcome.is_denied() {
                page.diff(outcome, &format!("{} now:", escape::html_code(&outcome.id)), Fold::Closed);
            }
            return;
        };
        let how = match self.confirm {
            Confirm::Here => "somebody with write access posts this here",
            Confirm::Elsewhere => {
                "post this on a merged pull request, or give the hash and the stack to a `workflow_dispatch` run"
            }
        };
        let what = if outcome.has_changes() { "the diff below" } else { "it as it is" };
        page.text(Priority::Warning, format!("{lead}To deploy {what}, {how}:\n\n{}", lines_to_copy(outcome, &line)));
        let fold = if of <= OPEN_STACKS { Fold::OpenIfShort } else { Fold::Closed };
        let when = if outcome.applied.is_empty() { "now" } else { "has left" };
        page.diff(outcome, &format!("{} {when}:", escape::html_code(&outcome.id)), fold);
    }

    /// A refusal for another diff than the reviewed one names the other changes by itself.
    fn earlier(&self, outcome: &Outcome) -> String {
        let earlier: Vec<PullNumber> =
            outcome.pulls.iter().filter(|pull| !self.pulls.contains(pull)).copied().collect();
        match &outcome.cause {
            Some(Cause::Moved(_) | Cause::DependencyDeployed(_) | Cause::Superseded(_)) => String::new(),
            _ if earlier.is_empty() || !outcome.has_changes() || !outcome.state.is_open() => String::new(),
            _ => format!(" Its diff has {}", words::earlier_pulls(&earlier)),
        }
    }

    /// A stack behind one that this report does not cover would have no other way forward.
    fn offered(&self, outcome: &Outcome) -> Option<Command> {
        match &outcome.cause {
            Some(Cause::Blocked(by)) if self.outcomes.iter().all(|other| other.id != by.id) => outcome.line(),
            _ => outcome.way_forward(),
        }
    }

    fn footer(&self, lead: &str) -> String {
        let in_sync = self.outcomes.iter().filter(|outcome| outcome.state == State::InSync).count();
        let status = if in_sync == 0 {
            String::new()
        } else {
            format!("{} in sync. ", subject(in_sync, "stack", ["is", "are"]))
        };
        format!("{status}{lead} {}.{}\n", self.commit.short(), self.byline.link("Run"))
    }
}

/// The title of a scope's drift issue.
pub fn drift_title(scope: &str) -> String {
    let of_scope = if scope.is_empty() { String::new() } else { format!(" ({scope})") };
    format!("Infrastructure differs from the code{of_scope}")
}

/// The answer to a comment whose commands cannot be read.
pub fn refusal(why: &str, byline: &Byline) -> String {
    format!("### {}: the command is refused\n\n{}{}\n", byline.name(), escape::sentence(why), byline.link("Run"))
}

/// Where only values differ, the line that accepts any values stands beside the exact one, or alone if that cannot match.
fn lines_to_copy(outcome: &Outcome, exact: &Command) -> String {
    let fenced = |line: &Command| escape::fence("text", &format!("{}\n", escape::visible(&line.to_string())));
    let target = exact.target();
    let any_values = Command::deploying(&target.stack_id, target.code.without_values(), exact.refresh());
    if !outcome.unsteady_paths.is_empty() {
        let paths = serde_json::json!(outcome.unsteady_paths.iter().take(DIFFERING_ROWS).collect::<Vec<_>>());
        let setting = escape::fence("yaml", &format!("{}\n", escape::visible(&format!("ignoreValues: {paths}"))));
        format!("{}\nFor later merges, add this to the stack's entry:\n\n{setting}\n", fenced(&any_values))
    } else if outcome.differs_only_in_values() && any_values != *exact {
        let other =
            "If the values differ in every job, as those of a rebuilt archive do, this accepts them as they are:";
        format!("{}\n{other}\n\n{}\n", fenced(exact), fenced(&any_values))
    } else {
        fenced(exact) + "\n"
    }
}

fn badge(outcome: &Outcome) -> String {
    let sign = match outcome.state {
        State::Deployed | State::Rehearsed => "✅",
        _ if outcome.is_fault() => "❌",
        _ => "⏸️",
    };
    let word = if outcome.state == State::Moved { "differs from its review" } else { outcome.state.word() };
    format!("{sign} {word}{}", if outcome.carried { ", from an earlier merge" } else { "" })
}

fn verdict(outcome: &Outcome) -> String {
    match outcome.state {
        State::Failed | State::Deployed => outcome.state.word().to_owned(),
        State::Moved if matches!(outcome.cause, Some(Cause::NotConfirmed(_))) => "has another diff now".to_owned(),
        State::Moved => "differs from its review".to_owned(),
        State::InSync => "is in sync".to_owned(),
        state => format!("is {}", state.word()),
    }
}

/// What differs from the review, as a list.
fn differences(outcome: &Outcome) -> String {
    let Some(Cause::Moved(moved)) = &outcome.cause else { return String::new() };
    let groups: Vec<(&str, &Vec<Row>)> = match &moved.difference {
        Difference::Rows { added, gone, changed } => vec![("New", added), ("Gone", gone), ("Changed", changed)],
        Difference::Values(objects) => vec![("Other values", objects)],
        _ => Vec::new(),
    };
    let rows: Vec<(&str, &Row)> =
        groups.into_iter().flat_map(|(label, rows)| rows.iter().map(move |row| (label, row))).collect();
    let listed = rows.iter().take(DIFFERING_ROWS).map(|(label, row)| {
        format!(
            "- **{label}:** {} {} {}\n",
            escape::sentence(&row.verb),
            escape::code(&row.type_name),
            escape::code(&row.name)
        )
    });
    let rest = (rows.len() > DIFFERING_ROWS).then(|| format!("- and {} more\n", rows.len() - DIFFERING_ROWS));
    listed.chain(rest).chain((!rows.is_empty()).then(|| "\n".to_owned())).collect()
}
