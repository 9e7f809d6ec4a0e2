//! The commands that deploy nothing.

use super::{
    command::{PREFIX, unwrapped, word},
    spoken::spoken_lines,
};
use crate::core::ids::StackId;

pub(super) const VERBS: [&str; 5] = ["help", "status", "plan", "apply", "unlock"];
const MOST: usize = 10;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Question {
    Help,
    Status,
    Plan,
    Apply,
    Unlock {
        lock_id: String,
        stack_id: StackId,
    },
    /// It starts as a command does, and is none.
    Unknown,
}

/// Those of a comment that has no deploy in it.
pub fn parse(body: &str) -> Vec<Question> {
    let body = body.replace("\r\n", "\n").replace('\r', "\n");
    let mut questions: Vec<Question> = spoken_lines(&body).into_iter().filter_map(|(_, line)| read(line)).collect();
    questions.dedup();
    if questions.len() > MOST { vec![Question::Unknown] } else { questions }
}

fn read(line: &str) -> Option<Question> {
    let (prefix, rest) = word(unwrapped(line));
    let (verb, arguments) = word(rest);
    prefix.eq_ignore_ascii_case(PREFIX).then(|| match verb.to_ascii_lowercase().as_str() {
        "" | "help" => Question::Help,
        "status" => Question::Status,
        "plan" | "preview" => Question::Plan,
        "apply" => Question::Apply,
        "unlock" => unlock(arguments).unwrap_or(Question::Unknown),
        _ => Question::Unknown,
    })
}

/// The lock's id goes on a command line, where it must not be a flag.
fn unlock(arguments: &str) -> Option<Question> {
    let (lock_id, stack) = word(arguments);
    let (lock_id, stack) = (unwrapped(lock_id), unwrapped(stack));
    let is_id =
        lock_id.starts_with(|c: char| c.is_ascii_alphanumeric()) && lock_id.chars().all(|c| c.is_ascii_graphic());
    (is_id && !stack.is_empty())
        .then(|| Question::Unlock { lock_id: lock_id.to_owned(), stack_id: StackId::parse(stack) })
}
