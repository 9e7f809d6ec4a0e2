//! Runs stacks' tools: finds the programs, inits once, previews, deploys.

mod capacity;
mod installer;
mod known_outputs;
mod observer;
mod pipeline;
mod policies;
mod policy_data;
mod setup;
mod state_copy;
mod step_variables;
mod steps;
mod toolbox;
mod unsaved;

use std::collections::BTreeSet;

use async_trait::async_trait;
pub use capacity::default_concurrency;
pub use observer::DeployObserver;
pub use toolbox::Toolbox;

use crate::core::diff::{Assumption, Digest, Preview, PreviewRequest};
use crate::core::failure::Failure;
use crate::core::gate::Permit;
use crate::core::ids::StackId;
use crate::core::outcome::Outputs;
use crate::core::stack::Stack;
use crate::core::unsaved::UnsavedState;

/// What the commands need of the tools.
#[async_trait(?Send)]
pub trait Engine {
    /// Installs the stacks' programs and runs their inits, one at a time. A failure is reported by the stack's preview.
    async fn prepare(&self, stacks: &[&Stack], inits: Inits<'_>);

    async fn preview<'s>(&'s self, stack: &'s Stack, request: PreviewRequest) -> Result<Planned<'s>, Failure>;

    /// Previews a stack with other outputs than its dependencies' states have. Such a preview has no plan to deploy.
    /// Gives `None` if the stack reads none of the outputs that differ.
    async fn preview_ahead(
        &self,
        stack: &Stack,
        request: PreviewRequest,
        outputs: AssumedOutputs<'_>,
    ) -> Result<Option<Preview>, Failure>;

    /// A digest of all that this job brings to the stack's preview: the key, the tools' versions and our own build.
    async fn setup_digest(&self, stack: &Stack) -> Digest;

    /// The outputs that the stack's config lists, from its state.
    async fn outputs(&self, stack: &Stack) -> Result<Outputs, Failure>;

    /// Frees the lock with this id, and no other.
    async fn unlock(&self, stack: &Stack, lock_id: &str) -> Result<(), Failure>;

    /// Decrypts the copy of an unsaved state, and writes it to the backend, unless that has a newer state.
    async fn restore(&self, stack: &Stack, unsaved: &UnsavedState, copy: &[u8]) -> Result<(), Failure>;

    /// The file in which an earlier deploy on this machine left a state that it could not save.
    fn unsaved_file(&self, stack: &Stack) -> Option<String>;

    /// Stops what the stack's steps have left running. Call it after the stack's last preview or deploy, because
    /// until then such a stack keeps the other stacks of its directory waiting.
    async fn finish(&self, _stack: &Stack, _still_needed: StillNeeded) {}

    /// Whether the job was cancelled.
    fn is_cancelled(&self) -> bool;
}

/// Which inits may run before any preview.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Inits<'a> {
    All,
    /// An init that reads the outputs of dependencies waits for its stack's preview, since those outputs will change.
    ThoseThatReadNoOutputs,
    /// As `ThoseThatReadNoOutputs`, but the inits of these stacks wait too, because they will probably need no preview.
    PuttingOff(&'a BTreeSet<&'a StackId>),
}

#[derive(Debug, Clone, Copy)]
pub enum AssumedOutputs<'a> {
    /// The outputs that the last previews of these dependencies have planned.
    Planned(&'a [&'a StackId]),
    /// The outputs in the states of these dependencies, made unknown again wherever a review could not know them.
    /// The dependencies must have been prepared.
    AsReviewed(&'a [Assumption]),
}

/// What the run may still ask of a stack that is done.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StillNeeded {
    Nothing,
    Outputs,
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
    async fn run(self: Box<Self>, permit: &Permit, observer: &dyn DeployObserver) -> Result<(), Failure>;
}
