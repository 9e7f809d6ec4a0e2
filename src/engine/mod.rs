//! Runs stacks' tools: finds the programs, inits once, previews, deploys.

mod capacity;
mod installer;
mod pipeline;
mod policies;
mod steps;
mod toolbox;

use async_trait::async_trait;
pub use capacity::default_concurrency;
pub use toolbox::Toolbox;

use crate::core::{
    diff::preview::{Preview, PreviewRequest, Purpose},
    failure::Failure,
    gate::outcome::Outputs,
    stack::Stack,
};

/// What the commands need of the tools.
#[async_trait(?Send)]
pub trait Engine {
    /// Installs the stacks' programs and runs their inits, one after the other. A failure is that of each later preview.
    async fn prepare(&self, stacks: &[&Stack], purpose: Purpose);

    async fn preview<'s>(&'s self, stack: &'s Stack, request: PreviewRequest) -> Result<Planned<'s>, Failure>;

    /// The outputs that the stack's config lists, from its state.
    async fn outputs(&self, stack: &Stack) -> Result<Outputs, Failure>;

    /// Frees the lock with this id, and no other.
    async fn unlock(&self, stack: &Stack, lock_id: &str) -> Result<(), Failure>;

    /// Whether the job was cancelled.
    fn is_cancelled(&self) -> bool;
}

/// A stack that has been previewed.
pub struct Planned<'s> {
    pub preview: Preview,
    pub deploy: Box<dyn PendingDeploy + 's>,
}

/// The deploy of just what a preview showed. Dropping it removes the saved plan, which holds every value.
#[async_trait(?Send)]
pub trait PendingDeploy {
    /// Waits until nothing of this run keeps the tool from starting. From then on, nothing will.
    async fn wait_for_turn(&mut self);

    /// A failure of a step means that the deploy itself is complete.
    async fn run(self: Box<Self>) -> Result<(), Failure>;
}
