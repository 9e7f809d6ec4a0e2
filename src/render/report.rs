//! What a deploy run did, and what a drift check found: each stack that needs a person, with the command that moves it on.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use super::{
    Byline, Medium,
    budget::{Collapse, Page, Priority},
    caution::caution,
    result::RunKind,
    words::{self, Number, subject},
};
use crate::core::command_blocks;
use crate::core::comment_commands::{DeployCommand, Recovery, Target};
use crate::core::diff::Preview;
use crate::core::escape;
use crate::core::gate::{
    Cause, Hold,
    outlook::{Afterwards, Outlook},
};
use crate::core::ids::{CommitId, PullNumber, StackId};
use crate::core::markup::Markup;
use crate::core::outcome::{LaterCommit, Outcome, StackResult};
use crate::core::review::{Difference, Row};
use crate::core::standing::{NextStep, Why};
use crate::core::state::State;
use crate::core::text::count;
use crate::core::unsaved::StateRemedy;

pub const REFUSED_RERUN: &str =
    "This answer is for a re-run of the command's job. Whatever an earlier attempt has deployed stays deployed.\n\n";
const MARKUP: Markup = Markup::Markdown;
const DIFFERING_ROWS: usize = 20;
pub(super) const UNCHECKED: &str = "could not be checked";
const OPEN_STACKS: usize = 3;

