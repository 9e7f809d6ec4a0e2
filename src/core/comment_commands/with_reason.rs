//! The commands whose reason is the rest of their comment: `freeze`, `thaw` and `override`.

use super::{
    deploy::{BadCommand, Target},
    lines::{PREFIX, addressed_lines, first_argument, first_word},
};
use crate::core::globs;
use crate::core::ids::StackId;
use crate::core::limits;
use crate::core::text::shorten;

const VERBS: [&str; 3] = ["freeze", "thaw", "override"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ReasonedCommand {
    FreezeOrThaw(FreezeCommand),
    Override(Overrides),
}

/// A `freeze` or a `thaw`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FreezeCommand {
    pub direction: Direction,
    pub globs: Vec<StackId>,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Freeze,
    Thaw,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Overrides {
    pub targets: Vec<Target>,
    pub reason: String,
}

impl Target {
    pub fn as_override(&self) -> String {
        let quote = if self.stack_id.contains(char::is_whitespace) { "`" } else { "" };
        format!("{PREFIX} override {} {quote}{}{quote}", self.hash, self.stack_id)
    }
}

/// Gives `None` if the comment has none of these commands. If it has one, all its commands must have the same verb.
pub fn parse(body: &str) -> Result<Option<ReasonedCommand>, BadCommand> {
    let lines = addressed_lines(body)?;
    let verb_of = |line: &str| VERBS.into_iter().find(|verb| first_word(line).0.eq_ignore_ascii_case(verb));
    let Some(verb) = lines.iter().find_map(|(_, line)| verb_of(line)) else { return Ok(None) };
    if lines.len() > limits::COMMANDS {
        return Err(BadCommand::TooLarge);
    }
    let (mut globs, mut targets, mut words) = (Vec::new(), Vec::<Target>::new(), Vec::new());
    let body = body.replace("\r\n", "\n");
    for (text, number) in body.split(['\n', '\r']).zip(1..) {
        let rest = match lines.iter().find(|(at, _)| *at == number) {
            None => text,
            Some((_, line)) if verb_of(line) != Some(verb) => return Err(BadCommand::Mixed(number, verb)),
            Some((_, line)) if verb == "override" => {
                let (target, rest) = target(first_word(line).1).ok_or(BadCommand::NoOverride(number))?;
                if targets.iter().any(|other| other.stack_id == target.stack_id) {
                    return Err(BadCommand::Repeated(number));
                }
                targets.push(target);
                rest
            }
            Some((_, line)) => {
                let (glob, rest) = glob(first_word(line).1).ok_or(BadCommand::NoGlob(number, verb))?;
                globs.push(glob);
                rest
            }
        };
        words.extend(rest.split_whitespace());
    }
    let reason = shorten(&words.join(" "), limits::QUOTE_CHARACTERS).into_owned();
    Ok(Some(match verb {
        "override" if reason.is_empty() => return Err(BadCommand::NoReason),
        "override" => ReasonedCommand::Override(Overrides { targets, reason }),
        "freeze" => ReasonedCommand::FreezeOrThaw(FreezeCommand { direction: Direction::Freeze, globs, reason }),
        _ => ReasonedCommand::FreezeOrThaw(FreezeCommand { direction: Direction::Thaw, globs, reason }),
    }))
}

/// Gives the rest of the line too.
fn target(arguments: &str) -> Option<(Target, &str)> {
    let (hash, rest) = first_argument(arguments)?;
    let (id, rest) = first_argument(rest)?;
    Some((Target { hash: hash.parse().ok()?, stack_id: StackId::parse(id) }, rest))
}

/// People put a backslash before each `*`, so that Markdown shows it.
fn glob(arguments: &str) -> Option<(StackId, &str)> {
    let (typed, rest) = first_argument(arguments)?;
    let glob = StackId::parse(typed.replace("\\*", "*").trim_start_matches('/'));
    globs::check(&glob).is_ok().then_some((glob, rest))
}
