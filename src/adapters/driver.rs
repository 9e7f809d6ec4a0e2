//! What the engine asks of an adapter to run one stack's tool.

use std::collections::BTreeMap;

use async_trait::async_trait;

use super::{
    outputs::{StackOutputs, Upstream},
    sensitive::Secrets,
};
use crate::core::diff::{ParsedPlan, PreviewRequest, Refresh, ValueRules};
use crate::core::failure::{Failure, Notice};
use crate::core::ids::StackId;
use crate::core::unsaved::UnreleasedLock;
use crate::exec::{
    program::Requirement,
    session::{Session, captured_text},
};

/// Runs one stack's tool.
#[async_trait(?Send)]
pub trait Driver {
    /// The programs that this driver runs, with the tool itself first.
    fn requirements(&self) -> &[Requirement];

    /// Creates the stack's directory, if a tool generates the directory and so the checkout lacks it.
    async fn make_directory(&self, _session: &Session<'_>) -> Result<(), Failure> {
        Ok(())
    }

    /// The variables that point the tool at this stack's state, for a step that runs the tool itself.
    fn state_selection(&self, _session: &Session<'_>) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// Says which init the stack needs, without running it.
    fn describe_init(&self, session: &Session<'_>) -> Init;

    /// An init that reads the outputs of other stacks takes those of `upstream` from there.
    async fn init(&self, session: &Session<'_>, context: InitContext, upstream: &[Upstream]) -> Result<(), Failure>;

    /// Inits this stack alone, after its preview lacked a provider. The stack then needs [`Access::Exclusive`].
    async fn init_for_itself(&self, _session: &Session<'_>) -> Result<(), Failure> {
        Ok(())
    }

    async fn preview<'d>(
        &'d self,
        session: &Session<'_>,
        request: PreviewRequest,
        rules: &ValueRules,
    ) -> Result<Previewed<'d>, Failure>;

    /// Previews the stack as if `upstream` had deployed these outputs. The plan that it gives must never be deployed.
    /// Gives `None` if the stack reads none of the outputs that change.
    async fn preview_ahead<'d>(
        &'d self,
        session: &Session<'_>,
        request: PreviewRequest,
        rules: &ValueRules,
        upstream: &[Upstream],
    ) -> Result<Option<Previewed<'d>>, Failure>;

    /// All outputs in the stack's state, for the previews of its dependents.
    async fn deployed_outputs(&self, session: &Session<'_>) -> Result<StackOutputs, Failure>;

    /// The values that the plan's JSON marks sensitive.
    fn sensitive_values<'t>(&self, document: &'t str) -> Result<Secrets<'t>, Failure>;

    /// Removes from `texts`, such as a policy's messages, every value that the plan's JSON marks sensitive.
    fn hide_sensitive(&self, document: &[u8], texts: Vec<&mut String>) -> Result<(), Failure> {
        if texts.is_empty() {
            return Ok(());
        }
        let document = captured_text(document)?;
        let secrets = self.sensitive_values(&document)?;
        texts.into_iter().for_each(|text| *text = secrets.hide_in(text));
        Ok(())
    }

    async fn outputs(&self, session: &Session<'_>) -> Result<BTreeMap<String, Output>, Failure>;

    async fn unlock(&self, session: &Session<'_>, lock_id: &str) -> Result<(), Failure>;

    /// Writes a [`RefusedState::state`] to the backend.
    /// It never replaces a state that somebody else has written since, and fails with the reason `StalePlan` then.
    async fn push_state(
        &self,
        session: &Session<'_>,
        state: &[u8],
        lock: Option<UnreleasedLock>,
    ) -> Result<(), Failure>;

    /// The file in which an earlier apply on this machine left a state that it could not save.
    fn unsaved_file(&self, _session: &Session<'_>) -> Option<String> {
        None
    }

    /// Puts the tool's own diff, with values, into the transcript.
    async fn tool_diff(&self, session: &Session<'_>, refresh: Refresh) -> Result<(), Failure>;
}

pub struct Previewed<'d> {
    pub parsed: ParsedPlan,
    pub plan: Box<dyn Plan + 'd>,
    /// The tool's JSON, which holds every value. It may be empty, unless the stack's settings need the JSON.
    pub document: Vec<u8>,
    /// Only if the stack has dependents, and its outputs change or it has no state yet.
    pub outputs: Option<StackOutputs>,
}

pub enum Output {
    Plain(serde_json::Value),
    Sensitive,
}

/// What a preview saves for its deploy. Dropping the plan deletes its files, which can hold every value.
#[async_trait(?Send)]
pub trait Plan {
    async fn deploy(&self, session: &Session<'_>) -> DeployEnd;
}

/// How the tool's deploy ended.
pub struct DeployEnd {
    /// How it went, apart from the saving of its state.
    pub result: Result<(), Failure>,
    pub notices: Vec<Notice>,
    pub unsaved: Option<RefusedState>,
}

/// A state that the backend did not take.
#[derive(Default)]
pub struct RefusedState {
    /// The objects that the deploy changed.
    pub objects: Vec<String>,
    /// The state as the tool left it, with every value. Not every tool leaves one.
    pub state: Option<Vec<u8>>,
    /// The file that holds it, by its path from the repository's root.
    pub file: Option<String>,
    pub unreleased_lock: Option<UnreleasedLock>,
}

/// The work that comes before a stack's previews, such as fetching providers or packages.
#[derive(Debug, Clone)]
pub struct Init {
    pub key: InitKey,
    pub timing: Timing,
    pub access: Access,
}

/// Stacks with equal keys share one init.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct InitKey {
    pub program: &'static str,
    /// What the program calls its init, such as `install`.
    pub verb: &'static str,
    pub serves: Serves,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Serves {
    Directory(String),
    Stack(StackId),
}

/// When a run that deploys can start this init.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    AtTheStart,
    /// The init reads the outputs of the stack's dependencies, so it waits until they have deployed.
    AfterDependencies,
}

/// Whether other tools may run while the stack's tool does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Shared,
    /// The stack's commands rewrite files that another stack's commands read.
    Exclusive,
}

/// What an init must know about the other stacks of the run.
#[derive(Debug, Clone, Copy)]
pub struct InitContext {
    /// No other stack shares this init, so the init may be given this stack's var files.
    pub serves_one_stack: bool,
    /// The run also inits other directories with this tool.
    pub other_directories: bool,
}
