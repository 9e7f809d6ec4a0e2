//! The commands that people type in a comment.

use std::fmt;

use super::{question, spoken::spoken_lines};
use crate::core::{
    diff::{code::Code, preview::Refresh},
    ids::StackId,
    limits,
};

pub(super) const PREFIX: &str = "/sluiceway";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Command {
    Deploy(Target),
    /// A deploy that first reads the real objects.
    Repair(Target),
}

/// A stack, and the code that it must have.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    pub code: Code,
    pub stack_id: StackId,
}

/// Each number is that of a line in the comment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BadCommand {
    Malformed(usize),
    /// The line names a stack again, with another code.
    Repeated(usize),
    TooLarge,
}

impl Command {
    /// The command that deploys a code which was made with or without a refresh.
    pub fn deploying(stack_id: &StackId, code: Code, refresh: Refresh) -> Self {
        let target = Target { code, stack_id: stack_id.clone() };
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

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, Target { code, stack_id }) = match self {
            Self::Deploy(target) => ("deploy", target),
            Self::Repair(target) => ("repair", target),
        };
        write!(f, "{PREFIX} {verb} {code} {stack_id}")
    }
}

/// The commands in a comment. One wrong line refuses them all, so that nothing is half done.
pub fn parse(body: &str) -> Result<Vec<Command>, BadCommand> {
    if body.len() > limits::COMMAND_BYTES {
        return Err(BadCommand::TooLarge);
    }
    let body = body.replace("\r\n", "\n").replace('\r', "\n");
    let mut commands: Vec<Command> = Vec::new();
    let mut first_remark = None;
    for (number, line) in spoken_lines(&body) {
        let command = match read_line(line) {
            Line::Command(command) => command,
            Line::Malformed => return Err(BadCommand::Malformed(number)),
            Line::Remark => {
                first_remark.get_or_insert(number);
                continue;
            }
            Line::Other => continue,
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
        // Among commands, it is more likely a slip than a remark.
        Some(number) if !commands.is_empty() => Err(BadCommand::Malformed(number)),
        _ => Ok(commands),
    }
}

enum Line {
    Command(Command),
    /// It has a verb without a code and a stack, or those without a verb.
    Malformed,
    /// It starts as a command does, and has nothing else of one.
    Remark,
    Other,
}

fn read_line(line: &str) -> Line {
    let (prefix, rest) = word(unwrapped(line));
    if !prefix.eq_ignore_ascii_case(PREFIX) {
        return Line::Other;
    }
    let (verb, arguments) = word(rest);
    match (verb.to_ascii_lowercase().as_str(), parse_target(arguments)) {
        ("deploy", Some(target)) => Line::Command(Command::Deploy(target)),
        ("repair", Some(target)) => Line::Command(Command::Repair(target)),
        ("deploy" | "repair", None) => Line::Malformed,
        (verb, _) if question::VERBS.contains(&verb) => Line::Remark,
        _ if rest.split_whitespace().any(|word| word.parse::<Code>().is_ok()) => Line::Malformed,
        _ => Line::Remark,
    }
}

fn parse_target(arguments: &str) -> Option<Target> {
    let (code, typed_id) = word(arguments);
    let typed_id = unwrapped(typed_id);
    if typed_id.is_empty() {
        return None;
    }
    Some(Target { code: code.parse().ok()?, stack_id: StackId::parse(typed_id) })
}

/// Splits off the first word.
pub(super) fn word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// Drops what a copy and paste adds: white space, invisible characters, backticks at both ends.
pub(super) fn unwrapped(mut text: &str) -> &str {
    loop {
        text = text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'));
        if !(text.starts_with('`') && text.ends_with('`')) {
            return text;
        }
        text = text.trim_matches('`');
    }
}
