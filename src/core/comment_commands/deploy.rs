//! The commands that deploy a stack: `deploy` and `repair`.

use std::fmt;

use super::{
    lines::{BadlyFenced, PREFIX, addressed_lines, first_word},
    utility,
};
use crate::core::diff::{DiffHash, Refresh};
use crate::core::ids::StackId;
use crate::core::limits;
use crate::core::text::unwrapped;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DeployCommand {
    Deploy(Target),
    /// A deploy that first reads the real objects.
    Repair(Target),
}

/// A stack, and the hash that its fresh diff must have.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    pub hash: DiffHash,
    pub stack_id: StackId,
}

/// Why the commands of a comment cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BadCommand {
    #[error(
        "Line {0} is not `/sluiceway deploy <hash> <stack id>` or `/sluiceway repair <hash> <stack id>`. Copy the whole command from the report."
    )]
    Malformed(usize),
    #[error(
        "Line {0} is not `/sluiceway restore <stack id>` or `/sluiceway discard-unsaved <stack id>`. A comment with one of those takes no other kind of command."
    )]
    NotARecoveryCommand(usize),
    #[error("Line {0} is not a `{1}` command. A comment with `{1}` takes no other kind of command.")]
    Mixed(usize, &'static str),
    #[error(
        "Line {0} is not `/sluiceway {1} <glob>`. Give a stack's id, a directory, or a glob such as `prod/**`. `**` is every stack."
    )]
    NoGlob(usize, &'static str),
    #[error("Line {0} is not `/sluiceway override <hash> <stack id>`. Take the hash and the id from the report.")]
    NoOverride(usize),
    #[error("An override needs a reason. Post the command again, and say why in the rest of the comment.")]
    NoReason,
    #[error("Line {0} gives a second, different command for the same stack. Keep one of the two.")]
    Repeated(usize),
    #[error("A comment holds at most {} commands in {} bytes. Split it.", limits::COMMANDS, limits::COMMAND_BYTES)]
    TooLarge,
    #[error(transparent)]
    BadlyFenced(#[from] BadlyFenced),
}

impl DeployCommand {
    /// The command that deploys a hash which was made with or without a refresh.
    pub fn deploying(stack_id: &StackId, hash: DiffHash, refresh: Refresh) -> Self {
        let target = Target { hash, stack_id: stack_id.clone() };
        match refresh {
            Refresh::Off => Self::Deploy(target),
            Refresh::On => Self::Repair(target),
        }
    }

    pub fn target(&self) -> &Target {
        let (Self::Deploy(target) | Self::Repair(target)) = self;
        target
    }

    pub fn refresh(&self) -> Refresh {
        Refresh::from(matches!(self, Self::Repair(_)))
    }
}

impl fmt::Display for DeployCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, Target { hash, stack_id }) = match self {
            Self::Deploy(target) => ("deploy", target),
            Self::Repair(target) => ("repair", target),
        };
        write!(f, "{PREFIX} {verb} {hash} {stack_id}")
    }
}

/// The commands in a comment. One wrong line refuses them all, so that nothing is half done.
pub fn parse(body: &str) -> Result<Vec<DeployCommand>, BadCommand> {
    if body.len() > limits::COMMAND_BYTES {
        return Err(BadCommand::TooLarge);
    }
    let mut commands: Vec<DeployCommand> = Vec::new();
    let mut first_remark = None;
    for (number, line) in addressed_lines(body)? {
        let command = match read_line(&line) {
            Line::DeployCommand(command) => command,
            Line::Malformed => return Err(BadCommand::Malformed(number)),
            Line::Remark => {
                first_remark.get_or_insert(number);
                continue;
            }
        };
        let for_same_stack = commands.iter().find(|earlier| earlier.target().stack_id == command.target().stack_id);
        match for_same_stack {
            Some(earlier) if *earlier == command => {}
            Some(_) => return Err(BadCommand::Repeated(number)),
            None if commands.len() == limits::COMMANDS => return Err(BadCommand::TooLarge),
            None => commands.push(command),
        }
    }
    match first_remark {
        // Beside real commands, such a line is more likely a mistyped command than a remark.
        Some(number) if !commands.is_empty() => Err(BadCommand::Malformed(number)),
        _ => Ok(commands),
    }
}

enum Line {
    DeployCommand(DeployCommand),
    /// It has a deploy verb but no hash and stack, or it has a hash but no deploy verb.
    Malformed,
    /// It starts with the prefix, but has neither a deploy verb nor a hash.
    Remark,
}

/// `rest` is what follows the prefix.
fn read_line(rest: &str) -> Line {
    let (verb, arguments) = first_word(rest);
    match (verb.to_ascii_lowercase().as_str(), parse_target(arguments)) {
        ("deploy", Some(target)) => Line::DeployCommand(DeployCommand::Deploy(target)),
        ("repair", Some(target)) => Line::DeployCommand(DeployCommand::Repair(target)),
        ("deploy" | "repair", None) => Line::Malformed,
        (verb, _) if utility::VERBS.contains(&verb) => Line::Remark,
        _ if rest.split_whitespace().any(|word| word.parse::<DiffHash>().is_ok()) => Line::Malformed,
        _ => Line::Remark,
    }
}

fn parse_target(arguments: &str) -> Option<Target> {
    let (hash, typed_id) = first_word(arguments);
    let typed_id = unwrapped(typed_id);
    if typed_id.is_empty() {
        return None;
    }
    Some(Target { hash: hash.parse().ok()?, stack_id: StackId::parse(typed_id) })
}
