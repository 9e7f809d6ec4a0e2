//! The few things that Sluiceway asks of GitHub. Each area of the API has a file, with its trait and the real calls.

mod artifacts;
mod client;
mod comments;
mod commits;
mod compat;
mod deployments;
pub mod errors;
mod event_log;
mod files;
mod graphql;
mod issues;
mod log_parts;
pub(crate) mod payload;
mod pulls;
mod teams;
mod transport;

pub use artifacts::Artifacts;
pub use client::Client;
pub use comments::{Comments, Thread, upsert_comment};
pub use commits::{BranchPush, Commits, Comparison, Revision};
pub use deployments::{DeploymentId, Deployments, Ending};
pub use errors::Error;
pub use event_log::{Environments, EventLog, LogName, LogPage, PageRequest};
pub use files::ChangedFiles;
pub use issues::{Issue, IssueState, Issues};
pub use pulls::Pulls;
pub use teams::Teams;
pub use transport::{BadEndpoint, Endpoint, Transport};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// All areas together.
pub trait GitHub: Pulls + Comments + Commits + EventLog + Deployments + Issues + Artifacts + Teams {}

impl<T: Pulls + Comments + Commits + EventLog + Deployments + Issues + Artifacts + Teams> GitHub for T {}
