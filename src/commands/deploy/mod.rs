//! Deploys: after a merge by the reviews, or on a person's word.

pub mod confirm;
mod dependency;
mod item;
mod landed;
mod ledger;
pub mod merge;
mod range;
mod rollout;

use item::{Role, RolloutItem};
pub use ledger::Attempt;
pub use range::Push;
use rollout::Rollout;

use super::{Layout, Run, RunResult};
use crate::core::{
    diff::{code::Code, preview::Refresh},
    stack::Stack,
};

/// Deploys one stack if its fresh code is the given one. It asks nothing of GitHub, and leaves nothing there.
pub async fn by_code(run: &Run<'_>, stack: &Stack, code: Code, refresh: Refresh) -> RunResult {
    let mut rollout = Rollout::alone(run);
    rollout.add(RolloutItem { stack, role: Role::Confirmed { code, refresh }, pulls: Vec::new() });
    let (outcomes, faults) = rollout.run().await;
    RunResult { faults, ..RunResult::new(outcomes, Layout::Deploy) }
}
