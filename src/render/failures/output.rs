//! Why a tool's plan or preview cannot be read. No sentence quotes the document, which holds values.

use crate::core::{
    diff::RepeatedAddress,
    failure::{Failure, Reason},
    limits,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("It is not UTF-8 text.")]
    NotText,
    #[error("It is larger than {} MiB. Split the stack.", limits::DOCUMENT_BYTES / limits::MIB)]
    TooLarge,
    #[error("A part of it does not have the shape that the tool documents.")]
    Malformed,
    #[error("A value nests deeper than {} levels.", limits::VALUE_DEPTH)]
    TooDeep,
    #[error("It has two changes at one address.")]
    RepeatedAddress,
    #[error("It is not one whole plan, as `show -json <plan file>` prints it.")]
    NotOnePlan,
    #[error("Its `format_version` is not 1.x. Make the plan with a supported version of the tool.")]
    UnknownPlanFormat,
    #[error("The plan says that it errored, so it is not complete.")]
    ErroredPlan,
    #[error("The plan defers changes, so it is not complete. Turn deferral off.")]
    DeferredChanges,
    #[error("It is not one whole preview, as `pulumi preview --json` prints it.")]
    NotOnePreview,
    #[error("It has no list of steps.")]
    NoSteps,
    #[error("A step's URN has no type and name.")]
    ShortUrn,
}

impl From<Unreadable> for Failure {
    fn from(why: Unreadable) -> Self {
        Self::new(Reason::Unreadable, why.to_string())
    }
}

impl From<RepeatedAddress> for Failure {
    fn from(_: RepeatedAddress) -> Self {
        Unreadable::RepeatedAddress.into()
    }
}
