//! Why a tool's plan or preview cannot be read. No sentence quotes the document, which holds values.

use crate::core::diff::RepeatedAddress;
use crate::core::failure::{Failure, Reason};
use crate::core::limits;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("It is not UTF-8 text.")]
    NotText,
    #[error("It is larger than {} MiB. Split the stack.", limits::DOCUMENT_BYTES / limits::MIB)]
    TooLarge,
    #[error("It has two changes at one address.")]
    RepeatedAddress,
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
