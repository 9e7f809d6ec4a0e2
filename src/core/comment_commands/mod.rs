//! The commands that people type in a comment.

pub mod deploy;
mod lines;
pub mod recovery;
pub mod utility;
pub mod with_reason;

pub use deploy::{BadCommand, DeployCommand, Target};
pub use lines::BadlyFenced;
pub use recovery::{Recovery, RecoveryCommand};
pub use utility::UtilityCommand;
pub use with_reason::{Direction, FreezeCommand, Overrides, ReasonedCommand};
