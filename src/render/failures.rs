//! Why a stack failed, and what to do about it.

use crate::core::failure::Reason;

/// The first sentence about a failure, without its full stop.
pub fn headline(reason: Reason) -> &'static str {
    match reason {
        Reason::ToolError => "The tool exited with an error",
        Reason::UnknownStep => "The tool reported a step Sluiceway does not know",
        Reason::Unreadable => "The tool's output cannot be read",
        Reason::Timeout => "The preview ran past its time limit",
        Reason::Locked => "The state could not be locked",
        Reason::StalePlan => "The plan went stale",
        Reason::NoSavedPlan => "The workspace cannot save a plan",
        Reason::ToolMissing => "A program is missing",
        Reason::ToolTooOld => "The tool is too old",
        Reason::InstallFailed => "A program could not be installed",
        Reason::NoSuchStack => "The stack does not exist",
        Reason::CannotDecrypt => "The state cannot be decrypted",
        Reason::Environment => "The job's environment is not right for it",
        Reason::Cancelled => "The job was cancelled",
        Reason::Github => "GitHub could not be read or written, so the tool did not deploy",
        Reason::MissingShard => "Its shard gave no result",
        Reason::InDoubt => "The state hides changes",
        Reason::NotCheckedOut => "The checkout lacks the stack",
        Reason::Killed => "A signal killed the tool",
        Reason::MissingProvider => "A provider is not installed",
        Reason::NoStateYet => "The stack has no state yet, and this job may not write one",
        Reason::Excluded => "Its own config leaves the stack out",
        Reason::Step => "A step failed",
        Reason::Policy => "The policies do not let it pass",
        Reason::OlderRelease => "The ledger cannot be read",
        Reason::StateNotSaved => "The state of a deploy could not be saved",
        Reason::IgnoredDependent => "An ignored stack depends on this retired one",
        Reason::AwaitsOutputs => "It cannot be previewed yet",
        Reason::Refused => "The command is refused",
    }
}
