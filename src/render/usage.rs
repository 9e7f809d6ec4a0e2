//! What the two ways in say: wrong calls, wrong inputs, and why a step has nothing to do.

use crate::core::comment_commands::DeployCommand;
use crate::core::escape;
use crate::core::gate::Hold;
use crate::core::ids::{PullNumber, StackId};
use crate::core::markup::Markup;
use crate::core::outcome::Outcome;
use crate::core::text;

/// Why a step does nothing.
#[derive(Debug, derive_more::Display)]
pub enum Idle {
    #[display("Nothing to do: the pull request is closed.")]
    PullClosed,
    #[display("Nothing to do: the pull request was not merged into the deploy branch, `{_0}`.")]
    NotMerged(String),
    #[display("Nothing to do: this push adds no commit to the deploy branch, `{_0}`.")]
    OtherPush(String),
    #[display("Nothing to do: only a new comment is a command, and only in `mode: auto` or `deploy`.")]
    NoNewComment,
    #[display("Nothing to do: the comment holds no command. A quoted or fenced line is none.")]
    NoCommand,
    #[display("The command names no stack of this scope.")]
    OtherScope,
    #[display("Nothing to do: no held stack is due to deploy.")]
    NothingDue,
}

pub const FORK: &str = "This pull request comes from a fork. A preview would run its code with this job's credentials, so none runs. \
                        After the merge, its stacks are held until somebody confirms them.";
pub const DEPENDABOT: &str =
    "Dependabot has secrets of its own, and a read-only token unless the job sets `permissions`.";
pub const NO_STACK_AFFECTED: &str = "No stack is affected.\n";
pub const HAS_WORK: &str = "There is work for the deploy job of this scope.";
pub const BAD_MOMENT: &str = "give a date such as 2030-12-20, or a length of time up to a year such as 30d";
pub const BAD_MINUTES: &str = "give a number of minutes above 0";

pub fn no_past_deploy(branch: &str) -> String {
    format!("No such deploy of the branch `{branch}` is on record. For another deploy branch, give `--branch`.")
}

pub fn left_undeployed(ids: &[&StackId]) -> String {
    format!(
        "An earlier run left {} undeployed. To see why and what to do, post `/sluiceway status` on the pull request that changed it.",
        Markup::Plain.names(ids)
    )
}

pub fn fork_in_group(fork: PullNumber) -> String {
    format!(
        "This merge group holds #{fork}, which comes from a fork. A preview would run its code with this job's credentials, so nothing is checked. \
         The gate still judges every stack after the merge."
    )
}

/// The annotation for a stack whose outcome takes a sentence, with the command that moves it on.
pub fn annotation(outcome: &Outcome, command: Option<&DeployCommand>) -> Option<String> {
    let why = Markup::Plain.why(outcome)?;
    let is_on_hold = outcome.outlook.hold.as_ref().is_some_and(Hold::stops_commands);
    let lead = if is_on_hold { "To deploy this diff after the hold has ended" } else { "To deploy it as it is now" };
    let next = command.map(|command| format!(" {lead}: {command}")).unwrap_or_default();
    Some(format!(
        "{} ({}): {why}{next}",
        outcome.id,
        if outcome.standing().was_turned_away() { "refused" } else { outcome.state().word() }
    ))
}

/// The first few faults of a run, for the top of the job summary.
pub fn fault_alerts(faults: &[String]) -> String {
    let alert = |fault: &String| format!("> [!CAUTION]\n> {}\n\n", escape::sentence(&text::shorten(fault, 300)));
    faults.iter().take(3).map(alert).collect()
}

/// A job summary of one sentence.
pub fn one_line_summary(sentence: &str) -> String {
    format!("**Sluiceway:** {}\n", escape::sentence(sentence))
}
