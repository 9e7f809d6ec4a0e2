//! The gate: a stack deploys only if its fresh diff is one that a person was shown. Start with [`decide`].

pub(crate) mod authors;
mod cause;
mod decision;
pub(crate) mod doubt;
mod facts;
mod reviews;
mod sums;

pub use cause::{Blocker, Cause, Moved, Source};
pub use decision::{Decision, Permit, decide};
pub use facts::{Authority, Evidence, Facts};