/// Where the reader of a report can post a command.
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
        self.deploy_mentioning(&[], medium)
    }

    /// For stacks that an earlier report has left undeployed, and that now have an empty diff.
    pub fn now_in_sync(&self) -> String {
        let ids = Vec::from_iter(self.outcomes.iter().map(|outcome| &outcome.id));
        format!(
            "**{}:** {} {} no deploy any more, since the diff is empty at commit {}.{}\n",
            self.byline.name(),
            MARKUP.names(&ids),
            Number::of(ids.len()).pick(["needs", "need"]),
            self.commit.short(),
            self.byline.link("Run")
        )
    }

    /// As [`Self::deploy`], and it notifies these people if a stack of the pull request has not deployed.
    pub fn deploy_mentioning(&self, people: &[String], medium: Medium) -> String {
        let mut sorted = self.outcomes.clone();
        sorted.sort_by_key(|outcome| (outcome.carried, outcome.state()));
        let mut page = Page::default();
        page.text(Priority::Always, format!("### {}: {}\n\n", self.byline.name(), self.headline()));
        page.text(Priority::Always, self.mention(people));
        let listed = sorted.iter().filter(|outcome| outcome.state() != State::InSync).map(|outcome| {
            let changes =
                outcome.preview().map(|preview| (words::tally(preview.diff.counts()), format!("`{}`", preview.hash)));
            let (changes, hash) = changes.unwrap_or_default();
            let changes = if outcome.applied().is_empty() {
                changes
            } else if changes.is_empty() {
                format!("{} applied", outcome.applied().len())
            } else {
                format!("{} applied; left: {changes}", outcome.applied().len())
            };
            (Priority::Row, format!("| {} | {} | {changes} | {hash} |\n", escape::cell(&outcome.id), badge(outcome)))
        });
        page.table("| Stack | Outcome | Changes | Hash |\n|---|---|---|---|\n", listed);
        for outcome in &sorted {
            if let Some(overridden) = &outcome.overridden {
                let text = format!("{}: {}.", escape::code(&outcome.id), MARKUP.overridden(overridden));
                page.text(Priority::Warning, format!("> [!WARNING]\n> {text}\n\n"));
            }
            for notice in &outcome.deploy_notices {
                page.text(Priority::Row, format!("⚠️ {}: {}\n\n", escape::code(&outcome.id), MARKUP.notice(notice)));
            }
        }
        self.add_blocks(&mut page);
        sorted.retain(|outcome| MARKUP.why(outcome).is_some());
        for outcome in &sorted {
            self.add_stack(
                &mut page,
                outcome,
                &verdict(outcome, outcome.state()),
                &MARKUP.why(outcome).unwrap_or_default(),
                sorted.len(),
            );
        }
        page.render(medium, &self.footer("At commit"))
    }

    /// Each of the stacks, with its command and its diff. `kind` is the kind of run that previewed them.
    pub(super) fn add_unresolved_stacks(&self, page: &mut Page, kind: RunKind) {
        self.add_blocks(page);
        for outcome in &self.outcomes {
            let is_unchecked = kind == RunKind::Drift && matches!(outcome.result, StackResult::Failed { .. });
            let differs =
                if outcome.is_unused_replace { "The replace is forced." } else { "It differs from the code." };
            let (title, why) = drift_words(outcome).unwrap_or_else(|| {
                (
                    if is_unchecked { UNCHECKED.to_owned() } else { verdict(outcome, outcome.standing().overview) },
                    MARKUP.why(outcome).unwrap_or_else(|| differs.to_owned() + &MARKUP.further_hold(outcome)),
                )
            });
            self.add_stack(page, outcome, &title, &why, self.outcomes.len());
        }
    }

    /// The body of the drift issue.
    pub fn drift(&self, medium: Medium) -> String {
        let mut listed = self.outcomes.clone();
        listed.retain(|outcome| outcome.state().is_unresolved());
        listed.sort_by_cached_key(|outcome| (Reverse(outcome.state()), Reverse(outcome.destroys())));
        let differing = listed.iter().filter(|outcome| outcome.has_changes()).count();
        let differ = format!("{} from the code", subject(differing, "stack", ["differs", "differ"]));
        let with_steps = listed.iter().filter(|outcome| outcome.has_unfinished_steps()).count();
        let superseded = self.outcomes.iter().filter(|outcome| outcome.state() == State::Superseded).count();
        let mut headline = match (differing, listed.len() - differing - with_steps) {
            (0, 0) if superseded > 0 && superseded == self.outcomes.len() => "nothing checked".to_owned(),
            (0, 0) => "no drift".to_owned(),
            (0, unchecked) => format!("{} could not be checked", count(unchecked, "stack")),
            (_, 0) => differ,
            (_, unchecked) => format!("{differ}, {unchecked} could not be checked"),
        };
        if superseded > 0 {
            headline += &format!(", {} left out because the branch has a newer change", count(superseded, "stack"));
        }
        if with_steps > 0 {
            headline += &format!(", {} with steps still to run", count(with_steps, "stack"));
        }
        let mut page = Page::default();
        page.text(Priority::Always, format!("### {}: {headline}\n\n", self.byline.name()));
        if !listed.is_empty() {
            let text = "A stack that has deployed since then may stay listed until the next check.";
            page.text(Priority::Always, format!("This is what the check found at {}. {text}\n\n", self.commit.short()));
        }
        for outcome in &listed {
            let failed = match () {
                () if outcome.standing().has_unsaved_state() => "has an unsaved state",
                () if outcome.has_unfinished_steps() => "has steps still to run",
                () if outcome.is_denied() => "is denied by a policy",
                () => UNCHECKED,
            };
            let (title, why) =
                drift_words(outcome).unwrap_or_else(|| (failed.to_owned(), MARKUP.why(outcome).unwrap_or_default()));
            self.add_stack(&mut page, outcome, &title, &why, listed.len());
        }
        page.render(medium, &self.footer("Checked at"))
    }

    /// A bot's login has brackets, and no bot needs to be told.
    fn mention(&self, people: &[String]) -> String {
        let is_login = |login: &&String| login.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        let people = BTreeSet::from_iter(people.iter().filter(is_login).map(|login| format!("@{login}")));
        let ids = Vec::from_iter(self.outcomes.iter().filter(|it| it.is_left_undeployed()).map(|it| &it.id));
        if people.is_empty() || ids.is_empty() {
            return String::new();
        }
        let verb = Number::of(ids.len()).pick(["is", "are"]);
        format!("{} {verb} not up to date. {}\n\n", MARKUP.names(&ids), Vec::from_iter(people).join(" "))
    }

    fn is_dependent_that_goes_first(&self, blocker: &StackId, outcome: &Outcome) -> bool {
        self.outcomes.iter().any(|other| other.id == *blocker)
            && !outcome.outlook.waits_for.contains(blocker)
            && outcome.preview().is_some_and(Preview::only_deletes)
    }

    fn add_blocks(&self, page: &mut Page) {
        for block in command_blocks::of(&self.outcomes) {
            let ids = Vec::from_iter(block.iter().map(|command| &command.target().stack_id));
            let who = who_may_post(self.outcomes.iter().filter(|it| ids.contains(&&it.id)).map(|it| &it.outlook));
            let place = if self.confirm == Confirm::Here { "here" } else { "on a merged pull request" };
            let lines = String::from_iter(block.iter().map(|command| escape::visible(&command.to_string()) + "\n"));
            let lead = format!(
                "To deploy {} in this order, {who} posts these lines {place}, as one comment:",
                MARKUP.names(&ids)
            );
            let is_from_review =
                |it: &&&Outcome| matches!(it.outlook.afterwards, Some(Afterwards::MayNeedCommandAsReviewed { .. }));
            let unshown = self.outcomes.iter().filter(is_from_review).map(|it| &it.id).filter(|id| ids.contains(id));
            let unshown = match Vec::from_iter(unshown) {
                ids if ids.is_empty() => String::new(),
                ids => format!(
                    "For {}, the hash is that of the diff in the pull request's review. Read it there, because it may replace or delete objects.\n\n",
                    MARKUP.names(&ids)
                ),
            };
            page.text(Priority::Warning, format!("{lead}\n\n{}\n{unshown}", escape::fence("text", &lines)));
        }
    }

    fn headline(&self) -> String {
        let mut numbers = BTreeMap::new();
        self.outcomes.iter().filter_map(|it| in_headline(it)).for_each(|it| *numbers.entry(it).or_default() += 1);
        let said =
            Vec::from_iter(numbers.iter().map(|((_, what), number)| format!("{} {what}", count(*number, "stack"))));
        match said.is_empty() {
            true if self.outcomes.iter().any(|outcome| !outcome.deploy_notices.is_empty()) => {
                "nothing deployed".to_owned()
            }
            true => "nothing is left to deploy".to_owned(),
            false => said.join(", "),
        }
    }

    /// `title` follows the stack's id. The report has `total` such sections.
    fn add_stack(&self, page: &mut Page, outcome: &Outcome, title: &str, why: &str, total: usize) {
        let standing = outcome.standing();
        let has_log = standing.state == State::Failed && !matches!(standing.why, Some(Why::StepsLeft(_)));
        let log = if has_log { self.byline.link("Job log") } else { String::new() };
        let (command, next) = match &standing.next {
            NextStep::NoCommand | NextStep::ResolveState(_) => (None, afterwards(outcome).to_owned()),
            // If two stacks of one scope only delete, the dependent always goes first. No command changes that, so we offer none.
            NextStep::WaitFor(blocker, _) if self.is_dependent_that_goes_first(blocker, outcome) => {
                (None, String::new())
            }
            NextStep::WaitFor(blocker, command) => {
                let skipping = command.as_ref().map(|_| skipping_the_order(outcome, blocker));
                (command.as_ref(), afterwards(outcome).to_owned() + &skipping.unwrap_or_default())
            }
            NextStep::Post(command) => (Some(command), String::new()),
        };
        let is_on_hold = outcome.result.is_on_hold_after(false);
        let caution = caution(&[outcome]).filter(|_| command.is_some() || is_on_hold).unwrap_or_default();
        let (id, earlier) = (escape::code(&outcome.id), self.earlier(outcome));
        let lead = format!(
            "#### {id} {title}\n\n{why}{next}{earlier}{log}\n\n{}{}{caution}",
            differences(outcome),
            in_an_emergency(outcome)
        );
        let Some(command) = command else {
            let can_restore = standing.next == NextStep::ResolveState(StateRemedy::Restore);
            let restore = can_restore.then(|| fenced(&Recovery::Restore.of(&outcome.id)) + "\n");
            page.text(Priority::Warning, lead + &restore.unwrap_or_default());
            if outcome.is_denied() || is_on_hold {
                page.diff(outcome, &format!("{} now:", escape::html_code(&outcome.id)), Collapse::Closed);
            }
            return;
        };
        // This run has not asked whose changes the later run has left.
        let who = match standing.state {
            State::Superseded => "somebody who may confirm it".to_owned(),
            _ => who_may_post([&outcome.outlook].into_iter()),
        };
        let how = match self.confirm {
            Confirm::Here => format!("{who} posts this here"),
            Confirm::Elsewhere => {
                format!(
                    "{who} posts this on a merged pull request, or gives the hash and the stack to a `workflow_dispatch` run"
                )
            }
        };
        let what = match standing.state {
            State::Superseded => "the diff that its last review showed",
            _ if outcome.has_changes() => "the diff below",
            _ => "it as it is",
        };
        let when = if outcome.outlook.hold.as_ref().is_some_and(Hold::stops_commands) { " afterwards" } else { "" };
        page.text(
            Priority::Warning,
            format!("{lead}To deploy {what}{when}, {how}:\n\n{}", commands_to_copy(outcome, command)),
        );
        if standing.state == State::Superseded {
            return;
        }
        let collapse = if total <= OPEN_STACKS { Collapse::OpenIfShort } else { Collapse::Closed };
        let when = if outcome.applied().is_empty() { "now" } else { "still has to deploy" };
        page.diff(outcome, &format!("{} {when}:", escape::html_code(&outcome.id)), collapse);
    }

    /// Names the other pull requests whose changes are in the diff, unless the cause of the refusal has named them.
    fn earlier(&self, outcome: &Outcome) -> String {
        let is_earlier =
            |pull: &&PullNumber| !self.pulls.contains(pull) && !outcome.pulls_of_dependencies.contains(pull);
        let earlier: Vec<PullNumber> = outcome.pulls.iter().filter(is_earlier).copied().collect();
        match outcome.standing().cause() {
            Some(Cause::Moved(_) | Cause::DependencyDeployed(_)) => String::new(),
            _ if earlier.is_empty() || !outcome.has_changes() || !outcome.state().is_unresolved() => String::new(),
            _ => format!(" Its diff may have {}", words::earlier_pulls(&earlier)),
        }
    }

    fn footer(&self, lead: &str) -> String {
        let in_sync = self.outcomes.iter().filter(|outcome| outcome.state() == State::InSync).count();
        let status = if in_sync == 0 {
            String::new()
        } else {
            format!("{} in sync. ", subject(in_sync, "stack", ["is", "are"]))
        };
        format!("{status}{lead} {}.{}\n", self.commit.short(), self.byline.link("Run"))
    }
}

