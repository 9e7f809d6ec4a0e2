//! The gate: a stack deploys only if its fresh diff is one that a person was shown. Start with [`decide`].

mod approvers;
pub mod assumptions;
mod cause;
mod consent;
mod decision;
pub(crate) mod doubt;
mod facts;
mod gather;
pub mod hold;
pub mod outlook;
pub mod queue;
mod reviews;
mod standing_approvals;
mod sums;

pub use cause::{Cause, Moved};
pub use consent::MissingConsent;
pub use decision::{Decision, Permit, decide};
pub use facts::{Authority, Blocker, Evidence, Facts, Source};
pub use hold::Hold;
pub use standing_approvals::StandingApprovals;
