//! Runs stacks' tools: finds the programs, inits once, previews, deploys.

mod capacity;
mod installer;
mod pipeline;
mod toolbox;

use async_trait::async_trait;
pub use capacity::default_concurrency;
pub use toolbox::Toolbox;

use crate::core::{
    diff::preview::{Preview, PreviewRequest, Purpose},
    failure::Failure,
    stack::Stack,
};

/// What the commands need of the tools.
#[async_trait(?Send)]
pub trait Engine {
    /// Installs the stacks' programs and runs their inits, one after the other. A failure is that of each later preview.
    async fn prepare(&self, stacks: &[&Stack], purpose: Purpose);

    async fn preview<'s>(&'s self, stack: &'s Stack, request: PreviewRequest) -> Result<Planned<'s>, Failure>;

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

    async fn run(self: Box<Self>) -> Result<(), Failure>;
}
