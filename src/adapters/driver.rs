//! What the engine asks of an adapter to run one stack's tool.

use std::collections::BTreeMap;

use async_trait::async_trait;

use crate::{
    core::{
        diff::{
            preview::{Folded, PreviewRequest, Refresh},
            values::ValueRules,
        },
        failure::Failure,
        ids::StackId,
    },
    exec::{program::Requirement, session::Session},
};

/// Runs one stack's tool.
#[async_trait(?Send)]
pub trait Driver {
    /// The programs that it runs, the tool itself first.
    fn requirements(&self) -> &[Requirement];

    /// Makes the stack's directory, if that is generated and not checked out.
    async fn make_directory(&self, _session: &Session<'_>) -> Result<(), Failure> {
        Ok(())
    }

    /// Says which init the stack needs, without running it.
    fn describe_init(&self, session: &Session<'_>) -> Init;

    async fn init(&self, session: &Session<'_>, company: Company) -> Result<(), Failure>;

    /// After a preview that lacked a provider: an init for this one stack. From then on, its tool runs alone.
    async fn init_for_itself(&self, _session: &Session<'_>) -> Result<(), Failure> {
        Ok(())
    }

    async fn preview<'d>(
        &'d self,
        session: &Session<'_>,
        request: PreviewRequest,
        rules: &ValueRules,
    ) -> Result<Previewed<'d>, Failure>;

    /// Takes what the document marks sensitive out of texts that were made from it.
    fn hide_marked(&self, document: &[u8], texts: Vec<&mut String>) -> Result<(), Failure>;

    async fn outputs(&self, session: &Session<'_>) -> Result<BTreeMap<String, Output>, Failure>;

    async fn unlock(&self, session: &Session<'_>, lock_id: &str) -> Result<(), Failure>;

    /// Puts the tool's own diff, with values, into the transcript.
    async fn tool_diff(&self, session: &Session<'_>, refresh: Refresh) -> Result<(), Failure>;
}

pub struct Previewed<'d> {
    pub folded: Folded,
    pub plan: Box<dyn Plan + 'd>,
    /// The tool's JSON, with every value. It may be empty unless the stack's settings need it.
    pub document: Vec<u8>,
}

pub enum Output {
    Plain(serde_json::Value),
    Sensitive,
}

/// What a preview leaves for its deploy. Dropping it removes all that it keeps on disk, which can hold every value.
#[async_trait(?Send)]
pub trait Plan {
    async fn deploy(&self, session: &Session<'_>) -> Result<(), Failure>;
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
    /// The program's own word for an init.
    pub verb: &'static str,
    pub serves: Serves,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Serves {
    Directory(String),
    Stack(StackId),
}

/// When an init can run in a run that deploys.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    AtTheStart,
    /// It reads the outputs of the stack's dependencies, so it waits until they have deployed.
    AfterDependencies,
}

/// Whether other tools may run while the stack's tool does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Shared,
    /// The stack's commands rewrite files that another stack's commands read.
    Exclusive,
}

/// What else a run does beside one init.
#[derive(Debug, Clone, Copy)]
pub struct Company {
    /// No other stack uses this init, so it may be given what is particular to this one.
    pub serves_one_stack: bool,
    /// The run also inits other directories with this tool.
    pub other_directories: bool,
}
