//! The few things that Sluiceway asks of GitHub. Each area of the API has a file, with its trait and the real calls.

mod client;
mod comments;
mod commits;
mod deployments;
mod files;
mod graphql;
mod issues;
mod marks;
pub(crate) mod payload;
mod pulls;
mod transport;

pub use client::Client;
pub use comments::{Comments, Thread, upsert_comment};
pub use commits::{Commits, Comparison, Revision};
pub use deployments::{DeploymentId, Deployments, Ending};
pub use files::ChangedFiles;
pub use issues::{Issue, IssueState, Issues};
pub use marks::{MarkPage, MarkSeries, Marks};
pub use pulls::Pulls;
pub use transport::{Endpoint, Transport};

pub use crate::render::github::FailedRequest as Error;

pub type Result<T> = std::result::Result<T, Error>;

/// All areas together.
pub trait GitHub: Pulls + Comments + Commits + Marks + Deployments + Issues {}

impl<T: Pulls + Comments + Commits + Marks + Deployments + Issues> GitHub for T {}
