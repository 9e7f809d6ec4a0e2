//! The pure stages of a deploy run. `commands::deploy` does the I/O between them, and the gate makes the decision.

pub mod applied;
pub mod dependents;
pub mod forecast;
pub mod freezing;
mod order;
mod refusal;
mod run_position;
mod schedule;
mod select;
pub mod settle;

pub use applied::{Applied, NotStarted};
pub use refusal::Refusal;
pub use run_position::{AtTip, FormerDependents, RunPosition, StrayFile};
pub use schedule::{Schedule, Turn};
pub use select::{Admitted, Role, Selection, Selector};
pub use settle::{Findings, FollowUp, SettledStack};
