//! The answers to the commands that deploy nothing.

use std::collections::BTreeMap;

use super::{
    Byline, Medium,
    budget::{Page, Priority},
    report::{Confirm, Report},
    result::RunKind,
    words,
};
use crate::core::comment_commands::{Direction, UtilityCommand};
use crate::core::escape;
use crate::core::failure::Failure;
use crate::core::ids::{CommitId, StackId};
use crate::core::ledger::Freezes;
use crate::core::limits;
use crate::core::markup::Markup;
use crate::core::outcome::Outcome;
use crate::core::review::{Pull, ReviewRecord};
use crate::core::stack::{Catalog, Renames, Scope};
use crate::core::state::State;
use crate::core::unsaved::StateRemedy;

/// The status leaves this much room for the answers to the comment's other commands.
const OTHER_ANSWERS: usize = 16 * 1024;
/// The hidden marker of an answer is shorter than this.
const MARKER_BYTES: usize = 256;
const COMMANDS: &str = "\
| Command | Does |
|---|---|
| `/sluiceway status` | Lists this pull request's stacks, with the commands that deploy them |
| `/sluiceway deploy <hash> <stack id>` | After the merge, deploys the stack if its diff still has this hash |
| `/sluiceway repair <hash> <stack id>` | The same, after reading the real objects |
| `/sluiceway replace <address> in <stack id>` | Shows the diff that forces this replace, with a command that deploys it once |
| `/sluiceway freeze <glob>` | Stops the deploys of these stacks. The rest of the comment is the reason |
| `/sluiceway thaw <glob>` | Lifts that freeze, and deploys what has waited |
| `/sluiceway override <hash> <stack id>` | For `breakGlass`: deploys past approval, freeze, window and promotion. Give a reason |
| `/sluiceway unlock <lock id> <stack id>` | Frees that lock on the stack's state |
| `/sluiceway restore <stack id>` | Pushes the copy of a state that a deploy could not save |
| `/sluiceway discard-unsaved <stack id>` | Gives that state up, after you have imported its objects |
| `/sluiceway help` | Shows this |
";

/// `pull` is the pull request on which the question was asked, if any.
pub fn advice(question: &UtilityCommand, pull: Option<&Pull>, byline: &Byline) -> String {
    let status = "`/sluiceway status` previews what has not deployed, and gives the deploy commands.";
    let text = match question {
        UtilityCommand::Plan => match pull.filter(|pull| pull.open) {
            Some(pull) if pull.from_fork => "There is no `plan`, and no push to a fork is previewed, because that would run its \
                code with this repository's credentials. After the merge, the report has the diff and its deploy command.\n"
                .to_owned(),
            Some(_) => "Every push to a pull request previews it, so there is no `plan`. For a fresh preview, push \
                a commit or update the branch.\n"
                .to_owned(),
            None => format!("There is no `plan`: only an open pull request gets a review. {status}\n"),
        },
        UtilityCommand::Apply => match pull {
            Some(pull) if pull.open && pull.from_fork => "Nothing deploys before the merge, so there is no `apply`. A fork has no \
                review, so after the merge its stacks are held, and the report has their deploy commands.\n"
                .to_owned(),
            Some(pull) if pull.open => "Nothing deploys before the merge, so there is no `apply`. The review says what the merge will do \
                with each stack. If one does not deploy, `/sluiceway status` gives the deploy command.\n"
                .to_owned(),
            Some(pull) if pull.merged_at.is_none() => {
                "There is no `apply`, and this pull request was closed without a merge, so nothing of it deploys.\n".to_owned()
            }
            _ => format!("There is no `apply`. To deploy a stack that the merge did not deploy, post its deploy command, which names the hash of its diff. {status}\n"),
        },
        UtilityCommand::Help => format!("Commands need write access to the repository.\n\n{COMMANDS}"),
        UtilityCommand::TooMany(number) => format!(
            "This comment has {number} commands, and none was carried out. Post at most {} in one comment.\n",
            limits::UTILITY_COMMANDS
        ),
        _ => format!("That is not a command that Sluiceway can read. These are its commands:\n\n{COMMANDS}"),
    };
    format!("**{}:** {text}", byline.name())
}

pub fn refused_freeze(direction: Direction) -> &'static str {
    match direction {
        Direction::Freeze => "**This command has frozen nothing.**",
        Direction::Thaw => "**This command has lifted no freeze here.**",
    }
}

/// The answer to `freeze` or `thaw`, or its first lines.
pub fn freeze_result(sentences: &str, byline: &Byline) -> String {
    format!("**{}:** {sentences}{}\n\n", byline.name(), byline.link("Run"))
}

/// The answer to `replace`, in at most `room` bytes. The report has one stack.
pub fn replace(address: &str, report: &Report<'_>, room: usize) -> String {
    let (address, mut page) = (Markup::Markdown.name(address), Page::default());
    let lead = match report.outcomes.iter().any(|outcome| outcome.fails_run()) {
        true => format!("no replace of {address} is on offer"),
        false => format!(
            "this diff forces a replace of {address}\n\nNothing has deployed. The command works once, and only until the stack's next deploy."
        ),
    };
    page.text(Priority::Always, format!("### {}: {lead}\n\n", report.byline.name()));
    report.add_unresolved_stacks(&mut page, RunKind::Preview);
    let taken = limits::COMMENT_BYTES.saturating_sub(room) + MARKER_BYTES;
    page.render(Medium::Comment(taken), &format!("{}\n", report.byline.link("Run").trim_start()))
}

