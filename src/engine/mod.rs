//! Runs stacks' tools: finds the programs, prepares once, previews, deploys.

mod capacity;
mod installer;
mod toolbox;

use async_trait::async_trait;
pub use capacity::default_concurrency;
pub use toolbox::Toolbox;

use crate::{
    adapters::{Plan, Request},
    core::{diff::preview::Preview, failure::Failure, stack::Stack},
};

/// What the commands need of the tools.
#[async_trait(?Send)]
pub trait Engine {
    /// Does the stacks' prepare steps one after the other. A failure is that of each later preview.
    async fn prepare(&self, stacks: &[&Stack], for_deploy: bool);

    async fn preview(&self, stack: &Stack, request: Request) -> Result<(Preview, Plan), Failure>;

    async fn deploy(&self, stack: &Stack, plan: Plan) -> Result<(), Failure>;

    /// Whether the job was cancelled.
    fn stopped(&self) -> bool;
}
