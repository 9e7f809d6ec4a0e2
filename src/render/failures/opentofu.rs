//! What we say when OpenTofu, Terraform or Terragrunt fails, and what we add to their lines in the log.

use crate::core::failure::{Failure, Reason};

#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum Fault<'a> {
    #[error(
        "Run this job again once the other run has ended; if nothing runs, post `/sluiceway unlock <lock id> <stack id>`, or use `force-unlock`."
    )]
    Locked,
    #[error("The state changed between the preview and the deploy, and nothing was applied. Run this job again.")]
    StalePlan,
    #[error("Make the remote workspace CLI-driven with a `cloud` block, or set its execution mode to local.")]
    CannotSavePlan,
    #[error("Give previews and deploys the same `TF_ENCRYPTION`, or the same variables for the `encryption` block.")]
    CannotDecrypt,
    #[error(
        "A required variable has no value. Set it in a var file, or as `TF_VAR_<name>` for both previews and deploys."
    )]
    MissingVariable,
    #[error(
        "`TF_CLI_ARGS` holds a flag that not every command takes. Move it to `TF_CLI_ARGS_plan` or `TF_CLI_ARGS_apply`."
    )]
    FlagForAllCommands,
    #[error(
        "`TF_DATA_DIR` names one directory for several root modules, whose inits would overwrite each other. Unset it, or set `ownInit`."
    )]
    SharedDataDirectory,
    #[error("The workspace `{0}` could not be created. Create it with `workspace new`.")]
    NoWorkspace(&'a str),
    #[error(
        "Terragrunt reported success, but the apply was skipped or failed. Look for an `exclude` block, or `ignore` in an `errors` block."
    )]
    TerragruntSkippedApply,
    #[error(
        "The exit status was 0, but the tool did not say that the apply is complete. A wrapper around it may hide its status; the job log has its words."
    )]
    UnconfirmedApply,
    #[error("The plan invokes an action, which a diff cannot show. Run this change by hand, or remove the trigger.")]
    InvokesAction,
    #[error("{}", super::tools::ToolFault::Killed)]
    Killed,
    #[error(
        "The state or the code needs it, and `init` did not bring it. Commit a lock file that fits, or check `TF_CLI_ARGS_init`."
    )]
    MissingProvider,
    #[error(
        "Its backend creates an empty state even for a preview. Merge the change, and the report has the diff and a line that deploys it. Or let this job write that state."
    )]
    NoStateYet,
    #[error("An `exclude` block of Terragrunt skips it, so it is neither previewed nor deployed.")]
    Excluded,
    #[error(
        "Reading the plan of a remote run takes admin rights on its workspace. Give the job's token those, or set the execution mode to local."
    )]
    RemotePlanUnreadable,
    #[error("`terragrunt stack generate` did not make the unit's directory. Check its `path` in the stack file.")]
    NotGenerated,
    #[error(transparent)]
    Mistake(Mistake),
}

/// A well-known error in a stack's code or in its setup.
#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum Mistake {
    #[error(
        "An expression reads an attribute that its object does not have. Check the spelling, and the version of the provider or module."
    )]
    UnknownAttribute,
    #[error(
        "A block has an argument or a nested block that it does not take. Check the spelling, and the version of the provider or module."
    )]
    UnknownArgument,
    #[error("A block lacks an argument that it needs.")]
    MissingArgument,
    #[error("An expression refers to a variable, a local, a resource or a module that is not declared.")]
    Undeclared,
    #[error("A variable has a value that its type or its validation rejects.")]
    InvalidVariable,
    #[error("A precondition or a postcondition does not hold.")]
    Condition,
    #[error("A `count` or a `for_each` has a value that it cannot take, or one that is known only after a deploy.")]
    UnknownCount,
    #[error("The change destroys an object that says `prevent_destroy`.")]
    PreventDestroy,
    #[error("Objects depend on each other in a circle.")]
    Cycle,
    #[error(
        "A provider does not have a checksum that the lock file lists. Run `providers lock -platform=linux_amd64`, and commit the file."
    )]
    Checksum,
    #[error(
        "No provider could be had that fits both the code and the lock file. Check the network, or run `init -upgrade` and commit the lock file."
    )]
    ProviderVersion,
    #[error("The tool's version is not one that `required_version` allows. Pin one that is.")]
    ToolVersion,
    #[error("A provider or the backend found no credentials. Log in before this step.")]
    Credentials,
}

/// A warning of the tool's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Warning {
    #[error("The assertion of a `check` block fails.")]
    CheckFailed,
    #[error("A var file sets a variable that is not declared, so its value has no effect. Check the spelling.")]
    UndeclaredVariable,
    #[error("The code uses something that is deprecated.")]
    Deprecated,
    #[error("The plan has `-target` or `-exclude`, so it may leave changes out.")]
    Targeted,
    #[error("The tool has a warning, which is in the job log.")]
    Other,
}

impl From<Fault<'_>> for Failure {
    fn from(fault: Fault<'_>) -> Self {
        let reason = match fault {
            Fault::Locked => Reason::Locked,
            Fault::StalePlan => Reason::StalePlan,
            Fault::CannotSavePlan | Fault::RemotePlanUnreadable => Reason::NoSavedPlan,
            Fault::CannotDecrypt => Reason::CannotDecrypt,
            Fault::Mistake(_)
            | Fault::MissingVariable
            | Fault::TerragruntSkippedApply
            | Fault::NotGenerated
            | Fault::UnconfirmedApply => Reason::ToolError,
            Fault::FlagForAllCommands | Fault::SharedDataDirectory => Reason::Environment,
            Fault::NoWorkspace(_) => Reason::NoSuchStack,
            Fault::Killed => Reason::Killed,
            Fault::MissingProvider => Reason::MissingProvider,
            Fault::NoStateYet => Reason::NoStateYet,
            Fault::Excluded => Reason::Excluded,
            Fault::InvokesAction => Reason::UnknownStep,
        };
        Self::new(reason, fault.to_string())
    }
}

/// A line of ours among the tool's.
#[derive(Debug, thiserror::Error)]
pub enum Note<'a> {
    #[error("`show` rejects a flag in TF_CLI_ARGS, so it runs again without them.")]
    ShowAgain,
    #[error("Nothing was applied, so `apply` runs again with the values that the plan holds.")]
    ApplyAgain,
    #[error("Text that is not JSON may hold values, so it is left out. `scan.logDiff` prints the tool's own diff.")]
    TextLeftOut,
    #[error("{address}: {action} {progress}{}", after(*.seconds))]
    Applying { address: &'a str, action: &'a str, progress: Progress, seconds: Option<u64> },
}

/// How far the apply is with one object.
#[derive(Debug, thiserror::Error)]
pub enum Progress {
    #[error("started")]
    Started,
    #[error("still running")]
    Running,
    #[error("failed")]
    Failed,
    #[error("done")]
    Done,
}

fn after(seconds: Option<u64>) -> String {
    seconds.map(|seconds| format!(" after {seconds}s")).unwrap_or_default()
}
