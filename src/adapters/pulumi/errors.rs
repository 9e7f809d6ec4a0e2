//! Why a Pulumi command failed, or its preview cannot be read. No message quotes the preview, because it holds values.

use crate::core::failure::{Failure, Reason};

#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum Fault {
    #[error(
        "The stack's file exists, but the backend has no such stack. If the stack belongs to an organisation, set `organization` in its entry. Otherwise check the backend's URL, and only for a new stack run `pulumi stack init`."
    )]
    NoSuchStack,
    #[error("`PULUMI_CONFIG_PASSPHRASE` is not this stack's passphrase. Correct the secret.")]
    WrongPassphrase,
    #[error("Set `PULUMI_CONFIG_PASSPHRASE` for both previews and deploys.")]
    NoPassphrase,
    #[error("Run this job again once the other update has ended; if nothing runs, free the lock with `pulumi cancel`.")]
    Locked,
    #[error("Run this job again once the other update has ended.")]
    OtherUpdate,
    #[error("The change deletes a protected resource. Deploy `protect: false` first, with `deployInSync`.")]
    Protected,
    #[error("Pulumi has no backend. Set `PULUMI_ACCESS_TOKEN` or `PULUMI_BACKEND_URL`.")]
    NoBackend,
    #[error("The program crashed. Correct it; the job log has the trace.")]
    Crashed,
    #[error(
        "`pulumi install` failed. Correct the project's files, or install its dependencies yourself and set `pulumi-install: false`."
    )]
    InstallFailed,
    #[error(
        "The exit status was 0, but Pulumi did not say that the update is complete. A wrapper around it may hide its status; see its output in the job log."
    )]
    UnconfirmedUpdate,
    #[error(
        "The project is managed with `{0}`, which is not installed. Add `{0}` to the `tools` input, or install the packages yourself and set `pulumi-install: false`."
    )]
    NoPackageManager(&'static str),
    #[error("Pulumi leaves no copy of a state that it could not save, so there is none to push.")]
    NoCopy,
    #[error(
        "A stack reference names an organisation, and only Pulumi Cloud has those. Write `organization` in its place."
    )]
    OtherOrganization,
    #[error("It is not one whole preview, as `pulumi preview --json` prints it.")]
    NotOnePreview,
    #[error("It has no list of steps.")]
    NoSteps,
    #[error("A step's URN has no type and name.")]
    ShortUrn,
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        let reason = match fault {
            Fault::NoSuchStack => Reason::NoSuchStack,
            Fault::WrongPassphrase | Fault::NoPassphrase => Reason::CannotDecrypt,
            Fault::Locked | Fault::OtherUpdate => Reason::Locked,
            Fault::NoPackageManager(_) => Reason::ToolMissing,
            Fault::NotOnePreview | Fault::NoSteps | Fault::ShortUrn => Reason::Unreadable,
            Fault::NoBackend => Reason::Environment,
            Fault::NoCopy
            | Fault::OtherOrganization
            | Fault::Protected
            | Fault::Crashed
            | Fault::InstallFailed
            | Fault::UnconfirmedUpdate => Reason::ToolError,
        };
        Self::new(reason, fault.to_string())
    }
}
