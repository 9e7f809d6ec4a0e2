//! `sluiceway.yaml`: reading it, its problems, its schema, and the stacks that it gives.

mod assemble;
mod entries;
pub mod fields;
pub mod init;
mod keys;
pub mod problem;
mod project;
pub mod schema;
mod settings;
pub mod yaml;

pub use project::{FILE_NAMES, Project, open_repo, value_settings, workflows};
pub use settings::tidy_id;
