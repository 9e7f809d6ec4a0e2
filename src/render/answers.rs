//! The answers to the commands that deploy nothing.

use super::{
    Byline, Medium,
    budget::{Page, Priority},
    escape,
    failures::steps::StepFault,
    report::{Confirm, Report},
    words::Markup,
};
use crate::core::{
    failure::Failure,
    gate::{outcome::Outcome, question::Question},
    ids::{CommitId, StackId},
    review::record::Record,
    state::State,
};

/// The other answers of one comment need no more than this.
const OTHER_ANSWERS: usize = 16 * 1024;
const COMMANDS: &str = "\
| Command | Does |
|---|---|
| `/sluiceway status` | Lists this pull request's stacks, with their lines |
| `/sluiceway deploy <hash> <stack id>` | Deploys a merged stack, if that is still its hash |
| `/sluiceway repair <hash> <stack id>` | The same, after reading the real objects |
| `/sluiceway unlock <lock id> <stack id>` | Frees that lock on the stack's state |
| `/sluiceway help` | Shows this |
";

pub fn advice(question: &Question, byline: &Byline) -> String {
    let text = match question {
        Question::Plan => "Every push to a pull request previews it, so there is no `plan`. For a fresh preview, push \
            a commit or update the branch.\n"
            .to_owned(),
        Question::Apply => "Nothing deploys before the merge, so there is no `apply`. Merge the pull request, and each \
            stack deploys if its diff is the reviewed one. For a stack that did not, `/sluiceway status` gives the line.\n"
            .to_owned(),
        Question::Help => format!("These take write access.\n\n{COMMANDS}"),
        _ => format!("That is none of the commands.\n\n{COMMANDS}"),
    };
    format!("**{}:** {text}", byline.name())
}

pub fn unlock(lock_id: &str, stack: &StackId, failure: Option<&Failure>, byline: &Byline) -> String {
    let (lock, stack) = (Markup::Markdown.name(lock_id), Markup::Markdown.name(stack));
    let text = match failure {
        None => format!("the lock {lock} of {stack} is freed. Run the failed job again, or post its line."),
        Some(failure) => format!("the lock {lock} of {stack} is not freed. {}", Markup::Markdown.failure(failure)),
    };
    format!("**{}:** {text}{}\n", byline.name(), byline.link("Run"))
}

pub fn steps_still_owed() -> Failure {
    StepFault::StillOwed.into()
}

pub struct Status<'a> {
    pub record: Option<Record>,
    pub is_merged: bool,
    /// Fresh previews of the stacks whose accounts are open.
    pub open: Vec<Outcome>,
    pub commit: &'a CommitId,
    pub byline: &'a Byline,
}

impl Status<'_> {
    pub fn render(&self) -> String {
        let open: Vec<&Outcome> = self.open.iter().filter(|outcome| outcome.state.is_open()).collect();
        let headline = match (self.is_merged, &self.record) {
            (false, None) => "this pull request has no review yet",
            (false, _) => "this pull request is not merged, so no stack has a line yet",
            _ if open.is_empty() => "nothing is left to deploy",
            _ => "not all has deployed",
        };
        let entries = self.record.iter().flat_map(|record| &record.stacks);
        let listed = entries.filter(|entry| entry.state != State::InSync && open.iter().all(|it| it.id != entry.id));
        let reviewed = listed.map(|entry| {
            let hash = entry.code().map(|code| format!("`{code}`")).unwrap_or_default();
            let state = if self.is_merged { "nothing is owed" } else { entry.state.word() };
            (Priority::Row, format!("| {} | {state} | {hash} |\n", escape::cell(&entry.id)))
        });
        let mut page = Page::default();
        page.text(Priority::Always, format!("### {}: {headline}\n\n", self.byline.name()));
        page.table("| Stack | State | Reviewed hash |\n|---|---|---|\n", reviewed);
        let report =
            Report { outcomes: open, commit: self.commit, confirm: Confirm::Here, pulls: &[], byline: self.byline };
        report.add_open_stacks(&mut page);
        page.render(Medium::Comment(OTHER_ANSWERS), &format!("{}\n", self.byline.link("Run").trim_start()))
    }
}
