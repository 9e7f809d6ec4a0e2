//! Why a command line cannot work as it is typed. Each message says what to type instead.

use crate::core::ids::StackId;
use crate::error::Error;
use crate::repo::ReadError;

#[derive(Debug, thiserror::Error)]
pub enum BadArguments {
    #[error("Here that is `sluiceway preview`, or `sluiceway preview STACK` for one stack.")]
    PlanIsPreview,
    #[error(
        "Here that is `sluiceway deploy STACK`, which shows the diff and asks. In a script, run `sluiceway deploy --stack STACK --hash HASH` with the hash that `sluiceway preview STACK` prints."
    )]
    ApplyIsDeploy,
    #[error(
        "There is no terminal on which to ask whether to deploy. Add `--hash HASH`, with the hash that `sluiceway preview STACK` prints."
    )]
    NobodyToAsk,
    #[error("`{typed}` stands for {stacks}, and a deploy takes one stack. Give its id.")]
    SeveralStacks { typed: String, stacks: String },
    #[error("No stack has the id `{id}`. `sluiceway check` lists them.{suggestion}")]
    UnknownStack { id: StackId, suggestion: String },
    #[error(
        "This command reads from GitHub. Set `GH_TOKEN` or `GITHUB_TOKEN`, as in `export GH_TOKEN=$(gh auth token)`."
    )]
    NoToken,
    #[error("The git remote `origin` names no repository on GitHub. Set `GITHUB_REPOSITORY`, as in `acme/infra`.")]
    NoRepository,
    #[error(
        "The git remote is on `{0}`. If that is your GitHub server, set `GH_HOST` to it. If it is an alias of github.com, set `GITHUB_REPOSITORY`."
    )]
    OtherHost(String),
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
