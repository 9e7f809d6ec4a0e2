//! The commands that deploy nothing.

use super::lines::{BadlyFenced, addressed_lines, first_word};
use crate::core::ids::StackId;
use crate::core::limits;
use crate::core::text::unwrapped;

/// A line with one of these verbs is never taken for a mistyped deploy command, even if it has a hash.
pub(super) const VERBS: [&str; 8] =
    ["help", "status", "plan", "apply", "unlock", "replace", "restore", "discard-unsaved"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum UtilityCommand {
    Help,
    Status,
    Plan,
    Apply,
    Unlock {
        lock_id: String,
        stack_id: StackId,
    },
    Replace {
        address: String,
        stack_id: StackId,
    },
    /// The line starts with the prefix, but is no command that we know.
    Unknown,
    /// The comment has this many commands, which is past the limit, so we carry out none of them.
    TooMany(usize),
}

/// The utility commands of a comment that has no deploy command.
pub fn parse(body: &str) -> Result<Vec<UtilityCommand>, BadlyFenced> {
    let mut commands: Vec<UtilityCommand> = addressed_lines(body)?.iter().map(|(_, rest)| read(rest)).collect();
    commands.dedup();
    Ok(if commands.len() > limits::UTILITY_COMMANDS { vec![UtilityCommand::TooMany(commands.len())] } else { commands })
}

fn read(rest: &str) -> UtilityCommand {
    let (verb, arguments) = first_word(rest);
    match verb.to_ascii_lowercase().as_str() {
        "" | "help" => UtilityCommand::Help,
        "status" => UtilityCommand::Status,
        "plan" | "preview" => UtilityCommand::Plan,
        "apply" => UtilityCommand::Apply,
        "unlock" => unlock(arguments).unwrap_or(UtilityCommand::Unknown),
        "replace" => replace(arguments).unwrap_or(UtilityCommand::Unknown),
        _ => UtilityCommand::Unknown,
    }
}

/// The lock's id goes on the tool's command line, so it must not look like a flag.
fn unlock(arguments: &str) -> Option<UtilityCommand> {
    let (lock_id, stack) = first_word(arguments);
    let (lock_id, stack) = (unwrapped(lock_id), unwrapped(stack));
    let is_id =
        lock_id.starts_with(|c: char| c.is_ascii_alphanumeric()) && lock_id.chars().all(|c| c.is_ascii_graphic());
    (is_id && !stack.is_empty())
        .then(|| UtilityCommand::Unlock { lock_id: lock_id.to_owned(), stack_id: StackId::parse(stack) })
}

/// An address may hold the word "in", as in `aws_s3_object.page["sign in now"]`, so the last one ends it.
fn replace(arguments: &str) -> Option<UtilityCommand> {
    let at = arguments.to_ascii_lowercase().rfind(" in ")?;
    let (address, stack) = (unwrapped(&arguments[..at]), unwrapped(&arguments[at + " in ".len()..]));
    // People copy the address from a command line, where it stands in a shell's quotes.
    let address = address.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).unwrap_or(address);
    let is_address = !address.is_empty() && !address.contains(char::is_control);
    (is_address && !stack.is_empty())
        .then(|| UtilityCommand::Replace { address: address.to_owned(), stack_id: StackId::parse(stack) })
}
