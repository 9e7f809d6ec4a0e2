//! Why a command line cannot work as it is typed. Each message says what to type instead.

use crate::core::ids::StackId;
use crate::error::Error;
use crate::repo::ReadError;

#[derive(Debug, thiserror::Error)]
pub enum BadArguments {
    #[error("Here that is `sluiceway preview`, or `sluiceway preview STACK` for one stack.")]
    PlanIsPreview,
    #[error(
        "A deploy names the diff that you saw. Run `sluiceway preview STACK`, then `sluiceway deploy --stack STACK --hash HASH` with the hash that it prints."
    )]
    ApplyIsDeploy,
    #[error("No stack has the id `{id}`. `sluiceway check` lists them.{suggestion}")]
    UnknownStack { id: StackId, suggestion: String },
    #[error("`{0}` is not a tool.")]
    UnknownTool(String),
    #[error("`{file}` {why}. Give the file that the tool's JSON was saved to, or `-` for stdin.")]
    UnreadablePlan { file: String, why: ReadError },
}

impl From<BadArguments> for Error {
    fn from(cause: BadArguments) -> Self {
        Self::Usage(cause.to_string())
    }
}
