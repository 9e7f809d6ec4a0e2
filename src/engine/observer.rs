//! What a deploy tells its caller while it is under way.

use async_trait::async_trait;

use crate::core::failure::Notice;
use crate::core::ids::JobId;
use crate::core::unsaved::UnsavedState;

#[async_trait(?Send)]
pub trait DeployObserver {
    /// The job that deploys.
    fn job(&self) -> &JobId;

    fn warn(&self, notice: Notice);

    /// The backend has refused the state. This comes before we try again, because the job may not outlive the tries.
    async fn state_not_saved(&self, unsaved: UnsavedState);

    /// The backend has taken that state after all.
    async fn state_saved(&self);
}
