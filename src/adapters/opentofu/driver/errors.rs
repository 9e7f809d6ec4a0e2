//! Why a command of OpenTofu, Terraform or Terragrunt failed, with advice for the user.

use crate::core::failure::{Cure, Failure, Reason};
use crate::exec::errors::ToolFault;

#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum Fault<'a> {
    #[error(
        "Try again once the run that holds the lock has ended; if nothing runs, post `/sluiceway unlock <lock id> <stack id>`, or use `force-unlock`."
    )]
    Locked,
    #[error(
        "The backend refused the request for the lock, or could not be reached. Check the backend, and that the credentials are valid and may write. The job log has the tool's message."
    )]
    LockRefused,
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
    SkippedApply,
    #[error(
        "The exit status was 0, but the tool did not say that the apply is complete. A wrapper around it may hide its status; see its output in the job log."
    )]
    UnconfirmedApply,
    #[error("{}", ToolFault::Killed)]
    Killed,
    #[error(
        "The state or the code needs a provider that `init` did not install. Commit a lock file that lists it, or check `TF_CLI_ARGS_init`."
    )]
    MissingProvider,
    #[error(
        "A provider does not start. If it came from a provider cache, that copy may be damaged: empty the `plugin-cache` directory or your own `TF_PLUGIN_CACHE_DIR`, and delete what `actions/cache` has saved of it. At a terminal, the cache is `~/.cache/sluiceway`."
    )]
    DamagedProvider,
    #[error(
        "Its backend creates an empty state even for a preview. Merge the change, and the report shows the diff and its deploy command. Or let this job write that state."
    )]
    NoStateYet,
    #[error("Its Terragrunt config skips it with `exclude` or `skip`, so it is neither previewed nor deployed.")]
    Excluded,
    #[error(
        "Reading the plan of a remote run takes admin rights on its workspace. Give the job's token those, or set the execution mode to local."
    )]
    RemotePlanUnreadable,
    #[error("`terragrunt stack generate` did not make the unit's directory. Check its `path` in the stack file.")]
    NotGenerated,
    #[error(
        "The backend has a state that the failed deploy did not write. A push would lose what is in it, and a push is never forced."
    )]
    OtherState,
    #[error("The state is encrypted, and could not be read with the stack's `encryption` settings.")]
    UnreadableCopy,
    #[error(
        "The unsaved state cannot be parsed, so nothing was pushed. If the tool decrypts it first, check that no wrapper or hook prints to standard output."
    )]
    UnparsableCopy,
    #[error(
        "What `state pull` printed is not a state, so nothing was compared or pushed. Check the state in the backend, and that no wrapper or hook prints to standard output."
    )]
    UnparsablePull,
    // The rest are well-known mistakes in a stack's code or in its setup.
    #[error(
        "An expression reads an attribute that its object does not have. Check the spelling, and the version of the provider or module. If it reads the outputs of another stack, check that this output still exists."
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
    #[error("A precondition does not hold.")]
    Precondition,
    #[error("A postcondition does not hold.")]
    Postcondition,
    #[error("A `count` or a `for_each` has a value that it cannot take, or one that is known only after a deploy.")]
    UnknownCount,
    #[error("The change destroys an object that says `prevent_destroy`.")]
    PreventDestroy,
    #[error("Objects depend on each other in a cycle.")]
    Cycle,
    #[error(
        "A provider does not have a checksum that the lock file lists. Run `providers lock -platform=linux_amd64`, and commit the file."
    )]
    Checksum,
    #[error(
        "No provider was found that fits both the code and the lock file. Check the network, or run `init -upgrade` and commit the lock file."
    )]
    ProviderVersion,
    #[error("The tool's version is not one that `required_version` allows. Pin one that is.")]
    ToolVersion,
    #[error("A provider or the backend found no credentials. Log in before this step.")]
    Credentials,
}

impl From<Fault<'_>> for Failure {
    fn from(fault: Fault<'_>) -> Self {
        let reason = match fault {
            Fault::Locked | Fault::LockRefused => Reason::Locked,
            Fault::StalePlan | Fault::OtherState => Reason::StalePlan,
            Fault::CannotSavePlan | Fault::RemotePlanUnreadable => Reason::NoSavedPlan,
            Fault::CannotDecrypt | Fault::UnreadableCopy => Reason::CannotDecrypt,
            Fault::UnparsableCopy | Fault::UnparsablePull => Reason::Unreadable,
            Fault::FlagForAllCommands | Fault::SharedDataDirectory => Reason::Environment,
            Fault::NoWorkspace(_) => Reason::NoSuchStack,
            Fault::Killed => Reason::Killed,
            Fault::MissingProvider => Reason::MissingProvider,
            Fault::NoStateYet => Reason::NoStateYet,
            Fault::Excluded => Reason::Excluded,
            _ => Reason::ToolError,
        };
        let cure = match fault {
            Fault::Undeclared | Fault::UnknownArgument | Fault::MissingArgument | Fault::Cycle => Cure::FixedCode,
            Fault::MissingVariable | Fault::Checksum | Fault::ProviderVersion | Fault::ToolVersion => Cure::OtherSetup,
            // An unknown value only puts a precondition off, so a known one has made it fail.
            Fault::UnknownAttribute | Fault::InvalidVariable | Fault::PreventDestroy | Fault::Precondition => {
                Cure::OtherOutputs
            }
            _ => Cure::DeployedDependency,
        };
        Self { cure, ..Self::new(reason, fault.to_string()) }
    }
}
