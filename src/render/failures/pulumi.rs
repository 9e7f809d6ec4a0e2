//! What we say when Pulumi fails.

use crate::core::failure::{Failure, Reason};

#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum Fault {
    #[error(
        "Its file is here, but the backend does not hold it. If it belongs to an organisation, name that as `organization` in its entry. Else check the backend's URL, and only for a new stack run `pulumi stack init`."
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
        "The exit status was 0, but Pulumi did not say that the update is complete. A wrapper around it may hide its status; the job log has its words."
    )]
    UnconfirmedUpdate,
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        let reason = match fault {
            Fault::NoSuchStack => Reason::NoSuchStack,
            Fault::WrongPassphrase | Fault::NoPassphrase => Reason::CannotDecrypt,
            Fault::Locked | Fault::OtherUpdate => Reason::Locked,
            Fault::NoBackend => Reason::Environment,
            Fault::Protected | Fault::Crashed | Fault::InstallFailed | Fault::UnconfirmedUpdate => Reason::ToolError,
        };
        Self::new(reason, fault.to_string())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Warning<'a> {
    #[error("`{0}` uses something that its provider has deprecated. `scan.logDiff` prints the provider's words.")]
    Deprecated(&'a str),
    #[error("Pulumi has a warning about `{0}` `{1}`. `scan.logDiff` prints it.")]
    Other(&'a str, &'a str),
}
