//! The commands that resolve a state which an apply could not save: `restore` and `discard-unsaved`.

use std::fmt;

use super::{
    deploy::BadCommand,
    lines::{PREFIX, addressed_lines, first_word},
};
use crate::core::{ids::StackId, limits, text::unwrapped};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recovery {
    /// Push the encrypted copy to the backend.
    Restore,
    /// Forget the unsaved state, because a person has mended the backend's state by hand.
    Discard,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RecoveryCommand {
    pub recovery: Recovery,
    pub stack_id: StackId,
}

impl Recovery {
    pub fn of(self, stack_id: &StackId) -> RecoveryCommand {
        RecoveryCommand { recovery: self, stack_id: stack_id.clone() }
    }

    fn verb(self) -> &'static str {
        match self {
            Self::Restore => "restore",
            Self::Discard => "discard-unsaved",
        }
    }

    fn named(verb: &str) -> Option<Self> {
        [Self::Restore, Self::Discard].into_iter().find(|recovery| verb.eq_ignore_ascii_case(recovery.verb()))
    }
}

impl fmt::Display for RecoveryCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX} {} {}", self.recovery.verb(), self.stack_id)
    }
}

/// The recovery commands of a comment that has no deploy command. One wrong line refuses them all.
pub fn parse(body: &str) -> Result<Vec<RecoveryCommand>, BadCommand> {
    let lines = addressed_lines(body)?;
    let mut commands: Vec<RecoveryCommand> = Vec::new();
    if lines.iter().all(|(_, line)| Recovery::named(first_word(line).0).is_none()) {
        return Ok(commands);
    }
    for (number, line) in lines {
        let command = read(&line).ok_or(BadCommand::NotARecoveryCommand(number))?;
        match commands.iter().find(|earlier| earlier.stack_id == command.stack_id) {
            Some(earlier) if *earlier == command => {}
            Some(_) => return Err(BadCommand::Repeated(number)),
            None if commands.len() == limits::COMMANDS => return Err(BadCommand::TooLarge),
            None => commands.push(command),
        }
    }
    Ok(commands)
}

fn read(line: &str) -> Option<RecoveryCommand> {
    let (verb, typed_id) = first_word(line);
    let typed_id = Some(unwrapped(typed_id)).filter(|id| !id.is_empty())?;
    Some(Recovery::named(verb)?.of(&StackId::parse(typed_id)))
}