/// Who can confirm all of these stacks.
fn who_may_post<'o>(outlooks: impl Iterator<Item = &'o Outlook> + Clone) -> String {
    let authors = Vec::from_iter(BTreeSet::from_iter(outlooks.clone().flat_map(|it| &it.authors)));
    let lists = BTreeSet::from_iter(outlooks.map(|it| it.approvers.names()).filter(|names| !names.is_empty()));
    let is_approver =
        |login: &&&String| lists.iter().all(|names| names.iter().any(|it| it.eq_ignore_ascii_case(login)));
    let can_take_turns = words::can_consent_in_turn(&Vec::from_iter(authors.iter().filter(is_approver)));
    let somebody = match Vec::from_iter(lists).as_slice() {
        [] => "somebody with write access".to_owned(),
        [approvers] => format!("an approver ({})", MARKUP.names(approvers)),
        _ => "an approver of all these stacks".to_owned(),
    };
    match authors.as_slice() {
        [] => somebody,
        _ if !can_take_turns => format!("{somebody} other than {}", MARKUP.names(&authors)),
        _ => format!("{somebody} other than {} (or two of these authors, one after the other)", MARKUP.names(&authors)),
    }
}

/// The way past a hold, if the stack has one.
fn in_an_emergency(outcome: &Outcome) -> String {
    let Outlook { hold, break_glass, .. } = &outcome.outlook;
    let can_override =
        hold.as_ref().is_some_and(Hold::stops_commands) && !break_glass.is_empty() && !outcome.is_denied();
    let Some(preview) = outcome.preview().filter(|_| can_override && outcome.has_changes()) else {
        return String::new();
    };
    format!(
        "In an emergency, somebody in `breakGlass` ({}) can post {}, with a reason in the same comment.\n\n",
        MARKUP.names(&break_glass.names()),
        MARKUP.name(&Target { hash: preview.hash, stack_id: outcome.id.clone() }.as_override())
    )
}

