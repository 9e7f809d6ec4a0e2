//! What the engine asks of an adapter to run one stack's tool.

use async_trait::async_trait;
use tempfile::TempDir;

use crate::{
    core::{
        diff::{
            preview::{Folded, PreviewRequest, Refresh},
            values::ValueRules,
        },
        failure::Failure,
    },
    exec::{program::Requirement, session::Session},
};

/// The work that comes before a stack's previews.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Init {
    /// Stacks with one key share one step.
    pub key: String,
    /// It reads the stack's dependencies, so in a deploy it waits for them.
    pub after_dependencies: bool,
    /// The stack's commands rewrite files that another stack's read, so nothing runs beside them.
    pub exclusive: bool,
}

/// What a preview leaves for its deploy. Dropping it removes the saved plan, which holds every value.
#[derive(Debug, Default)]
pub struct Plan {
    pub dir: Option<TempDir>,
    pub refresh: Refresh,
}

/// Runs one stack's tool.
#[async_trait(?Send)]
pub trait Driver {
    /// The programs that it runs, the tool itself first.
    fn needs(&self) -> &[Requirement];

    fn step(&self, session: &Session<'_>) -> Init;

    /// `peers` are the directories of the other stacks at hand with this tool; `alone` says that the step serves only this stack.
    async fn prepare(&self, session: &Session<'_>, peers: &[&str], alone: bool) -> Result<(), Failure>;

    async fn preview(
        &self,
        session: &Session<'_>,
        request: PreviewRequest,
        rules: &ValueRules,
    ) -> Result<(Folded, Plan), Failure>;

    /// Puts the tool's own diff, with values, into the transcript.
    async fn tool_diff(&self, session: &Session<'_>, refresh: Refresh) -> Result<(), Failure>;

    async fn deploy(&self, session: &Session<'_>, plan: &Plan) -> Result<(), Failure>;
}
