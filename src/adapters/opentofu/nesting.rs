//! Keeps the HCL parser, which recurses, from running out of stack.

use hcl_edit::{structure::Body, template::Template};

use crate::core::limits;

/// Room for the parser at the limits below. Only the pages that it touches are ever used.
const STACK_BYTES: usize = 64 * limits::MIB;

#[derive(Clone, Copy, PartialEq)]
enum Inside<'a> {
    /// A body, an object or the file, where a line ends an expression.
    Braces,
    /// `(…)`, `[…]`, `${…}` or `%{…}`.
    Brackets,
    Quotes,
    /// Until a line with this word.
    Heredoc(&'a str),
}

/// Runs work that parses or walks HCL.
pub fn with_room<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok()?.join().ok()
    })
}

/// The error follows a file's name.
pub fn parse_body(text: &str) -> Result<Body, String> {
    check(text, Inside::Braces)?;
    hcl_edit::parser::parse_body(text)
        .map_err(|error| format!("has a syntax error on line {}", error.location().line()))
}

pub fn parse_template(text: &str) -> Result<Template, String> {
    check(text, Inside::Heredoc("\n"))?;
    hcl_edit::parser::parse_template(text).map_err(|_| "has a syntax error in a template".to_owned())
}

/// Follows just enough of the syntax to count what is open: brackets, directives, and operators in one expression.
fn check<'a>(text: &'a str, start: Inside<'a>) -> Result<(), String> {
    // Each level holds the operators and directives that were open when it began.
    let mut levels = vec![(start, 0)];
    let (mut open, mut rest) = (0, text);
    while let (Some(&(inside, before)), Some(first)) = (levels.last(), rest.chars().next()) {
        let mut length = first.len_utf8();
        let mut enter = None;
        let mut leave = false;
        let line = || rest.find('\n').unwrap_or(rest.len());
        match (inside, first) {
            (Inside::Quotes | Inside::Heredoc(_), '$' | '%') if rest.starts_with("$${") || rest.starts_with("%%{") => {
                length = 3
            }
            (Inside::Quotes | Inside::Heredoc(_), '$' | '%') if rest[1..].starts_with('{') => {
                let directive = rest[2..].trim_start_matches(|c: char| c == '~' || c.is_whitespace());
                if first == '%' && directive.starts_with("end") {
                    open = before.max(open.max(1) - 1);
                } else if first == '%' && !directive.starts_with("else") {
                    open += 1;
                }
                (length, enter) = (2, Some(Inside::Brackets));
            }
            (Inside::Quotes, '\\') => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            (Inside::Quotes, '"') => leave = true,
            (Inside::Heredoc(word), '\n') => leave = rest[1..].lines().next().is_some_and(|next| next.trim() == word),
            (Inside::Quotes | Inside::Heredoc(_), _) => {}
            (_, '#') => length = line(),
            (_, '/') if rest.starts_with("//") => length = line(),
            (_, '/') if rest.starts_with("/*") => length = rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
            (_, '<') if rest.starts_with("<<") => {
                length = line();
                enter = Some(Inside::Heredoc(rest[2..length].trim_start_matches('-').trim()));
            }
            (_, '"') => enter = Some(Inside::Quotes),
            (_, '{') => enter = Some(Inside::Braces),
            (_, '(' | '[') => enter = Some(Inside::Brackets),
            (_, ')' | ']' | '}') => leave = levels.len() > 1,
            (_, ',') => open = before,
            (Inside::Braces, '\n') => {}
            (Inside::Braces, '=') if is_assignment(text, rest) => open = before,
            (_, '-') if is_inside_name(text, rest) => {}
            (_, '!' | '-' | '?' | '+' | '*' | '/' | '%' | '<' | '>' | '=' | '&' | '|') => open += 1,
            _ => {}
        }
        if leave {
            levels.pop();
            open = before;
        }
        levels.extend(enter.map(|inside| (inside, open)));
        if levels.len() > limits::SOURCE_DEPTH {
            return Err(format!("nests deeper than {} levels", limits::SOURCE_DEPTH));
        }
        if open > limits::SOURCE_OPERATORS {
            return Err(format!("has an expression with more than {} operators", limits::SOURCE_OPERATORS));
        }
        rest = &rest[length..];
    }
    Ok(())
}

fn behind<'a>(text: &'a str, rest: &str) -> &'a str {
    &text[..text.len() - rest.len()]
}

/// A lone `=` starts a new expression. A line break need not: the parser looks past one for an operator.
fn is_assignment(text: &str, rest: &str) -> bool {
    !rest[1..].starts_with(['=', '>']) && !behind(text, rest).ends_with(['=', '!', '<', '>'])
}

/// The `-` of `my-name` is no operator. That of `1-a` or `1e1-a` is.
fn is_inside_name(text: &str, rest: &str) -> bool {
    let word = behind(text, rest).chars().rev().take(64).take_while(|c| c.is_alphanumeric() || *c == '_');
    word.last().is_some_and(|first| !first.is_ascii_digit())
}