/// If the lock is freed, `freed` has the remedy for the stack's unsaved state, if it has one.
pub fn unlock(lock_id: &str, id: &StackId, freed: Result<&Option<StateRemedy>, &Failure>, byline: &Byline) -> String {
    let (lock, stack) = (Markup::Markdown.name(lock_id), Markup::Markdown.name(id));
    let text = match freed {
        Ok(None) => {
            format!("the lock {lock} of {stack} is freed. Run the failed job again, or post the deploy command.")
        }
        Ok(Some(remedy)) => format!("the lock {lock} of {stack} is freed. {}", Markup::Markdown.remedy(id, *remedy)),
        Err(failure) => format!("the lock {lock} of {stack} is not freed. {}", Markup::Markdown.failure(failure)),
    };
    format!("**{}:** {text}{}\n", byline.name(), byline.link("Run"))
}

pub struct Status<'a> {
    pub record: Option<ReviewRecord>,
    pub is_merged: bool,
    /// The answer covers only the stacks of one pull request.
    pub is_of_pull: bool,
    /// Fresh previews of the stacks that the ledger does not know to be up to date.
    pub previewed: Vec<Outcome>,
    /// The reviewed stacks that have been renamed since.
    pub renames: Renames,
    pub freezes: Freezes,
    /// The stacks that are gone although the pull request's changes to them did not deploy, and how each went.
    pub stranded: BTreeMap<StackId, Stranded>,
    pub catalog: &'a Catalog,
    pub scope: &'a Scope,
    pub commit: &'a CommitId,
    pub byline: &'a Byline,
}

pub enum Stranded {
    Ignored,
    Removed,
}

impl Status<'_> {
    pub fn render(&self) -> String {
        let unresolved: Vec<&Outcome> =
            self.previewed.iter().filter(|outcome| outcome.state() != State::InSync).collect();
        let entries = self.record.iter().flat_map(|record| &record.stacks);
        let is_elsewhere = |id: &StackId| self.catalog.get(id).is_some() && !self.scope.holds(id);
        let has_lost_a_stack = entries.clone().any(|entry| entry.state != State::InSync && is_elsewhere(&entry.id));
        let headline = match (self.is_merged, &self.record) {
            (false, None) => "this pull request has no review yet",
            (false, _) => "this pull request is not merged, so no stack can deploy yet",
            _ if !self.stranded.is_empty() => "not everything has deployed",
            _ if unresolved.is_empty() && has_lost_a_stack => "nothing is left to deploy in this scope",
            _ if unresolved.is_empty() && self.is_of_pull => "nothing is left to deploy for this pull request",
            _ if unresolved.is_empty() => "nothing is left to deploy",
            _ => "not everything has deployed",
        };
        let listed =
            entries.filter(|entry| entry.state != State::InSync && unresolved.iter().all(|it| it.id != entry.id));
        let reviewed = listed.map(|entry| {
            let hash = entry.hash().map(|hash| format!("`{hash}`")).unwrap_or_default();
            let renamed = self.renames.get(&entry.id).map(|new| format!("renamed to {}", escape::cell(new)));
            let assumed = self.record.iter().filter_map(|record| record.reviewed_diff(entry)).flat_map(|it| it.assumes);
            let awaited = assumed.map(|it| it.dependency).find(|id| unresolved.iter().any(|it| it.id == *id));
            let awaited = awaited.map(|id| format!("awaits the outputs of {}", escape::cell(&id)));
            let state = renamed.as_deref().or(awaited.as_deref()).unwrap_or(match self.is_merged {
                false => entry.state.word(),
                true if let Some(how) = self.stranded.get(&entry.id) => match how {
                    Stranded::Ignored => "not deployed, and now ignored",
                    Stranded::Removed => "not deployed, and no longer a stack",
                },
                true if self.catalog.get(&entry.id).is_none() && !entry.has_short_id() => "no longer a stack",
                true if is_elsewhere(&entry.id) => "no longer in this scope",
                true => words::state_or_up_to_date(State::InSync),
            });
            (Priority::Row, format!("| {} | {state} | {hash} |\n", escape::cell(&entry.id)))
        });
        let mut page = Page::default();
        page.text(Priority::Always, format!("### {}: {headline}\n\n", self.byline.name()));
        for freeze in self.freezes.all() {
            page.text(
                Priority::Warning,
                format!("{}\n\n", Markup::Markdown.freeze(freeze, self.catalog.within(self.scope))),
            );
        }
        page.table("| Stack | State | Reviewed hash |\n|---|---|---|\n", reviewed);
        let report = Report {
            outcomes: unresolved,
            commit: self.commit,
            confirm: Confirm::Here,
            pulls: &[],
            byline: self.byline,
        };
        report.add_unresolved_stacks(&mut page, RunKind::Preview);
        page.render(Medium::Comment(OTHER_ANSWERS), &format!("{}\n", self.byline.link("Run").trim_start()))
    }
}
