//! The commands that people type in a comment.

use crate::core::{diff::code::Code, ids::StackId, limits};

const PREFIX: &str = "/sluiceway";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Deploy,
    /// A deploy that first reads the real objects.
    Repair,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Command {
    pub verb: Verb,
    pub code: Code,
    pub stack_id: StackId,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BadCommand {
    #[error(
        "Line {0} is not `/sluiceway deploy <code> <stack id>` or `/sluiceway repair <code> <stack id>`. Copy the whole line from the report."
    )]
    Malformed(usize),
    #[error("Line {0} names a stack again, with another code. Keep one of the two lines.")]
    Repeated(usize),
    #[error("A comment holds at most {} commands in {} bytes. Split it.", limits::COMMANDS, limits::COMMAND_BYTES)]
    TooLarge,
}

impl Verb {
    pub fn word(self) -> &'static str {
        match self {
            Self::Deploy => "deploy",
            Self::Repair => "repair",
        }
    }
}

impl std::fmt::Display for Command {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{PREFIX} {} {} {}", self.verb.word(), self.code, self.stack_id)
    }
}

/// The commands in a comment. One wrong line refuses them all, so that nothing is half done.
pub fn parse(body: &str) -> Result<Vec<Command>, BadCommand> {
    if body.len() > limits::COMMAND_BYTES {
        return Err(BadCommand::TooLarge);
    }
    let body = body.replace("\r\n", "\n").replace('\r', "\n");
    let mut commands: Vec<Command> = Vec::new();
    for (number, line) in spoken_lines(&body) {
        let (prefix, rest) = word(unwrapped(line));
        let (verb, rest) = word(rest);
        let verb = [Verb::Deploy, Verb::Repair].into_iter().find(|known| verb.eq_ignore_ascii_case(known.word()));
        let Some(verb) = verb.filter(|_| prefix.eq_ignore_ascii_case(PREFIX)) else { continue };
        let (code, stack_id) = word(rest);
        let command = match (code.parse(), unwrapped(stack_id)) {
            (Ok(code), stack_id) if !stack_id.is_empty() => Command { verb, code, stack_id: StackId::parse(stack_id) },
            _ => return Err(BadCommand::Malformed(number)),
        };
        match commands.iter().find(|earlier| earlier.stack_id == command.stack_id) {
            Some(earlier) if *earlier == command => {}
            Some(_) => return Err(BadCommand::Repeated(number)),
            None if commands.len() == limits::COMMANDS => return Err(BadCommand::TooLarge),
            None => commands.push(command),
        }
    }
    Ok(commands)
}

fn word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// Drops what a copy and paste adds: white space, invisible characters, backticks at both ends.
fn unwrapped(mut text: &str) -> &str {
    loop {
        text = text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'));
        if !(text.starts_with('`') && text.ends_with('`')) {
            return text;
        }
        text = text.trim_matches('`');
    }
}

/// The lines, with their numbers, that are not in a code block or hidden by HTML.
/// A quoted line passes, but starts with `>` and so is no command.
fn spoken_lines(body: &str) -> Vec<(usize, &str)> {
    const HIDING: [(&str, &str); 3] = [("<!--", "-->"), ("<pre", "</pre>"), ("<blockquote", "</blockquote>")];
    let mut lines = Vec::new();
    let mut fence: Option<Fence> = None;
    let mut hidden_until: Option<&str> = None;
    let mut may_indent = false;
    for (index, line) in body.split('\n').enumerate() {
        let text = line.trim();
        let lower = text.to_ascii_lowercase();
        let indented = may_indent && (line.starts_with("    ") || line.starts_with('\t'));
        may_indent = text.is_empty() || indented;
        if fence.is_some() {
            fence.take_if(|fence| fence.is_closed_by(line));
        } else if let Some(end) = hidden_until {
            hidden_until = hidden_until.filter(|_| !lower.contains(end));
        } else if let Some(opened) = Fence::opened_by(line) {
            fence = Some(opened);
        } else if !indented {
            let open = |(start, end): &&(&str, &str)| lower.rfind(start).is_some_and(|at| !lower[at..].contains(end));
            hidden_until = HIDING.iter().find(open).map(|(_, end)| *end);
            lines.push((index + 1, line));
        }
    }
    lines
}

struct Fence {
    mark: char,
    length: usize,
    column: usize,
}

impl Fence {
    fn opened_by(line: &str) -> Option<Self> {
        let text = line.trim_start_matches(|c: char| c.is_ascii_digit() || "-*+.) \t".contains(c));
        let mark = text.chars().next().filter(|c| matches!(c, '`' | '~'))?;
        let rest = text.trim_start_matches(mark);
        let fence = Self { mark, length: text.len() - rest.len(), column: line.len() - text.len() };
        (fence.length >= 3 && !(mark == '`' && rest.contains('`'))).then_some(fence)
    }

    /// A fence that is indented further is part of the block's text.
    fn is_closed_by(&self, line: &str) -> bool {
        let text = line.trim_start_matches(' ');
        let marks = text.trim_end();
        line.len() - text.len() <= self.column.max(3)
            && marks.len() >= self.length
            && marks.chars().all(|c| c == self.mark)
    }
}
