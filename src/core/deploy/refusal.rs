//! Why a person's command is not carried out.

use crate::core::failure::{Failure, Reason};
use crate::core::ids::{CommitId, StackId};
use crate::core::markup::Markup;
use crate::core::stack::People;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Refusal {
    #[error("You need write access to this repository.")]
    NoWriteAccess,
    #[error("Post it on a merged pull request, the drift issue or the dashboard.")]
    OtherIssue,
    #[error("This pull request is not merged, and nothing deploys before a merge.")]
    NotMerged,
    #[error("This pull request was not merged into the deploy branch, `{0}`.")]
    OtherBranch(String),
    #[error("The checkout is not on the deploy branch. Check out `{0}` in this job, or run it from there.")]
    OffBranch(String),
    #[error("No stack has this id.{suggestion}")]
    UnknownStack { suggestion: String },
    #[error(
        "The stack has been renamed to `{0}`. Post the command with the new id. The old hash will no longer match, so the answer will give you a new command to post."
    )]
    Renamed(StackId),
    #[error("No stack has this id any more. By commit {}, it had been removed, ignored or renamed.", .0.short())]
    Gone(CommitId),
    #[error(
        "The deploy branch has a newer commit ({}) than this job's checkout, and that may change the stack. Give the command again.",
        .0.short()
    )]
    Behind(CommitId),
    #[error(
        "The stack has `requireApproval`, and all its undeployed changes are yours. Consent is missing from somebody other than the pull request's author or the person who pushed. Ask such a person to post this command."
    )]
    OwnChange,
    #[error(
        "The stack has `requireApproval`, and you asked for this replace yourself. Ask somebody else to post this command."
    )]
    OwnReplace,
    #[error(
        "The preview replaces no object at this address. Give the address of one object that is in the stack's state and in its code."
    )]
    NothingToReplace,
    #[error("The stack has `approvers`, so only {} may give commands for it. If they have all left, revert the stack's undeployed changes. Or deploy it from a terminal, and then run the last merge's job again.", any_of(.0))]
    NoApprover(People),
    #[error("Only the people in the stack's `breakGlass` may override its guards.{}", those_are(.0))]
    NoBreakGlass(People),
    #[error("This job is a re-run, and an override counts only once. Post the command again.")]
    RepeatedOverride,
    #[error(
        "This job is a re-run, and the freeze that it set has already been lifted. To freeze again, post the command again."
    )]
    RepeatedFreeze,
    #[error("No stack matches this id, directory or glob.{suggestion}")]
    MatchesNothing { suggestion: String },
    #[error("Sluiceway cannot tell whether you may give this command. {0}")]
    TeamUnread(String),
    #[error("Another Sluiceway run is still deploying the stack. Wait until it has ended.")]
    StillDeploying,
    #[error("Another Sluiceway run began to deploy the stack, and may still be running. {0}")]
    MayStillDeploy(String),
    #[error("The stack has no unsaved state. `/sluiceway status` says where it stands.")]
    NothingUnsaved,
    #[error("This job is a re-run, so the command may have meant an earlier unsaved state. Post the command again.")]
    RepeatedDiscard,
    #[error(
        "This job is a re-run, and an unsaved state of the stack was restored or discarded. The command may be older than that, and could create objects twice. Check the diff with `/sluiceway status`, and give the command again."
    )]
    RepeatedAfterRecovery,
    #[error("You did not answer `yes`, so nothing was deployed.")]
    NotAgreed,
    #[error("This is a dry run.")]
    DryRun,
}

fn any_of(people: &People) -> String {
    Markup::Plain.names(&people.names())
}

fn those_are(people: &People) -> String {
    if people.is_empty() { " It lists nobody.".to_owned() } else { format!(" It lists {}.", any_of(people)) }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::new(Reason::Refused, refusal.to_string())
    }
}
