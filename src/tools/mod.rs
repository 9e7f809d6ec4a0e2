//! Runs stacks' tools: finds the programs, prepares once, previews, deploys.

mod capacity;
mod installer;
pub mod program;
pub mod session;
mod toolbox;

use std::time::Duration;

use async_trait::async_trait;
pub use capacity::default_concurrency;
use tempfile::TempDir;
pub use toolbox::Toolbox;

use crate::core::{diff::preview::Preview, failure::Failure, stack::Stack};

#[derive(Debug, Clone, Copy)]
pub struct Request {
    /// The plan may be deployed, so the tool takes the state lock.
    pub for_deploy: bool,
    pub refresh: bool,
}

/// What a preview leaves for its deploy. Dropping it removes the saved plan, which holds every value.
#[derive(Debug, Default)]
pub struct Plan {
    pub dir: Option<TempDir>,
    pub refresh: bool,
}

/// How a run wants its tools run.
#[derive(Debug, Clone)]
pub struct Limits {
    pub preview_timeout: Duration,
    pub lock_timeout: Duration,
    pub install_dependencies: bool,
    /// Packages to install, as `name` or `name@version`.
    pub packages: Vec<String>,
}

/// What the modes need of the tools.
#[async_trait(?Send)]
pub trait Tools {
    /// Does the stacks' prepare steps one after the other. A failure is that of each later preview.
    async fn prepare(&self, stacks: &[&Stack], for_deploy: bool);

    async fn preview(&self, stack: &Stack, request: Request) -> Result<(Preview, Plan), Failure>;

    async fn deploy(&self, stack: &Stack, plan: Plan) -> Result<(), Failure>;

    /// Whether the job was cancelled.
    fn stopped(&self) -> bool;
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            preview_timeout: Duration::from_mins(10),
            lock_timeout: Duration::from_mins(5),
            install_dependencies: true,
            packages: Vec::new(),
        }
    }
}
