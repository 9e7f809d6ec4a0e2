//! What the check of a merge group says, in its job summary and on the pull request.

use std::collections::BTreeMap;

use super::{
    Byline, Medium,
    budget::{Page, Priority},
    words,
};
use crate::core::diff::Preview;
use crate::core::gate::{Cause, Source, queue::Warning};
use crate::core::ids::{PullNumber, StackId};
use crate::core::markup::{MOST_NAMES, Markup, listed};
use crate::core::outcome::Outcome;
use crate::core::review::NoReviewReason;
use crate::core::text::count;

pub const LEDGER_UNREAD: &str = "The ledger could not be read, so this check cannot allow for merges that have not deployed yet. \
    Give the job `deployments: read`.";
const WHAT_TO_DO: &str = "Nothing was deployed. Update this pull request's branch from its base, so that Sluiceway previews the pull request again. \
    Read the new review, get any approval that it needs, and add the pull request to the queue again.";
const GET_APPROVAL: &str = "Nothing was deployed. Get the approval, and add the pull request to the queue again.";
const AFTER_A_FAULT: &str = "Nothing was deployed. Fix the cause, and add the pull request to the queue again.";

pub type Warnings = BTreeMap<StackId, Warning>;

pub struct QueueCheck<'a> {
    pub outcomes: &'a [Outcome],
    pub warnings: &'a Warnings,
    /// What went wrong with the job as a whole, in words.
    pub faults: Vec<String>,
    pub byline: &'a Byline,
}

impl QueueCheck<'_> {
    pub fn fails(&self) -> bool {
        self.has_refusal() || !self.faults.is_empty()
    }

    /// A paragraph for a refusal that the other pull requests of the group may have caused.
    pub fn entries_ahead(&self, numbers: impl Iterator<Item = PullNumber>) -> String {
        let numbers = Vec::from_iter(numbers);
        if numbers.is_empty() || !self.has_refusal() {
            return String::new();
        }
        format!(
            "\nThis check also had the changes{}, ahead in the queue. If those are the cause, let them deploy before you preview this pull request again.\n",
            words::from_pulls(&numbers)
        )
    }

    fn has_refusal(&self) -> bool {
        self.outcomes.iter().any(Outcome::fails_run)
    }

    fn what_to_do(&self) -> &'static str {
        let lacks_only_approval = |outcome: &Outcome| {
            matches!(
                outcome.standing().cause(),
                Some(Cause::Unreviewed(_, NoReviewReason::NotApproved | NoReviewReason::NotByApprover))
            )
        };
        if self.outcomes.iter().filter(|it| it.fails_run()).all(lacks_only_approval) {
            GET_APPROVAL
        } else {
            WHAT_TO_DO
        }
    }

    pub fn render(&self, medium: Medium) -> String {
        let (name, markup) = (self.byline.name(), Markup::Markdown);
        let failure = |outcome: &Outcome| {
            let (id, why) = (markup.name(&outcome.id), markup.why(outcome).unwrap_or_default());
            format!("- {id} {}. {why}\n", words::state_with_verb(outcome.state()))
        };
        let warning = |outcome: &Outcome| {
            Some(format!(
                "- {}\n",
                markup.queue_warning(&outcome.id, self.warnings.get(&outcome.id)?, outcome.preview()?)
            ))
        };
        let failures = self.outcomes.iter().filter(|outcome| outcome.fails_run()).map(failure);
        let faults = self.faults.iter().map(|fault| format!("- {}\n", markup.sentence(fault)));
        let lines: Vec<String> = faults.chain(failures).chain(self.outcomes.iter().filter_map(warning)).collect();
        let (verdict, last) = match (self.has_refusal(), self.fails()) {
            (true, _) => ("failed, because a stack would not deploy after the merge", self.what_to_do().to_owned()),
            (false, true) => ("could not be completed", AFTER_A_FAULT.to_owned()),
            (false, false) => ("passed", format!("It covered {}.", count(self.outcomes.len(), "stack"))),
        };
        let mut page = Page::default();
        page.text(Priority::Always, format!("### {name}: the merge queue check {verdict}\n\n"));
        let gap = if lines.is_empty() { "" } else { "\n" };
        lines.into_iter().for_each(|line| page.text(Priority::Warning, line));
        page.text(Priority::Always, gap.to_owned());
        page.render(medium, &format!("{last}{}\n", self.byline.link("Job log")))
    }
}

impl Markup {
    pub fn queue_warning(self, id: &StackId, warning: &Warning, fresh: &Preview) -> String {
        let id = self.name(id);
        match warning {
            Warning::OnlyAsSum { others, would_deploy_if_combined } => {
                let others = listed(others.iter().take(MOST_NAMES).map(Source::to_string).collect());
                let (will, if_combined) = match would_deploy_if_combined {
                    Some(true) => ("will", "With `combineReviews: true` they could deploy together."),
                    Some(false) => ("will", "They could not deploy together even with `combineReviews: true`."),
                    None => (
                        "may",
                        "`combineReviews: true` lets them deploy together only if the diff uses no output that is still unknown.",
                    ),
                };
                format!(
                    "The diff of {id} combines the reviewed changes of this pull request with those of {others}. The gate {will} refuse it unless the changes of {others} deploy first, before this pull request's own deploy job starts. {if_combined}"
                )
            }
            Warning::BehindDependency(dependency) => format!(
                "{id} could not be checked, because an earlier merge left {0} undeployed and its new outputs change this diff. After the merge, {id} will be blocked by {0}, and will need a deploy command.",
                self.name(dependency)
            ),
            Warning::MayNotBeFilledIn(dependency) => format!(
                "The review of {id} used unknown outputs of {0}, and several pull requests now change {0}. If those deploy together, {id} will need a deploy command.",
                self.name(dependency)
            ),
            Warning::UnreviewedReader => format!(
                "{id} changes because of new outputs, and no review has shown that. It will need a deploy command, unless this pull request is previewed again."
            ),
            Warning::CannotAddUp(other) => format!(
                "{id} could not be checked. Its diff also has the changes of {other}, which has no review or has begun to deploy."
            ),
            Warning::Refusal(cause) => {
                format!("{id} matches its review, but may be refused. {}", self.cause(cause, fresh).unwrap_or_default())
            }
        }
    }
}