fn afterwards(outcome: &Outcome) -> &'static str {
    match outcome.outlook.afterwards {
        _ if !matches!(outcome.result.state(), State::Blocked | State::Waiting | State::Pending) => "",
        Some(Afterwards::DeploysIfUnchanged { .. }) => {
            " Once its dependencies have deployed, this stack deploys if it matches its review."
        }
        Some(Afterwards::NeedsCommand { .. }) => {
            " Once its dependencies have deployed, this stack still needs a command of its own."
        }
        Some(Afterwards::MayNeedCommandAsReviewed { .. }) => {
            " Once its dependencies have deployed, this stack may still need a command of its own."
        }
        None => "",
    }
}

fn skipping_the_order(outcome: &Outcome, blocker: &StackId) -> String {
    let lead = match outcome.outlook.hold.as_ref().is_some_and(Hold::stops_commands) {
        true => " After the hold has ended, the command below deploys this stack ahead of its dependencies.",
        false => " The command below deploys this stack without waiting, and so skips the order.",
    };
    let blocker = MARKUP.name(blocker);
    match outcome.preview().is_some_and(Preview::only_deletes) {
        true => format!(
            "{lead} It may delete objects that {blocker} still uses. It cannot destroy a retired stack while a dependent still has objects."
        ),
        false => format!(
            "{lead} It does not deploy {blocker}. So this stack must work with {blocker} as it is deployed now, and may need another command after {blocker} has deployed."
        ),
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

/// If only values differ, we also offer the command that accepts any values. If the exact one can never match, we offer
/// only that.
fn commands_to_copy(outcome: &Outcome, exact: &DeployCommand) -> String {
    let Some(preview) = outcome.preview() else { return fenced(exact) + "\n" };
    let any_values = DeployCommand::deploying(&outcome.id, preview.hash.without_values(), preview.refresh);
    let only_values_differ = outcome.standing().cause().is_some_and(|cause| cause.is_only_about_values(preview));
    if !preview.unsteady_paths.is_empty() {
        let paths = serde_json::json!(preview.unsteady_paths.iter().take(DIFFERING_ROWS).collect::<Vec<_>>());
        let setting = escape::fence("yaml", &format!("{}\n", escape::visible(&format!("ignoreValues: {paths}"))));
        format!("{}\nFor later merges, add this to the stack's entry:\n\n{setting}\n", fenced(&any_values))
    } else if only_values_differ && any_values != *exact {
        let other = "If the values change on every run, as with a rebuilt archive, use this command instead. It accepts any values:";
        format!("{}\n{other}\n\n{}\n", fenced(exact), fenced(&any_values))
    } else {
        fenced(exact) + "\n"
    }
}

pub(super) fn fenced(command: &impl ToString) -> String {
    escape::fence("text", &format!("{}\n", escape::visible(&command.to_string())))
}

/// The title and the explanation for a stack that a drift check has found to differ from the code.
fn drift_words(outcome: &Outcome) -> Option<(String, String)> {
    let Why::Differs { drifted } = outcome.standing().why? else { return None };
    let behind = "Its code or its variables have changes that have not deployed.".to_owned()
        + words::earlier_failure(outcome)
        + &MARKUP.earlier_blocker(outcome);
    let (title, why) = match (drifted, outcome.standing().overview) {
        (0, State::Pending) => ("is behind the code".to_owned(), behind),
        (0, state) => (verdict(outcome, state), behind),
        _ => ("has drifted".to_owned(), format!("{} changed outside the code.", count(drifted, "object"))),
    };
    Some((title, why + &MARKUP.further_hold(outcome)))
}

/// How the headline counts the stack, with the place of that count among the others.
fn in_headline(outcome: &Outcome) -> Option<(u8, &'static str)> {
    Some(match outcome.state() {
        State::InSync => return None,
        State::Skipped => (7, "skipped"),
        _ if matches!(outcome.result, StackResult::Superseded { later: LaterCommit::LeftIt(_), .. }) => {
            (0, "did not deploy")
        }
        _ if matches!(outcome.result, StackResult::Superseded { later: LaterCommit::TookItAway, .. }) => {
            (5, "no longer handled here")
        }
        _ if outcome.has_unfinished_steps() => (2, "with steps still to run"),
        state if outcome.carried => state.is_unresolved().then_some((6, "left from an earlier merge"))?,
        State::Deployed => (1, "deployed"),
        State::Rehearsed => (3, "would deploy (dry run)"),
        State::Superseded => (5, "left to a later run"),
        _ => (0, "did not deploy"),
    })
}

fn badge(outcome: &Outcome) -> String {
    let sign = match outcome.state() {
        State::Deployed | State::Rehearsed => "✅",
        _ if outcome.fails_run() => "❌",
        _ => "⏸️",
    };
    let word = if outcome.standing().was_turned_away() { "refused" } else { outcome.state().word() };
    format!("{sign} {word}{}", if outcome.carried { ", from an earlier merge" } else { "" })
}

fn verdict(outcome: &Outcome, state: State) -> String {
    let standing = outcome.standing();
    match (state, standing.cause()) {
        (State::Moved, Some(Cause::NotConfirmed(_))) => {
            "has moved: its diff is not the one that the command named".to_owned()
        }
        (State::Moved, Some(_)) => "has moved: it differs from its review".to_owned(),
        _ if standing.was_turned_away() => "stays as it was".to_owned(),
        _ => words::state_with_verb(state),
    }
}

/// What differs from the review, as a list.
fn differences(outcome: &Outcome) -> String {
    let Some(Cause::Moved(moved)) = outcome.standing().cause() else { return String::new() };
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
